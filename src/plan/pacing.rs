//! The sizes at which one way of moving data hands over to the next.

/// Read-only host data up to this size travels with the commands.
pub(crate) const PARAMETER_BYTES: u64 = 4 << 10;
/// The room for parameters in one step. One launch's own data takes at most half.
pub(crate) const PARAMETER_ROOM: u64 = 64 << 10;
/// The most staging memory that one step may take.
pub(crate) const MAX_STEP_BYTES: u64 = 16 << 20;
/// Barriers separate the chunks, so each chunk of a long-running kernel must fill the GPU often.
pub(super) const LOOPING_CHUNK_INVOCATIONS: u64 = 1 << 21;

pub(crate) fn tune(name: &'static str, default: u64) -> u64 {
    static ALL: std::sync::LazyLock<Vec<(String, u64)>> = std::sync::LazyLock::new(|| {
        std::env::vars().filter_map(|(k, v)| Some((k.strip_prefix("TUNE_")?.to_owned(), v.parse().ok()?))).collect()
    });
    ALL.iter().find(|(k, _)| k == name).map_or(default, |(_, v)| *v)
}

/// How much of a transfer to move per step, so that copying and the device's work overlap.
///
/// A step costs some microseconds, and the first and last overlap with nothing. The sum of the
/// two losses is least when the step grows with the square root of the whole.
pub(crate) fn step_bytes(total: u64) -> u64 {
    let step = (total.saturating_mul(tune("STEP", 256) << 10)).isqrt().min(tune("MAXSTEP", 4096) << 10);
    let steps = (total / step.max(1)).max(1);
    total.div_ceil(steps).min(tune("MAXSTEP", 4096) << 10)
}
