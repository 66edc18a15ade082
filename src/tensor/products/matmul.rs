//! The matrix product, and the dot product of vectors.

use crate::error::{Result, ensure, error};
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::Program;
use crate::kernels::matmul::{Matrices, Product};
use crate::kernels::operations::Op;
use crate::tensor::elementwise::{binary, unary};
use crate::tensor::graph::expression::{Producer, Stored};
use crate::tensor::layout::{Shape, Tuple, checked_axis, common_shape};
use crate::tensor::reduce::{ReduceOptions, Reduction};
use crate::{Buffer, Tensor};

/// Multiplies batches of one shape. The inner axis is the last of both.
struct Matmul(DType);

impl Producer for Matmul {
    fn run(&self, inputs: &[Stored], epilogue: &Program, output: &Buffer) -> Result<()> {
        let rank = inputs[0].shape.len() - 2;
        let operands = [0, 1].map(|side| {
            let Stored { buffer, dtype, strides, offset, .. } = inputs[side].clone();
            let (batch, outer, inner) = (strides[..rank].into(), strides[rank], strides[rank + 1]);
            Matrices { buffer, dtype, offset, batch, outer, inner }
        });
        let (shape, outer) = (&inputs[0].shape, [0, 1].map(|side| inputs[side].shape[rank]));
        Product { batch: shape[..rank].into(), outer, inner: shape[rank + 1], operands, dtype: self.0 }
            .run(epilogue, output)
    }
}

impl Tensor {
    /// The matrix product over the last two axes, as NumPy's `@`. The other axes broadcast, and an operand with one
    /// axis is a vector. The elementwise steps after it are fused into its kernel.
    ///
    /// ```
    /// use emcompute::{Config, Device, Tensor};
    ///
    /// let a = Tensor::from_slice(&Device::shared(Config::default())?, &[2, 2], &[1.0_f32, 2.0, 3.0, 4.0])?;
    /// assert_eq!(a.matmul(&a.permute(&[1, 0])?)?.to_vec::<f32>()?, [5.0, 11.0, 11.0, 25.0]);
    /// # Ok::<(), emcompute::Error>(())
    /// ```
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        let refusal = |reason: String| {
            error!(
                InvalidArgument,
                "cannot multiply the shapes {} and {}: {reason}",
                Tuple(self.shape()),
                Tuple(other.shape())
            )
        };
        if self.ndim() == 0 || other.ndim() == 0 {
            return Err(refusal("matmul needs an axis in each; multiply by a scalar elementwise".into()));
        }
        let a = if self.ndim() == 1 { self.expand_dims(0)? } else { self.clone() };
        let b = if other.ndim() == 1 { other.expand_dims(0)? } else { other.move_axis(-2, -1)? };
        let ((a_batch, a_matrix), (b_batch, b_matrix)) =
            (a.shape().split_at(a.ndim() - 2), b.shape().split_at(b.ndim() - 2));
        if a_matrix[1] != b_matrix[1] {
            return Err(refusal(format!("the inner sizes {} and {} differ", a_matrix[1], b_matrix[1])));
        }
        let batch = common_shape([a_batch, b_batch].into_iter())
            .map_err(|_| refusal("the axes before the last two do not broadcast together".into()))?;
        let spread = |operand: &Self, matrix: &[usize]| operand.broadcast_to(&[&batch[..], matrix].concat());
        let mut product =
            spread(&a, a_matrix)?.times_transpose(&spread(&b, b_matrix)?, self.dtype.promote(other.dtype))?;
        if self.ndim() == 1 {
            product = product.select(-2, 0)?;
        }
        if other.ndim() == 1 { product.select(-1, 0) } else { Ok(product) }
    }

    /// Its matrices times the transposes of the other's. Both have the same batch axes and last axis, and their types
    /// cast safely to `dtype`.
    pub(super) fn times_transpose(&self, other: &Self, dtype: DType) -> Result<Self> {
        let (rank, mut shape) = (self.ndim() - 2, Shape::from(self.shape()));
        let inner = std::mem::replace(&mut shape[rank + 1], other.shape()[rank]);
        if inner == 0 || shape[rank..] == [1, 1] {
            // These are no more than sums, into which the steps before them can be fused.
            return self.expand_dims(-2)?.sum_of_products(&other.expand_dims(-3)?, &[-1], dtype);
        }
        ensure!(u32::try_from(inner).is_ok(), Unsupported, "the inner size is {inner}; the limit is {}", u32::MAX);
        Self::produced(Matmul(dtype), &[self, other], dtype, &shape)
    }

    /// The dot products of the vectors along an axis, with its own conjugated. The other axes broadcast.
    pub fn vecdot(&self, other: &Self, axis: isize) -> Result<Self> {
        let [own, others] =
            [self, other].map(|tensor| checked_axis(axis, tensor.ndim()).map(|axis| tensor.shape()[axis]));
        let (own, others) = (own?, others?);
        ensure!(
            own == others,
            InvalidArgument,
            "the vectors along axis {axis} of the shapes {} and {} have different lengths, {own} and {others}",
            Tuple(self.shape()),
            Tuple(other.shape())
        );
        let mut vectors = self.move_axis(axis, -1)?;
        if self.dtype.kind() == Kind::Complex {
            vectors = unary(Op::Conj, &vectors)?;
        }
        vectors.sum_of_products(&other.move_axis(axis, -1)?, &[-1], self.dtype.promote(other.dtype))
    }

    /// Multiplies elementwise and adds up over some axes, as precisely as a matrix product does.
    pub(super) fn sum_of_products(&self, other: &Self, axes: &[isize], dtype: DType) -> Result<Self> {
        let (own, others) = (self.converted(dtype.widened())?, other.converted(dtype.widened())?);
        binary(Op::Multiply, &own, &others)?.sum_as(axes, dtype)
    }

    /// A sum that keeps this type, in which integers wrap and bools are joined by `or`.
    pub(super) fn sum_as(&self, axes: &[isize], dtype: DType) -> Result<Self> {
        let options = ReduceOptions { axes: Some(axes), dtype: Some(dtype.widened()), ..ReduceOptions::default() };
        if axes.is_empty() { self.converted(dtype) } else { self.reduce(Reduction::Sum, &options)?.converted(dtype) }
    }
}
