//! The ways to write a call of a built-in function on `f64`, which naga's parser does not take as it is.

use emcompute::{Kernel, Status};

use crate::common::{assert_refused, each_device};
use crate::table::{Row, check};
use crate::types::Float;

type Reference = fn(f64, f64) -> f64;

fn check_calls(helpers: &str, table: &[(&str, Reference)]) {
    let ty = Float(64);
    let rows = table.iter().enumerate().map(|(position, &(expression, reference))| {
        let row = Row::close(expression, [ty; 2], 8, move |[a, b, _]| Some(reference(a, b)));
        row.with_helpers(if position == 0 { helpers.into() } else { String::new() })
    });
    let inputs = [[0.5, 2.0, 0.0], [1.25, 0.75, 0.0]].map(|input| input.map(f64::to_bits));
    check(ty, &[1], &inputs, &Vec::from_iter(rows));
}

#[test]
fn arguments_may_be_constants_vectors_and_other_calls() {
    let helpers = "const K: f64 = 0.75; const V = vec3<f64>(1, 2, 3); const N = u32(exp2(3.0));
        override RATE: f64 = 0.25;
        fn repeated(x: f64) -> f64 {
            var sum = cos(K);
            for (var n = 0u; exp2(f64(n)) < f64(N); n++) { if n != 1 && log(x) < 9 { sum += sin(x); } }
            return sum;
        }";
    check_calls(
        helpers,
        &[
            ("exp(sin(a)) + exp /* apart */ (b)", |a, b| a.sin().exp() + b.exp()),
            ("repeated(a)", |a, _| 0.75f64.cos() + 2.0 * a.sin()),
            ("exp(1.5lf) + log(f64(3)) + tan(2.0 * K)", |_, _| 1.5f64.exp() + 3f64.ln() + 1.5f64.tan()),
            ("pow(2.0, a) + pow(b, 3) + pow(a, 2.0)", |a, b| a.exp2() + b * b * b + a * a),
            ("exp(RATE) + sqrt(RATE)", |_, _| 0.25f64.exp() + 0.5),
            ("pow(3.0, K) + atan2(K, 2)", |_, _| 3f64.powf(0.75) + 0.75f64.atan2(2.0)),
            ("sqrt(2.0lf) + abs(-K) + max(0.5, K) + clamp(K, 0, 0.5) + floor(K)", |_, _| 2f64.sqrt() + 2.0),
            ("log(V).z + sqrt(V).y + inverseSqrt(K * 4)", |_, _| 3f64.ln() + 2f64.sqrt() + 3f64.powf(-0.5)),
            ("length(V) + normalize(V).x + dot(V, V) + distance(K, 1) + length(K)", |_, _| {
                14f64.sqrt() + 14f64.powf(-0.5) + 15.0
            }),
            ("mix(K, 1, 0.5) + smoothstep(0, 1, K) + cross(V, V.zyx).y", |_, _| 0.875 + 0.84375 + 8.0),
            ("pow(vec3(a, b, a), V).y + atan(vec4(a, a, a, b)).w", |_, b| b * b + b.atan()),
            // These are not on `f64`, and stay what they are.
            ("a * exp(1.0) + f64(exp2(f32(b) * 4)) + f64(exp2(f32(false && a > 0)))", |a, b| {
                a * 1f64.exp() + (4.0 * b).exp2() + 1.0
            }),
        ],
    );
}

#[test]
fn a_kernels_own_names_do_not_get_in_the_way() {
    let helpers = "fn log(x: f64) -> f64 { return x + 1; }
        fn within(abs: f64, min: f64, max: f64) -> f64 { var x = abs; return pow(min, max) + exp(x); }";
    check_calls(helpers, &[("log(a) + within(a, b, a)", |a, b| a + 1.0 + b.powf(a) + a.exp())]);
    let helpers = "const x = 1; fn cos(a: f64) -> f64 { var x = vec2(a); return exp(x).y; }";
    check_calls(helpers, &[("cos(a) + sqrt(4.0lf)", |a, _| a.exp() + 2.0)]);
}

#[test]
fn a_problem_is_told_in_the_kernels_own_words() {
    let main = "@compute @workgroup_size(1) fn main() { var x = 1.0lf;";
    each_device(|device| {
        let refused = |source: String, words: &[&str]| {
            assert_refused(Kernel::new(device, source.as_str()), Status::Shader, words);
        };
        refused(format!("const E = exp(1.0lf);\n{main} }}"), &[":1:11:", "`exp` of an f64", "`let`"]);
        refused(format!("{main}\nx = exp(x) + exp(y); }}"), &[":2:18:", "`y`", "exp(x) + exp(y)"]);
        refused(format!("{main}\nx = exp(x) + pow(x, f32(x)); }}"), &[":2:", "`pow`"]);
        refused(format!("{main}\nvar yes = true; x = exp(x) + sin(yes); }}"), &[":2:30:", "`sin`"]);
    });
}
