"""Views the caller's objects as NumPy arrays, and gives C their memory."""

import math
import mmap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._dtypes import DType, Shape
from ._errors import ArgumentError, Error, LayoutError, NumberError, OutOfRangeError
from ._ffi import CData, ffi, unsigned
from ._numbers import advice, is_held, safe_sizes

HostArray: TypeAlias = NDArray[Any]
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]

# DLPack's device types for ordinary and for page-locked host memory.
_DLPACK_HOST = (1, 3, 11)

# The bytes of a C-ordered array. They stay alive, and in place, as long as the result does.
pointer: Callable[[HostArray | bytes], CData] = partial(ffi.from_buffer, ffi.typeof("char[]"))


def is_untyped(value: object) -> bool:
    """Whether `value` is bytes that claim no type, unlike an array of 8-bit numbers."""
    return isinstance(value, (bytes, bytearray, mmap.mmap)) or (isinstance(value, memoryview) and value.format == "B")


def _convert(value: Any) -> HostArray:
    # Our own objects say so themselves, as asking for their DLPack device could load CUDA.
    is_refused = getattr(value, "_stays_on_device", None)
    if is_refused is None:
        is_refused = hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] not in _DLPACK_HOST
    if is_refused:
        raise TypeError("it is in a device's memory; move it to the CPU first")
    # These come before DLPack, whose older versions cannot say that memory is writable.
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    try:
        view = memoryview(value)
    except TypeError:
        raise TypeError("it is no NumPy array, tensor or object with the buffer protocol") from None
    return np.asarray(view)


def _overlaps_itself(array: HostArray) -> bool:
    """Whether some axes have more elements than places to put them, as after broadcasting or in sliding windows."""
    count, reach, unit = 1, 0, 0
    for step, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1:
            count, reach, unit = count * size, reach + step * (size - 1), math.gcd(unit, step)
            if not unit or count > reach // unit + 1:
                return True
    return False


def as_array(value: Any, what: str, *, writable: bool = False) -> HostArray:
    """A view of an array, a buffer or a CPU tensor. If `writable`, writing to the view is sure to change `value`."""
    if type(value) is np.ndarray:
        array = value
    else:
        if isinstance(value, np.ndarray) and isinstance(value, np.ma.MaskedArray):
            raise ArgumentError(f"{what} is a masked array, and a device would ignore the mask; pass its .filled()")
        try:
            array = _convert(value)
        except (TypeError, ValueError, RuntimeError, BufferError) as error:
            raise ArgumentError(f"{what} ({type(value).__name__}) cannot be used as an array: {error}") from error
        if writable and array.size and not np.may_share_memory(array, _convert(value)):
            raise ArgumentError(f"results go to {what}, but a {type(value).__name__} gives only copies of its data")
    if array.dtype.hasobject:
        raise LayoutError(f"{what} holds Python objects, not numbers")
    if writable and not array.flags.writeable:
        raise ArgumentError(f"results go to {what}, but it is read-only; pass a writable array")
    if writable and not array.flags.forc and _overlaps_itself(array):
        raise ArgumentError(f"results go to {what}, but its elements share memory; pass a copy")
    return array


@contextmanager
def numpy_errors() -> Iterator[None]:
    """Raises NumPy's complaints about an index, a shape or a value as the library's own exceptions."""
    try:
        yield
    except Error:
        raise
    except IndexError as error:
        raise OutOfRangeError(str(error)) from None
    except (TypeError, ValueError, OverflowError, FloatingPointError) as error:
        raise LayoutError(str(error)) from None


def _unconverted(dtype: DType) -> DType:
    """A dtype with the same fields, which hold Python objects."""
    fields = [(name, _unconverted(dtype[name].base), dtype[name].shape) for name in dtype.names or ()]
    return np.dtype(fields) if fields else np.dtype(object)


def _convert_elements(array: HostArray, wanted: DType, what: str) -> HostArray:
    if array.dtype == wanted:
        return array
    # NumPy would match fields by position, and drop imaginary parts.
    if array.dtype.names != wanted.names or (array.dtype.kind == "c" and wanted.kind != "c"):
        raise LayoutError(f"{what} is {array.dtype}, which does not convert to {wanted}")
    if wanted.names:
        records = np.zeros(array.shape, wanted)
        for name in wanted.names:
            records[name] = _convert_elements(array[name], wanted[name].base, f"`{name}` of {what}")
        return records
    if wanted.kind in "fc" and array.dtype.hasobject:
        with np.errstate(over="ignore"):
            result = array.astype(wanted, order="C")
        for number, stored in zip(array.flat, result.astype(complex).ravel().tolist(), strict=True):
            if not is_held(number, stored):
                raise NumberError(f"{what} holds {number}, which {wanted} cannot hold{advice(number, wanted)}")
        return result
    result = array.astype(wanted, order="C")
    if wanted.kind in "iub" and not np.array_equal(result, array):
        raise NumberError(f"{what} holds {array[result != array][0]}, which {wanted} cannot hold")
    return result


def _may_change(value: object, array: HostArray, wanted: DType) -> bool:
    """Whether Python's numbers, of which NumPy made `array`, must be checked one by one to become `wanted`."""
    if wanted.kind in "iu":
        # NumPy makes floats of integers that no one type of its own choice holds, which rounds them.
        return array.dtype.kind in "fO"
    if wanted.kind not in "fc" or array.dtype.kind not in "iufO" or not array.size:
        return False
    while isinstance(value, (list, tuple)):
        value = value[0]
    if isinstance(value, np.ndarray):
        return False
    low, high = safe_sizes(wanted)
    sizes = abs(array.astype(float))
    return bool(((sizes >= high) | ((sizes < low) & (sizes > 0))).any())


def converted(value: object, dtype: DTypeLike | None, what: str) -> HostArray:
    """An array or Python numbers as `dtype`, if one is given. Floats may be rounded; any other change raises.

    Arrays become floats as `astype` makes them. Single numbers and lists of them go by the rule in `_numbers`.
    """
    if type(value) is np.ndarray and (dtype is None or value.dtype is dtype):
        return as_array(value, what)
    with numpy_errors(), np.errstate(over="raise", invalid="ignore"):
        wanted = None if dtype is None else np.dtype(dtype).base
        if not isinstance(value, (int, float, complex, np.integer, np.floating, list, tuple, range)):
            array = as_array(value, what)
        elif wanted is not None and wanted.names:
            array = np.array(value, _unconverted(wanted))
        else:
            array = np.array(value)
            is_unsure = wanted is not None and _may_change(value, array, wanted)
            array = np.array(value, object) if is_unsure else as_array(array, what)
        return array if wanted is None else _convert_elements(array, wanted, what)


def contiguous(array: HostArray) -> HostArray:
    """The array itself if it is in C order, or else a copy that is."""
    return array if array.flags.c_contiguous else array.copy(order="C")


def as_layout(shape: ShapeLike, dtype: DTypeLike) -> tuple[Shape, DType]:
    """The shape and dtype that `np.empty(shape, dtype)` would have."""
    try:
        element = np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise ArgumentError(str(error)) from None
    if element.hasobject or not element.itemsize:
        raise LayoutError(f"a device cannot hold {element} data")
    sizes: Any = shape if np.iterable(shape) else (shape,)
    return (*(unsigned(size, "a dimension", 63) for size in sizes), *element.shape), element.base
