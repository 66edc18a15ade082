//! How a reduction combines elements.

use crate::kernels::constant::{Constant, Number};
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::operations::Op;

/// Each may take its elements in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub(crate) enum Reducer {
    Sum,
    Product,
    Min,
    Max,
    /// Searches for the first lowest element, or the first NaN. It gives that element, and finds its index.
    ArgMin,
    ArgMax,
}

impl Reducer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Product => "prod",
            Self::Min => "min",
            Self::Max => "max",
            Self::ArgMin => "argmin",
            Self::ArgMax => "argmax",
        }
    }

    pub fn is_search(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }

    /// Whether taking an element twice changes the result.
    pub fn counts_repeats(self) -> bool {
        matches!(self, Self::Sum | Self::Product)
    }

    /// The value that changes no result.
    pub fn identity(self, dtype: DType) -> Constant {
        let number = match self {
            Self::Sum => Number::Int(0),
            Self::Product => Number::Int(1),
            Self::Max | Self::ArgMax => Number::extremes(dtype)[0],
            Self::Min | Self::ArgMin => Number::extremes(dtype)[1],
        };
        number.to_constant(dtype).expect("each type holds its own extremes")
    }

    /// The WGSL type of a running result.
    pub(super) fn state(self, dtype: DType) -> String {
        if self.is_search() { format!("emc_Found_{dtype}") } else { dtype.wgsl().into() }
    }

    /// The name of the function that combines two running results, and the declarations that it needs.
    pub(super) fn combiner(self, dtype: DType) -> (String, Vec<String>) {
        let (name, state, ty) = (format!("emc_{}_of_{dtype}", self.name()), self.state(dtype), dtype.wgsl());
        let apply = |op: Op, output, arguments: &[&str]| op.wgsl(&[dtype; 2][..arguments.len()], output, arguments);
        let head = format!("fn {name}(a: {state}, b: {state}) -> {state}");
        let op = match self {
            Self::Sum => Op::Add,
            Self::Product => Op::Multiply,
            Self::Min => Op::Minimum,
            Self::Max => Op::Maximum,
            Self::ArgMin => Op::Less,
            Self::ArgMax => Op::Greater,
        };
        if !self.is_search() {
            return (name, vec![format!("{head} {{ return {}; }}\n", apply(op, dtype, &["a", "b"]))]);
        }
        let is_nan =
            |value| if dtype.kind() < Kind::Float { "false".into() } else { apply(Op::IsNan, DType::Bool, &[value]) };
        let (is_better, a_is_nan, b_is_nan) = (apply(op, DType::Bool, &["a", "b"]), is_nan("a"), is_nan("b"));
        let functions = format!(
            "fn {name}_prefers(a: {ty}, b: {ty}) -> bool {{ return ({is_better}) | (({a_is_nan}) & !({b_is_nan})); }}
{head} {{
    let takes = {name}_prefers(b.value, a.value) | (!{name}_prefers(a.value, b.value) & (b.index < a.index));
    return {state}(select(a.value, b.value, takes), select(a.index, b.index, takes));
}}
"
        );
        (name, vec![format!("struct {state} {{ value: {ty}, index: u32 }}\n"), functions])
    }
}
