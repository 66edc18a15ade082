//! One submission with the host data that goes in before it and comes out after it.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;
use wgpu::MapMode;

use super::durations::{Estimate, Workload};
use super::failure::{Effects, Failures};
use super::profile::{self, Timeline};
use crate::error::{Error, Result};
use crate::gpu::hal::clock::{READING_BYTES, READINGS, Reading};
use crate::gpu::hal::command::Command;
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::Region;
use crate::gpu::memory::staging::Slot;
use crate::host::copy::{self, Transfer};
use crate::host::printer;
use crate::plan::limits::ALIGNMENT;
use crate::plan::pacing::PARAMETER_ROOM;
use crate::shader::report::{self, Legend, Report};

/// A copy between the caller's memory and a slot.
#[derive(Clone, Copy)]
struct HostCopy {
    /// Null stands for a source of zeros.
    host: *mut u8,
    offset: u64,
    len: u64,
}

// SAFETY: `Step::fill` and `Step::drain` state the terms on which any thread may use the pointer.
unsafe impl Send for HostCopy {}

/// Which of the staged bytes reach the caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    All,
    /// The words that are not the marker.
    Unmarked,
}

/// What the next commands need of their step, with each piece rounded up to [`ALIGNMENT`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Room {
    pub staging: u64,
    pub parameters: u64,
    pub report: u64,
    pub readings: u32,
    pub work: Option<Estimate>,
}

/// Where one operation's kernel reports, in the step's report memory.
struct ReportBlock {
    offset: u64,
    len: u64,
    legend: Option<Arc<Legend>>,
    /// How many operations the step had when this one made the block.
    operations: usize,
}

pub(crate) struct Step {
    pub slot: Slot,
    pub commands: Vec<Command>,
    /// The batched operations that have commands in it.
    pub effects: Vec<Arc<Effects>>,
    pub workload: Workload,
    pub submitted_at: Instant,
    /// Set if it could not be submitted.
    pub error: Option<Error>,
    used: u64,
    parameters: Vec<u8>,
    fills: SmallVec<[HostCopy; 4]>,
    drains: SmallVec<[(HostCopy, Delivery); 4]>,
    /// The report memory on the device, and where it is copied for the host.
    report: Option<[Region; 2]>,
    report_blocks: Vec<ReportBlock>,
    readings: Vec<Reading>,
    timeline: Option<Timeline>,
}

impl Step {
    /// Clock readings come back in the first bytes of the slot.
    const FIRST_FREE: u64 = (READINGS as u64 * READING_BYTES).next_multiple_of(ALIGNMENT);
    /// The readings that the profile adds when a step closes.
    const EDGES: u32 = 2;
    /// Report memory has this much room beyond its first block.
    const MORE_REPORT_BYTES: u64 = 64 * ALIGNMENT;

    pub fn new(slot: Slot) -> Self {
        Self {
            slot,
            commands: Vec::new(),
            effects: Vec::new(),
            workload: Workload::default(),
            submitted_at: Instant::now(),
            error: None,
            used: Self::FIRST_FREE,
            parameters: Vec::new(),
            fills: SmallVec::new(),
            drains: SmallVec::new(),
            report: None,
            report_blocks: Vec::new(),
            readings: Vec::new(),
            timeline: None,
        }
    }

    pub fn has(&self, room: Room) -> bool {
        self.used + room.staging <= self.slot.upload.size
            && (self.parameters.len() as u64).next_multiple_of(ALIGNMENT) + room.parameters <= PARAMETER_ROOM
            && self
                .report
                .as_ref()
                .is_none_or(|[memory, _]| room.report == 0 || self.next_report_offset() + room.report <= memory.len)
            && room.work.is_none_or(|work| self.workload.has_time_for(work))
            && self.readings.len() as u32 + room.readings + Self::EDGES <= READINGS
    }

    fn reserve(&mut self, len: u64) -> u64 {
        assert!(self.used + len <= self.slot.upload.size, "the step was opened with too little room");
        let offset = self.used;
        self.used += len.next_multiple_of(ALIGNMENT);
        offset
    }

    /// Staging memory that will hold `len` bytes from `host`, or zeros if that is null, padded
    /// with zeros to whole words.
    ///
    /// # Safety
    /// The bytes stay readable until the conveyor has finished or been dropped.
    pub unsafe fn fill(&mut self, host: *const u8, len: u64) -> Region {
        // SAFETY: passed on from the caller.
        unsafe { self.fill_rows(host, len, len, 1) }
    }

