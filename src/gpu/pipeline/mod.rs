//! Compiled kernels and their cache.

pub(crate) mod program;
