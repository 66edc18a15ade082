"""The library's elementwise operations, under the standard's names and NumPy's."""

from typing import Any, overload

import numpy as np

from .. import numpy as xp
from .._errors import ArgumentError
from .._ffi import lib
from .._tensor import ArrayLike, Tensor, apply, as_tensor, derive
from ._results import deliver
from ._ufunc import Binary, Unary, ufunc

# fmt: off
__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "around", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and", "bitwise_invert", "bitwise_left_shift",
    "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "cbrt", "ceil", "clip", "conj", "conjugate",
    "copysign", "cos", "cosh", "deg2rad", "degrees", "divide", "equal", "erf", "erfc", "exp", "exp2", "expm1", "fix",
    "floor", "floor_divide", "fmax", "fmin", "fmod", "gcd", "greater", "greater_equal", "hypot", "imag", "invert",
    "isfinite", "isinf", "isnan", "lcm", "left_shift", "less", "less_equal", "log", "log10", "log1p", "log2",
    "logaddexp", "logaddexp2", "logical_and", "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mod",
    "multiply", "negative", "nextafter", "not_equal", "positive", "pow", "power", "rad2deg", "radians", "real",
    "reciprocal", "remainder", "right_shift", "rint", "round", "sign", "signbit", "sin", "sinh", "sqrt", "square",
    "subtract", "tan", "tanh", "true_divide", "trunc", "ufunc", "where",
]
# fmt: on

negative = Unary("negative", lib.EMC_OP_NEGATIVE)
positive = Unary("positive", lib.EMC_OP_POSITIVE)
abs = absolute = Unary("abs", lib.EMC_OP_ABS)
square = Unary("square", lib.EMC_OP_SQUARE)
sqrt = Unary("sqrt", lib.EMC_OP_SQRT)
cbrt = Unary("cbrt", lib.EMC_OP_CBRT)
reciprocal = Unary("reciprocal", lib.EMC_OP_RECIPROCAL)
conj = conjugate = Unary("conj", lib.EMC_OP_CONJ)
sign = Unary("sign", lib.EMC_OP_SIGN)
signbit = Unary("signbit", lib.EMC_OP_SIGNBIT)
isnan = Unary("isnan", lib.EMC_OP_IS_NAN)
isinf = Unary("isinf", lib.EMC_OP_IS_INF)
isfinite = Unary("isfinite", lib.EMC_OP_IS_FINITE)
logical_not = Unary("logical_not", lib.EMC_OP_LOGICAL_NOT)
bitwise_invert = invert = bitwise_not = Unary("bitwise_invert", lib.EMC_OP_BITWISE_INVERT)
floor = Unary("floor", lib.EMC_OP_FLOOR)
ceil = Unary("ceil", lib.EMC_OP_CEIL)
trunc = fix = Unary("trunc", lib.EMC_OP_TRUNC)
rint = Unary("rint", lib.EMC_OP_RINT)
exp = Unary("exp", lib.EMC_OP_EXP)
exp2 = Unary("exp2", lib.EMC_OP_EXP2)
expm1 = Unary("expm1", lib.EMC_OP_EXPM1)
log = Unary("log", lib.EMC_OP_LOG)
log2 = Unary("log2", lib.EMC_OP_LOG2)
log10 = Unary("log10", lib.EMC_OP_LOG10)
log1p = Unary("log1p", lib.EMC_OP_LOG1P)
sin = Unary("sin", lib.EMC_OP_SIN)
cos = Unary("cos", lib.EMC_OP_COS)
tan = Unary("tan", lib.EMC_OP_TAN)
asin = arcsin = Unary("asin", lib.EMC_OP_ASIN)
acos = arccos = Unary("acos", lib.EMC_OP_ACOS)
atan = arctan = Unary("atan", lib.EMC_OP_ATAN)
sinh = Unary("sinh", lib.EMC_OP_SINH)
cosh = Unary("cosh", lib.EMC_OP_COSH)
tanh = Unary("tanh", lib.EMC_OP_TANH)
asinh = arcsinh = Unary("asinh", lib.EMC_OP_ASINH)
acosh = arccosh = Unary("acosh", lib.EMC_OP_ACOSH)
atanh = arctanh = Unary("atanh", lib.EMC_OP_ATANH)
erf = Unary("erf", lib.EMC_OP_ERF)
erfc = Unary("erfc", lib.EMC_OP_ERFC)
degrees = rad2deg = Unary("degrees", lib.EMC_OP_DEGREES)
radians = deg2rad = Unary("radians", lib.EMC_OP_RADIANS)

