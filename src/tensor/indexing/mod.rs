//! Indexing by NumPy's rules, for reading and writing, and the counting that is built on it.

mod access;
mod bins;
mod bits;
mod counting;
mod float_sums;
pub(super) mod key;
pub(super) mod positions;
mod scatter;
mod totals;
