"""Fused chains of map, filter, reduce, scan and sort."""

from typing import Any

from numpy.typing import DTypeLike

from ._buffer import Buffer
from ._chain_inputs import INDEX, Inputs
from ._chain_recipe import Ending, Recipe, Steps, find_recipe
from ._chain_results import ChainResults, run_to_number
from ._device import DeviceLike
from ._dtypes import DType
from ._errors import ArgumentError, LayoutError
from ._ffi import c_string, lib
from ._handle import refuse_pickling
from ._host import HostArray, converted, pointer
from ._operators import NoOperators
from ._tensor import Tensor

_OPERATIONS: dict[str, Ending] = {
    "sum": (("operation", lib.EMC_CHAIN_OPERATION_SUM),),
    "min": (("operation", lib.EMC_CHAIN_OPERATION_MIN),),
    "max": (("operation", lib.EMC_CHAIN_OPERATION_MAX),),
}
_COUNT: Ending = (("ending", lib.EMC_CHAIN_ENDING_COUNT),)
_REDUCE: Ending = (("ending", lib.EMC_CHAIN_ENDING_REDUCE),)
_WIDE_SUM: Ending = (("operation", lib.EMC_CHAIN_OPERATION_WIDE_SUM),)
_SCAN: Ending = (("ending", lib.EMC_CHAIN_ENDING_SCAN),)
_EXCLUSIVE_SCAN: Ending = (("ending", lib.EMC_CHAIN_ENDING_EXCLUSIVE_SCAN),)
_SORT: Ending = (("ending", lib.EMC_CHAIN_ENDING_SORT),)


def chain(source: object, /, *, helpers: str = "", device: DeviceLike = None, **names: object) -> "Chain":
    """Starts a chain over an array, a `Tensor`, a `Buffer` or a `range`. Nothing runs until a result is asked for.

    In a step, `x` is the running value and `i` its index in the flattened source. Each of `names` is an array of the
    source's shape, which stands for its element at `i`, or a number, or a tuple of two to four for a vector. A NumPy
    number keeps its type. A Python number takes the source's, or f32 if it is a float and the source is of integers.
    A `reduction()`, or a tensor or a buffer of one element, is a number that stays on the device.
    `helpers` is WGSL that the steps may call. The default device is that of the chain's buffers and tensors.
    """
    return Chain(Inputs(source, names, helpers, device), ())


def _combination(recipe: Recipe, kind: Ending, operation: str, initial: object) -> tuple[Ending, DType]:
    """The ending of a reduction or a scan, and its results' type. As in NumPy, a sum of integers has 64 bits."""
    if not (isinstance(operation, str) and operation in _OPERATIONS):
        text = c_string(operation, "the operation")
        ending = (*kind, ("operation", lib.EMC_CHAIN_OPERATION_EXPRESSION), ("expression", text))
    else:
        ending = kind + (_WIDE_SUM if kind is _REDUCE and operation == "sum" else _OPERATIONS[operation])
    dtype = recipe.result((kind, operation), ending)
    if initial is None:
        return ending, dtype
    value = converted(initial, dtype.base, "the initial value")
    if value.shape != dtype.shape:
        wanted = f"a vector of {dtype.shape[0]}" if dtype.shape else "one struct" if dtype.names else "one number"
        raise LayoutError(f"the initial value must be {wanted}, but it has the shape {value.shape}")
    return (*ending, ("initial", pointer(value.tobytes()))), dtype


