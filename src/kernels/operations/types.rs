//! NumPy's rules for the types in which an operation works.

use std::ops::RangeInclusive;

use smallvec::{SmallVec, smallvec};

use super::Op;
use super::table::Rule;
use crate::Features;
use crate::error::{Result, ensure};
use crate::kernels::constant::Number;
use crate::kernels::dtype::{DType, Kind};

/// What the rules need to know of an operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Typed {
    Tensor(DType),
    Number(Number),
}

/// Where an input comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Argument {
    /// The tensor at this position among the operands.
    Operand(usize),
    Number(Number),
}

/// An operation that gives the same results as the one that was asked for, and may be cheaper.
#[derive(Debug, PartialEq)]
pub(crate) struct Resolved {
    pub op: Op,
    /// Each is to be cast to its type.
    pub inputs: SmallVec<[(Argument, DType); 3]>,
    pub output: DType,
}

/// The exponents for which a few products are about as precise as `pow`.
const SMALL_EXPONENTS: RangeInclusive<f64> = -3.0..=8.0;

/// `numpy.result_type`.
pub(crate) fn result_type(operands: &[Typed], features: Features) -> Result<DType> {
    ensure!(!operands.is_empty(), InvalidArgument, "a result type needs at least one operand");
    let common = common_type(operands, features);
    common.check_on(features)?;
    Ok(common)
}

pub(crate) fn resolve(op: Op, operands: &[Typed], features: Features) -> Result<Resolved> {
    let (name, arity, rule) = (op.name(), op.arity(), op.row().rule);
    ensure!(operands.len() == arity, InvalidArgument, "{name} takes {arity} operands, not {}", operands.len());
    let input = input_type(rule, operands, features);
    let output = match rule {
        Rule::Part => input.real(),
        Rule::Pair => input.promote(DType::C64),
        Rule::Test | Rule::Comparison => DType::Bool,
        _ => input,
    };
    let inputs = operands.iter().enumerate().map(|(position, operand)| match *operand {
        Typed::Tensor(_) => (Argument::Operand(position), input),
        Typed::Number(number) => (Argument::Number(number), input),
    });
    let mut resolved = Resolved { op, inputs: inputs.collect(), output };
    match op {
        Op::Where => resolved.inputs[0].1 = DType::Bool,
        Op::Power => resolved.simplify_power()?,
        Op::Clip if input.is_integer() => resolved.limit_bounds(),
        _ if rule == Rule::Comparison => resolved.compare_exactly(operands, features),
        _ => {}
    }
    ensure!(
        !op.row().template(input.kind()).is_empty(),
        InvalidArgument,
        "{name} is not defined for {}{}",
        describe(operands),
        match (op, input) {
            (Op::Subtract, DType::Bool) => "; use logical_xor, or cast to an integer type",
            (Op::Negative, DType::Bool) => "; use logical_not, or cast to an integer type",
            _ => "",
        }
    );
    for (_, dtype) in &resolved.inputs {
        ensure!(
            dtype.is_on(features),
            Unsupported,
            "{name} of {} needs {dtype}, which this device lacks; cast the operands to one narrower type",
            describe(operands)
        );
    }
    Ok(resolved)
}

fn describe(operands: &[Typed]) -> String {
    let words = operands.iter().map(|operand| match operand {
        Typed::Tensor(dtype) => dtype.to_string(),
        Typed::Number(number) => format!("the number {number}"),
    });
    Vec::from_iter(words).join(" and ")
}

fn tensor_types(operands: &[Typed]) -> impl Iterator<Item = DType> {
    operands.iter().filter_map(|operand| if let Typed::Tensor(dtype) = operand { Some(*dtype) } else { None })
}

/// The device may lack it, but only if the tensors' types call for it.
fn common_type(operands: &[Typed], features: Features) -> DType {
    // Promotion is not associative. Starting from the highest kind, int8, uint8 and float16 give float16.
    let highest = tensor_types(operands).max_by_key(|dtype| dtype.kind()).unwrap_or(DType::Bool);
    let tensors = tensor_types(operands).fold(highest, DType::promote);
    let kinds = operands.iter().map(|operand| if let Typed::Number(n) = operand { n.kind() } else { Kind::Bool });
    match (tensors.kind(), kinds.max().unwrap_or(Kind::Bool)) {
        (Kind::Unsigned, Kind::Signed) => tensors,
        (Kind::Float, Kind::Complex) => tensors.promote(DType::C64),
        (own, numbers) if numbers > own => DType::widest(numbers, features),
        _ => tensors,
    }
}

