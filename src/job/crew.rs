//! The threads that launch a job's batches, while the calling thread encodes and decodes.
//!
//! A batch owns its memory, so a job that ends early can leave it to them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Once};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::BatchReport;
use super::encoded::{Encoded, Outputs};
use super::pace::QUEUED_PER_DEVICE;
use crate::error::{Error, Hint, Result, error};
use crate::gpu::process;
use crate::{Device, Status};

/// A launch blocks. While one finishes, the other keeps the device's queue from running dry.
const THREADS_PER_DEVICE: usize = 2;

/// What the job knows of a batch while a device has it.
pub(super) struct Ticket {
    pub record: BatchReport,
    pub item_bytes: u64,
    pub is_alone: bool,
}

/// Why a batch has no results.
pub(super) enum Setback {
    Lost(Error),
    /// Another device may be able to run it.
    Unfit(Error),
    OutOfMemory(Error),
    Fatal(Error),
}

pub(super) struct Finished {
    pub ticket: Ticket,
    pub outcome: Result<Outputs, Setback>,
}

struct Task {
    ticket: Ticket,
    batch: Encoded,
    device: Device,
    /// Past this much device memory, what is kept for reuse has to go.
    trim_above: u64,
}

/// What the threads of one device share.
struct Desk {
    tasks: Mutex<Receiver<Task>>,
    /// The first launch compiles the kernel, which the others should not do beside it.
    first_launch: Once,
}

pub(super) struct Member {
    pub device: Device,
    pub is_retired: bool,
    running: usize,
    threads: usize,
    /// The device memory that it held before the job.
    baseline: u64,
    tasks: Sender<Task>,
    desk: Arc<Desk>,
}

pub(super) struct Crew {
    pub members: Vec<Member>,
    finished: (Sender<Finished>, Receiver<Finished>),
    is_dismissed: Arc<AtomicBool>,
}

impl Member {
    pub fn binding_limit(&self) -> u64 {
        self.device.info().limits.storage_binding_bytes
    }
}

fn device_bytes(device: &Device) -> u64 {
    device.memory_use().map_or(0, |memory| memory.device_bytes)
}

impl Crew {
    pub fn new(devices: Vec<Device>) -> Self {
        let member = |device: Device| {
            let (tasks, waiting) = mpsc::channel();
            let desk = Arc::new(Desk { tasks: waiting.into(), first_launch: Once::new() });
            Member { baseline: device_bytes(&device), device, is_retired: false, running: 0, threads: 0, tasks, desk }
        };
        let members = devices.into_iter().map(member).collect();
        Self { members, finished: mpsc::channel(), is_dismissed: Arc::default() }
    }

    pub fn active(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.members.iter().enumerate().filter(|(_, member)| !member.is_retired)
    }

    pub fn running(&self) -> usize {
        self.members.iter().map(|member| member.running).sum()
    }

    /// The device with the fewest batches, if it can take another.
    pub fn freest(&self) -> Option<usize> {
        let free = self.active().filter(|(_, member)| member.running < QUEUED_PER_DEVICE);
        free.min_by_key(|(_, member)| member.running).map(|(index, _)| index)
    }

    /// The device that takes the largest bindings.
    pub fn roomiest(&self) -> Option<usize> {
        self.active().min_by_key(|(_, member)| u64::MAX - member.binding_limit()).map(|(index, _)| index)
    }

    /// `spare_bytes` is how far the device's memory may have grown before the launch.
    pub fn send(&mut self, index: usize, ticket: Ticket, batch: Encoded, spare_bytes: u64) -> Result<()> {
        let member = &mut self.members[index];
        if member.threads <= member.running && member.threads < THREADS_PER_DEVICE {
            let (desk, finished) = (Arc::clone(&member.desk), self.finished.0.clone());
            let is_dismissed = Arc::clone(&self.is_dismissed);
            let spawned =
                thread::Builder::new().name("emcompute-job".into()).spawn(move || desk.serve(&finished, is_dismissed));
            spawned.map_err(|cause| error!(OutOfMemory, "cannot start a thread: {cause}"))?;
            member.threads += 1;
        }
        let trim_above = member.baseline.saturating_add(spare_bytes);
        let task = Task { ticket, batch, device: member.device.clone(), trim_above };
        member.tasks.send(task).expect("the member keeps the desk");
        member.running += 1;
        Ok(())
    }

    pub fn receive(&mut self, timeout: Duration) -> Option<Finished> {
        let finished = self.finished.1.recv_timeout(timeout).ok()?;
        self.members[finished.ticket.record.device.expect("it ran on a device")].running -= 1;
        Some(finished)
    }

    /// Makes the threads skip the batches that they have not begun, and give up on the others.
    pub fn dismiss(&self) {
        self.is_dismissed.store(true, Ordering::Relaxed);
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.dismiss();
    }
}

impl Desk {
    fn next(&self) -> Option<Task> {
        self.tasks.lock().recv().ok()
    }

    fn serve(&self, finished: &Sender<Finished>, is_dismissed: Arc<AtomicBool>) {
        let flag = Arc::clone(&is_dismissed);
        crate::set_interrupt_check(Some(Box::new(move || flag.load(Ordering::Relaxed))));
        while let Some(Task { mut ticket, batch, device, trim_above }) = self.next() {
            let start = Instant::now();
            let outcome = self.in_turn(|| {
                if is_dismissed.load(Ordering::Relaxed) {
                    return Err(Setback::Fatal(error!(Interrupted, "the job has ended")));
                }
                launch(batch, device, trim_above)
            });
            ticket.record.run = start.elapsed();
            drop(finished.send(Finished { ticket, outcome }));
        }
    }

    /// Runs `body` once the first launch is over, or as that launch.
    fn in_turn<T>(&self, body: impl FnOnce() -> T) -> T {
        let (mut body, mut first) = (Some(body), None);
        self.first_launch.call_once(|| first = body.take().map(|body| body()));
        first.or_else(|| body.map(|body| body())).expect("it ran first or it ran now")
    }
}

fn launch(batch: Encoded, device: Device, trim_above: u64) -> Result<Outputs, Setback> {
    let mut is_compiled = false;
    let outcome = process::guard(|| {
        let kernel = batch.kernel_on(&device)?;
        is_compiled = true;
        if device_bytes(&device) > trim_above {
            device.trim_pool();
        }
        batch.launch(kernel)
    });
    outcome.map_err(|error| match (error.status(), device.check_not_lost()) {
        (Status::DeviceLost | Status::PartialWrite, Err(loss)) => Setback::Lost(loss),
        (Status::OutOfMemory, _) if error.hint() != Some(Hint::Inherited) => Setback::OutOfMemory(error),
        (Status::Unsupported | Status::InvalidHandle, _) if !is_compiled => Setback::Unfit(error),
        _ => Setback::Fatal(error),
    })
}
