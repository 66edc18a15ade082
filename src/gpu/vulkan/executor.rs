//! Records commands into Vulkan command buffers, and submits a buffer again when they repeat.

use std::sync::Arc;
use std::time::Duration;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};

use super::pipeline::descriptor_type;
use super::{Device, device_of};
use crate::error::Result;
use crate::gpu::command::{Command, Compiled, Groups};
use crate::gpu::context::Context;
use crate::gpu::memory::Region;
use crate::plan::PerBinding;

/// How many idle recordings are kept for replay.
const KEPT_RECORDINGS: usize = 64;
/// Past this many unordered accesses, a barrier is cheaper than the search for a conflict.
const MAX_TRACKED_ACCESSES: usize = 64;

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
            .queue_family_index(device.queue_family);
        // SAFETY: the family is the queue's own.
        let pool = unsafe { device.raw.create_command_pool(&info, None) }?;
        Ok(Self { pool, recordings: Vec::new(), identity: Vec::new(), context: Arc::clone(context) })
    }

    /// Runs the commands, then sets the timeline to `ticket`. `follows_wgpu` says that wgpu made
    /// the last submission, and so left no barrier behind it.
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
        self.identity.push(follows_wgpu.into());
        commands.iter().for_each(|command| command.identify(&mut self.identity));
        let repeated = self
            .recordings
            .iter()
            .rposition(|recording| recording.last_ticket <= finished && recording.identity == self.identity);
        let position = match repeated {
            Some(position) => position,
            None => self.record(commands, follows_wgpu, finished)?,
        };
        self.recordings[position..].rotate_left(1);
        let recording = self.recordings.last_mut().expect("one was just found or made");
        let (buffers, semaphores, values) = ([recording.buffer], [timeline.semaphore], [ticket]);
        let mut signal = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
        let submission =
            vk::SubmitInfo::default().command_buffers(&buffers).signal_semaphores(&semaphores).push_next(&mut signal);
        let device = device_of(&self.context);
        // SAFETY: the buffer is recorded and idle, and it names just the objects in `commands`.
        unsafe { device.raw.queue_submit(device.queue, &[submission], vk::Fence::null()) }?;
        recording.last_ticket = ticket;
        Ok(())
    }

    fn record(&mut self, commands: &[Command], follows_wgpu: bool, finished: u64) -> Result<usize> {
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
        unsafe { Encoder { device, buffer: recording.buffer }.encode(commands, follows_wgpu) }?;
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

struct Encoder<'a> {
    device: &'a Device,
    buffer: vk::CommandBuffer,
}

/// An access since the last barrier.
struct Use {
    memory: u64,
    bytes: std::ops::Range<u64>,
    writes: bool,
    stage: Stage,
}

fn raw(region: &Region) -> vk::Buffer {
    region.memory.native.expect("the Vulkan executor runs on Vulkan memory").buffer
}

fn stage(command: &Command) -> Stage {
    match command {
        Command::Copy { .. } | Command::Zero(_) => Stage::TRANSFER,
        Command::Dispatch { groups: Groups::Direct(_), .. } => Stage::COMPUTE_SHADER,
        Command::Dispatch { groups: Groups::Indirect(_), .. } => Stage::COMPUTE_SHADER | Stage::DRAW_INDIRECT,
    }
}

