"""WGSL that several tests share."""

STEP = """
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] = x[id.x] * 3u + 1u; }
"""

AXPY = """
struct Params { scale: f32, offset: i32 }
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) { out[id.x] += a[id.x] * params.scale + f32(params.offset); }
"""

# Its loop stays under the cap of old software drivers, so the grid sets how long it takes.
SLOW = """
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var state = id.x;
    for (var i = 0u; i < 50000u; i++) { state = (state ^ (state >> 7u)) * 1664525u + i; }
    x[id.x % arrayLength(&x)] = state | 1u;
}
"""


def over(type, body="_ = &x;", prelude=""):
    """A kernel with one storage binding `x`, whose `body` sees the thread's index as `i`."""
    return f"""{prelude}
    @group(0) @binding(0) var<storage, read_write> x: {type};
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x; {body} }}"""
