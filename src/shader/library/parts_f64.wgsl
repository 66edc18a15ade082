// Operations on the significand and the exponent of an `f64`. They need no 64-bit integers.

// High words.
const INFINITY_F64 = 0x7ff00000;
const NAN_F64 = 0x7ff80000;
// Adding this rounds a number under 2^51 to a whole one, which the low word of the sum then holds.
const ROUNDER_F64 = 0x1.8p+52;

fn bitcast_to_words(x: f64) -> vec2u {}
fn bitcast_to_f64(words: vec2u) -> f64 {}

fn from_words(low: u32, high: u32) -> f64 {
    return bitcast_to_f64(vec2(low, high));
}

fn low_word(x: f64) -> u32 {
    return bitcast_to_words(x).x;
}

fn high_word(x: f64) -> u32 {
    return bitcast_to_words(x).y;
}

fn high_magnitude(x: f64) -> u32 {
    return high_word(x) & 0x7fffffff;
}

fn sign_bit_f64(x: f64) -> u32 {
    return high_word(x) & SIGN;
}

fn is_nan_f64(x: f64) -> bool {
    return (high_magnitude(x) | u32(low_word(x) != 0)) > INFINITY_F64;
}

fn flip_sign_f64(x: f64, sign: u32) -> f64 {
    return from_words(low_word(x), high_word(x) ^ sign);
}

fn exponent_field(x: f64) -> i32 {
    return i32((bitcast_to_words(x).y >> 20) & 0x7ff);
}

fn with_sign_of(x: f64, signed: f64) -> f64 {
    let words = bitcast_to_words(x);
    return from_words(words.x, (words.y & 0x7fffffff) | (bitcast_to_words(signed).y & SIGN));
}

fn trunc_f64(x: f64) -> f64 {
    let fraction_bits = u32(clamp(1075 - exponent_field(x), 0, 53));
    let low_mask = select(0xffffffffu << fraction_bits, 0, fraction_bits >= 32);
    let high_mask = select(0xffffffffu << (max(fraction_bits, 32) - 32), SIGN, fraction_bits == 53);
    return bitcast_to_f64(bitcast_to_words(x) & vec2(low_mask, high_mask));
}

fn floor_f64(x: f64) -> f64 {
    let whole = trunc_f64(x);
    return select(whole, whole - 1.0, x < whole);
}

fn ceil_f64(x: f64) -> f64 {
    let whole = trunc_f64(x);
    return select(whole, whole + 1.0, x > whole);
}

fn fract_f64(x: f64) -> f64 {
    return x - floor_f64(x);
}

fn round_f64(x: f64) -> f64 {
    let whole = trunc_f64(x);
    let rest = abs(x - whole);
    let is_odd = trunc_f64(0.5 * whole) != 0.5 * whole;
    return select(whole, whole + with_sign_of(1.0, x), (rest > 0.5) | ((rest == 0.5) & is_odd));
}

fn has_exponent_f64(x: f64) -> bool {
    return (x != 0.0) & (exponent_field(x) != 0x7ff);
}

// x, times 2^54 if it is a denormal.
fn normalised(x: f64) -> f64 {
    return select(x, x * 0x1p+54, exponent_field(x) == 0);
}

fn frexp_fraction_f64(x: f64) -> f64 {
    let words = bitcast_to_words(normalised(x));
    // Doubling leaves zeros, infinities and NaNs as they are, and flushes a denormal that the device takes for zero.
    return select(x + x, from_words(words.x, (words.y & 0x800fffff) | 0x3fe00000), has_exponent_f64(x));
}

fn frexp_exponent_f64(x: f64) -> i32 {
    return select(0, exponent_field(normalised(x)) - select(1022, 1076, exponent_field(x) == 0), has_exponent_f64(x));
}

// For -1022 to 1023.
fn power_of_two_f64(exponent: i32) -> f64 {
    return from_words(0, u32(exponent + 1023) << 20);
}

