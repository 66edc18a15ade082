//! Lets threads that submit a little work at the same time share one submission.
//!
//! A GPU takes about 10 µs over each command buffer, however little is in it, and a small
//! dispatch adds almost nothing to that.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::Result;
use crate::gpu::hal::command::Command;
use crate::gpu::hal::fence::FenceValue;
use crate::gpu::hal::queue::Queue;
use crate::host::guard;

/// This many threads keep the device busy without holding each other up.
const FEW_THREADS: usize = 2;
/// The longest that commands wait for the submission ahead of them.
const LONGEST_WAIT: Duration = Duration::from_micros(40);
/// A thread that calls in a loop is back this soon after its work is done.
const TURNAROUND: Duration = Duration::from_micros(12);

type Outcome = Arc<OnceLock<Result<FenceValue>>>;

#[derive(Default)]
pub(crate) struct SubmitCoalescer {
    /// The commands that are waiting, and where their threads learn what became of them.
    waiting: Mutex<Option<(Vec<Vec<Command>>, Outcome)>>,
    /// These three only steer the waiting. How many threads wait, and how many were in the last submission.
    waiters: AtomicUsize,
    last_waiters: AtomicUsize,
    /// The last two submissions, the earlier first.
    last_values: [AtomicU64; 2],
}

impl SubmitCoalescer {
    /// Like [`Queue::submit`]: the commands are with the driver when this returns.
    pub fn submit(&self, queue: &Queue, commands: Vec<Command>) -> Result<FenceValue> {
        if self.waiters.load(Relaxed) == 0
            && self.last_waiters.load(Relaxed) <= FEW_THREADS
            && self.is_done(queue, 0)?
        {
            self.note_submission(queue, 1);
            return queue.submit(commands);
        }
        let mut waiting = self.waiting.lock();
        self.waiters.fetch_add(1, Relaxed);
        if let Some((others, outcome)) = &mut *waiting {
            others.push(commands);
            let (outcome, start) = (Arc::clone(outcome), Instant::now());
            drop(waiting);
            // Waking from sleep would take longer than the whole call.
            while outcome.get().is_none() && start.elapsed() < 4 * LONGEST_WAIT {
                std::thread::yield_now();
            }
            return outcome.wait().clone();
        }
        let outcome = Arc::clone(&waiting.insert((vec![commands], Outcome::default())).1);
        drop(waiting);
        // The others wait for an outcome, so a panic has to become one.
        let delayed = guard::call(|| self.wait_for_others(queue));
        let mut waiting = self.waiting.lock();
        let (mut calls, _) = waiting.take().expect("only the first thread takes them");
        self.note_submission(queue, self.waiters.swap(0, Relaxed));
        drop(waiting);
        // In a fixed order, calls that meet again make a submission that can be replayed.
        calls.sort_by_key(|commands| newest_memory(commands));
        let mut commands = calls.remove(0);
        commands.extend(calls.into_iter().flatten());
        let sent = delayed.and_then(|()| guard::call(|| queue.submit(commands)));
        outcome.get_or_init(|| sent).clone()
    }

    fn note_submission(&self, queue: &Queue, waiters: usize) {
        self.last_waiters.store(waiters, Relaxed);
        self.last_values[0].store(self.last_values[1].load(Relaxed), Relaxed);
        self.last_values[1].store(queue.fence.last_submitted() + 1, Relaxed);
    }

    fn is_done(&self, queue: &Queue, which: usize) -> Result<bool> {
        queue.fence.has_reached(self.last_values[which].load(Relaxed))
    }

    /// Spins briefly, so that threads from the previous submission can join this one.
    fn wait_for_others(&self, queue: &Queue) -> Result<()> {
        let mut expected = self.last_waiters.load(Relaxed);
        let (start, returning) = (Instant::now(), expected);
        while !self.is_done(queue, 1)? {
            if start.elapsed() > LONGEST_WAIT {
                return Ok(());
            }
            expected = returning + self.waiters.load(Relaxed);
        }
        let start = Instant::now();
        while self.waiters.load(Relaxed) < expected && start.elapsed() < TURNAROUND {
            std::hint::spin_loop();
        }
        Ok(())
    }
}

/// Tells calls apart, as each has staging memory of its own.
fn newest_memory(commands: &[Command]) -> u64 {
    let mut newest = 0;
    commands.iter().for_each(|command| command.for_each_region(|region, _| newest = region.memory.id.max(newest)));
    newest
}
