//! Compiled kernels, and the calls that launch them.

use std::fmt;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use super::arg::{Arg, Grid, Operand};
use super::device::Device;
use super::event::Event;
use super::registry;
use crate::error::{Result, ensure, error};
use crate::gpu::hal::config::Config;
use crate::gpu::hal::sampler::DeviceSampler;
use crate::gpu::hal::texture::Texture;
use crate::gpu::ops::launch::{Launch, Place};
use crate::gpu::ops::operation::Operation;
use crate::gpu::ops::ranges::{ArrayRange, HostRange};
use crate::gpu::pipeline::program::Program;
use crate::host::cache::KeyBytes;
use crate::host::deadline::Deadline;
use crate::host::guard;
use crate::plan::PerBinding;
use crate::plan::request::{GridRequest, Key, Role};
use crate::shader::front::definition::Source;
use crate::shader::reflect::Reflection;
use crate::shader::rewrite::Variant;

const INDIRECT_GRID_BYTES: u64 = 12;

/// One entry point of a WGSL module, compiled for a device.
///
/// ```
/// use emcompute::{Arg, Config, Device, Kernel, Source};
///
/// let text = "
///     override SCALE: f32;
///     @group(0) @binding(0) var<storage, read_write> x: array<f32>;
///     @compute @workgroup_size(64)
///     fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= SCALE; }";
/// let device = Device::shared(Config::default())?;
/// let kernel = Kernel::new(&device, Source { constants: &[("SCALE", 3.0)], ..Source::new(text) })?;
/// assert_eq!(kernel.reflection().workgroup_size, [64, 1, 1]);
///
/// let mut x = [1.0_f32, 2.0, 3.0];
/// kernel.launch(2, &[Arg::in_out("x", &mut x)])?;
/// assert_eq!(x, [3.0, 6.0, 3.0]);
/// # Ok::<(), emcompute::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    pub(crate) program: Arc<Program>,
    device: Device,
}

/// Runs WGSL once on the shared device for `config`. Kernels are cached by their source.
pub fn compute<'a>(
    config: Config,
    source: impl Into<Source<'a>>,
    grid: impl Into<Grid>,
    args: &[Arg<'_>],
) -> Result<()> {
    guard::call(|| Kernel::cached(&registry::shared_device(config)?, source.into())?.launch(grid, args))
}

