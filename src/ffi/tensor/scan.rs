//! Scans along an axis.

use std::mem::MaybeUninit;

use super::compute::read_op;
use super::{emc_tensor, export_tensor, optional_dtype};
use crate::Status;
use crate::ffi::convert::flag;
use crate::ffi::growth::{Growable, descriptor};
use crate::tensor::{DType, Op, ScanOptions};

/// How to scan a tensor.
#[repr(C)]
pub struct emc_scan_desc {
    pub struct_size: usize,
    /// If not zero, the elements are converted to this first. Otherwise a sum or a product of bools
    /// or integers has the device's widest integer type.
    pub dtype: MaybeUninit<DType>,
    /// The axis gains a first element: 0 for a sum, 1 for a product, and the type's highest or
    /// lowest value for a minimum or a maximum.
    pub include_initial: MaybeUninit<bool>,
}

impl Growable for emc_scan_desc {}

/// Gives each element's combination with all before it along an axis. `desc` may be NULL.
///
/// `op` is associative, such as EMC_OP_ADD, EMC_OP_MULTIPLY, EMC_OP_MINIMUM or EMC_OP_MAXIMUM.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_scan(
    tensor: emc_tensor,
    op: MaybeUninit<Op>,
    axis: isize,
    desc: *const emc_scan_desc,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes NULL or a readable descriptor, and a writable handle.
    unsafe {
        export_tensor(result, || {
            let mut options = ScanOptions::default();
            if !desc.is_null() {
                let desc = descriptor(desc, "desc")?;
                options =
                    ScanOptions { dtype: optional_dtype(&desc.dtype)?, include_initial: flag(&desc.include_initial) };
            }
            tensor.get()?.scan(read_op(&op)?, axis, &options)
        })
    }
}

/// Gives the uint32 indices, in C order, of the elements that are not zero. It waits for their number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_flat_nonzero(tensor: emc_tensor, result: *mut emc_tensor) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.flat_nonzero()) }
}
