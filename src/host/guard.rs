//! The guard round every call, which turns a panic into an error and counts the threads that exit must wait for.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::{exit, fork, trace};
use crate::error::{Result, error};

static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// Runs the body of a public call.
pub(crate) fn call<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    if IS_INSIDE.get() {
        return catch(body);
    }
    let result = enter(body);
    exit::hold_back_result();
    result
}

/// Drops a value that calls the driver, or leaks it where that is not safe.
pub(crate) fn release<T>(value: T, drop: impl FnOnce(T)) {
    let mut value = Some(value);
    let body = || exit::check_alive().map(|()| value.take().map(drop));
    if let Err(error) = if IS_INSIDE.get() { catch(body) } else { enter(body) } {
        log::debug!("an object was not released: {error}");
    }
    if let Some(value) = value {
        keep_for_ever(value);
    }
}

/// Leaks a value where a leak checker still finds it. Takes no lock, as a forked child comes here.
fn keep_for_ever<T>(value: T) {
    static NEWEST: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());
    let link = Box::leak(Box::new((AtomicPtr::<()>::default(), value)));
    link.0.store(NEWEST.swap(std::ptr::from_ref(link).cast_mut().cast(), SeqCst), SeqCst);
}

fn enter<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    static INSTALL: Once = Once::new();
    // This goes before the first lock, which a thread that the fork left behind may hold.
    fork::check_not_forked()?;
    INSTALL.call_once(install_hooks);
    THREADS_INSIDE.fetch_add(1, SeqCst);
    let result = exit::check_alive().and_then(|()| trace::during(|| on_behalf_of_caller(body)));
    THREADS_INSIDE.fetch_sub(1, SeqCst);
    result
}

/// Runs part of a call on a helper thread, while the calling thread waits.
pub(crate) fn on_behalf_of_caller<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let was_inside = IS_INSIDE.replace(true);
    let result = catch(body);
    IS_INSIDE.set(was_inside);
    result
}

/// Runs the user's own code from within a call: exit does not wait for it, and its panics print.
pub(crate) fn outside<T>(body: impl FnOnce() -> T) -> T {
    struct Reenter;
    impl Drop for Reenter {
        fn drop(&mut self) {
            THREADS_INSIDE.fetch_add(1, SeqCst);
            IS_INSIDE.set(true);
        }
    }
    let _reenter = IS_INSIDE.replace(false).then(|| {
        THREADS_INSIDE.fetch_sub(1, SeqCst);
        Reenter
    });
    body()
}

fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|payload| Err(error!(Internal, "internal error: {}", panic_message(&*payload))))
}

pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    text.unwrap_or("a panic without a message")
}

pub(super) fn others_are_inside() -> bool {
    THREADS_INSIDE.load(SeqCst) > usize::from(IS_INSIDE.get())
}

fn install_hooks() {
    if cfg!(feature = "c-api") {
        let outer_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match IS_INSIDE.get() {
            true => log::error!("{panic}"),
            false => outer_hook(panic),
        }));
    }
    exit::install();
}
