//! Lays out the workgroup memory through which one stage hands its results to the next. Needs no device.
//!
//! The real parts go through first and then the imaginary ones, and long lines go a piece at a time. That takes more
//! barriers, but less memory, so more workgroups run at once.

use super::stages::{Room, Schedule, Stage};

/// Workgroup memory serves this many bytes at once, if they are all at different offsets modulo this size.
const BANK_BYTES: u32 = 128;
/// The pattern of the first lanes stands for that of all.
const SAMPLED_LANES: u32 = 64;

/// An element's cell is `line * pitch + position + position / block * padding`, with the position counted within its piece.
#[derive(Clone, Copy)]
pub(super) struct Exchange {
    pub pitch: u32,
    /// The length of the transforms that the writing stage has finished.
    pub block: u32,
    pub padding: u32,
}

impl Exchange {
    /// The padding with the fewest bank conflicts.
    pub fn new(schedule: &Schedule, [writer, reader]: [&Stage; 2], room: Room) -> Self {
        let (length, step) = (writer.span * writer.radix / schedule.pieces, writer.output_step());
        let (cell_bytes, cells) = (room.element_bytes / 2, room.bytes / (room.element_bytes / 2));
        let (block, banks) = (step * writer.radix, BANK_BYTES / cell_bytes);
        let places = |stage: &Stage| {
            Vec::from_iter((0..SAMPLED_LANES.min(schedule.lines * stage.span)).map(|id| schedule.place(stage, id)))
        };
        // A butterfly's other elements are at the same distances in every lane, so its first stands for them all.
        let (mut written, read) = (places(writer), places(reader));
        written.iter_mut().for_each(|(_, at)| *at = *at / step * block + *at % step);

        let paddings = 0..if block == length { 1 } else { banks.min(block / 2 + 1) };
        let line_paddings = 0..if schedule.lines == 1 { 1 } else { banks.min(length / 2 + 1) };
        let candidates = paddings.flat_map(|padding| {
            let padded = length + length / block * padding;
            line_paddings.clone().map(move |extra| Self { pitch: padded + extra, block, padding })
        });
        let most = (cells / schedule.lines).min(length + length / 4 + 1).max(length);
        let cycles = |exchange: &Self| exchange.cycles(&written, banks) + exchange.cycles(&read, banks);
        let best = candidates.filter(|exchange| exchange.pitch <= most).min_by_key(|one| (cycles(one), one.pitch));
        best.expect("the layout with no padding is always left")
    }

    /// The cell of a position in the first line.
    pub fn cell(&self, position: u32) -> u32 {
        position + position / self.block * self.padding
    }

    /// How many cycles the banks take to serve lanes that are at these lines and positions.
    fn cycles(&self, places: &[(u32, u32)], banks: u32) -> u32 {
        let busiest = |lanes: &[(u32, u32)]| {
            let mut counts = [0; BANK_BYTES as usize / 4];
            for &(line, position) in lanes {
                counts[((line * self.pitch + self.cell(position)) % banks) as usize] += 1;
            }
            counts.into_iter().max().unwrap_or(0)
        };
        places.chunks(banks as usize).map(busiest).sum()
    }
}
