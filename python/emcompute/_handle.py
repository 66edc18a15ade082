"""Ownership of C handles."""

from functools import cache
from typing import Any, NoReturn, TypeVar

from ._errors import ArgumentError
from ._ffi import CData, ffi, lib

_Self = TypeVar("_Self", bound="Resource")


@cache
def _c_class(kind: str) -> tuple[CData, CData]:
    return ffi.typeof(f"emc_{kind} *"), getattr(lib, f"emc_{kind}_destroy")


class Resource:
    """Owns a C object, which is given back by `close()`, at the end of a `with` block or on collection."""

    _handle: CData
    _owner: CData
    _closed = False
    # Keeps its device's handle valid, since a kernel, a buffer or an array may need that after the Device is closed.
    _device_owner: CData = None

    def _own(self, kind: str) -> CData:
        """Takes charge of a zero handle of type `emc_<kind>`, and gives the pointer that `_create` is to fill.

        Owning comes first, so that no exception can fall between the two. The destructor is the C function itself,
        as Python drops a KeyboardInterrupt that arrives in `__del__`.
        """
        pointer_type, destroy = _c_class(kind)
        pointer = ffi.new(pointer_type)
        self._handle = handle = pointer[0]
        self._owner = ffi.gc(handle, destroy)
        return pointer

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return self._closed

    def close(self) -> None:
        """Gives the object back now. Work that is under way still completes."""
        self._closed = True
        ffi.release(self._owner)
        self._device_owner = None

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        refuse_pickling(self)

    def _repr(self, details: str) -> str:
        return f"<{'closed ' if self.closed else ''}emcompute.{type(self).__name__} {details}>"


def refuse_pickling(value: object) -> NoReturn:
    raise ArgumentError(f"an emcompute.{type(value).__name__} belongs to its process, and cannot be pickled or copied")
