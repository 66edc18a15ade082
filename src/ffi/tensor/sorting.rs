//! Sorts, and what is found by sorting.

use std::mem::MaybeUninit;

use super::{emc_tensor, export_tensor};
use crate::error::ensure;
use crate::ffi::convert::flag;
use crate::ffi::status::export;
use crate::tensor::{Order, Side, UniqueOptions};
use crate::{Result, Status, Tensor};

fn order(descending: MaybeUninit<bool>) -> Order {
    if flag(&descending) { Order::Descending } else { Order::Ascending }
}

/// The whole of an export that makes a tensor for each output that is not NULL. After a failure they are all zero.
///
/// # Safety
/// Each pointer is NULL or writable.
unsafe fn export_tensors<const N: usize>(
    outputs: [*mut emc_tensor; N],
    make: impl FnOnce([bool; N]) -> Result<[Option<Tensor>; N]>,
) -> Status {
    let store = |tensors: [Option<Tensor>; N]| {
        for (output, tensor) in outputs.into_iter().zip(tensors).filter(|(output, _)| !output.is_null()) {
            // SAFETY: the pointer is not NULL, so it is writable.
            unsafe { output.write_unaligned(tensor.map_or(emc_tensor { id: 0 }, emc_tensor::new)) };
        }
    };
    export(|| {
        store([const { None }; N]);
        let wanted = outputs.map(|output| !output.is_null());
        ensure!(wanted.contains(&true), InvalidArgument, "every output is NULL");
        make(wanted).map(store)
    })
}

/// Sorts along an axis. Equal elements keep their order, and NaN comes last, in either direction.
///
/// It makes the sorted elements, and the indices along the axis that they came from. Either output
/// may be NULL. Indices are `int64_t` on a device that has it, and otherwise `int32_t`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_sort(
    tensor: emc_tensor,
    axis: isize,
    descending: MaybeUninit<bool>,
    values: *mut emc_tensor,
    indices: *mut emc_tensor,
) -> Status {
    let make = |wanted: [bool; 2]| {
        let (tensor, order) = (tensor.get()?, order(descending));
        Ok(match wanted {
            [_, false] => [Some(tensor.sort(axis, order)?), None],
            [false, _] => [None, Some(tensor.argsort(axis, order)?)],
            _ => <[_; 2]>::from(tensor.sort_with_indices(axis, order)?).map(Some),
        })
    };
    // SAFETY: the caller passes writable handles or NULL.
    unsafe { export_tensors([values, indices], make) }
}

/// Makes the first `k` along the axis of what emc_tensor_sort() makes, and is far quicker if they are few.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_top_k(
    tensor: emc_tensor,
    k: usize,
    axis: isize,
    descending: MaybeUninit<bool>,
    values: *mut emc_tensor,
    indices: *mut emc_tensor,
) -> Status {
    let make = |_| Ok(<[_; 2]>::from(tensor.get()?.top_k(k, axis, order(descending))?).map(Some));
    // SAFETY: the caller passes writable handles or NULL.
    unsafe { export_tensors([values, indices], make) }
}

/// Finds the different values among all the elements, and waits for the device.
///
/// It makes those values in ascending order, the C-order index at which each first occurs, the
/// index among them of each element, and how often each occurs. Pass NULL for what you do not
/// need. Without `merge_nans`, each NaN is a value of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_unique(
    tensor: emc_tensor,
    merge_nans: MaybeUninit<bool>,
    values: *mut emc_tensor,
    indices: *mut emc_tensor,
    inverse: *mut emc_tensor,
    counts: *mut emc_tensor,
) -> Status {
    let make = |[_, indices, inverse, counts]: [bool; 4]| {
        let found = tensor.get()?.unique(&UniqueOptions { merge_nans: flag(&merge_nans), indices, inverse, counts })?;
        Ok([Some(found.values), found.indices, found.inverse, found.counts])
    };
    // SAFETY: the caller passes writable handles or NULL.
    unsafe { export_tensors([values, indices, inverse, counts], make) }
}

/// Finds where each of `values` would go in `sorted`, which has one axis and is in ascending order.
///
/// That is before any equal elements, or with `right` after them. `sorter` is a zero handle, or
/// holds the indices that put `sorted` in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_searchsorted(
    sorted: emc_tensor,
    values: emc_tensor,
    right: MaybeUninit<bool>,
    sorter: emc_tensor,
    result: *mut emc_tensor,
) -> Status {
    let make = || {
        let sorter = sorter.optional()?;
        sorted.get()?.searchsorted(&values.get()?, if flag(&right) { Side::Right } else { Side::Left }, sorter.as_ref())
    };
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, make) }
}
