const N = 2;
alias V = vec3<f32>;
struct I { a: u32, b: V, m: mat4x3<f32> }
struct S { @align(16) i: I, @size(32) k: array<vec4u, N> }
struct T { n: atomic<u32>, e: array<S> }
struct G { @builtin(local_invocation_index) l: u32, @builtin(num_workgroups) n: vec3u }
override W = 4;
@group(0) @binding(0) var<storage, read_write> x: T;
@group(0) @binding(1) var<uniform> u: S;
var<immediate> h: vec2u;
var<workgroup> w: array<I, W>;
var<private> p = array(vec2(1, 2), vec2i());
const Z = array<S, N>();
const K = array(array(1u, 2u), array<u32, 2>());
@compute @workgroup_size(4) fn main(g: G) {
    var s = Z[1];
    var a: array<bool, 3>;
    a[g.l] = K[h.x][1] == 2u;
    s.i = I(g.n.x, V(1.0), u.i.m);
    w[g.l] = s.i;
    s.k[g.l].y = u32(p[1].x) + u32(a[0]);
    x.e[g.l] = S(w[0], s.k);
    let r = atomicCompareExchangeWeak(&x.n, 0u, arrayLength(&x.e));
    x.e[0].i.m[1] *= f32(r.old_value);
}
