//! Moves elements in and out of arrays, hiding the drivers' rules on rows and regions.
//!
//! A driver copies only rows that lie a multiple of 256 bytes apart. Other data is repacked on
//! the device, and three channels are widened there, so that no padding crosses the bus.

use std::sync::Arc;

use super::operation::HostBytes;
use crate::error::{Result, ensure};
use crate::gpu::api::array::Array;
use crate::gpu::api::buffer::Buffer;
use crate::gpu::hal::command::{Command, Direction};
use crate::gpu::hal::memory::{Pitched, Region};
use crate::gpu::hal::texture::Block;
use crate::gpu::stream::failure::{Access, Effects};
use crate::gpu::stream::recorder::Recorder;
use crate::gpu::stream::submission::{Delivery, Room};
use crate::plan::limits::ALIGNMENT;
use crate::plan::pacing::step_bytes;

/// The most that one piece of a transfer takes with its padding.
const PIECE_BYTES: u64 = 16 << 20;

/// Rows outside an array, `pitch` bytes apart.
#[derive(Clone)]
pub(crate) enum Rows {
    Host { bytes: HostBytes, pinned: Option<Region>, pitch: u64 },
    Buffer { buffer: Buffer, pitch: u64 },
}

#[derive(Clone)]
pub(crate) enum ArrayTransfer {
    Write { from: Rows, to: Array },
    Read { from: Array, to: Rows },
    Copy { from: Array, to: Array },
    Fill { value: Arc<[u8]>, to: Array },
}

impl Rows {
    /// The rows from `first` on, if the device reaches them by itself.
    fn on_device(&self, first: u64) -> Option<Pitched> {
        match self {
            Self::Host { pinned, pitch, .. } => pinned.clone().map(|region| Pitched { region, pitch: *pitch }),
            Self::Buffer { buffer, pitch } => Some(Pitched { region: buffer.region(), pitch: *pitch }),
        }
        .map(|rows| rows.skipping(first, 0))
    }

    /// The address of row `first`, and the pitch.
    fn on_host(&self, first: u64) -> (*mut u8, u64) {
        let Self::Host { bytes, pitch, .. } = self else { unreachable!("a buffer is on the device") };
        (bytes.start().wrapping_add((first * pitch) as usize), *pitch)
    }
}

impl ArrayTransfer {
    /// Whether it has host memory, and if so whether the device reaches that by itself.
    pub fn is_pinned(&self) -> Option<bool> {
        match self {
            Self::Write { from: Rows::Host { pinned, .. }, .. } | Self::Read { to: Rows::Host { pinned, .. }, .. } => {
                Some(pinned.is_some())
            }
            _ => None,
        }
    }

    /// The ordinary memory that it writes, if that has no gaps.
    pub fn host_output(&self) -> Option<*mut [u8]> {
        let Self::Read { from, to: Rows::Host { bytes, pinned: None, pitch } } = self else { return None };
        let len = from.element_count() * u64::from(from.format().size());
        (*pitch == from.row_bytes()).then(|| std::ptr::slice_from_raw_parts_mut(bytes.start(), len as usize))
    }

    pub fn note(&self, effects: &mut Effects) {
        match self {
            Self::Write { from: Rows::Buffer { buffer, .. }, .. } => buffer.note(effects, Access::Read),
            Self::Read { from, to: Rows::Buffer { buffer, pitch } } => {
                buffer.note(effects, Access::writing(*pitch == from.row_bytes()));
            }
            Self::Copy { from, .. } => from.note(effects, Access::Read),
            Self::Write { .. } | Self::Read { .. } | Self::Fill { .. } => {}
        }
        self.array().note(effects, if matches!(self, Self::Read { .. }) { Access::Read } else { Access::Overwrite });
    }

    /// How many bytes of the array it reads or writes.
    pub fn bytes(&self) -> u64 {
        self.array().element_count() * self.array().stored_size()
    }

    /// The array that is written, or else read.
    fn array(&self) -> &Array {
        let (Self::Write { to: array, .. }
        | Self::Read { from: array, .. }
        | Self::Copy { to: array, .. }
        | Self::Fill { to: array, .. }) = self;
        array
    }

    fn stored_row(&self) -> u64 {
        u64::from(self.array().extent()[0]) * self.array().stored_size()
    }

    /// A step carries at least one row.
    pub fn step_bytes(&self) -> u64 {
        let array = self.array();
        if self.is_pinned() == Some(false) {
            step_bytes(array.element_count() * u64::from(array.format().size())).max(array.row_bytes())
        } else {
            0
        }
    }

