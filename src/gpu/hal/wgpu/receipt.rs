//! Has the device prove that it ran a submission, as a driver may report killed work as finished.
//!
//! Each submission changes two words that the host can read. A copy puts a new stamp in the first, and a kernel adds
//! one to the second. The submission ends with whichever of the two fits its last command.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;
use wgpu::util::DeviceExt;
use wgpu::{BufferUsages, MapMode};

use super::memory::{self, Mapping};
use crate::error::{Result, error};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::Purpose;

const LABEL: &str = "emcompute receipt";
const COUNTING_KERNEL: &str = "@group(0) @binding(0) var<storage, read_write> receipt: array<u32, 2>;
    @compute @workgroup_size(1) fn main() { receipt[1] += 1u; }";
const STAMPS: [u32; 2] = [0, 1];
const BYTES: u64 = 8;

type Spares = Arc<Mutex<Vec<Words>>>;

pub(super) struct Receipts {
    stamps: wgpu::Buffer,
    /// `None` where kernels cannot reach mapped memory.
    counter: Option<wgpu::ComputePipeline>,
    spares: Spares,
}

#[derive(Clone)]
struct Words {
    buffer: wgpu::Buffer,
    /// Where they stay mapped, and how the kernel reaches them.
    bound: Option<(usize, wgpu::BindGroup)>,
    /// What they hold once all that is encoded has run.
    expected: [u32; 2],
}

pub struct Receipt {
    words: Words,
    /// Set on submission, if the words do not stay mapped.
    mapping: Option<Mapping>,
    spares: Spares,
}

impl Receipts {
    pub fn new(device: &wgpu::Device, binds_mapped_memory: bool) -> Result<Self> {
        let (contents, usage) = (bytemuck::bytes_of(&STAMPS), BufferUsages::COPY_SRC);
        let stamps =
            device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: Some(LABEL), contents, usage });
        let counter = binds_mapped_memory.then(|| counter(device)).transpose()?;
        Ok(Self { stamps, counter, spares: Spares::default() })
    }

    pub fn start(&self, device: &wgpu::Device) -> Result<Receipt> {
        let spare = self.spares.lock().pop();
        let words = spare.map_or_else(|| self.new_words(device), Ok)?;
        Ok(Receipt { words, mapping: None, spares: Arc::clone(&self.spares) })
    }

    fn new_words(&self, device: &wgpu::Device) -> Result<Words> {
        let Some(counter) = &self.counter else {
            let buffer = memory::create_buffer(device, LABEL, BYTES, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
            return Ok(Words { buffer, bound: None, expected: [0; 2] });
        };
        let (buffer, address) = memory::create_mapped(device, LABEL, BYTES, Purpose::Download)?;
        // SAFETY: the mapping is new, and holds the two words.
        unsafe { std::ptr::with_exposed_provenance_mut::<[u32; 2]>(address).write([0; 2]) };
        let entries = &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }];
        let layout = &counter.get_bind_group_layout(0);
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor { label: Some(LABEL), layout, entries });
        Ok(Words { buffer, bound: Some((address, group)), expected: [0; 2] })
    }

    /// Has a pass prove that it ran to its end, if that can be done.
    pub fn count(&self, receipt: &mut Receipt, pass: &mut wgpu::ComputePass<'_>) -> bool {
        let (Some(counter), Some((_, group))) = (&self.counter, &receipt.words.bound) else { return false };
        pass.set_pipeline(counter);
        pass.set_bind_group(0, group, &[]);
        // One dispatch could overtake the kernels before it. The barrier that a second needs waits for them all.
        for _ in 0..2 {
            pass.dispatch_workgroups(1, 1, 1);
            receipt.words.expected[1] = receipt.words.expected[1].wrapping_add(1);
        }
        true
    }

    pub fn stamp(&self, receipt: &mut Receipt, encoder: &mut wgpu::CommandEncoder) {
        let Words { buffer, expected: [stamp, _], .. } = &mut receipt.words;
        *stamp ^= 1;
        encoder.copy_buffer_to_buffer(&self.stamps, 4 * u64::from(*stamp), buffer, 0, 4);
    }
}

fn counter(device: &wgpu::Device) -> Result<wgpu::ComputePipeline> {
    let module =
        crate::shader::parsing::parse(COUNTING_KERNEL).map_err(|problem| error!(Internal, "{}", problem.message))?;
    let (label, source) = (Some(LABEL), wgpu::ShaderSource::Naga(Cow::Owned(module)));
    Ok(device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions::default(),
        cache: None,
    }))
}

impl Receipt {
    /// Its buffer, if that stays mapped.
    pub(super) fn mapped_buffer(&self) -> Option<&wgpu::Buffer> {
        self.words.bound.as_ref().map(|_| &self.words.buffer)
    }

    pub(super) fn note_submitted(&mut self) {
        self.mapping = self.words.bound.is_none().then(|| Mapping::request(&self.words.buffer, MapMode::Read, BYTES));
    }

    /// Whether a submission that the driver reports as finished really ran.
    pub(crate) fn has_run(&self, context: &Context) -> Result<bool> {
        let Words { buffer, bound, expected } = &self.words;
        let found: [u32; 2] = match (bound, &self.mapping) {
            // SAFETY: the buffer keeps the words mapped, and the device is done with them.
            (Some((address, _)), _) => unsafe { std::ptr::with_exposed_provenance::<[u32; 2]>(*address).read() },
            (None, mapping) => context.with_wgpu(|device, _| {
                mapping.as_ref().expect("it was submitted").wait(context, device)?;
                let view = buffer.get_mapped_range(..).map_err(|cause| Mapping::failed(&cause))?;
                let found = bytemuck::pod_read_unaligned(&view);
                drop(view);
                buffer.unmap();
                Ok(found)
            })?,
        };
        self.spares.lock().push(self.words.clone());
        Ok(found == *expected)
    }
}
