//! Adapters, devices, allocations, commands and the queue: the only code that calls wgpu or Vulkan.

pub(crate) mod adapter;
pub(crate) mod clock;
pub(crate) mod command;
pub(crate) mod config;
pub(crate) mod context;
pub(crate) mod gl_thread;
pub(crate) mod info;
pub(crate) mod memory;
pub(crate) mod queue;
pub(crate) mod sampler;
pub(crate) mod texture;
pub(crate) mod vulkan;
pub(crate) mod wgpu;
