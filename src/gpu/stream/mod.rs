//! Moves work to the device in steps, so that host copies overlap the device's work.
//!
//! A step copies host data into its slot, submits its commands, and when they are done copies
//! results out of the slot. Several steps are in flight at once.

pub(crate) mod builtin;
pub(crate) mod coalescer;
pub(crate) mod durations;
pub(crate) mod failure;
pub(crate) mod profile;
pub(crate) mod recorder;
pub(crate) mod submission;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::hal::command::Command;
use super::hal::context::Context;
use super::hal::queue::{Queue, Ticket};
use super::memory::pool::Pool;
use super::memory::staging::{Slot, Staging};
use crate::error::{Error, Result, Status};
use crate::host::deadline::Patience;
use crate::plan::limits::ALIGNMENT;
use crate::plan::pacing::{SHARED_STEP_BYTES, step_bytes};
use coalescer::Carpool;
use durations::Durations;
use failure::{Effects, Failures};
use submission::{Room, Step};

/// The parts of a device that moving data needs.
pub(crate) struct Engine {
    pub context: Arc<Context>,
    pub queue: Queue,
    pub carpool: Carpool,
    pub staging: Staging,
    pub pool: Arc<Pool>,
    pub durations: Durations,
    pub failures: Failures,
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
                // Another thread may be part-way through freeing the same memory.
                drop(self.context.freeing.write());
                allocate()
            }
            outcome => outcome,
        }
    }
}

pub(crate) struct Conveyor {
    pub engine: Arc<Engine>,
    pub patience: Patience,
    /// The batched operation that is being recorded.
    pub effects: Option<Arc<Effects>>,
    /// The first failure of a blocking operation. Nothing is drained while it is set.
    fault: Option<Error>,
    /// Buffers and arrays may have changed.
    pub has_submitted: bool,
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
            effects: None,
            fault: None,
            has_submitted: false,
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
        if self.open.as_ref().is_some_and(|step| !step.has(room)) {
            self.submit()?;
        }
        if self.open.is_none() {
            self.open = Some(Step::new(self.next_slot()?));
        }
        let step = self.open.as_mut().expect("a step was just opened");
        room.work.into_iter().for_each(|work| step.workload.add(work));
        let is_new = |effects: &&Arc<Effects>| step.effects.last().is_none_or(|last| !Arc::ptr_eq(last, effects));
        step.effects.extend(self.effects.as_ref().filter(is_new).cloned());
        Ok(step)
    }

    /// How much of a transfer of `len` bytes each step should carry.
    pub fn piece_bytes(&self, len: u64) -> u64 {
        self.step_bytes.min(step_bytes(len)).max(1).next_multiple_of(ALIGNMENT)
    }

    pub fn open_commands(&self) -> usize {
        self.open.as_ref().map_or(0, |step| step.commands.len())
    }

    pub fn steps_in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// The ticket of the last step in flight that can report a failure, or zero.
    pub fn last_fallible(&self) -> Ticket {
        self.in_flight.iter().rfind(|step| step.can_fail()).map_or(0, |step| step.slot.busy_until)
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
        self.submit_open(false)
    }

    fn submit_open(&mut self, is_only_step: bool) -> Result<()> {
        let Some(mut step) = self.open.take() else { return Ok(()) };
        match self.send(&mut step, is_only_step) {
            Ok(ticket) => step.slot.busy_until = ticket,
            Err(error) if step.effects.is_empty() => return Err(error),
            // The calls that added to a batch have returned, so the failure goes to their data.
            Err(error) => (step.slot.busy_until, step.error) = (self.engine.queue.last_submitted(), Some(error)),
        }
        self.has_submitted = true;
        self.has_written |= std::mem::take(&mut self.writes_pinned);
        self.in_flight.push_back(step);
        self.engine.context.check_not_lost()
    }

    fn send(&self, step: &mut Step, is_only_step: bool) -> Result<Ticket> {
        let commands = step.close(&self.engine.context)?;
        let _span = tracing::debug_span!("submit", commands = commands.len()).entered();
        let Engine { context, queue, carpool, .. } = &*self.engine;
        step.submitted_at = Instant::now();
        let is_shared = is_only_step && step.workload.is_short() && can_share(context, &commands);
        if is_shared { carpool.submit(queue, commands) } else { queue.submit(commands) }
    }

    fn retire_oldest(&mut self) -> Result<Slot> {
        let Engine { context, queue, durations, failures, .. } = &*self.engine;
        queue.wait(self.in_flight[0].slot.busy_until, &mut self.patience)?;
        let step = self.in_flight.pop_front().expect("a step is in flight");
        if step.error.is_none() {
            durations.record(&step.workload, step.submitted_at.elapsed());
        }
        let checked = step.check(context, failures);
        if self.fault.is_none() && step.effects.is_empty() {
            self.fault = checked.err();
        }
        if self.fault.is_none() {
            step.deliver(&mut self.has_written)?;
        }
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
        self.submit_open(self.in_flight.is_empty())?;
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

/// Whether the commands may go in one submission with another call's.
fn can_share(context: &Context, commands: &[Command]) -> bool {
    let mut bytes = 0;
    commands.iter().for_each(|command| command.for_each_region(|region, _| bytes += region.len));
    // wgpu can refuse a submission for one of its commands, which must not fail another call.
    bytes <= SHARED_STEP_BYTES && context.vulkan.is_some() && !commands.iter().any(Command::needs_wgpu)
}

impl Drop for Conveyor {
    fn drop(&mut self) {
        if !crate::host::process::is_forked() {
            for step in self.in_flight.drain(..).chain(self.open.take()) {
                self.engine.staging.give_back(step.slot);
            }
        }
    }
}
