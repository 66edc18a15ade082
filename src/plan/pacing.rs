//! The sizes at which one way of moving data hands over to the next.

/// Read-only host data up to this size travels with the commands.
pub(crate) const PARAMETER_BYTES: u64 = 4 << 10;
/// The room for parameters in one submission. One launch's own data takes at most half.
pub(crate) const PARAMETER_ROOM: u64 = 64 << 10;
/// The most staging memory that one submission may take.
pub(crate) const MAX_STAGING_BYTES: u64 = 16 << 20;
/// Submissions in flight for a blocking call: one being filled, one on the device and one being copied out.
pub(crate) const BLOCKING_DEPTH: usize = 3;

/// The thresholds that suit one device.
#[derive(Clone, Copy, Debug)]
pub struct Pacing {
    /// The bus moves about this much in the time that one more submission costs.
    pub submission_cost_bytes: u64,
    /// Larger chunks gain little, and take more staging memory.
    pub max_chunk_bytes: u64,
    /// Barriers separate the chunks, so each chunk of a kernel with loops needs this many invocations to fill the GPU.
    pub looping_invocations: u64,
    /// This many will do where that lets the transfers overlap the kernel.
    pub mapped_looping_invocations: u64,
    /// Up to this size and this many accesses, a kernel's trips across the bus cost less than a copy.
    pub seldom_touched_bytes: u64,
    pub seldom_touches: u64,
    /// Below this size, uploading an output costs less than marking it.
    pub marked_bytes: u64,
    /// Below this size, a variant that suits the alignment of pinned memory gains nothing.
    pub skewed_bytes: u64,
    /// Up to this size a kernel copies sooner than a GPU switches to its copy engine and back.
    pub kernel_copy_bytes: u64,
    /// Below this size, the waits between queues cost more than a transfer queue gains.
    pub transfer_queue_bytes: u64,
    /// The same for a streamed array, which pays for those waits in every chunk.
    pub streamed_transfer_queue_bytes: u64,
    /// A call's results past this many bytes would only push the earlier ones out of the host's cache.
    pub cached_result_bytes: u64,
    /// Calls that reach up to this much memory may share a submission. Larger ones would hold each other up.
    pub coalesced_bytes: u64,
}

impl Pacing {
    /// As measured on a GPU behind PCIe.
    pub(crate) const USUAL: Self = Self {
        submission_cost_bytes: 1 << 20,
        max_chunk_bytes: 8 << 20,
        looping_invocations: 1 << 21,
        mapped_looping_invocations: 1 << 19,
        seldom_touched_bytes: 64 << 10,
        seldom_touches: 8 << 10,
        marked_bytes: 512 << 10,
        skewed_bytes: 256 << 10,
        kernel_copy_bytes: 64 << 10,
        transfer_queue_bytes: 2 << 20,
        streamed_transfer_queue_bytes: 64 << 20,
        cached_result_bytes: 64 << 20,
        coalesced_bytes: 512 << 10,
    };

    /// How much of a transfer each submission should move, so that copying and the device's work overlap.
    ///
    /// A submission costs some microseconds, and the first and last overlap with nothing. The sum of the
    /// two losses is least when a chunk grows with the square root of the whole.
    pub(crate) fn chunk_bytes(&self, total: u64) -> u64 {
        if total <= self.submission_cost_bytes {
            return total;
        }
        let ideal = total.saturating_mul(self.submission_cost_bytes).isqrt();
        total.div_ceil(total / ideal).min(self.max_chunk_bytes)
    }
}
