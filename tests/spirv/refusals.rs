//! What cannot be run gets a message, whatever the bytes are.

use emcompute::{Kernel, Result, Source, Status};

use crate::common::{Random, assert_refused, devices, seeds};
use crate::interface::{REDUCE, SAXPY};
use crate::operations::HELPERS;
use crate::{all_forms, glsl, glsl_with};

fn compile(module: &[u8]) -> Result<Kernel> {
    Kernel::new(&devices()[0], Source::spirv(module))
}

#[test]
fn text_is_told_how_to_compile() {
    let (glsl, hlsl) = (format!("// Scales.\n#version 450\n{SAXPY}"), "[numthreads(1, 1, 1)] void main() {}");
    assert_refused(Kernel::new(&devices()[0], &glsl), Status::Shader, &["GLSL", "glslangValidator -V"]);
    assert_refused(Kernel::new(&devices()[0], hlsl), Status::Shader, &["dxc -spirv", "slangc"]);
    assert_refused(compile(glsl.as_bytes()), Status::Shader, &["glslangValidator -V"]);
    assert_refused(compile(b"@compute fn main() {}"), Status::Shader, &["not SPIR-V", "as text"]);
    let both = Source { text: "fn main() {}", ..Source::spirv(&[]) };
    assert_refused(Kernel::new(&devices()[0], both), Status::InvalidArgument, &["both"]);
}

#[test]
fn what_would_run_wrongly_is_refused() {
    let x = "layout(binding = 0) buffer X { uint x[]; };";
    let cases: [(&str, &str, &[&str]); 8] = [
        ("", "switch (x[0]) { case 0: x[1] = 1; case 1: x[2] = 1; }", &["kernel.comp:4: ", "`break`"]),
        ("", "switch (x[0]) { default: x[1] = 1; case 1: x[2] = 1; }", &["`break`"]),
        ("layout(binding = 1) uniform U { uint u[4]; };", "x[0] = u[1];", &["`u`", "16 bytes apart", "std430"]),
        ("layout(binding = 1, row_major) buffer M { mat4 m; };", "m[0][1] = 1;", &["RowMajor", "only be read"]),
        ("layout(binding = 1, row_major) buffer M { mat4x3 m; };", "x[0] = uint(m[0][1]);", &["square"]),
        ("layout(binding = 1) uniform sampler2D s;", "x[0] = uint(texture(s, vec2(0)).x);", &["`texture2D`"]),
        ("layout(binding = 0) buffer Y { uint y[]; };", "x[0] = y[1];", &["`x`", "`y`", "binding 0"]),
        ("", "umulExtended(x[0], x[1], x[2], x[3]);", &["OpUMulExtended"]),
    ];
    for (declarations, body, words) in cases {
        let module = glsl_with(&["-g"], &format!("{x}\n{declarations}\nvoid main() {{ {body} }}"));
        assert_refused(compile(&module), Status::Unsupported, words);
    }
    let divergent = "layout(local_size_x = 8) in;\nvoid main() {\nif (gl_LocalInvocationIndex < 4)\nbarrier();\n}";
    assert_refused(compile(&glsl_with(&["-g"], divergent)), Status::Shader, &["kernel.comp:5:", "only some"]);
}

