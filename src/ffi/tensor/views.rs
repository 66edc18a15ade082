//! Views, which share a tensor's memory.

use std::mem::MaybeUninit;

use super::{emc_tensor, export_tensor, read_dtype};
use crate::Status;
use crate::ffi::convert::{items, store};
use crate::ffi::status::export;
use crate::tensor::DType;

/// Makes a view whose axis `i` is the tensor's axis `axes[i]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_permute(
    tensor: emc_tensor,
    axes: *const isize,
    count: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `count` axes and a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.permute(items(axes, count, "axes")?)) }
}

/// Makes a view with one axis moved, and the others in their order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_move_axis(
    tensor: emc_tensor,
    source: isize,
    destination: isize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.move_axis(source, destination)) }
}

/// Gives the elements another shape, in which one size may be -1 for what is left.
///
/// The result is a view where the strides allow that, and otherwise a copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_reshape(
    tensor: emc_tensor,
    shape: *const isize,
    ndim: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `ndim` sizes and a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.reshape(items(shape, ndim, "shape")?)) }
}

/// Like emc_tensor_reshape(), but gives a zero handle in place of a copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_reshape_view(
    tensor: emc_tensor,
    shape: *const isize,
    ndim: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `ndim` sizes and a writable handle.
    export(|| unsafe {
        store(result, "result", || {
            let view = tensor.get()?.reshape_view(items(shape, ndim, "shape")?)?;
            Ok(view.map_or(emc_tensor { id: 0 }, emc_tensor::new))
        })
    })
}

/// Makes a view that repeats the tensor along new first axes, and along those of size 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_broadcast_to(
    tensor: emc_tensor,
    shape: *const usize,
    ndim: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `ndim` sizes and a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.broadcast_to(items(shape, ndim, "shape")?)) }
}

/// Makes a view of the elements whose index along `axis2` is that along `axis1` plus `offset`.
///
/// A new last axis takes the place of those two.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_diagonal(
    tensor: emc_tensor,
    offset: isize,
    axis1: isize,
    axis2: isize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.diagonal(offset, axis1, axis2)) }
}

/// Makes a view of every run of `length` elements along an axis. A new last axis goes along each run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_windows(
    tensor: emc_tensor,
    axis: isize,
    length: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.windows(axis, length)) }
}

/// Makes a view of the same bytes as another type. The last axis grows or shrinks to match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_view(
    tensor: emc_tensor,
    dtype: MaybeUninit<DType>,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.view(read_dtype(&dtype)?)) }
}

/// Makes a view of the real parts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_real(tensor: emc_tensor, result: *mut emc_tensor) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.real()) }
}

/// Makes a view of the imaginary parts, or zeros if the tensor is not complex.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_imag(tensor: emc_tensor, result: *mut emc_tensor) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.imag()) }
}
