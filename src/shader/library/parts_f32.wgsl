// Exact operations on the significand and the exponent of an `f32`.

fn has_exponent(x: f32) -> bool {
    return is_positive_and_finite(from_bits(magnitude_bits(x)));
}

fn frexp_fraction_f32(x: f32) -> f32 {
    return select(x, from_bits((u32(normalised_bits(x)) & 0x7fffff) | 0x3f000000 | sign_bit(x)), has_exponent(x));
}

fn frexp_exponent_f32(x: f32) -> i32 {
    return select(0, (normalised_bits(x) >> 23) - 126, has_exponent(x));
}

// The largest step comes last, so that only it can round.
fn ldexp_f32(x: f32, exponent: i32) -> f32 {
    let last = clamp(exponent, -126, 127);
    let rest = clamp(exponent - last, -252, 254);
    return x * power_of_two(rest >> 1) * power_of_two(rest - (rest >> 1)) * power_of_two(last);
}

// Both halves convert exactly, so only their sum rounds.
fn of_unsigned_f32(x: u32) -> f32 {
    return f32(x >> 16) * 65536.0 + f32(x & 0xffff);
}

// The device packs only what rounds to a finite f16, which is all below 65520.
fn half_bits(x: f32) -> u32 {
    let special = (sign_bit(x) >> 16) | select(0x7c00u, 0x7e00u, is_nan(x));
    return select(special, pack2x16float(vec2(x, 0.0)), abs(x) < 65520.0);
}

fn packed_halves(pair: vec2f) -> u32 {
    return half_bits(pair.x) | (half_bits(pair.y) << 16);
}

// a * b % m, for a quotient under 2^25 and m under 2^24. An estimate of the quotient leaves a rest that fits a word.
fn product_modulo(a: u32, b: u32, m: u32) -> u32 {
    let quotient = u32(f32(a) * f32(b) / f32(m));
    return (a * b - quotient * m + 64 * m) % m;
}

// C's `fmod`. The dividend's significand is multiplied by 2^gap modulo the divisor's, and squaring finds that power.
fn remainder_f32(x: f32, y: f32) -> f32 {
    let dividend = normalised_bits(x);
    let divisor = normalised_bits(y);
    let m = (u32(divisor) & 0x7fffff) | 0x800000;
    let gap = u32(max((dividend >> 23) - (divisor >> 23), 0));
    var power = 1u << gap;
    if gap > 23 {
        power = 1u << (gap >> 4);
        power = product_modulo(power, power << ((gap >> 3) & 1), m);
        power = product_modulo(power, power << ((gap >> 2) & 1), m);
        power = product_modulo(power, power << ((gap >> 1) & 1), m);
        power = product_modulo(power, power << (gap & 1), m);
    }
    let rest = f32(product_modulo((u32(dividend) & 0x7fffff) | 0x800000, power, m));
    let exponent = (divisor >> 23) - 150;
    let magnitude = rest * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
    let remainder = flip_sign(magnitude, sign_bit(x));
    let is_undefined = (magnitude_bits(x) >= INFINITY) | (magnitude_bits(y) == 0) | is_nan(y);
    return select(select(remainder, x, magnitude_bits(x) < magnitude_bits(y)), from_bits(NAN), is_undefined);
}

// The correctly rounded quotient, from a reciprocal that is a unit or two out. It needs an `fma` that is fused.
fn rounded_quotient_f32(dividend: f32, divisor: f32) -> f32 {
    // Neither the reciprocal nor the residual may be a denormal, which a device may flush. The reciprocal does not
    // depend on the dividend, so the elements of a row can share it.
    let scale = select(1.0, 0.25, abs(divisor) > 0x1p+64);
    let y = divisor * scale;
    let estimate = 1.0 / y;
    let refined = fma(fma(-y, estimate, 1.0), estimate, estimate);
    // The corrections turn an infinity into a NaN, and lose the sign of a zero.
    let reciprocal = select(estimate, refined, abs(refined) > 0.0);
    let is_small = abs(dividend) < 0x1p-64;
    let x = select(dividend, dividend * 0x1p+48, is_small);
    let near = x * reciprocal;
    let quotient = fma(fma(-y, near, x), reciprocal, near);
    return select(near, quotient, abs(quotient) > 0.0) * select(scale, scale * 0x1p-48, is_small);
}

// The same for a square root.
fn rounded_root_f32(square: f32) -> f32 {
    let is_small = square < 0x1p-64;
    let x = select(square, square * 0x1p+48, is_small);
    let reciprocal = inverseSqrt(x);
    let near = x * reciprocal;
    let root = fma(fma(-near, near, x), 0.5 * reciprocal, near);
    return select(select(root, root * 0x1p-24, is_small), x, (x == 0.0) | (x == from_bits(INFINITY)));
}
