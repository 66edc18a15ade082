//! Budgets, limits and halving.

use std::cell::Cell;

use emcompute::job::{Options, Reason};
use emcompute::{Limits, Status};

use crate::common::{Random, assert_refused, devices, each_own_device, with_device_memory};
use crate::records::{Records, Stage, on};

const KIB: u64 = 1 << 10;

#[test]
fn a_job_ten_times_its_budget_stays_within_it() {
    let budget = 2048 * KIB;
    each_own_device(with_device_memory, |device| {
        let peak = Cell::new(0);
        let mut random = Random(4);
        // The records grow, so that batches differ and the device cannot reuse their memory.
        let lengths = (0..21_000).map(|item| random.below(1 + item / 20));
        let mut job = Records::of_lengths(lengths).with_hook(|_, _, _| {
            peak.set(peak.get().max(device.memory_use()?.device_bytes));
            Ok(())
        });
        let report = job.succeed(&Options { budget: Some(budget), ..on(&[device]) });
        assert!(report.batches.iter().map(|batch| batch.bytes).sum::<u64>() > 10 * budget);
        assert!((1..=budget).contains(&peak.get()), "the device held {} bytes", peak.get());
        let mut held = 0;
        for (stage, span) in &job.calls {
            let bytes = report.batches.iter().find(|batch| batch.span == *span).map_or(0, |batch| batch.bytes);
            held = if *stage == Stage::Encode { held + bytes } else { held - bytes };
            assert!(held <= budget / 2, "the host held {held} bytes");
        }
    });
}

#[test]
fn a_batch_that_outgrows_its_share_is_halved() {
    let mut job = Records::even(3000)
        .with_hook(|_, span, batch| batch.map_or(Ok(()), |batch| batch.scratch("unused", 2000 * span.len() as u64)));
    let report = job.succeed(&Options { budget: Some(1024 * KIB), ..on(&[&devices()[0]]) });
    assert_eq!(report.batches[0].reason, Reason::Halved);
    assert!(report.batches.iter().all(|batch| batch.bytes <= 128 * KIB));
    assert!(report.batches.len() < 100, "it took {} batches", report.batches.len());
}

#[test]
fn a_refusal_that_encode_ignores_still_halves_the_batch() {
    let mut job = Records::even(100).with_hook(|_, span, batch| {
        drop(batch.map(|batch| batch.scratch("unused", 2000 * span.len() as u64)));
        Ok(())
    });
    let report = job.succeed(&Options { budget: Some(512 * KIB), ..on(&[&devices()[0]]) });
    assert!(report.batches.iter().all(|batch| batch.bytes > 2000 * batch.span.len() as u64));
}

#[test]
fn a_batch_that_the_device_cannot_hold_is_halved() {
    each_own_device(
        |options| options.memory_budget = Some(64 * KIB),
        |device| {
            let report = Records::even(5000).succeed(&on(&[device]));
            assert_eq!(report.batches[0].reason, Reason::Halved);
            let mut job = Records::of_lengths([10, 15_000, 10, 15_000, 15_000]);
            job.succeed(&on(&[device]));
            job.records[3] = vec![0; 20_000];
            assert_refused(job.outcome(&on(&[device])), Status::OutOfMemory, &["no batch can hold item 3", "budget"]);
        },
    );
}

#[test]
fn batches_keep_to_the_limit_for_a_binding() {
    each_own_device(
        |options| options.limits = Limits { storage_binding_bytes: 16 * KIB, ..Limits::default() },
        |device| {
            assert_eq!(Records::even(1000).succeed(&on(&[device])).batches.len(), 7);
            let mut job = Records::of_lengths([10, 10, 5000, 10]);
            assert_refused(job.outcome(&on(&[device])), Status::Unsupported, &["item 2 has 20000 bytes", "16384"]);
            assert!(job.calls.is_empty());
            let report = job.succeed(&on(&[device, &devices()[0]]));
            assert!(report.batches.iter().any(|batch| batch.span == (2..3) && batch.device == Some(1)));
        },
    );
}

#[test]
fn a_large_item_runs_alone_and_the_rest_overlap_again() {
    let lengths = (0..1000).map(|item| if item == 500 { 20_000 } else { 25 });
    let mut job = Records::of_lengths(lengths);
    let options = |budget| Options { budget: Some(budget), ..on(&[&devices()[0]]) };
    job.succeed(&options(80_100));
    let large = job.calls.iter().position(|(_, span)| *span == (500..501)).unwrap();
    assert_eq!(job.calls[large - 1].0, Stage::Decode);
    assert_eq!(job.calls[large + 1], (Stage::Decode, 500..501));
    assert!(job.calls[large..].windows(2).any(|pair| (pair[0].0, pair[1].0) == (Stage::Encode, Stage::Encode)));
    assert_refused(job.outcome(&options(80_000)), Status::OutOfMemory, &["no batch can hold item 500", "`starts`"]);
    assert_refused(job.outcome(&options(79_999)), Status::Unsupported, &["item 500 has 80000 bytes", "budget"]);
}

#[test]
fn a_table_that_takes_most_of_the_budget_does_not_leave_one_item_to_a_batch() {
    let mut job =
        Records::even(5000).with_hook(|_, _, batch| batch.map_or(Ok(()), |batch| batch.scratch("unused", 600 * KIB)));
    let report = job.succeed(&Options { budget: Some(1024 * KIB), ..on(&[&devices()[0]]) });
    assert!(report.batches.len() < 200, "it took {} batches", report.batches.len());
}
