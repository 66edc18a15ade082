//! A bounded store of the host-visible memory that steps travel in.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::error::Result;
use crate::gpu::hal::clock::Queries;
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::{Allocation, Purpose, Region};
use crate::gpu::hal::queue::Ticket;
use crate::plan::pacing::PARAMETER_ROOM;

/// The most staging memory that one device holds.
const MAX_BYTES: u64 = 256 << 20;
const SMALLEST_SLOT: u64 = 64 << 10;
/// Room in each slot to align every binding, and for clock readings.
const SLACK: u64 = 20 << 10;

/// The memory of one step. The host may touch it only once `busy_until` is reached.
pub(crate) struct Slot {
    pub upload: Arc<Allocation>,
    /// The same as `upload` under the Vulkan executor.
    pub download: Arc<Allocation>,
    pub parameters: Arc<Allocation>,
    /// The device's block and the host's copy, made on first need.
    report: Option<[Arc<Allocation>; 2]>,
    queries: Option<Arc<Queries>>,
    pub busy_until: Ticket,
    charge: Charge,
}

/// A slot's share of the bound, given up however the slot ends.
struct Charge {
    bytes: u64,
    held: Arc<Held>,
}

#[derive(Default)]
struct Held {
    bytes: Mutex<u64>,
    changed: Condvar,
}

impl Drop for Charge {
    fn drop(&mut self) {
        if !crate::host::process::is_forked() {
            *self.held.bytes.lock() -= self.bytes;
            self.held.changed.notify_all();
        }
    }
}

impl Slot {
    pub fn report(&mut self, context: &Arc<Context>, bytes: u64) -> Result<[Region; 2]> {
        let blocks = match self.report.take().filter(|[block, _]| block.size >= bytes) {
            Some(blocks) => blocks,
            None => [
                Allocation::new(context, Purpose::Internal, bytes)?,
                Allocation::new(context, Purpose::Download, bytes)?,
            ],
        };
        Ok(self.report.insert(blocks).each_ref().map(|block| block.region(0, bytes)))
    }

    pub fn queries(&mut self, context: &Arc<Context>) -> Result<Arc<Queries>> {
        let queries = self.queries.take().map_or_else(|| Queries::new(context), Ok)?;
        Ok(Arc::clone(self.queries.insert(queries)))
    }
}

pub(crate) struct Staging {
    /// The most recently returned is last.
    spares: Mutex<Vec<Slot>>,
    held: Arc<Held>,
    keep_bytes: u64,
    context: Arc<Context>,
}

impl Staging {
    pub fn new(context: &Arc<Context>, keep_bytes: u64) -> Self {
        Self { spares: Mutex::default(), held: Arc::default(), keep_bytes, context: Arc::clone(context) }
    }

    /// A slot for `bytes` of data, or `None` while other calls hold all that the bound allows.
    pub fn take(&self, bytes: u64) -> Result<Option<Slot>> {
        let size = bytes.max(SMALLEST_SLOT).next_power_of_two() + SLACK;
        let is_shared = self.context.vulkan.is_some();
        let needed = PARAMETER_ROOM + if is_shared { size } else { 2 * size };
        let charge = loop {
            let mut spares = self.spares.lock();
            if let Some(position) = spares.iter().rposition(|slot| slot.upload.size == size) {
                return Ok(Some(spares.remove(position)));
            }
            let mut held = self.held.bytes.lock();
            if *held + needed <= MAX_BYTES {
                *held += needed;
                break Charge { bytes: needed, held: Arc::clone(&self.held) };
            }
            if spares.is_empty() {
                return Ok(None);
            }
            let oldest = spares.remove(0);
            drop((held, spares));
            drop(oldest);
        };
        let upload = Allocation::new(&self.context, Purpose::Upload, size)?;
        let download =
            if is_shared { Arc::clone(&upload) } else { Allocation::new(&self.context, Purpose::Download, size)? };
        let parameters = Allocation::new(&self.context, Purpose::Parameters, PARAMETER_ROOM)?;
        Ok(Some(Slot { upload, download, parameters, report: None, queries: None, busy_until: 0, charge }))
    }

    pub fn give_back(&self, slot: Slot) {
        let mut spares = self.spares.lock();
        spares.push(slot);
        let mut evicted = Vec::new();
        while spares.iter().map(|slot| slot.charge.bytes).sum::<u64>() > self.keep_bytes {
            evicted.push(spares.remove(0));
        }
        drop(spares);
        self.held.changed.notify_all();
    }

    /// Sleeps until a slot may be free, or the time is up.
    pub fn wait_for_room(&self, timeout: Duration) {
        self.held.changed.wait_for(&mut self.held.bytes.lock(), timeout);
    }

    pub fn held_bytes(&self) -> u64 {
        *self.held.bytes.lock()
    }

    pub fn trim(&self) {
        let spares = std::mem::take(&mut *self.spares.lock());
        drop(spares);
    }
}
