//! Timestamp queries for wgpu's executor.

use wgpu::BufferUsages;

use super::memory::create_buffer;
use crate::gpu::hal::clock::READING_BYTES;

pub struct Queries {
    pub(super) set: wgpu::QuerySet,
    pub(super) resolved: wgpu::Buffer,
}

impl Queries {
    pub fn new(device: &wgpu::Device, count: u32) -> Self {
        let (label, usage) = ("emcompute timestamps", BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
        let set = wgpu::QuerySetDescriptor { label: Some(label), ty: wgpu::QueryType::Timestamp, count };
        Self {
            set: device.create_query_set(&set),
            resolved: create_buffer(device, label, u64::from(count) * READING_BYTES, usage),
        }
    }
}
