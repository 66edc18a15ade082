"""Moves data between the host, buffers, devices and types."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from .. import numpy as xp
from .._arguments import Argument
from .._buffer import Buffer
from .._cuda_array import CudaArray, is_in_cuda
from .._device import Device, DeviceLike
from .._dtypes import DType, Shape
from .._errors import ArgumentError
from .._ffi import lib
from .._host import HostArray, as_array, contiguous, pointer
from .._tensor import ArrayLike, Tensor, as_tensor, derive, is_number, make
from .._tensor_types import (
    DTYPES,
    PYTHON_TYPES,
    NumberOverflowError,
    as_dtype,
    check,
    default_dtype,
    dtype_code,
    find_device,
    number_for,
)
from ._results import as_output, check_cast, store

__all__ = [
    "array",
    "asanyarray",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "asnumpy",
    "astype",
    "copy",
    "copyto",
    "evaluate",
    "from_dlpack",
    "frombuffer",
    "fromiter",
]

_NUMPY_WRAPS = np.__version__.startswith("1.")


class Records:
    """The structs of a `Buffer`. Each field, such as `records["mass"]`, is a tensor that shares the buffer's memory."""

    def __init__(self, buffer: Buffer, dtype: DType, shape: Shape, strides: tuple[int, ...], offset: int) -> None:
        self._buffer, self.dtype, self.shape, self._strides, self._offset = buffer, dtype, shape, strides, offset

    def __getitem__(self, name: str) -> Any:
        fields: Any = self.dtype.fields
        if not isinstance(name, str) or name not in fields:
            raise ArgumentError(f"structs are indexed by a field, not by {name!r}; these have {', '.join(fields)}")
        dtype, offset = fields[name][:2]
        strides = self._strides + _byte_strides(dtype.shape, dtype.base)
        return _share(self._buffer, dtype.base, self.shape + dtype.shape, strides, self._offset + offset)

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        self[name][...] = value

    def __repr__(self) -> str:
        return f"<emcompute records of {self.dtype}, shape {self.shape}>"


def _byte_strides(shape: Shape, dtype: DType) -> tuple[int, ...]:
    return tuple(dtype.itemsize * int(np.prod(shape[axis + 1 :])) for axis in range(len(shape)))


def _share(buffer: Buffer, dtype: DType, shape: Shape, strides: tuple[int, ...], offset: int) -> Tensor:
    if dtype.names:
        return cast(Tensor, Records(buffer, dtype, shape, strides, offset))
    if not dtype.isnative:
        raise ArgumentError(f"the buffer holds {dtype}, but a tensor needs native byte order")
    layout = dtype_code(dtype), shape, len(shape), strides, offset
    return make(lib.emc_tensor_from_buffer, buffer.device, buffer._handle, *layout)


def filled(shape: Shape, value: Any, code: int, device: Device) -> Tensor:
    """A tensor of one Python number, which takes no memory until it is written to."""
    return make(lib.emc_tensor_full, device, device._handle, code, shape, len(shape), [number_for(value, DTYPES[code])])


def _upload(host: HostArray, device: Device) -> Tensor:
    code = dtype_code(host.dtype)
    if not host.ndim:
        return filled((), host.item(), code, device)
    host = contiguous(host.astype(DTYPES[code], copy=False))
    return make(lib.emc_tensor_create, device, device._handle, code, host.shape, host.ndim, pointer(host), host.nbytes)


def _leaves(nested: Any) -> Iterator[Any]:
    """An item of each type from each of the innermost lists."""
    kinds = dict(zip(map(type, nested), nested, strict=True))
    if any(issubclass(kind, (list, tuple)) for kind in kinds):
        for item in nested:
            yield from _leaves(item) if isinstance(item, (list, tuple)) else (item,)
    else:
        yield from kinds.values()


def _numbers_as(value: Any, dtype: DType) -> HostArray:
    """Python's numbers in an array. An integer that does not fit raises."""
    host = np.array(value, dtype)
    if _NUMPY_WRAPS and dtype.kind in "iu":
        given = np.array(value)
        if given.dtype.kind in "iu" and (given != host).any():
            raise NumberOverflowError(f"the number {given[given != host][0]} is out of bounds for {dtype}")
    return host


