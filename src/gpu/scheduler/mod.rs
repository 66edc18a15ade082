//! Runs a device's operations in call order: batched, blocking, or behind an event.

pub(crate) mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::api::device::{Device, Shared};
use super::api::event::{Event, Point, Scope};
use super::hal::queue::Ticket;
use super::ops::operation::Operation;
use super::stream::failure::Effects;
use super::stream::recorder::Recorder;
use super::stream::{Conveyor, Engine};
use crate::error::{Error, Hint, Result, Status};
use crate::host::deadline::{self, Patience};
use crate::host::{fresh_pages, process, unique_id};

/// Steps in flight for a transfer: one being filled, one on the device and one being drained.
const TRANSFER_DEPTH: usize = 3;
/// Steps in flight for batched work. Past this a launch waits, which bounds what is queued.
const BATCH_DEPTH: usize = 8;
/// A busy device is sent a batch once it has this many commands.
const FULL_BATCH: usize = 256;
/// A device that is about to run dry is sent a batch once it has this many.
const SMALL_BATCH: usize = 16;

/// Work on buffers that has been accepted.
pub(crate) struct Batch {
    conveyor: Mutex<Conveyor>,
    /// Set while it holds, or is being given, commands that are not submitted.
    is_open: AtomicBool,
    /// Set once a kernel that prints has been launched.
    may_print: AtomicBool,
}

impl Batch {
    pub fn new(engine: &Arc<Engine>) -> Self {
        Self { conveyor: Conveyor::new(engine, 0, BATCH_DEPTH).into(), is_open: false.into(), may_print: false.into() }
    }

    pub fn expect_printed_lines(&self) {
        self.may_print.store(true, Ordering::Relaxed);
    }
}

fn effects_of(operations: &[Operation]) -> Effects {
    let mut effects = Effects::new();
    operations.iter().for_each(|operation| operation.note(&mut effects));
    effects
}

