@group(0) @binding(0) var<storage, read_write> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
const A = vec3(1.0, 2.0, 3.0);
const M = mat2x2(1.0, 0.0, 0.0, 1.0);
const N = max(2, 1) << 1;
override O = 2u;
override P: f32 = f32(O) * 0.5f;
const_assert N > 1;
@compute @workgroup_size(O, 1) fn main(@builtin(global_invocation_id) g: vec3u) {
    let v = x[g.x];
    let u = y[g.x];
    const B = cross(A, normalize(A)) * dot(A, A) + min(A, A) - clamp(A, vec3(0.0), vec3(1.0));
    const C = select(1, 2, true) % 2 + countOneBits(3) + extractBits(64, 1u, 2u) + sign(-1);
    const D = M * vec2(length(A), distance(A, A)) / pow(2.0, 1.0);
    let m = mat2x2f(v.xy, v.zw) * M;
    x[0] = vec4f(B, P) + vec4(m[u], D) + fma(v, v, abs(v)) % floor(v);
    x[1] = vec4(modf(v.x).fract, frexp(v.y).fract, ldexp(v.z, C), smoothstep(0.0, 1.0, sqrt(v.w)));
    y[0] = pack4x8unorm(v) ^ bitcast<u32>(v.x) ^ firstLeadingBit(u) ^ insertBits(u, 1u, 2u, 3u);
    y[1] = u32(i32(u) / C >> 1u) + u32(any(v != vec4f())) + min(u, O) * reverseBits(g.y);
}
