//! Readings of a device's own clock.

use std::sync::Arc;

use super::context::Context;
use super::driver_object::DriverObject;
use super::vulkan::queries::Queries as VulkanQueries;
use super::wgpu::queries::Queries as PortableQueries;
use crate::error::Result;
use crate::host::unique_id;

/// The most readings in one submission.
pub(crate) const READINGS: u32 = 64;
pub(crate) const READING_BYTES: u64 = 8;

/// The places that one submission's readings are written to.
pub(crate) struct Queries {
    pub id: u64,
    pub(super) set: DriverObject<QuerySet>,
}

pub(super) enum QuerySet {
    Vulkan(VulkanQueries),
    Portable(PortableQueries),
}

impl Queries {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let set = match context.vulkan {
            Some(_) => context.own(QuerySet::Vulkan(VulkanQueries::new(context, READINGS)?)),
            None => context
                .with_wgpu(|device, _| Ok(context.own(QuerySet::Portable(PortableQueries::new(device, READINGS)))))?,
        };
        Ok(Arc::new(Self { id: unique_id(), set }))
    }
}
