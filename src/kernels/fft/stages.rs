//! Shares the work of a pass among the lanes of a workgroup. Needs no device.
//!
//! The workgroup transforms its lines in stages, in the same order as passes have. In a stage each lane holds whole
//! butterflies in registers: small transforms, whose length is the stage's radix.

use super::plan::{Design, Writing};
use crate::Limits;
use crate::kernels::dtype::DType;

/// The primes that have butterflies. The cost of one for each element grows with its length.
const PRIMES: [u32; 11] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31];
const LARGEST_PRIME: u32 = PRIMES[PRIMES.len() - 1];
/// The least that a GPU reads or writes in its memory.
const SECTOR_BYTES: u32 = 32;
/// A workgroup reads runs of this size from neighbouring columns, if it has room for that many.
const RUN_BYTES: u32 = 64;
/// The data that a workgroup takes, where it has the choice.
const ROW_BYTES: u32 = 16 << 10;
const COLUMN_BYTES: u32 = 32 << 10;
/// Workgroups that take more of their memory than this leave a GPU's lanes idle.
const THRIFTY_BYTES: u32 = 8 << 10;
/// A longer row would not fit a workgroup's registers.
const MOST_ROW_BYTES: u32 = 128 << 10;
const MOST_LANES: u32 = 1024;
/// The elements that a lane holds in its registers: as a rule, and where the device has too few lanes for that.
const PER_LANE: u32 = 16;
const MOST_PER_LANE: u32 = 32;

/// Into how many pieces a line can be cut on its way between two stages. That must divide every radix.
fn most_pieces(length: u32, unfolds: bool) -> u32 {
    if length.is_power_of_two() && length >= 256 && !unfolds { 2 } else { 1 }
}

pub(super) fn is_smooth(mut length: u32) -> bool {
    for prime in PRIMES {
        while length.is_multiple_of(prime) {
            length /= prime;
        }
    }
    length == 1
}

/// The fewest factors up to `most`, as even as can be, from the largest down. No prime factor may be past `most`.
pub(super) fn even_factors(number: u32, most: u32) -> Vec<u32> {
    fn search(number: u32, most: u32, count: u32) -> Option<Vec<u32>> {
        if count == 1 {
            return (number <= most).then(|| vec![number]);
        }
        let least = (f64::from(number).powf(1.0 / f64::from(count)) as u32).max(2);
        let mut divisors = (least..=most).filter(|&divisor| number.is_multiple_of(divisor));
        divisors.find_map(|first| Some([vec![first], search(number / first, first, count - 1)?].concat()))
    }
    (1..=u32::BITS).find_map(|count| search(number, most, count)).expect("no prime factor is past the bound")
}

/// Each length, with the product of those before it.
pub(super) fn with_done(lengths: impl Iterator<Item = u32>) -> impl Iterator<Item = (u32, u32)> {
    lengths.scan(1, |done, length| Some((length, std::mem::replace(done, *done * length))))
}

/// What a device gives one workgroup, for elements of one precision.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub bytes: u32,
    lanes: u32,
    pub element_bytes: u32,
}

impl Room {
    pub fn new(limits: &Limits, real: DType) -> Self {
        let lanes = limits.workgroup_up_to(MOST_LANES);
        Self { bytes: limits.workgroup_bytes, lanes, element_bytes: 2 * real.size() as u32 }
    }

    /// The most elements whose real parts fit in workgroup memory, of which an eighth is kept for padding.
    fn cells(self) -> u32 {
        self.bytes / 8 * 7 / (self.element_bytes / 2)
    }

    /// The most elements in a workgroup, if its lines are not cut into pieces.
    fn capacity(self) -> u32 {
        self.cells().min(self.lanes * MOST_PER_LANE)
    }

    /// Whether one workgroup can transform a whole row.
    pub fn holds_row(self, length: u32, unfolds: bool) -> bool {
        let most = (self.cells() * most_pieces(length, unfolds)).min(self.lanes * MOST_PER_LANE);
        length <= most.min(MOST_ROW_BYTES / self.element_bytes).max(LARGEST_PRIME)
    }

    /// A workgroup needs enough columns to use the whole of each sector that it reads.
    pub fn longest_column(self) -> u32 {
        (self.capacity() / (SECTOR_BYTES / self.element_bytes)).max(LARGEST_PRIME)
    }

