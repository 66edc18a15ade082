//! Releases that are asked for in a callback, as by a signal handler or a garbage collector.
//!
//! A release may wait for a device, for a lock or for the very call that runs the callback. So it
//! is done when that call ends or, from a thread of the library's own, when any later call does.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::Result;
use crate::host::{callback, guard};

struct Release {
    /// The thread whose call must end first, as it may still use what is released.
    after: Option<usize>,
    run: Box<dyn FnOnce() -> Result<()> + Send>,
}

static WAITING: Mutex<Vec<Release>> = Mutex::new(Vec::new());
/// Spares every call the lock.
static IS_ANY_WAITING: AtomicBool = AtomicBool::new(false);

// How many exports this thread is inside.
thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

/// Unlike `thread::current`, this works while a thread shuts down.
fn this_thread() -> usize {
    DEPTH.with(|depth| std::ptr::from_ref(depth).addr())
}

/// Runs `release` now, unless this export was called from a callback.
pub(super) fn now_or_later(release: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    if callback::current().is_none() {
        return release();
    }
    let mut waiting = WAITING.lock();
    waiting.push(Release { after: (DEPTH.get() > 1).then(this_thread), run: Box::new(release) });
    IS_ANY_WAITING.store(true, Ordering::Relaxed);
    Ok(())
}

/// Runs the body of an export, and then the releases that are due.
pub(super) fn after(body: impl FnOnce() -> Result<()>) -> Result<()> {
    DEPTH.set(DEPTH.get() + 1);
    // The guard turns a panic into an error, so the depth is always restored.
    let outcome = guard::call(body);
    while IS_ANY_WAITING.load(Ordering::Relaxed)
        && DEPTH.get() == 1
        && callback::current().is_none()
        && let Some(release) = take_due()
    {
        guard::call(release.run).unwrap_or_else(|error| log::warn!("an object was not released: {error}"));
    }
    DEPTH.set(DEPTH.get() - 1);
    outcome
}

fn take_due() -> Option<Release> {
    let (mut waiting, here) = (WAITING.lock(), this_thread());
    let position = waiting.iter().rposition(|release| release.after.is_none_or(|thread| thread == here))?;
    IS_ANY_WAITING.store(waiting.len() > 1, Ordering::Relaxed);
    Some(waiting.remove(position))
}
