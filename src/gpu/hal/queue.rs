//! Submits commands in order, keeps their objects alive, and waits for them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::command::Command;
use super::context::Context;
use super::gl_thread::Confined;
use super::{vulkan, wgpu as portable};
use crate::error::{Error, Result};
use crate::host::copy_threads;
use crate::host::deadline::Patience;

const DROPPED: &str = "the system stopped some of its work, as a watchdog does with a kernel that runs too long";

/// Waking from sleep can take 130 µs, so a wait polls until that would be a small part of it.
const POLL_TIME: Duration = Duration::from_millis(4);
/// After this long, polling lets a thread that shares the core run.
const SPIN_TIME: Duration = Duration::from_micros(60);

/// The same two for a software device, which needs the cores for all but the shortest kernels.
const SOFTWARE_TIMES: (Duration, Duration) = (Duration::ZERO, Duration::from_micros(300));

/// Counts submissions from 1. Reaching one means that all before it are done too.
pub(crate) type Ticket = u64;

pub(crate) struct Queue {
    portable: portable::Executor,
    /// Held across a submission, as a Vulkan queue takes one at a time.
    vulkan: Mutex<Option<Confined<Mutex<vulkan::Executor>>>>,
    in_flight: Mutex<VecDeque<Submission>>,
    timeline: Option<Confined<vulkan::Timeline>>,
    submitted: AtomicU64,
    finished: AtomicU64,
    /// The submission at which a test has asked for the device to be lost.
    planted_loss: AtomicU64,
    /// The submission that a test has asked the driver to skip.
    planted_drop: AtomicU64,
    context: Arc<Context>,
}

struct Submission {
    ticket: Ticket,
    /// Set if wgpu ran any of it.
    index: Option<wgpu::SubmissionIndex>,
    receipts: SmallVec<[Receipt; 1]>,
    _commands: Vec<Command>,
}