impl Encoder<'_> {
    /// # Safety
    /// The buffer is idle, and no other thread uses its pool.
    unsafe fn encode(&self, commands: &[Command], follows_wgpu: bool) -> Result<()> {
        // A barrier blocks every stage that any later command of the buffer runs in.
        let all_stages = commands.iter().fold(Stage::empty(), |all, command| all | stage(command));
        let mut unordered: Vec<Use> = Vec::new();
        let mut bound = vk::Pipeline::null();
        // SAFETY: the buffer is recording between begin and end. Regions lie inside live buffers
        // and are aligned for their use, and dispatches are within the device's limits.
        unsafe {
            self.device.raw.begin_command_buffer(self.buffer, &vk::CommandBufferBeginInfo::default())?;
            if follows_wgpu {
                self.barrier(Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST);
            }
            for command in commands {
                let mut conflicts = unordered.len() > MAX_TRACKED_ACCESSES;
                command.for_each_region(|region, writes| {
                    let overlaps = |earlier: &Use| {
                        earlier.bytes.start < region.offset + region.len && region.offset < earlier.bytes.end
                    };
                    conflicts |= unordered.iter().any(|earlier| {
                        earlier.memory == region.memory.id && (writes || earlier.writes) && overlaps(earlier)
                    });
                });
                if conflicts {
                    self.barrier(
                        unordered.drain(..).fold(Stage::empty(), |all, earlier| all | earlier.stage),
                        all_stages,
                    );
                }
                command.for_each_region(|region, writes| {
                    unordered.push(Use {
                        memory: region.memory.id,
                        bytes: region.offset..region.offset + region.len,
                        writes,
                        stage: stage(command),
                    });
                });
                self.command(command, &mut bound);
            }
            // Orders later submissions behind this one, and shows the host its results.
            if !commands.is_empty() {
                self.barrier(all_stages, Stage::ALL_COMMANDS | Stage::HOST);
            }
            Ok(self.device.raw.end_command_buffer(self.buffer)?)
        }
    }

    /// # Safety
    /// The buffer is recording.
    unsafe fn barrier(&self, before: Stage, after: Stage) {
        // Naming just the accesses that can occur spares the GPU needless cache flushes.
        let accesses = |stages: Stage| {
            let by_stage = [
                (Stage::COMPUTE_SHADER, Access::SHADER_READ | Access::SHADER_WRITE | Access::UNIFORM_READ),
                (Stage::TRANSFER, Access::TRANSFER_READ | Access::TRANSFER_WRITE),
                (Stage::DRAW_INDIRECT, Access::INDIRECT_COMMAND_READ),
                (Stage::HOST, Access::HOST_READ | Access::HOST_WRITE),
                (Stage::ALL_COMMANDS, Access::MEMORY_READ | Access::MEMORY_WRITE),
            ];
            by_stage
                .into_iter()
                .filter(|(stage, _)| stages.contains(*stage))
                .fold(Access::empty(), |all, (_, access)| all | access)
        };
        let writes = accesses(before) & (Access::SHADER_WRITE | Access::TRANSFER_WRITE | Access::MEMORY_WRITE);
        let barrier = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(accesses(after));
        // SAFETY: the buffer is recording, and each access goes with one of the stages.
        unsafe {
            self.device.raw.cmd_pipeline_barrier(
                self.buffer,
                before,
                after,
                vk::DependencyFlags::empty(),
                &[barrier],
                &[],
                &[],
            )
        };
    }

    /// # Safety
    /// The buffer is recording, and `bound` is the pipeline that it has bound.
    unsafe fn command(&self, command: &Command, bound: &mut vk::Pipeline) {
        let device = &self.device.raw;
        // SAFETY: as in `encode`.
        unsafe {
            match command {
                Command::Copy { from, to } => {
                    let range = vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size: to.len };
                    device.cmd_copy_buffer(self.buffer, raw(from), raw(to), &[range]);
                }
                Command::Zero(region) => device.cmd_fill_buffer(self.buffer, raw(region), region.offset, region.len, 0),
                Command::Dispatch { pipeline, bindings, groups } => {
                    let Compiled::Vulkan(compiled) = &*pipeline.compiled else {
                        unreachable!("the queue sorts commands by executor")
                    };
                    if std::mem::replace(bound, compiled.raw) != compiled.raw {
                        device.cmd_bind_pipeline(self.buffer, vk::PipelineBindPoint::COMPUTE, compiled.raw);
                    }
                    self.push_descriptors(compiled.layout, pipeline, bindings);
                    match groups {
                        Groups::Direct([x, y, z]) => device.cmd_dispatch(self.buffer, *x, *y, *z),
                        Groups::Indirect(counts) => {
                            device.cmd_dispatch_indirect(self.buffer, raw(counts), counts.offset)
                        }
                    }
                }
            }
        }
    }

    /// # Safety
    /// The buffer is recording, and `layout` is the pipeline's.
    unsafe fn push_descriptors(
        &self,
        layout: vk::PipelineLayout,
        pipeline: &crate::gpu::command::Pipeline,
        bindings: &[Region],
    ) {
        assert_eq!(bindings.len(), pipeline.descriptors.len());
        let ranges = bindings
            .iter()
            .map(|region| [vk::DescriptorBufferInfo { buffer: raw(region), offset: region.offset, range: region.len }]);
        let ranges: PerBinding<_> = ranges.collect();
        let writes = (0..).zip(&ranges).zip(&pipeline.descriptors).map(|((binding, range), &descriptor)| {
            vk::WriteDescriptorSet::default()
                .dst_binding(binding)
                .descriptor_type(descriptor_type(descriptor))
                .buffer_info(range)
        });
        let writes: PerBinding<_> = writes.collect();
        if !writes.is_empty() {
            // SAFETY: there is one write for each binding of the layout.
            unsafe {
                self.device.push_descriptor.cmd_push_descriptor_set(
                    self.buffer,
                    vk::PipelineBindPoint::COMPUTE,
                    layout,
                    0,
                    &writes,
                )
            };
        }
    }
}
