//! One submission with the host data that goes in before it and comes out after it.

use std::ptr::NonNull;
use std::sync::Arc;

use smallvec::SmallVec;
use wgpu::MapMode;

use super::clock::{READING_BYTES, READINGS, Reading};
use super::command::Command;
use super::context::Context;
use super::copier::{self, Transfer};
use super::memory::Region;
use super::printer;
use super::profile::{self, Timeline};
use super::staging::Slot;
use crate::error::Result;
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
pub(super) enum Delivery {
    All,
    /// The words that are not the marker.
    Unmarked,
}

/// What the next commands need of their step, with each piece rounded up to [`ALIGNMENT`].
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub staging: u64,
    pub parameters: u64,
    pub report: u64,
    pub readings: u32,
}

pub(super) struct Step {
    pub slot: Slot,
    pub commands: Vec<Command>,
    used: u64,
    parameters: Vec<u8>,
    fills: SmallVec<[HostCopy; 4]>,
    drains: SmallVec<[(HostCopy, Delivery); 4]>,
    /// The block on the device, and where it is copied for the host.
    report: Option<[Region; 2]>,
    legends: Vec<Arc<Legend>>,
    readings: Vec<Reading>,
    timeline: Option<Timeline>,
}

impl Step {
    /// Clock readings come back in the first bytes of the slot.
    const FIRST_FREE: u64 = (READINGS as u64 * READING_BYTES).next_multiple_of(ALIGNMENT);
    /// The readings that the profile adds when a step closes.
    const EDGES: u32 = 2;

    pub fn new(slot: Slot) -> Self {
        Self {
            slot,
            commands: Vec::new(),
            used: Self::FIRST_FREE,
            parameters: Vec::new(),
            fills: SmallVec::new(),
            drains: SmallVec::new(),
            report: None,
            legends: Vec::new(),
            readings: Vec::new(),
            timeline: None,
        }
    }

    pub fn has(&self, room: Room) -> bool {
        self.used + room.staging <= self.slot.upload.size
            && (self.parameters.len() as u64).next_multiple_of(ALIGNMENT) + room.parameters <= PARAMETER_ROOM
            && self.report.as_ref().is_none_or(|[block, _]| room.report <= block.len)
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

    /// The block in which this step's kernels report, made large enough for one with `legend`.
    pub fn report(&mut self, context: &Arc<Context>, legend: Option<&Arc<Legend>>) -> Result<Region> {
        let is_new = |legend: &&Arc<Legend>| !self.legends.iter().any(|known| Arc::ptr_eq(known, legend));
        self.legends.extend(legend.filter(is_new).cloned());
        if let Some([block, _]) = &self.report {
            return Ok(block.clone());
        }
        let report = self.slot.report(context, legend.map_or(report::HEADER_BYTES, |legend| legend.block_bytes()))?;
        self.commands.push(Command::Zero(report[0].part(0, report::HEADER_BYTES)));
        Ok(self.report.insert(report)[0].clone())
    }

    pub fn has_report(&self) -> bool {
        self.report.is_some()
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
                unsafe { copier::run(&self.fills.iter().map(transfer).collect::<SmallVec<[_; 4]>>()) };
            })?;
        }
        if !self.parameters.is_empty() {
            self.slot.parameters.write(&self.parameters)?;
        }
        if let Some([from, to]) = self.report.clone() {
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

    /// Delivers a step's clock readings and printed lines, and returns its failure. Call it only once
    /// the device has finished the step.
    pub fn check(&self, context: &Context) -> Result<()> {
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
        let Some([_, copy]) = &self.report else { return Ok(()) };
        let (lines, outcome) = read_finished(copy, |bytes| {
            let report = Report { words: bytemuck::cast_slice(bytes), legends: &self.legends };
            (report.lines(), report.check())
        })?;
        printer::deliver(&lines);
        outcome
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
                copier::run(&transfers(Delivery::All));
                copier::run_unmarked(&transfers(Delivery::Unmarked));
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
