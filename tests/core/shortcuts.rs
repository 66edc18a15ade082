//! The launch path's shortcuts show in no result: markers in place of an upload, small bindings
//! that stay in staging memory, and submissions that threads share.

use std::thread;

use emcompute::{Arg, Backend, Buffer, Device, Grid, Kernel, Pinned, Source, Status};

use crate::common::{Random, assert_refused, assert_same, each_device, each_own_device, executors, open, seeds};
use crate::failures::increment;
use crate::watchdogs::submissions;

const MARKER: u32 = 0xFD5A_93C7;
/// Enough for the upload to be spared.
const WORDS: usize = 140_032;
const LANES: u32 = 64;

/// Helpers, a body that has `value` and its place `at`, and what that makes of the old word and the value.
type Case = (&'static str, &'static str, fn(u32, u32) -> u32);

const CASES: [Case; 11] = [
    ("", "if value % 2u == 1u { out[at] = value; return; }", |old, value| if value % 2 == 1 { value } else { old }),
    ("", "if value % 2u == 1u { out[at] = 0xFD5A93C7u; }", |old, value| if value % 2 == 1 { MARKER } else { old }),
    ("", "out[at] = u32();", |_, _| 0),
    ("", "out[at] = 0xFD5A93C7u; out[at] = value;", |_, value| value),
    ("", "for (var i = 0u; i < 2u; out[at] = value) { i++; }", |_, value| value),
    (
        "var<workgroup> tile: array<u32, 64>;",
        "tile[63u - id.x % 64u] = value; workgroupBarrier(); out[at] = tile[63u - id.x % 64u];",
        |_, value| value,
    ),
    ("fn put(at: u32, value: u32) -> bool { out[at] = value; return true; }", "_ = put(at, value);", |_, value| value),
    ("fn old(at: u32) -> u32 { return out[at]; }", "out[at] = old(at) ^ value;", |old, value| old ^ value),
    ("", "let word = &out[at]; *word ^= value;", |old, value| old ^ value),
    ("", "out[at]++; _ = value;", |old, _| old.wrapping_add(1)),
    ("", "out[at + 0xFFF00000u] = value;", |old, _| old),
];

/// A kernel that takes `values` to `out` in reverse, so that `out` cannot be streamed.
fn reversing(helpers: &str, body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read> values: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        {helpers}
        @compute @workgroup_size({LANES}) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let value = values[id.x];
            let at = arrayLength(&out) - 1u - id.x;
            {body}
        }}"
    )
}

fn words_with_marker(random: &mut Random, count: usize) -> Vec<u32> {
    let mut words = random.words(count);
    words[random.below(count)] = MARKER;
    words
}

#[test]
fn every_way_to_store_gives_the_same_result_on_small_and_large_outputs() {
    each_device(|device| {
        for (seed, (helpers, body, model)) in (0..).zip(CASES) {
            let kernel = Kernel::new(device, &reversing(helpers, body)).unwrap();
            let mut random = Random(seed);
            for (count, has_marker) in [(64, true), (2048, true), (WORDS, false), (WORDS, true)] {
                let values = if has_marker { words_with_marker(&mut random, count) } else { random.words(count) };
                let mut out = words_with_marker(&mut random, count);
                let expected = out.iter().zip(values.iter().rev()).map(|(&old, &value)| model(old, value));
                let expected = Vec::from_iter(expected);
                kernel.launch(count as u32, &[Arg::input("values", &values), Arg::in_out("out", &mut out)]).unwrap();
                assert_same(&out, &expected, format_args!("{count} words: {body}"));
            }
        }
    });
}

/// The input lies in the output's own memory, so a second run would show if the first had left a trace.
fn reverse_over_the_input(device: &Device, kernel: &Kernel, seed: u64) {
    let mut random = Random(seed);
    let (count, shift) = (random.pick(&[64, 1024, 4096, WORDS, WORDS, WORDS]), random.pick(&[0, 1, 64, 1000]));
    let mut ordinary = words_with_marker(&mut random, count + shift);
    let mut pinned = Pinned::<u32>::zeroed(ordinary.len()).unwrap();
    pinned.copy_from_slice(&ordinary);
    let mut expected = ordinary.clone();
    for (word, &value) in expected[shift..].iter_mut().rev().zip(&ordinary).filter(|(_, value)| **value % 2 == 1) {
        *word = value;
    }
    let groups = [count as u32 / LANES, 1, 1];
    let indirect = Grid::Indirect(Buffer::from_slice(device, &groups).unwrap());
    let grid = random.pick(&[Grid::Groups(groups), Grid::from(count as u32), indirect]);
    let memory: &mut [u32] = if random.one_in(3) { &mut pinned } else { &mut ordinary };
    let start = memory.as_mut_ptr();
    // SAFETY: both ranges lie in `memory`, which is not used until the launch is over.
    unsafe {
        let args = [
            Arg::from_raw("values", start.cast(), 4 * count, false),
            Arg::from_raw("out", start.add(shift).cast(), 4 * count, true),
        ];
        if random.one_in(2) {
            kernel.launch(grid, &args).unwrap();
        } else {
            kernel.launch_async(grid, &args).unwrap().wait(None).unwrap();
        }
    }
    assert_same(memory, &expected, format_args!("seed {seed}"));
}

