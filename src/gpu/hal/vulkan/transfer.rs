//! Copies between the host's memory and a GPU's own on queues of their own, so that kernels can run meanwhile.
//!
//! Nothing orders these copies with other work but the waits that the caller asks for.

use std::sync::Arc;

use ash::vk::{self, PipelineStageFlags as Stage};

use super::encoder::Encoder;
use super::timeline::Timeline;
use crate::error::Result;
use crate::gpu::hal::command::{Command, Direction};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::{Allocation, Purpose, Region};

/// More submissions than this cannot be in flight, as each holds a block of staging memory.
const MOST_IN_FLIGHT: u64 = 4096;

/// Shows whether the device ran a submission. A transfer queue cannot set an event, so it writes a word.
pub struct Receipt {
    word: Region,
    expected: u32,
}

impl Receipt {
    /// Call this before the executor is told that the submission is finished.
    pub(crate) fn has_run(&self) -> Result<bool> {
        let Region { memory, offset, len } = &self.word;
        memory.mapped(offset + len, false, |words| words.part(*offset, *len).bytes() == self.expected.to_ne_bytes())
    }
}

/// The caller keeps all other use of the device's queues away while it submits through this.
pub struct Executor {
    queue: vk::Queue,
    pool: vk::CommandPool,
    /// Each with the value of its last submission.
    buffers: Vec<(vk::CommandBuffer, u64)>,
    /// A word for each buffer.
    receipts: Arc<Allocation>,
    context: Arc<Context>,
}

impl Executor {
    /// A device with no transfer queues lends its main one, so that tests can take this path.
    pub(crate) fn new(context: &Arc<Context>, direction: Direction) -> Result<Self> {
        let (device, receipts) = (context.native(), Allocation::new(context, Purpose::Download, 4 * MOST_IN_FLIGHT)?);
        receipts.mapped(receipts.size, true, |words| words.write(None))?;
        let (family, queue) = match device.families[..] {
            // SAFETY: the device was opened with two queues of this family.
            [_, family] => (family, unsafe { device.raw.get_device_queue(family, direction as u32) }),
            _ => (device.families[0], device.queue),
        };
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(family);
        // SAFETY: the family is the queue's own.
        let pool = unsafe { device.raw.create_command_pool(&info, None) }?;
        Ok(Self { queue, pool, buffers: Vec::new(), receipts, context: Arc::clone(context) })
    }

    /// Runs the copies once the first timeline has reached its value, and then sets the second to its own.
    ///
    /// # Safety
    /// The awaited value has been submitted. The second timeline has reached `finished`, its new value is above every
    /// earlier one, and the commands, which are all copies, stay alive until it reaches that.
    pub(crate) unsafe fn submit(
        &mut self,
        copies: &[Command],
        [awaited, signalled]: [(&Timeline, u64); 2],
        finished: u64,
    ) -> Result<Receipt> {
        let device = self.context.native();
        let position = self.buffers.iter().position(|&(_, last)| last <= finished).unwrap_or(self.buffers.len());
        if position == self.buffers.len() {
            let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
            // SAFETY: `&mut self` gives sole use of the pool.
            self.buffers.push((unsafe { device.raw.allocate_command_buffers(&info) }?[0], 0));
        }
        let receipt = Receipt { word: self.receipts.region(4 * position as u64, 4), expected: signalled.1 as u32 };
        let buffer = self.buffers[position].0;
        // SAFETY: the buffer is idle, and `&mut self` gives sole use of its pool.
        unsafe { Encoder { device, buffer }.encode_copies(copies, &receipt.word, receipt.expected) }?;
        let (buffers, semaphores) = ([buffer], [awaited.0.semaphore, signalled.0.semaphore]);
        let values = [awaited.1, signalled.1];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&values[..1])
            .signal_semaphore_values(&values[1..]);
        let submission = vk::SubmitInfo::default()
            .wait_dst_stage_mask(&[Stage::ALL_COMMANDS])
            .wait_semaphores(&semaphores[..1])
            .command_buffers(&buffers)
            .signal_semaphores(&semaphores[1..])
            .push_next(&mut values);
        // SAFETY: the buffer is recorded and idle, and it names just the receipts and the memory of the copies.
        unsafe { device.raw.queue_submit(self.queue, &[submission], vk::Fence::null()) }?;
        self.buffers[position].1 = signalled.1;
        Ok(receipt)
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        let device = self.context.native();
        // SAFETY: the queue waits for its work before it drops this, and nothing else submits any more. After a failure
        // the main queue may still hold a wait for our timeline that no fence value covers.
        unsafe {
            let _ = device.raw.queue_wait_idle(device.queue);
            device.raw.destroy_command_pool(self.pool, None);
        }
    }
}
