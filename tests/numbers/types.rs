//! WGSL's scalar types, and their values as bits.

use emcompute::Device;
use half::f16;

use crate::common::Random;

/// Each holds its width in bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Bool,
    Float(u32),
    Signed(u32),
    Unsigned(u32),
}

pub use Type::{Bool, Float, Signed, Unsigned};

pub const FLOATS: [Type; 3] = [Float(16), Float(32), Float(64)];
pub const INTEGERS: [Type; 6] = [Signed(16), Unsigned(16), Signed(32), Unsigned(32), Signed(64), Unsigned(64)];

impl Type {
    pub fn name(self) -> String {
        match self {
            Bool => "bool".into(),
            Float(width) => format!("f{width}"),
            Signed(width) => format!("i{width}"),
            Unsigned(width) => format!("u{width}"),
        }
    }

    pub fn width(self) -> u32 {
        match self {
            Bool => 1,
            Float(width) | Signed(width) | Unsigned(width) => width,
        }
    }

    pub fn is_on(self, device: &Device) -> bool {
        let features = device.info().features;
        match (self, self.width()) {
            (_, 16) => features.f16,
            // Its bits are read as an integer.
            (Float(_), 64) => features.f64 && features.i64,
            (_, 64) => features.i64,
            _ => true,
        }
    }

    /// The bits of an integer once it has wrapped round.
    pub fn of_integer(self, number: i128) -> u64 {
        number as u64 & (u64::MAX >> (64 - self.width()))
    }

    pub fn integer(self, bits: u64) -> i128 {
        let unused = 128 - self.width();
        if matches!(self, Signed(_)) { i128::from(bits) << unused >> unused } else { bits.into() }
    }

    /// The least and the greatest integer.
    pub fn range(self) -> (i128, i128) {
        let count = 1 << self.width();
        if matches!(self, Signed(_)) { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    /// The bits of the nearest float.
    pub fn of_float(self, number: f64) -> u64 {
        match self.width() {
            16 => f16::from_f64(number).to_bits().into(),
            32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        }
    }

    pub fn float(self, bits: u64) -> f64 {
        match self.width() {
            16 => f16::from_bits(bits as u16).into(),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub fn rounded(self, number: f64) -> f64 {
        self.float(self.of_float(number))
    }

    pub fn least_normal(self) -> f64 {
        match self.width() {
            16 => f16::MIN_POSITIVE.into(),
            32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        }
    }

    pub fn greatest_finite(self) -> f64 {
        self.float(self.of_float(f64::INFINITY) - 1)
    }

    pub fn show(self, bits: u64) -> String {
        if matches!(self, Float(_)) { format!("{:e}", self.float(bits)) } else { self.integer(bits).to_string() }
    }

    pub fn random(self, random: &mut Random) -> u64 {
        self.of_integer(i128::from(random.word()) << 32 | i128::from(random.word()))
    }

    /// Values at which operations change their behaviour, with both signs.
    pub fn edges(self) -> Vec<u64> {
        let Float(_) = self else {
            let (width, (least, greatest)) = (i128::from(self.width()), self.range());
            let small =
                [0, 1, 2, 3, 7, width - 1, width, width + 1, 255, 0x5a5a, (1 << 24) + 1, 4_000_000_000, 1 << 40];
            let numbers = small.into_iter().chain([least, greatest, greatest / 2, greatest / 2 + 1]);
            return numbers.flat_map(|number| [number, -number]).map(|number| self.of_integer(number)).collect();
        };
        let small = [0.0, 1e-30, 1e-7, 1e-3, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 10.0, 88.5, 89.2, 127.0, 1e4];
        let large = [1e6, 8_388_609.0, 20_000_000.25, 1e9, 2_147_483_648.0, 4_000_000_000.75, 1e19, 1e30, 1e300];
        let limits = [self.least_normal() / 4.0, self.least_normal(), self.greatest_finite(), f64::INFINITY, f64::NAN];
        let numbers = small.into_iter().chain(large).chain(limits).chain([std::f64::consts::FRAC_PI_2]);
        let neighbours = [self.of_float(0.5) - 1, self.of_float(1.0) - 1, self.of_float(1.0) + 1];
        let bits = numbers.map(|number| self.of_float(number)).chain(neighbours);
        bits.flat_map(|bits| [bits, bits ^ 1 << (self.width() - 1)]).collect()
    }
}
