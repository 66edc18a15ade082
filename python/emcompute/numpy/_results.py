"""Stores a function's result in the caller's `out`."""

from typing import Any

import numpy as np

from .._buffer import Buffer
from .._errors import ArgumentError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, apply, as_tensor


def as_output(out: Any) -> Tensor:
    """The tensor that `out` stands for. NumPy hands it on in a tuple."""
    if isinstance(out, tuple) and len(out) == 1:
        out = out[0]
    if not isinstance(out, (Tensor, Buffer)):
        name = type(out).__name__
        raise ArgumentError(f"results stay on the device, and cannot go to a {name}; read them with np.asarray()")
    return as_tensor(out)


def check_cast(source: Any, target: Any, casting: Any) -> None:
    if source is not target and not np.can_cast(source, target, casting):
        raise ArgumentError(f"cannot cast {source} to {target} by the rule {casting!r}")


def as_mask(where: ArrayLike, like: Tensor) -> Tensor:
    mask = as_tensor(where, like)
    if mask.dtype.kind != "b":
        raise ArgumentError(f"`where` must hold bools, not {mask.dtype}")
    return mask


def store(target: Tensor, value: Tensor, where: ArrayLike = True, casting: str = "same_kind") -> Tensor:
    """Overwrites `target` with `value`, which is broadcast, where `where` is true."""
    check_cast(value.dtype, target.dtype, casting)
    if where is not True:
        value = apply(lib.EMC_OP_WHERE, as_mask(where, target), value.astype(target.dtype, copy=False), target)
    target[...] = value
    return target


def deliver(result: Tensor, out: Any, casting: str = "same_kind") -> Tensor:
    """`result`, or else `out` with the result stored in it."""
    if out is None:
        return result
    target = as_output(out)
    if target.shape != result.shape:
        raise ArgumentError(f"`out` has the shape {target.shape}, but the result has {result.shape}")
    return store(target, result, casting=casting)
