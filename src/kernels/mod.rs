//! Generates and launches the library's own kernels, for chains and tensors.

pub(crate) mod chains;
pub(crate) mod constant;
pub(crate) mod convolution;
pub(crate) mod dtype;
pub(crate) mod fft;
pub(crate) mod fused;
pub(crate) mod matmul;
pub(crate) mod number;
pub(crate) mod operations;
pub(crate) mod scan;
pub(crate) mod sort;
