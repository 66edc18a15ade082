//! Launches and transfers, and the commands that they become.

pub(crate) mod array_transfer;
pub(crate) mod launch;
pub(crate) mod lowering;
pub(crate) mod operation;
