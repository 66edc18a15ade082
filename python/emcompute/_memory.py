"""Host memory that devices reach without a copy."""

import math

import numpy as np
from numpy.typing import DTypeLike

from . import _registered
from ._errors import ArgumentError
from ._ffi import ffi, lib, unsigned
from ._handle import Resource
from ._host import HostArray, ShapeLike, as_array, as_layout, pointer
from ._status import check


def pinned(shape: ShapeLike, dtype: DTypeLike = np.float32) -> HostArray:
    """A zeroed NumPy array that devices reach without a copy. Its memory lasts as long as any view of it."""
    dimensions, element = as_layout(shape, dtype)
    size = unsigned(math.prod(dimensions) * element.itemsize, "an array's size in bytes", 63)
    address = ffi.new("void **")
    status = lib.emc_host_alloc(size, address)
    owner = ffi.gc(address[0], lib.emc_host_free)
    check(status)
    return np.ndarray(dimensions, element, buffer=ffi.buffer(owner, size))


class Registration(Resource):
    """Keeps an array pinned until it is closed or collected. It comes from `register`."""

    def __init__(self, array: object) -> None:
        view = as_array(array, "the array", writable=True)
        if not view.flags.forc:
            raise ArgumentError("only a contiguous array can be registered; register the one that this is a view of")
        self._nbytes = view.nbytes
        memory = pointer(view if view.flags.c_contiguous else view.T)
        status = lib.emc_host_register(memory, view.nbytes)
        if not status:
            _registered.alive[id(memory)] = memory
            self._owner = ffi.gc(memory, _registered.unregister)
        check(status)

    def __repr__(self) -> str:
        return self._repr(f"of {self._nbytes} bytes")


def register(array: object) -> Registration:
    """Pins an existing array, so that it acts like one from `pinned` for as long as the result is open.

    Pinning is slower than one copy, so it pays only for an array that is used many times.
    """
    return Registration(array)
