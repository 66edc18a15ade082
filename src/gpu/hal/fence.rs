//! Waits for submissions, has the device prove that it ran them, and keeps their objects alive until then.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::capabilities::Capabilities;
use super::command::Command;
use super::context::Context;
use super::cuda::link::Link;
use super::driver_object::DriverObject;
use super::vulkan::executor::Receipt as VulkanReceipt;
use super::vulkan::timeline::Timeline;
use super::vulkan::transfer::Receipt as TransferReceipt;
use super::wgpu::executor as portable;
use super::wgpu::receipt::Receipt as PortableReceipt;
use crate::error::{Error, Result, error};
use crate::host::deadline::{Deadline, INTERVAL};
use crate::host::{exit, trace};

const DROPPED: &str = "the system stopped some of its work, as a watchdog does with a kernel that runs too long";

/// Counts submissions from 1. Reaching one means that all before it are done too.
pub(crate) type FenceValue = u64;

pub(crate) struct Fence {
    in_flight: Mutex<VecDeque<InFlight>>,
    pub(super) timeline: Option<DriverObject<Timeline>>,
    /// Set once memory has been shared with CUDA, whose work submissions may then wait for. Unboxed, its function
    /// tables would overflow a small stack while the device opens.
    pub(super) cuda: OnceCell<Box<DriverObject<Mutex<Link>>>>,
    submitted: AtomicU64,
    finished: AtomicU64,
    context: Arc<Context>,
}

#[derive(Default)]
pub(super) struct InFlight {
    pub value: FenceValue,
    /// Set if wgpu ran any of it.
    pub index: Option<wgpu::SubmissionIndex>,
    pub receipts: SmallVec<[Receipt; 1]>,
    pub commands: Vec<Command>,
}

/// The device's proof that it ran one executor's part of a submission.
pub(super) enum Receipt {
    Vulkan(VulkanReceipt),
    Transfer(TransferReceipt),
    Portable(DriverObject<PortableReceipt>),
}

impl Fence {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        let timeline = context.vulkan.as_ref().map(|_| Timeline::new(context)).transpose()?;
        Ok(Self {
            in_flight: Mutex::default(),
            timeline: timeline.map(|timeline| context.own(timeline)),
            cuda: OnceCell::new(),
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            context: Arc::clone(context),
        })
    }

    pub(super) fn add(&self, submission: InFlight) {
        let value = submission.value;
        self.in_flight.lock().push_back(submission);
        self.submitted.store(value, Ordering::Release);
    }

    pub fn last_submitted(&self) -> FenceValue {
        self.submitted.load(Ordering::Acquire)
    }

    pub(super) fn last_finished(&self) -> FenceValue {
        self.finished.load(Ordering::Acquire)
    }

    /// Whether some work is not yet known to be finished. It does not ask the driver.
    pub fn seems_busy(&self) -> bool {
        self.last_finished() < self.last_submitted()
    }

    pub fn has_reached(&self, value: FenceValue) -> Result<bool> {
        self.wait_at_most(value, Duration::ZERO)
    }

    pub fn wait(&self, value: FenceValue, deadline: &mut Deadline) -> Result<()> {
        if self.last_finished() >= value {
            return self.context.check_not_lost();
        }
        let _span = trace::span("wait for the device", || serde_json::json!({}));
        let start = Instant::now();
        let Capabilities { spin_time, poll_time, .. } = self.context.capabilities;
        let mut timeout = if poll_time.is_zero() { deadline.check()? } else { Duration::ZERO };
        while !self.wait_at_most(value, timeout)? {
            let slice = deadline.check()?;
            if start.elapsed() >= poll_time {
                timeout = slice;
            } else if start.elapsed() > spin_time {
                std::thread::yield_now();
            }
        }
        Ok(())
    }

    /// Whether it was reached within the time.
    pub fn wait_at_most(&self, value: FenceValue, timeout: Duration) -> Result<bool> {
        if self.last_finished() < value {
            // The driver can be done with a submission before it is listed here.
            let reached = self.context.note_loss(self.ask_driver(value, timeout))?.min(self.last_submitted());
            if reached > self.last_finished() {
                let _freeing = self.context.freeing.read_recursive();
                self.release(reached)?;
            }
        }
        // A lost device can report that work is done without having done it.
        self.context.check_not_lost().map(|()| self.last_finished() >= value)
    }

    fn ask_driver(&self, value: FenceValue, timeout: Duration) -> Result<FenceValue> {
        if let Some(timeline) = &self.timeline {
            if !timeout.is_zero() {
                timeline.wait(value, timeout)?;
            }
            if let Some(link) = self.cuda.get().and_then(|link| link.try_lock()) {
                link.check_awaited_work()
                    .map_err(|cause| error!(DeviceLost, "it was waiting for CUDA, and {cause}"))?;
            }
            // Some drivers set a lost device's semaphores to the largest value.
            return match timeline.reached()? {
                u64::MAX => Err(ash::vk::Result::ERROR_DEVICE_LOST.into()),
                reached => Ok(reached),
            };
        }
        let index = self.in_flight.lock().iter().find(|sent| sent.value == value).and_then(|sent| sent.index.clone());
        let is_done = index.map_or(Ok(true), |index| portable::wait(&self.context, index, timeout))?;
        Ok(if is_done { value } else { 0 })
    }

    /// Counts as finished the submissions up to `reached` that the device proves to have run.
    fn release(&self, reached: FenceValue) -> Result<()> {
        loop {
            let mut in_flight = self.in_flight.lock();
            let Some(done) = in_flight.pop_front_if(|submission| submission.value <= reached) else { return Ok(()) };
            let proven = done.receipts.iter().try_fold(true, |all, receipt| Ok(all && self.has_run(receipt)?));
            if proven != Ok(true) {
                let cause = proven.err().map_or_else(|| DROPPED.to_owned(), |error: Error| error.message().to_owned());
                return Err(self.context.mark_lost(&cause));
            }
            self.finished.fetch_max(done.value, Ordering::AcqRel);
            // Dropping the commands calls the driver, so it happens outside the lock.
            drop(in_flight);
        }
    }

    /// Call this with the submissions locked, and before this one is counted as finished.
    fn has_run(&self, receipt: &Receipt) -> Result<bool> {
        match receipt {
            // SAFETY: the executor is told only of submissions that are counted as finished.
            Receipt::Vulkan(receipt) => unsafe { receipt.has_run(&self.context) },
            Receipt::Transfer(receipt) => receipt.has_run(),
            Receipt::Portable(receipt) => receipt.has_run(&self.context),
        }
    }

    /// Waits out all work, even on a lost device, and lets go of its objects.
    pub(super) fn drain(&self) {
        let value = self.last_submitted();
        let is_running = || self.ask_driver(value, INTERVAL).is_ok_and(|reached| reached < value);
        while is_running() {
            if exit::check_alive().is_err() {
                return;
            }
        }
        if let Err(error) = self.has_reached(value) {
            self.context.mark_lost(error.message());
            let released: Vec<InFlight> = {
                let mut in_flight = self.in_flight.lock();
                std::iter::from_fn(|| in_flight.pop_front_if(|submission| submission.value <= value)).collect()
            };
            drop(released);
        }
    }
}
