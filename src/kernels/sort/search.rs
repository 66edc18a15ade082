//! Searches in the order of a sort.

use super::pass::{self, Code, Keys, Moved};
use super::{Rows, pack, text};
use crate::error::Result;
use crate::kernels::fused::Program;
use crate::{Arg, Buffer};

const MOST_LANES: u32 = 256;
/// The keys of a chunk that a lane loads at a time.
const ITEMS: u32 = 4;
const LARGEST_TEAM: u32 = 64;

impl<'a> Rows<'a> {
    /// The key that would be sorted first in each whole chunk of each row. `chunk` is a power of two, and at least 4.
    pub fn best_of_chunks(self, keys: Keys<'a>, chunk: u32) -> Result<Buffer> {
        let mut columns = self.columns(keys, None);
        columns.parameters.shift = chunk.ilog2();
        let (lanes, count) = (self.device.lanes(MOST_LANES), self.count * (self.length / chunk));
        let team = LARGEST_TEAM.min(lanes);
        let constants = [("LANES", lanes), ("ITEMS", ITEMS), ("TEAM", team)];
        let code = Code { name: "find_best", texts: &[include_str!("wgsl/best.wgsl")], constants: &constants };
        let bests = pass::allocate(self.device, count, 4 * text::words(self.dtype))?;
        let moved = Moved { keys: Some(bests.clone()), values: None };
        columns.launch(&code, count.div_ceil(lanes / team.min(chunk / ITEMS)), &moved, None)?;
        pack(bests, count, self.dtype)
    }
}

/// For each of a program's values, the `u32` count of the table's elements that are less, or with `is_right` not
/// greater. The table is sorted and not empty. It has the values' type, which is not narrow.
pub(crate) fn search(table: &Buffer, keys: &Program, is_right: bool) -> Result<Buffer> {
    let (dtype, count, lanes) = (keys.result_type(0), keys.count(), keys.device().lanes(MOST_LANES));
    let parameters = [count, (table.len() / dtype.size() as u64) as u32, 0, is_right.into()];
    let places = pass::allocate(keys.device(), count, 4)?;
    let args = [Arg::value("parameters", &parameters), Arg::buffer("table", table), Arg::buffer("places", &places)];
    let own = || text::expand(include_str!("wgsl/search.wgsl"), &[("LANES", lanes)]);
    let source = || [text::order(dtype), text::computed_keys(dtype), own()].concat();
    keys.launch("search", source, [count.div_ceil(lanes), 1, 1], &args)?;
    Ok(places)
}
