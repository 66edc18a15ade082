//! Tensors: the handle, and what the exports of this folder share.

mod compute;
mod counting;
mod create;
mod index;
mod joining;
mod operand;
mod products;
mod random;
mod scan;
mod signal;
mod sorting;
mod views;

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::buffer::emc_buffer;
use super::convert::{bytes, items, raw_enum, read_enum, store};
use super::growth::{Growable, describe};
use super::handles::handle;
use super::status::export;
use crate::host::slice::HostSlice;
use crate::tensor::{self, DType};
use crate::{Result, Status, Tensor};

/// A typed, strided view of memory on a device, or an expression that will fill some.
///
/// Results are NumPy's. A call that makes a tensor returns at once, and its work runs, fused with
/// later steps, when the values are needed. Destroy a step's handle once you are done with it, so
/// that its values need not be stored. A negative axis counts from the end.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_tensor {
    pub id: u64,
}

handle!(emc_tensor, Tensor, "tensor");

impl emc_tensor {
    /// A zero handle stands for none.
    fn optional(self) -> Result<Option<Tensor>> {
        (self.id != 0).then(|| self.get()).transpose()
    }
}

/// A description of a tensor.
#[repr(C)]
pub struct emc_tensor_info {
    pub struct_size: usize,
    pub dtype: DType,
    /// Whether its elements follow each other in C order.
    pub contiguous: bool,
    /// The number of elements.
    pub size: usize,
    /// The number of axes, which is at most 32.
    pub ndim: usize,
    pub shape: [usize; 32],
    /// The steps along the axes, in elements.
    pub strides: [isize; 32],
}

impl Growable for emc_tensor_info {}

pub(super) fn read_dtype(dtype: &MaybeUninit<DType>) -> Result<DType> {
    read_enum(dtype, DType::ALL, "`dtype`")
}

/// Zero is no type.
pub(super) fn optional_dtype(dtype: &MaybeUninit<DType>) -> Result<Option<DType>> {
    (raw_enum(dtype) != 0).then(|| read_dtype(dtype)).transpose()
}

/// # Safety
/// The pointer is NULL or leads to `count` handles.
unsafe fn read_tensors(tensors: *const emc_tensor, count: usize) -> Result<Vec<Tensor>> {
    // SAFETY: the pointer is NULL or leads to `count` handles.
    unsafe { items(tensors, count, "tensors") }?.iter().map(|tensor| tensor.get()).collect()
}

/// The whole of an export that makes one tensor.
///
/// # Safety
/// The pointer is NULL or writable.
pub(super) unsafe fn export_tensor(result: *mut emc_tensor, make: impl FnOnce() -> Result<Tensor>) -> Status {
    // SAFETY: the pointer is NULL or writable.
    export(|| unsafe { store(result, "result", || make().map(emc_tensor::new)) })
}

/// Gives up the handle. Views of the tensor, and results made from it, go on working.
#[unsafe(no_mangle)]
pub extern "C" fn emc_tensor_destroy(tensor: emc_tensor) -> Status {
    tensor.destroy()
}

/// Describes a tensor, and runs nothing. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_get_info(tensor: emc_tensor, info: *mut emc_tensor_info) -> Status {
    let make = |struct_size| {
        let tensor = tensor.get()?;
        let (ndim, mut shape, mut strides) = (tensor.ndim(), [0; _], [0; _]);
        shape[..ndim].copy_from_slice(tensor.shape());
        strides[..ndim].copy_from_slice(tensor.strides());
        let (dtype, contiguous, size) = (tensor.dtype(), tensor.is_contiguous(), tensor.size());
        Ok(emc_tensor_info { struct_size, dtype, contiguous, size, ndim, shape, strides })
    };
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", make) })
}

/// Says whether a write to one tensor may change the other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_shares_memory(tensor: emc_tensor, other: emc_tensor, shares: *mut bool) -> Status {
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(shares, "shares", || Ok(tensor.get()?.shares_memory_with(&other.get()?))) })
}

/// Starts the work that some tensors still need, and does not wait. No result depends on this call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_evaluate(tensors: *const emc_tensor, count: usize) -> Status {
    // SAFETY: the caller passes `count` handles.
    export(|| tensor::evaluate(&Vec::from_iter(&unsafe { read_tensors(tensors, count) }?)))
}

/// Waits for a tensor's elements, and copies them to `data` in C order. `size` is their size in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_read(tensor: emc_tensor, data: *mut c_void, size: usize) -> Status {
    // SAFETY: the caller passes `size` writable bytes, and lends them for the call.
    export(|| tensor.get()?.read_into(unsafe { HostSlice::new(bytes(data, size, "`data`")?, true) }))
}

/// Makes a buffer that shares the memory of a contiguous tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_to_buffer(tensor: emc_tensor, buffer: *mut emc_buffer) -> Status {
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store(buffer, "buffer", || tensor.get()?.to_buffer().map(emc_buffer::new)) })
}

/// Gives what goes in `emc_arg.buffer` to pass a tensor to a kernel, for reading or writing.
///
/// The kernel sees the elements in C order, whatever the strides. `offset` and `size` stay zero.
/// The result is no new handle: it lasts as long as `tensor`, and is good for nothing else.
#[unsafe(no_mangle)]
pub extern "C" fn emc_tensor_as_argument(tensor: emc_tensor) -> emc_buffer {
    emc_buffer { id: tensor.id }
}
