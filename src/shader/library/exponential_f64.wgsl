// Exponentials, logarithms, powers and the hyperbolic functions of an `f64`.

// ln(2) is the sum of these. The first has 32 bits, so its product with an exponent is exact.
const LN_2_HIGH_F64 = 0x1.62e42ffp-1;
const LN_2_LOW_F64 = -4.2009150726810846e-11;
// The high word of sqrt(1 / 2).
const ROOT_HALF_F64 = 0x3fe6a09e;

// The leading 21 bits of x. A product is exact if its factors have 53 bits in all.
fn leading_f64(x: f64) -> f64 {
    return from_words(0, high_word(x));
}

// (e^r - 1 - r) / r^2, for r within ln(2) / 2 of zero.
fn exp_tail_f64(r: f64) -> f64 {
    let p6 = 2.4801506994957232e-5 + r * (2.7557397104560578e-6 + r * (2.7625457699035805e-7 + r * 2.5056864504565536e-8));
    let p3 = 0.008333333333383116 + r * (0.0013888888929823628 + r * (0.00019841269731685183 + r * p6));
    let series = 0.5000000000000004 + r * (0.166666666666666 + r * (0.04166666666658357 + r * p3));
    return series;
}

// e^r * 2^exponent. `size` is about its logarithm, to base e or 2, and tells where the other two are no good.
fn scaled_exp_f64(r: f64, exponent: i32, size: f64) -> f64 {
    let fraction = 1.0 + r * (1.0 + r * exp_tail_f64(r));
    var result = from_words(low_word(fraction), high_word(fraction) + u32(exponent << 20));
    // That is 700.
    if high_magnitude(size) >= 0x4085e000 {
        let gradual = fraction * power_of_two_f64(exponent >> 1) * power_of_two_f64(exponent - (exponent >> 1));
        result = select(select(size + from_words(0, INFINITY_F64), 0.0, size < 0.0), gradual, abs(size) < 1100.0);
    }
    return result;
}

// e^x * 2^shift.
fn shifted_exp_f64(x: f64, shift: i32) -> f64 {
    let rounded = x * LOG2_E + ROUNDER_F64;
    let n = rounded - ROUNDER_F64;
    return scaled_exp_f64(x - n * LN_2_HIGH_F64 - n * LN_2_LOW_F64, i32(low_word(rounded)) + shift, x);
}

fn exp_f64(x: f64) -> f64 {
    return shifted_exp_f64(x, 0);
}

fn exp2_f64(x: f64) -> f64 {
    let rounded = x + ROUNDER_F64;
    return scaled_exp_f64((x - (rounded - ROUNDER_F64)) * LN_2, i32(low_word(rounded)), x);
}

// e^x - 1, for x within 700 of zero.
fn exp_less_one_f64(x: f64) -> f64 {
    let rounded = x * LOG2_E + ROUNDER_F64;
    let n = rounded - ROUNDER_F64;
    let coarse = x - n * LN_2_HIGH_F64;
    let r = coarse - n * LN_2_LOW_F64;
    let power = power_of_two_f64(i32(low_word(rounded)));
    return (power - 1.0 + power * coarse) + power * (r * r * exp_tail_f64(r) - n * LN_2_LOW_F64);
}

// |x| as (1 + offset) * 2^exponent, where the first factor is within sqrt(2) times of 1.
struct ScaledF64 {
    offset: f64,
    exponent: f64,
}

fn scaled_f64(x: f64) -> ScaledF64 {
    var number = x;
    var bias = 0x80000000u;
    if high_magnitude(x) < 0x100000 {
        number *= 0x1p+54;
        bias -= 54;
    }
    let exponent = (i32(high_magnitude(number)) - ROOT_HALF_F64) >> 20;
    let factor = from_words(low_word(number), high_magnitude(number) - u32(exponent << 20));
    // A GPU converts an integer more slowly than it subtracts.
    return ScaledF64(factor - 1.0, from_words(bias + u32(exponent), 0x43300000) - (0x1p+52 + 0x1p+31));
}

// ln(1 + f) is 2 atanh(s), where s = f / (2 + f).
fn log_of_offset_f64(f: f64) -> f64 {
    let s = f * quick_reciprocal(2.0 + f);
    let z = s * s;
    let p3 = 0.22222198475186022 + z * (0.18183569780407094 + z * (0.1531390225765941 + z * 0.14797516986264964));
    let series = 0.6666666666666735 + z * (0.3999999999941106 + z * (0.2857142874327028 + z * p3));
    return f - s * (f - z * series);
}

fn is_positive_and_normal(x: f64) -> bool {
    return high_word(x) - 0x100000 < INFINITY_F64 - 0x100000;
}

// `usual` is the logarithm, should x be positive and finite.
fn any_logarithm_f64(x: f64, usual: f64) -> f64 {
    var result = usual;
    if !is_positive_and_normal(x) {
        let special = from_words(0, select(u32(NAN_F64), SIGN | INFINITY_F64, x == 0.0));
        result = select(special, select(x, usual, x < 1.0), x > 0.0);
    }
    return result;
}

fn log_f64(x: f64) -> f64 {
    let parts = scaled_f64(x);
    return any_logarithm_f64(x, parts.exponent * LN_2 + log_of_offset_f64(parts.offset));
}

fn log2_f64(x: f64) -> f64 {
    let parts = scaled_f64(x);
    return any_logarithm_f64(x, parts.exponent + log_of_offset_f64(parts.offset) * LOG2_E);
}

