//! The memory in which one submission's kernels report failures and print.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::gpu::hal::command::Command;
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::Region;
use crate::gpu::memory::staging::StagingBlock;
use crate::plan::limits::ALIGNMENT;
use crate::shader::report::{HEADER_BYTES, Report, ReportSchema};

/// The memory has this much room beyond its first report.
const SPARE_BYTES: u64 = 64 * ALIGNMENT;

/// Each operation has a report of its own, so that a failure is given to the right data.
#[derive(Default)]
pub(super) struct Reports {
    /// The memory on the device, and where it is copied for the host.
    memory: Option<[Region; 2]>,
    entries: Vec<Entry>,
}

struct Entry {
    offset: u64,
    len: u64,
    schema: Option<Arc<ReportSchema>>,
    /// Counts the submission's batched operations from 1.
    operation: usize,
}

impl Reports {
    pub fn exist(&self) -> bool {
        self.memory.is_some()
    }

    fn next_offset(&self) -> u64 {
        self.entries.last().map_or(0, |last| (last.offset + last.len).next_multiple_of(ALIGNMENT))
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.memory.as_ref().is_none_or(|[memory, _]| bytes == 0 || self.next_offset() + bytes <= memory.len)
    }

    pub fn add(
        &mut self,
        context: &Arc<Context>,
        block: &mut StagingBlock,
        schema: Option<&Arc<ReportSchema>>,
        operation: usize,
    ) -> Result<Region> {
        let len = schema.map_or(HEADER_BYTES, |schema| schema.block_bytes());
        let memory = self.memory.take().map_or_else(|| block.report(context, len + SPARE_BYTES), Ok)?;
        let is_own = |last: &Entry| {
            last.operation == operation && last.schema.as_ref().map(Arc::as_ptr) == schema.map(Arc::as_ptr)
        };
        if !self.entries.last().is_some_and(is_own) {
            self.entries.push(Entry { offset: self.next_offset(), len, schema: schema.cloned(), operation });
        }
        Ok(self.memory.insert(memory)[0].part(self.entries[self.entries.len() - 1].offset, len))
    }

    /// Zeros the reports before the commands, and copies them out afterwards.
    pub fn close(&self, commands: &mut Vec<Command>) {
        if let (Some([memory, copy]), Some(last)) = (&self.memory, self.entries.last()) {
            commands.insert(0, Command::Zero(memory.part(0, last.offset + HEADER_BYTES)));
            let [from, to] = [memory, copy].map(|side| side.part(0, last.offset + last.len));
            commands.push(Command::Copy { from, to });
        }
    }

    /// Each error comes with the number of its operation.
    pub fn read(&self, lines: &mut Vec<String>, errors: &mut Vec<(usize, Error)>) -> Result<()> {
        let Some([_, copy]) = &self.memory else { return Ok(()) };
        copy.memory.mapped(copy.len, false, |all| {
            for entry in &self.entries {
                let own = all.part(entry.offset, entry.len);
                let report = Report { words: bytemuck::cast_slice(own.bytes()), schemas: entry.schema.as_slice() };
                lines.extend(report.lines());
                errors.extend(report.check().err().map(|error| (entry.operation, error)));
            }
        })
    }
}
