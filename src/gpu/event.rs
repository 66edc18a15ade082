//! Points in a device's work that can be polled or waited for.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::device::Device;
use super::interrupt::{self, Patience};
use super::process;
use super::queue::Ticket;
use crate::error::{Result, Status, ensure, error};

/// Finishes when some work, and all work before it on the same device, is done.
///
/// Dropping an event does not cancel the work or wait for it.
#[derive(Clone)]
pub struct Event {
    inner: Arc<Inner>,
    time: Option<Arc<OnceLock<u64>>>,
}

struct Inner {
    id: u64,
    device: Device,
    /// `None` if the device's background thread sets the outcome.
    ticket: Option<Ticket>,
    outcome: Mutex<Option<Result<()>>>,
    finished: Condvar,
}

impl Event {
    fn new(device: &Device, ticket: Option<Ticket>) -> Self {
        Self {
            time: None,
            inner: Arc::new(Inner {
                id: super::unique_id(),
                device: device.clone(),
                ticket,
                outcome: Mutex::new(None),
                finished: Condvar::new(),
            }),
        }
    }

    pub(super) fn at(device: &Device, ticket: Ticket) -> Self {
        Self::new(device, Some(ticket))
    }

    pub(super) fn pending(device: &Device) -> Self {
        Self::new(device, None)
    }

    /// `time` is where a reading of the clock, taken just before this event, will be.
    pub(super) fn timed(self, time: Arc<OnceLock<u64>>) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Waits for two [timed events](Device::timed_event) of one device, and gives the time from
    /// `start` to this one by that device's clock.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        let device = &self.inner.device;
        ensure!(start.inner.device == *device, InvalidHandle, "the two events belong to different devices");
        let ticks = |event: &Self| {
            let time = event
                .time
                .as_ref()
                .ok_or_else(|| error!(InvalidArgument, "an event has a time only if it was made as a timed one"))?;
            event.wait(None)?;
            time.get()
                .copied()
                .ok_or_else(|| error!(DeviceLost, "the event's time was lost with earlier work that failed"))
        };
        let (from, to) = (ticks(start)?, ticks(self)?);
        ensure!(start.id() <= self.id(), InvalidArgument, "the start event was made after the end event");
        let clock = device.shared.engine.context.clock.expect("a device with timed events has a clock");
        Ok(Duration::from_nanos(clock.nanoseconds_between(from, to) as u64))
    }

    pub(super) fn id(&self) -> u64 {
        self.inner.id
    }

    /// Waits until the work is done with its host memory, and leaves any failure for the next wait.
    pub(crate) fn release_host_memory(&self) -> Result<()> {
        let Inner { ticket, outcome, finished, .. } = &*self.inner;
        let mut patience = Patience::ENDLESS;
        while ticket.is_none() && outcome.lock().is_none() {
            finished.wait_while_for(&mut outcome.lock(), |outcome| outcome.is_none(), patience.next_slice()?);
        }
        Ok(())
    }

    pub(super) fn finish(&self, outcome: Result<()>) {
        let mut slot = self.inner.outcome.lock();
        // Of two threads that wait together, only one is handed a failure.
        if slot.as_ref().is_none_or(Result::is_ok) {
            *slot = Some(outcome);
        }
        self.inner.finished.notify_all();
    }

    /// Waits for the work, for ever or at most `timeout`, and returns its failure if it had one.
    ///
    /// After [`Status::Timeout`] or [`Status::Interrupted`] the work is still going on.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<()> {
        process::guard(|| {
            interrupt::forbid_reentry()?;
            let Inner { id, device, ticket, outcome, finished } = &*self.inner;
            let mut patience = Patience::new(timeout);
            loop {
                let known = outcome.lock().clone();
                match (known, ticket) {
                    (Some(outcome), _) => return outcome.inspect_err(|_| device.forget_failure(*id)),
                    (None, Some(ticket)) => match device.shared.settle(*ticket, *id, &mut patience) {
                        Err(error) if matches!(error.status(), Status::Timeout | Status::Interrupted) => {
                            return Err(error);
                        }
                        settled => self.finish(settled),
                    },
                    (None, None) => {
                        let slice = patience.next_slice()?;
                        finished.wait_while_for(&mut outcome.lock(), |outcome| outcome.is_none(), slice);
                    }
                }
            }
        })
    }

    /// Whether the work is done, or its failure. Does not wait.
    pub fn poll(&self) -> Result<bool> {
        match self.wait(Some(Duration::ZERO)) {
            Err(error) if error.status() == Status::Timeout => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }
}

impl std::fmt::Debug for Event {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Event").finish_non_exhaustive()
    }
}
