//! From a request, a kernel's reflection and a device's limits to a checked plan of plain data:
//! what lives where, what moves and which dispatches run. Needs no device.

pub(crate) mod allowances;
mod arguments;
pub(crate) mod array_copies;
mod chunks;
pub(crate) mod grid;
pub(crate) mod limits;
pub(crate) mod pacing;
mod placement;
pub(crate) mod request;
pub(crate) mod runs;
#[cfg(test)]
mod tests;
mod textures;
mod windows;

use std::ops::Range;

use smallvec::SmallVec;

use crate::error::Result;
use crate::shader::reflect::Reflection;
use crate::shader::rewrite::Variant;
use grid::Extent;
use limits::Target;
use request::{Argument, GridRequest, Role};

/// One value for each binding that a kernel uses.
pub(crate) type PerBinding<T> = SmallVec<[T; 8]>;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub variant: Variant,
    /// `None` for a grid that the device reads from a buffer.
    pub extent: Option<Extent>,
    pub placements: PerBinding<Placement>,
    /// How many workgroups along x run before the windows move on.
    pub chunk_groups: u32,
    /// How many invocations each dispatch adds at its start, and skips.
    pub skew: u32,
    /// How much staging memory each submission needs.
    pub staging_bytes: u64,
}

/// How one binding reaches the kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    /// Its position in the request.
    pub argument: usize,
    pub role: Role,
    pub route: Route,
    /// For the profile: why it takes that route, and whether it is streamed.
    pub why: &'static str,
    pub streaming: &'static str,
    /// The bytes of the argument that the kernel sees.
    pub len: u64,
    /// The bytes that belong to each workgroup, if it is bound a chunk at a time.
    pub window_bytes: Option<u64>,
    /// The kernel sees the argument's contents, not zeros.
    pub loads: bool,
    /// The kernel never reads them, so markers stand in for the contents, and only the words that
    /// it replaces come back.
    pub marked: bool,
    /// Its copies may run on the transfer queues. If it is streamed, each chunk in flight has device memory of its own.
    pub suits_transfer_queues: bool,
    /// The kernel's writes reach the argument.
    pub stores: bool,
    /// The kernel replaces every byte, and reads none.
    pub overwrites: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// Small and read-only: travels with the commands.
    Parameter,
    /// A buffer or pinned memory, bound where it is.
    InPlace,
    /// Touched once, or on unified memory: the kernel works in the staging memory itself.
    Mapped,
    /// Too large for that, on unified memory: the kernel works in mapped memory that the launch has to itself.
    MappedWhole,
    /// Copied to device memory and back.
    Copied,
    /// An array or a sampler.
    Object,
    /// A copy of an array that the kernel also writes to.
    Snapshot,
}

impl Placement {
    /// The bytes of the argument that a range of workgroups along x is given.
    pub fn bytes_for(&self, groups: &Range<u32>) -> Range<u64> {
        let boundary = |group: u32, bytes: u64| self.len.min(u64::from(group) * bytes);
        self.window_bytes.map_or(0..self.len, |bytes| boundary(groups.start, bytes)..boundary(groups.end, bytes))
    }
}

impl Plan {
    pub fn new(kernel: &Reflection, target: &Target, grid: GridRequest, arguments: &[Argument<'_>]) -> Result<Self> {
        let extent = Extent::resolve(grid, kernel)?;
        let runs = extent.is_none_or(|extent| !extent.is_empty());
        let matched = arguments::check(kernel, arguments, runs)?;
        // Checked mode reports a stray index itself, with its place in the source.
        if let (GridRequest::Threads(threads), true) = (grid, runs && !target.is_checked) {
            matched.iter().try_for_each(|this| grid::check_reach(threads, this))?;
        }
        placement::place(kernel, target, extent, &matched)
    }

    pub fn is_streamed(&self) -> bool {
        self.placements.iter().any(|placement| placement.window_bytes.is_some())
    }

    /// For a launch whose results could not be told from the markers.
    pub fn upload_outputs(&mut self) {
        self.variant.marked = false;
        self.placements.iter_mut().for_each(|placement| placement.marked = false);
    }
}
