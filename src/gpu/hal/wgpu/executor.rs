//! Encodes commands for wgpu, and submits them.

use std::num::NonZeroU64;
use std::time::Duration;

use once_cell::sync::OnceCell;
use wgpu::{PollError, PollType, SubmissionIndex};

use super::queries::Queries;
use super::receipt::{Receipt, Receipts};
use crate::error::{Result, error};
use crate::gpu::hal::adapter::DRIVER_STACK;
use crate::gpu::hal::clock::{self, QuerySet, READING_BYTES};
use crate::gpu::hal::command::{Command, Direction, Groups, Resource};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::driver_object::DriverObject;
use crate::gpu::hal::memory::{Pitched, Region};
use crate::gpu::hal::pipeline::Compiled;
use crate::gpu::hal::texture::Texture;
use crate::host::cache::Cache;
use crate::host::threads;
use crate::plan::array_copies::TexelBox;
use crate::shader::rewrite::Descriptor;

const CACHED_BIND_GROUPS: usize = 512;

fn portable(queries: &clock::Queries) -> &Queries {
    let QuerySet::Portable(queries) = &*queries.set else { unreachable!("the queue sorts commands by executor") };
    queries
}

pub(crate) struct Executor {
    bind_groups: DriverObject<Cache<Vec<u64>, wgpu::BindGroup>>,
    /// Made on first use, as the Vulkan executor may run everything.
    receipts: OnceCell<DriverObject<Receipts>>,
}

impl Executor {
    pub fn new(context: &Context) -> Self {
        Self { bind_groups: context.own(Cache::new(CACHED_BIND_GROUPS, 0)), receipts: OnceCell::new() }
    }

    /// With `is_dropped`, a test has asked for the commands to be skipped.
    pub fn submit(
        &self,
        context: &Context,
        commands: &[Command],
        is_dropped: bool,
    ) -> Result<(SubmissionIndex, DriverObject<Receipt>)> {
        let binds_mapped_memory = context.capabilities.binds_mapped_memory;
        let create = || context.with_wgpu(|device, _| Ok(context.own(Receipts::new(device, binds_mapped_memory)?)));
        let receipts = self.receipts.get_or_try_init(|| threads::on_large_stack(DRIVER_STACK, create))?;
        context.with_wgpu(|device, queue| {
            let (mut receipt, mut is_proven) = (receipts.start(device)?, false);
            let mut encoder = device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
            let is_dispatch = |command: &Command| matches!(command, Command::Dispatch { .. });
            let needs_barriers = |command: &Command| {
                context.workarounds.misses_texture_barriers && command.stored_textures().next().is_some()
            };
            let mut runs = commands
                .chunk_by(|first, second| is_dispatch(first) && is_dispatch(second) && !needs_barriers(first))
                .peekable();
            while let Some(run) = runs.next() {
                let is_last = runs.peek().is_none();
                let mut end_pass = |mut pass: wgpu::ComputePass<'_>| {
                    let counts = is_last || context.workarounds.counts_passes;
                    is_proven = counts && receipts.count(&mut receipt, &mut pass) && is_last;
                };
                match &run[0] {
                    Command::Copy { from, to } => {
                        let (source, target) = (from.memory.wgpu(), to.memory.wgpu());
                        encoder.copy_buffer_to_buffer(source, from.offset, target, to.offset, to.len)
                    }
                    Command::Zero(region) => {
                        encoder.clear_buffer(region.memory.wgpu(), region.offset, Some(region.len))
                    }
                    Command::Mark(_) => unreachable!("only plans for the Vulkan executor have markers"),
                    Command::ArrayCopy { texture, texels, rows, direction } => {
                        encode_array_copy(&mut encoder, texture, *texels, rows, *direction)
                    }
                    Command::ReadClock { queries, index } => {
                        let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                            query_set: &portable(queries).set,
                            beginning_of_pass_write_index: Some(*index),
                            end_of_pass_write_index: None,
                        });
                        let pass = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
                        end_pass(encoder.begin_compute_pass(&pass));
                    }
                    Command::CopyReadings { queries, to } => {
                        let Queries { set, resolved } = portable(queries);
                        encoder.resolve_query_set(set, 0..(to.len / READING_BYTES) as u32, resolved, 0);
                        encoder.copy_buffer_to_buffer(resolved, 0, to.memory.wgpu(), to.offset, to.len);
                    }
                    Command::Dispatch { .. } => end_pass(self.encode_pass(device, &mut encoder, run)),
                }
                if let Some(last) = run.last().filter(|last| needs_barriers(last)) {
                    last.stored_textures().for_each(|texture| texture.publish_stores(&mut encoder));
                }
            }
            if !is_proven {
                receipts.stamp(&mut receipt, &mut encoder);
            }
            if let Some(buffer) = receipt.mapped_buffer() {
                show_to_host(&mut encoder, commands, buffer);
            }
            let index = queue.submit((!is_dropped).then(|| encoder.finish()));
            let index = index.ok_or_else(|| error!(Internal, "the queue refused the work"))?;
            receipt.note_submitted();
            Ok((index, context.own(receipt)))
        })
    }

    fn encode_pass<'a>(
        &self,
        device: &wgpu::Device,
        encoder: &'a mut wgpu::CommandEncoder,
        dispatches: &[Command],
    ) -> wgpu::ComputePass<'a> {
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
        for command in dispatches {
            let Command::Dispatch { pipeline, bindings, groups } = command else {
                unreachable!("a pass holds only dispatches")
            };
            let Compiled::Portable(compiled) = &*pipeline.compiled else {
                unreachable!("the queue sorts commands by executor")
            };
            let mut key = Vec::new();
            command.identify(&mut key);
            pass.set_pipeline(&compiled.pipeline);
            let make = || {
                let group = bind_group(device, &compiled.layout, &pipeline.descriptors, bindings);
                self.bind_groups.insert(key.clone(), group, 0)
            };
            pass.set_bind_group(0, &self.bind_groups.get(&key).unwrap_or_else(make), &[]);
            match groups {
                Groups::Direct([x, y, z]) => pass.dispatch_workgroups(*x, *y, *z),
                Groups::Indirect(counts) => pass.dispatch_workgroups_indirect(counts.memory.wgpu(), counts.offset),
            }
        }
        pass
    }

    pub fn trim(&self, context: &Context) -> Result<()> {
        context.with_wgpu(|_, _| {
            self.bind_groups.clear();
            Ok(())
        })
    }
}

