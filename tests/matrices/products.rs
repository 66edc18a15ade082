//! Products of `f16` tensors use cooperative matrices on a device that has them.

use emcompute::tensor::DType::{F16, F32};
use emcompute::tensor::Op;
use emcompute::{Device, Scalar, Tensor};

use crate::common::{self, assert_same};
use crate::product_cases::Order::{Columns, Rows, Scattered};
use crate::product_cases::{Case, methods_of};

/// Runs a test on each device that has them for `f16`.
fn each_device<const UNITS: u32>(test: impl Fn(&Device)) {
    for (device, options) in common::devices().iter().zip(common::executors()).filter(|(_, options)| !options.portable)
    {
        if device.info().matrix_shapes.iter().any(|shape| (shape.input, shape.result) == (Scalar::F16, Scalar::F32)) {
            test(&Device::open_adjusted(&options, |has, _| has.compute_units = UNITS).unwrap());
        }
    }
}

/// Which tile suits a small product depends on the size of the device's matrices, so the method is asserted only for
/// a software device with those of 8 by 8.
#[track_caller]
fn check(case: Case, device: &Device, method: &[&str]) {
    let info = device.info();
    let is_known = info.software && info.matrix_shapes.iter().all(|shape| shape.m == 8);
    case.check_by(device, if is_known { method } else { &[] });
}

#[test]
fn every_order_of_f16_operands_gives_the_cpus_product() {
    each_device::<1>(|device| check(Case::new(F16, [128, 72, 128], [Rows, Rows]), device, &["cooperative 64x"]));
    each_device::<64>(|device| {
        check(Case::new(F16, [61, 45, 67], [Columns, Columns]), device, &["cooperative"]);
        let broadcast = Case { batches: [[2, 1], [1, 3]], ..Case::new(F16, [20, 97, 30], [Scattered, Rows]) };
        check(broadcast, device, &["cooperative"]);
        check(Case::new(F16, [16, 16_400, 24], [Rows, Columns]), device, &["cooperative", "; "]);
    });
}

#[test]
fn the_sums_are_f32_and_later_steps_fuse_into_the_kernel() {
    each_device::<1>(|device| {
        // A sum in f16 would stall at 2048.
        let ones = Tensor::from_slice(device, &[32, 4096], &[half::f16::ONE; 32 * 4096]).unwrap();
        let product = ones.matmul(&ones.permute(&[1, 0]).unwrap()).unwrap().astype(F32).unwrap();
        let shifted = Tensor::apply(Op::Add, &[(&product).into(), 0.5.into()]).unwrap();
        drop(product);
        let before = device.kernel_counts().launched;
        let methods = methods_of(|| assert_same(&shifted.to_vec::<f32>().unwrap(), &[4096.5; 1024], "sums"));
        assert!(methods[0].contains("cooperative"), "{methods:?}");
        assert_eq!(device.kernel_counts().launched - before, methods.len() as u64);
    });
}
