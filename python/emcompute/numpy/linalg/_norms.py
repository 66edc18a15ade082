"""Norms of vectors and matrices."""

import math
from typing import Any

from ..._errors import ArgumentError
from ..._ffi import lib
from ..._tensor import ArrayLike, Tensor, as_tensor, make_result
from ..._tensor_types import Axes, normalize_axes
from .._shapes import expand_dims, moveaxis
from ._lapack import svdvals

__all__ = ["matrix_norm", "norm", "vector_norm"]


def vector_norm(x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2) -> Tensor:
    """The norm of order `ord` over some axes, or over all."""
    tensor = as_tensor(x)
    if isinstance(ord, str):
        raise ArgumentError(f"the order of a vector's norm is a number, not {ord!r}")
    axes = normalize_axes(axis, tensor.ndim)
    return make_result(lib.emc_tensor_norm, tensor, tensor._handle, float(ord), axes, len(axes), bool(keepdims))


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Tensor:
    """The norm of each matrix. The orders 2, -2 and `"nuc"` need singular values, which come from the host."""
    tensor = as_tensor(x)
    if tensor.ndim < 2:
        raise ArgumentError(f"a matrix has 2 axes, and the shape is {tensor.shape}")
    if ord in ("fro", "f", None):
        result = vector_norm(tensor, axis=(-2, -1))
    elif ord == "nuc":
        result = svdvals(tensor).sum(-1)
    elif ord in (1, -1, 2, -2, math.inf, -math.inf):
        values = svdvals(tensor) if abs(ord) == 2 else vector_norm(tensor, axis=-2 if abs(ord) == 1 else -1, ord=1)
        result = vector_norm(values, axis=-1, ord=ord * math.inf)
    else:
        raise ArgumentError(f"the order of a matrix's norm is 'fro', 'nuc', or 1, 2 or inf with a sign, not {ord!r}")
    return result[..., None, None] if keepdims else result


def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """A vector's norm over one axis, or a matrix's over two. With no order, it is the root of the sum of squares."""
    tensor = as_tensor(x)
    axes = normalize_axes(axis, tensor.ndim)
    if len(axes) == 1 or (ord is None and axis is None):
        return vector_norm(tensor, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ArgumentError(f"a norm is over one axis or two, not the axes {axes} of the shape {tensor.shape}")
    result = matrix_norm(moveaxis(tensor, axes, (-2, -1)), ord=ord)
    return expand_dims(result, axes) if keepdims else result
