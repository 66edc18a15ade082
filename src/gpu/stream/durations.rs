//! Learns how long work takes, so that no submission runs long enough for a driver to reset the GPU.

use std::hash::{BuildHasher, Hasher};
use std::time::Duration;

use smallvec::SmallVec;

use crate::host::cache::Cache;

/// Watchdogs allow about 2 s, and the work of one class can differ several times over.
const SUBMISSION_TIME: Duration = Duration::from_millis(100);
const REMEMBERED_CLASSES: usize = 4096;

/// Work that is taken to last equally long: of one kind, and with sizes that differ by less than a factor of two.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct WorkClass(u64);

impl WorkClass {
    pub fn new(kind: u64, sizes: impl Iterator<Item = u64>) -> Self {
        let mut hasher = foldhash::quality::FixedState::with_seed(kind).build_hasher();
        sizes.for_each(|size| hasher.write_u8(size.leading_zeros() as u8));
        Self(hasher.finish())
    }
}

/// A dispatch or a copy, and the longest that it is expected to take.
#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    class: WorkClass,
    time: Duration,
}

/// The work of one submission.
#[derive(Default)]
pub(crate) struct Workload {
    counts: SmallVec<[(WorkClass, u32); 2]>,
    time: Duration,
}

impl Workload {
    pub fn has_time_for(&self, work: Estimate) -> bool {
        self.counts.is_empty() || self.time + work.time <= SUBMISSION_TIME
    }

    /// Whether dozens like it would fit one submission.
    pub fn is_short(&self) -> bool {
        self.time <= SUBMISSION_TIME / 32
    }

    pub fn add(&mut self, work: Estimate) {
        self.time += work.time;
        match self.counts.iter_mut().rfind(|(class, _)| *class == work.class) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((work.class, 1)),
        }
    }
}

pub(crate) struct Durations(Cache<WorkClass, Duration>);

impl Default for Durations {
    fn default() -> Self {
        Self(Cache::new(REMEMBERED_CLASSES, 0))
    }
}

impl Durations {
    /// Work that has not been measured yet gets a submission to itself.
    pub fn estimate(&self, class: WorkClass) -> Estimate {
        Estimate { class, time: self.0.get(&class).unwrap_or(SUBMISSION_TIME) }
    }

    /// `elapsed` runs from the submission until the host saw it finished. Each class is charged all of
    /// that, so an estimate errs only towards shorter submissions, and needs no timestamp queries.
    pub fn record(&self, workload: &Workload, elapsed: Duration) {
        for &(class, count) in &workload.counts {
            self.0.insert(class, elapsed / count, 0);
        }
    }
}
