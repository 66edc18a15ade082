//! Submits commands to a Vulkan queue, and reuses a command buffer when they repeat.

use std::sync::Arc;
use std::time::Duration;

use ash::vk::{self, PipelineStageFlags as Stage};

use super::device_of;
use super::encoder::Encoder;
use crate::error::Result;
use crate::gpu::command::Command;
use crate::gpu::context::Context;

/// How many idle recordings are kept for replay.
const KEPT_RECORDINGS: usize = 64;

/// A semaphore that counts finished submissions.
pub struct Timeline {
    semaphore: vk::Semaphore,
    context: Arc<Context>,
}

impl Timeline {
    pub(in crate::gpu) fn new(context: &Arc<Context>) -> Result<Self> {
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

/// Names its objects by ids that are never reused, so one that outlives them is never replayed.
struct Recording {
    buffer: vk::CommandBuffer,
    identity: Vec<u64>,
    last_ticket: u64,
}

/// The caller keeps all other use of the Vulkan queue away while it holds this.
pub struct Executor {
    pool: vk::CommandPool,
    /// The most recently used is last.
    recordings: Vec<Recording>,
    identity: Vec<u64>,
    context: Arc<Context>,
}

impl Executor {
    pub(in crate::gpu) fn new(context: &Arc<Context>) -> Result<Self> {
        let device = device_of(context);
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(device.families[0]);
        // SAFETY: the family is the queue's own.
        let pool = unsafe { device.raw.create_command_pool(&info, None) }?;
        Ok(Self { pool, recordings: Vec::new(), identity: Vec::new(), context: Arc::clone(context) })
    }

    /// Runs the commands, then sets the timeline to `ticket`. `follows_wgpu` says that the
    /// ticket before it is of wgpu's queue.
    ///
    /// # Safety
    /// `finished` is a value that the timeline has reached, `ticket` is above every earlier one,
    /// and the commands stay alive until the timeline reaches it.
    pub(in crate::gpu) unsafe fn submit(
        &mut self,
        commands: &[Command],
        follows_wgpu: bool,
        timeline: &Timeline,
        finished: u64,
        ticket: u64,
    ) -> Result<()> {
        self.identity.clear();
        let earlier = match (follows_wgpu, finished + 1 < ticket) {
            (true, _) => Stage::ALL_COMMANDS,
            (false, true) => Stage::COMPUTE_SHADER | Stage::TRANSFER | Stage::DRAW_INDIRECT,
            (false, false) => Stage::empty(),
        };
        self.identity.push(earlier.as_raw().into());
        commands.iter().for_each(|command| command.identify(&mut self.identity));
        let repeated = self
            .recordings
            .iter()
            .rposition(|recording| recording.last_ticket <= finished && recording.identity == self.identity);
        let position = match repeated {
            Some(position) => position,
            None => self.record(commands, earlier, finished)?,
        };
        self.recordings[position..].rotate_left(1);
        let recording = self.recordings.last_mut().expect("one was just found or made");
        let (buffers, semaphores, values) = ([recording.buffer], [timeline.semaphore], [ticket]);
        let (awaited, awaited_values) = (&semaphores[..follows_wgpu.into()], &[ticket - 1][..follows_wgpu.into()]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(awaited_values)
            .signal_semaphore_values(&values);
        let submission = vk::SubmitInfo::default()
            .wait_dst_stage_mask(&[Stage::ALL_COMMANDS])
            .wait_semaphores(awaited)
            .command_buffers(&buffers)
            .signal_semaphores(&semaphores)
            .push_next(&mut values);
        let device = device_of(&self.context);
        // SAFETY: the buffer is recorded and idle, and it names just the objects in `commands`.
        unsafe { device.raw.queue_submit(device.queue, &[submission], vk::Fence::null()) }?;
        recording.last_ticket = ticket;
        Ok(())
    }

    fn record(&mut self, commands: &[Command], earlier: Stage, finished: u64) -> Result<usize> {
        let device = device_of(&self.context);
        let oldest_is_spare = self.recordings.len() >= KEPT_RECORDINGS && self.recordings[0].last_ticket <= finished;
        if !oldest_is_spare {
            let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
            // SAFETY: `&mut self` gives sole use of the pool.
            let buffer = unsafe { device.raw.allocate_command_buffers(&info) }?[0];
            self.recordings.insert(0, Recording { buffer, identity: Vec::new(), last_ticket: 0 });
        }
        let recording = &mut self.recordings[0];
        recording.identity.clear();
        // SAFETY: the buffer is idle, and `&mut self` gives sole use of its pool.
        unsafe { Encoder { device, buffer: recording.buffer }.encode(commands, earlier) }?;
        recording.identity.extend(&self.identity);
        Ok(0)
    }

    /// Frees the recordings that are idle.
    pub fn trim(&mut self, finished: u64) {
        let device = &device_of(&self.context).raw;
        for recording in self.recordings.extract_if(.., |recording| recording.last_ticket <= finished) {
            // SAFETY: the buffer is idle, and `&mut self` gives sole use of its pool.
            unsafe { device.free_command_buffers(self.pool, &[recording.buffer]) };
        }
        // SAFETY: as above.
        unsafe { device.trim_command_pool(self.pool, vk::CommandPoolTrimFlags::empty()) };
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // SAFETY: the queue waits for its work before it drops this.
        unsafe { device_of(&self.context).raw.destroy_command_pool(self.pool, None) };
    }
}
