//! Copies host memory on several threads, since one core cannot keep up with the bus.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock};

/// Memory bandwidth runs out at about this many threads.
const DEFAULT_MAX_THREADS: usize = 16;
/// One thread copies less than this before another could join in.
const SHARED_BYTES: usize = 128 << 10;
/// Helpers stay awake this long after a job, which bridges the gap to a transfer's next step.
const LINGER: Duration = Duration::from_micros(300);

/// Copies `len` bytes, or writes zeros if `from` is null.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub from: *const u8,
    pub to: *mut u8,
    pub len: usize,
}

// SAFETY: a transfer is only a description. `run` states the terms for acting on one.
unsafe impl Send for Transfer {}
// SAFETY: as above.
unsafe impl Sync for Transfer {}

impl Transfer {
    fn part(self, offset: usize, len: usize) -> Self {
        let from = if self.from.is_null() { self.from } else { self.from.wrapping_add(offset) };
        Self { from, to: self.to.wrapping_add(offset), len }
    }

    /// # Safety
    /// As for [`run`].
    unsafe fn perform(self) {
        // SAFETY: passed on from the caller.
        unsafe {
            if self.from.is_null() {
                self.to.write_bytes(0, self.len)
            } else {
                self.to.copy_from_nonoverlapping(self.from, self.len)
            }
        }
    }
}

/// Returns when all the transfers are done.
///
/// # Safety
/// Every range is valid until then, and no target overlaps another range.
pub(super) unsafe fn run(transfers: &[Transfer]) {
    let total: usize = transfers.iter().map(|transfer| transfer.len).sum();
    if total < SHARED_BYTES || *HELPERS == 0 {
        // SAFETY: passed on from the caller.
        return transfers.iter().for_each(|transfer| unsafe { transfer.perform() });
    }
    // A few pieces each let quick threads make up for slow ones.
    let piece = (total / (2 * (*HELPERS + 1))).next_power_of_two().clamp(32 << 10, 256 << 10);
    let pieces = transfers
        .iter()
        .flat_map(|whole| (0..whole.len).step_by(piece).map(move |at| whole.part(at, piece.min(whole.len - at))));
    let job = Arc::new(Job { pieces: pieces.collect(), claimed: AtomicUsize::new(0), done: AtomicUsize::new(0) });
    CREW.offer(&job);
    job.work();
    let start = Instant::now();
    while job.done.load(Acquire) < job.pieces.len() {
        pause(start);
    }
}

pub(crate) fn copy(from: &[u8], to: &mut [u8]) {
    assert_eq!(from.len(), to.len());
    // SAFETY: both slices are borrowed for the call, and a mutable one overlaps nothing.
    unsafe { run(&[Transfer { from: from.as_ptr(), to: to.as_mut_ptr(), len: to.len() }]) }
}

/// Spins at first, then lets a thread that shares the core run.
fn pause(since: Instant) {
    if since.elapsed() < Duration::from_micros(20) { std::hint::spin_loop() } else { thread::yield_now() }
}

struct Job {
    pieces: Vec<Transfer>,
    claimed: AtomicUsize,
    done: AtomicUsize,
}

impl Job {
    fn work(&self) {
        let mut count = 0;
        while let Some(piece) = self.pieces.get(self.claimed.fetch_add(1, Relaxed)) {
            // SAFETY: each piece is claimed once, and `run` does not return until it is done.
            unsafe { piece.perform() };
            count += 1;
        }
        self.done.fetch_add(count, Release);
    }

    fn unclaimed(&self) -> usize {
        self.pieces.len().saturating_sub(self.claimed.load(Relaxed))
    }
}

/// The threads that copy beside the caller's own. Each is started when a job first has use for it.
static HELPERS: LazyLock<usize> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let cap = std::env::var("EMCOMPUTE_THREADS").ok().and_then(|text| text.trim().parse().ok());
    cores.min(cap.unwrap_or(DEFAULT_MAX_THREADS)).saturating_sub(1)
});

/// Helpers join the newest job. An older one is finished by those already on it and its caller.
struct Crew {
    newest: RwLock<Option<Arc<Job>>>,
    generation: AtomicU64,
    awake: AtomicUsize,
    started: Mutex<usize>,
    wake: Condvar,
}

static CREW: Crew = Crew {
    newest: RwLock::new(None),
    generation: AtomicU64::new(0),
    awake: AtomicUsize::new(0),
    started: Mutex::new(0),
    wake: Condvar::new(),
};

impl Crew {
    fn offer(&'static self, job: &Arc<Job>) {
        *self.newest.write() = Some(Arc::clone(job));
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
