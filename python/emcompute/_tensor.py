"""The `Tensor` class, and the few calls that all functions on tensors are made of.

An operator is one call of the library, and costs about as much as the Python round it. So those paths are written out,
and pass C's structs as tuples.
"""

import importlib
import math
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from . import _export
from ._arguments import INPUT, Argument, Outputs
from ._callbacks import caught, messages
from ._device import Device
from ._dtypes import DType, Shape
from ._errors import ArgumentError, UnsupportedError
from ._ffi import CData, ffi, lib
from ._host import HostArray, pointer
from ._recycled import empty
from ._reflection import Parameter
from ._tensor_index import AT, TENSOR, read_key
from ._tensor_types import DTYPES, FLOAT, INT, NO_TENSOR, check, number, number_for

if TYPE_CHECKING:
    from .numpy._methods import Methods
else:
    # Those methods are functions of `emcompute.numpy`, which adds them to the class.
    Methods = object

# A tensor, a Buffer, a NumPy array or scalar, a Python number, or nested lists of those.
ArrayLike: TypeAlias = Any

_new, _gc, _allocate = ffi.new, ffi.gc, object.__new__
_apply, _assign_result, _destroy = lib.emc_tensor_apply, lib.emc_tensor_assign_result, lib.emc_tensor_destroy
_HANDLE, _INFO = ffi.typeof("emc_tensor *"), ffi.typeof("emc_tensor_info *")
_INFO_START = (ffi.sizeof("emc_tensor_info"),)
_PICKLE_VERSION = 1
_OPERANDS = (float, int, Argument, np.ndarray, np.generic, complex, list, tuple, range)
_COMPARISONS = {
    getattr(lib, f"EMC_OP_{name}") for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
}


def _result(op: int, like: "Tensor", given: Any) -> "Tensor":
    """What `make` would give for `emc_tensor_apply`."""
    result, handle = _allocate(Tensor), _new(_HANDLE)
    result._handle = _gc(handle[0], _destroy)
    result._device = like._device
    result._device_owner = like._device_owner
    result._shape = None
    result._is_result = True
    status = _apply(op, given, len(given), handle)
    if status or caught or messages:
        check(status)
    return result


def _unary(op: int) -> "Callable[[Tensor], Tensor]":
    def method(self: "Tensor", /) -> "Tensor":
        return _result(op, self, ((self._handle,),))

    return method


def _binary(op: int, is_reflected: bool = False) -> "Callable[[Tensor, ArrayLike], Tensor]":
    def method(self: "Tensor", other: ArrayLike, /) -> Any:
        kind = type(other)
        if kind is Tensor:
            given: Any = (other._handle,)
        elif kind is float:
            given = (NO_TENSOR, (FLOAT, other))
        elif kind is int or is_operand(other):
            given = operand(other, self, op)
        else:
            return NotImplemented
        return _result(op, self, (given, (self._handle,)) if is_reflected else ((self._handle,), given))

    return method


def _in_place(op: int) -> "Callable[[Tensor, ArrayLike], Tensor]":
    def method(self: "Tensor", other: ArrayLike, /) -> Any:
        if self._is_result and not self.shape:
            # NumPy has a scalar here, which never changes, so Python is to make a new one.
            return NotImplemented
        if type(other) is Tensor:
            given: Any = (other._handle,)
        elif is_operand(other):
            given = operand(other, self, op)
        else:
            raise ArgumentError(f"a {type(other).__name__} cannot be an operand of a tensor")
        status = _assign_result(self._handle, op, ((self._handle,), given), 2)
        if status or caught or messages:
            check(status)
        return self

    return method


def _arithmetic(op: int) -> "tuple[Callable[[Tensor, ArrayLike], Tensor], ...]":
    return _binary(op), _binary(op, is_reflected=True), _in_place(op)


