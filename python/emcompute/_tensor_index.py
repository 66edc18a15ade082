"""Turns what stands between a tensor's brackets into a list of `emc_index`."""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._errors import ArgumentError, OutOfRangeError
from ._ffi import ffi, lib

AT, _SLICE, TENSOR = lib.EMC_INDEX_KIND_AT, lib.EMC_INDEX_KIND_SLICE, lib.EMC_INDEX_KIND_TENSOR
ALL, _NEW_AXIS, _ELLIPSIS = (lib.EMC_INDEX_KIND_ALL,), (lib.EMC_INDEX_KIND_NEW_AXIS,), (lib.EMC_INDEX_KIND_ELLIPSIS,)
_END = sys.maxsize
_INTEGERS = (lib.EMC_INDEX_KIND_INTEGERS, 0, 0, 0, (0,))


def _bound(value: Any) -> int:
    try:
        return max(-_END, min(operator.index(value), _END))
    except ArgumentError:
        # A tensor says itself why it cannot be read, as in a recording.
        raise
    except TypeError:
        raise ArgumentError(f"a slice takes integers or None, not {type(value).__name__}") from None


def read_array(item: Any, as_tensor: Callable[[Any], Any]) -> tuple[Any, ...]:
    """The fields of an item that is an array. Integers on the host stay there, so that they are checked at once."""
    if isinstance(item, (list, tuple, range)) and not any(hasattr(part, "_handle") for part in item):
        item = np.asarray(item)
        # NumPy makes floats of an empty list.
        item = item if item.size else item.astype(np.int64)
    elif not (hasattr(item, "dtype") or isinstance(item, (bool, list, tuple))):
        raise OutOfRangeError(f"an index takes integers, slices, ..., None and arrays, not {type(item).__name__}")
    array = item if isinstance(item, np.ndarray) and item.dtype.kind != "b" else as_tensor(item)
    if array.dtype.kind not in "biu":
        raise OutOfRangeError(f"an array in an index must hold integers or bools, not {array.dtype}")
    if not isinstance(array, np.ndarray):
        return TENSOR, 0, 0, 0, array._handle
    # A larger number would turn negative.
    values = np.require(np.minimum(array, _END) if array.dtype == np.uint64 else array, np.int64, ["C", "A"])
    return *_INTEGERS, ffi.from_buffer("int64_t[]", values), ffi.new("uintptr_t[]", array.shape), array.ndim


def read_key(key: Any, as_tensor: Callable[[Any], Any], viewed: Any = None) -> list[tuple[Any, ...]]:
    """The fields of each item. They keep alive the tensors that `as_tensor` makes of arrays and lists.

    If NumPy would give a view of the tensor `viewed`, this waits for the key's scalars, as they say where it starts.
    """
    items: list[tuple[Any, ...]] = []
    parts = key if isinstance(key, tuple) else (key,)
    for item in parts:
        kind = type(item)
        if kind is slice:
            start, stop, step = item.start, item.stop, item.step
            if step is None:
                if start is None and stop is None:
                    items.append(ALL)
                    continue
                step = 1
            elif not (step := _bound(step)):
                raise ArgumentError("a slice's step cannot be zero")
            if start is None:
                start = 0 if step > 0 else _END
            elif type(start) is not int or not -_END < start < _END:
                start = _bound(start)
            if stop is None:
                stop = _END if step > 0 else -_END
            elif type(stop) is not int or not -_END < stop < _END:
                stop = _bound(stop)
            items.append((_SLICE, start, stop, step))
        elif kind is int and -_END < item < _END:
            items.append((AT, item))
        elif item is None:
            items.append(_NEW_AXIS)
        elif item is ...:
            items.append(_ELLIPSIS)
        elif _is_host_integer(item) or (viewed is not None and _gives_view(parts, viewed)):
            items.append((AT, _bound(item)))
        else:
            items.append(read_array(item, as_tensor))
    return items


def _is_host_integer(item: object) -> bool:
    """Whether it is one integer that can be read without waiting for a device."""
    kind = type(item)
    return isinstance(item, np.integer) or not (kind is bool or hasattr(item, "dtype")) and hasattr(kind, "__index__")


def _is_device_integer(item: Any) -> bool:
    """Whether it is a tensor that stands for one of NumPy's integer scalars."""
    return getattr(item, "_is_result", False) and not item.shape and item.dtype.kind in "iu"


def _gives_view(parts: tuple[Any, ...], viewed: Any) -> bool:
    """Whether a key has no arrays, and is more than the integers that pick one element."""
    others = [part for part in parts if not (_is_device_integer(part) or _is_host_integer(part))]
    if not others:
        return len(parts) < len(viewed.shape)
    return all(part is None or part is ... or type(part) is slice for part in others)
