//! Launches and transfers, and the commands that they become.

mod array_rows;
pub(crate) mod array_transfer;
pub(crate) mod launch;
mod lowering;
pub(crate) mod operation;
pub(crate) mod ranges;
