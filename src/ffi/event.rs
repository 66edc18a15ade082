//! Events.

use std::time::Duration;

use super::convert::store;
use super::device::emc_device;
use super::handles::handle;
use super::status::{export, export_release};
use crate::{Event, Result, Status};

/// A timeout for emc_event_wait() that never passes.
#[allow(dead_code, reason = "it is for the header")]
pub const EMC_FOREVER: i64 = -1;

/// Finishes when some work, and all work before it on the same device, is done.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_event {
    pub id: u64,
}

handle!(emc_event, Event, "event");

/// Starts some work, unless there is nowhere to put its event.
///
/// # Safety
/// As for [`store`].
pub(super) unsafe fn store_event(event: *mut emc_event, start: impl FnOnce() -> Result<Event>) -> Result<()> {
    // SAFETY: `event` is NULL or writable, which is all that `store` needs.
    unsafe { store(event, "event", || start().map(emc_event::new)) }
}

/// Makes an event that finishes when all work on the device so far has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_event_create(device: emc_device, event: *mut emc_event) -> Status {
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store_event(event, || device.or_default()?.event()) })
}

/// Gives up the handle. If the work uses host memory, this first waits until it is done with it. A
/// failure that was not reported goes to the next call that waits for the device.
///
/// An interrupt, print or log callback cannot wait, so there such a call is refused.
#[unsafe(no_mangle)]
pub extern "C" fn emc_event_destroy(event: emc_event) -> Status {
    let waited = export_release(|| event.get().map_or(Ok(()), |event| event.release_host_memory()));
    if waited == Status::Ok { event.destroy() } else { waited }
}

/// Sets `*uses` to whether the work may still read or write the host memory that it was given. This neither waits
/// nor reports a failure, so it tells when an event that nobody waits for can be destroyed at no cost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_event_uses_memory(event: emc_event, uses: *mut bool) -> Status {
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(uses, "uses", || Ok(event.get()?.uses_host_memory())) })
}

/// Sets `*done` without waiting, or returns the failure of work that is done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_event_poll(event: emc_event, done: *mut bool) -> Status {
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(done, "done", || event.get()?.poll()) })
}

/// Waits at most `timeout_ns` nanoseconds, or for ever if that is negative, and returns the work's
/// status. After EMC_STATUS_TIMEOUT or EMC_STATUS_INTERRUPTED the work is still going on.
#[unsafe(no_mangle)]
pub extern "C" fn emc_event_wait(event: emc_event, timeout_ns: i64) -> Status {
    export(|| event.get()?.wait(timeout_ns.try_into().ok().map(Duration::from_nanos)))
}
