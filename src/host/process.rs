//! Keeps the host process safe: contains panics, and stays out of the driver after a fork and
//! during exit.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Result, ensure, error};

/// How long exit waits for other threads, and then for the devices, to leave the driver.
pub(crate) const EXIT_PATIENCE: Duration = Duration::from_secs(10);
/// How long a call that exit cut short holds back its error. The process is usually gone by
/// then, and an exit handler that joins the thread is not left waiting for ever.
const EXIT_GRACE: Duration = Duration::from_secs(2);

static FORKED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static RUNS_EXIT: Cell<bool> = const { Cell::new(false) };
}

/// Runs the body of a public call. A panic becomes an error.
pub(crate) fn guard<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    if IS_INSIDE.get() {
        return catch(body);
    }
    let result = enter(body);
    if EXITING.load(SeqCst) && !RUNS_EXIT.get() && !is_forked() {
        thread::sleep(EXIT_GRACE);
    }
    result
}

/// Drops a value that calls the driver, or leaks it where that is not safe.
pub(crate) fn release<T>(value: T, drop: impl FnOnce(T)) {
    let mut value = Some(value);
    let body = || check_alive().map(|()| value.take().map(drop));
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
    // Checked before the first lock, which a thread that the fork left behind may hold.
    ensure!(
        !is_forked(),
        NoDevice,
        "this process was forked after its parent had used a GPU, and drivers do not survive a fork; \
         spawn the child instead (in Python, use the \"spawn\" start method)"
    );
    INSTALL.call_once(install_hooks);
    THREADS_INSIDE.fetch_add(1, SeqCst);
    let result = check_alive().and_then(|()| on_behalf_of_caller(body));
    THREADS_INSIDE.fetch_sub(1, SeqCst);
    result
}

/// Runs part of a call on a helper thread, while the calling thread waits.
pub(crate) fn on_behalf_of_caller<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let was_inside = IS_INSIDE.replace(true);
    let result = if was_inside { catch(body) } else { catch(|| crate::gpu::stream::profile::traced(body)) };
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
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(error!(Internal, "internal error: {}", text.unwrap_or("a panic without a message")))
    })
}

/// Runs compiler or driver set-up code, which needs more stack than a caller's thread may have.
pub(crate) fn on_large_stack<T: Send>(bytes: usize, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("emcompute-setup".into()).stack_size(bytes);
        let helper = builder.spawn_scoped(scope, || on_behalf_of_caller(body));
        let helper = helper.map_err(|cause| error!(OutOfMemory, "cannot start a thread: {cause}"))?;
        helper.join().expect("the helper catches its panics")
    })
}

pub(crate) fn is_forked() -> bool {
    FORKED.load(SeqCst)
}

/// Long calls ask between their steps, so that exit need not wait for them.
pub(crate) fn check_alive() -> Result<()> {
    ensure!(!EXITING.load(SeqCst), NoDevice, "the process is exiting, and the GPU driver is shutting down");
    Ok(())
}

/// Call after a driver may have registered exit handlers. The latest handler runs first.
pub(crate) fn precede_driver_at_exit() {
    extern "C" fn handler() {
        stop_for_exit();
    }
    // SAFETY: `handler` does not unwind, and `stay_loaded` keeps its code mapped.
    unsafe { libc::atexit(handler) };
}

/// A driver's clean-up at exit waits for threads and locks that a forked child lacks, and hangs or
/// crashes. Such a child ends just before that, with its output flushed and its own status.
pub(crate) fn skip_driver_in_forked_exit() {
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
        // SAFETY: `handler` does not unwind, and `stay_loaded` keeps its code mapped.
        unsafe { on_exit(handler, std::ptr::null_mut()) };
    }
}

fn stop_for_exit() {
    if is_forked() || EXITING.load(SeqCst) {
        return;
    }
    let patience = super::deadline::Patience::uninterrupted(Some(EXIT_PATIENCE));
    release((), |()| crate::gpu::api::registry::deliver_printed_lines(patience));
    EXITING.store(true, SeqCst);
    RUNS_EXIT.set(true);
    let deadline = Instant::now() + EXIT_PATIENCE;
    while others_are_inside() && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(200));
    }
    let settled = on_behalf_of_caller(|| {
        crate::gpu::api::registry::settle_software_devices(deadline);
        crate::gpu::stream::profile::finish();
        Ok(())
    });
    drop(settled);
}

fn others_are_inside() -> bool {
    THREADS_INSIDE.load(SeqCst) > usize::from(IS_INSIDE.get())
}

fn install_hooks() {
    if cfg!(feature = "c-api") {
        let outer_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(
            move |panic| {
                if IS_INSIDE.get() { log::error!("{panic}") } else { outer_hook(panic) }
            },
        ));
    }
    precede_driver_at_exit();
    #[cfg(unix)]
    unix::stay_loaded();
}

/// Call before the first driver, lock or thread that a fork would break.
pub(crate) fn forbid_forked_children() {
    #[cfg(unix)]
    unix::watch_forks();
}

#[cfg(unix)]
mod unix {
    use super::{FORKED, Once, SeqCst};

    pub fn watch_forks() {
        static WATCH: Once = Once::new();
        extern "C" fn in_child() {
            FORKED.store(true, SeqCst);
        }
        // SAFETY: the handler only stores to an atomic, which is allowed after a fork.
        WATCH.call_once(|| unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
        });
    }

    /// Our threads and the drivers' outlive a `dlclose`, so the code has to as well.
    pub fn stay_loaded() {
        // SAFETY: `Dl_info` is plain data that `dladdr` fills, and the name that it gives belongs
        // to an object that is loaded, so `RTLD_NOLOAD` runs no initialiser.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(stay_loaded as *const libc::c_void, &raw mut info) != 0 {
                libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
            }
        }
    }
}

/// A driver that another thread is still loading registers its exit handlers after ours. The main
/// thread's destructors run before any handler, so they stop that thread first.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod early_exit {
    struct Watch;

    impl Drop for Watch {
        fn drop(&mut self) {
            if super::others_are_inside() {
                super::stop_for_exit();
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
