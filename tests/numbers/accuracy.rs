//! The error of the `f64` built-in functions and of `<emc/math.wgsl>`, against references of higher precision.

use std::f64::consts::FRAC_PI_2;
use std::fmt::Write;

use crate::common::{Random, each_device, seeds};
use crate::precise::{LN_2, PI, Precise, sin_cos};
use crate::table::{Input, Row, check, evaluate, inputs};
use crate::types::{Bool, Float, Type, Unsigned};

/// An expression, its bound in units in the last place, the system's function and the precise one. The system's gives
/// C's special cases.
type Function = (&'static str, f64, fn(f64, f64) -> f64, fn(Precise, Precise) -> Precise);

const MATH: &str = "#include <emc/math.wgsl>\n";

const TRIGONOMETRY: [Function; 3] = [
    ("sin(a)", 4.0, |a, _| a.sin(), |a, _| sin_cos(a.0).0),
    ("cos(a)", 4.0, |a, _| a.cos(), |a, _| sin_cos(a.0).1),
    ("tan(a)", 4.0, |a, _| a.tan(), |a, _| sin_cos(a.0).0 / sin_cos(a.0).1),
];

const POW: Function = ("pow(a, b)", 4.0, f64::powf, |a, b| (a.abs().ln() * b).exp() * a.0.powf(b.0).signum());

const OTHERS: [Function; 17] = [
    POW,
    ("exp(a)", 4.0, |a, _| a.exp(), |a, _| a.exp()),
    ("exp2(a)", 4.0, |a, _| a.exp2(), |a, _| (a * LN_2).exp()),
    ("log(a)", 4.0, |a, _| a.ln(), |a, _| a.ln()),
    ("log2(a)", 4.0, |a, _| a.log2(), |a, _| a.ln() / LN_2),
    ("asin(a)", 4.0, |a, _| a.asin(), |a, _| a.atan2((-a * a + 1.0).sqrt())),
    ("acos(a)", 4.0, |a, _| a.acos(), |a, _| (-a * a + 1.0).sqrt().atan2(a)),
    ("atan(a)", 4.0, |a, _| a.atan(), |a, _| a.atan2(1.0.into())),
    ("atan2(a, b)", 4.0, f64::atan2, Precise::atan2),
    (
        "sinh(a)",
        4.0,
        |a, _| a.sinh(),
        |a, _| {
            if a.0.abs() < 1.0 { (a.exp_m1() - (-a).exp_m1()) * 0.5 } else { a.shifted_exp(-1) - (-a).shifted_exp(-1) }
        },
    ),
    ("cosh(a)", 4.0, |a, _| a.cosh(), |a, _| a.shifted_exp(-1) + (-a).shifted_exp(-1)),
    (
        "tanh(a)",
        4.0,
        |a, _| a.tanh(),
        |a, _| {
            let excess = Precise::from(2.0 * a.0.clamp(-50.0, 50.0)).exp_m1();
            excess / (excess + 2.0)
        },
    ),
    // Only the special cases of the system's function count, and Rust's own `asinh` and `acosh` overflow.
    (
        "asinh(a)",
        4.0,
        |a, _| if a.is_normal() { 1.0 } else { a },
        |a, _| {
            let near = || (a.abs() + a * a / ((a * a + 1.0).sqrt() + 1.0)).ln_1p();
            (if a.0.abs() < 1e20 { near() } else { a.abs().ln() + LN_2 }) * a.0.signum()
        },
    ),
    (
        "acosh(a)",
        4.0,
        |a, _| (a - 1.0).sqrt(),
        |a, _| {
            if a.0 < 1e20 { (a - 1.0 + (a * a - 1.0).sqrt()).ln_1p() } else { a.ln() + LN_2 }
        },
    ),
    ("atanh(a)", 4.0, |a, _| a.abs().atanh().copysign(a), |a, _| (a.ln_1p() - (-a).ln_1p()) * 0.5),
    ("degrees(a)", 2.0, |a, _| a.to_degrees(), |a, _| a * (Precise::from(180.0) / PI)),
    ("radians(a)", 2.0, |a, _| a.to_radians(), |a, _| a * (PI / 180.0)),
];

/// `$` is the suffix for the type.
const HEADER: [Function; 7] = [
    ("log1p$(a)", 3.0, |a, _| a.ln_1p(), |a, _| a.ln_1p()),
    ("expm1$(a)", 3.0, |a, _| a.exp_m1(), |a, _| Precise::from(a.0.max(-99.0)).exp_m1()),
    ("log10$(a)", 3.0, |a, _| a.log10(), |a, _| a.ln() / Precise::from(10.0).ln()),
    ("cbrt$(a)", 2.0, |a, _| a.cbrt(), |a, _| (a.abs().ln() / 3.0).exp() * a.0.signum()),
    ("erf$(a)", 3.0, |a, _| a.clamp(-1.0, 1.0), |a, _| a.erf()),
    ("erfc$(a)", 8.0, |a, _| 1.0 - if a.is_finite() { 0.0 } else { a.signum() }, |a, _| a.erfc()),
    ("hypot$(a, b)", 3.0, f64::hypot, |a, b| {
        let exponent = a.exponent().max(b.exponent());
        let [a, b] = [a, b].map(|side| side.scaled(-exponent));
        (a * a + b * b).sqrt().scaled(exponent)
    }),
];

fn suffixed(expression: &str, ty: Type) -> String {
    expression.replace('$', if ty == Float(64) { "_f64" } else { "" })
}

/// From -1 to 1, with every bit random.
fn signed(random: &mut Random) -> f64 {
    Float(64).random(random) as i64 as f64 / 2f64.powi(63)
}

/// Edge values, any bits, denormals, and numbers of every size from 2^-30 to 2^10 round 0, 1 and -1.
fn whole_range(ty: Type) -> Vec<Input> {
    let edges = ty.edges().into_iter().chain([709.7, 710.4, -745.0, 1023.9, -1074.0, 27.0].map(|x| ty.of_float(x)));
    let edges = Vec::from_iter(edges);
    let mut all = Vec::from_iter(edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b, 0])));
    for mut random in seeds(500).map(Random) {
        let mut add = |number: &mut dyn FnMut(&mut Random) -> f64| {
            all.push([ty.of_float(number(&mut random)), ty.of_float(number(&mut random)), 0]);
        };
        add(&mut |random| ty.float(ty.random(random)));
        add(&mut |random| signed(random) * ty.least_normal() * 2f64.powi(4 - random.below(24) as i32));
        add(&mut |random| signed(random) * 2f64.powi(random.below(41) as i32 - 30) + random.pick(&[0.0, 1.0, -1.0]));
        add(&mut |random| signed(random) * 2f64.powi(random.below(11) as i32));
        add(&mut signed);
    }
    all
}

