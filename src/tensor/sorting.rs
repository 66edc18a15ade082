//! Sorts along an axis, the first few of a sort, and searches in sorted tensors.

use super::elementwise::{binary, choose};
use super::graph::bounds::with_graph;
use super::handle::Tensor;
use super::layout::{Shape, Tuple, checked_axis};
use crate::error::{Result, ensure};
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::Program;
use crate::kernels::operations::{self, Op, Typed};
use crate::kernels::sort::{self, Keys, Rows, Values};

/// A selection is worth its extra launches in a tensor of more elements than this.
const FEWEST_SELECTED: usize = 1 << 16;
/// It also needs rows that are this many times as long as what it keeps.
const LEAST_RATIO: usize = 64;

/// The direction of a sort. In both, equal elements keep their order and NaN comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The smallest first.
    Ascending,
    /// The largest first.
    Descending,
}

/// Which of the places that keep a tensor sorted a search gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The one before any equal elements.
    Left,
    /// The one after them.
    Right,
}

impl Tensor {
    /// A copy that is sorted along an axis. Complex numbers go by their real parts and then their imaginary parts.
    ///
    /// ```
    /// use emcompute::tensor::Order;
    /// use emcompute::{Config, Device, Tensor};
    ///
    /// let x = Tensor::from_slice(&Device::shared(Config::default())?, &[2, 3], &[3, 1, 2, 7, 9, 8])?;
    /// assert_eq!(x.sort(-1, Order::Descending)?.to_vec::<i32>()?, [3, 2, 1, 9, 8, 7]);
    /// # Ok::<(), emcompute::Error>(())
    /// ```
    pub fn sort(&self, axis: isize, order: Order) -> Result<Self> {
        self.rows(axis)?.sorted_rows(order)?.move_axis(-1, axis)?.contiguous()
    }

    /// The indices along an axis that sort it, as the device's widest signed integers.
    pub fn argsort(&self, axis: isize, order: Order) -> Result<Self> {
        let (_, indices) = self.rows(axis)?.sort_rows(order, false, true)?;
        indices.expect("they were asked for").move_axis(-1, axis)?.to_indices()
    }

    /// The results of [`sort`](Self::sort) and of [`argsort`](Self::argsort), from one sort.
    pub fn sort_with_indices(&self, axis: isize, order: Order) -> Result<(Self, Self)> {
        let (values, indices) = self.rows(axis)?.sorted_rows_with_indices(order)?;
        Ok((values.move_axis(-1, axis)?.contiguous()?, indices.move_axis(-1, axis)?.to_indices()?))
    }

    /// The first `k` along the axis of what [`sort_with_indices`](Self::sort_with_indices) gives. Where `k` is a small
    /// part of the axis, that takes little more than one reading of the elements.
    pub fn top_k(&self, k: usize, axis: isize, order: Order) -> Result<(Self, Self)> {
        let (rows, shape) = (self.rows(axis)?, Tuple(self.shape()));
        ensure!(k <= rows.row_length(), InvalidArgument, "cannot take {k} elements along axis {axis} of shape {shape}");
        let rows = if k == 0 { rows.slice(-1, 0, 0, 1)? } else { rows };
        let (values, indices) = with_graph(self.device(), |_| rows.first_of_rows(k, order))?;
        Ok((values.move_axis(-1, axis)?.copy()?, indices.move_axis(-1, axis)?.to_indices()?))
    }

    /// For each of `values`, where it would go in this tensor, which has one axis and is in ascending order. With a
    /// `sorter`, it is the elements at those indices that are in order.
    pub fn searchsorted(&self, values: &Self, side: Side, sorter: Option<&Self>) -> Result<Self> {
        let (device, shape) = (self.device(), Tuple(self.shape()));
        ensure!(
            self.ndim() == 1,
            InvalidArgument,
            "only a tensor of one axis can be searched, not one of shape {shape}"
        );
        ensure!(
            device == values.device(),
            InvalidArgument,
            "the sorted tensor and the values are on different devices"
        );
        let types = [Typed::Tensor(self.dtype), Typed::Tensor(values.dtype)];
        let dtype = match operations::result_type(&types, device.info().features)? {
            DType::F16 => DType::F32,
            narrow if narrow.is_narrow() => DType::I32,
            other => other,
        };
        let table = sorter.map_or_else(|| Ok(self.clone()), |sorter| self.in_order_of(sorter))?;
        if table.size() == 0 || values.size() == 0 {
            return Self::full(device, DType::U32, values.shape(), 0)?.to_indices();
        }
        let places = with_graph(device, |_| {
            let table = table.converted(dtype)?.contiguous()?.stored()?.bytes()?;
            Self::with_elements(&[&values.converted(dtype)?], |keys| sort::search(&table, keys, side == Side::Right))
        })?;
        Self::from_result(places, DType::U32, values.shape()).to_indices()
    }

    fn in_order_of(&self, sorter: &Self) -> Result<Self> {
        ensure!(
            sorter.shape() == self.shape() && sorter.dtype.is_integer(),
            InvalidArgument,
            "the sorter must be integers of shape {}, not {} of shape {}",
            Tuple(self.shape()),
            sorter.dtype,
            Tuple(sorter.shape())
        );
        self.take_along_axis(sorter, 0)
    }

