//! A kernel as the driver compiled it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::context::Context;
use super::driver_object::DriverObject;
use super::vulkan::pipeline::Pipeline as VulkanPipeline;
use super::wgpu::pipeline::Pipeline as PortablePipeline;
use crate::error::{Result, Status, error};
use crate::host::{exit, unique_id};
use crate::shader::report::ReportSchema;
use crate::shader::rewrite::{Descriptor, Rewritten};

pub(crate) struct Pipeline {
    pub id: u64,
    pub descriptors: Vec<Descriptor>,
    /// Set if its last binding is the report block.
    pub schema: Option<Arc<ReportSchema>>,
    pub(super) compiled: DriverObject<Compiled>,
}

pub(super) enum Compiled {
    Vulkan(VulkanPipeline),
    Portable(PortablePipeline),
}

impl Pipeline {
    /// What the driver is given, unless wgpu translates the kernel.
    pub fn spirv(context: &Context, kernel: &Rewritten, is_native: bool) -> Result<Option<Vec<u32>>> {
        context.spirv.as_ref().map(|spirv| spirv.write(kernel, is_native)).transpose()
    }

    /// Compiles it for the Vulkan executor if `is_native`, and else for wgpu's.
    pub fn new(context: &Arc<Context>, kernel: Rewritten, is_native: bool) -> Result<Self> {
        static COMPILED: AtomicU64 = AtomicU64::new(0);
        let (descriptors, schema) = (kernel.descriptors.clone(), kernel.schema.clone());
        let compiled = if is_native {
            context.own(Compiled::Vulkan(context.note_loss(VulkanPipeline::new(context, &kernel))?))
        } else {
            let code = Self::spirv(context, &kernel, false)?;
            let compiled = context.with_wgpu(|device, _| {
                Ok(context.own(Compiled::Portable(PortablePipeline::new(device, kernel, code))))
            });
            // The module is valid, so a refusal here is of something that this backend lacks.
            compiled.map_err(|cause| match cause.status() {
                Status::Internal => error!(Unsupported, "{} cannot run this kernel: {cause}", context.info),
                _ => cause,
            })?
        };
        // A driver's compiler sets up its statics over its first few runs.
        if (COMPILED.fetch_add(1, Ordering::Relaxed) + 1).is_power_of_two() {
            exit::precede_driver();
        }
        Ok(Self { id: unique_id(), descriptors, schema, compiled })
    }
}
