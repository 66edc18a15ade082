"""How other libraries get a tensor or a buffer: in place on an NVIDIA GPU, and otherwise as a copy on the host."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from . import _dlpack
from ._ffi import CData, ffi, lib
from ._status import check

if TYPE_CHECKING:
    from ._buffer import Buffer
    from ._tensor import Tensor

Shareable: TypeAlias = "Buffer | Tensor"

_ADDRESS, _MAPPING = ffi.typeof("uint64_t *"), ffi.typeof("emc_cuda_mapping *")
_DEVICE_TYPES = {"vulkan": _dlpack.VULKAN, "metal": _dlpack.METAL}
_NUMPY_HAS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class Mapping:
    """Lets CUDA use some memory for as long as this lives, and describes the array there as NumPy would."""

    __slots__ = ("__array_interface__", "_owner")

    def __init__(self, source: Shareable, function: CData, offset: int, strides: tuple[int, ...] | None) -> None:
        address, handle, dtype = ffi.new(_ADDRESS), ffi.new(_MAPPING), source.dtype
        self._owner = ffi.gc(handle[0], lib.emc_cuda_mapping_destroy)
        check(function(source._handle, handle))
        check(lib.emc_cuda_mapping_get_address(handle[0], address))
        self.__array_interface__: dict[str, Any] = {
            "version": 3,
            "data": (address[0] + offset, False),
            "shape": source.shape,
            "strides": strides,
            "typestr": dtype.str,
            "descr": dtype.descr,
        }


def cuda_array_interface(self: Shareable) -> dict[str, Any]:
    """The protocol does not say when a consumer is done, so the memory stays shared while this object lives."""
    if isinstance(obstacle := self.device._cuda_ordinal(), str):
        raise AttributeError(f"there is no __cuda_array_interface__, as {obstacle}")
    self._cuda_mapping = mapping = self._map_to_cuda()
    # Every stream waits for our work, so the consumer need not.
    interface = {**mapping.__array_interface__, "stream": None}
    return interface if self.size else {**interface, "data": (0, False), "strides": None}


def dlpack_device(self: Shareable, /) -> tuple[int, int]:
    if isinstance(ordinal := self.device._cuda_ordinal(), int):
        return _dlpack.CUDA, ordinal
    info = self.device._describe()
    # DLPack has no type for OpenGL or DirectX.
    return _DEVICE_TYPES.get(info.backend, _dlpack.EXTENSION), info.index or 0


def dlpack(
    self: Shareable,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Every stream waits for our work, and so does whichever the consumer names."""
    advice = 'ask for a copy on the host, as np.from_dlpack(x, device="cpu") does'
    if dl_device is not None and dl_device[0] == _dlpack.CPU:
        if copy is False:
            raise BufferError("the data is on a device, so it reaches the host only as a copy")
        return _capsule(self.numpy(), max_version, (_dlpack.CPU, 0), is_copy=True)
    if isinstance(ordinal := self.device._cuda_ordinal(), str):
        raise BufferError(f"the memory cannot be shared through DLPack, as {ordinal}; {advice}")
    if dl_device is not None and tuple(dl_device) != (_dlpack.CUDA, ordinal):
        raise BufferError(f"the data is on CUDA's GPU {ordinal}, and not on DLPack's device {dl_device}; {advice}")
    mapping = (self.copy() if copy else self)._map_to_cuda()
    # The consumer is not known, and PyTorch aborts the process when it gets such a stride.
    if any(stride < 0 for stride in mapping.__array_interface__["strides"] or ()):
        raise BufferError("DLPack is given no reversed view, as PyTorch cannot take one; use .copy() or cupy.asarray")
    return _capsule(mapping, max_version, (_dlpack.CUDA, ordinal), is_copy=bool(copy))


def _capsule(memory: object, max_version: tuple[int, int] | None, device: tuple[int, int], is_copy: bool) -> Any:
    """NumPy makes the capsule, which keeps `memory` alive. It never reads the elements, so they can be anywhere."""
    # The array gets no name, or a debugger that showed it would read the GPU's addresses on the host.
    if max_version is None or not _NUMPY_HAS_VERSIONS:
        capsule = np.asarray(memory).__dlpack__()
    else:
        capsule = np.asarray(memory).__dlpack__(max_version=max_version)
    description, flags = _dlpack.contents(capsule)
    description.device_type, description.device_id = device
    flags.value |= _dlpack.IS_COPY * is_copy
    return capsule
