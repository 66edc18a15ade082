//! Every operator and built-in function on edge values, on every executor and against CPU references.

#[path = "../common/mod.rs"]
mod common;

mod accuracy;
mod conversions;
mod f64_calls;
mod floats;
mod geometry;
mod integers;
mod loops;
mod order;
mod precise;
mod sharing;
mod table;
mod types;
