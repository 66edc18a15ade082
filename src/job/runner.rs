//! The loop on the calling thread: cuts batches, hands them out, and delivers them in order.
//!
//! Every item that is not done is in exactly one of `waiting`, the worker pool and `ready`. The first
//! waiting span always goes next, so the span that must be decoded next is never starved of memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::{Allowance, Batch, Outcome};
use super::encoded::Outputs;
use super::host_pool::HostPool;
use super::sizes::ItemSizes;
use super::sizing::BatchSizing;
use super::workers::{Attempt, BatchError, DeviceWorkers, Finished, WorkerPool};
use super::{BatchReport, Job, Mode, Options, Reason, Report, Span};
use crate::error::{Error, Result, Status, ensure, error};
use crate::gpu::api::registry;
use crate::host::callback;
use crate::host::deadline::Deadline;
use crate::host::guard;
use crate::host::machine::MACHINE;

const DEFAULT_MIN_GPU_BYTES: u64 = 256 << 10;

struct Runner<'a, J: ?Sized> {
    job: &'a mut J,
    mode: Mode,
    report: &'a mut Report,
    sizes: ItemSizes,
    sizing: BatchSizing,
    workers: WorkerPool,
    host_pool: Arc<HostPool>,
    deadline: Deadline,
    /// By their first items: the ends of spans that have yet to run, and why they wait.
    waiting: BTreeMap<usize, (usize, Reason)>,
    /// By their first items: results that wait for earlier ones.
    ready: BTreeMap<usize, (BatchReport, Outputs)>,
    /// Why batches go to the CPU, once no device is active.
    cpu_reason: Reason,
    wgsl_is_checked: bool,
}

pub(super) fn run<J: Job + ?Sized>(job: &mut J, options: &Options, report: &mut Report) -> Result<()> {
    callback::forbid_reentry()?;
    let Options { mode, budget, .. } = *options;
    ensure!(mode != Mode::CpuOnly || job.has_cpu(), InvalidArgument, "its mode is CPU only, but it has no `cpu`");
    ensure!(budget != Some(0), InvalidArgument, "its budget is 0 bytes");
    ensure!(options.batch_bytes != Some(0), InvalidArgument, "its `batch_bytes` is 0");
    let mut deadline = Deadline::new(None);
    let sizes = ItemSizes::measure(job, report.span.clone(), &mut deadline)?;
    if report.span.is_empty() {
        return Ok(());
    }
    if mode != Mode::CpuOnly {
        sizes.check_largest(job, budget.unwrap_or(u64::MAX), "the job's budget")?;
    }
    let is_small = job.has_cpu() && sizes.total < options.min_gpu_bytes.unwrap_or(DEFAULT_MIN_GPU_BYTES);
    let (devices, cpu_reason) = match mode {
        Mode::CpuOnly => (Vec::new(), Reason::CpuOnly),
        Mode::Auto if is_small => (Vec::new(), Reason::SmallJob),
        _ => {
            let found = options.devices.clone().map_or_else(|| guard::call(registry::shared_devices), Ok);
            (found.map_err(|cause| report.device_errors.push(cause)).unwrap_or_default(), Reason::NoDevice)
        }
    };
    if let Some(twice) = (0..devices.len()).find(|&index| devices[..index].contains(&devices[index])) {
        return Err(error!(InvalidArgument, "its devices list {} twice", devices[twice].info()));
    }
    devices.iter().try_for_each(|device| device.forbid_recording("run a job"))?;
    report.devices = devices.iter().map(|device| device.info().clone()).collect();
    let workers = WorkerPool::new(devices);
    let binding_limits: Vec<u64> = workers.devices.iter().map(DeviceWorkers::binding_limit).collect();
    let largest_binding = binding_limits.iter().copied().max().unwrap_or(u64::MAX);
    sizes.check_largest(job, largest_binding, "the devices' limit for one binding")?;
    let mut runner = Runner {
        job,
        mode,
        sizing: BatchSizing::new(options, &sizes, &binding_limits),
        sizes,
        host_pool: HostPool::new(budget.unwrap_or(MACHINE.pool_bytes() * binding_limits.len() as u64)),
        workers,
        deadline,
        waiting: [(report.span.start, (report.span.end, Reason::DeviceFree))].into(),
        ready: BTreeMap::new(),
        report,
        cpu_reason,
        wgsl_is_checked: mode == Mode::CpuOnly,
    };
    runner.run_all().inspect_err(|error| runner.drain(error))
}

fn failed(stage: &str, span: &Span, cause: &Error) -> Error {
    Error::new(cause.status(), format!("{stage} failed for items {span:?}: {cause}"))
}

