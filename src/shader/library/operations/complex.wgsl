// The elementwise operations of tensors on complex numbers. `Scalar` stands for f32 and for f64.
//
// The functions have the special cases of C's Annex G. Arithmetic, powers and comparisons have NumPy's.

/// The product.
fn emc_op_complex_multiply_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    return complex_mul_Scalar(a, b);
}

/// Smith's method, which divides through by the divisor's longer part.
fn emc_op_complex_divide_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    // Both are multiplied by -i if that puts the longer part first.
    let is_steep = abs(b.x) < abs(b.y);
    let top = select(a, vec2(a.y, -a.x), is_steep);
    let bottom = select(b, vec2(b.y, -b.x), is_steep);
    let slope = emc_op_divide_Scalar(bottom.y, bottom.x);
    let is_zero = all(b == Complex_Scalar());
    let dividend = select(vec2(top.x + top.y * slope, top.y - top.x * slope), a, is_zero);
    let divisor = select(bottom.x + bottom.y * slope, 0.0, is_zero);
    return vec2(emc_op_divide_Scalar(dividend.x, divisor), emc_op_divide_Scalar(dividend.y, divisor));
}

/// By the same method.
fn emc_op_complex_reciprocal_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let is_steep = abs(z.x) < abs(z.y);
    let sides = select(z, z.yx, is_steep);
    let slope = emc_op_divide_Scalar(sides.y, sides.x);
    let divisor = sides.x + sides.y * slope;
    let parts = vec2(emc_op_divide_Scalar(1.0, divisor), emc_op_divide_Scalar(slope, divisor));
    return complex_conj_Scalar(select(parts, parts.yx, is_steep));
}

fn complex_has_nan_Scalar(z: Complex_Scalar) -> bool {
    return is_nan_Scalar(z.x) | is_nan_Scalar(z.y);
}

/// The real parts decide, unless they are equal.
fn emc_op_complex_less_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> bool {
    return select(a.x < b.x, a.y < b.y, a.x == b.x) & !is_nan_Scalar(a.y) & !is_nan_Scalar(b.y);
}

/// In the same order.
fn emc_op_complex_less_equal_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> bool {
    return emc_op_complex_less_Scalar(a, b) | all(a == b);
}

/// The first that has a NaN, if any does.
fn emc_op_complex_maximum_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    return select(b, a, complex_has_nan_Scalar(a) | emc_op_complex_less_equal_Scalar(b, a));
}

/// The first that has a NaN, if any does.
fn emc_op_complex_minimum_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    return select(b, a, complex_has_nan_Scalar(a) | emc_op_complex_less_equal_Scalar(a, b));
}

/// It passes over a NaN.
fn emc_op_complex_fmax_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    return select(b, a, complex_has_nan_Scalar(b) | emc_op_complex_less_equal_Scalar(b, a));
}

/// It passes over a NaN.
fn emc_op_complex_fmin_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    return select(b, a, complex_has_nan_Scalar(b) | emc_op_complex_less_equal_Scalar(a, b));
}

/// z / |z|, or 0.
fn emc_op_complex_sign_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let sides = z * power_of_two_Scalar(-scale_exponent_Scalar(z.x, z.y));
    let size = emc_op_sqrt_Scalar(sides.x * sides.x + sides.y * sides.y);
    let direction = vec2(emc_op_divide_Scalar(sides.x, size), emc_op_divide_Scalar(sides.y, size));
    let is_infinite = vec2(isinf_Scalar(z.x), isinf_Scalar(z.y));
    let axis = select(Complex_Scalar(), vec2(copysign_Scalar(1.0, z.x), copysign_Scalar(1.0, z.y)), is_infinite);
    return select(direction, axis, (is_infinite.x != is_infinite.y) | (size == 0.0));
}

/// The principal square root.
fn emc_op_complex_sqrt_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let half = scale_exponent_Scalar(z.x, z.y) / 2;
    let sides = abs(z) * power_of_two_Scalar(-2 * half);
    let size = emc_op_sqrt_Scalar(sides.x * sides.x + sides.y * sides.y);
    let usual = emc_op_sqrt_Scalar(0.5 * (sides.x + size)) * power_of_two_Scalar(half);
    let longer = select(usual, infinity_Scalar(), isinf_Scalar(z.x));
    let shorter = select(emc_op_divide_Scalar(abs(z.y), 2.0 * longer), 0.0, longer == 0.0);
    let root = select(vec2(longer, shorter), vec2(shorter, longer), z.x < 0.0);
    return select(vec2(root.x, copysign_Scalar(root.y, z.y)), vec2(infinity_Scalar(), z.y), isinf_Scalar(z.y));
}

