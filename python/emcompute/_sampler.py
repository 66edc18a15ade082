"""How a kernel samples a texture."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

from ._arguments import LOWER_BY_KIND, Argument, Outputs
from ._errors import ArgumentError
from ._ffi import CData, choose, ffi, lib
from ._reflection import Parameter

Address: TypeAlias = Literal["clamp", "repeat", "mirror"]

_FILTERS = {"nearest": False, "linear": True}
_ADDRESSES = {"clamp": lib.EMC_ADDRESS_CLAMP, "repeat": lib.EMC_ADDRESS_REPEAT, "mirror": lib.EMC_ADDRESS_MIRROR}
_COMPARISONS = {
    None: lib.EMC_COMPARE_NONE,
    "<": lib.EMC_COMPARE_LESS,
    "<=": lib.EMC_COMPARE_LESS_EQUAL,
    ">": lib.EMC_COMPARE_GREATER,
    ">=": lib.EMC_COMPARE_GREATER_EQUAL,
    "==": lib.EMC_COMPARE_EQUAL,
    "!=": lib.EMC_COMPARE_NOT_EQUAL,
}


@dataclass(frozen=True)
class Sampler(Argument):
    """The value for a sampler binding. `address` is one mode, or one each for x, y and z.

    A `sampler_comparison` needs `compare`, and gives 1 where `reference <compare> depth`.
    """

    filter: Literal["nearest", "linear"] = "nearest"
    address: Address | tuple[Address, ...] = "clamp"
    compare: Literal["<", "<=", ">", ">=", "==", "!="] | None = None

    def __post_init__(self) -> None:
        self._fields()

    def _fields(self) -> tuple[object, ...]:
        modes = self.address if isinstance(self.address, tuple) else (self.address,) * 3
        if not 1 <= len(modes) <= 3:
            raise ArgumentError(f"`address` has one mode for each of up to three axes, not {len(modes)}")
        addresses = [choose(_ADDRESSES, mode, "`address`") for mode in (*modes, "clamp", "clamp")[:3]]
        linear = choose(_FILTERS, self.filter, "`filter`")
        return linear, *addresses, choose(_COMPARISONS, self.compare, "`compare`")

    @cached_property
    def _raw(self) -> CData:
        return ffi.new("emc_sampler *", self._fields())

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, (self.filter, self.address, self.compare)

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        arg.sampler, arg.role = self._raw, role
        return self


def _refuse(value: object, parameter: Parameter, arg: CData, outputs: Outputs, role: int) -> object:
    raise ArgumentError(f"`{parameter.name}` takes an emcompute.Sampler, not {type(value).__name__}")


LOWER_BY_KIND["sampler"] = LOWER_BY_KIND["comparison_sampler"] = _refuse
