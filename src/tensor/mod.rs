//! Typed, strided arrays on a device, with NumPy's operations.
//!
//! ```
//! use emcompute::tensor::{Op, ReduceOptions, Reduction};
//! use emcompute::{Config, Device, Tensor};
//!
//! let x = Tensor::from_slice(&Device::shared(Config::default())?, &[2, 3], &[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! x.select(1, 0)?.assign(0)?;
//! let squares = Tensor::apply(Op::Square, &[(&x).into()])?;
//! let totals = squares.reduce(Reduction::Sum, &ReduceOptions { axes: Some(&[1]), ..ReduceOptions::default() })?;
//! assert_eq!(totals.to_vec::<f32>()?, [13.0, 61.0]);
//! # Ok::<(), emcompute::Error>(())
//! ```
//!
//! Most operations only add a node to the `graph`. When a result is needed, the nodes that lead to it are fused into
//! as few kernels as pay. The results are those that running each operation at once would give.

mod argument;
mod create;
pub(crate) mod cuda;
mod elementwise;
mod graph;
pub(crate) mod handle;
mod indexing;
mod joining;
mod layout;
pub(crate) mod products;
mod random;
mod recording;
mod reduce;
mod results;
mod scan;
mod signal;
mod sorting;
mod unique;
mod views;
mod write;

pub use elementwise::Operand;
pub use handle::Tensor;
pub use indexing::key::Index;
pub use joining::Padding;
pub use layout::broadcast_shapes;
pub use products::host::{MatrixLayout, matmul};
pub use random::{Distribution, RandomKey};
pub use reduce::{ReduceOptions, Reduction};
pub use results::evaluate;
pub use scan::ScanOptions;
pub use signal::convolution::ConvolveMode;
pub use sorting::{Order, Side};
pub use unique::{Unique, UniqueOptions};

pub use crate::kernels::constant::Number;
pub use crate::kernels::dtype::{DType, Element};
pub use crate::kernels::fft::request::{FftKind, FftNorm, FftOptions};
pub use crate::kernels::operations::Op;
