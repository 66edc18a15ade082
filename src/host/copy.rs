//! Copies host memory on several threads, since one core cannot keep up with the bus.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::copy_threads::{HELPERS, share};
use crate::shader::report::MARKER;

/// One thread copies less than this before another could join in.
const SHARED_BYTES: usize = 128 << 10;
/// Fits a core's own cache.
const BLOCK_WORDS: usize = 16 << 10;
const PAGE_BYTES: usize = 4 << 10;
pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Copies `len` bytes, or writes zeros if `from` is null.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub from: *const u8,
    pub to: *mut u8,
    pub len: usize,
}

// SAFETY: a transfer is only a description. `run` states the terms for acting on one.
unsafe impl Send for Transfer {}
// SAFETY: as above.
unsafe impl Sync for Transfer {}

impl Transfer {
    pub fn part(self, offset: usize, len: usize) -> Self {
        let from = if self.from.is_null() { self.from } else { self.from.wrapping_add(offset) };
        Self { from, to: self.to.wrapping_add(offset), len }
    }

    /// # Safety
    /// As for [`run`].
    unsafe fn perform(self) {
        // SAFETY: passed on from the caller.
        unsafe {
            if self.from.is_null() {
                self.to.write_bytes(0, self.len)
            } else {
                self.to.copy_from_nonoverlapping(self.from, self.len)
            }
        }
    }

    /// # Safety
    /// As for [`run_unmarked`].
    unsafe fn perform_unmarked(self) {
        // SAFETY: the source is aligned whole words, which nothing writes meanwhile.
        let words = unsafe { std::slice::from_raw_parts(self.from.cast::<u32>(), self.len / 4) };
        // The search leaves a block in the cache for the copy.
        for block in words.chunks(BLOCK_WORDS) {
            let copy = |run: &[u32]| {
                // SAFETY: the run is part of the source, so this is part of the transfer.
                unsafe { self.part(run.as_ptr().addr() - self.from.addr(), size_of_val(run)).perform() }
            };
            if block.contains(&MARKER) {
                block.split(|&word| word == MARKER).filter(|run| !run.is_empty()).for_each(copy)
            } else {
                copy(block)
            }
        }
    }

    /// # Safety
    /// As for [`touch`].
    unsafe fn touch(self) {
        for offset in (0..self.len).step_by(PAGE_BYTES) {
            // SAFETY: the byte is in the target. A read before the write would fault twice.
            let _ = unsafe { AtomicU8::from_ptr(self.to.add(offset)) }.compare_exchange(0, 0, Relaxed, Relaxed);
        }
    }
}

/// Returns when all the transfers are done.
///
/// # Safety
/// Every range is valid until then, and no target overlaps another range.
pub(crate) unsafe fn run(transfers: &[Transfer]) {
    // SAFETY: passed on from the caller.
    unsafe { run_with(transfers, Transfer::perform) }
}

/// Like [`run`], but leaves a word of the target alone where the source holds the marker.
///
/// # Safety
/// As for [`run`]. Each source is aligned whole words.
pub(crate) unsafe fn run_unmarked(transfers: &[Transfer]) {
    // SAFETY: passed on from the caller. Pieces start at multiples of a word.
    unsafe { run_with(transfers, Transfer::perform_unmarked) }
}

/// # Safety
/// As for [`share`].
unsafe fn run_with(transfers: &[Transfer], action: unsafe fn(Transfer)) {
    let total: usize = transfers.iter().map(|transfer| transfer.len).sum();
    if total < SHARED_BYTES || *HELPERS == 0 {
        // SAFETY: passed on from the caller.
        return transfers.iter().for_each(|&transfer| unsafe { action(transfer) });
    }
    // A few pieces each let quick threads make up for slow ones.
    let piece = (total / (2 * (*HELPERS + 1))).next_power_of_two().clamp(32 << 10, 256 << 10);
    // SAFETY: passed on from the caller.
    unsafe { share(transfers, piece, action) }
}

/// Writes to every page of the target, and changes nothing.
///
/// # Safety
/// The target is writable, and no other thread uses it.
pub(crate) unsafe fn touch(target: *mut [u8]) {
    let whole = Transfer { from: std::ptr::null(), to: target.cast(), len: target.len() };
    // Threads that met in one huge page would each clear a new one.
    let head = whole.to.align_offset(HUGE_PAGE_BYTES).min(whole.len);
    // SAFETY: passed on from the caller.
    unsafe { share(&[whole.part(0, head), whole.part(head, whole.len - head)], HUGE_PAGE_BYTES, Transfer::touch) }
}

pub(crate) fn copy(from: &[u8], to: &mut [u8]) {
    assert_eq!(from.len(), to.len());
    // SAFETY: both slices are borrowed for the call, and a mutable one overlaps nothing.
    unsafe { run(&[Transfer { from: from.as_ptr(), to: to.as_mut_ptr(), len: to.len() }]) }
}