/// Runs an operation, and a launch again with another plan for as long as that may help.
fn with_retries(operation: &Operation, mut attempt: impl FnMut(&Operation) -> Result<()>) -> Result<()> {
    let mut retry = None;
    loop {
        let current = retry.as_ref().unwrap_or(operation);
        let Err(error) = attempt(current) else { return Ok(()) };
        let Operation::Launch(launch) = current else { return Err(error) };
        retry = Some(Operation::Launch(launch.retry_after(&error)?.ok_or(error)?));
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

    /// Waits for the work up to `ticket`, and applies the effects of the batched work among it.
    pub fn complete(&self, ticket: Ticket, patience: &mut Patience) -> Result<()> {
        self.engine.queue.wait(ticket, patience)?;
        self.lock_batch(patience)?.retire_through(ticket)
    }

    pub fn complete_all(&self, patience: &mut Patience) -> Result<()> {
        self.submit_batch()?;
        self.complete(self.engine.queue.last_submitted(), patience)
    }

    /// Waits for all work, if a kernel among it may have printed. Failures stay for those who ask.
    pub fn deliver_printed_lines(&self, patience: &mut Patience) {
        if self.batch.may_print.load(Ordering::Relaxed) && deadline::forbid_reentry().is_ok() {
            let waited = self.lane.wait_for_earlier(patience).and_then(|()| self.complete_all(patience));
            waited.unwrap_or_else(|error| log::warn!("printed lines may be missing: {error}"));
        }
    }

    /// Brings the failures of buffers and arrays up to date, waiting only if there can be any.
    fn learn_failures(&self) -> Result<()> {
        let mut patience = Patience::new(None);
        let ticket = self.lock_batch(&mut patience)?.last_fallible();
        self.complete(ticket, &mut patience)?;
        if self.engine.failures.exist() { self.complete_all(&mut patience) } else { Ok(()) }
    }

    /// Gives a failure that arose outside the batch to the data, behind the effects of all earlier work.
    fn fail(&self, effects: &Effects, error: Error) -> Result<()> {
        self.complete_all(&mut Patience::uninterrupted(None))?;
        self.engine.failures.apply(effects, Some(error));
        Ok(())
    }

    /// Returns when the operation is done. Sets `has_started` if it may have changed buffers or arrays.
    ///
    /// # Safety
    /// The operation's host memory is valid until this returns.
    unsafe fn run_blocking(&self, operation: &Operation, effects: &Effects, has_started: &mut bool) -> Result<()> {
        let _span = operation.span().entered();
        self.submit_batch()?;
        for output in operation.host_outputs() {
            // SAFETY: the caller lends the operation its outputs.
            unsafe { fresh_pages::prepare(output) }?;
        }
        if !effects.is_empty() {
            self.learn_failures()?;
            effects.check_inputs()?;
        }
        with_retries(operation, |operation| {
            let mut conveyor = Conveyor::new(&self.engine, operation.step_bytes(), TRANSFER_DEPTH);
            let mut recorder = Recorder::new(self, &mut conveyor, false);
            // A panic, as in a callback, must not skip the wait below either.
            let outcome = process::guard(|| {
                // SAFETY: the conveyor is dropped before this function returns.
                unsafe { operation.record(&mut recorder) }.and_then(|()| recorder.conveyor.finish())
            });
            *has_started |= recorder.conveyor.has_submitted;
            if let Err(error) = outcome {
                if operation.uses_pinned() {
                    self.engine.queue.drain();
                }
                return Err(recorder.conveyor.explain(error));
            }
            if let Operation::Launch(launch) = operation {
                // SAFETY: the launch's outputs are the caller's host memory.
                unsafe { launch.zero_unreached_outputs() };
            }
            Ok(())
        })?;
        self.engine.failures.apply(effects, None);
        Ok(())
    }
}

impl Device {
    /// Adds operations to the batch, `times` over. Returns the effects of the last.
    ///
    /// # Safety
    /// Their parameters are valid until this returns.
    unsafe fn run_batched(&self, operations: &[Operation], times: u64) -> Result<Option<Arc<Effects>>> {
        let shared = &*self.shared;
        shared.engine.context.check_not_lost()?;
        let (mut patience, mut last) = (Patience::new(None), None);
        for operation in (0..times).flat_map(|_| operations) {
            let _span = operation.span().entered();
            let mut conveyor = shared.lock_batch(&mut patience)?;
            shared.batch.is_open.store(true, Ordering::SeqCst);
            conveyor.patience = patience;
            let before = conveyor.open_commands();
            conveyor.effects = Some(Arc::new(effects_of(std::slice::from_ref(operation))));
            // SAFETY: a batched operation reads its parameters only while it is recorded.
            let recorded = with_retries(operation, |operation| unsafe {
                operation.record(&mut Recorder::new(shared, &mut conveyor, true))
            });
            last = conveyor.effects.take();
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
        Ok(last)
    }

    /// Runs batched operations that own their parameters, `times` over.
    pub(crate) fn replay(&self, operations: &Arc<Vec<Operation>>, times: u64) -> Result<()> {
        deadline::forbid_reentry()?;
        if !self.shared.lane.is_busy() {
            // SAFETY: the operations own their parameters.
            return unsafe { self.run_batched(operations, times) }.map(drop);
        }
        let (device, operations) = (self.clone(), Arc::clone(operations));
        self.shared.lane.push(self, move || {
            // SAFETY: the operations own their parameters.
            let recorded = process::guard(|| unsafe { device.run_batched(&operations, times) });
            // Only a lost device or an exit keeps the failure from its data, and then every later call fails.
            drop(recorded.map_err(|error| process::guard(|| device.shared.fail(&effects_of(&operations), error))));
        })
    }

    /// Returns once the operation is done with its host memory.
    ///
    /// # Safety
    /// That memory is valid until then.
    pub(crate) unsafe fn run(&self, mut operation: Operation) -> Result<()> {
        deadline::forbid_reentry()?;
        // SAFETY: passed on from the caller. The deferred operation owns its parameters.
        unsafe {
            if !operation.is_batched() {
                self.run_to_end(&operation)
            } else if self.shared.lane.is_busy() {
                operation.own_parameters();
                self.replay(&vec![operation].into(), 1)
            } else {
                self.run_batched(std::slice::from_ref(&operation), 1).map(drop)
            }
        }
    }

    /// Returns once the device has finished the operation.
    ///
    /// # Safety
    /// Its host memory is valid until then.
    pub(crate) unsafe fn run_to_end(&self, operation: &Operation) -> Result<()> {
        self.shared.lane.wait_for_earlier(&mut Patience::new(None))?;
        let (effects, mut has_started) = (effects_of(std::slice::from_ref(operation)), false);
        // SAFETY: passed on from the caller.
        let Err(error) = (unsafe { self.shared.run_blocking(operation, &effects, &mut has_started) }) else {
            return Ok(());
        };
        // After an interrupt the caller has chosen to stop, and must not be kept waiting.
        let is_stopped = error.status() == Status::Interrupted;
        if has_started && !effects.is_empty() && error.hint() != Some(Hint::KernelFinished) && !is_stopped {
            // The caller is told now, so a wait has nothing more to report.
            drop(self.shared.fail(&effects, error.clone()).and_then(|()| effects.report_outcome()));
        }
        Err(error)
    }

    /// Returns at once.
    ///
    /// # Safety
    /// The operation's host memory is valid until the event has finished.
    pub(crate) unsafe fn start(&self, mut operation: Operation) -> Result<Event> {
        deadline::forbid_reentry()?;
        if operation.is_batched() && !self.shared.lane.is_busy() {
            // SAFETY: the parameters are valid during this call.
            let (event, point) = (Event::new(self), unsafe { self.submit_alone(&operation) }?);
            event.set_point(Ok(point));
            return Ok(event);
        }
        if operation.is_batched() {
            // SAFETY: the parameters are valid during this call.
            unsafe { operation.own_parameters() };
        }
        self.defer(move |device| {
            let effects = Arc::new(effects_of(std::slice::from_ref(&operation)));
            let point = Point { ticket: None, scope: Scope::Operation(Arc::clone(&effects)) };
            // SAFETY: the event finishes only after this has returned.
            let outcome = process::guard(|| unsafe {
                if operation.is_batched() {
                    device.submit_alone(&operation)
                } else {
                    device.shared.run_blocking(&operation, &effects, &mut false).map(|()| point.clone())
                }
            });
            outcome.or_else(|error| device.shared.fail(&effects, error.clone()).map_err(|_| error).map(|()| point))
        })
    }

    /// Submits a batched operation at once.
    ///
    /// # Safety
    /// Its parameters are valid until this returns.
    unsafe fn submit_alone(&self, operation: &Operation) -> Result<Point> {
        // SAFETY: passed on from the caller.
        let effects = unsafe { self.run_batched(std::slice::from_ref(operation), 1) }?;
        self.point(Scope::Operation(effects.expect("one operation was recorded")))
    }

    fn point(&self, scope: Scope) -> Result<Point> {
        self.shared.submit_batch()?;
        Ok(Point { ticket: Some(self.shared.engine.queue.last_submitted()), scope })
    }

    /// An event that finishes when all work so far has.
    pub(crate) fn mark(&self) -> Result<Event> {
        deadline::forbid_reentry()?;
        let point = |device: &Self| device.point(Scope::Before(unique_id()));
        if self.shared.lane.is_busy() {
            return self.defer(point);
        }
        let event = Event::new(self);
        event.set_point(Ok(point(self)?));
        Ok(event)
    }

    /// Has the background thread submit the work of an event.
    fn defer(&self, submit: impl FnOnce(&Self) -> Result<Point> + Send + 'static) -> Result<Event> {
        let event = Event::new(self);
        let (device, pending) = (self.clone(), event.clone());
        self.shared.lane.push(self, move || pending.set_point(process::guard(|| submit(&device))))?;
        Ok(event)
    }
}
