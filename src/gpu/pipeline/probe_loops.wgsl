// Counts to `counts[0]` in `counts[1]`, in a way that no compiler can shorten. All three start at zero.

@group(0) @binding(0) var<storage, read_write> counts: array<u32, 3>;

@compute @workgroup_size(1)
fn main() {
    counts[0] += 70000u;
    for (var i = 0u; i < counts[0]; i++) {
        counts[1] += 1u;
        counts[2] = counts[2] * 3u + i;
    }
}
