//! Adapters, devices, allocations, commands and the queue: the only code that calls wgpu or Vulkan.

pub(crate) mod adapter;
pub(crate) mod capabilities;
pub(crate) mod choice;
pub(crate) mod clock;
pub(crate) mod command;
pub(crate) mod config;
pub(crate) mod context;
pub(crate) mod cuda;
mod driver_object;
mod drivers;
pub(crate) mod fence;
mod gl_thread;
mod imitation;
pub(crate) mod info;
pub(crate) mod memory;
pub(crate) mod pipeline;
pub(crate) mod queue;
pub(crate) mod sampler;
pub(crate) mod texture;
mod vulkan;
mod wgpu;
pub(crate) mod workarounds;

// An application hands these over, and the layers above pass them on.
pub(crate) use ::wgpu::{
    Adapter as WgpuAdapter, Buffer as WgpuBuffer, Device as WgpuDevice, Features as WgpuFeatures, Queue as WgpuQueue,
};
