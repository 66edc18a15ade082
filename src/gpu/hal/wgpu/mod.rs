//! The executor that runs commands through wgpu, on every backend.

mod pipeline;
mod progress;

use std::num::{NonZeroU64, NonZeroUsize};
use std::ptr::NonNull;
use std::sync::mpsc;
use std::time::Duration;

use lru::LruCache;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use wgpu::{MapMode, PollError, PollType, SubmissionIndex};

use super::adapter::DRIVER_STACK;
use super::clock::{self, QuerySet, READING_BYTES};
use super::command::{Command, Compiled, Direction, Groups, Resource};
use super::context::Context;
use super::gl_thread::Confined;
use super::memory::{Pitched, Region};
use super::texture::{Block, Texture};
use crate::error::{Error, Result, error};
use crate::host::process;
use crate::shader::rewrite::Descriptor;
pub(crate) use pipeline::Pipeline;
use progress::PassCounter;
pub(crate) use progress::Receipt;

const CACHED_BIND_GROUPS: NonZeroUsize = NonZeroUsize::new(512).unwrap();

/// A handle to the device for making one buffer. wgpu lists a handle's buffers, and searches the whole
/// list whenever one is dropped, so freeing many buffers of one handle takes quadratic time.
pub(crate) fn own_handle(device: &wgpu::Device) -> wgpu::Device {
    wgpu::Device::from_core(device.as_core().expect("native backends run on wgpu-core"))
}

pub(crate) fn create_buffer(device: &wgpu::Device, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    own_handle(device).create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

pub(crate) struct Queries {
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
            resolved: create_buffer(device, size, usage),
        }
    }

    fn of(queries: &clock::Queries) -> &Self {
        let QuerySet::Portable(queries) = &*queries.set else { unreachable!("the queue sorts commands by executor") };
        queries
    }
}

type BindGroups = LruCache<Vec<u64>, wgpu::BindGroup>;

pub(crate) struct Executor {
    bind_groups: Confined<Mutex<BindGroups>>,
    /// Made on first use, as the Vulkan executor may run everything.
    counter: OnceCell<Confined<Mutex<PassCounter>>>,
}

impl Executor {
    pub fn new(context: &Context) -> Self {
        Self { bind_groups: context.confined(LruCache::new(CACHED_BIND_GROUPS).into()), counter: OnceCell::new() }
    }

    fn counter(&self, context: &Context) -> Result<&Mutex<PassCounter>> {
        let create = || context.with_wgpu(|device, _| Ok(context.confined(PassCounter::new(device)?.into())));
        Ok(self.counter.get_or_try_init(|| process::on_large_stack(DRIVER_STACK, create))?)
    }

    /// Whether a submission that the driver reports as finished really ran.
    pub fn has_run(&self, context: &Context, receipt: &Receipt) -> Result<bool> {
        let counter = self.counter(context)?;
        context.with_wgpu(|device, _| counter.lock().has_run(context, device, receipt))
    }

    /// With `is_dropped`, a test has asked for the commands to be skipped.
    pub fn submit(
        &self,
        context: &Context,
        commands: &[Command],
        is_dropped: bool,
    ) -> Result<(SubmissionIndex, Confined<Receipt>)> {
        let counter = self.counter(context)?;
        context.with_wgpu(|device, queue| {
            let mut counter = counter.lock();
            counter.begin_submission();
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
                        // The counter's dispatch also keeps the pass from being empty, for which Metal reads zero.
                        counter.end_pass(
                            encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes }),
                        );
                    }
                    Command::CopyReadings { queries, to } => {
                        let Queries { set, resolved } = Queries::of(queries);
                        encoder.resolve_query_set(set, 0..(to.len / READING_BYTES) as u32, resolved, 0);
                        encoder.copy_buffer_to_buffer(resolved, 0, to.memory.wgpu(), to.offset, to.len);
                    }
                    Command::Dispatch { .. } => counter.end_pass(self.encode_pass(device, &mut encoder, run)),
                }
                for texture in run.last().filter(|_| is_gl).into_iter().flat_map(Command::stored_textures) {
                    texture.publish_stores(&mut encoder);
                }
            }
            let copy = counter.end_submission(device, &mut encoder);
            let index = queue.submit((!is_dropped).then(|| encoder.finish()));
            let index = index.ok_or_else(|| error!(Internal, "the queue refused the work"))?;
            Ok((index, context.confined(counter.receipt(copy))))
        })
    }

    fn encode_pass<'a>(
        &self,
        device: &wgpu::Device,
        encoder: &'a mut wgpu::CommandEncoder,
        dispatches: &[Command],
    ) -> wgpu::ComputePass<'a> {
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
        pass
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
pub(crate) fn wait(context: &Context, submission: SubmissionIndex, timeout: Duration) -> Result<bool> {
    context.with_wgpu(|device, _| {
        match device.poll(PollType::Wait { submission_index: Some(submission), timeout: Some(timeout) }) {
            Ok(_) => Ok(true),
            Err(PollError::Timeout) => Ok(false),
            Err(other) => Err(error!(Internal, "cannot wait for the device: {other}")),
        }
    })
}

/// A request to map the start of a buffer, which wgpu answers once the device is done with it.
struct Mapping(Mutex<mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>>);

impl Mapping {
    fn request(buffer: &wgpu::Buffer, mode: MapMode, len: u64) -> Self {
        let (reply, answer) = mpsc::sync_channel(1);
        buffer.map_async(mode, ..len, move |outcome| drop(reply.send(outcome)));
        Self(answer.into())
    }

    fn failed(cause: &dyn std::fmt::Display) -> Error {
        error!(Internal, "cannot map staging memory: {cause}")
    }

    fn wait(&self, context: &Context, device: &wgpu::Device) -> Result<()> {
        // Another thread's poll may be the one that runs the callback.
        let mut timeout = Duration::ZERO;
        loop {
            match self.0.lock().recv_timeout(timeout) {
                Ok(outcome) => return outcome.map_err(|cause| Self::failed(&cause)),
                Err(mpsc::RecvTimeoutError::Timeout) => context.check_not_lost()?,
                Err(cause) => return Err(Self::failed(&cause)),
            }
            device.poll(PollType::Poll).map_err(|cause| Self::failed(&cause))?;
            timeout = Duration::from_millis(1);
        }
    }
}

/// Maps the start of an idle staging buffer for the length of `access`.
pub(crate) fn mapped<T>(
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
    let mut view = context.with_wgpu(|device, _| {
        Mapping::request(buffer, mode, len).wait(context, device)?;
        let view = match mode {
            MapMode::Read => buffer.get_mapped_range(..len).map(View::Read),
            MapMode::Write => buffer.get_mapped_range_mut(..len).map(View::Write),
        };
        view.map_err(|cause| Mapping::failed(&cause))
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
