//! Valid WGSL that naga alone would refuse or get wrong.

use emcompute::{Device, Kernel, Source, Status};

use crate::common::{assert_refused, devices, each_device};
use crate::{run, source};

/// What one invocation makes of a word that is 3. Directives may lead the declarations.
fn word(device: &Device, declarations: &str, body: &str, constants: &[(&str, f64)]) -> emcompute::Result<u32> {
    let text = format!("{declarations}{}", source("", body));
    Ok(run(device, Source { constants, ..Source::new(&text) }, 1, &[3])?[0])
}

fn check(cases: &[(&str, &str, u32)]) {
    each_device(|device| {
        for &(declarations, body, expected) in cases {
            assert_eq!(word(device, declarations, body, &[]).unwrap(), expected, "{declarations} {body}");
        }
    });
}

#[test]
fn diagnostics_and_requirements_change_nothing() {
    let everywhere = "# { x[0]++; } # # if x[0] > 0 # { x[0]++; } else if false # {} else # {}
        # switch x[0] # { case 5 # { x[0]++; } default: # {} } # for (; false;) # {} # while false # {}
        # loop # { continuing # { x[0]++; break if true; } } f();";
    let attribute = "@diagnostic(off, /* a comment */ subgroup_uniformity)";
    let functions = format!("diagnostic(off, a.b); {attribute} fn f() @diagnostic(info, a.b,) {{ x[0]++; }}");
    check(&[
        (&functions, &everywhere.replace('#', attribute), 8),
        (
            "requires unrestricted_pointer_parameters, subgroup_id,; enable subgroups; requires pointer_composite_access;",
            "x[0]++;",
            4,
        ),
    ]);
    let device = &devices()[0];
    assert_refused(
        word(device, "requires subgroup_id, time_travel;", "", &[]),
        Status::Shader,
        &[":1:23:", "`time_travel`"],
    );
    for misplaced in ["@diagnostic(off, a) x[0]++;", "@diagnostic(loud, a) {}"] {
        assert_refused(word(device, "", misplaced, &[]), Status::Shader, &[":3:"]);
    }
}

#[test]
fn a_function_need_not_end_in_its_return() {
    let functions = [
        "var k = 1u; loop { if k > n { return k; } k *= 2u; }",
        "for (var k = 0u; ; k++) { switch k { case 4 { return k; } default { break; } } }",
        "while true { loop { break; } return 4; }",
        "if n == 0 { return 0; } else { loop { return 4; continuing { break if true; } } }",
        "return 4; x[0] = 9; workgroupBarrier();",
        "{ return 4; } let unused = n;",
        "switch n { case 1, 3 { return 4; let unused = n; } default { loop { return 0; } } }",
        "var k = n; loop { k++; if k > 0 { break; k = 0; } continue; k = 0; } return k; return 0;",
    ];
    for body in functions {
        check(&[(&format!("fn f(n: u32) -> u32 {{ {body} }}"), "x[0] = f(x[0]); return; x[0] = 0;", 4)]);
    }
    for body in [
        "if n > 0 { return 1; }",
        "loop { if n > 0 { break; } return 1; }",
        "loop { continue; continuing { break if n > 0; } }",
        "switch n { case 0 { break; } default { return 1; } }",
    ] {
        let refused = word(&devices()[0], &format!("fn f(n: u32) -> u32 {{ {body} }}"), "", &[]);
        assert_refused(refused, Status::Shader, &[":1:1:", "`f` can end without the `u32`"]);
    }
}

#[test]
fn built_ins_take_plain_literals_and_stay_whole_in_a_sum() {
    check(&[
        ("", "x[0] += u32(mix(0.0, 8.0, 0.5) + smoothstep(0, 1, 2) + ldexp(1.0, 3));", 16),
        ("", "x[0] += u32(mix(vec2(0.0, 2.0), vec2(4.0), 0.5).y * determinant(mat2x2(2., 0, 0, 2)));", 15),
        ("", "x[0] = pack4xU8(vec4(x[0])) + 3u + 2u * pack4xU8Clamp(vec4(x[0]));", 0x0909_090C),
    ]);
}

#[test]
fn an_override_may_follow_an_array_that_others_size() {
    let declarations = "override N = 2u; var<workgroup> a: array<u32, N * 2>; override M = 5u; override K = M + N;";
    check(&[(declarations, "a[3] = K; x[0] += a[x[0]];", 10)]);
}

#[test]
fn overrides_may_have_64_bits() {
    let declarations =
        "override SHIFT = 32u; @id(7) override A: u64 = 5000000000; override B = A * 2lu + u64(SHIFT + 1u);
        override C: i64; override D = select(-C, C, C > 0li) % 5li; override UNUSED: u64;
        override F: f64 = 0.5; override G = F * F + f64(C);
        var<workgroup> sized: array<u32, u32(B >> SHIFT)>; var<private> own = ~B;";
    let body =
        "sized[1] = 1000; var b = B; x[0] = sized[1] + u32(b >> 32u) + u32(A * u64(x[0]) >> 32u) * 10u + u32(D) * 100u
        + u32(own == ~b && G - f64(C) == F * F) * 10000u + u32(B & 63lu) * 100000u;";
    for device in devices() {
        if !(device.info().features.i64 && device.info().features.f64) {
            assert_refused(word(device, declarations, body, &[("C", -4.0)]), Status::Unsupported, &["64`"]);
            continue;
        }
        let expected = |a: u64, c: i64| {
            let b = 2 * a + 33;
            (11000 + (b >> 32) + ((3 * a) >> 32) * 10 + c.unsigned_abs() % 5 * 100 + (b & 63) * 100_000) as u32
        };
        let with = |constants| word(device, declarations, body, constants);
        assert_eq!(with(&[("C", -4.0)]).unwrap(), expected(5_000_000_000, -4));
        assert_eq!(
            with(&[("C", 6e9 + 2.0), ("A", 3e10 + 1.0), ("F", 0.25)]).unwrap(),
            expected(30_000_000_001, 6_000_000_002)
        );
        assert_refused(with(&[]), Status::Shader, &["`override C` has no default"]);
        assert_refused(with(&[("C", 1.0), ("7", -1.0)]), Status::InvalidArgument, &["does not fit", "u64"]);
        assert_refused(with(&[("C", 1e17)]), Status::InvalidArgument, &["`override C`", "2^53"]);
        assert_eq!(word(device, "override A: u64 = 7; var<private> v = vec2(u32(A));", "x[0] = v.y;", &[]).unwrap(), 7);
        let mixed = "override F: f64 = 16.0; override N = 9u; override ROOT = f32(sqrt(F)) + f32(u64(N) << 1u);";
        let body = "var v = vec2f(vec2(sqrt(F), sqrt(f64(N)))); x[0] = u32(v.x * v.y + ROOT) + u32(u64(N)) + u32(F);";
        assert_eq!(word(device, mixed, body, &[("F", 25.0)]).unwrap(), 15 + 23 + 9 + 25);
    }
    let wrong = Kernel::new(&devices()[0], &source("override A: u64 = 1; override B = A + 1u;", "x[0] = u32(B);"));
    assert_refused(wrong, Status::Shader, &[]);
}