// The largest step comes last, so that only it can round.
fn ldexp_f64(x: f64, exponent: i32) -> f64 {
    let last = clamp(exponent, -1022, 1023);
    let rest = clamp(exponent - last, -2044, 2046);
    return x * power_of_two_f64(rest >> 1) * power_of_two_f64(rest - (rest >> 1)) * power_of_two_f64(last);
}

// The leading 21 bits of a positive number in the range of an `f32`, and back. A GPU converts more slowly.
fn narrowed(x: f64) -> f32 {
    return from_bits((high_word(x) - 0x38000000) << 3);
}

fn widened(x: f32) -> f64 {
    return from_words(0, (bitcast<u32>(x) >> 3) + 0x38000000);
}

// For 2^-100 to 2^100, within a unit in the last place. It is quicker than a division, which takes any number.
fn quick_reciprocal(x: f64) -> f64 {
    let estimate = widened(1.0 / narrowed(x));
    let error = 1.0 - x * estimate;
    return estimate + estimate * (error + error * error);
}

// For 2^-120 to 2^120, and for zero.
fn quick_sqrt(x: f64) -> f64 {
    let reciprocal = widened(inverseSqrt(narrowed(from_words(0, max(high_word(x), 0x38700000)))));
    let estimate = x * reciprocal;
    let error = 1.0 - estimate * reciprocal;
    return estimate + estimate * (error * (0.5 + 0.375 * error));
}

// Two numbers of 26 bits that add up to x.
fn halves(x: f64) -> vec2<f64> {
    let spread = x * 0x1p+27 + x;
    let high = spread - (spread - x);
    return vec2(high, x - high);
}

// Dekker's product: the rounded one, and what rounding lost.
fn long_product(a: f64, b: f64) -> vec2<f64> {
    let p = halves(a);
    let q = halves(b);
    let product = a * b;
    return vec2(product, p.x * q.x - product + p.x * q.y + p.y * q.x + p.y * q.y);
}

// The number nearest zero that equals x modulo m, for x within 2.5 m of zero.
fn centred(x: f64, m: f64) -> f64 {
    let nearer = select(x, x - with_sign_of(m, x), abs(x) > 0.5 * m);
    return select(nearer, nearer - with_sign_of(m, nearer), abs(nearer) > 0.5 * m);
}

// a * b modulo m. All are whole and m has 53 bits. The factors and the result are centred, which keeps each step exact.
fn product_modulo_f64(a: f64, b: f64, m: f64) -> f64 {
    let product = long_product(a, b);
    let multiple = long_product(product.x / m + ROUNDER_F64 - ROUNDER_F64, m);
    return centred(centred(product.x - multiple.x, m) + (product.y - multiple.y), m);
}

// The square, doubled if the lowest bit of `bits` is set.
fn next_power(power: f64, bits: i32, m: f64) -> f64 {
    let square = product_modulo_f64(power, power, m);
    return select(square, centred(2.0 * square, m), (bits & 1) != 0);
}

// C's `fmod`. The dividend's significand is multiplied by 2^gap modulo the divisor's, and squaring finds that power.
fn remainder_f64(x: f64, y: f64) -> f64 {
    let m = abs(frexp_fraction_f64(y)) * 0x1p+53;
    let gap = max(frexp_exponent_f64(x) - frexp_exponent_f64(y), 0);
    var power = power_of_two_f64(gap);
    if gap > 51 {
        power = next_power(next_power(power_of_two_f64(gap >> 6), gap >> 5, m), gap >> 4, m);
        power = next_power(next_power(next_power(next_power(power, gap >> 3, m), gap >> 2, m), gap >> 1, m), gap, m);
    }
    let rest = product_modulo_f64(centred(abs(frexp_fraction_f64(x)) * 0x1p+53, m), power, m);
    let remainder = with_sign_of(ldexp_f64(select(rest, rest + m, rest < 0.0), frexp_exponent_f64(y) - 53), x);
    let is_undefined = (exponent_field(x) == 0x7ff) | (y == 0.0) | (y != y);
    return select(select(remainder, x, abs(x) < abs(y)), from_words(0, NAN_F64), is_undefined);
}
