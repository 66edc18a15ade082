"""The arguments of a Fourier transform, and the transform of arrays in ordinary memory."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _recycled
from ._device import DeviceLike
from ._dtypes import Shape
from ._errors import ArgumentError
from ._ffi import CData, ffi, lib
from ._host import HostArray, as_array, contiguous, converted, pointer
from ._tensor_types import check, default_dtype, dtype_code, find_device, integers, normalize_axis

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
Sizes: TypeAlias = int | Sequence[int] | None

_NORMS = {
    None: lib.EMC_FFT_NORM_BACKWARD,
    "backward": lib.EMC_FFT_NORM_BACKWARD,
    "ortho": lib.EMC_FFT_NORM_ORTHO,
    "forward": lib.EMC_FFT_NORM_FORWARD,
}
_DESC_SIZE = ffi.sizeof("emc_fft_desc")


class Options:
    """NumPy's `s`, `axes` and `norm`, for an input of some shape."""

    def __init__(self, shape: Shape, s: Sizes, axes: Sizes, norm: Norm) -> None:
        if not isinstance(norm, str | None) or norm not in _NORMS:
            raise ArgumentError(f"`norm` must be 'backward', 'ortho' or 'forward', not {norm!r}")
        lengths = None if s is None else integers(s, "a length")
        if axes is None:
            axes = range(-len(shape if lengths is None else lengths), 0)
        self.axes = tuple(normalize_axis(axis, len(shape)) for axis in integers(axes, "an axis"))
        if lengths is not None:
            if len(lengths) != len(self.axes):
                raise ArgumentError(f"the lengths {lengths} do not match the axes {self.axes}; give one for each")
            lengths = tuple(shape[axis] if n == -1 else n for n, axis in zip(lengths, self.axes, strict=True))
            if min(lengths, default=0) < 0:
                raise ArgumentError(f"the lengths of a transform must be at least 1, unlike {lengths}")
        self.lengths = lengths
        # The descriptor does not keep its lists alive.
        self._axes = ffi.new("intptr_t[]", (*self.axes, 0))
        self._lengths = ffi.NULL if lengths is None else ffi.new("uintptr_t[]", (*lengths, 0))
        fields = _DESC_SIZE, self._axes, self._lengths, len(self.axes), _NORMS[norm]
        self.desc: CData = ffi.new("emc_fft_desc *", fields)


def single_length(n: int | None) -> Sizes:
    """NumPy's `n` as its `s`, in which -1 would stand for the whole axis."""
    if n is not None and min(integers((n,), "`n`")) < 1:
        raise ArgumentError(f"the length of a transform must be at least 1, not {n}")
    return None if n is None else (n,)


def _result_shape(shape: Shape, options: Options, real: bool, inverse: bool) -> Shape:
    extents = list(options.lengths or (shape[axis] for axis in options.axes))
    if real and extents and not inverse:
        extents[-1] = extents[-1] // 2 + 1
    elif real and extents and options.lengths is None:
        extents[-1] = max(2 * (extents[-1] - 1), 0)
    steps = list(zip(options.axes, extents, strict=True))
    # The last step along a repeated axis sets its size, and only a transform to real numbers runs in this order.
    sizes = dict(steps if real and inverse else reversed(steps))
    return tuple(sizes.get(axis, size) for axis, size in enumerate(shape))


def fft(
    x: Any,
    n: Sizes = None,
    axis: Sizes = -1,
    norm: Norm = None,
    out: Any = None,
    *,
    inverse: bool = False,
    real: bool = False,
    device: DeviceLike = None,
) -> HostArray:
    """The Fourier transform of an array in ordinary memory, as NumPy's `fft`. It may be larger than the device.

    `axis` may be several axes, or `None` for all, and `n` then has a length for each. `real` and `inverse` give `rfft`,
    `ifft` and, together, `irfft`. `out` takes the result, and may be `x` itself.
    """
    device, array = find_device(device), converted(x, None, "`x`")
    if array.dtype.kind not in "biufc":
        raise ArgumentError(f"`x` holds {array.dtype}, not numbers")
    options = Options(array.shape, n, axis, norm)
    dtype = np.promote_types(array.dtype if array.dtype.kind in "fc" else default_dtype(float, device), np.float32)
    complex_dtype = np.promote_types(dtype, np.complex64)
    array = contiguous(array.astype(complex_dtype if real and inverse else dtype, copy=False))

    shape = _result_shape(array.shape, options, real, inverse)
    result_dtype = np.finfo(dtype).dtype if real and inverse else complex_dtype

    target = None if out is None else as_array(out, "`out`", writable=True)
    if target is not None and (target.shape != shape or not np.can_cast(result_dtype, target.dtype, "same_kind")):
        raise ArgumentError(
            f"`out` is {target.dtype} of shape {target.shape}, but the result is {result_dtype} of shape {shape}"
        )
    is_direct = target is not None and target.flags.c_contiguous and target.dtype == result_dtype
    result = target if target is not None and is_direct else _recycled.empty(shape, result_dtype)
    if real:
        kind = lib.EMC_FFT_KIND_REAL_INVERSE if inverse else lib.EMC_FFT_KIND_REAL_FORWARD
    else:
        kind = lib.EMC_FFT_KIND_INVERSE if inverse else lib.EMC_FFT_KIND_FORWARD
    source = dtype_code(array.dtype), array.shape, array.ndim, pointer(array), array.nbytes
    check(lib.emc_device_fft(device._handle, kind, options.desc, *source, pointer(result), result.nbytes))
    if target is None:
        return result
    if not is_direct:
        target[...] = result
    return target
