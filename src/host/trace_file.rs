//! The trace on its way to the file.
//!
//! tracing-chrome writes one entry a line, with every value as text, and can put an entry only on
//! the calling thread at the present time. A device's work is known afterwards, so it travels as
//! an instant with a `track`, and becomes a slice here.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde_json::{Map, Value, json};

/// Devices are shown as threads, numbered from here on.
const FIRST_TRACK: u64 = 1 << 20;
/// Viewers round times, and take slices that then overlap for nested ones.
const GAP_NS: u64 = 2;

pub(crate) struct TraceFile {
    /// `None` once writing has failed.
    file: Option<BufWriter<File>>,
    unfinished_line: Vec<u8>,
    has_entries: bool,
    named_tracks: HashSet<u64>,
}

impl TraceFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = File::create(path)?;
        file.write_all(b"[")?;
        let file = Some(BufWriter::new(file));
        Ok(Self { file, unfinished_line: Vec::new(), has_entries: false, named_tracks: HashSet::new() })
    }

    /// tracing-chrome would panic on an error, so a full disk ends the trace here.
    fn attempt(&mut self, action: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Some(Err(cause)) = self.file.as_mut().map(action) {
            let _ = writeln!(io::stderr(), "emcompute: EMCOMPUTE_PROFILE: the trace ends early: {cause}");
            self.file = None;
        }
    }

    fn put(&mut self, mut entry: Value) {
        entry["pid"] = std::process::id().into();
        let separator = if std::mem::replace(&mut self.has_entries, true) { "," } else { "" };
        self.attempt(|file| write!(file, "{separator}\n{entry}"));
    }

    fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.unfinished_line);
        match line.strip_suffix(b",").unwrap_or(&line) {
            b"" | b"[" => {}
            b"]" => self.attempt(|file| file.write_all(b"\n]\n")),
            entry => self.take(serde_json::from_slice(entry).expect("tracing-chrome writes one entry a line")),
        }
    }

    fn take(&mut self, mut entry: Value) {
        match entry["ph"].as_str() {
            Some("M") => return self.put(entry),
            Some("E") => return self.put(json!({ "ph": "E", "ts": entry["ts"], "tid": entry["tid"] })),
            _ => {}
        }
        let texts = entry["args"].as_object().into_iter().flatten().filter(|(key, _)| *key != "message");
        let typed = |text: &Value| text.as_str().and_then(|text| text.parse().ok()).unwrap_or_else(|| text.clone());
        let mut args: Map<String, Value> = texts.map(|(key, text)| (key.clone(), typed(text))).collect();
        let kind = entry["name"].take();
        if let [Some(track), Some(from), Some(to)] =
            ["track", "from_ns", "to_ns"].map(|key| args.remove(key).and_then(|number| number.as_u64()))
        {
            let (tid, name) = (FIRST_TRACK + track, args.remove("track_name"));
            if self.named_tracks.insert(track) {
                self.put(json!({ "ph": "M", "name": "thread_name", "tid": tid, "args": { "name": name } }));
            }
            let [ts, dur] = [from, to.saturating_sub(from + GAP_NS)].map(|nanoseconds| nanoseconds as f64 / 1000.0);
            entry = json!({ "ph": "X", "tid": tid, "ts": ts, "dur": dur });
        }
        // A viewer labels, colours and sums slices by name.
        let subject = ["stage", "entry_point", "name"].into_iter().find_map(|key| args.get(key)?.as_str());
        entry["name"] = Vec::from_iter(kind.as_str().into_iter().chain(subject)).join(" ").into();
        (entry["cat"], entry["args"]) = (kind, args.into());
        self.put(entry);
    }
}

impl Write for TraceFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for (position, part) in bytes.split(|&byte| byte == b'\n').enumerate() {
            if position > 0 {
                self.finish_line();
            }
            self.unfinished_line.extend_from_slice(part);
        }
        Ok(bytes.len())
    }

    /// tracing-chrome flushes only between entries.
    fn flush(&mut self) -> io::Result<()> {
        self.finish_line();
        self.attempt(BufWriter::flush);
        Ok(())
    }
}
