// Square matrices. A workgroup makes 64 x 64 of the product, and an invocation 4 x 4.

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;

var<workgroup> tile_a: array<array<f32, 64>, 16>;
var<workgroup> tile_b: array<array<f32, 64>, 16>;

@compute @workgroup_size(16, 16)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_id) local: vec3u,
) {
    let n = groups.x * 64u;
    let lane = local.y * 16u + local.x;
    let row = group.y * 64u;
    let column = group.x * 64u;
    var sums: array<array<f32, 4>, 4>;
    for (var start = 0u; start < n; start += 16u) {
        for (var part = 0u; part < 4u; part++) {
            let at = lane + part * 256u;
            tile_a[at % 16u][at / 16u] = a[(row + at / 16u) * n + start + at % 16u];
            tile_b[at / 64u][at % 64u] = b[(start + at / 64u) * n + column + at % 64u];
        }
        workgroupBarrier();
        for (var k = 0u; k < 16u; k++) {
            for (var i = 0u; i < 4u; i++) {
                for (var j = 0u; j < 4u; j++) {
                    sums[i][j] += tile_a[k][local.y * 4u + i] * tile_b[k][local.x * 4u + j];
                }
            }
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < 4u; i++) {
        for (var j = 0u; j < 4u; j++) {
            c[(row + local.y * 4u + i) * n + column + local.x * 4u + j] = sums[i][j];
        }
    }
}
