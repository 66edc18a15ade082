"""New tensors of one value, and of evenly spaced ones. They take no memory until they must."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._device import DeviceLike
from .._errors import ArgumentError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, apply, as_tensor, first_tensor, is_number, make
from .._tensor_types import DTYPES, as_dtype, as_shape, default_dtype, dtype_code, find_device, integer, number_for
from ._conversion import asarray, filled, in_order
from ._shapes import broadcast_to, moveaxis

__all__ = [
    "arange",
    "empty",
    "empty_like",
    "full",
    "full_like",
    "geomspace",
    "linspace",
    "logspace",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


def full(
    shape: Any, fill_value: ArrayLike, dtype: DTypeLike | None = None, order: str = "C", *, device: DeviceLike = None
) -> Tensor:
    """A tensor whose elements are all `fill_value`, which is broadcast."""
    if dtype is not None and is_number(fill_value):
        device = find_device(device)
        result = filled(as_shape(shape), fill_value, dtype_code(dtype, device), device)
    else:
        result = broadcast_to(asarray(fill_value, dtype, device=device), shape).copy()
    return result if order == "C" else in_order(result, order)


def zeros(shape: Any, dtype: DTypeLike | None = None, order: str = "C", *, device: DeviceLike = None) -> Tensor:
    """A tensor of zeros."""
    return full(shape, 0, float if dtype is None else dtype, order, device=device)


def ones(shape: Any, dtype: DTypeLike | None = None, order: str = "C", *, device: DeviceLike = None) -> Tensor:
    """A tensor of ones."""
    return full(shape, 1, float if dtype is None else dtype, order, device=device)


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Any = None,
    device: DeviceLike = None,
) -> Tensor:
    """Like `full`, with the shape, the type and the device of `x` unless others are given."""
    like = x if isinstance(x, np.ndarray) else as_tensor(x)
    if device is None and isinstance(like, Tensor):
        device = like._device
    shape, dtype = like.shape if shape is None else shape, like.dtype if dtype is None else dtype
    return full(shape, fill_value, dtype, order, device=device)


def zeros_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, order: str = "K", *, shape: Any = None, device: DeviceLike = None
) -> Tensor:
    """Zeros with the shape, the type and the device of `x`."""
    return full_like(x, 0, dtype, order, shape=shape, device=device)


def ones_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, order: str = "K", *, shape: Any = None, device: DeviceLike = None
) -> Tensor:
    """Ones with the shape, the type and the device of `x`."""
    return full_like(x, 1, dtype, order, shape=shape, device=device)


# Zeros cost nothing if they are overwritten whole, and keep results the same on each run.
empty, empty_like = zeros, zeros_like


def arange(
    start: Any, stop: Any = None, step: Any = 1, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Tensor:
    """The numbers from `start` up to but not including `stop`, `step` apart. One number alone is `stop`."""
    given = (0, start, step) if stop is None else (start, stop, step)
    start, stop, step = (value if is_number(value) else np.asarray(value).item() for value in given)
    if not step:
        raise ZeroDivisionError("the step of a range cannot be zero")
    is_whole = all(isinstance(value, int) for value in (start, stop, step))
    if not is_whole and not math.isfinite((stop - start) / step):
        raise ArgumentError(f"cannot count the numbers from {start} to {stop} in steps of {step}")
    count = max(-((start - stop) // step) if is_whole else math.ceil((stop - start) / step), 0)
    device = find_device(device)
    code = dtype_code((int if is_whole else float) if dtype is None else dtype, device)
    if DTYPES[code].kind in "iu":
        start, step = int(start), int(start + step) - int(start)
    bounds = ([number_for(value, DTYPES[code])] for value in (start if count else 0, step if count > 1 else 0))
    return make(lib.emc_tensor_arange, device, device._handle, code, integer(count, "the length of a range"), *bounds)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: DeviceLike = None,
) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`, and with `retstep` also their spacing."""
    if integer(num, "`num`") < 0:
        raise ArgumentError(f"`num` is {num}, and must not be negative")
    like = first_tensor((start, stop))
    device = like._device if like is not None and device is None else find_device(device)
    ends = [float(end) if isinstance(end, int) else end for end in (start, stop)]
    start, stop = (end if is_number(end) else asarray(end, device=device) for end in ends)
    own = (stop + start) * 1.0
    kind = own.dtype if isinstance(own, Tensor) else default_dtype(type(own), device)
    start, stop = (end if is_number(end) else end.astype(kind) for end in (start, stop))
    gaps, spread = num - bool(endpoint), stop - start
    step = spread / gaps if gaps > 0 else spread * math.nan
    positions = arange(num, dtype=float, device=device)[(..., *[None] * np.ndim(spread))]
    result = (positions * (step if gaps > 0 else 0.0)) + start
    if endpoint and num > 1:
        result = apply(lib.EMC_OP_WHERE, positions == gaps, stop, result)
    wanted = kind if dtype is None else as_dtype(dtype, device)
    if wanted.kind in "iu":
        result = apply(lib.EMC_OP_FLOOR, result)
    result = moveaxis(result.astype(wanted, copy=False), 0, axis)
    return (result, step) if retstep else result


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`base` to the powers that `linspace` gives."""
    result: Tensor = base ** linspace(start, stop, num, endpoint, axis=axis, device=device)
    return result if dtype is None else result.astype(dtype, copy=False)


def geomspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`num` numbers from `start` to `stop`, each the same multiple of the one before."""
    start, stop = float(start), float(stop)
    if not (min(start, stop) > 0 or max(start, stop) < 0):
        raise ArgumentError(f"a geometric sequence cannot reach or cross zero, as one from {start} to {stop} would")
    result = logspace(math.log10(abs(start)), math.log10(abs(stop)), num, endpoint, device=device)
    result, positions = result * math.copysign(1, start), arange(num, device=device)
    if endpoint:
        result = apply(lib.EMC_OP_WHERE, positions == num - 1, stop, result)
    result = apply(lib.EMC_OP_WHERE, positions == 0, start, result)
    return result if dtype is None else result.astype(dtype, copy=False)
