"""Builds an `emc_launch_desc` from a grid and arguments."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy import ndarray

from ._arguments import Outputs, lower
from ._buffer import Buffer
from ._errors import ArgumentError, LayoutError
from ._ffi import CData, ffi, lib, unsigned
from ._host import pointer
from ._reflection import Parameters

# Looking a type up by its name would cost as much as filling it.
_BLOCK, _DESC, _ARG = map(ffi.typeof, ("char[]", "emc_launch_desc *", "emc_arg *"))
_DESC_SIZE, _ARG_SIZE = map(ffi.sizeof, ("emc_launch_desc", "emc_arg"))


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
    x, y, z = (*grid, 1, 1)[:3]
    if not (type(x) is type(y) is type(z) is int and not (x | y | z) >> 32):
        x, y, z = (unsigned(size, "a grid's size", 32) for size in (x, y, z))
    # In C, a zero along y or z means 1.
    if y and z:
        desc.x, desc.y, desc.z = x, y, z


class Launch:
    """The C structs for a launch with certain arguments. Making them costs more than filling them, so they are reused.

    From `fill` until `clear`, `desc` and all that it points to are valid.
    """

    __slots__ = ("_blank", "_block", "_memory", "args", "desc", "has_stand_ins", "outputs")

    def __init__(self, parameters: Parameters, names: Collection[str]) -> None:
        # One block for the descriptor and its list, so that one copy blanks both.
        block = ffi.new(_BLOCK, _DESC_SIZE + _ARG_SIZE * len(names))
        self.desc, args = ffi.cast(_DESC, block), ffi.cast(_ARG, block + _DESC_SIZE)
        self.desc.struct_size, self.desc.args, self.desc.arg_count = _DESC_SIZE, args, len(names)
        self.args = {name: (parameters[name], args[at]) for at, name in enumerate(names)}
        for parameter, arg in self.args.values():
            arg.name = parameter.c_name
        self._block = memoryview(ffi.buffer(block))
        self._blank = memoryview(bytes(self._block))
        self._memory: list[object] = []
        self.outputs: Outputs = []

    def fill(self, grid: Grid, arguments: Mapping[str, object]) -> None:
        """Checks a grid, and an argument for each of its names. `arguments` is kept, and must not change."""
        memory, outputs = self._memory, self.outputs
        memory.append(arguments)
        for name, (parameter, arg) in self.args.items():
            value = arguments[name]
            # The commonest argument has nothing left for `lower` to check, and that call costs as much as the rest.
            if type(value) is ndarray and value.dtype is parameter.plain_dtype and value.flags.carray:
                arg.size = value.nbytes
                if parameter.written:
                    arg.data = pointer(value)
                    outputs.append((name, value, value))
                else:
                    arg.const_data = pointer(value)
            else:
                memory.append(lower(value, parameter, arg, outputs))
        if type(grid) is int and not grid >> 32:
            self.desc.x = grid
        else:
            _set_grid(self.desc, grid)
        self.has_stand_ins = False
        for name, target, given in outputs:
            if target is not given:
                self.has_stand_ins = True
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

    def clear(self) -> None:
        """Lets go of the arguments, and gets ready for others."""
        self._block[:] = self._blank
        self._memory.clear()
        self.outputs.clear()


def prepare(parameters: Parameters, grid: Grid, arguments: Mapping[str, object]) -> Launch:
    """A filled launch of the caller's own."""
    launch = Launch(parameters, arguments)
    launch.fill(grid, arguments)
    return launch
