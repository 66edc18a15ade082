//! The operators and the functions of floats that work on each component.

use std::f64::consts::FRAC_PI_2;

use crate::common::{Random, seeds};
use crate::table::{Row, check, inputs};
use crate::types::{Bool, FLOATS, Float, Signed, Type};

type Reference = fn([f64; 3]) -> f64;
type Comparison = fn(&f64, &f64) -> bool;

fn rows(ty: Type, table: &[(&str, u64, Reference)]) -> Vec<Row> {
    let row = |&(expression, ulps, reference): &(_, _, Reference)| {
        Row::close(expression, [ty; 2], ulps, move |input| Some(reference(input)))
    };
    table.iter().map(row).collect()
}

fn frexp(x: f64) -> (f64, i32) {
    if x == 0.0 || !x.is_finite() {
        return (x, 0);
    }
    let exponent = (x.abs().log2() as i32 - 2..).find(|&exponent| ldexp(x, -exponent).abs() < 1.0).unwrap();
    (ldexp(x, -exponent), exponent)
}

fn ldexp(x: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(((1023 + exponent) as u64) << 52);
    let last = exponent.clamp(-1022, 1023);
    let half = (exponent - last) / 2;
    x * power(half) * power(exponent - last - half) * power(last)
}

#[test]
fn arithmetic_keeps_nans_infinities_and_signed_zeros() {
    for ty in FLOATS {
        let mut rows = rows(
            ty,
            &[
                ("a + b", 0, |[a, b, _]| a + b),
                ("a - b", 0, |[a, b, _]| a - b),
                ("a * b", 0, |[a, b, _]| a * b),
                ("a / b", 3, |[a, b, _]| a / b),
                ("a % b", 0, |[a, b, _]| a % b),
                ("a % 3.0", 0, |[a, ..]| a % 3.0),
                ("-a", 0, |[a, ..]| -a),
                ("a - a", 0, |[a, ..]| a + -a),
                ("difference(a, a)", 0, |[a, ..]| a + -a),
                ("a * 0.0", 0, |[a, ..]| a * 0.0),
                ("a + 0.0", 0, |[a, ..]| a + 0.0),
                ("0.0 - a", 0, |[a, ..]| 0.0 - a),
                ("0.0 / a", 0, |[a, ..]| 0.0 / a),
                ("a / a", 3, |[a, ..]| if a == 0.0 || !a.is_finite() { f64::NAN } else { 1.0 }),
                ("abs(a)", 0, |[a, ..]| a.abs()),
                ("sqrt(a)", 3, |[a, ..]| a.sqrt()),
                ("inverseSqrt(a)", 3, |[a, ..]| 1.0 / a.sqrt()),
                // Which of two zeros is the lesser is open in C too.
                ("min(a, b) + 0.0", 0, |[a, b, _]| a.min(b) + 0.0),
                ("max(a, b) + 0.0", 0, |[a, b, _]| a.max(b) + 0.0),
                ("clamp(a, b, c) + 0.0", 0, |[a, b, c]| a.max(b).min(c) + 0.0),
                ("saturate(a) + 0.0", 0, |[a, ..]| if a > 0.0 { a.min(1.0) } else { 0.0 }),
            ],
        );
        let sign = |[a, ..]: [f64; 3]| (!a.is_nan()).then(|| if a == 0.0 { 0.0 } else { a.signum() });
        let step = |[a, b, _]: [f64; 3]| (!a.is_nan() && !b.is_nan()).then(|| f64::from(a <= b));
        rows.extend([Row::close("sign(a) + 0.0", [ty; 2], 0, sign), Row::close("step(a, b)", [ty; 2], 0, step)]);
        // A compiler could take these for `max` and `min`, which pass over a NaN.
        for (expression, holds) in [("select(a, b, a < b)", f64::lt as Comparison), ("select(a, b, a >= b)", f64::ge)] {
            let is_clear = move |a: f64, b: f64| a.is_nan() || b.is_nan() || a.abs().max(b.abs()) >= ty.least_normal();
            let chosen = move |[a, b, _]: [f64; 3]| is_clear(a, b).then(|| if holds(&a, &b) { b } else { a });
            rows.push(Row::close(expression, [ty; 2], 0, chosen));
        }
        check(ty, &[1, 3], &without_signalling_nans(ty), &rows);
    }
}

/// C lets `fmin` and `fmax` return one.
fn without_signalling_nans(ty: Type) -> Vec<[u64; 3]> {
    let quiet = |bits| if ty.float(bits).is_nan() { bits | ty.of_float(f64::NAN) } else { bits };
    inputs(ty).into_iter().map(|input| input.map(quiet)).collect()
}

#[test]
fn only_inequality_holds_of_a_nan() {
    let comparisons: [(&str, Comparison); 6] =
        [("==", f64::eq), ("!=", f64::ne), ("<", f64::lt), ("<=", f64::le), (">", f64::gt), (">=", f64::ge)];
    for ty in FLOATS {
        let mut rows = Vec::new();
        for (operator, holds) in comparisons {
            for (right, value) in [("b", (|x| x[1]) as Reference), ("a", |x| x[0]), ("T(0)", |_| 0.0)] {
                for (negation, wanted) in [("", true), ("!", false)] {
                    let reference = move |input: [f64; 3]| Some(f64::from(holds(&input[0], &value(input)) == wanted));
                    rows.push(Row::close(&format!("{negation}(a {operator} {right})"), [ty, Bool], 0, reference));
                }
            }
        }
        check(ty, &[1, 2], &inputs(ty), &rows);
    }
}

