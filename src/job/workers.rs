//! The threads that launch a job's batches, while the calling thread encodes and decodes.
//!
//! A batch owns its memory, so a job that ends early need not wait for these threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::BatchReport;
use super::encoded::{Encoded, Outputs};
use super::sizing::QUEUED_PER_DEVICE;
use crate::error::{Error, Hint, Result, error};
use crate::host::{guard, threads};
use crate::{Device, Status};

/// One try at running a batch on a device.
pub(super) struct Attempt {
    pub record: BatchReport,
    pub item_bytes: u64,
    pub is_alone: bool,
}

/// Why a batch has no results.
pub(super) enum BatchError {
    Lost(Error),
    /// Another device may be able to run it.
    Unfit(Error),
    OutOfMemory(Error),
    Fatal(Error),
}

pub(super) struct Finished {
    pub attempt: Attempt,
    pub outcome: Result<Outputs, BatchError>,
}

struct Task {
    attempt: Attempt,
    batch: Encoded,
    device: Device,
    /// The device's pool is emptied if it holds more memory than this.
    trim_above: u64,
}

/// What the threads of one device share.
struct TaskQueue {
    tasks: Mutex<Receiver<Task>>,
    /// Locked during the first launch, so that only one thread compiles the kernel.
    has_launched: Mutex<bool>,
}

/// A device and its threads.
pub(super) struct DeviceWorkers {
    pub device: Device,
    pub is_retired: bool,
    running: usize,
    threads: usize,
    /// The device memory that it held before the job.
    baseline: u64,
    tasks: Sender<Task>,
    queue: Arc<TaskQueue>,
}

pub(super) struct WorkerPool {
    pub devices: Vec<DeviceWorkers>,
    finished: (Sender<Finished>, Receiver<Finished>),
    is_cancelled: Arc<AtomicBool>,
}

impl DeviceWorkers {
    pub fn binding_limit(&self) -> u64 {
        self.device.info().limits.storage_binding_bytes
    }
}

fn device_bytes(device: &Device) -> u64 {
    device.memory_use().map_or(0, |memory| memory.device_bytes)
}

impl WorkerPool {
    pub fn new(devices: Vec<Device>) -> Self {
        let entry = |device: Device| {
            let (tasks, waiting) = mpsc::channel();
            let queue = Arc::new(TaskQueue { tasks: waiting.into(), has_launched: Mutex::default() });
            let baseline = device_bytes(&device);
            DeviceWorkers { baseline, device, is_retired: false, running: 0, threads: 0, tasks, queue }
        };
        Self {
            devices: devices.into_iter().map(entry).collect(),
            finished: mpsc::channel(),
            is_cancelled: Arc::default(),
        }
    }

    pub fn active(&self) -> impl Iterator<Item = (usize, &DeviceWorkers)> {
        self.devices.iter().enumerate().filter(|(_, entry)| !entry.is_retired)
    }

    pub fn running(&self) -> usize {
        self.devices.iter().map(|entry| entry.running).sum()
    }

    /// The device with the fewest batches, if it can take another.
    pub fn least_busy(&self) -> Option<usize> {
        let free = self.active().filter(|(_, entry)| entry.running < QUEUED_PER_DEVICE);
        free.min_by_key(|(_, entry)| entry.running).map(|(index, _)| index)
    }

    /// The device that takes the largest bindings.
    pub fn with_largest_bindings(&self) -> Option<usize> {
        self.active().min_by_key(|(_, entry)| u64::MAX - entry.binding_limit()).map(|(index, _)| index)
    }

    /// `spare_bytes` is how far the device's memory may have grown before the launch.
    pub fn send(&mut self, index: usize, attempt: Attempt, batch: Encoded, spare_bytes: u64) -> Result<()> {
        let entry = &mut self.devices[index];
        if entry.threads <= entry.running {
            let (queue, finished) = (Arc::clone(&entry.queue), self.finished.0.clone());
            let is_cancelled = Arc::clone(&self.is_cancelled);
            threads::spawn("job", threads::USUAL_STACK, move || queue.serve(&finished, is_cancelled))?;
            entry.threads += 1;
        }
        let trim_above = entry.baseline.saturating_add(spare_bytes);
        let task = Task { attempt, batch, device: entry.device.clone(), trim_above };
        entry.tasks.send(task).expect("the queue lasts as long as its sender");
        entry.running += 1;
        Ok(())
    }

    pub fn receive(&mut self, timeout: Duration) -> Option<Finished> {
        let finished = self.finished.1.recv_timeout(timeout).ok()?;
        self.devices[finished.attempt.record.device.expect("it ran on a device")].running -= 1;
        Some(finished)
    }

    /// Makes the threads skip the batches that they have not begun, and give up on the others.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl TaskQueue {
    fn next(&self) -> Option<Task> {
        self.tasks.lock().recv().ok()
    }

    fn serve(&self, finished: &Sender<Finished>, is_cancelled: Arc<AtomicBool>) {
        let flag = Arc::clone(&is_cancelled);
        crate::set_interrupt_check(Some(Box::new(move || flag.load(Ordering::Relaxed))));
        while let Some(Task { mut attempt, batch, device, trim_above }) = self.next() {
            let start = Instant::now();
            let first_launch = Some(self.has_launched.lock()).filter(|has_launched| !**has_launched);
            let outcome = if is_cancelled.load(Ordering::Relaxed) {
                Err(BatchError::Fatal(error!(Interrupted, "the job has ended")))
            } else {
                launch(batch, device, trim_above)
            };
            first_launch.into_iter().for_each(|mut has_launched| *has_launched = true);
            attempt.record.run = start.elapsed();
            drop(finished.send(Finished { attempt, outcome }));
        }
    }
}

fn launch(batch: Encoded, device: Device, trim_above: u64) -> Result<Outputs, BatchError> {
    let mut is_compiled = false;
    let outcome = guard::call(|| {
        let kernel = batch.kernel_on(&device)?;
        is_compiled = true;
        if device_bytes(&device) > trim_above {
            device.engine().pool.trim();
        }
        batch.launch(kernel)
    });
    outcome.map_err(|error| match (error.status(), device.engine().context.check_not_lost()) {
        (Status::DeviceLost | Status::PartialWrite, Err(loss)) => BatchError::Lost(loss),
        (Status::OutOfMemory, _) if error.hint() != Some(Hint::Inherited) => BatchError::OutOfMemory(error),
        (Status::Unsupported | Status::InvalidHandle, _) if !is_compiled => BatchError::Unfit(error),
        _ => BatchError::Fatal(error),
    })
}
