//! Host memory that devices reach without a copy.
//!
//! Memory is listed here for the whole process, and each device imports it on first use.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use parking_lot::{Mutex, RwLock};

use crate::error::{Result, ensure, error};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::{Allocation, Region};
use crate::host::copy::{self, Transfer};
use crate::host::fresh_pages::HUGE_PAGE_BYTES;
use crate::host::slice::HostSlice;
use crate::host::{callback, exit, guard, trace};

/// The largest page size, and the largest alignment that drivers ask of an import.
const PAGE: usize = 64 << 10;

/// By the address of their first byte. They do not overlap.
static RANGES: RwLock<BTreeMap<usize, Arc<PinnedRange>>> = RwLock::new(BTreeMap::new());

struct PinnedRange {
    len: usize,
    /// Set if the library allocated it.
    layout: Option<Layout>,
    imports: Mutex<Vec<Import>>,
    /// Held by everything that can make a device touch the memory.
    users: Hold,
}

struct Import {
    context: u64,
    /// The allocation and its address, or `None` if the device has to copy.
    memory: Option<(Arc<Allocation>, usize)>,
}

/// Keeps pinned memory from being freed or unregistered.
pub(crate) type Hold = Arc<()>;

/// `None` unless the bytes are pinned. Also gives where the device reaches them, if they are whole
/// words and it can import them.
pub(crate) fn find(context: &Arc<Context>, bytes: HostSlice) -> Option<(Hold, Option<Region>)> {
    let (start, len) = (bytes.start(), bytes.len() as usize);
    let address = start.addr();
    let (first, range) = {
        let ranges = RANGES.read();
        let (&first, range) = ranges
            .range(..=address)
            .next_back()
            .filter(|(first, range)| address.saturating_add(len) <= *first + range.len)?;
        (first, Arc::clone(range))
    };
    if len == 0 || !(address | len).is_multiple_of(4) {
        return Some((Arc::clone(&range.users), None));
    }
    let mut imports = range.imports.lock();
    if !imports.iter().any(|import| import.context == context.id) {
        let _span = trace::span("pin", || serde_json::json!({ "bytes": range.len }));
        // SAFETY: `Unlisted::release` waits for `users` to be dropped before the memory may be freed.
        let memory = unsafe { Allocation::import(context, start.with_addr(first), range.len, range.users.clone()) };
        imports.push(Import { context: context.id, memory });
    }
    let memory = imports.iter().find(|import| import.context == context.id).and_then(|import| import.memory.as_ref());
    Some((Arc::clone(&range.users), memory.map(|(memory, base)| memory.region((address - base) as u64, len as u64))))
}

/// Lets a device that is closing go, though the memory that it imported stays pinned.
pub(crate) fn forget_device(context: &Context) {
    let ranges: Vec<Arc<PinnedRange>> = RANGES.read().values().cloned().collect();
    for range in ranges {
        range.imports.lock().retain(|import| import.context != context.id);
    }
}

fn add(start: *mut u8, len: usize, layout: Option<Layout>) -> Result<()> {
    let address = start.addr();
    let mut ranges = RANGES.write();
    if let Some((first, range)) =
        ranges.range(..address + len).next_back().filter(|(first, range)| address < *first + range.len)
    {
        return Err(error!(
            InvalidArgument,
            "{len} bytes at {start:p} overlap the {} pinned bytes at {first:#x}", range.len
        ));
    }
    ranges.insert(address, Arc::new(PinnedRange { len, layout, imports: Mutex::default(), users: Arc::default() }));
    Ok(())
}

/// Memory that no new work finds.
pub(crate) struct Unlisted(Arc<PinnedRange>);

impl Unlisted {
    /// Returns once no device can touch the memory.
    pub fn release(self) -> Result<()> {
        let users = Arc::clone(&self.0.users);
        drop(self);
        while Arc::strong_count(&users) > 1 {
            exit::check_alive()?;
            std::thread::sleep(Duration::from_micros(100));
        }
        Ok(())
    }
}

