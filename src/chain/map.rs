//! Chains of maps alone: one kernel, which the launch path streams.

use std::ops::Range;

use super::generate;
use super::pieces::{self, Job, Run};
use super::recipe::Data;
use super::sink::Sink;
use crate::error::Result;
use crate::{Arg, Kernel, Role};

const MOST_LANES: u32 = 256;

pub(super) fn map(run: &Run<'_>, sink: &mut Sink) -> Result<()> {
    let lanes = pieces::lanes(run.device, MOST_LANES);
    let own = [include_str!("kernels/job.wgsl"), include_str!("kernels/map.wgsl")];
    let text = [&run.typed.declarations, &run.typed.steps, &generate::lanes(lanes), own[0], own[1]].concat();
    let kernel = pieces::kernel(run.device, &text, "emc_map")?;
    sink.expect(run.device, run.count)?;
    // Host memory ends where it ends, so a last, partial vector of it goes by way of buffers.
    let uses_host = sink.host.is_some() || run.arrays().any(|(_, input)| matches!(input.data, Data::Host(..)));
    let direct = if uses_host { run.count / 4 * 4 } else { 0 };
    launch(run, &kernel, 0..direct, true, sink)?;
    launch(run, &kernel, direct..run.count, false, sink)
}

fn launch(run: &Run<'_>, kernel: &Kernel, elements: Range<u32>, is_direct: bool, sink: &mut Sink) -> Result<()> {
    let job = Job::of(&elements);
    if job.count == 0 {
        return Ok(());
    }
    let indirect = run.arrays().filter(|(_, input)| !is_direct || input.host_bytes(&elements).is_none());
    let staged = run.stage(indirect, &elements)?;
    let mut args: Vec<_> = run.args(&staged).collect();
    for (position, input) in run.arrays().filter(|_| is_direct) {
        args.extend(input.host_bytes(&elements).map(|bytes| {
            // SAFETY: the bytes lie within the input. The launch allows for results that overlap them.
            unsafe { Arg::from_raw(generate::array_slot(position), bytes.cast(), bytes.len(), false) }
        }));
    }
    args.push(Arg::value("emc_job", &job));
    let grid = pieces::groups(job.count.div_ceil(4 * kernel.reflection().workgroup_size[0]));
    if let Some(bytes) = sink.next_bytes(job.count)?.filter(|_| is_direct) {
        // SAFETY: the bytes lie within those that the sink may write.
        args.push(unsafe { Arg::from_raw("emc_results", bytes.cast(), bytes.len(), true) }.role(Role::Output));
        kernel.launch(grid, &args)?;
        sink.count += job.count;
        return Ok(());
    }
    let room = sink.room(run.device, job.count)?;
    args.push(Arg::buffer("emc_results", &room));
    kernel.launch(grid, &args)?;
    sink.put(&room, job.count)
}
