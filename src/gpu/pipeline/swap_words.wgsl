// Takes the words in staging memory and leaves others there, so that both directions of the bus work at once.

@group(0) @binding(0) var<storage, read_write> staged: array<u32>;
@group(0) @binding(1) var<storage, read> outgoing: array<u32>;
@group(0) @binding(2) var<storage, read_write> incoming: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&incoming) {
        incoming[id.x] = staged[id.x];
    }
    if id.x < arrayLength(&outgoing) {
        staged[id.x] = outgoing[id.x];
    }
}
