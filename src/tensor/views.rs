//! Views, which share a tensor's memory and run nothing.

use super::handle::Tensor;
use super::layout::{self, Layout, Shape, Tuple, checked_axes, checked_axis, checked_index};
use crate::error::{Result, ensure, error};
use crate::kernels::dtype::DType;

impl Tensor {
    fn with_changed_layout(&self, change: impl FnOnce(&mut Layout)) -> Result<Self> {
        let mut layout = self.layout.clone();
        change(&mut layout);
        layout::checked_size(&layout.shape).map(|_| self.with_layout(layout))
    }

    /// `count` elements along an axis, from `start` on and `step` apart. The step may be negative.
    pub fn slice(&self, axis: isize, start: usize, count: usize, step: isize) -> Result<Self> {
        let axis = checked_axis(axis, self.ndim())?;
        let (extent, last) = (self.shape()[axis], start as i128 + (count as i128 - 1) * step as i128);
        ensure!(step != 0, InvalidArgument, "slice step cannot be zero");
        ensure!(
            count == 0 || (start < extent && (0..extent as i128).contains(&last)),
            OutOfRange,
            "a slice from {start} to {last} is out of bounds for axis {axis} with size {extent}"
        );
        self.with_changed_layout(|Layout { shape, strides, offset }| {
            *offset += if count > 0 { start as isize * strides[axis] } else { 0 };
            strides[axis] *= if count > 1 { step } else { 1 };
            shape[axis] = count;
        })
    }

    /// The elements at one index along an axis, without that axis. A negative index counts from the end.
    pub fn select(&self, axis: isize, index: isize) -> Result<Self> {
        let axis = checked_axis(axis, self.ndim())?;
        let position = checked_index(index as i64, axis, self.shape()[axis])? as isize;
        self.with_changed_layout(|Layout { shape, strides, offset }| {
            shape.remove(axis);
            *offset += position * strides.remove(axis);
        })
    }

    /// As in NumPy, a value that is written to `ndim` axes may have more in front if they have one element.
    pub(super) fn without_surplus_axes(mut self, ndim: usize) -> Result<Self> {
        while self.ndim() > ndim && self.shape()[0] == 1 {
            self = self.select(0, 0)?;
        }
        Ok(self)
    }

    /// Its axes in another order: the result's axis `k` is its own `axes[k]`.
    pub fn permute(&self, axes: &[isize]) -> Result<Self> {
        let is_all = axes.len() == self.ndim();
        ensure!(
            is_all,
            InvalidArgument,
            "the axes {} do not match a tensor of shape {}",
            Tuple(axes),
            Tuple(self.shape())
        );
        Ok(self.with_layout(self.layout.permuted(&checked_axes(axes, self.ndim())?)))
    }

    /// One axis in another place, with the rest in their order.
    pub fn move_axis(&self, from: isize, to: isize) -> Result<Self> {
        let mut order = Shape::from_iter(0..self.ndim());
        let moved = order.remove(checked_axis(from, self.ndim())?);
        order.insert(checked_axis(to, self.ndim())?, moved);
        Ok(self.with_layout(self.layout.permuted(&order)))
    }

    /// Its elements, in C order, under another shape. One extent may be -1. It is a copy if it cannot be a view.
    pub fn reshape(&self, shape: &[isize]) -> Result<Self> {
        let copied = || Ok(self.copy()?.reshape_view(shape)?.expect("a copy is in C order"));
        self.reshape_view(shape)?.map_or_else(copied, Ok)
    }

    /// Like [`reshape`](Self::reshape), but gives `None` in place of a copy.
    pub fn reshape_view(&self, shape: &[isize]) -> Result<Option<Self>> {
        let (size, mut extents) = (self.size(), Shape::from_iter(shape.iter().map(|extent| extent.unsigned_abs())));
        let known = layout::checked_size(&extents)?;
        let mut negative = (0..shape.len()).filter(|&axis| shape[axis] < 0);
        let fits = match (negative.next(), negative.next()) {
            (None, _) => known == size,
            (Some(unknown), None) if shape[unknown] == -1 && known > 0 => {
                extents[unknown] = size / known;
                size.is_multiple_of(known)
            }
            _ => false,
        };
        ensure!(fits, InvalidArgument, "cannot reshape a tensor of size {size} into shape {}", Tuple(shape));
        Ok(self.layout.reshaped(&extents).map(|layout| self.with_layout(layout)))
    }

