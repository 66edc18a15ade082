//! Turns an array's transfer into commands, hiding the drivers' rules on rows and regions.
//!
//! A driver copies only rows that lie a multiple of 256 bytes apart. Other data is repacked on
//! the device, and three channels are widened there, so that no padding crosses the bus.

use std::sync::Arc;

use super::array_transfer::{ArrayTransfer, Rows};
use super::ranges::{ArrayRange, HostRange};
use crate::error::{Result, ensure};
use crate::gpu::hal::command::{Command, Direction};
use crate::gpu::hal::memory::Pitched;
use crate::gpu::stream::recorder::Recorder;
use crate::gpu::stream::submission::Needs;
use crate::host::slice::HostSlice;
use crate::plan::array_copies::{self, CHUNK_BYTES, RowChunk, TexelBox};
use crate::plan::limits::ALIGNMENT;

impl Rows {
    /// The rows from `first` on, if the device reaches them by itself.
    fn on_device(&self, first: u64) -> Option<Pitched> {
        match self {
            Self::Host { host, pitch } => host.pinned.clone().map(|region| Pitched { region, pitch: *pitch }),
            Self::Buffer { buffer, pitch } => Some(Pitched { region: buffer.region(), pitch: *pitch }),
        }
        .map(|rows| rows.skipping(first, 0))
    }

    /// A chunk's rows in host memory: all as one if they have no gaps.
    fn on_host(&self, chunk: &RowChunk, row_bytes: u64) -> impl Iterator<Item = HostSlice> + use<> {
        let &Self::Host { host: HostRange { bytes, .. }, pitch } = self else {
            unreachable!("a buffer is on the device")
        };
        let (len, count) = if pitch == row_bytes { (row_bytes * chunk.rows(), 1) } else { (row_bytes, chunk.rows()) };
        (chunk.first_row..chunk.first_row + count).map(move |row| bytes.part(row * pitch, len))
    }
}

impl ArrayTransfer {
    pub(super) fn record(&self, recorder: &mut Recorder<'_>) -> Result<()> {
        let array = self.array();
        if array.element_count() == 0 {
            return Ok(());
        }
        let stored_row = u64::from(array.texels.extent[0]) * array.stored_size();
        let staged_rows = self.staging_bytes(&recorder.engine.context.capabilities.pacing) / array.row_bytes();
        let most_rows = if staged_rows == 0 { u64::MAX } else { staged_rows };
        let mut chunks =
            array_copies::chunks(array.texels.extent, stored_row, most_rows, recorder.engine.working_bytes);
        let mut copier = RowCopier {
            recorder,
            row: array.row_bytes(),
            stored_row,
            most_rows: chunks[0].rows(),
            stages: Default::default(),
        };
        match self {
            Self::Write { from, to } => copier.with(to, Direction::In, |copier, side| {
                chunks.iter().try_for_each(|chunk| copier.write(from, side, chunk))
            }),
            Self::Read { from, to } => copier.with(from, Direction::Out, |copier, side| {
                chunks.iter().try_for_each(|chunk| copier.read(side, to, chunk))
            }),
            Self::Copy { from, to } => {
                // As in `memmove`, the order keeps a chunk from overwriting what is yet to be read.
                if to.texels.origin.iter().rev().gt(from.texels.origin.iter().rev()) {
                    chunks.reverse();
                }
                let through = copier.stage(Stage::Padded)?;
                copier.with(from, Direction::Out, |copier, source| {
                    copier.with(to, Direction::In, |copier, target| {
                        chunks.iter().try_for_each(|chunk| {
                            copier
                                .exchange(source, chunk, &through)
                                .and_then(|()| copier.exchange(target, chunk, &through))
                        })
                    })
                })
            }
            Self::Fill { value, to } => {
                let filled = copier.stage(Stage::Padded)?;
                copier.recorder.fill(value, &filled.region)?;
                copier.with(to, Direction::In, |copier, side| {
                    chunks.iter().try_for_each(|chunk| copier.exchange(side, chunk, &filled))
                })
            }
        }
    }
}

/// The array's end of a transfer.
struct Side<'a> {
    array: &'a ArrayRange,
    direction: Direction,
    /// Where the driver cannot copy just the chunks: a copy of a box round them all.
    cover: Option<(TexelBox, Pitched)>,
}

