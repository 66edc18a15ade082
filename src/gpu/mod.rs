//! Devices and their objects: the only code that calls wgpu or Vulkan.
//!
//! A public call becomes an [`operation::Operation`]. A [`recorder::Recorder`] lowers that to
//! [`command::Command`]s on a [`conveyor::Conveyor`], which moves host data and submits steps to
//! the [`queue::Queue`].

pub(crate) mod adapter;
pub(crate) mod arg;
pub(crate) mod array;
mod array_transfer;
pub(crate) mod buffer;
mod builtin;
mod carpool;
mod clock;
mod command;
pub(crate) mod config;
mod context;
mod conveyor;
pub(crate) mod copier;
mod crew;
pub(crate) mod device;
mod durations;
pub(crate) mod event;
mod failure;
mod fresh_pages;
mod gl_thread;
pub(crate) mod info;
pub(crate) mod interrupt;
pub(crate) mod kernel;
mod lane;
mod launch;
mod lowering;
mod memory;
mod operation;
pub(crate) mod pinned;
pub(crate) mod pinned_pool;
mod pool;
mod portable;
pub(crate) mod printer;
pub(crate) mod process;
mod profile;
mod program;
mod queue;
mod recorder;
pub(crate) mod registry;
pub(crate) mod sampler;
mod schedule;
pub(crate) mod sequence;
mod staging;
mod step;
mod texture;
mod vulkan;

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that no other object in the process has had.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn is_switched_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}
