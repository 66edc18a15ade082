//! Float arithmetic is done in the order that the source gives.

use emcompute::{Arg, Device, Kernel, Status};

use crate::common::{assert_refused, each_device};
use crate::table::{Row, check, inputs};
use crate::types::{FLOATS, Float};

/// It is given the rounding of one operation.
type Reference = fn(&dyn Fn(f64) -> f64, [f64; 3]) -> f64;

const TABLE: [(&str, Reference); 14] = [
    ("(a + b) - b", |r, [a, b, _]| r(a + b) - b),
    ("(a + b) - a", |r, [a, b, _]| r(a + b) - a),
    ("a - (a + b)", |r, [a, b, _]| a - r(a + b)),
    ("(a - b) + b", |r, [a, b, _]| r(a - b) + b),
    ("(a + b) + -b", |r, [a, b, _]| r(a + b) - b),
    ("difference(a + b, b)", |r, [a, b, _]| r(a + b) - b),
    ("(a + 49152.0) - 49152.0", |r, [a, ..]| r(a + 49152.0) - 49152.0),
    ("(a + 3.0) + 1000.0", |r, [a, ..]| r(a + 3.0) + 1000.0),
    ("a + b + c + a", |r, [a, b, c]| r(r(a + b) + c) + a),
    ("(a * 3.0) * 7.0", |r, [a, ..]| r(a * 3.0) * 7.0),
    ("(a * 1024.0) * 0.0009765625", |r, [a, ..]| r(a * 1024.0) / 1024.0),
    ("a * b * c * a", |r, [a, b, c]| r(r(a * b) * c) * a),
    ("(a * 1.0 + b) - b", |r, [a, b, _]| r(a + b) - b),
    // Knuth's two-sum.
    ("(a - ((a + b) - ((a + b) - a))) + (b - ((a + b) - a))", |r, [a, b, _]| {
        let (sum, part) = (r(a + b), r(r(a + b) - a));
        r(a - r(sum - part)) + r(b - part)
    }),
];

#[test]
fn nothing_is_reassociated() {
    for ty in FLOATS {
        let row = |expression: &str, reference: Reference| {
            Row::close(expression, [ty; 2], 0, move |input| {
                // A device may flush a denormal at any step.
                let met_denormal = std::cell::Cell::new(false);
                let round = |x: f64| {
                    met_denormal.set(met_denormal.get() || x != 0.0 && x.abs() <= ty.least_normal());
                    ty.rounded(x)
                };
                Some(reference(&round, input)).filter(|_| !met_denormal.get())
            })
        };
        check(ty, &[1, 4], &inputs(ty), &TABLE.map(|(expression, reference)| row(expression, reference)));
        let matrices = "((mat2x2(a, a, a, a) + mat2x2(b, b, b, b)) - mat2x2(b, b, b, b))[1].y";
        check(ty, &[1], &inputs(ty), &[row(matrices, TABLE[0].1)]);
    }
}

fn run(device: &Device, header: &str, body: &str, x: &mut [f32]) -> emcompute::Result<()> {
    let source = format!(
        "{header}
         @group(0) @binding(0) var<storage, read_write> x: array<f32>;
         @compute @workgroup_size(1) fn main() {{ {body} }}"
    );
    Kernel::new(device, source.as_str())?.launch(1, &[Arg::in_out("x", x)])
}

#[test]
fn compensated_sums_lose_nothing() {
    let kahan = "let y = term - lost; let next = sum + y; lost = (next - sum) - y; sum = next;";
    let neumaier = "let next = sum + term;
        lost -= select((term - next) + sum, (sum - next) + term, abs(sum) >= abs(term)); sum = next;";
    let helper = "let next = sum + term; lost -= error(sum, term, next); sum = next;";
    let error = "fn error(a: T, b: T, sum: T) -> T { let part = sum - a; return (a - (sum - part)) + (b - part); }";
    each_device(|device| {
        let types = [(Float(16), 4096.0), (Float(32), 1e8), (Float(64), 1e17)];
        for (ty, large) in types.into_iter().filter(|(ty, _)| ty.is_on(device)) {
            let directive = if ty == Float(16) { "enable f16;" } else { "" };
            let header = format!("{directive} alias T = vec2<{}>; {error}", ty.name());
            let sum = |(position, step)| {
                format!(
                    "{{ var sum = T(); var lost = T();
                       for (var i = 3u; i < arrayLength(&x); i++) {{ let term = T(vec2(x[i])) * 1.0; {step} }}
                       x[{position}] = f32((sum - T(vec2(x[3])) - lost).y); }}"
                )
            };
            let mut x = [[0.0, 0.0, 0.0, large].as_slice(), &[1.0; 1001]].concat();
            run(device, &header, &String::from_iter([kahan, neumaier, helper].iter().enumerate().map(sum)), &mut x)
                .unwrap();
            assert_eq!(x[..3], [1001.0; 3], "{ty:?}");
        }
    });
}

#[test]
fn a_product_with_two_users_has_one_value() {
    each_device(|device| {
        let factor = 1.0 + f32::EPSILON;
        let mut x = [factor, factor * factor, 0.0];
        run(device, "", "let product = x[0] * x[0]; x[2] = product - x[1]; x[0] = product;", &mut x).unwrap();
        assert_eq!(x, [factor * factor, factor * factor, 0.0]);
    });
}

#[test]
fn fast_math_leaves_the_functions_to_the_driver() {
    // So many calls are too much only with the library's code in place of each.
    let doubling =
        String::from_iter((1..=11).map(|n| format!("fn f{n}(x: f32) -> f32 {{ return f{0}(f{0}(x)); }}", n - 1)));
    let functions = format!("fn f0(x: f32) -> f32 {{ return pow(x, x); }} {doubling}");
    each_device(|device| {
        let mut x = [1.0, 0.5];
        let body = "x[0] = f11(x[0]); x[1] = sin(x[1]);";
        assert_refused(run(device, &functions, body, &mut x), Status::Unsupported, &["operations", "emc_fast_math"]);
        run(device, &format!("enable emc_fast_math; {functions}"), &body.replace("x[0] = f11", "_ = f11"), &mut x)
            .unwrap();
        assert!((x[1] - 0.5f32.sin()).abs() < 1e-3, "{x:?}");
    });
}
