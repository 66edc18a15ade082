//! The C exports. Each converts its arguments, makes one call and stores the result.
//!
//! Doc comments here are the C reference. An `unsafe` export relies on what its comment and the
//! top of the header ask of pointers, and on nothing else.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod array;
mod buffer;
mod chain;
mod config;
mod convert;
mod debugging;
mod device;
mod event;
mod growth;
mod handles;
mod host;
mod job;
mod kernel;
mod launch;
mod logging;
mod one_call;
mod postponed;
mod reflection;
mod sequence;
mod sharing;
mod source;
mod status;
mod tensor;
