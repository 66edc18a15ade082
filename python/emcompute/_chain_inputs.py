"""The arrays and numbers that a chain reads."""

import copy
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ._buffer import Buffer
from ._chain_recipe import CODES, OPTIONS, TYPES, NamedArray, NamedScalar, Recipe, Signature
from ._device import Device, DeviceLike, get_device
from ._dtypes import DType, Shape
from ._errors import ArgumentError, LayoutError, NumberError
from ._ffi import CData, ffi, lib
from ._host import HostArray, contiguous, converted, pointer
from ._numbers import advice
from ._operators import NoOperators
from ._tensor import Tensor
from ._values import MISFITS, number_packer

INDEX = np.dtype(np.uint32)

_FLOAT = np.dtype(np.float32)
_PACKERS = {dtype: number_packer(dtype) for dtype in TYPES}
_DESC, _ARRAYS, _SCALARS = map(ffi.typeof, ("emc_chain_desc *", "emc_chain_array[]", "emc_chain_scalar[]"))
# The type that steps see each narrow one as.
_WIDENED = {dtype: np.dtype("i4" if dtype.kind == "i" else "u4") for dtype in CODES if dtype not in TYPES}
# A range takes the first of these that holds its elements.
_RANGE_TYPES = [("u4", 0, 2**32), ("i4", -(2**31), 2**31), ("i8", -(2**63), 2**63)]


class Reduction(NoOperators):
    """What a chain needs of `ChainResults` to use one as a scalar."""

    _inputs: "Inputs"
    _dtype: DType
    _shape: Shape
    buffer: Callable[..., Any]


_Array: TypeAlias = HostArray | Buffer | Tensor | Reduction | range


def checked_dtype(dtype: DType, what: str) -> DType:
    if dtype not in CODES:
        choices = ", ".join(map(str, CODES))
        raise LayoutError(f"{what} is {dtype}, but a chain takes {choices}; convert it with np.asarray(data, dtype)")
    return dtype


def _range(value: range, what: str) -> tuple[range, Shape, DType]:
    if not value:
        return range(0), (0,), INDEX
    first, last = value[0], value[-1]
    step = value.step if first != last else 1
    for dtype, low, high in _RANGE_TYPES:
        if low <= first < high and low <= last < high and abs(step) < 2**63:
            return range(first, last + step, step), ((last - first) // step + 1,), np.dtype(dtype)
    raise NumberError(f"{what} is {value}, but the elements and the step of a range must fit int64")


def _array(value: object, what: str) -> tuple[_Array, Shape, DType]:
    if isinstance(value, Buffer):
        return value, value._shape, value._dtype
    if isinstance(value, Tensor):
        return value, value.shape, value.dtype
    if isinstance(value, range):
        return _range(value, what)
    # A view of its own, as the caller may give the array another dtype or shape in place.
    array = converted(value, None, what).view()
    return array, array.shape, array.dtype


def _numbers(value: Any, source: DType, what: str) -> tuple[bytes, DType] | None:
    """The bytes and type of a number or a tuple of them, or None for anything else. As in NumPy, Python's own adapt."""
    if type(value) in (int, float):
        dtype = _FLOAT if type(value) is float and source.kind != "f" else source
        try:
            return _PACKERS[dtype](value), dtype
        except MISFITS:
            way_out = "A NumPy number, such as np.uint32(1), keeps its own type"
            raise NumberError(
                f"{what} is {value}, which {dtype} cannot hold{advice(value, dtype)}. {way_out}"
            ) from None
    if not isinstance(value, (tuple, int, float, np.generic)):
        return None
    parts = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(part, (int, float, np.generic)) for part in parts):
        return None
    if not parts:
        raise LayoutError(f"{what} is an empty tuple, but a vector has two to four numbers")
    if typed := [part for part in parts if isinstance(part, np.generic)]:
        dtype = np.result_type(*typed)
    else:
        dtype = _FLOAT if source.kind != "f" and any(isinstance(part, float) for part in parts) else source
    return converted(parts, dtype, what).tobytes(), dtype


