//! The units of work that a device runs in call order.

use std::sync::{Arc, OnceLock};

use super::array_transfer::ArrayTransfer;
use super::launch::Launch;
use crate::error::Result;
use crate::gpu::api::buffer::Buffer;
use crate::gpu::api::device::Device;
use crate::gpu::hal::clock::Reading;
use crate::gpu::hal::memory::Region;
use crate::gpu::memory::pinned;
use crate::gpu::stream::durations::WorkClass;
use crate::gpu::stream::failure::{Access, Effects};
use crate::gpu::stream::recorder::Recorder;
use crate::gpu::stream::submission::{Delivery, Room};
use crate::plan::PerBinding;
use crate::plan::pacing::step_bytes;

/// Hundreds of copies of this size still take no time that a watchdog would notice.
const QUICK_COPY_BYTES: u64 = 1 << 20;

/// Host memory: the caller's, on the terms that the call states, or a small copy of our own.
#[derive(Clone)]
pub(crate) enum HostBytes {
    /// With what keeps it from being freed, if it is pinned.
    Borrowed {
        start: *mut u8,
        _hold: Option<pinned::Hold>,
    },
    Owned(Arc<[u8]>),
}

// SAFETY: only `Operation::record` and its kin follow the pointer, and they state the terms.
unsafe impl Send for HostBytes {}
// SAFETY: as above.
unsafe impl Sync for HostBytes {}

impl HostBytes {
    /// Also gives where the device reaches the bytes by itself, if it does.
    pub fn lent(device: &Device, start: *mut u8, len: usize) -> (Self, Option<Region>) {
        let (hold, region) = pinned::find(&device.shared.engine.context, start, len).unzip();
        (Self::Borrowed { start, _hold: hold }, region.flatten())
    }

    pub fn owned(bytes: &[u8]) -> Self {
        Self::Owned(bytes.into())
    }

    /// Owned bytes are only ever read.
    pub fn start(&self) -> *mut u8 {
        match self {
            Self::Borrowed { start, .. } => *start,
            Self::Owned(bytes) => bytes.as_ptr().cast_mut(),
        }
    }
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a box would cost every launch an allocation")]
pub(crate) enum Operation {
    Launch(Launch),
    Array(ArrayTransfer),
    Write {
        from: HostBytes,
        pinned: Option<Region>,
        to: Buffer,
    },
    Read {
        from: Buffer,
        to: HostBytes,
        pinned: Option<Region>,
    },
    Copy {
        from: Buffer,
        to: Buffer,
    },
    /// The pattern is of parameter size.
    Fill {
        pattern: Arc<[u8]>,
        to: Buffer,
    },
    ReadClock(Arc<OnceLock<u64>>),
    /// Zeros a new buffer's padding, and its contents from this offset on.
    Initialise {
        buffer: Buffer,
        from: u64,
    },
}

impl Operation {
    /// Whether it needs no host memory once it is recorded, so that the call need not wait.
    pub fn is_batched(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.uses_resident_data() && launch.first_host_transfer().is_none(),
            Self::Array(transfer) => transfer.is_pinned().is_none(),
            Self::Write { .. } | Self::Read { .. } => false,
            Self::Copy { .. } | Self::Fill { .. } | Self::Initialise { .. } | Self::ReadClock(_) => true,
        }
    }

    /// Adds what it does to buffers and arrays.
    pub fn note(&self, effects: &mut Effects) {
        match self {
            Self::Launch(launch) => launch.note(effects),
            Self::Array(transfer) => transfer.note(effects),
            Self::Read { from, .. } => from.note(effects, Access::Read),
            Self::Copy { from, to } => {
                from.note(effects, Access::Read);
                to.note(effects, Access::Overwrite);
            }
            Self::Write { to, .. } | Self::Fill { to, .. } => to.note(effects, Access::Overwrite),
            Self::Initialise { buffer, .. } => buffer.note(effects, Access::Write),
            Self::ReadClock(_) => {}
        }
    }

    /// The class of a large copy or fill on the device. A launch classes each of its dispatches itself.
    fn work_class(&self) -> Option<WorkClass> {
        let (kind, bytes) = match self {
            Self::Array(transfer) if self.is_batched() => (0, transfer.bytes()),
            Self::Copy { to, .. } => (1, to.len()),
            Self::Fill { to, .. } => (2, to.len()),
            Self::Initialise { buffer, from } => (2, buffer.len() - from),
            _ => return None,
        };
        // A dispatch's kind is its pipeline's id, and ids count up from 1.
        (bytes > QUICK_COPY_BYTES).then(|| WorkClass::new(u64::MAX - kind, [bytes].into_iter()))
    }

