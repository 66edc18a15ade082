"""Covariance and correlation."""

from typing import Any

from numpy.typing import DTypeLike

from .. import numpy as xp
from .._errors import ArgumentError
from .._tensor import ArrayLike, Tensor, as_tensor, first_tensor
from .._tensor_types import default_dtype, integer
from ._products import conjugated

__all__ = ["corrcoef", "cov"]


def _variables(x: Tensor, rowvar: bool) -> Tensor:
    """A matrix with a row for each variable."""
    if x.ndim > 2:
        raise ArgumentError(f"observations have at most 2 axes, not the shape {x.shape}")
    return x.reshape(1, x.size) if x.ndim < 2 else x if rowvar else x.T


def _weights(given: ArrayLike, name: str, x: Tensor) -> Tensor:
    weights = as_tensor(given, x)
    if weights.shape != x.shape[1:]:
        raise ArgumentError(f"`{name}` has the shape {weights.shape}, and there are {x.shape[1]} observations")
    if (weights < 0).any():
        raise ArgumentError(f"`{name}` cannot be negative")
    if name == "fweights" and weights.dtype.kind == "f" and (weights != weights.round()).any():
        raise ArgumentError("`fweights` must be whole numbers")
    return weights.astype(x.real.dtype)


def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike = None,
    aweights: ArrayLike = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The covariance of each pair of variables, which are the rows of `m` and `y`, or else their columns.

    As in NumPy it is computed in the widest float, unless `dtype` names another.
    """
    like = first_tensor((m, y))
    x = _variables(as_tensor(m, like), rowvar)
    if y is not None:
        more = as_tensor(y, x)
        x = xp.concat([x, _variables(more, rowvar or more.shape[:1] == (1,))])
    x = x.astype(xp.result_type(x, default_dtype(float, x.device)) if dtype is None else dtype, copy=False)
    lost = int(not bias) if ddof is None else integer(ddof, "`ddof`")
    if fweights is None and aweights is None:
        centred = weighted = x - x.mean(1, keepdims=True)
        divisor: Any = max(x.shape[1] - lost, 0)
    else:
        importance: Any = 1 if aweights is None else _weights(aweights, "aweights", x)
        weights = importance * (1 if fweights is None else _weights(fweights, "fweights", x))
        total = weights.sum()
        centred = x - (x * weights).sum(1, keepdims=True) / total
        weighted, divisor = centred * weights, xp.maximum(total - lost * (weights * importance).sum() / total, 0)
    result: Tensor = centred @ conjugated(weighted).T / divisor
    return result.squeeze()


def corrcoef(x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, *, dtype: DTypeLike | None = None) -> Tensor:
    """Pearson's correlation of each pair of variables, which are given as for `cov`."""
    covariance = cov(x, y, rowvar, dtype=dtype)
    if covariance.ndim == 0:
        return covariance / covariance
    spread = xp.sqrt(covariance.diagonal().real)
    result = covariance / spread[:, None] / spread
    # Rounding can take a part past 1.
    if result.dtype.kind != "c":
        return result.clip(-1, 1)
    result.real, result.imag = result.real.clip(-1, 1), result.imag.clip(-1, 1)
    return result
