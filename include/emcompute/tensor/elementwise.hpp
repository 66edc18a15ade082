// Elementwise operators and functions. Operands are broadcast, and a plain number takes the type of the tensor beside
// it unless it is of a higher kind. `emc_op` in emcompute.h describes each.
#pragma once

#include "tensor.hpp"

// Each entry has the function's name, its `emc_op`, and the rule for its result's type. `/` gives floats for integers
// too, and `%` has the sign of the divisor, as in NumPy.

#define EMC_UNARY_FUNCTIONS(X)                                                                                     \
    X(operator-, NEGATIVE, same) X(operator+, POSITIVE, same) X(operator~, BITWISE_INVERT, same)                   \
    X(floor, FLOOR, same) X(ceil, CEIL, same) X(trunc, TRUNC, same) X(round, ROUND, same) X(sign, SIGN, same)      \
    X(abs, ABS, part)                                                                                              \
    X(square, SQUARE, numeric) X(conj, CONJ, numeric) X(reciprocal, RECIPROCAL, numeric)                           \
    X(sqrt, SQRT, inexact) X(rint, RINT, inexact) X(exp, EXP, inexact) X(exp2, EXP2, inexact)                      \
    X(expm1, EXPM1, inexact) X(log, LOG, inexact) X(log2, LOG2, inexact) X(log10, LOG10, inexact)                  \
    X(log1p, LOG1P, inexact) X(sin, SIN, inexact) X(cos, COS, inexact) X(tan, TAN, inexact) X(asin, ASIN, inexact) \
    X(acos, ACOS, inexact) X(atan, ATAN, inexact) X(sinh, SINH, inexact) X(cosh, COSH, inexact)                    \
    X(tanh, TANH, inexact) X(asinh, ASINH, inexact) X(acosh, ACOSH, inexact) X(atanh, ATANH, inexact)              \
    X(cbrt, CBRT, inexact) X(erf, ERF, inexact) X(erfc, ERFC, inexact) X(degrees, DEGREES, inexact)                \
    X(radians, RADIANS, inexact)                                                                                   \
    X(operator!, LOGICAL_NOT, boolean) X(isnan, IS_NAN, boolean) X(isinf, IS_INF, boolean)                         \
    X(isfinite, IS_FINITE, boolean) X(signbit, SIGNBIT, boolean)

#define EMC_BINARY_FUNCTIONS(X)                                                                                   \
    X(operator+, ADD, same) X(operator-, SUBTRACT, same) X(operator*, MULTIPLY, same) X(maximum, MAXIMUM, same)   \
    X(minimum, MINIMUM, same) X(operator&, BITWISE_AND, same) X(operator|, BITWISE_OR, same)                      \
    X(operator^, BITWISE_XOR, same) X(fmax, FMAX, same) X(fmin, FMIN, same) X(gcd, GCD, same) X(lcm, LCM, same)   \
    X(operator/, DIVIDE, quotient)                                                                                \
    X(floor_divide, FLOOR_DIVIDE, numeric) X(operator%, REMAINDER, numeric) X(pow, POWER, numeric)                \
    X(operator<<, BITWISE_LEFT_SHIFT, numeric) X(operator>>, BITWISE_RIGHT_SHIFT, numeric) X(fmod, FMOD, numeric) \
    X(operator==, EQUAL, boolean) X(operator!=, NOT_EQUAL, boolean) X(operator<, LESS, boolean)                   \
    X(operator<=, LESS_EQUAL, boolean) X(operator>, GREATER, boolean) X(operator>=, GREATER_EQUAL, boolean)       \
    X(logical_and, LOGICAL_AND, boolean) X(logical_or, LOGICAL_OR, boolean) X(logical_xor, LOGICAL_XOR, boolean)  \
    X(make_complex, COMPLEX, pair)                                                                                \
    X(copysign, COPYSIGN, inexact) X(nextafter, NEXTAFTER, inexact) X(hypot, HYPOT, inexact)                      \
    X(logaddexp, LOGADDEXP, inexact) X(logaddexp2, LOGADDEXP2, inexact) X(atan2, ATAN2, inexact)

namespace emc {

#define EMC_UNARY(name, op, how)                                                                        \
    template <class A, detail::require_tensors<A> = 0>                                                  \
    auto name(A &&a) {                                                                                  \
        return detail::apply<detail::result_of<detail::rule::how, A>>(EMC_OP_##op, std::forward<A>(a)); \
    }
EMC_UNARY_FUNCTIONS(EMC_UNARY)
#undef EMC_UNARY

#define EMC_BINARY(name, op, how)                                                          \
    template <class A, class B, detail::require_operands<A, B> = 0>                        \
    auto name(A &&a, B &&b) {                                                              \
        using Result = detail::result_of<detail::rule::how, A, B>;                         \
        return detail::apply<Result>(EMC_OP_##op, std::forward<A>(a), std::forward<B>(b)); \
    }
EMC_BINARY_FUNCTIONS(EMC_BINARY)
#undef EMC_BINARY

// These write to the tensor's elements, so its views change too. They throw if the result is of a higher kind.
#define EMC_COMPOUND(name, op)                                              \
    template <class T, class A, detail::require<detail::is_operand<A>> = 0> \
    tensor<T> &name(tensor<T> &target, A &&value) {                         \
        detail::update(target, EMC_OP_##op, std::forward<A>(value));        \
        return target;                                                      \
    }
EMC_COMPOUND(operator+=, ADD)
EMC_COMPOUND(operator-=, SUBTRACT)
EMC_COMPOUND(operator*=, MULTIPLY)
EMC_COMPOUND(operator/=, DIVIDE)
EMC_COMPOUND(operator%=, REMAINDER)
EMC_COMPOUND(operator&=, BITWISE_AND)
EMC_COMPOUND(operator|=, BITWISE_OR)
EMC_COMPOUND(operator^=, BITWISE_XOR)
EMC_COMPOUND(operator<<=, BITWISE_LEFT_SHIFT)
EMC_COMPOUND(operator>>=, BITWISE_RIGHT_SHIFT)
#undef EMC_COMPOUND

/// `a` where the condition is not zero, and `b` elsewhere.
template <class Condition, class A, class B, detail::require_operands<Condition, A, B> = 0>
auto where(Condition &&condition, A &&a, B &&b) {
    return detail::apply<detail::common_of<A, B>>(EMC_OP_WHERE, std::forward<Condition>(condition), std::forward<A>(a),
                                                  std::forward<B>(b));
}

template <class A, class Low, class High, detail::require_operands<A, Low, High> = 0>
auto clip(A &&x, Low &&low, High &&high) {
    return detail::apply<detail::common_of<A, Low, High>>(EMC_OP_CLIP, std::forward<A>(x), std::forward<Low>(low),
                                                          std::forward<High>(high));
}

}  // namespace emc
