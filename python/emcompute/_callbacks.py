"""The library's ways back into Python: the log, what kernels print, and the question whether to stop.

All run while the library holds locks, and cffi would print an exception that left them. So they only take notes,
which `_status.check` acts on once the call has returned. A note is never a tuple or another container: making one can
start a garbage collection, whose destructors would call the library under its own locks.
"""

import atexit
import ctypes
import logging
import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from ._errors import ArgumentError
from ._ffi import CData, ffi, from_c_string, keep_past_exit, lib

_logger = logging.getLogger("emcompute")
_logger.addHandler(logging.NullHandler())

_LEVELS = {
    lib.EMC_LOG_LEVEL_ERROR: logging.ERROR,
    lib.EMC_LOG_LEVEL_WARN: logging.WARNING,
    lib.EMC_LOG_LEVEL_INFO: logging.INFO,
    lib.EMC_LOG_LEVEL_DEBUG: logging.DEBUG,
}

# Each is a digit for its `emc_log_level`, and then its text.
messages: deque[str] = deque()
printed: deque[str] = deque()
# What signal handlers raised inside a callback. They run on the main thread alone.
caught: deque[BaseException] = deque()

_print_target: Callable[[str], object] | None = None
_log_level = None
_may_log = not os.environ.get("EMCOMPUTE_LOG")


def _on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _catch(_kind: object, error: BaseException, _traceback: object) -> None:
    caught.append(error)


def _note_message(level: int, message: CData, _user: CData) -> None:
    messages.append(f"{level}{from_c_string(message)}")


def _note_line(line: CData, _user: CData) -> None:
    printed.append(from_c_string(line))


def _should_stop(_user: CData) -> bool:
    # Entering any Python function runs the pending signal handlers, before a `try` could begin.
    return bool(caught)


def _watch_signals(_user: CData = None) -> int:
    lib.emc_set_interrupt_callback(_interrupt_callback, ffi.NULL)
    return 0


_log_callback = ffi.callback("emc_log_callback", _note_message, onerror=_catch)
_print_callback = ffi.callback("emc_print_callback", _note_line, onerror=_catch)
_interrupt_callback = ffi.callback("emc_interrupt_callback", _should_stop, error=True, onerror=_catch)
_pending_call = ffi.callback("int(void *)", _watch_signals, onerror=_catch)


def follow_log_level() -> None:
    """Asks for debug messages only while they are wanted, since the compiler makes thousands."""
    global _log_level
    level = lib.EMC_LOG_LEVEL_DEBUG if _logger.isEnabledFor(logging.DEBUG) else lib.EMC_LOG_LEVEL_INFO
    if _may_log and level != _log_level:
        _log_level = level
        lib.emc_set_log_callback(_log_callback, level, ffi.NULL)


def set_print_callback(callback: Callable[[str], object] | None) -> None:
    """Sends each line that a kernel prints with `debugPrintf` to `callback`. `None` restores `sys.stderr`.

    It is called as a call of the library returns, at the latest one that waits for the kernel.
    """
    global _print_target
    if callback is not None and not callable(callback):
        raise ArgumentError(f"the print callback must be callable or None, not {type(callback).__name__}")
    _print_target = callback


def _drain(notes: deque[str]) -> Iterator[str]:
    # Another thread may take the last one first.
    with suppress(IndexError):
        while True:
            yield notes.popleft()


def deliver_messages() -> None:
    for line in _drain(printed):
        target = _print_target
        try:
            if target is None:
                sys.stderr.write(f"{line}\n")
            else:
                target(line)
        except Exception:
            # The call that happens to deliver the line has an outcome of its own, which must not be lost.
            with suppress(Exception):
                traceback.print_exc()
    for message in _drain(messages):
        _logger.log(_LEVELS[int(message[0])], message[1:])


def take_caught() -> BaseException | None:
    """The exception, such as KeyboardInterrupt, that a signal handler raised during this thread's call."""
    return caught.popleft() if caught and _on_main_thread() else None


def _start_child() -> None:
    messages.clear()
    printed.clear()
    caught.clear()
    # The thread that forked is now the main one.
    _watch_signals()


def _stop() -> None:
    """A thread that enters an interpreter which is shutting down is ended, with the locks that it holds."""
    global _may_log
    _may_log = False
    lib.emc_set_log_callback(ffi.NULL, 0, ffi.NULL)
    lib.emc_set_print_callback(ffi.NULL, ffi.NULL)
    lib.emc_set_interrupt_callback(ffi.NULL, ffi.NULL)
    deliver_messages()


keep_past_exit((_log_callback, _print_callback, _interrupt_callback, _pending_call))
atexit.register(_stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)
follow_log_level()
lib.emc_set_print_callback(_print_callback, ffi.NULL)
if _on_main_thread():
    _watch_signals()
else:
    # The callback is per thread, and this has the main thread set its own.
    ctypes.pythonapi.Py_AddPendingCall(ctypes.c_void_p(int(ffi.cast("uintptr_t", _pending_call))), None)
