//! Timestamp queries for the Vulkan executor.

use std::sync::Arc;

use ash::vk;

use crate::error::Result;
use crate::gpu::hal::context::Context;

pub struct Queries {
    pub(super) pool: vk::QueryPool,
    context: Arc<Context>,
}

impl Queries {
    pub(crate) fn new(context: &Arc<Context>, count: u32) -> Result<Self> {
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(count);
        // SAFETY: the device is open, and the description is complete.
        let pool = unsafe { context.native().raw.create_query_pool(&info, None) }?;
        Ok(Self { pool, context: Arc::clone(context) })
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        // SAFETY: the queue holds every pool that pending work uses.
        unsafe { self.context.native().raw.destroy_query_pool(self.pool, None) };
    }
}
