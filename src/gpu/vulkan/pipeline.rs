//! Compiles kernels for the Vulkan executor.

use std::ffi::CString;
use std::sync::Arc;

use ash::vk;
use naga::back::spv::{self, Capability};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use wgpu::Features;

use super::device_of;
use crate::error::{Error, Result, Status};
use crate::gpu::context::Context;
use crate::shader::rewrite::{Descriptor, Rewritten};

pub struct Pipeline {
    pub(super) raw: vk::Pipeline,
    pub(super) layout: vk::PipelineLayout,
    set_layout: vk::DescriptorSetLayout,
    context: Arc<Context>,
}

pub(super) fn descriptor_type(descriptor: Descriptor) -> vk::DescriptorType {
    match descriptor {
        Descriptor::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
        Descriptor::Storage { .. } => vk::DescriptorType::STORAGE_BUFFER,
        Descriptor::Texture { .. } | Descriptor::Sampler { .. } => {
            unreachable!("wgpu runs the kernels that have textures")
        }
    }
}

/// What naga may emit for a device that wgpu opened with `features`.
pub(super) fn spirv_options(version: u32, features: Features, is_robust: bool) -> spv::Options<'static> {
    use Capability as C;
    // Vulkan 1.3 requires both features, and wgpu turns them on.
    let is_recent = version >= vk::API_VERSION_1_3;
    let groups: [(bool, &[Capability]); 9] = [
        (true, &[C::Shader, C::Matrix]),
        (is_recent, &[C::DotProduct, C::DotProductInputAll, C::DotProductInput4x8BitPacked]),
        (features.contains(Features::SHADER_F16), &[C::Float16]),
        (features.contains(Features::SHADER_F64), &[C::Float64]),
        (features.contains(Features::SHADER_I16), &[C::Int16]),
        (features.contains(Features::SHADER_INT64), &[C::Int64]),
        (
            features.intersects(Features::SHADER_INT64_ATOMIC_ALL_OPS | Features::SHADER_INT64_ATOMIC_MIN_MAX),
            &[C::Int64Atomics],
        ),
        (features.contains(Features::SHADER_FLOAT32_ATOMIC), &[C::AtomicFloat32AddEXT]),
        (
            features.contains(Features::SUBGROUP),
            &[
                C::GroupNonUniform,
                C::GroupNonUniformVote,
                C::GroupNonUniformArithmetic,
                C::GroupNonUniformBallot,
                C::GroupNonUniformShuffle,
                C::GroupNonUniformShuffleRelative,
                C::GroupNonUniformQuad,
            ],
        ),
    ];
    spv::Options {
        lang_version: if is_recent { (1, 6) } else { (1, 5) },
        flags: spv::WriterFlags::empty(),
        capabilities: Some(groups.into_iter().filter(|(has, _)| *has).flat_map(|(_, group)| group).copied().collect()),
        bounds_check_policies: BoundsCheckPolicies {
            // The rewrite has clamped the indices that need it.
            index: BoundsCheckPolicy::Unchecked,
            buffer: if is_robust { BoundsCheckPolicy::Unchecked } else { BoundsCheckPolicy::Restrict },
            ..BoundsCheckPolicies::default()
        },
        zero_initialize_workgroup_memory: if is_recent {
            spv::ZeroInitializeWorkgroupMemoryMode::Native
        } else {
            spv::ZeroInitializeWorkgroupMemoryMode::Polyfill
        },
        force_loop_bounding: false,
        use_storage_input_output_16: false,
        ..spv::Options::default()
    }
}

impl Pipeline {
    pub(in crate::gpu) fn new(context: &Arc<Context>, kernel: &Rewritten) -> Result<Self> {
        let device = device_of(context);
        let code = spv::write_vec(&kernel.module, &kernel.info, &device.spirv, None)
            .map_err(|cause| Error::from_causes(Status::Unsupported, &cause))?;
        let name = CString::new(kernel.module.entry_points[0].name.as_str()).expect("an identifier has no NUL");
        let bindings = (0..).zip(&kernel.descriptors).map(|(binding, &descriptor)| {
            let entry = vk::DescriptorSetLayoutBinding::default().binding(binding).descriptor_count(1);
            entry.descriptor_type(descriptor_type(descriptor)).stage_flags(vk::ShaderStageFlags::COMPUTE)
        });
        let bindings: Vec<_> = bindings.collect();
        let set = vk::DescriptorSetLayoutCreateInfo::default()
            .flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR)
            .bindings(&bindings);
        // Null handles are safe to destroy, so dropping this cleans up after a failure.
        let mut this = Self {
            raw: vk::Pipeline::null(),
            layout: vk::PipelineLayout::null(),
            set_layout: vk::DescriptorSetLayout::null(),
            context: Arc::clone(context),
        };
        let mut stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE).name(&name);
        if context.info.features.subgroups {
            stage.flags = vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE;
        }
        // SAFETY: naga wrote the code from a validated module, within the device's capabilities,
        // and the kernel was checked against the device's limits. The layout matches its bindings.
        unsafe {
            this.set_layout = device.raw.create_descriptor_set_layout(&set, None)?;
            this.layout = device.raw.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&[this.set_layout]),
                None,
            )?;
            let module = device.raw.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            let info = vk::ComputePipelineCreateInfo::default().layout(this.layout).stage(stage.module(module));
            let created = device.raw.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            device.raw.destroy_shader_module(module, None);
            this.raw = created.map_err(|(_, failure)| failure)?[0];
        }
        Ok(this)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let device = &device_of(&self.context).raw;
        // SAFETY: the queue holds every pipeline that pending work uses.
        unsafe {
            device.destroy_pipeline(self.raw, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
