// The elementwise operations of tensors on floats. `Scalar` stands for f32 and for f64.

/// A product is fused only with a sum in its own function, so this one is always rounded.
fn emc_op_multiply_Scalar(a: Scalar, b: Scalar) -> Scalar {
    return a * b;
}

/// Correctly rounded. Where the device's own is not, the rewrite finds this function by its name and mends it.
fn emc_op_divide_Scalar(a: Scalar, b: Scalar) -> Scalar {
    return a / b;
}

/// The same holds for this.
fn emc_op_sqrt_Scalar(a: Scalar) -> Scalar {
    return sqrt(a);
}

/// It is exact where the result is a small whole number.
fn emc_op_hypot_Scalar(a: Scalar, b: Scalar) -> Scalar {
    let exponent = scale_exponent_Scalar(a, b);
    let sides = vec2(a, b) * power_of_two_Scalar(-exponent);
    let root = emc_op_sqrt_Scalar(sides.x * sides.x + sides.y * sides.y) * power_of_two_Scalar(exponent);
    return select(root, infinity_Scalar(), isinf_Scalar(a) | isinf_Scalar(b));
}

/// Python's `%`, which has the sign of b.
fn emc_op_remainder_Scalar(a: Scalar, b: Scalar) -> Scalar {
    let rest = a % b;
    return select(select(rest, rest + b, (rest < 0.0) != (b < 0.0)), copysign_Scalar(0.0, b), rest == 0.0);
}

/// Python's `//`, which agrees with the exact remainder where `floor(a / b)` may not.
fn emc_op_floor_divide_Scalar(a: Scalar, b: Scalar) -> Scalar {
    let rest = select(a % b, 0.0, b == 0.0);
    let truncated = emc_op_divide_Scalar(a - rest, b);
    let near = select(truncated, truncated - 1.0, (rest != 0.0) & ((rest < 0.0) != (b < 0.0)));
    let below = floor(near);
    let whole = select(below, below + 1.0, near - below > 0.5);
    return flip_sign_Scalar(abs(whole), sign_bit_Scalar(a) ^ sign_bit_Scalar(b));
}

/// For an exponent from -15 to 15.
fn emc_op_small_power_Scalar(a: Scalar, exponent: i32) -> Scalar {
    var base = a;
    if exponent < 0 {
        base = emc_op_divide_Scalar(1.0, a);
    }
    let square = base * base;
    let fourth = square * square;
    let is_used = (vec4(abs(exponent)) & vec4(1, 2, 4, 8)) != vec4(0);
    let factors = select(vec4<Scalar>(1.0), vec4(base, square, fourth, fourth * fourth), is_used);
    return (factors.x * factors.y) * (factors.z * factors.w);
}

/// A NaN if either is one.
fn emc_op_maximum_Scalar(a: Scalar, b: Scalar) -> Scalar {
    return select(b, a, (a > b) | (a != a));
}

/// A NaN if either is one.
fn emc_op_minimum_Scalar(a: Scalar, b: Scalar) -> Scalar {
    return select(b, a, (a < b) | (a != a));
}

/// -1, 0, 1 or a NaN.
fn emc_op_sign_Scalar(a: Scalar) -> Scalar {
    return select(abs(a), copysign_Scalar(1.0, a), abs(a) > 0.0);
}

/// ln(e^a + e^b). Equal infinities have no difference.
fn emc_op_logaddexp_Scalar(a: Scalar, b: Scalar) -> Scalar {
    return max(a, b) + select(log_of_one_plus_Scalar(exp(-abs(a - b))), LN_2, a == b);
}

/// log2(2^a + 2^b).
fn emc_op_logaddexp2_Scalar(a: Scalar, b: Scalar) -> Scalar {
    return max(a, b) + select(log_of_one_plus_Scalar(exp2(-abs(a - b))) * LOG2_E, 1.0, a == b);
}

// The least number that an f16 rounds to infinity.
const F16_OVERFLOW = 65520.0;

// The bits of the power of two at which the f16 numbers that are as far apart as those round x begin.
fn f16_binade(x: f32) -> u32 {
    return max(bitcast<u32>(x) & INFINITY, 0x38800000);
}

/// The nearest f16, or the even one of two. Drivers differ in how their own conversions round.
fn emc_op_round_to_f16(x: f32) -> f32 {
    // The last bit of a sum with this is the last that an f16 keeps.
    let rounder = from_bits(f16_binade(x) + (13 << 23));
    let magnitude = select(abs(x) + rounder - rounder, infinity(), abs(x) >= F16_OVERFLOW);
    return copysign(magnitude, x);
}

/// The same from an f64.
fn emc_op_round_to_f16_f64(x: f64) -> f32 {
    let rounder = power_of_two_f64(clamp(exponent_field(x) - 1023, -14, 15) + 42);
    let magnitude = select(f32(abs(x) + rounder - rounder), infinity(), abs(x) >= F16_OVERFLOW);
    return flip_sign(magnitude, sign_bit_f64(x));
}

/// The f16 next to a in the direction of b.
fn emc_op_nextafter_f16(a: f32, b: f32) -> f32 {
    // An infinity is one step past the greatest number.
    let start = clamp(a, -65536.0, 65536.0);
    let spacing = from_bits(f16_binade(nextafter(start, b)) - (10 << 23));
    let moved = start + select(-spacing, spacing, b > a);
    let next = select(select(moved, copysign(0.0, a), moved == 0.0), b, a == b);
    return select(next, nan(), is_nan(a) | is_nan(b));
}

/// The bits of an f64, low word first.
fn emc_op_to_words(x: f64) -> vec2u {
    return bitcast_to_words(x);
}

/// The f64 that has these bits.
fn emc_op_from_words(words: vec2u) -> f64 {
    return bitcast_to_f64(words);
}
