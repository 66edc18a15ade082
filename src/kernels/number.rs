//! The types of number that chains work on.

use bytemuck::{NoUninit, Pod};
use half::f16;

use super::dtype::{DType, Kind};
use crate::error::{Result, ensure};
use crate::{Features, Scalar};

/// A type of number that a chain's steps can work on.
pub trait Element: Pod + Send + Sync {
    /// Its WGSL type.
    const TYPE: Scalar;
}

macro_rules! elements {
    ($($rust:ty => $wgsl:ident),+) => {$(
        impl Element for $rust {
            const TYPE: Scalar = Scalar::$wgsl;
        }
    )+};
}
elements!(f16 => F16, f32 => F32, f64 => F64, i32 => I32, u32 => U32, i64 => I64, u64 => U64);

/// A type that a chain can read from memory, or write there: an [`Element`], a bool, or an integer of 8 or 16 bits.
///
/// Steps see a narrow integer as an `i32` or a `u32`, and a result wraps when it is stored as one.
pub trait Storable: NoUninit + Send + Sync {
    /// Its type in memory.
    const DTYPE: DType;
}

impl<T: Element> Storable for T {
    const DTYPE: DType = stored_as(T::TYPE);
}

macro_rules! narrow {
    ($($rust:ty => $dtype:ident),+) => {$(
        impl Storable for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )+};
}
narrow!(bool => Bool, i8 => I8, u8 => U8, i16 => I16, u16 => U16);

pub(crate) const fn stored_as(ty: Scalar) -> DType {
    match ty {
        Scalar::F16 => DType::F16,
        Scalar::F32 => DType::F32,
        Scalar::F64 => DType::F64,
        Scalar::I16 => DType::I16,
        Scalar::U16 => DType::U16,
        Scalar::I32 => DType::I32,
        Scalar::U32 => DType::U32,
        Scalar::I64 => DType::I64,
        Scalar::U64 => DType::U64,
    }
}

/// The type of number that kernels hold an element as. A bool is 0 or 1.
pub(crate) fn held_as(dtype: DType) -> Scalar {
    match dtype {
        DType::Bool | DType::U8 | DType::U16 | DType::U32 => Scalar::U32,
        DType::I8 | DType::I16 | DType::I32 => Scalar::I32,
        DType::I64 => Scalar::I64,
        DType::U64 => Scalar::U64,
        DType::F16 => Scalar::F16,
        DType::F32 | DType::C64 => Scalar::F32,
        DType::F64 | DType::C128 => Scalar::F64,
    }
}

/// The WGSL type that steps see an element as.
pub(crate) fn seen_as(dtype: DType) -> &'static str {
    if dtype == DType::Bool { "bool" } else { held_as(dtype).name() }
}

/// What messages call a type in memory.
pub(crate) fn stored_name(dtype: DType) -> &'static str {
    match dtype {
        DType::I8 => "i8",
        DType::U8 => "u8",
        DType::I16 => "i16",
        DType::U16 => "u16",
        DType::C64 | DType::C128 => dtype.name(),
        _ => seen_as(dtype),
    }
}

pub(crate) fn check_is_real(dtype: DType, name: &str) -> Result<()> {
    let is_real = dtype.kind() != Kind::Complex;
    ensure!(is_real, Layout, "`{name}` is {dtype}, but a chain takes no complex numbers; give it their two parts");
    Ok(())
}

/// An element in memory as kernels hold it.
pub(crate) fn widened(bytes: &[u8], dtype: DType) -> Bits {
    let bits = Bits::from_bytes(bytes);
    match dtype {
        DType::Bool => Bits::of(u32::from(bytes[0] != 0)),
        DType::I8 => Bits::of(i32::from(bits.get::<i8>())),
        DType::I16 => Bits::of(i32::from(bits.get::<i16>())),
        _ => bits,
    }
}

/// One number of a type that is known from elsewhere, in its first bytes.
#[repr(C, align(8))]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bits(pub [u8; 8]);

impl Bits {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut bits = Self::default();
        bits.0[..bytes.len()].copy_from_slice(bytes);
        bits
    }

    pub fn of<T: Pod>(value: T) -> Self {
        Self::from_bytes(bytemuck::bytes_of(&value))
    }

    pub fn get<T: Pod>(self) -> T {
        bytemuck::pod_read_unaligned(&self.0[..size_of::<T>()])
    }

    pub fn bytes(&self, ty: Scalar) -> &[u8] {
        &self.0[..ty.size() as usize]
    }
}

pub(crate) const TYPES: [Scalar; 7] =
    [Scalar::F16, Scalar::F32, Scalar::F64, Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64];

pub(crate) fn named(text: &str) -> Option<Scalar> {
    TYPES.into_iter().find(|ty| ty.name() == text)
}

pub(crate) fn check_device_has(features: Features, ty: Scalar) -> Result<()> {
    let has = match ty {
        Scalar::F16 => features.f16,
        Scalar::F64 => features.f64,
        Scalar::I64 | Scalar::U64 => features.i64,
        _ => true,
    };
    ensure!(has, Unsupported, "the chain uses {ty}, which this device lacks or its speed setting leaves out");
    Ok(())
}

/// The lowest and the highest value.
pub(crate) fn extremes(ty: Scalar) -> [Bits; 2] {
    match ty {
        Scalar::F16 => [f16::NEG_INFINITY, f16::INFINITY].map(Bits::of),
        Scalar::F32 => [f32::NEG_INFINITY, f32::INFINITY].map(Bits::of),
        Scalar::F64 => [f64::NEG_INFINITY, f64::INFINITY].map(Bits::of),
        Scalar::I32 => [i32::MIN, i32::MAX].map(Bits::of),
        Scalar::I64 => [i64::MIN, i64::MAX].map(Bits::of),
        _ => [0, u64::MAX].map(Bits::of),
    }
}

/// The bits of a float type's infinity, at the top of a `u64`.
pub(crate) fn infinity(ty: Scalar) -> Option<u64> {
    ty.is_float().then(|| at_top(extremes(ty)[1], ty))
}

/// A value's bits at the top of a `u64`, so that every type has its sign in the same place.
pub(crate) fn at_top(value: Bits, ty: Scalar) -> u64 {
    match ty.size() {
        2 => u64::from(value.get::<u16>()) << 48,
        4 => u64::from(value.get::<u32>()) << 32,
        _ => value.get(),
    }
}

pub(crate) fn from_top(bits: u64, ty: Scalar) -> Bits {
    match ty.size() {
        2 => Bits::of((bits >> 48) as u16),
        4 => Bits::of((bits >> 32) as u32),
        _ => Bits::of(bits),
    }
}

/// The low bits of an integer, as a number of an integer type.
pub(crate) fn wrapped(value: i64, ty: Scalar) -> Bits {
    from_top(value.cast_unsigned() << (64 - 8 * ty.size()), ty)
}

/// An integer that orders as NumPy orders the values: both zeros are equal, and every NaN is last.
pub(crate) fn rank(value: Bits, ty: Scalar) -> u64 {
    const SIGN: u64 = 1 << 63;
    let bits = at_top(value, ty);
    match (infinity(ty), bits & !SIGN) {
        (Some(infinity), magnitude) if magnitude > infinity => u64::MAX,
        (Some(_), magnitude) if bits >= SIGN => SIGN - magnitude,
        _ if matches!(ty, Scalar::U32 | Scalar::U64) => bits,
        _ => bits ^ SIGN,
    }
}