/// The forms that a chunk takes in device memory, on its way into an array.
#[derive(Clone, Copy)]
enum Stage {
    /// The caller's elements, with no gaps.
    Packed,
    /// The array's elements, with no gaps.
    Widened,
    /// As the driver wants it.
    Padded,
}

struct RowCopier<'a, 'b> {
    recorder: &'a mut Recorder<'b>,
    /// The bytes in one row outside the array, and in it.
    row: u64,
    stored_row: u64,
    most_rows: u64,
    stages: [Option<Pitched>; 3],
}

impl RowCopier<'_, '_> {
    /// Device memory for one chunk, which every chunk reuses.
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
        let (bytes, limit) = (pitch * rows, self.recorder.engine.context.capabilities.max_buffer_bytes);
        ensure!(
            bytes <= limit,
            Unsupported,
            "this copy needs a buffer of {bytes} bytes, past the device's limit of {limit}; copy smaller regions"
        );
        Ok(Pitched { region: self.recorder.temporary(bytes)?, pitch })
    }

    fn copy(&mut self, array: &ArrayRange, texels: TexelBox, rows: &Pitched, direction: Direction) -> Result<()> {
        let texture = Arc::clone(&array.texture);
        self.recorder.push(Command::ArrayCopy { texture, texels, rows: rows.clone(), direction })
    }

    fn with(
        &mut self,
        array: &ArrayRange,
        direction: Direction,
        body: impl FnOnce(&mut Self, &Side<'_>) -> Result<()>,
    ) -> Result<()> {
        let copyable = |texels: TexelBox| array.texture.copyable_box(texels, direction == Direction::Out);
        let [x, y, z] = array.texels.origin;
        let last_row =
            TexelBox { origin: [x, y, z + array.texels.extent[2] - 1], extent: [array.texels.extent[0], 1, 1] };
        let texels = copyable(array.texels);
        if texels == array.texels && copyable(last_row) == last_row {
            return body(self, &Side { array, direction, cover: None });
        }
        let [width, height, depth] = texels.extent.map(u64::from);
        let rows = self.temporary((width * array.stored_size()).next_multiple_of(ALIGNMENT), height * depth)?;
        if direction == Direction::Out || texels != array.texels {
            self.copy(array, texels, &rows, Direction::Out)?;
        }
        body(self, &Side { array, direction, cover: Some((texels, rows.clone())) })?;
        if direction == Direction::In { self.copy(array, texels, &rows, direction) } else { Ok(()) }
    }

    fn suits_driver(side: &Side<'_>, pitch: u64, offset: u64) -> bool {
        let element = side.array.stored_size().max(4);
        side.cover.is_none()
            && pitch.is_multiple_of(ALIGNMENT)
            && pitch <= CHUNK_BYTES
            && offset.is_multiple_of(element)
    }

    /// Moves a chunk between the array and the caller's rows, which the device reaches.
    fn convert(&mut self, side: &Side<'_>, chunk: &RowChunk, rows: &Pitched) -> Result<()> {
        let Side { array, direction, .. } = *side;
        if !array.is_widened() {
            return self.exchange(side, chunk, rows);
        }
        let is_first = self.stages[Stage::Widened as usize].is_none();
        let (packed, widened) = (self.stage(Stage::Packed)?, self.stage(Stage::Widened)?);
        if is_first && direction == Direction::In {
            self.recorder.fill(&array.texture.format.widen(&[]), &widened.region)?;
        }
        // To copy each element as a row of its own, and skip the fourth channel as a gap.
        let (size, count) = (u64::from(array.texture.format.size()), chunk.rows() * u64::from(array.texels.extent[0]));
        let narrow = Pitched { pitch: size, ..packed.clone() };
        let wide = Pitched { pitch: array.stored_size(), ..widened.clone() };
        let is_packed = rows.region.memory.id == packed.region.memory.id;
        if direction == Direction::In {
            if !is_packed {
                self.recorder.copy_rows(rows, &packed, self.row, chunk.rows())?;
            }
            self.recorder.copy_rows(&narrow, &wide, size, count)?;
            self.exchange(side, chunk, &widened)
        } else {
            self.exchange(side, chunk, &widened)?;
            self.recorder.copy_rows(&wide, &narrow, size, count)?;
            if is_packed { Ok(()) } else { self.recorder.copy_rows(&packed, rows, self.row, chunk.rows()) }
        }
    }

    /// Moves a chunk between the array and rows of its own elements on the device.
    fn exchange(&mut self, side: &Side<'_>, chunk: &RowChunk, rows: &Pitched) -> Result<()> {
        let Side { array, direction, .. } = *side;
        let origin = std::array::from_fn(|axis| array.texels.origin[axis] + chunk.texels.origin[axis]);
        let texels = TexelBox { origin, ..chunk.texels };
        if let Some((cover, copy)) = &side.cover {
            let [x, y, z] = std::array::from_fn(|axis| u64::from(texels.origin[axis] - cover.origin[axis]));
            let height = u64::from(texels.extent[1]);
            return (0..texels.extent[2].into()).try_for_each(|layer| {
                let inner = copy.skipping((z + layer) * u64::from(cover.extent[1]) + y, x * array.stored_size());
                self.repack(&rows.skipping(layer * height, 0), &inner, height, direction)
            });
        }
        if Self::suits_driver(side, rows.pitch, rows.region.offset) {
            return self.copy(array, texels, rows, direction);
        }
        let padded = self.stage(Stage::Padded)?;
        match direction {
            Direction::In => self
                .repack(rows, &padded, chunk.rows(), direction)
                .and_then(|()| self.copy(array, texels, &padded, direction)),
            Direction::Out => self
                .copy(array, texels, &padded, direction)
                .and_then(|()| self.repack(rows, &padded, chunk.rows(), direction)),
        }
    }

    fn repack(&mut self, outer: &Pitched, inner: &Pitched, rows: u64, direction: Direction) -> Result<()> {
        let (from, to) = if direction == Direction::In { (outer, inner) } else { (inner, outer) };
        self.recorder.copy_rows(from, to, self.stored_row, rows)
    }

    fn write(&mut self, from: &Rows, side: &Side<'_>, chunk: &RowChunk) -> Result<()> {
        if let Some(rows) = from.on_device(chunk.first_row) {
            return self.convert(side, chunk, &rows);
        }
        let (bounce, len) = (self.bounce(side)?, self.row * chunk.rows());
        self.start_submission(chunk)?;
        let submission =
            self.recorder.stream.reserve(Needs { staging: len.next_multiple_of(ALIGNMENT), ..Needs::default() })?;
        let staged = Pitched { region: submission.upload(from.on_host(chunk, self.row), len), pitch: self.row };
        if let Some(bounce) = &bounce {
            submission
                .commands
                .push(Command::Copy { to: bounce.region.part(0, staged.region.len), from: staged.region.clone() });
        }
        self.convert(side, chunk, bounce.as_ref().unwrap_or(&staged))
    }

    fn read(&mut self, side: &Side<'_>, to: &Rows, chunk: &RowChunk) -> Result<()> {
        if let Some(rows) = to.on_device(chunk.first_row) {
            self.recorder.stream.writes_pinned |= matches!(to, Rows::Host { .. });
            return self.convert(side, chunk, &rows);
        }
        let (bounce, len) = (self.bounce(side)?, (self.row * chunk.rows()).next_multiple_of(4));
        self.start_submission(chunk)?;
        if let Some(bounce) = &bounce {
            self.convert(side, chunk, bounce)?;
        }
        let submission =
            self.recorder.stream.reserve(Needs { staging: len.next_multiple_of(ALIGNMENT), ..Needs::default() })?;
        let staged = Pitched { region: submission.readback(len), pitch: self.row };
        for (index, host) in (0..).zip(to.on_host(chunk, self.row)) {
            submission.download(&staged.region, index * self.row, host, None);
        }
        match bounce {
            Some(bounce) => self.recorder.push(Command::Copy { from: bounce.region.part(0, len), to: staged.region }),
            None => self.exchange(side, chunk, &staged),
        }
    }

    /// Staging memory is good for one plain copy in its own submission. Anything more goes through this.
    fn bounce(&mut self, side: &Side<'_>) -> Result<Option<Pitched>> {
        let is_plain = !side.array.is_widened() && Self::suits_driver(side, self.row, 0);
        (!is_plain).then(|| self.stage(Stage::Packed)).transpose()
    }

    fn start_submission(&mut self, chunk: &RowChunk) -> Result<()> {
        if chunk.first_row == 0 { Ok(()) } else { self.recorder.stream.submit() }
    }
}
