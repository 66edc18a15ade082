//! Lowers transfers of any size and alignment to commands on a stream.

use std::sync::Arc;

use super::Stream;
use super::byte_copies::move_bytes;
use super::engine::Engine;
use super::submission::{Needs, Submission};
use crate::error::Result;
use crate::gpu::hal::command::Command;
use crate::gpu::hal::memory::{Purpose, Region};
use crate::gpu::memory::pool::Lease;
use crate::host::slice::{HostRows, HostSlice};
use crate::plan::limits::ALIGNMENT;

/// The most temporary memory that a copy within one buffer takes.
const BOUNCE_BYTES: u64 = 16 << 20;
/// `swap_words.wgsl` moves this much each way in a workgroup.
const SWAPPED_PER_GROUP: u64 = 256 * 4;

pub(crate) struct Recorder<'a> {
    pub engine: &'a Arc<Engine>,
    pub stream: &'a mut Stream,
    /// Submits the device's batch. `None` if the stream is that batch.
    submit_batch: Option<&'a dyn Fn() -> Result<()>>,
    temporaries: Vec<Lease>,
}

impl<'a> Recorder<'a> {
    pub fn new(
        engine: &'a Arc<Engine>,
        stream: &'a mut Stream,
        submit_batch: Option<&'a dyn Fn() -> Result<()>>,
    ) -> Self {
        Self { engine, stream, submit_batch, temporaries: Vec::new() }
    }

    pub fn push(&mut self, command: Command) -> Result<()> {
        self.stream.reserve(Needs::default())?.commands.push(command);
        Ok(())
    }

    /// Device memory of `len` bytes rounded up to whole words, for as long as the recorder lives.
    pub fn temporary(&mut self, len: u64) -> Result<Region> {
        self.temporary_for(Purpose::Data, len)
    }

    pub fn temporary_for(&mut self, purpose: Purpose, len: u64) -> Result<Region> {
        let submit_batch = || self.submit_batch.map_or_else(|| self.stream.submit(), |submit| submit());
        let lease = self.engine.allocate(|| self.engine.pool.take(purpose, len), submit_batch)?;
        // Batched commands may still use the memory, so they have to go first.
        self.submit_batch.map_or(Ok(()), |submit| submit())?;
        let region = lease.memory().region(0, len.next_multiple_of(4));
        self.temporaries.push(lease);
        Ok(region)
    }

    /// Moves `len` bytes between staging and device memory. `stage` gets the offset and length of
    /// each chunk that a submission can carry, and gives its source and its target.
    fn in_chunks(&mut self, len: u64, mut stage: impl FnMut(&mut Submission, u64, u64) -> [Region; 2]) -> Result<()> {
        let is_small = (1..=self.engine.context.capabilities.pacing.kernel_copy_bytes).contains(&len);
        let kernel = is_small.then(|| self.engine.compiler.move_bytes()).transpose()?;
        let chunk_bytes = self.stream.chunk_bytes(len);
        for offset in (0..len).step_by(chunk_bytes as usize) {
            if offset > 0 {
                self.stream.submit()?;
            }
            let len = chunk_bytes.min(len - offset);
            let needs = Needs { staging: len.next_multiple_of(ALIGNMENT), parameters: ALIGNMENT, ..Needs::default() };
            let submission = self.stream.reserve(needs)?;
            let [from, to] = stage(submission, offset, len);
            match kernel {
                Some(kernel) => move_bytes(kernel, submission, &from, &to, [0, to.len, to.len]),
                None => submission.add_copy(from, to),
            }
        }
        Ok(())
    }

    /// Writes to the start of `to`, which is word-aligned, and zeros the rest of the last word.
    pub fn upload(&mut self, host: HostSlice, to: &Region) -> Result<()> {
        self.upload_rows(host.into(), to)
    }

    /// Like [`upload`](Self::upload), with the rows packed.
    pub fn upload_rows(&mut self, host: HostRows, to: &Region) -> Result<()> {
        self.in_chunks(host.len(), |submission, offset, len| {
            let from = submission.upload(host.parts(offset..offset + len).map(|(_, part)| part), len);
            let to = to.part(offset, from.len);
            [from, to]
        })
    }

