"""Work that is checked once and run many times."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import TypeAlias

from ._arguments import lower
from ._buffer import Buffer
from ._device import DeviceLike, get_device
from ._errors import ArgumentError, LayoutError, OutOfRangeError
from ._ffi import CData, ffi, lib, unsigned
from ._handle import Resource
from ._host import converted
from ._kernel import Kernel
from ._launch import Grid, prepare
from ._reflection import Parameter
from ._status import check

# The bindings of one step that were given host values, each with the value's size.
_Values: TypeAlias = dict[str, tuple[Parameter, int]]


def _replacement(value: object, parameter: Parameter, size: int) -> tuple[CData, object]:
    """An `emc_arg *` that the library will take in place of a value of `size` bytes, and the memory it points to."""
    arg = ffi.new("emc_arg *", {"name": parameter.c_name})
    memory = lower(value, parameter, arg, [])
    if not arg.const_data:
        raise ArgumentError(f"the new value of `{parameter.name}` must be in host memory")
    if arg.size != size:
        raise LayoutError(f"`{parameter.name}` was recorded with {size} bytes, and its new value has {arg.size}")
    return arg, memory


class Sequence(Resource):
    """Launches, copies, fills and recordings of other work. It keeps its kernels and buffers alive."""

    def __init__(self, device: DeviceLike = None) -> None:
        self.device = get_device(device)
        self._steps: list[_Values] = []
        self._adding = threading.Lock()
        check(lib.emc_sequence_create(self.device._handle, self._own("sequence")))

    def _add(self, values: _Values, function: CData, *arguments: object) -> int:
        with self._adding:
            step = len(self._steps)
            status = function(self._handle, *arguments)
            if not status:
                self._steps.append(values)
        check(status)
        return step

    def add(self, kernel: Kernel, grid: Grid, /, **arguments: object) -> int:
        """Checks a launch, adds it and returns its step. Host values are copied now, and may be 4 KiB each."""
        if not isinstance(kernel, Kernel):
            raise ArgumentError(f"a step takes a Kernel, not {type(kernel).__name__}")
        launch = prepare(kernel._parameters, grid, arguments)
        for name, _, _ in launch.outputs:
            raise ArgumentError(
                f"a sequence cannot store results in host memory; pass a buffer or an Array for `{name}`"
            )
        values = {
            name: (parameter, arg.size)
            for name, (parameter, arg) in launch.args.items()
            if arg.const_data and parameter.binding.used
        }
        return self._add(values, lib.emc_sequence_add_launch, kernel._handle, launch.desc)

    def add_copy(self, target: Buffer, source: Buffer) -> int:
        """Adds `target[...] = source`, and returns its step."""
        if not (isinstance(target, Buffer) and isinstance(source, Buffer)):
            raise ArgumentError("a sequence copies only from a Buffer to a Buffer")
        return self._add({}, lib.emc_sequence_add_copy, *target._copy_arguments(source))

    def add_fill(self, target: Buffer, value: object) -> int:
        """Adds `target.fill(value)`, for one element or one row of at most 4 KiB, and returns its step."""
        if not isinstance(target, Buffer):
            raise ArgumentError(f"a sequence fills only a Buffer, not a {type(target).__name__}")
        array = converted(value, target.dtype, "the value")
        if array.shape != target.shape[target.ndim - array.ndim :]:
            raise LayoutError(f"the value has the shape {array.shape}, but the buffer has {target.shape}")
        place = target._handle, target._offset, target.nbytes
        return self._add({}, lib.emc_sequence_add_fill, *place, array.tobytes(), array.nbytes)

    @contextmanager
    def record(self) -> Iterator[None]:
        """Adds this thread's work on the device within a `with` block as one step, and runs none of it.

        A run repeats the device's work and not the Python, so update a tensor in place: `x[...] = f(x)` or `x += y`.
        A call that would wait or read results raises. If the block raises, nothing is added.
        """
        check(lib.emc_sequence_begin_recording(self._handle))
        try:
            yield
            self._add({}, lib.emc_sequence_end_recording)
        finally:
            lib.emc_sequence_cancel_recording(self._handle)

    def set(self, step: int | None = None, /, **values: object) -> None:
        """Replaces host values for later runs: at `step`, or in every launch that was given one of that name."""
        steps = range(len(self))
        if step is not None:
            if not isinstance(step, Integral) or not -len(self) <= step < len(self):
                raise OutOfRangeError(f"there is no step {step!r}; the sequence has {len(self)}")
            steps = range(steps[step], steps[step] + 1)
        # All are checked before any is set, so that a refusal changes nothing.
        changes = []
        for name, value in values.items():
            targets = [(at, self._steps[at][name]) for at in steps if name in self._steps[at]]
            if not targets:
                raise ArgumentError(f"no launch there was given a host value for `{name}`")
            # The same name may have another type in another kernel.
            args = {recorded: _replacement(value, *recorded) for recorded in {recorded for _, recorded in targets}}
            changes += [(at, args[recorded]) for at, recorded in targets]
        for at, (arg, _memory) in changes:
            check(lib.emc_sequence_set_parameter(self._handle, at, arg))

    def run(self, times: int = 1) -> None:
        """Runs the steps in order, `times` over. Like a launch on buffers, it returns before the work is done."""
        check(lib.emc_sequence_run(self._handle, unsigned(times, "`times`")))

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        return self._repr(f"of {len(self)} steps")
