// Arrays of 8- and 16-bit numbers, packed into words as they are on the host. An index counts numbers, not words.

alias Words = ptr<storage, array<u32>>;
alias AtomicWords = ptr<storage, array<atomic<u32>>, read_write>;

/// Takes an unsigned byte out of `word`, which is word `index / 4` of its array.
fn extract_u8(word: u32, index: u32) -> u32 {
    return extractBits(word, index % 4 * 8, 8);
}

/// Reads an unsigned byte.
fn load_u8(words: Words, index: u32) -> u32 {
    return extract_u8(words[index / 4], index);
}

/// Writes an unsigned byte.
fn store_u8(words: AtomicWords, index: u32, value: u32) {
    store_field(words, index / 4, index % 4 * 8, 0xff, value);
}

/// Takes a signed byte out of `word`, which is word `index / 4` of its array.
fn extract_i8(word: u32, index: u32) -> i32 {
    return extractBits(i32(word), index % 4 * 8, 8);
}

/// Reads a signed byte.
fn load_i8(words: Words, index: u32) -> i32 {
    return extract_i8(words[index / 4], index);
}

/// Writes a signed byte.
fn store_i8(words: AtomicWords, index: u32, value: i32) {
    store_field(words, index / 4, index % 4 * 8, 0xff, u32(value));
}

/// Takes an unsigned 16-bit integer out of `word`, which is word `index / 2` of its array.
fn extract_u16(word: u32, index: u32) -> u32 {
    return extractBits(word, index % 2 * 16, 16);
}

/// Reads an unsigned 16-bit integer.
fn load_u16(words: Words, index: u32) -> u32 {
    return extract_u16(words[index / 2], index);
}

/// Writes an unsigned 16-bit integer.
fn store_u16(words: AtomicWords, index: u32, value: u32) {
    store_field(words, index / 2, index % 2 * 16, 0xffff, value);
}

/// Takes a signed 16-bit integer out of `word`, which is word `index / 2` of its array.
fn extract_i16(word: u32, index: u32) -> i32 {
    return extractBits(i32(word), index % 2 * 16, 16);
}

/// Reads a signed 16-bit integer.
fn load_i16(words: Words, index: u32) -> i32 {
    return extract_i16(words[index / 2], index);
}

/// Writes a signed 16-bit integer.
fn store_i16(words: AtomicWords, index: u32, value: i32) {
    store_field(words, index / 2, index % 2 * 16, 0xffff, u32(value));
}

/// Takes a 16-bit float out of `word`, which is word `index / 2` of its array.
fn extract_f16(word: u32, index: u32) -> f32 {
    return unpack2x16float(word)[index % 2];
}

/// Reads a 16-bit float.
fn load_f16(words: Words, index: u32) -> f32 {
    return extract_f16(words[index / 2], index);
}

/// Writes a 16-bit float.
fn store_f16(words: AtomicWords, index: u32, value: f32) {
    store_field(words, index / 2, index % 2 * 16, 0xffff, pack2x16float(vec2(value)));
}

// Neither step touches the word's other fields, or a bit that already has its new value.
fn store_field(words: AtomicWords, index: u32, shift: u32, mask: u32, value: u32) {
    atomicAnd(&words[index], ~((~value & mask) << shift));
    atomicOr(&words[index], (value & mask) << shift);
}