    /// A copy in C order, of the type that users get indices in.
    pub(super) fn to_indices(&self) -> Result<Self> {
        self.contiguous()?.astype(self.widest(Kind::Signed))
    }

    /// A view with the axis last.
    fn rows(&self, axis: isize) -> Result<Self> {
        checked_axis(axis, self.ndim()).and_then(|_| self.move_axis(axis, -1))
    }

    fn row_length(&self) -> usize {
        self.shape()[self.ndim() - 1]
    }

    /// Gives `launch` the rows along the last axis, which are not empty.
    fn with_rows<T>(&self, order: Order, launch: impl for<'a> FnOnce(Rows<'a>, Keys<'a>) -> Result<T>) -> Result<T> {
        let mut launch = Some(launch);
        let mut attempt = |program: &Program| {
            // A lane of a sort reads many keys, so it would run the loops of a reduction for too long.
            let launch = launch.take_if(|_| !program.has_loops());
            let (length, is_descending) = (self.row_length() as u32, order == Order::Descending);
            let count = program.count() / length;
            let rows = Rows { device: self.device(), dtype: self.dtype, count, length, is_descending };
            launch.map(|launch| launch(rows, Keys::of(program))).transpose()
        };
        if let Some(result) = Self::with_elements(&[self], &mut attempt)? {
            return Ok(result);
        }
        self.stored()?;
        Ok(Self::with_elements(&[self], attempt)?.expect("stored elements need no loop"))
    }

    /// Sorts along the last axis. The indices are `u32`.
    fn sort_rows(&self, order: Order, wants_values: bool, wants_indices: bool) -> Result<(Option<Self>, Option<Self>)> {
        if self.size() == 0 {
            return Ok((Some(self.copy()?), Some(Self::full(self.device(), DType::U32, self.shape(), 0)?)));
        }
        let indices = wants_indices.then_some(Values::Indices);
        let sorted = self.with_rows(order, |rows, keys| rows.sort(keys, indices, wants_values))?;
        let values = sorted.keys.map(|buffer| Self::from_result(buffer, self.dtype, self.shape()));
        Ok((values, sorted.values.map(|buffer| Self::from_result(buffer, DType::U32, self.shape()))))
    }

    pub(super) fn sorted_rows(&self, order: Order) -> Result<Self> {
        Ok(self.sort_rows(order, true, false)?.0.expect("they were asked for"))
    }

    pub(super) fn sorted_rows_with_indices(&self, order: Order) -> Result<(Self, Self)> {
        let (values, indices) = self.sort_rows(order, true, true)?;
        Ok(values.zip(indices).expect("both were asked for"))
    }

    /// The elements at `u32` positions along the last axis, which are in range.
    fn pick(&self, positions: &Self) -> Result<Self> {
        self.move_axis(-1, 0)?.expand_dims(-1)?.gather(&[positions])
    }

    /// The first `k` of each sorted row, and their `u32` indices.
    ///
    /// Those lie in the `k` chunks of the row whose own first elements come first, or else past the last whole chunk.
    /// So only the chunks' first elements need sorting, and then the elements of the chosen chunks.
    fn first_of_rows(&self, k: usize, order: Order) -> Result<(Self, Self)> {
        let length = self.row_length();
        if self.size() <= FEWEST_SELECTED || length / k < LEAST_RATIO {
            let (values, indices) = self.sorted_rows_with_indices(order)?;
            return Ok((values.slice(-1, 0, k, 1)?, indices.slice(-1, 0, k, 1)?));
        }
        // They are read twice, and must be the same both times.
        self.stored()?;
        // This makes the two sorts about equally long.
        let chunk = 1_usize << ((length / k).ilog2() / 2);
        let mut shape = Shape::from_slice(self.shape());
        shape[self.ndim() - 1] = length / chunk;
        let bests = self.with_rows(order, |rows, keys| rows.best_of_chunks(keys, chunk as u32))?;
        let (_, chosen) = Self::from_result(bests, self.dtype, &shape).first_of_rows(k, order)?;
        // Equal elements keep their order if the chunks do.
        let chosen = chosen.sorted_rows(Order::Ascending)?;

        let counter = Self::indices(self.device(), &[k * chunk + length % chunk], 0, &[1])?;
        let choice = binary(Op::BitwiseRightShift, &counter, chunk.ilog2())?;
        let (is_whole, number) = (binary(Op::Less, &choice, k)?, chosen.pick(&binary(Op::Minimum, &choice, k - 1)?)?);
        let number = choose(&is_whole, &number, length / chunk)?;
        let within = binary(Op::BitwiseAnd, &counter, chunk - 1)?;
        let positions = binary(Op::Add, &binary(Op::Multiply, &number, chunk)?, &within)?;
        let (values, among_chosen) = self.pick(&positions)?.first_of_rows(k, order)?;
        Ok((values, positions.pick(&among_chosen)?))
    }
}
