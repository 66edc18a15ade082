//! Products of matrices in the caller's memory. They go to the device in blocks, so that the host's copies overlap the
//! arithmetic, and so that they may be larger than the device.

use std::fmt;

use crate::error::{Result, Status, ensure, error};
use crate::gpu::api::transfers::Transfers;
use crate::host::slice::{HostRows, HostSlice};
use crate::host::{fresh_pages, guard};
use crate::kernels::dtype::{DType, Element};
use crate::kernels::fused;
use crate::kernels::operations::Op;
use crate::tensor::elementwise::binary;
use crate::{Device, Tensor};

/// Rows or matrices go in panels of about this size, with their results. Smaller ones would not fill a large GPU.
const PANEL_BYTES: usize = 32 << 20;
const PANEL_ROWS: usize = 1024;
/// A product that cannot have even this much memory gives up.
const MIN_WORKING_BYTES: usize = 4 << 10;

/// How one or more matrices of one shape lie in host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixLayout {
    /// How many there are. Each starts where another line of the one before would.
    pub count: usize,
    /// The rows of each.
    pub rows: usize,
    /// The columns of each.
    pub columns: usize,
    /// Its lines, whose elements are neighbours, are its columns and not its rows.
    pub column_major: bool,
    /// The elements from the start of one line to the next. Zero stands for the length of a line.
    pub pitch: usize,
}

impl MatrixLayout {
    /// One matrix in C order.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { count: 1, rows, columns, column_major: false, pitch: 0 }
    }

    /// The transposes of the same elements.
    #[must_use]
    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, column_major: !self.column_major, ..self }
    }

    /// Puts the line first, of a row and a column.
    fn by_lines<T>(self, [row, column]: [T; 2]) -> [T; 2] {
        if self.column_major { [column, row] } else { [row, column] }
    }

    /// The bytes from the first element to the end of the last.
    pub(crate) fn bytes(self, dtype: DType) -> Result<usize> {
        let ([lines, length], pitch) = (self.by_lines([self.rows, self.columns]), self.pitch);
        ensure!(pitch == 0 || pitch >= length, InvalidArgument, "the pitch {pitch} is less than a line of {self}");
        if [self.count, lines, length].contains(&0) {
            return Ok(0);
        }
        let last_line = self.count.checked_mul(lines).and_then(|all| (all - 1).checked_mul(pitch.max(length)));
        let bytes = last_line.and_then(|start| start.checked_add(length)?.checked_mul(dtype.size()));
        bytes.ok_or_else(|| error!(InvalidArgument, "no memory can hold {self}"))
    }
}

impl fmt::Display for MatrixLayout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { count: 1, rows, columns, .. } => write!(formatter, "a {rows} by {columns} matrix"),
            Self { count, rows, columns, .. } => write!(formatter, "{count} matrices of {rows} by {columns}"),
        }
    }
}

/// Multiplies matrices in host memory, and returns when their products are in `result`, in C order.
///
/// The operands have the same number of matrices, or one of them has one. They may be larger than the device.
///
/// ```
/// use emcompute::tensor::{MatrixLayout, matmul};
/// use emcompute::{Config, Device};
///
/// let (a, layout, mut c) = ([1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], MatrixLayout::new(2, 3), [0.0; 4]);
/// matmul(&Device::shared(Config::default())?, (&a, layout), (&a, layout.transposed()), &mut c)?;
/// assert_eq!(c, [14.0, 32.0, 32.0, 77.0]);
/// # Ok::<(), emcompute::Error>(())
/// ```
pub fn matmul<T: Element>(
    device: &Device,
    a: (&[T], MatrixLayout),
    b: (&[T], MatrixLayout),
    result: &mut [T],
) -> Result<()> {
    // SAFETY: all three are borrowed for longer than the call, and any bytes are valid in the result.
    let (operands, result) = unsafe {
        let operands =
            [a, b].map(|(data, layout)| (HostSlice::new(bytemuck::cast_slice::<T, u8>(data), false), layout));
        (operands, HostSlice::new(bytemuck::cast_slice_mut::<T, u8>(result), true))
    };
    multiply(device, T::DTYPE, operands, result)
}

