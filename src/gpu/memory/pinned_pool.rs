//! Keeps pinned memory for reuse, as pinning costs more than copying it several times over.

use parking_lot::Mutex;

use super::pinned::Pinned;
use crate::error::Result;
use crate::host::process;

const KEEP_BYTES: usize = 256 << 20;

/// The most recently returned is last.
static SPARES: Mutex<Vec<Pinned<u8>>> = Mutex::new(Vec::new());

/// `len` bytes, which may hold what its last user left there.
pub(crate) fn take(len: usize) -> Result<Pinned<u8>> {
    let spare = {
        let mut spares = SPARES.lock();
        spares.iter().rposition(|spare| spare.len() == len).map(|position| spares.remove(position))
    };
    spare.map_or_else(|| Pinned::zeroed(len), Ok)
}

pub(crate) fn give_back(memory: Pinned<u8>) {
    process::release(memory, |memory| {
        // Freeing waits for devices, so it happens after the lock is released.
        let mut evicted = Vec::new();
        let mut spares = SPARES.lock();
        spares.push(memory);
        while spares.iter().map(|spare| spare.len()).sum::<usize>() > KEEP_BYTES {
            evicted.push(spares.remove(0));
        }
    });
}

pub(crate) fn trim() {
    let spares = std::mem::take(&mut *SPARES.lock());
    drop(spares);
}
