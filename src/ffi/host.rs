//! Host memory that needs no copy.

use std::ffi::c_void;

use super::convert::{UserPointer, bytes, store};
use super::postponed;
use super::status::{export, export_release};
use crate::Status;
use crate::gpu::memory::pinned;
use crate::host::callback::{self, Callback};

/// Allocates `size` zeroed bytes of pinned memory, aligned to a page.
///
/// compute(), launches, reads and writes recognise any pointer into it, on every device, and let
/// the GPU reach it without a copy. A device pins it on first use; one that cannot, copies as usual.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_host_alloc(size: usize, memory: *mut *mut c_void) -> Status {
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(memory, "memory", || Ok(pinned::allocate(size)?.as_ptr().cast())) })
}

/// Frees memory from emc_host_alloc(), once no device uses it. NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_host_free(memory: *mut c_void) -> Status {
    if memory.is_null() {
        return Status::Ok;
    }
    let memory = UserPointer(memory);
    // SAFETY: the caller does not use the memory again.
    export_release(|| postponed::now_or_later(move || unsafe { pinned::free({ memory }.0.cast()) }))
}

/// Pins the caller's own memory, so that it acts like that of emc_host_alloc().
///
/// It must not overlap other pinned memory, and must not be freed or unmapped before
/// emc_host_unregister(). Pinning is slower than one copy, so it pays only for memory that is reused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_host_register(memory: *mut c_void, size: usize) -> Status {
    // SAFETY: the caller keeps the memory as the comment asks.
    export(|| unsafe { pinned::register(bytes(memory, size, "`memory`")?.cast(), size) })
}

/// Undoes emc_host_register(), and returns once no device uses the memory. NULL does nothing.
///
/// An interrupt, print or log callback cannot wait. There the call is refused while work uses the
/// memory, which stays registered.
#[unsafe(no_mangle)]
pub extern "C" fn emc_host_unregister(memory: *mut c_void) -> Status {
    if memory.is_null() {
        return Status::Ok;
    }
    export_release(|| {
        // The caller is about to free the memory, so it is taken off the list at once. But a message
        // may come from deep in the driver, which must not be entered again to drop the imports.
        let unlisted = pinned::unregister(memory.cast())?;
        if callback::current() == Some(Callback::Log) {
            postponed::now_or_later(|| unlisted.release())
        } else {
            unlisted.release()
        }
    })
}
