//! Records commands into a Vulkan command buffer, with the barriers that they need.

use std::ops::Range;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};

use super::device::Device;
use super::pipeline::descriptor_type;
use crate::error::Result;
use crate::gpu::hal::clock::{Queries, QuerySet, READING_BYTES};
use crate::gpu::hal::command::{Command, Groups, Resource};
use crate::gpu::hal::memory::Region;
use crate::gpu::hal::pipeline::{Compiled, Pipeline};
use crate::plan::PerBinding;
use crate::shader::report::MARKER;

/// Past this many unordered accesses, a barrier is cheaper than the search for a conflict.
const MAX_TRACKED_ACCESSES: usize = 64;

pub(super) struct Encoder<'a> {
    pub device: &'a Device,
    pub buffer: vk::CommandBuffer,
}

/// An access since the last barrier.
struct Use {
    memory: u64,
    bytes: Range<u64>,
    writes: bool,
    stage: Stage,
}

fn raw(region: &Region) -> vk::Buffer {
    region.memory.native.expect("the Vulkan executor runs on Vulkan memory").buffer
}

fn pool(queries: &Queries) -> vk::QueryPool {
    let QuerySet::Vulkan(queries) = &*queries.set else { unreachable!("the queue sorts commands by executor") };
    queries.pool
}

fn stage(command: &Command) -> Stage {
    match command {
        Command::Dispatch { groups: Groups::Direct(_), .. } => Stage::COMPUTE_SHADER,
        Command::Dispatch { groups: Groups::Indirect(_), .. } => Stage::COMPUTE_SHADER | Stage::DRAW_INDIRECT,
        _ => Stage::TRANSFER,
    }
}

/// Splits a fill at its first multiple of 16 bytes. NVIDIA's driver is reported to get a fill of 4 KiB or more
/// wrong if it starts elsewhere, and wgpu-hal does the same.
fn fill_ranges(bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let aligned = bytes.start.next_multiple_of(16).min(bytes.end);
    [bytes.start..aligned, aligned..bytes.end].into_iter().filter(|part| !part.is_empty())
}

