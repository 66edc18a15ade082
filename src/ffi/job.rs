//! Batched jobs.
