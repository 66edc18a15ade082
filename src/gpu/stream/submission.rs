//! One submission, with the host data that goes in before it and comes out after it.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use smallvec::SmallVec;

use super::durations::{Estimate, Workload};
use super::engine::Engine;
use super::failure::Effects;
use super::readings::{self, Reading, Readings};
use super::reports::Reports;
use crate::error::{Error, Result};
use crate::gpu::hal::command::{Command, Direction};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::{Purpose, Region};
use crate::gpu::memory::staging::StagingBlock;
use crate::host::copy::{self, Transfer};
use crate::host::slice::HostSlice;
use crate::host::{printer, trace};
use crate::plan::limits::ALIGNMENT;
use crate::plan::pacing::PARAMETER_ROOM;
use crate::shader::report::ReportSchema;

/// A copy between the caller's memory and staging memory.
#[derive(Clone, Copy)]
struct HostCopy {
    /// `None` stands for a source of zeros.
    host: Option<HostSlice>,
    offset: u64,
    len: u64,
    /// A download leaves the caller's word alone where it finds this one.
    skipped_word: Option<u32>,
}

/// What the next commands need of their submission, with each size rounded up to [`ALIGNMENT`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub staging: u64,
    pub parameters: u64,
    pub report: u64,
    pub readings: u32,
    pub work: Option<Estimate>,
}

pub(crate) struct Submission {
    pub(super) block: StagingBlock,
    pub commands: Vec<Command>,
    /// For the transfer queues, by direction. Uploads come before all the commands, and downloads after them.
    pub(super) transfers: [Vec<Command>; 2],
    /// The batched operations that have commands in it.
    pub(super) effects: Vec<Arc<Effects>>,
    pub(super) workload: Workload,
    pub(super) submitted_at: Instant,
    /// Set if it could not be submitted.
    pub(super) error: Option<Error>,
    staged_bytes: u64,
    parameters: Vec<u8>,
    uploads: SmallVec<[HostCopy; 4]>,
    downloads: SmallVec<[HostCopy; 4]>,
    /// Results in mapped memory of their own, and where they go.
    mapped_downloads: Vec<(Region, HostSlice)>,
    reports: Reports,
    readings: Readings,
}

/// Puts host data at the start of idle mapped memory, and zeros the rest of the region.
pub(crate) fn fill_mapped(to: &Region, from: Option<HostSlice>) -> Result<()> {
    let _span = trace::span("upload", || json!({ "bytes": to.len }));
    let len = from.map_or(0, HostSlice::len);
    to.memory.mapped(to.len, true, |to| {
        copy::run(&[Transfer::new(from, to.part(0, len)), Transfer::new(None, to.part(len, to.len() - len))]);
    })
}

impl Submission {
    pub(super) fn new(block: StagingBlock) -> Self {
        Self {
            block,
            commands: Vec::new(),
            transfers: Default::default(),
            effects: Vec::new(),
            workload: Workload::default(),
            submitted_at: Instant::now(),
            error: None,
            staged_bytes: readings::STAGED_BYTES,
            parameters: Vec::new(),
            uploads: SmallVec::new(),
            downloads: SmallVec::new(),
            mapped_downloads: Vec::new(),
            reports: Reports::default(),
            readings: Readings::default(),
        }
    }

    pub(super) fn meets(&self, needs: Needs) -> bool {
        self.staged_bytes + needs.staging <= self.block.upload.size
            && (self.parameters.len() as u64).next_multiple_of(ALIGNMENT) + needs.parameters <= PARAMETER_ROOM
            && self.reports.has_room_for(needs.report)
            && self.readings.has_room_for(needs.readings)
            && needs.work.is_none_or(|work| self.workload.has_time_for(work))
    }

    /// Adds a copy of whole words between two allocations.
    pub(super) fn add_copy(&mut self, from: Region, to: Region) {
        let commands = match (from.memory.purpose, to.memory.purpose) {
            (_, Purpose::Transferred) => &mut self.transfers[Direction::In as usize],
            (Purpose::Transferred, _) => &mut self.transfers[Direction::Out as usize],
            _ => &mut self.commands,
        };
        commands.push(Command::Copy { from, to });
    }

    fn stage(&mut self, len: u64) -> u64 {
        assert!(self.staged_bytes + len <= self.block.upload.size, "the submission was opened with too little room");
        let offset = self.staged_bytes;
        self.staged_bytes += len.next_multiple_of(ALIGNMENT);
        offset
    }

    /// Staging memory that will hold `len` bytes: the parts one after another, and then zeros up to a whole word.
    pub fn upload(&mut self, parts: impl IntoIterator<Item = HostSlice>, len: u64) -> Region {
        let mut filled = 0;
        let region = self.upload_start(parts.into_iter().inspect(|part| filled += part.len()), len);
        let (offset, len) = (region.offset + filled, region.len - filled);
        self.uploads.extend((len > 0).then_some(HostCopy { host: None, offset, len, skipped_word: None }));
        region
    }

    /// Like [`upload`](Self::upload), but what follows the parts is undefined.
    pub fn upload_start(&mut self, parts: impl IntoIterator<Item = HostSlice>, len: u64) -> Region {
        let region = self.block.upload.clone().region(self.stage(len), len.next_multiple_of(4));
        let mut offset = region.offset;
        for part in parts {
            self.uploads.push(HostCopy { host: Some(part), offset, len: part.len(), skipped_word: None });
            offset += part.len();
        }
        region
    }

