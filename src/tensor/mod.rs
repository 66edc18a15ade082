//! Typed, strided arrays on a device, with NumPy's operations.

pub use crate::kernels::constant::Number;
pub use crate::kernels::dtype::DType;
pub use crate::kernels::operations::Op;