class Tensor(Argument, Methods):
    """An array on a device, with NumPy's operators, indexing and methods. `emcompute.numpy` makes them.

    Work runs when its results are needed, with many steps fused into one kernel. `np.asarray(tensor)` reads one.
    """

    __slots__ = (
        "__weakref__",
        "_cuda_mapping",
        "_device",
        "_device_owner",
        "_dtype",
        "_handle",
        "_is_result",
        "_shape",
    )
    _handle: CData
    _device: Device
    # Keeps the device's handle valid after the Device is closed.
    _device_owner: CData
    # Asked for on first use, with `_dtype`.
    _shape: Shape | None
    _dtype: DType
    # Whether it comes from a call that gives a scalar in NumPy when there are no axes.
    _is_result: bool
    _cuda_mapping: _export.Mapping
    # Only `np.asarray` and its like may read it to the host.
    _stays_on_device = True

    def __init__(self) -> None:
        raise ArgumentError("a Tensor comes from a function of emcompute.numpy, such as asarray() or zeros()")

    def _describe(self) -> CData:
        info = _new(_INFO, _INFO_START)
        check(lib.emc_tensor_get_info(self._handle, info))
        self._dtype = DTYPES[info.dtype]
        self._shape = tuple(info.shape[0 : info.ndim])
        return info

    @property
    def shape(self) -> Shape:
        if self._shape is None:
            self._describe()
        return self._shape  # type: ignore[return-value]

    @property
    def dtype(self) -> DType:
        if self._shape is None:
            self._describe()
        return self._dtype

    @property
    def device(self) -> Device:
        return self._device

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """The steps along the axes, in bytes."""
        info = self._describe()
        return tuple(stride * self._dtype.itemsize for stride in info.strides[0 : info.ndim])

    def numpy(self) -> HostArray:
        """Waits for the elements, and gives them in a new NumPy array."""
        host = empty(self.shape, self.dtype)
        check(lib.emc_tensor_read(self._handle, pointer(host), host.nbytes))
        return host

    __add__, __radd__, __iadd__ = _arithmetic(lib.EMC_OP_ADD)
    __sub__, __rsub__, __isub__ = _arithmetic(lib.EMC_OP_SUBTRACT)
    __mul__, __rmul__, __imul__ = _arithmetic(lib.EMC_OP_MULTIPLY)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(lib.EMC_OP_DIVIDE)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic(lib.EMC_OP_FLOOR_DIVIDE)
    __mod__, __rmod__, __imod__ = _arithmetic(lib.EMC_OP_REMAINDER)
    __pow__, __rpow__, __ipow__ = _arithmetic(lib.EMC_OP_POWER)
    __and__, __rand__, __iand__ = _arithmetic(lib.EMC_OP_BITWISE_AND)
    __or__, __ror__, __ior__ = _arithmetic(lib.EMC_OP_BITWISE_OR)
    __xor__, __rxor__, __ixor__ = _arithmetic(lib.EMC_OP_BITWISE_XOR)
    __lshift__, __rlshift__, __ilshift__ = _arithmetic(lib.EMC_OP_BITWISE_LEFT_SHIFT)
    __rshift__, __rrshift__, __irshift__ = _arithmetic(lib.EMC_OP_BITWISE_RIGHT_SHIFT)
    __eq__ = _binary(lib.EMC_OP_EQUAL)  # type: ignore[assignment]
    __ne__ = _binary(lib.EMC_OP_NOT_EQUAL)  # type: ignore[assignment]
    __lt__, __le__ = _binary(lib.EMC_OP_LESS), _binary(lib.EMC_OP_LESS_EQUAL)
    __gt__, __ge__ = _binary(lib.EMC_OP_GREATER), _binary(lib.EMC_OP_GREATER_EQUAL)
    __neg__, __pos__ = _unary(lib.EMC_OP_NEGATIVE), _unary(lib.EMC_OP_POSITIVE)
    __abs__, __invert__ = _unary(lib.EMC_OP_ABS), _unary(lib.EMC_OP_BITWISE_INVERT)

    def _beside(self, value: ArrayLike) -> "Tensor":
        return as_tensor(value, self)

    def __getitem__(self, key: Any, /) -> "Tensor":
        items = read_key(key, self._beside, self)
        result = make(lib.emc_tensor_index, self, self._handle, items, len(items))
        for item in items:
            if item[0] != AT:
                result._is_result = item[0] >= TENSOR
                return result
        if len(items) == len(self.shape):
            # One element is a scalar in NumPy, which later writes do not change.
            result = make_result(lib.emc_tensor_copy, self, result._handle)
        return result

    def __setitem__(self, key: Any, value: ArrayLike, /) -> None:
        items = read_key(key, self._beside)
        if type(value) is Tensor:
            given: Any = (value._handle,)
        elif isinstance(value, (list, tuple, np.ndarray, np.generic)):
            # The host converts it, as the device may lack its type.
            given = (_convert(value, self.dtype, self._device)._handle,)
        else:
            given = operand(value, self)
        check(lib.emc_tensor_set(self._handle, items, len(items), (given,)))

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentError("a tensor with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> "Iterator[Tensor]":
        return map(self.__getitem__, range(len(self)))

    def _map_to_cuda(self) -> _export.Mapping:
        return _export.Mapping(self, lib.emc_tensor_map_to_cuda, 0, self.strides)

    __cuda_array_interface__ = property(_export.cuda_array_interface)
    __dlpack__ = _export.dlpack
    __dlpack_device__ = _export.dlpack_device

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_PICKLE_VERSION, self.numpy(), self._device)

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        dtype, shape = self.dtype, self.shape
        if not (raw or dtype is parameter.plain_dtype or parameter.fits(dtype, shape)):
            raise parameter.refusal(dtype, shape)
        if self._is_result and not shape and parameter.written and role != INPUT:
            raise ArgumentError(
                f"the kernel writes to `{parameter.name}`, which was given the copy of one value; "
                "pass a view, such as x[0, ...], or an array, such as zeros(())"
            )
        if role:
            arg.role = role
        # This is what emc_tensor_as_argument() gives.
        arg.buffer.id = self._handle.id
        return self


@cache
def _register_with_dask() -> None:
    """Dask leaves `dask_array + tensor` to the tensor unless it knows the type as one of a chunk."""
    importlib.import_module("dask.array.chunk_types").register_chunk_type(Tensor)


