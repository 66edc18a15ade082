//! Numbers from the host, and their bits as elements of a tensor.

use std::fmt;

use half::f16;

use super::dtype::{DType, Kind};
use crate::error::{Result, ensure};

/// A number with no type of its own, like one of Python's. Beside a tensor it takes that tensor's type, unless it is
/// of a higher kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i128),
    /// A real number.
    Float(f64),
    /// The real and the imaginary part.
    Complex(f64, f64),
}

macro_rules! number_from {
    ($variant:ident: $($rust:ty),+) => {$(
        impl From<$rust> for Number {
            fn from(value: $rust) -> Self {
                Self::$variant(value as _)
            }
        }
    )+};
}
number_from!(Bool: bool);
number_from!(Int: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);
number_from!(Float: f32, f64);

/// One element, in the first bytes of some words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Constant {
    pub dtype: DType,
    pub words: [u32; 4],
}

impl Constant {
    pub fn of_u32(value: u32) -> Self {
        Self { dtype: DType::U32, words: [value, 0, 0, 0] }
    }
}

impl Number {
    /// The lowest and the highest value of a type.
    pub(crate) fn extremes(dtype: DType) -> [Self; 2] {
        let infinities = [f64::NEG_INFINITY, f64::INFINITY];
        match dtype.kind() {
            Kind::Bool | Kind::Unsigned | Kind::Signed => [*dtype.range().start(), *dtype.range().end()].map(Self::Int),
            Kind::Float => infinities.map(Self::Float),
            Kind::Complex => infinities.map(|part| Self::Complex(part, part)),
        }
    }

    /// An integer counts as signed.
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Signed,
            Self::Float(_) => Kind::Float,
            Self::Complex(..) => Kind::Complex,
        }
    }

    pub(crate) fn parts(self) -> [f64; 2] {
        match self {
            Self::Bool(value) => [value.into(), 0.0],
            Self::Int(value) => [value as f64, 0.0],
            Self::Float(value) => [value, 0.0],
            Self::Complex(real, imaginary) => [real, imaginary],
        }
    }

    /// Converts it as NumPy does in an assignment: a fraction is dropped, but an integer that does not fit is refused.
    pub(crate) fn to_constant(self, dtype: DType) -> Result<Constant> {
        let [real, imaginary] = self.parts();
        let keeps_parts = self.kind() != Kind::Complex || matches!(dtype.kind(), Kind::Complex | Kind::Bool);
        ensure!(keeps_parts, InvalidArgument, "the complex number {self} cannot be converted to {dtype}");
        let bits: u128 = match dtype {
            DType::Bool => (real != 0.0 || imaginary != 0.0).into(),
            DType::F16 => f16::from_f64(real).to_bits().into(),
            DType::F32 | DType::C64 => {
                u128::from((real as f32).to_bits()) | u128::from((imaginary as f32).to_bits()) << 32
            }
            DType::F64 | DType::C128 => u128::from(real.to_bits()) | u128::from(imaginary.to_bits()) << 64,
            _ => {
                let whole = if let Self::Int(whole) = self { whole } else { real as i128 };
                ensure!(
                    dtype.range().contains(&whole) && !real.is_nan(),
                    Layout,
                    "the number {self} is out of bounds for {dtype}"
                );
                (whole & ((1 << (8 * dtype.size())) - 1)).cast_unsigned()
            }
        };
        Ok(Constant { dtype, words: [0, 32, 64, 96].map(|shift| (bits >> shift) as u32) })
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(formatter, "{value}"),
            Self::Int(value) => write!(formatter, "{value}"),
            Self::Float(value) => write!(formatter, "{value:?}"),
            Self::Complex(real, imaginary) => write!(formatter, "({real:?}{imaginary:+?}j)"),
        }
    }
}