fn input_type(rule: Rule, operands: &[Typed], features: Features) -> DType {
    let common = common_type(&operands[usize::from(rule == Rule::Choice)..], features);
    let widest_float = || DType::widest(Kind::Float, features);
    match rule {
        Rule::Logical => DType::Bool,
        Rule::Numeric if common == DType::Bool => DType::I8,
        Rule::Quotient if common.kind() < Kind::Float => widest_float(),
        Rule::Inexact | Rule::Pair => {
            let least = if rule == Rule::Pair { DType::F32 } else { DType::F16 };
            if common.kind() >= Kind::Float {
                return common.promote(least);
            }
            // Each tensor finds its own float, so int8 and uint8 give float16, though their common type is int16.
            let has_integers = tensor_types(operands).any(DType::is_integer);
            let float =
                if has_integers { tensor_types(operands).fold(least, DType::promote) } else { common.promote(least) };
            if float.is_on(features) { float } else { widest_float() }
        }
        _ => common,
    }
}

impl Resolved {
    /// A small whole exponent of a float becomes an `int32`.
    fn simplify_power(&mut self) -> Result<()> {
        let (Argument::Number(number), dtype) = self.inputs[1] else { return Ok(()) };
        let [exponent, 0.0] = number.parts() else { return Ok(()) };
        ensure!(
            exponent >= 0.0 || dtype.kind() != Kind::Signed,
            InvalidArgument,
            "integers cannot be raised to the negative power {number}; cast them from {dtype} to a float type"
        );
        self.op = match exponent {
            -1.0 if !dtype.is_integer() => Op::Reciprocal,
            0.5 => Op::Sqrt,
            1.0 => Op::Positive,
            2.0 => Op::Square,
            _ => {
                if dtype.kind() == Kind::Float && exponent.fract() == 0.0 && SMALL_EXPONENTS.contains(&exponent) {
                    self.inputs[1] = (Argument::Number(Number::Int(exponent as i128)), DType::I32);
                }
                return Ok(());
            }
        };
        self.inputs.pop();
        Ok(())
    }

    /// A bound that excludes none of the type's values need not be one of them.
    fn limit_bounds(&mut self) {
        let held = self.output.range();
        if let Argument::Number(Number::Int(low)) = &mut self.inputs[1].0 {
            *low = (*low).max(*held.start());
        }
        if let Argument::Number(Number::Int(high)) = &mut self.inputs[2].0 {
            *high = (*high).min(*held.end());
        }
    }

    /// Deals with integers that no type on the device holds together.
    fn compare_exactly(&mut self, operands: &[Typed], features: Features) {
        let common = self.inputs[0].1;
        let (tensor, number, is_number_first) = match *operands {
            [Typed::Tensor(a), Typed::Tensor(b)] if a.is_integer() && b.is_integer() => {
                if !(common.is_integer() && common.is_on(features)) {
                    self.inputs[0].1 = DType::widest(a.kind(), features);
                    self.inputs[1].1 = DType::widest(b.kind(), features);
                }
                return;
            }
            [Typed::Tensor(_), Typed::Number(Number::Int(number))] => (0, number, false),
            [Typed::Number(Number::Int(number)), Typed::Tensor(_)] => (1, number, true),
            _ => return,
        };
        if !common.is_integer() || common.range().contains(&number) {
            return;
        }
        let is_less = (number < 0) == is_number_first;
        let holds = match self.op {
            Op::Less | Op::LessEqual => is_less,
            Op::Greater | Op::GreaterEqual => !is_less,
            other => other == Op::NotEqual,
        };
        // The answer is the same for every element, as is that of a comparison with the type's greatest value.
        self.op = if holds { Op::LessEqual } else { Op::Greater };
        let greatest = Argument::Number(Number::Int(*common.range().end()));
        self.inputs = smallvec![(Argument::Operand(tensor), common), (greatest, common)];
    }
}
