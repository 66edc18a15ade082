"""Elementwise functions that are made of several operations."""

import math
from collections.abc import Sequence

import numpy as np

from .._errors import ArgumentError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, apply, as_tensor, as_tensors, first_tensor, is_number
from . import _elementwise as each
from ._creation import arange, zeros_like
from ._results import deliver
from ._types import finfo, result_type

__all__ = [
    "angle",
    "divmod",
    "fabs",
    "float_power",
    "heaviside",
    "modf",
    "nan_to_num",
    "polyval",
    "select",
    "sinc",
    "vander",
]


def as_floats(x: ArrayLike) -> Tensor:
    """`x`, with integers and bools in the default float type."""
    tensor = as_tensor(x)
    return tensor if tensor.dtype.kind in "fc" else tensor.astype(float)


def _as_narrowest_floats(x: Tensor) -> Tensor:
    """`x` in the type that a function such as the square root gives."""
    return x.astype(each.sqrt(x).dtype, copy=False)


def angle(z: ArrayLike, deg: bool = False) -> Tensor:
    """The angle of complex numbers from the positive real axis, in radians or degrees."""
    tensor = as_tensor(z)
    radians = each.atan2(tensor.imag, tensor.real)
    return each.degrees(radians) if deg else radians


def fabs(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """The magnitude, as a float."""
    return each.abs(_as_narrowest_floats(as_tensor(x)), out)


def float_power(x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 ** x2`, in the default float or complex type."""
    base, exponent = as_tensors(x1, x2)
    return each.power(base, exponent, out, dtype=complex if "c" in (base.dtype.kind, exponent.dtype.kind) else float)


def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Tensor, Tensor]:
    """`x1 // x2` and `x1 % x2`."""
    return each.floor_divide(x1, x2), each.remainder(x1, x2)


def modf(x: ArrayLike, /) -> tuple[Tensor, Tensor]:
    """The fraction and the whole part, both with the sign of `x`."""
    tensor = _as_narrowest_floats(as_tensor(x))
    whole = each.trunc(tensor)
    return each.copysign(each.where(each.isinf(tensor), 0, tensor - whole), tensor), whole


def heaviside(x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero."""
    tensor = as_tensor(x1, first_tensor((x1, x2)))
    steps = each.maximum(each.sign(tensor.astype(each.hypot(tensor, x2).dtype)), 0)
    return deliver(each.where(tensor == 0, x2, steps), out)


def sinc(x: ArrayLike, /) -> Tensor:
    """`sin(pi * x) / (pi * x)`, which is 1 at 0."""
    turned = as_floats(x) * math.pi
    return each.where(turned == 0, 1, each.sin(turned) / turned)


def nan_to_num(
    x: ArrayLike, /, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replaces NaNs and infinities, by default with zero and the type's greatest and least numbers."""
    tensor = as_tensor(x)
    if tensor.dtype.kind == "c":
        parts = (nan_to_num(part, True, nan, posinf, neginf) for part in (tensor.real, tensor.imag))
        result = apply(lib.EMC_OP_COMPLEX, *parts)
    elif tensor.dtype.kind == "f":
        limits = finfo(tensor)
        result = each.where(each.isnan(tensor), float(nan), tensor)
        result = each.where(tensor == math.inf, limits.max if posinf is None else float(posinf), result)
        result = each.where(tensor == -math.inf, limits.min if neginf is None else float(neginf), result)
    else:
        result = tensor.copy()
    return deliver(result, None if copy else tensor)


def select(condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0) -> Tensor:
    """For each element, the choice whose condition is the first that is true, or else `default`."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ArgumentError(f"select takes a choice for each condition, not {len(choicelist)} for {len(condlist)}")
    like = first_tensor((*condlist, *choicelist, default))
    conditions = [as_tensor(condition, like) for condition in condlist]
    if any(condition.dtype.kind != "b" for condition in conditions):
        raise ArgumentError(f"conditions must hold bools, not {[str(condition.dtype) for condition in conditions]}")
    *choices, last = (value if is_number(value) else as_tensor(value, like) for value in (*choicelist, default))
    result = as_tensor(last, conditions[0]).astype(result_type(conditions[0], *choices, last))
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = each.where(condition, choice, result)
    return result


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Tensor:
    """A matrix whose columns are `N` powers of a vector, down to the zeroth or up from it."""
    vector = as_tensor(x)
    if vector.ndim != 1:
        raise ArgumentError(f"vander takes a vector, not the shape {vector.shape}")
    powers = arange(len(vector) if N is None else N, device=vector.device)
    return vector[:, None] ** (powers if increasing else powers[::-1])


def polyval(p: ArrayLike, x: ArrayLike) -> Tensor:
    """The value at `x` of the polynomial with the coefficients `p`, that of the highest power first."""
    points = as_tensor(x, first_tensor((x, p)))
    result = zeros_like(points)
    # Coefficients on the host become parameters of the kernel, and need no upload.
    for coefficient in as_tensor(p) if hasattr(p, "_handle") else p if isinstance(p, (list, tuple)) else np.asarray(p):
        result = result * points + as_tensor(coefficient, points)
    return result
