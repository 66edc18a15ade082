requires unrestricted_pointer_parameters;
struct T { n: atomic<u32>, r: array<vec2u> }
@group(0) @binding(0) var<storage, read_write> t: T;
@group(0) @binding(1) var<uniform> u: array<vec4f, 2>;
override K: u64 = 3;
override L = u32(K * 2lu) + 1u;
var<workgroup> w: array<u32, 4>;
var<private> o: mat2x2f;
fn a(p: ptr<storage, atomic<u32>, read_write>) -> u32 { return atomicAdd(p, L); o[0].x = 1.0; }
fn b(p: ptr<storage, array<vec2u>, read_write>, i: i32) { p[i].y = arrayLength(p); }
fn c(p: ptr<private, vec2f>, q: ptr<uniform, vec4f>) { *p += q.xy * mix(1.0, 2.0, 0.5); }
fn d(p: ptr<function, u32>, q: ptr<workgroup, u32>) -> u32 { *q = *p; return workgroupUniformLoad(q); }
fn e(p: ptr<function, array<u32, 2>>, i: u32) -> u32 { return d(&p[i], &w[1]); }
@compute @workgroup_size(2, 2)
fn main(@builtin(local_invocation_index) i: u32, @builtin(subgroup_invocation_id) l: u32) {
    var v = array(a(&t.n), subgroupShuffle(l, 1));
    @diagnostic(off, subgroup_uniformity) if subgroupElect() { b(&t.r, 0); }
    c(&o[i], &u[1]);
    t.r[i].x = e(&v, i) + u32(o[1].y) + u32(K >> i);
}
