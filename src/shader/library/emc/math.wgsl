// The functions of C's <math.h> that WGSL lacks. `Scalar` stands for f32 and for f64.

/// The ratio of a circle's circumference to its diameter.
const PI = 3.141592653589793;

/// Positive infinity.
fn infinity() -> f32 {
    return from_bits(INFINITY);
}

/// Positive infinity.
fn infinity_f64() -> f64 {
    return from_words(0, INFINITY_F64);
}

/// A quiet NaN.
fn nan() -> f32 {
    return from_bits(NAN);
}

/// A quiet NaN.
fn nan_f64() -> f64 {
    return from_words(0, NAN_F64);
}

/// Whether x is a NaN.
fn isnan_Scalar(x: Scalar) -> bool {
    return is_nan_Scalar(x);
}

/// Whether x is neither infinite nor a NaN.
fn isfinite(x: f32) -> bool {
    return magnitude_bits(x) < INFINITY;
}

/// Whether x is neither infinite nor a NaN.
fn isfinite_f64(x: f64) -> bool {
    return high_magnitude(x) < INFINITY_F64;
}

/// Whether x is infinite, of either sign.
fn isinf_Scalar(x: Scalar) -> bool {
    return !isfinite_Scalar(x) & !is_nan_Scalar(x);
}

/// Whether the sign of x is negative, as that of -0 is.
fn signbit_Scalar(x: Scalar) -> bool {
    return sign_bit_Scalar(x) != 0;
}

/// The magnitude of x with the sign of y.
fn copysign_Scalar(x: Scalar, y: Scalar) -> Scalar {
    return flip_sign_Scalar(x, sign_bit_Scalar(x) ^ sign_bit_Scalar(y));
}

/// The number next to x in the direction of y.
fn nextafter(x: f32, y: f32) -> f32 {
    // A device that flushes denormals compares them as zeros, so these are the numbers' places in order.
    let magnitudes = vec2i(vec2(magnitude_bits(x), magnitude_bits(y)));
    let places = select(magnitudes, -magnitudes, vec2(signbit(x), signbit(y)));
    let moved = bitcast<u32>(x) + select(0xffffffffu, 1, (places.y > places.x) == (places.x > 0));
    let next = select(from_bits(select(moved, sign_bit(y) | 1, places.x == 0)), y, places.x == places.y);
    return select(next, nan(), is_nan(x) | is_nan(y));
}

/// The number next to x in the direction of y.
fn nextafter_f64(x: f64, y: f64) -> f64 {
    // As above, it compares bits.
    let highs = vec2(high_word(x), high_word(y)) & vec2(0x7fffffff);
    let low = low_word(x);
    let is_zero = (highs.x | low) == 0;
    let signs_agree = sign_bit_f64(x) == sign_bit_f64(y);
    let is_further = signs_agree & ((highs.y > highs.x) | ((highs.y == highs.x) & (low_word(y) > low)));
    let is_equal = (highs.x == highs.y) & (low == low_word(y)) & (signs_agree | is_zero);
    let outwards = from_words(low + 1, high_word(x) + u32(low == 0xffffffff));
    let moved = select(from_words(low - 1, high_word(x) - u32(low == 0)), outwards, is_further);
    let next = select(select(moved, from_words(1, sign_bit_f64(y)), is_zero), y, is_equal);
    return select(next, nan_f64(), is_nan_f64(x) | is_nan_f64(y));
}

/// ln(1 + x), which keeps its precision near zero.
fn log1p(x: f32) -> f32 {
    return select(log_of_one_plus(x), select(log_f32(1.0 + x), x, x > -1.0), (x <= -1.0) | (abs(x) < 0x1p-24));
}

/// ln(1 + x), which keeps its precision near zero.
fn log1p_f64(x: f64) -> f64 {
    return select(log_of_one_plus_f64(x), x, x == 0.0);
}

/// e^x - 1, which keeps its precision near zero.
fn expm1(x: f32) -> f32 {
    let series = 0.5 + x * (0.16666673 + x * (0.041666623 + x * (0.008332608 + x * (0.0013890354 + x * (0.00020099682 + x * 2.479448e-5)))));
    return select(copysign(x + x * x * series, x), precise_exp(x) - 1.0, abs(x) >= 0.7);
}

/// e^x - 1, which keeps its precision near zero.
fn expm1_f64(x: f64) -> f64 {
    if abs(x) < 40.0 {
        return with_sign_of(exp_less_one_f64(x), x);
    }
    return exp_f64(x) - 1.0;
}

/// The logarithm to base 10.
fn log10(x: f32) -> f32 {
    let parts = scaled(x);
    // The two factors of the exponent add up to log10(2).
    let low = parts.exponent * 4.605039e-6 + log_of_offset(parts.offset) * 0.4342944819032518;
    return any_logarithm(x, parts.exponent * 0x1.344p-2 + low);
}

/// The logarithm to base 10.
fn log10_f64(x: f64) -> f64 {
    let parts = scaled_f64(x);
    let low = parts.exponent * -1.9043128467164274e-12 + log_of_offset_f64(parts.offset) * 0.4342944819032518;
    return any_logarithm_f64(x, parts.exponent * 0x1.3441350ap-2 + low);
}

/// sqrt(x^2 + y^2), with no overflow or underflow on the way.
fn hypot_Scalar(x: Scalar, y: Scalar) -> Scalar {
    let exponent = scale_exponent_Scalar(x, y);
    let sides = vec2(x, y) * power_of_two_Scalar(-exponent);
    let root = sqrt(sides.x * sides.x + sides.y * sides.y) * power_of_two_Scalar(exponent);
    return select(root, infinity_Scalar(), isinf_Scalar(x) | isinf_Scalar(y));
}

