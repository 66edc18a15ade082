// Exponentials, logarithms, powers and the hyperbolic functions.

// ln(2) is the sum of these. The first has 9 bits, so its product with a 15-bit number is exact.
const LN_2_HIGH = 0.693359375;
const LN_2_LOW = LN_2 - LN_2_HIGH;

// The leading bits of x. A product is exact if its factors have 24 bits in all.
fn leading(x: f32, bits: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) & (0xffffffffu << (24 - bits)));
}

// The device's `exp2` is accurate, but rounding its argument loses up to 7 bits. A short series makes that good.
fn exp_f32(x: f32) -> f32 {
    let power = leading(x * LOG2_E, 15);
    let rest = clamp(x - power * LN_2_HIGH - power * LN_2_LOW, -0.01, 0.01);
    return exp2(power) * (1.0 + rest * (1.0 + 0.5 * rest));
}

// A number as (1 + offset) * 2^exponent, where the first factor is within sqrt(2) times of 1.
struct Scaled {
    offset: f32,
    exponent: f32,
}

fn scaled(x: f32) -> Scaled {
    let bits = normalised_bits(x);
    let exponent = (bits - 0x3f3504f3) >> 23;
    return Scaled(bitcast<f32>(bits - (exponent << 23)) - 1.0, f32(exponent));
}

// ln(1 + f) is 2 atanh(s), where s = f / (2 + f). This is atanh(s) / s - 1.
fn atanh_tail(s: f32) -> f32 {
    let z = s * s;
    return z * (0.33333388 + z * (0.19988792 + z * 0.14935414));
}

fn log_of_offset(f: f32) -> f32 {
    let s = f / (2.0 + f);
    return f - s * (f - 2.0 * atanh_tail(s));
}

// `usual` is the logarithm, should x be positive and finite.
fn any_logarithm(x: f32, usual: f32) -> f32 {
    let special = select(select(u32(NAN), bitcast<u32>(x), sign_bit(x) == 0), SIGN | INFINITY, magnitude_bits(x) == 0);
    return select(from_bits(special), usual, is_positive_and_finite(x));
}

fn log_f32(x: f32) -> f32 {
    let parts = scaled(x);
    return any_logarithm(x, parts.exponent * LN_2_HIGH + (parts.exponent * LN_2_LOW + log_of_offset(parts.offset)));
}

fn log2_f32(x: f32) -> f32 {
    let parts = scaled(x);
    return any_logarithm(x, parts.exponent + log_of_offset(parts.offset) * LOG2_E);
}

// log2(|x|) to about 30 bits, as the sum of 12 leading bits and the rest.
fn long_log2(x: f32) -> vec2f {
    let parts = scaled(x);
    let f = parts.offset;
    let reciprocal = 1.0 / (2.0 + f);
    let s_high = leading(f * reciprocal, 12);
    let f_high = leading(f, 12);
    let s_low = (f - 2.0 * s_high - s_high * f_high - s_high * (f - f_high)) * reciprocal;
    let s = s_high + s_low;
    let high = s_high * 0x1.716p+1;
    let low = (s_low + s * atanh_tail(s)) * (2.0 * LOG2_E) + s_high * (2.0 * LOG2_E - 0x1.716p+1);
    let head = leading(parts.exponent + high + low, 12);
    return vec2(head, parts.exponent - head + high + low);
}

// 2^(high + low).
fn long_exp2(high: f32, low: f32) -> f32 {
    let rounded = clamp(high + low, -200.0, 200.0) + ROUNDER;
    let r = clamp(high - (rounded - ROUNDER) + low, -1.0, 1.0);
    let tail = 0.009618499 + r * (0.001339097 + r * 0.0001532931);
    let fraction = 1.0 + r * (0.6931472 + r * (0.24022648 + r * (0.055503596 + r * tail)));
    let exponent = bitcast<i32>(rounded) - 0x4b400000;
    return fraction * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
}

