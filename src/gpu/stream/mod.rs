//! Submissions in flight, and the host copies before and after each.

pub(crate) mod byte_copies;
mod coalescer;
pub(crate) mod durations;
pub(crate) mod engine;
pub(crate) mod failure;
pub(crate) mod readings;
pub(crate) mod recorder;
mod reports;
pub(crate) mod submission;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use crate::error::{Error, Result, error};
use crate::gpu::hal::command::{Command, Direction};
use crate::gpu::hal::fence::FenceValue;
use crate::gpu::memory::staging::StagingBlock;
use crate::host::deadline::Deadline;
use crate::host::{fork, trace};
use crate::plan::limits::ALIGNMENT;
use engine::Engine;
use failure::Effects;
use submission::{Needs, Submission};

/// Keeps several submissions in flight, so that the host's copies overlap the device's work.
pub(crate) struct Stream {
    pub engine: Arc<Engine>,
    pub deadline: Deadline,
    /// The batched operation that is being recorded.
    pub effects: Option<Arc<Effects>>,
    /// The first failure of a blocking operation. No results are delivered while it is set.
    fault: Option<Error>,
    /// Buffers and arrays may have changed.
    pub has_submitted: bool,
    /// The caller's memory may have changed.
    has_written: bool,
    delivered_bytes: u64,
    /// The open submission writes to pinned memory.
    pub writes_pinned: bool,
    /// Transfers follow each other with no wait between, so none need be cut small to overlap with itself.
    pub is_continuous: bool,
    /// Its last submission to the main queue, and an upload that the next one must wait for.
    last_value: FenceValue,
    unawaited_upload: Option<FenceValue>,
    staging_bytes: u64,
    depth: usize,
    open: Option<Submission>,
    in_flight: VecDeque<Submission>,
}

impl Stream {
    /// Each submission gets `staging_bytes` of staging memory, and at most `depth` are in flight.
    pub fn new(engine: &Arc<Engine>, staging_bytes: u64, depth: usize) -> Self {
        Self {
            engine: Arc::clone(engine),
            deadline: Deadline::new(None),
            effects: None,
            fault: None,
            has_submitted: false,
            has_written: false,
            delivered_bytes: 0,
            writes_pinned: false,
            is_continuous: false,
            last_value: 0,
            unawaited_upload: None,
            staging_bytes,
            depth,
            open: None,
            in_flight: VecDeque::new(),
        }
    }

    /// The open submission if it meets the needs, else a new one. An empty one always does.
    pub fn reserve(&mut self, needs: Needs) -> Result<&mut Submission> {
        if self.open.as_ref().is_some_and(|open| !open.meets(needs)) {
            self.submit()?;
        }
        if self.open.is_none() {
            self.open = Some(Submission::new(self.next_block()?));
        }
        let open = self.open.as_mut().expect("a submission was just opened");
        needs.work.into_iter().for_each(|work| open.workload.add(work));
        let is_new = |effects: &&Arc<Effects>| open.effects.last().is_none_or(|last| !Arc::ptr_eq(last, effects));
        open.effects.extend(self.effects.as_ref().filter(is_new).cloned());
        Ok(open)
    }

    /// How much of a transfer of `len` bytes each submission should carry.
    pub fn chunk_bytes(&self, len: u64) -> u64 {
        let ideal = if self.is_continuous { len } else { self.engine.context.capabilities.pacing.chunk_bytes(len) };
        ideal.min(self.staging_bytes).max(1).next_multiple_of(ALIGNMENT)
    }

    pub fn open_commands(&self) -> usize {
        self.open.as_ref().map_or(0, |open| open.commands.len())
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// The fence value of the last submission in flight that can report a failure, or zero.
    pub fn last_fallible(&self) -> FenceValue {
        self.in_flight.iter().rfind(|sent| sent.can_fail()).map_or(0, |sent| sent.block.busy_until)
    }

    fn next_block(&mut self) -> Result<StagingBlock> {
        let engine = Arc::clone(&self.engine);
        loop {
            let timeout = self.deadline.check()?;
            let spare = if self.in_flight.len() < self.depth { engine.staging.take(self.staging_bytes)? } else { None };
            match spare {
                Some(block) => return block.wait(&engine.queue, &mut self.deadline).map(|()| block),
                // Waiting for another call's blocks while holding some could deadlock.
                None if self.in_flight.is_empty() => engine.staging.wait_for_room(timeout),
                None => return self.retire_oldest(),
            }
        }
    }

    /// Sends the open submission to the device.
    pub fn submit(&mut self) -> Result<()> {
        self.submit_open(false)
    }

    fn submit_open(&mut self, is_whole_call: bool) -> Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        match self.send(&mut open, is_whole_call) {
            Ok(value) => open.block.busy_until = value,
            Err(error) if open.effects.is_empty() => return Err(error),
            // The calls that added to a batch have returned, so the failure goes to their data.
            Err(error) => (open.block.busy_until, open.error) = (self.engine.queue.fence.last_submitted(), Some(error)),
        }
        self.has_submitted = true;
        self.has_written |= std::mem::take(&mut self.writes_pinned);
        self.in_flight.push_back(open);
        self.engine.context.check_not_lost()
    }

