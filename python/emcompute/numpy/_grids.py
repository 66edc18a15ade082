"""Tensors that follow from their elements' positions: diagonals, triangles and grids of coordinates."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from .._device import DeviceLike
from .._errors import ArgumentError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, apply, as_tensor, as_tensors
from .._tensor_types import as_shape, integer
from ._creation import arange, linspace, zeros
from ._shapes import broadcast_arrays, diagonal

__all__ = [
    "diag",
    "diagflat",
    "eye",
    "fill_diagonal",
    "fromfunction",
    "identity",
    "indices",
    "ix_",
    "meshgrid",
    "mgrid",
    "ogrid",
    "tri",
    "tril",
    "triu",
]


def _beyond_diagonal(rows: int, columns: int | None, k: int, device: DeviceLike) -> Tensor:
    """For each element of a matrix, a number with the sign of how far it lies above diagonal `k`."""
    rows, columns = as_shape((rows, rows if columns is None else columns))
    k = max(-rows, min(integer(k, "`k`"), columns))
    dtype = "int32" if rows + columns < 1 << 30 else "int64"
    return arange(-k, columns - k, dtype=dtype, device=device) - arange(rows, dtype=dtype, device=device)[:, None]


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    M: int | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """A matrix with ones on diagonal `k` and zeros elsewhere. `M` is NumPy's name for `n_cols`."""
    distance = _beyond_diagonal(n_rows, M if n_cols is None else n_cols, k, device)
    return (distance == 0).astype(float if dtype is None else dtype)


def identity(n: int, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """The identity matrix."""
    return eye(n, dtype=dtype, device=device)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, *, device: DeviceLike = None) -> Tensor:
    """A matrix with ones on and below diagonal `k`, and zeros above it."""
    return (_beyond_diagonal(N, M, k, device) <= 0).astype(dtype)


def _triangle(x: ArrayLike, k: int, keeps: int) -> Tensor:
    tensor = as_tensor(x)
    if not tensor.ndim:
        raise ArgumentError("a tensor with no axes has no triangle")
    distance = _beyond_diagonal(tensor.shape[-2:][0], tensor.shape[-1], k, tensor._device)
    # False is a zero of every type.
    return apply(lib.EMC_OP_WHERE, apply(keeps, distance, 0), tensor, False)


def tril(x: ArrayLike, /, k: int = 0) -> Tensor:
    """A copy of some matrices with zeros above diagonal `k`."""
    return _triangle(x, k, lib.EMC_OP_LESS_EQUAL)


def triu(x: ArrayLike, /, k: int = 0) -> Tensor:
    """A copy of some matrices with zeros below diagonal `k`."""
    return _triangle(x, k, lib.EMC_OP_GREATER_EQUAL)


def diag(v: ArrayLike, k: int = 0) -> Tensor:
    """A view of a matrix's diagonal `k`, or a matrix with a vector on that diagonal."""
    tensor = as_tensor(v)
    if tensor.ndim == 2:
        return diagonal(tensor, k)
    if tensor.ndim != 1:
        raise ArgumentError(f"diag takes a vector or a matrix, not the shape {tensor.shape}")
    if not k:
        return apply(lib.EMC_OP_WHERE, eye(len(tensor), dtype=bool, device=tensor._device), tensor, False)
    result = zeros((len(tensor) + abs(k),) * 2, tensor.dtype, device=tensor._device)
    diagonal(result, k)[...] = tensor
    return result


def diagflat(v: ArrayLike, k: int = 0) -> Tensor:
    """A matrix with all the elements of `v` on diagonal `k`."""
    return diag(as_tensor(v).ravel(), k)


def fill_diagonal(a: Tensor, val: ArrayLike) -> None:
    """Overwrites the elements whose indices are all equal."""
    if not isinstance(a, Tensor) or a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ArgumentError("fill_diagonal takes a tensor that is a matrix, or has more axes that are all of one size")
    while a.ndim > 1:
        a = diagonal(a)
    a[...] = val


def _along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    return vector.reshape([vector.size if each == axis else 1 for each in range(ndim)])


def ix_(*vectors: ArrayLike) -> tuple[Tensor, ...]:
    """Indices that select every combination of the positions in some vectors."""
    tensors = as_tensors(*vectors)
    if any(tensor.ndim != 1 for tensor in tensors):
        raise ArgumentError(f"ix_ takes vectors, not the shapes {[tensor.shape for tensor in tensors]}")
    positions = (tensor.nonzero()[0] if tensor.dtype.kind == "b" else tensor for tensor in tensors)
    return tuple(_along(vector, axis, len(tensors)) for axis, vector in enumerate(positions))


def meshgrid(*arrays: ArrayLike, indexing: str = "xy", sparse: bool = False, copy: bool = True) -> tuple[Tensor, ...]:
    """The coordinates of each point of a grid, from those along its axes. With "xy" the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise ArgumentError(f"`indexing` must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = tuple(_along(vector, axis, len(axes)) for axis, vector in zip(axes, as_tensors(*arrays), strict=True))
    if not sparse:
        grids = broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids


def _stack_grid(vectors: Sequence[Tensor]) -> Tensor:
    """The coordinates of a grid along a new first axis. Choosing among them, unlike joining them, stores nothing."""
    first, *others = meshgrid(*vectors, indexing="ij", copy=False)
    which = _along(arange(len(vectors), dtype="int32", device=first._device), 0, len(vectors) + 1)
    result = first[None].copy()
    for axis, grid in enumerate(others, 1):
        result = apply(lib.EMC_OP_WHERE, which == axis, grid, result)
    return result


def indices(dimensions: Any, dtype: DTypeLike = int, sparse: bool = False, *, device: DeviceLike = None) -> Any:
    """The index along each axis of every element of a shape: stacked, or with `sparse` as a tuple that broadcasts."""
    vectors = [arange(size, dtype=dtype, device=device) for size in as_shape(dimensions)]
    if sparse:
        return meshgrid(*vectors, indexing="ij", sparse=True)
    return _stack_grid(vectors) if vectors else zeros(0, dtype, device=device)


def fromfunction(function: Any, shape: Any, *, dtype: DTypeLike = float, device: DeviceLike = None, **more: Any) -> Any:
    """What `function` makes of the indices of a shape."""
    return function(*broadcast_arrays(*indices(shape, dtype, sparse=True, device=device)), **more)


class _Grid:
    """Makes coordinates from slices. An imaginary step is a count of points, and then the stop is one of them."""

    def __init__(self, is_sparse: bool) -> None:
        self._is_sparse = is_sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        vectors = [
            linspace(each.start or 0, each.stop, int(abs(each.step)))
            if isinstance(each.step, complex)
            else arange(each.start or 0, each.stop, 1 if each.step is None else each.step)
            for each in (key if isinstance(key, tuple) else (key,))
        ]
        if not isinstance(key, tuple):
            return vectors[0]
        if any(vector.dtype.kind == "f" for vector in vectors):
            vectors = [vector.astype(float) for vector in vectors]
        return meshgrid(*vectors, indexing="ij", sparse=True) if self._is_sparse else _stack_grid(vectors)


mgrid, ogrid = _Grid(is_sparse=False), _Grid(is_sparse=True)
