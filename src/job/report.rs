//! What a job did.

use std::fmt;
use std::time::{Duration, Instant};

use super::Span;
use crate::{DeviceInfo, Error};

/// Why a batch ran where it did.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The device was free.
    DeviceFree = 0,
    /// It is part of a batch that ran out of memory.
    Halved = 1,
    /// The device that had it, or the last device, was lost.
    DeviceLost = 2,
    /// The device that had it cannot run its kernel or reach its buffers.
    DeviceUnfit = 3,
    /// There is no device.
    NoDevice = 4,
    /// The job is too small to pay for a device.
    SmallJob = 5,
    /// The mode asks for the CPU.
    CpuOnly = 6,
}

/// One finished batch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BatchReport {
    /// Its items.
    pub span: Span,
    /// A position in [`Report::devices`], or `None` for the CPU.
    pub device: Option<usize>,
    /// Why it ran there.
    pub reason: Reason,
    /// The size of its bindings. Zero on the CPU.
    pub bytes: u64,
    /// When it began, from the start of the job.
    pub started: Duration,
    /// The time in `encode`.
    pub encode: Duration,
    /// The time in `cpu`, or on the device: transfers, the kernel, and waiting behind other work.
    pub run: Duration,
    /// The time in `decode`.
    pub decode: Duration,
}

/// The batches of a job so far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The job's label.
    pub label: String,
    /// The items that it was to run.
    pub span: Span,
    /// The batches that are done, in order and with no gaps.
    pub batches: Vec<BatchReport>,
    /// The devices that it had.
    pub devices: Vec<DeviceInfo>,
    /// Why there was no device, or why one dropped out.
    pub device_errors: Vec<Error>,
    /// The time since it began.
    pub elapsed: Duration,
    began: Instant,
}

impl Report {
    pub(super) fn new(label: &str, span: Span) -> Self {
        Self {
            label: label.into(),
            span,
            batches: Vec::new(),
            devices: Vec::new(),
            device_errors: Vec::new(),
            elapsed: Duration::ZERO,
            began: Instant::now(),
        }
    }

    /// The items that `decode` or `cpu` has finished.
    pub fn done(&self) -> Span {
        self.span.start..self.batches.last().map_or(self.span.start, |batch| batch.span.end)
    }

    /// The other items.
    pub fn left(&self) -> Span {
        self.done().end..self.span.end
    }

    /// The record of a batch that begins now.
    pub(super) fn begin(&self, span: Span, device: Option<usize>, reason: Reason) -> BatchReport {
        let zero = Duration::ZERO;
        let started = self.began.elapsed();
        BatchReport { span, device, reason, bytes: 0, started, encode: zero, run: zero, decode: zero }
    }

    pub(super) fn stop_clock(&mut self) {
        self.elapsed = self.began.elapsed();
    }
}

/// A job that ended with items left.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The cause. Its message also says which items are done.
    pub error: Error,
    /// What was done before.
    pub report: Box<Report>,
}

impl Failure {
    pub(super) fn new(cause: &Error, report: Report) -> Self {
        let job = if report.label.is_empty() { "the job".into() } else { format!("job `{}`", report.label) };
        let done = match report.done() {
            none if none.is_empty() => "no items done".into(),
            done => format!("items {done:?} of {:?} done", report.span),
        };
        Self { error: Error::new(cause.status(), format!("{job} ended with {done}: {cause}")), report: report.into() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(formatter)
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
