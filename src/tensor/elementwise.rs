//! Elementwise operations, casts and gathers. None of them runs until its result is needed.

use smallvec::{SmallVec, smallvec};

use super::graph::bounds::{Locked, with_graph};
use super::graph::evaluate;
use super::graph::expression::{Input, Kind};
use super::handle::Tensor;
use super::layout::{self, Layout, Shape};
use crate::Device;
use crate::error::{Result, ensure, error};
use crate::kernels::constant::Number;
use crate::kernels::dtype::DType;
use crate::kernels::fused::Function;
use crate::kernels::operations::{self, Argument, Op, Resolved, Typed};

/// A tensor, or a number that takes the type of the tensors beside it.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// It is broadcast with the other operands.
    Tensor(&'a Tensor),
    /// Another value compiles nothing.
    Number(Number),
}

impl<'a> From<&'a Tensor> for Operand<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl<T: Into<Number>> From<T> for Operand<'_> {
    fn from(number: T) -> Self {
        Self::Number(number.into())
    }
}

impl<'a> Operand<'a> {
    fn tensor(&self) -> Option<&'a Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub(crate) fn typed(&self) -> Typed {
        match *self {
            Self::Tensor(tensor) => Typed::Tensor(tensor.dtype),
            Self::Number(number) => Typed::Number(number),
        }
    }
}

pub(super) fn unary(op: Op, a: &Tensor) -> Result<Tensor> {
    Tensor::apply(op, &[a.into()])
}

pub(super) fn binary<'a>(op: Op, a: &'a Tensor, b: impl Into<Operand<'a>>) -> Result<Tensor> {
    Tensor::apply(op, &[a.into(), b.into()])
}

/// `a` where the condition holds, and `b` elsewhere.
pub(super) fn choose<'a>(
    condition: &'a Tensor,
    a: impl Into<Operand<'a>>,
    b: impl Into<Operand<'a>>,
) -> Result<Tensor> {
    Tensor::apply(Op::Where, &[condition.into(), a.into(), b.into()])
}

impl Tensor {
    /// An operation on operands that broadcast together. At least one must be a tensor.
    pub fn apply(op: Op, operands: &[Operand<'_>]) -> Result<Self> {
        let first = operands.iter().find_map(Operand::tensor);
        let first =
            first.ok_or_else(|| error!(InvalidArgument, "`{}` needs a tensor among its operands", op.name()))?;
        Self::apply_on(first.device(), op, operands)
    }

    pub(super) fn apply_on(device: &Device, op: Op, operands: &[Operand<'_>]) -> Result<Self> {
        let (name, arity, count) = (op.name(), op.arity(), operands.len());
        ensure!(count == arity, InvalidArgument, "`{name}` takes {arity} operands, and was given {count}");
        with_graph(device, |graph| {
            let types = SmallVec::<[Typed; 3]>::from_iter(operands.iter().map(Operand::typed));
            let Resolved { op, inputs, output } = operations::resolve(op, &types, device.info().features)?;
            let shape = layout::common_shape(operands.iter().filter_map(Operand::tensor).map(Self::shape))?;
            let inputs = inputs.into_iter().map(|(argument, dtype)| {
                let operand = match argument {
                    Argument::Operand(position) => operands[position],
                    Argument::Number(number) => Operand::Number(number),
                };
                match operand {
                    Operand::Tensor(tensor) => Ok(tensor.input(graph, &shape)?.cast_to(dtype)),
                    Operand::Number(number) => number.to_constant(dtype).map(Input::constant),
                }
            });
            let inputs = inputs.collect::<Result<_>>()?;
            Self::in_input_order(graph, output, shape, Kind::Apply(op), inputs)
        })
    }

    /// A new tensor with its elements converted, as C converts them.
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        with_graph(self.device(), |graph| {
            let input = self.input(graph, self.shape())?.cast_to(dtype);
            Self::in_input_order(graph, dtype, self.layout.shape.clone(), Kind::Copy, smallvec![input])
        })
    }

    /// Itself, unless it must be converted.
    pub(super) fn converted(&self, dtype: DType) -> Result<Self> {
        if self.dtype == dtype { Ok(self.clone()) } else { self.astype(dtype) }
    }

    /// A new tensor with the same elements, in C order.
    pub fn copy(&self) -> Result<Self> {
        with_graph(self.device(), |graph| {
            let input = self.input(graph, self.shape())?;
            graph.defer(self.dtype, self.layout.shape.clone(), Kind::Copy, smallvec![input]).map(Self::of)
        })
    }

    /// Itself if it is in C order, and otherwise a copy that is.
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_contiguous() { Ok(self.clone()) } else { self.copy() }
    }

