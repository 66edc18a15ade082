//! The hidden uniform block that tells a rewritten kernel which part of the job it runs.

use smallvec::SmallVec;

/// One `vec4<u32>` of the block.
pub(crate) type Row = [u32; 4];

/// The row with the id of the dispatch's first workgroup.
pub(super) const FIRST_GROUP: u32 = 0;
/// The row with the size of the whole grid.
pub(super) const GROUPS: u32 = 1;
/// The row with how many invocations of the last workgroup along each axis run.
pub(super) const LAST_LANES: u32 = 2;
/// The row with how many invocations a skewed dispatch skips, and how many it then runs.
pub(super) const SKEW: u32 = 3;
/// The first of the rows that hold, for each windowed binding, its first element and true length.
pub(super) const WINDOWS: u32 = 4;

/// The part of an array that a dispatch has bound.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub first: u32,
    pub array_length: u32,
}

/// The rows before the windows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    pub first_group: [u32; 3],
    pub groups: [u32; 3],
    pub last_lanes: [u32; 3],
    pub skipped_lanes: u32,
    pub running_lanes: u32,
}

pub(crate) fn encode(position: Position, windows: &[Window]) -> SmallVec<[Row; 8]> {
    let Position { first_group, groups, last_lanes, skipped_lanes, running_lanes } = position;
    let grid = [first_group, groups, last_lanes, [skipped_lanes, running_lanes, 0]].map(|[x, y, z]| [x, y, z, 0]);
    grid.into_iter().chain(windows.iter().map(|window| [window.first, window.array_length, 0, 0])).collect()
}
