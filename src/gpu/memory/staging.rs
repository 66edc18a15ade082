//! A bounded store of the host-visible memory through which submissions exchange data with the host.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::error::Result;
use crate::gpu::hal::clock::Queries;
use crate::gpu::hal::command::Direction;
use crate::gpu::hal::context::Context;
use crate::gpu::hal::fence::FenceValue;
use crate::gpu::hal::memory::{Allocation, Purpose, Region};
use crate::gpu::hal::queue::Queue;
use crate::host::deadline::Deadline;
use crate::host::fork;
use crate::host::free_list::FreeList;
use crate::plan::pacing::PARAMETER_ROOM;

const SMALLEST_BLOCK: u64 = 64 << 10;
/// Needs in each block to align every binding, and for clock readings.
const SLACK: u64 = 20 << 10;

/// The memory of one submission. The host may touch it only after [`wait`](Self::wait).
pub(crate) struct StagingBlock {
    pub upload: Arc<Allocation>,
    /// The same as `upload` where the device allows that.
    pub download: Arc<Allocation>,
    pub parameters: Arc<Allocation>,
    /// The device's report memory and the host's copy, made on first need.
    report: Option<[Arc<Allocation>; 2]>,
    queries: Option<Arc<Queries>>,
    pub busy_until: FenceValue,
    /// The same for each transfer queue, by direction.
    pub transfers_until: [FenceValue; 2],
    reservation: Reservation,
}

/// A block's share of the bound, given up however the block ends.
struct Reservation {
    bytes: u64,
    held: Arc<Held>,
}

#[derive(Default)]
struct Held {
    bytes: Mutex<u64>,
    changed: Condvar,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if !fork::is_forked() {
            *self.held.bytes.lock() -= self.bytes;
            self.held.changed.notify_all();
        }
    }
}

impl StagingBlock {
    pub fn wait(&self, queue: &Queue, deadline: &mut Deadline) -> Result<()> {
        queue.fence.wait(self.busy_until, deadline)?;
        [Direction::In, Direction::Out].into_iter().try_for_each(|direction| {
            let fence = queue.transfer_fence(direction);
            fence.map_or(Ok(()), |fence| fence.wait(self.transfers_until[direction as usize], deadline))
        })
    }

    pub fn report(&mut self, context: &Arc<Context>, bytes: u64) -> Result<[Region; 2]> {
        let both = match self.report.take().filter(|[memory, _]| memory.size >= bytes) {
            Some(both) => both,
            None => [
                Allocation::new(context, Purpose::Internal, bytes)?,
                Allocation::new(context, Purpose::Download, bytes)?,
            ],
        };
        Ok(self.report.insert(both).each_ref().map(|memory| memory.region(0, bytes)))
    }

    pub fn queries(&mut self, context: &Arc<Context>) -> Result<Arc<Queries>> {
        let queries = self.queries.take().map_or_else(|| Queries::new(context), Ok)?;
        Ok(Arc::clone(self.queries.insert(queries)))
    }
}

pub(crate) struct Staging {
    spares: FreeList<StagingBlock>,
    held: Arc<Held>,
    max_bytes: u64,
    context: Arc<Context>,
}

impl Staging {
    pub fn new(context: &Arc<Context>, max_bytes: u64, keep_bytes: u64) -> Self {
        Self { spares: FreeList::new(keep_bytes), held: Arc::default(), max_bytes, context: Arc::clone(context) }
    }

    /// A block for `bytes` of data, or `None` while other calls hold all that the bound allows.
    pub fn take(&self, bytes: u64) -> Result<Option<StagingBlock>> {
        let size = bytes.max(SMALLEST_BLOCK).next_power_of_two() + SLACK;
        let is_shared = self.context.capabilities.binds_mapped_memory;
        let needed = PARAMETER_ROOM + if is_shared { size } else { 2 * size };
        let reservation = loop {
            if let Some(spare) = self.spares.take(needed) {
                return Ok(Some(spare));
            }
            let mut held = self.held.bytes.lock();
            if *held + needed <= self.max_bytes {
                *held += needed;
                break Reservation { bytes: needed, held: Arc::clone(&self.held) };
            }
            drop(held);
            if self.spares.take_oldest().is_none() {
                return Ok(None);
            }
        };
        let upload = Allocation::new(&self.context, Purpose::Upload, size)?;
        let download =
            if is_shared { Arc::clone(&upload) } else { Allocation::new(&self.context, Purpose::Download, size)? };
        let parameters = Allocation::new(&self.context, Purpose::Parameters, PARAMETER_ROOM)?;
        Ok(Some(StagingBlock {
            upload,
            download,
            parameters,
            report: None,
            queries: None,
            busy_until: 0,
            transfers_until: [0; 2],
            reservation,
        }))
    }

    pub fn give_back(&self, block: StagingBlock) {
        let bytes = block.reservation.bytes;
        self.spares.put(block, bytes);
        self.held.changed.notify_all();
    }

    /// Sleeps until a block may be free, or the time is up.
    pub fn wait_for_room(&self, timeout: Duration) {
        self.held.changed.wait_for(&mut self.held.bytes.lock(), timeout);
    }

    pub fn held_bytes(&self) -> u64 {
        *self.held.bytes.lock()
    }

    pub fn trim(&self) {
        self.spares.clear();
    }
}
