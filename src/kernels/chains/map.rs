//! Chains of maps alone: one kernel, which the launch path streams.

use std::ops::Range;

use super::chunks::DeviceChain;
use super::input::Elements;
use super::sink::{self, Format, Sink};
use super::{generate, packing};
use crate::error::Result;
use crate::kernels::scan::{self, CHUNK, Chunk};
use crate::{Arg, Buffer, Grid, Kernel, Role};

const MOST_LANES: u32 = 256;

pub(crate) fn map(chain: &DeviceChain<'_>, sink: &mut Sink) -> Result<()> {
    let Format::Number(dtype) = sink.format else { unreachable!("only a reduction gives a vector or a struct") };
    let kernel = Kernel::generated(chain.device, ("chain map", chain.typed.id, dtype), || {
        let (typed, lanes) = (chain.typed, scan::lane_constants(chain.device.lanes(MOST_LANES)));
        [&typed.declarations, &typed.steps, &packing::packing(dtype), &lanes, CHUNK, include_str!("wgsl/map.wgsl")]
            .concat()
    })?;
    let run = |elements: Range<u32>, is_direct, results| launch(chain, &kernel, elements, is_direct, results);
    let to_buffer = |elements, is_direct, buffer: &Buffer| run(elements, is_direct, Arg::buffer("emc_results", buffer));
    let (count, bytes) = (chain.count, |count: u32| u64::from(count) * sink.format.size());
    let is_new = sink.host.is_none() && sink.target.is_none();
    // The kernel accesses whole vectors, so a last, partial one in the caller's memory goes through a buffer.
    let reads_host = chain.arrays().any(|(_, input)| matches!(input.data, Elements::Host(..)));
    let direct = if is_new && !reads_host { 0 } else { count / 4 * 4 };
    if is_new {
        let all = sink::vectors(chain.device, count, dtype)?;
        to_buffer(0..direct, true, &all.slice(..bytes(direct))?)?;
        to_buffer(direct..count, false, &all.slice(bytes(direct)..)?)?;
        return sink.put_packed(&all, count);
    }
    // The last elements go first, since the results of the others may overwrite what they read.
    let last = (direct < count).then(|| sink::vectors(chain.device, count - direct, dtype)).transpose()?;
    last.iter().try_for_each(|last| to_buffer(direct..count, false, last))?;
    if let Some(target) = &sink.target {
        let written = target.slice(..bytes(direct))?;
        to_buffer(0..direct, true, &written)?;
        sink.put_packed(&written, direct)?;
    } else if let Some(bytes) = sink.next_bytes(direct)? {
        // SAFETY: the bytes lie within those that the sink may write.
        let results = unsafe { Arg::from_raw("emc_results", bytes.cast(), bytes.len(), true) };
        run(0..direct, true, results.role(Role::Output))?;
        sink.count += direct;
    }
    last.map_or(Ok(()), |last| sink.put_packed(&last, count - direct))
}

/// With `is_direct` the launch takes host memory itself.
fn launch(
    chain: &DeviceChain<'_>,
    kernel: &Kernel,
    elements: Range<u32>,
    is_direct: bool,
    results: Arg<'_>,
) -> Result<()> {
    let chunk = Chunk::of(&elements);
    if chunk.count == 0 {
        return Ok(());
    }
    let indirect = chain.arrays().filter(|(_, input)| !is_direct || input.host_bytes(&elements).is_none());
    let staged = chain.stage(indirect, &elements)?;
    let mut args: Vec<_> = chain.args(&staged).collect();
    for (position, input) in chain.arrays().filter(|_| is_direct) {
        args.extend(input.host_bytes(&elements).map(|bytes| {
            // SAFETY: the bytes lie within the input. The launch allows for results that overlap them.
            unsafe { Arg::from_raw(generate::array_slot(position), bytes.cast(), bytes.len(), false) }
        }));
    }
    args.extend([Arg::value("emc_chunk", &chunk), results]);
    kernel.launch(Grid::Groups([chunk.count.div_ceil(4 * kernel.reflection().workgroup_size[0]), 1, 1]), &args)
}
