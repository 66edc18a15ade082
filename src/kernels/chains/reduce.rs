//! Counts and reductions, whose last step is on the host or, if the result stays there, on the device.

use super::algebra::Algebra;
use super::chunks::DeviceChain;
use super::recipe::Combiner;
use super::sink::Sink;
use super::tiles::Tiles;
use super::unordered;
use crate::error::{Error, Result, error};
use crate::kernels::number::Bits;
use crate::kernels::scan::{self, CHUNK, Chunk};
use crate::{Arg, Buffer, Grid, Kernel};

const MOST_LANES: u32 = 256;

pub(crate) fn nothing_to_reduce() -> Error {
    error!(OutOfRange, "the chain has no elements to reduce, and the operation has no initial value")
}

/// How many elements the filters keep. It waits for that.
pub(crate) fn count(chain: &DeviceChain<'_>) -> Result<u32> {
    if chain.count == 0 || !chain.recipe.is_filtered() {
        return Ok(chain.count);
    }
    let (algebra, mut count) = (Algebra::of(None, chain.typed), [0_u32]);
    if algebra.compound.is_none() {
        return Ok(unordered::reduce(chain, algebra, None)?.count);
    }
    finish(chain, algebra, &unordered::totals(chain, algebra)?, None, 4)?.slice(..4)?.read(&mut count)?;
    Ok(count[0])
}

/// Gives the sink the combination of `initial` and all the elements, or with no combiner their number.
pub(crate) fn reduce(
    chain: &DeviceChain<'_>,
    combiner: Option<&Combiner<'_>>,
    initial: Option<&[u8]>,
    sink: &mut Sink,
) -> Result<()> {
    let (device, algebra) = (Some(chain.device), Algebra::of(combiner, chain.typed));
    let is_known = chain.count == 0 || (combiner.is_none() && !chain.recipe.is_filtered());
    if combiner.is_none() && (is_known || sink.host.is_some()) {
        return sink.put_one(device, &count(chain)?.to_ne_bytes());
    } else if algebra.compound.is_some() && is_known {
        return sink.put_one(device, initial.ok_or_else(nothing_to_reduce)?);
    } else if algebra.compound.is_none() && (is_known || sink.host.is_some()) {
        let initial = initial.map(Bits::from_bytes);
        let total = match algebra.is_custom() {
            _ if is_known => algebra.seed(initial),
            true => Tiles::new(chain, combiner).reduce(initial)?,
            false => unordered::reduce(chain, algebra, initial)?,
        };
        if total.count == 0 && initial.is_none() {
            return Err(nothing_to_reduce());
        }
        return sink.put_one(device, algebra.lower(total.value).bytes(algebra.result()));
    }
    let may_have_nothing = combiner.is_some() && initial.is_none() && chain.recipe.is_filtered();
    if may_have_nothing {
        chain.device.forbid_recording("check that a filter leaves something to reduce, with no initial value")?;
    }
    let totals =
        if algebra.is_custom() { Tiles::new(chain, combiner).total() } else { unordered::totals(chain, algebra) }?;
    let size = if combiner.is_some() { algebra.result_bytes() } else { 4 };
    let result = finish(chain, algebra, &totals, initial, size)?;
    if may_have_nothing {
        let offset = u64::from(algebra.count_offset());
        if totals.slice(offset..offset + 4)?.to_vec::<u32>()? == [0] {
            return Err(nothing_to_reduce());
        }
    }
    sink.put(&result, 1)
}

/// Combines the totals into the first of them, and gives a buffer that starts with the result, of `size` bytes.
fn finish(
    chain: &DeviceChain<'_>,
    algebra: Algebra<'_>,
    totals: &Buffer,
    initial: Option<&[u8]>,
    size: u32,
) -> Result<Buffer> {
    let kernel = Kernel::generated(chain.device, ("chain finish", chain.typed.id, algebra), || {
        let (ty, first, last) = match (algebra.is_counting(), algebra.is_widened()) {
            (true, _) => ("u32", "EMC_IDENTITY", "all.count"),
            (_, true) => ("emc_Total", "initial", "all.value"),
            _ => ("emc_Value", "emc_lift(initial)", "emc_lower(all.value)"),
        };
        let ends = format!(
            "alias emc_Final = {ty};
fn emc_first(initial: emc_Final) -> emc_Total {{ return {first}; }}
fn emc_final(all: emc_Partial) -> emc_Final {{ return {last}; }}
"
        );
        let lanes = scan::lane_constants(chain.device.lanes(MOST_LANES));
        [&chain.typed.declarations, &algebra.partials(), &ends, &lanes, CHUNK, include_str!("wgsl/finish.wgsl")]
            .concat()
    })?;
    let count = (totals.len() / u64::from(algebra.partial_bytes())) as u32;
    let chunk = Chunk { carried: initial.is_some().into(), ..Chunk::of(&(0..count)) };
    // A struct's padding is not written, and a sink takes whole vectors.
    let room = size.next_multiple_of(32);
    let result =
        if algebra.compound.is_some() { Buffer::zeroed } else { Buffer::unwritten }(chain.device, room.into())?;
    let mut first = initial.unwrap_or_default().to_vec();
    first.resize(room as usize, 0);
    let own = [
        Arg::value("emc_chunk", &chunk),
        Arg::input("emc_initial", &first),
        Arg::buffer("emc_totals", totals),
        Arg::buffer("emc_result", &result),
    ];
    kernel.launch(Grid::Groups([1; 3]), &Vec::from_iter(chain.shared_args().chain(own))).map(|()| result)
}
