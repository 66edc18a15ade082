"""Compares tensors, and tests their elements."""

import math

from .._tensor import ArrayLike, Tensor, as_tensor, as_tensors, first_tensor, is_number
from ._elementwise import equal, isfinite, isnan
from ._mathematics import as_floats
from ._shapes import broadcast_shapes

__all__ = ["allclose", "array_equal", "array_equiv", "isclose", "iscomplex", "isneginf", "isposinf", "isreal"]


def isclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    """Where `a` is within `atol + rtol * abs(b)` of `b`."""
    like = first_tensor((a, b))
    if like is not None and is_number(b):
        # It keeps having no type of its own.
        a, b = like, b * 1.0
        is_finite, is_nan = math.isfinite(abs(b)), b != b
    else:
        b = as_floats(as_tensor(b, like))
        a = a if is_number(a) else as_tensor(a, b)
        is_finite, is_nan = isfinite(b), isnan(b)  # type: ignore[assignment]
    close: Tensor = ((abs(a - b) <= atol + rtol * abs(b)) & is_finite) | equal(a, b)
    return close | ((a != a) & is_nan) if equal_nan else close


def allclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Whether `isclose` is true everywhere. It waits for the device."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether two tensors have the same shape and elements. It waits for the device."""
    first, second = as_tensors(a1, a2)
    if first.shape != second.shape:
        return False
    same = first == second
    return bool((same | (isnan(first) & isnan(second)) if equal_nan else same).all())


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    """Whether two tensors broadcast to the same elements. It waits for the device."""
    first, second = as_tensors(a1, a2)
    try:
        broadcast_shapes(first.shape, second.shape)
    except ValueError:
        return False
    return bool((first == second).all())


def isposinf(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Where `x` is positive infinity."""
    return equal(x, math.inf, out)


def isneginf(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Where `x` is negative infinity."""
    return equal(x, -math.inf, out)


def isreal(x: ArrayLike, /) -> Tensor:
    """Where the imaginary part is zero."""
    return as_tensor(x).imag == 0


def iscomplex(x: ArrayLike, /) -> Tensor:
    """Where the imaginary part is not zero."""
    return as_tensor(x).imag != 0
