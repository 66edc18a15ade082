"""Builds an `emc_launch_desc` from a grid and arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from ._arguments import Fields, Outputs, lower
from ._buffer import Buffer
from ._errors import ArgumentError, LayoutError
from ._ffi import CData, ffi, lib, unsigned
from ._reflection import Parameter

# Looking a type up by its name would cost as much as filling it.
_ARGS = ffi.typeof("emc_arg[]")
_DESC = ffi.typeof("emc_launch_desc *")
_DESC_SIZE = ffi.sizeof("emc_launch_desc")


@dataclass(frozen=True)
class Groups:
    """A grid that counts workgroups, not threads."""

    x: int
    y: int = 1
    z: int = 1


@dataclass(frozen=True)
class Indirect:
    """A grid whose workgroup counts are a buffer's first three uint32, read when the launch runs."""

    buffer: Buffer


Grid: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | Groups | Indirect


def _set_grid(desc: CData, grid: Any) -> None:
    if isinstance(grid, Indirect):
        counts = grid.buffer
        if not isinstance(counts, Buffer) or counts.dtype != np.uint32 or counts.size < 3:
            raise LayoutError(f"an indirect grid takes a Buffer of three uint32, not {counts!r}")
        desc.grid, desc.indirect, desc.indirect_offset = (lib.EMC_GRID_INDIRECT, counts._handle, counts._offset)
        return
    if isinstance(grid, Groups):
        desc.grid, grid = lib.EMC_GRID_GROUPS, (grid.x, grid.y, grid.z)
    elif not isinstance(grid, (tuple, list)):
        grid = (grid,)
    if not 1 <= len(grid) <= 3:
        raise ArgumentError(f"a grid has one to three dimensions, not {len(grid)}")
    sizes = [unsigned(size, "a grid's size", 32) for size in grid]
    # In C, a zero along y or z means 1.
    if 0 not in sizes:
        desc.x, desc.y, desc.z = (*sizes, 1, 1)[:3]


class Launch:
    """A checked launch. `desc` and all that it points to are valid as long as this object lives."""

    __slots__ = ("args", "desc", "fields", "grid", "outputs", "stand_ins")

    def __init__(self, parameters: Mapping[str, Parameter], grid: Grid, arguments: Mapping[str, object]) -> None:
        fields: list[Fields] = []
        outputs: Outputs = []
        for name, value in arguments.items():
            parameter = parameters[name]
            lowered = lower(value, parameter, outputs)
            lowered["name"] = parameter.c_name
            fields.append(lowered)
        self.fields, self.outputs, self.grid = fields, outputs, grid
        self.args = ffi.new(_ARGS, fields)
        self.desc = desc = ffi.new(_DESC)
        desc.struct_size, desc.args, desc.arg_count = _DESC_SIZE, self.args, len(fields)
        if type(grid) is int and not grid >> 32:
            desc.x = grid
        else:
            _set_grid(desc, grid)
        self.stand_ins = False
        for name, target, given in outputs:
            if target is not given:
                self.stand_ins = True
                self._refuse_overlap(name, target)

    def _refuse_overlap(self, name: str, target: Any) -> None:
        """The library cannot see the overlap of an array that it is given a copy of."""
        for other_name, other, _ in self.outputs:
            if other_name != name and np.shares_memory(target, other):
                raise ArgumentError(f"the kernel writes to both `{name}` and `{other_name}`, and their memory overlaps")

    def finish(self) -> None:
        """Moves results into the arrays that the library was given a copy of."""
        for _, target, given in self.outputs:
            if not isinstance(given, np.ndarray):
                given.numpy(target)
            elif target is not given:
                target[...] = given


class Parameters(dict[str, Parameter]):
    """A kernel's parameters by name."""

    def __missing__(self, name: str) -> Parameter:
        declared = ", ".join(f"`{known}`" for known in self) or "none"
        raise ArgumentError(f"the WGSL declares no binding `{name}`; it declares {declared}")
