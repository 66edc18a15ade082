"""Turns the status of a C call into an exception."""

from collections.abc import Callable

from . import _errors
from ._callbacks import caught, deliver_messages, messages, printed, take_caught
from ._ffi import CData, descriptor, from_c_string, lib
from ._registered import refused, retry

_EXCEPTIONS: dict[int, type[_errors.Error]] = {
    lib.EMC_STATUS_INVALID_ARGUMENT: _errors.ArgumentError,
    lib.EMC_STATUS_INVALID_HANDLE: _errors.HandleError,
    lib.EMC_STATUS_SHADER: _errors.ShaderError,
    lib.EMC_STATUS_LAYOUT: _errors.LayoutError,
    lib.EMC_STATUS_OUT_OF_RANGE: _errors.OutOfRangeError,
    lib.EMC_STATUS_UNSUPPORTED: _errors.UnsupportedError,
    lib.EMC_STATUS_NO_DEVICE: _errors.NoDeviceError,
    lib.EMC_STATUS_OUT_OF_MEMORY: _errors.OutOfMemoryError,
    lib.EMC_STATUS_DEVICE_LOST: _errors.DeviceLostError,
    lib.EMC_STATUS_KERNEL_FAULT: _errors.KernelFaultError,
    lib.EMC_STATUS_PARTIAL_WRITE: _errors.PartialWriteError,
    lib.EMC_STATUS_TIMEOUT: _errors.WaitTimeoutError,
    lib.EMC_STATUS_INTERRUPTED: _errors.CancelledError,
    lib.EMC_STATUS_INTERNAL: _errors.InternalError,
}


def check(status: int) -> None:
    """Raises the failure of the call that has just returned, or the KeyboardInterrupt that came during it."""
    if not (status or messages or printed or caught or refused):
        return
    message = from_c_string(lib.emc_last_error())
    interrupt = take_caught()
    retry()
    deliver_messages()
    # An exception in a variable would form a cycle with this frame, and keep the caller's arrays and buffers alive.
    if interrupt is not None:
        # A partial write stays visible, as the cause.
        cause = None if status in (lib.EMC_STATUS_OK, lib.EMC_STATUS_INTERRUPTED) else _EXCEPTIONS[status](message)
        try:
            raise interrupt from cause
        finally:
            del interrupt
    if status:
        raise _EXCEPTIONS[status](message)


def describe(name: str, function: Callable[..., int], *arguments: object) -> CData:
    """The struct of type `name` that `function` fills through its last parameter."""
    info = descriptor(name)
    check(function(*arguments, info))
    return info
