//! The types of number that chains work on.

use bytemuck::Pod;
use half::f16;

use crate::error::{Result, ensure};
use crate::{Features, Scalar};

/// A type of number that a chain can read or produce.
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

pub(crate) fn name(ty: Scalar) -> &'static str {
    match ty {
        Scalar::F16 => "f16",
        Scalar::F32 => "f32",
        Scalar::F64 => "f64",
        Scalar::I16 => "i16",
        Scalar::U16 => "u16",
        Scalar::I32 => "i32",
        Scalar::U32 => "u32",
        Scalar::I64 => "i64",
        Scalar::U64 => "u64",
    }
}

pub(crate) fn named(text: &str) -> Option<Scalar> {
    TYPES.into_iter().find(|&ty| name(ty) == text)
}

pub(crate) fn bytes_of(count: u32, ty: Scalar) -> u64 {
    u64::from(count) * u64::from(ty.size())
}

pub(crate) fn check_device_has(features: Features, ty: Scalar) -> Result<()> {
    let has = match ty {
        Scalar::F16 => features.f16,
        Scalar::F64 => features.f64,
        Scalar::I64 | Scalar::U64 => features.i64,
        _ => true,
    };
    let name = name(ty);
    ensure!(has, Unsupported, "the chain uses {name}, which this device lacks or its speed setting leaves out");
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
    matches!(ty, Scalar::F16 | Scalar::F32 | Scalar::F64).then(|| at_top(extremes(ty)[1], ty))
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
