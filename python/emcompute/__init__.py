"""Runs WGSL kernels on any GPU, over NumPy arrays.

Compile a `Kernel`, then call it with a thread count and an array for each binding. Results land in those arrays.
"""

from . import _ffi, numpy
from ._arguments import InputOnly, OutputOnly, Raw, Scratch
from ._array import Array
from ._buffer import Buffer
from ._callbacks import set_print_callback
from ._chain import Chain, chain
from ._chain_results import ChainResults
from ._device import Device, DeviceInfo, KernelCounts, Limits, MatrixShape, MemoryUse, devices, get_device, trim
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
from ._fourier import fft
from ._job import run_job
from ._job_callbacks import Output
from ._job_report import BatchReport, JobReport
from ._kernel import BoundKernel, Kernel
from ._launch import Groups, Indirect
from ._matmul import matmul
from ._memory import Registration, pinned, register
from ._reflection import Binding
from ._sampler import Sampler
from ._sequence import Sequence
from ._source import expand_source
from ._tensor import Tensor
from ._texture_types import TextureType

__version__ = _ffi.from_c_string(_ffi.lib.emc_version())

__all__ = [
    "ArgumentError",
    "Array",
    "BatchReport",
    "Binding",
    "BoundKernel",
    "Buffer",
    "CancelledError",
    "Chain",
    "ChainResults",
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
    "JobReport",
    "Kernel",
    "KernelCounts",
    "KernelFaultError",
    "LayoutError",
    "Limits",
    "Member",
    "MatrixShape",
    "MemoryUse",
    "NoDeviceError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "Output",
    "OutputOnly",
    "PartialWriteError",
    "Raw",
    "Registration",
    "Sampler",
    "Scratch",
    "Sequence",
    "ShaderError",
    "Tensor",
    "TextureType",
    "Type",
    "UnsupportedError",
    "WaitTimeoutError",
    "chain",
    "devices",
    "expand_source",
    "fft",
    "get_device",
    "matmul",
    "numpy",
    "pinned",
    "register",
    "run_job",
    "set_print_callback",
    "trim",
]