    fn send(&mut self, submission: &mut Submission, is_whole_call: bool) -> Result<FenceValue> {
        let Engine { context, queue, coalescer, .. } = &*self.engine;
        let (commands, [uploads, downloads]) = (submission.close(context)?, std::mem::take(&mut submission.transfers));
        let (count, transfers) = (commands.len(), uploads.len() + downloads.len());
        let _span = trace::span("submit", || serde_json::json!({ "commands": count, "on_transfer_queues": transfers }));
        submission.submitted_at = Instant::now();
        let transfers_until = &mut submission.block.transfers_until;
        if !uploads.is_empty() {
            let value = queue.transfer(Direction::In, uploads, 0)?;
            (transfers_until[Direction::In as usize], self.unawaited_upload) = (value, Some(value));
        }
        // Transfers alone stay off the main queue, where they would wait behind the kernels of other calls.
        if count > 0 || transfers == 0 {
            self.unawaited_upload.take().map_or(Ok(()), |value| queue.follow_upload(value))?;
            // A call's only submission may be merged with those of other threads, if it is small and short.
            let is_small = || {
                let mut bytes = 0;
                commands.iter().for_each(|command| command.for_each_region(|region, _| bytes += region.len));
                bytes < context.capabilities.pacing.coalesced_bytes && !commands.iter().any(Command::needs_wgpu)
            };
            self.last_value = if is_whole_call && submission.workload.is_short() && is_small() {
                coalescer.submit(queue, commands)
            } else {
                queue.submit(commands)
            }?;
        }
        if !downloads.is_empty() {
            // The kernel is on its way, even if this fails.
            (self.has_submitted, self.has_written) = (true, self.has_written || self.writes_pinned);
            transfers_until[Direction::Out as usize] = queue.transfer(Direction::Out, downloads, self.last_value)?;
        }
        Ok(self.last_value)
    }

    fn retire_oldest(&mut self) -> Result<StagingBlock> {
        self.in_flight[0].block.wait(&self.engine.queue, &mut self.deadline)?;
        let done = self.in_flight.pop_front().expect("a submission is in flight");
        let checked = done.check(&self.engine);
        if self.fault.is_none() && done.effects.is_empty() {
            self.fault = checked.err();
        }
        if self.fault.is_none() {
            let bytes = done.result_bytes();
            (self.has_written, self.delivered_bytes) = (self.has_written || bytes > 0, self.delivered_bytes + bytes);
            done.deliver(self.delivered_bytes > self.engine.context.capabilities.pacing.cached_result_bytes)?;
        }
        Ok(done.block)
    }

    /// Completes the submissions up to `value`, waiting for them if need be.
    pub fn retire_through(&mut self, value: FenceValue) -> Result<()> {
        while self.in_flight.front().is_some_and(|oldest| oldest.block.busy_until <= value) {
            let block = self.retire_oldest()?;
            self.engine.staging.give_back(block);
        }
        Ok(())
    }

    /// Completes the submissions that the device has finished.
    pub fn retire_finished(&mut self) -> Result<()> {
        while let Some(value) = self.in_flight.front().map(|oldest| oldest.block.busy_until)
            && self.engine.queue.fence.has_reached(value)?
        {
            self.retire_through(value)?;
        }
        Ok(())
    }

    /// Ends an operation early after a failure. Its kernel has then not finished, whatever the failure was.
    pub fn stop_if_failed(&self) -> Result<()> {
        self.fault.as_ref().map_or(Ok(()), |fault| Err(Error::new(fault.status(), fault.message())))
    }

    pub fn finish(&mut self) -> Result<()> {
        self.submit_open(self.in_flight.is_empty())?;
        self.retire_through(FenceValue::MAX)?;
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// Says so if the caller's memory changed before the failure.
    pub fn explain(&self, error: Error) -> Error {
        if !self.has_written {
            return error;
        }
        error!(PartialWrite, "some results had been written to the caller's memory when the call failed: {error}")
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !fork::is_forked() {
            for submission in self.in_flight.drain(..).chain(self.open.take()) {
                self.engine.staging.give_back(submission.block);
            }
        }
    }
}
