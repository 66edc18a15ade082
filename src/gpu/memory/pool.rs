//! Keeps device memory for reuse.
//!
//! Memory returns as soon as its last command is recorded, not finished. That is sound because
//! the next user's commands are submitted behind those. A user that is not gets only memory that is idle.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::{Allocation, Purpose};
use crate::host::fork;
use crate::host::free_list::FreeList;

pub(crate) struct Pool {
    spares: FreeList<Arc<Allocation>>,
    keep_bytes: u64,
    context: Arc<Context>,
}

/// Device memory with undefined contents, which goes back to its pool when dropped.
pub(crate) struct Lease {
    memory: Arc<Allocation>,
    pool: Option<Arc<Pool>>,
}

impl Pool {
    pub fn new(context: &Arc<Context>, keep_bytes: u64) -> Arc<Self> {
        Arc::new(Self { spares: FreeList::new(keep_bytes), keep_bytes, context: Arc::clone(context) })
    }

    /// Sizes come in eight classes to each doubling, so that near sizes share memory. Under a budget, or
    /// when too large to be kept, they stay close to what was asked for.
    fn size_class(&self, bytes: u64) -> u64 {
        let step =
            if self.context.budget.is_some() || bytes > self.keep_bytes { 0 } else { bytes.next_power_of_two() / 16 };
        bytes.max(1).next_multiple_of(step.max(256)).min(self.context.capabilities.max_buffer_bytes)
    }

    /// `bytes` is within the device's limit for a buffer. `purpose` is one that the budget counts.
    pub fn take(self: &Arc<Self>, purpose: Purpose, bytes: u64) -> Result<Lease> {
        let size = self.size_class(bytes);
        let suits = |spare: &mut Arc<Allocation>| match purpose {
            Purpose::ForCuda | Purpose::ForRenderer => spare.exports_for(purpose),
            // The host and the transfer queues do not wait for earlier commands, so they get only memory that none of
            // those still holds. The main queue does not wait for theirs, so it gets none of their memory.
            Purpose::Mapped | Purpose::Transferred => spare.purpose == purpose && Arc::get_mut(spare).is_some(),
            _ => matches!(spare.purpose, Purpose::Data | Purpose::ForCuda),
        };
        let memory = self.spares.take_if(size, suits).map_or_else(|| Allocation::new(&self.context, purpose, size), Ok);
        let memory =
            memory.map_err(|cause| Error::new(cause.status(), format!("cannot allocate {bytes} bytes: {cause}")))?;
        Ok(Lease { memory, pool: Some(Arc::clone(self)) })
    }

    pub fn trim(&self) {
        let _freeing = self.context.freeing.read_recursive();
        self.spares.clear();
    }
}

impl Lease {
    /// Memory that no pool gets.
    pub fn unpooled(memory: &Arc<Allocation>) -> Self {
        Self { memory: Arc::clone(memory), pool: None }
    }

    pub fn memory(&self) -> &Arc<Allocation> {
        &self.memory
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.as_ref().filter(|_| !fork::is_forked() && !self.memory.sharing.is_held()) {
            pool.spares.put(Arc::clone(&self.memory), self.memory.size);
        }
    }
}
