//! Stops all use of the driver before its own exit handlers run.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

#[cfg(windows)]
use super::windows::{self, has_ended_other_threads};
use super::{fork, guard, trace};
use crate::error::{Result, ensure};

/// How long exit waits for printed lines.
pub(crate) const WAIT: Duration = Duration::from_secs(10);
/// How long it then waits for other threads and the devices. On Windows a thread that loads a driver blocks on a lock
/// that exit holds, and one that outlasts the wait is ended before any driver shuts down.
const WAIT_FOR_CALLS: Duration = if cfg!(windows) { Duration::from_secs(2) } else { WAIT };
/// How long a call that exit cut short holds back its error. The process is usually gone by
/// then, and an exit handler that joins the thread is not left waiting for ever.
const GRACE: Duration = Duration::from_secs(2);

static EXITING: AtomicBool = AtomicBool::new(false);
/// Set when the first device opens.
pub(crate) static HOOKS: OnceLock<Hooks> = OnceLock::new();

thread_local!(static RUNS_EXIT: Cell<bool> = const { Cell::new(false) });

/// What the devices do at exit.
pub(crate) struct Hooks {
    /// Before any exit handler has run, where the system lets us. The program may still make calls afterwards.
    #[allow(dead_code, reason = "only glibc lets us")]
    pub early: fn(),
    /// While calls still work.
    pub before: fn(),
    /// Once the calls on other threads have stopped, with the time to end by.
    pub after: fn(Instant),
}

/// Only Windows ends them before it runs exit handlers.
#[cfg(not(windows))]
fn has_ended_other_threads() -> bool {
    false
}

/// Long calls ask now and then, so that exit need not wait for them.
pub(crate) fn check_alive() -> Result<()> {
    let is_exiting = EXITING.load(SeqCst) || has_ended_other_threads();
    ensure!(!is_exiting, NoDevice, "the process is exiting, and the GPU driver is shutting down");
    Ok(())
}

pub(super) fn hold_back_result() {
    if EXITING.load(SeqCst) && !RUNS_EXIT.get() && !fork::is_forked() && !has_ended_other_threads() {
        thread::sleep(GRACE);
    }
}

/// Call this after a driver may have registered exit handlers, as the latest handler runs first.
pub(crate) fn precede_driver() {
    // Windows shuts drivers down after all such handlers, and registering one blocks while they run.
    if !cfg!(windows) {
        stop_at_exit();
    }
}

fn stop_at_exit() {
    // SAFETY: `stop` does not unwind, and `install` keeps its code mapped.
    unsafe { libc::atexit(stop) };
}

/// Our threads and the drivers' outlive a `dlclose` or a `FreeLibrary`, so this makes the code outlive it as well.
pub(super) fn install() {
    stop_at_exit();
    #[cfg(windows)]
    {
        windows::pin_library();
        windows::at_exit_of_program(stop);
    }
    #[cfg(unix)]
    // SAFETY: `Dl_info` is plain data that `dladdr` fills, and the name that it gives belongs
    // to an object that is loaded, so `RTLD_NOLOAD` runs no initialiser.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(install as *const libc::c_void, &raw mut info) != 0 {
            libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

extern "C" fn stop() {
    if fork::is_forked() || EXITING.load(SeqCst) {
        return;
    }
    if has_ended_other_threads() {
        // Nothing is left to wait for, but a thread that was ended in a call may hold the trace's lock.
        if !guard::others_are_inside() {
            trace::finish();
        }
        return;
    }
    guard::release(HOOKS.get(), |hooks| hooks.iter().for_each(|hooks| (hooks.before)()));
    EXITING.store(true, SeqCst);
    RUNS_EXIT.set(true);
    let end = Instant::now() + WAIT_FOR_CALLS;
    while guard::others_are_inside() && Instant::now() < end {
        thread::sleep(Duration::from_micros(200));
    }
    drop(guard::on_behalf_of_caller(|| Ok(HOOKS.get().map(|hooks| (hooks.after)(end)))));
    trace::finish();
}

/// A driver registers exit handlers after ours while another thread loads it, or while its own threads compile. The main
/// thread's destructors run before any handler, so they stop that thread, or let that work finish, first.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod early_exit {
    use super::{HOOKS, fork, guard};

    struct Watch;

    impl Drop for Watch {
        fn drop(&mut self) {
            if guard::others_are_inside() {
                super::stop();
            } else if let Some(hooks) = HOOKS.get().filter(|_| !fork::is_forked()) {
                guard::release((), |()| (hooks.early)());
            }
        }
    }

    thread_local!(static WATCH: Watch = const { Watch });

    extern "C" fn on_load() {
        // SAFETY: both calls only return an id.
        if unsafe { libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid()) } {
            WATCH.with(|_| ());
        }
    }

    #[used]
    // SAFETY: the section holds pointers to functions that the loader calls once.
    #[unsafe(link_section = ".init_array")]
    static ON_LOAD: extern "C" fn() = on_load;
}
