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
//! A [`Chain`] fills in a recipe. `run` checks it, and hands it to the generated kernels or to `cpu`.

pub(crate) mod builder;
pub(crate) mod cpu;
mod inputs;
mod results;
pub(crate) mod run;
mod sorting;

pub use crate::kernels::chains::input::Input;
pub use crate::kernels::chains::recipe::Operation;
pub use crate::kernels::number::{Element, Storable};
pub use builder::Chain;
pub use half::f16;
pub use results::{Report, Results};
