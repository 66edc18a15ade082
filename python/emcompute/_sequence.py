"""Launches and copies that are checked once and run many times."""

import threading
from numbers import Integral

from ._arguments import lower
from ._buffer import Buffer
from ._device import DeviceLike, get_device
from ._errors import ArgumentError, OutOfRangeError
from ._ffi import ffi, lib, unsigned
from ._handle import Resource
from ._kernel import Kernel
from ._launch import Grid, Launch
from ._reflection import Parameter
from ._status import check


class Sequence(Resource):
    """A recording of launches and copies on buffers. It keeps its kernels and buffers alive."""

    def __init__(self, device: DeviceLike = None) -> None:
        self.device = get_device(device)
        # For each step, the bindings that were given host values.
        self._steps: list[dict[str, Parameter]] = []
        self._adding = threading.Lock()
        check(lib.emc_sequence_create(self.device._handle, self._own("sequence")))

    def _add(self, values: dict[str, Parameter], function: str, *arguments: object) -> int:
        with self._adding:
            step = len(self._steps)
            status = getattr(lib, function)(self._handle, *arguments)
            if not status:
                self._steps.append(values)
        check(status)
        return step

    def add(self, kernel: Kernel, grid: Grid, /, **arguments: object) -> int:
        """Checks a launch, adds it and returns its step. Host values are copied now, and may be 4 KiB each."""
        if not isinstance(kernel, Kernel):
            raise ArgumentError(f"a step takes a Kernel, not {type(kernel).__name__}")
        launch = Launch(kernel._parameters, grid, arguments)
        for name, _, _ in launch.outputs:
            raise ArgumentError(
                f"a sequence cannot store results in host memory; pass a buffer or an Array for `{name}`"
            )
        given = (name for name, fields in zip(arguments, launch.fields, strict=True) if "const_data" in fields)
        values = {name: kernel._parameters[name] for name in given if kernel.bindings[name].used}
        return self._add(values, "emc_sequence_add_launch", kernel._handle, launch.desc)

    def add_copy(self, target: Buffer, source: Buffer) -> int:
        """Adds `target[...] = source`, and returns its step."""
        if not (isinstance(target, Buffer) and isinstance(source, Buffer)):
            raise ArgumentError("a sequence copies only from a Buffer to a Buffer")
        return self._add({}, "emc_sequence_add_copy", *target._copy_arguments(source))

    def set(self, step: int | None = None, /, **values: object) -> None:
        """Replaces host values for later runs: at `step`, or in every launch that was given one of that name."""
        steps = range(len(self))
        if step is not None:
            if not isinstance(step, Integral) or not -len(self) <= step < len(self):
                raise OutOfRangeError(f"there is no step {step!r}; the sequence has {len(self)}")
            steps = range(steps[step], steps[step] + 1)
        changes = []
        for name, value in values.items():
            targets = [(at, self._steps[at][name]) for at in steps if name in self._steps[at]]
            if not targets:
                raise ArgumentError(f"no launch there was given a host value for `{name}`")
            # The same name may have another type in another kernel.
            lowered = {parameter: lower(value, parameter, []) for parameter in {parameter for _, parameter in targets}}
            changes += [(at, {"name": parameter.c_name, **lowered[parameter]}) for at, parameter in targets]
        for at, fields in changes:
            check(lib.emc_sequence_set_parameter(self._handle, at, ffi.new("emc_arg *", fields)))

    def run(self, times: int = 1) -> None:
        """Runs the steps in order, `times` over. Like a launch on buffers, it returns before the work is done."""
        check(lib.emc_sequence_run(self._handle, unsigned(times, "`times`")))

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        return self._repr(f"of {len(self)} steps")
