//! Shapes and strides. Needs no device.

use std::cmp::Reverse;

use smallvec::SmallVec;

pub(crate) use crate::error::Tuple;
use crate::error::{Result, ensure, error};
use crate::kernels::fused::Strides;
use crate::shader::index_faults::out_of_bounds;

pub(crate) type Shape = SmallVec<[usize; 4]>;

pub(crate) const MAX_AXES: usize = 32;
/// A tensor that is never stored can be this large, and its arithmetic on sizes in bytes cannot overflow.
const MAX_ELEMENTS: usize = isize::MAX as usize / 32;

/// Where each element of a view lies, counted in elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub shape: Shape,
    pub strides: Strides,
    pub offset: isize,
}

/// The number of elements, if a tensor may have this shape.
pub(crate) fn checked_size(shape: &[usize]) -> Result<usize> {
    let count = shape.len();
    ensure!(count <= MAX_AXES, Unsupported, "a tensor would have {count} axes; the limit is {MAX_AXES}");
    let bound = shape.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent.max(1)));
    ensure!(
        bound <= MAX_ELEMENTS,
        Unsupported,
        "the shape {} is too large; the limit is {MAX_ELEMENTS} elements",
        Tuple(shape)
    );
    Ok(shape.iter().product())
}

/// An axis that may count from the end.
pub(crate) fn checked_axis(axis: isize, ndim: usize) -> Result<usize> {
    let position = if axis < 0 { axis + ndim as isize } else { axis }.cast_unsigned();
    ensure!(position < ndim, OutOfRange, "axis {axis} is out of bounds for a tensor of dimension {ndim}");
    Ok(position)
}

/// Different axes that may count from the end.
pub(crate) fn checked_axes(axes: &[isize], ndim: usize) -> Result<Shape> {
    let mut positions = Shape::new();
    for &axis in axes {
        let position = checked_axis(axis, ndim)?;
        ensure!(!positions.contains(&position), InvalidArgument, "axis {position} is repeated in {}", Tuple(axes));
        positions.push(position);
    }
    Ok(positions)
}

/// An index along an axis that may count from the end.
pub(crate) fn checked_index(index: i64, axis: usize, length: usize) -> Result<usize> {
    let position = i128::from(index) + if index < 0 { length as i128 } else { 0 };
    let inside = usize::try_from(position).ok().filter(|&position| position < length);
    inside.ok_or_else(|| out_of_bounds(index.into(), axis, length))
}

/// The order of axes that undoes `order`.
pub(crate) fn inverse_order(order: &[usize]) -> Shape {
    (0..order.len()).filter_map(|axis| order.iter().position(|&other| other == axis)).collect()
}

/// The shape that tensors of these shapes broadcast to.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    common_shape(shapes.iter().copied()).map(Shape::into_vec)
}

pub(crate) fn common_shape<'a>(shapes: impl Iterator<Item = &'a [usize]> + Clone) -> Result<Shape> {
    let mut common = Shape::from_elem(1, shapes.clone().map(<[usize]>::len).max().unwrap_or(0));
    for shape in shapes.clone() {
        for (wide, &own) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *wide == 1 {
                *wide = own;
            } else if own != 1 && own != *wide {
                let all = Vec::from_iter(shapes.map(|shape| Tuple(shape).to_string())).join(" ");
                return Err(error!(InvalidArgument, "operands could not be broadcast together with shapes {all}"));
            }
        }
    }
    checked_size(&common).map(|_| common)
}

/// The extent and the stride of each run of axes that is stepped through evenly, from the last run to the first.
pub(crate) fn runs(shape: &[usize], strides: &[isize]) -> SmallVec<[(usize, isize); 4]> {
    let mut runs = SmallVec::<[(usize, isize); 4]>::new();
    for (&extent, &stride) in shape.iter().zip(strides).rev().filter(|&(&extent, _)| extent != 1) {
        match runs.last_mut() {
            Some((length, step)) if step.wrapping_mul(*length as isize) == stride => *length *= extent,
            _ => runs.push((extent, stride)),
        }
    }
    runs
}

impl Layout {
    /// C order, from the start.
    pub fn contiguous(shape: &[usize]) -> Self {
        let (mut strides, mut stride) = (Strides::from_elem(0, shape.len()), 1);
        for (own, &extent) in strides.iter_mut().zip(shape).rev() {
            (*own, stride) = (stride, stride * extent.max(1) as isize);
        }
        Self { shape: Shape::from_slice(shape), strides, offset: 0 }
    }