// C's special cases. `usual` is |x|^y, should x be finite and not zero.
fn special_power(x: f32, y: f32, usual: f32) -> f32 {
    let is_extreme = !is_positive_and_finite(from_bits(magnitude_bits(x)));
    let extreme = select(0.0, from_bits(INFINITY), (magnitude_bits(x) == 0) == (sign_bit(y) != 0));
    let is_whole = trunc(y) == y;
    let is_odd = is_whole & (trunc(0.5 * y) != 0.5 * y) & (abs(y) >= 1.0);
    let power = flip_sign(select(usual, extreme, is_extreme), select(0, sign_bit(x), is_odd));
    let is_undefined = is_nan(x) | is_nan(y) | (!is_extreme & !is_whole);
    return select(select(power, from_bits(NAN), is_undefined), 1.0, (magnitude_bits(y) == 0) | (x == 1.0));
}

fn pow_f32(x: f32, y: f32) -> f32 {
    let logarithm = long_log2(x);
    // Past this bound the power of any base but 1 is zero or infinite.
    let bounded = clamp(y, -0x1p+40, 0x1p+40);
    let y_high = leading(bounded, 12);
    var power = long_exp2(y_high * logarithm.x, (bounded - y_high) * logarithm.x + bounded * logarithm.y);
    if !is_positive_and_finite(x) | is_nan(y) {
        power = special_power(x, y, power);
    }
    return power;
}

// (e^|x| + sign * e^-|x|) / 2, which is finite for a little longer than e^|x| is.
fn mean_exponential(x: f32, sign: f32) -> f32 {
    let is_large = abs(x) > 80.0;
    let e = exp_f32(select(abs(x), 0.5 * abs(x), is_large));
    return select(0.5 * (e + sign / e), 0.5 * e * e, is_large);
}

fn cosh_f32(x: f32) -> f32 {
    return mean_exponential(x, 1.0);
}

fn sinh_f32(x: f32) -> f32 {
    let z = x * x;
    let near = abs(x) + abs(x) * z * (0.16666716 + z * (0.008330274 + z * 0.00020372833));
    return flip_sign(select(mean_exponential(x, -1.0), near, abs(x) < 1.0), sign_bit(x));
}

fn tanh_f32(x: f32) -> f32 {
    let z = x * x;
    let series = -0.3333328 + z * (0.1333141 + z * (-0.05373714 + z * (0.020630825 + z * -0.005695813)));
    let far = 1.0 - 2.0 / (exp2(abs(x) * (2.0 * LOG2_E)) + 1.0);
    return flip_sign(select(far, abs(x) + abs(x) * z * series, abs(x) < 0.625), sign_bit(x));
}

// ln(1 + x), with a term for what rounding the sum loses.
fn log_of_one_plus(x: f32) -> f32 {
    let sum = 1.0 + x;
    return log_f32(sum) + select(0.0, (x - (sum - 1.0)) / sum, x < 0x1p+24);
}

// ln(1 + near). Where the square of x in `near` could overflow, that is ln(2 x).
fn hyperbolic_angle(x: f32, near: f32) -> f32 {
    let is_large = x > 0x1p+26;
    return log_of_one_plus(select(near, x, is_large)) + select(0.0, LN_2, is_large);
}

fn asinh_f32(x: f32) -> f32 {
    let z = x * x;
    return flip_sign(hyperbolic_angle(abs(x), abs(x) + z / (1.0 + sqrt(1.0 + z))), sign_bit(x));
}

fn acosh_f32(x: f32) -> f32 {
    let excess = x - 1.0;
    return select(hyperbolic_angle(x, excess + sqrt(excess * (x + 1.0))), from_bits(NAN), x < 1.0);
}

fn atanh_f32(x: f32) -> f32 {
    let angle = flip_sign(0.5 * log_of_one_plus(2.0 * abs(x) / (1.0 - abs(x))), sign_bit(x));
    return select(angle, from_bits(NAN), abs(x) > 1.0);
}
