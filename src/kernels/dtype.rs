//! The types of a tensor's elements, and NumPy's rules for mixing them.

use std::fmt;
use std::ops::RangeInclusive;

use crate::Features;
use crate::error::{Result, ensure};

/// The type of a tensor's elements. Each is stored as it is on the host.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    /// One byte, which is 0 or 1.
    Bool = 1,
    /// `int8_t`.
    I8 = 2,
    /// `uint8_t`.
    U8 = 3,
    /// `int16_t`.
    I16 = 4,
    /// `uint16_t`.
    U16 = 5,
    /// `int32_t`.
    I32 = 6,
    /// `uint32_t`.
    U32 = 7,
    /// `int64_t`, on a device with the feature `i64`.
    I64 = 8,
    /// `uint64_t`, on a device with the feature `i64`.
    U64 = 9,
    /// A 16-bit float, on every device.
    F16 = 10,
    /// `float`.
    F32 = 11,
    /// `double`, on a device with the feature `f64`.
    F64 = 12,
    /// Two `float`, the real part first.
    C64 = 13,
    /// Two `double`, on a device with the feature `f64`.
    C128 = 14,
}

/// A family of types. A value may be assigned to a later one without a change of meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
    Complex,
}

use DType::{Bool, C64, C128, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

impl DType {
    /// In the order in which promotion tries them.
    pub(crate) const ALL: [Self; 14] = [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, C64, C128];

    const fn facts(self) -> (&'static str, Kind, usize, &'static str) {
        match self {
            Bool => ("bool", Kind::Bool, 1, "bool"),
            I8 => ("int8", Kind::Signed, 1, "i32"),
            U8 => ("uint8", Kind::Unsigned, 1, "u32"),
            I16 => ("int16", Kind::Signed, 2, "i32"),
            U16 => ("uint16", Kind::Unsigned, 2, "u32"),
            I32 => ("int32", Kind::Signed, 4, "i32"),
            U32 => ("uint32", Kind::Unsigned, 4, "u32"),
            I64 => ("int64", Kind::Signed, 8, "i64"),
            U64 => ("uint64", Kind::Unsigned, 8, "u64"),
            F16 => ("float16", Kind::Float, 2, "f32"),
            F32 => ("float32", Kind::Float, 4, "f32"),
            F64 => ("float64", Kind::Float, 8, "f64"),
            C64 => ("complex64", Kind::Complex, 8, "vec2<f32>"),
            C128 => ("complex128", Kind::Complex, 16, "vec2<f64>"),
        }
    }

    /// NumPy's name for it.
    pub const fn name(self) -> &'static str {
        self.facts().0
    }

    pub(crate) const fn kind(self) -> Kind {
        self.facts().1
    }

    /// The bytes in one element.
    pub const fn size(self) -> usize {
        self.facts().2
    }

    /// The WGSL type that a kernel holds it in. A narrow type's values are kept within its own range and precision.
    pub(crate) const fn wgsl(self) -> &'static str {
        self.facts().3
    }

    /// Whether several elements share a 32-bit word.
    pub(crate) const fn is_narrow(self) -> bool {
        self.size() < 4
    }

    /// The type of at least 32 bits that holds its values. A bool is 0 or 1 there.
    pub(crate) fn widened(self) -> Self {
        match self {
            Bool | U8 | U16 => U32,
            I8 | I16 => I32,
            F16 => F32,
            other => other,
        }
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// The values of an integer type or of bool.
    pub(crate) fn range(self) -> RangeInclusive<i128> {
        let span = if self == Bool { 2 } else { 1_i128 << (8 * self.size()) };
        if self.kind() == Kind::Signed { -span / 2..=span / 2 - 1 } else { 0..=span - 1 }
    }

    /// The type of a complex number's parts. Any other type is its own.
    pub(crate) fn real(self) -> Self {
        match self {
            C64 => F32,
            C128 => F64,
            other => other,
        }
    }

    /// Whether NumPy calls the cast to `other` safe.
    pub(crate) fn casts_safely_to(self, other: Self) -> bool {
        let (own, room) = (self.real().size(), other.real().size());
        match (self.kind(), other.kind()) {
            (from, to) if from > to => false,
            (Kind::Bool, _) => true,
            (Kind::Unsigned, Kind::Signed) => own < room,
            (Kind::Unsigned | Kind::Signed, Kind::Float | Kind::Complex) => own < room || room == 8,
            _ => own <= room,
        }
    }

    /// The type in which NumPy combines elements of the two.
    #[must_use]
    pub fn promote(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        let holds_both = |&wider: &Self| self.casts_safely_to(wider) && other.casts_safely_to(wider);
        Self::ALL.into_iter().find(holds_both).expect("complex128 takes every type")
    }

    /// The widest type of a kind that a device has, which is its default.
    pub(crate) fn widest(kind: Kind, features: Features) -> Self {
        let is_candidate = |dtype: &Self| dtype.kind() == kind && dtype.is_on(features);
        Self::ALL.into_iter().rfind(is_candidate).expect("every device has a type of each kind")
    }

    /// Whether a device with these features has it.
    pub fn is_on(self, features: Features) -> bool {
        match self {
            I64 | U64 => features.i64,
            F64 | C128 => features.f64,
            _ => true,
        }
    }

    pub(crate) fn check_on(self, features: Features) -> Result<()> {
        ensure!(self.is_on(features), Unsupported, "this device has no {self}; cast the operands to a narrower type");
        Ok(())
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A Rust type that tensors can be made from and read as. A complex number is an array of two.
pub trait Element: bytemuck::Pod {
    /// The tensor's type.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),+) => {$(
        impl Element for $rust {
            const DTYPE: DType = $dtype;
        }
    )+};
}
elements!(i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64);
elements!(half::f16 => F16, f32 => F32, f64 => F64, [f32; 2] => C64, [f64; 2] => C128);
