//! Puts together the WGSL of the sort's kernels.

use std::fmt::Write;

use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::Memory;
use crate::shader::front::lexing::symbols;

/// The words that an element takes during a sort. A narrow one has a whole word, with zeros above it.
pub(crate) fn words(dtype: DType) -> u32 {
    dtype.size().div_ceil(4) as u32
}

/// Declares how a type is held, as `alias`, and the conversions between that and four words.
pub(super) fn held_as(alias: &str, words: u32) -> String {
    let (held, padding, parts) = match words {
        1 => ("u32", ", 0u, 0u, 0u", "x"),
        2 => ("vec2u", ", 0u, 0u", "xy"),
        _ => ("vec4u", "", "xyzw"),
    };
    let name = alias.to_lowercase();
    format!(
        "alias {alias} = {held};
fn {name}_words(held: {alias}) -> vec4u {{ return vec4u(held{padding}); }}
fn {name}_of(words: vec4u) -> {alias} {{ return words.{parts}; }}
"
    )
}

pub(super) const STORED_KEYS: &str = "fn load_key(index: u32) -> Key { return keys[index]; }\n";

/// Declares `load_key` for the values of a program.
pub(super) fn computed_keys(dtype: DType) -> String {
    let bits = match dtype {
        DType::I64 | DType::U64 => "vec2(u32(u64(value) & 0xfffffffflu), u32(u64(value) >> 32u))".into(),
        DType::F64 => "emc_op_to_words(value)".into(),
        DType::C128 => "vec4(emc_op_to_words(value.x), emc_op_to_words(value.y))".into(),
        _ if dtype.is_narrow() => Memory::packed(dtype, &["value"]),
        _ => "bitcast<Key>(value)".into(),
    };
    format!("fn load_key(index: u32) -> Key {{ let value = emc_value0(index); return {bits}; }}\n")
}

/// Declares `Key`, `ordered`, `less`, and `last_key`, which no key is sorted after.
pub(super) fn order(dtype: DType) -> String {
    let (words, top_bit) = (words(dtype), 1_u32 << (8 * dtype.real().size().min(4) - 1));
    let (family, sign) = match dtype.kind() {
        Kind::Bool | Kind::Unsigned => ("integer", 0),
        Kind::Signed => ("integer", top_bit),
        Kind::Float => ("float", top_bit),
        Kind::Complex => ("complex", top_bit),
    };
    let infinity = match dtype.real() {
        DType::F16 => 0x7c00,
        DType::F32 => 0x7f80_0000,
        _ => 0x7ff0_0000,
    };
    // The order of integers is its own inverse, and a float with every bit set is a NaN.
    let last = if family == "integer" { "ordered(Key(LAST))" } else { "Key(LAST)" };
    let (key, functions) = (held_as("Key", words), include_str!("wgsl/order.wgsl"));
    format!(
        "{key}{functions}
const SIGN = {sign}u;
const INFINITY = {infinity}u;
fn ordered(bits: Key) -> Key {{ return order_{family}_{words}(bits); }}
fn last_key() -> Key {{ return {last}; }}
fn less(a: Key, b: Key) -> bool {{ return less_{words}(a, b); }}
"
    )
}

/// Declares the constants, and carries out the two marks in `text` that WGSL lacks.
///
/// `@if NAME { .. }` is dropped if the constant is zero, so that its bindings are not counted.
/// `@unroll for (var i = 0u; i < NAME; i++) { .. }` is written out, which keeps arrays in registers.
pub(super) fn expand(text: &str, constants: &[(&str, u32)]) -> String {
    let mut expanded = String::new();
    for (name, value) in constants {
        let _ = writeln!(expanded, "const {name} = {value}u;");
    }
    expand_into(&mut expanded, text, constants);
    expanded
}

fn expand_into(expanded: &mut String, mut text: &str, constants: &[(&str, u32)]) {
    while let Some(mark) = ["@if ", "@unroll "].into_iter().filter_map(|mark| text.find(mark)).min() {
        expanded.push_str(&text[..mark]);
        let (head, rest) = text[mark..].split_once('{').expect("a mark has a block");
        let mut depth = 1;
        let closing = symbols(rest).find(|&(_, symbol)| {
            depth += i32::from(symbol == '{') - i32::from(symbol == '}');
            depth == 0
        });
        let end = closing.expect("the block's braces are balanced").0;
        let words = Vec::from_iter(head.split([' ', ';']));
        let (_, value) = constants.iter().find(|(name, _)| words.contains(name)).expect("a mark names a constant");
        let counter = (words[0] == "@unroll").then(|| words[3]);
        let mut body = String::new();
        expand_into(&mut body, &rest[..end], constants);
        for round in 0..*value {
            let declaration = counter.map(|name| format!(" const {name} = {round}u;")).unwrap_or_default();
            let _ = writeln!(expanded, "{{{declaration}{body}}}");
        }
        text = &rest[end + 1..];
    }
    expanded.push_str(text);
}
