//! Work that is checked once and run many times.

use std::fmt;
use std::sync::Arc;

use bytemuck::NoUninit;
use parking_lot::Mutex;

use super::arg::{Arg, Grid, Operand};
use super::buffer::Buffer;
use super::device::Device;
use super::kernel::Kernel;
use super::recording::Recording;
use crate::error::{Result, ensure, error};
use crate::gpu::ops::launch::Place;
use crate::gpu::ops::operation::Operation;
use crate::gpu::ops::ranges::{BufferRange, HostRange};
use crate::host::guard;
use crate::plan::Route;
use crate::plan::pacing::PARAMETER_BYTES;

/// Launches, copies, fills and [recordings](Self::record) of other work. It keeps its kernels and buffers alive.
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
    operations: Arc<Vec<Operation>>,
    /// The position of each step's operation. A recording has none, as its parameters are fixed.
    steps: Arc<Vec<Option<usize>>>,
    /// The buffers that recordings have made, until a run has made them valid.
    unfilled: Arc<Mutex<Vec<BufferRange>>>,
    device: Device,
}

impl Sequence {
    /// An empty sequence.
    pub fn new(device: &Device) -> Self {
        Self { operations: Arc::default(), steps: Arc::default(), unfilled: Arc::default(), device: device.clone() }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// A step would go before the recording that is open.
    fn check_can_add(&self, what: &str, owner: &Device) -> Result<()> {
        self.device.forbid_recording("add a step to a sequence by itself")?;
        self.device.check_owns(what, owner)
    }

    /// Adds a launch, and returns its position. Its host arguments are parameters: read-only, at
    /// most 4 KiB each, and copied now.
    pub fn add_launch(&mut self, kernel: &Kernel, grid: impl Into<Grid>, args: &[Arg<'_>]) -> Result<usize> {
        guard::call(|| {
            self.check_can_add("kernel", kernel.device())?;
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
        self.check_can_add("buffer", to.device())?;
        Ok(self.push(to.copying(from)?))
    }

    /// Adds a fill, as [`Buffer::fill`] makes, and returns its position.
    pub fn add_fill<T: NoUninit>(&mut self, to: &Buffer, value: &T) -> Result<usize> {
        self.add_fill_bytes(to, bytemuck::bytes_of(value))
    }

    pub(crate) fn add_fill_bytes(&mut self, to: &Buffer, pattern: &[u8]) -> Result<usize> {
        self.check_can_add("buffer", to.device())?;
        Ok(self.push(to.filling(pattern)?))
    }

    pub(crate) fn add_recording(&mut self, recording: Recording) {
        Arc::make_mut(&mut self.steps).push(None);
        Arc::make_mut(&mut self.operations).extend(recording.operations);
        // A clone does not get the new step, so its runs must not make these valid.
        let made = recording.made.into_iter().filter(|buffer| !buffer.is_last());
        let unfilled = Vec::from_iter(self.unfilled.lock().iter().cloned().chain(made));
        self.unfilled = Arc::new(unfilled.into());
    }

    fn push(&mut self, operation: Operation) -> usize {
        Arc::make_mut(&mut self.steps).push(Some(self.operations.len()));
        Arc::make_mut(&mut self.operations).push(operation);
        self.steps.len() - 1
    }

    /// Gives a parameter a new value of the same size for later runs: in the launch at `step`, or
    /// in every launch that has it. Those within a recording keep their values.
    pub fn set_parameter(&mut self, step: Option<usize>, parameter: &Arg<'_>) -> Result<()> {
        let (key, count) = (parameter.key, self.steps.len());
        let Operand::Host(value) = parameter.data else {
            return Err(error!(InvalidArgument, "the new value of {key} must be in host memory"));
        };
        if let Some(step) = step {
            ensure!(step < count, OutOfRange, "there is no step {step}; the sequence has {count}");
        }
        let mut targets = Vec::new();
        for &position in self.steps[step.map_or(0..count, |step| step..step + 1)].iter().flatten() {
            let Operation::Launch(launch) = &self.operations[position] else { continue };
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
            if let Operation::Launch(launch) = &mut Arc::make_mut(&mut self.operations)[position] {
                launch.places[index] = Place::Host(HostRange::copy_of(&value.bytes()[..len]));
            }
        }
        Ok(())
    }

    /// Runs it `times` over. Like a launch on buffers, this waits only while the device's queue
    /// is full.
    pub fn run(&self, times: u64) -> Result<()> {
        guard::call(|| {
            let scheduler = &self.device.scheduler;
            if times == 0 || self.operations.is_empty() {
                return scheduler.replay(&self.operations, 0);
            }
            self.operations.iter().try_for_each(Operation::before_writes)?;
            let unfilled = self.unfilled.lock().clone();
            if self.device.is_recording() {
                return Recording::repeat(&self.operations, times, &unfilled);
            } else if !unfilled.is_empty() {
                // Only a write of all of a buffer makes it valid, and a launch cannot always be proved to be one.
                let fills = unfilled.iter().map(|to| Operation::Fill { pattern: [0].into(), to: to.clone() });
                scheduler.replay(&Arc::new(fills.collect()), 1)?;
                self.unfilled.lock().clear();
            }
            scheduler.replay(&self.operations, times)
        })
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Sequence({} steps on {})", self.steps.len(), self.device.info())
    }
}
