"""Cuts a tensor into views."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._errors import ArgumentError
from .._tensor import ArrayLike, Tensor, as_tensor
from .._tensor_types import integer, integers, normalize_axis

__all__ = ["array_split", "dsplit", "hsplit", "split", "unstack", "vsplit"]


def part(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    """A view of `start:stop` along an axis that counts from the start."""
    return x[(slice(None),) * axis + (slice(start, stop),)]


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """A view for each position along an axis, without that axis."""
    tensor = as_tensor(x)
    axis = normalize_axis(axis, tensor.ndim)
    return tuple(tensor[(slice(None),) * axis + (at, ...)] for at in range(tensor.shape[axis]))


def array_split(x: ArrayLike, /, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """The parts between some positions along an axis, or a number of parts whose sizes differ by at most 1."""
    tensor = as_tensor(x)
    axis = normalize_axis(axis, tensor.ndim)
    if np.iterable(indices_or_sections):
        bounds = [0, *integers(indices_or_sections, "a position"), tensor.shape[axis]]
    else:
        count = integer(indices_or_sections, "the number of parts")
        if count <= 0:
            raise ArgumentError(f"the number of parts must be at least 1, not {count}")
        size, longer = divmod(tensor.shape[axis], count)
        bounds = list(accumulate((size + (at < longer) for at in range(count)), initial=0))
    return [part(tensor, axis, start, stop) for start, stop in pairwise(bounds)]


def split(x: ArrayLike, /, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Like `array_split`, but a number of parts must divide the axis evenly."""
    parts = array_split(x, indices_or_sections, axis)
    if not np.iterable(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ArgumentError(f"axis {axis} of the shape {np.shape(x)} does not split into {len(parts)} equal parts")
    return parts


def vsplit(x: ArrayLike, /, indices_or_sections: Any) -> list[Tensor]:
    """Splits between rows."""
    return split(x, indices_or_sections, 0)


def hsplit(x: ArrayLike, /, indices_or_sections: Any) -> list[Tensor]:
    """Splits between columns, or between the elements of a vector."""
    tensor = as_tensor(x)
    return split(tensor, indices_or_sections, int(tensor.ndim > 1))


def dsplit(x: ArrayLike, /, indices_or_sections: Any) -> list[Tensor]:
    """Splits along the third axis."""
    return split(x, indices_or_sections, 2)
