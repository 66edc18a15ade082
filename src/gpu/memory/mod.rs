//! Memory that is kept for reuse, and host memory that devices reach by themselves.

pub(crate) mod pinned;
pub(crate) mod pinned_pool;
pub(crate) mod pool;
pub(crate) mod staging;
