"""Products of matrices, vectors and tensors."""

import string
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._errors import ArgumentError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, as_tensor, as_tensors, is_operand, make, make_result
from .._tensor_types import as_dtype, integer, integers, normalize_axis
from ._results import check_cast, deliver
from ._shapes import diagonal, moveaxis

__all__ = ["cross", "dot", "einsum", "inner", "kron", "matmul", "matvec", "outer", "tensordot", "trace", "vdot"]
__all__ += ["vecdot", "vecmat"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _operands(values: tuple[ArrayLike, ...], dtype: DTypeLike | None, casting: str) -> list[Tensor]:
    tensors = as_tensors(*values)
    if dtype is None:
        return tensors
    for tensor in tensors:
        check_cast(tensor.dtype, as_dtype(dtype, tensor.device), casting)
    return [tensor.astype(dtype, copy=False) for tensor in tensors]


def matmul(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Tensor | None = None,
    *,
    casting: str = "same_kind",
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The matrix product over the last two axes. The others broadcast, and an operand with one axis is a vector."""
    a, b = _operands((x1, x2), dtype, casting)
    return deliver(make_result(lib.emc_tensor_matmul, a, a._handle, b._handle), out, casting)


def matmul_operator(self: Any, other: ArrayLike, /) -> Tensor:
    if type(other) is Tensor:
        return make_result(lib.emc_tensor_matmul, self, self._handle, other._handle)
    return matmul(self, other) if is_operand(other) else NotImplemented


def reflected_matmul_operator(self: Any, other: ArrayLike, /) -> Tensor:
    return matmul(other, self) if is_operand(other) else NotImplemented


def in_place_matmul_operator(self: Any, other: ArrayLike, /) -> Tensor:
    return matmul(self, other, self)


def matvec(x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Matrices times vectors. The axes before them broadcast."""
    a, b = as_tensors(x1, x2)
    if a.ndim < 2 or b.ndim < 1:
        raise ArgumentError(f"matvec takes matrices and vectors, not the shapes {a.shape} and {b.shape}")
    return deliver(matmul(a, b[..., None])[..., 0], out)


def vecmat(x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Conjugated vectors times matrices. The axes before them broadcast."""
    a, b = as_tensors(x1, x2)
    if a.ndim < 1 or b.ndim < 2:
        raise ArgumentError(f"vecmat takes vectors and matrices, not the shapes {a.shape} and {b.shape}")
    return matvec(b.mT, conjugated(a), out)


def conjugated(x: Tensor) -> Tensor:
    """A real tensor is itself, which spares a product a copy."""
    return x.conj() if x.dtype.kind == "c" else x


def vecdot(x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None, *, axis: int = -1) -> Tensor:
    """The dot products of the vectors along an axis, with those of `x1` conjugated. The other axes broadcast."""
    a, b = as_tensors(x1, x2)
    return deliver(make_result(lib.emc_tensor_vecdot, a, a._handle, b._handle, integer(axis, "an axis")), out)


def vdot(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The dot product of all the elements, with those of `a` conjugated."""
    first, second = as_tensors(a, b)
    return vecdot(first.reshape(-1), second.reshape(-1))


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: Any = 2) -> Tensor:
    """The sum of products over pairs of axes: two lists of them, or so many of the last of `x1` and first of `x2`."""
    a, b = as_tensors(x1, x2)
    if np.iterable(axes):
        lists = [integers(each, "an axis") for each in axes]
    else:
        count = integer(axes, "`axes`")
        if not 0 <= count <= min(a.ndim, b.ndim):
            raise ArgumentError(f"cannot sum over {count} axes of the shapes {a.shape} and {b.shape}")
        lists = [tuple(range(-count, 0)), tuple(range(count))]
    if len(lists) != 2 or len(lists[0]) != len(lists[1]):
        raise ArgumentError(f"`axes` must be a count or two lists of one length, not {axes!r}")
    return make(lib.emc_tensor_tensordot, a, a._handle, b._handle, *lists, len(lists[0]))


def _over_last_axis(a: Tensor, b: Tensor, axis: int) -> Tensor:
    result = tensordot(a, b, (-1, axis)) if a.ndim and b.ndim else a * b
    result._is_result = True
    return result


def dot(a: ArrayLike, b: ArrayLike, out: Tensor | None = None) -> Tensor:
    """The sum of products over the last axis of `a` and the last but one of `b`, or its only one."""
    first, second = as_tensors(a, b)
    if 1 <= first.ndim and 1 <= second.ndim <= 2:
        return matmul(first, second, out)
    return deliver(_over_last_axis(first, second, -2), out)


def inner(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The sum of products over the last axes."""
    first, second = as_tensors(a, b)
    return _over_last_axis(first, second, -1)


def outer(a: ArrayLike, b: ArrayLike, out: Tensor | None = None) -> Tensor:
    """The matrix of each element of `a` times each of `b`."""
    first, second = as_tensors(a, b)
    return deliver(first.reshape(first.size, 1) * second.reshape(second.size), out)


def kron(a: ArrayLike, b: ArrayLike) -> Tensor:
    """The Kronecker product, in which each element of `a` becomes a block: itself times `b`."""
    first, second = as_tensors(a, b)
    ndim = max(first.ndim, second.ndim)
    blocks, within = ((1,) * (ndim - tensor.ndim) + tensor.shape for tensor in (first, second))
    spread = first.reshape([size for count in blocks for size in (count, 1)])
    repeated = second.reshape([size for count in within for size in (1, count)])
    return (spread * repeated).reshape([x * y for x, y in zip(blocks, within, strict=True)])


def cross(
    a: ArrayLike, b: ArrayLike, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    """The cross products of vectors of three elements. `axis` stands for all three of the others."""
    if axis is not None:
        axisa = axisb = axisc = axis
    first, second = as_tensors(a, b)
    x, y = moveaxis(first, axisa, -1), moveaxis(second, axisb, -1)
    if x.shape[-1] != 3 or y.shape[-1] != 3:
        raise ArgumentError(f"a cross product takes vectors of 3 elements, not {x.shape[-1]} and {y.shape[-1]}")
    following, preceding = as_tensor([1, 2, 0], x), as_tensor([2, 0, 1], x)
    result = x[..., following] * y[..., preceding] - x[..., preceding] * y[..., following]
    return moveaxis(result, -1, normalize_axis(axisc, result.ndim))


def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The sum along a diagonal."""
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype=dtype, out=out)


def _subscripts(labels: Any) -> str:
    """The letters for a list of numbers and `...`."""

    def letter(label: Any) -> str:
        if label is Ellipsis:
            return "..."
        if not 0 <= integer(label, "a subscript") < len(_LETTERS):
            raise ArgumentError(f"the subscript {label} is not from 0 to {len(_LETTERS) - 1}")
        return _LETTERS[int(label)]

    return "".join(map(letter, labels))


def einsum(
    *operands: Any,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    casting: str = "safe",
    optimize: Any = False,
) -> Tensor:
    """A sum of products in Einstein's notation: `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    The operands are multiplied a pair at a time, the cheapest pair first, whatever `optimize` is.
    """
    if len(operands) < 2:
        raise ArgumentError("einsum takes subscripts and at least one operand")
    if isinstance(operands[0], str):
        subscripts, values = operands[0], operands[1:]
    else:
        subscripts, values = ",".join(map(_subscripts, operands[1::2])), operands[:-1:2]
        if len(operands) % 2:
            subscripts += "->" + _subscripts(operands[-1])
    tensors = _operands(values, dtype, casting)
    # C would take a NUL for the end.
    text, handles = subscripts.replace("\0", "\\0").encode(errors="replace"), [tensor._handle for tensor in tensors]
    return deliver(make_result(lib.emc_tensor_einsum, tensors[0], text, handles, len(handles)), out, casting)