    /// Staging memory for the device to write, of whole words.
    pub fn readback(&mut self, len: u64) -> Region {
        let offset = self.stage(len);
        self.block.download.region(offset, len)
    }

    /// Once the commands are done, fills `host` from staging memory, `skipped` bytes into `from`.
    pub fn download(&mut self, from: &Region, skipped: u64, host: HostSlice, skipped_word: Option<u32>) {
        assert!(Arc::ptr_eq(&from.memory, &self.block.download));
        let offset = from.offset + skipped;
        self.downloads.push(HostCopy { host: Some(host), offset, len: host.len(), skipped_word });
    }

    /// Once the commands are done, fills `host` from the start of mapped memory.
    pub fn download_mapped(&mut self, from: Region, host: HostSlice) {
        self.mapped_downloads.push((from, host));
    }

    /// Read-only device memory that holds `bytes`, padded with zeros to whole words.
    pub fn parameter(&mut self, bytes: &[u8]) -> Region {
        let offset = self.parameters.len().next_multiple_of(ALIGNMENT as usize);
        self.parameters.resize(offset, 0);
        self.parameters.extend_from_slice(bytes);
        self.parameters.resize(offset + bytes.len().next_multiple_of(4), 0);
        self.block.parameters.region(offset as u64, (self.parameters.len() - offset) as u64)
    }

    /// The memory in which a kernel of the operation that is being recorded reports.
    pub fn report(&mut self, context: &Arc<Context>, schema: Option<&Arc<ReportSchema>>) -> Result<Region> {
        self.reports.add(context, &mut self.block, schema, self.effects.len())
    }

    pub(super) fn can_fail(&self) -> bool {
        self.reports.exist() || self.error.is_some()
    }

    /// Reads the device's clock once the commands so far are done.
    pub fn read_clock(&mut self, context: &Arc<Context>, reading: Reading) -> Result<()> {
        self.readings.add(self.block.queries(context)?, reading, &mut self.commands);
        Ok(())
    }

    /// Puts the host's data in staging memory, and gives the commands to submit.
    pub(super) fn close(&mut self, context: &Arc<Context>) -> Result<Vec<Command>> {
        self.copy(&self.uploads, Direction::In, false)?;
        if !self.parameters.is_empty() {
            self.block.parameters.write(&self.parameters)?;
        }
        self.reports.close(&mut self.commands);
        self.readings.close(context, &mut self.block, &mut self.commands)?;
        Ok(std::mem::take(&mut self.commands))
    }

    /// Applies the effects of its operations, delivers its clock readings and printed lines, and returns its
    /// first failure. Call it only once the device has finished the submission.
    pub(super) fn check(&self, engine: &Engine) -> Result<()> {
        let (mut lines, mut errors) = (Vec::new(), Vec::new());
        let read = self.error.clone().map_or(Ok(()), Err).and_then(|()| {
            engine.durations.record(&self.workload, self.submitted_at.elapsed());
            self.readings.deliver(&engine.context, &self.block, self.submitted_at)?;
            self.reports.read(&mut lines, &mut errors)
        });
        for (effects, number) in self.effects.iter().zip(1..) {
            let own = errors.iter().find(|(operation, _)| *operation == number).map(|(_, error)| error);
            engine.failures.apply(effects, read.as_ref().err().or(own).cloned());
        }
        printer::deliver(&lines);
        read.and(errors.into_iter().next().map_or(Ok(()), |(_, error)| Err(error)))
    }

    /// How many bytes of results it has for the caller's memory.
    pub(super) fn result_bytes(&self) -> u64 {
        self.downloads.iter().map(|copy| copy.len).chain(self.mapped_downloads.iter().map(|(_, to)| to.len())).sum()
    }

    /// Copies the results to the caller's memory.
    pub(super) fn deliver(&self, bypasses_cache: bool) -> Result<()> {
        for (from, to) in &self.mapped_downloads {
            let _span = trace::span("download", || json!({ "bytes": from.len }));
            from.memory.mapped(from.len, false, |from| {
                copy::run(&[Transfer { bypasses_cache, ..Transfer::new(Some(from), *to) }])
            })?;
        }
        self.copy(&self.downloads, Direction::Out, bypasses_cache)
    }

    fn copy(&self, copies: &[HostCopy], direction: Direction, bypasses_cache: bool) -> Result<()> {
        if copies.is_empty() {
            return Ok(());
        }
        let is_upload = direction == Direction::In;
        let (name, staging) =
            if is_upload { ("upload", &self.block.upload) } else { ("download", &self.block.download) };
        let bytes = || copies.iter().map(|copy| copy.len).sum::<u64>();
        let _span = trace::span(name, || json!({ "bytes": bytes(), "bypasses_cache": bypasses_cache }));
        staging.mapped(self.staged_bytes, is_upload, |staging| {
            let transfer =
                |&HostCopy { host, offset, len, skipped_word }: &HostCopy| match (host, staging.part(offset, len)) {
                    (Some(to), staged) if !is_upload => {
                        Transfer { from: Some(staged), to, skipped_word, bypasses_cache }
                    }
                    (from, staged) => Transfer::new(from, staged),
                };
            copy::run(&copies.iter().map(transfer).collect::<SmallVec<[_; 4]>>());
        })
    }
}
