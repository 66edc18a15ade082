"""Runs WGSL kernels on any GPU, over NumPy arrays.

Compile a `Kernel`, then call it with a thread count and an array for each binding. Results land in those arrays.
"""

from . import _array, _chain, _ffi, _job
from ._arguments import InputOnly, OutputOnly, Raw, Scratch
from ._array import *  # noqa: F403
from ._buffer import Buffer
from ._callbacks import set_print_callback
from ._chain import *  # noqa: F403
from ._device import Device, DeviceInfo, Limits, MemoryUse, devices, get_device, trim
from ._dtypes import Member, Type
from ._errors import (
    ArgumentError,
    CancelledError,
    DeviceLostError,
    Error,
    HandleError,
    InternalError,
    KernelFaultError,
    LayoutError,
    NoDeviceError,
    OutOfMemoryError,
    OutOfRangeError,
    PartialWriteError,
    ShaderError,
    UnsupportedError,
    WaitTimeoutError,
)
from ._event import Event
from ._job import *  # noqa: F403
from ._kernel import BoundKernel, Kernel
from ._launch import Groups, Indirect
from ._memory import Registration, pinned, register
from ._reflection import Binding
from ._sequence import Sequence

__version__ = _ffi.from_c_string(_ffi.lib.emc_version())

__all__ = [
    "ArgumentError",
    "Binding",
    "BoundKernel",
    "Buffer",
    "CancelledError",
    "Device",
    "DeviceInfo",
    "DeviceLostError",
    "Error",
    "Event",
    "Groups",
    "HandleError",
    "Indirect",
    "InputOnly",
    "InternalError",
    "Kernel",
    "KernelFaultError",
    "LayoutError",
    "Limits",
    "Member",
    "MemoryUse",
    "NoDeviceError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "OutputOnly",
    "PartialWriteError",
    "Raw",
    "Registration",
    "Scratch",
    "Sequence",
    "ShaderError",
    "Type",
    "UnsupportedError",
    "WaitTimeoutError",
    "devices",
    "get_device",
    "pinned",
    "register",
    "set_print_callback",
    "trim",
]
__all__ += _array.__all__
__all__ += _chain.__all__
__all__ += _job.__all__
