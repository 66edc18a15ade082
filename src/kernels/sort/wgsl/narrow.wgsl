// Moves elements of `BITS` bits between their packed form and a word for each.

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<storage, read> given: array<u32>;
@group(0) @binding(2) var<storage, read_write> results: array<u32>;

const PER_WORD = 32u / BITS;

@compute @workgroup_size(LANES)
fn repack(@builtin(global_invocation_id) id: vec3u) {
    @if PACKS {
        if id.x <= (count - 1u) / PER_WORD {
            var word = 0u;
            for (var part = 0u; part < PER_WORD; part++) {
                word |= given[min(id.x * PER_WORD + part, count - 1u)] << (part * BITS);
            }
            results[id.x] = word;
        }
        return;
    }
    if id.x < count {
        results[id.x] = extractBits(given[id.x / PER_WORD], id.x % PER_WORD * BITS, BITS);
    }
}
