//! Submits commands in order, keeps their objects alive, and waits for them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::command::Command;
use super::context::Context;
use super::gl_thread::Confined;
use super::interrupt::Patience;
use super::{crew, portable, vulkan};
use crate::error::Result;

/// Waking from sleep can take 130 µs, so a wait polls until that would be a small part of it.
const POLL_TIME: Duration = Duration::from_millis(4);
/// After this long, polling lets a thread that shares the core run.
const SPIN_TIME: Duration = Duration::from_micros(60);

/// The same two for a software device, which needs the cores for all but the shortest kernels.
const SOFTWARE_TIMES: (Duration, Duration) = (Duration::ZERO, Duration::from_micros(300));

/// Counts submissions from 1. Reaching one means that all before it are done too.
pub(super) type Ticket = u64;

pub(super) struct Queue {
    /// Held across a submission, as a Vulkan queue takes one at a time.
    executors: Mutex<Executors>,
    in_flight: Mutex<VecDeque<Submission>>,
    timeline: Option<Confined<vulkan::Timeline>>,
    submitted: AtomicU64,
    finished: AtomicU64,
    /// The submission at which a test has asked for the device to be lost.
    planted_loss: AtomicU64,
    context: Arc<Context>,
}

struct Executors {
    portable: portable::Executor,
    vulkan: Option<Confined<Mutex<vulkan::Executor>>>,
}

struct Submission {
    ticket: Ticket,
    /// Set if wgpu ran any of it.
    index: Option<wgpu::SubmissionIndex>,
    _commands: Vec<Command>,
}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let is_native = context.vulkan.is_some();
        let vulkan = is_native
            .then(|| vulkan::Executor::new(context))
            .transpose()?
            .map(|executor| context.confined(executor.into()));
        Ok(Self {
            executors: Executors { portable: portable::Executor::new(context), vulkan }.into(),
            in_flight: Mutex::default(),
            timeline: is_native
                .then(|| vulkan::Timeline::new(context))
                .transpose()?
                .map(|timeline| context.confined(timeline)),
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            planted_loss: AtomicU64::new(u64::MAX),
            context: Arc::clone(context),
        })
    }

    pub fn submit(&self, commands: Vec<Command>) -> Result<Ticket> {
        if self.context.info.software {
            crew::stand_down();
        }
        let executors = self.executors.lock();
        if self.last_submitted() >= self.planted_loss.load(Ordering::Relaxed) {
            self.context.mark_lost("a test asked for it");
        }
        self.context.check_not_lost()?;
        let mut submission = Submission { ticket: self.last_submitted(), index: None, _commands: Vec::new() };
        let outcome = match &executors.vulkan {
            Some(vulkan) => self.submit_natively(&executors.portable, &mut vulkan.lock(), &commands, &mut submission),
            None => executors.portable.submit(&self.context, &commands).map(|index| {
                submission.ticket += 1;
                submission.index = Some(index);
            }),
        };
        // After a failure, an earlier part of the commands may be running.
        let ticket = submission.ticket;
        self.in_flight.lock().push_back(Submission { _commands: commands, ..submission });
        self.submitted.store(ticket, Ordering::Release);
        self.context.note(outcome).map(|()| ticket)
    }

    /// Hands to wgpu just the commands that need it. The last part is always ours, as wgpu
    /// does not know that the host reads the memory.
    fn submit_natively(
        &self,
        portable: &portable::Executor,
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
                let submit = || portable.submit(&self.context, foreign);
                submission.index =
                    Some(self.context.with_wgpu(|_, queue| timeline.around_wgpu(queue, ticket, submit))?);
                submission.ticket = ticket;
            }
            let finished = self.finished.load(Ordering::Acquire);
            // SAFETY: tickets only grow, under the executors' lock, and `submit` keeps the
            // commands until the last of them is reached.
            unsafe { vulkan.submit(own, !foreign.is_empty(), timeline, finished, submission.ticket + 1) }?;
            submission.ticket += 1;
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
                self.finished.fetch_max(reached, Ordering::AcqRel);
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

    fn release(&self, reached: Ticket) -> Result<()> {
        loop {
            // Dropping calls the driver, so it happens outside the lock.
            let done = self.in_flight.lock().pop_front_if(|submission| submission.ticket <= reached);
            let Some(done) = done else { return Ok(()) };
            if let (Some(index), Some(_)) = (done.index.clone(), &self.timeline) {
                portable::wait(&self.context, index, Duration::ZERO)?;
            }
        }
    }

    /// Waits out the work of a device that is closing or lost, and lets go of its objects.
    pub fn drain(&self) {
        let ticket = self.last_submitted();
        while super::process::check_alive().is_ok() {
            if !self.ask_driver(ticket, super::interrupt::INTERVAL).is_ok_and(|reached| reached < ticket) {
                let released: Vec<Submission> = {
                    let mut in_flight = self.in_flight.lock();
                    std::iter::from_fn(|| in_flight.pop_front_if(|submission| submission.ticket <= ticket)).collect()
                };
                return drop(released);
            }
        }
    }

    pub fn trim(&self) -> Result<()> {
        self.has_reached(self.last_submitted())?;
        let executors = self.executors.lock();
        if let Some(vulkan) = &executors.vulkan {
            vulkan.lock().trim(self.finished.load(Ordering::Acquire));
        }
        executors.portable.trim(&self.context)
    }

    pub fn plant_loss(&self, after_submissions: u64) {
        self.planted_loss.store(self.last_submitted().saturating_add(after_submissions), Ordering::Relaxed);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        super::process::release((), |()| self.drain());
    }
}
