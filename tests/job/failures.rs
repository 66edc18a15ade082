//! Jobs that end early.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use emcompute::job::{Batch, Mode, Options};
use emcompute::{Buffer, Error, Result, Status};

use crate::common::{assert_refused, devices};
use crate::records::{Records, Stage, on, run_custom};

fn options_for(stage: Stage) -> Options {
    let mode = if stage == Stage::Cpu { Mode::CpuOnly } else { Mode::PreferGpu };
    Options { mode, batch_bytes: Some(1000), ..on(&[&devices()[0]]) }
}

#[test]
fn a_callback_that_fails_ends_the_job_with_its_error() {
    for (failing, name) in [(Stage::Encode, "`encode`"), (Stage::Decode, "`decode`"), (Stage::Cpu, "`cpu`")] {
        for status in [Status::Layout, Status::OutOfMemory, Status::DeviceLost] {
            let mut job = Records::even(100).with_cpu().with_hook(|stage, span, _| match stage == failing {
                true if span.start == 70 => Err(Error::new(status, "the disk is full")),
                _ => Ok(()),
            });
            assert_refused(job.outcome(&options_for(failing)), status, &[name, "70..80", "the disk is full"]);
            assert!(job.sums.len() == 70 || (failing == Stage::Encode && job.sums.len() < 70));
        }
    }
}

#[test]
fn a_panic_in_a_callback_reaches_the_caller() {
    for failing in [Stage::Encode, Stage::Decode, Stage::Cpu] {
        let mut job = Records::even(100).with_cpu().with_hook(|stage, span, _| match stage == failing {
            true if span.start == 50 => std::panic::resume_unwind(Box::new(7_u8)),
            _ => Ok(()),
        });
        let payload = catch_unwind(AssertUnwindSafe(|| job.run(&options_for(failing)))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7_u8));
        Records::even(100).succeed(&options_for(Stage::Encode));
    }
}

#[test]
fn progress_cancels_what_is_left() {
    let mut job = Records::even(100);
    job.cancel_after = 3;
    assert_refused(job.outcome(&options_for(Stage::Decode)), Status::Interrupted, &["items 0..30 of 0..100 done"]);
    job.cancel_after = 10;
    job.succeed(&options_for(Stage::Decode));
}

#[test]
fn the_interrupt_check_ends_a_job() {
    let wants_out = Rc::new(Cell::new(false));
    let flag = Rc::clone(&wants_out);
    emcompute::set_interrupt_check(Some(Box::new(move || flag.get())));
    let mut job = Records::even(100).with_hook(|stage, _, _| {
        if stage == Stage::Decode {
            wants_out.set(true);
            std::thread::sleep(std::time::Duration::from_millis(25));
        }
        Ok(())
    });
    assert_refused(job.outcome(&options_for(Stage::Decode)), Status::Interrupted, &["items 0..10 of 0..100 done"]);
    emcompute::set_interrupt_check(None);
}

#[test]
fn a_callback_may_run_a_job_of_its_own() {
    let options = options_for(Stage::Decode);
    Records::even(30).with_hook(|_, _, _| Records::even(20).outcome(&options).map(drop)).succeed(&options);
}

#[test]
fn bad_options_are_refused_before_any_callback() {
    let device = &devices()[0];
    let mut job = Records::even(10);
    let mut refuse = |options: Options, status, words: &str| {
        assert_refused(job.outcome(&options), status, &[words]);
        assert!(job.calls.is_empty());
    };
    let span = |start, end| Options { span: Some(start..end), ..on(&[device]) };
    refuse(span(5, 11), Status::OutOfRange, "5..11 lies outside its 10 items");
    refuse(span(5, 4), Status::OutOfRange, "ends before it starts");
    refuse(Options { budget: Some(0), ..on(&[device]) }, Status::InvalidArgument, "budget");
    refuse(Options { batch_bytes: Some(0), ..on(&[device]) }, Status::InvalidArgument, "batch_bytes");
    refuse(on(&[device, device]), Status::InvalidArgument, "twice");
    let endless = run_custom(usize::MAX, &on(&[device]), |_, _| Ok(()), |_, _| Ok(()));
    assert_refused(endless, Status::Unsupported, &["items; the limit is"]);
}

#[test]
fn a_bad_batch_is_refused_and_never_decoded() {
    const COPY: &str = "
        @group(0) @binding(0) var<storage, read> a: array<u32>;
        @group(0) @binding(1) var<storage, read_write> b: array<u32>;
        @compute @workgroup_size(1) fn main() { b[0] = a[0]; }";
    let device = &devices()[0];
    let refuse = |bind: &dyn Fn(&Batch) -> Result<()>, status, words: &str| {
        let encode = |_, batch: &Batch| bind(batch).and_then(|()| batch.launch(COPY, 1));
        assert_refused(run_custom(1, &on(&[device]), encode, |_, _| panic!("decoded")), status, &[words]);
    };
    let buffer = Buffer::zeroed(device, 4).unwrap();
    refuse(&|batch| batch.metadata("a", &1_u32), Status::InvalidArgument, "no data was given");
    refuse(&|batch| batch.metadata("c", &1_u32), Status::InvalidArgument, "no binding `c`");
    refuse(&|batch| batch.output::<u32>("a", 0), Status::InvalidArgument, "never writes");
    refuse(&|batch| batch.buffer("b", &buffer), Status::InvalidArgument, "may run twice");
    refuse(&|batch| batch.metadata("a", &1_u32).and(batch.output::<u64>("b", 1)), Status::Layout, "8 bytes");
    refuse(&|batch| batch.metadata("a", &1.0_f32).and(batch.output::<u32>("b", 1)), Status::Layout, "f32");
    refuse(&|batch| batch.output::<u32>("b", usize::MAX), Status::OutOfMemory, "no batch can hold item 0");
    refuse(&|batch| batch.launch(COPY, 1), Status::InvalidArgument, "only one");
    let idle = run_custom(1, &on(&[device]), |_, _| Ok(()), |_, _| panic!("decoded"));
    assert_refused(idle, Status::InvalidArgument, &["without giving a kernel"]);
}

#[test]
fn a_job_does_not_take_the_failure_of_its_input_for_its_own_lack_of_memory() {
    const GATHER: &str = "
        @group(0) @binding(0) var<storage, read> a: array<u32>;
        @group(0) @binding(1) var<storage, read_write> b: array<u32>;
        @compute @workgroup_size(1) fn main() { b[0] = a[a[0]]; }";
    let options = emcompute::DeviceOptions { memory_budget: Some(4 << 20), ..Default::default() };
    let (device, large) = (crate::common::open(&options), vec![0_u32; 2 << 20]);
    let (spoiled, sound) = (Buffer::zeroed(&device, 4).unwrap(), Buffer::zeroed(&device, 4).unwrap());
    let args = [emcompute::Arg::input("a", &large), emcompute::Arg::buffer("b", &spoiled)];
    // SAFETY: the jobs' launches wait for this one, and `large` outlives them.
    unsafe { emcompute::Kernel::new(&device, GATHER).unwrap().launch_async(1, &args) }.unwrap();
    let run = |table: &Buffer| {
        let encode = |_, batch: &Batch| {
            batch.buffer("a", table).and(batch.output::<u32>("b", 1)).and_then(|()| batch.launch(GATHER, 1))
        };
        run_custom(4, &on(&[&device]), encode, |_, _| Ok(()))
    };
    run(&sound).unwrap();
    assert_refused(run(&spoiled), Status::OutOfMemory, &["the launch on", "not valid"]);
    assert_refused(device.wait(), Status::OutOfMemory, &["budget"]);
}
