//! Writes the WGSL with which a pass reads its input and writes its output.
//!
//! `read_at(first, position, turn)` and `write_at(first, position, value)` reach a position of the signal that starts at
//! the index `first`. `turn` is the root at that position, which only [`Reading::Folded`] uses.

use super::plan::{Design, Reading, Writing};

/// Where a line is. A size that the design fixes is a constant, which saves its divisions.
pub(super) fn lines(design: &Design) -> String {
    let either = |varies: bool, name: &'static str| if varies { name } else { "1u" };
    format!(
        "fn inner() -> u32 {{ return {inner}; }}
struct Line {{ input: u32, output: u32, input_position: u32, output_position: u32, output_step: u32, turn: u32 }}
fn parts() -> u32 {{ return {parts}; }}
fn line_at(number: u32) -> Line {{
    // Spare lanes of the last workgroup read the last line again.
    let line = min(number, parameters.lines - 1u);
    let row = line / inner();
    let signal = row / parts();
    let part = row - signal * parts();
    let column = line - row * inner();
    let turn = part % {done};
    let step = {output_step};
    let below = {below};
    let input = signal * parameters.input_extent * inner() + column;
    let output = signal * parameters.output_extent * inner() + column;
    return Line(input, output, part, (part - below) * {length}u + below, step, turn);
}}
",
        inner = either(design.is_strided, "parameters.inner"),
        parts = either(design.is_partial, "parameters.parts"),
        done = either(design.follows, "parameters.done"),
        output_step = either(design.follows && !design.convolves, "parameters.done"),
        below = if design.convolves { "0u" } else { "turn" },
        length = design.length,
    )
}

/// With `is_fused`, the input comes from a fused program in place of a buffer.
pub(super) fn reading(design: &Design, is_fused: bool) -> String {
    let element = if matches!(design.reading, Reading::Real | Reading::Pairs) { "Real" } else { "Complex" };
    let at = |position: &str| {
        let index = format!("first + {position} * inner()");
        if is_fused { format!("emc_value0({index})") } else { format!("input[{index}]") }
    };
    // A load that is always made can be under way together with the others, as one in a branch cannot.
    let padded = match design.pads {
        true => format!(
            "select({element}(), {}, position < parameters.input_extent)",
            at("min(position, parameters.input_extent - 1u)")
        ),
        false => at("position"),
    };
    let value = match design.reading {
        Reading::Complex => "return signed(element(first, position));",
        Reading::Real => "return Complex(element(first, position), 0.0);",
        Reading::Pairs => "return Complex(element(first, 2u * position), element(first, 2u * position + 1u));",
        Reading::Mirrored => {
            "let far = parameters.length - position;
    let stored = signed(element(first, min(position, far)));
    return Complex(stored.x, select(select(stored.y, -stored.y, far < position), 0.0, position == 0u));"
        }
        Reading::Folded => {
            "let a = signed(element(first, position));
    let b = signed(element(first, parameters.length - position));
    // The first and the last element of the half are their own conjugates, so their imaginary parts are ignored.
    let near = Complex(a.x, select(a.y, 0.0, position == 0u));
    let far = Complex(b.x, select(-b.y, 0.0, position == 0u));
    return near + far - over_i(times(near - far, turn));"
        }
    };
    let chirped = match design.chirps_input {
        true => {
            "let last = min(position, parameters.length - 1u);
    return select(Complex(), times(signal_at(first, last, turn), chirps[parameters.padded + last]), position == last);"
        }
        false => "return signal_at(first, position, turn);",
    };
    format!(
        "@group(0) @binding(1) var<storage, read> input: array<{element}>;
fn signed(a: Complex) -> Complex {{ return Complex(a.x, a.y * parameters.sign); }}
fn element(first: u32, position: u32) -> {element} {{ return {padded}; }}
fn signal_at(first: u32, position: u32, turn: Complex) -> Complex {{
    {value}
}}
fn read_at(first: u32, position: u32, turn: Complex) -> Complex {{
    {chirped}
}}
"
    )
}

pub(super) fn writing(design: &Design) -> String {
    let element = if matches!(design.writing, Writing::Real | Writing::Pairs) { "Real" } else { "Complex" };
    let store = match design.writing {
        Writing::Complex | Writing::Unfolded => "output[first + position * inner()] = scaled;",
        Writing::Half => {
            "output[first + position * inner()] = Complex(scaled.x, select(scaled.y, 0.0, position == 0u));"
        }
        Writing::Real => "output[first + position * inner()] = scaled.x;",
        Writing::Pairs => {
            "output[first + 2u * position * inner()] = scaled.x;
        output[first + (2u * position + 1u) * inner()] = scaled.y;"
        }
    };
    let is_kept = match design.writing {
        Writing::Half => "position < parameters.output_extent",
        _ if design.chirps_output => "position < parameters.length",
        _ => "true",
    };
    // Bluestein's second transform is an inverse: a forward one between two conjugations.
    let result =
        if design.chirps_output { "times(conjugate(value), chirps[parameters.padded + position])" } else { "value" };
    format!(
        "@group(0) @binding(2) var<storage, read_write> output: array<{element}>;
fn write_at(first: u32, position: u32, value: Complex) {{
    if {is_kept} {{
        let scaled = {result} * parameters.scale;
        {store}
    }}
}}
"
    )
}
