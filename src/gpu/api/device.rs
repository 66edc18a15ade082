//! An open device.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::event::Event;
use super::registry;
use crate::error::{Result, ensure};
use crate::gpu::hal::adapter::{self, Adapter};
use crate::gpu::hal::config::{Config, DeviceOptions};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::info::DeviceInfo;
use crate::gpu::hal::queue::Queue;
use crate::gpu::hal::sampler;
use crate::gpu::memory::pinned;
use crate::gpu::memory::pool::Pool;
use crate::gpu::memory::staging::Staging;
use crate::gpu::ops::operation::Operation;
use crate::gpu::pipeline::program;
use crate::gpu::scheduler::Batch;
use crate::gpu::scheduler::worker::Lane;
use crate::gpu::stream::Engine;
use crate::gpu::stream::builtin::Builtins;
use crate::gpu::stream::coalescer::Carpool;
use crate::gpu::stream::durations::Durations;
use crate::gpu::stream::failure::Failures;
use crate::host::deadline::{self, Patience};
use crate::host::process;

const MIB: u64 = 1 << 20;

/// A GPU, or a software device. Clones refer to the same one, and its objects keep it open.
///
/// Work on a device runs in the order of the calls. Calls that need no host memory afterwards
/// return before their work is done; if such work fails, the buffers and arrays that it should have
/// written fail every read until all of each is written again, and the next wait fails once.
#[derive(Clone)]
pub struct Device {
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub lane: Lane,
    pub batch: Batch,
    pub programs: program::Cache,
    pub builtins: Builtins,
    pub samplers: sampler::Cache,
    /// How much device memory one operation should take for copies, where it has the choice.
    pub working_bytes: u64,
    pub engine: Arc<Engine>,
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

impl Device {
    /// The process's own device for a config, opened on first use and again after a loss.
    /// `compute()` in C runs on it too.
    pub fn shared(config: Config) -> Result<Self> {
        process::guard(|| registry::shared_device(config))
    }

    /// Opens a device that is not shared with any other caller.
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        process::guard(|| {
            Self::open_on(options.index.map_or_else(|| adapter::choose(options.config), adapter::by_index)?, options)
        })
    }

    pub(crate) fn open_on(adapter: &'static Adapter, options: &DeviceOptions) -> Result<Self> {
        let context = Arc::new(Context::open(adapter, options)?);
        let is_discrete = adapter.wgpu.get_info().device_type == wgpu::DeviceType::DiscreteGpu;
        let local_bytes = context.vulkan.as_ref().filter(|_| is_discrete).map_or(0, |vulkan| vulkan.local_bytes());
        let (kept, kept_staging) = if options.config.save_memory {
            (32 * MIB, 32 * MIB)
        } else {
            ((local_bytes / 16).max(256 * MIB), u64::MAX)
        };
        let working_bytes =
            (local_bytes / 4).max(1024 * MIB).min(options.memory_budget.map_or(u64::MAX, |budget| budget / 2));
        let engine = Arc::new(Engine {
            queue: Queue::new(&context)?,
            carpool: Carpool::default(),
            staging: Staging::new(&context, kept_staging),
            pool: Pool::new(&context, kept),
            durations: Durations::default(),
            failures: Failures::default(),
            context,
        });
        let shared = Shared {
            lane: Lane::default(),
            batch: Batch::new(&engine),
            programs: program::Cache::default(),
            builtins: Builtins::default(),
            samplers: sampler::Cache::default(),
            working_bytes,
            engine,
        };
        let device = Self { shared: Arc::new(shared) };
        registry::add(&device);
        Ok(device)
    }

    /// Its name, features and limits, as it was opened.
    pub fn info(&self) -> &DeviceInfo {
        &self.shared.engine.context.info
    }

    /// How much device memory one operation should take for copies, where it has the choice.
    pub(crate) fn working_bytes(&self) -> u64 {
        self.shared.working_bytes
    }

    /// The memory that it holds now.
    pub fn memory_use(&self) -> Result<MemoryUse> {
        let engine = &self.shared.engine;
        process::guard(|| {
            Ok(MemoryUse {
                device_bytes: engine.context.allocated.load(Ordering::Relaxed),
                staging_bytes: engine.staging.held_bytes(),
            })
        })
    }

    pub(crate) fn check_not_lost(&self) -> Result<()> {
        self.shared.engine.context.check_not_lost()
    }

    /// Frees the device memory that is kept for reuse.
    pub(crate) fn trim_pool(&self) {
        self.shared.engine.pool.trim();
    }

    /// Waits for all work so far.
    pub fn wait(&self) -> Result<()> {
        process::guard(|| {
            deadline::forbid_reentry()?;
            let mut patience = Patience::new(None);
            self.shared.lane.wait_for_earlier(&mut patience)?;
            self.shared.complete_all(&mut patience)?;
            self.shared.engine.failures.report_before(u64::MAX)
        })
    }

    /// An event that finishes when all work so far has.
    pub fn event(&self) -> Result<Event> {
        process::guard(|| self.mark())
    }

    /// Like [`event`](Self::event), and also reads the device's clock at that point, for
    /// [`Event::since`].
    pub fn timed_event(&self) -> Result<Event> {
        process::guard(|| {
            ensure!(
                self.shared.engine.context.clock.is_some(),
                Unsupported,
                "{} has no timestamp queries",
                self.info()
            );
            let time = Arc::default();
            // SAFETY: the operation has no host memory.
            unsafe { self.run(Operation::ReadClock(Arc::clone(&time))) }?;
            self.mark().map(|event| event.timed(time))
        })
    }

    /// Makes the device act as lost from its nth next submission on, for testing recovery.
    #[doc(hidden)]
    pub fn simulate_loss(&self, after_submissions: u64) {
        self.shared.engine.queue.plant_loss(after_submissions);
    }

    /// How many submissions it has made, for testing how work is batched.
    #[doc(hidden)]
    pub fn submission_count(&self) -> u64 {
        self.shared.engine.queue.last_submitted()
    }

    /// Makes the driver skip its nth next submission and report it as done, as it does with work that the
    /// system has killed, for testing that this is noticed.
    #[doc(hidden)]
    pub fn simulate_dropped_submission(&self, after_submissions: u64) {
        self.shared.engine.queue.plant_drop(after_submissions);
    }
}

impl Shared {
    pub fn trim(&self) -> Result<()> {
        self.programs.trim();
        self.engine.pool.trim();
        self.engine.staging.trim();
        self.engine.queue.trim()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        process::release((), |()| {
            self.deliver_printed_lines(&mut Patience::uninterrupted(None));
            pinned::forget_device(&self.engine.context);
        });
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Device({})", self.info())
    }
}
