//! What executors run. Commands take effect in order, within and across submissions.

use std::sync::Arc;

use super::gl_thread::Confined;
use super::memory::Region;
use super::{portable, vulkan};
use crate::plan::PerBinding;
use crate::shader::rewrite::Descriptor;

/// A kernel as the driver compiled it.
pub(super) struct Pipeline {
    pub id: u64,
    pub descriptors: Vec<Descriptor>,
    pub compiled: Confined<Compiled>,
}

pub(super) enum Compiled {
    Vulkan(vulkan::Pipeline),
    Portable(portable::Pipeline),
}

/// Every region is whole words, and none is empty.
pub(super) enum Command {
    /// Between two different allocations.
    Copy {
        from: Region,
        to: Region,
    },
    Zero(Region),
    Dispatch {
        pipeline: Arc<Pipeline>,
        bindings: PerBinding<Region>,
        groups: Groups,
    },
}

pub(super) enum Groups {
    Direct([u32; 3]),
    Indirect(Region),
}

impl Command {
    /// Whether only wgpu can run it.
    pub fn needs_wgpu(&self) -> bool {
        matches!(self, Self::Dispatch { pipeline, .. } if matches!(*pipeline.compiled, Compiled::Portable(_)))
    }

    /// Visits each region with whether the command may write to it.
    pub fn for_each_region(&self, mut visit: impl FnMut(&Region, bool)) {
        match self {
            Self::Copy { from, to } => {
                visit(from, false);
                visit(to, true);
            }
            Self::Zero(region) => visit(region, true),
            Self::Dispatch { pipeline, bindings, groups } => {
                for (region, descriptor) in bindings.iter().zip(&pipeline.descriptors) {
                    visit(region, *descriptor == Descriptor::Storage { writable: true });
                }
                if let Groups::Indirect(counts) = groups {
                    visit(counts, false);
                }
            }
        }
    }

    /// Appends words that equal another command's only if the two do the same thing.
    pub fn identify(&self, words: &mut Vec<u64>) {
        match self {
            Self::Copy { .. } => words.push(0),
            Self::Zero(_) => words.push(1),
            Self::Dispatch { pipeline, groups: Groups::Indirect(_), .. } => words.extend([2, pipeline.id]),
            Self::Dispatch { pipeline, groups: Groups::Direct([x, y, z]), .. } => {
                words.extend([3, pipeline.id, (*x).into(), (*y).into(), (*z).into()]);
            }
        }
        self.for_each_region(|region, _| words.extend([region.memory.id, region.offset, region.len]));
    }
}
