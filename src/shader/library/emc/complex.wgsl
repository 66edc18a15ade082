// Complex numbers. `Scalar` stands for f32 and for f64.

/// The real part and then the imaginary one. `+`, `-`, and `*` or `/` by a real number work as they are.
alias Complex_Scalar = vec2<Scalar>;

/// The product.
fn complex_mul_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

/// The quotient. The divisor is scaled first, so its square cannot overflow or underflow.
fn complex_div_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    let scale = power_of_two_Scalar(-scale_exponent_Scalar(b.x, b.y));
    let divisor = b * scale;
    return complex_mul_Scalar(a, complex_conj_Scalar(divisor) / dot(divisor, divisor)) * scale;
}

/// The conjugate.
fn complex_conj_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    return vec2(z.x, -z.y);
}

/// The magnitude.
fn complex_abs_Scalar(z: Complex_Scalar) -> Scalar {
    return hypot_Scalar(z.x, z.y);
}

/// The angle, from -pi to pi.
fn complex_arg_Scalar(z: Complex_Scalar) -> Scalar {
    return atan2(z.y, z.x);
}

/// The number with a magnitude and an angle.
fn complex_polar_Scalar(magnitude: Scalar, angle: Scalar) -> Complex_Scalar {
    // An infinite magnitude times zero would be a NaN.
    return vec2(magnitude * cos(angle), select(magnitude * sin(angle), angle, angle == 0.0));
}

/// e^z.
fn complex_exp_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    // The magnitude can overflow where neither part of the result does.
    let is_large = z.x > 88.0;
    let factor = exp(select(z.x, 0.5 * z.x, is_large));
    let first = complex_polar_Scalar(factor, z.y);
    return select(first, first * factor, vec2(is_large, is_large && z.y != 0.0));
}

/// The principal logarithm.
fn complex_log_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let longer = max(abs(z.x), abs(z.y));
    let shorter = min(abs(z.x), abs(z.y));
    // The magnitude can overflow where its logarithm does not.
    let is_large = longer > 1e38;
    var real = log(complex_abs_Scalar(select(z, 0.5 * z, is_large)));
    if is_large {
        real += 0.6931471805599453;
    }
    // A magnitude near 1 has lost the bits that its logarithm needs.
    if abs(real) < 0.5 {
        real = 0.5 * log1p_Scalar((longer - 1.0) * (longer + 1.0) + shorter * shorter);
    }
    return vec2(real, complex_arg_Scalar(z));
}

/// The principal square root.
fn complex_sqrt_Scalar(z: Complex_Scalar) -> Complex_Scalar {
    let half = scale_exponent_Scalar(z.x, z.y) / 2;
    let sides = abs(z) * power_of_two_Scalar(-2 * half);
    let longer = sqrt(0.5 * (sides.x + length(sides))) * power_of_two_Scalar(half);
    let shorter = select(abs(z.y) / (2.0 * longer), 0.0, longer == 0.0);
    let root = select(vec2(longer, shorter), vec2(shorter, longer), z.x < 0.0);
    return vec2(root.x, copysign_Scalar(root.y, z.y));
}

/// The principal value of a^b. A power of zero is 0, or 1 if b is zero too.
fn complex_pow_Scalar(a: Complex_Scalar, b: Complex_Scalar) -> Complex_Scalar {
    let power = complex_exp_Scalar(complex_mul_Scalar(b, complex_log_Scalar(a)));
    return select(power, vec2(Scalar(all(b == vec2(0.0))), 0.0), all(a == vec2(0.0)));
}
