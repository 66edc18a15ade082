"""Listing, opening and waiting for devices."""

import dataclasses
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, SupportsIndex, TypeAlias, TypeVar

import numpy as np

from . import _recycled
from ._callbacks import follow_log_level
from ._chain_recipe import find_recipe
from ._errors import ArgumentError, HandleError, UnsupportedError
from ._event import Event, reap, wait_for_all
from ._ffi import CData, choose, descriptor, enum_name, ffi, from_c_string, lib, unsigned
from ._handle import Resource
from ._status import check, describe

Backend: TypeAlias = Literal["vulkan", "opengl", "metal", "direct_x12"]
_BACKENDS = {
    None: lib.all,
    "vulkan": lib.vulkan,
    "opengl": lib.opengl,
    "metal": lib.metal,
    "direct_x12": lib.direct_x12,
}

_Record = TypeVar("_Record", "KernelCounts", "Limits", "MemoryUse")


@dataclass(frozen=True)
class Limits:
    """The limits of a device. There is none on the size of a grid."""

    buffer_bytes: int
    storage_binding_bytes: int
    uniform_binding_bytes: int
    storage_bindings: int
    uniform_bindings: int
    workgroup_bytes: int
    workgroup_invocations: int
    workgroup_size: tuple[int, int, int]
    texture_bindings: int
    storage_texture_bindings: int
    sampler_bindings: int
    array_extent_1d: int
    array_extent_2d: int
    array_extent_3d: int
    array_layers: int


@dataclass(frozen=True)
class MemoryUse:
    """The memory that a device holds: on the device, and on the host for transfers."""

    device_bytes: int
    staging_bytes: int


@dataclass(frozen=True)
class KernelCounts:
    """How many kernels a device has launched, and how many it has compiled, since it was opened."""

    launched: int
    compiled: int


@dataclass(frozen=True)
class MatrixShape:
    """A product `A * B + C` that cooperative matrices can compute. `A` is `m` by `k`, and `B` is `k` by `n`.

    `input` is the type of `A` and `B`, and `result` is that of `C`: "f16" or "f32".
    """

    m: int
    n: int
    k: int
    input: str
    result: str


@dataclass(frozen=True)
class DeviceInfo:
    """A description of a device. `index` is its position in `devices()`, unless the library chose it."""

    index: int | None
    name: str
    driver: str
    backend: str
    software: bool
    features: frozenset[str] = dataclasses.field(repr=False)
    limits: Limits = dataclasses.field(repr=False)
    matrix_shapes: tuple[MatrixShape, ...] = dataclasses.field(default=(), repr=False)

    def __str__(self) -> str:
        return f"{self.name} ({self.backend}{', software' if self.software else ''})"


def _read_record(record: type[_Record], struct: CData) -> _Record:
    values = (getattr(struct, field.name) for field in dataclasses.fields(record))
    plain: list[Any] = [value if isinstance(value, int) else tuple(value) for value in values]
    return record(*plain)


def _read_info(index: int | None, info: CData) -> DeviceInfo:
    return DeviceInfo(
        index,
        from_c_string(info.name),
        from_c_string(info.driver),
        enum_name("GPUComputingBackend", info.backend),
        info.software,
        frozenset(name for name in dir(info.features) if getattr(info.features, name)),
        _read_record(Limits, info.limits),
        tuple(
            MatrixShape(
                each.m, each.n, each.k, *(enum_name("emc_scalar", scalar) for scalar in (each.input, each.result))
            )
            for each in info.matrix_shapes[0 : info.matrix_shape_count]
        ),
    )


def devices() -> list[DeviceInfo]:
    """Every device that can run kernels. A GPU is listed once for each backend that reaches it."""
    follow_log_level()
    count = ffi.new("uintptr_t *")
    check(lib.emc_device_count(count))
    return [_read_info(index, describe("emc_device_info", lib.emc_device_describe, index)) for index in range(count[0])]


@dataclass(frozen=True)
class DeviceOptions:
    index: int | None = None
    backend: Backend | None = None
    low_power: bool = False
    baseline: bool = False
    save_memory: bool = False
    memory_budget: int | None = None
    limits: tuple[tuple[str, Any], ...] = ()