impl Kernel {
    /// Compiles a kernel, or finds it in the device's cache.
    pub fn new<'a>(device: &Device, source: impl Into<Source<'a>>) -> Result<Self> {
        guard::call(|| {
            let kernel = Self::cached(device, source.into())?;
            kernel.program.pipeline(Variant::default()).map(|_| kernel)
        })
    }

    /// Leaves the driver's part of the compilation to the launch, which knows the variant it needs.
    pub(crate) fn cached(device: &Device, source: Source<'_>) -> Result<Self> {
        let program = source.as_text(|source| device.engine().compiler.program(source, &device.engine().queue))?;
        Ok(Self { program, device: device.clone() })
    }

    /// A kernel of the library's own, with one entry point. `text` is called only if none is cached for `key`, which
    /// must start with a name of its own and hold all that the text depends on, apart from the device.
    pub(crate) fn generated(device: &Device, key: impl Hash, text: impl FnOnce() -> String) -> Result<Self> {
        Self::by_key(device, key, text, false)
    }

    /// Like [`generated`](Self::generated), for text that has no part from a user. The kernel must keep its indices
    /// and tiles in range and write workgroup memory before it reads it, as only checked mode guards it.
    pub(crate) fn trusted(device: &Device, key: impl Hash, text: impl FnOnce() -> String) -> Result<Self> {
        Self::by_key(device, key, text, true)
    }

    fn by_key(device: &Device, key: impl Hash, text: impl FnOnce() -> String, is_trusted: bool) -> Result<Self> {
        let (compiler, key) = (&device.engine().compiler, KeyBytes::of(key).0);
        let program = match compiler.generated.get(key.as_slice()) {
            Some(cached) => cached,
            None => {
                let text = text();
                let program = compiler.compile(Source::new(&text), is_trusted, &device.engine().queue)?;
                compiler.generated.insert(key.clone(), Arc::new(program), text.len())
            }
        };
        Ok(Self { program, device: device.clone() })
    }

    /// The same kernel, compiled for another device.
    pub(crate) fn on(&self, device: &Device) -> Result<Self> {
        if self.device == *device {
            return Ok(self.clone());
        }
        self.program.shader.source.lend(|source| Self::cached(device, source))
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// What its WGSL declares.
    pub fn reflection(&self) -> &Reflection {
        &self.program.shader.reflection
    }

    /// Runs the kernel.
    ///
    /// If it has buffers, and its host arguments are all read-only and at most 4 KiB each, the
    /// call returns at once. Otherwise it returns when the results are in host memory.
    pub fn launch(&self, grid: impl Into<Grid>, args: &[Arg<'_>]) -> Result<()> {
        let grid = grid.into();
        self.with_buffers(args, |args| self.device.run(|| self.plan(&grid, args).map(Operation::Launch)))
    }

    /// Like [`launch`](Self::launch), but always returns when the kernel has run, and with its failure.
    pub(crate) fn launch_and_wait(&self, grid: &Grid, args: &[Arg<'_>]) -> Result<()> {
        guard::call(|| {
            let launch = Operation::Launch(self.plan(grid, args)?);
            launch.before_writes().and_then(|()| self.device.scheduler.run_to_end(&launch))
        })
    }

    /// Like [`launch`](Self::launch), but always returns at once.
    ///
    /// # Safety
    /// The arguments' host memory stays valid, and borrowed as it was for `args`, until the event
    /// has finished.
    pub unsafe fn launch_async(&self, grid: impl Into<Grid>, args: &[Arg<'_>]) -> Result<Event> {
        let (grid, mut event) = (grid.into(), None);
        let outcome = self.with_buffers(args, |args| {
            self.device.start(|| self.plan(&grid, args).map(Operation::Launch)).map(|started| event = Some(started))
        });
        match (event, outcome) {
            (Some(event), Ok(())) => Ok(event),
            (event, outcome) => {
                // With no event to wait for, the caller takes its memory back as soon as this returns.
                if event.is_some() {
                    drop(guard::call(|| self.device.scheduler.wait_for_all(&mut Deadline::uninterrupted(None))));
                }
                Err(outcome.expect_err("a launch that succeeds gives an event"))
            }
        }
    }

    /// Calls `launch` with a buffer in place of each tensor and each CUDA array.
    fn with_buffers(&self, args: &[Arg<'_>], launch: impl FnOnce(&[Arg<'_>]) -> Result<()>) -> Result<()> {
        if !args.iter().any(|arg| matches!(arg.data, Operand::Indirect(_))) {
            return launch(args);
        }
        guard::call(|| {
            let (mut direct, mut copies, mut foreign) = (Vec::new(), Vec::new(), Vec::<(Key<'_>, Range<u64>)>::new());
            for arg in args {
                let Operand::Indirect(data) = &arg.data else {
                    direct.push(arg.duplicate());
                    continue;
                };
                let is_written = self.reflection().bindings[self.reflection().find(arg.key)?].written;
                if let Some(own) = data.foreign_addresses().filter(|_| is_written) {
                    if let Some((key, _)) =
                        foreign.iter().find(|(_, other)| own.start.max(other.start) < own.end.min(other.end))
                    {
                        return Err(error!(
                            InvalidArgument,
                            "the kernel writes to both {key} and {}, and their memory overlaps", arg.key
                        ));
                    }
                    foreign.push((arg.key, own));
                }
                let (buffer, is_copy) = data.open(is_written)?;
                copies.extend((is_written && is_copy).then(|| (data, buffer.clone())));
                direct.push(arg.with_data(Operand::Buffer(buffer)));
            }
            launch(&direct)?;
            copies.into_iter().try_for_each(|(data, copy)| data.write_back(copy))
        })
    }

    /// Every launch starts here. It may use the arguments' host memory only while they are borrowed.
    pub(super) fn plan(&self, grid: &Grid, args: &[Arg<'_>]) -> Result<Launch> {
        let request = match *grid {
            Grid::Groups(groups) => (GridRequest::Groups(groups), None),
            Grid::Threads(threads) => (GridRequest::Threads(threads), None),
            Grid::Indirect(ref buffer) => {
                (GridRequest::Indirect, Some(buffer.slice(..INDIRECT_GRID_BYTES)?.range_on(&self.device)?))
            }
            Grid::Invalid(count) => {
                return Err(error!(InvalidArgument, "the grid has {count} threads; an axis takes 0 to {}", u32::MAX));
            }
        };
        if let Grid::Groups(groups @ ([(1..), 0, _] | [(1..), _, 0])) = grid {
            log::warn!("a grid of {groups:?} workgroups runs nothing; an axis that is not used is 1");
        }
        let (scheduler, mut arguments, mut places) = (&self.device.scheduler, PerBinding::new(), PerBinding::new());
        for arg in args {
            let place = self.place(arg)?;
            arguments.push(place.argument(arg.key, arg.role, arg.element));
            places.push(place);
        }
        if self.reflection().traits.prints {
            scheduler.may_print.store(true, std::sync::atomic::Ordering::Relaxed);
        }
        Launch::new(&self.program, request, &arguments, places, |ArrayRange { texture, .. }| {
            let create =
                || Texture::new(&scheduler.engine.context, texture.facts.shape, texture.extent, texture.format);
            scheduler.allocate(create).map(ArrayRange::new)
        })
    }

    fn place(&self, &Arg { key, role, ref data, .. }: &Arg<'_>) -> Result<Place> {
        let engine = self.device.engine();
        Ok(match *data {
            Operand::Host(bytes) => {
                ensure!(
                    role != Role::Scratch,
                    InvalidArgument,
                    "{key} has the scratch role, which takes no host memory"
                );
                Place::Host(HostRange::lent(&engine.context, bytes))
            }
            Operand::Buffer(ref buffer) => Place::Buffer(buffer.range_on(&self.device)?),
            Operand::Indirect(ref data) => Place::Buffer(data.share()?.range_on(&self.device)?),
            Operand::Array(ref array) => {
                let range = array.range_on(&self.device)?;
                ensure!(range.is_whole(), InvalidArgument, "{key} is a region, but a kernel takes only a whole array");
                Place::Array(range)
            }
            Operand::Sampler(sampler) => Place::Sampler(
                engine.samplers.get_or_make(sampler, 0, || DeviceSampler::new(&engine.context, sampler))?,
            ),
            Operand::Scratch(len) => {
                ensure!(role == Role::Scratch, InvalidArgument, "{key} has no memory, so its role must be scratch");
                ensure!(len <= i64::MAX as u64, Unsupported, "{key} asks for {len} bytes of scratch");
                Place::Scratch(len)
            }
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Kernel({} on {})", self.reflection().entry_point, self.device.info())
    }
}
