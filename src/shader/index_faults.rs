//! How a tensor's kernel reports an index that lies outside its axis.
//!
//! The report is a `debugPrintf` with a reserved format, since every pass already knows that statement as one with
//! an effect. The rewrite stores it in the header of the report block, and it prints nothing.

use crate::error::{Error, Hint, error};

/// The words of one report: a count, the index's low and high words, its axis and sign, and the axis's length.
pub(super) const WORDS: u32 = 5;

/// What the index was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IndexFault {
    /// The write is dropped, so the target can be read once the error has been raised.
    Write,
    /// The result is wrong, so every read of it fails.
    Read,
}

impl IndexFault {
    /// In the order in which they are reported.
    pub(super) const ALL: [Self; 2] = [Self::Write, Self::Read];

    fn format(self) -> &'static str {
        match self {
            Self::Write => "emcompute reports a stray write: %u %u %u %u",
            Self::Read => "emcompute reports a stray read: %u %u %u %u",
        }
    }

    pub(super) fn with_format(format: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|fault| fault.format() == format)
    }

    /// A WGSL statement that reports it. `index` names a `vec2u` with the 64 bits of the index, low word first, and
    /// `axis` and `length` name a `u32` each.
    pub fn statement(self, index: &str, is_signed: bool, axis: &str, length: &str) -> String {
        let (format, sign) = (self.format(), u32::from(is_signed));
        format!("debugPrintf(\"{format}\", {index}.x, {index}.y, 2u * {axis} + {sign}u, {length});")
    }

    /// The error that a report stands for, if there was one.
    pub(super) fn error(self, words: &[u32]) -> Option<Error> {
        let &[1..=u32::MAX, low, high, axis_and_sign, length, ..] = words else { return None };
        let (bits, axis) = (u64::from(high) << 32 | u64::from(low), axis_and_sign / 2);
        let index = if axis_and_sign % 2 == 1 { i128::from(bits.cast_signed()) } else { bits.into() };
        let hint = if self == Self::Write { Hint::KernelFinished } else { Hint::StrayRead };
        Some(out_of_bounds(index, axis as usize, length as usize).with_hint(hint))
    }
}

/// The error, in NumPy's words.
pub(crate) fn out_of_bounds(index: i128, axis: usize, length: usize) -> Error {
    error!(OutOfRange, "index {index} is out of bounds for axis {axis} with size {length}")
}
