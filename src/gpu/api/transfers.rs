//! Transfers that do not wait for the device, so that the host's copies overlap the launches between them.

use parking_lot::MutexGuard;

use super::buffer::Buffer;
use super::device::Device;
use crate::error::Result;
use crate::gpu::ops::ranges::BufferRange;
use crate::gpu::stream::Stream;
use crate::gpu::stream::failure::{Access, Effects};
use crate::gpu::stream::recorder::Recorder;
use crate::host::slice::HostRows;
use crate::host::{callback, guard, trace};

/// Submissions in flight. That is enough to stage the next part's input while the last part's output is on its way.
const DEPTH: usize = 8;

/// Each transfer takes its place in call order among the device's other work.
pub(crate) struct Transfers<'a> {
    device: &'a Device,
    stream: Stream,
    staging_bytes: u64,
    /// Launches need staging memory too, so only the caller that has this may keep some between transfers.
    right_to_overlap: Option<MutexGuard<'a, ()>>,
}

impl Device {
    /// Runs `work`, and returns when all that it has read is in host memory. No transfer is over `largest_bytes`.
    pub(crate) fn overlap(
        &self,
        largest_bytes: u64,
        work: impl FnOnce(&mut Transfers<'_>) -> Result<()>,
    ) -> Result<()> {
        callback::forbid_reentry()?;
        self.forbid_recording("work on host memory")?;
        let engine = &self.scheduler.engine;
        let staging_bytes = largest_bytes.next_multiple_of(4).min(engine.context.capabilities.pacing.max_chunk_bytes);
        let mut transfers = Transfers {
            device: self,
            stream: Stream::new(engine, staging_bytes, DEPTH),
            staging_bytes,
            right_to_overlap: self.scheduler.right_to_overlap.try_lock(),
        };
        transfers.stream.is_continuous = true;
        let outcome = guard::call(|| work(&mut transfers).and_then(|()| transfers.stream.finish()));
        outcome.map_err(|error| transfers.stream.explain(error))
    }
}

impl Transfers<'_> {
    /// Packs the rows into `to`, which starts at a whole word, and zeros the rest of the last word.
    pub fn write(&mut self, from: HostRows, to: &Buffer) -> Result<()> {
        let _span = trace::span("buffer write", || serde_json::json!({ "bytes": from.len() }));
        self.run([(to, Access::Overwrite)], |recorder, [to]| recorder.upload_rows(from, &to.region().widened(4)))
    }

    /// Fills the rows from the start of `from`, which is at a whole word, by the end of [`Device::overlap`].
    pub fn read(&mut self, from: &Buffer, to: HostRows) -> Result<()> {
        let _span = trace::span("buffer read", || serde_json::json!({ "bytes": to.len() }));
        self.run([(from, Access::Read)], |recorder, [from]| recorder.download_rows(&from.region().widened(4), to))
    }

    /// A read and a write of whole words, at the starts of two different allocations. They cross the bus at once
    /// where the device allows that.
    pub fn exchange(&mut self, (from, results): (&Buffer, HostRows), (data, to): (HostRows, &Buffer)) -> Result<()> {
        let (context, len) = (&self.device.engine().context, results.len().max(data.len()));
        let fits = len <= self.staging_bytes.min(context.info.limits.storage_binding_bytes);
        if !fits || !context.capabilities.binds_mapped_memory {
            return self.read(from, results).and_then(|()| self.write(data, to));
        }
        let _span = trace::span("buffer exchange", || serde_json::json!({ "bytes": len }));
        self.run([(from, Access::Read), (to, Access::Overwrite)], |recorder, [from, to]| {
            recorder.exchange((&from.region(), results), (data, &to.region()))
        })
    }

    fn run<const N: usize>(
        &mut self,
        buffers: [(&Buffer, Access); N],
        record: impl FnOnce(&mut Recorder<'_>, &[BufferRange; N]) -> Result<()>,
    ) -> Result<()> {
        let (scheduler, mut effects, mut ranges) = (&self.device.scheduler, Effects::new(), Vec::new());
        for (buffer, access) in buffers {
            ranges.push(buffer.range_on(self.device).inspect(|range| range.note(&mut effects, access))?);
        }
        scheduler.submit_earlier_work(&effects)?;
        let ranges = ranges.first_chunk().expect("each buffer has a range");
        record(&mut Recorder::new(&scheduler.engine, &mut self.stream, None), ranges)?;
        if self.right_to_overlap.is_some() { self.stream.submit() } else { self.stream.finish() }?;
        scheduler.engine.failures.apply(&effects, None);
        self.stream.stop_if_failed()
    }
}
