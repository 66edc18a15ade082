//! A device's worker thread. It runs the calls that return an event, and submits a batch
//! that the caller has left open. It starts on first need and sleeps when idle.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::error::Result;
use crate::host::deadline::Deadline;
use crate::host::{fork, threads};

/// How long a batch may stay open for more launches.
const BATCH_DELAY: Duration = Duration::from_millis(1);
/// Past this many waiting tasks, a call blocks.
const MAX_TASKS: u64 = 1024;

type Task = Box<dyn FnOnce() + Send>;

pub(super) struct Worker(Arc<Inner<dyn Fn() + Send + Sync>>);

struct Inner<F: ?Sized> {
    state: Mutex<State>,
    wake: Condvar,
    progress: Condvar,
    pushed: AtomicU64,
    finished: AtomicU64,
    batch_is_due: AtomicBool,
    submit_batch: F,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    is_started: bool,
    is_closed: bool,
}

impl Worker {
    pub fn new(submit_batch: impl Fn() + Send + Sync + 'static) -> Self {
        let (state, wake, progress, pushed, finished, batch_is_due) = Default::default();
        Self(Arc::new(Inner { state, wake, progress, pushed, finished, batch_is_due, submit_batch }))
    }

    pub fn is_busy(&self) -> bool {
        self.0.finished.load(Ordering::Acquire) < self.0.pushed.load(Ordering::Acquire)
    }

    pub fn wait_for_earlier(&self, deadline: &mut Deadline) -> Result<()> {
        self.wait_for(self.0.pushed.load(Ordering::Acquire), deadline)
    }

    fn wait_for(&self, count: u64, deadline: &mut Deadline) -> Result<()> {
        let is_behind = || self.0.finished.load(Ordering::Acquire) < count;
        while is_behind() {
            let timeout = deadline.check()?;
            self.0.progress.wait_while_for(&mut self.0.state.lock(), |_| is_behind(), timeout);
        }
        Ok(())
    }

    pub fn push(&self, task: impl FnOnce() + Send + 'static) -> Result<()> {
        self.wait_for(self.0.pushed.load(Ordering::Acquire).saturating_sub(MAX_TASKS), &mut Deadline::new(None))?;
        let mut state = self.started()?;
        state.tasks.push_back(Box::new(task));
        self.0.pushed.fetch_add(1, Ordering::AcqRel);
        self.0.wake.notify_one();
        Ok(())
    }

    pub fn submit_batch_soon(&self) -> Result<()> {
        if !self.0.batch_is_due.load(Ordering::SeqCst) {
            let _state = self.started()?;
            self.0.batch_is_due.store(true, Ordering::SeqCst);
            self.0.wake.notify_one();
        }
        Ok(())
    }

    fn started(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.0.state.lock();
        if !state.is_started {
            let inner = Arc::clone(&self.0);
            threads::spawn("worker", threads::USUAL_STACK, move || inner.serve())?;
            state.is_started = true;
        }
        Ok(state)
    }
}

impl Inner<dyn Fn() + Send + Sync> {
    /// All work runs without the lock, as it may drop the device and so close the worker.
    fn serve(&self) {
        let mut state = self.state.lock();
        while !state.is_closed {
            if let Some(task) = state.tasks.pop_front() {
                MutexGuard::unlocked(&mut state, task);
                self.finished.fetch_add(1, Ordering::AcqRel);
                self.progress.notify_all();
            } else if !self.batch_is_due.load(Ordering::SeqCst) {
                self.wake.wait(&mut state);
            } else if self.wake.wait_for(&mut state, BATCH_DELAY).timed_out() {
                self.batch_is_due.store(false, Ordering::SeqCst);
                MutexGuard::unlocked(&mut state, &self.submit_batch);
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if !fork::is_forked() {
            self.0.state.lock().is_closed = true;
            self.0.wake.notify_one();
        }
    }
}
