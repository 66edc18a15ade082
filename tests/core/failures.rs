//! Lost devices, interrupts and a lack of memory.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use emcompute::{Arg, Buffer, Device, Grid, Kernel, Pinned, Sequence, Status, set_interrupt_check};

use crate::common::{assert_refused, assert_same, each_own_device, executors, open};
use crate::{source, wide_source};

pub fn increment(device: &Device) -> Kernel {
    Kernel::new(device, &source("", "x[id.x] += 1u;")).unwrap()
}

/// A grid that fails on every device, but only once the launch runs.
pub fn impossible_grid(device: &Device) -> Grid {
    Grid::Indirect(Buffer::from_slice(device, &[u32::MAX; 3]).unwrap())
}

pub fn on_own_devices(test: impl FnMut(&Device)) {
    each_own_device(|_| {}, test);
}

#[test]
fn a_refused_indirect_grid_leaves_pinned_memory_unchanged() {
    on_own_devices(|device| {
        let mut x = Pinned::<u32>::zeroed(2048).unwrap();
        x.fill(5);
        let outcome = increment(device).launch(impossible_grid(device), &[Arg::output("x", &mut x)]);
        assert_refused(outcome, Status::KernelFault, &["indirect"]);
        assert_same(&x, &[5; 2048], "the output");
    });
}

#[test]
fn a_loss_at_any_step_says_whether_memory_changed() {
    const COUNT: usize = 100_000;
    for mut options in executors() {
        let mut statuses = Vec::new();
        for (index, binding_limit, is_pinned) in
            [("id.x", 64 << 10, false), ("id.x ^ 1u", 0, false), ("id.x", 128 << 10, true)]
        {
            options.limits.storage_binding_bytes = binding_limit;
            for submissions in 0.. {
                let device = open(&options);
                let kernel = Kernel::new(&device, &wide_source(&format!("x[{index}] += 1u;"))).unwrap();
                let (mut host, mut pinned) = (vec![0_u32; COUNT], Pinned::zeroed(COUNT).unwrap());
                let x = if is_pinned { &mut pinned[..] } else { &mut host };
                device.simulate_loss(submissions);
                let outcome = kernel.launch(COUNT as u32, &[Arg::in_out("x", x)]);
                let changed = x.iter().filter(|&&word| word != 0).count();
                let Err(error) = outcome else {
                    assert_eq!(changed, COUNT);
                    break;
                };
                assert!(error.message().contains("lost") && x.iter().all(|&word| word <= 1), "{error}");
                assert!(changed == 0 || error.status() == Status::PartialWrite, "{error}");
                assert_refused(device.wait(), Status::DeviceLost, &[]);
                statuses.push(error.status());
            }
        }
        assert!(statuses.contains(&Status::DeviceLost) && statuses.contains(&Status::PartialWrite), "{statuses:?}");
    }
}

#[test]
fn batched_and_async_work_report_a_loss_and_never_stale_data() {
    let work = |kernel: &Kernel, words: &mut [u32]| {
        let x = Buffer::from_slice(kernel.device(), words)?;
        let mut sequence = Sequence::new(kernel.device());
        sequence.add_launch(kernel, 2000, &[Arg::buffer("x", &x)])?;
        sequence.run(3)?;
        // SAFETY: `words` outlives the wait.
        unsafe { x.duplicate()?.read_async(bytemuck::cast_slice_mut::<_, u8>(words)) }?.wait(None)
    };
    for options in executors() {
        for submissions in 0.. {
            let (kernel, mut words) = (increment(&open(&options)), [1; 2000]);
            kernel.device().simulate_loss(submissions);
            let outcome = work(&kernel, &mut words);
            assert_same(&words, &[if outcome.is_ok() { 4 } else { 1 }; 2000], format_args!("{outcome:?}"));
            if outcome.is_ok() {
                assert!(submissions > 1);
                break;
            }
            assert_refused(outcome, Status::DeviceLost, &["lost"]);
        }
    }
}

#[test]
fn the_shared_device_reopens_after_a_loss() {
    let config = emcompute::Config { save_memory: true, ..Default::default() };
    let mut x = [1_u32];
    let mut compute = || emcompute::compute(config, &source("", "x[0] += 1u;"), 1, &[Arg::in_out("x", &mut x)]);
    compute().unwrap();
    Device::shared(config).unwrap().simulate_loss(0);
    assert_refused(compute(), Status::DeviceLost, &[]);
    compute().unwrap();
    assert_eq!(x, [3]);
}