#[test]
fn an_output_over_its_input_is_made_from_the_old_values() {
    let text = reversing("", CASES[0].1);
    each_device(|device| {
        for checked in [false, true] {
            let kernel = Kernel::new(device, Source { checked, ..Source::new(&text) }).unwrap();
            seeds(20).for_each(|seed| reverse_over_the_input(device, &kernel, seed));
        }
    });
}

#[test]
fn a_marker_counts_in_any_dispatch_of_a_split_grid() {
    let text = "@group(0) @binding(0) var<storage, read> values: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { out[id.y] = values[id.y]; }";
    each_device(|device| {
        let kernel = Kernel::new(device, text).unwrap();
        for at in [0, WORDS - 1] {
            let (mut values, mut out) = (Random(1).words(WORDS), vec![7_u32; WORDS]);
            values[at] = MARKER;
            let args = [Arg::input("values", &values), Arg::in_out("out", &mut out)];
            kernel.launch(Grid::Groups([1, WORDS as u32, 1]), &args).unwrap();
            drop(args);
            assert_same(&out, &values, format_args!("a marker at {at}"));
        }
    });
}

#[test]
fn a_fault_beside_a_marker_is_reported_and_changes_nothing() {
    let text = reversing("", "out[at] = value; if id.x == 9u { out[at + 100u] = 1u; }");
    each_device(|device| {
        let kernel = Kernel::new(device, Source { checked: true, ..Source::new(&text) }).unwrap();
        let (values, mut out) = (words_with_marker(&mut Random(2), WORDS), vec![7_u32; WORDS]);
        let outcome = kernel.launch(WORDS as u32, &[Arg::input("values", &values), Arg::in_out("out", &mut out)]);
        assert_refused(outcome, Status::KernelFault, &["out-of-range write", "1 fault in all"]);
        assert_same(&out, &vec![7; WORDS], "a failed call");
    });
}

#[test]
fn a_loss_at_any_point_of_a_second_run_is_told_truly() {
    let text = reversing("", "out[at] = value;");
    let values = words_with_marker(&mut Random(3), WORDS);
    for submissions in 0..4 {
        each_own_device(
            |_| (),
            |device| {
                let (kernel, mut out) = (Kernel::new(device, &text).unwrap(), vec![7_u32; WORDS]);
                device.simulate_loss(submissions);
                let outcome =
                    kernel.launch(WORDS as u32, &[Arg::input("values", &values), Arg::in_out("out", &mut out)]);
                match outcome.map_err(|error| error.status()) {
                    Ok(()) => assert!(out.iter().eq(values.iter().rev())),
                    Err(Status::DeviceLost) => assert_same(&out, &vec![7; WORDS], "a failed call"),
                    Err(status) => assert_eq!(status, Status::PartialWrite),
                }
            },
        );
    }
}

const COUNTING: &str = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @group(0) @binding(1) var<storage, read_write> calls: atomic<u32>;
    @group(0) @binding(2) var<uniform> divisor: u32;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        x[id.x] /= divisor;
        if id.x == 0u { atomicAdd(&calls, 1u); }
    }";
const THREADS: u64 = 8;

