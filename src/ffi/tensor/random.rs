//! Random tensors.

use std::mem::MaybeUninit;

use super::operand::{emc_operand, one};
use super::{emc_tensor, export_tensor, read_dtype};
use crate::ffi::convert::{flag, items, read_enum};
use crate::ffi::device::emc_device;
use crate::tensor::{DType, Distribution, RandomKey};
use crate::{Status, Tensor};

/// Makes a tensor of random floats. An element depends only on `key` and on its place in C order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_random(
    device: emc_device,
    dtype: MaybeUninit<DType>,
    shape: *const usize,
    ndim: usize,
    distribution: MaybeUninit<Distribution>,
    key: RandomKey,
    result: *mut emc_tensor,
) -> Status {
    use Distribution::{Exponential, Normal, Uniform};
    // SAFETY: the caller passes `ndim` sizes and a writable handle.
    unsafe {
        export_tensor(result, || {
            let distribution = read_enum(&distribution, [Uniform, Normal, Exponential], "`distribution`")?;
            Tensor::random(&device.or_default()?, read_dtype(&dtype)?, items(shape, ndim, "shape")?, distribution, key)
        })
    }
}

/// Makes a tensor of random integers from `low` up to `high`, which is included if `endpoint` is set.
///
/// A bound that is a tensor is broadcast to the shape, and the call then waits to check it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_random_integers(
    device: emc_device,
    dtype: MaybeUninit<DType>,
    shape: *const usize,
    ndim: usize,
    low: *const emc_operand,
    high: *const emc_operand,
    endpoint: MaybeUninit<bool>,
    key: RandomKey,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `ndim` sizes, readable operands and a writable handle.
    unsafe {
        export_tensor(result, || {
            let (shape, low, high) =
                (items(shape, ndim, "shape")?, one(low, "low")?.read()?, one(high, "high")?.read()?);
            let (bounds, endpoint) = ([low.borrow(), high.borrow()], flag(&endpoint));
            Tensor::random_integers(&device.or_default()?, read_dtype(&dtype)?, shape, bounds, endpoint, key)
        })
    }
}

/// Makes a tensor of the first `count` of the numbers under `population` in a random order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_random_permutation(
    device: emc_device,
    dtype: MaybeUninit<DType>,
    population: usize,
    count: usize,
    key: RandomKey,
    result: *mut emc_tensor,
) -> Status {
    let make = || Tensor::random_permutation(&device.or_default()?, read_dtype(&dtype)?, population, count, key);
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, make) }
}
