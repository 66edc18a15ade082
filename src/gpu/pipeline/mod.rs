//! Compiled kernels and their cache.

pub(crate) mod compiler;
pub(crate) mod program;
