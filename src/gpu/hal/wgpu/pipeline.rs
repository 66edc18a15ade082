//! Compiles kernels for wgpu's executor.

use std::borrow::Cow;

use crate::gpu::hal::texture;
use crate::shader::rewrite::{Descriptor, Rewritten};
use crate::shader::texture::SampleType;

pub struct Pipeline {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) layout: wgpu::BindGroupLayout,
}

impl Pipeline {
    /// `code` is the kernel as SPIR-V, where wgpu is not to translate it.
    pub(crate) fn new(device: &wgpu::Device, kernel: Rewritten, code: Option<Vec<u32>>) -> Self {
        let entries = (0..).zip(&kernel.descriptors).map(|(binding, descriptor)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: binding_type(*descriptor),
            count: None,
        });
        let entries = &Vec::from_iter(entries);
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let name = kernel.module.entry_points[0].name.clone();
        let module = match code {
            Some(code) => from_spirv(device, &name, code),
            None => from_naga(device, kernel.module),
        };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&name),
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some(&name),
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

fn from_naga(device: &wgpu::Device, module: naga::Module) -> wgpu::ShaderModule {
    let source = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Naga(Cow::Owned(module)) };
    // The loop guard makes tight loops up to 40 times slower, and stops no hang.
    let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
    // SAFETY: bounds checks stay on. An endless loop is undefined, as it is in the caller's own
    // C, and kernel source is trusted as that is.
    unsafe { device.create_shader_module_trusted(source, checks) }
}

fn from_spirv(device: &wgpu::Device, name: &str, code: Vec<u32>) -> wgpu::ShaderModule {
    // Only Metal is told the size of a workgroup.
    let entry_point = wgpu::PassthroughShaderEntryPoint { name: name.into(), workgroup_size: (0, 0, 0) };
    let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
        entry_points: vec![entry_point].into(),
        spirv: Some(code.into()),
        ..Default::default()
    };
    // SAFETY: naga wrote the code from a validated module, within the device's capabilities and with its accesses
    // guarded. The layout is made from the same bindings, and a plan checks each argument against them.
    unsafe { device.create_shader_module_passthrough(descriptor) }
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
