//! Moves work to the device in steps, so that host copies overlap the device's work.
//!
//! A step copies host data into its slot, submits its commands, and when they are done copies
//! results out of the slot. Several steps are in flight at once.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;
use wgpu::MapMode;

use super::command::Command;
use super::context::Context;
use super::copier::{self, Transfer};
use super::interrupt::Patience;
use super::memory::Region;
use super::pool::Pool;
use super::queue::{Queue, Ticket};
use super::staging::{Slot, Staging};
use crate::error::{Error, Result, Status};
use crate::plan::limits::ALIGNMENT;
use crate::plan::pacing::PARAMETER_ROOM;
use crate::shader::report;

/// The parts of a device that moving data needs.
pub(super) struct Engine {
    pub context: Arc<Context>,
    pub queue: Queue,
    pub staging: Staging,
    pub pool: Arc<Pool>,
}

impl Engine {
    /// If memory has run out, takes back that of spares and queued work, and tries again.
    pub fn allocate<T>(
        &self,
        allocate: impl Fn() -> Result<T>,
        submit_batch: impl FnOnce() -> Result<()>,
    ) -> Result<T> {
        match allocate() {
            Err(error) if error.status() == Status::OutOfMemory => {
                submit_batch()?;
                self.queue.wait(self.queue.last_submitted(), &mut Patience::new(None))?;
                self.pool.trim();
                allocate()
            }
            outcome => outcome,
        }
    }
}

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

pub(super) struct Step {
    slot: Slot,
    used: u64,
    parameters: Vec<u8>,
    pub commands: Vec<Command>,
    fills: SmallVec<[HostCopy; 4]>,
    drains: SmallVec<[HostCopy; 4]>,
    report: Option<Region>,
}

impl Step {
    /// The report comes back in the first bytes of the slot.
    const FIRST_FREE: u64 = report::SIZE.next_multiple_of(ALIGNMENT);

    fn new(slot: Slot) -> Self {
        Self {
            slot,
            used: Self::FIRST_FREE,
            parameters: Vec::new(),
            commands: Vec::new(),
            fills: SmallVec::new(),
            drains: SmallVec::new(),
            report: None,
        }
    }

    /// The bytes of staging memory that are still free, a multiple of [`ALIGNMENT`].
    pub fn room(&self) -> u64 {
        self.slot.upload.size - self.used
    }

    fn reserve(&mut self, len: u64) -> u64 {
        assert!(len <= self.room(), "the step was opened with too little room");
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
    pub unsafe fn drain(&mut self, from: &Region, host: *mut u8) {
        assert!(Arc::ptr_eq(&from.memory, &self.slot.download));
        self.drains.push(HostCopy { host, offset: from.offset, len: from.len });
    }

    /// Read-only device memory that holds `bytes`, padded with zeros to whole words.
    pub fn parameter(&mut self, bytes: &[u8]) -> Region {
        let offset = self.parameters.len().next_multiple_of(ALIGNMENT as usize);
        self.parameters.resize(offset, 0);
        self.parameters.extend_from_slice(bytes);
        self.parameters.resize(offset + bytes.len().next_multiple_of(4), 0);
        self.slot.parameters.region(offset as u64, (self.parameters.len() - offset) as u64)
    }

    /// The block in which this step's kernels report a failure.
    pub fn report(&mut self, context: &Arc<Context>) -> Result<Region> {
        if let Some(report) = &self.report {
            return Ok(report.clone());
        }
        let report = self.slot.report(context)?.region(0, report::SIZE);
        self.commands.push(Command::Zero(report.clone()));
        Ok(self.report.insert(report).clone())
    }
}

/// What the next commands need of their step, with each piece rounded up to [`ALIGNMENT`].
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub staging: u64,
    pub parameters: u64,
}

pub(super) struct Conveyor {
    pub engine: Arc<Engine>,
    pub patience: Patience,
    /// The first failure of a step. Nothing is drained while it is set.
    pub fault: Option<Error>,
    /// The caller's memory may have changed.
    pub has_written: bool,
    /// The open step writes to pinned memory.
    pub writes_pinned: bool,
    step_bytes: u64,
    depth: usize,
    open: Option<Step>,
    in_flight: VecDeque<Step>,
}

impl Conveyor {
    pub fn new(engine: &Arc<Engine>, step_bytes: u64, depth: usize) -> Self {
        Self {
            engine: Arc::clone(engine),
            patience: Patience::new(None),
            fault: None,
            has_written: false,
            writes_pinned: false,
            step_bytes,
            depth,
            open: None,
            in_flight: VecDeque::new(),
        }
    }

    /// The open step if it has the room, else a new one. An empty step always has.
    pub fn step(&mut self, room: Room) -> Result<&mut Step> {
        let is_full = |step: &Step| {
            step.room() < room.staging
                || (step.parameters.len() as u64).next_multiple_of(ALIGNMENT) + room.parameters > PARAMETER_ROOM
        };
        if self.open.as_ref().is_some_and(is_full) {
            self.submit()?;
        }
        if self.open.is_none() {
            self.open = Some(Step::new(self.next_slot()?));
        }
        Ok(self.open.as_mut().expect("a step was just opened"))
    }