    /// # Safety
    /// As for [`Operation::record`](super::operation::Operation::record).
    pub unsafe fn record(&self, recorder: &mut Recorder<'_>) -> Result<()> {
        let array = self.array();
        if array.element_count() == 0 {
            return Ok(());
        }
        let mut pieces = self.pieces(recorder.device.working_bytes);
        let mut mover = Mover {
            recorder,
            row: array.row_bytes(),
            stored_row: self.stored_row(),
            most_rows: pieces[0].rows(),
            stages: Default::default(),
        };
        match self {
            Self::Write { from, to } => mover.with(to, Direction::In, |mover, side| {
                // SAFETY: passed on from the caller.
                pieces.iter().try_for_each(|piece| unsafe { mover.write(from, side, piece) })
            }),
            Self::Read { from, to } => mover.with(from, Direction::Out, |mover, side| {
                // SAFETY: passed on from the caller.
                pieces.iter().try_for_each(|piece| unsafe { mover.read(side, to, piece) })
            }),
            Self::Copy { from, to } => {
                // As in `memmove`, the order keeps a piece from overwriting what is yet to be read.
                if to.block.origin.iter().rev().gt(from.block.origin.iter().rev()) {
                    pieces.reverse();
                }
                let through = mover.stage(Stage::Padded)?;
                mover.with(from, Direction::Out, |mover, source| {
                    mover.with(to, Direction::In, |mover, target| {
                        pieces.iter().try_for_each(|piece| {
                            mover
                                .exchange(source, piece, &through)
                                .and_then(|()| mover.exchange(target, piece, &through))
                        })
                    })
                })
            }
            Self::Fill { value, to } => {
                let filled = mover.stage(Stage::Padded)?;
                mover.recorder.fill(value, &filled.region)?;
                mover.with(to, Direction::In, |mover, side| {
                    pieces.iter().try_for_each(|piece| mover.exchange(side, piece, &filled))
                })
            }
        }
    }

    /// Whole layers where one fits, else bands of rows. The first is the largest.
    fn pieces(&self, working_bytes: u64) -> Vec<Piece> {
        let array = self.array();
        let ([_, height, depth], row) = (array.extent(), array.row_bytes());
        let staged = if self.is_pinned() == Some(false) { self.step_bytes() / row } else { u64::MAX };
        // Each stage takes this much, and under a budget they must fit beside the arrays.
        let bytes = PIECE_BYTES.min(working_bytes / 8);
        let rows = staged.min(bytes / self.stored_row().next_multiple_of(ALIGNMENT)).max(1) as u32;
        let (band, layers) = (rows.min(height), (rows / height).max(1));
        let starts =
            (0..depth).step_by(layers as usize).flat_map(|z| (0..height).step_by(band as usize).map(move |y| (y, z)));
        let piece = |(y, z): (u32, u32)| Piece {
            y,
            z,
            height: band.min(height - y),
            depth: layers.min(depth - z),
            first_row: u64::from(z) * u64::from(height) + u64::from(y),
        };
        starts.map(piece).collect()
    }
}

/// Consecutive rows of a transfer, placed relative to its region.
struct Piece {
    y: u32,
    z: u32,
    height: u32,
    depth: u32,
    first_row: u64,
}

impl Piece {
    fn rows(&self) -> u64 {
        u64::from(self.height) * u64::from(self.depth)
    }
}

/// The array's end of a transfer.
struct Side<'a> {
    array: &'a Array,
    direction: Direction,
    /// Where the driver cannot copy just the pieces: a copy of a block round them all.
    cover: Option<(Block, Pitched)>,
}

/// The forms that a piece takes in device memory, on its way into an array.
#[derive(Clone, Copy)]
enum Stage {
    /// The caller's elements, with no gaps.
    Packed,
    /// The array's elements, with no gaps.
    Widened,
    /// As the driver wants it.
    Padded,
}

struct Mover<'a, 'b> {
    recorder: &'a mut Recorder<'b>,
    /// The bytes in one row outside the array, and in it.
    row: u64,
    stored_row: u64,
    most_rows: u64,
    stages: [Option<Pitched>; 3],
}