/// Whether nothing holds the memory but the list and the devices' idle imports.
fn is_idle(range: &Arc<PinnedRange>) -> bool {
    // Whoever has locked the imports holds the range too, so the lock is free.
    Arc::strong_count(range) == 1 && {
        let imports = range.imports.lock();
        let mut allocations = imports.iter().filter_map(|import| import.memory.as_ref());
        Arc::strong_count(&range.users) == 1 + allocations.clone().count()
            && allocations.all(|(allocation, _)| Arc::strong_count(allocation) == 1)
    }
}

fn remove(start: *mut u8, is_allocated: bool) -> Result<Unlisted> {
    let mut ranges = RANGES.write();
    let how = if is_allocated { "allocated" } else { "registered" };
    let range = (ranges.get(&start.addr()).filter(|range| range.layout.is_some() == is_allocated))
        .ok_or_else(|| error!(InvalidArgument, "{start:p} is not the start of host memory that was {how} here"))?;
    // The work may be that of the very call that runs the callback.
    ensure!(
        callback::current().is_none() || is_idle(range),
        InvalidArgument,
        "work still uses the memory at {start:p}, and a callback cannot wait for that; release it after the call returns"
    );
    Ok(Unlisted(ranges.remove(&start.addr()).expect("it was just found")))
}

/// Zeroed memory that is aligned to a page.
pub(crate) fn allocate(bytes: usize) -> Result<NonNull<u8>> {
    let failed = || error!(OutOfMemory, "cannot allocate {bytes} bytes of host memory");
    let alignment = if bytes >= HUGE_PAGE_BYTES { HUGE_PAGE_BYTES } else { PAGE };
    let layout = Layout::from_size_align(bytes.max(1), alignment).map_err(|_| failed())?.pad_to_align();
    // SAFETY: the layout is not empty, and the calls after it stay within the new allocation.
    let start = unsafe {
        let start = NonNull::new(std::alloc::alloc(layout)).ok_or_else(failed)?;
        // Large pages make both the pinning and the device's address translation cheaper.
        #[cfg(target_os = "linux")]
        libc::madvise(start.as_ptr().cast(), layout.size(), libc::MADV_HUGEPAGE);
        copy::run(&[Transfer::new(None, HostSlice::new(std::ptr::slice_from_raw_parts(start.as_ptr(), bytes), true))]);
        start
    };
    add(start.as_ptr(), bytes.max(1), Some(layout)).map(|()| start)
}

/// # Safety
/// The memory is not used afterwards.
pub(crate) unsafe fn free(start: *mut u8) -> Result<()> {
    let unlisted = remove(start, true)?;
    let layout = unlisted.0.layout.expect("allocated memory has a layout");
    unlisted.release()?;
    // SAFETY: `allocate` made it with this layout, and it was listed until now, so not yet freed.
    unsafe { std::alloc::dealloc(start, layout) };
    Ok(())
}

/// # Safety
/// The memory stays mapped until it is unregistered and no work uses it.
pub(crate) unsafe fn register(start: *mut u8, len: usize) -> Result<()> {
    ensure!(len > 0, InvalidArgument, "cannot register 0 bytes");
    add(start, len, None)
}

pub(crate) fn unregister(start: *mut u8) -> Result<Unlisted> {
    remove(start, false)
}

/// A slice that devices reach without a copy. Where a device cannot, it is copied as usual.
///
/// ```
/// let mut pinned = emcompute::Pinned::<f32>::zeroed(1024)?;
/// pinned[3] = 1.0;
/// assert_eq!(pinned.iter().sum::<f32>(), 1.0);
/// # Ok::<(), emcompute::Error>(())
/// ```
pub struct Pinned<T> {
    start: NonNull<T>,
    len: usize,
    elements: PhantomData<T>,
}

// SAFETY: it owns its elements, as a `Box<[T]>` does.
unsafe impl<T: Send> Send for Pinned<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Pinned<T> {}

impl<T: Pod> Pinned<T> {
    /// `len` zeroed elements.
    pub fn zeroed(len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= PAGE) };
        let start = guard::call(|| allocate(len.saturating_mul(size_of::<T>())))?;
        Ok(Self { start: start.cast(), len, elements: PhantomData })
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: it owns `len` elements, for which zeros were valid.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: the memory is not used again. It leaks only in a forked or exiting process, or in a
        // callback while asynchronous work still uses it.
        guard::release(self.start, |start| drop(unsafe { free(start.as_ptr().cast()) }));
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for Pinned<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(formatter)
    }
}
