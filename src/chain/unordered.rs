//! Counts, sums, minima and maxima, which may take their elements in any order.
//!
//! One launch leaves about a thousand totals, and the host combines those sooner than a second
//! launch could start. The shape of the tree depends only on the number of elements and the device.

use super::algebra::Algebra;
use super::number::Bits;
use super::partial::{LONGEST_RUN, Partial};
use super::pieces::{self, Job, Run};
use crate::Arg;
use crate::error::Result;

/// Together these keep a large GPU busy to the end, and leave the host few totals.
const FEWEST_GROUPS: u32 = 1024;
const MOST_LANES: u32 = 512;
/// A lane adds its tiles one after another, so more would cost a float sum its accuracy.
const MOST_TILES: u32 = 32;

/// The combination of `initial` and all the elements, under a built-in operation or none.
pub(super) fn reduce(run: &Run<'_>, algebra: Algebra<'_>, initial: Option<Bits>) -> Result<Partial> {
    let seed = algebra.seed(initial);
    if run.count == 0 {
        return Ok(seed);
    }
    let longest = run.longest_piece(run.arrays(), [].into_iter());
    let lanes = pieces::lanes(run.device, (longest / LONGEST_RUN).clamp(1, MOST_LANES));
    let (tile, shared) = algebra.tile(run, lanes);
    let text = [&run.typed.declarations, &run.typed.steps, &shared, include_str!("kernels/unordered.wgsl")].concat();
    let kernel = pieces::kernel(run.device, &text, "emc_total")?;
    let tiles = tiles_per_group(run, tile, longest);
    let (span, size) = (tile * tiles, algebra.partial_bytes());
    let mut totals = vec![0_u8; run.count.div_ceil(span) as usize * size];
    run.in_pieces(span, longest, |elements| {
        let (job, staged) = (Job::of(&elements), run.stage(run.arrays(), &elements)?);
        let groups = job.count.div_ceil(span);
        let own = &mut totals[(elements.start / span) as usize * size..][..groups as usize * size];
        let own = [
            Arg::value("emc_job", &job),
            Arg::value("emc_tiles", &tiles),
            Arg::output("emc_totals", own).element_size(0),
        ];
        kernel.launch(pieces::groups(groups), &Vec::from_iter(run.args(&staged).chain(own)))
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

fn tiles_per_group(run: &Run<'_>, tile: u32, longest_piece: u32) -> u32 {
    // Only helpers have loops, and a software driver caps the iterations of all that a lane runs.
    if run.device.info().software && !run.recipe.helpers.is_empty() {
        return 1;
    }
    1 << (run.count / tile / FEWEST_GROUPS).min(longest_piece / tile).clamp(1, MOST_TILES).ilog2()
}
