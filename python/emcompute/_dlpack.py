"""Reads and changes the structs in a DLPack capsule."""

import ctypes
from typing import Any

import numpy as np

from ._dtypes import DType

# DLPack's device types.
CPU, CUDA, VULKAN, METAL, EXTENSION, CUDA_MANAGED = 1, 2, 7, 8, 12, 13
READ_ONLY, IS_COPY = 1, 2
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}


class Description(ctypes.Structure):
    """`DLTensor`, which also starts the capsule of versions before 1.0."""

    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    def dtype(self) -> DType:
        if self.code not in _KINDS or self.lanes != 1:
            name = "bfloat16" if self.code == 4 else f"DLPack's type {self.code} of {self.bits} bits"
            raise TypeError(f"WGSL has nothing like {name}; convert it, or view it as integers")
        return np.dtype(f"{_KINDS[self.code]}{self.bits // 8}")


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("owner", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("description", Description),
    )


# Prototypes of our own leave those of `ctypes.pythonapi` as other libraries have set them.
_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def contents(capsule: object) -> tuple[Description, ctypes.c_uint64]:
    """The description and the flags, which are the capsule's own memory. It stays unconsumed, and so frees them."""
    name = _name(capsule)
    if name == b"dltensor":
        return Description.from_address(_pointer(capsule, name)), ctypes.c_uint64()
    address = _pointer(capsule, b"dltensor_versioned")
    return _Versioned.from_address(address).description, ctypes.c_uint64.from_address(address + _Versioned.flags.offset)


def request(producer: Any, stream: int) -> Any:
    """A producer's capsule. The standard has consumers ask again without a version, for producers that take none."""
    try:
        return producer.__dlpack__(max_version=(1, 0), stream=stream)
    except TypeError:
        return producer.__dlpack__(stream=stream)
