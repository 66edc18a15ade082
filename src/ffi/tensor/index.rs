//! Indexing.

use std::mem::MaybeUninit;

use super::operand::{emc_operand, one};
use super::{emc_tensor, export_tensor};
use crate::error::{ensure, error};
use crate::ffi::convert::{items, read_enum};
use crate::ffi::status::export;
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
}

impl emc_index {
    fn kind(&self) -> Result<emc_index_kind> {
        use emc_index_kind::{All, At, Ellipsis, NewAxis, Slice, Tensor};
        read_enum(&self.kind, [All, At, Slice, NewAxis, Ellipsis, Tensor], "the kind of an index")
    }
}

fn view(mut tensor: Tensor, index: &[emc_index]) -> Result<Tensor> {
    use emc_index_kind::{All, At, Ellipsis, NewAxis, Slice};
    let count = |kinds: &[emc_index_kind]| {
        index.iter().filter(|item| item.kind().is_ok_and(|kind| kinds.contains(&kind))).count()
    };
    let (ndim, taken, mut axis) = (tensor.ndim(), count(&[All, At, Slice]), 0);
    ensure!(count(&[Ellipsis]) <= 1, OutOfRange, "an index can only have a single ellipsis");
    ensure!(taken <= ndim, OutOfRange, "too many indices: the tensor has {ndim} axes, but {taken} were indexed");
    for item in index {
        match item.kind()? {
            All => axis += 1,
            At => tensor = tensor.select(axis, item.start)?,
            Slice => {
                let (size, step) = (tensor.shape()[axis as usize] as isize, if item.step == 0 { 1 } else { item.step });
                let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
                let [start, stop] =
                    [item.start, item.stop].map(|at| if at < 0 { at + size } else { at }.clamp(low, high));
                let count = (((stop - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs());
                let (start, step) = (if count == 0 { 0 } else { start as usize }, if count > 1 { step } else { 1 });
                tensor = tensor.slice(axis, start, count, step)?;
                axis += 1;
            }
            NewAxis => {
                tensor = tensor.expand_dims(axis)?;
                axis += 1;
            }
            Ellipsis => axis += (ndim - taken) as isize,
            emc_index_kind::Tensor => return Err(error!(Unsupported, "an index cannot hold a tensor")),
        }
    }
    Ok(tensor)
}

/// Gives what NumPy's `tensor[index]` does: a view, or a copy if the index holds a tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_index(
    tensor: emc_tensor,
    index: *const emc_index,
    count: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `count` items and a writable handle.
    unsafe { export_tensor(result, || view(tensor.get()?, items(index, count, "index")?)) }
}

/// Does NumPy's `tensor[index] = value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_set(
    tensor: emc_tensor,
    index: *const emc_index,
    count: usize,
    value: *const emc_operand,
) -> Status {
    // SAFETY: the caller passes `count` items and a readable operand.
    export(|| unsafe {
        view(tensor.get()?, items(index, count, "index")?)?.assign(one(value, "value")?.read()?.borrow())
    })
}
