//! Printing from kernels, and timing them.

use std::cell::Cell;
use std::ffi::{c_char, c_void};

use super::convert::{UserPointer, c_string, store, text};
use super::device::emc_device;
use super::event::{emc_event, store_event};
use super::status::export;
use crate::Status;
use crate::error::ensure;
use crate::host::trace;

thread_local!(static OPEN_SLICES: Cell<usize> = const { Cell::new(0) });

/// Takes one line that a kernel printed, as UTF-8 without its line break, which lasts until it
/// returns. It may run on any thread, on several at once, and must not call the library.
pub type emc_print_callback = Option<unsafe extern "C" fn(line: *const c_char, user: *mut c_void)>;

/// Sends what kernels print with `debugPrintf` to `callback`, for the whole process. NULL restores
/// the default, which is standard error.
///
/// A kernel's lines arrive at the latest when a call that waits for it returns. The earlier
/// callback is not called once this has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_set_print_callback(callback: emc_print_callback, user: *mut c_void) -> Status {
    let user = UserPointer(user);
    export(|| {
        crate::set_print_handler(callback.map(|callback| {
            // SAFETY: the caller keeps the callback and its pointer valid until it replaces them.
            Box::new(move |line: &str| unsafe { callback(c_string(line).as_ptr(), { user }.0) }) as _
        }))
    })
}

/// Like emc_event_create(), and also reads the device's clock at that point.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_event_create_timed(device: emc_device, event: *mut emc_event) -> Status {
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store_event(event, || device.or_default()?.timed_event()) })
}

/// Waits for two timed events of one device, and gives the time between them by its clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_event_elapsed(start: emc_event, end: emc_event, nanoseconds: *mut u64) -> Status {
    let measure = || Ok(end.get()?.since(&start.get()?)?.as_nanos() as u64);
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(nanoseconds, "nanoseconds", measure) })
}

/// Starts a slice of this thread's track in the profile, for work of the caller's own on the host.
///
/// The slice is called `host NAME`, and lasts until emc_profile_end(). Slices may nest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_profile_begin(name: *const c_char) -> Status {
    export(|| {
        // SAFETY: the caller passes a string.
        let name = unsafe { text(name, "name") }?;
        trace::begin("host", || serde_json::json!({ "name": name }));
        OPEN_SLICES.set(OPEN_SLICES.get() + 1);
        Ok(())
    })
}

/// Ends the slice that this thread began last.
#[unsafe(no_mangle)]
pub extern "C" fn emc_profile_end() -> Status {
    export(|| {
        ensure!(
            OPEN_SLICES.get() > 0,
            InvalidArgument,
            "this thread has no slice to end; call emc_profile_begin() first"
        );
        OPEN_SLICES.set(OPEN_SLICES.get() - 1);
        trace::end();
        Ok(())
    })
}
