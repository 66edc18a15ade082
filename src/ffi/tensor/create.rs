//! New tensors.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::operand::{emc_number, one};
use super::{emc_tensor, export_tensor, read_dtype};
use crate::ffi::buffer::emc_buffer;
use crate::ffi::convert::{bytes, items, optional_items};
use crate::ffi::device::emc_device;
use crate::tensor::DType;
use crate::{Status, Tensor};

/// Makes a tensor that holds a copy of the `size` bytes of `data`, which are its elements in C order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_create(
    device: emc_device,
    dtype: MaybeUninit<DType>,
    shape: *const usize,
    ndim: usize,
    data: *const c_void,
    size: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `ndim` sizes, `size` readable bytes and a writable handle.
    unsafe {
        export_tensor(result, || {
            let (shape, data) = (items(shape, ndim, "shape")?, &*bytes(data, size, "`data`")?);
            Tensor::from_bytes(&device.or_default()?, read_dtype(&dtype)?, shape, data)
        })
    }
}

/// Makes a tensor that shares a buffer's memory, such as one member of each of its structs.
///
/// Its first element is `offset` bytes into the buffer. `byte_strides` has the step along each
/// axis, or is NULL for C order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_from_buffer(
    buffer: emc_buffer,
    dtype: MaybeUninit<DType>,
    shape: *const usize,
    ndim: usize,
    byte_strides: *const isize,
    offset: u64,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `ndim` sizes, as many strides or NULL, and a writable handle.
    unsafe {
        export_tensor(result, || {
            let strides = optional_items(byte_strides, ndim, "byte_strides")?;
            Tensor::from_buffer(&buffer.get()?, read_dtype(&dtype)?, items(shape, ndim, "shape")?, strides, offset)
        })
    }
}

/// Makes a tensor whose elements are all `value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_full(
    device: emc_device,
    dtype: MaybeUninit<DType>,
    shape: *const usize,
    ndim: usize,
    value: *const emc_number,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `ndim` sizes, a readable number and a writable handle.
    unsafe {
        export_tensor(result, || {
            let (shape, value) = (items(shape, ndim, "shape")?, one(value, "value")?.read()?);
            Tensor::full(&device.or_default()?, read_dtype(&dtype)?, shape, value)
        })
    }
}

/// Makes a tensor of the `count` numbers `start`, `start + step`, `start + 2 * step` and so on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_arange(
    device: emc_device,
    dtype: MaybeUninit<DType>,
    count: usize,
    start: *const emc_number,
    step: *const emc_number,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes readable numbers and a writable handle.
    unsafe {
        export_tensor(result, || {
            let (start, step) = (one(start, "start")?.read()?, one(step, "step")?.read()?);
            Tensor::arange(&device.or_default()?, read_dtype(&dtype)?, count, start, step)
        })
    }
}
