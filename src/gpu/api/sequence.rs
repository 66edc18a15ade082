//! Launches and copies that are checked once and run many times.

use std::fmt;
use std::sync::Arc;

use super::arg::{Arg, Grid, Operand};
use super::buffer::Buffer;
use super::device::Device;
use super::kernel::Kernel;
use crate::error::{Result, ensure, error};
use crate::gpu::ops::launch::Place;
use crate::gpu::ops::operation::Operation;
use crate::gpu::ops::ranges::HostRange;
use crate::host::guard;
use crate::plan::Route;
use crate::plan::pacing::PARAMETER_BYTES;

/// A recording of launches and copies. It keeps its kernels and buffers alive.
///
/// ```
/// use emcompute::{Arg, Buffer, Config, Device, Kernel, Sequence};
///
/// let device = Device::shared(Config::default())?;
/// let kernel = Kernel::new(&device, "
///     @group(0) @binding(0) var<storage, read_write> total: u32;
///     @group(0) @binding(1) var<uniform> amount: u32;
///     @compute @workgroup_size(1) fn main() { total += amount; }")?;
/// let total = Buffer::zeroed(&device, 4)?;
///
/// let mut sequence = Sequence::new(&device);
/// sequence.add_launch(&kernel, 1, &[Arg::buffer("total", &total), Arg::value("amount", &1_u32)])?;
/// sequence.run(100)?;
/// sequence.set_parameter(None, &Arg::value("amount", &1000_u32))?;
/// sequence.run(2)?;
/// assert_eq!(total.to_vec::<u32>()?, [2100]);
/// # Ok::<(), emcompute::Error>(())
/// ```
#[derive(Clone)]
pub struct Sequence {
    /// Shared with replays that are still waiting to run, and copied if changed meanwhile.
    steps: Arc<Vec<Operation>>,
    device: Device,
}

impl Sequence {
    /// An empty sequence.
    pub fn new(device: &Device) -> Self {
        Self { steps: Arc::default(), device: device.clone() }
    }

    /// Adds a launch, and returns its position. Its host arguments are parameters: read-only, at
    /// most 4 KiB each, and copied now.
    pub fn add_launch(&mut self, kernel: &Kernel, grid: impl Into<Grid>, args: &[Arg<'_>]) -> Result<usize> {
        guard::call(|| {
            self.device.check_owns("kernel", kernel.device())?;
            let mut launch = kernel.plan(&grid.into(), args)?;
            if let Some(position) = launch.first_host_transfer() {
                let binding = &kernel.reflection().bindings[position];
                return Err(error!(
                    InvalidArgument,
                    "a sequence takes host memory only for read-only parameters of up to {PARAMETER_BYTES} bytes; pass a buffer for {binding}"
                ));
            }
            launch.own_parameters();
            Ok(self.push(Operation::Launch(launch)))
        })
    }

    /// Adds a copy, as [`Buffer::copy_from`] makes, and returns its position.
    pub fn add_copy(&mut self, to: &Buffer, from: &Buffer) -> Result<usize> {
        self.device.check_owns("buffer", to.device())?;
        Ok(self.push(to.copying(from)?))
    }

    fn push(&mut self, step: Operation) -> usize {
        Arc::make_mut(&mut self.steps).push(step);
        self.steps.len() - 1
    }

    /// Gives a parameter a new value of the same size for later runs: in the launch at `step`, or
    /// in every launch that has it.
    pub fn set_parameter(&mut self, step: Option<usize>, parameter: &Arg<'_>) -> Result<()> {
        let (key, count) = (parameter.key, self.steps.len());
        let Operand::Host(value) = parameter.data else {
            return Err(error!(InvalidArgument, "the new value of {key} must be in host memory"));
        };
        if let Some(step) = step {
            ensure!(step < count, OutOfRange, "there is no step {step}; the sequence has {count}");
        }
        let mut targets = Vec::new();
        for position in step.map_or(0..count, |step| step..step + 1) {
            let Operation::Launch(launch) = &self.steps[position] else { continue };
            let kernel = &launch.program.shader.reflection;
            let Ok(index) = kernel.find(key) else { continue };
            let Some(placement) =
                launch.plan.placements.get(index).filter(|placement| placement.route == Route::Parameter)
            else {
                continue;
            };
            let (binding, given, len) = (&kernel.bindings[index], value.len(), placement.len);
            // A launch ignores what lies past a fixed-size binding, so this does too.
            let fits = given == len || (given > len && binding.tail.is_none());
            ensure!(fits, Layout, "{binding} was recorded with {len} bytes, and its new value has {given}");
            kernel.check_element(binding, parameter.element)?;
            targets.push((position, index, len as usize));
        }
        ensure!(
            !targets.is_empty(),
            InvalidArgument,
            "no launch there has a parameter {key} that was given in host memory"
        );
        for (position, index, len) in targets {
            if let Operation::Launch(launch) = &mut Arc::make_mut(&mut self.steps)[position] {
                launch.places[index] = Place::Host(HostRange::copy_of(&value.bytes()[..len]));
            }
        }
        Ok(())
    }

    /// Runs it `times` over. Like a launch on buffers, this waits only while the device's queue
    /// is full.
    pub fn run(&self, times: u64) -> Result<()> {
        guard::call(|| {
            self.steps.iter().try_for_each(Operation::before_writes)?;
            self.device.scheduler.replay(&self.steps, if self.steps.is_empty() { 0 } else { times })
        })
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Sequence({} steps on {})", self.steps.len(), self.device.info())
    }
}
