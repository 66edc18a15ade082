//! Copies host memory on several threads, since one core cannot keep up with the bus.

use super::copy_threads::{HELPERS, share};
use super::slice::HostSlice;

/// One thread copies less than this before another could join in.
const SHARED_BYTES: u64 = 128 << 10;
/// This many words fit a core's own cache.
const CACHED_WORDS: usize = 16 << 10;

/// A copy between slices of one length.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    /// `None` stands for zeros.
    pub from: Option<HostSlice>,
    pub to: HostSlice,
    /// A word of the target is left alone where the source, which is whole words, holds this one.
    pub skipped_word: Option<u32>,
    /// The target would leave the cache before anyone reads it, and does not overlap the source.
    pub bypasses_cache: bool,
}

impl Transfer {
    pub fn new(from: Option<HostSlice>, to: HostSlice) -> Self {
        Self { from, to, skipped_word: None, bypasses_cache: false }
    }

    pub fn part(self, offset: u64, len: u64) -> Self {
        Self { from: self.from.map(|from| from.part(offset, len)), to: self.to.part(offset, len), ..self }
    }

    fn perform(self) {
        let write = |Self { from, to, .. }| match from {
            Some(from) if self.bypasses_cache => to.write_past_cache(from),
            _ => to.write(from),
        };
        let (Some(from), Some(skipped)) = (self.from, self.skipped_word) else { return write(self) };
        let copy =
            |run: &[u32]| write(self.part((run.as_ptr().addr() - from.start().addr()) as u64, size_of_val(run) as u64));
        // The search leaves the words in the cache for the copy.
        for words in bytemuck::cast_slice::<_, u32>(from.bytes()).chunks(CACHED_WORDS) {
            if words.contains(&skipped) {
                words.split(|&word| word == skipped).filter(|run| !run.is_empty()).for_each(copy)
            } else {
                copy(words)
            }
        }
    }
}

/// Returns when all the transfers are done.
pub(crate) fn run(transfers: &[Transfer]) {
    let total: u64 = transfers.iter().map(|transfer| transfer.to.len()).sum();
    if total < SHARED_BYTES || *HELPERS == 0 {
        return transfers.iter().copied().for_each(Transfer::perform);
    }
    // A few chunks each let quick threads make up for slow ones.
    let chunk_bytes = (total / (2 * (*HELPERS as u64 + 1))).next_power_of_two().clamp(32 << 10, 64 << 10);
    share(transfers, chunk_bytes, Transfer::perform);
}
