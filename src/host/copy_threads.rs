//! The threads that help a caller with its copies.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock};

use super::copy::Transfer;
use super::machine::MACHINE;
use super::{settings, threads};

/// Memory bandwidth runs out at about this many threads.
const DEFAULT_MAX_THREADS: usize = 16;
/// Helpers stay awake this long after a copy, which bridges the gap to a transfer's next submission.
const SPIN_TIME: Duration = Duration::from_micros(300);

/// Takes `action` on every chunk of the transfers, and returns when all are done.
pub(super) fn share(transfers: &[Transfer], chunk_bytes: u64, action: fn(Transfer)) {
    let chunks = transfers.iter().flat_map(|whole| {
        let len = whole.to.len();
        (0..len).step_by(chunk_bytes as usize).map(move |at| whole.part(at, chunk_bytes.min(len - at)))
    });
    let (claimed, done) = Default::default();
    let copy = Arc::new(SharedCopy { chunks: chunks.collect(), action, claimed, done });
    THREADS.offer(&copy);
    copy.work();
    let start = Instant::now();
    while copy.done.load(Acquire) < copy.chunks.len() {
        pause(start);
    }
}

/// Has idle helpers sleep until the next copy, as something else needs their cores.
pub(crate) fn stop_spinning() {
    THREADS.may_spin.store(false, Relaxed);
}

/// Spins at first, then lets a thread that shares the core run.
fn pause(since: Instant) {
    if since.elapsed() < Duration::from_micros(20) { std::hint::spin_loop() } else { thread::yield_now() }
}

struct SharedCopy {
    chunks: Vec<Transfer>,
    action: fn(Transfer),
    claimed: AtomicUsize,
    done: AtomicUsize,
}

impl SharedCopy {
    fn work(&self) {
        let mut count = 0;
        while let Some(chunk) = self.chunks.get(self.claimed.fetch_add(1, Relaxed)) {
            (self.action)(*chunk);
            count += 1;
        }
        self.done.fetch_add(count, Release);
    }

    fn unclaimed(&self) -> usize {
        self.chunks.len().saturating_sub(self.claimed.load(Relaxed))
    }
}

/// The threads that copy beside the caller's own. Each is started when a copy first has use for it.
pub(crate) static HELPERS: LazyLock<usize> =
    LazyLock::new(|| MACHINE.cores.min(settings::copy_threads().unwrap_or(DEFAULT_MAX_THREADS)).saturating_sub(1));

/// Helpers join the newest copy. An older one is finished by those already on it and its caller.
struct CopyThreads {
    newest: RwLock<Option<Arc<SharedCopy>>>,
    generation: AtomicU64,
    may_spin: AtomicBool,
    awake: AtomicUsize,
    started: Mutex<usize>,
    wake: Condvar,
}

static THREADS: CopyThreads = CopyThreads {
    newest: RwLock::new(None),
    generation: AtomicU64::new(0),
    may_spin: AtomicBool::new(true),
    awake: AtomicUsize::new(0),
    started: Mutex::new(0),
    wake: Condvar::new(),
};

impl CopyThreads {
    fn offer(&'static self, copy: &Arc<SharedCopy>) {
        *self.newest.write() = Some(Arc::clone(copy));
        self.may_spin.store(true, Relaxed);
        self.generation.fetch_add(1, SeqCst);
        self.wake_helper(copy);
    }

    /// Wakes one more helper if the copy has use for it. That one wakes the next, so the caller
    /// pays for one system call. A missed wake-up costs only time.
    fn wake_helper(&'static self, copy: &SharedCopy) {
        if self.awake.load(SeqCst) >= copy.unclaimed().saturating_sub(1).min(*HELPERS) || self.wake.notify_one() {
            return;
        }
        let mut started = self.started.lock();
        if *started < *HELPERS && threads::spawn("copy", threads::USUAL_STACK, || self.help()).is_ok() {
            *started += 1;
        }
    }

    fn help(&'static self) {
        loop {
            self.awake.fetch_add(1, SeqCst);
            let mut seen = 0;
            let mut idle_since = Instant::now();
            while idle_since.elapsed() < MACHINE.spin_time(SPIN_TIME) {
                let generation = self.generation.load(SeqCst);
                if generation == std::mem::replace(&mut seen, generation) {
                    if !self.may_spin.load(Relaxed) {
                        break;
                    }
                    pause(idle_since);
                    continue;
                }
                let copy = self.newest.read().clone();
                if let Some(copy) = copy.filter(|copy| copy.unclaimed() > 0) {
                    self.wake_helper(&copy);
                    self.wake_helper(&copy);
                    copy.work();
                    idle_since = Instant::now();
                }
            }
            self.awake.fetch_sub(1, SeqCst);
            self.wake.wait(&mut self.started.lock());
        }
    }
}
