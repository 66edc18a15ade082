//! The threads that help a caller with its copies.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock};

use super::copy::Transfer;

/// Memory bandwidth runs out at about this many threads.
const DEFAULT_MAX_THREADS: usize = 16;
/// Helpers stay awake this long after a job, which bridges the gap to a transfer's next step.
const LINGER: Duration = Duration::from_micros(300);

/// Takes `action` on every piece of the transfers, and returns when all are done.
///
/// # Safety
/// `action` may be taken on any part of the transfers, on any thread, until this returns.
pub(crate) unsafe fn share(transfers: &[Transfer], piece: usize, action: unsafe fn(Transfer)) {
    let pieces = transfers
        .iter()
        .flat_map(|whole| (0..whole.len).step_by(piece).map(move |at| whole.part(at, piece.min(whole.len - at))));
    let job =
        Arc::new(Job { pieces: pieces.collect(), action, claimed: AtomicUsize::new(0), done: AtomicUsize::new(0) });
    CREW.offer(&job);
    job.work();
    let start = Instant::now();
    while job.done.load(Acquire) < job.pieces.len() {
        pause(start);
    }
}

/// Has idle helpers sleep until the next job, as something else needs their cores.
pub(crate) fn stand_down() {
    CREW.may_linger.store(false, Relaxed);
}

/// Spins at first, then lets a thread that shares the core run.
fn pause(since: Instant) {
    if since.elapsed() < Duration::from_micros(20) { std::hint::spin_loop() } else { thread::yield_now() }
}

struct Job {
    pieces: Vec<Transfer>,
    action: unsafe fn(Transfer),
    claimed: AtomicUsize,
    done: AtomicUsize,
}

impl Job {
    fn work(&self) {
        let mut count = 0;
        while let Some(piece) = self.pieces.get(self.claimed.fetch_add(1, Relaxed)) {
            // SAFETY: each piece is claimed once, and `share` does not return until it is done.
            unsafe { (self.action)(*piece) };
            count += 1;
        }
        self.done.fetch_add(count, Release);
    }

    fn unclaimed(&self) -> usize {
        self.pieces.len().saturating_sub(self.claimed.load(Relaxed))
    }
}

/// The threads that copy beside the caller's own. Each is started when a job first has use for it.
pub(crate) static HELPERS: LazyLock<usize> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let cap = std::env::var("EMCOMPUTE_THREADS").ok().and_then(|text| text.trim().parse().ok());
    cores.min(cap.unwrap_or(DEFAULT_MAX_THREADS)).saturating_sub(1)
});

/// Helpers join the newest job. An older one is finished by those already on it and its caller.
struct Crew {
    newest: RwLock<Option<Arc<Job>>>,
    generation: AtomicU64,
    may_linger: AtomicBool,
    awake: AtomicUsize,
    started: Mutex<usize>,
    wake: Condvar,
}

static CREW: Crew = Crew {
    newest: RwLock::new(None),
    generation: AtomicU64::new(0),
    may_linger: AtomicBool::new(true),
    awake: AtomicUsize::new(0),
    started: Mutex::new(0),
    wake: Condvar::new(),
};

impl Crew {
    fn offer(&'static self, job: &Arc<Job>) {
        *self.newest.write() = Some(Arc::clone(job));
        self.may_linger.store(true, Relaxed);
        self.generation.fetch_add(1, SeqCst);
        self.recruit(job);
    }

    /// Wakes one more helper if the job has use for it. That one wakes the next, so the caller
    /// pays for one system call. A missed wake-up costs only time.
    fn recruit(&'static self, job: &Job) {
        if self.awake.load(SeqCst) >= job.unclaimed().saturating_sub(1).min(*HELPERS) || self.wake.notify_one() {
            return;
        }
        let mut started = self.started.lock();
        if *started < *HELPERS && thread::Builder::new().name("emcompute-copy".into()).spawn(|| self.help()).is_ok() {
            *started += 1;
        }
    }

    fn help(&'static self) {
        loop {
            self.awake.fetch_add(1, SeqCst);
            let mut seen = 0;
            let mut idle_since = Instant::now();
            while idle_since.elapsed() < LINGER {
                let generation = self.generation.load(SeqCst);
                if generation == std::mem::replace(&mut seen, generation) {
                    if !self.may_linger.load(Relaxed) {
                        break;
                    }
                    pause(idle_since);
                    continue;
                }
                let job = self.newest.read().clone();
                if let Some(job) = job.filter(|job| job.unclaimed() > 0) {
                    self.recruit(&job);
                    self.recruit(&job);
                    job.work();
                    idle_since = Instant::now();
                }
            }
            self.awake.fetch_sub(1, SeqCst);
            self.wake.wait(&mut self.started.lock());
        }
    }
}
