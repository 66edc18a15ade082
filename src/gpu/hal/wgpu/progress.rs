//! Has the device prove that it ran a submission.
//!
//! Metal and DirectX 12 report work that the system killed as finished. wgpu gives each compute pass
//! a command buffer of its own, so each pass ends by adding one to a counter on the device, and each
//! submission by copying that counter out.

use std::borrow::Cow;

use wgpu::{BufferUsages, MapMode};

use super::{Mapping, create_buffer};
use crate::error::{Result, error};
use crate::gpu::hal::context::Context;

const KERNEL: &str = "@group(0) @binding(0) var<storage, read_write> passes: u32;
    @compute @workgroup_size(1) fn main() { passes += 1u; }";
const COUNTER_BYTES: u64 = 4;

pub(super) struct PassCounter {
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
    counter: wgpu::Buffer,
    /// The passes of earlier submissions, and of the one that is being encoded.
    submitted: u32,
    encoded: u32,
    /// Buffers to copy the counter to, which are not in use.
    spares: Vec<wgpu::Buffer>,
}

/// Where the counter will be once a submission has run, and what it must read.
pub struct Receipt {
    buffer: wgpu::Buffer,
    mapping: Mapping,
    expected: u32,
}

impl PassCounter {
    pub fn new(device: &wgpu::Device) -> Result<Self> {
        let module = crate::shader::parse(KERNEL).map_err(|problem| error!(Internal, "{}", problem.message))?;
        let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions::default(),
            cache: None,
        });
        let counter = create_buffer(device, COUNTER_BYTES, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: counter.as_entire_binding() }],
        });
        Ok(Self { pipeline, bind_group, counter, submitted: 0, encoded: 0, spares: Vec::new() })
    }

    pub fn begin_submission(&mut self) {
        self.encoded = 0;
    }

    pub fn end_pass(&mut self, mut pass: wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        self.encoded += 1;
    }

    /// Gives the buffer that the counter is copied to, for [`Self::receipt`].
    pub fn end_submission(&mut self, device: &wgpu::Device, encoder: &mut wgpu::CommandEncoder) -> wgpu::Buffer {
        if self.encoded == 0 {
            self.end_pass(encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default()));
        }
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let buffer = self.spares.pop().unwrap_or_else(|| create_buffer(device, COUNTER_BYTES, usage));
        encoder.copy_buffer_to_buffer(&self.counter, 0, &buffer, 0, COUNTER_BYTES);
        buffer
    }

    /// Call this once wgpu has accepted the submission.
    pub fn receipt(&mut self, buffer: wgpu::Buffer) -> Receipt {
        self.submitted = self.submitted.wrapping_add(self.encoded);
        Receipt { mapping: Mapping::request(&buffer, MapMode::Read, COUNTER_BYTES), buffer, expected: self.submitted }
    }

    /// Whether a finished submission, and every one before it, ran all of its passes.
    pub fn has_run(&mut self, context: &Context, device: &wgpu::Device, receipt: &Receipt) -> Result<bool> {
        let Receipt { buffer, mapping, expected } = receipt;
        mapping.wait(context, device)?;
        let has_run = *buffer.get_mapped_range(..).map_err(|cause| Mapping::failed(&cause))? == expected.to_ne_bytes();
        buffer.unmap();
        self.spares.push(buffer.clone());
        Ok(has_run)
    }
}
