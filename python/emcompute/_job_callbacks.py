"""The calls from a running job back into Python."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ._arguments import OUTPUT, Argument, OutputOnly, Outputs, only_role
from ._dtypes import DType, Shape
from ._errors import ArgumentError, NoDeviceError, OutOfMemoryError
from ._ffi import CData, ffi, from_c_string, lib, unsigned
from ._host import HostArray, ShapeLike, as_layout
from ._job_report import BatchReport, read_batch, read_span
from ._kernel import BoundKernel
from ._launch import prepare
from ._reflection import Parameter
from ._status import check

Encode: TypeAlias = Callable[[slice], BoundKernel]
Decode: TypeAlias = Callable[[slice, dict[str, HostArray]], object]
Cpu: TypeAlias = Callable[[slice], object]
Progress: TypeAlias = Callable[[BatchReport], object]

_STOP: int = lib.EMC_STATUS_INTERRUPTED
# A job mends these in `encode`: the batch is too large, or there is no device to make a kernel on.
_MENDABLE: dict[type, int] = {OutOfMemoryError: lib.EMC_STATUS_OUT_OF_MEMORY, NoDeviceError: lib.EMC_STATUS_NO_DEVICE}


@dataclass(frozen=True, eq=False)
class Output(Argument):
    """In a job's batch, an array that the kernel sees as zeros and that `decode` gets.

    Without a `dtype`, `shape` counts the elements of the binding's array, whatever their type.
    """

    shape: ShapeLike
    dtype: DTypeLike | None = None

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        arg.role = only_role(parameter, role, OUTPUT)
        type = parameter.type
        own = type.element_dtype if type.kind == "array" else type.dtype()
        shape, dtype = as_layout(self.shape, own if self.dtype is None else self.dtype)
        if not raw and not parameter.fits(dtype, shape):
            raise parameter.refusal(dtype, shape)
        arg.size = unsigned(math.prod(shape) * dtype.itemsize, f"the size of `{parameter.name}`", 63)
        # It takes no memory, and says what the result will look like.
        pattern = np.broadcast_to(np.zeros((), dtype), shape)
        outputs.append((parameter.name, pattern, pattern))
        return None


class Callbacks:
    """One job's callbacks. Once one has raised, `raised` holds the exception and the rest do not run."""

    def __init__(self, encode: Encode, decode: Decode, cpu: Cpu | None, progress: Progress | None) -> None:
        self.raised: list[BaseException] = []
        self._encode, self._decode, self._cpu, self._progress = encode, decode, cpu, progress
        # By their first items: what the outputs of the batches under way look like.
        self._layouts: dict[int, dict[str, tuple[Shape, DType]]] = {}

    def for_c(self) -> dict[str, CData]:
        """The fields of an `emc_job_desc`, which must outlive the job."""
        fields = {
            "encode": self._wrap("encode", self._on_encode, _STOP),
            "decode": self._wrap("decode", self._on_decode, _STOP),
        }
        if self._cpu is not None:
            fields["cpu"] = self._wrap("cpu", self._on_cpu, _STOP)
        if self._progress is not None:
            fields["progress"] = self._wrap("progress", self._on_progress, True)
        return fields

    def _wrap(self, name: str, body: Callable[..., int], stop: int) -> CData:
        # Unlike `try`, `onerror` also gets a KeyboardInterrupt that is raised as the function is entered.
        return ffi.callback(
            f"emc_{name}_callback",
            lambda *arguments: stop if self.raised else body(*arguments[:-1]),
            error=stop,
            onerror=lambda _kind, error, traceback: self.raised.append(error.with_traceback(traceback)),
        )

    def _on_encode(self, span: CData, batch: CData) -> int:
        try:
            bound = self._encode(read_span(span))
            if not isinstance(bound, BoundKernel):
                raise ArgumentError(f"`encode` must return kernel.bind(...), not {type(bound).__name__}")
            if any(isinstance(value, OutputOnly) for value in bound.arguments.values()):
                raise ArgumentError("a job gives its results to `decode`; use emcompute.Output in place of OutputOnly")
            launch = prepare(bound.kernel._parameters, bound.grid, bound.arguments)
            self._layouts[span.start] = {name: (array.shape, array.dtype) for name, array, _ in launch.outputs}
            check(lib.emc_batch_launch_kernel(batch, bound.kernel._handle, launch.desc))
        except (OutOfMemoryError, NoDeviceError) as error:
            if type(error) not in _MENDABLE or str(error) != from_c_string(lib.emc_last_error()):
                raise
            return _MENDABLE[type(error)]
        return 0

    def _on_decode(self, span: CData, outputs: CData, count: int) -> int:
        layouts = self._layouts.pop(span.start)
        arrays = {}
        for output in outputs[0:count]:
            name = from_c_string(output.name)
            # The library reuses the memory, and `decode` may well keep the array.
            arrays[name] = np.ndarray(*layouts[name], buffer=ffi.buffer(output.data, output.size)).copy()
        self._decode(read_span(span), arrays)
        return 0

    def _on_cpu(self, span: CData) -> int:
        assert self._cpu is not None
        results: Any = self._cpu(read_span(span))
        if isinstance(results, dict):
            self._decode(read_span(span), results)
        elif results is not None:
            raise ArgumentError(f"`cpu` must return a dict for `decode`, or None, not {type(results).__name__}")
        return 0

    def _on_progress(self, batch: CData) -> bool:
        assert self._progress is not None
        answer = self._progress(read_batch(batch))
        # Not just any truthy value: a lambda may pass on what some other call returned.
        return isinstance(answer, (bool, np.bool_)) and bool(answer)
