//! Budgets, and the bounds on what a device keeps.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use emcompute::{Arg, Buffer, Kernel, MemoryUse, Pinned, Status};

use crate::common::{assert_refused, each_own_device};
use crate::{run, source, wide_source};

const MIB: u64 = 1 << 20;

#[test]
fn a_budget_refuses_what_does_not_fit_and_takes_back_what_is_free() {
    each_own_device(
        |options| options.memory_budget = Some(MIB),
        |device| {
            let held = Buffer::zeroed(device, MIB / 2).unwrap();
            assert_refused(Buffer::zeroed(device, MIB / 2 + 1), Status::OutOfMemory, &["524289", "1048576"]);
            let (kernel, mut x) =
                (Kernel::new(device, &source("", "x[id.x ^ 1u] = 1u;")).unwrap(), vec![0_u32; 200_000]);
            assert_refused(kernel.launch(200_000, &[Arg::in_out("x", &mut x)]), Status::OutOfMemory, &["budget"]);
            assert!(!x.contains(&1));
            drop(held);
            kernel.launch(200_000, &[Arg::in_out("x", &mut x)]).unwrap();
            assert!(!x.contains(&0));
            for round in 0..40 {
                Buffer::zeroed(device, MIB - round * 4096).unwrap().fill(&1_u32).unwrap();
                assert!(device.memory_use().unwrap().device_bytes <= MIB);
            }
        },
    );
}

#[test]
fn an_elementwise_kernel_streams_through_what_buffers_leave_of_the_budget() {
    each_own_device(
        |options| options.memory_budget = Some(MIB),
        |device| {
            let _held = Buffer::zeroed(device, MIB * 3 / 4).unwrap();
            let x = run(device, &source("", "x[id.x] += 1u;"), 100_000, &vec![1; 100_000]).unwrap();
            assert!(x.iter().all(|&word| word == 2));
        },
    );
}

#[test]
fn staging_stays_bounded_under_many_threads() {
    each_own_device(
        |_| {},
        |device| {
            let text = wide_source("x[id.x] += 1u;");
            let kernel = Kernel::new(device, &text).unwrap();
            thread::scope(|scope| {
                let work = || {
                    let mut x = vec![0_u32; 1 << 21];
                    kernel.launch(1 << 21, &[Arg::in_out("x", &mut x)]).unwrap();
                    assert!(x.iter().all(|&word| word == 1));
                };
                let threads: Vec<_> = (0..48).map(|_| scope.spawn(work)).collect();
                while !threads.iter().all(|thread| thread.is_finished()) {
                    assert!(device.memory_use().unwrap().staging_bytes <= 256 * MIB);
                    thread::sleep(Duration::from_millis(1));
                }
            });
        },
    );
}

#[test]
fn trim_gives_back_all_but_live_buffers() {
    each_own_device(
        |_| {},
        |device| {
            let text = source("", "x[id.x ^ 1u] += 1u;");
            run(device, &text, 8, &vec![0; 1 << 18]).unwrap();
            let live = Buffer::from_slice(device, &[3_u32; 1024]).unwrap();
            device.wait().unwrap();
            emcompute::trim().unwrap();
            assert_eq!(device.memory_use().unwrap(), MemoryUse { device_bytes: 4096, staging_bytes: 0 });
            assert_eq!(live.to_vec::<u32>().unwrap(), [3; 1024]);
            assert_eq!(run(device, &text, 2, &[1, 2]).unwrap(), [2, 3]);
        },
    );
}

#[test]
fn pinned_memory_is_freed_promptly_while_another_thread_waits_on_the_device() {
    each_own_device(
        |_| {},
        |device| {
            let (x, (done, finished)) = (Buffer::zeroed(device, 8192).unwrap(), mpsc::channel());
            let stop = AtomicBool::new(false);
            thread::scope(|scope| {
                scope.spawn(|| {
                    while !stop.load(Ordering::Relaxed) {
                        device.wait().unwrap();
                    }
                });
                scope.spawn(|| {
                    for _ in 0..500 {
                        x.fill(&1_u32).unwrap();
                        let mut pinned = Pinned::<u32>::zeroed(2048).unwrap();
                        x.read(&mut pinned).unwrap();
                        assert_eq!(pinned[2047], 1);
                        drop(pinned);
                        done.send(()).unwrap();
                    }
                });
                // The limit is for each round, as a GPU that other processes share can take long over them all.
                let outcome = (0..500).try_for_each(|_| finished.recv_timeout(Duration::from_secs(20)));
                stop.store(true, Ordering::Relaxed);
                // More work lets a stuck thread go, so that the test fails instead of hanging.
                x.to_vec::<u32>().unwrap();
                outcome.expect("freeing pinned memory hangs");
            });
        },
    );
}

#[test]
fn small_calls_from_many_threads_each_get_their_own_result() {
    let text = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<uniform> stray: u32;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x + stray] += id.x; }";
    crate::common::each_device(|device| {
        let call = |checked: bool| {
            let kernel = Kernel::new(device, emcompute::Source { checked, ..text.into() }).unwrap();
            let mut x = [0_u32; 64];
            for round in 0..100_u32 {
                // A failure must not reach the calls that share its submission.
                let stray = u32::from(checked && round % 2 == 1);
                let outcome = kernel.launch(64, &[Arg::in_out("x", &mut x), Arg::value("stray", &stray)]);
                assert_eq!(outcome.err().map(|error| error.status()), (stray == 1).then_some(Status::KernelFault));
            }
            assert_eq!(x, std::array::from_fn(|at| at as u32 * if checked { 50 } else { 100 }));
        };
        std::thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || call(thread % 4 == 0)))));
    });
}

#[test]
fn freeing_a_buffer_takes_no_longer_beside_many_others() {
    let device = crate::common::open(&emcompute::DeviceOptions::default());
    let buffers = |count| Vec::from_iter((0..count).map(|_| Buffer::zeroed(&device, 4).unwrap()));
    // The shortest time is one that nothing else disturbed, and the pool keeps only the first few hundred.
    let shortest_free = |buffers: Vec<Buffer>| {
        device.wait().unwrap();
        let timed = |buffer| {
            let start = std::time::Instant::now();
            drop(buffer);
            start.elapsed()
        };
        Vec::from_iter(buffers.into_iter().map(timed))[400..].iter().copied().min().unwrap()
    };
    let alone = shortest_free(buffers(500));
    let _others = buffers(20_000);
    let crowded = shortest_free(buffers(500));
    assert!(crowded < 5 * alone, "{crowded:?} against {alone:?}");
}
