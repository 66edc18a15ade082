//! Launches whose copies run on the transfer queues. A device that has none runs them on its main queue.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use emcompute::{Arg, Backend, Buffer, Config, Device, DeviceOptions, Kernel, Pinned, Source, Status};

use crate::common::{Random, assert_refused, assert_same, seeds};

/// Gives `test` a device on which small arrays make many chunks. wgpu's executor has no transfer queues, so there
/// this checks that none is used.
fn with_transfer_queues(test: impl FnOnce(&Device)) {
    static IS_NATIVE: AtomicBool = AtomicBool::new(false);
    let options =
        DeviceOptions { config: Config { backend: Backend::Vulkan, ..Config::default() }, ..Default::default() };
    let device = Device::open_adjusted(&options, |has, _| {
        IS_NATIVE.store(has.native.is_some(), SeqCst);
        (has.has_transfer_queues, has.has_unified_memory) = (true, false);
        (has.pacing.transfer_queue_bytes, has.pacing.kernel_copy_bytes) = (4 << 10, 0);
        (has.pacing.streamed_transfer_queue_bytes, has.pacing.cached_result_bytes) = (4 << 10, 100 << 10);
        (has.pacing.submission_cost_bytes, has.pacing.max_chunk_bytes) = (16 << 10, 32 << 10);
    })
    .unwrap();
    if IS_NATIVE.load(SeqCst) {
        return test(&device);
    }
    check(&Kernel::new(&device, REVERSE).unwrap(), true, 0);
    assert_eq!(device.transfer_counts(), [0, 0]);
}

/// The second index keeps both arrays whole.
const REVERSE: &str = "var<storage, read> values: array<u32>;
    var<storage, read_write> sums: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        let last = arrayLength(&sums) - 1u;
        sums[last - id.x] += values[id.x] + values[last - id.x];
    }";

/// Each invocation has a pair of each array, so both are streamed, and are copied to the device.
const PAIRS: &str = "var<storage, read> values: array<u32>;
    var<storage, read_write> sums: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        sums[2u * id.x] += values[2u * id.x] + values[2u * id.x + 1u];
        sums[2u * id.x + 1u] += values[2u * id.x] + values[2u * id.x + 1u];
    }";

/// Runs one of the two kernels on seeded data, in pinned memory for some seeds.
fn check(kernel: &Kernel, is_whole: bool, seed: u64) {
    let mut random = Random(seed);
    let len = 2 * (20_000 + random.below(60_000));
    let (mut values, mut sums) = (random.words(len), random.words(len));
    let partner = |at: usize| if is_whole { len - 1 - at } else { at ^ 1 };
    let expected =
        Vec::from_iter((0..len).map(|at| sums[at].wrapping_add(values[at]).wrapping_add(values[partner(at)])));
    let mut pinned = [&values, &sums].map(|words| {
        let mut pinned = Pinned::<u32>::zeroed(len).unwrap();
        pinned.copy_from_slice(words);
        pinned
    });
    let [pinned_values, pinned_sums] = &mut pinned;
    let values = if seed & 1 == 0 { &mut values[..] } else { &mut pinned_values[..] };
    let sums = if seed & 2 == 0 { &mut sums[..] } else { &mut pinned_sums[..] };
    let threads = if is_whole { len } else { len / 2 };
    kernel.launch(threads, &[Arg::input("values", values), Arg::in_out("sums", sums)]).unwrap();
    assert_same(sums, &expected, seed);
}

#[test]
fn whole_copies_take_the_transfer_queues_only_beside_other_work() {
    with_transfer_queues(|device| {
        let kernel = Kernel::new(device, REVERSE).unwrap();
        check(&kernel, true, 0);
        assert_eq!(device.transfer_counts(), [0, 0]);
        let other = Buffer::zeroed(device, 4).unwrap();
        for seed in seeds(8) {
            let _unawaited = other.fill(&1_u32).and_then(|()| device.event()).unwrap();
            let (submissions, [uploads, downloads]) = (device.submission_count(), device.transfer_counts());
            check(&kernel, true, seed);
            assert_eq!(device.submission_count() - submissions, 1);
            assert!(device.transfer_counts()[0] > uploads && device.transfer_counts()[1] > downloads);
        }
    });
}

#[test]
fn each_chunk_of_a_streamed_copy_is_one_submission_to_each_queue() {
    with_transfer_queues(|device| {
        let kernel = Kernel::new(device, PAIRS).unwrap();
        seeds(8).for_each(|seed| check(&kernel, false, seed));
        let submissions = device.submission_count();
        assert!(submissions > 8 * 6, "{submissions}");
        assert_eq!(device.transfer_counts(), [submissions; 2]);
    });
}

#[test]
fn threads_keep_their_data_apart() {
    with_transfer_queues(|device| {
        let kernels = &[PAIRS, REVERSE].map(|source| Kernel::new(device, source).unwrap());
        thread::scope(|scope| {
            for thread in 0..4 {
                let kind = thread as usize % 2;
                scope.spawn(move || seeds(6).for_each(|seed| check(&kernels[kind], kind == 1, 9 * thread + seed)));
            }
        });
    });
}

#[test]
fn a_failed_or_dropped_kernel_delivers_nothing() {
    with_transfer_queues(|device| {
        let kernel = Kernel::new(device, Source { checked: true, ..Source::new(REVERSE) }).unwrap();
        let (values, mut sums) = (vec![1_u32; 50_000], vec![7_u32; 50_000]);
        let mut launch =
            |values: &[u32]| kernel.launch(50_000, &[Arg::input("values", values), Arg::in_out("sums", &mut sums)]);
        assert_refused(launch(&values[1..]), Status::KernelFault, &["values"]);
        check(&kernel, true, 3);
        let _unawaited = Buffer::zeroed(device, 4).and_then(|_| device.event()).unwrap();
        device.simulate_dropped_submission(0);
        assert_refused(launch(&values), Status::DeviceLost, &[]);
        assert!(sums.iter().all(|&sum| sum == 7));
    });
}