    /// A function of operands that broadcast together, and keep their types.
    pub(crate) fn call(function: &'static Function, operands: &[&Self], output: DType) -> Result<Self> {
        with_graph(operands[0].device(), |graph| {
            let shape = layout::common_shape(operands.iter().map(|operand| operand.shape()))?;
            let inputs = operands.iter().map(|operand| operand.input(graph, &shape)).collect::<Result<_>>()?;
            Self::in_input_order(graph, output, shape, Kind::Call(function), inputs)
        })
    }

    /// `result[c] = self[p0[c], p1[c], ..., c]`. The `u32` positions address its first axes, and must be in range.
    /// Its other axes broadcast together with them.
    pub(crate) fn gather(&self, positions: &[&Self]) -> Result<Self> {
        if self.shape()[..positions.len()].contains(&0) {
            // No position is in range, but they are computed all the same, so that they can report it.
            let shape = Shape::from_iter(
                self.shape().iter().enumerate().map(|(axis, &extent)| if axis < positions.len() { 1 } else { extent }),
            );
            return Self::full(self.device(), self.dtype, &[], 0)?.broadcast_to(&shape)?.gather(positions);
        }
        with_graph(self.device(), |graph| {
            let rest = self.with_layout(self.layout.permuted(&Shape::from_iter(positions.len()..self.ndim())));
            let operands = || [&rest].into_iter().chain(positions.iter().copied());
            let shape = layout::common_shape(operands().map(Self::shape))?;
            evaluate::store(&self.node(graph)?)?;
            let inputs = operands().map(|operand| operand.input(graph, &shape)).collect::<Result<_>>()?;
            graph.defer(self.dtype, shape, Kind::Gather(self.strides()[..positions.len()].into()), inputs).map(Self::of)
        })
    }

    /// As in NumPy, the result's axes lie in memory as those of its operands do, so that nothing is transposed.
    fn in_input_order(
        graph: &Locked<'_>,
        dtype: DType,
        shape: Shape,
        kind: Kind,
        mut inputs: SmallVec<[Input; 2]>,
    ) -> Result<Self> {
        let is_sorted =
            |input: &Input| input.strides.iter().filter(|&&stride| stride != 0).is_sorted_by(|a, b| a.abs() >= b.abs());
        let order = (!inputs.iter().all(is_sorted)).then(|| common_order(&shape, &inputs)).flatten();
        let Some(order) = order else { return graph.defer(dtype, shape, kind, inputs).map(Self::of) };
        for input in inputs.iter_mut().filter(|input| input.node().is_some()) {
            input.strides = order.iter().map(|&axis| input.strides[axis]).collect();
        }
        let mut result = Self::of(graph.defer(dtype, order.iter().map(|&axis| shape[axis]).collect(), kind, inputs)?);
        result.layout = result.layout.permuted(&layout::inverse_order(&order));
        Ok(result)
    }
}

/// The order of the axes in memory, if all the inputs that are not broadcast agree on it.
fn common_order(shape: &Shape, inputs: &[Input]) -> Option<Shape> {
    let layouts = inputs.iter().filter(|input| input.node().is_some());
    let layouts = layouts.map(|input| Layout { shape: shape.clone(), strides: input.strides.clone(), offset: 0 });
    let mut orders = layouts.filter(Layout::is_unbroadcast).map(|layout| layout.memory_order());
    orders.next().filter(|first| orders.all(|other| other == *first))
}
