//! Where batches run: modes, several devices, and the loss of one.

use std::collections::HashSet;
use std::sync::LazyLock;

use emcompute::job::{Batch, Mode, Options, Reason, Report};
use emcompute::{Buffer, Device, DeviceOptions, Grid, Limits, Status};

use crate::common::{assert_refused, devices, executors, open};
use crate::records::{Records, Stage, on, run_custom};

/// A device other than the first, which is that one opened again if there is no other.
fn second() -> &'static Device {
    static AGAIN: LazyLock<Device> = LazyLock::new(|| open(&executors()[0]));
    devices().get(1).unwrap_or_else(|| &AGAIN)
}

const BATCHES: usize = 6;

fn places(report: &Report) -> HashSet<Option<usize>> {
    report.batches.iter().map(|batch| batch.device).collect()
}

fn in_tens(mode: Mode, devices: &[&Device]) -> Options {
    Options { mode, batch_bytes: Some(1000), ..on(devices) }
}

#[track_caller]
fn assert_on_cpu(report: &Report, reason: Reason) {
    assert!(report.batches.iter().all(|batch| (batch.device, batch.reason) == (None, reason)), "{report:?}");
}

#[test]
fn modes_choose_between_device_and_cpu() {
    let device = &devices()[0];
    let mode = |mode| Options { mode, ..on(&[device]) };
    let mut small = Records::even(10).with_cpu();
    assert_on_cpu(&small.succeed(&mode(Mode::Auto)), Reason::SmallJob);
    assert_on_cpu(&small.succeed(&mode(Mode::CpuOnly)), Reason::CpuOnly);
    assert_eq!(small.count(Stage::Encode), 0);
    let on_device = [
        small.succeed(&mode(Mode::PreferGpu)),
        small.succeed(&mode(Mode::GpuOnly)),
        small.succeed(&Options { min_gpu_bytes: Some(1000), ..mode(Mode::Auto) }),
        Records::even(10).succeed(&mode(Mode::Auto)),
        Records::even(3000).with_cpu().succeed(&mode(Mode::Auto)),
    ];
    assert!(on_device.iter().all(|report| places(report) == [Some(0)].into()));
}

#[test]
fn with_no_device_only_the_cpu_is_left() {
    let mut job = Records::even(50).with_cpu();
    assert_on_cpu(&job.succeed(&in_tens(Mode::PreferGpu, &[])), Reason::NoDevice);
    assert_refused(job.outcome(&in_tens(Mode::GpuOnly, &[])), Status::NoDevice, &["no items done", "GPU only"]);
    job.has_cpu = false;
    assert_refused(job.outcome(&on(&[])), Status::NoDevice, &["no `cpu`"]);
    assert_refused(job.outcome(&in_tens(Mode::CpuOnly, &[])), Status::InvalidArgument, &["no `cpu`"]);
}

#[test]
fn every_device_takes_a_share() {
    let team: Vec<&Device> = [&devices()[0], second()].into_iter().chain(devices().iter().skip(2)).collect();
    let report = Records::even(600).succeed(&in_tens(Mode::GpuOnly, &team));
    assert_eq!(places(&report), (0..team.len()).map(Some).collect());
    assert!(report.devices.iter().eq(team.iter().map(|device| device.info())));
}

/// Runs a job whose first device is lost at each of its submissions in turn, until one is past the end.
fn lose_at_every_position(mut run: impl FnMut(&Device, u64) -> Report) {
    for options in executors() {
        let lost_at = (0..).take_while(|&position| {
            let device = open(&options);
            device.simulate_loss(position);
            !run(&device, position).device_errors.is_empty()
        });
        assert!(lost_at.count() > 0);
    }
}

#[test]
fn the_cpu_takes_over_wherever_the_device_is_lost() {
    let mut first_on_cpu = HashSet::new();
    lose_at_every_position(|device, _| {
        let report = Records::even(10 * BATCHES).with_cpu().succeed(&in_tens(Mode::PreferGpu, &[device]));
        assert!(report.batches.iter().all(|batch| batch.device.is_some() || batch.reason == Reason::DeviceLost));
        assert_eq!(places(&report).contains(&None), !report.device_errors.is_empty());
        first_on_cpu.extend(report.batches.iter().position(|batch| batch.device.is_none()));
        report
    });
    assert!(first_on_cpu.contains(&0) && first_on_cpu.len() > 1);
}

