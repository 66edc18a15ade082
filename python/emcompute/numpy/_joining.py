"""Functions that put a tensor together from others."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import numpy as xp
from .._errors import ArgumentError, OutOfRangeError, UnsupportedError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, as_tensor, as_tensors, make
from .._tensor_types import NO_TENSOR, as_dtype, as_shape, integers, normalize_axis, number, number_for
from ._results import deliver
from ._shapes import flatten_without_axis

__all__ = [
    "append", "column_stack", "concat", "concatenate", "delete", "dstack", "hstack", "insert", "pad", "repeat", "roll",
    "stack", "tile", "vstack",
]  # fmt: skip

_PADDINGS = {
    name: getattr(lib, f"EMC_PADDING_{name.upper()}") for name in ("constant", "edge", "wrap", "reflect", "symmetric")
}


def _join(function: Any, parts: list[Tensor], axis: int, out: Tensor | None, dtype: Any, casting: Any) -> Tensor:
    if dtype is not None:
        dtype = as_dtype(dtype, parts[0].device)
        for part in parts:
            if not np.can_cast(part.dtype, dtype, casting):
                raise ArgumentError(f"cannot cast from {part.dtype} to {dtype} by the rule {casting!r}")
        parts = [part.astype(dtype, copy=False) for part in parts]
    return deliver(make(function, parts[0], [part._handle for part in parts], len(parts), axis), out)


def _parts(arrays: Iterable[ArrayLike]) -> list[Tensor]:
    parts = as_tensors(*arrays)
    if not parts:
        raise ArgumentError("need at least one array to join")
    return parts


def concatenate(
    arrays: Iterable[ArrayLike],
    /,
    axis: int | None = 0,
    out: Tensor | None = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Tensor:
    """Joins arrays along an axis that they have. With no axis they are flattened first."""
    parts = _parts(arrays) if axis is not None else [part.reshape(-1) for part in _parts(arrays)]
    axis = normalize_axis(axis or 0, parts[0].ndim or 1)
    return _join(lib.emc_tensor_concatenate, parts, axis, out, dtype, casting)


concat = concatenate


def stack(
    arrays: Iterable[ArrayLike],
    /,
    axis: int = 0,
    out: Tensor | None = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Tensor:
    """Joins arrays of one shape along a new axis."""
    parts = _parts(arrays)
    return _join(lib.emc_tensor_stack, parts, normalize_axis(axis, parts[0].ndim + 1), out, dtype, casting)


def hstack(tup: Iterable[ArrayLike], *, dtype: Any = None, casting: str = "same_kind") -> Tensor:
    """Joins arrays along their second axis, or end to end if they have just one."""
    parts = [part if part.ndim else part[None] for part in _parts(tup)]
    return concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype, casting=casting)


def vstack(tup: Iterable[ArrayLike], *, dtype: Any = None, casting: str = "same_kind") -> Tensor:
    """Joins arrays along their first axis. One that has just one axis is a row."""
    return concatenate(
        [part if part.ndim > 1 else part.reshape(1, part.size) for part in _parts(tup)], dtype=dtype, casting=casting
    )


def dstack(tup: Iterable[ArrayLike]) -> Tensor:
    """Joins arrays along their third axis."""
    return concatenate([xp.atleast_3d(part) for part in _parts(tup)], 2)


def column_stack(tup: Iterable[ArrayLike]) -> Tensor:
    """Joins arrays along their second axis. One that has just one axis is a column."""
    return concatenate([part if part.ndim > 1 else part.reshape(part.size, 1) for part in _parts(tup)], 1)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Tensor:
    """A copy of `arr` with `values` after its end."""
    return concatenate((arr, values), axis)


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Tensor:
    """A copy of `arr` without the slices along an axis that the index `obj` selects."""
    x, axis = flatten_without_axis(arr, axis)
    kept = xp.ones(x.shape[axis], bool, device=x.device)
    kept[list(obj) if isinstance(obj, tuple) else obj] = False
    return x[(slice(None),) * axis + (kept,)]


def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Tensor:
    """A copy of `arr` with `values` before the positions `obj` along an axis. It reads the positions."""
    arr, axis = flatten_without_axis(arr, axis)
    size, before = arr.shape[axis], (slice(None),) * axis
    places = np.arange(*obj.indices(size)) if isinstance(obj, slice) else np.asarray(obj)
    places = np.flatnonzero(places) if places.dtype.kind == "b" else places
    if places.ndim > 1 or places.size and places.dtype.kind not in "iu":
        raise ArgumentError(
            f"the positions must be integers along one axis, not {places.dtype} of shape {places.shape}"
        )
    for place in places[(places < -size) | (places > size)][:1]:
        raise OutOfRangeError(f"index {place} is out of bounds for axis {axis} with size {size}")
    places, values = np.where(places < 0, places + size, places), xp.asarray(values, arr.dtype, device=arr.device)
    if places.size == 1:
        values = values[(None,) * (arr.ndim - values.ndim)]
        values = values if places.ndim else xp.moveaxis(values, 0, axis)
        place, shape = places.item(), (*arr.shape[:axis], values.shape[axis], *arr.shape[axis + 1 :])
        return concatenate(
            (arr[(*before, slice(place))], xp.broadcast_to(values, shape), arr[(*before, slice(place, None))]), axis
        )
    # Each new slice moves up by the number that go before it.
    places = places.astype(np.int64)
    places[np.argsort(places, kind="stable")] += np.arange(places.size)
    is_old = xp.ones(size + places.size, bool, device=arr.device)
    is_old[places] = False
    result = xp.empty((*arr.shape[:axis], is_old.size, *arr.shape[axis + 1 :]), arr.dtype, device=arr.device)
    result[(*before, places)], result[(*before, is_old)] = values, arr
    return result


def roll(x: ArrayLike, /, shift: Any, axis: Any = None) -> Tensor:
    """Moves the elements along each axis by its shift. Those that pass one end come back at the other."""
    x = as_tensor(x)
    if axis is None:
        return roll(x.reshape(-1), shift, 0).reshape(x.shape)
    shifts, axes = integers(shift, "a shift"), integers(axis, "an axis")
    if len(shifts) != len(axes):
        if 1 not in (len(shifts), len(axes)):
            raise ArgumentError(f"the shifts {shifts} do not match the axes {axes}")
        shifts, axes = (shifts * len(axes), axes) if len(shifts) == 1 else (shifts, axes * len(shifts))
    return make(lib.emc_tensor_roll, x, x._handle, axes, shifts, len(axes))


def _pairs(values: Any, ndim: int, what: str) -> Any:
    try:
        return np.broadcast_to(values, (ndim, 2))
    except ValueError:
        raise ArgumentError(f"the {what} {values!r} give no pair for each of {ndim} axes") from None


def pad(array: ArrayLike, pad_width: Any, mode: str = "constant", **options: Any) -> Tensor:
    """Adds elements before and after each axis. The mode "constant" takes the option `constant_values`."""
    x = as_tensor(array)
    if mode not in _PADDINGS:
        raise UnsupportedError(f"pad has no mode {mode!r}; it has {', '.join(_PADDINGS)}")
    constants = options.pop("constant_values", 0) if mode == "constant" else 0
    if options and (mode not in ("reflect", "symmetric") or options != {"reflect_type": "even"}):
        raise UnsupportedError(f"the mode {mode!r} of pad does not take the options {options}")
    if isinstance(pad_width, dict):
        given = {normalize_axis(axis, x.ndim): width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(given.get(axis, 0), 2) for axis in range(x.ndim)]
    widths = as_shape(_pairs(pad_width, x.ndim, "widths").ravel().tolist())
    if np.ndim(constants) == 0:
        return _pad(x, widths, mode, constants)
    for side, constant in enumerate(_pairs(np.asarray(constants), x.ndim, "constant values").flat):
        x = _pad(x, tuple(width * (own == side) for own, width in enumerate(widths)), mode, constant)
    return x


def _pad(x: Tensor, widths: tuple[int, ...], mode: str, constant: Any) -> Tensor:
    value = number_for(constant.item() if hasattr(constant, "item") else constant, x.dtype)
    return make(lib.emc_tensor_pad, x, x._handle, widths, x.ndim, _PADDINGS[mode], [value])


def tile(x: ArrayLike, /, reps: Any) -> Tensor:
    """Lays copies side by side along each axis."""
    x, counts = as_tensor(x), as_shape(reps)
    return make(lib.emc_tensor_tile, x, x._handle, counts, len(counts))


def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: int | None = None) -> Tensor:
    """Repeats each element along an axis. A count for each element waits for the device."""
    x, axis = flatten_without_axis(as_tensor(x, repeats if isinstance(repeats, Tensor) else None), axis)
    if not hasattr(repeats, "_handle"):
        repeats = np.asarray(repeats)
        if repeats.size == 1 and repeats.ndim <= 1:
            return make(lib.emc_tensor_repeat, x, x._handle, ((NO_TENSOR, number(as_shape(repeats.item())[0])),), axis)
        repeats = repeats.tolist() if repeats.size else np.empty(repeats.shape, np.int32)
    return make(lib.emc_tensor_repeat, x, x._handle, ((as_tensor(repeats, x)._handle,),), axis)
