//! The sizes at which one way of moving data hands over to the next.

/// Read-only host data up to this size travels with the commands.
pub(crate) const PARAMETER_BYTES: u64 = 4 << 10;
/// The room for parameters in one step. One launch's own data takes at most half.
pub(crate) const PARAMETER_ROOM: u64 = 64 << 10;
/// The most staging memory that one step may take.
pub(crate) const MAX_STEP_BYTES: u64 = 16 << 20;
/// Calls whose commands reach up to this much memory may share a submission. Larger ones would
/// hold each other up.
pub(crate) const SHARED_STEP_BYTES: u64 = 512 << 10;
/// Barriers separate the chunks, so each chunk of a long-running kernel must fill the GPU often.
pub(super) const LOOPING_CHUNK_INVOCATIONS: u64 = 1 << 21;
/// This many will do where that lets the transfers overlap the kernel.
pub(super) const MAPPED_LOOPING_CHUNK_INVOCATIONS: u64 = 1 << 19;

/// Up to this size and this many accesses, a kernel's trips across the bus cost less than a copy.
pub(super) const SELDOM_TOUCHED_BYTES: u64 = 64 << 10;
pub(super) const SELDOM_TOUCHES: u64 = 8 << 10;

/// Below this size, uploading an output costs less than marking it.
pub(super) const MARKED_BYTES: u64 = 512 << 10;
/// Up to this size a kernel copies sooner than a GPU switches to its copy engine and back.
pub(crate) const KERNEL_COPY_BYTES: u64 = 64 << 10;

/// Below this size, a variant that suits the alignment of pinned memory gains nothing.
pub(super) const SKEWED_BYTES: u64 = 256 << 10;
/// The bus moves about this much in the time that one more step costs.
const STEP_COST_BYTES: u64 = 1 << 20;
/// Larger steps gain little, and take more staging memory.
const USUAL_MAX_STEP_BYTES: u64 = 8 << 20;

/// How much of a transfer to move per step, so that copying and the device's work overlap.
///
/// A step costs some microseconds, and the first and last overlap with nothing. The sum of the
/// two losses is least when the step grows with the square root of the whole.
pub(crate) fn step_bytes(total: u64) -> u64 {
    if total <= STEP_COST_BYTES {
        return total;
    }
    let ideal = total.saturating_mul(STEP_COST_BYTES).isqrt();
    total.div_ceil(total / ideal).min(USUAL_MAX_STEP_BYTES)
}
