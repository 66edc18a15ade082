// SHA-256 (FIPS 180-4) of each line, with one invocation for each.

// The bytes of the lines. Line i is those from spans[i].x up to spans[i].y.
@group(0) @binding(0) var<storage, read> text: array<u32>;
@group(0) @binding(1) var<storage, read> spans: array<vec2u>;
// Each digest's 32 bytes, in their usual order.
@group(0) @binding(2) var<storage, read_write> digests: array<array<vec4u, 2>>;

const ROUND_CONSTANTS = array(
    vec4u(0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5), vec4u(0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5),
    vec4u(0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3), vec4u(0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174),
    vec4u(0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc), vec4u(0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da),
    vec4u(0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7), vec4u(0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967),
    vec4u(0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13), vec4u(0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85),
    vec4u(0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3), vec4u(0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070),
    vec4u(0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5), vec4u(0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3),
    vec4u(0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208), vec4u(0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2),
);

// The working variables.
struct State { abcd: vec4u, efgh: vec4u }

fn swap_bytes(x: vec4u) -> vec4u {
    let pairs = ((x & vec4u(0x00ff00ff)) << vec4u(8)) | ((x >> vec4u(8)) & vec4u(0x00ff00ff));
    return (pairs << vec4u(16)) | (pairs >> vec4u(16));
}

fn rotate(x: u32, by: u32) -> u32 {
    return (x >> by) | (x << (32 - by));
}

// The four bytes at `at`, where the text is followed by 0x80 at `end`, and then by zeros.
fn padded_word(at: u32, end: u32) -> u32 {
    if at >= end { return select(0u, 0x80u, at == end); }
    let shift = at % 4 * 8;
    var word = text[at / 4] >> shift;
    if shift > 0 { word |= text[min(at + 3, end - 1) / 4] << (32 - shift); }
    if end - at >= 4 { return word; }
    let kept = (end - at) * 8;
    return (word & ((1u << kept) - 1)) | (0x80u << kept);
}

fn message_words(at: u32, end: u32) -> vec4u {
    return swap_bytes(
        vec4u(padded_word(at, end), padded_word(at + 4, end), padded_word(at + 8, end), padded_word(at + 12, end))
    );
}

fn schedule(back_16: u32, back_15: u32, back_7: u32, back_2: u32) -> u32 {
    let sigma_0 = rotate(back_15, 7) ^ rotate(back_15, 18) ^ (back_15 >> 3);
    let sigma_1 = rotate(back_2, 17) ^ rotate(back_2, 19) ^ (back_2 >> 10);
    return back_16 + sigma_0 + back_7 + sigma_1;
}

// The next four words of the schedule, from the last sixteen.
fn next_words(w0: vec4u, w1: vec4u, w2: vec4u, w3: vec4u) -> vec4u {
    let x = schedule(w0.x, w0.y, w2.y, w3.z);
    let y = schedule(w0.y, w0.z, w2.z, w3.w);
    return vec4u(x, y, schedule(w0.z, w0.w, w2.w, x), schedule(w0.w, w1.x, w3.x, y));
}

fn one_round(state: State, word: u32) -> State {
    let a = state.abcd;
    let e = state.efgh;
    let t1 = e.w + (rotate(e.x, 6) ^ rotate(e.x, 11) ^ rotate(e.x, 25)) + ((e.x & e.y) ^ (~e.x & e.z)) + word;
    let t2 = (rotate(a.x, 2) ^ rotate(a.x, 13) ^ rotate(a.x, 22)) + ((a.x & a.y) ^ (a.x & a.z) ^ (a.y & a.z));
    return State(vec4u(t1 + t2, a.xyz), vec4u(a.w + t1, e.xyz));
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let start = spans[id.x].x;
    let end = spans[id.x].y;
    var hash = State(
        vec4u(0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a),
        vec4u(0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19),
    );
    // The last block has room for the 0x80 and for the length in bits.
    let last = start + (end - start + 8) / 64 * 64;
    for (var at = start; at <= last; at += 64) {
        var w0 = message_words(at, end);
        var w1 = message_words(at + 16, end);
        var w2 = message_words(at + 32, end);
        var w3 = message_words(at + 48, end);
        if at == last { w3 = vec4u(w3.xy, (end - start) >> 29, (end - start) << 3); }
        var state = hash;
        for (var step = 0; step < 16; step++) {
            let words = w0 + ROUND_CONSTANTS[step];
            state = one_round(one_round(one_round(one_round(state, words.x), words.y), words.z), words.w);
            let next = next_words(w0, w1, w2, w3);
            w0 = w1;
            w1 = w2;
            w2 = w3;
            w3 = next;
        }
        hash = State(hash.abcd + state.abcd, hash.efgh + state.efgh);
    }
    digests[id.x] = array(swap_bytes(hash.abcd), swap_bytes(hash.efgh));
}
