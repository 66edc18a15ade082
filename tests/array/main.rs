//! Arrays and samplers, through the Rust API, on every executor and against CPU references.

#[path = "../common/mod.rs"]
mod common;

mod kernels;
mod model;
mod operands;
mod refusals;
mod sampling;
mod transfers;
