"""Matrix products of NumPy arrays, in one call."""

import math
from typing import Any

import numpy as np

from ._device import Device, DeviceLike, get_device
from ._errors import ArgumentError
from ._ffi import ffi, lib
from ._host import HostArray, pointer
from ._recycled import empty
from ._status import check
from ._tensor import Tensor
from ._tensor_types import as_dtype, dtype_code


def _describe(x: HostArray) -> tuple[tuple[Any, ...], HostArray]:
    """The fields of an `emc_matrices`, and the array that they point into, which is a copy only if it must be."""
    stack = x.reshape(-1, *x.shape[-2:])
    count, rows, columns = stack.shape
    for column_major, view in enumerate((stack, stack.swapaxes(1, 2))):
        _, lines, length = view.shape
        pitch = view.strides[1] if lines > 1 else view.strides[0] if count > 1 else length * x.itemsize
        is_even = (length == 1 or view.strides[2] == x.itemsize) and (count == 1 or view.strides[0] == lines * pitch)
        if is_even and pitch >= length * x.itemsize and pitch % x.itemsize == 0:
            data = ffi.cast("void *", stack.ctypes.data)
            return (data, rows, columns, bool(column_major), pitch // x.itemsize, count), stack
    return _describe(np.ascontiguousarray(stack))


def _multiply(device: Device, a: HostArray, b: HostArray, result: HostArray) -> None:
    """All three have the same number of axes."""
    if any(math.prod(x.shape[:-2]) > 1 and x.shape[:-2] != result.shape[:-2] for x in (a, b)):
        # C broadcasts only a single matrix.
        for at in range(len(result)):
            _multiply(device, a[at % len(a)], b[at % len(b)], result[at])
        return
    (first, _a_memory), (second, _b_memory) = _describe(a), _describe(b)
    check(
        lib.emc_device_matmul(device._handle, dtype_code(result.dtype), first, second, pointer(result), result.nbytes)
    )


def _overlaps(out: HostArray, *operands: HostArray) -> bool:
    return any(np.may_share_memory(out, operand) for operand in operands)


def matmul(a: Any, b: Any, /, out: HostArray | None = None, *, device: DeviceLike = None) -> HostArray:
    """`numpy.matmul` on a device, from and to the host's memory. The arrays may be larger than the device."""
    if any(isinstance(value, Tensor) for value in (a, b, out)):
        raise ArgumentError("emcompute.matmul takes arrays on the host; multiply tensors with @")
    a, b = np.asarray(a), np.asarray(b)
    dtype, refusal = as_dtype(np.result_type(a, b)), f"cannot multiply the shapes {a.shape} and {b.shape}"
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    if left.ndim == 0 or right.ndim == 0 or left.shape[-1] != right.shape[-2]:
        raise ArgumentError(f"{refusal}: they need an inner axis of one size")
    try:
        batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    except ValueError:
        raise ArgumentError(f"{refusal}: the axes before the last two do not broadcast together") from None
    shape = (*batch, *a.shape[-2:-1], *b.shape[1:][-1:])
    if out is not None and not (isinstance(out, np.ndarray) and out.shape == shape and out.flags.writeable):
        raise ArgumentError(f"`out` must be a writable NumPy array of shape {shape}")
    if out is not None and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise ArgumentError(f"`out` holds {out.dtype}, which cannot take a product of {dtype}")
    if out is not None and out.dtype == dtype and out.flags.c_contiguous and not _overlaps(out, a, b):
        result = out
    else:
        result = empty(shape, dtype)
    if a.size and b.size:
        left, right = (x.astype(dtype, copy=False)[(None,) * (len(batch) + 2 - x.ndim)] for x in (left, right))
        _multiply(get_device(device), left, right, result.reshape(*batch, left.shape[-2], right.shape[-1]))
    else:
        result.fill(0)
    if out is None or out is result:
        return result
    out[...] = result
    return out
