//! Memory that is shared with CUDA or a renderer.

pub(super) mod cuda;
mod export;
