//! The units of work that a device runs in call order.

use std::sync::{Arc, OnceLock};

use serde_json::json;

use super::array_transfer::ArrayTransfer;
use super::launch::{Launch, Place};
use super::ranges::{BufferRange, HostRange};
use crate::error::Result;
use crate::gpu::stream::durations::WorkClass;
use crate::gpu::stream::failure::{Access, Effects};
use crate::gpu::stream::readings::Reading;
use crate::gpu::stream::recorder::Recorder;
use crate::gpu::stream::submission::Needs;
use crate::host::slice::HostSlice;
use crate::host::trace::{self, span};
use crate::plan::PerBinding;
use crate::plan::pacing::Pacing;

/// Hundreds of copies of this size still take no time that a watchdog would notice.
const QUICK_COPY_BYTES: u64 = 1 << 20;

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a box would cost every launch an allocation")]
pub(crate) enum Operation {
    Launch(Launch),
    Array(ArrayTransfer),
    Write {
        from: HostRange,
        to: BufferRange,
    },
    Read {
        from: BufferRange,
        to: HostRange,
    },
    Copy {
        from: BufferRange,
        to: BufferRange,
    },
    /// The pattern is of parameter size.
    Fill {
        pattern: Arc<[u8]>,
        to: BufferRange,
    },
    ReadClock(Arc<OnceLock<u64>>),
    /// Zeros a new buffer's padding, and its contents from this offset on.
    Initialise {
        buffer: BufferRange,
        from: u64,
    },
}

impl Operation {
    /// The host memory of a transfer.
    fn host(&self) -> Option<&HostRange> {
        match self {
            Self::Array(transfer) => transfer.host(),
            Self::Write { from: host, .. } | Self::Read { to: host, .. } => Some(host),
            Self::Launch(_) | Self::Copy { .. } | Self::Fill { .. } | Self::Initialise { .. } | Self::ReadClock(_) => {
                None
            }
        }
    }

