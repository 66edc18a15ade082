//! Has the system back newly allocated memory with pages before results arrive in it.
//!
//! A step's results cover only a few huge pages, so copying threads that met them one step at a
//! time would queue behind the few threads that are clearing them.

use std::ptr::slice_from_raw_parts_mut;

use super::copy;
use super::deadline::Patience;
use crate::error::Result;

/// Below this, asking the system costs more than the faults can.
const WORTHWHILE_BYTES: usize = 4 << 20;
/// How much is touched between two looks for an interrupt.
const STRETCH_BYTES: usize = 128 << 20;

/// Changes no byte.
///
/// # Safety
/// The bytes are writable, and no other thread uses them.
pub(crate) unsafe fn prepare(bytes: *mut [u8]) -> Result<()> {
    let (start, len) = (bytes.cast::<u8>(), bytes.len());
    // An allocator's own records can have brought in the pages at either end.
    // SAFETY: passed on from the caller.
    if len < WORTHWHILE_BYTES || !unsafe { is_new(start.wrapping_add(len / 2)) } {
        return Ok(());
    }
    let _span = tracing::debug_span!("page faults", bytes = len).entered();
    let mut patience = Patience::new(None);
    (0..len).step_by(STRETCH_BYTES).try_for_each(|offset| {
        let stretch = slice_from_raw_parts_mut(start.wrapping_add(offset), STRETCH_BYTES.min(len - offset));
        // SAFETY: the stretch lies within the bytes.
        patience.next_slice().map(|_| unsafe { copy::touch(stretch) })
    })
}

/// Whether the byte is in private memory that has not been used. A mapped file's pages would be
/// written to disk for being touched.
///
/// # Safety
/// As for [`prepare`].
#[cfg(target_os = "linux")]
unsafe fn is_new(byte: *mut u8) -> bool {
    use std::os::unix::fs::FileExt;
    const FILE_OR_SHARED: u64 = 1 << 61;

    // SAFETY: this only reads a setting.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let (page, mut state, mut entry) = (byte.addr() / page_bytes, 0, [0; 8]);
    // SAFETY: the call does not touch the page, and gives one byte of state for it.
    if unsafe { libc::mincore(byte.with_addr(page * page_bytes).cast(), 1, &raw mut state) } != 0 || state & 1 == 1 {
        return false;
    }
    // SAFETY: passed on from the caller. The system tells the kind only of a page that is present.
    unsafe { copy::touch(slice_from_raw_parts_mut(byte, 1)) };
    let read = std::fs::File::open("/proc/self/pagemap").and_then(|map| map.read_exact_at(&mut entry, 8 * page as u64));
    read.is_ok() && u64::from_ne_bytes(entry) & FILE_OR_SHARED == 0
}

/// Other systems give an ordinary allocation no huge pages.
#[cfg(not(target_os = "linux"))]
unsafe fn is_new(_: *mut u8) -> bool {
    false
}
