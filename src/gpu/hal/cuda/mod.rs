//! Shares memory with CUDA on the same GPU. Nothing here runs until a caller asks for that.

pub(crate) mod context;
mod driver;
pub(super) mod exchange;
pub(crate) mod link;
