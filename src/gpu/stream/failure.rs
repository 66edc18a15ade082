//! Gives the failure of work that had already returned to the data that it should have written.
//!
//! The [`Effects`] of operations are applied in call order, as the device finishes them. That is
//! how a failure reaches what is computed from bad data, and how an overwrite ends it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::error::{Error, Hint, Result, Status};
use crate::host::unique_id;

/// A wait reports only the first of these, and later failures still reach their data.
const MAX_UNREPORTED: usize = 1024;

struct Failure {
    error: Error,
    /// The id of the effects that it came from.
    order: u64,
    is_reported: AtomicBool,
    _counted: Arc<()>,
}

impl Failure {
    /// A kernel that faults in checked mode, or drops a stray write, has run, so its results can be read after the
    /// report.
    fn is_lasting(&self) -> bool {
        self.error.hint() != Some(Hint::KernelFinished)
    }

    fn is_stray_read(&self) -> bool {
        self.error.hint() == Some(Hint::StrayRead)
    }

    fn is_open_stray_write(&self) -> bool {
        is_stray_write(&self.error) && self.is_active()
    }

    fn is_active(&self) -> bool {
        self.is_lasting() || !self.is_reported.load(Ordering::Relaxed)
    }

    /// Marks it as reported, and returns whether this is the first time.
    fn report(&self) -> bool {
        !self.is_reported.swap(true, Ordering::Relaxed)
    }
}

fn is_stray_write(error: &Error) -> bool {
    error.status() == Status::OutOfRange && error.hint() == Some(Hint::KernelFinished)
}

/// The first lasting failure, or else the first fault that is still to be reported.
fn worst(failures: impl IntoIterator<Item = Option<Arc<Failure>>>) -> Option<Arc<Failure>> {
    failures.into_iter().flatten().filter(|failure| failure.is_active()).min_by_key(|failure| !failure.is_lasting())
}

/// The failure that a buffer or an array carries, if any.
#[derive(Default)]
pub(crate) struct Validity(Mutex<Option<Arc<Failure>>>);

impl Validity {
    pub fn is_clear(&self) -> bool {
        self.0.lock().is_none()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write of every byte.
    Overwrite,
}

impl Access {
    pub fn writing(is_whole: bool) -> Self {
        if is_whole { Self::Overwrite } else { Self::Write }
    }
}

/// What one run of an operation does to buffers and arrays, and whether it has failed.
pub(crate) struct Effects {
    id: u64,
    accesses: SmallVec<[(Arc<Validity>, Access); 6]>,
    outcome: Validity,
}

impl Effects {
    pub fn new() -> Self {
        Self { id: unique_id(), accesses: SmallVec::new(), outcome: Validity::default() }
    }

    /// An overwrite counts as one only if it is of the whole buffer or array.
    pub fn add(&mut self, data: &Arc<Validity>, access: Access, is_whole: bool) {
        let access = if access == Access::Overwrite { Access::writing(is_whole) } else { access };
        self.accesses.push((Arc::clone(data), access));
    }

    pub fn is_empty(&self) -> bool {
        self.accesses.is_empty()
    }

    fn failures(&self, is_wanted: fn(Access) -> bool) -> impl Iterator<Item = Option<Arc<Failure>>> {
        self.accesses.iter().filter(move |(_, access)| is_wanted(*access)).map(|(data, _)| data.0.lock().clone())
    }

    fn failure_of_inputs(&self) -> Option<Arc<Failure>> {
        worst(self.failures(|access| access == Access::Read))
    }

    /// Refuses an operation whose results would come from bad data.
    pub fn check_inputs(&self) -> Result<()> {
        let Some(failure) = self.failure_of_inputs().filter(|failure| failure.is_lasting() || failure.report()) else {
            return Ok(());
        };
        let cause = &failure.error;
        let message = if failure.is_lasting() && !matches!(cause.hint(), Some(Hint::Inherited | Hint::StrayRead)) {
            format!(
                "this call reads a buffer or array that is not valid until all of it is written again, as work that \
                 it depends on failed: {cause}"
            )
        } else {
            cause.message().to_owned()
        };
        Err(Error::new(cause.status(), message).with_hint(Hint::Inherited))
    }

