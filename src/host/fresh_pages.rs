//! Pre-faults newly allocated output memory.
//!
//! One submission's results cover only a few huge pages. Copying threads that met them there would
//! queue behind the few threads for which the system is clearing a page.

use serde_json::json;

use super::copy::Transfer;
use super::deadline::Deadline;
use super::slice::HostSlice;
use super::{copy_threads, trace};
use crate::error::Result;

pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;
const PAGE_BYTES: usize = 4 << 10;
/// Below this, asking the system costs more than the faults can.
const WORTHWHILE_BYTES: u64 = 4 << 20;
/// How much is touched between two looks for an interrupt.
const CHUNK_BYTES: u64 = 128 << 20;

/// Changes no byte.
pub(crate) fn prepare(output: HostSlice) -> Result<()> {
    let len = output.len();
    // An allocator's own records can have brought in the pages at either end.
    if len < WORTHWHILE_BYTES || !is_new(output.part(len / 2, 1)) {
        return Ok(());
    }
    let _span = trace::span("page faults", || json!({ "bytes": len }));
    let mut deadline = Deadline::new(None);
    let touch_pages =
        |Transfer { to, .. }| (0..to.len()).step_by(PAGE_BYTES).for_each(|offset| to.part(offset, 1).touch());
    for offset in (0..len).step_by(CHUNK_BYTES as usize) {
        deadline.check()?;
        let chunk = Transfer::new(None, output.part(offset, CHUNK_BYTES.min(len - offset)));
        // Threads that met in one huge page would each clear a new one.
        let head = (chunk.to.start().align_offset(HUGE_PAGE_BYTES) as u64).min(chunk.to.len());
        let parts = [chunk.part(0, head), chunk.part(head, chunk.to.len() - head)];
        copy_threads::share(&parts, HUGE_PAGE_BYTES as u64, touch_pages);
    }
    Ok(())
}

/// Whether the byte is in private memory that has not been used. A mapped file's pages would be
/// written to disk for being touched.
#[cfg(target_os = "linux")]
fn is_new(byte: HostSlice) -> bool {
    use std::os::unix::fs::FileExt;
    const FILE_OR_SHARED: u64 = 1 << 61;

    // SAFETY: this only reads a setting.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let (page, mut state, mut entry) = (byte.start().addr() / page_bytes, 0, [0; 8]);
    // SAFETY: the call does not touch the page, and gives one byte of state for it.
    let failed = unsafe { libc::mincore(byte.start().with_addr(page * page_bytes).cast(), 1, &raw mut state) } != 0;
    if failed || state & 1 == 1 {
        return false;
    }
    // The system tells the kind only of a page that is present.
    byte.touch();
    let read = std::fs::File::open("/proc/self/pagemap").and_then(|map| map.read_exact_at(&mut entry, 8 * page as u64));
    read.is_ok() && u64::from_ne_bytes(entry) & FILE_OR_SHARED == 0
}

/// Other systems give an ordinary allocation no huge pages.
#[cfg(not(target_os = "linux"))]
fn is_new(_: HostSlice) -> bool {
    false
}