    /// Whether it needs no host memory once it is recorded, so that the call need not wait.
    pub fn is_batched(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.uses_resident_data() && launch.first_host_transfer().is_none(),
            _ => self.host().is_none(),
        }
    }

    /// Whether it touches memory on which others have work too, with which it must keep its turn.
    pub fn is_urgent(&self) -> bool {
        let is_urgent = |buffer: &BufferRange| buffer.region().memory.sharing.is_urgent();
        match self {
            Self::Launch(Launch { places, indirect, .. }) => {
                indirect.iter().any(is_urgent)
                    || places.iter().any(|place| matches!(place, Place::Buffer(buffer) if is_urgent(buffer)))
            }
            Self::Array(transfer) => transfer.buffer().is_some_and(is_urgent),
            Self::Copy { from, to } => is_urgent(from) || is_urgent(to),
            Self::Write { to: buffer, .. } | Self::Read { from: buffer, .. } | Self::Fill { to: buffer, .. } => {
                is_urgent(buffer)
            }
            // Nobody else has a new buffer.
            Self::Initialise { .. } | Self::ReadClock(_) => false,
        }
    }

    /// For a launch of one of the library's own kernels, the bytes that it binds.
    pub fn own_kernel_bytes(&self) -> Option<u64> {
        let Self::Launch(launch) = self else { return None };
        launch.program.is_trusted().then(|| launch.plan.placements.iter().map(|placement| placement.len).sum())
    }

    /// What the operations together do to buffers and arrays.
    pub fn effects(operations: &[Self]) -> Effects {
        let mut effects = Effects::new();
        operations.iter().for_each(|operation| operation.note(&mut effects));
        effects
    }

    /// Tells the watchers of the buffers that it writes to. This must come before it takes its place in call order.
    pub fn before_writes(&self) -> Result<()> {
        match self {
            Self::Launch(launch) => launch.bindings().try_for_each(|(placement, place)| match place {
                Place::Buffer(buffer) if placement.stores => buffer.before_write(),
                _ => Ok(()),
            }),
            Self::Write { to, .. } | Self::Copy { to, .. } | Self::Fill { to, .. } => to.before_write(),
            Self::Array(transfer) => transfer.before_writes(),
            Self::Read { .. } | Self::ReadClock(_) | Self::Initialise { .. } => Ok(()),
        }
    }

    /// Makes an attempt, and for a launch more with other plans for as long as those may help.
    pub fn with_retries(&self, mut attempt: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        let mut retry = None;
        loop {
            let current = retry.as_ref().unwrap_or(self);
            let Err(error) = attempt(current) else { return Ok(()) };
            let Self::Launch(launch) = current else { return Err(error) };
            retry = Some(Self::Launch(launch.retry_after(&error)?.ok_or(error)?));
        }
    }

    fn note(&self, effects: &mut Effects) {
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
            Self::Copy { to, .. } => (1, to.len),
            Self::Fill { to, .. } => (2, to.len),
            Self::Initialise { buffer, from } => (2, buffer.len - from),
            _ => return None,
        };
        // A dispatch's kind is its pipeline's id, and ids count up from 1.
        (bytes > QUICK_COPY_BYTES).then(|| WorkClass::new(u64::MAX - kind, [bytes].into_iter()))
    }

    /// Whether the device itself touches the caller's memory, so that the call cannot leave early.
    pub fn uses_pinned(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.uses_pinned(),
            _ => self.host().is_some_and(|host| host.pinned.is_some()),
        }
    }

    /// The ordinary memory that it fills with results.
    pub fn host_outputs(&self) -> PerBinding<HostSlice> {
        match self {
            Self::Launch(launch) => launch.host_outputs().collect(),
            Self::Array(transfer) => transfer.host_output().into_iter().collect(),
            Self::Read { to: HostRange { bytes, pinned: None, .. }, .. } => smallvec::smallvec![*bytes],
            _ => PerBinding::new(),
        }
    }

    /// Takes copies of a launch's parameters, so that it can outlive the caller's.
    pub fn own_parameters(&mut self) {
        if let Self::Launch(launch) = self {
            launch.own_parameters();
        }
    }

    /// The span that covers it in a trace.
    pub fn span(&self) -> trace::Span {
        let transfer = |buffer: &BufferRange| json!({ "bytes": buffer.len, "pinned": self.uses_pinned() });
        match self {
            Self::Launch(Launch { program, plan, .. }) => span("launch", || {
                let (shader, groups) = (&program.shader, plan.extent.map(|extent| extent.groups));
                json!({ "entry_point": shader.reflection.entry_point, "source": shader.place, "groups": groups })
            }),
            Self::Array(array) => span("array transfer", || json!({ "bytes": array.bytes() })),
            Self::Write { to, .. } => span("buffer write", || transfer(to)),
            Self::Read { from, .. } => span("buffer read", || transfer(from)),
            Self::Copy { to, .. } => span("buffer copy", || json!({ "bytes": to.len })),
            Self::Fill { to, .. } | Self::Initialise { buffer: to, .. } => {
                span("buffer fill", || json!({ "bytes": to.len }))
            }
            Self::ReadClock(_) => span("timed event", || json!({})),
        }
    }

    /// How much staging memory each of its submissions needs.
    pub fn staging_bytes(&self, pacing: &Pacing) -> u64 {
        match self {
            Self::Launch(launch) => launch.plan.staging_bytes,
            Self::Array(transfer) => transfer.staging_bytes(pacing),
            Self::Write { to: buffer, .. } | Self::Read { from: buffer, .. } if !self.uses_pinned() => {
                pacing.chunk_bytes(buffer.region().widened(4).len)
            }
            _ => 0,
        }
    }

    /// A batched operation is done with its host memory when this returns, and any other when the stream has finished.
    pub fn record(&self, recorder: &mut Recorder<'_>) -> Result<()> {
        if let Some(class) = self.work_class() {
            recorder
                .stream
                .reserve(Needs { work: Some(recorder.engine.durations.estimate(class)), ..Needs::default() })?;
        }
        match self {
            Self::Launch(launch) => launch.record(recorder),
            Self::Array(transfer) => transfer.record(recorder),
            Self::ReadClock(time) => {
                let submission = recorder.stream.reserve(Needs { readings: 1, ..Needs::default() })?;
                submission.read_clock(&recorder.engine.context, Reading::Event(Arc::clone(time)))
            }
            Self::Write { from: HostRange { pinned: Some(region), .. }, to } => recorder.copy(region, &to.region()),
            Self::Write { from, to } => recorder.write(from.bytes, &to.region()),
            Self::Read { from, to: HostRange { pinned: Some(region), .. } } => {
                recorder.stream.writes_pinned = true;
                recorder.copy(&from.region(), region)
            }
            Self::Read { from, to } => recorder.download(&from.region(), to.bytes, None),
            Self::Copy { from, to } => recorder.copy(&from.region(), &to.region()),
            Self::Fill { pattern, to } => recorder.fill(pattern, &to.region()),
            Self::Initialise { buffer, from } => {
                recorder.fill(&[0], &buffer.region().part(*from, buffer.len - from).widened(4))
            }
        }
    }
}
