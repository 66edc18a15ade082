//! Keeps device memory for reuse.
//!
//! Memory returns as soon as its last command is recorded, not finished. That is sound because
//! the next user's commands are submitted behind those.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::{Allocation, Purpose, Region};
use crate::host::process;

const MAX_SPARES: usize = 256;

pub(crate) struct Pool {
    /// The most recently returned is last.
    spares: Mutex<VecDeque<Arc<Allocation>>>,
    keep_bytes: u64,
    context: Arc<Context>,
}

/// Device memory with undefined contents, which goes back to its pool when dropped.
pub(crate) struct Lease {
    memory: Arc<Allocation>,
    pool: Arc<Pool>,
}

impl Pool {
    pub fn new(context: &Arc<Context>, keep_bytes: u64) -> Arc<Self> {
        Arc::new(Self { spares: Mutex::default(), keep_bytes, context: Arc::clone(context) })
    }

    /// Sizes come in eight steps to each doubling, so that near sizes share memory. Under a budget
    /// they stay close to what was asked for.
    fn size_class(&self, bytes: u64) -> u64 {
        let step = if self.context.budget.is_some() { 0 } else { bytes.next_power_of_two() / 16 };
        bytes.max(1).next_multiple_of(step.max(256)).min(self.context.driver_limits.max_buffer_size / 4 * 4)
    }

    /// `bytes` is within the device's limit for a buffer.
    pub fn take(self: &Arc<Self>, bytes: u64) -> Result<Lease> {
        let size = self.size_class(bytes);
        let spare = {
            let mut spares = self.spares.lock();
            spares.iter().rposition(|spare| spare.size == size).and_then(|position| spares.remove(position))
        };
        let memory = spare.map_or_else(|| Allocation::new(&self.context, Purpose::Data, size), Ok);
        let memory =
            memory.map_err(|cause| Error::new(cause.status(), format!("cannot allocate {bytes} bytes: {cause}")))?;
        Ok(Lease { memory, pool: Arc::clone(self) })
    }

    pub fn trim(&self) {
        let _freeing = self.context.freeing.read_recursive();
        let spares = std::mem::take(&mut *self.spares.lock());
        drop(spares);
    }

    fn give_back(&self, memory: Arc<Allocation>) {
        if memory.size > self.keep_bytes {
            return;
        }
        // Freeing calls the driver, so it happens after the lock is released.
        let mut evicted = Vec::new();
        let mut spares = self.spares.lock();
        spares.push_back(memory);
        let mut kept: u64 = spares.iter().map(|spare| spare.size).sum();
        while kept > self.keep_bytes || spares.len() > MAX_SPARES {
            let oldest = spares.pop_front().expect("the pool is over its limit");
            kept -= oldest.size;
            evicted.push(oldest);
        }
    }
}

impl Lease {
    pub fn region(&self, offset: u64, len: u64) -> Region {
        self.memory.region(offset, len)
    }

    pub fn id(&self) -> u64 {
        self.memory.id
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !process::is_forked() {
            self.pool.give_back(Arc::clone(&self.memory));
        }
    }
}