    /// With strides that count bytes, which are those of C order unless some are given.
    pub fn in_bytes(shape: &[usize], element_size: usize, strides: Option<&[isize]>) -> Self {
        let dense = || Self::contiguous(shape).strides.iter().map(|stride| stride * element_size as isize).collect();
        Self { shape: shape.into(), strides: strides.map_or_else(dense, Into::into), offset: 0 }
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_contiguous(&self) -> bool {
        self.is_contiguous_by(1)
    }

    /// Whether it is in C order, with each element this far from the one before.
    pub fn is_contiguous_by(&self, step: isize) -> bool {
        self.size() == 0
            || match runs(&self.shape, &self.strides)[..] {
                [] => true,
                [(_, stride)] => stride == step,
                _ => false,
            }
    }

    /// The lowest and the highest place. It must have elements.
    pub fn bounds(&self) -> [isize; 2] {
        let spans =
            self.strides.iter().zip(&self.shape).map(|(stride, &extent)| stride.saturating_mul(extent as isize - 1));
        spans.fold([self.offset; 2], |[low, high], span| {
            [low.saturating_add(span.min(0)), high.saturating_add(span.max(0))]
        })
    }

    /// Whether it has all the elements once, with none repeated by broadcasting.
    pub fn is_unbroadcast(&self) -> bool {
        self.shape.iter().zip(&self.strides).all(|(&extent, &stride)| extent == 1 || stride != 0)
    }

    /// Its axes, from the longest step in memory to the shortest. Those of one element keep their places.
    pub fn memory_order(&self) -> Shape {
        let mut moving = Shape::from_iter((0..self.shape.len()).filter(|&axis| self.shape[axis] != 1));
        moving.sort_by_key(|&axis| Reverse(self.strides[axis].abs()));
        let mut next = moving.into_iter();
        (0..self.shape.len())
            .map(|axis| if self.shape[axis] == 1 { axis } else { next.next().unwrap_or(axis) })
            .collect()
    }

    /// Whether two of its elements may be the same memory.
    pub fn overlaps_itself(&self) -> bool {
        let mut span = 0;
        let mut axes = self.memory_order().into_iter().rev().filter(|&axis| self.shape[axis] > 1);
        axes.any(|axis| {
            let (step, inner) = (self.strides[axis].abs(), span);
            span += step * (self.shape[axis] as isize - 1);
            step <= inner
        })
    }

    pub fn permuted(&self, order: &[usize]) -> Self {
        Self {
            shape: order.iter().map(|&axis| self.shape[axis]).collect(),
            strides: order.iter().map(|&axis| self.strides[axis]).collect(),
            offset: self.offset,
        }
    }

    /// The strides that repeat it over a shape.
    pub fn broadcast_strides(&self, shape: &[usize]) -> Result<Strides> {
        let (from, to) = (Tuple(&self.shape), Tuple(shape));
        let refusal = || error!(InvalidArgument, "could not broadcast a tensor from shape {from} into shape {to}");
        let added = shape.len().checked_sub(self.shape.len()).ok_or_else(refusal)?;
        let mut strides = Strides::from_elem(0, shape.len());
        for (axis, (&extent, &stride)) in self.shape.iter().zip(&self.strides).enumerate() {
            if extent == shape[added + axis] {
                strides[added + axis] = stride;
            } else if extent != 1 {
                return Err(refusal());
            }
        }
        Ok(strides)
    }

    /// The same elements, in C order, under another shape of the same size, if strides can reach them so.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut reshaped = Self { offset: self.offset, ..Self::contiguous(shape) };
        if self.size() == 0 {
            return Some(reshaped);
        }
        let (mut runs, mut left, mut step) = (runs(&self.shape, &self.strides).into_iter(), 1, 1);
        for (&extent, stride) in shape.iter().zip(&mut reshaped.strides).rev() {
            if left == 1 && extent != 1 {
                (left, step) = runs.next()?;
            }
            if !left.is_multiple_of(extent) {
                return None;
            }
            (*stride, left, step) = (step, left / extent, step * extent as isize);
        }
        Some(reshaped)
    }

    /// If it is a box within a C-order array of `size` elements, that array's shape, and where the box starts along
    /// each axis. Its own axes must be in memory order, and have more than one element each.
    pub fn as_box(&self, size: usize) -> Option<[Shape; 2]> {
        let (mut whole, mut starts, mut outer) = (Shape::new(), Shape::new(), size as isize);
        for (&extent, &stride) in self.shape.iter().zip(&self.strides) {
            let room = (stride > 0 && outer % stride == 0).then(|| (outer / stride) as usize)?;
            starts.push(Some((self.offset / stride) as usize % room).filter(|start| start + extent <= room)?);
            whole.push(room);
            outer = stride;
        }
        (outer == 1).then_some([whole, starts])
    }
}
