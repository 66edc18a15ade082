// The elementwise operations of tensors on integers. `Scalar` stands for each 32-bit and 64-bit type.

/// Rounds towards zero. Division by zero gives 0, and the least number divided by -1 wraps.
fn emc_op_divide_Scalar(a: Scalar, b: Scalar) -> Scalar {
    let is_minus_one = (b < 0) & (b + 1 == 0);
    let quotient = a / select(b, Scalar(1), (b == 0) | is_minus_one);
    return select(select(quotient, 0 - a, is_minus_one), Scalar(0), b == 0);
}

/// It has the sign of a.
fn emc_op_fmod_Scalar(a: Scalar, b: Scalar) -> Scalar {
    return select(a - emc_op_divide_Scalar(a, b) * b, Scalar(0), b == 0);
}

/// Rounds down.
fn emc_op_floor_divide_Scalar(a: Scalar, b: Scalar) -> Scalar {
    let quotient = emc_op_divide_Scalar(a, b);
    return select(quotient, quotient - 1, (b != 0) & (quotient * b != a) & ((a ^ b) < 0));
}

/// It has the sign of b.
fn emc_op_remainder_Scalar(a: Scalar, b: Scalar) -> Scalar {
    let rest = emc_op_fmod_Scalar(a, b);
    return select(rest, rest + b, (rest != 0) & ((rest ^ b) < 0));
}

/// A negative power is rounded towards zero.
fn emc_op_pow_Scalar(a: Scalar, b: Scalar) -> Scalar {
    var power = select(Scalar(1), a, (b & 1) != 0);
    var square = a;
    for (var rest = b >> 1; rest > 0; rest >>= 1) {
        square *= square;
        power *= select(Scalar(1), square, (rest & 1) != 0);
    }
    return select(power, Scalar(0), (b < 0) & (abs(a) != 1));
}

/// -1, 0 or 1.
fn emc_op_sign_Scalar(a: Scalar) -> Scalar {
    return select(min(a, Scalar(1)), ~Scalar(0), a < 0);
}

/// Euclid's method, for an unsigned type.
fn emc_op_gcd_Scalar(a: Scalar, b: Scalar) -> Scalar {
    var pair = vec2(a, b);
    while pair.y != 0 {
        pair = vec2(pair.y, pair.x % max(pair.y, Scalar(1)));
    }
    return pair.x;
}

/// For an unsigned type.
fn emc_op_lcm_Scalar(a: Scalar, b: Scalar) -> Scalar {
    return a / max(emc_op_gcd_Scalar(a, b), Scalar(1)) * b;
}
