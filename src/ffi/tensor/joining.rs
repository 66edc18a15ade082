//! Tensors that are put together from others.

use std::mem::MaybeUninit;

use super::operand::{OwnedOperand, emc_number, emc_operand, one};
use super::{emc_tensor, export_tensor, read_tensors};
use crate::error::error;
use crate::ffi::convert::{items, read_enum};
use crate::tensor::{Number, Padding};
use crate::{Status, Tensor};

/// What emc_tensor_pad() puts beyond the ends of `a b c`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum emc_padding {
    /// A number.
    Constant = 0,
    /// `a a | a b c | c c`
    Edge = 1,
    /// `b c | a b c | a b`
    Wrap = 2,
    /// `c b | a b c | b a`
    Reflect = 3,
    /// `b a | a b c | c b`
    Symmetric = 4,
}

/// Joins tensors along an axis that they have. Their other axes are equal, and their types are promoted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_concatenate(
    tensors: *const emc_tensor,
    count: usize,
    axis: isize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `count` handles and a writable one.
    unsafe { export_tensor(result, || Tensor::concatenate(&Vec::from_iter(&read_tensors(tensors, count)?), axis)) }
}

/// Joins tensors of one shape along a new axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_stack(
    tensors: *const emc_tensor,
    count: usize,
    axis: isize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `count` handles and a writable one.
    unsafe { export_tensor(result, || Tensor::stack(&Vec::from_iter(&read_tensors(tensors, count)?), axis)) }
}

/// Moves the elements along `axes[i]` by `shifts[i]`. Those that pass one end come back at the other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_roll(
    tensor: emc_tensor,
    axes: *const isize,
    shifts: *const isize,
    count: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `count` axes, as many shifts and a writable handle.
    unsafe {
        export_tensor(result, || {
            let pairs = items(axes, count, "axes")?.iter().zip(items(shifts, count, "shifts")?);
            tensor.get()?.roll(&Vec::from_iter(pairs.map(|(&axis, &shift)| (axis, shift))))
        })
    }
}

/// Adds `widths[2 * i]` elements before axis `i`, and `widths[2 * i + 1]` after it.
///
/// `constant` is read only for EMC_PADDING_CONSTANT, and NULL means zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_pad(
    tensor: emc_tensor,
    widths: *const usize,
    ndim: usize,
    padding: MaybeUninit<emc_padding>,
    constant: *const emc_number,
    result: *mut emc_tensor,
) -> Status {
    use emc_padding::{Constant, Edge, Reflect, Symmetric, Wrap};
    // SAFETY: the caller passes `ndim` pairs of widths, a readable number or NULL, and a writable handle.
    unsafe {
        export_tensor(result, || {
            let padding = match read_enum(&padding, [Constant, Edge, Wrap, Reflect, Symmetric], "`padding`")? {
                Constant if constant.is_null() => Padding::Constant(Number::Int(0)),
                Constant => Padding::Constant(one(constant, "constant")?.read()?),
                Edge => Padding::Edge,
                Wrap => Padding::Wrap,
                Reflect => Padding::Reflect,
                Symmetric => Padding::Symmetric,
            };
            tensor.get()?.pad(items(widths.cast(), ndim, "widths")?, padding)
        })
    }
}

/// Lays `counts[i]` copies side by side along each axis. The shape and the counts are lined up at their ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_tile(
    tensor: emc_tensor,
    counts: *const usize,
    ndim: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `ndim` counts and a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.tile(items(counts, ndim, "counts")?)) }
}

/// Repeats each element along an axis. `counts` is an integer, or a tensor with one for each element.
///
/// With a tensor the call waits for the device, as the result's shape depends on it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_repeat(
    tensor: emc_tensor,
    counts: *const emc_operand,
    axis: isize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a readable operand and a writable handle.
    unsafe {
        export_tensor(result, || match one(counts, "counts")?.read()? {
            OwnedOperand::Tensor(counts) => tensor.get()?.repeat_each(&counts, axis),
            OwnedOperand::Number(Number::Int(count @ 0..)) => {
                tensor.get()?.repeat(count.try_into().unwrap_or(usize::MAX), axis)
            }
            OwnedOperand::Number(other) => {
                Err(error!(InvalidArgument, "a count of repeats must be an integer that is not negative, not {other}"))
            }
        })
    }
}
