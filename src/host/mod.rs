//! Panics, fork, exit, threads, deadlines, callbacks, copies, the trace file and the settings. No GPU code.

pub(crate) mod cache;
pub(crate) mod callback;
pub(crate) mod copy;
pub(crate) mod copy_threads;
pub(crate) mod deadline;
pub(crate) mod exit;
pub(crate) mod fork;
pub(crate) mod free_list;
pub(crate) mod fresh_pages;
pub(crate) mod guard;
pub(crate) mod machine;
pub(crate) mod printer;
pub(crate) mod settings;
pub(crate) mod slice;
pub(crate) mod threads;
pub(crate) mod trace;
#[cfg(windows)]
mod windows;

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that no other object in the process has had.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
