//! OpenGL lays some types out differently from WGSL. Exactly those are refused there.

use emcompute::{Arg, Backend, Kernel, Status};

use crate::common::{assert_refused, each_device};
use crate::over_x;

/// An address space, the members of `v`, an expression, the word that it reads, and whether OpenGL agrees.
const CASES: &[(&str, &str, &str, u32, bool)] = &[
    ("storage", "a: u32, @align(16) b: u32", "v.b", 4, false),
    ("storage", "@size(8) a: u32, b: u32", "v.b", 2, false),
    ("storage", "a: Padded, b: u32", "v.b", 4, false),
    ("storage", "a: array<Padded>", "v.a[1].a", 4, false),
    ("uniform", "a: mat2x2f", "v.a[1].x", 2, false),
    ("uniform", "a: mat4x2f, b: u32", "v.b", 8, false),
    ("uniform", "a: array<Padded, 2>", "v.a[1].a", 4, true),
    ("uniform", "a: Pair, @align(16) b: u32", "v.b", 4, true),
    ("uniform", "a: u32, @align(16) b: Pair", "v.b.b", 5, true),
    ("uniform", "a: mat2x3f, b: vec3u, c: u32", "v.c", 11, true),
    ("storage", "a: u32, @align(16) b: vec4u", "v.b.y", 5, true),
    ("storage", "@size(16) a: u32, b: vec3u, c: u32", "v.c", 7, true),
    ("storage", "a: u32, b: Padded", "v.b.a", 1, true),
    ("storage", "a: array<Padded, 1>", "v.a[0].a", 0, true),
    ("storage", "a: mat3x2f, b: array<Pair>", "v.b[1].b", 9, true),
    ("immediate", "a: mat2x2f", "v.a[1].x", 2, true),
];

#[test]
fn a_layout_is_right_or_refused() {
    let words: Vec<u8> = (0x4000_0000_u32..).take(64).flat_map(u32::to_ne_bytes).collect();
    each_device(|device| {
        for &(space, members, expression, word, suits_opengl) in CASES {
            let slot = if space == "immediate" { "" } else { "@group(0) @binding(1)" };
            let declarations = format!(
                "struct Padded {{ @size(16) a: u32 }} struct Pair {{ a: u32, b: u32 }} struct V {{ {members} }}
                 {slot} var<{space}> v: V;"
            );
            let kernel = Kernel::new(device, &over_x(&declarations, &format!("x[i] = bitcast<u32>({expression});")));
            if device.info().backend == Backend::OpenGl && !suits_opengl {
                assert_refused(kernel, Status::Unsupported, &["OpenGL", "`v`"]);
                continue;
            }
            let mut x = [0_u32];
            kernel.unwrap().launch(1, &[Arg::output("x", &mut x), Arg::input("v", &words).element_size(0)]).unwrap();
            assert_eq!(x, [0x4000_0000 + word], "{space} {members}");
        }
    });
}
