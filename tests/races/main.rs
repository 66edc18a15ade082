//! The hand-written synchronisation, built from its own source files around a queue that needs no device.
//! `scripts/test races` runs this under ThreadSanitizer.

#![allow(dead_code, unused_imports, unused_macros, reason = "the tests use only some of each file")]

#[path = "../../src/gpu/stream/coalescer.rs"]
mod coalescer;
#[path = "../../src/error.rs"]
mod error;
mod gpu;
#[path = "../../src/host/mod.rs"]
mod host;
#[path = "../../src/gpu/scheduler/worker.rs"]
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use error::{Error, Status};
use gpu::hal::command::Command;
use gpu::hal::queue::Queue;
use host::copy::{self, Transfer};
use host::deadline::Deadline;
use host::slice::HostSlice;

const THREADS: u8 = 4;

fn on_threads(work: impl Fn(u8) + Sync) {
    let work = &work;
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|number| scope.spawn(move || work(number))));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

fn copy_between(from: &[u8], to: *mut [u8]) {
    // SAFETY: each caller keeps both alive and apart until the copy is done.
    let (from, to) = unsafe { (HostSlice::new(from, false), HostSlice::new(to, true)) };
    copy::run(&[Transfer::new(Some(from), to)]);
}

#[test]
fn a_shared_copy_is_complete_when_it_returns() {
    on_threads(|number| {
        let (mut from, mut to) = (vec![0_u8; 1 << 20], vec![0_u8; 1 << 20]);
        for round in 0..40 {
            from.fill(round * THREADS + number);
            copy_between(&from, &mut to[..]);
            assert!(from == to);
        }
    });
}

#[test]
fn a_wait_sees_all_that_the_worker_has_done() {
    let batches = Arc::new(AtomicU64::new(0));
    let counted = Arc::clone(&batches);
    let worker = worker::Worker::new(move || _ = counted.fetch_add(1, Relaxed));
    on_threads(|_| {
        let mut byte = [0_u8];
        for round in 1..=200 {
            // SAFETY: the byte is left alone until the wait has returned.
            let target = unsafe { HostSlice::new(&raw mut byte[..], true) };
            // SAFETY: the source outlives the write.
            worker.push(move || target.write(Some(unsafe { HostSlice::new(&[round][..], false) }))).unwrap();
            worker.submit_batch_soon().unwrap();
            worker.wait_for_earlier(&mut Deadline::new(None)).unwrap();
            assert_eq!(byte, [round]);
        }
    });
    while batches.load(Relaxed) == 0 {
        thread::yield_now();
    }
}

#[test]
fn coalesced_commands_are_submitted_once_before_their_call_returns() {
    const ROUNDS: u64 = 500;
    let (coalescer, queue) = (coalescer::SubmitCoalescer::default(), Queue::default());
    on_threads(|number| {
        for id in (0..ROUNDS).map(|round| round * u64::from(THREADS) + u64::from(number)) {
            let value = coalescer.submit(&queue, vec![Command { id }]).unwrap();
            assert!(queue.submitted.lock()[value as usize - 1].iter().any(|command| command.id == id));
        }
    });
    assert_eq!(queue.submitted.lock().iter().flatten().count() as u64, ROUNDS * u64::from(THREADS));
}

#[test]
#[ignore = "it shows that the sanitizer reports a race"]
fn planted_race() {
    let mut byte = [0_u8];
    // SAFETY: this is not sound, on purpose.
    let target = unsafe { HostSlice::new(&raw mut byte[..], true) };
    on_threads(|_| (0..100_000).for_each(|_| target.write(None)));
}
