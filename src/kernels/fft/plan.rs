//! Cuts the transform along one axis into passes. Needs no device.
//!
//! The passes follow Stockham's order, in which no pass is spent on sorting. One of length `r` sees a signal of `n`
//! elements as `n / r` interleaved lines. It multiplies each by roots of unity, transforms it, and writes it with a
//! step of `done`, the product of the lengths of the passes before it.
//!
//! A length with a large prime factor becomes a convolution of a handier length, by Bluestein's method. A real
//! transform of even length becomes a complex one of half the length, whose elements are pairs of real numbers.

use super::request::{Domain, MAX_LENGTH, Step};
use super::stages::{self, Room};
use crate::Limits;
use crate::error::{Result, ensure};
use crate::kernels::dtype::{DType, Kind};

/// How a pass gets the complex element at a position of its signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reading {
    Complex,
    Real,
    /// From two neighbouring real numbers.
    Pairs,
    /// From the first half of a spectrum of odd length, or the conjugate of that.
    Mirrored,
    /// From the first half of a spectrum of even length, so that the transform gives pairs of real numbers.
    Folded,
}

/// How a pass stores the complex element at a position of its signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Writing {
    Complex,
    /// Only in the first half of the spectrum.
    Half,
    Real,
    /// As two neighbouring real numbers.
    Pairs,
    /// As the first half of the spectrum of real numbers that were read in pairs. The pass has the whole signal.
    Unfolded,
}

/// All that the text of a pass's kernel depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Design {
    pub real: DType,
    pub length: u32,
    /// Other axes follow the transform's.
    pub is_strided: bool,
    /// The signal has more than one line.
    pub is_partial: bool,
    /// It is not the first pass of its transform, so its input is multiplied by roots of unity.
    pub follows: bool,
    /// It ends one transform of Bluestein's method, multiplies by the chirp's spectrum, and starts the other.
    pub convolves: bool,
    pub reading: Reading,
    /// Positions past the input's end read as zero.
    pub pads: bool,
    pub chirps_input: bool,
    pub writing: Writing,
    pub chirps_output: bool,
}

impl Design {
    /// Whether the elements of a line are neighbours in the input. If not, the lines are.
    pub fn reads_rows(&self) -> bool {
        !self.is_strided && !self.is_partial
    }

    pub fn writes_rows(&self) -> bool {
        !self.is_strided && (!self.follows || self.convolves)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pass {
    pub design: Design,
    /// The product of the lengths of its transform's earlier passes.
    pub done: u32,
    /// The input's and the output's elements along the axis.
    pub extents: [u32; 2],
}

pub(super) struct Plan {
    pub passes: Vec<Pass>,
    /// The length of the complex transform.
    pub length: u32,
    /// The length that the passes transform, which Bluestein's method makes longer.
    pub padded: u32,
    /// A kernel after the passes does the work of [`Writing::Unfolded`].
    pub unfolds: bool,
}

impl Plan {
    /// `is_stored` says that the input is in a buffer, so that two real numbers can be read as a complex one.
    pub fn new(step: &Step, is_stored: bool, limits: &Limits) -> Result<Self> {
        let (real, is_strided) = (step.input.real(), step.inner > 1);
        let is_halved = step.domain != Domain::Complex && step.length.is_multiple_of(2);
        let length = step.length >> usize::from(is_halved);
        let is_chirped = !stages::is_smooth(length as u32);
        let padded = if is_chirped { handy_length(2 * length - 1) } else { length };
        ensure!(
            padded <= MAX_LENGTH,
            Unsupported,
            "a transform of {} elements is past the limit for a length with large prime factors; pad it to a power of two",
            step.length
        );
        let (length, padded) = (length as u32, padded as u32);
        let (room, is_folded) = (Room::new(limits, real), is_halved && step.domain == Domain::FromReal);
        let is_one_row = !is_strided && room.holds_row(padded, is_folded && !is_chirped);
        let lengths = if is_one_row { vec![padded] } else { stages::even_factors(padded, room.longest_column()) };
        let unfolds = is_folded && (is_chirped || lengths.len() > 1);

        let plain = |(length, done)| Pass {
            design: Design {
                real,
                length,
                is_strided,
                is_partial: length < padded,
                follows: done > 1,
                convolves: false,
                reading: Reading::Complex,
                pads: false,
                chirps_input: false,
                writing: Writing::Complex,
                chirps_output: false,
            },
            done,
            extents: [padded; 2],
        };
        let mut passes = Vec::from_iter(stages::with_done(lengths.iter().copied()).map(plain));
        if is_chirped {
            // In reverse order, the second transform starts on the very lines that the first ends on.
            passes[lengths.len() - 1].design.convolves = true;
            passes.extend(stages::with_done(lengths.iter().rev().copied()).skip(1).map(plain));
        }

        let (first, extent) = (&mut passes[0], step.extent as u32);
        let needed = if step.domain == Domain::ToReal { step.length / 2 + 1 } else { step.length };
        (first.design.pads, first.design.chirps_input) = (step.extent < needed, is_chirped);
        (first.design.reading, first.extents[0]) = match (step.domain, is_halved) {
            (Domain::ToReal, true) => (Reading::Folded, extent),
            (Domain::ToReal, false) => (Reading::Mirrored, extent),
            (_, true) if is_stored && !is_strided && extent.is_multiple_of(2) => (Reading::Complex, extent / 2),
            (_, true) => (Reading::Pairs, extent),
            _ if step.input.kind() == Kind::Complex => (Reading::Complex, extent),
            _ => (Reading::Real, extent),
        };

        let (last, extent) = (passes.last_mut().expect("there is a pass"), step.output_extent() as u32);
        last.design.chirps_output = is_chirped;
        (last.design.writing, last.extents[1]) = match (step.domain, is_halved) {
            (Domain::FromReal, true) if !unfolds => (Writing::Unfolded, extent),
            (Domain::FromReal, false) => (Writing::Half, extent),
            (Domain::ToReal, true) if is_strided => (Writing::Pairs, extent),
            (Domain::ToReal, false) => (Writing::Real, extent),
            _ => (Writing::Complex, length),
        };
        Ok(Self { passes, length, padded, unfolds })
    }
}

/// The first length from `least` up that is 4, 5 or 6 times a power of two. Such lengths are fast, and so few that
/// their kernels are used again.
pub(crate) fn handy_length(least: usize) -> usize {
    let candidates = [4, 5, 6].map(|factor| factor * least.div_ceil(factor).next_power_of_two());
    candidates.into_iter().min().expect("there are candidates")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handy_lengths_waste_at_most_a_third() {
        for least in (6..3000).chain([(1 << 25) + 1]) {
            let length = handy_length(least);
            assert!((least..=least * 4 / 3).contains(&length) && length.is_multiple_of(2), "{least}");
        }
    }
}
