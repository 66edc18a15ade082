//! The kernels that scan, compact and reduce in order, for chains and tensors alike.
//!
//! `tree` launches them over any [`Elements`]. A chain's steps are such, and `programs` makes them of a fused program.

mod pass;
mod programs;
mod tree;

pub(crate) use pass::{CHUNK, COUNTED, Chunk, Level, NO_SEED, Pass, Stage, Tiling, lane_constants};
pub(crate) use programs::{nonzero, scan};
pub(crate) use tree::{Elements, Tree};
