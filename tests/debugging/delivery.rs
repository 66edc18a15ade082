//! How a fault reaches the caller on each way of launching, and what becomes of the data.

use emcompute::{Arg, Buffer, Device, Grid, Kernel, Pinned, Sequence, Status};

use crate::common::{assert_refused, assert_same, each_device, each_own_device};
use crate::{checked, over_x, small_bindings};

/// Adds one to each element, and faults on an element of 1000.
fn counting(device: &Device) -> Kernel {
    checked(device, &over_x("", "var a: array<u32, 2>; x[i] += 1 + a[u32(x[i] == 1000) * 2];"))
}

const STRAY: &str = "read of `a`: index 2, length 2";

#[test]
fn host_memory_of_every_kind_is_unchanged() {
    let count = 1 << 20;
    let before: Vec<u32> = (0..count).collect();
    each_device(|device| {
        let (kernel, mut ordinary) = (checked(device, &over_x("", "x[i] = 1 / (i ^ 0xFFFFF);")), before.clone());
        let mut pinned = Pinned::zeroed(before.len()).unwrap();
        pinned.copy_from_slice(&before);
        for x in [&mut ordinary[..], &mut pinned[..]] {
            assert_refused(kernel.launch(count, &[Arg::in_out("x", x)]), Status::KernelFault, &["(1048575, 0, 0)"]);
            assert_refused(kernel.launch(count, &[Arg::output("x", x)]), Status::KernelFault, &["(1048575, 0, 0)"]);
            assert_same(x, &before, "after the failures");
        }
    });
}

#[test]
fn an_event_gives_its_fault() {
    each_own_device(
        |_| {},
        |device| {
            let mut x = [1_u32, 1000];
            // SAFETY: `x` is left alone until the wait has returned.
            let event = unsafe { counting(device).launch_async(2, &[Arg::in_out("x", &mut x)]) }.unwrap();
            assert_refused(event.wait(None), Status::KernelFault, &[STRAY, "(1, 0, 0)"]);
            assert_eq!(x, [1, 1000]);
            device.wait().unwrap();
        },
    );
}

#[test]
fn the_next_read_names_the_kernel_that_failed_in_a_batch() {
    each_own_device(
        |_| {},
        |device| {
            let sound = checked(device, &over_x("", "x[i] += 1;"));
            let faulty = checked(device, &over_x("\n\n", "x[i] /= x[i] - 42;").replace("main", "divide"));
            let buffer = Buffer::from_slice(device, &[0_u32, 2]).unwrap();
            for kernel in [[&sound; 40].as_slice(), &[&faulty], &[&sound; 40]].concat() {
                kernel.launch(2, &[Arg::buffer("x", &buffer)]).unwrap();
            }
            let mut x = [7_u32; 2];
            assert_refused(buffer.read(&mut x), Status::KernelFault, &["wgsl:6:", "(1, 0, 0) of `divide`; 1 fault"]);
            assert_eq!(x, [7; 2]);
            assert_eq!(buffer.to_vec::<u32>().unwrap(), [40, 82], "a fault is told once");
        },
    );
}

#[test]
fn a_sequence_fails_in_the_run_that_faults() {
    each_own_device(
        |_| {},
        |device| {
            let (buffer, mut sequence) = (Buffer::from_slice(device, &[0_u32, 700]).unwrap(), Sequence::new(device));
            sequence.add_launch(&counting(device), 2, &[Arg::buffer("x", &buffer)]).unwrap();
            sequence.run(300).and_then(|()| device.wait()).unwrap();
            sequence.run(300).unwrap();
            assert_refused(device.wait(), Status::KernelFault, &[STRAY, "(1, 0, 0)", "1 fault"]);
            assert_eq!(buffer.to_vec::<u32>().unwrap(), [600, 1300]);
        },
    );
}

#[test]
fn an_indirect_launch_is_checked() {
    each_device(|device| {
        let (grid, mut x) = (Buffer::from_slice(device, &[1_u32, 1, 1]).unwrap(), [0, 0, 1000_u32, 0, 0, 0, 0, 0]);
        let outcome = counting(device).launch(Grid::Indirect(grid), &[Arg::in_out("x", &mut x)]);
        assert_refused(outcome, Status::KernelFault, &[STRAY, "(2, 0, 0)"]);
        assert_eq!(x[0], 0);
    });
}

#[test]
fn a_streamed_launch_keeps_only_the_chunks_before_the_fault() {
    each_own_device(small_bindings, |device| {
        let (kernel, mut x) = (counting(device), vec![0_u32; 10_001]);
        kernel.launch(10_001, &[Arg::in_out("x", &mut x)]).unwrap();
        assert_same(&x, &[1; 10_001], "without a fault");
        for (at, status) in [(5, Status::KernelFault), (7000, Status::PartialWrite)] {
            x.fill(0);
            x[at] = 1000;
            assert_refused(kernel.launch(10_001, &[Arg::in_out("x", &mut x)]), status, &[STRAY, &format!("({at}, 0")]);
            let expected = (0..x.len()).map(|i| if i == at { 1000 } else { u32::from(i < at / 1024 * 1024) });
            assert_same(&x, &Vec::from_iter(expected), at);
        }
    });
}

#[test]
fn a_streamed_fault_gives_the_index_and_length_of_the_whole_array() {
    let text = over_x("@group(0) @binding(1) var<storage> y: array<u32>;", "x[i] = y[i];");
    each_own_device(small_bindings, |device| {
        // The first ends inside a chunk, and the second where one begins.
        for length in [5000, 5120] {
            let (mut x, y) = (vec![0_u32; length + 1], vec![1_u32; length]);
            let outcome =
                checked(device, &text).launch(x.len() as u32, &[Arg::in_out("x", &mut x), Arg::input("y", &y)]);
            let what = format!("read of `y`: index {length}, length {length}, in invocation ({length}, 0, 0)");
            assert_refused(outcome, Status::PartialWrite, &[&what, "1 fault"]);
        }
    });
}
