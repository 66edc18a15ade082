//! The sort's kernels that only some devices or sizes reach.

use emcompute::tensor::Order;
use emcompute::{Device, DeviceOptions, Tensor};

use crate::common::{Random, assert_same, open};

/// Sorts rows that are full of repeats, and gives the number of launches.
fn check(device: &Device, rows: usize, length: usize) -> u64 {
    let keys = Vec::from_iter(Random(3).words(rows * length).into_iter().map(|word| (word & 0xf0f3) as i16));
    let mut expected = Vec::new();
    for row in keys.chunks(length) {
        let mut indices = Vec::from_iter(0..length as u32);
        indices.sort_by_key(|&at| row[at as usize]);
        expected.extend(indices);
    }
    let tensor = Tensor::from_slice(device, &[rows, length], &keys).unwrap();
    let before = device.kernel_counts().launched;
    let (values, indices) = tensor.sort_with_indices(1, Order::Ascending).unwrap();
    let launched = device.kernel_counts().launched - before;
    let sorted = Vec::from_iter(expected.iter().enumerate().map(|(at, &from)| keys[at - at % length + from as usize]));
    assert_same(&values.to_vec().unwrap(), &sorted, "values");
    assert_same(&indices.astype(emcompute::tensor::DType::U32).unwrap().to_vec().unwrap(), &expected, "indices");
    launched
}

#[test]
fn the_smallest_limits_move_keys_and_indices_apart() {
    let mut options = DeviceOptions::default();
    options.config.baseline = true;
    // Each of three digits is counted and moved twice, and then the keys are packed.
    assert_eq!(check(&open(&options), 3, 90_001), 10);
}

#[test]
fn many_tiles_have_their_tallies_scanned() {
    // Small workgroups make many tiles of few keys, and let even small subgroups rank the keys.
    let mut options = DeviceOptions::default();
    options.limits.workgroup_invocations = 32;
    // Each of four digits is counted, scanned and moved, and then the keys are packed.
    let device = open(&options);
    assert_eq!(check(&device, 2, 270_001), 13);
    assert_eq!(check(&device, 30, 9001), 13);
}
