//! The calls that read and write by index, and those that give indices.

use super::key::{Index, Key};
use super::positions;
use crate::Tensor;
use crate::error::{Result, ensure};
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::operations::Op;
use crate::tensor::elementwise::{Operand, unary};
use crate::tensor::graph::bounds::with_graph;
use crate::tensor::layout::{Tuple, checked_axis};

impl Tensor {
    /// NumPy's `t[key]`.
    ///
    /// A key of integers, slices, new axes and an ellipsis gives a view. Any other gives a new, lazy tensor. A mask
    /// waits for the device, as the result's shape depends on it. An index from the host is checked at once. If one in
    /// a tensor is out of bounds, every read of the result, or of what is computed from it, fails.
    ///
    /// ```
    /// use emcompute::tensor::{Index, Tensor};
    /// use emcompute::{Config, Device};
    ///
    /// let device = Device::shared(Config::default())?;
    /// let table = Tensor::from_slice(&device, &[3, 2], &[0, 1, 10, 11, 20, 21])?;
    /// let rows = Tensor::from_slice(&device, &[2], &[-1, 0])?;
    /// assert_eq!(table.index(&[Index::Tensor(&rows), Index::Integer(1)])?.to_vec::<i32>()?, [21, 1]);
    /// # Ok::<(), emcompute::Error>(())
    /// ```
    pub fn index(&self, key: &[Index<'_>]) -> Result<Self> {
        let key = Key::new(self, key)?;
        if key.is_plain() { Ok(key.view) } else { key.select()?.gather() }
    }

    /// NumPy's `t[key] = value`. Where an index is repeated, its last value stays.
    ///
    /// A write whose index in a tensor is out of bounds is dropped. The next read of this tensor, or else the next
    /// wait, then fails once.
    pub fn set<'a>(&self, key: &[Index<'_>], value: impl Into<Operand<'a>>) -> Result<()> {
        let key = Key::new(self, key)?;
        if key.is_plain() {
            return key.view.assign(value);
        }
        let value = key.view.check_writable().and_then(|()| self.as_own_type(value.into()))?;
        if let Some(blended) = key.masked(&value)? {
            return key.view.assign(&blended);
        }
        let selection = key.select()?;
        with_graph(self.device(), |_| selection.store(&value))
    }

    /// NumPy's `add.at(t, key, value)`: like [`set`](Self::set), but each value is combined with its element, as often
    /// as its index is repeated. `op` is `Add`, `Subtract`, `Maximum` or `Minimum`.
    pub fn scatter<'a>(&self, key: &[Index<'_>], op: Op, value: impl Into<Operand<'a>>) -> Result<()> {
        let (name, dtype) = (op.name(), self.dtype());
        let is_sum = matches!(op, Op::Add | Op::Subtract);
        ensure!(
            is_sum || matches!(op, Op::Maximum | Op::Minimum),
            Unsupported,
            "cannot scatter with {name}; use add, subtract, maximum or minimum"
        );
        ensure!(is_sum || dtype.kind() != Kind::Complex, Unsupported, "cannot scatter {dtype} with {name}");
        let (key, value) = (Key::new(self, key)?, self.as_own_type(value.into())?);
        if key.is_plain() {
            return key.view.assign_result(op, &[(&key.view).into(), (&value).into()]);
        }
        let selection = key.view.check_writable().and_then(|()| key.select())?;
        with_graph(self.device(), |_| match op {
            Op::Subtract => selection.combine(Op::Add, &unary(Op::Negative, &value)?),
            Op::Add if dtype == DType::Bool => selection.combine(Op::Maximum, &value),
            _ => selection.combine(op, &value),
        })
    }

    /// The elements at `indices` along an axis. The indices have as many axes as this tensor, and the others broadcast.
    pub fn take_along_axis(&self, indices: &Self, axis: isize) -> Result<Self> {
        self.index(&Vec::from_iter(self.key_along(indices, axis)?.iter().map(Index::Tensor)))
    }

    /// Sets the elements that [`take_along_axis`](Self::take_along_axis) gives.
    pub fn put_along_axis<'a>(&self, indices: &Self, axis: isize, value: impl Into<Operand<'a>>) -> Result<()> {
        self.set(&Vec::from_iter(self.key_along(indices, axis)?.iter().map(Index::Tensor)), value)
    }

    /// The indices of the elements that are not zero, with a tensor for each axis. It waits for the device.
    pub fn nonzero(&self) -> Result<Vec<Self>> {
        ensure!(self.ndim() > 0, InvalidArgument, "nonzero needs a tensor with at least one axis");
        self.flat_nonzero()?.as_coordinates(self.shape())
    }

    /// Turns these C-order indices into indices along each axis of `shape`. It waits for the device, to check them.
    pub fn unravel_index(&self, shape: &[usize]) -> Result<Vec<Self>> {
        let size = shape.iter().fold(1_u128, |size, &length| size.saturating_mul(length as u128));
        ensure!(size <= u32::MAX.into(), Unsupported, "the shape {} has 2^32 elements or more", Tuple(shape));
        let end = self.end_of_values("the indices to unravel")?;
        ensure!(end <= size, InvalidArgument, "index {} is out of bounds for array with size {size}", end - 1);
        self.astype(DType::U32)?.as_coordinates(shape)
    }

    fn as_coordinates(&self, shape: &[usize]) -> Result<Vec<Self>> {
        positions::unravel(self, shape)?.iter().map(|along| along.astype(self.widest(Kind::Signed))).collect()
    }

    fn key_along(&self, indices: &Self, axis: isize) -> Result<Vec<Self>> {
        let (axis, ndim) = (checked_axis(axis, self.ndim())?, self.ndim());
        ensure!(indices.dtype().is_integer(), OutOfRange, "the indices must be integers, not {}", indices.dtype());
        ensure!(
            indices.ndim() == ndim,
            InvalidArgument,
            "the indices and the array must have the same number of dimensions, but have {} and {ndim}",
            indices.ndim()
        );
        let along = |own| if own == axis { Ok(indices.clone()) } else { self.coordinates(own, self.shape()[own]) };
        (0..ndim).map(along).collect()
    }

    /// The numbers below `length` along an axis, as `u32`, to broadcast against this tensor.
    pub(in crate::tensor) fn coordinates(&self, axis: usize, length: usize) -> Result<Self> {
        let (mut shape, mut strides) = (vec![1; self.ndim()], vec![0; self.ndim()]);
        (shape[axis], strides[axis]) = (length, 1);
        Self::indices(self.device(), &shape, 0, &strides)
    }

    fn as_own_type(&self, value: Operand<'_>) -> Result<Self> {
        match value {
            Operand::Tensor(tensor) => tensor.astype(self.dtype()),
            Operand::Number(number) => Self::full(self.device(), self.dtype(), &[], number),
        }
    }
}
