"""Events, and the host memory that unfinished work still needs."""

import os
import weakref
from collections import deque
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any

from ._errors import ArgumentError, WaitTimeoutError
from ._ffi import CData, ffi, keep_past_exit, lib
from ._handle import refuse_pickling
from ._status import check

if TYPE_CHECKING:
    from ._device import Device

_UNFINISHED = (lib.EMC_STATUS_TIMEOUT, lib.EMC_STATUS_INTERRUPTED, lib.EMC_STATUS_INVALID_ARGUMENT)


class _Work:
    """Outlives its event until the work is known to be over, since the library may write to `memory` until then."""

    __slots__ = ("device", "handle", "memory", "watch")
    device: int
    handle: CData
    memory: object
    watch: "_Watch | None"

    def release(self) -> None:
        _in_flight.pop(id(self), None)
        self.memory = self.watch = None

    def wait(self, nanoseconds: int) -> int:
        """The status of a wait. An interrupt can leave work that never started, and so has no handle."""
        status: int = lib.emc_event_wait(self.handle, nanoseconds) if self.handle.id else lib.EMC_STATUS_OK
        if status not in _UNFINISHED:
            self.release()
        return status


class _Watch(weakref.ref["Event"]):
    """Tells when the event of unfinished work is collected. A callback in Python would swallow Ctrl-C."""

    __slots__ = ("work",)
    work: _Work


_in_flight: dict[int, _Work] = {}
# Work whose event has been collected.
_abandoned: deque[_Watch] = deque()

keep_past_exit(_in_flight)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandoned.clear)


def reap() -> None:
    """Releases abandoned work that has finished. A failure stays with its data, and with the device's next wait."""
    is_used = ffi.new("bool *")
    while True:
        try:
            watch = _abandoned.popleft()
        except IndexError:
            return
        work = watch.work
        if (
            id(work) in _in_flight
            and work.handle.id
            and (lib.emc_event_uses_memory(work.handle, is_used) or is_used[0])
        ):
            _abandoned.appendleft(watch)
            return
        work.release()


def wait_for_all(device: CData) -> None:
    """Waits for an `emc_device`, and releases the memory of the work that this covers."""
    earlier = [work for work in _in_flight.copy().values() if work.device == device.id and work.handle.id]
    status = lib.emc_device_wait(device)
    try:
        check(status)
    finally:
        if status not in _UNFINISHED:
            for work in earlier:
                work.wait(0)


class Event:
    """Finishes when some work, and all work before it on the same device, is done. A `with` block waits at its end.

    The arrays that the work uses are kept alive until then, even if the event is dropped.
    """

    def __init__(self, device: "Device", memory: object, start: Callable[..., int], *arguments: object) -> None:
        """Not for users: events come from `Device.event()` and the methods whose names end in `_async`."""
        if _abandoned:
            reap()
        pointer = ffi.new("emc_event *")
        self._work = work = _Work()
        watch = _Watch(self, _abandoned.append)
        watch.work, work.watch, work.device, work.memory = work, watch, device._handle.id, memory
        work.handle = ffi.gc(pointer[0], lib.emc_event_destroy)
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
        if timeout is not None and not (isinstance(timeout, Real) and timeout >= 0):
            raise ArgumentError(f"`timeout` must be None or at least 0 seconds, not {timeout!r}")
        nanoseconds = lib.EMC_FOREVER if timeout is None else int(min(timeout, 1e9) * 1e9)
        check(self._work.wait(nanoseconds))

    def done(self) -> bool:
        """Whether the work has finished, without waiting. Raises its failure."""
        try:
            self.wait(0)
        except WaitTimeoutError:
            return False
        return True

    def since(self, start: "Event") -> float:
        """Waits for two timed events of one device, and gives the seconds from `start` to this one by its clock."""
        if not isinstance(start, Event):
            raise ArgumentError(f"`start` must be an Event, not {type(start).__name__}")
        start.wait()
        self.wait()
        nanoseconds = ffi.new("uint64_t *")
        check(lib.emc_event_elapsed(start._work.handle, self._work.handle, nanoseconds))
        return float(nanoseconds[0]) / 1e9

    def __enter__(self) -> "Event":
        return self

    def __exit__(self, *exception: object) -> None:
        self.wait()

    def __reduce__(self) -> tuple[Any, ...]:
        refuse_pickling(self)

    def __repr__(self) -> str:
        # Asking the library would take a failure away from the wait that should raise it.
        return f"<emcompute.Event {'not waited for' if id(self._work) in _in_flight else 'finished'}>"
