//! Keeps a forked child out of the driver, whose threads and locks it lacks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::error::{Result, ensure};

static FORKED: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_forked() -> bool {
    FORKED.load(SeqCst)
}

pub(super) fn check_not_forked() -> Result<()> {
    ensure!(
        !is_forked(),
        NoDevice,
        "this process was forked after its parent had used a GPU, and drivers do not survive a fork; \
         spawn the child instead (in Python, use the \"spawn\" start method)"
    );
    Ok(())
}

/// Call this before the first driver, lock or thread that a fork would break.
pub(crate) fn forbid_children() {
    #[cfg(unix)]
    {
        static WATCH: std::sync::Once = std::sync::Once::new();
        extern "C" fn in_child() {
            FORKED.store(true, SeqCst);
        }
        // SAFETY: the handler only stores to an atomic, which is allowed after a fork.
        WATCH.call_once(|| unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
        });
    }
}

/// A driver's clean-up at exit waits for threads and locks that a forked child lacks, and hangs or
/// crashes. Such a child ends just before that, with its output flushed and its own status.
pub(crate) fn skip_driver_at_exit() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::{c_int, c_void};
        unsafe extern "C" {
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        }
        extern "C" fn handler(status: c_int, _: *mut c_void) {
            if is_forked() {
                // SAFETY: a null stream means all of them, and the process is already exiting.
                unsafe {
                    libc::fflush(std::ptr::null_mut());
                    libc::_exit(status);
                }
            }
        }
        // SAFETY: `handler` does not unwind, and the library is never unloaded.
        unsafe { on_exit(handler, std::ptr::null_mut()) };
    }
}
