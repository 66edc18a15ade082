//! Buffers that others can reach too: CUDA, a renderer, or the application whose wgpu device this is.
//!
//! Work on such a buffer is submitted before its call returns, and no tensor puts off work that reads it.

pub(crate) mod application;
pub(crate) mod cuda;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::buffer::Buffer;
use crate::error::{Result, ensure};
use crate::gpu::hal::memory::{Allocation, ExportedMemory, Purpose};
use crate::gpu::stream::failure::{Access, Effects};
use crate::host::guard;

impl Buffer {
    /// Its memory as a file descriptor, for a Vulkan or OpenGL renderer on the same GPU. This needs Vulkan on Linux.
    ///
    /// The memory lasts as long as either side has it. The two take turns through the host: wait for the device or an
    /// event before the renderer uses it, and for the renderer before the next launch does. The first export moves
    /// the contents, and so fails while CUDA has them.
    pub fn export(&self) -> Result<ExportedMemory> {
        guard::call(|| {
            let _turn = self.device().scheduler.turn_to_share()?;
            let memory = self.exportable(Purpose::ForRenderer)?;
            self.give_out(&memory)?;
            memory.export().map(|exported| ExportedMemory { offset: self.range.offset, ..exported })
        })
    }

    /// Whether others may write to it without telling us.
    pub(crate) fn is_shared_outside(&self) -> bool {
        self.device().engine().context.has_shared.load(SeqCst) && self.range.region().memory.sharing.is_held()
    }

    /// Lets others have its memory for good.
    fn give_out(&self, memory: &Allocation) -> Result<()> {
        self.start_sharing(|| memory.sharing.is_given_out.store(true, SeqCst))
    }

    /// Calls `mark`, and submits all the work that others must see or must not disturb. It fails if the contents are
    /// not valid, as others could not be told of that.
    fn start_sharing<T>(&self, mark: impl FnOnce() -> T) -> Result<T> {
        self.device().forbid_recording("share memory")?;
        self.range.before_write()?;
        self.submit_writers()?;
        self.device().engine().context.has_shared.store(true, SeqCst);
        let marked = mark();
        // Another thread may have put off more work meanwhile.
        self.range.before_write().map(|()| marked)
    }

    /// Submits all work so far, and fails if that has left bad data here.
    fn submit_writers(&self) -> Result<()> {
        let mut effects = Effects::new();
        self.range.note(&mut effects, Access::Read);
        self.device().scheduler.submit_earlier_work(&effects)
    }

    /// Its allocation. If that does not suit the purpose, the contents first move to one that does.
    fn exportable(&self, purpose: Purpose) -> Result<Arc<Allocation>> {
        let scheduler = &self.device().scheduler;
        self.device().forbid_recording("share memory")?;
        let old = self.range.region().memory;
        if !old.exports_for(purpose) {
            ensure!(
                old.sharing.cuda_mappings.load(SeqCst) == 0,
                InvalidArgument,
                "the buffer must move to be exported, but CUDA has it; export it before CUDA gets it"
            );
            let new = scheduler.allocate(|| scheduler.engine.pool.take(purpose, old.size))?;
            scheduler.make_exportable(&self.range, new)?;
        }
        Ok(self.range.region().memory)
    }
}
