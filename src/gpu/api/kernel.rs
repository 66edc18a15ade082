//! Compiled kernels, and the calls that launch them.

use std::fmt;
use std::sync::Arc;

use super::arg::{Arg, Grid};
use super::device::Device;
use super::event::Event;
use super::registry;
use crate::error::Result;
use crate::gpu::hal::config::Config;
use crate::gpu::ops::launch::Launch;
use crate::gpu::ops::operation::Operation;
use crate::gpu::pipeline::program::Program;
use crate::host::process;
use crate::shader::front::definition::Source;
use crate::shader::reflect::Reflection;
use crate::shader::rewrite::Variant;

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
    process::guard(|| Kernel::cached(&registry::shared_device(config)?, source.into())?.launch(grid, args))
}

impl Kernel {
    /// Compiles a kernel, or finds it in the device's cache.
    pub fn new<'a>(device: &Device, source: impl Into<Source<'a>>) -> Result<Self> {
        process::guard(|| {
            let kernel = Self::cached(device, source.into())?;
            kernel.program.pipeline(Variant::default()).map(|_| kernel)
        })
    }

    /// Leaves the driver's part of the compilation to the launch, which knows the variant it needs.
    pub(crate) fn cached(device: &Device, source: Source<'_>) -> Result<Self> {
        Ok(Self { program: device.shared.programs.get(&device.shared, source)?, device: device.clone() })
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
        // SAFETY: `args` borrows the host memory for longer than the call.
        process::guard(|| unsafe { self.device.run(Operation::Launch(Launch::new(self, &grid, args)?)) })
    }

    /// Like [`launch`](Self::launch), but always returns when the kernel has run, and with its failure.
    pub(crate) fn launch_and_wait(&self, grid: &Grid, args: &[Arg<'_>]) -> Result<()> {
        // SAFETY: `args` borrows the host memory for longer than the call.
        process::guard(|| unsafe { self.device.run_to_end(&Operation::Launch(Launch::new(self, grid, args)?)) })
    }

    /// Like [`launch`](Self::launch), but always returns at once.
    ///
    /// # Safety
    /// The arguments' host memory stays valid, and borrowed as it was for `args`, until the event
    /// has finished.
    pub unsafe fn launch_async(&self, grid: impl Into<Grid>, args: &[Arg<'_>]) -> Result<Event> {
        // SAFETY: passed on from the caller.
        process::guard(|| unsafe { self.device.start(Operation::Launch(Launch::new(self, &grid.into(), args)?)) })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Kernel({} on {})", self.reflection().entry_point, self.device.info())
    }
}
