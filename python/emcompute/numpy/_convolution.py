"""Convolution, correlation and window functions."""

import math
from typing import Any, Literal, TypeAlias

from numpy.typing import DTypeLike

from .. import numpy as xp
from .._device import DeviceLike
from .._errors import ArgumentError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, as_tensors, make
from .._tensor_types import as_dtype, find_device, integer

__all__ = ["blackman", "convolve", "convolve2d", "correlate", "correlate2d", "hamming", "hanning"]

Mode: TypeAlias = Literal["full", "same", "valid"]

_MODES = {"full": lib.EMC_CONVOLVE_MODE_FULL, "same": lib.EMC_CONVOLVE_MODE_SAME, "valid": lib.EMC_CONVOLVE_MODE_VALID}


def _combine(function: Any, ndim: int, first: ArrayLike, second: ArrayLike, mode: Mode) -> Tensor:
    if not isinstance(mode, str) or mode not in _MODES:
        raise ArgumentError(f"`mode` must be 'full', 'same' or 'valid', not {mode!r}")
    a, b = (t[None] if ndim == 1 and not t.ndim else t for t in as_tensors(first, second))
    if (a.ndim, b.ndim) != (ndim, ndim):
        raise ArgumentError(f"the operands must be {ndim}-dimensional, but have the shapes {a.shape} and {b.shape}")
    return make(function, a, a._handle, b._handle, _MODES[mode])


def convolve(a: ArrayLike, v: ArrayLike, mode: Mode = "full") -> Tensor:
    """The convolution of two vectors. Integers are exact, and a NaN reaches only the outputs that it is a term of."""
    return _combine(lib.emc_tensor_convolve, 1, a, v, mode)


def correlate(a: ArrayLike, v: ArrayLike, mode: Mode = "valid") -> Tensor:
    """The convolution of `a` with `v` reversed and conjugated."""
    return _combine(lib.emc_tensor_correlate, 1, a, v, mode)


def convolve2d(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full") -> Tensor:
    """The convolution of two matrices, as SciPy's with zeros round them. The mode "same" gives the shape of `in1`."""
    return _combine(lib.emc_tensor_convolve, 2, in1, in2, mode)


def correlate2d(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full") -> Tensor:
    """The convolution of `in1` with `in2` reversed and conjugated, as SciPy's."""
    return _combine(lib.emc_tensor_correlate, 2, in1, in2, mode)


def _cosine_window(count: int, weights: tuple[float, ...], dtype: DTypeLike | None, device: DeviceLike) -> Tensor:
    count, device = integer(count, "a window's length"), find_device(device)
    dtype = as_dtype(float if dtype is None else dtype, device)
    if dtype.kind != "f":
        raise ArgumentError(f"a window holds floats, not {dtype}")
    if count <= 1:
        return xp.ones(max(count, 0), dtype=dtype, device=device)
    angles = xp.arange(1 - count, count, 2, dtype=float, device=device) * (math.pi / (count - 1))
    window: Tensor = weights[0] + weights[1] * xp.cos(angles)
    for multiple, weight in enumerate(weights[2:], 2):
        window = window + weight * xp.cos(multiple * angles)
    window = xp.astype(window, dtype, copy=False)
    # A window usually multiplies many rows, and each would compute its cosines again.
    xp.evaluate(window)
    return window


def hanning(M: int, *, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """Hann's window of `M` points."""
    return _cosine_window(M, (0.5, 0.5), dtype, device)


def hamming(M: int, *, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """Hamming's window of `M` points."""
    return _cosine_window(M, (0.54, 0.46), dtype, device)


def blackman(M: int, *, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """Blackman's window of `M` points."""
    return _cosine_window(M, (0.42, 0.5, 0.08), dtype, device)
