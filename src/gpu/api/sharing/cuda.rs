//! Buffers in CUDA, and copies between them and CUDA's own memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crate::error::Result;
use crate::gpu::api::buffer::Buffer;
use crate::gpu::api::device::Device;
use crate::gpu::hal::memory::{Allocation, Purpose};
use crate::gpu::stream::failure::{Access, Effects};
use crate::host::{fork, guard, trace};
use crate::plan::runs::Runs;

/// Lets CUDA use a buffer's memory, and keeps that alive.
///
/// Meanwhile CUDA and the device see each other's work on the memory in the order of the calls, on every stream of
/// the GPU's primary context, with no waits on the host. It may be dropped while CUDA's work is still under way.
#[derive(Debug)]
pub struct CudaMapping {
    address: u64,
    buffer: Buffer,
    /// The address of the whole allocation.
    base: u64,
}

impl CudaMapping {
    /// The `CUdeviceptr` of the first byte or element.
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for CudaMapping {
    fn drop(&mut self) {
        if fork::is_forked() {
            return;
        }
        let memory = self.buffer.range.region().memory;
        memory.sharing.cuda_may_be_busy.store(true, SeqCst);
        let mut mapped = self.buffer.device().scheduler.mapped_to_cuda.lock();
        if memory.sharing.cuda_mappings.fetch_sub(1, SeqCst) == 1 {
            mapped.remove(&self.base);
        }
    }
}

impl Device {
    /// CUDA's number for this GPU, as in `cuda:0`. It fails if the two cannot share memory.
    ///
    /// This and the other calls that name CUDA load its driver. Nothing else does.
    pub fn cuda_ordinal(&self) -> Result<u32> {
        guard::call(|| Ok(self.engine().queue.cuda()?.ordinal))
    }

    /// The buffer that a range of CUDA's addresses belongs to, if that is one of ours.
    pub(crate) fn find_mapped(&self, address: u64, len: u64) -> Option<Buffer> {
        let mapped = self.scheduler.mapped_to_cuda.lock();
        let (base, whole) = mapped.range(..=address).next_back()?;
        Buffer::over(self, whole.clone()).slice(address - base..(address - base).checked_add(len)?).ok()
    }
}

impl Buffer {
    /// Lets CUDA use its memory, with no copy.
    pub fn map_to_cuda(&self) -> Result<CudaMapping> {
        self.map_to_cuda_at(0)
    }

    /// The same, with the address of a byte in it.
    pub(crate) fn map_to_cuda_at(&self, offset: u64) -> Result<CudaMapping> {
        guard::call(|| {
            let scheduler = &self.device().scheduler;
            let (_turn, (memory, base)) = (scheduler.turn_to_share()?, self.in_cuda()?);
            let mapping = self.start_sharing(|| {
                let mut mapped = scheduler.mapped_to_cuda.lock();
                mapped.insert(base, self.range.whole());
                memory.sharing.cuda_mappings.fetch_add(1, SeqCst);
                CudaMapping { address: base + self.range.offset + offset, buffer: self.clone(), base }
            })?;
            scheduler.engine.queue.precede_cuda().map(|()| mapping)
        })
    }

    /// A new buffer that CUDA can reach with no move. Its contents are undefined.
    pub(crate) fn for_cuda(device: &Device, len: u64) -> Result<Self> {
        Self::create(device, Purpose::ForCuda, len, len)
    }

    /// A new buffer with a copy of CUDA's memory, which is made on the GPU. CUDA may reuse its own at once.
    ///
    /// # Safety
    /// CUDA has allocated all of the range.
    pub(crate) unsafe fn from_cuda(device: &Device, address: u64, len: u64) -> Result<Self> {
        let buffer = Self::for_cuda(device, len)?;
        // SAFETY: the caller vouches for the range.
        unsafe { buffer.copy_with_cuda(address, &Runs::of(len, []), Access::Overwrite) }.map(|()| buffer)
    }

    /// Overwrites the runs of CUDA's memory with the same runs of its own.
    ///
    /// # Safety
    /// The runs lie in the buffer. CUDA has allocated them at `address`, and they may be written.
    pub(crate) unsafe fn copy_to_cuda(&self, address: u64, runs: &Runs) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.copy_with_cuda(address, runs, Access::Read) }
    }

    /// # Safety
    /// The runs lie in the buffer, and those at `address` allow the opposite access.
    unsafe fn copy_with_cuda(&self, address: u64, runs: &Runs, access: Access) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let _span = trace::span("CUDA copy", || serde_json::json!({ "bytes": self.len() }));
        let ((memory, base), scheduler, mut effects) = (self.in_cuda()?, &self.device().scheduler, Effects::new());
        self.range.note(&mut effects, access);
        scheduler.submit_earlier_work(&effects)?;
        let own = base + self.range.offset;
        let ends = if access == Access::Read { [address, own] } else { [own, address] };
        // SAFETY: the caller vouches for its range. Ours is neither reused nor freed before CUDA is done with it.
        unsafe { scheduler.engine.queue.copy_in_cuda(ends, runs, &memory) }
    }

    /// Its allocation, and CUDA's address for that.
    fn in_cuda(&self) -> Result<(Arc<Allocation>, u64)> {
        let (cuda, memory) = (self.device().engine().queue.cuda()?, self.exportable(Purpose::ForCuda)?);
        memory.cuda_address(&cuda).map(|address| (memory, address))
    }
}
