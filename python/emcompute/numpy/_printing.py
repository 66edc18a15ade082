"""Prints a tensor as NumPy prints an array."""

import numpy as np

from .._host import HostArray
from .._tensor import Tensor
from .lib.stride_tricks import sliding_window_view


def _edges(x: Tensor, count: int) -> HostArray:
    """Reads only the first and last `count` elements along each axis."""
    long = [axis for axis, size in enumerate(x.shape) if size > 2 * count]
    windows = sliding_window_view(x, [count] * len(long), long)
    ends = windows[tuple(slice(None, None, size - count if size > 2 * count else 1) for size in x.shape)]
    # Each window's axis goes after the axis that chooses between the first window and the last.
    order = sorted(range(ends.ndim), key=[*range(x.ndim), *long].__getitem__)
    return ends.numpy().transpose(order).reshape([min(size, 2 * count) for size in x.shape])


def _elements(x: Tensor, separator: str, prefix: str) -> tuple[str, bool]:
    """The text of the elements, and whether it shows the whole shape."""
    options = np.get_printoptions()
    if x.size <= options["threshold"]:
        return np.array2string(x.numpy(), separator=separator, prefix=prefix), x.size > 0 or x.ndim == 1
    # With one more than is shown, NumPy puts in its dots.
    return np.array2string(_edges(x, options["edgeitems"] + 1), separator=separator, prefix=prefix, threshold=0), False


def to_str(x: Tensor) -> str:
    return _elements(x, " ", "")[0] if x.ndim else str(x.numpy())


def to_repr(x: Tensor) -> str:
    text, is_whole = _elements(x, ", ", "Tensor(")
    return f"Tensor({text}, {'' if is_whole else f'shape={x.shape}, '}dtype={x.dtype})"


def to_format(x: Tensor, specification: str) -> str:
    return format(x.numpy()[()] if not x.ndim else str(x), specification)
