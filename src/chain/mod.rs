//! Map, filter, reduce, scan and sort from WGSL expressions, fused so that no step's result is
//! ever stored.
//!
//! ```
//! use emcompute::chain::{Chain, Operation};
//!
//! let (x, y) = ([1.0_f32, -2.0, 3.0], [10.0_f32, 1.0, 30.0]);
//! let chain = Chain::new(&x).array("y", &y).scalar("a", 2.0_f32).map("a * x + y").filter("x > 0.0");
//! assert_eq!(chain.to_vec::<f32>()?, [12.0, 36.0]);
//! assert_eq!(chain.sum::<f32>()?, 48.0);
//! assert_eq!(chain.map("u32(x)").scan(Operation::new("a | b")).to_vec::<u32>()?, [12, 44]);
//! # Ok::<(), emcompute::Error>(())
//! ```
//!
//! A [`Chain`] fills in a `recipe`. `infer` checks its text and `generate` writes its WGSL, both
//! without a device. `run` then hands it to `map`, `tiles`, `sort` or `cpu`, which fill a `sink`.

mod algebra;
mod builder;
mod chunks;
mod cpu;
mod generate;
mod infer;
mod map;
pub(crate) mod number;
mod partial;
pub(crate) mod recipe;
pub(crate) mod run;
pub(crate) mod sink;
mod sort;
mod text;
mod tiles;
mod unordered;

pub use builder::{Chain, Report, Results};
pub use half::f16;
pub use number::Element;
pub use recipe::{Input, Operation};
