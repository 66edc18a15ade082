//! The Vulkan fast path: mapped memory, and an executor that replays command buffers.
//!
//! wgpu still opens the device and owns it. This module decides nothing about a launch.

pub(super) mod adapter;
pub(super) mod device;
mod encoder;
pub(super) mod executor;
pub(super) mod external;
pub(super) mod matrices;
pub(super) mod memory;
mod memory_types;
pub(super) mod pipeline;
pub(super) mod queries;
pub(super) mod spirv;
pub(super) mod timeline;
pub(super) mod transfer;
