//! Runs work that does not fit at once in batches, on several devices or the CPU.
//!
//! A [`Job`] describes one batch, and [`run`] runs them all.
//!
//! ```
//! use emcompute::Result;
//! use emcompute::job::{self, Batch, Job, Options, Outputs, Span};
//!
//! const SUM_ROWS: &str = "
//!     @group(0) @binding(0) var<storage, read> values: array<u32>;
//!     @group(0) @binding(1) var<storage, read> starts: array<u32>;
//!     @group(0) @binding(2) var<storage, read_write> sums: array<u32>;
//!     @compute @workgroup_size(64)
//!     fn main(@builtin(global_invocation_id) id: vec3u) {
//!         for (var at = starts[id.x]; at < starts[id.x + 1]; at++) { sums[id.x] += values[at]; }
//!     }";
//!
//! struct SumRows {
//!     rows: Vec<Vec<u32>>,
//!     sums: Vec<u32>,
//! }
//!
//! impl Job for SumRows {
//!     fn item_count(&self) -> usize {
//!         self.rows.len()
//!     }
//!
//!     fn item_size(&self, item: usize) -> u64 {
//!         4 * self.rows[item].len() as u64
//!     }
//!
//!     fn encode(&mut self, span: Span, batch: &Batch) -> Result<()> {
//!         let rows = &self.rows[span];
//!         let values = batch.input::<u32>("values", rows.iter().map(Vec::len).sum())?;
//!         let starts = batch.input::<u32>("starts", rows.len() + 1)?;
//!         for (index, row) in rows.iter().enumerate() {
//!             values[starts[index] as usize..][..row.len()].copy_from_slice(row);
//!             starts[index + 1] = starts[index] + row.len() as u32;
//!         }
//!         batch.output::<u32>("sums", rows.len())?;
//!         batch.launch(SUM_ROWS, rows.len())
//!     }
//!
//!     fn decode(&mut self, _: Span, outputs: &Outputs) -> Result<()> {
//!         self.sums.extend(outputs.get::<u32>("sums")?);
//!         Ok(())
//!     }
//! }
//!
//! let mut job = SumRows { rows: vec![vec![1, 2], vec![], vec![3, 4, 5]], sums: Vec::new() };
//! job::run(&mut job, &Options::default())?;
//! assert_eq!(job.sums, [3, 0, 12]);
//! # Ok::<(), emcompute::Error>(())
//! ```

mod batch;
mod encoded;
mod host_pool;
mod report;
mod runner;
mod sizes;
mod sizing;
mod workers;

use std::ops::{ControlFlow, Range};

pub use batch::Batch;
pub use encoded::Outputs;
pub use report::{BatchReport, Failure, Reason, Report};

use crate::Device;
use crate::error::{Result, error};

/// A run of consecutive items.
pub type Span = Range<usize>;

/// Items of known sizes, and how to process a span of them.
///
/// Every method is called on the thread that called [`run`], one at a time. An error ends the job
/// with that error, and a panic passes through [`run`].
pub trait Job {
    /// The name that errors and the report give it.
    fn label(&self) -> &str {
        ""
    }

    /// How many items there are.
    fn item_count(&self) -> usize;

    /// The bytes of input that an item has. Batches are cut by these.
    fn item_size(&self, item: usize) -> u64;

    /// Gives `batch` the kernel, the grid and the bindings for a span.
    ///
    /// It runs ahead of `decode`, and again for items whose batch has to be halved or moved.
    fn encode(&mut self, span: Span, batch: &Batch) -> Result<()>;

    /// Takes a batch's results. Between them, this and [`cpu`](Self::cpu) get each item once, in order.
    fn decode(&mut self, span: Span, outputs: &Outputs) -> Result<()>;

    /// Whether [`cpu`](Self::cpu) is implemented.
    fn has_cpu(&self) -> bool {
        false
    }

    /// Does the work of `encode`, the kernel and `decode` for a span.
    fn cpu(&mut self, span: Span) -> Result<()> {
        Err(error!(InvalidArgument, "`has_cpu` is true, but there is no `cpu` to run items {span:?}"))
    }

    /// Called after each batch, which is the last in `report`. `Break` cancels the rest.
    fn progress(&mut self, report: &Report) -> ControlFlow<()> {
        let _ = report;
        ControlFlow::Continue(())
    }
}

/// Where a job may run.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Prefers devices, but a job that is too small to pay for one goes to `cpu`.
    #[default]
    Auto = 0,
    /// On devices, and on `cpu` when there are none left.
    PreferGpu = 1,
    /// Never on `cpu`.
    GpuOnly = 2,
    /// Only on `cpu`. No driver is loaded.
    CpuOnly = 3,
}

/// How to run a job.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where it may run.
    pub mode: Mode,
    /// The most memory that its batches hold at once, on the host and on each device.
    pub budget: Option<u64>,
    /// The devices that share it. `None` is the default device and the GPUs of its kind.
    pub devices: Option<Vec<Device>>,
    /// The items to run, if not all: for instance those that a failed job has left.
    pub span: Option<Span>,
    /// The most bytes of items in a batch, in place of the library's choice.
    pub batch_bytes: Option<u64>,
    /// In `Auto` mode, a job of fewer bytes is too small for a device. The default is 256 KiB.
    pub min_gpu_bytes: Option<u64>,
}

/// Runs every item of a job, or says which are done and why the rest are not.
pub fn run(job: &mut (impl Job + ?Sized), options: &Options) -> Result<Report, Failure> {
    let mut report = Report::new(job.label(), options.span.clone().unwrap_or(0..job.item_count()));
    let outcome = runner::run(job, options, &mut report);
    report.stop_clock();
    match outcome {
        Ok(()) => Ok(report),
        Err(cause) => Err(Failure::new(&cause, report)),
    }
}
