//! Keeps pinned memory for reuse, as pinning costs more than copying it several times over.

use std::sync::LazyLock;

use super::pinned::Pinned;
use crate::error::Result;
use crate::host::free_list::FreeList;
use crate::host::guard;
use crate::host::machine::MACHINE;

pub(crate) static SPARES: LazyLock<FreeList<Pinned<u8>>> = LazyLock::new(|| FreeList::new(MACHINE.pool_bytes()));

/// `len` bytes, which may hold what its last user left there.
pub(crate) fn take(len: usize) -> Result<Pinned<u8>> {
    SPARES.take(len as u64).map_or_else(|| Pinned::zeroed(len), Ok)
}

pub(crate) fn give_back(memory: Pinned<u8>) {
    let len = memory.len() as u64;
    guard::release(memory, |memory| SPARES.put(memory, len));
}
