"""Sorts, and what is found by sorting: the top few, the different values, and places in sorted tensors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import numpy as xp
from .._errors import ArgumentError
from .._ffi import ffi, lib
from .._tensor import ArrayLike, Tensor, as_tensor, as_tensors, make_result, receive
from .._tensor_types import NO_TENSOR, check, integer, integers, normalize_axis
from ._shapes import flatten_without_axis

__all__ = [
    "argpartition",
    "argsort",
    "digitize",
    "lexsort",
    "partition",
    "searchsorted",
    "sort",
    "top_k",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


class TopKResult(NamedTuple):
    values: Tensor
    indices: Tensor


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _make_some(function: Any, tensor: Tensor, arguments: tuple[Any, ...], wanted: Sequence[bool]) -> list[Tensor]:
    """The wanted results of a C function that has an optional output for each."""
    outputs = [receive(tensor) if is_wanted else (None, ffi.NULL) for is_wanted in wanted]
    check(function(tensor._handle, *arguments, *[handle for _, handle in outputs]))
    return [result for result, _ in outputs if result is not None]


def _check_method(kind: str | None, order: Any) -> None:
    if kind is not None and str(kind)[:1].lower() not in ("q", "h", "m", "s"):
        raise ArgumentError(f"the kind of sort must be 'quicksort', 'heapsort', 'mergesort' or 'stable', not {kind!r}")
    if order is not None:
        raise ArgumentError("`order` names fields, and a tensor has none; use lexsort for several keys")


def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """A sorted copy. Every kind of sort is stable, and NaN comes last in either direction."""
    _check_method(kind, order)
    tensor, axis = flatten_without_axis(x, axis)
    return _make_some(lib.emc_tensor_sort, tensor, (axis, bool(descending)), (True, False))[0]


def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """The indices along an axis that `sort` takes its elements from."""
    _check_method(kind, order)
    tensor = as_tensor(x)
    tensor, axis = flatten_without_axis(tensor.reshape(1) if tensor.ndim == 0 else tensor, axis)
    return _make_some(lib.emc_tensor_sort, tensor, (axis, bool(descending)), (False, True))[0]


def sort_in_place(
    x: Any,
    /,
    axis: int = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> None:
    """Sorts the tensor itself."""
    x[...] = sort(x, integer(axis, "an axis"), kind, order, descending=descending)


def top_k(x: ArrayLike, k: int, /, *, axis: int | None = -1, mode: str = "largest") -> TopKResult:
    """The `k` largest or smallest elements along an axis, and their indices, as a stable sort would order them."""
    if mode not in ("largest", "smallest"):
        raise ArgumentError(f"`mode` must be 'largest' or 'smallest', not {mode!r}")
    (tensor, axis), k = flatten_without_axis(x, axis), integer(k, "`k`")
    if not 0 <= k <= tensor.shape[axis]:
        raise ArgumentError(f"cannot take {k} elements along axis {axis} of shape {tensor.shape}")
    return TopKResult(*_make_some(lib.emc_tensor_top_k, tensor, (k, axis, mode == "largest"), (True, True)))


def _check_partition(x: ArrayLike, kth: Any, axis: int | None, kind: str) -> tuple[Tensor, int]:
    if kind != "introselect":
        raise ArgumentError(f"the kind of partition must be 'introselect', not {kind!r}")
    tensor, axis = flatten_without_axis(x, axis)
    length = tensor.shape[axis]
    for place in integers(kth, "`kth`"):
        if tensor.size and not -length <= place < length:
            raise ArgumentError(f"`kth` is {place}, but the axis has {length} elements")
    return tensor, axis


def partition(
    x: ArrayLike, /, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> Tensor:
    """A copy with the element at `kth` in its sorted place. In fact all are; `top_k` is quicker for the first few."""
    return sort(*_check_partition(x, kth, axis, kind), order=order)


def argpartition(
    x: ArrayLike, /, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> Tensor:
    """The indices along an axis that `partition` takes its elements from."""
    return argsort(*_check_partition(x, kth, axis, kind), order=order)


def partition_in_place(x: Any, /, kth: Any, axis: int = -1, kind: str = "introselect", order: None = None) -> None:
    """Partitions the tensor itself."""
    x[...] = partition(x, kth, integer(axis, "an axis"), kind, order)


def lexsort(keys: Any, axis: int = -1) -> Tensor:
    """The indices that sort by several keys of one shape. The last key counts most."""
    columns = as_tensors(*keys)
    if not columns or any(column.shape != columns[0].shape for column in columns):
        raise ArgumentError(f"lexsort needs keys of one shape, and was given {[column.shape for column in columns]}")
    if columns[0].ndim == 0:
        return argsort(columns[0]).reshape(())
    indices = argsort(columns[0], axis)
    for column in columns[1:]:
        indices = xp.take_along_axis(indices, argsort(xp.take_along_axis(column, indices, axis), axis), axis)
    return indices


def _unique(x: ArrayLike, merge_nans: bool, *, indices: bool, inverse: bool, counts: bool) -> list[Tensor]:
    return _make_some(lib.emc_tensor_unique, as_tensor(x), (merge_nans,), (True, indices, inverse, counts))


def _slice_ranks(tensor: Tensor, axis: int) -> Tensor:
    """A number for each slice along an axis, which sorts as the slice's elements do and is shared by equal slices."""
    length = tensor.shape[axis]
    slices = xp.moveaxis(tensor, axis, 0).reshape(length, tensor.size // max(length, 1))
    if slices.size == 0:
        return xp.zeros(length, dtype=xp.int32, device=tensor.device)
    indices = lexsort(slices.T[::-1])
    ordered, ranks = slices[indices], xp.zeros_like(indices)
    ranks[indices[1:]] = xp.cumsum((ordered[1:] != ordered[:-1]).any(axis=1))
    return ranks


def unique(
    x: ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The different values, or slices along an axis, in ascending order. It waits for the device.

    On request it also gives where each first occurs, which of them each element is, and how often each occurs.
    """
    tensor = as_tensor(x)
    axis = None if axis is None else normalize_axis(axis, tensor.ndim)
    if axis is None or tensor.ndim == 1:
        results = _unique(tensor, bool(equal_nan), indices=return_index, inverse=return_inverse, counts=return_counts)
    else:
        ranks = _slice_ranks(tensor, axis)
        _, first, *others = _unique(ranks, False, indices=True, inverse=return_inverse, counts=return_counts)
        results = [xp.take(tensor, first, axis=axis), *([first] if return_index else []), *others]
    return tuple(results) if len(results) > 1 else results[0]


def unique_values(x: ArrayLike, /) -> Tensor:
    """The different values in ascending order, with each NaN as its own. It waits for the device."""
    return _unique(x, False, indices=False, inverse=False, counts=False)[0]


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """`unique_values`, and how often each occurs."""
    return UniqueCountsResult(*_unique(x, False, indices=False, inverse=False, counts=True))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """`unique_values`, and which of them each element is."""
    return UniqueInverseResult(*_unique(x, False, indices=False, inverse=True, counts=False))


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """`unique_values`, where each first occurs, which of them each element is, and how often each occurs."""
    return UniqueAllResult(*_unique(x, False, indices=True, inverse=True, counts=True))


def searchsorted(x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike | None = None) -> Tensor:
    """Where each of `x2` would go in `x1`, which is in ascending order or is put in that order by `sorter`."""
    if side not in ("left", "right"):
        raise ArgumentError(f"`side` must be 'left' or 'right', not {side!r}")
    table, values, *indices = as_tensors(x1, x2, *([] if sorter is None else [sorter]))
    handle = indices[0]._handle if indices else NO_TENSOR
    return make_result(lib.emc_tensor_searchsorted, table, table._handle, values._handle, side == "right", handle)


def digitize(x: ArrayLike, /, bins: ArrayLike, right: bool = False) -> Tensor:
    """The bin that each element is in. It waits for the device, to see whether the edges rise or fall."""
    values, edges = as_tensors(x, bins)
    if edges.ndim != 1 or "c" in (values.dtype.kind, edges.dtype.kind):
        raise ArgumentError(f"cannot put {values.dtype} in bins whose edges are {edges.dtype} of shape {edges.shape}")
    side = "left" if right else "right"
    if not (edges[1:] < edges[:-1]).any():
        return searchsorted(edges, values, side)
    if (edges[1:] > edges[:-1]).any():
        raise ArgumentError("the edges of the bins must only rise or only fall")
    return edges.size - searchsorted(edges[::-1], values, side)
