//! Runs a device's operations in call order: batched, blocking, or behind an event.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::conveyor::{Conveyor, Engine};
use super::device::{Device, Shared};
use super::event::Event;
use super::fresh_pages;
use super::interrupt::{self, Patience};
use super::operation::Operation;
use super::queue::Ticket;
use super::recorder::Recorder;
use crate::error::{Error, Remedy, Result, Status};

/// Steps in flight for a transfer: one being filled, one on the device and one being drained.
const TRANSFER_DEPTH: usize = 3;
/// Steps in flight for batched work. Past this a launch waits, which bounds what is queued.
const BATCH_DEPTH: usize = 8;
/// A busy device is sent a batch once it has this many commands.
const FULL_BATCH: usize = 256;
/// A device that is about to run dry is sent a batch once it has this many.
const SMALL_BATCH: usize = 16;

/// Later failures still reach their own events.
const MAX_UNTOLD: usize = 1024;

/// Work on buffers that has been accepted, and whose failures wait to be reported.
pub(super) struct Batch {
    conveyor: Mutex<Conveyor>,
    /// Set while it holds, or is being given, commands that are not submitted.
    is_open: AtomicBool,
    /// Failures of background work that nobody has been told of, with their events' ids.
    untold: Mutex<Vec<(u64, Error)>>,
}

impl Batch {
    pub fn new(engine: &std::sync::Arc<Engine>) -> Self {
        Self {
            conveyor: Conveyor::new(engine, 0, BATCH_DEPTH).into(),
            is_open: AtomicBool::new(false),
            untold: Mutex::default(),
        }
    }
}

impl Shared {
    fn lock_batch(&self, patience: &mut Patience) -> Result<MutexGuard<'_, Conveyor>> {
        let mut timeout = Duration::ZERO;
        loop {
            if let Some(conveyor) = self.batch.conveyor.try_lock_for(timeout) {
                return Ok(conveyor);
            }
            timeout = patience.next_slice()?;
        }
    }

    pub fn submit_batch(&self) -> Result<()> {
        if self.batch.is_open.load(Ordering::SeqCst) {
            self.submit_locked(&mut *self.lock_batch(&mut Patience::new(None))?)?;
        }
        Ok(())
    }

    fn submit_locked(&self, conveyor: &mut Conveyor) -> Result<()> {
        let submitted = conveyor.submit();
        self.batch.is_open.store(false, Ordering::SeqCst);
        submitted
    }

    /// Waits for the work up to `ticket`. Takes any failure of batched work among it, or of an event
    /// with an id below `before`.
    pub fn settle(&self, ticket: Ticket, before: u64, patience: &mut Patience) -> Result<()> {
        self.engine.queue.wait(ticket, patience)?;
        let mut conveyor = self.lock_batch(patience)?;
        conveyor.retire_through(ticket)?;
        let earlier: Vec<_> = self.batch.untold.lock().extract_if(.., |(event, _)| *event < before).collect();
        conveyor.fault.take().or(earlier.into_iter().next().map(|(_, error)| error)).map_or(Ok(()), Err)
    }

    pub fn settle_all(&self, patience: &mut Patience) -> Result<()> {
        self.submit_batch()?;
        self.settle(self.engine.queue.last_submitted(), u64::MAX, patience)
    }

    /// Takes a failure of earlier batched work, waiting only if some of that work can fail.
    fn check_earlier_work(&self) -> Result<()> {
        let mut patience = Patience::new(None);
        let ticket = self.lock_batch(&mut patience)?.last_fallible();
        self.settle(ticket, u64::MAX, &mut patience)
    }

    /// # Safety
    /// The operation's host memory is valid until this returns.
    unsafe fn run_blocking(&self, operation: &Operation) -> Result<()> {
        let _span = operation.span().entered();
        self.submit_batch()?;
        for output in operation.host_outputs() {
            // SAFETY: the caller lends the operation its outputs.
            unsafe { fresh_pages::prepare(output) }?;
        }
        if operation.reads_buffers() {
            self.check_earlier_work()?;
        }
        let mut conveyor = Conveyor::new(&self.engine, operation.step_bytes(), TRANSFER_DEPTH);
        let mut recorder = Recorder::new(self, &mut conveyor, false);
        // SAFETY: the conveyor is dropped before this returns.
        let outcome = unsafe { operation.record(&mut recorder) }.and_then(|()| recorder.conveyor.finish());
        if let Err(error) = outcome {
            if let (Operation::Launch(launch), Some(Remedy::UploadOutputs)) = (operation, error.remedy()) {
                drop(recorder);
                drop(conveyor);
                // SAFETY: passed on from the caller.
                return unsafe { self.run_blocking(&Operation::Launch(launch.uploading_outputs()?)) };
            }
            if operation.uses_pinned() {
                self.engine.queue.drain();
            }
            return Err(recorder.conveyor.explain(error));
        }
        if let Operation::Launch(launch) = operation {
            // SAFETY: passed on from the caller.
            unsafe { launch.zero_unreached_outputs() };
        }
        Ok(())
    }
}

