//! Norms of vectors.

use crate::Tensor;
use crate::error::Result;
use crate::kernels::dtype::Kind;
use crate::kernels::operations::Op;
use crate::tensor::elementwise::{binary, unary};
use crate::tensor::reduce::{ReduceOptions, Reduction};

impl Tensor {
    /// The norm of this order over some axes, or over all with `None`. Order 2 is the Euclidean one, an infinity gives
    /// the greatest or the least magnitude, and 0 counts the elements that are not zero.
    pub fn norm(&self, order: f64, axes: Option<&[isize]>, keep_dims: bool) -> Result<Self> {
        let is_exact = self.dtype.kind() < Kind::Float;
        let dtype = if is_exact { self.widest(Kind::Float) } else { self.dtype };
        let (x, real) = (self.converted(dtype.widened())?, dtype.widened().real());
        let options = ReduceOptions { axes, keep_dims, ..ReduceOptions::default() };
        let sum = |terms: Self| terms.reduce(Reduction::Sum, &options);
        let norm = match order {
            0.0 => sum(binary(Op::NotEqual, &x, 0.0)?)?.converted(real)?,
            1.0 => sum(unary(Op::Abs, &x)?)?,
            2.0 if x.dtype == real => unary(Op::Sqrt, &sum(unary(Op::Square, &x)?)?)?,
            2.0 => {
                let squares = binary(Op::Multiply, &unary(Op::Conj, &x)?, &x)?;
                unary(Op::Sqrt, &sum(unary(Op::Real, &squares)?)?)?
            }
            // No magnitude is below zero, so that is the greatest of none.
            f64::INFINITY if x.size() == 0 => sum(unary(Op::Abs, &x)?)?,
            f64::INFINITY => unary(Op::Abs, &x)?.reduce(Reduction::Max, &options)?,
            f64::NEG_INFINITY => unary(Op::Abs, &x)?.reduce(Reduction::Min, &options)?,
            _ => binary(Op::Power, &sum(binary(Op::Power, &unary(Op::Abs, &x)?, order)?)?, order.recip())?,
        };
        norm.converted(dtype.real())
    }
}
