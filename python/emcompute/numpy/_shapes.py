"""Views with another shape, or with their axes in another order or direction."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._dtypes import Shape
from .._errors import ArgumentError
from .._ffi import ffi, lib
from .._tensor import ArrayLike, Tensor, as_tensor, as_tensors, make
from .._tensor_types import Axes, as_shape, check, integer, integers, normalize_axes, normalize_axis

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "diagonal",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "matrix_transpose",
    "may_share_memory",
    "moveaxis",
    "ndim",
    "permute_dims",
    "ravel",
    "reshape",
    "rollaxis",
    "rot90",
    "shape",
    "shares_memory",
    "size",
    "squeeze",
    "swapaxes",
    "transpose",
]


def shape(x: ArrayLike, /) -> Shape:
    """The size of each axis."""
    return tuple(x.shape) if hasattr(x, "shape") else as_tensor(x).shape


def ndim(x: ArrayLike, /) -> int:
    """The number of axes."""
    return len(shape(x))


def size(x: ArrayLike, /, axis: Axes = None) -> int:
    """The number of elements, in all or along some axes."""
    sizes = shape(x)
    return int(np.prod([sizes[each] for each in normalize_axes(axis, len(sizes))]))


def shares_memory(a: ArrayLike, b: ArrayLike, /) -> bool:
    """Whether a write to one may change the other."""
    if not (hasattr(a, "_handle") and hasattr(b, "_handle")):
        return False
    shares = ffi.new("bool *")
    check(lib.emc_tensor_shares_memory(as_tensor(a)._handle, as_tensor(b)._handle, shares))
    return bool(shares[0])


may_share_memory = shares_memory


def reshape(x: ArrayLike, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Tensor:
    """The elements in another shape, in which one size may be -1. It is a view if it can be, or as `copy` says."""
    tensor, sizes = as_tensor(x), integers(shape, "a dimension")
    if order != "C":
        if order not in ("F", "A", "K"):
            raise ArgumentError(f"`order` must be 'C', 'F', 'A' or 'K', not {order!r}")
        if order == "F" or (tensor.flags.f_contiguous and not tensor.flags.c_contiguous):
            return reshape(tensor.T, sizes[::-1], copy=copy).T
    function = lib.emc_tensor_reshape_view if copy is False else lib.emc_tensor_reshape
    result = make(function, tensor, tensor._handle, sizes, len(sizes))
    if copy is False and not result._handle.id:
        raise ArgumentError(f"this view of shape {tensor.shape} cannot take the shape {sizes} without a copy")
    return result.copy() if copy else result


def ravel(x: ArrayLike, /, order: str = "C") -> Tensor:
    """The elements along one axis: a view if they are contiguous, and otherwise a copy."""
    flat = reshape(x, -1, order)
    return flat if flat._describe().contiguous else flat.copy()


def permute_dims(x: ArrayLike, /, axes: Axes = None) -> Tensor:
    """A view with its axes in the given order, or reversed."""
    tensor = as_tensor(x)
    order = tuple(range(tensor.ndim))[::-1] if axes is None else integers(axes, "an axis")
    return make(lib.emc_tensor_permute, tensor, tensor._handle, order, len(order))


transpose = permute_dims


def swapaxes(x: ArrayLike, /, axis1: int, axis2: int) -> Tensor:
    """A view in which two axes have changed places."""
    tensor = as_tensor(x)
    order = list(range(tensor.ndim))
    first, second = normalize_axis(axis1, len(order)), normalize_axis(axis2, len(order))
    order[first], order[second] = second, first
    return permute_dims(tensor, order)


def matrix_transpose(x: ArrayLike, /) -> Tensor:
    """A view in which the last two axes have changed places."""
    tensor = as_tensor(x)
    if tensor.ndim < 2:
        raise ArgumentError(f"a tensor of shape {tensor.shape} holds no matrices to transpose")
    return swapaxes(tensor, -1, -2)


def moveaxis(x: ArrayLike, /, source: Axes, destination: Axes) -> Tensor:
    """A view with some axes moved, and the others in their order."""
    tensor = as_tensor(x)
    sources, places = normalize_axes(source, tensor.ndim), normalize_axes(destination, tensor.ndim)
    if len(sources) != len(places):
        raise ArgumentError(f"the axes {source} and their destinations {destination} differ in number")
    order = [axis for axis in range(tensor.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return permute_dims(tensor, order)


def rollaxis(x: ArrayLike, /, axis: int, start: int = 0) -> Tensor:
    """A view with `axis` moved to just before the axis `start`."""
    count = ndim(x)
    axis, start = normalize_axis(axis, count), count if start == count else normalize_axis(start, count)
    return moveaxis(x, axis, start - (axis < start))


def expand_dims(x: ArrayLike, /, axis: Axes = 0) -> Tensor:
    """A view with new axes of size 1 at these positions of the result."""
    tensor, given = as_tensor(x), integers(axis, "an axis")
    count = tensor.ndim + len(given)
    new = normalize_axes(given, count)
    return tensor[(*(None if each in new else slice(None) for each in range(count)), ...)]


def squeeze(x: ArrayLike, /, axis: Axes = None) -> Tensor:
    """A view without some axes of size 1, or without all of them."""
    tensor = as_tensor(x)
    sizes = tensor.shape
    dropped = [each for each in normalize_axes(axis, len(sizes)) if axis is not None or sizes[each] == 1]
    if any(sizes[each] != 1 for each in dropped):
        raise ArgumentError(f"cannot squeeze out the axis {axis} of the shape {sizes}, as its size is not 1")
    return tensor[(*(0 if each in dropped else slice(None) for each in range(len(sizes))), ...)]


def _each(arrays: tuple[ArrayLike, ...], new_shape: Callable[[Shape], Shape]) -> Any:
    views = tuple(x if new_shape(x.shape) == x.shape else reshape(x, new_shape(x.shape)) for x in as_tensors(*arrays))
    return views[0] if len(views) == 1 else views


def atleast_1d(*arrays: ArrayLike) -> Any:
    """A view of each with at least one axis."""
    return _each(arrays, lambda sizes: sizes or (1,))


def atleast_2d(*arrays: ArrayLike) -> Any:
    """A view of each with at least two axes. A vector becomes a row."""
    return _each(arrays, lambda sizes: (1,) * (2 - len(sizes)) + sizes)


def atleast_3d(*arrays: ArrayLike) -> Any:
    """A view of each with at least three axes: those of `atleast_2d`, and then one more."""
    return _each(arrays, lambda sizes: (1,) * (2 - len(sizes)) + sizes + (1,) * (len(sizes) < 3))


def broadcast_shapes(*shapes: Any) -> Shape:
    """The shape to which all of these broadcast."""
    return np.broadcast_shapes(*shapes)


def broadcast_to(x: ArrayLike, /, shape: Any) -> Tensor:
    """A view that repeats `x` along new first axes, and along those of size 1."""
    tensor, sizes = as_tensor(x), as_shape(shape)
    return make(lib.emc_tensor_broadcast_to, tensor, tensor._handle, sizes, len(sizes))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Tensor, ...]:
    """Views that all have one shape."""
    tensors = as_tensors(*arrays)
    common = broadcast_shapes(*(tensor.shape for tensor in tensors))
    return tuple(broadcast_to(tensor, common) for tensor in tensors)


def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A view of the elements whose index along `axis2` is that along `axis1` plus `offset`, along a new last axis."""
    tensor = as_tensor(x)
    axes = integers((axis1, axis2), "an axis")
    return make(lib.emc_tensor_diagonal, tensor, tensor._handle, integer(offset, "`offset`"), *axes)


def flip(x: ArrayLike, /, axis: Axes = None) -> Tensor:
    """A view that runs backwards along some axes, or along all."""
    tensor = as_tensor(x)
    axes = normalize_axes(axis, tensor.ndim)
    return tensor[(*(slice(None, None, -1 if each in axes else 1) for each in range(tensor.ndim)), ...)]


def flipud(x: ArrayLike, /) -> Tensor:
    """A view with the rows in reverse."""
    return flip(x, 0)


def fliplr(x: ArrayLike, /) -> Tensor:
    """A view with the columns in reverse."""
    return flip(x, 1)


def rot90(x: ArrayLike, /, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Tensor:
    """A view that is turned by `k` right angles, from the first of `axes` towards the second."""
    tensor, turns = as_tensor(x), integer(k, "`k`") % 4
    first, second = normalize_axes(axes, tensor.ndim)
    flipped = flip(tensor, [(), (second,), (first, second), (first,)][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


def flatten_without_axis(x: ArrayLike, axis: int | None) -> tuple[Tensor, int]:
    """A tensor and one of its axes. With no axis, the tensor is flattened."""
    x = as_tensor(x)
    return (x.reshape(-1), 0) if axis is None else (x, normalize_axis(axis, x.ndim))
