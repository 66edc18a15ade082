//! Compiles kernels for wgpu's executor.

use std::borrow::Cow;

use crate::gpu::texture;
use crate::shader::rewrite::{Descriptor, Rewritten};
use crate::shader::texture::SampleType;

pub struct Pipeline {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) layout: wgpu::BindGroupLayout,
}

impl Pipeline {
    pub(in crate::gpu) fn new(device: &wgpu::Device, kernel: Rewritten) -> Self {
        let entries = (0..).zip(&kernel.descriptors).map(|(binding, descriptor)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: binding_type(*descriptor),
            count: None,
        });
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries.collect::<Vec<_>>(),
        });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let source =
            wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Naga(Cow::Owned(kernel.module)) };
        // The loop guard makes tight loops up to 40 times slower, and stops no hang.
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
        // SAFETY: bounds checks stay on. An endless loop is undefined, as it is in the caller's own
        // C, and kernel source is trusted as that is.
        let module = unsafe { device.create_shader_module_trusted(source, checks) };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                // The rewrite has done it.
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Self { pipeline, layout }
    }
}

fn binding_type(descriptor: Descriptor) -> wgpu::BindingType {
    use wgpu::{BindingType, SamplerBindingType, StorageTextureAccess, TextureSampleType};
    let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    match descriptor {
        Descriptor::Uniform => buffer(wgpu::BufferBindingType::Uniform),
        Descriptor::Storage { writable } => buffer(wgpu::BufferBindingType::Storage { read_only: !writable }),
        Descriptor::Sampler { compares: true, .. } => BindingType::Sampler(SamplerBindingType::Comparison),
        Descriptor::Sampler { filters: true, .. } => BindingType::Sampler(SamplerBindingType::Filtering),
        Descriptor::Sampler { .. } => BindingType::Sampler(SamplerBindingType::NonFiltering),
        Descriptor::Texture { declared, writable, filtered } => {
            let view_dimension = texture::view_dimension(declared.shape);
            let Some(format) = declared.storage_format else {
                let sample_type = match declared.sample_type {
                    SampleType::F32 => TextureSampleType::Float { filterable: filtered },
                    SampleType::I32 => TextureSampleType::Sint,
                    SampleType::U32 => TextureSampleType::Uint,
                    SampleType::Depth => TextureSampleType::Depth,
                };
                return BindingType::Texture { sample_type, view_dimension, multisampled: false };
            };
            let access = match (declared.readable, writable) {
                (true, true) => StorageTextureAccess::ReadWrite,
                (true, false) => StorageTextureAccess::ReadOnly,
                (false, _) => StorageTextureAccess::WriteOnly,
            };
            let format = texture::wgpu_format(format).expect("reflection gives only formats that exist");
            BindingType::StorageTexture { access, format, view_dimension }
        }
    }
}
