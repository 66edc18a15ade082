//! Sources that naga itself would accept, and then crash or exhaust memory on.

use emcompute::{Arg, Kernel, Status};

use crate::common::{assert_refused, devices, each_device};
use crate::{repeat, run};

const DATA: &str = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;\n";

fn doubling(levels: u32) -> String {
    let constants: String = (0..levels).rev().map(|n| format!("const a{} = array(a{n}, a{n});\n", n + 1)).collect();
    let indices = "[x[0]]".repeat(levels as usize);
    format!("{DATA}{constants}const a0 = 7u; @compute @workgroup_size(1) fn main() {{ x[0] = a{levels}{indices}; }}")
}

#[test]
fn constants_that_double_are_refused_before_they_are_built() {
    each_device(|device| {
        assert_refused(Kernel::new(device, &doubling(28)), Status::Unsupported, &["`const a", "parts"]);
        let mut x = [1_u32];
        Kernel::new(device, &doubling(3)).unwrap().launch(1, &[Arg::in_out("x", &mut x)]).unwrap();
        assert_eq!(x, [7]);
    });
}

fn with_body(declarations: &str, body: &str) -> String {
    format!("{declarations}\n{DATA}@compute @workgroup_size(1) fn main() {{ {body} }}")
}

#[test]
fn constants_are_bounded_through_other_names_and_many_uses() {
    let renamed = repeat(28, |n| format!("const b{n} = a{n}; const a{} = array(b{n}, b{n});", n + 1));
    let uses = doubling(17).replace("x[0] =", &format!("{} x[0] =", "_ = a17[0];".repeat(1000)));
    for text in [with_body(&format!("const a0 = 1u; {renamed}"), "_ = a28[0];"), uses] {
        assert_refused(Kernel::new(&devices()[0], &text), Status::Unsupported, &["parts", "limit"]);
    }
}

#[test]
fn huge_zero_values_are_refused_before_they_are_built() {
    let doubled = repeat(16, |n| format!("const z{} = array(z{n}, z{n});", n + 1));
    let cases = [
        ("const Z = array<u32, 200000000>();", "x[0] = Z[3];"),
        ("const Z = array<array<vec2<u32>, 10000>, 10000>( );", "x[0] = Z[3][3].x;"),
        ("const N = 1 << 14; alias Z = array<u32, N << 14>;", "x[0] = u32(Z());"),
        ("struct Z { a: array<bool, 2000000000> }", "_ = -Z();"),
        ("", "const n = 20000; let z = array<u32, n * n>() + 1u;"),
        ("", "_ = array<u32, select(1, 200000000, 2 > 1)>()[0];"),
        ("", "_ = array<u32, 1 + u32(array<u32, 200000000>())>();"),
        ("const_assert all(array<u32, 200000000>() == array<u32, 200000000>());", ""),
        ("override first = abs(array<u32, 200000000>());", ""),
        ("var<private> p = array<u32, 200000000>();", ""),
        (&format!("const z0 = array<bool, 16000>(); {doubled}"), "_ = !z16;"),
    ];
    for (declarations, body) in cases {
        println!("{declarations:.60} {body}");
        let outcome = Kernel::new(&devices()[0], &with_body(declarations, body));
        assert_refused(outcome, Status::Unsupported, &["zero value", "limit", "()`"]);
    }
}

#[test]
fn zero_values_within_the_limit_are_right() {
    let unused = repeat(2000, |n| format!("const z{n} = array<u32, {}>();", 4_000_000 - n));
    let text = with_body(
        &format!("{unused} struct S {{ a: array<vec2<u32>, 2> }} alias Word = u32;"),
        "var s = S(); s.a[1].x = 5u; x[0] = z7[3] + s.a[x[0]].x + Word() + array<array<u32, 2>, 1 << 1>()[1][x[0]];",
    );
    each_device(|device| assert_eq!(run(device, &text, 1, &[1]), Ok(vec![5])));
}

#[test]
fn extensions_of_naga_are_refused() {
    let rays = "enable wgpu_ray_query;";
    let cases = [
        (rays, "var query: ray_query; x[0] = u32(rayQueryProceed(&query));"),
        (&format!("{rays} @group(0) @binding(1) var scene: acceleration_structure;"), "let used = scene;"),
        (
            "enable wgpu_binding_array; @group(0) @binding(1) var all: binding_array<texture_2d<f32>, 2>;",
            "x[0] = textureDimensions(all[0]).x;",
        ),
    ];
    each_device(|device| {
        for (declarations, body) in cases {
            let error = Kernel::new(device, &with_body(declarations, body)).unwrap_err();
            assert!(matches!(error.status(), Status::Unsupported | Status::Shader), "{body}: {error}");
        }
    });
}

#[test]
fn a_variable_may_start_as_any_expression_of_overrides() {
    let text = with_body(
        "override ONE = 0x3f800000u; fn unpacked() -> f32 { var v = unpack2x16float(ONE >> 16u)[0]; return v; }",
        "if x[0] == 1u { var v = vec2(bitcast<f32>(ONE), 2.0); x[0] = u32((v.x + v.y + unpacked()) * 8.0); }",
    );
    each_device(|device| assert_eq!(run(device, &text, 1, &[1]), Ok(vec![39])));
}

/// naga's sum of the sizes overflows, which is a panic where overflow is checked.
#[test]
fn a_panic_in_naga_is_a_refusal() {
    let text = with_body("struct S { a: u32, @size(4294967295) b: u32, c: u32 }", "var s: S; x[0] = s.c;");
    assert_refused(Kernel::new(&devices()[0], &text), Status::Shader, &[]);
}

#[test]
fn a_zero_vector_fills_its_components_of_a_constant() {
    let text = with_body(
        "alias V = vec2<u32>; const Z = vec3u(); const C = vec4(Z, 7u); override O = 1u;",
        "let late = vec4(vec2< i32 >( ), 3, 4);
         x[0] = C.y; x[1] = C.w; x[2] = vec4(V(), 5u, 6u).zy.x; x[3] = u32(late.y) + O;
         x[4] = u32(vec3(vec2<bool>(), true).y); x[5] = vec3(vec2(), 8u)[2];",
    );
    each_device(|device| assert_eq!(run(device, &text, 1, &[9; 6]), Ok(vec![0, 7, 5, 1, 0, 8])));
    let wrong = with_body("", "let v = vec2u();\nx[0] = vec2u();");
    assert_refused(Kernel::new(&devices()[0], &wrong), Status::Shader, &["wgsl:4:", "x[0] = vec2u();"]);
}
