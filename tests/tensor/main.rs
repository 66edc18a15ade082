//! Tensors, against a reference on the CPU.

#[path = "../common/mod.rs"]
mod common;
mod fft;
mod fusion;
mod indexing;
mod memory;
mod model;
#[path = "../common/products.rs"]
mod product_cases;
mod products;
mod scans;
mod sharing;
mod sorting;
mod writes;

use emcompute::tensor::{Op, Operand, ReduceOptions, Reduction};
use emcompute::{Device, DeviceOptions, Tensor};

/// A device of its own, whose counts of kernels no other test changes.
fn own_device() -> Device {
    common::open(&DeviceOptions::default())
}

fn binary<'a>(op: Op, a: impl Into<Operand<'a>>, b: impl Into<Operand<'a>>) -> Tensor {
    Tensor::apply(op, &[a.into(), b.into()]).unwrap()
}

fn unary(op: Op, a: &Tensor) -> Tensor {
    Tensor::apply(op, &[a.into()]).unwrap()
}

/// The axes stay, with one element each.
fn reduced(tensor: &Tensor, reduction: Reduction, axes: &[isize]) -> Tensor {
    tensor.reduce(reduction, &ReduceOptions { axes: Some(axes), keep_dims: true, ..Default::default() }).unwrap()
}

/// Small whole numbers, whose sums are exact in any order.
fn numbers(seed: u64, count: usize) -> Vec<f32> {
    common::Random(seed).words(count).into_iter().map(|word| (word % 17) as f32 - 8.0).collect()
}

fn upload(device: &Device, shape: &[usize], seed: u64) -> (Tensor, Vec<f32>) {
    let data = numbers(seed, shape.iter().product());
    (Tensor::from_slice(device, shape, &data).unwrap(), data)
}

#[track_caller]
fn assert_close(found: &[f32], expected: impl IntoIterator<Item = f64>, tolerance: f64) {
    let expected = Vec::from_iter(expected);
    assert_eq!(found.len(), expected.len());
    for (at, (&found, expected)) in found.iter().zip(expected).enumerate() {
        let is_close = (f64::from(found) - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(is_close, "element {at} is {found}, not {expected}");
    }
}
