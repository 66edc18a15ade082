//! What executors run. Commands take effect in order, within and across submissions.

use std::sync::Arc;

use super::clock::Queries;
use super::memory::{Pitched, Region};
use super::pipeline::{Compiled, Pipeline};
use super::sampler::DeviceSampler;
use super::texture::Texture;
use crate::plan::PerBinding;
use crate::plan::array_copies::TexelBox;
use crate::shader::rewrite::Descriptor;

/// Every region is whole words, and none is empty.
#[allow(clippy::large_enum_variant, reason = "a box would cost every launch an allocation")]
pub(crate) enum Command {
    /// Between two different allocations.
    Copy {
        from: Region,
        to: Region,
    },
    Zero(Region),
    /// Fills with [`MARKER`](crate::shader::report::MARKER). Only for the Vulkan executor.
    Mark(Region),
    Dispatch {
        pipeline: Arc<Pipeline>,
        bindings: PerBinding<Resource>,
        groups: Groups,
    },
    /// Writes the time at which all earlier commands are done.
    ReadClock {
        queries: Arc<Queries>,
        index: u32,
    },
    /// Copies as many of the first readings as fit.
    CopyReadings {
        queries: Arc<Queries>,
        to: Region,
    },
    /// The pitch is a multiple of 256, and the offset one of 4 and of the element size.
    ArrayCopy {
        texture: Arc<Texture>,
        texels: TexelBox,
        rows: Pitched,
        direction: Direction,
    },
}

/// Into or out of an array, or the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    In,
    Out,
}

#[derive(Clone)]
pub(crate) enum Resource {
    Memory(Region),
    Texture(Arc<Texture>),
    Sampler(Arc<DeviceSampler>),
}

pub(crate) enum Groups {
    Direct([u32; 3]),
    Indirect(Region),
}

impl Command {
    /// A dispatch along x of one of the library's own kernels.
    pub fn dispatch<const N: usize>(pipeline: &Arc<Pipeline>, bindings: [Region; N], groups: u32) -> Self {
        let bindings = bindings.into_iter().map(Resource::Memory).collect();
        Self::Dispatch { pipeline: Arc::clone(pipeline), bindings, groups: Groups::Direct([groups, 1, 1]) }
    }

    /// Whether only wgpu can run it.
    pub fn needs_wgpu(&self) -> bool {
        match self {
            Self::Copy { .. } | Self::Zero(_) | Self::Mark(_) | Self::ReadClock { .. } | Self::CopyReadings { .. } => {
                false
            }
            Self::Dispatch { pipeline, .. } => matches!(*pipeline.compiled, Compiled::Portable(_)),
            Self::ArrayCopy { .. } => true,
        }
    }

    pub fn stored_textures(&self) -> impl Iterator<Item = &Texture> {
        let bound = match self {
            Self::Dispatch { pipeline, bindings, .. } => Some(bindings.iter().zip(&pipeline.descriptors)),
            _ => None,
        };
        bound.into_iter().flatten().filter_map(|pair| match pair {
            (Resource::Texture(texture), Descriptor::Texture { writable: true, .. }) => Some(&**texture),
            _ => None,
        })
    }

    /// Visits each region with whether the command may write to it.
    pub fn for_each_region(&self, mut visit: impl FnMut(&Region, bool)) {
        match self {
            Self::Copy { from, to } => {
                visit(from, false);
                visit(to, true);
            }
            Self::Zero(region) | Self::Mark(region) | Self::CopyReadings { to: region, .. } => visit(region, true),
            Self::ReadClock { .. } => {}
            Self::ArrayCopy { rows, direction, .. } => visit(&rows.region, *direction == Direction::Out),
            Self::Dispatch { pipeline, bindings, groups } => {
                for (resource, descriptor) in bindings.iter().zip(&pipeline.descriptors) {
                    let Resource::Memory(region) = resource else { continue };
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
            Self::Mark(_) => words.push(6),
            Self::ReadClock { queries, index } => words.extend([4, queries.id, (*index).into()]),
            Self::CopyReadings { queries, .. } => words.extend([5, queries.id]),
            Self::ArrayCopy { .. } => unreachable!("wgpu encodes these anew each time"),
            Self::Dispatch { pipeline, groups: Groups::Indirect(_), .. } => words.extend([2, pipeline.id]),
            Self::Dispatch { pipeline, groups: Groups::Direct([x, y, z]), .. } => {
                words.extend([3, pipeline.id, (*x).into(), (*y).into(), (*z).into()]);
            }
        }
        if let Self::Dispatch { bindings, .. } = self {
            words.extend(bindings.iter().filter_map(|resource| match resource {
                Resource::Memory(_) => None,
                Resource::Texture(texture) => Some(texture.facts.id),
                Resource::Sampler(sampler) => Some(sampler.id),
            }));
        }
        self.for_each_region(|region, _| words.extend([region.memory.id, region.offset, region.len]));
    }
}
