//! Has the device prove that it ran a submission, as a driver may report killed work as finished.
//!
//! Each submission ends by copying a stamp to a buffer that holds another. Where one pass can fail alone,
//! each also ends by adding one to a counter, which is copied beside the stamp.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;
use wgpu::util::DeviceExt;
use wgpu::{BufferUsages, MapMode};

use super::memory::{Mapping, create_buffer};
use crate::error::{Result, error};
use crate::gpu::hal::context::Context;

const LABEL: Option<&str> = Some("emcompute receipt");
const COUNTING_KERNEL: &str = "@group(0) @binding(0) var<storage, read_write> passes: u32;
    @compute @workgroup_size(1) fn main() { passes += 1u; }";
/// The count of passes, and the two stamps.
const WORDS: [u32; 3] = [0, 1, 2];

/// Buffers that are not in use, each with the stamp that it holds.
type Spares = Arc<Mutex<Vec<(wgpu::Buffer, u32)>>>;

pub(super) struct Receipts {
    words: wgpu::Buffer,
    counter: Option<(wgpu::ComputePipeline, wgpu::BindGroup)>,
    /// The passes that earlier submissions counted, and those of the one that is being encoded.
    submitted: u32,
    pub encoded: u32,
    spares: Spares,
}

/// What a buffer must hold once a submission has run.
pub struct Receipt {
    buffer: wgpu::Buffer,
    mapping: Mapping,
    expected: [u32; 2],
    spares: Spares,
}

impl Receipts {
    pub fn new(device: &wgpu::Device, counts_passes: bool) -> Result<Self> {
        let (contents, usage) = (bytemuck::bytes_of(&WORDS), BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        let words = device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: LABEL, contents, usage });
        let counter = counts_passes.then(|| counter(device, &words)).transpose()?;
        Ok(Self { words, counter, submitted: 0, encoded: 0, spares: Spares::default() })
    }

    pub fn end_pass(&mut self, mut pass: wgpu::ComputePass<'_>) {
        if let Some((pipeline, bind_group)) = &self.counter {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, bind_group, &[]);
            pass.dispatch_workgroups(1, 1, 1);
            self.encoded += 1;
        }
    }

    /// Adds the copies to a submission, and has `submit` hand it to wgpu.
    pub fn end_submission<T>(
        &mut self,
        device: &wgpu::Device,
        mut encoder: wgpu::CommandEncoder,
        submit: impl FnOnce(wgpu::CommandEncoder) -> Result<T>,
    ) -> Result<(T, Receipt)> {
        let new =
            || (create_buffer(device, "emcompute receipt", 8, BufferUsages::MAP_READ | BufferUsages::COPY_DST), 0);
        let spare = self.spares.lock().pop();
        let (buffer, held) = spare.unwrap_or_else(new);
        let stamp = if held == 1 { 2 } else { 1 };
        encoder.copy_buffer_to_buffer(&self.words, 4 * u64::from(stamp), &buffer, 0, 4);
        if self.counter.is_some() {
            encoder.copy_buffer_to_buffer(&self.words, 0, &buffer, 4, 4);
        }
        let submitted = submit(encoder)?;
        self.submitted = self.submitted.wrapping_add(self.encoded);
        let (mapping, expected) = (Mapping::request(&buffer, MapMode::Read, 8), [stamp, self.submitted]);
        Ok((submitted, Receipt { buffer, mapping, expected, spares: Arc::clone(&self.spares) }))
    }
}

fn counter(device: &wgpu::Device, words: &wgpu::Buffer) -> Result<(wgpu::ComputePipeline, wgpu::BindGroup)> {
    let module =
        crate::shader::parsing::parse(COUNTING_KERNEL).map_err(|problem| error!(Internal, "{}", problem.message))?;
    let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: LABEL,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: LABEL, source }),
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions::default(),
        cache: None,
    });
    let entries = &[wgpu::BindGroupEntry { binding: 0, resource: words.as_entire_binding() }];
    let layout = &pipeline.get_bind_group_layout(0);
    Ok((pipeline, device.create_bind_group(&wgpu::BindGroupDescriptor { label: LABEL, layout, entries })))
}

impl Receipt {
    /// Whether a submission that the driver reports as finished really ran.
    pub(crate) fn has_run(&self, context: &Context) -> Result<bool> {
        context.with_wgpu(|device, _| {
            self.mapping.wait(context, device)?;
            let found = self.buffer.get_mapped_range(..).map_err(|cause| Mapping::failed(&cause))?;
            let has_run = *found == *bytemuck::bytes_of(&self.expected);
            drop(found);
            self.buffer.unmap();
            self.spares.lock().push((self.buffer.clone(), self.expected[0]));
            Ok(has_run)
        })
    }
}
