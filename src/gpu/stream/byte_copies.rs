//! Copies and fills that commands cannot make, as they are not whole words or have gaps. A kernel makes them.

use std::sync::Arc;

use super::recorder::Recorder;
use super::submission::{Needs, Submission};
use crate::error::Result;
use crate::gpu::hal::command::Command;
use crate::gpu::hal::memory::{Pitched, Region};
use crate::gpu::hal::pipeline::Pipeline;
use crate::plan::limits::ALIGNMENT;

/// `move_bytes.wgsl` writes this much in each workgroup.
const MOVED_PER_GROUP: u64 = 256 * 4;
/// Fits the smallest limits on a dispatch and on a binding.
const MOVED_PER_DISPATCH: u64 = 32 << 20;

/// Dispatches `move_bytes.wgsl`, which takes [`ALIGNMENT`] bytes of the submission's room for parameters.
pub(super) fn move_bytes(
    kernel: &Arc<Pipeline>,
    submission: &mut Submission,
    from: &Region,
    to: &Region,
    [source_pitch, pitch, row_bytes]: [u64; 3],
) {
    let (source, words) = (from.widened(ALIGNMENT), to.widened(ALIGNMENT));
    let start = to.offset - words.offset;
    let layout = [from.offset - source.offset, source_pitch, start, start + to.len, pitch, row_bytes, 0, 0]
        .map(|number| number as u32);
    let groups = words.len.div_ceil(MOVED_PER_GROUP) as u32;
    let bindings = [submission.parameter(bytemuck::bytes_of(&layout)), source, words];
    submission.commands.push(Command::dispatch(kernel, bindings, groups));
}

impl Recorder<'_> {
    pub fn copy_bytes(&mut self, from: &Region, to: &Region) -> Result<()> {
        for offset in (0..to.len).step_by(MOVED_PER_DISPATCH as usize) {
            let len = MOVED_PER_DISPATCH.min(to.len - offset);
            self.move_bytes(&to.part(offset, len), [0, len, len], 0, |_| from.part(offset, len))?;
        }
        Ok(())
    }

    /// Copies between different allocations, and leaves the gaps between the rows alone.
    pub fn copy_rows(&mut self, from: &Pitched, to: &Pitched, row_bytes: u64, rows: u64) -> Result<()> {
        if rows == 1 || (from.pitch, to.pitch) == (row_bytes, row_bytes) {
            return self.copy(&from.span(row_bytes, rows), &to.span(row_bytes, rows));
        }
        let chunk_rows = (MOVED_PER_DISPATCH / from.pitch.max(to.pitch)).max(1);
        for first in (0..rows).step_by(chunk_rows as usize) {
            let [source, target] =
                [from, to].map(|side| side.skipping(first, 0).span(row_bytes, chunk_rows.min(rows - first)));
            self.move_bytes(&target, [from.pitch.min(source.len), to.pitch.min(target.len), row_bytes], 0, |_| source)?;
        }
        Ok(())
    }

    pub fn repeat_bytes(&mut self, pattern: &[u8], to: &Region) -> Result<()> {
        // A period of whole words lets the kernel copy words.
        let pattern = pattern.repeat(4 >> pattern.len().trailing_zeros().min(2));
        let period = pattern.len() as u64;
        let chunk_bytes = MOVED_PER_DISPATCH / period * period;
        for offset in (0..to.len).step_by(chunk_bytes as usize) {
            let chunk = to.part(offset, chunk_bytes.min(to.len - offset));
            self.move_bytes(&chunk, [0, period, period], period, |submission| submission.parameter(&pattern))?;
        }
        Ok(())
    }

    /// `source` may take `parameter_bytes` of the submission's room for parameters.
    fn move_bytes(
        &mut self,
        to: &Region,
        layout: [u64; 3],
        parameter_bytes: u64,
        source: impl FnOnce(&mut Submission) -> Region,
    ) -> Result<()> {
        let kernel = self.engine.compiler.move_bytes()?;
        let submission = self.stream.reserve(Needs {
            parameters: ALIGNMENT + parameter_bytes.next_multiple_of(ALIGNMENT),
            ..Needs::default()
        })?;
        let from = source(submission);
        move_bytes(kernel, submission, &from, to, layout);
        Ok(())
    }
}
