//! Batched jobs.

#[path = "../common/mod.rs"]
mod common;

mod batches;
mod failures;
mod memory;
mod placement;
mod records;
mod sha256;