    /// How many lines each workgroup takes.
    pub fn lines(self, design: &Design) -> u32 {
        let holding = |bytes: u32| bytes / self.element_bytes / design.length;
        let most = (self.capacity() / design.length).max(1);
        if design.reads_rows() {
            return holding(ROW_BYTES).clamp(1, most);
        }
        let lines = holding(COLUMN_BYTES).max(RUN_BYTES / self.element_bytes);
        1 << lines.clamp(1, most).ilog2()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    Transform,
    /// Transforms, multiplies by the chirp's spectrum, and does the first stage of the second transform.
    Convolve,
    /// Combines the elements at `k` and `length - k`, for [`Writing::Unfolded`].
    Unfold,
}

#[derive(Clone, Copy)]
pub(super) struct Stage {
    pub work: Work,
    /// A stage of radix 1 only moves elements, so that neighbouring lanes reach neighbouring memory.
    pub radix: u32,
    /// The product of the radices before it.
    pub done: u32,
    /// The butterflies in a line. It is also the step between a butterfly's inputs.
    pub span: u32,
    /// Neighbouring lanes have neighbouring butterflies of a line. If not, they have neighbouring lines.
    pub is_along_lines: bool,
}

impl Stage {
    /// The step between a butterfly's outputs.
    pub fn output_step(&self) -> u32 {
        if self.work == Work::Convolve { 1 } else { self.done }
    }
}

pub(super) struct Schedule {
    pub stages: Vec<Stage>,
    pub lines: u32,
    pub lanes: u32,
    /// The pieces in which a line goes through workgroup memory.
    pub pieces: u32,
}

fn radices(length: u32) -> Vec<u32> {
    let (mut rest, mut large) = (length, Vec::new());
    for prime in PRIMES.into_iter().filter(|&prime| prime > PER_LANE) {
        while rest.is_multiple_of(prime) {
            rest /= prime;
            large.push(prime);
        }
    }
    if rest > 1 || large.is_empty() {
        large.extend(even_factors(rest, PER_LANE));
    }
    large
}

impl Schedule {
    pub fn new(design: &Design, room: Room) -> Self {
        let (length, radices) = (design.length, radices(design.length));
        let is_along_lines = design.reads_rows();
        let stage = |(radix, done)| Stage { work: Work::Transform, radix, done, span: length / radix, is_along_lines };
        let mut stages = Vec::from_iter(with_done(radices.iter().copied()).map(stage));
        if design.convolves {
            stages[radices.len() - 1].work = Work::Convolve;
            stages.extend(with_done(radices.iter().rev().copied()).skip(1).map(stage));
        }

        let is_scattered = |stage: &Stage| stage.radix > 1 && stage.span * room.element_bytes < SECTOR_BYTES;
        if design.writing == Writing::Unfolded {
            stages.push(Stage { work: Work::Unfold, span: length / 2 + 1, ..stage((2, length)) });
        } else if design.writes_rows() && stages.last().is_some_and(is_scattered) {
            stages.push(stage((1, length)));
        }
        if design.reads_rows() && is_scattered(&stages[0]) {
            stages.insert(0, stage((1, 1)));
        }
        stages.last_mut().expect("there is a stage").is_along_lines = design.writes_rows();

        let lines = room.lines(design);
        let transforms = stages.iter().filter(|stage| stage.work != Work::Unfold);
        let wanted = transforms.map(|stage| (lines * stage.span).div_ceil((PER_LANE / stage.radix).max(1))).max();
        let lanes = wanted.expect("there is a stage").next_multiple_of(32).min(room.lanes);
        let cells = room.cells().min(THRIFTY_BYTES * 2 / room.element_bytes);
        let pieces = (lines * length).div_ceil(cells).next_power_of_two();
        Self { stages, lines, lanes, pieces: pieces.min(most_pieces(length, design.writing == Writing::Unfolded)) }
    }

    /// How many butterflies of a stage each lane has.
    pub fn rounds(&self, stage: &Stage) -> u32 {
        (self.lines * stage.span).div_ceil(self.lanes)
    }

    /// The line, and the butterfly in it, that a number from `0..lines * span` stands for.
    pub fn place(&self, stage: &Stage, id: u32) -> (u32, u32) {
        if stage.is_along_lines { (id / stage.span, id % stage.span) } else { (id % self.lines, id / self.lines) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factors_are_few_and_even() {
        assert_eq!(even_factors(1, 16), [1]);
        assert_eq!(even_factors(2048, 16), [16, 16, 8]);
        assert_eq!(even_factors(1000, 16), [10, 10, 10]);
        assert_eq!(even_factors(3125, 16), [5; 5]);
        assert_eq!(even_factors(1 << 24, 2048), [256; 3]);
        assert_eq!(even_factors(1 << 31, 31).len(), 8);
    }
}
