//! Writes a trace of every call to the file that `EMCOMPUTE_PROFILE` names.

use std::sync::LazyLock;

use parking_lot::Mutex;
use tracing::Dispatch;
use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::layer::SubscriberExt;

use crate::error::{Result, error};

struct Trace {
    dispatch: Dispatch,
    /// Dropping it completes the file.
    writer: Mutex<Option<FlushGuard>>,
}

static TRACE: LazyLock<Result<Option<Trace>>> = LazyLock::new(|| {
    let Some(path) = std::env::var("EMCOMPUTE_PROFILE").ok().filter(|path| !path.is_empty()) else { return Ok(None) };
    let path = path.replace("%p", &std::process::id().to_string());
    let file = std::fs::File::create(&path)
        .map_err(|cause| error!(InvalidArgument, "EMCOMPUTE_PROFILE: cannot write {path}: {cause}"))?;
    // The writer is a thread, which a forked child would lack.
    super::process::forbid_forked_children();
    let (layer, writer) = ChromeLayerBuilder::new().writer(file).include_args(true).include_locations(false).build();
    Ok(Some(Trace { dispatch: Dispatch::new(tracing_subscriber::registry().with(layer)), writer: Some(writer).into() }))
});

pub(super) fn is_on() -> bool {
    matches!(*TRACE, Ok(Some(_)))
}

/// Runs part of a call with its spans going to the file. A Rust host's own subscriber is left alone.
pub(super) fn traced<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    match &*TRACE {
        Ok(None) => body(),
        Ok(Some(trace)) => tracing::dispatcher::with_default(&trace.dispatch, body),
        Err(error) => Err(error.clone()),
    }
}

pub(super) fn finish() {
    if let Ok(Some(trace)) = &*TRACE {
        drop(trace.writer.lock().take());
    }
}
