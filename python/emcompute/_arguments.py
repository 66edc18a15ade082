"""Turns the argument for one binding into the fields of an `emc_arg`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from ._errors import ArgumentError
from ._ffi import lib, unsigned
from ._host import HostArray, as_array, contiguous, is_untyped, pointer
from ._reflection import Parameter


class DeviceCopy(Protocol):
    def numpy(self, out: object) -> HostArray: ...


# The fields of an `emc_arg` but its name. They keep the memory that they point to alive.
Fields: TypeAlias = dict[str, Any]
# For each host array that a launch writes: the binding's name, the caller's array, and the array that the library is
# given. Where the two differ, the second is copied to the first once the launch has succeeded.
Outputs: TypeAlias = list[tuple[str, HostArray, HostArray | DeviceCopy]]

AUTO: int = lib.EMC_ROLE_AUTO
INPUT: int = lib.EMC_ROLE_INPUT
OUTPUT: int = lib.EMC_ROLE_OUTPUT

# By `Binding.kind`, for kinds that take something other than plain bytes: what lowers a value that is no `Argument`.
LOWER_BY_KIND: dict[str, Callable[[Any, Parameter, Outputs, int], Fields]] = {}

_VALUES = (float, int, dict, tuple, list, range, np.number, np.bool_, Mapping)


class Argument:
    """The base of whatever a kernel takes that is neither a host array nor a Python value."""

    def _lower(self, parameter: Parameter, outputs: Outputs, role: int, raw: bool) -> Fields:
        """Checks itself against the binding. `role` and `raw` come from the wrappers round it."""
        raise NotImplementedError


def lower(value: Any, parameter: Parameter, outputs: Outputs, role: int = AUTO, raw: bool = False) -> Fields:
    if isinstance(value, Argument):
        return value._lower(parameter, outputs, role, raw)
    if parameter.kind in LOWER_BY_KIND:
        return LOWER_BY_KIND[parameter.kind](value, parameter, outputs, role)
    stores = parameter.written and role != INPUT
    if type(value) is not np.ndarray:
        if isinstance(value, _VALUES) or is_dataclass(value):
            return _lower_value(value, parameter, stores, role)
        raw = raw or is_untyped(value)
        value = as_array(value, f"`{parameter.name}`", writable=stores)
    if raw:
        as_array(value, f"`{parameter.name}`")
    elif value.dtype is not parameter.plain_dtype and not parameter.fits(value.dtype, value.shape):
        if stores or parameter.type.kind not in ("scalar", "vector", "matrix"):
            raise parameter.refusal(value.dtype, value.shape)
        # So few numbers are converted, as a tuple of them would be.
        return _lower_value(value.tolist(), parameter, stores, role)
    if not stores:
        return {"const_data": pointer(contiguous(value)), "size": value.nbytes, "role": role}
    given = value
    if not value.flags.carray:
        as_array(value, f"`{parameter.name}`", writable=True)
        given = contiguous(value)
    outputs.append((parameter.name, value, given))
    return {"data": pointer(given), "size": value.nbytes, "role": role}


def _lower_value(value: object, parameter: Parameter, stores: bool, role: int) -> Fields:
    if stores:
        raise ArgumentError(
            f"the kernel writes to `{parameter.name}`, and results cannot go to a {type(value).__name__}; "
            "pass a NumPy array, or emcompute.InputOnly(value) to drop them"
        )
    packed = parameter.pack(value)
    return {"const_data": pointer(packed), "size": len(packed), "role": role}


def _only_role(parameter: Parameter, outer: int, role: int) -> int:
    if outer != AUTO:
        raise ArgumentError(f"`{parameter.name}` is given two roles")
    return role


@dataclass(eq=False)
class InputOnly(Argument):
    """Host data that the kernel sees, and that is not read back even if the kernel writes to it."""

    data: object

    def _lower(self, parameter: Parameter, outputs: Outputs, role: int, raw: bool) -> Fields:
        return lower(self.data, parameter, outputs, _only_role(parameter, role, INPUT), raw)


@dataclass(eq=False)
class OutputOnly(Argument):
    """A host array that is not uploaded: the kernel sees zeros, and the result is read back."""

    data: object

    def _lower(self, parameter: Parameter, outputs: Outputs, role: int, raw: bool) -> Fields:
        return lower(self.data, parameter, outputs, _only_role(parameter, role, OUTPUT), raw)


@dataclass(eq=False)
class Raw(Argument):
    """An array or a buffer as plain bytes, whose dtype is not checked: 8-bit pixels for an `array<u32>`, say."""

    data: object

    def _lower(self, parameter: Parameter, outputs: Outputs, role: int, raw: bool) -> Fields:
        return lower(self.data, parameter, outputs, role, True)


@dataclass(eq=False)
class Scratch(Argument):
    """Zeroed device memory for one launch, with `length` elements in the binding's runtime-sized array."""

    length: int | None = None

    def _lower(self, parameter: Parameter, outputs: Outputs, role: int, raw: bool) -> Fields:
        type = parameter.type
        if type.is_runtime_sized == (self.length is None):
            needs = "needs a length" if type.is_runtime_sized else "takes no length"
            raise ArgumentError(f"`{parameter.name}` is {type.name}, so its Scratch {needs}")
        size = type.size
        if self.length is not None:
            offset, array = (type.members[-1].offset, type.members[-1].type) if type.members else (0, type)
            size = offset + array.stride * unsigned(self.length, "the length of a Scratch", 32)
        return {"size": size, "role": _only_role(parameter, role, lib.EMC_ROLE_SCRATCH)}
