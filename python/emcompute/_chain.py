"""Fused chains of map, filter, reduce, scan and sort."""

import math
from typing import Any, NamedTuple

import numpy as np

from . import _recycled
from ._buffer import Buffer
from ._chain_inputs import Inputs, scalar_type
from ._device import DeviceLike
from ._dtypes import SCALAR_DTYPES, DType, Shape
from ._errors import ArgumentError, LayoutError
from ._ffi import CData, c_string, descriptor, ffi, lib
from ._host import HostArray, as_array, converted, pointer
from ._status import check

__all__ = ["Chain", "ChainResults", "chain"]

_OPERATIONS = {
    "sum": lib.EMC_CHAIN_OPERATION_SUM,
    "min": lib.EMC_CHAIN_OPERATION_MIN,
    "max": lib.EMC_CHAIN_OPERATION_MAX,
}
_COUNT = np.dtype(np.uint32)


def chain(source: object, /, *, helpers: str = "", device: DeviceLike = None, **names: object) -> "Chain":
    """Starts a chain over an array, a `Buffer` or `range(n)`. Nothing runs until a result is asked for.

    In a step, `x` is the running value and `i` its index in the flattened source. Each of `names` is an array of the
    source's shape, which stands for its element at `i`, or a number, or a tuple of two to four for a vector. A NumPy
    number keeps its type. A Python number takes the source's, or f32 if it is a float and the source is of integers.
    `helpers` is WGSL that the steps may call. The default device is that of the chain's buffers.
    """
    return Chain(Inputs(source, names, helpers, device), ())


class ChainResults:
    """A chain with its ending. Each call runs it anew, over what its arrays hold then."""

    def __init__(self, of: "Chain", dtypes: tuple[DType, ...], shape: Shape, **ending: object) -> None:
        """`dtypes` has that of the results, after that of a sort's keys if those are wanted too."""
        self._chain, self._dtypes, self._shape, self._ending = of, dtypes, shape, ending

    def _run(self, targets: list[dict[str, object]]) -> list[CData]:
        types = map(scalar_type, self._dtypes)
        outputs = [descriptor("emc_chain_output", type=ty, **target) for ty, target in zip(types, targets, strict=True)]
        desc, _memory = self._chain._describe(self._ending)
        check(lib.emc_chain_run(desc, outputs[-1], outputs[0] if len(outputs) > 1 else ffi.NULL))
        return outputs

    def _value(self) -> Any:
        """The one result of a reduction, by a shorter way than `numpy`."""
        result = np.empty(1, self._dtypes[0])
        self._run([{"data": pointer(result), "capacity": 1}])
        return result[0]

    def _target(self, out: object, dtype: DType) -> HostArray:
        array = as_array(out, "`out`", writable=True)
        if array.dtype != dtype:
            raise LayoutError(f"`out` is {array.dtype}, but the chain gives {dtype}")
        if self._chain._is_filtered and self._shape:
            if array.ndim != 1:
                raise LayoutError(f"`out` has the shape {array.shape}, but a filter's results have one dimension")
        elif array.shape != self._shape:
            raise LayoutError(f"`out` has the shape {array.shape}, but the results have {self._shape}")
        return array

    def numpy(self, out: object = None) -> Any:
        """The results, in a new array or in `out`. A sort with values gives, and takes, a pair: keys and values.

        After a filter `out` needs room only for the elements that are kept, and the part that holds them is returned.
        """
        given = out if len(self._dtypes) > 1 else (out,)
        if out is None:
            targets = [_recycled.empty(self._shape, dtype) for dtype in self._dtypes]
        elif isinstance(given, tuple) and len(given) == len(self._dtypes):
            targets = list(map(self._target, given, self._dtypes))
        else:
            raise ArgumentError("a sort with values takes a tuple of two arrays for `out`")
        direct = [array if array.flags.c_contiguous else np.empty(array.shape, array.dtype) for array in targets]
        count = self._run([{"data": pointer(array), "capacity": array.size} for array in direct])[0].count
        results = []
        for target, written in zip(targets, direct, strict=True):
            part = target[:count] if count < target.size else target
            if written is not target:
                part[...] = written[:count] if count < target.size else written
            # A few results should not hold on to room for many.
            results.append(part.copy() if out is None and 4 * count < target.size else part)
        return results[0] if len(results) == 1 else tuple(results)

    def buffer(self) -> Any:
        """The results, in a new `Buffer`, or in a pair for a sort with values. It may return before they are made."""
        results = []
        for dtype, output in zip(self._dtypes, self._run([{"to_buffer": True}] * len(self._dtypes)), strict=True):
            shape = self._shape if output.count == math.prod(self._shape) else (output.count,)
            buffer, handle = Buffer._receive(shape, dtype, self._chain._inputs.device)
            handle[0] = output.buffer
            results.append(buffer)
        return results[0] if len(results) == 1 else tuple(results)


class _Step(NamedTuple):
    kind: str
    expression: str


