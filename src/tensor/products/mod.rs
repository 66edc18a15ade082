//! Products of tensors. Each comes down to a matrix product, or to a sum of elementwise ones.

mod contraction;
mod einsum;
pub(crate) mod host;
mod matmul;
mod norm;
