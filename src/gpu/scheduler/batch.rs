//! The work on buffers and arrays whose calls have returned, and when it is submitted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};

use crate::error::Result;
use crate::gpu::hal::fence::FenceValue;
use crate::gpu::ops::operation::Operation;
use crate::gpu::stream::Stream;
use crate::gpu::stream::engine::Engine;
use crate::gpu::stream::failure::Effects;
use crate::gpu::stream::recorder::Recorder;
use crate::host::deadline::Deadline;

/// Past this many submissions in flight a launch waits, which bounds what is queued.
const DEPTH: usize = 8;
/// A busy device is sent the batch once it has this many commands.
const FULL: usize = 256;
/// A device that is about to run dry is sent the batch once it has this many.
const SMALL: usize = 16;
/// An idle device is sent the library's own kernels once they move this much. A submission takes the host longer
/// than less would take the device, and more such kernels usually follow at once.
const WORTHWHILE_BYTES: u64 = 256 << 20;

pub(crate) struct Batch {
    stream: Mutex<Stream>,
    /// Set while it holds, or is being given, commands that are not submitted.
    is_open: AtomicBool,
    /// What those commands count for against [`WORTHWHILE_BYTES`].
    open_bytes: AtomicU64,
    engine: Arc<Engine>,
}

impl Batch {
    pub(super) fn new(engine: &Arc<Engine>) -> Self {
        let stream = Stream::new(engine, 0, DEPTH).into();
        Self { stream, is_open: false.into(), open_bytes: 0.into(), engine: Arc::clone(engine) }
    }

    fn lock(&self, deadline: &mut Deadline) -> Result<MutexGuard<'_, Stream>> {
        deadline.retry(|timeout| self.stream.try_lock_for(timeout))
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open.load(Ordering::SeqCst)
    }

    pub fn submit(&self, deadline: &mut Deadline) -> Result<()> {
        if self.is_open() { self.submit_locked(&mut *self.lock(deadline)?) } else { Ok(()) }
    }

    fn submit_locked(&self, stream: &mut Stream) -> Result<()> {
        let submitted = stream.submit();
        self.is_open.store(false, Ordering::SeqCst);
        submitted
    }

    /// Records an operation, and submits the batch if that is due. `is_alone` says that no more will follow at once.
    pub(super) fn add(&self, operation: &Operation, is_alone: bool, deadline: &mut Deadline) -> Result<Arc<Effects>> {
        self.add_and(operation, is_alone, deadline, || {})
    }

    /// The same, and calls `then` before any other operation is recorded.
    pub(super) fn add_and(
        &self,
        operation: &Operation,
        is_alone: bool,
        deadline: &mut Deadline,
        then: impl FnOnce(),
    ) -> Result<Arc<Effects>> {
        let _span = operation.span();
        let (mut stream, effects) =
            (self.lock(deadline)?, Arc::new(Operation::effects(std::slice::from_ref(operation))));
        self.is_open.store(true, Ordering::SeqCst);
        (stream.deadline, stream.effects) = (*deadline, Some(Arc::clone(&effects)));
        let before = stream.open_commands();
        let recorded =
            operation.with_retries(|operation| operation.record(&mut Recorder::new(&self.engine, &mut stream, None)));
        (*deadline, stream.effects) = (stream.deadline, None);
        recorded?;
        then();
        let earlier_bytes = if before == 0 { 0 } else { self.open_bytes.load(Ordering::Relaxed) };
        let bytes = earlier_bytes.saturating_add(operation.own_kernel_bytes().unwrap_or(WORTHWHILE_BYTES));
        self.open_bytes.store(bytes, Ordering::Relaxed);
        let most_in_flight = match stream.open_commands() {
            FULL.. => usize::MAX,
            after if after / SMALL != before / SMALL => 1,
            // An idle device starts on a lone launch at once.
            _ if is_alone && earlier_bytes < WORTHWHILE_BYTES && bytes >= WORTHWHILE_BYTES => 0,
            _ => return Ok(effects),
        };
        stream.retire_finished()?;
        if stream.in_flight() <= most_in_flight {
            self.submit_locked(&mut stream)?;
        }
        Ok(effects)
    }

    /// Waits for the work up to `value`, and applies the effects of the batched work among it.
    pub fn complete(&self, value: FenceValue, deadline: &mut Deadline) -> Result<()> {
        self.engine.queue.fence.wait(value, deadline)?;
        self.lock(deadline)?.retire_through(value)
    }

    pub(super) fn complete_all(&self, deadline: &mut Deadline) -> Result<()> {
        self.submit(deadline)?;
        self.complete(self.engine.queue.fence.last_submitted(), deadline)
    }

    /// Brings the failures of buffers and arrays up to date, waiting only if there can be any.
    pub(super) fn learn_failures(&self, deadline: &mut Deadline) -> Result<()> {
        let value = self.lock(deadline)?.last_fallible();
        self.complete(value, deadline)?;
        if self.engine.failures.exist() { self.complete_all(deadline) } else { Ok(()) }
    }
}