class Chain:
    """Steps over the elements of an array, from `chain()`. Adding one gives a new chain and leaves this as it is."""

    def __init__(self, inputs: Inputs, steps: tuple[_Step, ...]) -> None:
        self._inputs, self._steps = inputs, steps
        self._is_filtered = any(step.kind == "filter" for step in steps)
        self._dtype = None if steps else inputs.dtype

    def _describe(self, ending: dict[str, object], *, with_data: bool = True) -> tuple[CData, object]:
        """The `emc_chain_desc`, and the memory that it points to."""
        fields, memory = self._inputs.describe(with_data=with_data)
        texts = [{kind: c_string(expression, f"a {kind}")} for kind, expression in self._steps]
        steps = ffi.new("emc_chain_step[]", texts)
        desc = descriptor("emc_chain_desc", steps=steps, step_count=len(texts), **fields, **ending)
        return desc, (fields, memory, texts, steps)

    def map(self, expression: str) -> "Chain":
        """Replaces `x` with a WGSL expression, which may have another type."""
        return Chain(self._inputs, (*self._steps, _Step("map", expression)))

    def filter(self, expression: str) -> "Chain":
        """Keeps the elements for which a WGSL expression is true, in their order."""
        return Chain(self._inputs, (*self._steps, _Step("filter", expression)))

    @property
    def dtype(self) -> DType:
        """The type of its elements. Asking checks the steps, and needs no device."""
        if self._dtype is None:
            (desc, _memory), ty = self._describe({}, with_data=False), ffi.new("emc_scalar *")
            check(lib.emc_chain_get_type(desc, ty))
            self._dtype = SCALAR_DTYPES[ty[0]]
        return self._dtype

    def _elements(self) -> ChainResults:
        return ChainResults(self, (self.dtype,), (self._inputs.size,) if self._is_filtered else self._inputs.shape)

    def numpy(self, out: object = None) -> HostArray:
        """Its elements, in a new array or in `out`. They keep the source's shape, unless there is a filter."""
        elements: HostArray = self._elements().numpy(out)
        return elements

    def buffer(self) -> Buffer:
        """Its elements, in a new `Buffer`."""
        elements: Buffer = self._elements().buffer()
        return elements

    def _combine(self, ending: int, shape: Shape, operation: str, initial: object) -> ChainResults:
        fields: dict[str, object] = {"ending": ending}
        if isinstance(operation, str) and operation in _OPERATIONS:
            fields["operation"] = _OPERATIONS[operation]
        else:
            fields.update(operation=lib.EMC_CHAIN_OPERATION_EXPRESSION, expression=c_string(operation, "the operation"))
        if initial is not None:
            value = converted(initial, self.dtype, "the initial value")
            if value.ndim:
                raise LayoutError(f"the initial value must be one number, but it has the shape {value.shape}")
            fields["initial"] = pointer(value.tobytes())
        return ChainResults(self, (self.dtype,), shape, **fields)

    def reduction(self, operation: str = "sum", initial: object = None) -> ChainResults:
        """As `reduce`, but not yet run, so that its one result can stay in a buffer."""
        return self._combine(lib.EMC_CHAIN_ENDING_REDUCE, (), operation, initial)

    def reduce(self, operation: str, initial: object = None) -> Any:
        """Combines the elements by "sum", "min", "max" or an associative WGSL expression in `a` and `b`.

        `initial` goes before the first element, once. With neither elements nor `initial`, all but a sum raise.
        """
        return self.reduction(operation, initial)._value()

    def sum(self) -> Any:
        """The sum, of the elements' own type. Integers wrap. Floats are added pairwise, the same way on every run."""
        return self.reduce("sum")

    def min(self) -> Any:
        """The lowest element, or NaN if there is one."""
        return self.reduce("min")

    def max(self) -> Any:
        """The highest element, or NaN if there is one."""
        return self.reduce("max")

    def count(self) -> int:
        """How many elements its filters keep."""
        return int(ChainResults(self, (_COUNT,), (), ending=lib.EMC_CHAIN_ENDING_COUNT)._value())

    def scan(self, operation: str = "sum", initial: object = None, *, exclusive: bool = False) -> ChainResults:
        """For each element, the reduction of all up to it: including it, unless `exclusive`."""
        ending = lib.EMC_CHAIN_ENDING_EXCLUSIVE_SCAN if exclusive else lib.EMC_CHAIN_ENDING_SCAN
        return self._combine(ending, (self._inputs.size,), operation, initial)

    def _sort(self, dtypes: tuple[DType, ...], values: CData) -> ChainResults:
        return ChainResults(self, dtypes, (self._inputs.size,), ending=lib.EMC_CHAIN_ENDING_SORT, values=values)

    def sort(self, values: str | None = None) -> ChainResults:
        """A stable sort with NaN last. With the name of an array, or "i", it gives sorted keys and those values."""
        if values is None:
            return self._sort((self.dtype,), ffi.NULL)
        name = c_string(values, "`values`, the name of one of the chain's arrays,")
        # The library refuses a name that is no array's.
        return self._sort((self.dtype, self._inputs.dtypes.get(values, _COUNT)), name)

    def argsort(self) -> ChainResults:
        """The uint32 indices, in the flattened source, of the sorted elements."""
        return self._sort((_COUNT,), c_string("i", "the name"))

    def __repr__(self) -> str:
        steps = "".join(f".{kind}({expression!r})" for kind, expression in self._steps)
        return f"<emcompute.Chain {self._inputs.dtype}{list(self._inputs.shape)}{steps}>"
