"""Elementwise functions as objects with NumPy's options and methods."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._errors import ArgumentError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, apply, as_tensor, as_tensors, first_tensor, is_number, operands
from .._tensor_types import Axes, check, normalize_axes
from . import _reductions
from ._conversion import asarray
from ._creation import full
from ._results import as_output, check_cast, deliver, store
from ._shapes import expand_dims, moveaxis

# By `emc_op`, what the modules of scans and of indexing add: `scan(x, axis, dtype)` and `scatter(x, key, values)`.
SCANS: dict[int, Callable[[Tensor, int, DTypeLike | None], Tensor]] = {}
SCATTERS: dict[int, Callable[[Tensor, Any, ArrayLike], None]] = {}

_REDUCTIONS: dict[int, Callable[..., Tensor]] = {
    lib.EMC_OP_MAXIMUM: _reductions.max,
    lib.EMC_OP_MINIMUM: _reductions.min,
    lib.EMC_OP_LOGICAL_AND: _reductions.all,
    lib.EMC_OP_LOGICAL_OR: _reductions.any,
}
_TYPED_REDUCTIONS = {lib.EMC_OP_ADD: _reductions.sum, lib.EMC_OP_MULTIPLY: _reductions.prod}
# The other operations whose order does not matter, each with the operand that changes nothing, if it has one.
_IDENTITIES = {
    lib.EMC_OP_BITWISE_AND: -1,
    lib.EMC_OP_BITWISE_OR: 0,
    lib.EMC_OP_BITWISE_XOR: 0,
    lib.EMC_OP_LOGICAL_XOR: False,
    lib.EMC_OP_LOGADDEXP: -math.inf,
    lib.EMC_OP_LOGADDEXP2: -math.inf,
    lib.EMC_OP_HYPOT: 0,
    lib.EMC_OP_GCD: 0,
    lib.EMC_OP_LCM: None,
    lib.EMC_OP_FMAX: None,
    lib.EMC_OP_FMIN: None,
}


class ufunc:
    """An operation on each element of operands that broadcast together.

    `out` takes the result, but only where `where` is true. `dtype` is the type to compute in.
    """

    nin: int
    nout = 1

    def __init__(self, name: str, op: int) -> None:
        self.__name__ = self.__qualname__ = name
        # Pickle finds it by its module and its name.
        self.__module__, self._op = "emcompute.numpy", op

    def __repr__(self) -> str:
        return f"<emcompute.numpy.{self.__name__}>"

    def __reduce__(self) -> str:
        return self.__name__

    def _call(self, values: tuple[Any, ...], out: Any, where: ArrayLike, dtype: Any, casting: str) -> Tensor:
        target = None if out is None else as_output(out)
        if target is not None and first_tensor(values) is None:
            values = tuple(as_tensor(value, target) for value in values)
        # The type bool is that of a comparison's result, and not of its operands.
        if dtype is not None and np.dtype(dtype).kind != "b":
            tensors = as_tensors(*values)
            for value, tensor in zip(values, tensors, strict=True):
                if not is_number(value):
                    check_cast(tensor.dtype, np.dtype(dtype), casting)
            values = tuple(tensor.astype(dtype, copy=False) for tensor in tensors)
        if target is None:
            return apply(self._op, *values)
        if where is not True or casting != "same_kind":
            return store(target, apply(self._op, *values), where, casting)
        given = operands(self._op, values)[1]
        check(lib.emc_tensor_assign_result(target._handle, self._op, given, len(given)))
        return target

    def _lacks(self, method: str) -> ArgumentError:
        return ArgumentError(f"emcompute.numpy lacks {self.__name__}.{method}; read the tensor with np.asarray() first")

    def at(self, a: Tensor, indices: Any, b: ArrayLike = None, /) -> None:
        """Like `a[indices] = self(a[indices], b)`, but a position that is repeated counts each time."""
        if self._op not in SCATTERS:
            raise self._lacks("at")
        SCATTERS[self._op](as_output(a), indices, b)


class Unary(ufunc):
    nin = 1

    def __call__(
        self,
        x: ArrayLike,
        /,
        out: Tensor | None = None,
        *,
        where: ArrayLike = True,
        dtype: DTypeLike | None = None,
        casting: str = "same_kind",
    ) -> Tensor:
        if out is None and dtype is None:
            return apply(self._op, x)
        return self._call((x,), out, where, dtype, casting)


class Binary(ufunc):
    nin = 2

    def __call__(
        self,
        x1: ArrayLike,
        x2: ArrayLike,
        /,
        out: Tensor | None = None,
        *,
        where: ArrayLike = True,
        dtype: DTypeLike | None = None,
        casting: str = "same_kind",
    ) -> Tensor:
        if out is None and dtype is None:
            return apply(self._op, x1, x2)
        return self._call((x1, x2), out, where, dtype, casting)

    def outer(self, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Tensor:
        """The result for every pair of an element of `a` and one of `b`."""
        first, second = as_tensors(a, b)
        return self(first[(..., *[None] * second.ndim)], second, **options)

    def accumulate(
        self, x: ArrayLike, /, axis: int = 0, dtype: DTypeLike | None = None, out: Tensor | None = None
    ) -> Tensor:
        """The running result along an axis."""
        if self._op not in SCANS:
            raise self._lacks("accumulate")
        return deliver(SCANS[self._op](as_tensor(x), axis, dtype), out, "unsafe")

    def reduce(
        self,
        x: ArrayLike,
        /,
        axis: Axes = 0,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = True,
    ) -> Tensor:
        """Combines the elements along some axes. The operation must be one whose order does not matter."""
        op = self._op
        if op in _TYPED_REDUCTIONS:
            return _TYPED_REDUCTIONS[op](x, axis, dtype, out, keepdims, initial, where)
        tensor = asarray(x, dtype)
        if op in (lib.EMC_OP_MAXIMUM, lib.EMC_OP_MINIMUM):
            return _REDUCTIONS[op](tensor, axis, out, keepdims, initial, where)
        if op in _REDUCTIONS:
            result = _REDUCTIONS[op](tensor, axis, None, keepdims, where=where)
        elif op in _IDENTITIES:
            axes = normalize_axes(axis, tensor.ndim)
            result = self._fold(tensor, axes, where)
            result = expand_dims(result, axes) if keepdims else result
        else:
            raise self._lacks("reduce")
        return deliver(result if initial is None else self(result, initial), out, "unsafe")

    def _fold(self, x: Tensor, axes: tuple[int, ...], where: ArrayLike) -> Tensor:
        """Reduces by combining one half with the other, again and again."""
        x = x.astype(self(x, x).dtype, copy=False)
        count, identity = math.prod(x.shape[axis] for axis in axes), _IDENTITIES[self._op]
        kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
        if where is not True or not count:
            if identity is None:
                raise ArgumentError(f"{self.__name__} has no identity, so it cannot reduce no elements")
            neutral = as_tensor(identity, x).astype(x.dtype)
            if not count:
                return full(kept, neutral)
            x = _reductions.masked(x, where, neutral)
        rows, odd = moveaxis(x, axes, range(len(axes))).reshape(count, *kept), []
        while len(rows) > 1:
            half = len(rows) // 2
            odd += [rows[-1]] * (len(rows) % 2)
            rows = self(rows[:half], rows[half : 2 * half])
        result = rows[0].copy()
        for row in odd:
            result = self(result, row)
        return result
