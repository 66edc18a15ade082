//! The executor that runs commands through wgpu, on every backend.

mod pipeline;

use std::num::{NonZeroU64, NonZeroUsize};
use std::ptr::NonNull;
use std::sync::mpsc;
use std::time::Duration;

use lru::LruCache;
use wgpu::{MapMode, PollError, PollType, SubmissionIndex};

use super::clock::{self, QuerySet, READING_BYTES};
use super::command::{Command, Compiled, Direction, Groups, Resource};
use super::context::Context;
use super::gl_thread::Confined;
use super::memory::{Pitched, Region};
use super::texture::{Block, Texture};
use crate::error::{Result, error};
use crate::shader::rewrite::Descriptor;
pub(super) use pipeline::Pipeline;

const CACHED_BIND_GROUPS: NonZeroUsize = NonZeroUsize::new(512).unwrap();

pub(super) struct Queries {
    set: wgpu::QuerySet,
    resolved: wgpu::Buffer,
}

impl Queries {
    pub fn new(device: &wgpu::Device, count: u32) -> Self {
        let (size, usage) =
            (u64::from(count) * READING_BYTES, wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC);
        Self {
            set: device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count,
            }),
            resolved: device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            }),
        }
    }

    fn of(queries: &clock::Queries) -> &Self {
        let QuerySet::Portable(queries) = &*queries.set else { unreachable!("the queue sorts commands by executor") };
        queries
    }
}

type BindGroups = LruCache<Vec<u64>, wgpu::BindGroup>;

pub(super) struct Executor {
    bind_groups: Confined<parking_lot::Mutex<BindGroups>>,
}

impl Executor {
    pub fn new(context: &Context) -> Self {
        Self { bind_groups: context.confined(LruCache::new(CACHED_BIND_GROUPS).into()) }
    }

    pub fn submit(&self, context: &Context, commands: &[Command]) -> Result<SubmissionIndex> {
        context.with_wgpu(|device, queue| {
            let mut encoder = device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
            let is_dispatch = |command: &Command| matches!(command, Command::Dispatch { .. });
            let is_gl = context.adapter.backend == wgpu::Backend::Gl;
            let needs_barriers = |command: &Command| is_gl && command.stored_textures().next().is_some();
            for run in
                commands.chunk_by(|first, second| is_dispatch(first) && is_dispatch(second) && !needs_barriers(first))
            {
                match &run[0] {
                    Command::Copy { from, to } => encoder.copy_buffer_to_buffer(
                        from.memory.wgpu(),
                        from.offset,
                        to.memory.wgpu(),
                        to.offset,
                        to.len,
                    ),
                    Command::Zero(region) => {
                        encoder.clear_buffer(region.memory.wgpu(), region.offset, Some(region.len))
                    }
                    Command::Mark(_) => unreachable!("only plans for the Vulkan executor have markers"),
                    Command::ArrayCopy { texture, block, rows, direction } => {
                        encode_array_copy(&mut encoder, texture, *block, rows, *direction)
                    }
                    Command::ReadClock { queries, index } => {
                        let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                            query_set: &Queries::of(queries).set,
                            beginning_of_pass_write_index: Some(*index),
                            end_of_pass_write_index: None,
                        });
                        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
                    }
                    Command::CopyReadings { queries, to } => {
                        let Queries { set, resolved } = Queries::of(queries);
                        encoder.resolve_query_set(set, 0..(to.len / READING_BYTES) as u32, resolved, 0);
                        encoder.copy_buffer_to_buffer(resolved, 0, to.memory.wgpu(), to.offset, to.len);
                    }
                    Command::Dispatch { .. } => self.encode_pass(device, &mut encoder, run),
                }
                for texture in run.last().filter(|_| is_gl).into_iter().flat_map(Command::stored_textures) {
                    texture.publish_stores(&mut encoder);
                }
            }
            queue.submit([encoder.finish()]).ok_or_else(|| error!(Internal, "the queue refused the work"))
        })
    }

    fn encode_pass(&self, device: &wgpu::Device, encoder: &mut wgpu::CommandEncoder, dispatches: &[Command]) {
        let mut bind_groups = self.bind_groups.lock();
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
            pass.set_bind_group(
                0,
                bind_groups
                    .get_or_insert(key, || bind_group(device, &compiled.layout, &pipeline.descriptors, bindings)),
                &[],
            );
            match groups {
                Groups::Direct([x, y, z]) => pass.dispatch_workgroups(*x, *y, *z),
                Groups::Indirect(counts) => pass.dispatch_workgroups_indirect(counts.memory.wgpu(), counts.offset),
            }
        }
    }

    pub fn trim(&self, context: &Context) -> Result<()> {
        context.with_wgpu(|_, _| {
            self.bind_groups.lock().clear();
            Ok(())
        })
    }
}

