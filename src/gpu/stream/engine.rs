//! The parts of a device that all of its work shares.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use super::coalescer::SubmitCoalescer;
use super::durations::Durations;
use super::failure::Failures;
use crate::error::{Result, Status};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::queue::Queue;
use crate::gpu::hal::sampler::{DeviceSampler, Sampler};
use crate::gpu::memory::pool::Pool;
use crate::gpu::memory::staging::Staging;
use crate::gpu::pipeline::compiler::Compiler;
use crate::host::cache::Cache;
use crate::host::deadline::Deadline;
use crate::host::machine::MACHINE;
use crate::plan::allowances::Allowances;

const CACHED_TABLES: usize = 256;

pub(crate) struct Engine {
    pub context: Arc<Context>,
    pub queue: Queue,
    pub compiler: Compiler,
    /// There are only a few hundred different samplers, so none is ever dropped.
    pub samplers: Cache<Sampler, Arc<DeviceSampler>>,
    /// Ranges of buffers with constants for the library's kernels. Their type belongs to a later layer.
    pub tables: Cache<Vec<u8>, Arc<dyn Any + Send + Sync>>,
    /// The most that the tables take together.
    pub table_bytes: u64,
    pub staging: Staging,
    pub pool: Arc<Pool>,
    /// How much device memory one operation should take for copies, where it has the choice.
    pub working_bytes: u64,
    pub(super) coalescer: SubmitCoalescer,
    pub durations: Durations,
    pub failures: Failures,
    pub launches: AtomicU64,
    /// What tensors keep for each device. It must not own the device.
    pub tensors: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Engine {
    pub fn new(context: Context, saves_memory: bool) -> Result<Self> {
        let Allowances { staging, kept_staging, pool, working: working_bytes, tables: table_bytes } =
            Allowances::new(*MACHINE, context.capabilities.dedicated_bytes, context.budget, saves_memory);
        let context = Arc::new(context);
        Ok(Self {
            queue: Queue::new(&context)?,
            compiler: Compiler::new(&context, working_bytes),
            samplers: Cache::new(usize::MAX, 0),
            tables: Cache::new(CACHED_TABLES, table_bytes as usize),
            table_bytes,
            staging: Staging::new(&context, staging, kept_staging),
            pool: Pool::new(&context, pool),
            working_bytes,
            coalescer: SubmitCoalescer::default(),
            durations: Durations::default(),
            failures: Failures::default(),
            launches: 0.into(),
            tensors: OnceLock::new(),
            context,
        })
    }

    /// If memory has run out, takes back that of spares and queued work, and tries again.
    pub fn allocate<T>(
        &self,
        allocate: impl Fn() -> Result<T>,
        submit_batch: impl FnOnce() -> Result<()>,
    ) -> Result<T> {
        match allocate() {
            Err(error) if error.status() == Status::OutOfMemory => {
                self.tables.clear();
                submit_batch()?;
                self.queue.wait_for_all(&mut Deadline::new(None))?;
                self.pool.trim();
                // Another thread may be part-way through freeing the same memory.
                drop(self.context.freeing.write());
                allocate()
            }
            outcome => outcome,
        }
    }

    /// Gives back the memory and the kernels that are kept for reuse.
    pub fn trim(&self) -> Result<()> {
        self.compiler.programs.clear();
        self.compiler.generated.clear();
        self.tables.clear();
        self.pool.trim();
        self.staging.trim();
        self.queue.trim()
    }
}
