//! Counts, sums, minima and maxima, which may take their elements in any order.
//!
//! One launch leaves about a thousand totals, and the host combines those sooner than a second
//! launch could start. The shape of the tree depends only on the number of elements and the device.

use super::algebra::Algebra;
use super::chunks::{self, DeviceChain};
use super::partial::Partial;
use crate::error::Result;
use crate::kernels::number::Bits;
use crate::kernels::scan::{self, CHUNK, Chunk, Tiling};
use crate::{Arg, Kernel};

/// Together these keep a large GPU busy to the end, and leave the host few totals.
const FEWEST_GROUPS: u32 = 1024;
const MOST_LANES: u32 = 512;
/// A lane adds its tiles one after another, so more would cost a float sum its accuracy.
const MOST_TILES: u32 = 32;

/// The combination of `initial` and all the elements, under a built-in operation or none.
pub(crate) fn reduce(chain: &DeviceChain<'_>, algebra: Algebra<'_>, initial: Option<Bits>) -> Result<Partial> {
    let seed = algebra.seed(initial);
    if chain.count == 0 {
        return Ok(seed);
    }
    let longest = chain.longest_chunk(chain.arrays(), [].into_iter());
    let lanes = scan::lanes(chain.device, (longest / Tiling::LONGEST_RUN).min(MOST_LANES));
    let tiling =
        Tiling { lanes, ..Tiling::new(chain.device, chain.typed.result.size(), algebra.partial_bytes() as u32) };
    let kernel = Kernel::generated(chain.device, ("chain total", chain.typed.id, algebra, tiling), || {
        let (typed, own) = (chain.typed, include_str!("wgsl/unordered.wgsl"));
        [&typed.declarations, &typed.steps, &tiling.constants(), &algebra.partials(), CHUNK, own].concat()
    })?;
    let tile = tiling.tile();
    let tiles = tiles_per_group(chain, tile, longest);
    let (span, size) = (tile * tiles, algebra.partial_bytes());
    let mut totals = vec![0_u8; chain.count.div_ceil(span) as usize * size];
    chain.in_chunks(span, longest, |elements| {
        let (chunk, staged) = (Chunk::of(&elements), chain.stage(chain.arrays(), &elements)?);
        let groups = chunk.count.div_ceil(span);
        let own = &mut totals[(elements.start / span) as usize * size..][..groups as usize * size];
        let own = [
            Arg::value("emc_chunk", &chunk),
            Arg::value("emc_tiles", &tiles),
            Arg::output("emc_totals", own).element_size(0),
        ];
        kernel.launch(chunks::groups(groups), &Vec::from_iter(chain.args(&staged).chain(own)))
    })?;
    let join = |a: Partial, b: Partial| Partial {
        value: algebra.combine(a.value, b.value),
        count: a.count.wrapping_add(b.count),
    };
    let mut level: Vec<Partial> = totals.chunks_exact(size).map(Partial::decode).collect();
    while level.len() > 1 {
        let kept = level.len().div_ceil(2);
        let (front, back) = level.split_at_mut(kept);
        front.iter_mut().zip(back).for_each(|(a, b)| *a = join(*a, *b));
        level.truncate(kept);
    }
    Ok(join(seed, level[0]))
}

fn tiles_per_group(chain: &DeviceChain<'_>, tile: u32, longest_chunk: u32) -> u32 {
    // Only helpers have loops, and a software driver caps the iterations of all that a lane runs.
    if chain.device.info().software && !chain.recipe.helpers.is_empty() {
        return 1;
    }
    1 << (chain.count / tile / FEWEST_GROUPS).min(longest_chunk / tile).clamp(1, MOST_TILES).ilog2()
}
