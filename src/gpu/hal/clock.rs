//! Readings of a device's own clock.

use std::sync::{Arc, OnceLock};

use super::context::Context;
use super::gl_thread::Confined;
use super::{vulkan, wgpu as portable};
use crate::error::Result;
use crate::host::unique_id;

/// The most readings in one step.
pub(crate) const READINGS: u32 = 64;
pub(crate) const READING_BYTES: u64 = 8;

/// The places that one step's readings are written to.
pub(crate) struct Queries {
    pub id: u64,
    pub set: Confined<QuerySet>,
}

pub(crate) enum QuerySet {
    Vulkan(vulkan::Queries),
    Portable(portable::Queries),
}

impl Queries {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let set = match context.vulkan {
            Some(_) => context.confined(QuerySet::Vulkan(vulkan::Queries::new(context, READINGS)?)),
            None => context.with_wgpu(|device, _| {
                Ok(context.confined(QuerySet::Portable(portable::Queries::new(device, READINGS))))
            })?,
        };
        Ok(Arc::new(Self { id: unique_id(), set }))
    }
}

/// What a reading is for.
#[derive(Clone)]
pub(crate) enum Reading {
    Event(Arc<OnceLock<u64>>),
    KernelStart,
    KernelEnd {
        entry_point: String,
    },
    /// The start or end of a step, for the profile.
    Edge,
}

/// A device's clock.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    pub nanoseconds_per_tick: f64,
    /// The count wraps round at this many bits.
    pub bits: u32,
}

impl Clock {
    pub fn nanoseconds_between(self, start: u64, end: u64) -> f64 {
        let unused = 64 - self.bits;
        ((end.wrapping_sub(start) << unused).cast_signed() >> unused) as f64 * self.nanoseconds_per_tick
    }
}
