//! Data that stays on a device.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::{NoUninit, Pod};

use super::device::Device;
use super::event::Event;
use crate::error::{Result, ensure};
use crate::gpu::hal::memory::Region;
use crate::gpu::memory::pool::Lease;
use crate::gpu::ops::operation::{HostBytes, Operation};
use crate::gpu::stream::failure::{Access, Effects, Validity};
use crate::host::{deadline, process};
use crate::plan::pacing::PARAMETER_BYTES;
use crate::plan::request::Origin;

/// Bytes on a device. Clones and slices refer to the same memory.
///
/// ```
/// use emcompute::{Buffer, Config, Device};
///
/// let buffer = Buffer::from_slice(&Device::shared(Config::default())?, &[1_u32, 2, 3, 4])?;
/// buffer.slice(8..)?.fill(&9_u32)?;
/// assert_eq!(buffer.to_vec::<u32>()?, [1, 2, 9, 9]);
/// # Ok::<(), emcompute::Error>(())
/// ```
#[derive(Clone)]
pub struct Buffer {
    storage: Arc<Storage>,
    offset: u64,
    len: u64,
    /// It covers every byte of the storage that a user can reach.
    is_whole: bool,
}

/// The bytes from `size` to the next whole word are always zero.
struct Storage {
    lease: Lease,
    size: u64,
    validity: Arc<Validity>,
    device: Device,
}

impl Buffer {
    /// A buffer of `bytes` zeros.
    pub fn zeroed(device: &Device, bytes: u64) -> Result<Self> {
        process::guard(|| Self::zeroed_from(device, bytes, 0))
    }

    /// A buffer that holds a copy of `data`.
    pub fn from_slice<T: NoUninit>(device: &Device, data: &[T]) -> Result<Self> {
        process::guard(|| {
            let buffer = Self::unwritten(device, size_of_val(data) as u64)?;
            buffer.write(data).map(|()| buffer)
        })
    }

    /// A new buffer that holds a copy of this one.
    pub fn duplicate(&self) -> Result<Self> {
        process::guard(|| {
            let copy = Self::unwritten(self.device(), self.len)?;
            copy.copy_from(self).map(|()| copy)
        })
    }

    /// It holds earlier work's data, so the caller must overwrite it all before users see it.
    pub(crate) fn unwritten(device: &Device, bytes: u64) -> Result<Self> {
        Self::zeroed_from(device, bytes, bytes)
    }

    fn zeroed_from(device: &Device, size: u64, from: u64) -> Result<Self> {
        let limit = device.info().limits.buffer_bytes;
        ensure!(size <= limit, Unsupported, "a buffer of {size} bytes is past the device's limit of {limit}");
        deadline::forbid_reentry()?;
        let shared = &device.shared;
        let lease = shared.engine.allocate(|| shared.engine.pool.take(size), || shared.submit_batch())?;
        let storage = Arc::new(Storage { lease, size, validity: Arc::default(), device: device.clone() });
        let buffer = Self { storage, offset: 0, len: size, is_whole: true };
        if from < size.next_multiple_of(4) {
            buffer.run(|| Ok(Operation::Initialise { buffer: buffer.clone(), from }))?;
        }
        Ok(buffer)
    }

    /// Its size in bytes.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// A range of its bytes, at any alignment.
    pub fn slice(&self, bytes: impl RangeBounds<u64>) -> Result<Self> {
        let start = match bytes.start_bound() {
            Bound::Included(&start) => u128::from(start),
            Bound::Excluded(&start) => u128::from(start) + 1,
            Bound::Unbounded => 0,
        };
        let end = match bytes.end_bound() {
            Bound::Included(&end) => u128::from(end) + 1,
            Bound::Excluded(&end) => u128::from(end),
            Bound::Unbounded => start.max(self.len.into()),
        };
        ensure!(
            start <= end && end <= self.len.into(),
            OutOfRange,
            "bytes {start}..{end} lie outside a buffer of {} bytes",
            self.len
        );
        let (offset, len) = (self.offset + start as u64, (end - start) as u64);
        Ok(Self { storage: Arc::clone(&self.storage), offset, len, is_whole: self.is_whole && len == self.len })
    }

    /// Its first `len` bytes, for a user who gets no way to reach the rest.
    pub(crate) fn truncated(&self, len: u64) -> Result<Self> {
        Ok(Self { is_whole: self.is_whole, ..self.slice(..len)? })
    }

    /// The range grown to `len` bytes, if its allocation has them, for a kernel that reads whole
    /// vectors and ignores the surplus.
    pub(crate) fn extended(&self, len: u64) -> Option<Self> {
        (self.offset + len <= self.region().memory.size).then(|| Self { len, ..self.clone() })
    }

    /// Replaces its contents with `data`, which has the same size.
    pub fn write<T: NoUninit>(&self, data: &[T]) -> Result<()> {
        // SAFETY: `data` is borrowed for longer than the call.
        self.run(|| unsafe { self.writing(data.as_ptr().cast(), size_of_val(data)) })
    }