#[test]
fn rounding_and_exponents_are_exact() {
    for ty in FLOATS {
        let mut rows = rows(
            ty,
            &[
                ("floor(a)", 0, |[a, ..]| a.floor()),
                ("ceil(a)", 0, |[a, ..]| a.ceil()),
                ("trunc(a)", 0, |[a, ..]| a.trunc()),
                ("round(a)", 0, |[a, ..]| a.round_ties_even()),
                ("modf(a).whole", 0, |[a, ..]| a.trunc()),
                ("frexp(a).fract", 0, |[a, ..]| frexp(a).0),
            ],
        );
        let finite = |reference: fn(f64) -> f64| move |[a, ..]: [f64; 3]| a.is_finite().then(|| reference(a));
        let scaled = |[a, b, _]: [f64; 3]| (b.abs() < 3000.0).then(|| ldexp(a, b as i32));
        rows.extend([
            Row::close("fract(a) + 0.0", [ty; 2], 1, finite(|a| a - a.floor())),
            Row::close("modf(a).fract + 0.0", [ty; 2], 0, finite(|a| a - a.trunc())),
            Row::close("V<i32>(frexp(a).exp)", [ty, Signed(32)], 0, finite(|a| frexp(a).1.into())),
            Row::close("ldexp(a, V<i32>(b))", [ty; 2], 0, scaled),
        ]);
        check(ty, &[1, 2], &inputs(ty), &rows);
    }
}

const TRIGONOMETRY: [(&str, u64, Reference); 3] =
    [("sin(a)", 2, |[a, ..]| a.sin()), ("cos(a)", 2, |[a, ..]| a.cos()), ("tan(a)", 5, |[a, ..]| a.tan())];

#[test]
fn transcendental_functions_are_right_over_their_whole_range() {
    let others: [(&str, u64, Reference); 18] = [
        ("asin(a)", 4, |[a, ..]| a.asin()),
        ("acos(a)", 4, |[a, ..]| a.acos()),
        ("atan(a)", 3, |[a, ..]| a.atan()),
        ("atan2(a, b)", 4, |[a, b, _]| a.atan2(b)),
        ("sinh(a)", 8, |[a, ..]| a.sinh()),
        ("cosh(a)", 8, |[a, ..]| a.cosh()),
        ("tanh(a)", 4, |[a, ..]| a.tanh()),
        ("asinh(a)", 4, |[a, ..]| a.asinh()),
        ("acosh(a)", 4, |[a, ..]| a.acosh()),
        ("atanh(a)", 4, |[a, ..]| a.atanh()),
        ("exp(a)", 4, |[a, ..]| a.exp()),
        ("exp2(a)", 4, |[a, ..]| a.exp2()),
        ("log(a)", 2, |[a, ..]| a.ln()),
        ("log2(a)", 2, |[a, ..]| a.log2()),
        ("pow(a, b)", 4, |[a, b, _]| a.powf(b)),
        ("pow(a, T(2))", 0, |[a, ..]| a * a),
        ("degrees(a)", 2, |[a, ..]| a.to_degrees()),
        ("radians(a)", 2, |[a, ..]| a.to_radians()),
    ];
    for ty in [Float(16), Float(32)] {
        check(ty, &[1, 2], &without_signalling_nans(ty), &rows(ty, &[&TRIGONOMETRY[..], &others].concat()));
    }
}

#[test]
fn angles_next_to_a_quarter_turn_keep_their_precision() {
    let ty = Float(32);
    let multiples = (1..70_000).map(|count| f64::from(count) * FRAC_PI_2);
    // The last is the `f32` that is nearest of all to such a multiple.
    let angles = multiples.chain([ldexp(16_367_173.0, 72)]);
    check(ty, &[1], &Vec::from_iter(angles.map(|angle| [ty.of_float(angle); 3])), &rows(ty, &TRIGONOMETRY));
}

#[test]
fn powers_keep_their_precision_up_to_overflow() {
    let ty = Float(32);
    let inputs = seeds(20_000).map(Random).map(|mut random| {
        let spread = ldexp(1.0, random.below(26) as i32 - 19);
        let mut signed = || f64::from(random.word() as i32) / f64::from(i32::MAX);
        let base = ty.rounded((signed() * spread).exp2());
        [base, signed() * 127.0 / base.log2(), 0.0].map(|number| ty.of_float(number))
    });
    check(ty, &[1], &Vec::from_iter(inputs), &rows(ty, &[("pow(a, b)", 8, |[a, b, _]| a.powf(b))]));
}

#[test]
fn powers_and_logarithms_that_are_small_whole_numbers_are_exact() {
    let ty = Float(32);
    let pairs = (-10..=10).flat_map(|base| (0..=4).map(move |exponent| [base, exponent, 0]));
    let pairs = pairs.chain((-126..=127).map(|exponent| [2, exponent, 0]));
    let inputs = Vec::from_iter(pairs.map(|input| input.map(|number| ty.of_float(number.into()))));
    let table: [(&str, u64, Reference); 2] =
        [("pow(a, b)", 0, |[a, b, _]| a.powf(b)), ("log2(exp2(b))", 0, |[_, b, _]| b)];
    check(ty, &[1], &inputs, &rows(ty, &table));
}
