//! Elementwise operations, assignments and reductions.

use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use super::operand::{emc_operand, one, with_operands};
use super::{emc_tensor, export_tensor, optional_dtype, read_dtype};
use crate::error::error;
use crate::ffi::convert::{c_string, flag, items, raw_enum, read_enum, store};
use crate::ffi::device::emc_device;
use crate::ffi::growth::{Growable, descriptor};
use crate::ffi::status::export;
use crate::kernels::operations;
use crate::tensor::{DType, Op, Operand, ReduceOptions, Reduction};
use crate::{Result, Status, Tensor};

/// The options of a reduction.
#[repr(C)]
pub struct emc_reduce_desc {
    pub struct_size: usize,
    /// The axes to reduce, or NULL for all.
    pub axes: *const isize,
    pub axis_count: usize,
    /// Keep those axes, with a size of 1.
    pub keep_dims: MaybeUninit<bool>,
    /// The type to compute in and to give, or zero for NumPy's choice.
    pub dtype: MaybeUninit<DType>,
    /// What a variance takes from the count before it divides: 1 for that of a sample.
    pub correction: f64,
}

impl Growable for emc_reduce_desc {}

pub(super) fn read_op(op: &MaybeUninit<Op>) -> Result<Op> {
    let given = raw_enum(op);
    let found = Op::ALL.iter().find(|&&op| op as i32 == given);
    found.copied().ok_or_else(|| error!(InvalidArgument, "`op` is {given}, which is no value of its enum"))
}

/// Gives an operation's name, such as "floor_divide". The text lasts for ever.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_op_get_name(op: MaybeUninit<Op>, name: *mut *const c_char) -> Status {
    static NAMES: LazyLock<HashMap<Op, CString>> =
        LazyLock::new(|| Op::ALL.iter().map(|&op| (op, c_string(op.name()))).collect());
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(name, "name", || Ok(NAMES[&read_op(&op)?].as_ptr())) })
}

/// Applies an operation to each element of the operands, which are broadcast to one shape.
///
/// At least one of them must be a tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_apply(
    op: MaybeUninit<Op>,
    operands: *const emc_operand,
    count: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `count` operands and a writable handle.
    unsafe {
        export_tensor(result, || with_operands(operands, count, |operands| Tensor::apply(read_op(&op)?, operands)))
    }
}

/// Makes a copy with the elements converted to another type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_astype(
    tensor: emc_tensor,
    dtype: MaybeUninit<DType>,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.astype(read_dtype(&dtype)?)) }
}

/// Makes a copy, in C order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_copy(tensor: emc_tensor, result: *mut emc_tensor) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.copy()) }
}

/// Overwrites a tensor's elements with `value`, which is broadcast and converted.
///
/// Where the two overlap, the old elements are read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_assign(tensor: emc_tensor, value: *const emc_operand) -> Status {
    // SAFETY: the caller passes a readable operand.
    export(|| tensor.get()?.assign(unsafe { one(value, "value") }?.read()?.borrow()))
}

/// Like emc_tensor_apply(), but overwrites `tensor` with the result, as `+=` does.
///
/// The result is converted, unless that would lower its kind, as from floats to integers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_assign_result(
    tensor: emc_tensor,
    op: MaybeUninit<Op>,
    operands: *const emc_operand,
    count: usize,
) -> Status {
    // SAFETY: the caller passes `count` operands.
    export(|| unsafe {
        with_operands(operands, count, |operands| tensor.get()?.assign_result(read_op(&op)?, operands))
    })
}

/// Reduces a tensor along some axes. `desc` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_reduce(
    tensor: emc_tensor,
    reduction: MaybeUninit<Reduction>,
    desc: *const emc_reduce_desc,
    result: *mut emc_tensor,
) -> Status {
    use Reduction::{All, Any, ArgMax, ArgMin, Max, Mean, Min, Product, Sum, Var};
    // SAFETY: the caller passes a readable descriptor and axes, and a writable handle.
    unsafe {
        export_tensor(result, || {
            let all = [Sum, Product, Min, Max, Mean, Var, Any, All, ArgMin, ArgMax];
            let mut options = ReduceOptions::default();
            if !desc.is_null() {
                let desc = descriptor(desc, "desc")?;
                let has_axes = !desc.axes.is_null() || desc.axis_count > 0;
                options.axes = has_axes.then(|| items(desc.axes, desc.axis_count, "axes")).transpose()?;
                options.keep_dims = flag(&desc.keep_dims);
                options.dtype = optional_dtype(&desc.dtype)?;
                options.correction = desc.correction;
            }
            tensor.get()?.reduce(read_enum(&reduction, all, "`reduction`")?, &options)
        })
    }
}

/// Gives the type in which a device combines some operands.
///
/// For a number alone, that is the device's default for its kind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_get_result_type(
    device: emc_device,
    operands: *const emc_operand,
    count: usize,
    dtype: *mut DType,
) -> Status {
    let find = |operands: &[Operand<'_>]| {
        operations::result_type(
            &Vec::from_iter(operands.iter().map(Operand::typed)),
            device.or_default()?.info().features,
        )
    };
    // SAFETY: the caller passes `count` operands and a writable pointer.
    export(|| unsafe { store(dtype, "dtype", || with_operands(operands, count, find)) })
}