fn encode_array_copy(
    encoder: &mut wgpu::CommandEncoder,
    texture: &Texture,
    block: Block,
    rows: &Pitched,
    direction: Direction,
) {
    let Block { origin: [x, y, z], extent: [width, height, depth_or_array_layers] } = block;
    let array = wgpu::TexelCopyTextureInfo { origin: wgpu::Origin3d { x, y, z }, ..texture.wgpu().as_image_copy() };
    let layout = wgpu::TexelCopyBufferLayout {
        offset: rows.region.offset,
        bytes_per_row: Some(rows.pitch as u32),
        rows_per_image: Some(height),
    };
    let (buffer, extent) = (
        wgpu::TexelCopyBufferInfo { buffer: rows.region.memory.wgpu(), layout },
        wgpu::Extent3d { width, height, depth_or_array_layers },
    );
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
            (Resource::Memory(Region { memory, offset, len }), _) => {
                wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: memory.wgpu(),
                    offset: *offset,
                    size: NonZeroU64::new(*len),
                })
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
pub(super) fn wait(context: &Context, submission: SubmissionIndex, timeout: Duration) -> Result<bool> {
    context.with_wgpu(|device, _| {
        match device.poll(PollType::Wait { submission_index: Some(submission), timeout: Some(timeout) }) {
            Ok(_) => Ok(true),
            Err(PollError::Timeout) => Ok(false),
            Err(other) => Err(error!(Internal, "cannot wait for the device: {other}")),
        }
    })
}

/// Maps the start of an idle staging buffer for the length of `access`.
pub(super) fn mapped<T>(
    context: &Context,
    buffer: &wgpu::Buffer,
    mode: MapMode,
    len: u64,
    access: impl FnOnce(NonNull<u8>) -> T,
) -> Result<T> {
    enum View {
        Read(wgpu::BufferView),
        Write(wgpu::BufferViewMut),
    }
    let failed = |cause: &dyn std::fmt::Display| error!(Internal, "cannot map staging memory: {cause}");
    let mut view = context.with_wgpu(|device, _| {
        let (reply, outcome) = mpsc::sync_channel(1);
        buffer.map_async(mode, ..len, move |outcome| drop(reply.send(outcome)));
        // Another thread's poll may be the one that runs the callback.
        loop {
            device.poll(PollType::Poll).map_err(|cause| failed(&cause))?;
            match outcome.recv_timeout(Duration::from_millis(1)) {
                Ok(outcome) => break outcome.map_err(|cause| failed(&cause))?,
                Err(mpsc::RecvTimeoutError::Timeout) => context.check_not_lost()?,
                Err(cause) => return Err(failed(&cause)),
            }
        }
        let view = match mode {
            MapMode::Read => buffer.get_mapped_range(..len).map(View::Read),
            MapMode::Write => buffer.get_mapped_range_mut(..len).map(View::Write),
        };
        view.map_err(|cause| failed(&cause))
    })?;
    let result = access(match &mut view {
        View::Read(view) => NonNull::from(&**view).cast(),
        View::Write(view) => view.slice(..).as_raw_element_ptr(),
    });
    context.with_wgpu(move |_, _| {
        drop(view);
        buffer.unmap();
        Ok(())
    })?;
    Ok(result)
}
