//! The kernels of chains: maps, filters, reductions and scans from the user's WGSL expressions.
//!
//! A `recipe` says what to compute. `infer` checks its text and `generate` writes its WGSL, both without a
//! device. `map`, `reduce` and `tiles` then fill a `sink`.

pub(crate) mod algebra;
pub(crate) mod chunks;
pub(crate) mod compound;
pub(crate) mod generate;
pub(crate) mod infer;
pub(crate) mod input;
pub(crate) mod map;
pub(crate) mod packing;
pub(crate) mod partial;
pub(crate) mod recipe;
pub(crate) mod reduce;
pub(crate) mod sink;
pub(crate) mod text;
pub(crate) mod tiles;
pub(crate) mod unordered;
