//! Scans along an axis, and the indices of elements that are not zero.

use emcompute::tensor::{DType, Op, ScanOptions};
use emcompute::{Device, Status, Tensor};

use crate::common::{Random, assert_refused, assert_same, devices, each_device, each_own_device, seeds};
use crate::{binary, upload};

fn check_sum(device: &Device, seed: u64, [outer, length, inner]: [usize; 3]) {
    let (x, mut expected) = upload(device, &[outer, length, inner], seed);
    for at in (0..expected.len()).filter(|at| at / inner % length > 0) {
        expected[at] += expected[at - inner];
    }
    let found = x.scan(Op::Add, 1, &ScanOptions::default()).unwrap().to_vec().unwrap();
    assert_same(&found, &expected, format_args!("{outer} x {length} x {inner}"));
}

fn check_nonzero(device: &Device, count: usize) {
    let (x, data) = upload(device, &[count], 1);
    let expected = Vec::from_iter((0..count as u32).filter(|&at| data[at as usize] > 5.0));
    assert_same(&binary(Op::Greater, &x, 5).flat_nonzero().unwrap().to_vec().unwrap(), &expected, count);
    assert_eq!(binary(Op::Greater, &x, 99).flat_nonzero().unwrap().shape(), [0]);
}

#[test]
fn rows_and_columns_are_scanned_on_every_executor() {
    each_device(|device| {
        [[700, 5, 1], [1, 30_001, 1], [2, 2500, 35]].into_iter().for_each(|shape| check_sum(device, 0, shape));
        [0, 1, 5000].into_iter().for_each(|count| check_nonzero(device, count));
    });
}

#[test]
fn small_workgroups_make_a_tree_of_many_levels() {
    let mut is_first = true;
    each_own_device(
        |options| options.limits.workgroup_invocations = 4,
        |device| {
            if !std::mem::take(&mut is_first) {
                return;
            }
            for seed in seeds(40) {
                let mut random = Random(seed);
                let longest = random.pick(&[3, 70, 9000]);
                check_sum(
                    device,
                    seed,
                    [1 + random.below(9), 1 + random.below(longest), random.pick(&[1, 1, 2, 3, 9])],
                );
            }
            check_nonzero(device, 70_001);
        },
    );
}

#[test]
fn a_minimum_starts_from_the_highest_value() {
    let x = Tensor::from_slice(&devices()[0], &[3], &[5_i8, -7, 2]).unwrap();
    let options = ScanOptions { include_initial: true, ..ScanOptions::default() };
    assert_eq!(x.scan(Op::Minimum, -1, &options).unwrap().to_vec::<i8>().unwrap(), [127, 5, -7, -7]);
    assert_refused(x.scan(Op::BitwiseOr, 0, &options), Status::InvalidArgument, &["bitwise_or", "initial"]);
    assert_refused(x.scan(Op::Subtract, 0, &options), Status::InvalidArgument, &["subtract", "add"]);
    let huge = Tensor::full(x.device(), DType::F32, &[1 << 16, 1 << 16], 1).unwrap();
    assert_refused(huge.scan(Op::Add, 0, &options), Status::Unsupported, &["limit"]);
}
