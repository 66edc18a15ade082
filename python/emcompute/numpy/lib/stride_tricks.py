"""Views whose elements overlap."""

from typing import Any

from ..._errors import ArgumentError
from ..._ffi import lib
from ..._tensor import ArrayLike, Tensor, as_tensor, make
from ..._tensor_types import Axes, as_shape, integers, normalize_axis

__all__ = ["sliding_window_view"]


def sliding_window_view(x: ArrayLike, window_shape: Any, axis: Axes = None) -> Tensor:
    """A view of every window of that shape along `axis`, or along all axes. New last axes go along each window."""
    view, lengths = as_tensor(x), as_shape(window_shape)
    ndim = view.ndim
    axes = range(ndim) if axis is None else [normalize_axis(each, ndim) for each in integers(axis, "an axis")]
    if len(lengths) != len(axes):
        raise ArgumentError(f"the window {lengths} needs one size for each of {len(axes)} axes")
    for each, length in zip(axes, lengths, strict=True):
        view = make(lib.emc_tensor_windows, view, view._handle, each, length)
    return view
