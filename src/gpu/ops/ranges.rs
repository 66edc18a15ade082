//! The data that operations work on: ranges of buffers, of arrays and of host memory.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::{Allocation, Region};
use crate::gpu::hal::texture::Texture;
use crate::gpu::memory::pinned;
use crate::gpu::memory::pool::Lease;
use crate::gpu::stream::failure::{Access, Effects, Failures, Validity};
use crate::host::slice::HostSlice;
use crate::plan::array_copies::TexelBox;
use crate::plan::request::Origin;

#[derive(Clone)]
pub(crate) struct BufferRange {
    storage: Arc<Storage>,
    pub offset: u64,
    pub len: u64,
    /// It covers every byte of the storage that a user can reach.
    pub is_whole: bool,
}

/// The bytes from `size` to the next whole word are always zero.
struct Storage {
    /// Changes at most once, when the contents move to memory that can be exported.
    lease: RwLock<Lease>,
    size: u64,
    validity: Arc<Validity>,
    watcher: Mutex<Option<Weak<dyn Watcher>>>,
    /// Spares a launch the lock.
    is_watched: AtomicBool,
}

/// Finds a buffer's storage again, and does not keep it alive.
pub(crate) struct WeakStorage(Weak<Storage>);

impl WeakStorage {
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    pub fn upgrade(&self) -> Option<BufferRange> {
        self.0.upgrade().map(|storage| BufferRange { offset: 0, len: storage.size, is_whole: true, storage })
    }
}

/// Has put off work that needs a buffer's present contents.
pub(crate) trait Watcher: Any + Send + Sync {
    /// Is called before an operation that writes to the buffer is given to the device.
    fn before_write(self: Arc<Self>) -> Result<()>;
}

impl BufferRange {
    pub fn new(lease: Lease, size: u64) -> Self {
        Self::with_validity(lease, size, Arc::default())
    }

    fn with_validity(lease: Lease, size: u64, validity: Arc<Validity>) -> Self {
        let storage = Storage { lease: lease.into(), size, validity, watcher: None.into(), is_watched: false.into() };
        Self { storage: Arc::new(storage), offset: 0, len: size, is_whole: true }
    }

    /// All of the storage, with its padding.
    pub fn whole(&self) -> Self {
        Self {
            storage: Arc::clone(&self.storage),
            offset: 0,
            len: self.storage.size.next_multiple_of(4),
            is_whole: true,
        }
    }

    /// Whether nothing else refers to its storage.
    pub fn is_last(&self) -> bool {
        Arc::strong_count(&self.storage) == 1
    }

    pub fn invalidate(&self, failures: &Failures, cause: Error) {
        failures.invalidate(&self.storage.validity, cause);
    }

    pub fn shares_storage_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    /// The storage's watcher. If it has none alive, `make` gives one.
    pub fn watcher(&self, make: impl FnOnce() -> Arc<dyn Watcher>) -> Arc<dyn Watcher> {
        let mut known = self.storage.watcher.lock();
        let watcher = known.as_ref().and_then(Weak::upgrade).unwrap_or_else(make);
        *known = Some(Arc::downgrade(&watcher));
        self.storage.is_watched.store(true, Ordering::Release);
        watcher
    }

    pub fn before_write(&self) -> Result<()> {
        if !self.storage.is_watched.load(Ordering::Acquire) {
            return Ok(());
        }
        let watcher = self.storage.watcher.lock().as_ref().and_then(Weak::upgrade);
        watcher.map_or(Ok(()), Watcher::before_write)
    }

    pub fn region(&self) -> Region {
        self.storage.lease.read().memory().region(self.offset, self.len)
    }

    pub fn downgrade(&self) -> WeakStorage {
        WeakStorage(Arc::downgrade(&self.storage))
    }

    /// All of the storage as it would be in other memory. A failure of work on either is one of both.
    pub fn whole_in(&self, memory: &Arc<Allocation>) -> Self {
        Self::with_validity(Lease::unpooled(memory), self.whole().len, Arc::clone(&self.storage.validity))
    }

    /// The new memory must get the contents before any later work runs.
    pub fn replace_memory(&self, new: Lease) -> Lease {
        std::mem::replace(&mut self.storage.lease.write(), new)
    }

    /// Whether no work that should have written it is known to have failed.
    pub fn is_valid(&self) -> bool {
        self.storage.validity.is_clear()
    }

    pub fn origin(&self) -> Origin {
        let binds_as_uniform = self.storage.lease.read().memory().binds_as_uniform();
        Origin::Buffer { id: Arc::as_ptr(&self.storage).addr() as u64, size: self.storage.size, binds_as_uniform }
    }

    pub fn note(&self, effects: &mut Effects, access: Access) {
        effects.add(&self.storage.validity, access, self.is_whole);
    }
}

#[derive(Clone)]
pub(crate) struct ArrayRange {
    pub texture: Arc<Texture>,
    pub texels: TexelBox,
    validity: Arc<Validity>,
}

impl ArrayRange {
    pub fn new(texture: Arc<Texture>) -> Self {
        Self { texels: TexelBox { origin: [0; 3], extent: texture.extent }, texture, validity: Arc::default() }
    }

    pub fn is_whole(&self) -> bool {
        self.texels.extent == self.texture.extent
    }

    pub fn element_count(&self) -> u64 {
        self.texels.extent.into_iter().map(u64::from).product()
    }

    /// Whether the device holds a channel more than transfers carry.
    pub fn is_widened(&self) -> bool {
        self.texture.format != self.texture.facts.format
    }

    /// The bytes in an element on the device.
    pub fn stored_size(&self) -> u64 {
        self.texture.facts.format.size().into()
    }

    /// The bytes in a row outside the array.
    pub fn row_bytes(&self) -> u64 {
        u64::from(self.texels.extent[0]) * u64::from(self.texture.format.size())
    }

    pub fn note(&self, effects: &mut Effects, access: Access) {
        effects.add(&self.validity, access, self.is_whole());
    }
}

#[derive(Clone)]
pub(crate) struct HostRange {
    pub bytes: HostSlice,
    /// Where the device reaches the bytes by itself, if it does.
    pub pinned: Option<Region>,
    /// Keeps pinned memory, or a copy of our own, from being freed.
    _owner: Option<Arc<dyn Send + Sync>>,
}

impl HostRange {
    pub fn lent(context: &Arc<Context>, bytes: HostSlice) -> Self {
        let (hold, pinned) = pinned::find(context, bytes).unzip();
        Self { bytes, pinned: pinned.flatten(), _owner: hold.map(|hold| hold as _) }
    }

    pub fn copy_of(bytes: &[u8]) -> Self {
        let copy = Arc::new(bytes.to_vec());
        // SAFETY: the copy is never written, and an operation keeps it for as long as it uses the bytes.
        Self { bytes: unsafe { HostSlice::new(copy.as_slice(), false) }, pinned: None, _owner: Some(copy) }
    }

    /// Has the host copy the bytes, unless the device may reach them by itself.
    pub fn pinned_if(self, is_allowed: bool) -> Self {
        Self { pinned: self.pinned.filter(|_| is_allowed), ..self }
    }
}
