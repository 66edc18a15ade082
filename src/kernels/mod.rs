//! Generates and launches the kernels for maps, reductions, scans and sorts.
//!
//! A `recipe` says what to compute. `infer` checks its text and `generate` writes its WGSL, both without a
//! device. `map`, `unordered`, `tiles` and `sort` then fill a `sink`.

pub(crate) mod algebra;
pub(crate) mod chunks;
pub(crate) mod constant;
pub(crate) mod dtype;
pub(crate) mod generate;
pub(crate) mod infer;
pub(crate) mod map;
pub(crate) mod number;
pub(crate) mod partial;
pub(crate) mod recipe;
pub(crate) mod sink;
pub(crate) mod sort;
pub(crate) mod text;
pub(crate) mod tiles;
pub(crate) mod unordered;