// The exponent of the larger number, kept to where its power and the reciprocal of that are both normal.
fn scale_exponent(x: f32, y: f32) -> i32 {
    return clamp(i32(max(magnitude_bits(x), magnitude_bits(y)) >> 23) - 127, -126, 126);
}

fn scale_exponent_f64(x: f64, y: f64) -> i32 {
    return clamp(max(exponent_field(x), exponent_field(y)) - 1023, -1022, 1022);
}

// `frexp` of an f64 gives an i64, which a device may lack. These match the library's own functions for f64.
fn frexp_fraction(x: f32) -> f32 {
    return frexp(x).fract;
}

fn frexp_exponent(x: f32) -> i32 {
    return frexp(x).exp;
}

/// The cube root.
fn cbrt_Scalar(x: Scalar) -> Scalar {
    let exponent = frexp_exponent_Scalar(x);
    let third = exponent / 3;
    let cube = abs(frexp_fraction_Scalar(x)) * power_of_two_Scalar(exponent - 3 * third);
    // One step of Halley's method trebles the bits of the estimate.
    let estimate = Scalar(exp2(log2(f32(cube)) * (1.0 / 3.0)));
    let cubed = estimate * estimate * estimate;
    let root = (estimate + estimate * ((cube - cubed) / (2.0 * cubed + cube))) * power_of_two_Scalar(third);
    return select(x, copysign_Scalar(root, x), isfinite_Scalar(x) & (x != 0.0));
}

/// The error function.
fn erf_Scalar(x: Scalar) -> Scalar {
    if abs(x) < 1.0 {
        // For the smallest x the product would be a denormal, which a device may flush.
        let series = erf_series_Scalar(x * x);
        return select(x + x * series, x * (1.0 + series), abs(x) < 0x1p-100);
    }
    return copysign_Scalar(1.0 - erfc_Scalar(abs(x)), x);
}

/// 1 - erf(x), which keeps its precision where it is small.
fn erfc_Scalar(x: Scalar) -> Scalar {
    // The square of the leading bits is exact.
    let high = leading_half_Scalar(abs(x));
    let factor = (1.0 + erfc_series_Scalar(abs(x))) / (1.0 + 2.0 * abs(x));
    let corrected = factor + factor * expm1_Scalar((high - abs(x)) * (high + abs(x)));
    let tail = select(corrected * precise_exp_Scalar(-high * high), 0.0, abs(x) > 28.0);
    return select(tail, 2.0 - tail, x < 0.0);
}

// Closer than `exp`, which rests on the device's `exp2`. It takes no NaN.
fn precise_exp(x: f32) -> f32 {
    let bounded = clamp(x, -200.0, 200.0);
    let high = leading(bounded, 12);
    return long_exp2(high * 0x1.716p+0, (bounded - high) * 0x1.716p+0 + bounded * (LOG2_E - 0x1.716p+0));
}

fn precise_exp_f64(x: f64) -> f64 {
    return exp_f64(x);
}

fn leading_half(x: f32) -> f32 {
    return leading(x, 12);
}

fn leading_half_f64(x: f64) -> f64 {
    return leading_f64(x);
}

// erf(x) / x - 1, where z is x^2 and under 1.
fn erf_series(z: f32) -> f32 {
    let series = 0.12837917 + z * (-0.37612626 + z * (0.112836 + z * (-0.026854444 + z * (0.0051895357 + z * (-0.00080208445 + z * 7.889133e-5)))));
    return series;
}

fn erf_series_f64(z: f64) -> f64 {
    let p9 = -1.620917548841892e-7 + z * (1.3722975781150766e-8 + z * -7.801190114034222e-10);
    let p6 = 0.00012055295319521234 + z * (-1.4924744650298595e-5 + z * (1.644751757452009e-6 + z * p9));
    let p3 = -0.02686617064327601 + z * (0.005223977607422209 + z * (-0.0008548325989652023 + z * p6));
    let series = 0.12837916709551256 + z * (-0.3761263890318355 + z * (0.11283791670945252 + z * p3));
    return series;
}

// (1 + 2 x) e^(x^2) erfc(x) - 1, which varies little.
fn erfc_series(x: f32) -> f32 {
    let t = (x - 2.0) / (x + 2.0);
    let p6 = 0.008618493 + t * (0.001310664 + t * (-0.0012141847 + t * -0.00039086663));
    let series = 0.2769784 + t * (-0.09276401 + t * (-0.16603172 + t * (0.1640559 + t * (-0.054200828 + t * (-0.008061504 + t * p6)))));
    return series;
}

fn erfc_series_f64(x: f64) -> f64 {
    let t = (x - 4.0) / (x + 4.0);
    let p18 = 5.574238875204971e-8 + t * (1.016052261413065e-7 + t * (-8.255014013094065e-9 + t * -8.466037640224187e-9));
    let p15 = 5.709088856129716e-6 + t * (3.132468304032503e-7 + t * (-8.200970223605236e-7 + t * p18));
    let p12 = 0.00015062629645197156 + t * (-2.4400271721120637e-5 + t * (-1.1233979133820527e-5 + t * p15));
    let p9 = 0.005031969787401394 + t * (-0.0007577744242581024 + t * (-0.00019925601494876825 + t * p12));
    let p6 = -0.06633036582773441 + t * (0.03716751556567026 + t * (-0.016197733884265954 + t * p9));
    let p3 = 0.06809705425476364 + t * (-0.10103906603558727 + t * (0.09373283499621224 + t * p6));
    let series = 0.23299511862555256 + t * (-0.1396211168405632 + t * (0.015379652102606675 + t * p3));
    return series;
}
