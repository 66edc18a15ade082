// The circular functions of an `f64`, and their inverses.

// pi / 2 is the sum of these.
const HALF_PI_F64 = 0x1.921fb54442d18p+0;
const HALF_PI_REST_F64 = 6.123233995736766e-17;
// Large angles are multiplied as digits of this base. Digits are signed, so that none cancels another.
const BASE = 0x1p+26;

// So many quarter turns and a rest, which is about pi / 4 at most.
struct AngleF64 {
    quarters: u32,
    rest: f64,
}

// Cody and Waite's method. Each piece of pi / 2 but the last has 33 bits, so its product with a 20-bit count is exact.
fn reduce_small_f64(x: f64) -> AngleF64 {
    let rounded = x * 0.6366197723675814 + ROUNDER_F64;
    let n = rounded - ROUNDER_F64;
    let coarse = x - n * 0x1.921fb544p+0 - n * 0x1.0b4611a6p-34;
    return AngleF64(low_word(rounded), coarse - n * 0x1.3198a2ep-69 - n * 8.4784276603689e-32);
}

// The multiple of a power of two that is nearest to x.
fn nearest_multiple(x: f64, unit: f64) -> f64 {
    return x + unit * ROUNDER_F64 - unit * ROUNDER_F64;
}

// The digits of a long product, from the last to the one in hand.
struct Digits {
    // Those after the one in hand, as a fraction of its unit.
    fraction: f64,
    digit: f64,
    carry: f64,
}

// Adds up the next column of the product. It stays under 2^53, and so is exact.
fn next_digit(digits: Digits, left: vec3<f64>, a: i32, b: i32, c: i32) -> Digits {
    let sum = digits.carry + left.x * f64(a) + left.y * f64(b) + left.z * f64(c);
    let carried = nearest_multiple(sum, BASE);
    return Digits((digits.digit + digits.fraction) * (1.0 / BASE), sum - carried, carried * (1.0 / BASE));
}

// Payne and Hanek's method. Only the six columns of x / (2 pi) that follow the point are added up.
fn reduce_large_f64(x: f64) -> AngleF64 {
    // The digits of 1 / (2 pi), from two before the point.
    var turns = array<i32, 47>(
        0, 0, 10680707, 28915984, 22192066, 30798973, 20241857, -9598378, 26461241, 1081236, 23309279, -17885817,
        -9287964, -24079499, -18872759, 12298279, 18424272, -7898425, 11610535, 16491017, -10530068, -19848902,
        27029543, -19825159, 1284381, 26108117, -12979043, -32408017, -2125180, -20447706, -8698, -27246659,
        -17753930, -24995000, -9619841, -12804308, 10188020, 26204584, -27268563, 30711531, 8306271, 6213442,
        -12978294, 21646250, -20990469, 4711255, 17323523,
    );
    // x is a whole number of three digits, times BASE^(at - 2).
    let at = min(u32(exponent_field(x) - 1023) / 26, 39);
    let whole = from_words(low_word(x), high_word(x) - ((at * 26 - 52) << 20));
    let top = nearest_multiple(whole, BASE * BASE);
    let middle = nearest_multiple(whole - top, BASE);
    let left = vec3(whole - top - middle, middle * (1.0 / BASE), top * (1.0 / BASE / BASE));
    var digits = next_digit(Digits(), left, turns[at + 5], turns[at + 6], turns[at + 7]);
    digits = next_digit(digits, left, turns[at + 4], turns[at + 5], turns[at + 6]);
    digits = next_digit(digits, left, turns[at + 3], turns[at + 4], turns[at + 5]);
    digits = next_digit(digits, left, turns[at + 2], turns[at + 3], turns[at + 4]);
    digits = next_digit(digits, left, turns[at + 1], turns[at + 2], turns[at + 3]);
    digits = next_digit(digits, left, turns[at], turns[at + 1], turns[at + 2]);
    let rounded = digits.digit * (4.0 / BASE) + ROUNDER_F64;
    let first = digits.digit - (rounded - ROUNDER_F64) * (BASE / 4.0);
    // The two factors of `first` add up to 2 pi.
    let rest = first * 0x1.921fb58p+2 + (digits.fraction * (4.0 * HALF_PI_F64) - first * 5.5636270456668466e-8);
    return AngleF64(low_word(rounded), select(rest * (1.0 / BASE), from_words(0, NAN_F64), exponent_field(x) == 0x7ff));
}

fn reduce_f64(x: f64) -> AngleF64 {
    var angle = reduce_small_f64(abs(x));
    // That is 2^20.
    if high_magnitude(x) >= 0x41300000 {
        angle = reduce_large_f64(abs(x));
    }
    return angle;
}

fn sine_of_rest(r: f64) -> f64 {
    let z = r * r;
    let p3 = 2.755731367857836e-6 + z * (-2.505075595135362e-8 + z * 1.5896666088778744e-10);
    let series = -0.16666666666666632 + z * (0.00833333333332237 + z * (-0.0001984126982977082 + z * p3));
    return r + r * z * series;
}