/// Like [`matmul`], for any type. The result may overlap the operands.
pub(crate) fn multiply(
    device: &Device,
    dtype: DType,
    operands: [(HostSlice, MatrixLayout); 2],
    result: HostSlice,
) -> Result<()> {
    let [(_, a), (_, b)] = operands;
    dtype.check_on(device.info().features)?;
    ensure!(a.columns == b.rows, InvalidArgument, "cannot multiply {a} by {b}: the inner sizes differ");
    let counts_fit = a.count == b.count || a.count == 1 || b.count == 1;
    ensure!(counts_fit, InvalidArgument, "cannot multiply {a} by {b}: the counts must be equal, or one must be 1");
    let c =
        MatrixLayout { count: if a.count == 1 { b.count } else { a.count }, ..MatrixLayout::new(a.rows, b.columns) };
    for (name, (data, layout)) in ["a", "b", "the result"].into_iter().zip([operands[0], operands[1], (result, c)]) {
        let (needed, given) = (layout.bytes(dtype)? as u64, data.len());
        let fits = given == needed || (given > needed && !data.is_writable());
        ensure!(fits, InvalidArgument, "{name} has {given} bytes, and {needed} are needed for {layout} of {dtype}");
    }
    if result.len() == 0 || a.columns == 0 {
        result.write(None);
        return Ok(());
    }
    if operands.iter().any(|(data, _)| data.overlaps(result)) {
        return HostSlice::with_temporary(result.len(), |apart| {
            multiply(device, dtype, operands, apart).map(|()| result.write(Some(apart)))
        });
    }
    let [a, b, c] = [operands[0], operands[1], (result, c)].map(|(data, layout)| Operand { data, layout, dtype });
    guard::call(|| {
        fresh_pages::prepare(result)?;
        let (product, mut working_bytes) = (Product { device, a, b, c }, device.engine().working_bytes as usize);
        loop {
            match product.run(working_bytes) {
                // Buffers may have left less room than was counted on.
                Err(error) if error.status() == Status::OutOfMemory && working_bytes > MIN_WORKING_BYTES => {
                    working_bytes /= 4
                }
                outcome => return outcome,
            }
        }
    })
}

/// The start and the length of a block, along the batch, the rows and the columns.
type Block = [(usize, usize); 3];

#[derive(Clone, Copy)]
struct Operand {
    data: HostSlice,
    layout: MatrixLayout,
    dtype: DType,
}

impl Operand {
    /// A block of several matrices has all of each.
    fn rows(self, [(first, count), rows, columns]: Block) -> HostRows {
        let (layout, size) = (self.layout, self.dtype.size());
        let ([lines, length], [line, along]) =
            (layout.by_lines([layout.rows, layout.columns]), layout.by_lines([rows, columns]));
        let pitch = layout.pitch.max(length);
        // Only the pitch of a lone line can saturate, and that one is not used.
        let [offset, row_bytes, pitch] =
            [(first * lines + line.0) * pitch + along.0, along.1, pitch].map(|each| each.saturating_mul(size) as u64);
        HostRows::new(self.data, offset, (count * line.1) as u64, row_bytes, pitch)
    }

    /// A block on the device. `last` is the one that was sent before, which is used again if it is the same.
    fn send(
        self,
        device: &Device,
        transfers: &mut Transfers<'_>,
        mut block: Block,
        last: &mut Option<(Block, Tensor)>,
    ) -> Result<Tensor> {
        if self.layout.count == 1 {
            block[0] = (0, 1);
        }
        if let Some((_, tensor)) = last.as_ref().filter(|(sent, _)| *sent == block) {
            return Ok(tensor.clone());
        }
        *last = None;
        let (count, [lines, length]) = (block[0].1, self.layout.by_lines([block[1].1, block[2].1]));
        let buffer = fused::allocate(device, self.dtype, count * lines * length)?;
        transfers.write(self.rows(block), &buffer)?;
        let [row_axis, column_axis] = self.layout.by_lines([1, 2]);
        let tensor =
            Tensor::from_result(buffer, self.dtype, &[count, lines, length]).permute(&[0, row_axis, column_axis])?;
        Ok(last.insert((block, tensor)).1.clone())
    }
}

