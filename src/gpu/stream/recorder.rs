//! Lowers transfers of any size and alignment to commands on a conveyor.

use super::Conveyor;
use super::submission::{Delivery, Room, Step};
use crate::error::Result;
use crate::gpu::api::device::Shared;
use crate::gpu::hal::command::Command;
use crate::gpu::hal::memory::Region;
use crate::gpu::memory::pool::Lease;
use crate::plan::limits::ALIGNMENT;
use crate::plan::pacing::KERNEL_COPY_BYTES;

/// The most temporary memory that a copy within one buffer takes.
const BOUNCE_BYTES: u64 = 16 << 20;

pub(crate) struct Recorder<'a> {
    pub device: &'a Shared,
    pub conveyor: &'a mut Conveyor,
    /// The conveyor is the device's own batch, and the caller holds its lock.
    is_batch: bool,
    temporaries: Vec<Lease>,
}

impl<'a> Recorder<'a> {
    pub fn new(device: &'a Shared, conveyor: &'a mut Conveyor, is_batch: bool) -> Self {
        Self { device, conveyor, is_batch, temporaries: Vec::new() }
    }

    pub fn push(&mut self, command: Command) -> Result<()> {
        self.conveyor.step(Room::default())?.commands.push(command);
        Ok(())
    }

    /// Device memory of `len` bytes rounded up to whole words, for as long as the recorder lives.
    pub fn temporary(&mut self, len: u64) -> Result<Region> {
        let engine = &self.device.engine;
        let lease = engine.allocate(|| engine.pool.take(len), || self.submit_batch())?;
        // Batched commands may still use the memory, so they have to go first.
        if !self.is_batch {
            self.submit_batch()?;
        }
        let region = lease.region(0, len.next_multiple_of(4));
        self.temporaries.push(lease);
        Ok(region)
    }

    fn submit_batch(&mut self) -> Result<()> {
        if self.is_batch { self.conveyor.submit() } else { self.device.submit_batch() }
    }

    /// Moves `len` bytes between staging and device memory. `stage` gets the offset and length of
    /// each piece that a step can carry, and gives its source and its target.
    fn in_pieces(&mut self, len: u64, mut stage: impl FnMut(&mut Step, u64, u64) -> [Region; 2]) -> Result<()> {
        let context = &self.device.engine.context;
        let is_small = (1..=KERNEL_COPY_BYTES).contains(&len) && context.vulkan.is_some() && !context.info.software;
        let mover = is_small.then(|| self.device.mover()).transpose()?;
        let piece = self.conveyor.piece_bytes(len);
        for offset in (0..len).step_by(piece as usize) {
            if offset > 0 {
                self.conveyor.submit()?;
            }
            let len = piece.min(len - offset);
            let room = Room { staging: len.next_multiple_of(ALIGNMENT), parameters: ALIGNMENT, ..Room::default() };
            let step = self.conveyor.step(room)?;
            let [from, to] = stage(step, offset, len);
            match mover {
                Some(mover) => mover.record(step, &from, &to, [0, to.len, to.len]),
                None => step.commands.push(Command::Copy { from, to }),
            }
        }
        Ok(())
    }

    /// Writes `len` bytes to the start of `to`, which is word-aligned, and zeros the rest of the
    /// last word.
    ///
    /// # Safety
    /// As for [`Step::fill`](super::submission::Step::fill).
    pub unsafe fn upload(&mut self, host: *const u8, len: u64, to: &Region) -> Result<()> {
        self.in_pieces(len, |step, offset, len| {
            // SAFETY: the piece lies within the caller's bytes.
            let from = unsafe { step.fill(host.wrapping_add(offset as usize), len) };
            let to = to.part(offset, from.len);
            [from, to]
        })
    }

    /// # Safety
    /// As for [`Step::drain`](super::submission::Step::drain), for `from.len` bytes.
    pub unsafe fn download(&mut self, from: &Region, host: *mut u8, delivery: Delivery) -> Result<()> {
        let words = from.widened(4);
        let skipped = from.offset - words.offset;
        self.in_pieces(words.len, |step, offset, len| {
            let to = step.landing(len);
            let (start, end) = (offset.max(skipped), (offset + len).min(skipped + from.len));
            // SAFETY: the piece lies within the caller's bytes.
            unsafe {
                step.drain(
                    &to.part(start - offset, end - start),
                    host.wrapping_add((start - skipped) as usize),
                    delivery,
                )
            };
            [words.part(offset, len), to]
        })
    }

    /// Writes exactly the bytes of `to`.
    ///
    /// # Safety
    /// As for [`Step::fill`](super::submission::Step::fill), for `to.len` bytes.
    pub unsafe fn write(&mut self, host: *const u8, to: &Region) -> Result<()> {
        let head = (to.offset.next_multiple_of(4) - to.offset).min(to.len);
        let middle = (to.len - head) / 4 * 4;
        // SAFETY: the three parts lie within the caller's bytes.
        unsafe {
            self.upload(host.wrapping_add(head as usize), middle, &to.part(head, middle))?;
            for (offset, len) in [(0, head), (head + middle, to.len - head - middle)] {
                self.fill(std::slice::from_raw_parts(host.add(offset as usize), len as usize), &to.part(offset, len))?;
            }
        }
        Ok(())
    }

    /// Repeats a pattern of parameter size over `to`.
    pub fn fill(&mut self, pattern: &[u8], to: &Region) -> Result<()> {
        if to.len == 0 {
            Ok(())
        } else if !to.is_whole_words() {
            self.repeat_bytes(pattern, to)
        } else if pattern.iter().all(|&byte| byte == 0) {
            self.push(Command::Zero(to.clone()))
        } else if pattern.len() as u64 == to.len {
            let step =
                self.conveyor.step(Room { parameters: to.len.next_multiple_of(ALIGNMENT), ..Room::default() })?;
            let from = step.parameter(pattern);
            step.commands.push(Command::Copy { from, to: to.clone() });
            Ok(())
        } else {
            self.repeat_bytes(pattern, to)
        }
    }

    /// Copies between regions of one length, which may overlap.
    pub fn copy(&mut self, from: &Region, to: &Region) -> Result<()> {
        if to.len == 0 {
            return Ok(());
        }
        if from.memory.id != to.memory.id {
            let is_aligned = from.is_whole_words() && to.is_whole_words();
            return if is_aligned {
                self.push(Command::Copy { from: from.clone(), to: to.clone() })
            } else {
                self.copy_bytes(from, to)
            };
        }
        let piece = to.len.min(BOUNCE_BYTES).min(self.device.working_bytes.max(ALIGNMENT) / 4 * 4);
        let bounce = self.temporary(piece)?;
        let mut offsets: Vec<u64> = (0..to.len).step_by(piece as usize).collect();
        if to.offset > from.offset {
            offsets.reverse();
        }
        for offset in offsets {
            let len = piece.min(to.len - offset);
            self.copy(&from.part(offset, len), &bounce.part(0, len))?;
            self.copy(&bounce.part(0, len), &to.part(offset, len))?;
        }
        Ok(())
    }
}