add = Binary("add", lib.EMC_OP_ADD)
subtract = Binary("subtract", lib.EMC_OP_SUBTRACT)
multiply = Binary("multiply", lib.EMC_OP_MULTIPLY)
divide = true_divide = Binary("divide", lib.EMC_OP_DIVIDE)
floor_divide = Binary("floor_divide", lib.EMC_OP_FLOOR_DIVIDE)
remainder = mod = Binary("remainder", lib.EMC_OP_REMAINDER)
fmod = Binary("fmod", lib.EMC_OP_FMOD)
power = pow = Binary("power", lib.EMC_OP_POWER)
equal = Binary("equal", lib.EMC_OP_EQUAL)
not_equal = Binary("not_equal", lib.EMC_OP_NOT_EQUAL)
less = Binary("less", lib.EMC_OP_LESS)
less_equal = Binary("less_equal", lib.EMC_OP_LESS_EQUAL)
greater = Binary("greater", lib.EMC_OP_GREATER)
greater_equal = Binary("greater_equal", lib.EMC_OP_GREATER_EQUAL)
maximum = Binary("maximum", lib.EMC_OP_MAXIMUM)
minimum = Binary("minimum", lib.EMC_OP_MINIMUM)
fmax = Binary("fmax", lib.EMC_OP_FMAX)
fmin = Binary("fmin", lib.EMC_OP_FMIN)
logical_and = Binary("logical_and", lib.EMC_OP_LOGICAL_AND)
logical_or = Binary("logical_or", lib.EMC_OP_LOGICAL_OR)
logical_xor = Binary("logical_xor", lib.EMC_OP_LOGICAL_XOR)
bitwise_and = Binary("bitwise_and", lib.EMC_OP_BITWISE_AND)
bitwise_or = Binary("bitwise_or", lib.EMC_OP_BITWISE_OR)
bitwise_xor = Binary("bitwise_xor", lib.EMC_OP_BITWISE_XOR)
bitwise_left_shift = left_shift = Binary("bitwise_left_shift", lib.EMC_OP_BITWISE_LEFT_SHIFT)
bitwise_right_shift = right_shift = Binary("bitwise_right_shift", lib.EMC_OP_BITWISE_RIGHT_SHIFT)
copysign = Binary("copysign", lib.EMC_OP_COPYSIGN)
nextafter = Binary("nextafter", lib.EMC_OP_NEXTAFTER)
hypot = Binary("hypot", lib.EMC_OP_HYPOT)
atan2 = arctan2 = Binary("atan2", lib.EMC_OP_ATAN2)
logaddexp = Binary("logaddexp", lib.EMC_OP_LOGADDEXP)
logaddexp2 = Binary("logaddexp2", lib.EMC_OP_LOGADDEXP2)
gcd = Binary("gcd", lib.EMC_OP_GCD)
lcm = Binary("lcm", lib.EMC_OP_LCM)


def real(x: ArrayLike, /) -> Tensor:
    """A view of the real parts."""
    return derive(lib.emc_tensor_real, as_tensor(x))


def imag(x: ArrayLike, /) -> Tensor:
    """A view of the imaginary parts, or zeros if `x` is not complex."""
    return derive(lib.emc_tensor_imag, as_tensor(x))


@overload
def where(condition: ArrayLike, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Tensor: ...
def where(condition: ArrayLike, x1: ArrayLike = None, x2: ArrayLike = None, /) -> Any:
    """`x1` where `condition` is true, and `x2` elsewhere. With only a condition, it is `nonzero`."""
    if (x1 is None) != (x2 is None):
        raise ArgumentError("where takes a condition alone, or with two values")
    return xp.nonzero(condition) if x1 is None else apply(lib.EMC_OP_WHERE, condition, x1, x2)


def clip(
    x: ArrayLike,
    /,
    min: ArrayLike = None,
    max: ArrayLike = None,
    out: Tensor | None = None,
    *,
    a_min: ArrayLike = None,
    a_max: ArrayLike = None,
) -> Tensor:
    """Limits the elements to a range, either end of which may be `None`. `a_min` and `a_max` are NumPy's names."""
    tensor, low, high = as_tensor(x), a_min if min is None else min, a_max if max is None else max
    if (type(low) is int or type(high) is int) and tensor.dtype.kind in "iu":
        # A bound that the type cannot hold is no bound.
        limits = np.iinfo(tensor.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is not None and high is not None:
        return deliver(apply(lib.EMC_OP_CLIP, tensor, low, high), out)
    if low is not None:
        return maximum(tensor, low, out)
    return deliver(tensor.copy(), out) if high is None else minimum(tensor, high, out)


def round(x: ArrayLike, /, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Rounds to a number of decimal places, and a half to the even neighbour."""
    tensor = as_tensor(x)
    if not decimals or (decimals > 0 and tensor.dtype.kind in "iu"):
        return deliver(apply(lib.EMC_OP_ROUND, tensor), out)
    if decimals > 0:
        return deliver(rint(tensor * 10.0**decimals) / 10.0**decimals, out)
    return deliver((rint(tensor / 10.0**-decimals) * 10.0**-decimals).astype(tensor.dtype, copy=False), out)


around = round
