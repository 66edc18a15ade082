//! Shifts and bit functions in steps, on integers of every width.

use emcompute::chain::Chain;
use emcompute::{Device, Status};

use crate::common::{Random, assert_same, each_device};

/// An integer type. Its values are held here as their bits, at the bottom of a `u64`.
#[derive(Clone, Copy)]
struct Integer {
    width: u32,
    is_signed: bool,
}

impl Integer {
    fn bit(self, x: u64, at: u32) -> bool {
        x >> at & 1 == 1
    }

    fn made_of(self, bit: impl Fn(u32) -> bool) -> u64 {
        (0..self.width).map(|at| u64::from(bit(at)) << at).sum()
    }

    /// What WGSL defines each call to give, with a field of `count` bits at `offset`.
    fn expected(self, x: u64, offset: u32, count: u32) -> [(&'static str, u64); 10] {
        let Self { width, is_signed } = self;
        let (all, none) = (|| 0..width, self.made_of(|_| true));
        let (sign, shift) = (is_signed && self.bit(x, width - 1), offset % width);
        let field = offset.min(width)..(offset + count).min(width);
        let field_sign = is_signed && !field.is_empty() && self.bit(x, field.end - 1);
        let extracted = |at| if field.contains(&(offset + at)) { self.bit(x, offset + at) } else { field_sign };
        let inserted = |at| if field.contains(&at) { !self.bit(x, at - offset) } else { self.bit(x, at) };
        [
            ("countOneBits(v)", all().filter(|&at| self.bit(x, at)).count() as u64),
            ("countLeadingZeros(v)", all().rev().take_while(|&at| !self.bit(x, at)).count() as u64),
            ("countTrailingZeros(v)", all().take_while(|&at| !self.bit(x, at)).count() as u64),
            ("firstLeadingBit(v)", all().rfind(|&at| self.bit(x, at) != sign).map_or(none, u64::from)),
            ("firstTrailingBit(v)", all().find(|&at| self.bit(x, at)).map_or(none, u64::from)),
            ("reverseBits(v)", self.made_of(|at| self.bit(x, width - 1 - at))),
            ("extractBits(v, offset, count)", self.made_of(extracted)),
            ("insertBits(v, ~v, offset, count)", self.made_of(inserted)),
            ("v << shift", self.made_of(|at| at >= shift && self.bit(x, at - shift))),
            ("v >> shift", self.made_of(|at| if at + shift < width { self.bit(x, at + shift) } else { sign })),
        ]
    }

    fn check(self, device: &Device, is_vector: bool) {
        let mut random = Random(self.width.into());
        let mut draw = || {
            let any = (u64::from(random.word()) << 32 | u64::from(random.word())) >> random.below(64);
            let x = [0, !0, any, !any, any << 32, any << 12][random.below(6)];
            let [offset, count] = [(); 2].map(|()| random.below(self.width as usize / 4 + 3) as u32 * 4);
            (self.made_of(|at| self.bit(x, at)), offset.saturating_sub(random.below(2) as u32), count)
        };
        let cases = Vec::from_iter((0..5000).map(|_| draw()));
        let (x, fields): (Vec<u64>, Vec<u32>) =
            cases.iter().map(|&(x, offset, count)| (x, offset << 8 | count)).unzip();
        let (unsigned, own) =
            (format!("u{}", self.width), format!("{}{}", ["u", "i"][self.is_signed as usize], self.width));
        let (splat, last) = if is_vector { ("vec3", ".z") } else { ("", "") };
        let calls = self.expected(0, 0, 0).map(|(call, _)| format!("{unsigned}(({call}){last})"));
        let helpers = format!(
            "fn all_of(x: u64, offset: u32, count: u32) -> array<{unsigned}, 10> {{
                let v = {splat}({own}(x)); let shift = {splat}(offset); return array({}); }}",
            calls.join(", ")
        );
        let chain = Chain::new(&x).on(device).array("field", &fields).helpers(helpers);
        let found = match chain.map("u64(all_of(x, field >> 8u, field & 255u)[i % 10u])").to_vec::<u64>() {
            // No feature tells whether a device has 16-bit integers.
            Err(refusal) if self.width == 16 && refusal.status() == Status::Unsupported => return,
            found => found.unwrap(),
        };
        let (expected, found): (Vec<_>, Vec<_>) = (cases.iter().zip(found).enumerate())
            .map(|(at, (&case @ (x, offset, count), found))| {
                let (call, expected) = self.expected(x, offset, count)[at % 10];
                ((call, case, expected), (call, case, found))
            })
            .unzip();
        assert_same(&found, &expected, format_args!("{splat} {own}"));
    }
}

#[test]
fn every_width_has_them_as_wgsl_defines_them() {
    each_device(|device| {
        for width in [16, 32, 64].into_iter().filter(|_| device.info().features.i64) {
            for [is_signed, is_vector] in [[false, false], [false, true], [true, false], [true, true]] {
                Integer { width, is_signed }.check(device, is_vector);
            }
        }
    });
}
