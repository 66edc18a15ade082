//! A merge sort: of rows that fit a workgroup in one launch, and of longer ones in a few more.

use super::pass::{Code, Columns};
use super::text;
use crate::error::Result;

/// The keys of a tile that each lane holds.
const ITEMS: u32 = 8;
/// The runs that one pass merges.
const WAYS: u32 = 4;
const LANES: u32 = 256;

fn tile_lanes(columns: &Columns<'_>) -> u32 {
    // Workgroup memory holds each key and its place.
    let bytes_per_lane = 4 * ITEMS * (text::words(columns.dtype) + 1);
    // Larger workgroups wait longer at their barriers, so only long rows get them.
    let most = if columns.parameters.length <= LANES * ITEMS { LANES } else { 2 * LANES };
    columns.device.lanes(most.min(columns.device.info().limits.workgroup_bytes / bytes_per_lane))
}

/// The longest row that one launch sorts.
pub(super) fn tile(columns: &Columns<'_>) -> u32 {
    tile_lanes(columns) * ITEMS
}

pub(super) fn sort(columns: &mut Columns<'_>, wants_keys: bool) -> Result<()> {
    let (rows, length, tile) = (columns.parameters.rows, columns.parameters.length, tile(columns));
    let mut run = length.min(tile).next_power_of_two();
    columns.parameters.shift = run.ilog2();
    columns.parameters.tiles_per_row = length.div_ceil(tile);
    let constants = [("LANES", tile / ITEMS), ("ITEMS", ITEMS), ("NEIGHBOURS", ITEMS - 1)];
    let code = Code { name: "sort_tiles", texts: &[include_str!("wgsl/tile.wgsl")], constants: &constants };
    let moved = columns.room(wants_keys || run < length)?;
    columns.launch(&code, rows.div_ceil(tile / run) * length.div_ceil(tile), &moved, None)?;
    columns.advance(moved);

    let lanes = columns.device.lanes(LANES);
    let constants = [("LANES", lanes), ("OTHERS", WAYS - 1)];
    let code = Code { name: "merge_runs", texts: &[include_str!("wgsl/merge.wgsl")], constants: &constants };
    while run < length {
        columns.parameters.shift = run.ilog2();
        run *= WAYS;
        let moved = columns.room(wants_keys || run < length)?;
        columns.launch(&code, columns.count().div_ceil(lanes), &moved, None)?;
        columns.advance(moved);
    }
    Ok(())
}
