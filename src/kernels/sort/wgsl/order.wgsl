// The order of keys.
//
// A `Key` is only bits, in one, two or four words with the lowest first. Drivers may fold away tests for NaN and flush
// tiny floats to zero, so no float is ever compared. `ordered` turns a key into an unsigned number of the same size
// that sorts as NumPy sorts the key: both zeros are equal, and every NaN is last in either direction.
//
// `SIGN` and `INFINITY` are those of the highest word of a number. `parameters.flip` is all ones in a descending sort.

const LAST = 0xffffffffu;

fn order_integer_1(bits: u32) -> u32 {
    return bits ^ SIGN ^ parameters.flip;
}

fn order_integer_2(bits: vec2u) -> vec2u {
    return bits ^ vec2(parameters.flip, SIGN ^ parameters.flip);
}

fn order_float_1(bits: u32) -> u32 {
    let size = bits & ~SIGN;
    let number = select(SIGN + size, SIGN - size, ((bits ^ parameters.flip) & SIGN) != 0u);
    return select(number, LAST, size > INFINITY);
}

fn order_float_2(bits: vec2u) -> vec2u {
    let high = bits.y & ~SIGN;
    let borrow = min(bits.x, 1u);
    let is_low = ((bits.y ^ parameters.flip) & SIGN) != 0u;
    let number = select(vec2(bits.x, SIGN + high), vec2(0u - bits.x, SIGN - high - borrow), is_low);
    return select(number, vec2(LAST), high + borrow > INFINITY);
}

// Numbers go by their real part and then their imaginary part. After them come those whose imaginary part alone is
// NaN, then those whose real part is. No ordered float but NaN is as high as `LAST - 1`.
fn order_complex_2(bits: vec2u) -> vec2u {
    let real = order_float_1(bits.x);
    let imag = order_float_1(bits.y);
    return select(vec2(imag, real), vec2(real, LAST - 1u), imag == LAST && real != LAST);
}

fn order_complex_4(bits: vec4u) -> vec4u {
    let real = order_float_2(bits.xy);
    let imag = order_float_2(bits.zw);
    return select(vec4(imag, real), vec4(real, 0u, LAST - 1u), imag.y == LAST && real.y != LAST);
}

fn less_1(a: u32, b: u32) -> bool {
    return a < b;
}

fn less_2(a: vec2u, b: vec2u) -> bool {
    return select(a.y < b.y, a.x < b.x, a.y == b.y);
}

fn less_4(a: vec4u, b: vec4u) -> bool {
    return select(less_2(a.zw, b.zw), less_2(a.xy, b.xy), all(a.zw == b.zw));
}
