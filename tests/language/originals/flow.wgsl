@group(0) @binding(0) var<storage, read_write> x: array<u32>;
var<workgroup> w: array<u32, 8>;
var<workgroup> c: atomic<u32>;
var<private> p = 1u;
fn f(q: ptr<function, u32>, n: u32) -> u32 {
    if n > 3u && *q < 2u { return n; }
    workgroupBarrier();
    *q += atomicAdd(&c, 1u);
    return workgroupUniformLoad(&w[0]);
}
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) g: vec3u) {
    let i = g.x;
    if i >= arrayLength(&x) { return; }
    var s = x[i];
    let r = &w[i % 8u];
    for (var k = 0u; k < 4u; k++) {
        *r = s / p;
        storageBarrier();
        if s == 2u || k == 1u { continue; }
        switch s { case 0u, 1u { break; } case 2u { return; } default { s <<= 1u; } }
    }
    let t = f(&s, i);
    loop { s += t; continuing { break if s > 4u; } }
    debugPrintf("%u", s);
    x[i] = s + *r;
}