impl Mover<'_, '_> {
    /// Device memory for one piece, which every piece reuses.
    fn stage(&mut self, stage: Stage) -> Result<Pitched> {
        let pitch = match stage {
            Stage::Packed => self.row,
            Stage::Widened => self.stored_row,
            Stage::Padded => self.stored_row.next_multiple_of(ALIGNMENT),
        };
        let rows = self.stages[stage as usize].take().map_or_else(|| self.temporary(pitch, self.most_rows), Ok)?;
        Ok(self.stages[stage as usize].insert(rows).clone())
    }

    fn temporary(&mut self, pitch: u64, rows: u64) -> Result<Pitched> {
        let (bytes, limit) = (pitch * rows, self.recorder.device.engine.context.driver_limits.max_buffer_size);
        ensure!(
            bytes <= limit,
            Unsupported,
            "this copy needs a buffer of {bytes} bytes, past the device's limit of {limit}; copy smaller regions"
        );
        Ok(Pitched { region: self.recorder.temporary(bytes)?, pitch })
    }

    fn copy(&mut self, array: &Array, block: Block, rows: &Pitched, direction: Direction) -> Result<()> {
        self.recorder.push(Command::ArrayCopy {
            texture: Arc::clone(&array.texture),
            block,
            rows: rows.clone(),
            direction,
        })
    }