def _from_python(value: Any, dtype: DTypeLike | None, device: DeviceLike) -> Tensor:
    leaves = list(_leaves(value)) if isinstance(value, (list, tuple)) else []
    resident = next((leaf for leaf in leaves if isinstance(leaf, (Tensor, Buffer))), None)
    if resident is not None:
        return xp.stack([asarray(item, dtype, device=resident.device if device is None else device) for item in value])
    device = find_device(device)
    if dtype is not None:
        return _upload(_numbers_as(value, as_dtype(dtype, device)), device)
    host = np.array(value)
    if host.dtype.kind in PYTHON_TYPES and all(map(is_number, leaves)):
        default = default_dtype(PYTHON_TYPES[host.dtype.kind], device)
        if default.itemsize != host.itemsize:
            host = _numbers_as(value, default)
    return _upload(host, device)


def _from_cuda(value: Any, device: Device, copy: bool | None, refusal: type[Exception]) -> Tensor:
    array = CudaArray(value, device, "the data")
    # This refuses structs, which the array would pass on as bytes.
    dtype_code(array.dtype)
    if copy is False and not array.is_mapped():
        raise refusal(f"CUDA has allocated this {type(value).__name__}, so a tensor of it is always a copy")
    result = make(lib.emc_cuda_array_to_tensor, device, array.handle)
    return result.copy() if copy and array.is_mapped() else result


def in_order(x: Tensor, order: str | None) -> Tensor:
    """`x`, or a copy with its elements in C's or Fortran's order if that is asked for."""
    if order not in (None, "C", "F", "A", "K"):
        raise ArgumentError(f"`order` must be 'C', 'F', 'A' or 'K', not {order!r}")
    if order == "C" and not x._describe().contiguous:
        return x.copy()
    return x.T.copy().T if order == "F" and not x.T._describe().contiguous else x


def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Tensor:
    """`obj` as a tensor. Host data is uploaded, and CUDA's is copied on the GPU.

    A tensor or a `Buffer` is shared, unless it has to change.
    With `copy=True` nothing is shared, and with `copy=False` what cannot be shared raises. A `Buffer` of structs
    gives an object whose fields, as in `asarray(particles)["mass"]`, are tensors.
    """
    if isinstance(obj, Buffer):
        obj = _share(obj, obj.dtype, obj.shape, _byte_strides(obj.shape, obj.dtype), obj._offset)
    if isinstance(obj, Records) and dtype is None and not copy and device is None:
        return cast(Tensor, obj)
    if isinstance(obj, Tensor):
        result = obj
        if device is not None and find_device(device) is not obj._device:
            return asarray(obj.numpy(), dtype, order, device=device, copy=copy)
        if dtype is not None and as_dtype(dtype, obj._device) is not obj.dtype:
            result = make(lib.emc_tensor_astype, obj, obj._handle, dtype_code(dtype, obj._device))
        elif copy or (copy is None and obj._is_result and not obj.shape):
            # This also turns a scalar into an array, which `+=` changes in place.
            result = make(lib.emc_tensor_copy, obj, obj._handle)
    elif isinstance(obj, (Argument, Records)):
        raise ArgumentError(f"{obj!r} cannot be made a tensor")
    elif is_number(obj) and (dtype is not None or not isinstance(obj, int) or obj.bit_length() < 64):
        device = find_device(device)
        kind = next(kind for kind in (bool, int, float, complex) if isinstance(obj, kind))
        result = filled((), obj, dtype_code(kind if dtype is None else dtype, device), device)
    elif is_number(obj) or isinstance(obj, (list, tuple, range)):
        result = _from_python(obj, dtype, device)
    elif type(obj) is not np.ndarray and is_in_cuda(obj):
        obj = _from_cuda(obj, find_device(device), copy, ArgumentError)
        return asarray(obj, dtype, order, copy=None if copy else copy)
    else:
        device, host = find_device(device), as_array(obj, "the data")
        result = _upload(host if dtype is None else host.astype(as_dtype(dtype, device), copy=False), device)
    if order is not None:
        result = in_order(result, order)
    if copy is False and result is not obj:
        raise ArgumentError(f"this {type(obj).__name__} cannot become such a tensor without a copy")
    return result