    /// Like [`Self::fill`], for rows that lie `pitch` bytes apart. They are staged with no gaps.
    ///
    /// # Safety
    /// As for [`Self::fill`].
    pub unsafe fn fill_rows(&mut self, host: *const u8, pitch: u64, row_bytes: u64, rows: u64) -> Region {
        let len = row_bytes * rows;
        let (offset, padded) = (self.reserve(len), len.next_multiple_of(4));
        let (run, runs) = if pitch == row_bytes { (len, 1) } else { (row_bytes, rows) };
        let copy = |index: u64| HostCopy {
            host: host.cast_mut().wrapping_add((index * pitch) as usize),
            offset: offset + index * run,
            len: run,
        };
        self.fills.extend((0..runs).map(copy));
        if padded > len {
            self.fills.push(HostCopy { host: std::ptr::null_mut(), offset: offset + len, len: padded - len });
        }
        self.slot.upload.region(offset, padded)
    }

    /// Staging memory for the device to write, of whole words.
    pub fn landing(&mut self, len: u64) -> Region {
        let offset = self.reserve(len);
        self.slot.download.region(offset, len)
    }

    /// Copies part of this step's staging memory to `host` once its commands are done.
    ///
    /// # Safety
    /// The bytes at `host` stay writable, and nothing else uses them, until the conveyor has
    /// finished or been dropped.
    pub unsafe fn drain(&mut self, from: &Region, host: *mut u8, delivery: Delivery) {
        assert!(Arc::ptr_eq(&from.memory, &self.slot.download));
        self.drains.push((HostCopy { host, offset: from.offset, len: from.len }, delivery));
    }

    /// Read-only device memory that holds `bytes`, padded with zeros to whole words.
    pub fn parameter(&mut self, bytes: &[u8]) -> Region {
        let offset = self.parameters.len().next_multiple_of(ALIGNMENT as usize);
        self.parameters.resize(offset, 0);
        self.parameters.extend_from_slice(bytes);
        self.parameters.resize(offset + bytes.len().next_multiple_of(4), 0);
        self.slot.parameters.region(offset as u64, (self.parameters.len() - offset) as u64)
    }

    fn next_report_offset(&self) -> u64 {
        self.report_blocks.last().map_or(0, |last| (last.offset + last.len).next_multiple_of(ALIGNMENT))
    }

    /// The block in which a kernel with `legend` reports. Each operation has its own, so that a failure
    /// is given to the right data.
    pub fn report(&mut self, context: &Arc<Context>, legend: Option<&Arc<Legend>>) -> Result<Region> {
        let (len, operations) =
            (legend.map_or(report::HEADER_BYTES, |legend| legend.block_bytes()), self.effects.len());
        if self.report.is_none() {
            self.report = Some(self.slot.report(context, len + Self::MORE_REPORT_BYTES)?);
        }
        let is_own = |last: &ReportBlock| {
            last.operations == operations && last.legend.as_ref().map(Arc::as_ptr) == legend.map(Arc::as_ptr)
        };
        if !self.report_blocks.last().is_some_and(is_own) {
            let offset = self.next_report_offset();
            self.report_blocks.push(ReportBlock { offset, len, legend: legend.cloned(), operations });
        }
        let [memory, _] = self.report.as_ref().expect("it was made above");
        Ok(memory.part(self.report_blocks[self.report_blocks.len() - 1].offset, len))
    }

    pub fn can_fail(&self) -> bool {
        self.report.is_some() || self.error.is_some()
    }

    /// Reads the device's clock once the commands so far are done.
    pub fn read_clock(&mut self, context: &Arc<Context>, reading: Reading) -> Result<()> {
        self.commands
            .push(Command::ReadClock { queries: self.slot.queries(context)?, index: self.readings.len() as u32 });
        self.readings.push(reading);
        Ok(())
    }

    /// Puts the host's data in the slot, and gives the commands to submit.
    pub fn close(&mut self, context: &Arc<Context>) -> Result<Vec<Command>> {
        if !self.fills.is_empty() {
            let _span = tracing::debug_span!("upload", bytes = total(&self.fills)).entered();
            self.slot.upload.mapped(MapMode::Write, self.used, |slot| {
                let transfer =
                    |copy: &HostCopy| Transfer { from: copy.host, to: copy.within(slot), len: copy.len as usize };
                // SAFETY: `fill` reserved each target in the idle slot, and its caller vouched
                // for the source.
                unsafe { copy::run(&self.fills.iter().map(transfer).collect::<SmallVec<[_; 4]>>()) };
            })?;
        }
        if !self.parameters.is_empty() {
            self.slot.parameters.write(&self.parameters)?;
        }
        if let (Some([memory, copy]), Some(last)) = (&self.report, self.report_blocks.last()) {
            self.commands.insert(0, Command::Zero(memory.part(0, last.offset + report::HEADER_BYTES)));
            let [from, to] = [memory, copy].map(|side| side.part(0, last.offset + last.len));
            self.commands.push(Command::Copy { from, to });
        }
        if profile::is_on() && context.clock.is_some() {
            (0..Self::EDGES).try_for_each(|_| self.read_clock(context, Reading::Edge))?;
            // One of the two goes first.
            self.commands.rotate_right(1);
            self.timeline = Some(Timeline::of(&self.commands, |index| match &self.readings[index] {
                Reading::KernelEnd { entry_point } => Some(entry_point.clone()),
                _ => None,
            }));
        }
        if !self.readings.is_empty() {
            let to = self.slot.download.region(0, self.readings.len() as u64 * READING_BYTES);
            self.commands.push(Command::CopyReadings { queries: self.slot.queries(context)?, to });
        }
        Ok(std::mem::take(&mut self.commands))
    }

