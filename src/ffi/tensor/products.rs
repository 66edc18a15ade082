//! Products of tensors, and of matrices in the caller's memory.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::{emc_tensor, export_tensor, read_dtype, read_tensors};
use crate::ffi::convert::{bytes, flag, items, optional_items, text};
use crate::ffi::device::emc_device;
use crate::ffi::status::export;
use crate::host::slice::HostSlice;
use crate::tensor::DType;
use crate::tensor::products::host::{self, MatrixLayout};
use crate::{Result, Status, Tensor};

/// One or more matrices of one shape in the caller's memory.
#[repr(C)]
pub struct emc_matrices {
    /// The first element, at any alignment.
    pub data: *const c_void,
    pub rows: usize,
    pub columns: usize,
    /// Whether the elements of a column are neighbours, and not those of a row. To pass a
    /// transpose, set this and swap `rows` and `columns`.
    pub column_major: MaybeUninit<bool>,
    /// The elements from one row to the next, or from one column if `column_major`. Zero means
    /// that there is no gap.
    pub pitch: usize,
    /// How many matrices follow each other at that pitch. Zero means one.
    pub count: usize,
}

impl emc_matrices {
    /// # Safety
    /// `data` is NULL, or leads to the matrices for as long as the slice is used.
    unsafe fn read(&self, dtype: DType, name: &str) -> Result<(HostSlice, MatrixLayout)> {
        let Self { data, rows, columns, pitch, count, .. } = *self;
        let layout = MatrixLayout { count: count.max(1), rows, columns, column_major: flag(&self.column_major), pitch };
        let data = bytes(data, layout.bytes(dtype)?, name)?;
        // SAFETY: the pointer is not NULL, so it leads to these bytes.
        Ok((unsafe { HostSlice::new(data, false) }, layout))
    }
}

/// Multiplies matrices in the caller's memory, and returns when the products are in `result`.
///
/// `a` and `b` have the same count, or one of them has one matrix. `result` takes the products
/// in C order, has `size` bytes, and may overlap the operands. All three have the type `dtype`, and
/// may be larger than the device. A zero `device` is the default one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_matmul(
    device: emc_device,
    dtype: MaybeUninit<DType>,
    a: emc_matrices,
    b: emc_matrices,
    result: *mut c_void,
    size: usize,
) -> Status {
    // SAFETY: the caller lends the matrices and `size` writable bytes for the call.
    export(|| unsafe {
        let dtype = read_dtype(&dtype)?;
        let operands = [a.read(dtype, "`a.data`")?, b.read(dtype, "`b.data`")?];
        host::multiply(&device.or_default()?, dtype, operands, HostSlice::new(bytes(result, size, "`result`")?, true))
    })
}

/// The matrix product over the last two axes, as NumPy's `@`.
///
/// The other axes broadcast, and an operand with one axis is a vector. The elementwise steps
/// after the product are fused into it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_matmul(a: emc_tensor, b: emc_tensor, result: *mut emc_tensor) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || a.get()?.matmul(&b.get()?)) }
}

/// The dot products of the vectors along an axis, with those of `a` conjugated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_vecdot(
    a: emc_tensor,
    b: emc_tensor,
    axis: isize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || a.get()?.vecdot(&b.get()?, axis)) }
}

/// The sum of products over `count` pairs of axes. The result has the other axes of `a`, and then of `b`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_tensordot(
    a: emc_tensor,
    b: emc_tensor,
    a_axes: *const isize,
    b_axes: *const isize,
    count: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `count` axes twice, and a writable handle.
    unsafe {
        export_tensor(result, || {
            a.get()?.tensordot(&b.get()?, items(a_axes, count, "a_axes")?, items(b_axes, count, "b_axes")?)
        })
    }
}

/// A sum of products in Einstein's notation, as NumPy's: `"ij,jk->ik"` is a matrix product.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_einsum(
    subscripts: *const c_char,
    tensors: *const emc_tensor,
    count: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a string, `count` handles and a writable handle.
    unsafe {
        export_tensor(result, || {
            Tensor::einsum(&text(subscripts, "subscripts")?, &Vec::from_iter(&read_tensors(tensors, count)?))
        })
    }
}

/// The norm over `count` axes, or over all if `axes` is NULL.
///
/// Order 2 is the Euclidean one, an infinity gives the greatest or the least magnitude, and 0
/// counts the elements that are not zero. With `keep_dims` the axes stay, with one element each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_norm(
    tensor: emc_tensor,
    order: f64,
    axes: *const isize,
    count: usize,
    keep_dims: MaybeUninit<bool>,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes NULL or `count` axes, and a writable handle.
    unsafe {
        export_tensor(result, || {
            let axes = optional_items(axes, count, "axes")?;
            tensor.get()?.norm(order, axes, flag(&keep_dims))
        })
    }
}
