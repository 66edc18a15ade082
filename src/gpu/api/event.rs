//! Points in a device's work that can be polled or waited for.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::device::Device;
use crate::error::{Result, Status, ensure, error};
use crate::gpu::scheduler::completion::Completion;
use crate::host::deadline::Deadline;
use crate::host::{callback, guard, unique_id};

/// Finishes when some work, and all work before it on the same device, is done.
///
/// The event of an operation fails if that operation does. One from [`Device::event`] fails as a wait on the
/// device does. Dropping an event does not cancel the work or wait for it.
#[derive(Clone)]
pub struct Event {
    id: u64,
    device: Device,
    completion: Arc<Completion>,
    time: Option<Arc<OnceLock<u64>>>,
}

impl Event {
    pub(super) fn new(device: &Device, completion: Arc<Completion>) -> Self {
        Self { id: unique_id(), device: device.clone(), completion, time: None }
    }

    /// `time` is where a reading of the clock, taken just before this event, will be.
    pub(crate) fn timed(self, time: Arc<OnceLock<u64>>) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Waits for two [timed events](Device::timed_event) of one device, and gives the time from
    /// `start` to this one by that device's clock.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        let device = &self.device;
        ensure!(start.device == *device, InvalidHandle, "the two events belong to different devices");
        let ticks = |event: &Self| {
            let untimed = || error!(InvalidArgument, "an event has a time only if it was made as a timed one");
            let time = event.time.as_ref().ok_or_else(untimed)?;
            event.wait(None)?;
            time.get()
                .copied()
                .ok_or_else(|| error!(DeviceLost, "the event's time was lost with earlier work that failed"))
        };
        let (from, to) = (ticks(start)?, ticks(self)?);
        ensure!(start.id <= self.id, InvalidArgument, "the start event was made after the end event");
        let clock = device.engine().context.capabilities.clock.expect("a device with timed events has a clock");
        Ok(Duration::from_nanos(clock.nanoseconds_between(from, to) as u64))
    }

    pub(crate) fn uses_host_memory(&self) -> bool {
        self.completion.uses_host_memory()
    }

    /// Waits until the work is done with its host memory, and leaves any failure for the next wait.
    pub(crate) fn release_host_memory(&self) -> Result<()> {
        if self.uses_host_memory() {
            callback::forbid_reentry()?;
        }
        self.completion.release_host_memory(&mut Deadline::uninterrupted(None))
    }

    /// Waits for the work, for ever or at most `timeout`, and returns its failure if it had one.
    ///
    /// After [`Status::Timeout`] or [`Status::Interrupted`] the work is still going on.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<()> {
        guard::call(|| {
            callback::forbid_reentry()?;
            let scheduler = &self.device.scheduler;
            self.completion.wait(&scheduler.batch, &scheduler.engine.failures, &mut Deadline::new(timeout))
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
