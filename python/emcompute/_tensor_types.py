"""The element types, axes and numbers that tensors take, and their errors, which are of the kinds that NumPy raises."""

import importlib
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np

from . import _status
from ._device import Device, DeviceLike, get_device
from ._dtypes import DTYPES as DTYPES
from ._dtypes import DType, Shape
from ._errors import ArgumentError, LayoutError, OutOfRangeError
from ._ffi import CData, ffi, lib

if TYPE_CHECKING:
    from numpy.exceptions import AxisError as _NumPyAxisError
else:
    # It moved in NumPy 1.25.
    _NumPyAxisError = getattr(np, "AxisError", None) or importlib.import_module("numpy.exceptions").AxisError

Axes: TypeAlias = SupportsIndex | Iterable[SupportsIndex] | None
Number: TypeAlias = bool | int | float | complex


class AxisError(OutOfRangeError, _NumPyAxisError):
    """A tensor has no such axis."""


class NumberOverflowError(LayoutError, OverflowError):
    """A Python number is out of bounds for a tensor's type."""


_CODES: dict[object, int] = {key: code for code, dtype in DTYPES.items() for key in (dtype, dtype.type)}
# By `dtype.kind`.
PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}

FLOAT, INT, UNSIGNED = lib.EMC_NUMBER_KIND_FLOAT, lib.EMC_NUMBER_KIND_INT, lib.EMC_NUMBER_KIND_UNSIGNED
BOOL, COMPLEX = lib.EMC_NUMBER_KIND_BOOL, lib.EMC_NUMBER_KIND_COMPLEX
NO_TENSOR: CData = ffi.new("emc_tensor *")[0]


def check(status: int) -> None:
    """Like `_status.check`, for a call on tensors."""
    try:
        _status.check(status)
    except LayoutError as error:
        raise NumberOverflowError(str(error)) from None
    except OutOfRangeError as error:
        if str(error).startswith("axis "):
            raise AxisError(str(error)) from None
        raise


def number(value: Number) -> tuple[Any, ...]:
    """The fields of an `emc_number`."""
    if isinstance(value, float):
        return FLOAT, value
    if isinstance(value, complex):
        return COMPLEX, value.real, value.imag
    if -(1 << 63) <= value < 1 << 63:
        return BOOL if isinstance(value, bool) else INT, 0.0, 0.0, value
    if 0 < value < 1 << 64:
        return UNSIGNED, 0.0, 0.0, value - (1 << 64)
    raise NumberOverflowError(f"the number {value} is out of bounds for every integer type")


def number_for(value: Number, dtype: DType) -> tuple[Any, ...]:
    """Like `number`, for one that becomes `dtype`. Other types than integers take a whole number of any size."""
    is_large = isinstance(value, int) and dtype.kind not in "iu" and value.bit_length() > 63
    return number(float(value.real) if is_large else value)


def find_device(device: DeviceLike) -> Device:
    """Like `get_device`, but a closed device will do while its objects keep it alive, as they go on working."""
    return device if isinstance(device, Device) and device._find_owner() is not None else get_device(device)


def default_dtype(kind: type, device: Device) -> DType:
    """The type that a device gives to Python's `bool`, `int`, `float` or `complex`."""
    known = device._default_dtypes
    if kind not in known:
        code = ffi.new("emc_dtype *")
        check(lib.emc_device_get_result_type(device._handle, [(NO_TENSOR, number(kind()))], 1, code))
        known = device._default_dtypes = {**known, kind: DTYPES[code[0]]}
    return known[kind]


def dtype_code(dtype: Any, device: Device | None = None) -> int:
    """The `emc_dtype` for what NumPy takes as a dtype. Python's own types stand for the defaults of `device`."""
    if device is not None and (dtype is float or dtype is int or dtype is complex):
        dtype = default_dtype(dtype, device)
    try:
        return _CODES.get(dtype) or _CODES[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError):
        names = ", ".join(map(str, DTYPES.values()))
        raise ArgumentError(f"a tensor cannot hold the type {dtype!r}; it takes {names}") from None


def as_dtype(dtype: Any, device: Device | None = None) -> DType:
    """The one dtype object that tensors of this type have."""
    return DTYPES[dtype_code(dtype, device)]


def integer(value: Any, what: str) -> int:
    """`value`, if it is an integer that C takes as a size, an offset or an axis."""
    try:
        whole = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{what} must be an integer, not {type(value).__name__}") from None
    if whole.bit_length() > 63:
        raise ArgumentError(f"{what} is {whole}, which is too large")
    return whole


def integers(values: Any, what: str) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    if type(values) is int or not np.iterable(values):
        values = (values,)
    return tuple([value if type(value) is int and not abs(value) >> 63 else integer(value, what) for value in values])


def as_shape(shape: Any) -> Shape:
    sizes = integers(shape, "a dimension")
    if sizes and min(sizes) < 0:
        raise ArgumentError(f"the shape {sizes} has a negative dimension")
    return sizes


def normalize_axis(axis: Any, ndim: int) -> int:
    """An axis that counts from the start."""
    position = integer(axis, "an axis")
    if not -ndim <= position < ndim:
        raise AxisError(f"axis {position} is out of bounds for a tensor of dimension {ndim}")
    return position % ndim


def normalize_axes(axes: Axes, ndim: int) -> tuple[int, ...]:
    """Distinct axes that count from the start. `None` is all of them."""
    if axes is None:
        return tuple(range(ndim))
    given = integers(axes, "an axis")
    positions = tuple(normalize_axis(axis, ndim) for axis in given)
    if len(set(positions)) < len(positions):
        raise ArgumentError(f"the axes {given} repeat one")
    return positions