    /// How much of a long transfer each step should carry.
    pub fn step_bytes(&self) -> u64 {
        self.step_bytes.max(1).next_multiple_of(ALIGNMENT)
    }

    pub fn open_commands(&self) -> usize {
        self.open.as_ref().map_or(0, |step| step.commands.len())
    }

    pub fn steps_in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// The ticket of the last step in flight that can report a failure, or zero.
    pub fn last_fallible(&self) -> Ticket {
        self.in_flight.iter().rfind(|step| step.report.is_some()).map_or(0, |step| step.slot.busy_until)
    }

    fn next_slot(&mut self) -> Result<Slot> {
        let engine = Arc::clone(&self.engine);
        loop {
            let slice = self.patience.next_slice()?;
            let spare = if self.in_flight.len() < self.depth { engine.staging.take(self.step_bytes)? } else { None };
            match spare {
                Some(slot) => return engine.queue.wait(slot.busy_until, &mut self.patience).map(|()| slot),
                // Waiting for another call's slots while holding some could deadlock.
                None if self.in_flight.is_empty() => engine.staging.wait_for_room(slice),
                None => return self.retire_oldest(),
            }
        }
    }

    /// Sends the open step on its way.
    pub fn submit(&mut self) -> Result<()> {
        let Some(step) = self.open.take() else { return Ok(()) };
        let sent = self.send(step);
        // The calls that added to a batch have already returned, so the failure has to be kept.
        if self.fault.is_none() {
            self.fault = sent.clone().err();
        }
        sent
    }

    fn send(&mut self, mut step: Step) -> Result<()> {
        if !step.fills.is_empty() {
            step.slot.upload.mapped(MapMode::Write, step.used, |slot| {
                let to = |copy: &HostCopy| slot.as_ptr().wrapping_add(copy.offset as usize);
                let transfers: SmallVec<[_; 4]> = step
                    .fills
                    .iter()
                    .map(|copy| Transfer { from: copy.host, to: to(copy), len: copy.len as usize })
                    .collect();
                // SAFETY: `fill` reserved each target in the idle slot, and its caller vouched
                // for the source.
                unsafe { copier::run(&transfers) };
            })?;
        }
        if !step.parameters.is_empty() {
            step.slot.parameters.write(&step.parameters)?;
        }
        if let Some(report) = &step.report {
            step.commands.push(Command::Copy { from: report.clone(), to: step.slot.download.region(0, report::SIZE) });
        }
        step.slot.busy_until = self.engine.queue.submit(std::mem::take(&mut step.commands))?;
        self.has_written |= std::mem::take(&mut self.writes_pinned);
        self.in_flight.push_back(step);
        Ok(())
    }

    fn retire_oldest(&mut self) -> Result<Slot> {
        self.engine.queue.wait(self.in_flight[0].slot.busy_until, &mut self.patience)?;
        let step = self.in_flight.pop_front().expect("a step is in flight");
        if step.drains.is_empty() && step.report.is_none() {
            return Ok(step.slot);
        }
        step.slot.download.mapped(MapMode::Read, step.used, |slot| {
            if step.report.is_some() && self.fault.is_none() {
                // SAFETY: the finished step copied the report to the start of the aligned mapping.
                let words =
                    unsafe { std::slice::from_raw_parts(slot.as_ptr().cast::<u32>(), report::SIZE as usize / 4) };
                self.fault = report::check(words).err();
            }
            if self.fault.is_none() && !step.drains.is_empty() {
                let from = |copy: &HostCopy| slot.as_ptr().wrapping_add(copy.offset as usize).cast_const();
                let transfers: SmallVec<[_; 4]> = step
                    .drains
                    .iter()
                    .map(|copy| Transfer { from: from(copy), to: copy.host, len: copy.len as usize })
                    .collect();
                self.has_written = true;
                // SAFETY: each source lies in the finished slot, and the caller of `drain`
                // vouched for the target.
                unsafe { copier::run(&transfers) };
            }
        })?;
        Ok(step.slot)
    }

    /// Completes the steps up to `ticket`, waiting for them if need be.
    pub fn retire_through(&mut self, ticket: Ticket) -> Result<()> {
        while self.in_flight.front().is_some_and(|step| step.slot.busy_until <= ticket) {
            let slot = self.retire_oldest()?;
            self.engine.staging.give_back(slot);
        }
        Ok(())
    }

    /// Completes the steps that the device has finished.
    pub fn retire_finished(&mut self) -> Result<()> {
        while let Some(ticket) = self.in_flight.front().map(|step| step.slot.busy_until) {
            if !self.engine.queue.has_reached(ticket)? {
                break;
            }
            self.retire_through(ticket)?;
        }
        Ok(())
    }

    pub fn check_fault(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.submit()?;
        self.retire_through(Ticket::MAX)?;
        self.check_fault()
    }

    /// Says so if the caller's memory changed before the failure.
    pub fn explain(&self, error: Error) -> Error {
        if !self.has_written {
            return error;
        }
        Error::new(
            Status::PartialWrite,
            format!("some results had been written to the caller's memory when the call failed: {error}"),
        )
    }
}

impl Drop for Conveyor {
    fn drop(&mut self) {
        if !super::process::is_forked() {
            for step in self.in_flight.drain(..).chain(self.open.take()) {
                self.engine.staging.give_back(step.slot);
            }
        }
    }
}
