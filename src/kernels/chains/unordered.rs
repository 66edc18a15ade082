//! Counts, sums, minima and maxima, which may take their elements in any order.
//!
//! One launch leaves about a thousand totals, and the host combines those sooner than a second
//! launch could start. The shape of the tree depends only on the number of elements and the device.

use std::ops::Range;

use super::algebra::Algebra;
use super::chunks::DeviceChain;
use super::partial::Partial;
use crate::error::Result;
use crate::kernels::number::Bits;
use crate::kernels::scan::{CHUNK, Chunk, Tiling};
use crate::{Arg, Buffer, Grid, Kernel};

/// Together these keep a large GPU busy to the end, and leave the host few totals.
const FEWEST_GROUPS: u32 = 1024;
const MOST_LANES: u32 = 512;
/// A lane adds its tiles one after another, so more would cost a float sum its accuracy.
const MOST_TILES: u32 = 32;

/// The launches that make a total for each workgroup, of a chain that has elements.
struct Launches<'a> {
    chain: &'a DeviceChain<'a>,
    kernel: Kernel,
    longest_chunk: u32,
    /// A workgroup's tiles, and its elements.
    tiles: u32,
    span: u32,
    partial_bytes: usize,
}

impl<'a> Launches<'a> {
    fn new(chain: &'a DeviceChain<'a>, algebra: Algebra<'_>) -> Result<Self> {
        let (longest_chunk, size) = (chain.longest_chunk(chain.arrays(), [].into_iter()), algebra.partial_bytes());
        let most = MOST_LANES.min(chain.device.info().limits.workgroup_bytes / size);
        let lanes = chain.device.lanes(most.min(longest_chunk / Tiling::LONGEST_RUN));
        let tiling = Tiling { lanes, ..algebra.tiling(chain.device) };
        let kernel = Kernel::generated(chain.device, ("chain total", chain.typed.id, algebra, tiling), || {
            let (typed, own) = (chain.typed, include_str!("wgsl/unordered.wgsl"));
            [&typed.declarations, &typed.steps, &tiling.constants(), &algebra.partials(), CHUNK, own].concat()
        })?;
        let tiles = tiles_per_group(chain, tiling.tile(), longest_chunk);
        Ok(Self { chain, kernel, longest_chunk, tiles, span: tiling.tile() * tiles, partial_bytes: size as usize })
    }

    /// Where the totals of some elements lie among all.
    fn bytes(&self, elements: &Range<u32>) -> Range<usize> {
        let [start, end] = [elements.start, elements.end].map(|at| at.div_ceil(self.span) as usize);
        start * self.partial_bytes..end * self.partial_bytes
    }

    fn launch(&self, elements: &Range<u32>, totals: Arg<'_>) -> Result<()> {
        let (chunk, staged) = (Chunk::of(elements), self.chain.stage(self.chain.arrays(), elements)?);
        let own = [Arg::value("emc_chunk", &chunk), Arg::value("emc_tiles", &self.tiles), totals];
        let args = Vec::from_iter(self.chain.args(&staged).chain(own));
        self.kernel.launch(Grid::Groups([chunk.count.div_ceil(self.span), 1, 1]), &args)
    }
}

/// Partials on the device that together combine all the elements.
pub(crate) fn totals(chain: &DeviceChain<'_>, algebra: Algebra<'_>) -> Result<Buffer> {
    let launches = Launches::new(chain, algebra)?;
    let totals = Buffer::unwritten(chain.device, launches.bytes(&(0..chain.count)).end as u64)?;
    chain.in_chunks(launches.span, launches.longest_chunk, |elements| {
        let Range { start, end } = launches.bytes(&elements);
        launches.launch(&elements, Arg::buffer("emc_totals", &totals.slice(start as u64..end as u64)?))
    })?;
    Ok(totals)
}

/// The combination of `initial` and all the elements, which are numbers, under a built-in operation or none.
pub(crate) fn reduce(chain: &DeviceChain<'_>, algebra: Algebra<'_>, initial: Option<Bits>) -> Result<Partial> {
    let launches = Launches::new(chain, algebra)?;
    let mut totals = vec![0_u8; launches.bytes(&(0..chain.count)).end];
    chain.in_chunks(launches.span, launches.longest_chunk, |elements| {
        launches.launch(&elements, Arg::output("emc_totals", &mut totals[launches.bytes(&elements)]).element_size(0))
    })?;
    let join = |a: Partial, b: Partial| Partial {
        value: algebra.combine(a.value, b.value),
        count: a.count.wrapping_add(b.count),
    };
    let mut level: Vec<Partial> = totals.chunks_exact(launches.partial_bytes).map(Partial::decode).collect();
    while level.len() > 1 {
        let kept = level.len().div_ceil(2);
        let (front, back) = level.split_at_mut(kept);
        front.iter_mut().zip(back).for_each(|(a, b)| *a = join(*a, *b));
        level.truncate(kept);
    }
    Ok(join(algebra.seed(initial), level[0]))
}

fn tiles_per_group(chain: &DeviceChain<'_>, tile: u32, longest_chunk: u32) -> u32 {
    // Only helpers have loops, and a software driver caps the iterations of all that a lane runs.
    if chain.device.info().software && !chain.recipe.helpers.is_empty() {
        return 1;
    }
    1 << (chain.count / tile / FEWEST_GROUPS).min(longest_chunk / tile).clamp(1, MOST_TILES).ilog2()
}
