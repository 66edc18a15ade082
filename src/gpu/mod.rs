//! Devices and their objects. Each folder imports only from those before it: `hal`, `memory`, `pipeline`, `stream`,
//! `ops`, `scheduler`, `api`.

pub(crate) mod api;
pub(crate) mod hal;
pub(crate) mod memory;
pub(crate) mod ops;
pub(crate) mod pipeline;
pub(crate) mod scheduler;
pub(crate) mod stream;
