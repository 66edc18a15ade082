"""The names of types, questions about them, and constants. Types are NumPy's own."""

import builtins
from dataclasses import dataclass
from functools import reduce
from math import e, inf, nan, pi
from typing import Any

import numpy as np
from numpy import (
    bool_,
    cdouble,
    complex64,
    complex128,
    complexfloating,
    csingle,
    double,
    dtype,
    errstate,
    euler_gamma,
    float16,
    float32,
    float64,
    floating,
    generic,
    get_printoptions,
    half,
    index_exp,
    inexact,
    int8,
    int16,
    int32,
    int64,
    int_,
    intc,
    integer,
    intp,
    isscalar,
    issubdtype,
    ndindex,
    newaxis,
    number,
    printoptions,
    promote_types,
    s_,
    set_printoptions,
    signedinteger,
    single,
    uint,
    uint8,
    uint16,
    uint32,
    uint64,
    uintp,
    unsignedinteger,
)
from numpy import bool_ as bool

from .._device import get_device
from .._dtypes import DType
from .._errors import ArgumentError
from .._ffi import ffi, lib
from .._tensor import ArrayLike, as_tensor, first_tensor, is_number
from .._tensor import Tensor as ndarray
from .._tensor_types import DTYPES, NO_TENSOR, check, dtype_code
from .._tensor_types import number as c_number
from ._conversion import filled

# fmt: off
__all__ = [
    "bool", "bool_", "can_cast", "cdouble", "complex64", "complex128", "complexfloating", "csingle", "double", "dtype",
    "e", "errstate", "euler_gamma", "finfo", "float16", "float32", "float64", "floating", "generic", "get_printoptions",
    "half", "iinfo", "index_exp", "inexact", "inf", "int8", "int16", "int32", "int64", "int_", "intc", "integer",
    "intp", "iscomplexobj", "isdtype", "isrealobj", "isscalar", "issubdtype", "nan", "ndarray", "ndindex", "newaxis",
    "number", "pi", "printoptions", "promote_types", "result_type", "s_", "set_printoptions", "signedinteger", "single",
    "uint", "uint8", "uint16", "uint32", "uint64", "uintp", "unsignedinteger",
]
# fmt: on

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def _dtype_of(value: Any) -> DType:
    """The type of an array, or the type that `value` names."""
    return np.dtype(value if isinstance(value, type) else getattr(value, "dtype", value))


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a float type. They are Python's numbers, so they change no tensor's type."""

    bits: int
    eps: float
    epsneg: float
    max: float
    min: float
    smallest_normal: float
    tiny: float
    resolution: float
    precision: int
    nmant: int
    maxexp: int
    minexp: int
    dtype: DType


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a float type, of a complex type's parts, or of a tensor's type."""
    info = np.finfo(_dtype_of(type))
    sizes = map(float, (info.eps, info.epsneg, info.max, info.min, info.smallest_normal, info.tiny, info.resolution))
    fields: list[Any] = [info.bits, *sizes, info.precision, info.nmant, info.maxexp, info.minexp, info.dtype]
    return FloatInfo(*fields)


def iinfo(type: Any, /) -> "np.iinfo[Any]":
    """The limits of an integer type, or of a tensor's type."""
    return np.iinfo(_dtype_of(type))


def can_cast(from_: Any, to: Any, /, casting: Any = "safe") -> builtins.bool:
    """Whether a type, or a tensor's type, converts to another by a rule of NumPy's."""
    return np.can_cast(_dtype_of(from_), to, casting)


def isdtype(dtype: Any, kind: Any) -> builtins.bool:
    """Whether a type is another, or is of a kind such as "real floating", or is one of a tuple of those."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, str) and kind not in _KINDS:
        raise ArgumentError(f"{kind!r} is no kind of type; the kinds are {', '.join(map(repr, _KINDS))}")
    return np.dtype(dtype).kind in _KINDS[kind] if isinstance(kind, str) else np.dtype(dtype) == np.dtype(kind)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The type in which tensors, types and Python numbers combine."""
    if not arrays_and_dtypes:
        raise ArgumentError("result_type takes at least one tensor, type or number")
    numbers = [each for each in arrays_and_dtypes if is_number(each)]
    dtypes = [_dtype_of(each) for each in arrays_and_dtypes if not is_number(each)]
    if not numbers:
        return reduce(np.promote_types, dtypes)
    like = first_tensor(arrays_and_dtypes)
    device = get_device() if like is None else like._device
    # Only a number's kind counts.
    operands: list[Any] = [(NO_TENSOR, c_number(type(each)())) for each in numbers]
    operands += [(filled((), 0, dtype_code(each), device)._handle,) for each in dtypes]
    code = ffi.new("emc_dtype *")
    check(lib.emc_device_get_result_type(device._handle, operands, len(operands), code))
    return DTYPES[code[0]]


def iscomplexobj(x: ArrayLike, /) -> builtins.bool:
    """Whether its type is complex."""
    return builtins.bool((x if hasattr(x, "dtype") else as_tensor(x)).dtype.kind == "c")


def isrealobj(x: ArrayLike, /) -> builtins.bool:
    """Whether its type is not complex."""
    return not iscomplexobj(x)
