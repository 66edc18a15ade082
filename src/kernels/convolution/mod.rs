//! Convolution in two dimensions by its definition. One dimension is a single row.

use super::dtype::{DType, Kind};
use super::fused;
use crate::error::Result;
use crate::host::deadline::Deadline;
use crate::{Arg, Buffer, Grid, Kernel};

/// A kernel indexes with `i32`, and looks a little past the end of the full convolution.
pub(crate) const MAX_EXTENT: usize = (1 << 31) - 256;
/// The most loop iterations that one invocation makes in a launch. Some drivers end loops after 65,535.
const TAPS_PER_LAUNCH: usize = 1 << 14;
/// A row of taps takes this many iterations beside its own.
const ROW_OVERHEAD: usize = 16;
/// This many products take no time that a watchdog would notice.
const PRODUCTS_PER_LAUNCH: usize = 1 << 34;

/// Rows and columns, or a row and a column.
pub(crate) type Pair = [usize; 2];

/// A matrix in C order.
pub(crate) struct Matrix {
    pub buffer: Buffer,
    pub shape: Pair,
}

/// The part of the full convolution that has the shape `size` and begins at `start`. `dtype` is not narrow.
///
/// `known` has a `u32` for each output. An output where that is not zero may be left undefined.
pub(crate) fn direct(
    [signal, taps]: &[Matrix; 2],
    dtype: DType,
    (start, size): (Pair, Pair),
    known: Option<&Buffer>,
) -> Result<Buffer> {
    let device = signal.buffer.device();
    let limits = &device.info().limits;
    let lanes = limits.workgroup_up_to(128);
    let kernel =
        Kernel::trusted(device, ("convolution", dtype, known.is_some()), || text(dtype, lanes, known.is_some()))?;
    let output = fused::allocate(device, dtype, size[0] * size[1])?;

    let columns = taps.shape[1].min(TAPS_PER_LAUNCH);
    let rows = (TAPS_PER_LAUNCH / (columns + ROW_OVERHEAD)).clamp(1, taps.shape[0]);
    let (quads, most_quads) = (size[0] * size[1].div_ceil(4), PRODUCTS_PER_LAUNCH / (4 * rows * columns));
    let blocks = (0..taps.shape[0]).step_by(rows);
    let blocks = blocks.flat_map(|row| (0..taps.shape[1]).step_by(columns).map(move |column| [row, column]));
    let mut deadline = Deadline::new(None);
    for first in blocks {
        let end = [(first[0] + rows).min(taps.shape[0]), (first[1] + columns).min(taps.shape[1])];
        for first_quad in (0..quads).step_by(most_quads) {
            deadline.check()?;
            let count = most_quads.min(quads - first_quad);
            let pairs = [signal.shape, first, end, start].into_iter().flat_map(|[row, column]| [column, row]);
            let words =
                Vec::from_iter(pairs.chain([taps.shape[1], size[1], first_quad, count]).map(|word| word as u32));
            let mut args = vec![
                Arg::untyped("parameters", bytemuck::cast_slice(&words)),
                Arg::buffer("signal", &signal.buffer),
                Arg::buffer("taps", &taps.buffer),
                Arg::buffer("output", &output),
            ];
            args.extend(known.map(|known| Arg::buffer("known", known)));
            kernel.launch(Grid::Groups([(count as u32).div_ceil(lanes), 1, 1]), &args)?;
        }
    }
    Ok(output)
}

fn text(dtype: DType, lanes: u32, has_known: bool) -> String {
    let product = match dtype.kind() {
        Kind::Complex => "Value(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x)",
        _ => "a * b",
    };
    format!(
        "alias Value = {};
const LANES = {lanes}u;
fn times(a: Value, b: Value) -> Value {{ return {product}; }}
fn is_known(index: u32) -> bool {{ return {}; }}
{}",
        dtype.wgsl(),
        if has_known { "known[index] != 0u" } else { "false" },
        include_str!("direct.wgsl")
    )
}
