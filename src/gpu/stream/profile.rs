//! Writes a trace of every call to the file that `EMCOMPUTE_PROFILE` names.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use parking_lot::Mutex;
use tracing::Dispatch;
use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::layer::SubscriberExt;

use crate::error::{Result, error};
use crate::gpu::hal::clock::Clock;
use crate::gpu::hal::command::Command;
use crate::gpu::hal::context::Context;
use crate::host::trace_file::TraceFile;

struct Trace {
    dispatch: Dispatch,
    /// Dropping it completes the file.
    writer: Mutex<Option<FlushGuard>>,
    origin: Instant,
    /// For each device, a reading of its clock and the nanoseconds from `origin` to it.
    anchors: Mutex<HashMap<u64, (u64, f64)>>,
}

static TRACE: LazyLock<Result<Option<Trace>>> = LazyLock::new(|| {
    let Some(given) = std::env::var_os("EMCOMPUTE_PROFILE").filter(|path| !path.is_empty()) else { return Ok(None) };
    let numbered = given.to_str().map(|path| path.replace("%p", &std::process::id().to_string()));
    let path = numbered.map_or_else(|| given.into(), PathBuf::from);
    let file = TraceFile::create(&path)
        .map_err(|cause| error!(InvalidArgument, "EMCOMPUTE_PROFILE: cannot write {}: {cause}", path.display()))?;
    // The writer is a thread, which a forked child would lack.
    crate::host::process::forbid_forked_children();
    let (layer, writer) = ChromeLayerBuilder::new().writer(file).include_args(true).include_locations(false).build();
    Ok(Some(Trace {
        origin: Instant::now(),
        dispatch: Dispatch::new(tracing_subscriber::registry().with(layer)),
        writer: Some(writer).into(),
        anchors: Mutex::default(),
    }))
});

pub(crate) fn is_on() -> bool {
    matches!(*TRACE, Ok(Some(_)))
}

/// Runs part of a call with its spans going to the file. A Rust host's own subscriber is left alone.
pub(crate) fn traced<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    match &*TRACE {
        Ok(None) => body(),
        Ok(Some(trace)) => {
            let outcome = tracing::dispatcher::with_default(&trace.dispatch, body);
            // A notebook's process goes on, and a worker's may be killed.
            trace.writer.lock().iter().for_each(FlushGuard::flush);
            outcome
        }
        Err(error) => Err(error.clone()),
    }
}

pub(crate) fn finish() {
    if let Ok(Some(trace)) = &*TRACE {
        drop(trace.writer.lock().take());
    }
}

/// What a device does between two readings of its clock.
struct Stretch {
    readings: [usize; 2],
    /// `None` for copies and fills.
    entry_point: Option<String>,
    copied_bytes: u64,
}

/// One submission's part of its device's track.
pub(crate) struct Timeline {
    submitted: Instant,
    stretches: Vec<Stretch>,
}

impl Timeline {
    /// `commands` start and end with a reading. `kernel_before` names the kernel that a reading ends.
    pub fn of(commands: &[Command], kernel_before: impl Fn(usize) -> Option<String>) -> Self {
        let (mut stretches, mut previous, mut work) = (Vec::new(), 0, None);
        for command in commands {
            match command {
                Command::ReadClock { index, .. } => {
                    let readings = [std::mem::replace(&mut previous, *index as usize), *index as usize];
                    let entry_point = kernel_before(previous);
                    stretches.extend(work.take().map(|copied_bytes| Stretch { readings, entry_point, copied_bytes }));
                }
                Command::ArrayCopy { rows, .. } => *work.get_or_insert(0) += rows.region.len,
                // The library's own kernels make some of the copies.
                _ => {
                    let bytes = work.get_or_insert(0);
                    command.for_each_region(|region, writes| *bytes += u64::from(writes) * region.len);
                }
            }
        }
        Self { submitted: Instant::now(), stretches }
    }

    /// Adds the finished submission to the trace.
    pub fn record(&self, context: &Context, clock: Clock, ticks: &[u64]) {
        let (Ok(Some(trace)), [first, ..], [.., last]) = (&*TRACE, &self.stretches[..], &self.stretches[..]) else {
            return;
        };
        let start = ticks[first.readings[0]];
        let offset = |reading: usize| clock.nanoseconds_between(start, ticks[reading]);
        // The two clocks share no origin, but the work began after it was sent and has ended by now.
        let earliest = self.submitted.duration_since(trace.origin).as_nanos() as f64;
        let latest = trace.origin.elapsed().as_nanos() as f64 - offset(last.readings[1]);
        let mut anchors = trace.anchors.lock();
        let (tick, time) = anchors.entry(context.id).or_insert((start, earliest));
        let began = (*time + clock.nanoseconds_between(*tick, start)).min(latest).max(earliest);
        (*tick, *time) = (start, began);
        drop(anchors);
        let (track, track_name) = (context.id, context.info.to_string());
        for Stretch { readings, entry_point, copied_bytes: bytes } in &self.stretches {
            let [from_ns, to_ns] = readings.map(|reading| (began + offset(reading)) as u64);
            match entry_point {
                Some(entry_point) => {
                    tracing::debug!(name: "kernel", { track, track_name, from_ns, to_ns, entry_point }, "")
                }
                None => tracing::debug!(name: "copy", { track, track_name, from_ns, to_ns, bytes }, ""),
            }
        }
    }
}