impl Encoder<'_> {
    /// `earlier` has the stages in which earlier submissions may still be running. `done` is set last.
    ///
    /// # Safety
    /// The buffer is idle, and no other thread uses its pool.
    pub unsafe fn encode(&self, commands: &[Command], earlier: Stage, done: vk::Event) -> Result<()> {
        // A barrier blocks every stage that any later command of the buffer runs in.
        let all_stages = commands.iter().fold(Stage::empty(), |all, command| all | stage(command));
        let mut unordered: Vec<Use> = Vec::new();
        let mut bound = vk::Pipeline::null();
        // SAFETY: the buffer is recording between begin and end. Regions lie inside live buffers
        // and are aligned for their use, and dispatches are within the device's limits.
        unsafe {
            self.device.raw.begin_command_buffer(self.buffer, &vk::CommandBufferBeginInfo::default())?;
            if earlier == Stage::ALL_COMMANDS {
                self.barrier(earlier, all_stages | Stage::HOST);
            } else if !earlier.is_empty() && !commands.is_empty() {
                self.barrier(earlier, all_stages);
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
                    let before = unordered.drain(..).fold(Stage::empty(), |all, earlier| all | earlier.stage);
                    self.barrier(before, all_stages);
                }
                command.for_each_region(|region, writes| {
                    let bytes = region.offset..region.offset + region.len;
                    unordered.push(Use { memory: region.memory.id, bytes, writes, stage: stage(command) });
                });
                self.command(command, &mut bound);
            }
            // Making later submissions wait here as well would cost every small call 2 µs.
            if !commands.is_empty() {
                self.barrier(all_stages, Stage::HOST);
            }
            self.device.raw.cmd_set_event(self.buffer, done, Stage::BOTTOM_OF_PIPE);
            Ok(self.device.raw.end_command_buffer(self.buffer)?)
        }
    }

    /// Records copies that do not depend on each other or on earlier submissions, and then sets `done` to `word`.
    ///
    /// # Safety
    /// As for [`encode`](Self::encode).
    pub unsafe fn encode_copies(&self, copies: &[Command], done: &Region, word: u32) -> Result<()> {
        // SAFETY: as in `encode`.
        unsafe {
            self.device.raw.begin_command_buffer(self.buffer, &vk::CommandBufferBeginInfo::default())?;
            copies.iter().for_each(|copy| self.command(copy, &mut vk::Pipeline::null()));
            self.barrier(Stage::TRANSFER, Stage::TRANSFER);
            self.fill(done, word);
            self.barrier(Stage::TRANSFER, Stage::HOST);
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
                (Stage::HOST, Access::HOST_READ),
                (Stage::ALL_COMMANDS, Access::MEMORY_READ | Access::MEMORY_WRITE),
            ];
            let present = by_stage.into_iter().filter(|(stage, _)| stages.contains(*stage));
            present.fold(Access::empty(), |all, (_, access)| all | access)
        };
        let writes = accesses(before) & (Access::SHADER_WRITE | Access::TRANSFER_WRITE | Access::MEMORY_WRITE);
        let barrier = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(accesses(after));
        // SAFETY: the buffer is recording, and each access goes with one of the stages.
        unsafe {
            let (device, flags) = (&self.device.raw, vk::DependencyFlags::empty());
            device.cmd_pipeline_barrier(self.buffer, before, after, flags, &[barrier], &[], &[])
        };
    }

    /// # Safety
    /// The buffer is recording.
    unsafe fn fill(&self, region: &Region, word: u32) {
        for bytes in fill_ranges(region.offset..region.offset + region.len) {
            // SAFETY: the range is whole words of the region, and is not empty.
            unsafe {
                self.device.raw.cmd_fill_buffer(self.buffer, raw(region), bytes.start, bytes.end - bytes.start, word)
            };
        }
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
                Command::ArrayCopy { .. } => unreachable!("the queue sorts commands by executor"),
                Command::ReadClock { queries, index } => {
                    device.cmd_reset_query_pool(self.buffer, pool(queries), *index, 1);
                    device.cmd_write_timestamp(self.buffer, Stage::BOTTOM_OF_PIPE, pool(queries), *index);
                }
                Command::CopyReadings { queries, to } => {
                    let (count, flags) =
                        ((to.len / READING_BYTES) as u32, vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT);
                    let (pool, stride) = (pool(queries), READING_BYTES);
                    device.cmd_copy_query_pool_results(self.buffer, pool, 0, count, raw(to), to.offset, stride, flags);
                }
                Command::Zero(region) => self.fill(region, 0),
                Command::Mark(region) => self.fill(region, MARKER),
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
    unsafe fn push_descriptors(&self, layout: vk::PipelineLayout, pipeline: &Pipeline, bindings: &[Resource]) {
        assert_eq!(bindings.len(), pipeline.descriptors.len());
        let ranges = bindings.iter().map(|resource| match resource {
            Resource::Memory(region) => {
                [vk::DescriptorBufferInfo { buffer: raw(region), offset: region.offset, range: region.len }]
            }
            Resource::Texture(_) | Resource::Sampler(_) => unreachable!("wgpu runs the kernels that have textures"),
        });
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
                let (extension, compute) = (&self.device.push_descriptor, vk::PipelineBindPoint::COMPUTE);
                extension.cmd_push_descriptor_set(self.buffer, compute, layout, 0, &writes)
            };
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_large_fill_starts_at_a_multiple_of_16_bytes() {
        let parts = |bytes| Vec::from_iter(super::fill_ranges(bytes).map(|part| (part.start, part.end)));
        assert_eq!(parts(4..8196), [(4, 16), (16, 8196)]);
        assert_eq!(parts(32..8196), [(32, 8196)]);
        assert_eq!(parts(4..12), [(4, 12)]);
    }
}