    fn with(
        &mut self,
        array: &Array,
        direction: Direction,
        body: impl FnOnce(&mut Self, &Side<'_>) -> Result<()>,
    ) -> Result<()> {
        let copyable = |block: Block| array.texture.copyable_block(block, direction == Direction::Out);
        let [x, y, z] = array.block.origin;
        let last_row = Block { origin: [x, y, z + array.extent()[2] - 1], extent: [array.extent()[0], 1, 1] };
        let block = copyable(array.block);
        if block == array.block && copyable(last_row) == last_row {
            return body(self, &Side { array, direction, cover: None });
        }
        let [width, height, depth] = block.extent.map(u64::from);
        let rows = self.temporary((width * array.stored_size()).next_multiple_of(ALIGNMENT), height * depth)?;
        if direction == Direction::Out || block != array.block {
            self.copy(array, block, &rows, Direction::Out)?;
        }
        body(self, &Side { array, direction, cover: Some((block, rows.clone())) })?;
        if direction == Direction::In { self.copy(array, block, &rows, direction) } else { Ok(()) }
    }

    fn suits_driver(side: &Side<'_>, pitch: u64, offset: u64) -> bool {
        let element = side.array.stored_size().max(4);
        side.cover.is_none()
            && pitch.is_multiple_of(ALIGNMENT)
            && pitch <= PIECE_BYTES
            && offset.is_multiple_of(element)
    }

    /// Moves a piece between the array and the caller's rows, which the device reaches.
    fn convert(&mut self, side: &Side<'_>, piece: &Piece, rows: &Pitched) -> Result<()> {
        let Side { array, direction, .. } = *side;
        if !array.is_widened() {
            return self.exchange(side, piece, rows);
        }
        let is_first = self.stages[Stage::Widened as usize].is_none();
        let (packed, widened) = (self.stage(Stage::Packed)?, self.stage(Stage::Widened)?);
        if is_first && direction == Direction::In {
            self.recorder.fill(&array.format().widen(&[]), &widened.region)?;
        }
        // To copy each element as a row of its own, and skip the fourth channel as a gap.
        let (size, count) = (u64::from(array.format().size()), piece.rows() * u64::from(array.extent()[0]));
        let narrow = Pitched { pitch: size, ..packed.clone() };
        let wide = Pitched { pitch: array.stored_size(), ..widened.clone() };
        let is_packed = rows.region.memory.id == packed.region.memory.id;
        if direction == Direction::In {
            if !is_packed {
                self.recorder.copy_rows(rows, &packed, self.row, piece.rows())?;
            }
            self.recorder.copy_rows(&narrow, &wide, size, count)?;
            self.exchange(side, piece, &widened)
        } else {
            self.exchange(side, piece, &widened)?;
            self.recorder.copy_rows(&wide, &narrow, size, count)?;
            if is_packed { Ok(()) } else { self.recorder.copy_rows(&packed, rows, self.row, piece.rows()) }
        }
    }

    /// Moves a piece between the array and rows of its own elements on the device.
    fn exchange(&mut self, side: &Side<'_>, piece: &Piece, rows: &Pitched) -> Result<()> {
        let Side { array, direction, .. } = *side;
        let [x, y, z] = array.block.origin;
        let block =
            Block { origin: [x, y + piece.y, z + piece.z], extent: [array.extent()[0], piece.height, piece.depth] };
        if let Some((cover, copy)) = &side.cover {
            let [x, y, z] = std::array::from_fn(|axis| u64::from(block.origin[axis] - cover.origin[axis]));
            let height = u64::from(piece.height);
            return (0..piece.depth.into()).try_for_each(|layer| {
                let inner = copy.skipping((z + layer) * u64::from(cover.extent[1]) + y, x * array.stored_size());
                self.repack(&rows.skipping(layer * height, 0), &inner, height, direction)
            });
        }
        if Self::suits_driver(side, rows.pitch, rows.region.offset) {
            return self.copy(array, block, rows, direction);
        }
        let padded = self.stage(Stage::Padded)?;
        match direction {
            Direction::In => self
                .repack(rows, &padded, piece.rows(), direction)
                .and_then(|()| self.copy(array, block, &padded, direction)),
            Direction::Out => self
                .copy(array, block, &padded, direction)
                .and_then(|()| self.repack(rows, &padded, piece.rows(), direction)),
        }
    }

    fn repack(&mut self, outer: &Pitched, inner: &Pitched, rows: u64, direction: Direction) -> Result<()> {
        let (from, to) = if direction == Direction::In { (outer, inner) } else { (inner, outer) };
        self.recorder.copy_rows(from, to, self.stored_row, rows)
    }

    /// # Safety
    /// As for [`ArrayTransfer::record`].
    unsafe fn write(&mut self, from: &Rows, side: &Side<'_>, piece: &Piece) -> Result<()> {
        if let Some(rows) = from.on_device(piece.first_row) {
            return self.convert(side, piece, &rows);
        }
        let (bounce, len) = (self.bounce(side)?, self.row * piece.rows());
        self.start_step(piece)?;
        let step = self.recorder.conveyor.step(Room { staging: len.next_multiple_of(ALIGNMENT), ..Room::default() })?;
        let (host, pitch) = from.on_host(piece.first_row);
        // SAFETY: the piece lies within the caller's bytes.
        let region = unsafe { step.fill_rows(host, pitch, self.row, piece.rows()) };
        let staged = Pitched { region, pitch: self.row };
        if let Some(bounce) = &bounce {
            step.commands
                .push(Command::Copy { to: bounce.region.part(0, staged.region.len), from: staged.region.clone() });
        }
        self.convert(side, piece, bounce.as_ref().unwrap_or(&staged))
    }

    /// # Safety
    /// As for [`ArrayTransfer::record`].
    unsafe fn read(&mut self, side: &Side<'_>, to: &Rows, piece: &Piece) -> Result<()> {
        if let Some(rows) = to.on_device(piece.first_row) {
            self.recorder.conveyor.writes_pinned |= matches!(to, Rows::Host { .. });
            return self.convert(side, piece, &rows);
        }
        let (bounce, len) = (self.bounce(side)?, (self.row * piece.rows()).next_multiple_of(4));
        self.start_step(piece)?;
        if let Some(bounce) = &bounce {
            self.convert(side, piece, bounce)?;
        }
        let step = self.recorder.conveyor.step(Room { staging: len.next_multiple_of(ALIGNMENT), ..Room::default() })?;
        let (staged, (host, pitch)) =
            (Pitched { region: step.landing(len), pitch: self.row }, to.on_host(piece.first_row));
        let (run, runs) = if pitch == self.row { (self.row * piece.rows(), 1) } else { (self.row, piece.rows()) };
        for index in 0..runs {
            // SAFETY: the piece lies within the caller's bytes.
            unsafe {
                step.drain(
                    &staged.region.part(index * run, run),
                    host.wrapping_add((index * pitch) as usize),
                    Delivery::All,
                )
            };
        }
        match bounce {
            Some(bounce) => self.recorder.push(Command::Copy { from: bounce.region.part(0, len), to: staged.region }),
            None => self.exchange(side, piece, &staged),
        }
    }

    /// Staging memory is good for one plain copy in its own step. Anything more goes through this.
    fn bounce(&mut self, side: &Side<'_>) -> Result<Option<Pitched>> {
        let is_plain = !side.array.is_widened() && Self::suits_driver(side, self.row, 0);
        (!is_plain).then(|| self.stage(Stage::Packed)).transpose()
    }

    fn start_step(&mut self, piece: &Piece) -> Result<()> {
        if piece.first_row == 0 { Ok(()) } else { self.recorder.conveyor.submit() }
    }
}