/// e^z.
fn emc_op_complex_exp_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let limit = select(Complex_Scalar(), vec2(z.x, nan_Scalar()), z.x > 0.0);
    return select(complex_exp_Scalar(z), limit, isinf_Scalar(z.x) & !isfinite_Scalar(z.y));
}

/// 2^z.
fn emc_op_complex_exp2_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return emc_op_complex_exp_Scalar(z * LN_2);
}

/// e^z - 1.
fn emc_op_complex_expm1_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let power = emc_op_complex_exp_Scalar(z);
    // cos(y) is 1 less this, which does not cancel.
    let half_chord = sin(0.5 * z.y);
    let versine = 2.0 * half_chord * half_chord;
    return vec2(select(power.x - 1.0, expm1_Scalar(z.x) * (1.0 - versine) - versine, abs(z.x) < 1.0), power.y);
}

/// The principal logarithm.
fn emc_op_complex_log_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return complex_log_Scalar(z);
}

/// To base 2.
fn emc_op_complex_log2_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return complex_log_Scalar(z) * LOG2_E;
}

/// To base 10.
fn emc_op_complex_log10_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return complex_log_Scalar(z) * 0.4342944819032518;
}

/// ln(1 + z).
fn emc_op_complex_log1p_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let far = complex_log_Scalar(vec2(1.0 + z.x, z.y));
    let near = 0.5 * log1p_Scalar(z.x * (2.0 + z.x) + z.y * z.y);
    return vec2(select(far.x, near, (abs(z.x) < 0.5) & (abs(z.y) < 0.5)), far.y);
}

// For an exponent that is not 0.
fn complex_whole_power_Scalar(z: Complex_Scalar, exponent: u32) -> Complex_Scalar {
    var power = z;
    for (var bit = firstLeadingBit(exponent); bit > 0; bit--) {
        power = complex_mul_Scalar(power, power);
        power = select(power, complex_mul_Scalar(power, z), ((exponent >> (bit - 1)) & 1) != 0);
    }
    return power;
}

/// The principal value of a^b. A small whole power is a product, which is exact for small whole parts.
fn emc_op_complex_pow_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    let one = Complex_Scalar(1.0, 0.0);
    var power: Complex_Scalar;
    if (b.y == 0.0) & (abs(b.x) < 100.0) & (trunc(b.x) == b.x) {
        let product = complex_whole_power_Scalar(a, max(u32(abs(b.x)), 1));
        power = select(product, emc_op_complex_divide_Scalar(one, product), b.x < 0.0);
    } else {
        power = emc_op_complex_exp_Scalar(complex_mul_Scalar(b, complex_log_Scalar(a)));
    }
    let of_zero = select(vec2(nan_Scalar()), Complex_Scalar(), b.x > 0.0);
    return select(select(power, of_zero, all(a == Complex_Scalar())), one, all(b == Complex_Scalar()));
}

// A product in which a zero outweighs an infinity or a NaN.
fn product_or_zero_Scalar(a: Scalar, b: Scalar) -> Scalar {
    let zero = flip_sign_Scalar(0.0, sign_bit_Scalar(a) ^ sign_bit_Scalar(b));
    return select(a * b, zero, (a == 0.0) | (b == 0.0));
}

fn complex_hyperbolic_Scalar(z: Complex_Scalar, is_sine: bool) -> Complex_Scalar {
    // cosh(x) can overflow where the result does not, so it is taken for 2 cosh(x / 2)^2.
    let is_large = abs(z.x) > 40.0;
    let x = select(z.x, 0.5 * z.x, is_large);
    let pair = vec2(cosh(x), sinh(x));
    let sizes = select(pair, pair.yx, is_sine);
    let parts = vec2(product_or_zero_Scalar(sizes.x, cos(z.y)), product_or_zero_Scalar(sizes.y, sin(z.y)));
    let whole = select(parts, parts * (2.0 * pair.x), vec2(is_large) & (parts != Complex_Scalar()));
    return select(whole, vec2(infinity_Scalar(), nan_Scalar()), isinf_Scalar(z.x) & !isfinite_Scalar(z.y));
}

/// The hyperbolic sine.
fn emc_op_complex_sinh_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return complex_hyperbolic_Scalar(z, true);
}

