"""Runs a chain to its ending, and takes its results."""

import math
from typing import Any, TypeAlias

import numpy as np

from . import _recycled
from ._buffer import Buffer
from ._chain_inputs import TYPES, Inputs
from ._chain_recipe import Recipe
from ._dtypes import DType, Shape
from ._errors import ArgumentError, LayoutError
from ._ffi import CData, ffi, lib
from ._handle import refuse_pickling
from ._host import HostArray, as_array, pointer
from ._operators import NoOperators
from ._status import check

# Fields of an `emc_chain_desc`, with their values.
Ending: TypeAlias = tuple[tuple[str, object], ...]

_OUTPUT = ffi.typeof("emc_chain_output *")
# For each dtype, an output that lacks only its place.
_BLANK_OUTPUTS = {
    dtype: ffi.new(_OUTPUT, {"struct_size": ffi.sizeof(_OUTPUT.item), "type": ty})[0] for dtype, ty in TYPES.items()
}


def _run(inputs: Inputs, recipe: Recipe, ending: Ending, results: CData, keys: CData = ffi.NULL) -> None:
    desc, _memory = inputs.describe(recipe)
    for field, value in ending:
        setattr(desc, field, value)
    check(lib.emc_chain_run(desc, results, keys))


def _host_output(array: HostArray) -> CData:
    """An `emc_chain_output *` for a contiguous array, which it does not keep alive."""
    output = ffi.new(_OUTPUT, _BLANK_OUTPUTS[array.dtype])
    output.data, output.capacity = pointer(array), array.size
    return output


def run_to_number(inputs: Inputs, recipe: Recipe, ending: Ending, dtype: DType) -> Any:
    """The one result of a reduction or a count."""
    result = np.empty(1, dtype)
    _run(inputs, recipe, ending, _host_output(result))
    return result[0]


def run_to_buffer(
    inputs: Inputs, recipe: Recipe, ending: Ending, dtype: DType, shape: Shape, keys: CData = ffi.NULL
) -> Buffer:
    """The results in a new buffer. It has `shape`, unless a filter has left fewer."""
    output = _buffer_output(dtype)
    buffer, handle = Buffer._receive(shape, dtype, inputs.device)
    try:
        _run(inputs, recipe, ending, output, keys)
    finally:
        # Ctrl-C may come after the library has made the buffer.
        handle[0] = output.buffer
    if output.count != buffer._size:
        buffer._describe((output.count,), dtype, inputs.device)
    return buffer


def _buffer_output(dtype: DType) -> CData:
    output = ffi.new(_OUTPUT, _BLANK_OUTPUTS[dtype])
    output.to_buffer = True
    return output


class ChainResults(NoOperators):
    """A chain with its ending. Each call runs it anew, over what its arrays hold then."""

    def __init__(
        self, inputs: Inputs, recipe: Recipe, ending: Ending, dtype: DType, shape: Shape, key_dtype: DType | None = None
    ) -> None:
        """Not for users. `key_dtype` is that of a sort's keys, if those are wanted beside its values."""
        self._inputs, self._recipe, self._ending = inputs, recipe, ending
        self._dtype, self._shape, self._key_dtype = dtype, shape, key_dtype

    def _target(self, out: object, dtype: DType) -> HostArray:
        array = as_array(out, "`out`", writable=True)
        if array.dtype != dtype:
            raise LayoutError(f"`out` is {array.dtype}, but the chain gives {dtype}")
        if self._recipe.is_filtered and self._shape:
            if array.ndim != 1:
                raise LayoutError(f"`out` has the shape {array.shape}, but a filter's results have one dimension")
        elif array.shape != self._shape:
            raise LayoutError(f"`out` has the shape {array.shape}, but the results have {self._shape}")
        return array

    def _targets(self, out: object) -> list[HostArray]:
        """The array for the results, and then the one for a sort's keys."""
        dtypes = [self._dtype] if self._key_dtype is None else [self._dtype, self._key_dtype]
        if out is None:
            # Past this the library refuses the chain, which says more than a failure to allocate.
            shape = self._shape if math.prod(self._shape) < 2**32 else (0,)
            return [_recycled.empty(shape, dtype) for dtype in dtypes]
        if self._key_dtype is None:
            return [self._target(out, self._dtype)]
        if not isinstance(out, tuple) or len(out) != 2:
            raise ArgumentError("a sort with values takes a tuple of two arrays for `out`")
        targets = list(map(self._target, reversed(out), dtypes))
        # The library cannot see the overlap of an array that it is given a stand-in for.
        if np.shares_memory(targets[0], targets[1]):
            raise ArgumentError("the two arrays of `out` overlap")
        return targets

    def numpy(self, out: object = None) -> Any:
        """The results, in a new array or in `out`. A sort with values gives, and takes, a pair: keys and values.

        After a filter `out` needs room only for the elements that are kept, and the part that holds them is returned.
        """
        targets = self._targets(out)
        direct = [array if array.flags.c_contiguous else np.empty(array.shape, array.dtype) for array in targets]
        outputs = list(map(_host_output, direct))
        _run(self._inputs, self._recipe, self._ending, *outputs)
        count, results = outputs[0].count, []
        for target, written in zip(targets, direct, strict=True):
            part = target[:count] if count < target.size else target
            if written is not target:
                part[...] = written[:count] if count < target.size else written
            # A few results should not hold on to room for many.
            results.append(part.copy() if out is None and 4 * count < target.size else part)
        return results[0] if self._key_dtype is None else (results[1], results[0])

    def buffer(self) -> Any:
        """The results, in a new `Buffer`, or in a pair for a sort with values. It may return before they are made."""
        if self._key_dtype is None:
            return run_to_buffer(self._inputs, self._recipe, self._ending, self._dtype, self._shape)
        output = _buffer_output(self._key_dtype)
        keys, handle = Buffer._receive(self._shape, self._key_dtype, self._inputs.device)
        try:
            values = run_to_buffer(self._inputs, self._recipe, self._ending, self._dtype, self._shape, output)
        finally:
            handle[0] = output.buffer
        keys._describe(values._shape, self._key_dtype, self._inputs.device)
        return keys, values

    def __reduce__(self) -> tuple[Any, ...]:
        refuse_pickling(self)
