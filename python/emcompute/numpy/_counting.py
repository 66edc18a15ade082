"""Counts and sums by group."""

from typing import Any

import numpy as np

from .. import numpy as xp
from .._errors import ArgumentError, UnsupportedError
from .._ffi import ffi, lib
from .._host import HostArray
from .._tensor import ArrayLike, Tensor, as_tensor, as_tensors, make
from .._tensor_types import NO_TENSOR, as_shape, default_dtype

__all__ = ["bincount", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]


def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Tensor:
    """How often each number occurs, or the sum of its weights. It waits for the device, to find the largest number."""
    x, *given = as_tensors(x) if weights is None else as_tensors(x, weights)
    x = x if x.size else x.astype(np.int32)
    return make(lib.emc_tensor_bincount, x, x._handle, given[0]._handle if given else NO_TENSOR, *as_shape(minlength))


def _extremes(x: Tensor, is_needed: bool) -> HostArray:
    """A host array of the same type, with the same least and greatest value if those are needed."""
    x = x.astype(np.uint8) if x.dtype.kind == "b" else x
    if not (is_needed and x.size):
        return np.empty(0, x.dtype)
    return xp.stack((x.min(), x.max())).numpy()


def _edges(x: Tensor, bins: Any, range: Any) -> HostArray:
    """NumPy makes the edges, so that they are rounded just as its own are."""
    if isinstance(bins, str):
        raise UnsupportedError(f"bins cannot be chosen by the rule {bins!r}; give their number or their edges")
    bins = np.asarray(bins)
    return np.histogram_bin_edges(_extremes(x, range is None and not bins.ndim), bins, range)


def _to_device(edges: HostArray, like: Tensor) -> Tensor:
    """The edges keep their type if the device has it."""
    widest = default_dtype(float if edges.dtype.kind == "f" else int, like.device)
    return as_tensor(edges.astype(widest) if edges.itemsize > widest.itemsize else edges, like)


def _count(coordinates: list[Tensor], edges: list[HostArray], weights: Tensor | None, density: bool | None) -> Tensor:
    exact = [np.ascontiguousarray(along, np.float64) for along in edges]
    axes = [
        (x._handle, ffi.from_buffer("double[]", along), len(along)) for x, along in zip(coordinates, exact, strict=True)
    ]
    like = coordinates[0]
    counts = make(lib.emc_tensor_histogram, like, axes, len(axes), NO_TENSOR if weights is None else weights._handle)
    if not density:
        return counts
    scaled = counts
    for axis, along in enumerate(edges):
        widths = np.diff(along).astype(np.float64).reshape((-1,) + (1,) * (len(edges) - axis - 1))
        scaled = scaled / _to_device(widths, like)
    return scaled / counts.sum()


def histogram_bin_edges(a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None) -> Tensor:
    """The edges that `histogram` uses."""
    a = as_tensor(a)
    return _to_device(_edges(a, bins, range), a)


def histogram(
    a: ArrayLike, bins: Any = 10, range: Any = None, density: bool | None = None, weights: ArrayLike | None = None
) -> tuple[Tensor, Tensor]:
    """The count or the sum of weights in each bin, and the bins' edges.

    `bins` is their number or their edges. With a number and no `range`, it waits for the device to find the extremes.
    """
    a, *given = as_tensors(a) if weights is None else as_tensors(a, weights)
    edges = _edges(a, bins, range)
    return _count([a], [edges], given[0] if given else None, density), _to_device(edges, a)


def histogramdd(
    sample: ArrayLike, bins: Any = 10, range: Any = None, density: bool | None = None, weights: ArrayLike | None = None
) -> tuple[Tensor, list[Tensor]]:
    """A histogram of points, which are the rows of `sample`, or have their coordinates in a list of arrays."""
    if isinstance(sample, (list, tuple)) and np.ndim(sample[0]):
        coordinates = as_tensors(*sample)
    else:
        sample = as_tensor(sample)
        coordinates = list(sample.T) if sample.ndim > 1 else [sample]
    like, count = coordinates[0], len(coordinates)
    bins = list(bins) if np.iterable(bins) else [bins] * count
    ranges: Any = [None] * count if range is None else range
    if not len(bins) == len(ranges) == count:
        raise ArgumentError(
            f"the points have {count} coordinates, but there are {len(bins)} bins and {len(ranges)} ranges"
        )
    common, edges = np.result_type(*(x.dtype for x in coordinates)), []
    for x, own, limits in zip(coordinates, map(np.asarray, bins), ranges, strict=True):
        extremes = _extremes(x, limits is None and not own.ndim).astype(common)
        edges.append(np.histogramdd(extremes[:, None], [own], [limits])[1][0])
    widest = default_dtype(float, like.device)
    given = None if weights is None else as_tensor(weights, like).astype(widest)
    return _count(coordinates, edges, given, density).astype(widest), [_to_device(along, like) for along in edges]


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """A histogram of points in a plane, and its edges along x and y."""
    if hasattr(bins, "__len__") and len(bins) != 2:
        bins = [bins, bins]
    counts, (x_edges, y_edges) = histogramdd((x, y), bins, range, density, weights)
    return counts, x_edges, y_edges