impl Device {
    /// Adds operations to the batch, `times` over.
    ///
    /// # Safety
    /// Their parameters are valid until this returns.
    unsafe fn run_batched(&self, operations: &[Operation], times: u64) -> Result<()> {
        let shared = &*self.shared;
        shared.engine.context.check_not_lost()?;
        let mut patience = Patience::new(None);
        for operation in (0..times).flat_map(|_| operations) {
            let _span = operation.span().entered();
            let mut conveyor = shared.lock_batch(&mut patience)?;
            shared.batch.is_open.store(true, Ordering::SeqCst);
            conveyor.patience = patience;
            let before = conveyor.open_commands();
            // SAFETY: a batched operation reads its parameters only while it is recorded.
            let recorded = unsafe { operation.record(&mut Recorder::new(shared, &mut conveyor, true)) };
            patience = conveyor.patience;
            recorded?;
            let after = conveyor.open_commands();
            let most_in_flight = match after {
                FULL_BATCH.. => usize::MAX,
                _ if after / SMALL_BATCH != before / SMALL_BATCH => 1,
                // An idle device starts on a lone launch at once.
                _ if before == 0 && times == 1 && operations.len() == 1 => 0,
                _ => continue,
            };
            conveyor.retire_finished()?;
            if conveyor.steps_in_flight() <= most_in_flight {
                shared.submit_locked(&mut conveyor)?;
            }
        }
        if shared.batch.is_open.load(Ordering::SeqCst) {
            shared.lane.submit_batch_soon(self)?;
        }
        Ok(())
    }

    /// Runs batched operations that own their parameters, `times` over.
    pub(super) fn replay(&self, operations: &std::sync::Arc<Vec<Operation>>, times: u64) -> Result<()> {
        interrupt::forbid_reentry()?;
        let operations = std::sync::Arc::clone(operations);
        // SAFETY: the operations own their parameters.
        let run = move |device: &Self| unsafe { device.run_batched(&operations, times) };
        if self.shared.lane.is_busy() { self.defer(run).map(drop) } else { run(self) }
    }

    /// Returns once the operation is done with its host memory.
    ///
    /// # Safety
    /// That memory is valid until then.
    pub(super) unsafe fn run(&self, mut operation: Operation) -> Result<()> {
        interrupt::forbid_reentry()?;
        // SAFETY: passed on from the caller. The deferred operation owns its parameters.
        unsafe {
            if !operation.is_batched() {
                self.shared.lane.wait_for_earlier(&mut Patience::new(None))?;
                self.shared.run_blocking(&operation)
            } else if self.shared.lane.is_busy() {
                if let Operation::Launch(launch) = &mut operation {
                    launch.own_parameters();
                }
                self.replay(&vec![operation].into(), 1)
            } else {
                self.run_batched(std::slice::from_ref(&operation), 1)
            }
        }
    }

    /// Returns at once.
    ///
    /// # Safety
    /// The operation's host memory is valid until the event has finished.
    pub(super) unsafe fn start(&self, operation: Operation) -> Result<Event> {
        interrupt::forbid_reentry()?;
        if operation.is_batched() {
            // SAFETY: passed on from the caller.
            return unsafe { self.run(operation) }.and_then(|()| self.mark());
        }
        // SAFETY: the event finishes only after this has returned.
        self.defer(move |device| unsafe { device.shared.run_blocking(&operation) })
    }

    /// An event that finishes when all work so far has.
    pub(super) fn mark(&self) -> Result<Event> {
        interrupt::forbid_reentry()?;
        if self.shared.lane.is_busy() {
            return self.defer(|device| device.shared.settle_all(&mut Patience::ENDLESS.clone()));
        }
        self.shared.submit_batch()?;
        Ok(Event::at(self, self.shared.engine.queue.last_submitted()))
    }

    /// A failure goes to the event and to the next wait or read, whichever asks first.
    fn defer(&self, work: impl FnOnce(&Self) -> Result<()> + Send + 'static) -> Result<Event> {
        let event = Event::pending(self);
        let (device, outcome) = (self.clone(), event.clone());
        self.shared.lane.push(self, move || {
            let result = super::process::guard(|| work(&device));
            let mut untold = device.shared.batch.untold.lock();
            if let Err(error) = &result
                && error.status() != Status::DeviceLost
                && untold.len() < MAX_UNTOLD
            {
                // With its remedy, a later launch would take the failure for its own and try again.
                untold.push((outcome.id(), Error::new(error.status(), error.message())));
            }
            drop(untold);
            outcome.finish(result);
        })?;
        Ok(event)
    }

    /// Withdraws the failure of an event that has reported it.
    pub(super) fn forget_failure(&self, event: u64) {
        self.shared.batch.untold.lock().retain(|(id, _)| *id != event);
    }
}
