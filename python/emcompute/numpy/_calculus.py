"""Differences, slopes, integrals and interpolation."""

import math
from typing import Any

from .. import numpy as xp
from .._errors import ArgumentError
from .._tensor import ArrayLike, Tensor, as_tensor, as_tensors, is_number
from .._tensor_types import Axes, integer, normalize_axes, normalize_axis
from ._creation import zeros_like
from ._elementwise import clip, isnan, where
from ._mathematics import as_floats
from ._shapes import broadcast_to, moveaxis, ndim
from ._splitting import part

__all__ = ["diff", "ediff1d", "gradient", "interp", "trapezoid", "trapz", "unwrap"]


def diff(x: ArrayLike, /, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None) -> Tensor:
    """Each element less the one before it along an axis, `n` times over. For bools it is whether they differ."""
    tensor = as_tensor(x)
    if integer(n, "`n`") < 0:
        raise ArgumentError(f"`n` is {n}, and must not be negative")
    axis = normalize_axis(axis, tensor.ndim)
    if n and (prepend is not None or append is not None):
        edge = (*tensor.shape[:axis], 1, *tensor.shape[axis + 1 :])
        parts = as_tensors(*(each for each in (prepend, tensor, append) if each is not None))
        tensor = xp.concat([each if each.ndim else broadcast_to(each, edge) for each in parts], axis=axis)
    for _ in range(n):
        later, earlier = part(tensor, axis, 1, None), part(tensor, axis, None, -1)
        tensor = later != earlier if tensor.dtype.kind == "b" else later - earlier
    return tensor


def ediff1d(x: ArrayLike, /, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> Tensor:
    """The differences of all the elements in C order, with some values before and after them."""
    steps = diff(as_tensor(x).ravel())
    parts = (as_tensor(each, steps) for each in (to_begin, steps, to_end) if each is not None)
    return xp.concat([each.astype(steps.dtype, casting="same_kind", copy=False).ravel() for each in parts])


def unwrap(p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi) -> Tensor:
    """Adds whole periods to angles, so that no step along an axis is over `discont`, or half a period."""
    angles, half = moveaxis(as_floats(p), axis, -1), period / 2
    steps = diff(angles)
    wrapped = (steps + half) % period - half
    wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    result = angles.copy()
    result[..., 1:] += xp.cumsum(where(abs(steps) < (half if discont is None else discont), 0, wrapped - steps), -1)
    return moveaxis(result, -1, axis)


def _slopes(f: Tensor, spacing: ArrayLike, edge_order: int) -> Tensor:
    """The gradient along the last axis."""
    count = f.shape[-1]
    if count <= edge_order:
        raise ArgumentError(f"a gradient of order {edge_order} needs {edge_order + 1} points on an axis, not {count}")
    result = zeros_like(f)
    if is_number(spacing) or not ndim(spacing):
        steps = [spacing] * 4
        result[..., 1:-1] = (f[..., 2:] - f[..., :-2]) / (2.0 * spacing)
    else:
        coordinates = as_floats(as_tensor(spacing, f))
        if coordinates.shape != (count,):
            raise ArgumentError(f"an axis of {count} points cannot have coordinates of shape {coordinates.shape}")
        gaps = diff(coordinates)
        steps = [gaps[at] for at in (0, edge_order - 1, -edge_order, -1)]
        before, after, chords = gaps[:-1], gaps[1:], diff(f) / gaps
        result[..., 1:-1] = (after * chords[..., :-1] + before * chords[..., 1:]) / (before + after)
    # The slope at each end is that of a line or a parabola through the nearest points.
    for end, inward, near, far in ((0, 1, steps[0], steps[1]), (-1, -1, steps[3], steps[2])):
        slope = (f[..., end + inward] - f[..., end]) / near
        if edge_order == 2:
            next_slope = (f[..., end + 2 * inward] - f[..., end + inward]) / far
            slope = slope + (slope - next_slope) * near / (near + far)
        result[..., end] = slope * inward
    return result


def gradient(f: ArrayLike, /, *spacings: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Any:
    """The slope along each axis, from central differences. A spacing is one number, or the points' coordinates."""
    tensor = as_floats(f)
    axes = normalize_axes(axis, tensor.ndim)
    if edge_order not in (1, 2):
        raise ArgumentError(f"`edge_order` must be 1 or 2, not {edge_order!r}")
    if not spacings or (len(spacings) == 1 and (is_number(spacings[0]) or not ndim(spacings[0]))):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        raise ArgumentError(f"a gradient along {len(axes)} axes cannot take {len(spacings)} spacings")
    slopes = tuple(
        moveaxis(_slopes(moveaxis(tensor, each, -1), spacing, edge_order), -1, each).copy()
        for each, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> Tensor:
    """The integral along an axis by the trapezoid rule, with the points at `x`, or else `dx` apart."""
    if x is None:
        values = as_tensor(y)
    else:
        values, points = as_tensors(y, x)
        dx = diff(points if points.ndim == 1 else moveaxis(points, axis, -1))
    values = moveaxis(values, axis, -1)
    areas: Tensor = (values[..., 1:] + values[..., :-1]) * dx / 2.0
    return areas.sum(-1)


trapz = trapezoid
_namespace = xp


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike = None,
    right: ArrayLike = None,
    period: float | None = None,
) -> Tensor:
    """The values at `x` of the lines between the points (`xp`, `fp`). `xp` must increase, unless there is a period.

    Beyond its ends the result is `left` and `right`, or else the nearest value.
    """
    at, knots, values = as_tensors(x, xp, fp)
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        raise ArgumentError(f"`xp` and `fp` must be vectors of one length, not of shapes {knots.shape}, {values.shape}")
    at, knots = at.astype(float, copy=False), knots.astype(float, copy=False)
    values = values.astype(complex if values.dtype.kind == "c" else float, copy=False)
    if period is not None:
        if not (period := abs(period)):
            raise ArgumentError("`period` cannot be zero")
        at, order = at % period, _namespace.argsort(knots % period)
        knots, values, left, right = knots[order] % period, values[order], None, None
        knots = _namespace.concat([knots[-1:] - period, knots, knots[:1] + period])
        values = _namespace.concat([values[-1:], values, values[:1]])
    last = len(knots) - 1
    below = clip(_namespace.searchsorted(knots, at, side="right") - 1, 0, last)
    above = clip(below + 1, None, last)
    x0, y0, y1 = knots[below], values[below], values[above]
    line = y0 + (y1 - y0) / (knots[above] - x0) * (at - x0)
    # Equal infinite values would give a NaN.
    result = where((at == x0) | ((y0 == y1) & ~isnan(at)), y0, line)
    result = where(at < knots[0], values[0] if left is None else left, result)
    return where(at > knots[-1], values[-1] if right is None else right, result)
