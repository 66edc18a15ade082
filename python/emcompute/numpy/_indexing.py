"""Functions that read or write by indices, and those that make indices."""

import math
from functools import partial
from typing import Any

import numpy as np

from .. import numpy as xp
from .._errors import ArgumentError
from .._ffi import ffi, lib
from .._tensor import ArrayLike, Tensor, as_tensor, as_tensors, make, make_result, operand, receive
from .._tensor_index import ALL, read_array, read_key
from .._tensor_types import as_shape, check, default_dtype, integer
from ._results import as_output, deliver
from ._shapes import flatten_without_axis
from ._ufunc import SCATTERS

__all__ = [
    "argwhere", "compress", "diag_indices", "extract", "flatnonzero", "nonzero", "put", "put_along_axis",
    "ravel_multi_index", "take", "take_along_axis", "tril_indices", "triu_indices", "unravel_index",
]  # fmt: skip

_KINDS = {"raise": lib.EMC_INDEX_KIND_TENSOR, "wrap": lib.EMC_INDEX_KIND_WRAPPED, "clip": lib.EMC_INDEX_KIND_CLIPPED}


def _positions(indices: ArrayLike, like: Tensor, mode: str) -> tuple[Any, ...]:
    """The fields of an `emc_index` for integers, among which a bool counts as 0 or 1."""
    if mode not in _KINDS:
        raise ArgumentError(f"the mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    indices = as_tensor(indices) if hasattr(indices, "_handle") else np.asarray(indices)
    if indices.dtype.kind not in "iu":
        if indices.dtype.kind != "b" and indices.size:
            raise ArgumentError(f"the indices must be integers, not {indices.dtype}")
        indices = indices.astype(np.int32)
    if mode == "raise":
        return read_array(indices, like._beside)
    if isinstance(indices, np.ndarray):
        indices = xp.asarray(indices, default_dtype(int, like.device), device=like.device)
    return _KINDS[mode], 0, 0, 0, indices._handle


def take(
    x: ArrayLike, indices: ArrayLike, /, axis: int | None = None, out: Tensor | None = None, mode: str = "raise"
) -> Tensor:
    """The elements at `indices` along an axis. `mode` says what becomes of an index outside it."""
    x, axis = flatten_without_axis(as_tensor(x, indices if isinstance(indices, Tensor) else None), axis)
    key = [ALL] * axis + [_positions(indices, x, mode)]
    return deliver(make_result(lib.emc_tensor_index, x, x._handle, key, len(key)), out)


def put(a: Tensor, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    """Sets the elements at the C-order indices `ind` to `v`, which is repeated as often as is needed."""
    a = as_output(a)
    ind = as_tensor(ind).reshape(-1) if hasattr(ind, "_handle") else np.ravel(ind)
    values, flat = xp.asarray(v, a.dtype, device=a.device).reshape(-1), a.reshape(-1)
    if not values.size:
        return
    if values.size not in (1, ind.size):
        values = take(values, xp.arange(ind.size, device=a.device), mode="wrap")
    check(lib.emc_tensor_set(flat._handle, [_positions(ind, a, mode)], 1, ((values._handle,),)))
    if not xp.shares_memory(flat, a):
        a[...] = flat.reshape(a.shape)


def _scatter(op: int, x: Tensor, key: Any, values: ArrayLike) -> None:
    if values is None:
        raise ArgumentError("`at` needs the values to combine with the elements")
    items = read_key(key, x._beside)
    check(lib.emc_tensor_scatter(x._handle, items, len(items), op, (operand(values, x),)))


SCATTERS.update(
    {op: partial(_scatter, op) for op in (lib.EMC_OP_ADD, lib.EMC_OP_SUBTRACT, lib.EMC_OP_MAXIMUM, lib.EMC_OP_MINIMUM)}
)


def _along(x: Tensor, indices: ArrayLike, axis: int) -> Tensor:
    """The indices as a tensor. Those from the host are checked."""
    if not hasattr(indices, "_handle"):
        indices = np.asarray(indices)
        if indices.dtype.kind in "iu" and indices.size:
            # Making these views raises the error.
            for extreme in (indices.min(), indices.max()):
                x[(slice(None),) * axis + (extreme, ...)]
            indices = indices.astype(default_dtype(int, x.device))
    return as_tensor(indices, x)


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int | None = -1) -> Tensor:
    """From each line along an axis, the elements at that line's `indices`."""
    x, axis = flatten_without_axis(as_tensor(x, indices if isinstance(indices, Tensor) else None), axis)
    indices = _along(x, indices, axis)
    return make(lib.emc_tensor_take_along_axis, x, x._handle, indices._handle, axis)


def put_along_axis(arr: Tensor, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Sets the elements that `take_along_axis` gives."""
    arr = as_output(arr)
    target, along = flatten_without_axis(arr, axis)
    indices, values = _along(target, indices, along), xp.asarray(values, arr.dtype, device=arr.device)
    check(lib.emc_tensor_put_along_axis(target._handle, indices._handle, along, ((values._handle,),)))
    if axis is None and not xp.shares_memory(target, arr):
        arr[...] = target.reshape(arr.shape)


def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Tensor | None = None) -> Tensor:
    """The slices along an axis for which `condition` is true."""
    condition, a = as_tensors(condition, a)
    if condition.ndim != 1:
        raise ArgumentError(f"the condition must have one axis, not the shape {condition.shape}")
    return take(a, flatnonzero(condition), axis, out)


def extract(condition: ArrayLike, arr: ArrayLike) -> Tensor:
    """The elements for which `condition` is true, in C order."""
    condition, arr = as_tensors(condition, arr)
    return compress(condition.reshape(-1), arr)


def _coordinates(function: Any, x: Tensor, count: int, *arguments: object) -> tuple[Tensor, ...]:
    """The `count` tensors that a C function gives through its last parameter."""
    results, handles = [receive(x) for _ in range(count)], ffi.new("emc_tensor[]", count)
    try:
        check(function(x._handle, *arguments, handles))
    finally:
        for (_, owned), handle in zip(results, handles, strict=True):
            owned[0] = handle
    return tuple(result for result, _ in results)


def nonzero(x: ArrayLike, /) -> tuple[Tensor, ...]:
    """The indices of the elements that are not zero, for each axis. It waits for the device."""
    x = as_tensor(x)
    return _coordinates(lib.emc_tensor_nonzero, x, x.ndim)


def flatnonzero(a: ArrayLike) -> Tensor:
    """The C-order indices of the elements that are not zero."""
    return nonzero(as_tensor(a).reshape(-1))[0]


def argwhere(a: ArrayLike) -> Tensor:
    """The indices of the elements that are not zero, with a row for each."""
    a = as_tensor(a)
    return xp.stack(nonzero(a), axis=1) if a.ndim else argwhere(a[None])[:, :0]


def _is_fortran(order: str) -> bool:
    if order not in ("C", "F"):
        raise ArgumentError(f"the order must be 'C' or 'F', not {order!r}")
    return order == "F"


def unravel_index(indices: ArrayLike, shape: Any, order: str = "C") -> tuple[Tensor, ...]:
    """Turns flat indices into indices along each axis of `shape`."""
    step = -1 if _is_fortran(order) else 1
    sizes = as_shape(shape)[::step]
    along = _coordinates(lib.emc_tensor_unravel_index, as_tensor(indices), len(sizes), sizes, len(sizes))
    for index in along:
        index._is_result = True
    return along[::step]


def ravel_multi_index(multi_index: ArrayLike, dims: Any, mode: Any = "raise", order: str = "C") -> Tensor:
    """Turns indices along each axis of the shape `dims` into flat ones. The mode "raise" waits for the device."""
    along, sizes = as_tensors(*multi_index), as_shape(dims)
    modes = [mode] * len(sizes) if isinstance(mode, str) else list(mode)
    if not len(along) == len(modes) == len(sizes) > 0 or not _KINDS.keys() >= set(modes):
        raise ArgumentError(f"each axis of {sizes} needs one index, and one mode: 'raise', 'wrap' or 'clip'")
    dtype = default_dtype(int, along[0].device)
    if math.prod(sizes) > np.iinfo(dtype).max:
        raise ArgumentError(f"the shape {sizes} has too many elements for {dtype}")
    flat, is_stray = xp.zeros((), dtype, device=along[0].device), None
    for index, size, rule in list(zip(along, sizes, modes, strict=True))[:: -1 if _is_fortran(order) else 1]:
        if index.dtype.kind not in "biu":
            raise ArgumentError(f"the indices must be integers, not {index.dtype}")
        given = index.astype(dtype)
        inside = given % max(size, 1) if rule == "wrap" else xp.clip(given, 0, size - 1)
        if rule == "raise" or not size:
            strays = xp.any((given < 0) | (given >= size))
            is_stray = strays if is_stray is None else is_stray | strays
        flat = flat * size + inside
    if is_stray is not None and is_stray:
        raise ArgumentError(f"invalid entry in coordinates array for the shape {sizes}")
    return flat


def _diagonals(n: int, m: int | None) -> Tensor:
    return xp.arange(integer(n if m is None else m, "m")) - xp.arange(integer(n, "n"))[:, None]


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """The indices of an `n` by `m` matrix on and below its diagonal `k`."""
    return nonzero(_diagonals(n, m) <= k)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """The indices of an `n` by `m` matrix on and above its diagonal `k`."""
    return nonzero(_diagonals(n, m) >= k)


def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    """The indices of the main diagonal of an array with `ndim` axes of size `n`."""
    return (xp.arange(n),) * ndim
