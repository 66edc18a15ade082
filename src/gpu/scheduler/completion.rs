//! The end of some work, which is known only once that work has been submitted.

use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use super::batch::Batch;
use crate::error::Result;
use crate::gpu::hal::fence::FenceValue;
use crate::gpu::stream::failure::{Effects, Failures};
use crate::host::deadline::Deadline;

/// Submitted work.
#[derive(Clone)]
pub(super) struct Point {
    /// `None` if the work is already done.
    pub value: Option<FenceValue>,
    pub scope: Scope,
}

/// Whose failures are reported.
#[derive(Clone)]
pub(super) enum Scope {
    Operation(Arc<Effects>),
    /// The operations with a lower id.
    Before(u64),
}

#[derive(Default)]
pub(crate) struct Completion {
    /// `None` until the worker has submitted the work.
    point: Mutex<Option<Result<Point>>>,
    submitted: Condvar,
    /// The first answer, so that every wait gives the same.
    outcome: OnceLock<Result<()>>,
}

impl Completion {
    pub(super) fn set(&self, point: Result<Point>) {
        *self.point.lock() = Some(point);
        self.submitted.notify_all();
    }

    pub fn uses_host_memory(&self) -> bool {
        self.point.lock().is_none()
    }

    /// Waits until the work is done with its host memory, and reports no failure of it.
    pub fn release_host_memory(&self, deadline: &mut Deadline) -> Result<()> {
        while self.uses_host_memory() {
            let timeout = deadline.check()?;
            self.submitted.wait_while_for(&mut self.point.lock(), |point| point.is_none(), timeout);
        }
        Ok(())
    }

    pub fn wait(&self, batch: &Batch, failures: &Failures, deadline: &mut Deadline) -> Result<()> {
        if let Some(known) = self.outcome.get() {
            return known.clone();
        }
        self.release_host_memory(deadline)?;
        let Point { value, scope } = self.point.lock().clone().expect("the work has been submitted")?;
        value.map_or(Ok(()), |value| batch.complete(value, deadline))?;
        let report = || match scope {
            Scope::Operation(effects) => effects.report_outcome(),
            Scope::Before(id) => failures.report_before(id),
        };
        self.outcome.get_or_init(report).clone()
    }
}