/// The device's proof that it ran one executor's part of a submission.
enum Receipt {
    Vulkan(vulkan::Receipt),
    Portable(Confined<portable::Receipt>),
}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let is_native = context.vulkan.is_some();
        let vulkan = is_native
            .then(|| vulkan::Executor::new(context))
            .transpose()?
            .map(|executor| context.confined(executor.into()));
        Ok(Self {
            portable: portable::Executor::new(context),
            vulkan: vulkan.into(),
            in_flight: Mutex::default(),
            timeline: is_native
                .then(|| vulkan::Timeline::new(context))
                .transpose()?
                .map(|timeline| context.confined(timeline)),
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            planted_loss: AtomicU64::new(u64::MAX),
            planted_drop: AtomicU64::new(u64::MAX),
            context: Arc::clone(context),
        })
    }

    pub fn submit(&self, commands: Vec<Command>) -> Result<Ticket> {
        if self.context.info.software {
            copy_threads::stand_down();
        }
        let vulkan = self.vulkan.lock();
        if self.last_submitted() >= self.planted_loss.load(Ordering::Relaxed) {
            self.context.mark_lost("a test asked for it");
        }
        self.context.check_not_lost()?;
        let mut submission =
            Submission { ticket: self.last_submitted(), index: None, receipts: SmallVec::new(), _commands: Vec::new() };
        let outcome = match &*vulkan {
            Some(vulkan) => self.submit_natively(&mut vulkan.lock(), &commands, &mut submission),
            None => self.submit_to_wgpu(&commands, &mut submission),
        };
        // After a failure, an earlier part of the commands may be running.
        let ticket = submission.ticket;
        self.in_flight.lock().push_back(Submission { _commands: commands, ..submission });
        self.submitted.store(ticket, Ordering::Release);
        self.context.note(outcome).map(|()| ticket)
    }

    fn is_dropped(&self, submission: &Submission) -> bool {
        submission.ticket == self.planted_drop.load(Ordering::Relaxed)
    }

    fn submit_to_wgpu(&self, commands: &[Command], submission: &mut Submission) -> Result<()> {
        let (index, receipt) = self.portable.submit(&self.context, commands, self.is_dropped(submission))?;
        submission.receipts.push(Receipt::Portable(receipt));
        submission.index = Some(index);
        submission.ticket += 1;
        Ok(())
    }

    /// Hands to wgpu just the commands that need it. The last part is always ours, as wgpu
    /// does not know that the host reads the memory.
    fn submit_natively(
        &self,
        vulkan: &mut vulkan::Executor,
        mut commands: &[Command],
        submission: &mut Submission,
    ) -> Result<()> {
        let timeline = self.timeline.as_ref().expect("the Vulkan executor has a timeline");
        loop {
            let (foreign, rest) = commands.split_at(commands.iter().take_while(|command| command.needs_wgpu()).count());
            let (own, rest) = rest.split_at(rest.iter().take_while(|command| !command.needs_wgpu()).count());
            if !foreign.is_empty() {
                let ticket = submission.ticket + 1;
                let submit = || self.submit_to_wgpu(foreign, submission);
                self.context.with_wgpu(|_, queue| timeline.around_wgpu(queue, ticket, submit))?;
            }
            let finished = self.finished.load(Ordering::Acquire);
            let (ticket, is_dropped) = (submission.ticket + 1, self.is_dropped(submission));
            // SAFETY: tickets only grow, under the executor's lock, and `submit` keeps the
            // commands until the last of them is reached.
            let receipt = unsafe { vulkan.submit(own, !foreign.is_empty(), timeline, finished, ticket, is_dropped) }?;
            submission.receipts.push(Receipt::Vulkan(receipt));
            submission.ticket = ticket;
            if rest.is_empty() {
                return Ok(());
            }
            commands = rest;
        }
    }

    pub fn last_submitted(&self) -> Ticket {
        self.submitted.load(Ordering::Acquire)
    }

    pub fn has_reached(&self, ticket: Ticket) -> Result<bool> {
        self.wait_at_most(ticket, Duration::ZERO)
    }

    pub fn wait(&self, ticket: Ticket, patience: &mut Patience) -> Result<()> {
        if self.finished.load(Ordering::Acquire) >= ticket {
            return self.context.check_not_lost();
        }
        let _span = tracing::debug_span!("wait for the device").entered();
        let start = Instant::now();
        let (spin_time, poll_time) = if self.context.info.software { SOFTWARE_TIMES } else { (SPIN_TIME, POLL_TIME) };
        let mut timeout = Duration::ZERO;
        while !self.wait_at_most(ticket, timeout)? {
            let slice = patience.next_slice()?;
            if start.elapsed() > poll_time {
                timeout = slice;
            } else if start.elapsed() > spin_time {
                std::thread::yield_now();
            }
        }
        Ok(())
    }

    /// Whether the ticket was reached within the time.
    pub fn wait_at_most(&self, ticket: Ticket, timeout: Duration) -> Result<bool> {
        if self.finished.load(Ordering::Acquire) < ticket {
            // The driver can be done with a submission before `submit` has listed it.
            let reached = self.context.note(self.ask_driver(ticket, timeout))?.min(self.last_submitted());
            if reached > self.finished.load(Ordering::Acquire) {
                let _freeing = self.context.freeing.read_recursive();
                self.release(reached)?;
            }
        }
        // A lost device can report that work is done without having done it.
        self.context.check_not_lost().map(|()| self.finished.load(Ordering::Acquire) >= ticket)
    }

    fn ask_driver(&self, ticket: Ticket, timeout: Duration) -> Result<Ticket> {
        if let Some(timeline) = &self.timeline {
            if !timeout.is_zero() {
                timeline.wait(ticket, timeout)?;
            }
            // Some drivers set a lost device's semaphores to the largest value.
            return match timeline.reached()? {
                u64::MAX => Err(ash::vk::Result::ERROR_DEVICE_LOST.into()),
                reached => Ok(reached),
            };
        }
        let index = self
            .in_flight
            .lock()
            .iter()
            .find(|submission| submission.ticket == ticket)
            .and_then(|submission| submission.index.clone());
        let is_done = index.map_or(Ok(true), |index| portable::wait(&self.context, index, timeout))?;
        Ok(if is_done { ticket } else { 0 })
    }

    /// Counts as finished the submissions up to `reached` that the device proves to have run.
    fn release(&self, reached: Ticket) -> Result<()> {
        loop {
            let mut in_flight = self.in_flight.lock();
            let Some(done) = in_flight.pop_front_if(|submission| submission.ticket <= reached) else { return Ok(()) };
            let proven = done.receipts.iter().try_fold(true, |all, receipt| Ok(all && self.has_run(receipt)?));
            if proven != Ok(true) {
                let cause = proven.err().map_or_else(|| DROPPED.to_owned(), |error: Error| error.message().to_owned());
                return Err(self.context.mark_lost(&cause));
            }
            self.finished.fetch_max(done.ticket, Ordering::AcqRel);
            // Dropping the commands calls the driver, so it happens outside the lock.
            drop(in_flight);
        }
    }

    /// Call this with the submissions locked, and before this one is counted as finished.
    fn has_run(&self, receipt: &Receipt) -> Result<bool> {
        match receipt {
            // SAFETY: the executor is told only of submissions that are counted as finished.
            Receipt::Vulkan(receipt) => unsafe { receipt.has_run(&self.context) },
            Receipt::Portable(receipt) => self.portable.has_run(&self.context, receipt),
        }
    }

    /// Waits out all work, even on a lost device, and lets go of its objects.
    pub fn drain(&self) {
        let ticket = self.last_submitted();
        let is_running =
            || self.ask_driver(ticket, crate::host::deadline::INTERVAL).is_ok_and(|reached| reached < ticket);
        while is_running() {
            if crate::host::process::check_alive().is_err() {
                return;
            }
        }
        if let Err(error) = self.has_reached(ticket) {
            self.context.mark_lost(error.message());
            let released: Vec<Submission> = {
                let mut in_flight = self.in_flight.lock();
                std::iter::from_fn(|| in_flight.pop_front_if(|submission| submission.ticket <= ticket)).collect()
            };
            drop(released);
        }
    }

    pub fn trim(&self) -> Result<()> {
        self.has_reached(self.last_submitted())?;
        if let Some(vulkan) = &*self.vulkan.lock() {
            vulkan.lock().trim(self.finished.load(Ordering::Acquire));
        }
        self.portable.trim(&self.context)
    }

    pub fn plant_drop(&self, after_submissions: u64) {
        self.planted_drop.store(self.last_submitted().saturating_add(after_submissions), Ordering::Relaxed);
    }

    pub fn plant_loss(&self, after_submissions: u64) {
        self.planted_loss.store(self.last_submitted().saturating_add(after_submissions), Ordering::Relaxed);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        crate::host::process::release((), |()| self.drain());
    }
}
