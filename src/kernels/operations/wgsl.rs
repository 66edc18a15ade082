//! The WGSL expressions of operations and casts.

use super::Op;
use super::table::Rule;
use crate::kernels::dtype::{DType, Kind};

/// What the expressions need.
pub(crate) const INCLUDES: &str = "#include <emc/math.wgsl>
#include <emc/operations/complex.wgsl>
#include <emc/operations/floats.wgsl>
#include <emc/operations/integers.wgsl>
#include <emc/operations/random.wgsl>
";

impl Op {
    /// The types are those that `resolve` gave. An argument may be used more than once, so each must be a name.
    pub(crate) fn wgsl(self, inputs: &[DType], output: DType, arguments: &[&str]) -> String {
        let row = self.row();
        let dtype = inputs[usize::from(row.rule == Rule::Choice)];
        let expression = match (self, inputs) {
            (Self::Power, [base, exponent]) if base != exponent => {
                fill("emc_op_small_power$_($a, $b)", dtype, arguments)
            }
            (Self::Nextafter, [DType::F16, _]) => fill("emc_op_nextafter_f16($a, $b)", dtype, arguments),
            (_, [first, second]) if first != second => compare_mixed(self, inputs, arguments),
            _ => fill(row.template(dtype.kind()), dtype, arguments),
        };
        let only_changes_sign = output == DType::F16 && matches!(self, Self::Negative | Self::Abs);
        if self.is_exact() || only_changes_sign { expression } else { narrow(expression, output) }
    }
}

/// A conversion as `astype` makes it. The value must be a name.
pub(crate) fn cast(from: DType, to: DType, value: &str) -> String {
    let target = to.wgsl();
    let converted = match (from.kind(), to.kind()) {
        _ if from == to => return value.to_owned(),
        (Kind::Complex, Kind::Bool) => return format!("any({value} != {}())", from.wgsl()),
        (_, Kind::Bool) => return format!("({value} != 0)"),
        (Kind::Complex, Kind::Complex) => return format!("{target}({value})"),
        (Kind::Complex, _) => return cast(from.real(), to, &format!("{value}.x")),
        (_, Kind::Complex) => return format!("{target}({}, 0.0)", cast(from, to.real(), value)),
        (Kind::Bool, _) => format!("select({target}(0), {target}(1), {value})"),
        // By way of an f32 it would be rounded twice.
        _ if (from, to) == (DType::F64, DType::F16) => return format!("emc_op_round_to_f16_f64({value})"),
        // Through a signed type, a negative number wraps as it does on the host.
        (Kind::Float, Kind::Unsigned) if to.is_narrow() => format!("u32(i32({value}))"),
        // The width changes first, so that the source's type decides whether its sign is extended.
        (Kind::Signed, Kind::Unsigned) => format!("{target}(i{}({value}))", bits(to)),
        (Kind::Unsigned, Kind::Signed) => format!("{target}(u{}({value}))", bits(to)),
        _ => format!("{target}({value})"),
    };
    if from.casts_safely_to(to) { converted } else { narrow(converted, to) }
}

/// The width of the WGSL type that holds a real type.
fn bits(dtype: DType) -> usize {
    8 * dtype.size().max(4)
}

/// Wraps or rounds a value of `dtype.wgsl()` to one that `dtype` holds.
pub(crate) fn narrow(value: String, dtype: DType) -> String {
    match dtype {
        DType::I8 => format!("extractBits({value}, 0, 8)"),
        DType::I16 => format!("extractBits({value}, 0, 16)"),
        DType::U8 => format!("({value} & 0xff)"),
        DType::U16 => format!("({value} & 0xffff)"),
        DType::F16 => format!("emc_op_round_to_f16({value})"),
        _ => value,
    }
}

/// Compares a signed integer and an unsigned one of the same width, in either order.
fn compare_mixed(op: Op, inputs: &[DType], arguments: &[&str]) -> String {
    let is_first_signed = inputs[0].kind() == Kind::Signed;
    let holds_if_negative = match op {
        Op::Less | Op::LessEqual => is_first_signed,
        Op::Greater | Op::GreaterEqual => !is_first_signed,
        _ => op == Op::NotEqual,
    };
    let signed = if is_first_signed { "$a" } else { "$b" };
    let unsigned = op.row().template(Kind::Unsigned).replace(signed, &format!("$U({signed})"));
    fill(&format!("select(({unsigned}), {holds_if_negative}, ({signed} < 0))"), inputs[0], arguments)
}

/// Fills in a template of the table, and puts it in brackets.
fn fill(template: &str, dtype: DType, arguments: &[&str]) -> String {
    let (scalar, is_wide) = (dtype.real().wgsl(), bits(dtype.real()) == 64);
    let suffix = if scalar == "f32" { String::new() } else { format!("_{scalar}") };
    let mut pieces = template.split('$');
    let mut text = format!("({}", pieces.next().unwrap_or_default());
    for piece in pieces {
        let (mark, rest) = piece.split_at(1);
        text += match mark {
            "a" => arguments[0],
            "b" => arguments[1],
            "c" => arguments[2],
            "T" => scalar,
            "U" if is_wide => "u64",
            "U" => "u32",
            "H" if is_wide => "63",
            "H" => "31",

            "_" => &suffix,
            _ => unreachable!("a template has no other marks"),
        };
        text += rest;
    }
    text + ")"
}

#[cfg(test)]
mod tests {
    use naga::valid::Capabilities;

    use super::*;
    use crate::kernels::operations::{Typed, resolve};
    use crate::shader::Shader;
    use crate::{Features, Source};

    /// A type's expressions may need only the features that the type does.
    #[test]
    fn every_operation_and_cast_is_valid_and_has_its_type() {
        for dtype in DType::ALL {
            let features = Features {
                f64: dtype.real() == DType::F64,
                i64: bits(dtype) == 64 && dtype.is_integer(),
                ..Features::default()
            };
            let mut body = String::new();
            let mut check = |output: DType, expression: String| {
                body += &format!("{{ let r: {} = {expression}; }}\n", output.wgsl())
            };
            for &op in Op::ALL {
                let Ok(resolved) = resolve(op, &vec![Typed::Tensor(dtype); op.arity()], features) else { continue };
                let inputs = Vec::from_iter(resolved.inputs.iter().map(|input| input.1));
                let names = Vec::from_iter(inputs.iter().map(|input| format!("a_{input}")));
                let arguments = Vec::from_iter(names.iter().map(String::as_str));
                check(resolved.output, op.wgsl(&inputs, resolved.output, &arguments));
            }
            let mut parameters = String::new();
            for other in DType::ALL.into_iter().filter(|other| other.is_on(features)) {
                check(other, cast(dtype, other, &format!("a_{dtype}")));
                parameters += &format!("var a_{other}: {};\n", other.wgsl());
            }
            let text = format!("{INCLUDES}@compute @workgroup_size(1) fn main() {{\n{parameters}{body}}}");
            let mut capabilities = Capabilities::empty();
            capabilities.set(Capabilities::FLOAT64, features.f64);
            capabilities.set(Capabilities::SHADER_INT64, features.i64);
            if let Err(problem) = Shader::compile(Source::from(text.as_str()), capabilities) {
                panic!("{dtype}: {problem}");
            }
        }
    }
}
