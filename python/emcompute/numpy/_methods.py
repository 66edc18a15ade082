"""The methods of `Tensor` beyond its operators. Most are functions of this package that take a tensor first."""

import operator
from dataclasses import dataclass
from typing import Any, cast

from numpy.typing import DTypeLike

from .._buffer import Buffer
from .._device import DeviceLike
from .._errors import ArgumentError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, make
from .._tensor_types import check, dtype_code
from . import (
    _conversion,
    _elementwise,
    _indexing,
    _joining,
    _mathematics,
    _printing,
    _products,
    _protocols,
    _reductions,
    _scans,
    _shapes,
    _sorting,
    _statistics,
)


@dataclass(frozen=True)
class Flags:
    """How a tensor lies in memory. As in NumPy, `flags["C_CONTIGUOUS"]` works too."""

    c_contiguous: bool
    f_contiguous: bool

    def __getitem__(self, name: str) -> bool:
        return {"C": self.c_contiguous, "F": self.f_contiguous}[name.removesuffix("_CONTIGUOUS")]


def _one_value(x: Any, what: str) -> Any:
    if x.size != 1:
        advice = "; use .any() or .all()" if what == "bool" else ""
        raise ArgumentError(f"only a tensor of one element converts to {what}, not one of shape {x.shape}{advice}")
    return x.numpy().item()


def _spread(values: tuple[Any, ...]) -> Any:
    """Sizes or axes, which a method takes one by one or as one tuple."""
    return values[0] if len(values) == 1 else values


