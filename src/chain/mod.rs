//! Fused map, filter, reduce, scan and sort.
