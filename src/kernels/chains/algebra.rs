//! How an operation combines elements of a type, in WGSL and on the host.
//!
//! Elements are lifted to a type of total, combined there, and lowered again. A sum of f16 is made
//! in f32, since it would stall at 2048. Floats are compared as integers, since drivers may fold
//! away tests for NaN and flush tiny floats to zero. A wide sum of 32-bit integers keeps its 64-bit
//! total, which the WGSL holds as two words so that every device has it.

use std::hash::{Hash, Hasher};

use half::f16;

use super::compound::Compound;
use super::infer::Typed;
use super::recipe::Combiner;
use crate::Scalar::{self, F16, F32, F64, I32, I64, U32, U64};
use crate::kernels::number::{self, Bits};

#[derive(Clone, Copy)]
pub(crate) struct Algebra<'a> {
    /// With none the result is the later operand, so that a scan gives the elements themselves.
    pub combiner: Option<&'a Combiner<'a>>,
    pub element: Scalar,
    pub total: Scalar,
    /// If the elements are such, only the device combines them, and the two types mean nothing.
    pub compound: Option<&'a Compound>,
}

/// Gives all that its WGSL depends on, beyond the chain's own types.
impl Hash for Algebra<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.combiner.map(std::mem::discriminant), self.element).hash(state);
    }
}

impl<'a> Algebra<'a> {
    pub fn new(combiner: Option<&'a Combiner<'a>>, element: Scalar) -> Self {
        let total = match (combiner, element) {
            (Some(Combiner::Sum | Combiner::WideSum), F16) => F32,
            (Some(Combiner::WideSum), I32) => I64,
            (Some(Combiner::WideSum), U32) => U64,
            (Some(Combiner::Min | Combiner::Max), F16 | F32) => I32,
            (Some(Combiner::Min | Combiner::Max), F64) => I64,
            _ => element,
        };
        Self { combiner, element, total, compound: None }
    }

    /// For the elements of a chain.
    pub fn of(combiner: Option<&'a Combiner<'a>>, typed: &'a Typed) -> Self {
        match &typed.compound {
            Some(compound) => Self { combiner, element: U32, total: U32, compound: Some(compound) },
            None => Self::new(combiner, typed.result),
        }
    }

    pub fn is_counting(&self) -> bool {
        self.combiner.is_none()
    }

    pub fn result_bytes(&self) -> u32 {
        self.compound.map_or(self.result().size(), |compound| compound.size)
    }

    pub fn is_custom(&self) -> bool {
        matches!(self.combiner, Some(Combiner::Custom(_)))
    }

    pub fn is_widened(&self) -> bool {
        matches!((self.element, self.total), (I32, I64) | (U32, U64))
    }

    /// The type of the results, and of an initial value.
    pub fn result(&self) -> Scalar {
        if self.is_widened() { self.total } else { self.element }
    }

    /// The element type's infinity, if floats are lifted to integers.
    fn ordered_infinity(&self) -> Option<u64> {
        number::infinity(self.element).filter(|_| matches!(self.total, I32 | I64))
    }

    /// For a minimum or a maximum, the total that it always picks and the one that it never picks.
    fn absorbing_and_identity(&self) -> [Bits; 2] {
        let [lowest, highest] = number::extremes(self.total);
        if matches!(self.combiner, Some(Combiner::Min)) { [lowest, highest] } else { [highest, lowest] }
    }

    /// The total of no elements, for a built-in operation.
    pub fn identity(&self) -> Bits {
        match (self.combiner, self.total) {
            (Some(Combiner::Min | Combiner::Max), _) => self.absorbing_and_identity()[1],
            (Some(Combiner::Sum | Combiner::WideSum), F32) => Bits::of(-0.0_f32),
            (Some(Combiner::Sum | Combiner::WideSum), F64) => Bits::of(-0.0_f64),
            _ => Bits::default(),
        }
    }

    pub fn lift(&self, value: Bits) -> Bits {
        let bits = number::at_top(value, self.element);
        match self.ordered_infinity() {
            Some(infinity) if bits << 1 > infinity << 1 => self.absorbing_and_identity()[0],
            Some(_) => number::from_top(flip(bits), self.total),
            None => match (self.element, self.total) {
                (F16, F32) => Bits::of(value.get::<f16>().to_f32()),
                (I32, I64) => Bits::of(i64::from(value.get::<i32>())),
                (U32, U64) => Bits::of(u64::from(value.get::<u32>())),
                _ => value,
            },
        }
    }

    pub fn lift_initial(&self, value: Bits) -> Bits {
        if self.is_widened() { value } else { self.lift(value) }
    }

