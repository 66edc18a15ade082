//! Indexing.

use std::mem::MaybeUninit;

use smallvec::SmallVec;

use super::compute::read_op;
use super::operand::{emc_operand, one};
use super::{emc_tensor, export_tensor};
use crate::error::ensure;
use crate::ffi::convert::{items, numbers, read_enum};
use crate::ffi::status::export;
use crate::tensor::{Index, Op};
use crate::{Result, Status, Tensor};

/// What one item of an index does.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub enum emc_index_kind {
    /// Keeps a whole axis: Python's `:`.
    All = 0,
    /// Takes the position `start`, and drops the axis.
    At = 1,
    /// Takes `start:stop:step`. A bound past an end of the axis, such as INTPTR_MAX, means that end.
    Slice = 2,
    /// Adds an axis of size 1.
    NewAxis = 3,
    /// Keeps the axes that the other items leave: Python's `...`.
    Ellipsis = 4,
    /// Takes the positions that `tensor` holds or, if that is of bools, those where it is true.
    Tensor = 5,
    /// Takes the positions that `tensor` holds, modulo the axis's size.
    Wrapped = 6,
    /// Takes the positions that `tensor` holds, clamped to the axis, so that a negative one is 0.
    Clipped = 7,
    /// Takes the positions in `integers`, which are checked at once.
    Integers = 8,
}

/// One item of an index. A negative position counts from the end.
#[repr(C)]
pub struct emc_index {
    pub kind: MaybeUninit<emc_index_kind>,
    pub start: isize,
    pub stop: isize,
    /// Zero means 1.
    pub step: isize,
    pub tensor: emc_tensor,
    /// In C order, with the `ndim` sizes in `shape`.
    pub integers: *const i64,
    pub shape: *const usize,
    pub ndim: usize,
}

/// # Safety
/// The pointer is NULL or leads to `count` items, and those of the kind `Integers` lead to their arrays.
unsafe fn with_key<T>(
    index: *const emc_index,
    count: usize,
    body: impl FnOnce(&[Index<'_>]) -> Result<T>,
) -> Result<T> {
    use emc_index_kind as Kind;
    const KINDS: [Kind; 9] = [
        Kind::All,
        Kind::At,
        Kind::Slice,
        Kind::NewAxis,
        Kind::Ellipsis,
        Kind::Tensor,
        Kind::Wrapped,
        Kind::Clipped,
        Kind::Integers,
    ];
    let (mut read, mut key) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
    // SAFETY: the pointer is NULL or leads to `count` items.
    for item in unsafe { items(index, count, "index") }? {
        let kind = read_enum(&item.kind, KINDS, "the kind of an index")?;
        let tensor = matches!(kind, Kind::Tensor | Kind::Wrapped | Kind::Clipped).then(|| item.tensor.get());
        read.push((item, kind, tensor.transpose()?));
    }
    for (item, kind, tensor) in &read {
        key.push(match (kind, tensor) {
            (Kind::Wrapped, Some(tensor)) => Index::Wrapped(tensor),
            (Kind::Clipped, Some(tensor)) => Index::Clipped(tensor),
            (_, Some(tensor)) => Index::Tensor(tensor),
            (Kind::At, _) => Index::Integer(item.start),
            (Kind::Slice, _) => {
                let step = if item.step == 0 { 1 } else { item.step };
                Index::Slice { start: Some(item.start), stop: Some(item.stop), step }
            }
            (Kind::NewAxis, _) => Index::NewAxis,
            (Kind::Ellipsis, _) => Index::Ellipsis,
            // SAFETY: an item of this kind leads to its shape, and to as many integers as that has.
            (Kind::Integers, _) => unsafe {
                let shape = items(item.shape, item.ndim, "shape")?;
                let size = shape.iter().fold(1, |size: usize, &length| size.saturating_mul(length));
                Index::Integers { shape, values: numbers(item.integers, size, "integers")? }
            },
            _ => Index::ALL,
        });
    }
    body(&key)
}

/// Gives what NumPy's `tensor[index]` does: a view, or a copy if the index holds an array.
///
/// A mask waits for the device. If a position in a tensor is out of bounds, every read of the result,
/// or of what is computed from it, fails with EMC_STATUS_OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_index(
    tensor: emc_tensor,
    index: *const emc_index,
    count: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `count` items and a writable handle.
    unsafe { export_tensor(result, || with_key(index, count, |key| tensor.get()?.index(key))) }
}

/// Does NumPy's `tensor[index] = value`. Where a position is repeated, its last value stays.
///
/// A write whose position in a tensor is out of bounds is dropped. The next read of `tensor`, or
/// else the next wait, then fails once with EMC_STATUS_OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_set(
    tensor: emc_tensor,
    index: *const emc_index,
    count: usize,
    value: *const emc_operand,
) -> Status {
    // SAFETY: the caller passes `count` items and a readable operand.
    export(|| unsafe { with_key(index, count, |key| tensor.get()?.set(key, one(value, "value")?.read()?.borrow())) })
}

/// Like emc_tensor_set(), but combines each value with its element, as NumPy's `add.at` does.
///
/// `op` is EMC_OP_ADD, EMC_OP_SUBTRACT, EMC_OP_MAXIMUM or EMC_OP_MINIMUM.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_scatter(
    tensor: emc_tensor,
    index: *const emc_index,
    count: usize,
    op: MaybeUninit<Op>,
    value: *const emc_operand,
) -> Status {
    // SAFETY: the caller passes `count` items and a readable operand.
    export(|| unsafe {
        let (op, value) = (read_op(&op)?, one(value, "value")?.read()?);
        with_key(index, count, |key| tensor.get()?.scatter(key, op, value.borrow()))
    })
}

/// Takes from each line along an axis the elements at that line's `indices`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_take_along_axis(
    tensor: emc_tensor,
    indices: emc_tensor,
    axis: isize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.take_along_axis(&indices.get()?, axis)) }
}

/// Sets the elements that emc_tensor_take_along_axis() gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_put_along_axis(
    tensor: emc_tensor,
    indices: emc_tensor,
    axis: isize,
    value: *const emc_operand,
) -> Status {
    // SAFETY: the caller passes a readable operand.
    export(|| tensor.get()?.put_along_axis(&indices.get()?, axis, unsafe { one(value, "value") }?.read()?.borrow()))
}

/// # Safety
/// The pointer is NULL or leads to room for a handle to each tensor.
unsafe fn store_all(results: *mut emc_tensor, tensors: Vec<Tensor>) -> Result<()> {
    ensure!(tensors.is_empty() || !results.is_null(), InvalidArgument, "`results` is NULL");
    for (at, tensor) in tensors.into_iter().enumerate() {
        // SAFETY: there is room for each, and this write needs no alignment.
        unsafe { results.add(at).write_unaligned(emc_tensor::new(tensor)) };
    }
    Ok(())
}

/// Waits for the device, and gives the indices of the elements that are not zero.
///
/// `results` has room for a tensor for each axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_nonzero(tensor: emc_tensor, results: *mut emc_tensor) -> Status {
    // SAFETY: the caller passes a writable handle for each axis.
    export(|| unsafe { store_all(results, tensor.get()?.nonzero()?) })
}

/// Turns C-order indices into `ndim` tensors of indices, one for each axis of `shape`.
///
/// The call waits for the device, to check them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_unravel_index(
    indices: emc_tensor,
    shape: *const usize,
    ndim: usize,
    results: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `ndim` sizes, and as many writable handles.
    export(|| unsafe { store_all(results, indices.get()?.unravel_index(items(shape, ndim, "shape")?)?) })
}