struct Product<'a> {
    device: &'a Device,
    a: Operand,
    b: Operand,
    c: Operand,
}

impl Product<'_> {
    /// The matrices, their rows and their columns, and the inner size.
    fn sizes(&self) -> [usize; 4] {
        let MatrixLayout { count, rows, columns, .. } = self.c.layout;
        [count, rows, columns, self.a.layout.columns]
    }

    /// The bytes of each operand's block, and of the result's sums.
    fn bytes(&self, [count, m, n, k]: [usize; 4]) -> [usize; 3] {
        let [a, b] =
            [(self.a, m), (self.b, n)].map(|(own, outer)| count.min(own.layout.count) * outer * k * own.dtype.size());
        [a, b, count * m * n * self.c.dtype.widened().size()]
    }

    /// The sizes of the blocks.
    fn steps(&self, working_bytes: usize) -> [usize; 4] {
        let (mut steps, limit) = (self.sizes(), self.device.info().limits.storage_binding_bytes as usize);
        loop {
            let ([count, m, n, k], [a, b, c]) = (steps, self.bytes(steps));
            // A sum over several blocks has an old value and a new one, and then the result.
            let fits = a + b + 3 * c <= working_bytes && a.max(b).max(c) <= limit;
            let moving = if count > 1 { a + b + c } else { a + c };
            let axis = match (fits, moving > PANEL_BYTES) {
                (false, _) | (_, true) if count > 1 => 0,
                (_, true) if m >= 2 * PANEL_ROWS => 1,
                (false, _) if m * n * k > 1 => (1..4).rev().max_by_key(|&axis| steps[axis]).expect("there are three"),
                _ => return steps,
            };
            // Whole tiles waste no work, and their rows are whole vectors.
            let half = steps[axis].div_ceil(2);
            steps[axis] = if half > 256 { half.next_multiple_of(256) } else { half.next_power_of_two() };
        }
    }

    fn run(&self, working_bytes: usize) -> Result<()> {
        let (&Self { device, a, b, c }, sizes, steps) = (self, self.sizes(), self.steps(working_bytes));
        let spans = |axis: usize| {
            (0..sizes[axis]).step_by(steps[axis]).map(move |start| (start, steps[axis].min(sizes[axis] - start)))
        };
        let blocks = spans(0)
            .flat_map(|batch| spans(2).flat_map(move |columns| spans(1).map(move |rows| [batch, rows, columns])));
        let dtype = if steps[3] < sizes[3] { c.dtype.widened() } else { c.dtype };
        let (mut last_a, mut last_b) = (None, None);
        device.overlap(self.bytes(steps).into_iter().max().unwrap_or(0) as u64, |transfers| {
            for block @ [batch, rows, columns] in blocks {
                let mut total: Option<Tensor> = None;
                for inner in spans(3) {
                    let right = b.send(device, transfers, [batch, inner, columns], &mut last_b)?.move_axis(1, 2)?;
                    let left = a.send(device, transfers, [batch, rows, inner], &mut last_a)?;
                    let spread = |matrices: Tensor, outer: usize| matrices.broadcast_to(&[batch.1, outer, inner.1]);
                    let mut sum = spread(left, rows.1)?.times_transpose(&spread(right, columns.1)?, dtype)?;
                    if let Some(earlier) = total.take() {
                        sum = binary(Op::Add, &sum, &earlier)?;
                    }
                    total.insert(sum).stored()?;
                }
                let result = total.expect("the inner size is not zero").converted(c.dtype)?.contiguous()?;
                transfers.read(&result.stored()?.buffer, c.rows(block))?;
            }
            Ok(())
        })
    }
}