    /// Leaves a word of `host` alone where the device holds `skipped_word`.
    pub fn download(&mut self, from: &Region, host: HostSlice, skipped_word: Option<u32>) -> Result<()> {
        let words = from.widened(4);
        let skipped = from.offset - words.offset;
        self.in_chunks(words.len, |submission, offset, len| {
            let to = submission.readback(len);
            let (start, end) = (offset.max(skipped), (offset + len).min(skipped + from.len));
            submission.download(&to, start - offset, host.part(start - skipped, end - start), skipped_word);
            [words.part(offset, len), to]
        })
    }

    /// Fills the rows from the start of `from`, which is whole words.
    pub fn download_rows(&mut self, from: &Region, host: HostRows) -> Result<()> {
        self.in_chunks(host.len().next_multiple_of(4), |submission, offset, len| {
            let to = submission.readback(len);
            for (at, part) in host.parts(offset..host.len().min(offset + len)) {
                submission.download(&to, at - offset, part, None);
            }
            [from.part(offset, len), to]
        })
    }

    /// A download and an upload in one dispatch, which keeps both directions of the bus busy. Each is whole words, and
    /// fits one submission and one binding. Kernels must be able to reach staging memory.
    pub fn exchange(&mut self, (from, results): (&Region, HostRows), (data, to): (HostRows, &Region)) -> Result<()> {
        let (kernel, len) = (self.engine.compiler.swap_words()?, results.len().max(data.len()));
        let submission = self.stream.reserve(Needs { staging: len.next_multiple_of(ALIGNMENT), ..Needs::default() })?;
        let staged = submission.upload_start(data.parts(0..data.len()).map(|(_, part)| part), len);
        for (at, part) in results.parts(0..results.len()) {
            submission.download(&staged, at, part, None);
        }
        let bindings = [staged, from.part(0, results.len()), to.part(0, data.len())];
        submission.commands.push(Command::dispatch(kernel, bindings, len.div_ceil(SWAPPED_PER_GROUP) as u32));
        Ok(())
    }

    /// Writes exactly the bytes of `to`.
    pub fn write(&mut self, host: HostSlice, to: &Region) -> Result<()> {
        let head = (to.offset.next_multiple_of(4) - to.offset).min(to.len);
        let middle = (to.len - head) / 4 * 4;
        self.upload(host.part(head, middle), &to.part(head, middle))?;
        let ends = [(0, head), (head + middle, to.len - head - middle)];
        ends.into_iter().try_for_each(|(offset, len)| self.fill(host.part(offset, len).bytes(), &to.part(offset, len)))
    }

    /// Repeats a pattern of parameter size over `to`.
    pub fn fill(&mut self, pattern: &[u8], to: &Region) -> Result<()> {
        if to.len == 0 {
            Ok(())
        } else if !to.is_whole_words() {
            self.repeat_bytes(pattern, to)
        } else if pattern.iter().all(|&byte| byte == 0) {
            self.push(Command::Zero(to.clone()))
        } else if pattern.len() as u64 == to.len {
            let submission =
                self.stream.reserve(Needs { parameters: to.len.next_multiple_of(ALIGNMENT), ..Needs::default() })?;
            let from = submission.parameter(pattern);
            submission.commands.push(Command::Copy { from, to: to.clone() });
            Ok(())
        } else {
            self.repeat_bytes(pattern, to)
        }
    }

    /// Copies between regions of one length, which may overlap.
    pub fn copy(&mut self, from: &Region, to: &Region) -> Result<()> {
        if to.len == 0 {
            return Ok(());
        }
        if from.memory.id != to.memory.id {
            let is_aligned = from.is_whole_words() && to.is_whole_words();
            return if is_aligned {
                self.stream.reserve(Needs::default()).map(|submission| submission.add_copy(from.clone(), to.clone()))
            } else {
                self.copy_bytes(from, to)
            };
        }
        let chunk_bytes = to.len.min(BOUNCE_BYTES).min(self.engine.working_bytes.max(ALIGNMENT) / 4 * 4);
        let bounce = self.temporary(chunk_bytes)?;
        let mut offsets: Vec<u64> = (0..to.len).step_by(chunk_bytes as usize).collect();
        if to.offset > from.offset {
            offsets.reverse();
        }
        for offset in offsets {
            let len = chunk_bytes.min(to.len - offset);
            self.copy(&from.part(offset, len), &bounce.part(0, len))?;
            self.copy(&bounce.part(0, len), &to.part(offset, len))?;
        }
        Ok(())
    }
}
