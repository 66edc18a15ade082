//! Reductions over any axes.

use smallvec::smallvec;

use super::elementwise::{binary, unary};
use super::graph::bounds::{Locked, with_graph};
use super::graph::expression::{Input, Kind, Source};
use super::handle::Tensor;
use super::layout::{Layout, Shape, Tuple, checked_axes};
use crate::error::{Result, ensure};
use crate::kernels::dtype::{self, DType};
use crate::kernels::fused::{self, Reducer, Strides};
use crate::kernels::operations::Op;

/// What a reduction gives. Types and results are NumPy's, and are the same on every run.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Bools and integers are added in the device's widest integer.
    Sum = 1,
    /// Has the type that a sum has.
    Product = 2,
    /// The lowest element, or a NaN if there is one.
    Min = 3,
    /// The highest element, or a NaN if there is one.
    Max = 4,
    /// Bools and integers give the device's widest float.
    Mean = 5,
    /// The mean squared distance from the mean.
    Var = 6,
    /// Whether any element is not zero.
    Any = 7,
    /// Whether no element is zero.
    All = 8,
    /// The index of the first lowest element, or of the first NaN. Over several axes it counts in C order.
    ArgMin = 9,
    /// The same for the highest element.
    ArgMax = 10,
}

/// How to reduce. The default is over all axes.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReduceOptions<'a> {
    /// `None` stands for all of them.
    pub axes: Option<&'a [isize]>,
    /// The reduced axes stay, with one element each.
    pub keep_dims: bool,
    /// The elements are converted to this first, and a sum, a product, a mean or a variance has it as its type.
    pub dtype: Option<DType>,
    /// A variance divides by the number of elements less this.
    pub correction: f64,
}

impl Tensor {
    /// Reduces over some axes. The steps before it are fused into it, and those after it where a row fits a workgroup.
    pub fn reduce(&self, reduction: Reduction, options: &ReduceOptions<'_>) -> Result<Self> {
        let mut axes =
            options.axes.map_or_else(|| Ok((0..self.ndim()).collect()), |axes| checked_axes(axes, self.ndim()))?;
        axes.sort_unstable();
        let result = with_graph(self.device(), |graph| {
            // A reduction within it that is due runs now, as it would for any other operation.
            self.input(graph, self.shape())?;
            let source = self.converted(options.dtype.unwrap_or(self.dtype))?;
            source.reduce_keeping_axes(&Locked { is_outermost: false, ..*graph }, reduction, &axes, options)
        })?;
        let kept = Shape::from_iter((0..self.ndim()).filter(|axis| options.keep_dims || !axes.contains(axis)));
        Ok(result.with_layout(result.layout.permuted(&kept)))
    }

