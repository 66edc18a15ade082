//! Compiles kernels for the Vulkan executor.

use std::ffi::CString;
use std::sync::Arc;

use ash::vk;

use crate::error::Result;
use crate::gpu::hal::context::Context;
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

impl Pipeline {
    pub(crate) fn new(context: &Arc<Context>, kernel: &Rewritten) -> Result<Self> {
        let device = context.native();
        let code = context.spirv.as_ref().expect("this executor needs Vulkan 1.2").write(kernel, true)?;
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
        device.label(this.raw, &kernel.module.entry_points[0].name);
        Ok(this)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let device = &self.context.native().raw;
        // SAFETY: the queue holds every pipeline that pending work uses.
        unsafe {
            device.destroy_pipeline(self.raw, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
