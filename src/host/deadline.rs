//! When a call gives up: at its time limit, at exit, or when its thread is interrupted, as by Ctrl-C in Python.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::callback::Callback;
use super::exit;
use crate::error::{Result, ensure};

/// How often a long call asks.
pub(crate) const INTERVAL: Duration = Duration::from_millis(20);

type Check = Box<dyn FnMut() -> bool>;

thread_local!(static CHECK: RefCell<Option<Check>> = const { RefCell::new(None) });
thread_local!(static IGNORES_INTERRUPTS: Cell<bool> = const { Cell::new(false) });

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

/// Runs work that must not be left half done.
pub(crate) fn without_interrupts<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IGNORES_INTERRUPTS.set(self.0);
        }
    }
    let _restore = Restore(IGNORES_INTERRUPTS.replace(true));
    work()
}

#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    end: Option<Instant>,
    can_be_interrupted: bool,
    /// Set by the first check, so that a call that never blocks need not read the clock.
    next_check: Option<Instant>,
}

impl Deadline {
    pub fn new(timeout: Option<Duration>) -> Self {
        let end = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { end, can_be_interrupted: true, next_check: None }
    }

    pub fn uninterrupted(timeout: Option<Duration>) -> Self {
        Self { can_be_interrupted: false, ..Self::new(timeout) }
    }

    /// Gives `attempt` a time to wait, at first none, until it has a result or the call should give up.
    pub fn retry<T>(&mut self, mut attempt: impl FnMut(Duration) -> Option<T>) -> Result<T> {
        let mut timeout = Duration::ZERO;
        loop {
            if let Some(result) = attempt(timeout) {
                return Ok(result);
            }
            timeout = self.check()?;
        }
    }

    /// Fails if the call should give up. Otherwise gives how long it may block before it checks again.
    pub fn check(&mut self) -> Result<Duration> {
        exit::check_alive()?;
        let now = Instant::now();
        if self.can_be_interrupted && !IGNORES_INTERRUPTS.get() && *self.next_check.get_or_insert(now + INTERVAL) <= now
        {
            self.next_check = Some(now + INTERVAL);
            let ask = || CHECK.try_with(|check| check.borrow_mut().as_mut().is_some_and(|check| check()));
            ensure!(Callback::InterruptOrPrint.run(ask) != Ok(true), Interrupted, "the call was interrupted");
        }
        let left = self.end.map_or(INTERVAL, |end| end.saturating_duration_since(now));
        ensure!(!left.is_zero(), Timeout, "the work did not finish within the time limit");
        Ok(left.min(INTERVAL))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupt_waits_for_work_that_must_not_be_left_half_done() {
        set_interrupt_check(Some(Box::new(|| true)));
        let mut deadline = Deadline { next_check: Some(Instant::now()), ..Deadline::new(None) };
        assert!(without_interrupts(|| deadline.check()).is_ok());
        assert_eq!(deadline.check().unwrap_err().status(), crate::Status::Interrupted);
        set_interrupt_check(None);
    }
}
