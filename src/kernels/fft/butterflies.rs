//! Writes the WGSL for roots of unity, and for the small transforms that a lane does in registers.

use std::collections::BTreeSet;
use std::f64::consts::FRAC_PI_2;
use std::fmt::Write;

use crate::kernels::dtype::DType;

/// `exp(-2πi * step / steps)`. The angle is reduced exactly, so the result has the accuracy of `sin` and `cos`.
pub(super) fn root(step: u32, steps: u32) -> [f64; 2] {
    let (step, steps) = (i64::from(step), i64::from(steps));
    let quarters = (4 * step + steps / 2) / steps;
    let (sin, cos) = ((4 * step - quarters * steps) as f64 / steps as f64 * FRAC_PI_2).sin_cos();
    [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][quarters as usize % 4]
}

/// An array of `count` values.
pub(super) fn array(count: u32, value: impl FnMut(u32) -> String) -> String {
    format!("array({})", Vec::from_iter((0..count).map(value)).join(", "))
}

/// The types and the functions that every kernel of a transform uses.
pub(super) fn preamble(real: DType) -> String {
    // Taylor's series in the square of the angle, which reach full precision up to an eighth of a turn.
    let terms = if real == DType::F64 { 9 } else { 5 };
    let horner = |first_power: u32, terms: u32| {
        let coefficient = |term: u32| {
            let factorial: f64 = (1..=first_power + 2 * term).map(f64::from).product();
            format!("{:?}", (-1_f64).powi(term as i32) / factorial)
        };
        (0..terms).map(coefficient).rev().reduce(|rest, next| format!("({next} + square * {rest})")).unwrap_or_default()
    };
    format!(
        "alias Real = {};
fn cosine_series(square: Real) -> Real {{ return {}; }}
fn sine_series(square: Real) -> Real {{ return {}; }}
{}",
        real.wgsl(),
        horner(0, terms + 1),
        horner(1, terms),
        include_str!("roots.wgsl")
    )
}

/// `fn roots{count}(first, step, circle)`, which gives the roots at `first`, `first + step` and so on. Most are
/// products of a few, which costs less than a series each and adds about one rounding.
pub(super) fn progression(count: u32) -> String {
    let mut text = format!(
        "fn roots{count}(first: u32, step: u32, circle: Circle) -> array<Complex, {count}> {{
    let r0 = root(first, circle);\n"
    );
    for index in 1..count {
        let _ = match index {
            1 => writeln!(text, "    let one = root(step, circle);\n    let r1 = times(r0, one);"),
            2 => writeln!(text, "    let two = times(one, one);\n    let r2 = times(r0, two);"),
            4 => writeln!(text, "    let four = root(4u * step, circle);\n    let r4 = times(r0, four);"),
            _ if index % 4 == 0 => writeln!(text, "    let r{index} = times(r{}, four);", index - 4),
            _ if index % 4 == 1 => writeln!(text, "    let r{index} = times(r{}, one);", index - 1),
            _ => writeln!(text, "    let r{index} = times(r{}, two);", index - 2),
        };
    }
    format!("{text}    return {};\n}}\n", array(count, |index| format!("r{index}")))
}

/// `fn transform{radix}` for each of the radices, and those that they call.
pub(super) fn transforms(radices: impl Iterator<Item = u32>) -> String {
    let (mut needed, mut text) = (BTreeSet::from_iter(radices), String::new());
    while let Some(radix) = needed.pop_last() {
        let factor = (2..=radix.isqrt()).rfind(|&factor| radix.is_multiple_of(factor));
        let body = match (radix, factor) {
            (1, _) => "    return x;\n".to_owned(),
            (2, _) => "    return array(x[0] + x[1], x[0] - x[1]);\n".to_owned(),
            (_, None) => odd_prime(radix),
            (_, Some(factor)) => {
                needed.extend([factor, radix / factor]);
                composite(radix / factor, factor)
            }
        };
        let _ =
            writeln!(text, "fn transform{radix}(x: array<Complex, {radix}>) -> array<Complex, {radix}> {{\n{body}}}");
    }
    text
}

/// Cooley and Tukey's method: transforms of the columns, a product with roots of unity, and transforms of the rows.
fn composite(rows: u32, columns: u32) -> String {
    let (radix, mut text) = (rows * columns, String::new());
    for column in 0..columns {
        let inputs = array(rows, |row| format!("x[{}]", row * columns + column));
        let _ = writeln!(text, "    let column{column} = transform{rows}({inputs});");
    }
    for row in 0..rows {
        let inputs = array(columns, |column| rotated(&format!("column{column}[{row}]"), row * column, radix));
        let _ = writeln!(text, "    let row{row} = transform{columns}({inputs});");
    }
    format!("{text}    return {};\n", array(radix, |output| format!("row{}[{}]", output % rows, output / rows)))
}

fn rotated(value: &str, step: u32, steps: u32) -> String {
    match root(step, steps) {
        [1.0, 0.0] => value.to_owned(),
        [0.0, -1.0] => format!("over_i({value})"),
        [-1.0, 0.0] => format!("-{value}"),
        [re, im] => format!("times({value}, Complex({re:?}, {im:?}))"),
    }
}

/// Outputs `k` and `radix - k` have the same cosines, and opposite sines.
fn odd_prime(radix: u32) -> String {
    let (half, mut text) = (1..=radix / 2, String::new());
    for j in half.clone() {
        let _ = writeln!(text, "    let sum{j} = x[{j}] + x[{0}];\n    let gap{j} = x[{j}] - x[{0}];", radix - j);
    }
    for k in half.clone() {
        let terms = |name: &str, part: usize| {
            Vec::from_iter(half.clone().map(|j| format!("{name}{j} * {:?}", root(j * k, radix)[part]))).join(" + ")
        };
        let _ = writeln!(text, "    let even{k} = x[0] + {};", terms("sum", 0));
        let _ = writeln!(text, "    let odd{k} = over_i({});", terms("gap", 1));
    }
    let outputs = array(radix, |k| match k {
        0 => half.clone().fold("x[0]".to_owned(), |total, j| format!("{total} + sum{j}")),
        _ if half.contains(&k) => format!("even{k} - odd{k}"),
        _ => format!("even{0} + odd{0}", radix - k),
    });
    format!("{text}    return {outputs};\n")
}