#[test]
fn an_interrupt_ends_an_endless_replay_and_the_device_goes_on() {
    on_own_devices(|device| {
        let (kernel, x) = (increment(device), Buffer::zeroed(device, 8).unwrap());
        let mut sequence = Sequence::new(device);
        sequence.add_launch(&kernel, 2, &[Arg::buffer("x", &x)]).unwrap();
        let reentry = Rc::new(Cell::new(None));
        let (seen, same_device) = (Rc::clone(&reentry), device.clone());
        set_interrupt_check(Some(Box::new(move || {
            seen.set(same_device.wait().err().map(|error| error.status()));
            true
        })));
        let outcome = sequence.run(u64::MAX);
        set_interrupt_check(None);
        assert_refused(outcome, Status::Interrupted, &[]);
        assert_eq!(reentry.get(), Some(Status::InvalidArgument));
        let runs = x.to_vec::<u32>().unwrap()[0];
        sequence.run(5).unwrap();
        assert_eq!(x.to_vec::<u32>().unwrap(), [runs + 5; 2]);
    });
}

#[test]
fn an_interrupted_call_touches_host_memory_no_more() {
    on_own_devices(|device| {
        let (kernel, mut x) = (increment(device), Vec::new());
        set_interrupt_check(Some(Box::new(|| true)));
        // A call asks only once it has run for a while, so the work grows until one does.
        let error = (20..31).find_map(|size| {
            x = vec![0_u32; 1 << size];
            kernel.launch(1 << size, &[Arg::in_out("x", &mut x)]).err()
        });
        set_interrupt_check(None);
        let (status, after) = (error.expect("a call was interrupted").status(), x.clone());
        assert_eq!(status, if x.contains(&1) { Status::PartialWrite } else { Status::Interrupted });
        device.wait().unwrap();
        assert_same(&x, &after, "the memory");
    });
}

#[test]
fn a_wait_that_times_out_leaves_the_work_running() {
    on_own_devices(|device| {
        let (kernel, mut x) = (increment(device), vec![0_u32; 1 << 21]);
        // SAFETY: `x` outlives the waits.
        let events = [(); 4].map(|()| unsafe { kernel.launch_async(1 << 21, &[Arg::in_out("x", &mut x)]) }.unwrap());
        let early = events[3].wait(Some(Duration::ZERO));
        events[3].wait(None).unwrap();
        assert!(early.is_ok() || early.is_err_and(|error| error.status() == Status::Timeout));
        assert!(events.iter().all(|event| event.poll() == Ok(true)));
        assert!(x.iter().all(|&word| word == 4));
    });
}

#[test]
fn a_panic_in_the_interrupt_check_still_waits_for_work_in_pinned_memory() {
    on_own_devices(|device| {
        let (kernel, mut x) = (increment(device), Pinned::<u32>::zeroed(0).unwrap());
        set_interrupt_check(Some(Box::new(|| panic!("in the check"))));
        let error = (20..29).find_map(|size| {
            x = Pinned::zeroed(1 << size).unwrap();
            kernel.launch(1 << size, &[Arg::in_out("x", &mut x)]).err()
        });
        // The end is written last, so it is looked at first.
        let after = Vec::from_iter(x.iter().rev().step_by(4096).copied());
        set_interrupt_check(None);
        assert!(error.expect("a call asked the check").message().contains("in the check"));
        device.wait().unwrap();
        assert_same(&Vec::from_iter(x.iter().rev().step_by(4096).copied()), &after, "the memory");
    });
}

#[test]
fn a_launch_makes_do_with_less_memory_whether_or_not_it_blocks() {
    each_own_device(
        |options| options.memory_budget = Some(4 << 20),
        |device| {
            let kernel = Kernel::new(device, &wide_source("x[2u * id.x] += 1u; x[2u * id.x + 1u] += 1u;")).unwrap();
            let (_most_of_the_budget, mut x) = (Buffer::zeroed(device, 3900 << 10).unwrap(), vec![0_u32; 1 << 20]);
            kernel.launch(1 << 19, &[Arg::in_out("x", &mut x)]).unwrap();
            // SAFETY: `x` outlives the wait.
            unsafe { kernel.launch_async(1 << 19, &[Arg::in_out("x", &mut x)]) }.unwrap().wait(None).unwrap();
            assert_same(&x, &vec![2; 1 << 20], "after both launches");
        },
    );
}

#[test]
fn the_last_handle_to_a_device_may_go_while_its_worker_has_work() {
    for options in executors() {
        let mut x = vec![0_u32; 1 << 16];
        let event = {
            let kernel = Kernel::new(&open(&options), &wide_source("x[id.x] += 1u;")).unwrap();
            // SAFETY: `x` is not used until the last event has finished, which follows the others.
            let start = || unsafe { kernel.launch_async(x.len(), &[Arg::in_out("x", &mut x)]) }.unwrap();
            std::iter::repeat_with(start).take(8).last().unwrap()
        };
        event.wait(Some(Duration::from_secs(60))).unwrap();
        drop(event);
        assert_same(&x, &vec![8; 1 << 16], "the sums");
    }
}
