//! Division by a number that is known only at launch, as a multiplication and shifts (Granlund and Montgomery, 1994).

use crate::Features;

/// A GPU has no instruction for integer division, and a kernel needs one for each axis of each element.
#[derive(Clone, Copy)]
pub(crate) struct Divisor {
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// `divisor` is not zero.
    pub fn new(divisor: u32) -> Self {
        let (divisor, power) = (u64::from(divisor), u64::from(divisor).next_power_of_two());
        Self { multiplier: (((power - divisor) << 32) / divisor + 1) as u32, shift: power.ilog2() }
    }

    /// The last two arguments of `emc_divide`.
    pub fn words(self) -> [u32; 2] {
        [self.multiplier, self.shift]
    }

    /// Declares `emc_divide(n, multiplier, shift)`.
    pub fn source(features: Features) -> String {
        let high = if features.i64 {
            "let high = u32((u64(n) * u64(multiplier)) >> 32u);"
        } else {
            "let a = vec2(n & 0xffffu, n >> 16u);
    let b = vec2(multiplier & 0xffffu, multiplier >> 16u);
    let middle = a.y * b.x + ((a.x * b.x) >> 16u);
    let high = a.y * b.y + (middle >> 16u) + ((a.x * b.y + (middle & 0xffffu)) >> 16u);"
        };
        format!(
            "fn emc_divide(n: u32, multiplier: u32, shift: u32) -> u32 {{
    {high}
    let first = min(shift, 1u);
    return (high + ((n - high) >> first)) >> (shift - first);
}}
"
        )
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quotient_is_exact_over_the_whole_range() {
        let edges = [1, 2, 3, 7, 641, 4096, 4097, (1 << 31) - 1, 1 << 31, (1 << 31) + 1, u32::MAX - 1, u32::MAX];
        for divisor in edges {
            let [multiplier, shift] = super::Divisor::new(divisor).words();
            for n in edges.into_iter().chain([0, divisor - 1, u32::MAX / divisor * divisor - 1]) {
                let (high, first) = (((u64::from(n) * u64::from(multiplier)) >> 32) as u32, shift.min(1));
                assert_eq!((high + ((n - high) >> first)) >> (shift - first), n / divisor, "{n} / {divisor}");
            }
        }
    }
}