    /// Itself repeated over a shape. If any element is repeated, the view is read-only.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        let strides = self.layout.broadcast_strides(shape)?;
        self.with_changed_layout(|layout| (layout.shape, layout.strides) = (shape.into(), strides))
    }

    /// With a new axis of one element, at this place among the result's axes.
    pub fn expand_dims(&self, axis: isize) -> Result<Self> {
        let axis = checked_axis(axis, self.ndim() + 1)?;
        self.with_changed_layout(|layout| {
            layout.shape.insert(axis, 1);
            layout.strides.insert(axis, 0);
        })
    }

    /// The elements whose index along `second` is that along `first` plus `offset`, as a new last axis.
    pub fn diagonal(&self, offset: isize, first: isize, second: isize) -> Result<Self> {
        let axes = checked_axes(&[first, second], self.ndim())?;
        let skipped = [offset.min(0).unsigned_abs(), offset.max(0).unsigned_abs()];
        let length = (0..2).map(|side| self.shape()[axes[side]].saturating_sub(skipped[side])).min().unwrap_or(0);
        let mut layout = self.layout.permuted(&Shape::from_iter((0..self.ndim()).filter(|axis| !axes.contains(axis))));
        let strides = [0, 1].map(|side| self.strides()[axes[side]]);
        layout.offset +=
            if length > 0 { skipped[0] as isize * strides[0] + skipped[1] as isize * strides[1] } else { 0 };
        layout.shape.push(length);
        layout.strides.push(strides[0] + strides[1]);
        Ok(self.with_layout(layout))
    }

    /// Every run of `length` neighbours along an axis, as a new last axis. Runs overlap, so the view is read-only.
    pub fn windows(&self, axis: isize, length: usize) -> Result<Self> {
        let axis = checked_axis(axis, self.ndim())?;
        let extent = self.shape()[axis];
        ensure!(
            length <= extent,
            InvalidArgument,
            "a window of {length} is longer than axis {axis} with size {extent}"
        );
        self.with_changed_layout(|Layout { shape, strides, .. }| {
            shape[axis] = extent + 1 - length;
            shape.push(length);
            strides.push(strides[axis]);
        })
    }

    /// The same bytes as another type. If its size differs, the last axis grows or shrinks to match.
    pub fn view(&self, dtype: DType) -> Result<Self> {
        dtype.check_on(self.device().info().features)?;
        let (from, to, mut layout) = (self.dtype.size() as isize, dtype.size() as isize, self.layout.clone());
        if from != to {
            let refusal = |reason: &str| {
                error!(
                    InvalidArgument,
                    "cannot view {} of shape {} as {dtype}, as {reason}",
                    self.dtype,
                    Tuple(self.shape())
                )
            };
            let last = self.ndim().checked_sub(1).ok_or_else(|| refusal("it has no axes"))?;
            if self.size() > 0 && self.shape()[last] != 1 && self.strides()[last] != 1 {
                return Err(refusal("its last axis is not contiguous"));
            }
            let convert = |count: isize| (count * from % to == 0).then(|| count * from / to);
            let misaligned = || refusal("its rows are not whole, aligned elements of that type");
            layout.shape[last] = convert(self.shape()[last] as isize).ok_or_else(misaligned)? as usize;
            layout.offset = convert(layout.offset).ok_or_else(misaligned)?;
            layout.strides[last] = 1;
            for axis in (0..last).filter(|&axis| self.shape()[axis] > 1 && self.size() > 0) {
                layout.strides[axis] = convert(layout.strides[axis]).ok_or_else(misaligned)?;
            }
        }
        Self { dtype, ..self.with_layout(layout) }.within_reach()
    }

    /// A view of the real parts. A tensor that is not complex is its own.
    pub fn real(&self) -> Result<Self> {
        if self.dtype == self.dtype.real() { Ok(self.clone()) } else { self.part(0) }
    }

    /// A view of the imaginary parts. A tensor that is not complex gives read-only zeros.
    pub fn imag(&self) -> Result<Self> {
        let zeros = || Self::full(self.device(), self.dtype, &[], 0)?.broadcast_to(self.shape());
        if self.dtype == self.dtype.real() { zeros() } else { self.part(1) }
    }

    fn part(&self, part: isize) -> Result<Self> {
        let view = self.with_changed_layout(|Layout { strides, offset, .. }| {
            *offset = 2 * *offset + part;
            strides.iter_mut().for_each(|stride| *stride *= 2);
        })?;
        Self { dtype: self.dtype.real(), ..view }.within_reach()
    }

    /// Kernels count in 32 bits, which smaller elements of the same memory may pass.
    fn within_reach(self) -> Result<Self> {
        let (last, dtype) = (self.layout.bounds()[1], self.dtype);
        let limit = u32::MAX - 1;
        ensure!(
            self.size() == 0 || last <= limit as isize,
            Unsupported,
            "the view reaches element {last} of {dtype}; the limit is {limit}"
        );
        Ok(self)
    }
}
