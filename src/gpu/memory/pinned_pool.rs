//! Keeps pinned memory for reuse, as pinning costs more than copying it several times over.

use super::pinned::Pinned;
use crate::error::Result;
use crate::host::free_list::FreeList;
use crate::host::guard;

pub(crate) static SPARES: FreeList<Pinned<u8>> = FreeList::new(256 << 20);

/// `len` bytes, which may hold what its last user left there.
pub(crate) fn take(len: usize) -> Result<Pinned<u8>> {
    SPARES.take(len as u64).map_or_else(|| Pinned::zeroed(len), Ok)
}

pub(crate) fn give_back(memory: Pinned<u8>) {
    let len = memory.len() as u64;
    guard::release(memory, |memory| SPARES.put(memory, len));
}
