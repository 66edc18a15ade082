//! Panics, fork, exit, stacks, deadlines, callbacks, copying threads, the trace file and the settings. No GPU code.

pub(crate) mod copy;
pub(crate) mod copy_threads;
pub(crate) mod deadline;
pub(crate) mod fresh_pages;
pub(crate) mod printer;
pub(crate) mod process;
pub(crate) mod trace_file;

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that no other object in the process has had.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(crate) fn is_switched_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}