/// Vulkan asks for a barrier before the host reads what the device wrote, and wgpu does not know of those reads.
fn show_to_host(encoder: &mut wgpu::CommandEncoder, commands: &[Command], receipt: &wgpu::Buffer) {
    let mut written = vec![receipt.clone()];
    for command in commands {
        command.for_each_region(|Region { memory, .. }, writes| {
            if writes && memory.stays_mapped() && !written.contains(memory.wgpu()) {
                written.push(memory.wgpu().clone());
            }
        });
    }
    let transitions = written.iter().map(|buffer| wgpu::BufferTransition { buffer, state: wgpu::BufferUses::MAP_READ });
    encoder.transition_resources(transitions, std::iter::empty());
}

fn encode_array_copy(
    encoder: &mut wgpu::CommandEncoder,
    texture: &Texture,
    texels: TexelBox,
    rows: &Pitched,
    direction: Direction,
) {
    let TexelBox { origin: [x, y, z], extent: [width, height, depth_or_array_layers] } = texels;
    let array = wgpu::TexelCopyTextureInfo { origin: wgpu::Origin3d { x, y, z }, ..texture.wgpu().as_image_copy() };
    let layout = wgpu::TexelCopyBufferLayout {
        offset: rows.region.offset,
        bytes_per_row: Some(rows.pitch as u32),
        rows_per_image: Some(height),
    };
    let buffer = wgpu::TexelCopyBufferInfo { buffer: rows.region.memory.wgpu(), layout };
    let extent = wgpu::Extent3d { width, height, depth_or_array_layers };
    match direction {
        Direction::In => encoder.copy_buffer_to_texture(buffer, array, extent),
        Direction::Out => encoder.copy_texture_to_buffer(array, buffer, extent),
    }
}

fn bind_group(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    descriptors: &[Descriptor],
    bindings: &[Resource],
) -> wgpu::BindGroup {
    let entries = (0..).zip(bindings).zip(descriptors).map(|((binding, resource), descriptor)| wgpu::BindGroupEntry {
        binding,
        resource: match (resource, descriptor) {
            (&Resource::Memory(Region { ref memory, offset, len }), _) => {
                let (buffer, size) = (memory.wgpu(), NonZeroU64::new(len));
                wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size })
            }
            (Resource::Sampler(sampler), _) => wgpu::BindingResource::Sampler(&sampler.wgpu),
            (Resource::Texture(texture), Descriptor::Texture { declared, .. }) => {
                wgpu::BindingResource::TextureView(texture.view(declared.shape))
            }
            (Resource::Texture(_), _) => unreachable!("the plan matches arrays to textures"),
        },
    });
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries.collect::<Vec<_>>() })
}

/// Whether the submission finished within the time.
pub(crate) fn wait(context: &Context, submission: SubmissionIndex, timeout: Duration) -> Result<bool> {
    context.with_wgpu(|device, _| {
        match device.poll(PollType::Wait { submission_index: Some(submission), timeout: Some(timeout) }) {
            Ok(_) => Ok(true),
            Err(PollError::Timeout) => Ok(false),
            Err(other) => Err(error!(Internal, "cannot wait for the device: {other}")),
        }
    })
}
