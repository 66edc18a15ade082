//! The loop on the calling thread: cuts batches, hands them out, and delivers them in order.
//!
//! Every item that is not done is in exactly one of `waiting`, the crew's hands and `ready`. The
//! first waiting span always goes next, so the span that delivery needs is never starved of memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::{Batch, Outcome, Room};
use super::crew::{Crew, Finished, Member, Setback, Ticket};
use super::encoded::Outputs;
use super::pace::Pace;
use super::sizes::Sizes;
use super::store::Store;
use super::{BatchReport, Job, Mode, Options, Reason, Report, Span};
use crate::error::{Error, Result, Status, ensure, error};
use crate::gpu::interrupt::{self, Patience};
use crate::gpu::{process, registry};

const DEFAULT_MIN_GPU_BYTES: u64 = 256 << 10;
/// The host memory that a job with no budget keeps for each device.
const DEFAULT_STORE_BYTES: u64 = 256 << 20;

struct Runner<'a, J: ?Sized> {
    job: &'a mut J,
    mode: Mode,
    report: &'a mut Report,
    sizes: Sizes,
    pace: Pace,
    crew: Crew,
    store: Arc<Store>,
    patience: Patience,
    /// By their first items: the ends of spans that have yet to run, and why they wait.
    waiting: BTreeMap<usize, (usize, Reason)>,
    /// By their first items: results that wait for earlier ones.
    ready: BTreeMap<usize, (BatchReport, Outputs)>,
    /// Why batches go to the CPU, once no device is active.
    cpu_reason: Reason,
    wgsl_is_checked: bool,
}

