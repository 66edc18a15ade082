//! Tells when submissions are done, and orders wgpu's with ours, whose accesses wgpu does not know.

use std::sync::Arc;
use std::time::Duration;

use ash::vk::{self, PipelineStageFlags as Stage};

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
            context.native().raw.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None)
        }?;
        Ok(Self { semaphore, context: Arc::clone(context) })
    }

    pub fn reached(&self) -> Result<u64> {
        // SAFETY: the semaphore is alive, and may be read from any thread.
        Ok(unsafe { self.context.native().raw.get_semaphore_counter_value(self.semaphore) }?)
    }

    /// Has the one submission that `submit` makes to wgpu's queue wait for the value before
    /// `value`, and then reach it.
    pub fn around_wgpu<T>(&self, queue: &wgpu::Queue, value: u64, submit: impl FnOnce() -> T) -> T {
        // SAFETY: the queue is only told of a semaphore that outlives its work.
        let queue = unsafe { queue.as_hal::<wgpu::hal::api::Vulkan>() }.expect("this is a Vulkan queue");
        queue.add_wait_semaphore(self.semaphore, Some(value - 1), Stage::ALL_COMMANDS);
        queue.add_signal_semaphore(self.semaphore, Some(value));
        let outcome = submit();
        // A submission that failed has left them behind.
        queue.remove_wait_semaphore(self.semaphore);
        queue.remove_signal_semaphore(self.semaphore);
        outcome
    }

    /// Has all that the main queue is given later wait for the value.
    ///
    /// # Safety
    /// The caller has the queue to itself.
    pub unsafe fn wait_in_queue(&self, value: u64) -> Result<()> {
        let device = self.context.native();
        // SAFETY: the fence that owns the semaphore outlives all work, and the caller vouches for the queue.
        unsafe { wait_in_queue(&device.raw, device.queue, self.semaphore, value) }
    }

    /// Sleeps until the count reaches `value` or the time is up.
    pub fn wait(&self, value: u64, timeout: Duration) -> Result<()> {
        let (semaphores, values) = ([self.semaphore], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is alive, and may be waited on from any thread.
        match unsafe { self.context.native().raw.wait_semaphores(&info, timeout.as_nanos() as u64) } {
            Ok(()) | Err(vk::Result::TIMEOUT) => Ok(()),
            Err(failure) => Err(failure.into()),
        }
    }
}

/// # Safety
/// The timeline semaphore outlives the wait, and the caller has the queue to itself.
pub(super) unsafe fn wait_in_queue(
    device: &ash::Device,
    queue: vk::Queue,
    semaphore: vk::Semaphore,
    value: u64,
) -> Result<()> {
    let (semaphores, values) = ([semaphore], [value]);
    let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&values);
    let wait = vk::SubmitInfo::default().wait_semaphores(&semaphores).wait_dst_stage_mask(&[Stage::ALL_COMMANDS]);
    // SAFETY: the submission names just the semaphore.
    Ok(unsafe { device.queue_submit(queue, &[wait.push_next(&mut values)], vk::Fence::null()) }?)
}

impl Drop for Timeline {
    fn drop(&mut self) {
        // SAFETY: the queue waits for its work before it drops this.
        unsafe { self.context.native().raw.destroy_semaphore(self.semaphore, None) };
    }
}