    /// Whether the device itself touches the caller's memory, so that the call cannot leave early.
    pub fn uses_pinned(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.uses_pinned(),
            Self::Array(transfer) => transfer.is_pinned() == Some(true),
            Self::Write { pinned, .. } | Self::Read { pinned, .. } => pinned.is_some(),
            _ => false,
        }
    }

    /// The ordinary memory that it fills with results.
    pub fn host_outputs(&self) -> PerBinding<*mut [u8]> {
        match self {
            Self::Launch(launch) => launch.host_outputs().collect(),
            Self::Array(transfer) => transfer.host_output().into_iter().collect(),
            Self::Read { from, to, pinned: None } => {
                smallvec::smallvec![std::ptr::slice_from_raw_parts_mut(to.start(), from.len() as usize)]
            }
            _ => PerBinding::new(),
        }
    }

    /// Takes copies of a launch's parameters, so that it can outlive the caller's.
    ///
    /// # Safety
    /// The host memory that it was made with is still valid.
    pub unsafe fn own_parameters(&mut self) {
        if let Self::Launch(launch) = self {
            // SAFETY: passed on from the caller.
            unsafe { launch.own_parameters() };
        }
    }

    /// The span that covers it in a profile.
    pub fn span(&self) -> tracing::Span {
        use tracing::debug_span as span;
        match self {
            Self::Launch(launch) => {
                span!("launch", entry_point = launch.program.shader.reflection.entry_point, groups = ?launch.plan.extent.map(|extent| extent.groups))
            }
            Self::Array(_) => span!("array transfer"),
            Self::Write { to, pinned, .. } => span!("buffer write", bytes = to.len(), pinned = pinned.is_some()),
            Self::Read { from, pinned, .. } => span!("buffer read", bytes = from.len(), pinned = pinned.is_some()),
            Self::Copy { to, .. } => span!("buffer copy", bytes = to.len()),
            Self::Fill { to, .. } | Self::Initialise { buffer: to, .. } => span!("buffer fill", bytes = to.len()),
            Self::ReadClock(_) => span!("timed event"),
        }
    }

    pub fn step_bytes(&self) -> u64 {
        match self {
            Self::Launch(launch) => launch.plan.step_bytes,
            Self::Array(transfer) => transfer.step_bytes(),
            Self::Write { to: buffer, pinned: None, .. } | Self::Read { from: buffer, pinned: None, .. } => {
                step_bytes(buffer.region().widened(4).len)
            }
            _ => 0,
        }
    }

    /// # Safety
    /// Its host memory stays valid until the recorder's conveyor has finished or, for a batched
    /// operation, until this returns.
    pub unsafe fn record(&self, recorder: &mut Recorder<'_>) -> Result<()> {
        if let Some(class) = self.work_class() {
            let work = Some(recorder.device.engine.durations.estimate(class));
            recorder.conveyor.step(Room { work, ..Room::default() })?;
        }
        // SAFETY: passed on from the caller. Host memory is as long as the buffer beside it.
        unsafe {
            match self {
                Self::Launch(launch) => launch.record(recorder),
                Self::Array(transfer) => transfer.record(recorder),
                Self::ReadClock(time) => {
                    let step = recorder.conveyor.step(Room { readings: 1, ..Room::default() })?;
                    step.read_clock(&recorder.device.engine.context, Reading::Event(Arc::clone(time)))
                }
                Self::Write { pinned: Some(region), to, .. } => recorder.copy(region, &to.region()),
                Self::Write { from, to, .. } => recorder.write(from.start(), &to.region()),
                Self::Read { from, pinned: Some(region), .. } => {
                    recorder.conveyor.writes_pinned = true;
                    recorder.copy(&from.region(), region)
                }
                Self::Read { from, to, .. } => recorder.download(&from.region(), to.start(), Delivery::All),
                Self::Copy { from, to } => recorder.copy(&from.region(), &to.region()),
                Self::Fill { pattern, to } => recorder.fill(pattern, &to.region()),
                Self::Initialise { buffer, from } => {
                    recorder.fill(&[0], &buffer.region().part(*from, buffer.len() - from).widened(4))
                }
            }
        }
    }
}
