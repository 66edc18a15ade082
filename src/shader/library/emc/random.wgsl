// Random numbers from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). `Scalar` stands for f32 and for f64.

fn philox_round(counter: vec4u, key: vec2u) -> vec4u {
    let high = vec2(high_product(0xcd9e8d57, counter.z), high_product(0xd2511f53, counter.x)) ^ counter.yw ^ key;
    return vec4(high.x, 0xcd9e8d57 * counter.z, high.y, 0xd2511f53 * counter.x);
}

const KEY_STEP = vec2u(0x9e3779b9, 0xbb67ae85);

fn five_philox_rounds(counter: vec4u, key: vec2u) -> vec4u {
    let second = philox_round(philox_round(counter, key), key + KEY_STEP);
    let fourth = philox_round(philox_round(second, key + 2 * KEY_STEP), key + 3 * KEY_STEP);
    return philox_round(fourth, key + 4 * KEY_STEP);
}

/// Four random words for each counter and key.
fn philox(counter: vec4u, key: vec2u) -> vec4u {
    return five_philox_rounds(five_philox_rounds(counter, key), key + 5 * KEY_STEP);
}

/// A generator. It gives the words of `philox` in order, and counts in `counter.xy`.
struct Random {
    counter: vec4u,
    // The next is first.
    words: vec4u,
    key: vec2u,
    words_left: u32,
}

/// A generator for one stream of a seed. Streams do not overlap.
fn random_seeded(seed: u32, stream: u32) -> Random {
    return random_seeded_wide(vec2(seed, 0), vec2(stream, 0));
}

/// A generator for a seed and a stream of 64 bits each, with the low word first.
fn random_seeded_wide(seed: vec2u, stream: vec2u) -> Random {
    return Random(vec4(0, 0, stream), vec4(0), seed, 0);
}

/// 32 random bits.
fn random_u32(generator: ptr<function, Random>) -> u32 {
    if generator.words_left == 0 {
        generator.words = philox(generator.counter, generator.key);
        generator.words_left = 4;
        generator.counter.x += 1;
        generator.counter.y += u32(generator.counter.x == 0);
    }
    let words = generator.words;
    generator.words = words.yzwx;
    generator.words_left -= 1;
    return words.x;
}

/// A whole number under `end`, each as likely as the next. An end of 0 gives 0.
fn random_below(generator: ptr<function, Random>, end: u32) -> u32 {
    // Lemire's method. Only a low word under `end` can be one of the surplus, so the division is rare.
    var word: u32;
    loop {
        word = random_u32(generator);
        if word * end >= end || word * end >= (0 - end) % end {
            break;
        }
    }
    return high_product(word, end);
}

/// One of the 2^24 multiples of 2^-24 from 0 up to, but not including, 1.
fn random_uniform(generator: ptr<function, Random>) -> f32 {
    return f32(random_u32(generator) >> 8) * 0x1p-24;
}

/// One of the 2^53 multiples of 2^-53 from 0 up to, but not including, 1.
fn random_uniform_f64(generator: ptr<function, Random>) -> f64 {
    let high = random_u32(generator);
    return f64(high) * 0x1p-32 + f64(random_u32(generator) >> 11) * 0x1p-53;
}

/// Two independent numbers from the standard normal distribution, by the method of Box and Muller.
fn random_normal_pair_Scalar(generator: ptr<function, Random>) -> vec2<Scalar> {
    // The driver's loose logarithm may be above zero near 1.
    let radius = sqrt(2.0 * abs(log(1.0 - random_uniform_Scalar(generator))));
    let angle = (random_uniform_Scalar(generator) - 0.5) * (2.0 * PI);
    return radius * vec2(cos(angle), sin(angle));
}

/// A number from the standard normal distribution.
fn random_normal_Scalar(generator: ptr<function, Random>) -> Scalar {
    return random_normal_pair_Scalar(generator).x;
}
