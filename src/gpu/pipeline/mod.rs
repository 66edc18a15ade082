//! Compiled kernels and their cache.

pub(crate) mod compiler;
mod dump;
pub(crate) mod program;