#[test]
fn valid_modules_are_not_called_damaged() {
    let head = "#extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_clustered : require
        layout(binding = 0) buffer X { uint x[]; };
        layout(binding = 1, row_major) readonly buffer M { mat4 m; };
        struct S { uint a; float b; };
        shared S s;
        shared uvec2 v;";
    let cases = [
        ("x[0] = uint(m[x[1]].y);", "constant as its first index"),
        ("x[0] = subgroupClusteredAdd(x[1], 2);", "clustered"),
        ("x[0] = subgroupInclusiveMax(x[1]);", "add or multiply"),
        ("x[0] = subgroupExclusiveXor(x[1]);", "add or multiply"),
        ("x[0] = atomicAdd(v.y, 2);", "component of a vector"),
        ("atomicAdd(s.a, 2); S t = s; x[0] = t.a + uint(t.b);", "copied whole"),
        ("s = S(x[1], 1.0); x[0] = atomicAdd(s.a, 2);", "copied whole"),
        ("int e; x[0] = uint(frexp(float(x[1]), e)) + e;", "`frexp`"),
        ("x[0] = uint(normalize(float(x[1])));", "scalars"),
        ("x[0] = uint(refract(float(x[1]), -1.0, 0.5));", "scalars"),
    ];
    for (body, words) in cases {
        let module = glsl_with(&["--target-env", "vulkan1.1"], &format!("{head} void main() {{ {body} }}"));
        assert_refused(compile(&module), Status::Unsupported, &[words]);
    }
    let near = "atomicAdd(s.a, v.y); x[0] = s.a + uint(s.b + m[1][x[1]] + normalize(vec2(x[2], 0)).x);
        mat4 copy = m; x[1] = uint(copy[x[3]].y);";
    compile(&glsl_with(&["--target-env", "vulkan1.1"], &format!("{head} void main() {{ {near} }}"))).unwrap();
}

#[test]
fn sizes_are_limited() {
    let mut long = glsl("void main() {}");
    long.resize((4 << 20) + 4, 0);
    assert_refused(compile(&long), Status::Unsupported, &["4194304"]);
    let structs = String::from_iter((1..80).map(|level| format!("struct S{level} {{ S{} inner; }};", level - 1)));
    let deep = glsl(&format!("struct S0 {{ int x; }}; {structs} void main() {{ S79 s; s = s; }}"));
    assert_refused(compile(&deep), Status::Unsupported, &["types nest", "64"]);
    let large = glsl("void main() { float values[100000000]; values[1] = 1; }");
    assert_refused(compile(&large), Status::Unsupported, &["limit"]);

    // Each round adds `OpBranchConditional` and `OpLabel` before the last `OpReturn`.
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&glsl("void main() {}"));
    let (end, first) = (words.split_off(words.len() - 2), words[3]);
    words.extend((first..first + 5000).flat_map(|label| [4 << 16 | 250, 1, label, 1, 2 << 16 | 248, label]));
    assert_refused(compile(bytemuck::cast_slice(&[words, end].concat())), Status::Unsupported, &["nest", "4096"]);
}

#[test]
fn a_module_that_is_cut_short_is_refused() {
    let module = glsl(SAXPY);
    for length in (0..module.len()).step_by(2) {
        let Err(error) = compile(&module[..length]) else { panic!("{length} bytes compiled") };
        assert_eq!(error.status(), Status::Shader, "{length} bytes: {error}");
    }
}

#[test]
fn damage_gets_a_message() {
    let flow = format!(
        "{HELPERS} layout(binding = 0) buffer X {{ int x[]; }};
        void main() {{ x[0] = cases(x[1]) % swapped(x[2], lowest(x[3])) + changed(x[4], int(LIMITS[x[5]])); }}"
    );
    let originals = [SAXPY, REDUCE, &flow].map(all_forms).concat();
    let mut refused = 0;
    for seed in seeds(600) {
        let mut random = Random(seed);
        let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&random.pick(&originals));
        for _ in 0..=random.below(2) {
            let (at, other) = (random.below(words.len()), random.pick(&words));
            words[at] = match random.below(5) {
                0 => words[at] ^ 1 << random.below(32),
                1 => words[at].wrapping_add(random.pick(&[1, 2, u32::MAX])),
                2 => random.pick(&[0, 1, 1 << 31, u32::MAX]),
                3 => random.below(words[3].clamp(1, 1000) as usize) as u32,
                _ => other,
            };
        }
        if let Err(error) = compile(bytemuck::cast_slice(&words)) {
            assert!(matches!(error.status(), Status::Shader | Status::Unsupported), "seed {seed}: {error:?}");
            refused += 1;
        }
    }
    assert!(refused > 0);
}
