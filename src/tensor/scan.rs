//! Running results along an axis, and the places of the elements that are not zero.

use super::graph::bounds::with_graph;
use super::layout::{Shape, Tuple, checked_axis, checked_size, inverse_order};
use crate::Tensor;
use crate::error::{Result, ensure, error};
use crate::kernels::constant::Number;
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::operations::{Op, Typed, resolve};
use crate::kernels::scan;

/// The operations whose results do not depend on how the elements are grouped, but for rounding.
const ASSOCIATIVE: [Op; 16] = [
    Op::Add,
    Op::Multiply,
    Op::Minimum,
    Op::Maximum,
    Op::Fmin,
    Op::Fmax,
    Op::LogicalAnd,
    Op::LogicalOr,
    Op::LogicalXor,
    Op::BitwiseAnd,
    Op::BitwiseOr,
    Op::BitwiseXor,
    Op::Logaddexp,
    Op::Logaddexp2,
    Op::Hypot,
    Op::Gcd,
];

/// How to scan.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScanOptions {
    /// The elements are converted to this first. Without it, a sum or a product of bools or integers has the device's
    /// widest integer type.
    pub dtype: Option<DType>,
    /// The axis gains a first element, which is the result for no elements: 0 for a sum, 1 for a product, and the
    /// type's highest or lowest value for a minimum or a maximum.
    pub include_initial: bool,
}

impl Tensor {
    /// For each element, the combination of all along an axis up to and including it, as NumPy's `accumulate` gives.
    ///
    /// `op` is an associative operation, such as [`Op::Add`], [`Op::Multiply`], [`Op::Minimum`] or [`Op::Maximum`].
    /// Floats are combined in a tree, in the same order on every run. The steps before the scan are fused into it.
    pub fn scan(&self, op: Op, axis: isize, options: &ScanOptions) -> Result<Self> {
        ensure!(
            ASSOCIATIVE.contains(&op),
            InvalidArgument,
            "cannot scan with `{}`; the operation must be one of {}",
            op.name(),
            ASSOCIATIVE.map(Op::name).join(", ")
        );
        let (axis, features) = (checked_axis(axis, self.ndim())?, self.device().info().features);
        let given = options.dtype.unwrap_or(match (op, self.dtype.kind()) {
            (Op::Add | Op::Multiply, Kind::Bool | Kind::Signed) => DType::widest(Kind::Signed, features),
            (Op::Add | Op::Multiply, Kind::Unsigned) => DType::widest(Kind::Unsigned, features),
            _ => self.dtype,
        });
        let dtype = resolve(op, &[Typed::Tensor(given), Typed::Tensor(given)], features)?.output;
        let initial = options.include_initial.then(|| initial(op, dtype)).transpose()?;
        let mut shape = Shape::from(self.shape());
        shape[axis] += usize::from(options.include_initial);
        let count = checked_size(&shape)?;
        if self.size() == 0 {
            return Self::full(self.device(), dtype, &shape, initial.unwrap_or(Number::Int(0)));
        }
        ensure!(
            count <= u32::MAX as usize,
            Unsupported,
            "a scan of shape {} has {count} results; the limit is {}",
            Tuple(&shape),
            u32::MAX
        );
        // With the axes in the order of memory, neighbouring invocations read neighbouring elements.
        let order = if self.layout.is_unbroadcast() { self.layout.memory_order() } else { (0..self.ndim()).collect() };
        let places = inverse_order(&order);
        let shape = Shape::from_iter(order.iter().map(|&axis| shape[axis]));
        with_graph(self.device(), |_| {
            let source = self.with_layout(self.layout.permuted(&order)).converted(given)?.converted(dtype)?;
            let results = source.scan_in_order(op, &shape, places[axis], initial)?;
            results.with_layout(results.layout.permuted(&places)).converted(dtype)
        })
    }

    /// The results have at least 32 bits. Integers wrap alike when they are narrowed afterwards.
    fn scan_in_order(&self, op: Op, shape: &[usize], axis: usize, initial: Option<Number>) -> Result<Self> {
        let op = match op {
            _ if self.dtype != DType::Bool => op,
            Op::LogicalXor | Op::BitwiseXor => Op::BitwiseXor,
            Op::Add | Op::Maximum | Op::Fmax | Op::LogicalOr | Op::BitwiseOr => Op::BitwiseOr,
            _ => Op::BitwiseAnd,
        };
        let source = self.converted(self.dtype.widened())?;
        let initial = initial.map(|value| Self::full(self.device(), source.dtype, self.shape(), value)).transpose()?;
        let tensors = Vec::from_iter([&source].into_iter().chain(&initial));
        let extents = [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()];
        let extents = extents.map(|extent| extent as u32);
        let results = Self::with_elements(&tensors, |program| scan::scan(program, op, extents, initial.is_some()))?;
        Ok(Self::from_result(results, source.dtype, shape))
    }

    /// The `u32` indices, in C order, of the elements that are not zero. It waits for their number.
    pub fn flat_nonzero(&self) -> Result<Self> {
        if self.size() == 0 {
            return Self::full(self.device(), DType::U32, &[0], 0);
        }
        self.device().forbid_recording("wait for the number of elements that are not zero")?;
        let indices = Self::with_elements(&[&self.converted(DType::Bool)?], scan::nonzero)?;
        let count = indices.len() as usize / DType::U32.size();
        Ok(Self::from_result(indices, DType::U32, &[count]))
    }
}

/// The result of an operation over no elements.
fn initial(op: Op, dtype: DType) -> Result<Number> {
    match op {
        Op::Add => Ok(Number::Int(0)),
        Op::Multiply => Ok(Number::Int(1)),
        Op::Maximum => Ok(Number::extremes(dtype)[0]),
        Op::Minimum => Ok(Number::extremes(dtype)[1]),
        _ => Err(error!(
            InvalidArgument,
            "a scan with `{}` has no initial value; those with add, multiply, minimum and maximum do",
            op.name()
        )),
    }
}
