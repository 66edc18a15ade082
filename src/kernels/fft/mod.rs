//! Fast Fourier transforms of any length, along any axes.
//!
//! A `request` becomes one `Step` for each axis. `plan` cuts a step into passes, each of which reads and writes
//! device memory once. In a pass, a workgroup transforms a few short lines: `stages` shares that work among its lanes,
//! `exchange` lays out the workgroup memory between the stages, and `generate` writes the WGSL, with `butterflies` for
//! the arithmetic and `ends` for the reads and writes. `run` launches the passes, and `host` streams arrays through them.

mod butterflies;
mod ends;
mod exchange;
mod generate;
pub(crate) mod host;
pub(crate) mod plan;
pub(crate) mod request;
pub(crate) mod run;
mod stages;
mod tables;
