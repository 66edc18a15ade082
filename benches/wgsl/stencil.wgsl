// The mean of each cell of a square field and its four neighbours.

@group(0) @binding(0) var<storage, read> field: array<f32>;
@group(0) @binding(1) var<storage, read_write> next: array<f32>;

@compute @workgroup_size(32, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let n = groups.x * 32u;
    let across = field[id.y * n + max(id.x, 1u) - 1u] + field[id.y * n + min(id.x + 1u, n - 1u)];
    let along = field[(max(id.y, 1u) - 1u) * n + id.x] + field[min(id.y + 1u, n - 1u) * n + id.x];
    next[id.y * n + id.x] = 0.2 * (field[id.y * n + id.x] + across + along);
}