pub(super) fn run<J: Job + ?Sized>(job: &mut J, options: &Options, report: &mut Report) -> Result<()> {
    interrupt::forbid_reentry()?;
    let Options { mode, budget, .. } = *options;
    ensure!(mode != Mode::CpuOnly || job.has_cpu(), InvalidArgument, "its mode is CPU only, but it has no `cpu`");
    ensure!(budget != Some(0), InvalidArgument, "its budget is 0 bytes");
    ensure!(options.batch_bytes != Some(0), InvalidArgument, "its `batch_bytes` is 0");
    let mut patience = Patience::new(None);
    let sizes = Sizes::measure(job, report.span.clone(), &mut patience)?;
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
            let found = options.devices.clone().map_or_else(|| process::guard(registry::shared_team), Ok);
            (found.map_err(|cause| report.device_errors.push(cause)).unwrap_or_default(), Reason::NoDevice)
        }
    };
    if let Some(twice) = (0..devices.len()).find(|&index| devices[..index].contains(&devices[index])) {
        return Err(error!(InvalidArgument, "its devices list {} twice", devices[twice].info()));
    }
    report.devices = devices.iter().map(|device| device.info().clone()).collect();
    let crew = Crew::new(devices);
    let binding_limits: Vec<u64> = crew.members.iter().map(Member::binding_limit).collect();
    let largest_binding = binding_limits.iter().copied().max().unwrap_or(u64::MAX);
    sizes.check_largest(job, largest_binding, "the devices' limit for one binding")?;
    let mut runner = Runner {
        job,
        mode,
        pace: Pace::new(options, &sizes, &binding_limits),
        sizes,
        store: Store::new(budget.unwrap_or(DEFAULT_STORE_BYTES * binding_limits.len() as u64)),
        crew,
        patience,
        waiting: [(report.span.start, (report.span.end, Reason::DeviceFree))].into(),
        ready: BTreeMap::new(),
        report,
        cpu_reason,
        wgsl_is_checked: mode == Mode::CpuOnly,
    };
    runner.run_all().inspect_err(|error| runner.wind_down(error))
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
            let slice = self.patience.next_slice()?;
            while let Some(finished) = self.crew.receive(Duration::ZERO) {
                self.collect(finished)?;
            }
            // Feeding goes first, so that the devices work while this thread decodes.
            if !(self.feed()? || self.decode()? || self.run_on_cpu()?)
                && let Some(finished) = self.crew.receive(slice)
            {
                self.collect(finished)?;
            }
        }
        Ok(())
    }

    /// Waits until the devices have let go of the job's memory, unless the caller wants out.
    fn wind_down(&mut self, error: &Error) {
        self.crew.dismiss();
        while error.status() != Status::Interrupted && self.crew.running() > 0 {
            let Ok(slice) = self.patience.next_slice() else { return };
            self.crew.receive(slice);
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
        let (span, bytes) = self.sizes.cut(self.job, start..end, self.pace.limit);
        if span.end < end {
            self.wait_again(span.end..end, reason);
        }
        (span, bytes)
    }

    /// The device for the batch that starts at an item, if there is one and memory is free.
    fn choose_device(&mut self, start: usize) -> Option<usize> {
        if !self.pace.one_by_one {
            return self.crew.freest().filter(|_| self.crew.running() + self.ready.len() < self.pace.window);
        }
        let device = self.crew.roomiest().filter(|_| start == self.report.done().end && self.crew.running() == 0)?;
        // Later results hold memory that this batch needs, so they have to be made again.
        while let Some((_, (record, _))) = self.ready.pop_first() {
            self.wait_again(record.span, record.reason);
        }
        Some(device)
    }

    /// Encodes one batch for a device. Returns whether there was one.
    fn feed(&mut self) -> Result<bool> {
        let Some((next, reason)) = self.first_waiting() else { return Ok(false) };
        self.pace.one_by_one |= self.job.item_size(next.start) > self.pace.share;
        let Some(index) = self.choose_device(next.start) else { return Ok(false) };
        let (span, item_bytes) = self.take_waiting();
        let is_alone = self.pace.one_by_one;
        let mut record = self.report.begin(span.clone(), Some(index), reason);
        // Pinned memory is rounded up, which a batch that has the whole budget cannot afford.
        let room = Room { store: Arc::clone(&self.store), bytes: self.pace.allowance(), may_pin: !is_alone };
        let device = &self.crew.members[index].device;
        let encode = |batch: &Batch| self.job.encode(span.clone(), batch);
        match timed(&mut record.encode, || Batch::encode(Some(device), room, encode)) {
            Outcome::Encoded(batch) => {
                record.bytes = batch.bytes;
                let ticket = Ticket { record, item_bytes, is_alone };
                self.crew.send(index, ticket, batch, self.pace.spare_device_bytes())?;
            }
            Outcome::TooLarge(cause) => self.make_room(Ticket { record, item_bytes, is_alone }, &cause, false)?,
            Outcome::Failed(cause) => return Err(failed("`encode`", &span, &cause)),
        }
        Ok(true)
    }

    /// Halves a batch that ran out of memory. One item gets a last try with nothing beside it.
    fn make_room(&mut self, ticket: Ticket, cause: &Error, on_device: bool) -> Result<()> {
        let BatchReport { span, reason, .. } = ticket.record;
        if span.len() > 1 {
            let (halves, half_bytes) = self.sizes.halve(self.job, span);
            halves.into_iter().for_each(|half| self.wait_again(half, Reason::Halved));
            self.pace.shrink(half_bytes, on_device);
        } else {
            ensure!(!ticket.is_alone, OutOfMemory, "no batch can hold item {}: {cause}", span.start);
            self.wait_again(span, reason);
            self.pace.one_by_one = true;
        }
        Ok(())
    }

    fn collect(&mut self, Finished { ticket, outcome }: Finished) -> Result<()> {
        let span = ticket.record.span.clone();
        let index = ticket.record.device.expect("it ran on a device");
        match outcome {
            Ok(outputs) => {
                self.wgsl_is_checked = true;
                self.pace.note_success(ticket.item_bytes, ticket.record.bytes, ticket.is_alone);
                self.ready.insert(span.start, (ticket.record, outputs));
                // Its results may fill the budget, so they go before anything else is encoded.
                if ticket.is_alone {
                    self.decode()?;
                }
            }
            Err(Setback::OutOfMemory(cause)) => self.make_room(ticket, &cause, true)?,
            Err(Setback::Lost(cause)) => self.retire(index, span, Reason::DeviceLost, cause),
            // The CPU is no way round a kernel that no device can run.
            Err(Setback::Unfit(cause)) if self.crew.active().any(|(other, _)| other != index) => {
                self.retire(index, span, Reason::DeviceUnfit, cause);
            }
            Err(Setback::Unfit(cause) | Setback::Fatal(cause)) => {
                return Err(failed(&format!("the launch on {}", self.report.devices[index]), &span, &cause));
            }
        }
        Ok(())
    }

    fn retire(&mut self, index: usize, span: Span, reason: Reason, cause: Error) {
        if !std::mem::replace(&mut self.crew.members[index].is_retired, true) {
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
        // What the devices still hold may yet bring an error that the fallback must not hide.
        if self.crew.active().next().is_some() || self.crew.running() > 0 || !self.waiting.contains_key(&next) {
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
        let obstacle = match self.mode {
            Mode::GpuOnly => "its mode is GPU only",
            _ if !self.job.has_cpu() => "it has no `cpu`",
            _ => return Ok(()),
        };
        let none_given = error!(NoDevice, "its list of devices is empty");
        let cause = self.report.device_errors.last().unwrap_or(&none_given);
        Err(Error::new(cause.status(), format!("it has no device to run on, and {obstacle}: {cause}")))
    }

    /// No device has compiled the kernel, so an error in it would otherwise wait for a larger job
    /// or another machine.
    fn check_wgsl(&mut self, span: Span) -> Result<()> {
        let room = Room { store: Arc::clone(&self.store), bytes: self.pace.budget, may_pin: false };
        match Batch::encode(None, room, |batch| self.job.encode(span.clone(), batch)) {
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
