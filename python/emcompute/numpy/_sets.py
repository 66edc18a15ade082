"""Tensors as sets of values. All but `isin` wait for the device, to learn the size of their result."""

from typing import Any

from .. import numpy as xp
from .._errors import ArgumentError
from .._tensor import ArrayLike, Tensor, as_tensors
from ._sorting import searchsorted, sort, unique

__all__ = ["intersect1d", "isin", "setdiff1d", "setxor1d", "union1d"]


def isin(
    x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False, invert: bool = False, *, kind: str | None = None
) -> Tensor:
    """Whether each element of `x1` equals one of `x2`, or with `invert` whether it equals none."""
    if kind not in (None, "sort", "table"):
        raise ArgumentError(f"`kind` must be None, 'sort' or 'table', not {kind!r}")
    elements, table = as_tensors(x1, x2)
    if table.size == 0:
        return xp.full(elements.shape, bool(invert), device=elements.device)
    if {elements.dtype.kind, table.dtype.kind} == {"i", "u"} and xp.result_type(elements, table).kind == "f":
        # A search would round both to floats. A signed and an unsigned number can be equal only below 2 ** 63.
        elements, table = elements.astype(xp.int64), table.astype(xp.int64)
        is_found = isin(elements, table) & (elements >= 0)
        return ~is_found if invert else is_found
    table = sort(table, axis=None)
    nearest = table[xp.minimum(searchsorted(table, elements), table.size - 1)]
    return nearest != elements if invert else nearest == elements


def union1d(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The different values that are in either, in ascending order."""
    values: Tensor = unique(xp.concat(as_tensors(x1, x2), axis=None))
    return values


def intersect1d(x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False, return_indices: bool = False) -> Any:
    """The different values that are in both, in ascending order, and on request where each first occurs in each."""
    left, right = as_tensors(x1, x2)
    values, left_indices = unique(left, return_index=True)
    is_common = isin(values, right)
    common = values[is_common].astype(xp.result_type(left, right))
    if not return_indices:
        return common
    others, right_indices = unique(right, return_index=True)
    return common, left_indices[is_common], right_indices[isin(others, values)]


def setdiff1d(x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False) -> Tensor:
    """The different values of `x1` that are not in `x2`. They ascend, or with `assume_unique` keep their order."""
    left, right = as_tensors(x1, x2)
    values: Tensor = xp.ravel(left) if assume_unique else unique(left)
    return values[isin(values, right, invert=True)]


def setxor1d(x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False) -> Tensor:
    """The different values that are in just one of the two, in ascending order."""
    left, right = as_tensors(x1, x2)
    return sort(xp.concat([setdiff1d(left, right), setdiff1d(right, left)]))
