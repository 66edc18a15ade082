"""Reductions along any axes."""

from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

from .._errors import ArgumentError
from .._ffi import CData, descriptor, ffi, lib
from .._tensor import ArrayLike, Tensor, apply, as_tensor, make_result
from .._tensor_types import Axes, dtype_code, integer, integers
from ._results import as_mask, deliver
from ._shapes import broadcast_to

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "sum",
    "var",
]


@lru_cache(256)
def _options(axes: tuple[int, ...] | None, keepdims: bool, code: int, correction: float) -> tuple[CData, CData]:
    """An `emc_reduce_desc`, and the list that it points to."""
    # One more, as NULL would mean all axes.
    c_axes = ffi.NULL if axes is None else ffi.new("intptr_t[]", (*axes, 0))
    fields = {"axis_count": len(axes or ()), "keep_dims": keepdims, "dtype": code, "correction": correction}
    return descriptor("emc_reduce_desc", axes=c_axes, **fields), c_axes


def _reduce(
    reduction: int, x: Tensor, axis: Axes, keepdims: bool, dtype: DTypeLike | None = None, correction: float = 0
) -> Tensor:
    axes = None if axis is None else integers(axis, "an axis")
    options = _options(axes, bool(keepdims), 0 if dtype is None else dtype_code(dtype, x._device), correction)
    return make_result(lib.emc_tensor_reduce, x, x._handle, reduction, options[0])


def masked(x: ArrayLike, where: ArrayLike, neutral: ArrayLike) -> Tensor:
    """`x` with `neutral` where `where` is false. False and True stand for 0 and 1, as they change no type."""
    tensor = as_tensor(x)
    if where is True:
        return tensor
    return apply(lib.EMC_OP_WHERE, broadcast_to(as_mask(where, tensor), tensor.shape), tensor, neutral)


def _joined(op: int, result: Tensor, initial: ArrayLike) -> Tensor:
    return result if initial is None else apply(op, result, as_tensor(initial, result).astype(result.dtype))


def sum(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = True,
) -> Tensor:
    """The sum. Bools and narrow integers are added up in the default integer type."""
    result = _reduce(lib.EMC_REDUCTION_SUM, masked(x, where, False), axis, keepdims, dtype)
    return deliver(_joined(lib.EMC_OP_ADD, result, initial), out, "unsafe")


def prod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = True,
) -> Tensor:
    """The product, with the types of `sum`."""
    result = _reduce(lib.EMC_REDUCTION_PRODUCT, masked(x, where, True), axis, keepdims, dtype)
    return deliver(_joined(lib.EMC_OP_MULTIPLY, result, initial), out, "unsafe")


def _extreme(
    reduction: int, op: int, x: ArrayLike, axis: Axes, keepdims: bool, initial: ArrayLike, where: ArrayLike
) -> Tensor:
    tensor = as_tensor(x)
    if initial is None:
        if where is not True:
            raise ArgumentError("a maximum or a minimum with `where` needs `initial`, as no element may be left")
        return _reduce(reduction, tensor, axis, keepdims)
    start = as_tensor(initial, tensor).astype(tensor.dtype)
    if not tensor.size:
        return broadcast_to(start, sum(tensor, axis, keepdims=keepdims).shape).copy()
    return apply(op, _reduce(reduction, masked(tensor, where, start), axis, keepdims), start)


def max(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = True,
) -> Tensor:
    """The greatest element, or a NaN if there is one."""
    result = _extreme(lib.EMC_REDUCTION_MAX, lib.EMC_OP_MAXIMUM, x, axis, keepdims, initial, where)
    return deliver(result, out, "unsafe")


def min(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = True,
) -> Tensor:
    """The least element, or a NaN if there is one."""
    result = _extreme(lib.EMC_REDUCTION_MIN, lib.EMC_OP_MINIMUM, x, axis, keepdims, initial, where)
    return deliver(result, out, "unsafe")


amax, amin = max, min


def any(
    x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, keepdims: bool = False, *, where: ArrayLike = True
) -> Tensor:
    """Whether any element is not zero."""
    return deliver(_reduce(lib.EMC_REDUCTION_ANY, masked(x, where, False), axis, keepdims), out)


def all(
    x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, keepdims: bool = False, *, where: ArrayLike = True
) -> Tensor:
    """Whether no element is zero."""
    return deliver(_reduce(lib.EMC_REDUCTION_ALL, masked(x, where, True), axis, keepdims), out)


def count_nonzero(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The number of elements that are not zero."""
    return sum(as_tensor(x).astype(bool, copy=False), axis, keepdims=keepdims)


def argmax(x: ArrayLike, /, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first greatest element, or of the first NaN: along an axis, or in C order."""
    axis = None if axis is None else integer(axis, "the axis")
    return deliver(_reduce(lib.EMC_REDUCTION_ARG_MAX, as_tensor(x), axis, keepdims), out)


def argmin(x: ArrayLike, /, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first least element, or of the first NaN: along an axis, or in C order."""
    axis = None if axis is None else integer(axis, "the axis")
    return deliver(_reduce(lib.EMC_REDUCTION_ARG_MIN, as_tensor(x), axis, keepdims), out)


def _masked_mean(
    x: Tensor, axis: Axes, dtype: DTypeLike | None, keepdims: bool, where: ArrayLike, correction: float = 0
) -> Tensor:
    # The plain mean is never computed, and only tells the type.
    wanted = _reduce(lib.EMC_REDUCTION_MEAN, x, axis, keepdims, dtype).dtype
    working = np.promote_types(wanted, np.float32)
    count = count_nonzero(broadcast_to(as_mask(where, x), x.shape), axis, keepdims=keepdims)
    divisor = count.astype(np.finfo(working).dtype)
    if correction:
        divisor = apply(lib.EMC_OP_WHERE, divisor > correction, divisor - correction, 0)
    result = (sum(x, axis, working, keepdims=keepdims, where=where) / divisor).astype(wanted, copy=False)
    result._is_result = True
    return result


def mean(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Tensor:
    """The mean. That of integers has the default float type."""
    if where is not True:
        return deliver(_masked_mean(as_tensor(x), axis, dtype, keepdims, where), out, "unsafe")
    return deliver(_reduce(lib.EMC_REDUCTION_MEAN, as_tensor(x), axis, keepdims, dtype), out, "unsafe")


def var(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    correction: float = 0.0,
) -> Tensor:
    """The variance: the sum of the squared distances from the mean, over their count less `ddof` or `correction`."""
    if ddof and correction:
        raise ArgumentError("`ddof` and `correction` mean the same; give only one")
    tensor, correction = as_tensor(x), float(ddof or correction)
    if where is True:
        return deliver(_reduce(lib.EMC_REDUCTION_VAR, tensor, axis, keepdims, dtype, correction), out, "unsafe")
    squares = abs(tensor - _masked_mean(tensor, axis, dtype, True, where)) ** 2
    return deliver(_masked_mean(squares, axis, dtype, keepdims, where, correction), out, "unsafe")


def std(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    correction: float = 0.0,
) -> Tensor:
    """The standard deviation, which is the square root of `var`."""
    variance = var(x, axis, dtype, None, ddof, keepdims, where=where, correction=correction)
    return deliver(apply(lib.EMC_OP_SQRT, variance), out, "unsafe")
