//! An open device.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::event::Event;
use super::recording::Recording;
use super::registry;
use crate::error::{Result, ensure};
use crate::gpu::hal::adapter::Adapter;
use crate::gpu::hal::capabilities::Capabilities;
use crate::gpu::hal::choice;
use crate::gpu::hal::command::Direction;
use crate::gpu::hal::config::{Config, DeviceOptions};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::info::DeviceInfo;
use crate::gpu::hal::workarounds::Workarounds;
use crate::gpu::ops::operation::Operation;
use crate::gpu::scheduler::Scheduler;
use crate::gpu::stream::engine::Engine;
use crate::host::deadline::Deadline;
use crate::host::guard;

/// A GPU, or a software device. Clones refer to the same one, and its objects keep it open.
///
/// Work on a device runs in the order of the calls. Calls that need no host memory afterwards
/// return before their work is done; if such work fails, the buffers and arrays that it should have
/// written fail every read until all of each is written again, and the next wait fails once.
#[derive(Clone)]
pub struct Device {
    pub(super) scheduler: Arc<Scheduler>,
}

/// The memory that a device holds, in bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryUse {
    /// Device memory in buffers and arrays, and kept for reuse. A memory budget bounds this.
    pub device_bytes: u64,
    /// Host memory that transfers pass through, at most 256 MiB.
    pub staging_bytes: u64,
}

/// How many kernels a device has been given since it was opened, the library's own for tensors and chains included.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelCounts {
    /// Launches.
    pub launched: u64,
    /// Kernels that were not in a cache.
    pub compiled: u64,
}

impl Device {
    /// The process's own device for a config, opened on first use and again after a loss.
    /// `compute()` in C runs on it too.
    pub fn shared(config: Config) -> Result<Self> {
        guard::call(|| registry::shared_device(config))
    }

    /// Opens a device that is not shared with any other caller.
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        Self::open_adjusted(options, |_, _| {})
    }

    /// Opens a device with changes to what it can do and what it needs, for testing the paths of other hardware.
    #[doc(hidden)]
    pub fn open_adjusted(options: &DeviceOptions, adjust: fn(&mut Capabilities, &mut Workarounds)) -> Result<Self> {
        let open = |adapter: &Arc<Adapter>| Self::open_on(adapter, options, adjust);
        guard::call(|| match options.index {
            Some(index) => open(&choice::by_index(index)?),
            None => choice::open_best(options.config, open),
        })
    }

    pub(super) fn open_on(
        adapter: &Arc<Adapter>,
        options: &DeviceOptions,
        adjust: fn(&mut Capabilities, &mut Workarounds),
    ) -> Result<Self> {
        let mut context = Context::open(adapter, options)?;
        adjust(&mut context.capabilities, &mut context.workarounds);
        Self::on(context, options.config.save_memory)
    }

    pub(super) fn on(context: Context, saves_memory: bool) -> Result<Self> {
        let scheduler = Scheduler::new(Engine::new(context, saves_memory)?);
        registry::add(&scheduler);
        Ok(Self { scheduler })
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.scheduler.engine
    }

    /// Refuses a buffer, an array or a kernel that belongs to `owner`, unless that is this device.
    pub(super) fn check_owns(&self, what: &str, owner: &Self) -> Result<()> {
        ensure!(self == owner, InvalidHandle, "the {what} belongs to another device, opened on {}", owner.info());
        Ok(())
    }

    /// Returns once the operation is done with its host memory.
    pub(super) fn run(&self, operation: impl FnOnce() -> Result<Operation>) -> Result<()> {
        guard::call(|| {
            let operation = operation()?;
            operation.before_writes()?;
            if self.is_recording() { Recording::add(operation) } else { self.scheduler.run(operation) }
        })
    }

    /// Returns at once. The operation uses its host memory until the event has finished.
    pub(super) fn start(&self, operation: impl FnOnce() -> Result<Operation>) -> Result<Event> {
        guard::call(|| {
            self.forbid_recording("give an event")?;
            let operation = operation()?;
            operation.before_writes()?;
            Ok(Event::new(self, self.scheduler.start(operation)?))
        })
    }

    /// Its name, features and limits, as it was opened.
    pub fn info(&self) -> &DeviceInfo {
        &self.engine().context.info
    }

    /// The memory that it holds now.
    pub fn memory_use(&self) -> Result<MemoryUse> {
        let engine = self.engine();
        guard::call(|| {
            Ok(MemoryUse {
                device_bytes: engine.context.allocated.load(Ordering::Relaxed),
                staging_bytes: engine.staging.held_bytes(),
            })
        })
    }

    /// Shows how well work is fused, and whether a loop goes on compiling.
    pub fn kernel_counts(&self) -> KernelCounts {
        let [launched, compiled] =
            [&self.engine().launches, &self.engine().compiler.compiled].map(|count| count.load(Ordering::Relaxed));
        KernelCounts { launched, compiled }
    }

    /// Waits for all work so far.
    pub fn wait(&self) -> Result<()> {
        guard::call(|| {
            self.forbid_recording("wait for the device")?;
            self.scheduler.wait_for_all(&mut Deadline::new(None))?;
            self.engine().failures.report_before(u64::MAX)
        })
    }

    /// An event that finishes when all work so far has.
    pub fn event(&self) -> Result<Event> {
        self.forbid_recording("give an event")?;
        guard::call(|| Ok(Event::new(self, self.scheduler.mark()?)))
    }

    /// Like [`event`](Self::event), and also reads the device's clock at that point, for
    /// [`Event::since`].
    pub fn timed_event(&self) -> Result<Event> {
        let has_clock = self.engine().context.capabilities.clock.is_some();
        ensure!(has_clock, Unsupported, "{} has no timestamp queries", self.info());
        self.forbid_recording("give an event")?;
        let time = Arc::default();
        self.run(|| Ok(Operation::ReadClock(Arc::clone(&time))))?;
        self.event().map(|event| event.timed(time))
    }

    /// Makes the device act as lost from its nth next submission on, for testing recovery.
    #[doc(hidden)]
    pub fn simulate_loss(&self, after_submissions: u64) {
        let at = self.submission_count().saturating_add(after_submissions);
        self.engine().queue.planted_loss.store(at, Ordering::Relaxed);
    }

    /// How many submissions it has made, for testing how work is batched.
    #[doc(hidden)]
    pub fn submission_count(&self) -> u64 {
        self.engine().queue.fence.last_submitted()
    }

    /// How many submissions its transfer queues have had, for uploads and for downloads, for testing that they are used.
    #[doc(hidden)]
    pub fn transfer_counts(&self) -> [u64; 2] {
        let fence = |direction| self.engine().queue.transfer_fence(direction);
        [Direction::In, Direction::Out].map(|direction| fence(direction).map_or(0, |fence| fence.last_submitted()))
    }

    /// Makes the driver skip its nth next submission and report it as done, as it does with work that the
    /// system has killed, for testing that this is noticed.
    #[doc(hidden)]
    pub fn simulate_dropped_submission(&self, after_submissions: u64) {
        let at = self.submission_count().saturating_add(after_submissions);
        self.engine().queue.planted_drop.store(at, Ordering::Relaxed);
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.scheduler, &other.scheduler)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Device({})", self.info())
    }
}
