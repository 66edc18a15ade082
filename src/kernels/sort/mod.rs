//! The stable sort of rows, for chains and tensors.
//!
//! Rows that fit a workgroup, and small sorts, take a merge sort for its few launches. The others take a radix sort.

mod merge;
mod pass;
mod radix;
mod search;
mod text;

use super::dtype::DType;
use crate::error::{Result, Status, error};
use crate::{Arg, Buffer, Device, Grid, Kernel};
use pass::{Columns, Parameters};
pub(crate) use pass::{Keys, Values};
pub(crate) use search::search;
pub(crate) use text::words;

/// Past this many keys in all, the work of merging outweighs the launches that it saves.
const MOST_MERGED: u32 = 1 << 18;

/// Rows of one length that lie one after another. There are at least 1 and fewer than 2^32 keys in all.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub device: &'a Device,
    pub dtype: DType,
    pub count: u32,
    pub length: u32,
    /// Equal keys keep their order, and NaN is last, in either direction.
    pub is_descending: bool,
}

pub(crate) struct Sorted {
    pub keys: Option<Buffer>,
    pub values: Option<Buffer>,
}

impl<'a> Rows<'a> {
    fn columns(self, keys: Keys<'a>, values: Option<Values>) -> Columns<'a> {
        let flip = if self.is_descending { u32::MAX } else { 0 };
        let parameters = Parameters { rows: self.count, length: self.length, flip, ..Parameters::default() };
        Columns { device: self.device, dtype: self.dtype, parameters, keys, values }
    }

    /// Sorts each row into new buffers. Narrow keys come back packed.
    pub fn sort(self, keys: Keys<'a>, values: Option<Values>, wants_keys: bool) -> Result<Sorted> {
        let mut columns = self.columns(keys, values);
        let count = columns.count();
        let is_merged = self.length <= merge::tile(&columns) || count <= MOST_MERGED;
        let sort = if is_merged { merge::sort } else { radix::sort };
        sort(&mut columns, wants_keys).map_err(|cause| match cause.status() {
            Status::Unsupported => error!(Unsupported, "this device cannot sort {count} elements: {cause}"),
            _ => cause,
        })?;
        let keys = match columns.keys {
            Keys::Stored(keys) if wants_keys => Some(pack(keys, count, self.dtype)?),
            _ => None,
        };
        let values = if let Some(Values::Stored(values, _)) = columns.values { Some(values) } else { None };
        Ok(Sorted { keys, values })
    }
}

/// Packs narrow elements that have a word each.
pub(crate) fn pack(words: Buffer, count: u32, dtype: DType) -> Result<Buffer> {
    if dtype.is_narrow() { repack(&words, count, dtype, true) } else { Ok(words) }
}

/// Gives each narrow element a word.
pub(crate) fn unpack(elements: Buffer, count: u32, dtype: DType) -> Result<Buffer> {
    if dtype.is_narrow() { repack(&elements, count, dtype, false) } else { Ok(elements) }
}

fn repack(given: &Buffer, count: u32, dtype: DType, packs: bool) -> Result<Buffer> {
    let (device, size) = (given.device(), dtype.size() as u32);
    let (lanes, size_after) = (device.lanes(256), if packs { size } else { 4 });
    let constants = [("LANES", lanes), ("BITS", 8 * size), ("PACKS", packs.into())];
    let source = || text::expand(include_str!("wgsl/narrow.wgsl"), &constants);
    let results = pass::allocate(device, count, size_after)?;
    let args = [Arg::value("count", &count), Arg::buffer("given", given), Arg::buffer("results", &results)];
    let groups = count.div_ceil(4 / size_after * lanes);
    Kernel::trusted(device, ("repack", constants), source)?.launch(Grid::Groups([groups, 1, 1]), &args)?;
    Ok(results)
}
