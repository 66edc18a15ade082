// The circular functions and their inverses.

// pi / 2 is the sum of these.
const HALF_PI = 0x1.921fb6p+0;
const HALF_PI_REST = -4.371139e-8;

// So many quarter turns and a rest, which is about pi / 4 at most.
struct Angle {
    quarters: u32,
    rest: f32,
}

// Cody and Waite's method. Each piece of pi / 2 but the last has 8 bits, so its product with a 16-bit count is exact.
fn reduce_small(x: f32) -> Angle {
    let rounded = x * 0.63661977 + ROUNDER;
    let n = rounded - ROUNDER;
    let coarse = x - n * 0x1.92p+0 - n * 0x1.fcp-12 + n * 0x1.58p-21;
    return Angle(bitcast<u32>(rounded), coarse - n * 0x1.1p-30 - n * 0x1.68p-39 - n * 5.390303e-15);
}

// The 96 bits of 1 / (2 pi) that follow the first `skipped`, which is -32 to 127.
fn turns_per_radian(skipped: i32) -> vec3u {
    let at = u32(skipped + 32);
    var words = vec4u(0, 0x28be60db, 0x9391054a, 0x7f09d5f4);
    words = select(words, vec4u(words.yzw, 0x7d4d3770), at >= 32);
    words = select(words, vec4u(words.yzw, 0x36d8a566), at >= 64);
    words = select(words, vec4u(words.yzw, 0x4f10e410), at >= 96);
    words = select(words, vec4u(words.yzw, 0x7f9458ea), at >= 128);
    return (words.xyz << vec3(at & 31)) | (words.yzw >> vec3(1) >> vec3(~at & 31));
}

// The high word of a product.
fn high_product(a: u32, b: u32) -> u32 {
    let low = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
    let middle = (a & 0xffff) * (b >> 16) + (low & 0xffff);
    return (a >> 16) * (b >> 16) + (low >> 16) + (middle >> 16);
}

// Payne and Hanek's method. Whole turns overflow out of a 64-bit fraction of a turn.
fn reduce_large(x: f32) -> Angle {
    let bits = bitcast<u32>(x);
    let significand = (bits & 0x7fffff) | 0x800000;
    let factor = turns_per_radian(i32(bits >> 23) - 150);
    let carried = high_product(significand, factor.z);
    let low = significand * factor.y + carried;
    let high = significand * factor.x + high_product(significand, factor.y) + u32(low < carried);
    // The parts are signed, so that none cancels another where the angle is near a quarter turn.
    let top = i32((high + 0x20000) << 2) >> 20;
    let middle = (i32(high << 14) >> 14) + i32(low >> 31);
    let coarse = f32(top) * 0x1p-12;
    let fine = f32(middle) * 0x1p-30 + f32(i32(low)) * 0x1p-62;
    let rest = coarse * 0x1.922p+0 + (fine * HALF_PI - coarse * 4.454455e-6);
    return Angle((high + 0x20020000) >> 30, select(rest, from_bits(NAN), bits >= INFINITY));
}

fn reduce(x: f32) -> Angle {
    var angle = reduce_small(abs(x));
    if abs(x) > 100000.0 {
        angle = reduce_large(abs(x));
    }
    return angle;
}

fn sine(quarters: u32, r: f32) -> f32 {
    let z = r * r;
    let odd = r + r * z * (-0.16666654 + z * (0.008332095 + z * -0.0001950554));
    let even = 1.0 + z * (-0.5 + z * (0.04166664 + z * (-0.001388713 + z * 2.441208e-5)));
    return flip_sign(select(odd, even, (quarters & 1) != 0), (quarters << 30) & SIGN);
}

fn sin_f32(x: f32) -> f32 {
    let angle = reduce(x);
    return flip_sign(sine(angle.quarters, angle.rest), sign_bit(x));
}

fn cos_f32(x: f32) -> f32 {
    let angle = reduce(x);
    return sine(angle.quarters + 1, angle.rest);
}

fn tan_f32(x: f32) -> f32 {
    let angle = reduce(x);
    let r = angle.rest;
    let z = r * r;
    let high = 0.024835883 + z * (0.0024681196 + z * 0.009771275);
    let tangent = r + r * z * (0.33333105 + z * (0.1334016 + z * (0.053297956 + z * high)));
    return flip_sign(select(tangent, -1.0 / tangent, (angle.quarters & 1) != 0), sign_bit(x));
}

// asin(|x|) up to a half, and past that acos(|x|) / 2.
fn reduced_arcsine(x: f32) -> f32 {
    let is_far = abs(x) > 0.5;
    let z = select(x * x, 0.5 - 0.5 * abs(x), is_far);
    let r = select(abs(x), sqrt(z), is_far);
    let arc = r + r * z * (0.16666752 + z * (0.074953094 + z * (0.04546915 + z * (0.024184778 + z * 0.042158306))));
    return select(arc, from_bits(NAN), abs(x) > 1.0);
}

fn asin_f32(x: f32) -> f32 {
    let arc = reduced_arcsine(x);
    return flip_sign(select(arc, HALF_PI - (2.0 * arc - HALF_PI_REST), abs(x) > 0.5), sign_bit(x));
}

fn acos_f32(x: f32) -> f32 {
    let arc = reduced_arcsine(x);
    let far = 2.0 * select(arc, HALF_PI - (arc - HALF_PI_REST), x < 0.0);
    return select(HALF_PI - (flip_sign(arc, sign_bit(x)) - HALF_PI_REST), far, abs(x) > 0.5);
}

// The angle of a slope from 0 to 1, or if `is_steep` of its reciprocal.
fn arctangent(r: f32, is_steep: bool) -> f32 {
    let z = r * r;
    let high = -0.075519934 + z * (0.043209426 + z * (-0.01636652 + z * 0.0029203598));
    let arc = r + r * z * (-0.33333153 + z * (0.19993769 + z * (-0.14211024 + z * (0.10665893 + z * high))));
    return select(arc, HALF_PI - (arc - HALF_PI_REST), is_steep);
}

fn atan_f32(x: f32) -> f32 {
    let is_steep = abs(x) > 1.0;
    return flip_sign(arctangent(select(abs(x), 1.0 / abs(x), is_steep), is_steep), sign_bit(x));
}

fn atan2_f32(y: f32, x: f32) -> f32 {
    let rise = magnitude_bits(y);
    let run = magnitude_bits(x);
    let longer = from_bits(max(rise, run));
    // A device may divide by way of a reciprocal, which for the largest numbers is a denormal.
    let scale = select(1.0, 0.25, longer > 0x1p+126);
    let slope = (from_bits(min(rise, run)) * scale) / (longer * scale);
    let is_level = min(rise, run) == 0 || longer == 0.0;
    let arc = arctangent(select(select(slope, 1.0, rise == run), 0.0, is_level), rise > run);
    let angle = select(arc, 2.0 * HALF_PI - (arc - 2.0 * HALF_PI_REST), sign_bit(x) != 0);
    return select(flip_sign(angle, sign_bit(y)), from_bits(NAN), is_nan(longer));
}
