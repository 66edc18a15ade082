//! Batches over several devices, with a CPU fallback.