/// The hyperbolic cosine.
fn emc_op_complex_cosh_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return complex_hyperbolic_Scalar(z, false);
}

/// The hyperbolic tangent, by Kahan's formula.
fn emc_op_complex_tanh_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let t = tan(z.y);
    let secant_squared = 1.0 + t * t;
    let s = sinh(z.x);
    let near = vec2(secant_squared * s * sqrt(1.0 + s * s), t) / (1.0 + secant_squared * s * s);
    // e^|x| is 2 |s| here.
    let far = vec2(copysign_Scalar(1.0, z.x), t / secant_squared / s / s);
    let usual = select(near, far, (abs(z.x) > 20.0) & isfinite_Scalar(z.y));
    let limit = vec2(far.x, copysign_Scalar(0.0, z.y));
    return select(select(usual, limit, isinf_Scalar(z.x) & !isfinite_Scalar(z.y)), z, z == Complex_Scalar());
}

/// The sine. An odd circular function is the hyperbolic one with the parts swapped before and after.
fn emc_op_complex_sin_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return emc_op_complex_sinh_Scalar(z.yx).yx;
}

/// The cosine.
fn emc_op_complex_cos_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return emc_op_complex_cosh_Scalar(vec2(-z.y, z.x));
}

/// The tangent.
fn emc_op_complex_tan_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return emc_op_complex_tanh_Scalar(z.yx).yx;
}

// Past this magnitude, 1 is lost beside a number's square.
const COMPLEX_LARGE = 1e9;

// The real part of sqrt(1 - z^2), and the size of the imaginary part of asin(z). No term of Kahan's formulas cancels.
fn complex_arc_Scalar(z: Complex_Scalar) -> vec2<Scalar> {
    let sides = abs(z);
    let p = emc_op_complex_sqrt_Scalar(vec2(1.0 - sides.x, sides.y));
    let q = emc_op_complex_sqrt_Scalar(vec2(1.0 + sides.x, sides.y));
    let half_size = hypot_Scalar(0.5 * z.x, 0.5 * z.y);
    let is_large = half_size > COMPLEX_LARGE;
    let parts = select(vec2(p.x * q.x + p.y * q.y, p.x * q.y + p.y * q.x), vec2(sides.y, half_size), is_large);
    let height = asinh(parts.y);
    // On the imaginary axis any positive number gives the right angle, which a NaN would not.
    return vec2(select(parts.x, 1.0, z.x == 0.0), select(height, height + LN_2, is_large));
}

/// The inverse sine.
fn emc_op_complex_asin_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let arc = complex_arc_Scalar(z);
    return vec2(atan2(z.x, arc.x), copysign_Scalar(arc.y, z.y));
}

/// The inverse cosine.
fn emc_op_complex_acos_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let arc = complex_arc_Scalar(z);
    return vec2(atan2(arc.x, z.x), -copysign_Scalar(arc.y, z.y));
}

/// The inverse hyperbolic sine.
fn emc_op_complex_asinh_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return emc_op_complex_asin_Scalar(z.yx).yx;
}

/// The inverse hyperbolic cosine.
fn emc_op_complex_acosh_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let angle = emc_op_complex_acos_Scalar(z);
    return vec2(abs(angle.y), copysign_Scalar(angle.x, z.y));
}

/// The inverse hyperbolic tangent.
fn emc_op_complex_atanh_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let x = abs(z.x);
    let y = abs(z.y);
    // Beside the pole the square of y underflows, so the ratio's square root is taken.
    let is_at_pole = (x == 1.0) & (y < 1e-17);
    let ratio = select(4.0 * x, 2.0, is_at_pole) / select((1.0 - x) * (1.0 - x) + y * y, y, is_at_pole);
    let quarter = 0.25 * log1p_Scalar(ratio);
    let near = vec2(select(quarter, 2.0 * quarter, is_at_pole), 0.5 * atan2(2.0 * y, (1.0 - x) * (1.0 + x) - y * y));
    let size = hypot_Scalar(x, y);
    let far = vec2(select(x / size / size, 0.0, isinf_Scalar(size)), select(y, 0.5 * PI, !is_nan_Scalar(y)));
    let parts = select(near, far, size > COMPLEX_LARGE);
    return vec2(copysign_Scalar(select(parts.x, x, x == 0.0), z.x), copysign_Scalar(parts.y, z.y));
}

/// The inverse tangent.
fn emc_op_complex_atan_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return emc_op_complex_atanh_Scalar(z.yx).yx;
}