class Methods:
    """Type checkers see this as a base of `Tensor`, which in fact gets a copy of each method."""

    __slots__ = ()

    all = _reductions.all
    any = _reductions.any
    argmax = _reductions.argmax
    argmin = _reductions.argmin
    max = _reductions.max
    mean = _reductions.mean
    min = _reductions.min
    prod = _reductions.prod
    std = _reductions.std
    sum = _reductions.sum
    var = _reductions.var

    ptp = _statistics.ptp

    cumprod = _scans.cumprod
    cumsum = _scans.cumsum

    argpartition = _sorting.argpartition
    argsort = _sorting.argsort
    partition = _sorting.partition_in_place
    searchsorted = _sorting.searchsorted
    sort = _sorting.sort_in_place

    astype = _conversion.astype
    copy = _conversion.copy

    nonzero = _indexing.nonzero
    put = _indexing.put
    repeat = _joining.repeat
    take = _indexing.take

    def compress(self, condition: ArrayLike, axis: int | None = None, out: Tensor | None = None) -> Tensor:
        """The slices along an axis for which `condition` is true."""
        return _indexing.compress(condition, self, axis, out)

    clip = _elementwise.clip
    round = _elementwise.round

    diagonal = _shapes.diagonal
    ravel = _shapes.ravel
    squeeze = _shapes.squeeze
    swapaxes = _shapes.swapaxes

    dot = _products.dot
    trace = _products.trace
    __matmul__ = _products.matmul_operator
    __rmatmul__ = _products.reflected_matmul_operator
    __imatmul__ = _products.in_place_matmul_operator

    __array__ = _protocols.array
    __array_function__ = _protocols.array_function
    __array_namespace__ = _protocols.array_namespace
    __array_ufunc__ = _protocols.array_ufunc

    __divmod__ = _mathematics.divmod

    def __rdivmod__(self, other: ArrayLike, /) -> tuple[Tensor, Tensor]:
        return _mathematics.divmod(other, self)

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return _shapes.permute_dims(self)

    @property
    def mT(self) -> Tensor:
        """A view in which the last two axes have changed places."""
        return _shapes.matrix_transpose(self)

    @property
    def real(self) -> Tensor:
        """A view of the real parts."""
        return _elementwise.real(self)

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Tensor:
        """A view of the imaginary parts, or zeros."""
        return _elementwise.imag(self)

    @imag.setter
    def imag(self: Any, value: ArrayLike) -> None:
        if self.dtype.kind != "c":
            raise ArgumentError(f"a tensor of {self.dtype} has no imaginary parts to set")
        self.imag[...] = value

    @property
    def flags(self: Any) -> Flags:
        return Flags(self._describe().contiguous, self.T._describe().contiguous)

    def conj(self) -> Tensor:
        """The complex conjugate."""
        return _elementwise.conj(self)

    conjugate = conj

    def reshape(self, *sizes: Any, shape: Any = None, order: str = "C", copy: bool | None = None) -> Tensor:
        """The elements in another shape: a view if it can be one."""
        return _shapes.reshape(self, _spread(sizes) if shape is None else shape, order, copy=copy)

    def transpose(self, *axes: Any) -> Tensor:
        """A view with its axes in the given order, or reversed."""
        return _shapes.permute_dims(self, _spread(axes) if axes else None)

    def flatten(self, order: str = "C") -> Tensor:
        """A copy of the elements along one axis."""
        return _shapes.reshape(self, -1, order, copy=True)

    def view(self: Any, dtype: DTypeLike | None = None) -> Tensor:
        """A view of the same bytes as another type. The last axis grows or shrinks to match."""
        code = dtype_code(self.dtype if dtype is None else dtype, self._device)
        return make(lib.emc_tensor_view, self, self._handle, code)

    def fill(self: Any, value: ArrayLike) -> None:
        """Sets every element to `value`."""
        self[...] = value

    def to_device(self, device: DeviceLike, /, stream: None = None) -> Tensor:
        """The tensor itself if it is on that device, and otherwise a copy that is."""
        if stream is not None:
            raise ArgumentError("a device has one queue, so `stream` must be None")
        return _conversion.asarray(self, device=device)

    def to_buffer(self: Any) -> Buffer:
        """A `Buffer` that shares the memory of a contiguous tensor."""
        buffer, handle = Buffer._receive(self.shape, self.dtype, self._device)
        check(lib.emc_tensor_to_buffer(self._handle, handle))
        return buffer

    def get(self: Any) -> Any:
        """CuPy's name for `numpy()`."""
        return self.numpy()

    def item(self: Any, *index: Any) -> Any:
        """Waits for the only element, or for the one at a flat or a full index, and gives it as a Python number."""
        key = _spread(index)
        return _one_value(self[key] if isinstance(key, tuple) else self.reshape(-1)[key], "a number")

    def tolist(self: Any) -> Any:
        """Waits for the elements, and gives them as nested lists of Python numbers."""
        return self.numpy().tolist()

    def tobytes(self: Any, order: Any = "C") -> bytes:
        """Waits for the elements, and gives their bytes."""
        return cast(bytes, self.numpy().tobytes(order))

    def __bool__(self, /) -> bool:
        return bool(_one_value(self, "bool"))

    def __int__(self, /) -> int:
        return int(_one_value(self, "int"))

    def __float__(self, /) -> float:
        return float(_one_value(self, "float"))

    def __complex__(self, /) -> complex:
        return complex(_one_value(self, "complex"))

    def __index__(self: Any, /) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise ArgumentError(f"a tensor of {self.dtype} and shape {self.shape} is not one integer")
        return operator.index(self.item())

    def __round__(self, decimals: int | None = None, /) -> Any:
        rounded = _elementwise.round(self, decimals or 0)
        return int(rounded) if decimals is None else rounded

    def __contains__(self, value: ArrayLike, /) -> bool:
        return bool(_elementwise.equal(self, value).any())

    def __copy__(self) -> Tensor:
        return _conversion.copy(self)

    def __deepcopy__(self, memo: object) -> Tensor:
        return _conversion.copy(self)

    def __repr__(self: Any) -> str:
        return _printing.to_repr(self)

    def __str__(self: Any) -> str:
        return _printing.to_str(self)

    def __format__(self: Any, specification: str, /) -> str:
        return _printing.to_format(self, specification)


def add_to_tensor() -> None:
    for name, method in vars(Methods).items():
        if callable(method) or isinstance(method, property):
            setattr(Tensor, name, method)
