//! The guard round every export, and the message of a thread's last failure.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::mem::ManuallyDrop;

use super::convert::c_string;
use super::{logging, postponed};
use crate::error::ensure;
use crate::host::callback::{self, Callback};
use crate::host::{exit, fork, guard};
use crate::{Result, Status};

thread_local! {
    /// Has no destructor, so that calls from exit handlers and other destructors can still use it.
    static LAST_ERROR: RefCell<ManuallyDrop<Option<CString>>> = const { RefCell::new(ManuallyDrop::new(None)) };
    static CLEAN_UP: CleanUp = const { CleanUp };
}

struct CleanUp;

impl Drop for CleanUp {
    fn drop(&mut self) {
        LAST_ERROR.with_borrow_mut(|last| **last = None);
    }
}

pub(super) fn export(body: impl FnOnce() -> Result<()>) -> Status {
    guarded(|| {
        let is_logging = callback::current() == Some(Callback::Log);
        ensure!(!is_logging, InvalidArgument, "a log callback can only destroy handles and free memory");
        body()
    })
}

fn guarded(body: impl FnOnce() -> Result<()>) -> Status {
    let outcome = guard::call(|| {
        logging::start();
        postponed::after(body)
    });
    let Err(error) = outcome else { return Status::Ok };
    let _ = CLEAN_UP.try_with(|_| ());
    LAST_ERROR.with_borrow_mut(|last| **last = Some(c_string(error.message())));
    error.status()
}

/// For exports that give something back. Where the driver is out of reach, after a fork or in
/// exit, there is nothing to give back, and destructors should not see a failure.
pub(super) fn export_release(body: impl FnOnce() -> Result<()>) -> Status {
    if fork::is_forked() || exit::check_alive().is_err() { Status::Ok } else { guarded(body) }
}

/// The cause of this thread's last failed call, as UTF-8, or "" if none has failed.
///
/// Never NULL. The library owns the text, which lasts until this thread's next failure. A
/// successful call does not clear it.
#[unsafe(no_mangle)]
pub extern "C" fn emc_last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|last| last.as_deref().unwrap_or_default().as_ptr())
}

/// The library's version, such as "7.1.0". The text lasts for ever.
#[unsafe(no_mangle)]
pub extern "C" fn emc_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