    /// Copies its contents to `data`, which has the same size.
    pub fn read<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        // SAFETY: `data` is borrowed for longer than the call, and any bytes are valid in it.
        unsafe { self.read_raw(data.as_mut_ptr().cast(), size_of_val(data)) }
    }

    /// # Safety
    /// The `len` bytes at `start` are writable, though they need not be initialised.
    pub(crate) unsafe fn read_raw(&self, start: *mut u8, len: usize) -> Result<()> {
        self.run(|| self.reading(start, len))
    }

    /// Its contents as elements of `T`.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let size = size_of::<T>() as u64;
        ensure!(
            size > 0 && self.len.is_multiple_of(size),
            Layout,
            "a buffer of {} bytes is no whole number of {size}-byte elements",
            self.len
        );
        let mut data = bytemuck::allocation::try_zeroed_vec((self.len / size) as usize)
            .map_err(|()| crate::error::error!(OutOfMemory, "cannot allocate {} bytes of host memory", self.len))?;
        self.read(&mut data).map(|()| data)
    }

    /// Like [`write`](Self::write), but returns at once.
    ///
    /// # Safety
    /// `data` stays valid and unchanged until the event has finished.
    pub unsafe fn write_async(&self, data: *const [u8]) -> Result<Event> {
        // SAFETY: passed on from the caller.
        process::guard(|| unsafe { self.device().start(self.writing(data.cast(), data.len())?) })
    }

    /// Like [`read`](Self::read), but returns at once.
    ///
    /// # Safety
    /// `data` stays valid, and nothing else uses it, until the event has finished.
    pub unsafe fn read_async(&self, data: *mut [u8]) -> Result<Event> {
        // SAFETY: passed on from the caller.
        process::guard(|| unsafe { self.device().start(self.reading(data.cast(), data.len())?) })
    }

    /// Sets every element to `value`, which takes at most 4 KiB.
    pub fn fill<T: NoUninit>(&self, value: &T) -> Result<()> {
        self.fill_bytes(bytemuck::bytes_of(value))
    }

    pub(crate) fn fill_bytes(&self, pattern: &[u8]) -> Result<()> {
        self.run(|| {
            let (size, len) = (pattern.len() as u64, self.len);
            ensure!(
                (1..=PARAMETER_BYTES).contains(&size),
                InvalidArgument,
                "the value to fill with has {size} bytes; it must have 1 to {PARAMETER_BYTES}"
            );
            ensure!(
                len.is_multiple_of(size),
                Layout,
                "the {len} bytes to fill are no whole number of {size}-byte values"
            );
            Ok(Operation::Fill { pattern: pattern.into(), to: self.clone() })
        })
    }

    /// Replaces its contents with those of `source`, which has the same size and may overlap it.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        self.run(|| self.copying(source))
    }

    /// The operation's host memory must outlive the call.
    fn run(&self, operation: impl FnOnce() -> Result<Operation>) -> Result<()> {
        // SAFETY: each caller holds a borrow of the memory, or has the same duty itself.
        process::guard(|| unsafe { self.device().run(operation()?) })
    }

    pub(crate) fn copying(&self, source: &Self) -> Result<Operation> {
        source.check_device(self.device())?;
        self.check_size(source.len)?;
        Ok(Operation::Copy { from: source.clone(), to: self.clone() })
    }

    /// # Safety
    /// The `len` bytes at `start` are readable.
    unsafe fn writing(&self, start: *const u8, len: usize) -> Result<Operation> {
        self.check_size(len as u64)?;
        if self.len <= PARAMETER_BYTES {
            // SAFETY: passed on from the caller.
            let pattern = unsafe { std::slice::from_raw_parts(start, len) }.into();
            return Ok(Operation::Fill { pattern, to: self.clone() });
        }
        let (from, pinned) = self.lend(start.cast_mut(), len);
        Ok(Operation::Write { from, pinned, to: self.clone() })
    }

    fn reading(&self, start: *mut u8, len: usize) -> Result<Operation> {
        self.check_size(len as u64)?;
        let (to, pinned) = self.lend(start, len);
        Ok(Operation::Read { from: self.clone(), to, pinned })
    }

    /// Only whole words are copied straight to or from pinned memory.
    fn lend(&self, start: *mut u8, len: usize) -> (HostBytes, Option<Region>) {
        let (bytes, pinned) = HostBytes::lent(self.device(), start, len);
        (bytes, pinned.filter(|_| self.offset.is_multiple_of(4)))
    }

    fn check_size(&self, other: u64) -> Result<()> {
        ensure!(
            self.len == other,
            OutOfRange,
            "the sizes differ: the buffer range has {} bytes and the data has {other}",
            self.len
        );
        Ok(())
    }

    pub(crate) fn check_device(&self, device: &Device) -> Result<()> {
        ensure!(
            self.device() == device,
            InvalidHandle,
            "the buffer belongs to another device, opened on {}",
            self.device().info()
        );
        Ok(())
    }

    /// Notes an access to this range. An overwrite counts as one only if the range is the whole buffer.
    pub(crate) fn note(&self, effects: &mut Effects, access: Access) {
        let access = if access == Access::Overwrite { Access::writing(self.is_whole) } else { access };
        effects.add(&self.storage.validity, access);
    }

    pub(crate) fn region(&self) -> Region {
        self.storage.lease.region(self.offset, self.len)
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin::Buffer { id: self.storage.lease.id(), size: self.storage.size }
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Buffer({} bytes on {})", self.len, self.device().info())
    }
}
