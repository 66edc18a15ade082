// What every file of the library may use.
//
// No function of the library has a loop, as older Mesa counts an invocation's iterations, and none nests more than
// three deep. Each is right whether or not a product fuses with a sum. Polynomials are minimax fits of relative error.

const SIGN = 0x80000000;
const INFINITY = 0x7f800000;
const NAN = 0x7fc00000;
const LN_2 = 0.6931471805599453;
const LOG2_E = 1.4426950408889634;
// Adding this rounds a number under 2^22 to a whole one, which the low bits of the sum then hold.
const ROUNDER = 12582912.0;

// A constant expression cannot be an infinity or a NaN, but a call can.
fn from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits);
}

fn magnitude_bits(x: f32) -> u32 {
    return bitcast<u32>(x) & 0x7fffffff;
}

fn sign_bit(x: f32) -> u32 {
    return bitcast<u32>(x) & SIGN;
}

fn is_nan(x: f32) -> bool {
    return magnitude_bits(x) > INFINITY;
}

fn is_positive_and_finite(x: f32) -> bool {
    return bitcast<u32>(x) - 1 < INFINITY - 1;
}

fn flip_sign(x: f32, sign: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ sign);
}

// For -126 to 127.
fn power_of_two(exponent: i32) -> f32 {
    return bitcast<f32>((exponent + 127) << 23);
}

// The bits of |x| as if the exponent could go below zero, so that a denormal has its leading one like any other number.
fn normalised_bits(x: f32) -> i32 {
    let bits = i32(magnitude_bits(x));
    return select(bits, bitcast<i32>(f32(bits)) - (149 << 23), bits < 0x800000);
}