#[test]
fn another_device_takes_over_wherever_the_first_is_lost() {
    lose_at_every_position(|device, _| {
        let mut job = Records::even(10 * BATCHES).with_cpu();
        let report = job.succeed(&in_tens(Mode::PreferGpu, &[device, &devices()[0]]));
        let is_moved = report.batches.iter().any(|batch| (batch.device, batch.reason) == (Some(1), Reason::DeviceLost));
        assert_eq!(is_moved, !report.device_errors.is_empty());
        assert_eq!(job.count(Stage::Cpu), 0);
        report
    });
}

#[test]
fn with_nothing_to_take_over_the_job_says_what_is_done() {
    for position in 0..BATCHES {
        let device = open(&executors()[0]);
        let mut job = Records::even(10 * BATCHES).with_hook(|stage, span, _| {
            if stage == Stage::Encode && span.start == 10 * position {
                device.simulate_loss(0);
            }
            Ok(())
        });
        let failure = job.run(&in_tens(Mode::PreferGpu, &[&device])).unwrap_err();
        let (done, left) = (failure.report.done(), failure.report.left());
        assert!(done.end <= 10 * position);
        let words = if done.is_empty() { "no items done".into() } else { format!("items {done:?} of 0..60 done") };
        assert_refused::<()>(Err(failure.error), Status::DeviceLost, &["job `checksums`", &words, "was lost"]);
        job.succeed(&Options { span: Some(left), ..on(&[&devices()[0]]) });
    }
}

#[test]
fn a_device_that_cannot_run_the_kernel_drops_out() {
    let limits = Limits { workgroup_invocations: 32, ..Limits::default() };
    let narrow = open(&DeviceOptions { limits, ..executors()[0].clone() });
    let mut job = Records::even(100).with_cpu();
    let report = job.succeed(&in_tens(Mode::PreferGpu, &[&narrow, &devices()[0]]));
    assert_eq!((places(&report), report.batches[0].reason), ([Some(1)].into(), Reason::DeviceUnfit));
    assert_refused(job.outcome(&in_tens(Mode::PreferGpu, &[&narrow])), Status::Unsupported, &["workgroup size"]);
}

#[test]
fn a_buffer_keeps_the_job_on_its_device() {
    let buffer = Buffer::zeroed(second(), 4).unwrap();
    let mut job = Records::even(100).with_hook(|_, _, batch| batch.map_or(Ok(()), |to| to.buffer("unused", &buffer)));
    assert_eq!(places(&job.succeed(&in_tens(Mode::Auto, &[&devices()[0], second()]))), [Some(1)].into());
    assert_refused(job.outcome(&on(&[&devices()[0]])), Status::InvalidHandle, &["`unused`", "another device"]);
}

#[test]
fn so_does_the_buffer_of_an_indirect_grid() {
    let text = "@group(0) @binding(0) var<storage, read_write> out: u32;
        @compute @workgroup_size(1) fn main() { out = 7; }";
    let grid = Buffer::from_slice(second(), &[1_u32; 3]).unwrap();
    let encode = |_, batch: &Batch| batch.output::<u32>("out", 1).and(batch.launch(text, Grid::Indirect(grid.clone())));
    let options = in_tens(Mode::Auto, &[&devices()[0], second()]);
    let report = run_custom(1000, &options, encode, |_, all| all.get::<u32>("out").map(|out| assert_eq!(out, [7])));
    assert_eq!(places(&report.unwrap()), [Some(1)].into());
}

#[test]
fn the_fallback_never_hides_an_error_in_the_wgsl() {
    let lost = open(&executors()[0]);
    lost.simulate_loss(0);
    let mut job = Records::even(50).with_cpu();
    job.source = job.source.replace("sum * 31", "sum * oops");
    let device = &devices()[0];
    for options in [
        in_tens(Mode::PreferGpu, &[device, second()]),
        in_tens(Mode::Auto, &[device]),
        in_tens(Mode::PreferGpu, &[]),
        in_tens(Mode::PreferGpu, &[&lost]),
    ] {
        assert_refused(job.outcome(&options), Status::Shader, &["oops"]);
        assert_eq!(job.count(Stage::Cpu), 0);
    }
}
