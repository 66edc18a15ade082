//! Submits commands to a Vulkan queue, and reuses a command buffer when they repeat.

use std::hash::BuildHasher;
use std::num::NonZeroUsize;
use std::sync::Arc;

use ash::vk::{self, PipelineStageFlags as Stage};
use lru::LruCache;

use super::encoder::Encoder;
use super::timeline::Timeline;
use crate::error::Result;
use crate::gpu::hal::command::Command;
use crate::gpu::hal::context::Context;

/// How many idle recordings are kept for replay.
const KEPT_RECORDINGS: usize = 64;
/// How many sets of commands are remembered, to tell whether they come again.
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(2 * KEPT_RECORDINGS).unwrap();

/// Names its objects by ids that are never reused, so one that outlives them is never replayed.
struct Recording {
    buffer: vk::CommandBuffer,
    /// The buffer sets it when it has run.
    event: vk::Event,
    identity: Vec<u64>,
    /// Its commands have come more than once.
    is_kept: bool,
    last_value: u64,
}

/// Shows whether the device ran a submission, as a driver may also report one that was killed as finished.
pub struct Receipt(vk::Event);

impl Receipt {
    /// # Safety
    /// The executor is alive, and has not been told that the submission is finished.
    pub(crate) unsafe fn has_run(&self, context: &Context) -> Result<bool> {
        // SAFETY: the executor resets or destroys the event only once it has been told.
        Ok(unsafe { context.native().raw.get_event_status(self.0) }?)
    }
}

/// The caller keeps all other use of the Vulkan queue away while it holds this.
pub struct Executor {
    pool: vk::CommandPool,
    /// The most recently used is last.
    recordings: Vec<Recording>,
    identity: Vec<u64>,
    /// The hashes of the identities that were last recorded.
    seen: LruCache<u64, ()>,
    context: Arc<Context>,
}

impl Executor {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let device = context.native();
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(device.families[0]);
        // SAFETY: the family is the queue's own.
        let pool = unsafe { device.raw.create_command_pool(&info, None) }?;
        let seen = LruCache::new(REMEMBERED);
        Ok(Self { pool, recordings: Vec::new(), identity: Vec::new(), seen, context: Arc::clone(context) })
    }

    /// Runs the commands, then sets the timeline to `value`. `follows_wgpu` says that the
    /// value before it was submitted through wgpu. With `is_dropped`, a test has asked for the commands to be skipped.
    ///
    /// # Safety
    /// `finished` is a value that the timeline has reached, `value` is above every earlier one,
    /// and the commands stay alive until the timeline reaches it.
    pub(crate) unsafe fn submit(
        &mut self,
        commands: &[Command],
        follows_wgpu: bool,
        timeline: &Timeline,
        finished: u64,
        value: u64,
        is_dropped: bool,
    ) -> Result<Receipt> {
        self.identity.clear();
        let earlier = match (follows_wgpu, finished + 1 < value) {
            (true, _) => Stage::ALL_COMMANDS,
            (false, true) => Stage::COMPUTE_SHADER | Stage::TRANSFER | Stage::DRAW_INDIRECT,
            (false, false) => Stage::empty(),
        };
        self.identity.push(earlier.as_raw().into());
        commands.iter().for_each(|command| command.identify(&mut self.identity));
        let is_same = |recording: &Recording| recording.last_value <= finished && recording.identity == self.identity;
        let repeated = self.recordings.iter().rposition(is_same);
        let position = match repeated {
            Some(position) => {
                self.recordings[position].is_kept = true;
                position
            }
            None => self.record(commands, earlier, finished)?,
        };
        self.recordings[position..].rotate_left(1);
        let recording = self.recordings.last_mut().expect("one was just found or made");
        let (buffers, semaphores, values) = ([recording.buffer], [timeline.semaphore], [value]);
        let (awaited, awaited_values) = (&semaphores[..follows_wgpu.into()], &[value - 1][..follows_wgpu.into()]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(awaited_values)
            .signal_semaphore_values(&values);
        let submission = vk::SubmitInfo::default()
            .wait_dst_stage_mask(&[Stage::ALL_COMMANDS])
            .wait_semaphores(awaited)
            .command_buffers(&buffers[is_dropped.into()..])
            .signal_semaphores(&semaphores)
            .push_next(&mut values);
        let device = self.context.native();
        // SAFETY: no pending work uses the event of an idle buffer.
        unsafe { device.raw.reset_event(recording.event) }?;
        // SAFETY: the buffer is recorded and idle, and it names just the objects in `commands`.
        unsafe { device.raw.queue_submit(device.queue, &[submission], vk::Fence::null()) }?;
        recording.last_value = value;
        Ok(Receipt(recording.event))
    }

    /// Commands get a buffer of their own only when they come a second time. A new buffer costs
    /// hundreds of microseconds, and the one that was last used is still in the cache.
    fn record(&mut self, commands: &[Command], earlier: Stage, finished: u64) -> Result<usize> {
        let device = self.context.native();
        let hash = foldhash::fast::FixedState::default().hash_one(&self.identity);
        let is_kept = self.seen.put(hash, ()).is_some();
        let is_idle = |recording: &Recording| recording.last_value <= finished;
        let spare = self.recordings.iter().rposition(|recording| !recording.is_kept && is_idle(recording));
        let oldest = (self.recordings.len() >= KEPT_RECORDINGS && is_idle(&self.recordings[0])).then_some(0);
        let position = spare.or(oldest).unwrap_or(self.recordings.len());
        if position == self.recordings.len() {
            let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
            // SAFETY: `&mut self` gives sole use of the pool.
            let buffer = unsafe { device.raw.allocate_command_buffers(&info) }?[0];
            // SAFETY: the device is open. If this fails, the buffer is freed with its pool.
            let event = unsafe { device.raw.create_event(&vk::EventCreateInfo::default(), None) }?;
            self.recordings.push(Recording { buffer, event, identity: Vec::new(), is_kept: false, last_value: 0 });
        }
        let recording = &mut self.recordings[position];
        recording.identity.clear();
        // SAFETY: the buffer is idle, and `&mut self` gives sole use of its pool.
        unsafe { Encoder { device, buffer: recording.buffer }.encode(commands, earlier, recording.event) }?;
        recording.identity.extend(&self.identity);
        recording.is_kept = is_kept;
        Ok(position)
    }

    /// Frees the recordings that are idle.
    pub fn trim(&mut self, finished: u64) {
        let device = &self.context.native().raw;
        for recording in self.recordings.extract_if(.., |recording| recording.last_value <= finished) {
            // SAFETY: the buffer is idle, and `&mut self` gives sole use of its pool.
            unsafe {
                device.free_command_buffers(self.pool, &[recording.buffer]);
                device.destroy_event(recording.event, None);
            }
        }
        // SAFETY: as above.
        unsafe { device.trim_command_pool(self.pool, vk::CommandPoolTrimFlags::empty()) };
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        let device = &self.context.native().raw;
        // SAFETY: the queue waits for its work before it drops this.
        unsafe {
            device.destroy_command_pool(self.pool, None);
            self.recordings.iter().for_each(|recording| device.destroy_event(recording.event, None));
        }
    }
}
