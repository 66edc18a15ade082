//! Writes the file that `EMCOMPUTE_PROFILE` names, in Chrome's trace event format.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{fork, settings, unique_id};
use crate::error::{Result, error};

/// Viewers round times, and take slices that then overlap for nested ones.
const GAP_NANOSECONDS: f64 = 2.0;

pub(crate) static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
static TRACE: LazyLock<Result<Option<Mutex<Trace>>>> = LazyLock::new(|| {
    let Some(path) = settings::trace_path() else { return Ok(None) };
    // A first write shows at once whether the file takes any.
    let file = File::create(&path)
        .and_then(|mut file| file.write_all(b"[").map(|()| file))
        .map_err(|cause| error!(InvalidArgument, "EMCOMPUTE_PROFILE: cannot write {}: {cause}", path.display()))?;
    // A forked child would write into the same file.
    fork::forbid_children();
    LazyLock::force(&ORIGIN);
    Ok(Some(Trace { file: Some(BufWriter::new(file)), tracks: HashSet::new() }.into()))
});

thread_local!(static THREAD_TRACK: u64 = unique_id());

struct Trace {
    /// `None` once it is complete, or writing has failed.
    file: Option<BufWriter<File>>,
    /// The threads and devices that have been named.
    tracks: HashSet<u64>,
}

impl Trace {
    fn attempt(&mut self, action: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Some(Err(cause)) = self.file.as_mut().map(action) {
            let _ = writeln!(io::stderr(), "emcompute: EMCOMPUTE_PROFILE: the trace ends early: {cause}");
            self.file = None;
        }
    }

    fn put(&mut self, track: u64, name: impl FnOnce() -> String, mut entry: Value) {
        let (pid, opening) = (std::process::id(), if self.tracks.is_empty() { "" } else { "," });
        if self.tracks.insert(track) {
            let naming =
                json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": track, "args": { "name": name() } });
            self.attempt(|file| write!(file, "{opening}\n{naming}"));
        }
        (entry["pid"], entry["tid"]) = (pid.into(), track.into());
        self.attempt(|file| write!(file, ",\n{entry}"));
    }
}

fn with_trace(action: impl FnOnce(&mut Trace)) {
    if let Ok(Some(trace)) = &*TRACE {
        action(&mut trace.lock());
    }
}

pub(crate) fn is_on() -> bool {
    matches!(*TRACE, Ok(Some(_)))
}

/// Runs a call, and then writes out its entries, as a notebook's process goes on and a worker's may be killed.
pub(super) fn during<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = TRACE.as_ref().map_err(Clone::clone).and_then(|_| call());
    with_trace(|trace| trace.attempt(BufWriter::flush));
    outcome
}

pub(super) fn finish() {
    with_trace(|trace| {
        trace.attempt(|file| writeln!(file, "\n]").and_then(|()| file.flush()));
        trace.file = None;
    });
}

/// A viewer labels, colours and sums slices by name, so the name holds the subject as well as the kind.
fn entry(phase: &str, kind: &str, nanoseconds: f64, details: Value) -> Value {
    let subject = ["stage", "entry_point", "name"].into_iter().find_map(|key| details[key].as_str());
    let name = Vec::from_iter([kind].into_iter().chain(subject)).join(" ");
    json!({ "ph": phase, "name": name, "cat": kind, "ts": nanoseconds / 1000.0, "args": details })
}

fn on_this_thread(phase: &str, kind: &str, details: impl FnOnce() -> Value) {
    with_trace(|trace| {
        let name = || std::thread::current().name().unwrap_or("thread").to_owned();
        let entry = entry(phase, kind, ORIGIN.elapsed().as_nanos() as f64, details());
        trace.put(THREAD_TRACK.with(|track| *track), name, entry);
    });
}

/// A slice of this thread's track, which ends when this is dropped.
pub(crate) struct Span(());

pub(crate) fn span(kind: &str, details: impl FnOnce() -> Value) -> Span {
    begin(kind, details);
    Span(())
}

impl Drop for Span {
    fn drop(&mut self) {
        end();
    }
}

/// Starts a slice that outlasts the call, and so has no [`Span`].
pub(crate) fn begin(kind: &str, details: impl FnOnce() -> Value) {
    on_this_thread("B", kind, details);
}

/// Ends the slice that this thread began last.
pub(crate) fn end() {
    with_trace(|trace| {
        let end = json!({ "ph": "E", "ts": ORIGIN.elapsed().as_nanos() as f64 / 1000.0 });
        trace.put(THREAD_TRACK.with(|track| *track), String::new, end);
    });
}

/// A point on this thread's track.
pub(crate) fn mark(kind: &str, details: impl FnOnce() -> Value) {
    on_this_thread("i", kind, details);
}

/// A slice of a device's track, in nanoseconds from [`ORIGIN`].
pub(crate) fn device_slice(device: u64, name: &dyn ToString, kind: &str, time: Range<f64>, details: Value) {
    let mut slice = entry("X", kind, time.start, details);
    slice["dur"] = ((time.end - time.start - GAP_NANOSECONDS).max(0.0) / 1000.0).into();
    with_trace(|trace| trace.put(device, || name.to_string(), slice));
}
