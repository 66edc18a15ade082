"""The functions of matrices that differ from their namesakes in the main namespace, or have none."""

from collections.abc import Sequence
from typing import Any

from numpy.linalg import LinAlgError
from numpy.typing import DTypeLike

from ..._errors import ArgumentError
from ..._tensor import ArrayLike, Tensor, as_tensor, as_tensors
from ..._tensor_types import integer
from .. import _products, _shapes
from .._grids import eye
from ._lapack import inv

__all__ = ["cross", "diagonal", "matrix_power", "multi_dot", "outer", "trace"]


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Tensor:
    """The cross products of the vectors of three elements along an axis."""
    return _products.cross(x1, x2, axis=axis)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Tensor:
    """A view of a diagonal of each matrix."""
    return _shapes.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum along a diagonal of each matrix."""
    return _products.trace(x, offset, -2, -1, dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The matrix of each element of one vector times each of another."""
    a, b = as_tensors(x1, x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ArgumentError(f"linalg.outer takes two vectors, not the shapes {a.shape} and {b.shape}")
    return _products.outer(a, b)


def matrix_power(x: ArrayLike, n: int, /) -> Tensor:
    """Each matrix to a whole power. A negative one needs the inverse, which comes from the host."""
    square, power = as_tensor(x), integer(n, "the power")
    if square.ndim < 2 or square.shape[-1] != square.shape[-2]:
        raise LinAlgError(f"only square matrices have powers, and the shape is {square.shape}")
    if power < 0:
        square, power = inv(square), -power
    if power == 0:
        square = _shapes.broadcast_to(eye(square.shape[-1], dtype=square.dtype, device=square.device), square.shape)
    result = square.copy()
    for bit in f"{power:b}"[1:]:
        result = result @ result @ square if bit == "1" else result @ result
    return result


def multi_dot(arrays: Sequence[ArrayLike], *, out: Tensor | None = None) -> Tensor:
    """The product of several matrices, in an order that saves work. The first and the last may be vectors."""
    tensors = as_tensors(*arrays)
    count, shapes = len(tensors), [tensor.shape for tensor in tensors]
    if count < 2:
        raise ArgumentError(f"multi_dot takes at least two operands, not {count}")
    if count == 2:
        return _products.dot(tensors[0], tensors[1], out)
    labels = [[at, at + 1] for at in range(count)]
    labels[0], labels[-1] = labels[0][-len(shapes[0]) :], labels[-1][: len(shapes[-1])]
    # einsum would broadcast an inner size of 1.
    fits = all(len(shape) == len(own) for shape, own in zip(shapes, labels, strict=True))
    if not (fits and all(shapes) and all(shapes[at][-1] == shapes[at + 1][0] for at in range(count - 1))):
        raise ArgumentError(f"cannot multiply the shapes {', '.join(map(str, shapes))} one after another")
    operands: list[Any] = [each for pair in zip(tensors, labels, strict=True) for each in pair]
    return _products.einsum(*operands, out=out)
