@group(0) @binding(0) var<storage, read_write> x: array<vec4f>;
@group(0) @binding(1) var t: texture_2d<f32>;
@group(0) @binding(2) var l: texture_2d_array<u32>;
@group(0) @binding(3) var s: sampler;
@group(0) @binding(4) var o: texture_storage_2d<rgba8unorm, write>;
fn f(a: texture_2d<f32>, b: sampler, c: vec2f) -> vec4f {
    return textureSampleLevel(a, b, c, 0.0, vec2i(1, 2));
}
@compute @workgroup_size(4, 2) fn main(@builtin(global_invocation_id) g: vec3u) {
    let c = vec2f(g.xy) / vec2f(textureDimensions(t, 0));
    let v = f(t, s, c) + textureLoad(t, vec2(i32(g.x), 1), u32(0));
    x[0] = textureGather(1, t, s, c) + textureSampleGrad(t, s, c, c, c);
    x[1] = vec4f(textureLoad(l, vec2<u32>(g.xy), i32(1), 0) + textureNumLayers(l));
    textureStore(o, vec2<i32>(g.xy), v);
}
