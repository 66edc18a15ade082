//! The host memory that batches are encoded into and decoded from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};

use crate::Pinned;
use crate::error::{Result, error};
use crate::gpu::memory::pinned_pool;
use crate::host::free_list::FreeList;

/// Every buffer starts at a multiple of this.
pub(super) const ALIGNMENT: usize = 16;
/// Less is quicker to copy than to pin.
const SMALLEST_PINNED: usize = 64 << 10;

#[repr(C, align(16))]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Aligned([u8; ALIGNMENT]);

/// One job's memory. It frees what it keeps for reuse before it would pass its limit.
pub(super) struct HostPool {
    limit: u64,
    /// The bytes in buffers.
    in_use: AtomicU64,
    spares: FreeList<Pages>,
}

struct Pages {
    memory: Pinned<u8>,
    /// All after this many bytes is zeros.
    used: usize,
}

enum Memory {
    Pinned(Pages),
    Plain(Vec<Aligned>),
}

/// Whole words of memory, which stay at one address when the buffer is moved.
pub(super) struct HostBuffer {
    memory: Memory,
    len: usize,
    host_pool: Arc<HostPool>,
}

impl HostPool {
    pub fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, in_use: AtomicU64::new(0), spares: FreeList::new(limit) })
    }

    /// A buffer of `len` bytes, a multiple of four, that may hold an earlier batch's data. A pinned
    /// one takes up to twice that.
    pub fn take(self: &Arc<Self>, len: usize, may_pin: bool) -> Result<HostBuffer> {
        let pinned_len = len.checked_next_power_of_two().filter(|_| may_pin && len >= SMALLEST_PINNED);
        let size = pinned_len.unwrap_or(len) as u64;
        let spare = pinned_len.and_then(|_| self.spares.take(size));
        while (self.in_use.load(Relaxed) + self.spares.weight()).saturating_add(size) > self.limit
            && self.spares.take_oldest().is_some()
        {}
        let memory = spare.map_or_else(|| Memory::new(len, pinned_len), |pages| Ok(Memory::Pinned(pages)))?;
        self.in_use.fetch_add(size, Relaxed);
        Ok(HostBuffer { memory, len, host_pool: Arc::clone(self) })
    }
}

impl Drop for HostPool {
    fn drop(&mut self) {
        std::iter::from_fn(|| self.spares.take_oldest()).for_each(|spare| pinned_pool::give_back(spare.memory));
    }
}

impl Memory {
    fn new(len: usize, pinned_len: Option<usize>) -> Result<Self> {
        match pinned_len {
            Some(len) => pinned_pool::take(len).map(|memory| Self::Pinned(Pages { memory, used: len })),
            None => bytemuck::allocation::try_zeroed_vec(len.div_ceil(ALIGNMENT))
                .map(Self::Plain)
                .map_err(|()| error!(OutOfMemory, "cannot allocate {len} bytes of host memory")),
        }
    }
}

impl HostBuffer {
    pub fn bytes(&self) -> &[u8] {
        match &self.memory {
            Memory::Pinned(pages) => &pages.memory[..self.len],
            Memory::Plain(memory) => &bytemuck::cast_slice(memory)[..self.len],
        }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Pinned(pages) => {
                pages.used = pages.used.max(self.len);
                &mut pages.memory[..self.len]
            }
            Memory::Plain(memory) => &mut bytemuck::cast_slice_mut(memory)[..self.len],
        }
    }

    /// Its bytes, grown with zeros to `len`, a multiple of four. Growing moves them.
    pub fn at_least(&mut self, len: usize) -> Result<&mut [u8]> {
        if self.len < len {
            let mut larger = self.host_pool.take(len, false)?;
            larger.bytes_mut()[..self.len].copy_from_slice(self.bytes());
            *self = larger;
        }
        Ok(self.bytes_mut())
    }

    /// Zeros what an earlier batch has left. Plain memory is never reused.
    pub fn wipe(&mut self) {
        if let Memory::Pinned(pages) = &mut self.memory {
            pages.memory[..std::mem::take(&mut pages.used)].fill(0);
        }
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        let mut size = self.len as u64;
        if let Memory::Pinned(pages) = std::mem::replace(&mut self.memory, Memory::Plain(Vec::new())) {
            size = pages.memory.len() as u64;
            self.host_pool.spares.put(pages, size);
        }
        self.host_pool.in_use.fetch_sub(size, Relaxed);
    }
}
