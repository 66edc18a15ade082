"""What the array API standard lets a program ask about this implementation."""

from typing import Any

from .._device import Device, DeviceLike, devices, get_device
from .._dtypes import DType
from .._ffi import ffi
from .._tensor_types import DTYPES, PYTHON_TYPES, default_dtype, find_device
from ._types import isdtype

__all__ = ["__array_api_version__", "__array_namespace_info__"]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
__array_api_version__ = API_VERSIONS[-1]


class __array_namespace_info__:
    """The devices, and the types that each has."""

    def capabilities(self) -> dict[str, Any]:
        most_axes = len(ffi.new("emc_tensor_info *").shape)
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": most_axes}

    def default_device(self) -> Device:
        return get_device()

    def devices(self) -> tuple[Device, ...]:
        """The default device, and then the shared one for each entry of `emcompute.devices()`."""
        return get_device(), *map(get_device, devices())

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """They are 64-bit where the device has such types."""
        kinds = {"real floating": float, "complex floating": complex, "integral": int, "indexing": int}
        return {name: default_dtype(kind, find_device(device)) for name, kind in kinds.items()}

    def dtypes(self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None) -> dict[str, DType]:
        """The standard's types that a device has. Every device also has `float16`."""
        return {
            dtype.name: dtype
            for dtype in DTYPES.values()
            if dtype.itemsize <= default_dtype(PYTHON_TYPES[dtype.kind], find_device(device)).itemsize
            and dtype.name != "float16"
            and (kind is None or isdtype(dtype, kind))
        }
