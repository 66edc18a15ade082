"""The exceptions: one for each status of the C library."""


class Error(Exception):
    """The base of every exception that the library raises."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument is unknown, missing, repeated or not allowed here."""


class HandleError(Error, ValueError):
    """An object is closed, or belongs to another device."""


class ShaderError(Error, ValueError):
    """The WGSL does not compile, or has no such entry point or constant."""


class LayoutError(Error, TypeError, ValueError):
    """The data's size, type or value does not fit what the WGSL declares."""


class NumberError(LayoutError, ArgumentError):
    """A number would change too much in the type that it is given."""


class OutOfRangeError(Error, IndexError):
    """An offset, a size or an index lies outside its object."""


class UnsupportedError(Error, ValueError):
    """The request is past a limit of the device or the library."""


class NoDeviceError(Error, RuntimeError):
    """No device can be used: no driver, no such backend, a forked child or an exiting process."""


class OutOfMemoryError(Error, MemoryError):
    """The device, or the budget set for it, has too little memory left."""


class DeviceLostError(Error, RuntimeError):
    """The device stopped working, and its objects are dead."""


class KernelFaultError(Error, RuntimeError):
    """The kernel failed while it ran."""


class PartialWriteError(Error, RuntimeError):
    """The call failed after it had begun to write results to the caller's arrays."""


class WaitTimeoutError(Error, TimeoutError):
    """The time limit passed first. The work goes on."""


class CancelledError(Error, RuntimeError):
    """A callback asked for the call to stop."""


class InternalError(Error, RuntimeError):
    """A defect in the library or the driver."""
