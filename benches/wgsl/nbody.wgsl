// The pull of 1,024 masses on every body. The mass is in w.

@group(0) @binding(0) var<storage, read> bodies: array<vec4f>;
@group(0) @binding(1) var<storage, read> sources: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> pulls: array<vec4f>;

var<workgroup> tile: array<vec4f, 256>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let body = bodies[id.x];
    var pull = vec3f();
    for (var start = 0u; start < 1024u; start += 256u) {
        tile[lane] = sources[start + lane];
        workgroupBarrier();
        for (var k = 0u; k < 256u; k++) {
            let other = tile[k];
            let apart = other.xyz - body.xyz;
            let inverse = inverseSqrt(apart.x * apart.x + apart.y * apart.y + apart.z * apart.z + 0.01);
            pull += apart * (other.w * inverse * inverse * inverse);
        }
        workgroupBarrier();
    }
    pulls[id.x] = vec4f(pull, 0.0);
}