asanyarray = asarray


def array(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: str | None = None,
    ndmin: int = 0,
    device: DeviceLike = None,
) -> Tensor:
    """Like `asarray`, but a copy by default, and with at least `ndmin` axes."""
    x = asarray(obj, dtype, order, device=device, copy=copy)
    return x[(None,) * (ndmin - x.ndim)] if ndmin and ndmin > x.ndim else x


def ascontiguousarray(x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """`x` in C order, with at least one axis."""
    return array(x, dtype, copy=None, order="C", ndmin=1, device=device)


def asfortranarray(x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """`x` in Fortran's order, with at least one axis."""
    return array(x, dtype, copy=None, order="F", ndmin=1, device=device)


def asnumpy(x: ArrayLike, /) -> HostArray:
    """Waits for a tensor, and gives its elements in a NumPy array."""
    return np.asarray(x)


def frombuffer(
    buffer: Any, dtype: DTypeLike = float, count: int = -1, offset: int = 0, *, device: DeviceLike = None
) -> Tensor:
    """A vector with a copy of the elements that some bytes hold."""
    return asarray(np.frombuffer(buffer, np.dtype(dtype), count, offset), device=device)


def fromiter(items: Iterable[Any], /, dtype: DTypeLike, count: int = -1, *, device: DeviceLike = None) -> Tensor:
    """A vector of the numbers that an iterable gives."""
    return asarray(np.fromiter(items, as_dtype(dtype, find_device(device)), count), device=device)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """A tensor from another library's array. One on the device's own GPU is copied there, and any other by the host."""
    if not isinstance(x, (Tensor, Buffer)):
        if is_in_cuda(x) and x.__dlpack_device__()[1] == find_device(device)._cuda_ordinal():
            return _from_cuda(x, find_device(device), copy, BufferError)
        if copy is False:
            raise BufferError(f"a tensor cannot share the memory of a {type(x).__name__}")
        is_on_host = x.__dlpack_device__()[0] == 1
        x = np.from_dlpack(x) if is_on_host else np.from_dlpack(x, device="cpu")
    return asarray(x, device=device, copy=copy)


def astype(
    x: ArrayLike,
    /,
    dtype: DTypeLike,
    order: str | None = None,
    casting: str = "unsafe",
    *,
    copy: bool = True,
    device: DeviceLike = None,
) -> Tensor:
    """`x` with its elements converted. With `copy=False` it is `x` itself if nothing changes."""
    tensor = as_tensor(x) if device is None else asarray(x, device=device)
    code = dtype_code(dtype, tensor._device)
    if casting != "unsafe":
        check_cast(tensor.dtype, DTYPES[code], casting)
    if copy or DTYPES[code] is not tensor.dtype:
        tensor = derive(lib.emc_tensor_astype, tensor, code)
    return tensor if order is None else in_order(tensor, order)


def copy(x: ArrayLike, /, order: str | None = None) -> Tensor:
    """A copy, which later writes to `x` do not change."""
    tensor = derive(lib.emc_tensor_copy, as_tensor(x))
    return tensor if order is None else in_order(tensor, order)


def copyto(dst: Tensor | Buffer, src: ArrayLike, casting: str = "same_kind", where: ArrayLike = True) -> None:
    """Overwrites `dst` with `src`, which is broadcast, where `where` is true."""
    target = as_output(dst)
    dtype = xp.result_type(target, src) if is_number(src) else None
    store(
        target, as_tensor(src, target) if dtype is None else asarray(src, dtype, device=target._device), where, casting
    )


def evaluate(*tensors: Tensor) -> None:
    """Starts the work that the tensors still need, and does not wait. No result depends on it."""
    handles = [as_tensor(tensor)._handle for tensor in tensors]
    check(lib.emc_tensor_evaluate(handles, len(handles)))
