//! The public objects.

pub(crate) mod arg;
pub(crate) mod array;
pub(crate) mod buffer;
pub(crate) mod device;
pub(crate) mod event;
pub(crate) mod kernel;
pub(crate) mod recording;
pub(crate) mod registry;
pub(crate) mod sequence;
pub(crate) mod sharing;
pub(crate) mod transfers;