fn cosine_of_rest(r: f64) -> f64 {
    let z = r * r;
    let p3 = -2.755731434071965e-7 + z * (2.0875721632996505e-9 + z * -1.135955985432386e-11);
    let series = 0.0416666666666666 + z * (-0.0013888888888874064 + z * (2.480158728944365e-5 + z * p3));
    return 1.0 + z * (-0.5 + z * series);
}

fn sine_f64(quarters: u32, r: f64, sign: u32) -> f64 {
    let magnitude = select(sine_of_rest(r), cosine_of_rest(r), (quarters & 1) != 0);
    return flip_sign_f64(magnitude, ((quarters << 30) & SIGN) ^ sign);
}

fn sin_f64(x: f64) -> f64 {
    let angle = reduce_f64(x);
    return sine_f64(angle.quarters, angle.rest, sign_bit_f64(x));
}

fn cos_f64(x: f64) -> f64 {
    let angle = reduce_f64(x);
    return sine_f64(angle.quarters + 1, angle.rest, 0);
}

fn tan_f64(x: f64) -> f64 {
    let angle = reduce_f64(x);
    let odd = sine_of_rest(angle.rest);
    let even = cosine_of_rest(angle.rest);
    let is_turned = (angle.quarters & 1) != 0;
    let slope = select(odd, even, is_turned) / select(even, odd, is_turned);
    return flip_sign_f64(slope, (angle.quarters << 31) ^ sign_bit_f64(x));
}

// asin(|x|) up to a half, and past that acos(|x|) / 2.
fn reduced_arcsine_f64(x: f64) -> f64 {
    var r = abs(x);
    var z = x * x;
    if r > 0.5 {
        z = 0.5 - 0.5 * r;
        r = select(quick_sqrt(z), from_words(0, NAN_F64), z < 0.0);
    }
    let p9 = 0.019573009755011396 + z * (-0.016292670319975083 + z * 0.03195800582877735);
    let p6 = 0.013884610153508902 + z * (0.012173203033342819 + z * (0.006511181885019121 + z * p9));
    let p3 = 0.030381959327796065 + z * (0.02237175360364772 + z * (0.017359769914061948 + z * p6));
    let series = 0.16666666666665383 + z * (0.07500000000342924 + z * (0.0446428568235715 + z * p3));
    return r + r * z * series;
}

fn asin_f64(x: f64) -> f64 {
    let arc = reduced_arcsine_f64(x);
    return with_sign_of(select(arc, HALF_PI_F64 - (2.0 * arc - HALF_PI_REST_F64), abs(x) > 0.5), x);
}

fn acos_f64(x: f64) -> f64 {
    let arc = reduced_arcsine_f64(x);
    let complement = HALF_PI_F64 - (select(with_sign_of(arc, x), arc, abs(x) > 0.5) - HALF_PI_REST_F64);
    return select(complement, 2.0 * select(arc, complement, x < 0.0), abs(x) > 0.5);
}

// The angle of a slope from 0 to 1, or if `is_steep` of its reciprocal.
fn arctangent_f64(r: f64, is_steep: bool) -> f64 {
    let z = r * r;
    let p18 = -0.00015217898629742095 + z * 1.3226891190291136e-5;
    let p15 = 0.00719696330396572 + z * (-0.0028851552416404493 + z * (0.0008314054784954243 + z * p18));
    let p12 = -0.02990442294444737 + z * (0.021985545009064713 + z * (-0.013901210492570142 + z * p15));
    let p9 = 0.04722328991423708 + z * (-0.04219196590758229 + z * (0.03664226830934442 + z * p12));
    let p6 = -0.06666404135727146 + z * (0.05880528272418026 + z * (-0.0525352056663495 + z * p9));
    let p3 = 0.11111111007075508 + z * (-0.09090907003844709 + z * (0.07692279849040505 + z * p6));
    let series = -0.3333333333333307 + z * (0.1999999999995149 + z * (-0.14285714282576822 + z * p3));
    let arc = r + r * z * series;
    return select(arc, HALF_PI_F64 - (arc - HALF_PI_REST_F64), is_steep);
}

fn atan_f64(x: f64) -> f64 {
    let is_steep = abs(x) > 1.0;
    // Past 2^64 the angle is pi / 2 all the same.
    let reciprocal = quick_reciprocal(from_words(low_word(x), min(high_magnitude(x), 0x43f00000)));
    return with_sign_of(arctangent_f64(select(abs(x), reciprocal, is_steep), is_steep), x);
}

fn atan2_f64(y: f64, x: f64) -> f64 {
    let is_steep = abs(y) > abs(x);
    let shorter = select(abs(y), abs(x), is_steep);
    let longer = select(abs(x), abs(y), is_steep);
    // Two zeros, and two infinities, have no quotient.
    let slope = select(shorter / longer, select(1.0lf, 0.0, longer == 0.0), shorter == longer);
    let arc = arctangent_f64(slope, is_steep);
    return with_sign_of(select(arc, 2.0 * HALF_PI_F64 - (arc - 2.0 * HALF_PI_REST_F64), sign_bit_f64(x) != 0), y);
}

fn degrees_f64(x: f64) -> f64 {
    return x * 57.29577951308232;
}

fn radians_f64(x: f64) -> f64 {
    return x * 0.017453292519943295;
}
