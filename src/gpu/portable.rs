//! The executor that runs commands through wgpu, on every backend.

use std::borrow::Cow;
use std::num::{NonZeroU64, NonZeroUsize};
use std::ptr::NonNull;
use std::sync::mpsc;
use std::time::Duration;

use lru::LruCache;
use wgpu::{MapMode, PollError, PollType, SubmissionIndex};

use super::command::{Command, Compiled, Groups};
use super::context::Context;
use super::gl_thread::Confined;
use super::memory::Region;
use crate::error::{Result, error};
use crate::shader::rewrite::{Descriptor, Rewritten};

const CACHED_BIND_GROUPS: NonZeroUsize = NonZeroUsize::new(512).unwrap();

pub(super) struct Pipeline {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

impl Pipeline {
    pub fn new(device: &wgpu::Device, kernel: Rewritten) -> Self {
        let entries = (0..).zip(&kernel.descriptors).map(|(binding, descriptor)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: match *descriptor {
                    Descriptor::Uniform => wgpu::BufferBindingType::Uniform,
                    Descriptor::Storage { writable } => wgpu::BufferBindingType::Storage { read_only: !writable },
                },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        });
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries.collect::<Vec<_>>(),
        });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let source =
            wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Naga(Cow::Owned(kernel.module)) };
        // The loop guard makes tight loops up to 40 times slower, and stops no hang.
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
        // SAFETY: bounds checks stay on. An endless loop is undefined, as it is in the caller's own
        // C, and kernel source is trusted as that is.
        let module = unsafe { device.create_shader_module_trusted(source, checks) };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: true,
            },
            cache: None,
        });
        Self { pipeline, layout }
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
            for run in commands.chunk_by(|first, second| is_dispatch(first) && is_dispatch(second)) {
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
                    Command::Dispatch { .. } => self.encode_pass(device, &mut encoder, run),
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
                bind_groups.get_or_insert(key, || bind_group(device, &compiled.layout, bindings)),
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

fn bind_group(device: &wgpu::Device, layout: &wgpu::BindGroupLayout, bindings: &[Region]) -> wgpu::BindGroup {
    let entries = (0..).zip(bindings).map(|(binding, region)| wgpu::BindGroupEntry {
        binding,
        resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: region.memory.wgpu(),
            offset: region.offset,
            size: NonZeroU64::new(region.len),
        }),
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