// log2(|x|) to about 64 bits, as the sum of 21 leading bits and the rest.
fn long_log2_f64(x: f64) -> vec2<f64> {
    let parts = scaled_f64(x);
    let f = parts.offset;
    let reciprocal = quick_reciprocal(2.0 + f);
    // With 17 bits, its cube is exact.
    let s_high = from_words(0, high_word(f * reciprocal) & 0xfffffff0);
    let f_high = leading_f64(f);
    let s_low = (f - 2.0 * s_high - s_high * f_high - s_high * (f - f_high)) * reciprocal;
    let s = s_high + s_low;
    let z = s * s;
    let square = s_high * s_high;
    let p3 = 0.2727267635895678 + z * (0.23080145158888563 + z * (0.19885006128746266 + z * 0.19796601405426087));
    let series = 0.6000000000000341 + z * (0.42857142855138125 + z * (0.3333333378198689 + z * p3));
    // 3 atanh(s) is 3 s + s^3 and a series, which comes to `head + tail`.
    let small = s_low * (3.0 + square + z + s * s_high) + z * z * s * series;
    let head = leading_f64(s_high * (3.0 + square) + small);
    let tail = 3.0 * s_high - head + square * s_high + small;
    // The two factors add up to 2 / (3 ln(2)).
    let high = head * 0x1.ec709ep-1;
    let low = tail * (2.0 / 3.0 * LOG2_E) + head * -7.028461650952758e-9;
    let whole = leading_f64(parts.exponent + high);
    return vec2(whole, parts.exponent - whole + high + low);
}

// C's special cases. `usual` is |x|^y, should x be finite and not zero.
fn special_power_f64(x: f64, y: f64, usual: f64) -> f64 {
    let is_extreme = !has_exponent_f64(x);
    let extreme = from_words(0, select(0u, INFINITY_F64, (x == 0.0) == (y < 0.0)));
    let is_whole = trunc_f64(y) == y;
    let is_odd = is_whole & (trunc_f64(0.5 * y) != 0.5 * y) & (abs(y) >= 1.0);
    let magnitude = select(select(usual, extreme, is_extreme), 1.0, abs(x) == 1.0);
    let power = flip_sign_f64(magnitude, select(0, sign_bit_f64(x), is_odd));
    let is_undefined = is_nan_f64(x) | is_nan_f64(y) | (!is_extreme & (x < 0.0) & !is_whole);
    return select(select(power, from_words(0, NAN_F64), is_undefined), 1.0, (y == 0.0) | (x == 1.0));
}

fn pow_f64(x: f64, y: f64) -> f64 {
    let logarithm = long_log2_f64(x);
    let y_high = leading_f64(y);
    let high = y_high * logarithm.x;
    let low = (y - y_high) * logarithm.x + y * logarithm.y;
    let rounded = high + low + ROUNDER_F64;
    var power = scaled_exp_f64((high - (rounded - ROUNDER_F64) + low) * LN_2, i32(low_word(rounded)), high);
    if !is_positive_and_normal(x) | (high_magnitude(y) >= INFINITY_F64) {
        power = special_power_f64(x, y, power);
    }
    return power;
}

fn cosh_f64(x: f64) -> f64 {
    let half = shifted_exp_f64(abs(x), -1);
    return half + 0.25 / half;
}

fn sinh_f64(x: f64) -> f64 {
    let z = x * x;
    let p3 = 2.7557319155334075e-6 + z * (2.505212339898791e-8 + z * (1.605724030884895e-10 + z * 7.75931314350121e-13));
    let series = 0.16666666666666669 + z * (0.008333333333333139 + z * (0.0001984126984143769 + z * p3));
    let half = shifted_exp_f64(abs(x), -1);
    return flip_sign_f64(select(half - 0.25 / half, abs(x) + abs(x) * z * series, z < 1.0), sign_bit_f64(x));
}

fn tanh_f64(x: f64) -> f64 {
    let excess = exp_less_one_f64(2.0 * abs(x));
    return with_sign_of(select(excess / (excess + 2.0), 1.0, abs(x) > 20.0), x);
}

// ln(1 + x). What rounding the sum loses is put back into its offset.
fn log_of_one_plus_f64(x: f64) -> f64 {
    let sum = 1.0 + x;
    let parts = scaled_f64(sum);
    let lost = select(0.0, x - (sum - 1.0), x < 0x1p+53);
    let exponent = (i32(high_word(sum)) - ROOT_HALF_F64) >> 20;
    let offset = parts.offset + lost * power_of_two_f64(-clamp(exponent, -53, 53));
    return any_logarithm_f64(sum, parts.exponent * LN_2 + log_of_offset_f64(offset));
}

// ln(1 + near). Where the square of x in `near` could overflow, that is ln(2 x).
fn hyperbolic_angle_f64(x: f64, near: f64) -> f64 {
    let is_large = x > 0x1p+54;
    return log_of_one_plus_f64(select(near, x, is_large)) + select(0.0lf, LN_2, is_large);
}

fn asinh_f64(x: f64) -> f64 {
    let z = x * x;
    return with_sign_of(hyperbolic_angle_f64(abs(x), abs(x) + z * quick_reciprocal(1.0 + quick_sqrt(1.0 + z))), x);
}

fn acosh_f64(x: f64) -> f64 {
    let excess = x - 1.0;
    let angle = hyperbolic_angle_f64(x, excess + quick_sqrt(excess * excess + 2.0 * excess));
    return select(angle, from_words(0, NAN_F64), x < 1.0);
}

fn atanh_f64(x: f64) -> f64 {
    let angle = with_sign_of(0.5 * log_of_one_plus_f64(2.0 * abs(x) / (1.0 - abs(x))), x);
    return select(angle, from_words(0, NAN_F64), abs(x) > 1.0);
}