fn timed<T>(time: &mut Duration, body: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = body();
    *time = start.elapsed();
    result
}

impl<J: Job + ?Sized> Runner<'_, J> {
    fn run_all(&mut self) -> Result<()> {
        while !self.report.left().is_empty() {
            let slice = self.deadline.check()?;
            while let Some(finished) = self.workers.receive(Duration::ZERO) {
                self.collect(finished)?;
            }
            // Encoding goes first, so that the devices work while this thread decodes.
            if !(self.encode_next()? || self.decode()? || self.run_on_cpu()?)
                && let Some(finished) = self.workers.receive(slice)
            {
                self.collect(finished)?;
            }
        }
        Ok(())
    }

    /// Waits until the devices are done with the job's memory, unless the job was interrupted.
    fn drain(&mut self, error: &Error) {
        self.workers.cancel();
        while error.status() != Status::Interrupted && self.workers.running() > 0 {
            let Ok(slice) = self.deadline.check() else { return };
            self.workers.receive(slice);
        }
    }

    fn first_waiting(&self) -> Option<(Span, Reason)> {
        self.waiting.first_key_value().map(|(&start, &(end, reason))| (start..end, reason))
    }

    fn wait_again(&mut self, span: Span, reason: Reason) {
        self.waiting.insert(span.start, (span.end, reason));
    }

    /// Takes a batch's worth of items from the first waiting span, and gives their bytes.
    fn take_waiting(&mut self) -> (Span, u64) {
        let (start, (end, reason)) = self.waiting.pop_first().expect("a span is waiting");
        let (span, bytes) = self.sizes.cut(self.job, start..end, self.sizing.limit);
        if span.end < end {
            self.wait_again(span.end..end, reason);
        }
        (span, bytes)
    }

    /// The device for the batch that starts at an item, if there is one and memory is free.
    fn choose_device(&mut self, start: usize) -> Option<usize> {
        if !self.sizing.one_by_one {
            let has_room = self.workers.running() + self.ready.len() < self.sizing.most_in_flight;
            return self.workers.least_busy().filter(|_| has_room);
        }
        let device = self
            .workers
            .with_largest_bindings()
            .filter(|_| start == self.report.done().end && self.workers.running() == 0)?;
        // Later results hold memory that this batch needs, so they have to be made again.
        while let Some((_, (record, _))) = self.ready.pop_first() {
            self.wait_again(record.span, record.reason);
        }
        Some(device)
    }

    /// Encodes one batch for a device. Returns whether there was one.
    fn encode_next(&mut self) -> Result<bool> {
        let Some((next, reason)) = self.first_waiting() else { return Ok(false) };
        self.sizing.one_by_one |= self.job.item_size(next.start) > self.sizing.share;
        let Some(index) = self.choose_device(next.start) else { return Ok(false) };
        let (span, item_bytes) = self.take_waiting();
        let is_alone = self.sizing.one_by_one;
        let mut record = self.report.begin(span.clone(), Some(index), reason);
        // Pinned memory is rounded up, which a batch that has the whole budget cannot afford.
        let allowance =
            Allowance { host_pool: Arc::clone(&self.host_pool), bytes: self.sizing.allowance(), may_pin: !is_alone };
        let device = &self.workers.devices[index].device;
        let encode = |batch: &Batch| self.job.encode(span.clone(), batch);
        match timed(&mut record.encode, || Batch::encode(Some(device), allowance, encode)) {
            Outcome::Encoded(batch) => {
                record.bytes = batch.bytes;
                let attempt = Attempt { record, item_bytes, is_alone };
                self.workers.send(index, attempt, batch, self.sizing.spare_device_bytes())?;
            }
            Outcome::TooLarge(cause) => self.retry_smaller(Attempt { record, item_bytes, is_alone }, &cause, false)?,
            Outcome::Failed(cause) => return Err(failed("`encode`", &span, &cause)),
        }
        Ok(true)
    }

    /// Halves a batch that ran out of memory. A single item is tried once more, with the whole budget.
    fn retry_smaller(&mut self, attempt: Attempt, cause: &Error, on_device: bool) -> Result<()> {
        let BatchReport { span, reason, .. } = attempt.record;
        if span.len() > 1 {
            let (halves, half_bytes) = self.sizes.halve(self.job, span);
            halves.into_iter().for_each(|half| self.wait_again(half, Reason::Halved));
            self.sizing.shrink(half_bytes, on_device);
        } else {
            ensure!(!attempt.is_alone, OutOfMemory, "no batch can hold item {}: {cause}", span.start);
            self.wait_again(span, reason);
            self.sizing.one_by_one = true;
        }
        Ok(())
    }

    fn collect(&mut self, Finished { attempt, outcome }: Finished) -> Result<()> {
        let span = attempt.record.span.clone();
        let index = attempt.record.device.expect("it ran on a device");
        match outcome {
            Ok(outputs) => {
                self.wgsl_is_checked = true;
                self.sizing.note_success(attempt.item_bytes, attempt.record.bytes, attempt.is_alone);
                self.ready.insert(span.start, (attempt.record, outputs));
                // Its results may fill the budget, so they go before anything else is encoded.
                if attempt.is_alone {
                    self.decode()?;
                }
            }
            Err(BatchError::OutOfMemory(cause)) => self.retry_smaller(attempt, &cause, true)?,
            Err(BatchError::Lost(cause)) => self.retire(index, span, Reason::DeviceLost, cause),
            // A kernel that no device can run is an error, and does not fall back to the CPU.
            Err(BatchError::Unfit(cause)) if self.workers.active().any(|(other, _)| other != index) => {
                self.retire(index, span, Reason::DeviceUnfit, cause);
            }
            Err(BatchError::Unfit(cause) | BatchError::Fatal(cause)) => {
                return Err(failed(&format!("the launch on {}", self.report.devices[index]), &span, &cause));
            }
        }
        Ok(())
    }

    fn retire(&mut self, index: usize, span: Span, reason: Reason, cause: Error) {
        if !std::mem::replace(&mut self.workers.devices[index].is_retired, true) {
            log::warn!("a job goes on without {}: {cause}", self.report.devices[index]);
            self.report.device_errors.push(cause);
            self.cpu_reason = reason;
        }
        self.wait_again(span, reason);
    }

    /// Delivers the next results. Returns whether they were ready.
    fn decode(&mut self) -> Result<bool> {
        let Some((mut record, outputs)) = self.ready.remove(&self.report.done().end) else { return Ok(false) };
        timed(&mut record.decode, || self.job.decode(record.span.clone(), &outputs))
            .map_err(|cause| failed("`decode`", &record.span, &cause))?;
        drop(outputs);
        self.finish(record).map(|()| true)
    }

    /// Runs the next items on the CPU if no device will. Returns whether it did.
    fn run_on_cpu(&mut self) -> Result<bool> {
        let next = self.report.done().end;
        // A batch that is still on a device may yet fail, and the fallback must not hide that.
        if self.workers.active().next().is_some() || self.workers.running() > 0 || !self.waiting.contains_key(&next) {
            return Ok(false);
        }
        self.check_fallback()?;
        if !std::mem::replace(&mut self.wgsl_is_checked, true) {
            self.check_wgsl(next..next + 1)?;
        }
        let (span, _) = self.take_waiting();
        let mut record = self.report.begin(span.clone(), None, self.cpu_reason);
        timed(&mut record.run, || self.job.cpu(span.clone())).map_err(|cause| failed("`cpu`", &span, &cause))?;
        self.finish(record).map(|()| true)
    }

    fn check_fallback(&self) -> Result<()> {
        let reason = match self.mode {
            Mode::GpuOnly => "its mode is GPU only",
            _ if !self.job.has_cpu() => "it has no `cpu`",
            _ => return Ok(()),
        };
        let none_given = error!(NoDevice, "its list of devices is empty");
        let cause = self.report.device_errors.last().unwrap_or(&none_given);
        Err(Error::new(cause.status(), format!("it has no device to run on, and {reason}: {cause}")))
    }

    /// No device has compiled the kernel, so an error in it would otherwise wait for a larger job
    /// or another machine.
    fn check_wgsl(&mut self, span: Span) -> Result<()> {
        let allowance = Allowance { host_pool: Arc::clone(&self.host_pool), bytes: self.sizing.budget, may_pin: false };
        match Batch::encode(None, allowance, |batch| self.job.encode(span.clone(), batch)) {
            Outcome::Encoded(batch) => batch.code.check(),
            Outcome::TooLarge(cause) => Err(error!(OutOfMemory, "no batch can hold item {}: {cause}", span.start)),
            Outcome::Failed(cause) if cause.status() == Status::NoDevice => Ok(()),
            Outcome::Failed(cause) => Err(failed("`encode`", &span, &cause)),
        }
    }

    fn finish(&mut self, record: BatchReport) -> Result<()> {
        self.report.batches.push(record);
        self.report.stop_clock();
        let goes_on = self.job.progress(self.report).is_continue();
        ensure!(goes_on || self.report.left().is_empty(), Interrupted, "`progress` cancelled it");
        Ok(())
    }
}
