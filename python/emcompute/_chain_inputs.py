"""The arrays and numbers that a chain reads."""

import math
from typing import Any, TypeAlias

import numpy as np

from ._buffer import Buffer
from ._chain_recipe import Recipe, Signature
from ._device import DeviceLike, get_device
from ._dtypes import SCALAR_DTYPES, DType, Shape
from ._errors import ArgumentError, LayoutError, NumberError
from ._ffi import CData, ffi
from ._host import HostArray, contiguous, converted, pointer
from ._numbers import advice
from ._values import MISFITS, number_packer

# The `emc_scalar` of each dtype that chains take.
TYPES = {dtype: ty for ty, dtype in SCALAR_DTYPES.items() if dtype.kind == "f" or dtype.itemsize >= 4}
INDEX = np.dtype(np.uint32)

_FLOAT = np.dtype(np.float32)
_PACKERS = {dtype: number_packer(dtype) for dtype in TYPES}
_DESC, _ARRAYS, _SCALARS = map(ffi.typeof, ("emc_chain_desc *", "emc_chain_array[]", "emc_chain_scalar[]"))
_OPTIONS, _OPTIONS_SIZE = ffi.typeof("emc_chain_array_options[]"), ffi.sizeof("emc_chain_array_options")
# A range takes the first of these that holds its elements.
_RANGE_TYPES = [("u4", 0, 2**32), ("i4", -(2**31), 2**31), ("i8", -(2**63), 2**63)]

_Array: TypeAlias = HostArray | Buffer | range


def _scalar_type(dtype: DType, what: str) -> int:
    try:
        return TYPES[dtype]
    except KeyError:
        choices = ", ".join(map(str, TYPES))
        advice = "convert it with np.asarray(data, dtype)"
        raise LayoutError(f"{what} is {dtype}, but a chain takes {choices}; {advice}") from None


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
        "_options",
        "_scalars",
        "_source",
        "device",
        "dtype",
        "shape",
        "signature",
        "size",
    )

    def __init__(self, source: object, names: dict[str, object], helpers: object, device: DeviceLike) -> None:
        self._source, self.shape, self.dtype = _array(source, "the source")
        self.size = math.prod(self.shape)
        source_type = _scalar_type(self.dtype, "the source")
        if not isinstance(helpers, str):
            raise ArgumentError(f"`helpers` must be a str, not {type(helpers).__name__}")
        self._arrays: list[_Array] = []
        self._scalars: list[CData] = []
        self.signature: Signature = (source_type, helpers, (), ())
        if names:
            self.signature = (source_type, helpers, *self._add(names))
        self._options = None
        if type(self._source) is range or range in map(type, self._arrays):
            inputs = self._source, *self._arrays
            self._options = ffi.new(_OPTIONS, [(one.start, one.step) if type(one) is range else () for one in inputs])
        # Unless one is chosen, the library takes the buffers' device too.
        self._chosen = device is not None
        if device is None:
            for array in (self._source, *self._arrays):
                if isinstance(array, Buffer):
                    self.device = array.device
                    return
        self.device = get_device(device)

    def _add(self, names: dict[str, object]) -> tuple[tuple[tuple[str, int], ...], tuple[tuple[str, int, int], ...]]:
        """Sorts the named values into arrays and scalars, and gives their part of the signature."""
        arrays, scalars = [], []
        for name, value in names.items():
            what = f"`{name}`"
            numbers = _numbers(value, self.dtype, what)
            if numbers is None:
                array, shape, dtype = _array(value, what)
                ty = _scalar_type(dtype, what)
                if shape == self.shape:
                    self._arrays.append(array)
                    arrays.append((name, ty))
                    continue
                if shape or not isinstance(array, np.ndarray):
                    raise LayoutError(f"{what} has the shape {shape}, but the source has {self.shape}")
                numbers = array.tobytes(), dtype
            data, dtype = numbers
            scalars.append((name, _scalar_type(dtype, what), len(data) // dtype.itemsize))
            self._scalars.append(pointer(data))
        return tuple(arrays), tuple(scalars)

    def dtype_of(self, name: str) -> DType:
        """The type of the array of that name. Any other name is `i`, or one that the library refuses."""
        types = dict(self.signature[2], x=self.signature[0])
        return SCALAR_DTYPES[types[name]] if name in types else INDEX

    def describe(self, recipe: Recipe) -> tuple[CData, object]:
        """A new `emc_chain_desc *` with no ending, and the memory that it points to."""
        desc = ffi.new(_DESC, recipe.desc)
        memory = [recipe, self._place(self._source, desc.source)]
        if self._options is not None:
            desc.array_options, desc.array_options_size = self._options, _OPTIONS_SIZE
        if self._chosen:
            desc.device = self.device._handle
        if self._arrays:
            desc.arrays = arrays = ffi.new(_ARRAYS, recipe.arrays)
            memory += arrays, *map(self._place, self._arrays, arrays)
        if self._scalars:
            desc.scalars = scalars = ffi.new(_SCALARS, recipe.scalars)
            memory.append(scalars)
            for at, value in enumerate(self._scalars):
                scalars[at].value = value
        return desc, memory

    def _place(self, array: _Array, raw: CData) -> object:
        """Points an `emc_chain_array` at what the array holds now. The result keeps that alive."""
        raw.count = self.size
        if isinstance(array, Buffer):
            raw.buffer, raw.offset = array._handle, array._offset
        elif isinstance(array, range):
            raw.indices = True
        else:
            raw.data = memory = pointer(contiguous(array))
            return memory
        return None
