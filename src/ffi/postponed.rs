//! Releases that are asked for in the log callback, as by a garbage collector, and done after it.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::logging;
use crate::Result;
use crate::gpu::interrupt;

type Release = Box<dyn FnOnce() -> Result<()> + Send>;

static WAITING: Mutex<Vec<Release>> = Mutex::new(Vec::new());
/// Spares every call the lock.
static IS_ANY_WAITING: AtomicBool = AtomicBool::new(false);

/// Runs `release` now or, from the log callback, when a later call ends.
pub(super) fn now_or_later(release: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    if !logging::is_in_callback() {
        return release();
    }
    WAITING.lock().push(Box::new(release));
    IS_ANY_WAITING.store(true, Ordering::Release);
    Ok(())
}

pub(super) fn catch_up() {
    // A release may wait for a device, which no callback can.
    if !IS_ANY_WAITING.load(Ordering::Relaxed) || logging::is_in_callback() || interrupt::forbid_reentry().is_err() {
        return;
    }
    while IS_ANY_WAITING.swap(false, Ordering::Acquire) {
        let releases = std::mem::take(&mut *WAITING.lock());
        for release in releases {
            release().unwrap_or_else(|error| log::warn!("an object was not released: {error}"));
        }
    }
}
