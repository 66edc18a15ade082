"""Typed, shaped memory on a device."""

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _export
from ._arguments import Outputs
from ._device import Device, DeviceLike, get_device
from ._dtypes import DType, Shape
from ._errors import ArgumentError, LayoutError
from ._ffi import CData, ffi, lib, unsigned
from ._host import HostArray, ShapeLike, as_layout, contiguous, converted, numpy_errors, pointer
from ._reflection import Parameter
from ._resident import Resident
from ._status import check

# The longest value that emc_buffer_fill() repeats.
_FILL_BYTES = 4096


class Buffer(Resident):
    """An array on a device, in C order. It starts as a copy of `data`, converted if `dtype` is given.

    Indexing gives a NumPy scalar for one element, and a `Buffer` that shares memory for integers and then one
    slice with no step. Anything else is read to a read-only NumPy array.
    """

    _offset = 0
    _stays_on_device = False
    _cuda_mapping: _export.Mapping
    _c_read, _c_read_async, _c_write_async = lib.emc_buffer_read, lib.emc_buffer_read_async, lib.emc_buffer_write_async

    def __init__(self, data: object, dtype: DTypeLike | None = None, device: DeviceLike = None) -> None:
        if isinstance(data, int):
            raise ArgumentError("a Buffer is made from data; for one of a given size, use Buffer.zeros(shape, dtype)")
        array = contiguous(converted(data, dtype, "the data"))
        self._create(*as_layout(array.shape, array.dtype), get_device(device), pointer(array))

    @classmethod
    def zeros(cls, shape: ShapeLike, dtype: DTypeLike = np.float32, device: DeviceLike = None) -> "Buffer":
        """A buffer of zeros."""
        buffer = cls.__new__(cls)
        buffer._create(*as_layout(shape, dtype), get_device(device), ffi.NULL)
        return buffer

    def _create(self, shape: Shape, dtype: DType, device: Device, data: CData) -> None:
        self._describe(shape, dtype, device)
        size = unsigned(self._nbytes, "a buffer's size in bytes")
        self._device_owner = device._find_owner()
        check(lib.emc_buffer_create(device._handle, data, size, self._own("buffer")))

    @classmethod
    def _zeros_like(cls, other: Resident) -> "Buffer":
        buffer = cls.__new__(cls)
        buffer._create(other._shape, other._dtype, other.device, ffi.NULL)
        return buffer

    @classmethod
    def _receive(cls, shape: Shape, dtype: DType, device: Device) -> "tuple[Buffer, CData]":
        """A buffer with no memory yet, and the `emc_buffer *` that a C call is to fill."""
        buffer = cls.__new__(cls)
        buffer._describe(shape, dtype, device)
        buffer._device_owner = device._find_owner()
        return buffer, buffer._own("buffer")

    def _describe(self, shape: Shape, dtype: DType, device: Device) -> None:
        self._shape, self._dtype, self.device = shape, dtype, device
        self._size = math.prod(shape)
        self._nbytes = self._size * dtype.itemsize

    def _view(self, shape: Shape, dtype: DType, offset: int = 0) -> "Buffer":
        view = Buffer.__new__(Buffer)
        view._describe(shape, dtype, self.device)
        view._handle, view._offset = self._handle, self._offset + offset
        view._base = self if self._base is None else self._base
        return view

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return self._size

    def _outline(self) -> HostArray:
        """An array of this shape and dtype that takes no memory, for NumPy to work out shapes on."""
        return np.broadcast_to(np.zeros((), self._dtype), self._shape)

    def reshape(self, *shape: Any) -> "Buffer":
        """A view with another shape."""
        with numpy_errors():
            return self._view(self._outline().reshape(*shape).shape, self._dtype)

    def view(self, dtype: DTypeLike) -> "Buffer":
        """A view of the same bytes as another dtype. The last axis grows or shrinks to match."""
        inner, element = as_layout((), dtype)
        unit = element.itemsize * math.prod(inner)
        if unit == self._dtype.itemsize:
            return self._view((*self._shape, *inner), element)
        row = math.prod(self._shape[-1:]) * self._dtype.itemsize
        if not unit or row % unit:
            raise LayoutError(f"the buffer's last axis has {row} bytes, which is no whole number of {np.dtype(dtype)}")
        return self._view((*self._shape[:-1], row // unit, *inner), element)

    def _transfer_arguments(self, data: CData) -> tuple[object, ...]:
        return self._handle, self._offset, data, self._nbytes

    def _copy_arguments(self, source: "Buffer") -> tuple[object, ...]:
        """What emc_buffer_copy() takes to overwrite this buffer with `source`."""
        self._check_like(source, "the source")
        return self._handle, self._offset, source._handle, source._offset, self._nbytes

    def _assign(self, value: object) -> None:
        if isinstance(value, Buffer):
            check(lib.emc_buffer_copy(*self._copy_arguments(value)))
            return
        array = converted(value, self._dtype, "the value")
        if (
            array.ndim < self.ndim
            and array.shape == self._shape[self.ndim - array.ndim :]
            and 0 < array.nbytes <= _FILL_BYTES
        ):
            check(lib.emc_buffer_fill(self._handle, self._offset, self._nbytes, array.tobytes(), array.nbytes))
        else:
            check(lib.emc_buffer_write(*self._transfer_arguments(self._source(array))))

    def fill(self, value: object) -> None:
        """Sets every element, or every row, to `value`."""
        self._assign(value)

    def copy(self) -> "Buffer":
        """A new buffer with the same contents, copied on the device."""
        if self._base is None:
            clone, handle = Buffer._receive(self._shape, self._dtype, self.device)
            check(lib.emc_buffer_clone(self._handle, handle))
        else:
            clone = Buffer._zeros_like(self)
            clone._assign(self)
        return clone

    def _rows(self, start: int, count: int) -> "Buffer":
        row = math.prod(self._shape[1:]) * self._dtype.itemsize
        return self._view((count, *self._shape[1:]), self._dtype, start * row)

    def _narrow(self, key: Any) -> "tuple[Buffer, Any]":
        """A contiguous part that holds all of `self[key]`, and the index within it, or None if it is all of it."""
        part, keys = self, list(key) if isinstance(key, tuple) else [key]
        if not all(isinstance(item, slice) or item is ... or _is_integer(item) for item in keys):
            return self, key if key is not None else (None,)
        with numpy_errors():
            self._outline()[key]
        while keys and _is_integer(keys[0]):
            row = part._rows(operator.index(keys.pop(0)) % len(part), 1)
            part = row._view(row._shape[1:], self._dtype)
        if keys and isinstance(keys[0], slice):
            rows = range(len(part))[keys[0]]
            low, high = sorted((rows[0], rows[-1])) if rows else (0, -1)
            part, keys[0] = (part._rows(low, high + 1 - low), slice(None, None, rows.step if rows.step != 1 else None))
        return part, None if all(item is ... or item == slice(None) for item in keys) else tuple(keys)

    def __getitem__(self, key: Any) -> Any:
        part, rest = self._narrow(key)
        if rest is None:
            if part.ndim:
                return part._view(part._shape, part._dtype)
            rest = ()
        host = part.numpy()
        with numpy_errors():
            result = host[rest].copy()
        if isinstance(result, np.ndarray):
            # A write to it would not reach the device.
            result.flags.writeable = False
        return result

    def __setitem__(self, key: Any, value: object) -> None:
        part, rest = self._narrow(key)
        if rest is not None:
            host = part.numpy()
            with numpy_errors():
                host[rest] = converted(value, host[rest].dtype, "the value")
            value = host
        part._assign(value)

    def __len__(self) -> int:
        if not self._shape:
            raise ArgumentError("a buffer with no dimensions has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        # One read, not one for each element.
        return iter(self.numpy()) if self.ndim == 1 else (self[row] for row in range(len(self)))

    def _map_to_cuda(self) -> _export.Mapping:
        return _export.Mapping(self, lib.emc_buffer_map_to_cuda, self._offset, None)

    __cuda_array_interface__ = property(_export.cuda_array_interface)
    __dlpack__ = _export.dlpack
    __dlpack_device__ = _export.dlpack_device

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffer, (self.numpy(), None, self.device)

    def __repr__(self) -> str:
        return self._repr(f"of {self._dtype}, shape {self._shape}")

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        if not (raw or self._dtype is parameter.plain_dtype or parameter.fits(self._dtype, self._shape)):
            raise parameter.refusal(self._dtype, self._shape, is_buffer=True)
        if role:
            arg.role = role
        # In C, a size of zero means the rest of the buffer. With no field set, it is empty host memory.
        if self._nbytes:
            arg.buffer, arg.size = self._handle, self._nbytes
            if self._offset:
                arg.offset = self._offset
        return self


def _is_integer(key: object) -> bool:
    return isinstance(key, (int, np.integer)) and not isinstance(key, bool)
