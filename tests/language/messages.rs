//! Messages about WGSL use its own words, and give the line.

use emcompute::{Kernel, Status};

use crate::common::{assert_refused, devices};
use crate::source;

/// Asserts that a message, apart from the source that it quotes, has none of Rust's debug output.
#[track_caller]
pub fn assert_plain(message: &str, case: impl std::fmt::Debug) {
    for line in message.lines().filter(|line| !line.trim_start().starts_with(char::is_numeric)) {
        let has_handle = line.split(" [").skip(1).any(|rest| rest.split(']').next().unwrap().parse::<u32>().is_ok());
        let marks = [
            "Scalar(", "Scalar {", "kind:", "width:", "size:", "base:", "Handle", "Some(", "naga::", "''", "Sint",
            "Uint",
        ];
        assert!(!has_handle && !marks.iter().any(|mark| line.contains(mark)), "{case:?}: {message}");
    }
}

#[test]
fn mistakes_are_told_in_wgsl_with_their_line() {
    let values = "let f = f32(lane); let i = i32(lane);\n";
    for (declarations, body, words) in [
        ("", "_ = f * i;", &[":4:", "`*` cannot be applied to `f32` and `i32`", "`f32(...)`"][..]),
        ("", "if lane > 0 { _ = (vec3(f) * id).x; } x[0] = 1;", &[":4:", "`vec3<f32>` and `vec3<u32>`"]),
        ("", "for (var k = 0; k < 2; k++) { _ = (mat2x2f() * vec3(f) * i)[0]; }", &[":4:", "cannot be applied"]),
        ("", "_ = f < lane;", &[":4:", "`<` cannot be applied to `f32` and `u32`"]),
        ("", "let b = lane && lane;", &[":4:", "`u32`"]),
        ("", "let e = lane[0];", &[":4:", "can be indexed"]),
        ("", "x[f] = 1;", &[":4:", "`array<u32>` cannot be indexed by `f32`"]),
        ("", "if i {}", &[":4:", "must be `bool`, not `i32`"]),
        ("", "_ = select(i, i, i);", &[":4:", "`select(i32, i32, i32)`"]),
        ("", "_ = vec3f(f, f);", &[":4:", "`vec3<f32>` cannot be made of `(f32, f32)`"]),
        ("", "switch i { case 1, 1 {} default {} }", &[":4:", "two cases for 1"]),
        ("", "_ = dpdx(f);", &[":4:", "no derivatives"]),
        ("", "var a: atomic<u32>;", &[":4:", "`atomic<u32>`"]),
        ("", "x[0] = i > 0 ? 1 : 2;", &[":4:", "`select("]),
        ("fn g(n: u32) {}", "g();", &[":4:", "`g` takes 1 argument, not 0"]),
        ("fn g() -> f32 { return; }", "", &[":5:", "without the `f32`"]),
        ("const ONE = bitcast<f32>(1u);", "", &[":5:", "`bitcast`", "`let`"]),
        ("const N: u64 = 2;", "x[0] = u32(N);", &[":4:", "`u32`", "`let`"]),
        ("const N = 2lu * 3lu;", "", &[":5:", "plain literals"]),
        ("var<private> a: array<array<u32>, 2>;", "", &[":5:", "cannot hold `array<u32>`"]),
        ("var<private> a: array<u32>;", "", &[":5:", "runtime-sized"]),
        ("@group(0) @binding(1) var<storage> a: array<bool>;", "", &[":5:", "cannot hold `bool`"]),
        ("@group(0) @binding(1) var<uniform> a: array<f32, 4>;", "", &[":5:", "16 bytes", "`var<storage>`"]),
        ("@compute @workgroup_size(1) fn g(@builtin(workgroup_id) n: u32) {}", "", &[":5:", "`vec3u`"]),
        ("override N = 0u; var<workgroup> a: array<u32, N>;", "_ = a[0];", &["positive size", "`override`"]),
    ] {
        let refused = Kernel::new(&devices()[0], &source(declarations, &format!("{values}{body}")));
        assert_plain(refused.as_ref().err().map_or("", |error| error.message()), body);
        assert_refused(refused, Status::Shader, words);
    }
}

#[test]
fn habits_of_other_languages_are_told_what_to_write() {
    let refuse = |text: &str| Kernel::new(&devices()[0], text);
    for (body, words) in [
        ("_ = erf(1.0);", "`#include <emc/math.wgsl>`"),
        ("_ = PI;", "`#include <emc/math.wgsl>`"),
        ("_ = workgroup_sum_u32(lane);", "`#include <emc/workgroup.wgsl>`"),
        ("var generator: Random;", "`#include <emc/random.wgsl>`"),
        ("_ = fabsf(1.0);", "write `abs`"),
        ("_ = floorf(1.0);", "write `floor`"),
        ("var a: array<float, 2>;", "write `f32`"),
        ("_ = threadIdx.x;", "`@builtin(local_invocation_id)`"),
        ("float y = 1;", "`var y: f32`"),
        ("for (int k = 0; k < 2; k++) {}", "`var k: i32`"),
        ("x[0] = (u32)lane;", "`u32(value)`"),
        ("if (lane > 3) return;", "needs braces"),
        ("x[0] = lane ** 2;", "no `**`"),
        ("_ = lane > 0 and lane < 2;", "`&&`"),
        ("_ = np.sin(1.0);", "`sin(x)`"),
        ("x[0] = len(x);", "`arrayLength(&x)`"),
        ("x[0] = x.length;", "`arrayLength(&x)`"),
        ("x[0] = arrayLength(x);", "`arrayLength(&x)`"),
    ] {
        assert_refused(refuse(&source("", body)), Status::Shader, &[":3:", words]);
    }
    assert_refused(refuse("kernels/step.wgsl"), Status::Shader, &["a file's name"]);
    assert_refused(refuse("__global__ void f(float *x) {}"), Status::Shader, &["must be WGSL"]);
    for body in ["_ = nothing;", "_ = *lane;", "let and = 1; let y: f32 = and;", "let y = 1 2;"] {
        let error = refuse(&source("", body)).unwrap_err();
        assert!(!["WGSL", "write", "`&&`"].iter().any(|word| error.message().contains(word)), "{error}");
    }
}

#[test]
fn a_missing_feature_is_named_with_the_line_that_needs_it() {
    let mut refusals = 0;
    for device in devices() {
        let has = device.info().features;
        for (name, is_there, declarations, body, line) in [
            ("`f16`", has.f16, "", "x[0] = u32(f16(lane));", ":3:"),
            ("`f64`", has.f64, "fn half(n: u32) -> u32 { return u32(f64(n) / 2); }", "x[0] = half(lane);", ":4:"),
            ("`i64`", has.i64, "struct S { n: array<vec2<u64>, 2> }\nvar<private> s: S;", "\n\n\n_ = &s;", ":6:"),
            ("`subgroups`", has.subgroups, "", "x[0] = u32(subgroupElect());", ":3:"),
            ("`subgroups`", has.subgroups, "", "subgroupBarrier();", ":3:"),
            (
                "`float_atomics`",
                has.float_atomics,
                "@group(0) @binding(1) var<storage, read_write> a: atomic<f32>;",
                "atomicAdd(&a, 1.0);",
                ":3:",
            ),
        ] {
            let kernel = Kernel::new(device, &format!("enable f16; {}", source(declarations, body)));
            if is_there {
                kernel.unwrap();
            } else {
                assert_refused(kernel, Status::Unsupported, &[name, line]);
                refusals += 1;
            }
        }
    }
    println!("{refusals} features were missing");
}
