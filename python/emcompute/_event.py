"""Events, and the host memory that unfinished work still needs."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._errors import ArgumentError, Error, WaitTimeoutError
from ._ffi import CData, ffi, keep_past_exit, lib
from ._handle import refuse_pickling
from ._status import check

_UNFINISHED = (lib.EMC_STATUS_TIMEOUT, lib.EMC_STATUS_INTERRUPTED, lib.EMC_STATUS_INVALID_ARGUMENT)


class _Work(weakref.ref["Event"]):
    """Outlives its event until the work is known to be over, since the library may write to `memory` until then."""

    __slots__ = ("device", "handle", "memory")
    device: object
    handle: CData
    memory: object

    def release(self) -> None:
        _in_flight.pop(id(self), None)
        self.memory = None


_in_flight: dict[int, _Work] = {}
# Work whose event has been collected.
_abandoned: deque[_Work] = deque()
_reaping = threading.Lock()

keep_past_exit(_in_flight)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandoned.clear)


def _reap() -> None:
    """Releases abandoned work that has finished. The library tells a failure once, so it is raised from here."""
    if not _reaping.acquire(blocking=False):
        return
    try:
        while _abandoned:
            work = _abandoned[0]
            status = lib.emc_event_wait(work.handle, 0) if id(work) in _in_flight and work.handle.id else 0
            if status in _UNFINISHED:
                return
            _abandoned.popleft().release()
            try:
                check(status)
            except Error as error:
                raise type(error)(f"earlier work, whose event was dropped, failed: {error}") from None
    finally:
        _reaping.release()


@contextmanager
def releasing_memory(device: object) -> Iterator[None]:
    """Goes round a wait for all of a device's work."""
    earlier = [work for work in _in_flight.copy().values() if work.device is device and work.handle.id]
    yield
    for work in earlier:
        work.release()


class Event:
    """Finishes when some work, and all work before it on the same device, is done. A `with` block waits at its end.

    The arrays that the work uses are kept alive until then, even if the event is dropped.
    """

    def __init__(self, device: object, memory: object, start: Callable[..., int], *arguments: object) -> None:
        """Not for users: events come from `Device.event()` and the methods whose names end in `_async`."""
        if _abandoned:
            _reap()
        pointer = ffi.new("emc_event *")
        self._work = work = _Work(self, _abandoned.append)
        work.device, work.memory, work.handle = (device, memory, ffi.gc(pointer[0], lib.emc_event_destroy))
        # Listed first, so that no exception can free the memory under work that has started.
        _in_flight[id(work)] = work
        status = start(*arguments, pointer)
        if status:
            work.release()
        check(status)

    def wait(self, timeout: float | None = None) -> None:
        """Waits for the work and raises its failure, or a `TimeoutError` after `timeout` seconds.

        After a timeout or Ctrl-C the work goes on, and still writes its results.
        """
        if timeout is not None and not timeout >= 0:
            raise ArgumentError(f"`timeout` must be None or at least 0 seconds, not {timeout}")
        nanoseconds = lib.EMC_FOREVER if timeout is None else int(min(timeout, 1e9) * 1e9)
        status = lib.emc_event_wait(self._work.handle, nanoseconds)
        if status not in _UNFINISHED:
            self._work.release()
        check(status)

    def done(self) -> bool:
        """Whether the work has finished, without waiting. Raises its failure."""
        try:
            self.wait(0)
        except WaitTimeoutError:
            return False
        return True

    def __enter__(self) -> "Event":
        return self

    def __exit__(self, *exception: object) -> None:
        self.wait()

    def __reduce__(self) -> tuple[Any, ...]:
        refuse_pickling(self)

    def __repr__(self) -> str:
        # Asking the library would take a failure away from the wait that should raise it.
        return f"<emcompute.Event {'not waited for' if id(self._work) in _in_flight else 'finished'}>"