    pub fn lower(&self, total: Bits) -> Bits {
        match self.ordered_infinity() {
            Some(_) => number::from_top(flip(number::at_top(total, self.total)), self.element),
            None if self.total != self.result() => Bits::of(f16::from_f32(total.get())),
            None => total,
        }
    }

    /// Combines two totals on the host.
    pub fn combine(&self, a: Bits, b: Bits) -> Bits {
        let rank = |total: &Bits| number::rank(*total, self.total);
        match (self.combiner, self.total) {
            (None, _) => b,
            (Some(Combiner::Custom(expression)), _) => expression.call(a, b),
            (Some(Combiner::Min), _) => std::cmp::min_by_key(a, b, rank),
            (Some(Combiner::Max), _) => std::cmp::max_by_key(a, b, rank),
            (Some(Combiner::Sum | Combiner::WideSum), total) => match total {
                F32 => Bits::of(a.get::<f32>() + b.get::<f32>()),
                F64 => Bits::of(a.get::<f64>() + b.get::<f64>()),
                I64 | U64 => Bits::of(a.get::<u64>().wrapping_add(b.get())),
                _ => Bits::of(a.get::<u32>().wrapping_add(b.get())),
            },
        }
    }

    /// The same in WGSL.
    pub fn source(&self) -> String {
        match self.compound {
            Some(compound) => compound.source(self.combiner),
            None if self.is_widened() => include_str!("wgsl/wide_sum.wgsl").into(),
            None => self.number_source(""),
        }
    }

    /// The names that it declares end in `suffix`.
    pub fn number_source(&self, suffix: &str) -> String {
        let combination = match self.combiner {
            None => "b",
            Some(Combiner::Sum | Combiner::WideSum) => "a + b",
            Some(Combiner::Min) => "min(a, b)",
            Some(Combiner::Max) => "max(a, b)",
            Some(Combiner::Custom(_)) => "emc_custom(a, b)",
        };
        let Self { element, total, .. } = self;
        let (identity, has_identity) = (self.literal(self.identity()), !self.is_custom());
        let (lift, lower) = self.ordered_infinity().map_or_else(
            || (format!("return {total}(value);"), format!("return {element}(total);")),
            |infinity| self.ordering_source(infinity),
        );
        format!(
            "alias emc_Total{suffix} = {total};
const EMC_HAS_IDENTITY{suffix} = {has_identity};
const EMC_IDENTITY{suffix}: {total} = {identity};
fn emc_combine{suffix}(a: {total}, b: {total}) -> {total} {{ return {combination}; }}
fn emc_lift{suffix}(value: {element}) -> {total} {{ {lift} }}
fn emc_lower{suffix}(total: {total}) -> {element} {{ {lower} }}
"
        )
    }

    fn ordering_source(&self, infinity: u64) -> (String, String) {
        let (magnitude, nan) =
            (self.literal(number::extremes(self.total)[1]), self.literal(self.absorbing_and_identity()[0]));
        let infinity = self.literal(number::from_top(infinity, self.total));
        let flip = |bits: &str| format!("select({bits}, {bits} ^ {magnitude}, {bits} < 0)");
        let (packed, unpacked) = match self.element {
            F16 => ("vec2<f16>(0.0, value)", format!("bitcast<vec2<f16>>({}).y", flip("total"))),
            other => ("value", format!("bitcast<{other}>({})", flip("total"))),
        };
        let lifted = format!("select({}, {nan}, (bits & {magnitude}) > {infinity})", flip("bits"));
        (format!("let bits = bitcast<{}>({packed}); return {lifted};", self.total), format!("return {unpacked};"))
    }

    /// A total in WGSL. Of floats only the zeros are needed.
    fn literal(&self, total: Bits) -> String {
        match (self.total, number::at_top(total, self.total)) {
            // The digits of the lowest value, without its sign, would overflow.
            (I64, 0x8000_0000_0000_0000) => format!("i64({} - 1)", i64::MIN + 1),
            (I64, _) => format!("{}li", total.get::<i64>()),
            (U64, bits) => format!("{bits}lu"),
            (I32, _) => format!("i32({})", total.get::<i32>()),
            (U32, _) => format!("{}u", total.get::<u32>()),
            (_, bits) => if bits == 0 { "0.0" } else { "-0.0" }.into(),
        }
    }
}

/// Makes a float's bits order as a signed integer, or undoes that.
fn flip(bits: u64) -> u64 {
    if bits.cast_signed() < 0 { bits ^ (u64::MAX >> 1) } else { bits }
}
