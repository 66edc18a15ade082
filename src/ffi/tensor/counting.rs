//! Counts and sums by group.

use super::{emc_tensor, export_tensor};
use crate::ffi::convert::{items, numbers};
use crate::{Result, Status, Tensor};

/// One axis of a histogram's grid.
#[repr(C)]
pub struct emc_histogram_axis {
    /// Each point's coordinate along it.
    pub values: emc_tensor,
    /// The edges of its bins, in rising order. A bin holds its lower edge, and the last holds both.
    pub edges: *const f64,
    /// One more than the number of bins.
    pub edge_count: usize,
}

/// Counts how often each number occurs in a tensor of integers or, if `weights` is not zero, sums its weights.
///
/// The call waits for the device, to find the largest number. The result has at least `min_length` elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_bincount(
    tensor: emc_tensor,
    weights: emc_tensor,
    min_length: usize,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.bincount(weights.optional()?.as_ref(), min_length)) }
}

/// Counts the points in each bin of a grid or, if `weights` is not zero, sums their weights.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_histogram(
    axes: *const emc_histogram_axis,
    count: usize,
    weights: emc_tensor,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes `count` axes, each with its edges, and a writable handle.
    unsafe {
        export_tensor(result, || {
            let read =
                |axis: &emc_histogram_axis| Ok((axis.values.get()?, numbers(axis.edges, axis.edge_count, "edges")?));
            let axes = items(axes, count, "axes")?.iter().map(read).collect::<Result<Vec<_>>>()?;
            let axes = Vec::from_iter(axes.iter().map(|(values, edges)| (values, *edges)));
            Tensor::histogram(&axes, weights.optional()?.as_ref())
        })
    }
}
