//! Launches as on an integrated GPU, where kernels work in mapped memory.

use emcompute::{Arg, Backend, Device, Kernel, Source, Status};

use crate::common::{Random, assert_refused, assert_same, executors};

/// More than one submission's staging memory holds.
const LARGE: usize = (5 << 20) + 3;

pub fn each_unified_device(mut test: impl FnMut(&Device)) {
    for options in executors() {
        let device = Device::open_adjusted(&options, |has, _| has.has_unified_memory = true).unwrap();
        if device.info().backend != Backend::OpenGl {
            println!("on {}, {options:?}", device.info());
            test(&device);
        }
    }
}

const GATHER: &str = "var<storage, read> values: array<u32>;
    var<storage, read_write> picks: array<u32>;
    var<storage, read_write> evens: array<u32>;
    @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {
        let last = arrayLength(&picks) - 1u;
        picks[last - id.x] = values[picks[last - id.x]];
        if id.x % 2u == 0u { evens[last - id.x] = id.x; }
    }";

#[test]
fn a_gather_takes_one_submission_and_no_copy_on_the_device() {
    each_unified_device(|device| {
        let (kernel, mut random) = (Kernel::new(device, GATHER).unwrap(), Random(19));
        // The second of each size gets the memory that the first left its results in.
        for len in [50_001, 50_001, LARGE, LARGE] {
            let (values, mut evens) = (random.words(len), vec![7_u32; len]);
            let mut picks: Vec<u32> = (0..len).map(|_| random.below(len) as u32).collect();
            let expected: Vec<u32> = picks.iter().map(|&pick| values[pick as usize]).collect();
            let before = device.submission_count();
            let arguments =
                [Arg::input("values", &values), Arg::in_out("picks", &mut picks), Arg::output("evens", &mut evens)];
            kernel.launch(len, &arguments).unwrap();
            assert_same(&picks, &expected, len);
            assert_same(&evens, &Vec::from_iter((0..len as u32).rev().map(|id| id * (1 - id % 2))), len);
            assert_eq!(device.submission_count() - before, 1);
            // The data is in staging memory or in the launch's own, and never in both.
            let held = device.memory_use().unwrap();
            assert!(if len == LARGE { held.staging_bytes < 4 << 20 } else { held.device_bytes == 0 }, "{held:?}");
        }
    });
}

#[test]
fn a_kernel_that_fails_in_mapped_memory_changes_nothing() {
    each_unified_device(|device| {
        let kernel = Kernel::new(device, Source { checked: true, ..Source::new(GATHER) }).unwrap();
        for len in [50_001, LARGE] {
            let (mut picks, mut evens) = (vec![1_u32; len], vec![7_u32; len]);
            let arguments =
                [Arg::input("values", &[5_u32]), Arg::in_out("picks", &mut picks), Arg::output("evens", &mut evens)];
            assert_refused(kernel.launch(len, &arguments), Status::KernelFault, &["values"]);
            assert!(picks.iter().all(|&pick| pick == 1) && evens.iter().all(|&even| even == 7));
        }
    });
}
