// The elements of random tensors. Each comes from one block of Philox. `Scalar` stands for f32 and for f64.

/// An element's random bits, from the low and high words of a seed and of a stream.
fn emc_op_random_bits(index: u32, seed_low: u32, seed_high: u32, stream_low: u32, stream_high: u32) -> vec4u {
    return philox(vec4(index, 0, stream_low, stream_high), vec2(seed_low, seed_high));
}

/// The same bits, in a third of the instructions.
fn emc_op_random_bits_u64(index: u32, seed: u64, stream: u64) -> vec4u {
    let key = words_of_u64(seed);
    return five_wide_rounds(five_wide_rounds(vec4(index, 0, words_of_u64(stream)), key), key + 5 * KEY_STEP);
}

fn words_of_u64(x: u64) -> vec2u {
    return vec2(u32(x), u32(x >> 32));
}

fn wide_round(counter: vec4u, key: vec2u) -> vec4u {
    let first = words_of_u64(u64(counter.z) * 0xcd9e8d57);
    let second = words_of_u64(u64(counter.x) * 0xd2511f53);
    return vec4(first.y ^ counter.y ^ key.x, first.x, second.y ^ counter.w ^ key.y, second.x);
}

fn five_wide_rounds(counter: vec4u, key: vec2u) -> vec4u {
    let second = wide_round(wide_round(counter, key), key + KEY_STEP);
    let fourth = wide_round(wide_round(second, key + 2 * KEY_STEP), key + 3 * KEY_STEP);
    return wide_round(fourth, key + 4 * KEY_STEP);
}

/// A multiple of 2^-11 under 1. One with more bits could round up to 1.
fn emc_op_random_uniform_f16(bits: vec4u) -> f32 {
    return f32(bits.x >> 21) * 0x1p-11;
}

/// A multiple of 2^-24 under 1.
fn emc_op_random_uniform(bits: vec4u) -> f32 {
    return f32(bits.x >> 8) * 0x1p-24;
}

/// A multiple of 2^-53 under 1.
fn emc_op_random_uniform_f64(bits: vec4u) -> f64 {
    return f64(bits.x) * 0x1p-32 + f64(bits.y >> 11) * 0x1p-53;
}

// A fraction from the first two words, which is never zero.
fn positive_fraction(bits: vec4u) -> f32 {
    return f32(bits.x) * 0x1p-32 + (f32(bits.y) * 0x1p-64 + 0x1p-65);
}

// A GPU converts an integer more slowly than it subtracts.
fn positive_fraction_f64(bits: vec4u) -> f64 {
    return from_words(bits.y | 1, (bits.x >> 12) | 0x3ff00000) - 1.0;
}

/// The logarithm has no special case here.
fn emc_op_random_exponential_Scalar(bits: vec4u) -> Scalar {
    let parts = scaled_Scalar(positive_fraction_Scalar(bits));
    return abs(parts.exponent * LN_2 + log_of_offset_Scalar(parts.offset));
}

/// The method of Box and Muller. Over half a turn the sine takes each of its values, so it is one polynomial.
fn emc_op_random_normal(bits: vec4u) -> f32 {
    let quarters = f32(i32(bits.z | 1)) * 0x1p-31;
    let z = quarters * quarters;
    let series = 1.5707963 + z * (-0.64596376 + z * (0.079689923 + z * (-0.0046741507 + z * 0.00015167512)));
    return sqrt(2.0 * emc_op_random_exponential(bits)) * (quarters * series);
}

/// By the same method.
fn emc_op_random_normal_f64(bits: vec4u) -> f64 {
    let quarters = from_words(bits.w | 1, (bits.z >> 12) | 0x40000000) - 3.0;
    let z = quarters * quarters;
    let p5 = -3.598810719100684e-6 + z * (5.688318993866178e-8 + z * -6.449497802111873e-10);
    let p2 = 0.07969262624568388 + z * (-0.004681754131450115 + z * (0.00016044116957182603 + z * p5));
    let series = 1.5707963267948963 + z * (-0.6459640975062233 + z * p2);
    return quick_sqrt(2.0 * emc_op_random_exponential_f64(bits)) * (quarters * series);
}

/// From 0 to `greatest`. A fraction of 64 bits is scaled, so the chances differ by at most one part in 2^32.
fn emc_op_random_integer_u32(bits: vec4u, greatest: u32) -> u32 {
    let span = greatest + 1;
    let carried = high_product(bits.y, span);
    return select(high_product(bits.x, span) + u32(bits.x * span + carried < carried), bits.x, span == 0);
}

/// The same with a fraction of 128 bits.
fn emc_op_random_integer_u64(bits: vec4u, greatest: u64) -> u64 {
    let span = greatest + 1;
    let high = (u64(bits.x) << 32) | u64(bits.y);
    let carried = high_product_u64((u64(bits.z) << 32) | u64(bits.w), span);
    return select(high_product_u64(high, span) + u64(u32(high * span + carried < carried)), high, span == 0);
}

fn high_product_u64(a: u64, b: u64) -> u64 {
    let low = (a >> 32) * (b & 0xffffffff) + (((a & 0xffffffff) * (b & 0xffffffff)) >> 32);
    let middle = (a & 0xffffffff) * (b >> 32) + (low & 0xffffffff);
    return (a >> 32) * (b >> 32) + (low >> 32) + (middle >> 32);
}

// The last step of MurmurHash3. Each bit of the result depends on every bit of the word.
fn mixed_word(word: u32) -> u32 {
    let first = (word ^ (word >> 16)) * 0x85ebca6b;
    let second = (first ^ (first >> 13)) * 0xc2b2ae35;
    return second ^ (second >> 16);
}

// Pairs each number with the one that makes a random sum modulo `count`. Each pair tosses a coin to swap or not.
fn swap_or_not(x: u32, count: u32, key: vec4u, turn: u32) -> u32 {
    let word = mixed_word(key.x + turn * (key.y | 1));
    let sum = high_product(word ^ key.z, count);
    let partner = sum - x + select(0, count, x > sum);
    let coin = mixed_word((max(x, partner) + key.w) ^ word);
    return select(x, partner, coin >= SIGN);
}

/// Where a number under `count` goes in the shuffle of Hoang, Morris and Rogaway (2012), which needs no sort.
fn emc_op_random_position(key: vec4u, index: u32, count: u32) -> u32 {
    // A round at most doubles the places that a number can have reached, so this is twice the least for any count.
    var x = index;
    for (var turn = 0u; turn < 64; turn += 2) {
        x = swap_or_not(swap_or_not(x, count, key, turn), count, key, turn + 1);
    }
    return x;
}
