//! The graph of values that are yet to be computed.
//!
//! A `node` is one value, which has an `expression` until it is stored. `fusion` chooses the nodes that go into a
//! kernel, `lowering` makes a program of them, and `evaluate` runs the kernels that a value needs. `bounds` keeps the
//! graph, and the memory that it holds, small.

mod addresses;
pub(super) mod bounds;
pub(super) mod evaluate;
pub(super) mod expression;
pub(super) mod fusion;
mod lowering;
pub(super) mod node;
pub(super) mod state;
