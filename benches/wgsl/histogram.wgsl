// Adds the count of each byte value to its bin.

@group(0) @binding(0) var<storage, read> data: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>>;

var<workgroup> counts: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let words = data[id.x];
    for (var i = 0u; i < 16u; i++) {
        atomicAdd(&counts[(words[i / 4u] >> (i % 4u * 8u)) & 255u], 1u);
    }
    workgroupBarrier();
    atomicAdd(&bins[lane], atomicLoad(&counts[lane]));
}