#[test]
fn calls_that_share_a_submission_keep_their_own_results_and_faults() {
    const ROUNDS: u32 = 60;
    each_device(|device| {
        let kernel = Kernel::new(device, Source { checked: true, ..Source::new(COUNTING) }).unwrap();
        let calls = Buffer::zeroed(device, 4).unwrap();
        // Each thread has bytes of its own in one buffer, and they meet within words.
        let common = Buffer::zeroed(device, THREADS * 1001).unwrap();
        let work = |seed: u64| {
            let (mut random, own) = (Random(seed), common.slice(seed * 1001..(seed + 1) * 1001).unwrap());
            for _ in 0..ROUNDS {
                let (count, divisor) = (1 + random.below(20_000), random.below(4) as u32);
                let mut x = random.words(count);
                let expected = Vec::from_iter(x.iter().map(|word| word / divisor.max(1)));
                let args = [Arg::in_out("x", &mut x), Arg::buffer("calls", &calls), Arg::value("divisor", &divisor)];
                let outcome = kernel.launch(count as u32, &args).map_err(|error| error.status());
                drop(args);
                assert_eq!(outcome, if divisor == 0 { Err(Status::KernelFault) } else { Ok(()) });
                assert_same(&x, &expected, format_args!("thread {seed}"));
                let bytes = random.bytes(1001);
                own.write(&bytes).unwrap();
                assert_same(&own.to_vec::<u8>().unwrap(), &bytes, format_args!("the bytes of thread {seed}"));
            }
        };
        thread::scope(|scope| (0..THREADS).for_each(|seed| drop(scope.spawn(move || work(seed)))));
        assert_eq!(calls.to_vec::<u32>().unwrap(), [THREADS as u32 * ROUNDS]);
    });
}

#[test]
fn a_loss_ends_every_call_that_shares_a_submission() {
    each_own_device(
        |_| (),
        |device| {
            let (kernel, calls) = (Kernel::new(device, COUNTING).unwrap(), Buffer::zeroed(device, 4).unwrap());
            device.simulate_loss(100);
            let work = || {
                loop {
                    let mut x = [8_u32; 64];
                    let args = [Arg::in_out("x", &mut x), Arg::buffer("calls", &calls), Arg::value("divisor", &2_u32)];
                    let outcome = kernel.launch(64, &args);
                    drop(args);
                    match outcome.map_err(|error| error.status()) {
                        Ok(()) => assert_eq!(x, [4; 64]),
                        Err(Status::DeviceLost) => return assert_eq!(x, [8; 64]),
                        Err(status) => return assert_eq!(status, Status::PartialWrite),
                    }
                }
            };
            thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(work))));
        },
    );
}

/// The shortcuts belong to the Vulkan executor.
fn each_native_device(mut test: impl FnMut(&Device)) {
    let devices = executors().into_iter().filter(|options| !options.portable).map(|options| open(&options));
    devices.filter(|device| device.info().backend == Backend::Vulkan).for_each(|device| test(&device));
}

#[test]
fn an_output_is_marked_so_that_only_a_stored_marker_costs_a_second_run() {
    each_native_device(|device| {
        let kernel = Kernel::new(device, &reversing("", "out[at] = value;")).unwrap();
        let reverse = |word: u32| {
            let (values, mut out) = (vec![word; WORDS], vec![7_u32; WORDS]);
            submissions(device, || {
                kernel.launch(WORDS, &[Arg::input("values", &values), Arg::in_out("out", &mut out)]).unwrap()
            })
        };
        let (_, plain, marker) = (reverse(1), reverse(1), reverse(MARKER));
        assert!(plain < marker, "{plain} submissions, and {marker} with the marker");
    });
}

#[test]
fn threads_need_fewer_submissions_than_they_make_calls() {
    const ROUNDS: u64 = 200;
    each_native_device(|device| {
        let kernel = increment(device);
        let work = || (0..ROUNDS).for_each(|_| kernel.launch(4096, &[Arg::in_out("x", &mut [0_u32; 4096])]).unwrap());
        let on_threads = || thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(work))));
        // Threads meet only by chance, which a busy machine can deny them for a while.
        assert!((0..20).any(|_| submissions(device, on_threads) < THREADS * ROUNDS));
    });
}

#[test]
fn small_transfers_by_a_kernel_are_exact_as_on_a_discrete_gpu() {
    for options in executors().iter().filter(|options| !options.portable) {
        let device = Device::open_adjusted(options, |capabilities, _| {
            capabilities.pacing.kernel_copy_bytes = if capabilities.native.is_some() { 64 << 10 } else { 0 };
            capabilities.uses_host_cores = false;
        });
        let (mut random, mut model) = (Random(5), vec![0_u8; 70_000]);
        let buffer = Buffer::zeroed(&device.unwrap(), model.len() as u64).unwrap();
        for _ in 0..40 {
            let (start, len) = (random.below(1000) * random.pick(&[1, 4]), random.below(16_000) * random.pick(&[1, 4]));
            let (bytes, part) = (random.bytes(len), buffer.slice(start as u64..(start + len) as u64).unwrap());
            model[start..start + len].copy_from_slice(&bytes);
            part.write(&bytes).unwrap();
            assert_same(&part.to_vec::<u8>().unwrap(), &bytes, format_args!("{len} bytes at {start}"));
        }
        assert_same(&buffer.to_vec::<u8>().unwrap(), &model, "the whole");
    }
}