class Inputs:
    """All of a chain but its steps. Arrays are kept by reference, and numbers by value."""

    __slots__ = (
        "_arrays",
        "_chosen",
        "_needs_options",
        "_scalars",
        "_source",
        "device",
        "dtype",
        "shape",
        "signature",
        "size",
    )
    device: Device

    def __init__(self, source: object, names: dict[str, object], helpers: object, device: DeviceLike) -> None:
        self._source, self.shape, self.dtype = _array(source, "the source")
        self.size = math.prod(self.shape)
        checked_dtype(self.dtype, "the source")
        if not isinstance(helpers, str):
            raise ArgumentError(f"`helpers` must be a str, not {type(helpers).__name__}")
        self._arrays: list[_Array] = []
        self._scalars: list[CData] = []
        self.signature: Signature = (self.dtype, helpers, (), ())
        if names:
            self.signature = (self.dtype, helpers, *self._add(names))
        self._chosen = device is not None
        self._survey(device)

    def _survey(self, device: DeviceLike) -> None:
        """Finds its device. Unless one is chosen, the library takes that of its buffers and tensors too."""
        self._needs_options, is_placed = False, self._chosen
        for array in (self._source, *self._arrays):
            self._needs_options |= isinstance(array, (range, Tensor))
            if not is_placed and isinstance(array, (Buffer, Tensor, Reduction)):
                self.device = array._inputs.device if isinstance(array, Reduction) else array.device
                is_placed = True
        if self._chosen or not is_placed:
            self.device = get_device(device)

    def _add(self, names: dict[str, object]) -> tuple[tuple[NamedArray, ...], tuple[NamedScalar, ...]]:
        """Sorts the named values into arrays and scalars, and gives their part of the signature."""
        arrays, scalars = [], []
        for name, value in names.items():
            what = f"`{name}`"
            numbers = _numbers(value, _WIDENED.get(self.dtype, self.dtype), what)
            if numbers is None:
                array, usage, components, dtype = self._named_array(value, what)
            elif numbers[1] in TYPES:
                scalars.append((name, TYPES[numbers[1]], len(numbers[0]) // numbers[1].itemsize))
                self._scalars.append(pointer(numbers[0]))
                continue
            else:
                array = np.frombuffer(*numbers)
                usage, components, dtype = lib.EMC_CHAIN_USAGE_SCALAR, min(array.size, 4), array.dtype
            self._arrays.append(array)
            arrays.append((name, checked_dtype(dtype, what), usage, components))
        return tuple(arrays), tuple(scalars)

    def _named_array(self, value: object, what: str) -> tuple[_Array, int, int, DType]:
        """The array, its `emc_chain_usage`, its components as a scalar, and its type."""
        if isinstance(value, Reduction):
            if value._shape:
                raise ArgumentError(f"{what} has many results; pass its .buffer() or its .tensor()")
            return value, lib.EMC_CHAIN_USAGE_SCALAR, math.prod(value._dtype.shape), value._dtype.base
        array, shape, dtype = _array(value, what)
        if shape == self.shape:
            return array, lib.EMC_CHAIN_USAGE_ELEMENTS, 0, dtype
        if isinstance(array, (Buffer, Tensor)) and math.prod(shape) == 1:
            return array, lib.EMC_CHAIN_USAGE_SCALAR, 1, dtype
        if shape or not isinstance(array, np.ndarray):
            way_out = "to look up in an array of any length, use .table()"
            raise LayoutError(f"{what} has the shape {shape}, but the source has {self.shape}; {way_out}")
        return array.copy(), lib.EMC_CHAIN_USAGE_SCALAR, 1, dtype

    def with_table(self, name: str, table: object) -> "Inputs":
        array, _, dtype = _array(table, f"`{name}`")
        source, helpers, arrays, scalars = self.signature
        other, added = copy.copy(self), (name, checked_dtype(dtype, f"`{name}`"), lib.EMC_CHAIN_USAGE_TABLE, 0)
        other._arrays, other.signature = [*self._arrays, array], (source, helpers, (*arrays, added), scalars)
        other._survey(self.device if self._chosen else None)
        return other

    def describe(self, recipe: Recipe) -> tuple[CData, object]:
        """A new `emc_chain_desc *` with no ending, and the memory that it points to."""
        desc, options = ffi.new(_DESC, recipe.desc), recipe.options
        if self._needs_options:
            desc.array_options = options = ffi.new(OPTIONS, options)
        memory = [recipe, options, _place(self._source, desc.source, options[0])]
        if self._chosen:
            desc.device = self.device._handle
        if self._arrays:
            desc.arrays = arrays = ffi.new(_ARRAYS, recipe.arrays)
            memory += arrays, [_place(array, arrays[at], options[at + 1]) for at, array in enumerate(self._arrays)]
        if self._scalars:
            desc.scalars = scalars = ffi.new(_SCALARS, recipe.scalars)
            memory.append(scalars)
            for at, value in enumerate(self._scalars):
                scalars[at].value = value
        return desc, memory


def _place(array: _Array, raw: CData, options: CData) -> object:
    """Points an `emc_chain_array` at what the array holds now. The result keeps that alive."""
    if isinstance(array, Reduction):
        array = array.buffer()
    if isinstance(array, Buffer):
        raw.buffer, raw.offset, raw.count = array._handle, array._offset, array._size
    elif isinstance(array, np.ndarray):
        raw.data = memory = pointer(contiguous(array))
        raw.count = array.size
        return memory
    elif isinstance(array, range):
        raw.indices, options.start, options.step = True, array.start, array.step
        # `len` refuses the longest ranges.
        raw.count = min((array.stop - array.start) // array.step, 2**64 - 1)
    elif isinstance(array, Tensor):
        options.tensor = array._handle
    return array