/// In units in the last place. A special result is right or infinitely wrong.
fn error(ty: Type, expected: Precise, found: f64) -> f64 {
    let rounded = ty.rounded(expected.0);
    if !rounded.is_finite() || !found.is_finite() || (expected.0 == 0.0 && found == 0.0) {
        let is_same = rounded.to_bits() == found.to_bits() || (rounded.is_nan() && found.is_nan());
        return if is_same { 0.0 } else { f64::INFINITY };
    }
    let below = ty.of_float(rounded.abs()).max(1) & !1;
    (expected - found).0.abs() / (ty.float(below + 1) - ty.float(below))
}

/// Prints the greatest error of each function, and fails if that is past its bound.
fn measure(ty: Type, preamble: &str, lanes: usize, functions: &[Function], inputs: &[Input]) {
    let row = |expression: &str| Row::exact(&suffixed(expression, ty), ty, |_| None);
    let rows = Vec::from_iter(functions.iter().map(|function| row(function.0).with_helpers(preamble.into())));
    let expected = Vec::from_iter(functions.iter().map(|&(expression, _, system, precise)| {
        let mut last = None;
        Vec::from_iter(inputs.iter().map(|&[a, b, _]| {
            let b = if expression.contains(", b") { b } else { ty.of_float(1.0) };
            last = last.filter(|&(input, _)| input == [a, b]);
            let (_, value) = last.get_or_insert_with(|| {
                let [x, y] = [a, b].map(|bits| ty.float(bits));
                let is_special = [x, y, system(x, y)].iter().any(|number| *number == 0.0 || !number.is_finite());
                ([a, b], if is_special { system(x, y).into() } else { precise(x.into(), y.into()) })
            });
            *value
        }))
    }));
    let mut faults = String::new();
    each_device(|device| {
        if !ty.is_on(device) {
            return;
        }
        let probe = [ty.least_normal(), 0.5, 0.0].map(|number| ty.of_float(number));
        let flushes = ty.float(evaluate(device, ty, 1, &[probe], &[&row("a * b")])[0]) == 0.0;
        let is_lost = |x: f64| flushes && x != 0.0 && x.abs() <= ty.least_normal();
        let results = evaluate(device, ty, lanes, inputs, &Vec::from_iter(&rows));
        for (position, &(expression, bound, ..)) in functions.iter().enumerate() {
            let cases = inputs.iter().zip(&expected[position]).zip(results.chunks(rows.len()));
            let errors = cases.filter_map(|((input, &expected), results)| {
                let ([a, b, _], found) = (input.map(|bits| ty.float(bits)), ty.float(results[position]));
                let is_excused = is_lost(a) || is_lost(b) || (is_lost(expected.0) && found == 0.0);
                (!is_excused).then(|| (error(ty, expected, found).abs(), [a, b, found, expected.0]))
            });
            let (worst, [a, b, found, expected]) = errors.max_by(|left, right| left.0.total_cmp(&right.0)).unwrap();
            let expression = suffixed(expression, ty);
            let line = format!("{expression} of {a:e}, {b:e} is {found:e}, {worst:.2} from {expected:e}");
            println!("{line}");
            if worst > bound || worst.is_nan() {
                writeln!(faults, "{line} on {}", device.info()).unwrap();
            }
        }
    });
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn f64_functions_are_right_over_their_whole_range() {
    measure(Float(64), "", 1, &[&TRIGONOMETRY[..], &OTHERS].concat(), &whole_range(Float(64)));
}

#[test]
fn f64_functions_are_right_on_vectors_and_with_fast_math() {
    let inputs = Vec::from_iter(whole_range(Float(64)).into_iter().step_by(7));
    measure(Float(64), "enable emc_fast_math;", 2, &[&TRIGONOMETRY[..], &OTHERS].concat(), &inputs);
}

#[test]
fn f64_angles_next_to_a_quarter_turn_keep_their_precision() {
    let counts = seeds(3000).map(Random).map(|mut random| random.word() >> random.below(32));
    // No `f64` is nearer to such a multiple than the first of these. The second is within 2^-60 of 29 quarter turns.
    let nearest = [6_381_956_970_095_103.0 * 2f64.powi(797), 45.553_093_477_052];
    let angles = counts.map(|count| f64::from(count) * FRAC_PI_2).chain(nearest);
    measure(Float(64), "", 1, &TRIGONOMETRY, &Vec::from_iter(angles.map(|angle| [angle.to_bits(), 0, 0])));
}

#[test]
fn f64_powers_keep_their_precision_up_to_overflow() {
    let inputs = seeds(5000).map(Random).map(|mut random| {
        let spread = if random.one_in(2) { 0.5 } else { 2f64.powi(random.below(60) as i32 - 50) };
        let base = (signed(&mut random) * spread).exp2();
        [base, (signed(&mut random) * 1049.0 - 25.0) / base.log2(), 0.0].map(f64::to_bits)
    });
    measure(Float(64), "", 1, &[POW], &Vec::from_iter(inputs));
}

#[test]
fn the_maths_header_is_right_over_the_whole_range() {
    for ty in [Float(32), Float(64)] {
        measure(ty, MATH, 1, &HEADER, &whole_range(ty));
    }
}

#[test]
fn the_maths_header_classifies_and_steps_exactly() {
    for ty in [Float(32), Float(64)] {
        let row = |expression: &str, result, reference: fn(Type, f64, f64) -> f64| {
            let reference = move |[a, b, _]: [f64; 3]| Some(reference(ty, a, b));
            Row::close(&suffixed(expression, ty), [ty, result], 0, reference).with_helpers(MATH.into())
        };
        let sign = 1 << (ty.width() - 1);
        let rows = [
            row("isnan$(a)", Bool, |_, a, _| a.is_nan().into()),
            row("isinf$(a)", Bool, |_, a, _| a.is_infinite().into()),
            row("isfinite$(a)", Bool, |_, a, _| a.is_finite().into()),
            Row::exact(&suffixed("signbit$(a)", ty), Bool, move |[a, ..]| Some((a & sign != 0).into())),
            row("copysign$(a, b)", ty, |_, a, b| a.copysign(b)),
            row("infinity$()", ty, |_, _, _| f64::INFINITY),
            row("nan$()", ty, |_, _, _| f64::NAN),
            row("T(PI)", ty, |_, _, _| PI.0),
            row("nextafter$(a, b)", ty, |ty, a, b| match (a.partial_cmp(&b), ty) {
                (None, _) => f64::NAN,
                _ if a == b => b,
                (_, Float(32)) => if a < b { (a as f32).next_up() } else { (a as f32).next_down() }.into(),
                _ if a < b => a.next_up(),
                _ => a.next_down(),
            }),
        ];
        check(ty, &[1], &inputs(ty), &rows);
        let fast =
            Row::close(&suffixed("u32(isnan$(a)) + 2 * u32(isinf$(a))", ty), [ty, Unsigned(32)], 0, |[a, ..]| {
                Some(f64::from(a.is_nan()) + 2.0 * f64::from(a.is_infinite()))
            });
        check(ty, &[1], &inputs(ty), &[fast.with_helpers(format!("enable emc_fast_math;\n{MATH}"))]);
    }
}