class Chain(NoOperators):
    """Steps over the elements of an array, from `chain()`. Adding one gives a new chain and leaves this as it is."""

    def __init__(self, inputs: Inputs, steps: Steps) -> None:
        self._inputs, self._steps = inputs, steps

    def _then(self, kind: str, expression: object) -> "Chain":
        if not isinstance(expression, str):
            raise ArgumentError(f"a {kind} must be a str of WGSL in `x` and `i`, not {type(expression).__name__}")
        return Chain(self._inputs, self._steps + ((kind, expression),))

    def map(self, expression: str) -> "Chain":
        """Replaces `x` with a WGSL expression, which may have another type."""
        return self._then("map", expression)

    def filter(self, expression: str) -> "Chain":
        """Keeps the elements for which a WGSL expression is true, in their order."""
        return self._then("filter", expression)

    def table(self, name: str, array: object) -> "Chain":
        """Names an array of any length, which steps and helpers index in C order, as in `name[x]`.

        An index past its end gives zero or another of its elements.
        """
        if not isinstance(name, str):
            raise ArgumentError(f"the name of a table must be a str, not {type(name).__name__}")
        return Chain(self._inputs.with_table(name, array), self._steps)

    def _recipe(self) -> Recipe:
        return find_recipe(self._inputs.signature, self._steps)

    @property
    def dtype(self) -> DType:
        """The type of its elements. Asking checks the steps, and needs no device."""
        return self._recipe().dtype

    def _elements(self) -> ChainResults:
        inputs, recipe = self._inputs, self._recipe()
        return ChainResults(inputs, recipe, (), recipe.dtype, (inputs.size,) if recipe.is_filtered else inputs.shape)

    def numpy(self, out: object = None, *, dtype: DTypeLike | None = None) -> HostArray:
        """Its elements, in a new array or in `out`. They keep the source's shape, unless there is a filter.

        `dtype` stores 32-bit integers as narrower ones of the same signedness, which wrap.
        """
        elements: HostArray = self._elements().numpy(out, dtype=dtype)
        return elements

    def buffer(self, out: Buffer | None = None, *, dtype: DTypeLike | None = None) -> Buffer:
        """As `numpy`, for a `Buffer`, which may be one of the inputs."""
        elements: Buffer = self._elements().buffer(out, dtype=dtype)
        return elements

    def tensor(self, out: Tensor | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
        """As `buffer`, for a `Tensor`. `out` may be any view."""
        elements: Tensor = self._elements().tensor(out, dtype=dtype)
        return elements

    def reduction(self, operation: str = "sum", initial: object = None) -> ChainResults:
        """As `reduce`, but not yet run, so that its one result can stay on the device."""
        recipe = self._recipe()
        return ChainResults(self._inputs, recipe, *_combination(recipe, _REDUCE, operation, initial), ())

    def reduce(self, operation: str, initial: object = None) -> Any:
        """Combines the elements by "sum", "min", "max" or an associative WGSL expression in `a` and `b`.

        `initial` goes before the first element, once. With neither elements nor `initial`, all but a sum raise.
        Vectors give an array, and structs a NumPy record.
        """
        recipe = self._recipe()
        return run_to_number(self._inputs, recipe, *_combination(recipe, _REDUCE, operation, initial))

    def sum(self) -> Any:
        """The sum. That of integers has 64 bits, as in NumPy. Floats are added pairwise, the same way on every run."""
        return self.reduce("sum")

    def min(self) -> Any:
        """The lowest element, or NaN if there is one."""
        return self.reduce("min")

    def max(self) -> Any:
        """The highest element, or NaN if there is one."""
        return self.reduce("max")

    def count(self) -> int:
        """How many elements its filters keep."""
        return int(run_to_number(self._inputs, self._recipe(), _COUNT, INDEX))

    def scan(self, operation: str = "sum", initial: object = None, *, exclusive: bool = False) -> ChainResults:
        """For each element, the reduction of all up to it: including it, unless `exclusive`.

        A sum has the type that steps see the elements as, so one of integers can wrap.
        """
        recipe = self._recipe()
        ending, dtype = _combination(recipe, _EXCLUSIVE_SCAN if exclusive else _SCAN, operation, initial)
        return ChainResults(self._inputs, recipe, ending, dtype, (self._inputs.size,))

    def _sort(self, values: str | None, *, with_keys: bool) -> ChainResults:
        inputs, recipe = self._inputs, self._recipe()
        if values is None:
            return ChainResults(inputs, recipe, _SORT, recipe.dtype, (inputs.size,))
        ending = *_SORT, ("values", c_string(values, "`values`, the name of one of the chain's arrays,"))
        key_dtype = recipe.dtype if with_keys else None
        return ChainResults(inputs, recipe, ending, recipe.result((_SORT, values), ending), (inputs.size,), key_dtype)

    def sort(self, values: str | None = None) -> ChainResults:
        """A stable sort with NaN last. With the name of an array, or "i", it gives sorted keys and those values."""
        return self._sort(values, with_keys=True)

    def argsort(self) -> ChainResults:
        """The uint32 indices, in the flattened source, of the sorted elements."""
        return self._sort("i", with_keys=False)

    def __copy__(self) -> "Chain":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        refuse_pickling(self)

    def __repr__(self) -> str:
        steps = "".join(f".{kind}({expression!r})" for kind, expression in self._steps)
        return f"<emcompute.Chain {self._inputs.dtype}{list(self._inputs.shape)}{steps}>"
