"""Weighted means, and reductions that pass over NaNs."""

import math
from typing import Any

from numpy.typing import DTypeLike

from .._errors import ArgumentError
from .._tensor import ArrayLike, Tensor, as_tensor
from .._tensor_types import Axes, normalize_axes
from . import _reductions as plain
from ._elementwise import isnan, where
from ._results import deliver
from ._shapes import broadcast_to, expand_dims, permute_dims
from ._types import result_type

__all__ = [
    "average",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "ptp",
]


def ptp(x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, keepdims: bool = False) -> Tensor:
    """The greatest element less the least."""
    tensor = as_tensor(x)
    return deliver(tensor.max(axis, keepdims=keepdims) - tensor.min(axis, keepdims=keepdims), out)


def average(
    x: ArrayLike, /, axis: Axes = None, weights: ArrayLike = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """The weighted mean, and with `returned` also the sum of the weights. Those have the shape of `x` or of `axis`."""
    tensor = as_tensor(x)
    if weights is None:
        result = tensor.mean(axis, keepdims=keepdims)
        total = as_tensor(tensor.size // max(result.size, 1), tensor).astype(result.dtype)
    else:
        weights = as_tensor(weights, tensor)
        if weights.shape != tensor.shape:
            axes = normalize_axes(axis, tensor.ndim)
            if axis is None or weights.shape != tuple(tensor.shape[each] for each in axes):
                raise ArgumentError(f"weights of shape {weights.shape} do not fit axis {axis} of shape {tensor.shape}")
            weights = permute_dims(weights, sorted(range(len(axes)), key=axes.__getitem__))
            weights = expand_dims(weights, [each for each in range(tensor.ndim) if each not in axes])
        weights = weights.astype(result_type(result_type(tensor, 1.0), weights), copy=False)
        total = weights.sum(axis, keepdims=keepdims)
        result = (tensor * weights).sum(axis, keepdims=keepdims) / total
    return (result, broadcast_to(total, result.shape).copy()) if returned else result


def _numbers(x: Tensor, chosen: ArrayLike) -> ArrayLike:
    """A `where` that also leaves out the NaNs."""
    return ~isnan(x) & chosen if x.dtype.kind in "fc" else chosen


def nansum(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = True,
) -> Tensor:
    """The sum of the elements that are not NaN."""
    tensor = as_tensor(x)
    return plain.sum(tensor, axis, dtype, out, keepdims, initial, _numbers(tensor, where))


def nanprod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = True,
) -> Tensor:
    """The product of the elements that are not NaN."""
    tensor = as_tensor(x)
    return plain.prod(tensor, axis, dtype, out, keepdims, initial, _numbers(tensor, where))


def nanmean(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Tensor:
    """The mean of the elements that are not NaN."""
    tensor = as_tensor(x)
    return plain.mean(tensor, axis, dtype, out, keepdims, where=_numbers(tensor, where))


def nanvar(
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
    """The variance of the elements that are not NaN."""
    tensor = as_tensor(x)
    return plain.var(tensor, axis, dtype, out, ddof, keepdims, where=_numbers(tensor, where), correction=correction)


def nanstd(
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
    """The standard deviation of the elements that are not NaN."""
    tensor = as_tensor(x)
    return plain.std(tensor, axis, dtype, out, ddof, keepdims, where=_numbers(tensor, where), correction=correction)


def _extreme(reduce: Any, neutral: float, x: Tensor, axis: Axes, keepdims: bool) -> Any:
    if x.dtype.kind not in "fc":
        return reduce(x, axis, keepdims=keepdims)
    result = reduce(where(isnan(x), neutral, x), axis, keepdims=keepdims)
    return where(isnan(x).all(axis, keepdims=keepdims), math.nan, result)


def nanmax(x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, keepdims: bool = False) -> Tensor:
    """The greatest element that is not NaN, or a NaN if there is none."""
    return deliver(_extreme(plain.max, -math.inf, as_tensor(x), axis, keepdims), out)


def nanmin(x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, keepdims: bool = False) -> Tensor:
    """The least element that is not NaN, or a NaN if there is none."""
    return deliver(_extreme(plain.min, math.inf, as_tensor(x), axis, keepdims), out)


def _without_nans(x: Tensor, axis: int | None, neutral: float) -> Tensor:
    if x.dtype.kind not in "fc":
        return x
    if isnan(x).all(axis).any():
        raise ArgumentError(f"a tensor of shape {x.shape} holds only NaNs along axis {axis}")
    return where(isnan(x), neutral, x)


def nanargmax(x: ArrayLike, /, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the greatest element that is not NaN. It waits for the device, to raise if there is none."""
    return plain.argmax(_without_nans(as_tensor(x), axis, -math.inf), axis, out, keepdims=keepdims)


def nanargmin(x: ArrayLike, /, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the least element that is not NaN. It waits for the device, to raise if there is none."""
    return plain.argmin(_without_nans(as_tensor(x), axis, math.inf), axis, out, keepdims=keepdims)
