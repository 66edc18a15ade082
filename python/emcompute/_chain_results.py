"""Runs a chain to its ending, and takes its results."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _recycled
from ._buffer import Buffer
from ._chain_inputs import Inputs, Reduction, checked_dtype
from ._chain_recipe import CODES, Ending, Recipe
from ._dtypes import DType, Shape
from ._errors import ArgumentError, LayoutError
from ._ffi import CData, ffi, lib
from ._handle import refuse_pickling
from ._host import HostArray, as_array, pointer
from ._status import check
from ._tensor import Tensor, receive

_OUTPUT = ffi.typeof("emc_chain_output *")


@lru_cache(64)
def _blank_output(dtype: DType) -> CData:
    """An `emc_chain_output` that lacks only its place."""
    kind = {"dtype": CODES[dtype]} if dtype in CODES else {"element_size": dtype.itemsize}
    return ffi.new(_OUTPUT, {"struct_size": ffi.sizeof(_OUTPUT.item), **kind})[0]


def _run(inputs: Inputs, recipe: Recipe, ending: Ending, results: CData, keys: CData = ffi.NULL) -> None:
    desc, _memory = inputs.describe(recipe)
    for field, value in ending:
        setattr(desc, field, value)
    check(lib.emc_chain_run(desc, results, keys))


def _output(target: HostArray | Buffer | Tensor, dtype: DType) -> CData:
    """An `emc_chain_output *` for existing memory, which it does not keep alive. A host array is contiguous."""
    output = ffi.new(_OUTPUT, _blank_output(dtype.base if type(target) is Tensor else dtype))
    if isinstance(target, np.ndarray):
        output.data, output.capacity = pointer(target), target.nbytes // dtype.itemsize
    elif isinstance(target, Buffer):
        output.target, output.target_offset = target._handle, target._offset
        output.capacity = target.nbytes // dtype.itemsize
    else:
        output.target_tensor = target._handle
    return output


def run_to_number(inputs: Inputs, recipe: Recipe, ending: Ending, dtype: DType) -> Any:
    """The one result of a reduction or a count."""
    result = np.empty(1, dtype)
    _run(inputs, recipe, ending, _output(result, dtype))
    return result[0]


def run_to_buffer(
    inputs: Inputs, recipe: Recipe, ending: Ending, dtype: DType, shape: Shape, keys: CData = ffi.NULL
) -> Buffer:
    """The results in a new buffer. It has `shape`, unless a filter has left fewer."""
    output = _buffer_output(dtype)
    buffer, handle = Buffer._receive(shape + dtype.shape, dtype.base, inputs.device)
    try:
        _run(inputs, recipe, ending, output, keys)
    finally:
        # Ctrl-C may come after the library has made the buffer.
        handle[0] = output.buffer
    if shape and output.count != buffer._size:
        buffer._describe((output.count,), dtype, inputs.device)
    return buffer


def _buffer_output(dtype: DType) -> CData:
    output = ffi.new(_OUTPUT, _blank_output(dtype))
    output.to_buffer = True
    return output


class ChainResults(Reduction):
    """A chain with its ending. Each call runs it anew, over what its arrays hold then.

    `dtype` stores 32-bit integers as narrower ones of the same signedness, which wrap.
    """

    def __init__(
        self, inputs: Inputs, recipe: Recipe, ending: Ending, dtype: DType, shape: Shape, key_dtype: DType | None = None
    ) -> None:
        """Not for users. `key_dtype` is that of a sort's keys, if those are wanted beside its values."""
        self._inputs, self._recipe, self._ending = inputs, recipe, ending
        self._dtype, self._shape, self._key_dtype = dtype, shape, key_dtype

    def _dtypes(self, dtype: DTypeLike | None) -> list[DType]:
        """The type of the results, and then that of a sort's keys."""
        own = self._dtype if dtype is None else checked_dtype(np.dtype(dtype), "`dtype`")
        return [own] if self._key_dtype is None else [own, self._key_dtype]

    def _target(self, out: Any, dtype: DType) -> Any:
        array = out if isinstance(out, (Buffer, Tensor)) else as_array(out, "`out`", writable=True)
        if array.dtype != dtype.base:
            raise LayoutError(f"`out` is {array.dtype}, but the chain gives {dtype.base}")
        if self._recipe.is_filtered and self._shape:
            if array.ndim != 1:
                raise LayoutError(f"`out` has the shape {array.shape}, but a filter's results have one dimension")
        elif array.shape != (shape := self._shape + dtype.shape) and (shape or array.size != 1):
            raise LayoutError(f"`out` has the shape {array.shape}, but the results have {shape}")
        return array

    def _targets(self, out: object, dtypes: list[DType], kind: type) -> list[Any]:
        """The memory for the results, and then that for a sort's keys."""
        if self._key_dtype is not None and (not isinstance(out, tuple) or len(out) != 2):
            raise ArgumentError("a sort with values takes a tuple of two arrays for `out`")
        targets = list(map(self._target, reversed(out) if isinstance(out, tuple) and dtypes[1:] else [out], dtypes))
        if not all(isinstance(target, kind) for target in targets):
            raise ArgumentError(
                "`out` must be a host array for numpy(), a Buffer for buffer() or a Tensor for tensor()"
            )
        return targets

    def _write(self, targets: list[Any], dtypes: list[DType]) -> int:
        outputs = list(map(_output, targets, dtypes))
        _run(self._inputs, self._recipe, self._ending, *outputs)
        return int(outputs[0].count)

    def _written(self, target: Any, count: int) -> Any:
        """The part of some memory that holds results."""
        return target[:count] if self._shape and count < target.size else target

    def _on_device(self, out: object, dtypes: list[DType], kind: type) -> Any:
        targets = self._targets(out, dtypes, kind)
        count = self._write(targets, dtypes)
        return _one_or_pair([self._written(target, count) for target in targets])

    def numpy(self, out: object = None, *, dtype: DTypeLike | None = None) -> Any:
        """The results, in a new array or in `out`. A sort with values gives, and takes, a pair: keys and values.

        After a filter `out` needs room only for the elements that are kept, and the part that holds them is returned.
        """
        dtypes = self._dtypes(dtype)
        if out is None:
            # Past this the library refuses the chain, which says more than a failure to allocate.
            shape = self._shape if math.prod(self._shape) < 2**32 else (0,)
            targets = [_recycled.empty(shape, own) for own in dtypes]
        else:
            targets = self._targets(out, dtypes, np.ndarray)
            # The library cannot see the overlap of an array that it is given a stand-in for.
            if targets[1:] and np.shares_memory(targets[0], targets[1]):
                raise ArgumentError("the two arrays of `out` overlap")
        direct = [array if array.flags.c_contiguous else np.empty(array.shape, array.dtype) for array in targets]
        count, results = self._write(direct, dtypes), []
        for target, written in zip(targets, direct, strict=True):
            part = self._written(target, count)
            if written is not target:
                part[...] = self._written(written, count)
            # A few results should not hold on to room for many.
            results.append(part.copy() if out is None and 4 * count < target.size else part)
        return _one_or_pair(results)

    def buffer(self, out: object = None, *, dtype: DTypeLike | None = None) -> Any:
        """As `numpy`, for a `Buffer`, which may be one of the inputs. It may return before the results are made."""
        dtypes = self._dtypes(dtype)
        if out is not None:
            return self._on_device(out, dtypes, Buffer)
        if self._key_dtype is None:
            return run_to_buffer(self._inputs, self._recipe, self._ending, dtypes[0], self._shape)
        output = _buffer_output(self._key_dtype)
        keys, handle = Buffer._receive(self._shape, self._key_dtype, self._inputs.device)
        try:
            values = run_to_buffer(self._inputs, self._recipe, self._ending, dtypes[0], self._shape, output)
        finally:
            handle[0] = output.buffer
        keys._describe(values._shape, self._key_dtype, self._inputs.device)
        return keys, values

    def tensor(self, out: object = None, *, dtype: DTypeLike | None = None) -> Any:
        """As `buffer`, for a `Tensor`. `out` may be any view."""
        dtypes = self._dtypes(dtype)
        if self._dtype.names:
            raise LayoutError("a tensor cannot hold a struct; use .buffer(), and take its members from that")
        if out is not None:
            return self._on_device(out, dtypes, Tensor)
        outputs = [ffi.new(_OUTPUT, _blank_output(own.base)) for own in dtypes]
        made = [receive(self._inputs.device) for _ in dtypes]
        for (_, handle), output in zip(made, outputs, strict=True):
            output.new_tensor = handle
        _run(self._inputs, self._recipe, self._ending, *outputs)
        shape = (outputs[0].count,) if self._recipe.is_filtered and self._shape else self._shape + self._dtype.shape
        return _one_or_pair([tensor if tensor.shape == shape else tensor.reshape(shape) for tensor, _ in made])

    def __reduce__(self) -> tuple[Any, ...]:
        refuse_pickling(self)


def _one_or_pair(results: list[Any]) -> Any:
    return (results[1], results[0]) if results[1:] else results[0]
