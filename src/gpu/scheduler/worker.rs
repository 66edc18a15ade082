//! A device's background thread. It runs the calls that return an event, and submits a batch
//! that the caller has left open. It starts on first need and sleeps when idle.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::error::{Result, error};
use crate::gpu::api::device::{Device, Shared};
use crate::host::deadline::Patience;
use crate::host::process;

/// How long a batch may stay open for more launches.
const BATCH_DELAY: Duration = Duration::from_millis(1);
/// Past this many waiting jobs, a call blocks.
const MAX_JOBS: u64 = 1024;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Lane(Arc<Inner>);

#[derive(Default)]
struct Inner {
    state: Mutex<State>,
    wake: Condvar,
    progress: Condvar,
    pushed: AtomicU64,
    finished: AtomicU64,
    batch_is_due: AtomicBool,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    is_started: bool,
    is_closed: bool,
}

impl Lane {
    pub fn is_busy(&self) -> bool {
        self.0.finished.load(Ordering::Acquire) < self.0.pushed.load(Ordering::Acquire)
    }

    pub fn wait_for_earlier(&self, patience: &mut Patience) -> Result<()> {
        self.wait_for(self.0.pushed.load(Ordering::Acquire), patience)
    }

    fn wait_for(&self, count: u64, patience: &mut Patience) -> Result<()> {
        let is_behind = || self.0.finished.load(Ordering::Acquire) < count;
        while is_behind() {
            let slice = patience.next_slice()?;
            self.0.progress.wait_while_for(&mut self.0.state.lock(), |_| is_behind(), slice);
        }
        Ok(())
    }

    pub fn push(&self, device: &Device, job: impl FnOnce() + Send + 'static) -> Result<()> {
        self.wait_for(self.0.pushed.load(Ordering::Acquire).saturating_sub(MAX_JOBS), &mut Patience::new(None))?;
        let mut state = self.started(device)?;
        state.jobs.push_back(Box::new(job));
        self.0.pushed.fetch_add(1, Ordering::AcqRel);
        self.0.wake.notify_one();
        Ok(())
    }

    pub fn submit_batch_soon(&self, device: &Device) -> Result<()> {
        if !self.0.batch_is_due.load(Ordering::SeqCst) {
            let _state = self.started(device)?;
            self.0.batch_is_due.store(true, Ordering::SeqCst);
            self.0.wake.notify_one();
        }
        Ok(())
    }

    fn started(&self, device: &Device) -> Result<MutexGuard<'_, State>> {
        let mut state = self.0.state.lock();
        if !state.is_started {
            let (inner, device) = (Arc::clone(&self.0), Arc::downgrade(&device.shared));
            let spawned = thread::Builder::new().name("emcompute-lane".into()).spawn(move || inner.serve(&device));
            spawned.map_err(|cause| error!(OutOfMemory, "cannot start a thread: {cause}"))?;
            state.is_started = true;
        }
        Ok(state)
    }
}

impl Inner {
    /// Jobs and the upgraded device are dropped without the lock, as either may close the lane.
    fn serve(&self, device: &Weak<Shared>) {
        let mut state = self.state.lock();
        while !state.is_closed {
            if let Some(job) = state.jobs.pop_front() {
                MutexGuard::unlocked(&mut state, job);
                self.finished.fetch_add(1, Ordering::AcqRel);
                self.progress.notify_all();
            } else if !self.batch_is_due.load(Ordering::SeqCst) {
                self.wake.wait(&mut state);
            } else if self.wake.wait_for(&mut state, BATCH_DELAY).timed_out() {
                self.batch_is_due.store(false, Ordering::SeqCst);
                // The batch keeps its own failure for the next wait.
                let submit =
                    || drop(process::guard(|| device.upgrade().map_or(Ok(()), |device| device.submit_batch())));
                MutexGuard::unlocked(&mut state, submit);
            }
        }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        if !process::is_forked() {
            self.0.state.lock().is_closed = true;
            self.0.wake.notify_one();
        }
    }
}
