"""Fills an `emc_arg` from the argument for one binding."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy import ndarray

from ._cuda_array import CudaArray, is_in_cuda
from ._errors import ArgumentError
from ._ffi import CData, lib, unsigned
from ._host import HostArray, as_array, contiguous, is_untyped, pointer
from ._reflection import Parameter
from ._values import MISFITS, explain


class DeviceCopy(Protocol):
    def numpy(self, out: object) -> HostArray: ...


# For each host array that a launch writes: the binding's name, the caller's array, and the array that the library is
# given. Where the two differ, the second is copied to the first once the launch has succeeded.
Outputs: TypeAlias = list[tuple[str, HostArray, HostArray | DeviceCopy]]

AUTO: int = lib.EMC_ROLE_AUTO
INPUT: int = lib.EMC_ROLE_INPUT
OUTPUT: int = lib.EMC_ROLE_OUTPUT

# By `Binding.kind`, for kinds that take something other than plain bytes: what lowers a value that is no `Argument`.
LOWER_BY_KIND: dict[str, Callable[[Any, Parameter, CData, Outputs, int], object]] = {}

_PLAIN_VALUES = frozenset((float, int, dict, tuple, list))
_VALUES = (*_PLAIN_VALUES, range, np.integer, np.floating, Mapping)
# As many as the largest matrix has.
_FEW_NUMBERS = 16


class Argument:
    """The base of whatever a kernel takes that is neither a host array nor a Python value."""

    __slots__ = ()

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        """Does what `lower` does, for itself."""
        raise NotImplementedError


def lower(
    value: Any, parameter: Parameter, arg: CData, outputs: Outputs, role: int = AUTO, raw: bool = False
) -> object:
    """Checks `value` against the binding, and sets the fields of `arg` that it needs. The others must be zero.

    The result keeps alive what `arg` points to. `role` and `raw` come from the wrappers round the value.
    """
    kind = type(value)
    if isinstance(value, Argument):
        return value._lower(parameter, arg, outputs, role, raw)
    if parameter.kind in LOWER_BY_KIND:
        return LOWER_BY_KIND[parameter.kind](value, parameter, arg, outputs, role)
    stores = parameter.written and role != INPUT
    if role:
        arg.role = role
    if kind is not ndarray:
        if kind in _PLAIN_VALUES or isinstance(value, _VALUES) or is_dataclass(value):
            return _lower_value(value, parameter, arg, stores)
        if is_in_cuda(value):
            return _lower_cuda_array(value, parameter, arg, raw)
        raw = raw or is_untyped(value)
        value = as_array(value, f"`{parameter.name}`", writable=stores)
    if raw:
        as_array(value, f"`{parameter.name}`")
    elif value.dtype is not parameter.plain_dtype:
        is_few = not stores and parameter.type.kind in ("scalar", "vector", "matrix") and value.size <= _FEW_NUMBERS
        fits = parameter.fits(value.dtype, value.shape)
        if is_few and (not fits or (value.dtype.kind in "iu" and value.dtype != parameter.type.only_scalar)):
            # So few numbers are converted, as a tuple of them would be.
            return _lower_value(value.item() if value.size == 1 else value.tolist(), parameter, arg, stores)
        if not fits:
            raise parameter.refusal(value.dtype, value.shape)
    given = value
    if not value.flags.carray:
        given = contiguous(as_array(value, f"`{parameter.name}`", writable=stores))
    arg.size = given.nbytes
    if stores:
        outputs.append((parameter.name, value, given))
        arg.data = memory = pointer(given)
    else:
        arg.const_data = memory = pointer(given)
    return memory


def _lower_cuda_array(value: object, parameter: Parameter, arg: CData, raw: bool) -> object:
    array = CudaArray(value, parameter.device, f"`{parameter.name}`")
    if not (raw or parameter.fits(array.dtype, array.shape)):
        raise parameter.refusal(array.dtype, array.shape)
    # This is what emc_cuda_array_as_argument() gives.
    arg.buffer.id = array.handle.id
    return array


def _lower_value(value: object, parameter: Parameter, arg: CData, stores: bool) -> object:
    if stores:
        raise ArgumentError(
            f"the kernel writes to `{parameter.name}`, and results cannot go to a {type(value).__name__}; "
            "pass a NumPy array, or emcompute.InputOnly(value) to drop them"
        )
    try:
        packed = parameter.packer(value)
    except MISFITS as error:
        raise explain(parameter.name, parameter.type, value, error) from None
    arg.size = len(packed)
    arg.const_data = memory = pointer(packed)
    return memory


def only_role(parameter: Parameter, outer: int, role: int) -> int:
    """`role`, unless a wrapper has already given the argument another."""
    if outer != AUTO:
        raise ArgumentError(f"`{parameter.name}` is given two roles")
    return role


@dataclass(eq=False)
class InputOnly(Argument):
    """Host data that the kernel sees, and that is not read back even if the kernel writes to it."""

    data: object

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        return lower(self.data, parameter, arg, outputs, only_role(parameter, role, INPUT), raw)


@dataclass(eq=False)
class OutputOnly(Argument):
    """A host array that is not uploaded: the kernel sees zeros, and the result is read back."""

    data: object

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        return lower(self.data, parameter, arg, outputs, only_role(parameter, role, OUTPUT), raw)


@dataclass(eq=False)
class Raw(Argument):
    """An array or a buffer as plain bytes, whose dtype is not checked: 8-bit pixels for an `array<u32>`, say."""

    data: object

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        return lower(self.data, parameter, arg, outputs, role, True)


@dataclass(eq=False)
class Scratch(Argument):
    """Zeroed device memory for one launch, with `length` elements in the binding's runtime-sized array."""

    length: int | None = None

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        type = parameter.type
        if type.is_runtime_sized == (self.length is None):
            needs = "needs a length" if type.is_runtime_sized else "takes no length"
            raise ArgumentError(f"`{parameter.name}` is {type.name}, so its Scratch {needs}")
        size = type.size
        if self.length is not None:
            offset, array = (type.members[-1].offset, type.members[-1].type) if type.members else (0, type)
            size = offset + array.stride * unsigned(self.length, "the length of a Scratch", 32)
        arg.size, arg.role = size, only_role(parameter, role, lib.EMC_ROLE_SCRATCH)
        return None
