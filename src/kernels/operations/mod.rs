//! The elementwise operations of tensors.
//!
//! `table` has a row for each. `types` applies NumPy's rules to its operands, and `wgsl` writes its expression, which
//! may call the functions in `shader/library/operations`.

mod table;
mod types;
mod wgsl;

pub(crate) use types::{Argument, Resolved, Typed, resolve, result_type};
pub(crate) use wgsl::{INCLUDES, cast, narrow};

/// An elementwise operation on the operands `a`, `b` and `c`. Its types and results are NumPy's.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `a + b`. For bools it is `a or b`.
    Add = 1,
    /// `a - b`.
    Subtract = 2,
    /// `a * b`.
    Multiply = 3,
    /// `a / b`, which is a float for integers too.
    Divide = 4,
    /// `a / b` rounded down. An integer divided by zero gives 0.
    FloorDivide = 5,
    /// What is left by floor division, with the sign of `b`.
    Remainder = 6,
    /// `a` to the power `b`.
    Power = 7,
    /// `-a`.
    Negative = 8,
    /// `+a`.
    Positive = 9,
    /// The magnitude, which is real for a complex number.
    Abs = 10,
    /// `a * a`.
    Square = 11,
    /// The square root.
    Sqrt = 12,
    /// The real part.
    Real = 13,
    /// The imaginary part.
    Imag = 14,
    /// The complex conjugate.
    Conj = 15,
    /// `a == b`.
    Equal = 16,
    /// `a != b`.
    NotEqual = 17,
    /// `a < b`. Complex numbers are ordered by their real parts first.
    Less = 18,
    /// `a <= b`.
    LessEqual = 19,
    /// `a > b`.
    Greater = 20,
    /// `a >= b`.
    GreaterEqual = 21,
    /// The greater, or a NaN if either is one.
    Maximum = 22,
    /// The lesser, or a NaN if either is one.
    Minimum = 23,
    /// Whether neither is zero.
    LogicalAnd = 24,
    /// Whether either is not zero.
    LogicalOr = 25,
    /// Whether `a` is zero.
    LogicalNot = 26,
    /// `b` where `a` is not zero, and `c` elsewhere.
    Where = 27,
    /// `minimum(maximum(a, b), c)`.
    Clip = 28,
    /// The complex number with the real part `a` and the imaginary part `b`.
    Complex = 29,
    /// Whether `a`, or a part of it, is a NaN.
    IsNan = 30,
    /// Whether `a`, or a part of it, is infinite.
    IsInf = 31,
    /// Whether `a` is neither infinite nor a NaN.
    IsFinite = 32,
    /// Whether the sign is negative, as that of -0 is.
    Signbit = 33,
    /// Whether just one is zero.
    LogicalXor = 34,
    /// `a & b`.
    BitwiseAnd = 35,
    /// `a | b`.
    BitwiseOr = 36,
    /// `a ^ b`.
    BitwiseXor = 37,
    /// `~a`. For a bool it is `not a`.
    BitwiseInvert = 38,
    /// `a << b`. A count that is negative or past the width shifts every bit out.
    BitwiseLeftShift = 39,
    /// `a >> b`, with the same rule for the count.
    BitwiseRightShift = 40,
    /// Rounds down.
    Floor = 41,
    /// Rounds up.
    Ceil = 42,
    /// Rounds towards zero.
    Trunc = 43,
    /// Rounds to the nearest whole number, and a half to the even one.
    Round = 44,
    /// The same, as a float.
    Rint = 45,
    /// `a` divided by its magnitude, or 0.
    Sign = 46,
    /// The magnitude of `a` with the sign of `b`.
    Copysign = 47,
    /// The number next to `a` towards `b`.
    Nextafter = 48,
    /// `sqrt(a * a + b * b)`, with no overflow on the way.
    Hypot = 49,
    /// `1 / a`, in the type of `a`.
    Reciprocal = 50,
    /// e to the power `a`.
    Exp = 51,
    /// 2 to the power `a`.
    Exp2 = 52,
    /// `exp(a) - 1`, precise near zero.
    Expm1 = 53,
    /// The natural logarithm.
    Log = 54,
    /// The logarithm to base 2.
    Log2 = 55,
    /// The logarithm to base 10.
    Log10 = 56,
    /// `log(1 + a)`, precise near zero.
    Log1p = 57,
    /// `log(exp(a) + exp(b))`, with no overflow on the way.
    Logaddexp = 58,
    /// The same in base 2.
    Logaddexp2 = 59,
    /// The sine.
    Sin = 60,
    /// The cosine.
    Cos = 61,
    /// The tangent.
    Tan = 62,
    /// The inverse sine.
    Asin = 63,
    /// The inverse cosine.
    Acos = 64,
    /// The inverse tangent.
    Atan = 65,
    /// The angle of the point whose y is `a` and whose x is `b`.
    Atan2 = 66,
    /// The hyperbolic sine.
    Sinh = 67,
    /// The hyperbolic cosine.
    Cosh = 68,
    /// The hyperbolic tangent.
    Tanh = 69,
    /// The inverse hyperbolic sine.
    Asinh = 70,
    /// The inverse hyperbolic cosine.
    Acosh = 71,
    /// The inverse hyperbolic tangent.
    Atanh = 72,
    /// The cube root.
    Cbrt = 73,
    /// The error function.
    Erf = 74,
    /// `1 - erf(a)`, precise where that is small.
    Erfc = 75,
    /// Converts radians to degrees.
    Degrees = 76,
    /// Converts degrees to radians.
    Radians = 77,
    /// What is left by division that rounds towards zero, with the sign of `a`.
    Fmod = 78,
    /// The greater, passing over a NaN.
    Fmax = 79,
    /// The lesser, passing over a NaN.
    Fmin = 80,
    /// The greatest common divisor.
    Gcd = 81,
    /// The least common multiple.
    Lcm = 82,
}
