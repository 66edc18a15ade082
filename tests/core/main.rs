//! The launch path, through the Rust API, on every executor and against CPU references.

#[path = "../common/mod.rs"]
mod common;

mod grids;
