//! One submission's readings of the device's clock, for timed events and for the device's track in the trace.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::json;

use crate::error::Result;
use crate::gpu::hal::capabilities::Clock;
use crate::gpu::hal::clock::{Queries, READING_BYTES, READINGS};
use crate::gpu::hal::command::Command;
use crate::gpu::hal::context::Context;
use crate::gpu::memory::staging::StagingBlock;
use crate::host::trace;
use crate::plan::limits::ALIGNMENT;

/// The readings come back in the first bytes of the staging memory.
pub(super) const STAGED_BYTES: u64 = (READINGS as u64 * READING_BYTES).next_multiple_of(ALIGNMENT);
/// The readings that the trace adds, at the start and the end of a submission.
const EDGES: u32 = 2;

/// For each device, a reading of its clock and the time in the trace that it was taken for.
static ANCHORS: LazyLock<Mutex<HashMap<u64, (u64, f64)>>> = LazyLock::new(Mutex::default);

/// What a reading is for.
pub(crate) enum Reading {
    Event(Arc<OnceLock<u64>>),
    /// The start of a kernel, or either end of a submission.
    Edge,
    KernelEnd {
        entry_point: String,
        /// Where the entry point is declared.
        source: String,
    },
}

/// What a device does between two readings.
struct Interval {
    readings: [usize; 2],
    written_bytes: u64,
}

#[derive(Default)]
pub(super) struct Readings {
    all: Vec<Reading>,
    /// Empty unless there is a trace.
    intervals: Vec<Interval>,
}

impl Readings {
    pub fn has_room_for(&self, count: u32) -> bool {
        self.all.len() as u32 + count + EDGES <= READINGS
    }

    pub fn add(&mut self, queries: Arc<Queries>, reading: Reading, commands: &mut Vec<Command>) {
        commands.push(Command::ReadClock { queries, index: self.all.len() as u32 });
        self.all.push(reading);
    }

    pub fn close(
        &mut self,
        context: &Arc<Context>,
        block: &mut StagingBlock,
        commands: &mut Vec<Command>,
    ) -> Result<()> {
        if trace::is_on() && context.capabilities.clock.is_some() && !commands.is_empty() {
            let queries = block.queries(context)?;
            (0..EDGES).for_each(|_| self.add(Arc::clone(&queries), Reading::Edge, commands));
            // One of the two goes first.
            commands.rotate_right(1);
            self.intervals = intervals(commands);
        }
        if !self.all.is_empty() {
            let to = block.download.region(0, self.all.len() as u64 * READING_BYTES);
            commands.push(Command::CopyReadings { queries: block.queries(context)?, to });
        }
        Ok(())
    }

    /// Call this once the device has finished the submission.
    pub fn deliver(&self, context: &Context, block: &StagingBlock, submitted_at: Instant) -> Result<()> {
        let Some(clock) = context.capabilities.clock.filter(|_| !self.all.is_empty()) else { return Ok(()) };
        let len = self.all.len() as u64 * READING_BYTES;
        let ticks: Vec<u64> = block.download.mapped(len, false, |copy| bytemuck::pod_collect_to_vec(copy.bytes()))?;
        for (reading, &tick) in self.all.iter().zip(&ticks) {
            if let Reading::Event(time) = reading {
                time.get_or_init(|| tick);
            }
        }
        self.trace(context, clock, &ticks, submitted_at);
        Ok(())
    }

    fn trace(&self, context: &Context, clock: Clock, ticks: &[u64], submitted_at: Instant) {
        let Some((first, last)) = self.intervals.first().zip(self.intervals.last()) else { return };
        let start = ticks[first.readings[0]];
        let offset = |reading: usize| clock.nanoseconds_between(start, ticks[reading]);
        // The two clocks share no origin, but the work began after it was sent and has ended by now.
        let earliest = submitted_at.duration_since(*trace::ORIGIN).as_nanos() as f64;
        let latest = trace::ORIGIN.elapsed().as_nanos() as f64 - offset(last.readings[1]);
        let mut anchors = ANCHORS.lock();
        let (tick, time) = anchors.entry(context.id).or_insert((start, earliest));
        let began = (*time + clock.nanoseconds_between(*tick, start)).min(latest).max(earliest);
        (*tick, *time) = (start, began);
        for &Interval { readings: [from, to], written_bytes } in &self.intervals {
            let (kind, details) = match &self.all[to] {
                Reading::KernelEnd { entry_point, source } => {
                    ("kernel", json!({ "entry_point": entry_point, "source": source }))
                }
                Reading::Event(_) | Reading::Edge => ("copy", json!({ "bytes": written_bytes })),
            };
            trace::device_slice(context.id, &context.info, kind, began + offset(from)..began + offset(to), details);
        }
    }
}

/// `commands` start and end with a reading.
fn intervals(commands: &[Command]) -> Vec<Interval> {
    let (mut intervals, mut previous, mut work) = (Vec::new(), 0, None);
    for command in commands {
        match command {
            Command::ReadClock { index, .. } => {
                let readings = [std::mem::replace(&mut previous, *index as usize), *index as usize];
                intervals.extend(work.take().map(|written_bytes| Interval { readings, written_bytes }));
            }
            Command::ArrayCopy { rows, .. } => *work.get_or_insert(0) += rows.region.len,
            // The library's own kernels make some of the copies.
            _ => {
                let bytes = work.get_or_insert(0);
                command.for_each_region(|region, writes| *bytes += u64::from(writes) * region.len);
            }
        }
    }
    intervals
}
