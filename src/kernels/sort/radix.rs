//! A radix sort of long rows, from the lowest digit up.
//!
//! In each pass one kernel tallies the digits of each tile and of each group of tiles, and another moves the keys. That
//! one adds up the tallies before its own tile, unless they are so many that a scan in between pays.

use naga::valid::Capabilities as Language;

use super::pass::{Code, Columns, Keys, Moved, Parameters};
use crate::error::Result;
use crate::host::deadline::Deadline;
use crate::{Buffer, Device};

/// The keys of a tile that each lane holds. There must be at least as many as a workgroup has teams.
const ITEMS: u32 = 16;
/// The tiles in a group.
const GROUP: u32 = 16;
/// A row with more groups than this has its sums scanned.
const MOST_ADDED_GROUPS: u32 = 32;
/// A sort with more tiles than this has their tallies scanned.
const MOST_ADDED_TILES: u32 = MOST_ADDED_GROUPS * GROUP;
/// The lanes that rank keys together, where no subgroup does. Each has a bit in half a word.
const TEAM: u32 = 16;
const MOST_LANES: u32 = 256;

const DIGITS: &str = include_str!("wgsl/digits.wgsl");
const COUNT: &str = include_str!("wgsl/count.wgsl");
const SCAN: &str = include_str!("wgsl/scan.wgsl");
const MOVE: &str = include_str!("wgsl/move.wgsl");
const MOVE_IN_TEAMS: &str = "@compute @workgroup_size(LANES)
fn move_in_teams(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    move_tile(id.x, lane);
}
";
const MOVE_IN_SUBGROUPS: &str = "@compute @workgroup_size(LANES)
fn move_in_subgroups(
    @builtin(workgroup_id) id: vec3u, @builtin(subgroup_id) team: u32, @builtin(subgroup_invocation_id) member: u32
) {
    move_tile(id.x, team % TEAMS * TEAM + member % TEAM);
}
";

/// The size of the device's subgroups, if it has only one and they can be the teams.
fn subgroup_team(device: &Device, lanes: u32) -> Option<u32> {
    let capabilities = &device.engine().context.capabilities;
    let size = capabilities.min_subgroup_size;
    let is_able = device.info().features.subgroups && capabilities.language.contains(Language::SUBGROUP_BARRIER);
    let fits = (lanes / ITEMS..=lanes.min(u32::BITS)).contains(&size);
    (is_able && size == capabilities.max_subgroup_size && fits).then_some(size)
}

impl Columns<'_> {
    /// Sizes the tiles and their groups, and makes room for their tallies.
    fn new_tallies(&mut self, lanes: u32) -> Result<Buffer> {
        let parameters = &mut self.parameters;
        parameters.tiles_per_row = parameters.length.div_ceil(lanes * ITEMS);
        parameters.groups_per_row = parameters.tiles_per_row.div_ceil(GROUP);
        parameters.scans_groups = (parameters.groups_per_row > MOST_ADDED_GROUPS).into();
        // There are two sets of sums. Each pass adds to one and clears the other.
        let [tallies, sums] = [parameters.tiles_per_row, parameters.groups_per_row]
            .map(|count| u64::from(parameters.rows) * u64::from(count * lanes));
        (parameters.sums, parameters.next_sums) = (tallies as u32, (tallies + sums) as u32);
        let buffer = Buffer::unwritten(self.device, 4 * (tallies + 2 * sums))?;
        buffer.slice(4 * tallies..4 * (tallies + sums))?.fill(&0_u32)?;
        Ok(buffer)
    }

    /// Whether one kernel can bind the keys and the values. Arrays that are bound in parts take several bindings each.
    fn has_bindings_for_both(&self) -> bool {
        let limits = &self.device.info().limits;
        let widest = u64::from(self.count()) * (self.dtype.size() as u64).max(4 * u64::from(self.value_words()));
        limits.storage_bindings >= 5 && widest <= limits.storage_binding_bytes
    }
}

pub(super) fn sort(columns: &mut Columns<'_>, wants_keys: bool) -> Result<()> {
    let device = columns.device;
    // Each lane has its items' cells and five more words in workgroup memory.
    let lanes = device.lanes(MOST_LANES.min(device.info().limits.workgroup_bytes / (4 * (ITEMS + 5)))).max(TEAM);
    let tallies = &columns.new_tallies(lanes)?;
    let Parameters { rows, tiles_per_row, groups_per_row, scans_groups, .. } = columns.parameters;
    let (tiles, subgroup) = (rows * tiles_per_row, subgroup_team(device, lanes));
    let scans_tiles = tiles > MOST_ADDED_TILES;
    let sizes = [("LANES", lanes), ("ITEMS", ITEMS), ("GROUP", GROUP)];
    let method = [
        ("DIGIT_BITS", lanes.ilog2()),
        ("TEAM", subgroup.unwrap_or(TEAM)),
        ("BY_BALLOTS", subgroup.is_some().into()),
        ("BY_BARRIERS", subgroup.is_none().into()),
        ("SCANS_TILES", scans_tiles.into()),
        ("ADDED_TILES", if scans_tiles { 0 } else { GROUP - 1 }),
    ];
    let count = Code { name: "count_digits", texts: &[DIGITS, COUNT], constants: &sizes };
    let scan = Code { name: "scan_tallies", texts: &[DIGITS, SCAN], constants: &sizes };
    let entry = if subgroup.is_some() { MOVE_IN_SUBGROUPS } else { MOVE_IN_TEAMS };
    let constants = &[&sizes[..], &method].concat();
    let move_tiles = Code { name: "move_tiles", texts: &[DIGITS, MOVE, entry], constants };

    let bits = 8 * columns.dtype.size() as u32;
    let digits_of_word = |low: u32| (low..bits.min(low + 32)).step_by(lanes.ilog2() as usize);
    let mut shifts = (0..bits).step_by(32).flat_map(digits_of_word).peekable();
    let mut deadline = Deadline::new(None);
    while let Some(shift) = shifts.next() {
        deadline.check()?;
        columns.parameters.shift = shift;
        // Computed keys are stored as they are counted, since another kernel might round them otherwise.
        let is_computed = matches!(columns.keys, Keys::Computed(_));
        let stored = Moved { keys: is_computed.then(|| columns.room_for_keys(true)).transpose()?, values: None };
        columns.launch(&count, tiles, &stored, Some(tallies))?;
        columns.advance(stored);
        if scans_tiles {
            columns.launch(&scan, rows * (scans_groups * lanes + groups_per_row), &Moved::default(), Some(tallies))?;
        }
        let writes_keys = wants_keys || shifts.peek().is_some();
        let moved = columns.room(writes_keys)?;
        if columns.values.is_none() || columns.has_bindings_for_both() {
            columns.launch(&move_tiles, tiles, &moved, Some(tallies))?;
        } else {
            columns.launch(&move_tiles, tiles, &Moved { keys: None, values: moved.values.clone() }, Some(tallies))?;
            if writes_keys {
                columns.launch(&move_tiles, tiles, &Moved { keys: moved.keys.clone(), values: None }, Some(tallies))?;
            }
        }
        columns.advance(moved);
        std::mem::swap(&mut columns.parameters.sums, &mut columns.parameters.next_sums);
    }
    Ok(())
}
