"""Turns what stands between a tensor's brackets into a list of `emc_index`."""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._errors import ArgumentError, OutOfRangeError
from ._ffi import lib

AT, _SLICE, _TENSOR = lib.EMC_INDEX_KIND_AT, lib.EMC_INDEX_KIND_SLICE, lib.EMC_INDEX_KIND_TENSOR
_ALL, _NEW_AXIS, _ELLIPSIS = (lib.EMC_INDEX_KIND_ALL,), (lib.EMC_INDEX_KIND_NEW_AXIS,), (lib.EMC_INDEX_KIND_ELLIPSIS,)
_END = sys.maxsize


def _bound(value: Any) -> int:
    try:
        return max(-_END, min(operator.index(value), _END))
    except TypeError:
        raise ArgumentError(f"a slice takes integers or None, not {type(value).__name__}") from None


def _array(item: Any, as_tensor: Callable[[Any], Any]) -> tuple[Any, ...]:
    if isinstance(item, (list, tuple, range)) and not any(hasattr(part, "_handle") for part in item):
        # NumPy would make floats of an empty list.
        item = item if np.size(item) else np.empty(np.shape(item), np.int32)
    elif not (hasattr(item, "dtype") or isinstance(item, (bool, list, tuple))):
        raise OutOfRangeError(f"an index takes integers, slices, ..., None and arrays, not {type(item).__name__}")
    if isinstance(item, np.ndarray) and item.dtype.kind in "iu" and item.itemsize == 8:
        # NumPy's positions are 64-bit, which a device may lack.
        narrow = item.astype(np.int32)
        item = narrow if np.array_equal(narrow, item) else item
    tensor = as_tensor(item)
    if tensor.dtype.kind not in "biu":
        raise OutOfRangeError(f"an array in an index must hold integers or bools, not {tensor.dtype}")
    return _TENSOR, 0, 0, 0, tensor._handle


def read_key(key: Any, as_tensor: Callable[[Any], Any]) -> list[tuple[Any, ...]]:
    """The fields of each item. They keep alive the tensors that `as_tensor` makes of arrays and lists."""
    items: list[tuple[Any, ...]] = []
    for item in key if isinstance(key, tuple) else (key,):
        kind = type(item)
        if kind is slice:
            start, stop, step = item.start, item.stop, item.step
            if step is None:
                if start is None and stop is None:
                    items.append(_ALL)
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
        elif kind is not bool and hasattr(kind, "__index__") and _is_on_host(item):
            items.append((AT, _bound(item)))
        else:
            items.append(_array(item, as_tensor))
    return items


def _is_on_host(item: object) -> bool:
    """Whether something with `__index__` is one integer that can be read without waiting for a device."""
    return isinstance(item, np.integer) or not hasattr(item, "dtype")