    /// How the operation ended, once its effects have been applied.
    pub fn report_outcome(&self) -> Result<()> {
        let Some(failure) = self.outcome.0.lock().clone() else { return Ok(()) };
        failure.report();
        Err(failure.error.clone())
    }
}

/// The failures of one device.
#[derive(Default)]
pub(crate) struct Failures {
    unreported: Mutex<Vec<Arc<Failure>>>,
    /// Every failure holds a clone, so the count shows whether any is left.
    counter: Arc<()>,
}

impl Failures {
    pub fn exist(&self) -> bool {
        let any_is_held = || Arc::strong_count(&self.counter) > 1;
        if any_is_held() {
            // One that a read has reported would otherwise count until the next wait, and slow all calls until then.
            self.forget_reported();
        }
        any_is_held()
    }

    fn forget_reported(&self) {
        self.unreported.lock().retain(|failure| !failure.is_reported.load(Ordering::Relaxed));
    }

    /// Passes the operation's own error, or a failure of its inputs, on to its outputs. An operation
    /// that spans several submissions is applied after each.
    pub fn apply(&self, effects: &Effects, error: Option<Error>) {
        if error.is_none() && !self.exist() {
            return;
        }
        // In `x[i] += 1` the values that a stray index read are those that it does not write, so `x` stays valid.
        let drops_writes = error.as_ref().is_some_and(is_stray_write);
        let inputs = effects.failures(|access| access == Access::Read).flatten();
        let inherited = worst(inputs.map(|failure| Some(failure).filter(|it| !(drops_writes && it.is_stray_read()))));
        let own = error.map(|error| self.failure_for(effects, error));
        let mut outcome = effects.outcome.0.lock();
        *outcome = worst([outcome.take(), own, inherited]);
        // The kernels of one scatter may each find its stray index. Where their failures meet, a wait gives just one.
        if let Some(kept) = outcome.as_ref().filter(|kept| kept.is_open_stray_write()) {
            let mut met = Vec::from_iter(effects.failures(|access| access == Access::Read).flatten());
            met.retain(|other| other.is_open_stray_write() && !Arc::ptr_eq(other, kept));
            let mut unreported = self.unreported.lock();
            if unreported.iter().any(|failure| Arc::ptr_eq(failure, kept)) {
                unreported.retain(|failure| !met.iter().any(|other| Arc::ptr_eq(other, failure)));
            }
        }
        for (data, access) in effects.accesses.iter().filter(|(_, access)| *access != Access::Read) {
            let mut carried = data.0.lock();
            *carried = worst([carried.take().filter(|_| *access == Access::Write), outcome.clone()]);
        }
    }

    /// Has reads of some data fail until all of it is written. No wait reports this.
    pub fn invalidate(&self, data: &Validity, error: Error) {
        let failure =
            Failure { error, order: unique_id(), is_reported: true.into(), _counted: Arc::clone(&self.counter) };
        *data.0.lock() = Some(Arc::new(failure));
    }

    fn failure_for(&self, effects: &Effects, error: Error) -> Arc<Failure> {
        let failure =
            Failure { error, order: effects.id, is_reported: false.into(), _counted: Arc::clone(&self.counter) };
        // Only reads report it. A gather is lazy, so whether it has run by the time of a wait must not show.
        if failure.is_stray_read() {
            return Arc::new(failure);
        }
        // A kernel that faults in each of many launches is reported once.
        let is_open_fault = |earlier: &Arc<Failure>| !earlier.is_lasting() && earlier.is_active();
        if let Some(earlier) =
            effects.failures(|_| true).flatten().find(is_open_fault).filter(|_| !failure.is_lasting())
        {
            return earlier;
        }
        self.forget_reported();
        let (failure, mut unreported) = (Arc::new(failure), self.unreported.lock());
        if unreported.len() < MAX_UNREPORTED {
            unreported.push(Arc::clone(&failure));
        }
        failure
    }

    /// Takes the failures of the operations whose ids are below `id` from later waits, and returns the first.
    /// Their data still gives the others.
    pub fn report_before(&self, id: u64) -> Result<()> {
        let mut earlier = Vec::from_iter(self.unreported.lock().extract_if(.., |failure| failure.order < id));
        earlier.sort_by_key(|failure| failure.order);
        earlier.iter().find(|failure| failure.report()).map_or(Ok(()), |failure| Err(failure.error.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::{Effects, Failures};
    use crate::error::error;

    #[test]
    fn a_failure_ends_once_it_is_reported_and_nothing_carries_it() {
        let (failures, effects) = (Failures::default(), Effects::new());
        failures.apply(&effects, Some(error!(OutOfRange, "planted")));
        assert!(effects.report_outcome().is_err() && failures.exist());
        drop(effects);
        assert!(!failures.exist());
    }
}
