//! Chains of maps alone: one kernel, which the launch path streams.

use std::ops::Range;

use super::chunks::{self, DeviceChain};
use super::generate;
use super::recipe::Elements;
use super::sink::Sink;
use crate::error::Result;
use crate::kernels::scan::{self, CHUNK, Chunk};
use crate::{Arg, Kernel, Role};

const MOST_LANES: u32 = 256;

pub(crate) fn map(chain: &DeviceChain<'_>, sink: &mut Sink) -> Result<()> {
    let kernel = Kernel::generated(chain.device, ("chain map", chain.typed.id), || {
        let lanes = scan::lane_constants(scan::lanes(chain.device, MOST_LANES));
        [&chain.typed.declarations, &chain.typed.steps, &lanes, CHUNK, include_str!("wgsl/map.wgsl")].concat()
    })?;
    sink.expect(chain.device, chain.count)?;
    // The kernel accesses whole vectors, so a last, partial one in host memory is copied to a buffer.
    let uses_host = sink.host.is_some() || chain.arrays().any(|(_, input)| matches!(input.data, Elements::Host(..)));
    let direct = if uses_host { chain.count / 4 * 4 } else { 0 };
    launch(chain, &kernel, 0..direct, true, sink)?;
    launch(chain, &kernel, direct..chain.count, false, sink)
}

fn launch(
    chain: &DeviceChain<'_>,
    kernel: &Kernel,
    elements: Range<u32>,
    is_direct: bool,
    sink: &mut Sink,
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
    args.push(Arg::value("emc_chunk", &chunk));
    let grid = chunks::groups(chunk.count.div_ceil(4 * kernel.reflection().workgroup_size[0]));
    if let Some(bytes) = sink.next_bytes(chunk.count)?.filter(|_| is_direct) {
        // SAFETY: the bytes lie within those that the sink may write.
        args.push(unsafe { Arg::from_raw("emc_results", bytes.cast(), bytes.len(), true) }.role(Role::Output));
        kernel.launch(grid, &args)?;
        sink.count += chunk.count;
        return Ok(());
    }
    let room = sink.room(chain.device, chunk.count)?;
    args.push(Arg::buffer("emc_results", &room));
    kernel.launch(grid, &args)?;
    sink.put(&room, chunk.count)
}