class Device(Resource):
    """A device of your own, with its own queue and memory. Work on it runs in the order of the calls.

    `which` is an entry of `devices()` or its index. Without it, the best device of `backend` is opened, and
    `low_power` prefers an integrated GPU. `baseline` allows only what every device has, and `limits` replaces single
    fields of `Limits`. `save_memory` keeps little for reuse, and `memory_budget` caps device memory, in bytes.
    """

    _options: DeviceOptions | None
    _is_shared = False
    # Gives the handle's owner, for as long as this is open or one of its objects holds that.
    _find_owner: Callable[[], CData]
    # The types that its tensors give to Python's numbers, once they have been asked for.
    _default_dtypes: Mapping[type, np.dtype[Any]] = {}
    _cuda: int | str | None = None

    def __init__(
        self,
        which: int | DeviceInfo | None = None,
        *,
        backend: Backend | None = None,
        low_power: bool = False,
        baseline: bool = False,
        save_memory: bool = False,
        memory_budget: int | None = None,
        limits: Mapping[str, int | tuple[int, int, int]] | None = None,
    ) -> None:
        if not isinstance(limits, Mapping | None):
            raise ArgumentError(f"`limits` must map fields of Limits to numbers, and is a {type(limits).__name__}")
        # The options are a key of `_shared`, so they may hold no list.
        chosen = tuple((name, tuple(value) if np.iterable(value) else value) for name, value in (limits or {}).items())
        self._open(DeviceOptions(_index(which), backend, low_power, baseline, save_memory, memory_budget, chosen))

    def _cuda_ordinal(self) -> int | str:
        """CUDA's number for its GPU, or why the two cannot share memory."""
        if self._cuda is None:
            ordinal = ffi.new("uint32_t *")
            try:
                check(lib.emc_device_get_cuda_ordinal(self._handle, ordinal))
                self._cuda = int(ordinal[0])
            except UnsupportedError as obstacle:
                self._cuda = str(obstacle)
        return self._cuda

    def _open(self, options: DeviceOptions) -> None:
        backend = choose(_BACKENDS, options.backend, "`backend`")
        if options.index is not None and (options.backend or options.low_power):
            raise ArgumentError("`backend` and `low_power` choose a device, so they do not go with an index")
        if options.memory_budget == 0:
            raise ArgumentError("`memory_budget` is 0; pass None for no budget")
        config = ffi.new("GPUComputingConfig *")
        config.backend = backend
        config.power = lib.LowPower if options.low_power else lib.HighPerformance
        config.speed = lib.lowest_speed if options.baseline else lib.default_speed
        config.memory = lib.prefer_memory if options.save_memory else lib.prefer_performance
        desc = descriptor(
            "emc_device_desc", config=config, by_index=options.index is not None, index=options.index or 0
        )
        desc.memory_budget = unsigned(options.memory_budget or 0, "`memory_budget`")
        for name, value in options.limits:
            try:
                setattr(desc.limits, name, value)
            except (AttributeError, TypeError, OverflowError, IndexError) as error:
                raise ArgumentError(f"cannot set the limit {name} to {value!r}: {error}") from None
        self._options = options
        follow_log_level()
        handle = self._own("device")
        self._find_owner = weakref.ref(self._owner)
        check(lib.emc_device_create(desc, handle))

    def _if_open(self) -> "Device":
        if self._closed:
            raise HandleError("the Device is closed")
        return self

    @property
    def info(self) -> DeviceInfo:
        """Its name, features and limits, as it was opened."""
        return self._if_open()._describe()

    def _describe(self) -> DeviceInfo:
        index = self._options.index if self._options else None
        return _read_info(index, describe("emc_device_info", lib.emc_device_get_info, self._handle))

    def memory_use(self) -> MemoryUse:
        """The memory that it holds now."""
        memory = ffi.new("emc_memory_use *")
        check(lib.emc_device_get_memory_use(self._if_open()._handle, memory))
        return _read_record(MemoryUse, memory)

    def kernel_counts(self) -> KernelCounts:
        """The kernels that it has launched and compiled so far, which shows how well tensors' steps are fused."""
        counts = ffi.new("emc_kernel_counts *")
        check(lib.emc_device_get_kernel_counts(self._if_open()._handle, counts))
        return _read_record(KernelCounts, counts)

    def wait(self) -> None:
        """Waits for all work so far, and raises any failure of it that has not been raised yet."""
        wait_for_all(self._if_open()._handle)

    def event(self, *, timed: bool = False) -> Event:
        """An event that finishes when all work so far has. A `timed` one reads the device's clock, for `since`."""
        create = lib.emc_event_create_timed if timed else lib.emc_event_create
        return Event(self._if_open(), None, create, self._handle)

    def close(self) -> None:
        """Gives up the device, which closes once its kernels and buffers are gone. A shared one stays open."""
        if not self._is_shared:
            self._closed, self._owner = True, None
            reap()

    # It stands for hardware. A copy of an object that holds it, and its kernels, must stay on one device.
    def __copy__(self) -> "Device":
        return self

    def __deepcopy__(self, memo: object) -> "Device":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_device, (self._options,)

    def __repr__(self) -> str:
        return self._repr(f"#{self._handle.id}" if self.closed else str(self.info))


DeviceLike: TypeAlias = Device | DeviceInfo | int | None

_default = Device.__new__(Device)
_default._handle, _default._options, _default._is_shared = (ffi.new("emc_device *")[0], None, True)
_default._find_owner = lambda: None
_shared: dict[DeviceOptions | None, Device] = {None: _default}
_opening = threading.RLock()


def shared_device(options: DeviceOptions | None) -> Device:
    """The process's one device with these options, so that kernels that arrive pickled share its cache."""
    if options not in _shared:
        with _opening:
            if options is not None and options not in _shared:
                device = Device.__new__(Device)
                device._open(options)
                device._is_shared = True
                _shared[options] = device
    return _shared[options]


def _index(which: object) -> int | None:
    if isinstance(which, DeviceInfo):
        if which.index is None:
            raise ArgumentError("this DeviceInfo has no index; pass the Device itself, or an entry of devices()")
        return which.index
    if not isinstance(which, SupportsIndex | None):
        raise ArgumentError(f"a device is chosen by an entry of emcompute.devices() or its index, not by {which!r}")
    return None if which is None else unsigned(which, "the device's index")


def get_device(which: DeviceLike = None) -> Device:
    """What `device=which` means: the default device, or the process's shared device for an entry of `devices()`."""
    follow_log_level()
    if which is None:
        return _default
    return which._if_open() if isinstance(which, Device) else shared_device(DeviceOptions(_index(which)))


def trim() -> None:
    """Gives back the memory and compiled kernels that every device keeps for reuse."""
    reap()
    _recycled.spares.clear()
    find_recipe.cache_clear()
    check(lib.emc_trim())
