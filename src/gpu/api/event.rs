//! Points in a device's work that can be polled or waited for.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::device::Device;
use crate::error::{Result, Status, ensure, error};
use crate::gpu::hal::queue::Ticket;
use crate::gpu::stream::failure::Effects;
use crate::host::deadline::{self, Patience};
use crate::host::process;

/// Finishes when some work, and all work before it on the same device, is done.
///
/// The event of an operation fails if that operation does. One from [`Device::event`] fails as a wait on the
/// device does. Dropping an event does not cancel the work or wait for it.
#[derive(Clone)]
pub struct Event {
    inner: Arc<Inner>,
    time: Option<Arc<OnceLock<u64>>>,
}

struct Inner {
    id: u64,
    device: Device,
    /// `None` until the device's background thread has submitted the work.
    point: Mutex<Option<Result<Point>>>,
    submitted: Condvar,
    /// The first answer, so that every wait gives the same.
    outcome: OnceLock<Result<()>>,
}

/// Submitted work that an event waits for.
#[derive(Clone)]
pub(crate) struct Point {
    /// `None` if the work is already done.
    pub ticket: Option<Ticket>,
    pub scope: Scope,
}

/// Whose failures an event reports.
#[derive(Clone)]
pub(crate) enum Scope {
    Operation(Arc<Effects>),
    /// The operations with a lower id.
    Before(u64),
}

impl Event {
    /// An event that waits for [`Self::set_point`].
    pub(crate) fn new(device: &Device) -> Self {
        let inner = Inner {
            id: crate::host::unique_id(),
            device: device.clone(),
            point: Mutex::new(None),
            submitted: Condvar::new(),
            outcome: OnceLock::new(),
        };
        Self { inner: Arc::new(inner), time: None }
    }

    /// `time` is where a reading of the clock, taken just before this event, will be.
    pub(crate) fn timed(self, time: Arc<OnceLock<u64>>) -> Self {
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
        ensure!(start.inner.id <= self.inner.id, InvalidArgument, "the start event was made after the end event");
        let clock = device.shared.engine.context.clock.expect("a device with timed events has a clock");
        Ok(Duration::from_nanos(clock.nanoseconds_between(from, to) as u64))
    }

    /// Waits until the work is done with its host memory, and leaves any failure for the next wait.
    pub(crate) fn release_host_memory(&self) -> Result<()> {
        self.point(&mut Patience::uninterrupted(None)).map(drop)
    }

    pub(crate) fn set_point(&self, point: Result<Point>) {
        *self.inner.point.lock() = Some(point);
        self.inner.submitted.notify_all();
    }

    /// The outer result is that of the wait, and the inner one that of the submission.
    fn point(&self, patience: &mut Patience) -> Result<Result<Point>> {
        let Inner { point, submitted, .. } = &*self.inner;
        loop {
            if let Some(known) = point.lock().clone() {
                return Ok(known);
            }
            deadline::forbid_reentry()?;
            let slice = patience.next_slice()?;
            submitted.wait_while_for(&mut point.lock(), |point| point.is_none(), slice);
        }
    }

    /// Waits for the work, for ever or at most `timeout`, and returns its failure if it had one.
    ///
    /// After [`Status::Timeout`] or [`Status::Interrupted`] the work is still going on.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<()> {
        process::guard(|| {
            deadline::forbid_reentry()?;
            let Inner { device, outcome, .. } = &*self.inner;
            if let Some(known) = outcome.get() {
                return known.clone();
            }
            let mut patience = Patience::new(timeout);
            let Point { ticket, scope } = self.point(&mut patience)??;
            ticket.map_or(Ok(()), |ticket| device.shared.complete(ticket, &mut patience))?;
            let report = || match scope {
                Scope::Operation(effects) => effects.report_outcome(),
                Scope::Before(id) => device.shared.engine.failures.report_before(id),
            };
            outcome.get_or_init(report).clone()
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
