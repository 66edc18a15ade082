//! The scope in which a thread's work on one device is kept for a sequence, and not run.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::device::Device;
use crate::error::{Hint, Result, ensure, error};
use crate::gpu::ops::operation::Operation;
use crate::gpu::ops::ranges::BufferRange;
use crate::host::unique_id;
use crate::plan::pacing::PARAMETER_BYTES;

/// A loop that was meant to be a count of runs would otherwise take all the host's memory.
const MOST_OPERATIONS: u64 = 1 << 20;

/// What a thread has recorded.
pub(crate) struct Recording {
    /// Keeps its address from being reused.
    _device: Device,
    pub(super) operations: Vec<Operation>,
    /// The buffers that were made meanwhile, which hold nothing until a run.
    pub(super) made: Vec<BufferRange>,
}

thread_local! {
    /// The address of the device that is recorded and the recording's id, or zeros. Every operation looks here.
    static RECORDED: Cell<(usize, u64)> = const { Cell::new((0, 0)) };
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

fn with_recording<T>(body: impl FnOnce(&mut Recording) -> T) -> T {
    RECORDING.with_borrow_mut(|recording| body(recording.as_mut().expect("the thread is recording")))
}

/// Runs `body` as if this thread were not recording. It is for work that must be done now and only once, such as
/// filling a cache.
pub(crate) fn outside<T>(body: impl FnOnce() -> T) -> T {
    struct Resume((usize, u64));
    impl Drop for Resume {
        fn drop(&mut self) {
            RECORDED.set(self.0);
        }
    }
    let _resume = Resume(RECORDED.take());
    body()
}

impl Recording {
    pub fn begin(device: &Device) -> Result<()> {
        RECORDING.with_borrow_mut(|recording| {
            ensure!(recording.is_none(), InvalidArgument, "this thread is recording already; end that recording first");
            *recording = Some(Self { _device: device.clone(), operations: Vec::new(), made: Vec::new() });
            RECORDED.set((device.address(), unique_id()));
            Ok(())
        })
    }

    pub fn end() -> Option<Self> {
        RECORDED.take();
        RECORDING.take()
    }

    /// Keeps an operation in place of running it.
    pub(super) fn add(mut operation: Operation) -> Result<()> {
        ensure!(
            operation.is_batched(),
            InvalidArgument,
            "a recording cannot read results back, or take more than {PARAMETER_BYTES} bytes of host memory at a time; \
             put the data on the device before it, and read the results after a run"
        );
        operation.own_parameters();
        Self::repeat(&[operation], 1, &[])
    }

    /// Keeps operations that own their parameters, `times` over. `made` has the buffers that they first fill.
    pub(super) fn repeat(operations: &[Operation], times: u64, made: &[BufferRange]) -> Result<()> {
        with_recording(|recording| {
            let added = (operations.len() as u64).saturating_mul(times);
            ensure!(
                added <= MOST_OPERATIONS - recording.operations.len() as u64,
                Unsupported,
                "a recording holds at most {MOST_OPERATIONS} launches, copies and fills; record less and run it more times"
            );
            recording.operations.extend(operations.iter().cycle().take(added as usize).cloned());
            recording.made.extend_from_slice(made);
            Ok(())
        })
    }

    /// Has every read of a new buffer fail until a run has filled it.
    pub(super) fn add_buffer(device: &Device, buffer: &BufferRange) {
        let cause = error!(
            InvalidArgument,
            "this call reads data that was made in a recording, and has no values until its sequence has run"
        );
        buffer.invalidate(&device.engine().failures, cause.with_hint(Hint::Inherited));
        with_recording(|recording| recording.made.push(buffer.clone()));
    }
}

impl Device {
    fn address(&self) -> usize {
        Arc::as_ptr(&self.scheduler).addr()
    }

    /// The id of the recording that takes this thread's work on it, or zero.
    pub(crate) fn recording(&self) -> u64 {
        let (address, id) = RECORDED.get();
        if address == self.address() { id } else { 0 }
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.recording() != 0
    }

    /// Refuses what cannot be replayed. `action` follows "cannot".
    pub(crate) fn forbid_recording(&self, action: &str) -> Result<()> {
        ensure!(
            !self.is_recording(),
            InvalidArgument,
            "a recording cannot {action}, as its work runs only when the sequence does; do that outside the recording"
        );
        Ok(())
    }
}