def receive(like: Tensor | Device) -> tuple[Tensor, CData]:
    """A tensor that is not made yet, on the device of `like`, and the `emc_tensor *` that a C call is to fill."""
    result, handle = _allocate(Tensor), _new(_HANDLE)
    # Owning comes first, so that no exception can fall between the two. See `Resource._own`.
    result._handle = _gc(handle[0], _destroy)
    if isinstance(like, Tensor):
        result._device, result._device_owner = like._device, like._device_owner
    else:
        result._device, result._device_owner = like, like._find_owner()
        if "dask.array" in sys.modules:
            _register_with_dask()
    result._shape, result._is_result = None, False
    return result, handle


def make(function: CData, like: Tensor | Device, *arguments: object) -> Tensor:
    """The tensor that a C function gives through its last parameter. It is on the device of `like`."""
    result, handle = receive(like)
    check(function(*arguments, handle))
    return result


def make_result(function: CData, like: Tensor, *arguments: object) -> Tensor:
    """Like `make`, for a function that gives a scalar in NumPy if its result has no axes."""
    result, handle = receive(like)
    check(function(*arguments, handle))
    result._is_result = True
    return result


def derive(function: CData, source: Tensor, *arguments: object) -> Tensor:
    """Like `make`, for a function of one tensor that gives a scalar if that is one."""
    result = make(function, source, source._handle, *arguments)
    result._is_result = source._is_result
    return result


def _convert(value: ArrayLike, dtype: DType | None, device: Device | None) -> Tensor:
    from .numpy._conversion import asarray

    return asarray(value, dtype, device=device)


def _unpickle(version: int, *fields: Any) -> Tensor:
    if version != _PICKLE_VERSION:
        raise UnsupportedError(f"this tensor was pickled in format {version}, which takes a newer emcompute")
    host, device = fields
    return _convert(host, None, device)


def as_tensor(value: ArrayLike, like: Tensor | None = None) -> Tensor:
    """`value` itself if it is a tensor. Anything on the host goes to the device of `like`, or to the default one."""
    if isinstance(value, Tensor):
        return value
    return _convert(value, None, None if like is None or hasattr(value, "_handle") else like._device)


def first_tensor(values: tuple[ArrayLike, ...]) -> Tensor | None:
    """The first of `values` that is on a device, as a tensor."""
    for value in values:
        if isinstance(value, Tensor):
            return value
    return next((as_tensor(value) for value in values if hasattr(value, "_handle")), None)


def as_tensors(*values: ArrayLike) -> list[Tensor]:
    """All of `values` as tensors. Those on the host join the first one that is on a device."""
    like = first_tensor(values)
    return [as_tensor(value, like) for value in values]


def is_number(value: object) -> bool:
    """Whether it is one of Python's numbers, which have no type of their own. Some of NumPy's derive from them."""
    return isinstance(value, (int, float, complex)) and not isinstance(value, np.generic)


def is_operand(value: object) -> bool:
    """Whether a tensor's operators take it. Other libraries' arrays, such as Dask's, get to answer themselves."""
    return isinstance(value, _OPERANDS)


def operand(value: ArrayLike, like: Tensor, op: int = 0) -> tuple[Any, ...]:
    """The fields of an `emc_operand`, which keep it alive, for a value that is combined with `like`."""
    kind = type(value)
    if kind is Tensor:
        return (value._handle,)
    if kind is float:
        return NO_TENSOR, (FLOAT, value)
    if kind is int and value.bit_length() < 64:
        return NO_TENSOR, (INT, 0.0, 0.0, value)
    if not is_number(value):
        return (as_tensor(value, like)._handle,)
    if isinstance(value, int) and value.bit_length() > 63:
        return NO_TENSOR, _large_number(value, like.dtype, op)
    return NO_TENSOR, number(value)


def _large_number(value: int, dtype: DType, op: int) -> tuple[Any, ...]:
    if op in _COMPARISONS and dtype.kind in "biu" and not -(1 << 63) <= value < 1 << 64:
        # Any number past the type's range compares alike.
        return number(math.inf if value > 0 else -math.inf)
    return number(value) if op and dtype.kind == "b" else number_for(value, dtype)


def operands(op: int, values: tuple[ArrayLike, ...]) -> tuple[Tensor, list[tuple[Any, ...]]]:
    """One of some values as a tensor, and the `emc_operand` of each."""
    like = first_tensor(values)
    if like is None:
        # One of them must become a tensor. Numbers stay numbers beside an array, and so keep having no type.
        at = next((at for at, value in enumerate(values) if not is_number(value)), 0)
        like = as_tensor(values[at])
        values = (*values[:at], like, *values[at + 1 :])
    return like, [operand(value, like, op) for value in values]


def apply(op: int, *values: ArrayLike) -> Tensor:
    """The result of an `emc_op`."""
    first = values[0]
    if type(first) is Tensor:
        if len(values) == 1:
            return _result(op, first, ((first._handle,),))
        if len(values) == 2:
            return _result(op, first, ((first._handle,), operand(values[1], first, op)))
    return _result(op, *operands(op, values))
