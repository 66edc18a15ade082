"""What buffers and arrays have in common: typed, shaped contents on a device, and transfers of them."""

from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ._arguments import Argument
from ._device import Device
from ._dtypes import DType, Shape
from ._errors import ArgumentError, LayoutError
from ._event import Event
from ._ffi import CData
from ._handle import Resource
from ._host import HostArray, as_array, contiguous, converted, pointer
from ._operators import NoOperators
from ._status import check

_Self = TypeVar("_Self", bound="Resident")


class Resident(Resource, Argument, NoOperators):
    """The base of `Buffer` and `Array`."""

    device: Device
    _shape: Shape
    _dtype: DType
    _nbytes: int
    # The one that owns the memory, if this is a part of it.
    _base: "Resident | None" = None
    # Functions of the library that take `_transfer_arguments`.
    _c_read: CData
    _c_read_async: CData
    _c_write_async: CData

    def _transfer_arguments(self, data: CData) -> tuple[object, ...]:
        """What the library takes to move all of the contents to or from `data`."""
        raise NotImplementedError

    def _assign(self, value: object) -> None:
        """Does `self[...] = value`."""
        raise NotImplementedError

    def copy(self: _Self) -> _Self:
        raise NotImplementedError

    @property
    def shape(self) -> Shape:
        """The shape of `numpy()`."""
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def nbytes(self) -> int:
        return self._nbytes

    @property
    def closed(self) -> bool:
        return self._closed if self._base is None else self._base.closed

    def close(self) -> None:
        """Frees the memory once the work that uses it is done, and ends its views. On a view it does nothing."""
        if self._base is None:
            super().close()

    def _check_like(self, other: "HostArray | Resident", what: str) -> None:
        if (other.dtype, other.shape) != (self._dtype, self._shape):
            raise LayoutError(f"{what} is {other.dtype} of shape {other.shape}, which does not match {self!r}")

    def _target(self, out: object) -> HostArray:
        target = as_array(out, "`out`", writable=True)
        self._check_like(target, "`out`")
        return target

    def _source(self, array: HostArray) -> CData:
        if array.shape != self._shape:
            try:
                array = np.broadcast_to(array, self._shape)
            except ValueError:
                raise LayoutError(f"data of shape {array.shape} does not broadcast to {self!r}") from None
        return pointer(contiguous(array))

    def numpy(self, out: object = None) -> HostArray:
        """The contents, once earlier work is done: in a new NumPy array, or in `out`."""
        target = None if out is None else self._target(out)
        given = target if target is not None and target.flags.c_contiguous else np.empty(self._shape, self._dtype)
        check(self._c_read(*self._transfer_arguments(pointer(given))))
        if target is None or target is given:
            return given
        target[...] = given
        return target

    def read_async(self, out: object) -> Event:
        """Starts to copy the contents to `out`, which must not be used until the event has finished."""
        target = self._target(out)
        if not target.flags.c_contiguous:
            raise ArgumentError("read_async writes `out` in place, so it must be contiguous and in C order")
        data = pointer(target)
        return Event(self.device, data, self._c_read_async, *self._transfer_arguments(data))

    def write_async(self, data: object) -> Event:
        """Starts to overwrite the contents with `data`, which must not change until the event has finished."""
        source = self._source(converted(data, self._dtype, "the data"))
        return Event(self.device, source, self._c_write_async, *self._transfer_arguments(source))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ArgumentError(f"{self!r} is on a device, so a NumPy array of it is always a copy")
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        # As in NumPy, only a single element is true or false.
        if self._nbytes != self._dtype.itemsize:
            raise ArgumentError(f"{self!r} is neither true nor false; ask .numpy().any(), .numpy().all() or .nbytes")
        return bool(self.numpy())

    def __contains__(self, value: object) -> bool:
        # Python would compare it with each row, and never find it.
        return value in self.numpy()

    def __copy__(self: _Self) -> _Self:
        return self.copy()

    def __deepcopy__(self: _Self, memo: object) -> _Self:
        return self.copy()
