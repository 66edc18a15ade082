//! Reference functions in double-double arithmetic, which has about 106 bits. Arguments and results are finite.

use std::f64::consts;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The first 1,280 bits of 1 / (2 pi).
const TURNS_PER_RADIAN: &str = "\
    28be60db9391054a7f09d5f47d4d377036d8a5664f10e4107f9458eaf7aef1586dc91b8e909374b8\
    01924bba827464873f877ac72c4a69cfba208d7d4baed1213a671c09ad17df904e64758e60d4ce7d\
    272117e2ef7e4a0ec7fe25fff7816603fbcbc462d6829b47db4d9fb3c9f2c26dd3d18fd9a797fa8b\
    5d49eeb1faf97c5ecf41ce7de294a4ba9afed7ec47e357421580cc11bf1edaeafc33ef0826bd0d87";

pub const PI: Precise = Precise(consts::PI, 1.224_646_799_147_353_2e-16);
pub const LN_2: Precise = Precise(consts::LN_2, 2.319_046_813_846_299_6e-17);

/// The nearest `f64` and the rest.
#[derive(Clone, Copy)]
pub struct Precise(pub f64, pub f64);

impl From<f64> for Precise {
    fn from(x: f64) -> Self {
        Self(x, 0.0)
    }
}

fn exact_sum(a: f64, b: f64) -> Precise {
    let sum = a + b;
    let part = sum - a;
    Precise(sum, (a - (sum - part)) + (b - part))
}

impl<T: Into<Self>> Add<T> for Precise {
    type Output = Self;
    fn add(self, other: T) -> Self {
        let other = other.into();
        let (high, low) = (exact_sum(self.0, other.0), exact_sum(self.1, other.1));
        let sum = exact_sum(high.0, high.1 + low.0);
        exact_sum(sum.0, sum.1 + low.1)
    }
}

impl Neg for Precise {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl<T: Into<Self>> Sub<T> for Precise {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl<T: Into<Self>> Mul<T> for Precise {
    type Output = Self;
    fn mul(self, other: T) -> Self {
        let other = other.into();
        let product = self.0 * other.0;
        exact_sum(product, self.0.mul_add(other.0, -product) + (self.0 * other.1 + self.1 * other.0))
    }
}

impl<T: Into<Self>> Div<T> for Precise {
    type Output = Self;
    fn div(self, other: T) -> Self {
        let other = other.into();
        let quotient = self.0 / other.0;
        exact_sum(quotient, (self - other * quotient).0 / other.0)
    }
}

impl Precise {
    /// Times a power of two.
    pub fn scaled(self, exponent: i32) -> Self {
        let scale = |x: f64| x * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
        Self(scale(self.0), scale(self.1))
    }

    pub fn exponent(self) -> i32 {
        self.0.abs().log2().round() as i32
    }

    pub fn abs(self) -> Self {
        self * self.0.signum()
    }

    pub fn sqrt(self) -> Self {
        let root = self.0.sqrt();
        if root == 0.0 { self } else { (self / root + root) * 0.5 }
    }

    /// The sum of a first term and of `count` more, each of which is a multiple of the last.
    fn series(self, count: u32, ratio: impl Fn(f64) -> Self) -> Self {
        (1..=count).rev().fold(self, |sum, n| sum * ratio(n.into()) + self)
    }

    /// e^self * 2^shift.
    pub fn shifted_exp(self, shift: i32) -> Self {
        let n = (self.0 / LN_2.0).round();
        ((self - LN_2 * n).exp_m1() + 1.0).scaled(n as i32 + shift)
    }

    pub fn exp(self) -> Self {
        self.shifted_exp(0)
    }

    pub fn exp_m1(self) -> Self {
        if self.0.abs() < 0.5 { self.series(22, |n| self / (n + 1.0)) } else { self.exp() - 1.0 }
    }

    pub fn ln(self) -> Self {
        (self.scaled(-self.exponent()) - 1.0).ln_1p() + LN_2 * f64::from(self.exponent())
    }

    /// One step of Newton's method doubles the bits of the system's result.
    pub fn ln_1p(self) -> Self {
        let guess = Self::from(self.0.ln_1p());
        if self.0.abs() < 0.5 { guess + (self - guess.exp_m1()) / (self + 1.0) } else { (self + 1.0).ln() }
    }

    /// The angle of the point (x, self).
    pub fn atan2(self, x: Self) -> Self {
        let guess = self.0.atan2(x.0);
        let [y, x] = [self, x].map(|side| side.scaled(-Self::from(self.0.abs().max(x.0.abs())).exponent()));
        let (sin, cos) = sin_cos(guess);
        (y * cos - x * sin) / (x * cos + y * sin) + guess
    }

    pub fn erf(self) -> Self {
        if self.0.abs() > 3.0 {
            return (-self.abs().erfc() + 1.0) * self.0.signum();
        }
        self.series(70, |n| self * self / (n + 0.5)) * (-self * self).exp() * 2.0 / PI.sqrt()
    }

    /// Laplace's continued fraction, where that converges quickly.
    pub fn erfc(self) -> Self {
        match self.0 {
            28.0.. => 0.0.into(),
            x if x > 3.0 => {
                let fraction = (1..70).rev().fold(self, |rest, n| Self::from(0.5 * f64::from(n)) / rest + self);
                ((-self * self).shifted_exp(200) / fraction / PI.sqrt()).scaled(-200)
            }
            _ => -self.erf() + 1.0,
        }
    }
}

pub fn sin_cos(x: f64) -> (Precise, Precise) {
    let (quarters, r) = if x.abs() < 0.75 { (0, x.abs().into()) } else { reduced(x.abs()) };
    let sin = r.series(12, |n| -r * r / (2.0 * n * (2.0 * n + 1.0)));
    let cos = (-sin * sin + 1.0).sqrt();
    let (sin, cos) = [(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][quarters];
    (sin * x.signum(), cos)
}

/// So many quarter turns and a rest. Each bit of x adds a 128-bit fraction of a turn.
fn reduced(x: f64) -> (usize, Precise) {
    let after = |skipped: i32| {
        let digits = |at: usize| u128::from_str_radix(&TURNS_PER_RADIAN[at..at + 32], 16).unwrap();
        let Ok(at) = usize::try_from(skipped) else { return digits(0) >> -skipped };
        digits(at / 4) << (at % 4) | digits(at / 4 + 1) >> (4 - at % 4) & 15
    };
    let (significand, exponent) = (x.to_bits() | 1 << 52, (x.to_bits() >> 52) as i32 - 1075);
    let bits = (0..53).filter(|bit| significand >> bit & 1 == 1);
    let turn = bits.fold(0u128, |sum, bit| sum.wrapping_add(after(exponent + bit)));
    let rest = (turn << 2) as i128;
    let fraction = Precise(rest as f64, (rest - rest as f64 as i128) as f64);
    ((turn.wrapping_add(1 << 125) >> 126) as usize, fraction.scaled(-129) * PI)
}
