//! Tells when submissions to either Vulkan queue are done, and keeps the two queues in order.

use std::sync::Arc;
use std::time::Duration;

use ash::vk::{self, PipelineStageFlags as Stage};

use super::device_of;
use crate::error::Result;
use crate::gpu::hal::context::Context;

/// A semaphore that counts finished submissions.
pub struct Timeline {
    pub(super) semaphore: vk::Semaphore,
    context: Arc<Context>,
}

impl Timeline {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: timeline semaphores are on for every device that has the fast path.
        let semaphore = unsafe {
            device_of(context).raw.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None)
        }?;
        Ok(Self { semaphore, context: Arc::clone(context) })
    }

    pub fn reached(&self) -> Result<u64> {
        // SAFETY: the semaphore is alive, and may be read from any thread.
        Ok(unsafe { device_of(&self.context).raw.get_semaphore_counter_value(self.semaphore) }?)
    }

    /// Has the one submission that `submit` makes to wgpu's queue wait for the ticket before
    /// `ticket`, and then reach it.
    pub fn around_wgpu<T>(&self, queue: &wgpu::Queue, ticket: u64, submit: impl FnOnce() -> T) -> T {
        // SAFETY: the queue is only told of a semaphore that outlives its work.
        let queue = unsafe { queue.as_hal::<wgpu::hal::api::Vulkan>() }.expect("this is a Vulkan queue");
        queue.add_wait_semaphore(self.semaphore, Some(ticket - 1), Stage::ALL_COMMANDS);
        queue.add_signal_semaphore(self.semaphore, Some(ticket));
        let outcome = submit();
        // A submission that failed has left them behind.
        queue.remove_wait_semaphore(self.semaphore);
        queue.remove_signal_semaphore(self.semaphore);
        outcome
    }

    /// Sleeps until the count reaches `ticket` or the time is up.
    pub fn wait(&self, ticket: u64, timeout: Duration) -> Result<()> {
        let (semaphores, values) = ([self.semaphore], [ticket]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is alive, and may be waited on from any thread.
        match unsafe { device_of(&self.context).raw.wait_semaphores(&info, timeout.as_nanos() as u64) } {
            Ok(()) | Err(vk::Result::TIMEOUT) => Ok(()),
            Err(failure) => Err(failure.into()),
        }
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        // SAFETY: the queue waits for its work before it drops this.
        unsafe { device_of(&self.context).raw.destroy_semaphore(self.semaphore, None) };
    }
}
