// Takes floats apart for sums in fixed point. An exponent is the field as it is stored.

fn exponent_of(value: emc_Value1) -> u32 {
    return (value_bits(value).y >> FRACTION_BITS) & NOT_FINITE;
}

// The maxima of these are the largest exponent, and the least with its bits flipped. A zero has no exponent.
fn exponent_range(value: emc_Value1) -> vec2u {
    let bits = value_bits(value);
    let exponent = max(exponent_of(value), 1u);
    return vec2u(exponent, select(~exponent, 0u, (bits.x | (bits.y << 1u)) == 0u));
}

// One limb, as a signed 64-bit integer. Limb 0 holds the first 30 bits of a value that has the largest exponent.
fn limb_of(value: emc_Value1, largest: u32, limb: u32) -> vec2u {
    let bits = value_bits(value);
    let exponent = exponent_of(value);
    let is_negative = bits.y >= 0x80000000u;
    let fraction = bits.y & ((1u << FRACTION_BITS) - 1u);
    // The leading bit goes to bit 59.
    const UP = 27u - FRACTION_BITS;
    let low = bits.x << UP;
    let high = ((fraction | (u32(exponent != 0u) << FRACTION_BITS)) << UP) | (bits.x >> (32u - UP));
    let down = clamp(i32(largest - max(exponent, 1u)) + 30 - 30 * i32(limb), -31, 63);
    let shift = u32(abs(down)) & 31u;
    let lowered = select((low >> shift) | ((high << 1u) << (31u - shift)), high >> shift, down >= 32);
    let size = select(lowered, low << shift, down < 0) & 0x3fffffffu;
    let signed_size = select(vec2u(size, 0u), vec2u(0u - size, ~0u), is_negative && size != 0u);
    // A bin with an infinity or a NaN counts the positive ones in limb 0 and the negative in limb 1. A NaN is both.
    let is_counted = exponent == NOT_FINITE && (limb == u32(is_negative) || (fraction | bits.x) != 0u);
    return select(signed_size, vec2u(u32(is_counted), 0u), largest == NOT_FINITE);
}