    fn reduce_keeping_axes(
        &self,
        graph: &Locked<'_>,
        reduction: Reduction,
        axes: &[usize],
        options: &ReduceOptions<'_>,
    ) -> Result<Self> {
        let (features, kind) = (self.device().info().features, self.dtype.kind());
        let count = axes.iter().map(|&axis| self.shape()[axis]).product::<usize>() as f64;
        let widened = |wider| {
            if kind < dtype::Kind::Float && options.dtype.is_none() {
                DType::widest(wider, features)
            } else {
                self.dtype
            }
        };
        // A sum of float16 would stall at 2048.
        let working = |dtype| if dtype == DType::F16 { DType::F32 } else { dtype };
        let fold = |reducer, dtype| self.fold(graph, reducer, dtype, axes);
        let mean = |dtype| binary(Op::Divide, &fold(Reducer::Sum, dtype)?, count);
        let total = widened(if kind == dtype::Kind::Unsigned { kind } else { dtype::Kind::Signed });
        let (float, index) = (widened(dtype::Kind::Float), DType::widest(dtype::Kind::Signed, features));
        // A search keeps its elements in workgroup memory, where NVIDIA's Vulkan driver gets bools wrong.
        let searched = if self.dtype == DType::Bool { DType::U32 } else { self.dtype };
        let needs_elements =
            matches!(reduction, Reduction::Min | Reduction::Max | Reduction::ArgMin | Reduction::ArgMax);
        ensure!(
            count > 0.0 || !needs_elements,
            InvalidArgument,
            "a minimum or a maximum needs elements, and the shape {} has none along the axes {}",
            Tuple(self.shape()),
            Tuple(axes)
        );
        match reduction {
            Reduction::Sum => fold(Reducer::Sum, working(total))?.converted(total),
            Reduction::Product => fold(Reducer::Product, working(total))?.converted(total),
            Reduction::Min => fold(Reducer::Min, self.dtype),
            Reduction::Max => fold(Reducer::Max, self.dtype),
            Reduction::Any => fold(Reducer::Max, DType::Bool),
            Reduction::All => fold(Reducer::Min, DType::Bool),
            Reduction::ArgMin => fold(Reducer::ArgMin, searched)?.astype(index),
            Reduction::ArgMax => fold(Reducer::ArgMax, searched)?.astype(index),
            Reduction::Mean => mean(working(float))?.converted(float),
            Reduction::Var => {
                // With a float32 mean, int32 would be promoted to float64, which the device may lack.
                let values = self.converted(working(float))?;
                let distance = binary(Op::Subtract, &values, &mean(working(float))?)?;
                let mut squares = unary(Op::Square, &distance.real()?)?;
                if kind == dtype::Kind::Complex {
                    let other = unary(Op::Square, &distance.imag()?)?;
                    squares = binary(Op::Add, &squares, &other)?;
                }
                let sum = squares.fold(graph, Reducer::Sum, squares.dtype, axes)?;
                let divisor = (count - options.correction).max(0.0);
                binary(Op::Divide, &sum, divisor)?.converted(float.real())
            }
        }
    }

    /// Combines its elements as `dtype` over ascending axes, which stay with one element. A search gives `u32`.
    fn fold(&self, graph: &Locked<'_>, reducer: Reducer, dtype: DType, axes: &[usize]) -> Result<Self> {
        let reduced = Shape::from_iter(axes.iter().copied().filter(|&axis| self.shape()[axis] != 1));
        let extents = Shape::from_iter(reduced.iter().map(|&axis| self.shape()[axis]));
        let shape =
            Shape::from_iter((0..self.ndim()).map(|axis| if axes.contains(&axis) { 1 } else { self.shape()[axis] }));
        let (rows, columns) = (shape.iter().product::<usize>(), extents.iter().product::<usize>());
        let output = if reducer.is_search() { DType::U32 } else { dtype };
        if rows == 0 || columns == 0 || (columns == 1 && reducer.is_search()) {
            let value = if reducer.is_search() { Reducer::Sum } else { reducer }.identity(output);
            return graph.defer(output, shape, Kind::Copy, smallvec![Input::constant(value)]).map(Self::of);
        } else if columns == 1 {
            return self.astype(dtype);
        } else if columns > u32::MAX as usize {
            let can_split = reduced.len() > 1 && !reducer.is_search();
            ensure!(can_split, Unsupported, "cannot reduce {columns} elements at once; the limit is {}", u32::MAX);
            let (outer, inner) = reduced.split_at(reduced.len() / 2);
            return self.fold(graph, reducer, dtype, inner)?.fold(graph, reducer, dtype, outer);
        }
        let mut input = self.input(graph, self.shape())?.cast_to(dtype);
        let stride = |axis: usize| input.strides[axis];
        let across = (0..self.ndim()).filter(|&axis| shape[axis] > 1).map(stride);
        let is_column_major = fused::is_column_major(across, reduced.iter().copied().map(stride));
        let parts = fused::parts_for(graph.device, rows, columns, is_column_major);
        input.strides.extend(Strides::from_iter(reduced.iter().map(|&axis| input.strides[axis])));
        let mut inputs = smallvec![input];
        if reducer.is_search() {
            let strides = shape.iter().map(|_| 0).chain(Layout::contiguous(&extents).strides);
            smallvec::SmallVec::push(&mut inputs, Input::new(Source::Index, DType::U32, 0, strides.collect()));
        }
        graph.defer(output, shape, Kind::Reduce { reducer, extents, parts }, inputs).map(Self::of)
    }
}
