"""Discrete Fourier transforms of any length, as in `numpy.fft`."""

from typing import Any

from numpy.typing import DTypeLike

from .. import numpy as xp
from .._device import DeviceLike
from .._errors import ArgumentError
from .._ffi import lib
from .._fourier import Norm, Options, Sizes, single_length
from .._tensor import ArrayLike, Tensor, as_tensor, make
from .._tensor_types import as_dtype, find_device, integer, integers, normalize_axis
from ._results import deliver

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]


def _transform(kind: int, x: ArrayLike, s: Sizes, axes: Sizes, norm: Norm, out: Any) -> Tensor:
    t = as_tensor(x)
    options = Options(t.shape, s, axes, norm)
    return deliver(make(lib.emc_tensor_fft, t, t._handle, kind, options.desc), out)


def fft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Any = None) -> Tensor:
    """The discrete Fourier transform along an axis, which is first cut or padded with zeros to `n` elements."""
    return _transform(lib.EMC_FFT_KIND_FORWARD, x, single_length(n), (axis,), norm, out)


def ifft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Any = None) -> Tensor:
    """The inverse of `fft`."""
    return _transform(lib.EMC_FFT_KIND_INVERSE, x, single_length(n), (axis,), norm, out)


def rfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Any = None) -> Tensor:
    """The first `n // 2 + 1` elements of the transform of real numbers. The rest are their conjugates."""
    return _transform(lib.EMC_FFT_KIND_REAL_FORWARD, x, single_length(n), (axis,), norm, out)


def irfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Any = None) -> Tensor:
    """The inverse of `rfft`: `n` real numbers, by default `2 * (m - 1)` from `m` complex ones."""
    return _transform(lib.EMC_FFT_KIND_REAL_INVERSE, x, single_length(n), (axis,), norm, out)


def hfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Any = None) -> Tensor:
    """The real transform of a signal with Hermitian symmetry, from that signal's first half."""
    return _transform(lib.EMC_FFT_KIND_HERMITIAN_FORWARD, x, single_length(n), (axis,), norm, out)


def ihfft(x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Any = None) -> Tensor:
    """The inverse of `hfft`."""
    return _transform(lib.EMC_FFT_KIND_HERMITIAN_INVERSE, x, single_length(n), (axis,), norm, out)


def fftn(x: ArrayLike, /, s: Sizes = None, axes: Sizes = None, norm: Norm = "backward", out: Any = None) -> Tensor:
    """`fft` along several axes, by default all, with a length in `s` for each."""
    return _transform(lib.EMC_FFT_KIND_FORWARD, x, s, axes, norm, out)


def ifftn(x: ArrayLike, /, s: Sizes = None, axes: Sizes = None, norm: Norm = "backward", out: Any = None) -> Tensor:
    """The inverse of `fftn`."""
    return _transform(lib.EMC_FFT_KIND_INVERSE, x, s, axes, norm, out)


def rfftn(x: ArrayLike, /, s: Sizes = None, axes: Sizes = None, norm: Norm = "backward", out: Any = None) -> Tensor:
    """`rfft` along the last of the axes, and `fft` along the others."""
    return _transform(lib.EMC_FFT_KIND_REAL_FORWARD, x, s, axes, norm, out)


def irfftn(x: ArrayLike, /, s: Sizes = None, axes: Sizes = None, norm: Norm = "backward", out: Any = None) -> Tensor:
    """The inverse of `rfftn`."""
    return _transform(lib.EMC_FFT_KIND_REAL_INVERSE, x, s, axes, norm, out)


def fft2(x: ArrayLike, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm = "backward", out: Any = None) -> Tensor:
    """`fftn`, by default along the last two axes."""
    return _transform(lib.EMC_FFT_KIND_FORWARD, x, s, axes, norm, out)


def ifft2(x: ArrayLike, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm = "backward", out: Any = None) -> Tensor:
    """The inverse of `fft2`."""
    return _transform(lib.EMC_FFT_KIND_INVERSE, x, s, axes, norm, out)


def rfft2(x: ArrayLike, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm = "backward", out: Any = None) -> Tensor:
    """`rfftn`, by default along the last two axes."""
    return _transform(lib.EMC_FFT_KIND_REAL_FORWARD, x, s, axes, norm, out)


def irfft2(
    x: ArrayLike, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm = "backward", out: Any = None
) -> Tensor:
    """The inverse of `rfft2`."""
    return _transform(lib.EMC_FFT_KIND_REAL_INVERSE, x, s, axes, norm, out)


def _frequencies(n: int, d: float, is_half: bool, dtype: DTypeLike | None, device: DeviceLike) -> Tensor:
    n, device = integer(n, "`n`"), find_device(device)
    dtype = as_dtype(float if dtype is None else dtype, device)
    if n < 1 or dtype.kind != "f":
        raise ArgumentError(f"frequencies need a length of at least 1 and a float type, not {n} and {dtype}")
    cycles = xp.arange(n // 2 + 1 if is_half else n, device=device)
    if not is_half:
        cycles = xp.where(cycles < (n + 1) // 2, cycles, cycles - n)
    return xp.astype(xp.astype(cycles, float) * (1.0 / (n * d)), dtype, copy=False)


def fftfreq(n: int, /, d: float = 1.0, device: DeviceLike = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """The frequency of each element of `fft`'s result, for `n` samples that are `d` apart."""
    return _frequencies(n, d, False, dtype, device)


def rfftfreq(n: int, /, d: float = 1.0, device: DeviceLike = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """The frequency of each element of `rfft`'s result, for `n` samples that are `d` apart."""
    return _frequencies(n, d, True, dtype, device)


def _shift(x: ArrayLike, axes: Sizes, direction: int) -> Tensor:
    t = as_tensor(x)
    given = range(t.ndim) if axes is None else integers(axes, "an axis")
    positions = tuple(normalize_axis(axis, t.ndim) for axis in given)
    return xp.roll(t, tuple(direction * (t.shape[axis] // 2) for axis in positions), axis=positions)


def fftshift(x: ArrayLike, /, axes: Sizes = None) -> Tensor:
    """Moves the zero frequency to the middle of some axes, by default all."""
    return _shift(x, axes, 1)


def ifftshift(x: ArrayLike, /, axes: Sizes = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shift(x, axes, -1)