    /// Applies the effects of its operations, delivers its clock readings and printed lines, and returns its
    /// first failure. Call it only once the device has finished the step.
    pub fn check(&self, context: &Context, failures: &Failures) -> Result<()> {
        let (mut lines, mut errors) = (Vec::new(), Vec::new());
        let read = self.error.clone().map_or(Ok(()), Err).and_then(|()| self.read_clock_readings(context));
        let read = read.and_then(|()| self.read_reports(&mut lines, &mut errors));
        for (effects, count) in self.effects.iter().zip(1..) {
            let own = errors.iter().find(|(operations, _)| *operations == count).map(|(_, error)| error);
            failures.apply(effects, read.as_ref().err().or(own).cloned());
        }
        printer::deliver(&lines);
        read.and(errors.into_iter().next().map_or(Ok(()), |(_, error)| Err(error)))
    }

    /// Each error comes with [`ReportBlock::operations`].
    fn read_reports(&self, lines: &mut Vec<String>, errors: &mut Vec<(usize, Error)>) -> Result<()> {
        let Some([_, copy]) = &self.report else { return Ok(()) };
        read_finished(copy, |bytes| {
            for block in &self.report_blocks {
                let words = bytemuck::cast_slice(&bytes[block.offset as usize..][..block.len as usize]);
                let report = Report { words, legends: block.legend.as_slice() };
                lines.extend(report.lines());
                errors.extend(report.check().err().map(|error| (block.operations, error)));
            }
        })
    }

    fn read_clock_readings(&self, context: &Context) -> Result<()> {
        if let (Some(clock), false) = (context.clock, self.readings.is_empty()) {
            let copy = self.slot.download.region(0, self.readings.len() as u64 * READING_BYTES);
            let ticks: Vec<u64> = read_finished(&copy, bytemuck::pod_collect_to_vec)?;
            for (reading, &tick) in self.readings.iter().zip(&ticks) {
                if let Reading::Event(time) = reading {
                    time.get_or_init(|| tick);
                }
            }
            self.timeline.iter().for_each(|timeline| timeline.record(context, clock, &ticks));
        }
        Ok(())
    }

    /// Copies a finished step's results to the caller's memory, and sets `has_written` if it does.
    pub fn deliver(&self, has_written: &mut bool) -> Result<()> {
        if self.drains.is_empty() {
            return Ok(());
        }
        let _span = tracing::debug_span!("download", bytes = total(self.drains.iter().map(|(copy, _)| copy))).entered();
        self.slot.download.mapped(MapMode::Read, self.used, |slot| {
            let transfers = |wanted: Delivery| -> SmallVec<[Transfer; 4]> {
                let copies = self.drains.iter().filter(|(_, delivery)| *delivery == wanted);
                copies
                    .map(|(copy, _)| Transfer { from: copy.within(slot), to: copy.host, len: copy.len as usize })
                    .collect()
            };
            *has_written = true;
            // SAFETY: each source lies in the finished slot, and the caller of `drain` vouched for
            // the target.
            unsafe {
                copy::run(&transfers(Delivery::All));
                copy::run_unmarked(&transfers(Delivery::Unmarked));
            }
        })
    }
}

impl HostCopy {
    fn within(&self, slot: NonNull<u8>) -> *mut u8 {
        slot.as_ptr().wrapping_add(self.offset as usize)
    }
}

/// Reads a part of a finished step's slot.
fn read_finished<T>(part: &Region, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
    part.memory.mapped(MapMode::Read, part.offset + part.len, |start| {
        // SAFETY: the mapping reaches to the end of the part, and nothing writes to a slot between
        // the end of its step and its return to the store.
        read(unsafe { std::slice::from_raw_parts(start.as_ptr().add(part.offset as usize), part.len as usize) })
    })
}

fn total<'a>(copies: impl IntoIterator<Item = &'a HostCopy>) -> u64 {
    copies.into_iter().map(|copy| copy.len).sum()
}
