"""Running sums and products along an axis."""

from functools import lru_cache, partial

from numpy.typing import DTypeLike

from .._errors import ArgumentError
from .._ffi import CData, descriptor, lib
from .._tensor import ArrayLike, Tensor, apply, as_tensor, make
from .._tensor_types import dtype_code, integer
from ._results import deliver
from ._shapes import ravel
from ._ufunc import SCANS

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "nancumprod", "nancumsum"]


@lru_cache
def _options(code: int, include_initial: bool) -> CData:
    return descriptor("emc_scan_desc", dtype=code, include_initial=include_initial)


def _scan(op: int, x: Tensor, axis: int, dtype: DTypeLike | None, include_initial: bool = False) -> Tensor:
    options = _options(0 if dtype is None else dtype_code(dtype, x._device), bool(include_initial))
    return make(lib.emc_tensor_scan, x, x._handle, op, integer(axis, "an axis"), options)


def _cumulative(
    op: int, x: ArrayLike, axis: int | None, dtype: DTypeLike | None, out: Tensor | None, include_initial: bool = False
) -> Tensor:
    """With no axis it runs over the flattened elements."""
    tensor = as_tensor(x)
    if tensor.ndim == 0 or (axis is None and tensor.ndim > 1):
        tensor = ravel(tensor)
    return deliver(_scan(op, tensor, 0 if axis is None else axis, dtype, include_initial), out, "unsafe")


def _with_one_axis(x: ArrayLike, axis: int | None) -> Tensor:
    tensor = as_tensor(x)
    if axis is None and tensor.ndim > 1:
        raise ArgumentError(f"a tensor of shape {tensor.shape} has several axes, so `axis` must say which to run along")
    return tensor


def _without_nan(x: ArrayLike, neutral: int) -> Tensor:
    tensor = as_tensor(x)
    if tensor.dtype.kind not in "fc":
        return tensor
    return apply(lib.EMC_OP_WHERE, apply(lib.EMC_OP_IS_NAN, tensor), neutral, tensor)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum, which starts with a zero if `include_initial`. It has the type that `sum` gives."""
    return _cumulative(lib.EMC_OP_ADD, _with_one_axis(x, axis), axis, dtype, out, include_initial)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running product, which starts with a one if `include_initial`."""
    return _cumulative(lib.EMC_OP_MULTIPLY, _with_one_axis(x, axis), axis, dtype, out, include_initial)


def cumsum(
    x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None, out: Tensor | None = None
) -> Tensor:
    """The running sum along an axis, or else of the flattened elements."""
    return _cumulative(lib.EMC_OP_ADD, x, axis, dtype, out)


def cumprod(
    x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None, out: Tensor | None = None
) -> Tensor:
    """The running product along an axis, or else of the flattened elements."""
    return _cumulative(lib.EMC_OP_MULTIPLY, x, axis, dtype, out)


def nancumsum(
    x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None, out: Tensor | None = None
) -> Tensor:
    """Like `cumsum`, with zero for each NaN."""
    return cumsum(_without_nan(x, 0), axis, dtype, out)


def nancumprod(
    x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None, out: Tensor | None = None
) -> Tensor:
    """Like `cumprod`, with one for each NaN."""
    return cumprod(_without_nan(x, 1), axis, dtype, out)


_ACCUMULATED = (
    *("ADD", "MULTIPLY", "MINIMUM", "MAXIMUM", "FMIN", "FMAX", "LOGADDEXP", "LOGADDEXP2", "HYPOT", "GCD"),
    *("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_XOR", "BITWISE_AND", "BITWISE_OR", "BITWISE_XOR"),
)
SCANS.update({op: partial(_scan, op) for op in (getattr(lib, f"EMC_OP_{name}") for name in _ACCUMULATED)})
