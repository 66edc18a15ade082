//! What the tensors of one device share: a lock, and the memory that only deferred work still needs.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};

use super::node::Node;
use crate::Device;
use crate::error::Result;
use crate::host::callback;
use crate::host::deadline::Deadline;

/// Keeping a smaller one costs about as much as keeping the node that reads it.
const SMALLEST_ORPHAN: u64 = 4 << 10;

#[derive(Default)]
pub(in crate::tensor) struct Graph {
    /// Is held while nodes are added or evaluated. Dropping one does not need it.
    lock: ReentrantMutex<()>,
    /// Stored values that no tensor has any more, with their bytes. The oldest is first.
    orphans: Mutex<Vec<(Weak<Node>, u64)>>,
    /// Counts those that have gone since, until the list is next cleaned.
    orphan_bytes: AtomicU64,
}

impl Graph {
    pub fn of(device: &Device) -> &Self {
        let state = device.engine().tensors.get_or_init(|| Box::new(Self::default()));
        state.downcast_ref().expect("only tensors keep state there")
    }

    pub fn is_locked_here(&self) -> bool {
        self.lock.is_owned_by_current_thread()
    }

    pub fn lock(&self) -> Result<ReentrantMutexGuard<'_, ()>> {
        callback::forbid_reentry()?;
        let (mut timeout, mut deadline) = (Duration::ZERO, Deadline::new(None));
        loop {
            if let Some(guard) = self.lock.try_lock_for(timeout) {
                return Ok(guard);
            }
            timeout = deadline.check()?;
        }
    }

    pub fn add_orphan(&self, node: &Arc<Node>, bytes: u64) {
        if bytes < SMALLEST_ORPHAN {
            return;
        }
        let mut orphans = self.orphans.lock();
        if orphans.len() == orphans.capacity() {
            self.forget_dead(&mut orphans);
            let room = orphans.len();
            orphans.reserve(room);
        }
        orphans.push((Arc::downgrade(node), bytes));
        self.orphan_bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    fn forget_dead(&self, orphans: &mut Vec<(Weak<Node>, u64)>) -> u64 {
        orphans.retain(|(node, _)| node.strong_count() > 0);
        let bytes = orphans.iter().map(|(_, bytes)| bytes).sum();
        self.orphan_bytes.store(bytes, Ordering::Relaxed);
        bytes
    }

    /// If orphans take more than `most` bytes, takes all but the newest off the list. That one may be an operand
    /// of an expression that is still being built.
    pub fn take_orphans(&self, most: u64) -> Vec<Weak<Node>> {
        if self.orphan_bytes.load(Ordering::Relaxed) <= most {
            return Vec::new();
        }
        let mut orphans = self.orphans.lock();
        let count = if self.forget_dead(&mut orphans) > most / 2 { orphans.len() - 1 } else { 0 };
        orphans.drain(..count).map(|(node, _)| node).collect()
    }
}
