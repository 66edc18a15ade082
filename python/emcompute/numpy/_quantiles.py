"""Medians and quantiles, from a sort."""

import math
from typing import Any

import numpy as np

from .. import numpy as xp
from .._errors import ArgumentError
from .._ffi import choose
from .._tensor import ArrayLike, Tensor, as_tensor, is_number
from .._tensor_types import Axes, normalize_axes
from ._conversion import asarray
from ._creation import full
from ._elementwise import isnan, where
from ._mathematics import as_floats
from ._results import deliver
from ._shapes import expand_dims, moveaxis

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

# For each method, where the quantile `q` lies among `n` sorted elements. `on` is NumPy or this package.
_POSITIONS = {
    "linear": lambda on, n, q: (n - 1) * q,
    "lower": lambda on, n, q: on.floor((n - 1) * q),
    "higher": lambda on, n, q: on.ceil((n - 1) * q),
    "nearest": lambda on, n, q: on.rint((n - 1) * q),
    "midpoint": lambda on, n, q: (on.floor((n - 1) * q) + on.ceil((n - 1) * q)) / 2,
    "inverted_cdf": lambda on, n, q: on.ceil(n * q - 1),
    "averaged_inverted_cdf": lambda on, n, q: (on.ceil(n * q - 1) + on.floor(n * q)) / 2,
    "interpolated_inverted_cdf": lambda on, n, q: n * q - 1,
    "hazen": lambda on, n, q: n * q - 0.5,
    "weibull": lambda on, n, q: (n + 1) * q - 1,
    "median_unbiased": lambda on, n, q: (n + 1 / 3) * q - 2 / 3,
    "normal_unbiased": lambda on, n, q: (n + 1 / 4) * q - 5 / 8,
}
# The methods that pick one element, and so keep its type.
_PICKING = ("lower", "higher", "nearest", "inverted_cdf")


def _neighbours(rows: Tensor, q: Any, method: str, skips_nans: bool) -> tuple[Tensor, Tensor, ArrayLike]:
    """For each of the quantiles `q`, along the last axis: the elements on either side, and the way between them."""
    position_of = choose(_POSITIONS, method, "`method`")
    on: Any = np
    count: Any = rows.shape[-1]
    if skips_nans:
        count = (~isnan(rows)).sum(-1, keepdims=True).astype(float)
        on, q = xp, asarray(q, float, device=rows.device)
    position = on.maximum(on.minimum(position_of(on, count, q), count - 1), 0)
    sides = on.floor(position).astype(int), on.ceil(position).astype(int)
    if skips_nans:
        low, high = (xp.take_along_axis(rows, side, axis=-1) for side in sides)
    elif len(q) == 1:
        low, high = (rows[..., int(side[0]), None] for side in sides)
    else:
        low, high = (rows[..., asarray(side, int, device=rows.device)] for side in sides)
    return low, high, position - on.floor(position)


def _quantiles(x: ArrayLike, q: Any, axis: Axes, method: str, keepdims: bool, skips_nans: bool) -> Tensor:
    """With `q` as `None` it is the median, which is the mean of its neighbours."""
    tensor, fractions = as_tensor(x), np.asarray(0.5 if q is None else q, float)
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ArgumentError(f"quantiles must lie between 0 and 1, and percentiles between 0 and 100; got {fractions}")
    if tensor.dtype.kind == "c":
        raise ArgumentError(f"{tensor.dtype} numbers have no quantiles")
    axes = normalize_axes(axis, tensor.ndim)
    kept = [size for each, size in enumerate(tensor.shape) if each not in axes]
    count, has_nans = math.prod(tensor.shape[each] for each in axes), tensor.dtype.kind == "f"
    if count:
        rows = xp.sort(moveaxis(tensor, axes, range(-len(axes), 0)).reshape(*kept, count))
    else:
        rows = full((*kept, 1), math.nan, as_floats(tensor).dtype, device=tensor.device)
    low, high, way = _neighbours(rows, fractions.ravel(), method, skips_nans and has_nans)
    result = low.copy()
    if method not in _PICKING:
        dtype = as_floats(tensor).dtype if q is None or is_number(q) else float
        low, high = low.astype(dtype), high.astype(dtype)
        way = asarray(way[0] if len(way) == 1 and isinstance(way, np.ndarray) else way, dtype, device=tensor.device)
        line = where(way < 0.5, low + (high - low) * way, high - (high - low) * (1 - way))
        result = where(way == 0, low, low / 2 + high / 2 if q is None else line)
    if has_nans and not skips_nans:
        # NaNs are sorted last.
        result = where(isnan(rows[..., -1:]), math.nan, result)
    result = moveaxis(result, -1, 0).reshape((*fractions.shape, *kept))
    result = (expand_dims(result, [fractions.ndim + each for each in axes]) if keepdims else result).copy()
    result._is_result = True
    return result


def _from_percent(q: Any) -> Any:
    return q / 100 if is_number(q) else np.asarray(q) / 100


def median(x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, *, keepdims: bool = False) -> Tensor:
    """The middle element, or the mean of the middle two."""
    return deliver(_quantiles(x, None, axis, "linear", keepdims, False), out)


def nanmedian(x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, *, keepdims: bool = False) -> Tensor:
    """The median of the elements that are not NaN."""
    return deliver(_quantiles(x, None, axis, "linear", keepdims, True), out)


def quantile(
    x: ArrayLike, /, q: Any, axis: Axes = None, out: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """The values below which the fractions `q` of the elements lie. The axes of `q` come first."""
    return deliver(_quantiles(x, q, axis, method, keepdims, False), out)


def nanquantile(
    x: ArrayLike, /, q: Any, axis: Axes = None, out: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """The quantiles of the elements that are not NaN."""
    return deliver(_quantiles(x, q, axis, method, keepdims, True), out)


def percentile(
    x: ArrayLike, /, q: Any, axis: Axes = None, out: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """Like `quantile`, with `q` from 0 to 100."""
    return quantile(x, _from_percent(q), axis, out, method=method, keepdims=keepdims)


def nanpercentile(
    x: ArrayLike, /, q: Any, axis: Axes = None, out: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """Like `nanquantile`, with `q` from 0 to 100."""
    return nanquantile(x, _from_percent(q), axis, out, method=method, keepdims=keepdims)
