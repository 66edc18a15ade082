"""Describes other libraries' arrays in CUDA's memory to the library."""

from ctypes import c_int64
from typing import Any

import numpy as np

from . import _dlpack
from ._device import Device
from ._dtypes import DTYPES, DType, Shape
from ._errors import ArgumentError
from ._ffi import CData, ffi, lib
from ._status import check

_DESC, _HANDLE, _SIZES, _STRIDES = map(
    ffi.typeof, ("emc_cuda_array_desc *", "emc_cuda_array *", "uintptr_t[]", "intptr_t[]")
)
_DESC_SIZE = ffi.sizeof("emc_cuda_array_desc")
_CODES = {dtype: code for code, dtype in DTYPES.items()}
_LEGACY_STREAM = 1


def is_in_cuda(value: Any) -> bool:
    if not hasattr(value, "__dlpack_device__"):
        return hasattr(value, "__cuda_array_interface__")
    try:
        return value.__dlpack_device__()[0] in (_dlpack.CUDA, _dlpack.CUDA_MANAGED)
    except (ValueError, BufferError):
        # It is on no one device, as a sharded array is. The caller then says why it is no host array either.
        return False


class CudaArray:
    """An `emc_cuda_array`, with what keeps its memory alive. `what` names the value in messages."""

    __slots__ = ("_source", "dtype", "handle", "shape")
    dtype: DType
    shape: Shape

    def __init__(self, value: Any, device: Device, what: str) -> None:
        if isinstance(obstacle := device._cuda_ordinal(), str):
            raise ArgumentError(
                f"{what} ({type(value).__name__}) is in a device's memory, and {obstacle}; move it to the CPU first"
            )
        try:
            read = self._read_dlpack if hasattr(value, "__dlpack__") else self._read_interface
            address, strides, is_read_only = read(value)
        except (TypeError, ValueError, RuntimeError, BufferError) as error:
            raise ArgumentError(f"{what} ({type(value).__name__}) cannot be used as an array: {error}") from error
        code, shape = _CODES.get(self.dtype), self.shape
        if code is None:
            # Structs go as their bytes.
            code, shape, strides = lib.EMC_DTYPE_U8, (*shape, self.dtype.itemsize), strides and (*strides, 1)
        c_shape, c_strides = ffi.new(_SIZES, shape), ffi.new(_STRIDES, strides) if strides else ffi.NULL
        desc, handle = (
            ffi.new(_DESC, (_DESC_SIZE, address, code, is_read_only, c_shape, len(shape), c_strides)),
            ffi.new(_HANDLE),
        )
        self.handle: CData = ffi.gc(handle[0], lib.emc_cuda_array_destroy)
        check(lib.emc_cuda_array_create(device._handle, desc, handle))

    def _read_dlpack(self, value: Any) -> tuple[int, Shape | None, bool]:
        # The library waits for every stream, so any will do. A producer may still have to queue the work first.
        self._source = _dlpack.request(value, _LEGACY_STREAM)
        found, flags = _dlpack.contents(self._source)
        self.dtype, self.shape = found.dtype(), tuple(found.shape[: found.ndim])
        strides = None
        if found.strides:
            # CuPy divides a negative stride by the size of an element as if it had no sign. Wrapping undoes that.
            strides = tuple(c_int64(step * self.dtype.itemsize).value for step in found.strides[: found.ndim])
        return found.data + found.byte_offset, strides, bool(flags.value & _dlpack.READ_ONLY)

    def _read_interface(self, value: Any) -> tuple[int, Shape | None, bool]:
        self._source, interface = value, value.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise TypeError("it has a mask, which a device would ignore")
        is_struct = interface["typestr"][1] == "V" and "descr" in interface
        self.dtype = np.lib.format.descr_to_dtype(interface["descr"] if is_struct else interface["typestr"])
        self.shape = tuple(interface["shape"])
        address, is_read_only = interface["data"]
        return address, interface.get("strides"), bool(is_read_only)

    def is_mapped(self) -> bool:
        """Whether the memory is a tensor's or a buffer's, which takes no copy."""
        answer = ffi.new("bool *")
        check(lib.emc_cuda_array_is_mapped(self.handle, answer))
        return bool(answer[0])
