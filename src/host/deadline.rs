//! Lets a thread break out of its own long calls, as Ctrl-C does in Python.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::process;
use crate::error::{Result, ensure};

/// How often a long call asks.
pub(crate) const INTERVAL: Duration = Duration::from_millis(20);

type Check = Box<dyn FnMut() -> bool>;

thread_local! {
    static CHECK: RefCell<Option<Check>> = const { RefCell::new(None) };
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Sets a function that this thread's long calls ask about every 20 ms.
///
/// When it returns true the call ends with [`Status::Interrupted`](crate::Status::Interrupted),
/// or `PartialWrite`, and touches the caller's memory no more. Work that the device has begun
/// still runs. A call that has the device working in pinned memory first waits for that work.
/// The function cannot itself give work to a device.
pub fn set_interrupt_check(check: Option<Box<dyn FnMut() -> bool>>) {
    // A thread that is shutting down, or is inside the check, keeps what it has.
    let _ = CHECK.try_with(|slot| slot.try_borrow_mut().map(|mut slot| *slot = check).is_ok());
}

/// Refuses a call from within [`as_callback`].
pub(crate) fn forbid_reentry() -> Result<()> {
    ensure!(
        !IS_IN_CALLBACK.get(),
        InvalidArgument,
        "an interrupt or print callback cannot give work to a device or wait for one"
    );
    Ok(())
}

/// When a call gives up.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    deadline: Option<Instant>,
    can_be_interrupted: bool,
    /// Set by the first slice, so that a call that never blocks need not read the clock.
    next_check: Option<Instant>,
}

impl Patience {
    pub const ENDLESS: Self = Self { deadline: None, can_be_interrupted: false, next_check: None };

    pub fn new(timeout: Option<Duration>) -> Self {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { deadline, can_be_interrupted: true, next_check: None }
    }

    pub fn uninterrupted(timeout: Option<Duration>) -> Self {
        Self { can_be_interrupted: false, ..Self::new(timeout) }
    }

    /// How long the call may block before it asks again.
    pub fn next_slice(&mut self) -> Result<Duration> {
        process::check_alive()?;
        let now = Instant::now();
        if self.can_be_interrupted && *self.next_check.get_or_insert(now + INTERVAL) <= now {
            self.next_check = Some(now + INTERVAL);
            ensure!(!is_interrupted(), Interrupted, "the call was interrupted");
        }
        let left = self.deadline.map_or(INTERVAL, |deadline| deadline.saturating_duration_since(now));
        ensure!(!left.is_zero(), Timeout, "the work did not finish within the time limit");
        Ok(left.min(INTERVAL))
    }
}

/// Runs the user's code from a place that may hold a device's locks.
pub(crate) fn as_callback<T>(callback: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_IN_CALLBACK.set(self.0);
        }
    }
    let _restore = Restore(IS_IN_CALLBACK.replace(true));
    callback()
}

fn is_interrupted() -> bool {
    as_callback(|| CHECK.try_with(|check| check.borrow_mut().as_mut().is_some_and(|check| check())).unwrap_or(false))
}
