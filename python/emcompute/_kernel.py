"""Compiled kernels."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np

from . import _source
from ._device import Device, DeviceLike, DeviceOptions, get_device, shared_device
from ._dtypes import DType
from ._errors import ArgumentError, HandleError, ShaderError
from ._event import Event
from ._ffi import c_string, descriptor, ffi, from_c_string, lib, unsigned
from ._handle import Resource
from ._launch import Grid, Launch, prepare
from ._reflection import Binding, Parameter, Parameters, read_bindings
from ._status import check, describe

_launch = lib.emc_kernel_launch
_COMPILED_ATTRIBUTES = {"_handle", "_idle", "_parameters", "bindings", "device", "workgroup_size"}
# How many lists of argument names a kernel keeps the C structs for.
_MOST_IDLE = 16


def _constant(name: object, value: Any) -> float:
    if not isinstance(value, (Real, np.bool_)):
        raise ArgumentError(f"the constant `{name}` must be a number, not {type(value).__name__}")
    if isinstance(value, (int, np.integer)) and abs(int(value)) > 2**53:
        raise ArgumentError(f"the constant `{name}` is {value}; integers past 2**53 need a uniform")
    return float(value)


class Kernel(Resource):
    """One entry point of a WGSL or SPIR-V module, compiled for a device.

    `source` is the WGSL, or the `Path` of a file that holds it, or SPIR-V: bytes, or the `Path` of a `.spv` file.
    `entry` may be left out if there is only one.
    `constants` sets `override` declarations, by name or `@id`. With `checked`, a launch that indexes out of range or
    divides an integer by zero raises `KernelFaultError`. `#include "..."` finds the files beside a `Path`, and
    the WGSL that `includes` gives by name. Messages call the source `name`. A kernel pickles with all that it includes.
    """

    def __init__(
        self,
        source: str | bytes | os.PathLike[str],
        entry: str | None = None,
        constants: Mapping[str, float] | Mapping[str | int, float] | None = None,
        device: DeviceLike = None,
        *,
        checked: bool = False,
        name: str | None = None,
        includes: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(constants, Mapping | None):
            raise ArgumentError(f"`constants` must map names to numbers, and is a {type(constants).__name__}")
        self.source: str | bytes
        self._joined: str | bytes
        path = None
        if (spirv := _source.read_spirv(source)) is None:
            text, path = _source.read(cast("str | os.PathLike[str]", source))
            # It holds all that the source includes, so copies and pickles need no file.
            self.source, self._joined, self._name = text, _source.join(text, path, name, includes), None
        elif includes:
            raise ArgumentError("`includes` is for WGSL, and the source is SPIR-V")
        else:
            self.source = self._joined = spirv
            self._name = name or (os.fspath(source) if isinstance(source, os.PathLike) else None)
        self.constants = MappingProxyType({str(key): _constant(key, value) for key, value in (constants or {}).items()})
        self.checked = bool(checked)
        try:
            self._compile(entry, get_device(device))
        except ShaderError as error:
            if not path and isinstance(self.source, str) and self.source.endswith((".wgsl", ".spv")):
                raise ShaderError(f"{error}\nnote: a str is the WGSL itself; to read a file, pass a Path") from None
            if path and not re.match(rf"{re.escape(name or str(path))}:|.*:\d+:\d+: ", str(error)):
                raise ShaderError(f"{name or path}: {error}") from None
            raise

    def _compile(self, entry: str | None, device: Device) -> None:
        self.device, self._device_owner, self._device_options = device, device._find_owner(), device._options
        source = _source.fields(self._joined, self._name)
        c_entry = ffi.NULL if entry is None else c_string(entry, "`entry`")
        pairs = [(c_string(name, "a constant's name"), value) for name, value in self.constants.items()]
        c_constants = ffi.new("emc_constant[]", pairs)
        desc = descriptor(
            "emc_kernel_desc", entry_point=c_entry, constants=c_constants, constant_count=len(pairs), **source
        )
        desc.checked = self.checked
        check(lib.emc_kernel_create(device._handle, desc, self._own("kernel")))

        info = describe("emc_kernel_info", lib.emc_kernel_get_info, self._handle)
        self.entry = from_c_string(info.entry_point)
        self.workgroup_size: tuple[int, int, int] = tuple(info.workgroup_size)
        self.bindings: Mapping[str, Binding] = MappingProxyType(read_bindings(self._handle, info.binding_count))
        self._parameters = Parameters({name: Parameter(found, device) for name, found in self.bindings.items()})
        self._idle: dict[tuple[str, ...], Launch] = {}

    def __call__(self, grid: Grid, /, *unnamed: NoReturn, **arguments: object) -> None:
        """Runs the kernel over `grid`, with an argument for each binding, and leaves the results in them.

        With buffers and small read-only values alone, it returns before the work is done.
        """
        if unnamed:
            named = "".join(f", {name}=..." for name, binding in self.bindings.items() if binding.used)
            raise ArgumentError(f"a kernel takes its bindings by name: kernel(grid{named})")
        idle, names = self._idle, tuple(arguments)
        # Taken out, so that no other thread fills it meanwhile.
        launch = idle.pop(names, None)
        if launch is None:
            launch = Launch(self._parameters, names)
            if len(idle) >= _MOST_IDLE:
                idle.clear()
        try:
            launch.fill(grid, arguments)
            check(_launch(self._handle, launch.desc))
            if launch.has_stand_ins:
                launch.finish()
        finally:
            launch.clear()
            idle[names] = launch

    def launch_async(self, grid: Grid, /, **arguments: object) -> Event:
        """Like a call, but returns at once. Until the event finishes, change no argument and read no result."""
        launch = prepare(self._parameters, grid, arguments)
        for name, target, given in launch.outputs:
            if not isinstance(given, np.ndarray):
                raise ArgumentError(f"launch_async stores to the texture `{name}` only if it is an emcompute.Array")
            if target is not given:
                raise ArgumentError(f"launch_async writes `{name}` in place, so it must be contiguous and in C order")
        return Event(self.device, launch, lib.emc_kernel_launch_async, self._handle, launch.desc)

    def bind(self, grid: Grid, /, **arguments: object) -> "BoundKernel":
        """Describes a launch without running it, as a job's `encode` must."""
        return BoundKernel(self, grid, arguments)

    def dtype(self, name: str, length: int | None = None) -> DType:
        """The dtype of a binding's elements if it is an array, and otherwise of the binding itself.

        For a struct that ends in a runtime-sized array, `length` gives the whole struct with that many elements.
        """
        type = self._parameters[name].type
        has_header = bool(type.members) and type.is_runtime_sized
        if length is not None:
            if not has_header:
                raise ArgumentError(f"`{name}` is {type.name}, whose dtype takes no length")
            return type.dtype(unsigned(length, "`length`", 31))
        if has_header:
            type = type.members[-1].type
        return type.element_dtype if type.kind == "array" else type.dtype()

    def close(self) -> None:
        """Frees it once the work that uses it is done."""
        if "_owner" in vars(self):
            super().close()
        self._closed = True

    def _recipe(self) -> tuple[Any, ...]:
        return (
            self.source,
            self.entry,
            dict(self.constants),
            self.checked,
            self._device_options,
            self._joined,
            self._name,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, self._recipe()

    def _compiled_for(self, device: Device) -> "Kernel":
        kernel = _unpickle(*self._recipe())
        kernel._compile(self.entry, device)
        return kernel

    def __copy__(self) -> "Kernel":
        # One that has not been compiled here may be in a process with no GPU.
        return self._compiled_for(self.device) if "_owner" in vars(self) else _unpickle(*self._recipe())

    def __deepcopy__(self, memo: object) -> "Kernel":
        return self.__copy__()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in _COMPILED_ATTRIBUTES:
                raise AttributeError(f"'Kernel' object has no attribute {name!r}")
            if self._closed:
                raise HandleError("the Kernel is closed")
            compiled = self._compiled_for(shared_device(self._device_options))
            # Of threads that get here together, all take the first one's.
            vars(self).update(vars(vars(self).setdefault("_compiled", compiled)))
            return vars(self)[name]

    def __repr__(self) -> str:
        if "bindings" not in vars(self):
            return self._repr(f"{self.entry}, not compiled here yet")
        used = (f"{binding.name}: {binding.type.name}" for binding in self.bindings.values() if binding.used)
        return self._repr(f"{self.entry}({', '.join(used)})")


def _unpickle(
    source: str | bytes,
    entry: str,
    constants: dict[str, float],
    checked: bool,
    options: DeviceOptions | None,
    joined: str | bytes | None = None,
    name: str | None = None,
) -> Kernel:
    """Compiling waits for first use, since a process that only passes a kernel on, as a scheduler does, has no GPU."""
    kernel = Kernel.__new__(Kernel)
    kernel.source, kernel.entry, kernel.constants = source, entry, MappingProxyType(constants)
    kernel.checked, kernel._device_options, kernel._joined = checked, options, joined or source
    kernel._name = name
    return kernel


@dataclass(frozen=True, eq=False)
class BoundKernel:
    """A kernel with its grid and arguments, from `Kernel.bind`."""

    kernel: Kernel
    grid: Grid
    arguments: Mapping[str, object]
