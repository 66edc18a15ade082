// Adds up so many values of a function `f`. The suite appends that and the type `T`.

@group(0) @binding(0) var<storage, read> x: array<T>;
@group(0) @binding(1) var<storage, read> calls: u32;
@group(0) @binding(2) var<storage, read_write> result: array<T>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let count = calls;
    var at = x[id.x];
    var sum: T;
    for (var call = 0u; call < count; call++) {
        sum += f(at);
        at += 0.25;
    }
    result[id.x] = sum;
}
