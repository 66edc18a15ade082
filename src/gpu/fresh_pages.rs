//! Has the system back newly allocated memory with pages before results arrive in it.
//!
//! A step's results cover only a few huge pages, so copying threads that met them one step at a
//! time would queue behind the few threads that are clearing them.

use super::copier;

/// Below this, asking the system costs more than the faults can.
const WORTHWHILE_BYTES: usize = 4 << 20;

/// Changes no byte.
///
/// # Safety
/// The bytes are writable, and no other thread uses them.
pub(super) unsafe fn prepare(bytes: *mut [u8]) {
    let start = bytes.cast::<u8>();
    // An allocator's own records can have brought in the pages at either end.
    if bytes.len() >= WORTHWHILE_BYTES && is_absent(start.wrapping_add(bytes.len() / 2)) {
        let _span = tracing::debug_span!("page faults", bytes = bytes.len()).entered();
        // SAFETY: passed on from the caller.
        unsafe { copier::touch(bytes) };
    }
}

#[cfg(target_os = "linux")]
fn is_absent(byte: *mut u8) -> bool {
    let mut state = 0;
    // SAFETY: neither call touches the page, and one byte of it has one byte of state.
    unsafe {
        let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = byte.map_addr(|address| address / page_bytes * page_bytes);
        libc::mincore(page.cast(), 1, &raw mut state) == 0 && state & 1 == 0
    }
}

/// Other systems give an ordinary allocation no huge pages.
#[cfg(not(target_os = "linux"))]
fn is_absent(_: *mut u8) -> bool {
    false
}
