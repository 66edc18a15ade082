//! The executor that runs commands through wgpu, on every backend. It is the reference for the other.

pub(super) mod executor;
pub(super) mod memory;
pub(super) mod pipeline;
pub(super) mod queries;
pub(super) mod receipt;
