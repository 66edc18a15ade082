//! Data that stays on a device.

use std::fmt;
use std::hash::Hash;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::{NoUninit, Pod};

use super::arg::bytes_of;
use super::device::Device;
use super::event::Event;
use super::recording::{self, Recording};
use crate::error::{Result, ensure, error};
use crate::gpu::hal::memory::Purpose;
use crate::gpu::ops::operation::Operation;
use crate::gpu::ops::ranges::{BufferRange, HostRange, Watcher};
use crate::host::cache::KeyBytes;
use crate::host::guard;
use crate::host::slice::HostSlice;
use crate::plan::pacing::PARAMETER_BYTES;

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
    pub(super) range: BufferRange,
    device: Device,
}

impl Buffer {
    /// A buffer of `bytes` zeros.
    pub fn zeroed(device: &Device, bytes: u64) -> Result<Self> {
        guard::call(|| Self::create(device, Purpose::Data, bytes, 0))
    }

    /// A buffer that holds a copy of `data`.
    pub fn from_slice<T: NoUninit>(device: &Device, data: &[T]) -> Result<Self> {
        guard::call(|| {
            let buffer = Self::unwritten(device, size_of_val(data) as u64)?;
            buffer.write(data).map(|()| buffer)
        })
    }

    /// A new buffer that holds a copy of this one.
    pub fn duplicate(&self) -> Result<Self> {
        guard::call(|| {
            let copy = Self::unwritten(self.device(), self.range.len)?;
            copy.copy_from(self).map(|()| copy)
        })
    }

    /// It holds earlier work's data, so the caller must overwrite it all before users see it.
    pub(crate) fn unwritten(device: &Device, bytes: u64) -> Result<Self> {
        Self::create(device, Purpose::Data, bytes, bytes)
    }

    /// A table that the library's kernels only read. The device keeps it for reuse, within a bound and until a trim.
    /// `key` starts with a name of its own, and holds all that the contents depend on.
    pub(crate) fn table(device: &Device, key: impl Hash, make: impl FnOnce() -> Result<Self>) -> Result<Self> {
        let (engine, key) = (device.engine(), KeyBytes::of(key).0);
        let kept = engine.tables.get(key.as_slice()).and_then(|table| table.downcast::<BufferRange>().ok());
        if let Some(range) = kept.filter(|range| range.is_valid()) {
            return Ok(Self::over(device, (*range).clone()));
        }
        // Later calls need its contents, whether or not a sequence runs.
        let table = recording::outside(make)?;
        // A larger one would push out all the others, and then itself.
        if table.len() <= engine.table_bytes {
            engine.tables.insert(key.to_vec(), Arc::new(table.range.clone()), table.len() as usize);
        }
        Ok(table)
    }

    pub(super) fn over(device: &Device, range: BufferRange) -> Self {
        Self { range, device: device.clone() }
    }

    /// Only its bytes from `from` on are zeroed.
    pub(super) fn create(device: &Device, purpose: Purpose, size: u64, from: u64) -> Result<Self> {
        let limit = device.info().limits.buffer_bytes;
        ensure!(size <= limit, Unsupported, "a buffer of {size} bytes is past the device's limit of {limit}");
        let range = BufferRange::new(device.scheduler.allocate(|| device.engine().pool.take(purpose, size))?, size);
        if device.is_recording() && size > 0 {
            Recording::add_buffer(device, &range);
        }
        if from < size.next_multiple_of(4) {
            device.run(|| Ok(Operation::Initialise { buffer: range.clone(), from }))?;
        }
        Ok(Self::over(device, range))
    }

    /// Its size in bytes.
    pub fn len(&self) -> u64 {
        self.range.len
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.range.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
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
            Bound::Unbounded => start.max(self.range.len.into()),
        };
        let len = self.range.len;
        ensure!(
            start <= end && end <= len.into(),
            OutOfRange,
            "bytes {start}..{end} lie outside a buffer of {len} bytes"
        );
        let (mut part, len) = (self.clone(), (end - start) as u64);
        part.range.offset += start as u64;
        part.range.is_whole &= len == self.range.len;
        part.range.len = len;
        Ok(part)
    }

    /// Its first `len` bytes, for a user who gets no way to reach the rest.
    pub(crate) fn truncated(&self, len: u64) -> Result<Self> {
        let mut part = self.slice(..len)?;
        part.range.is_whole = self.range.is_whole;
        Ok(part)
    }

    /// The range grown to `len` bytes, if its allocation has them, for a kernel that reads whole
    /// vectors and ignores the surplus.
    pub(crate) fn extended(&self, len: u64) -> Option<Self> {
        let mut longer = self.clone();
        longer.range.len = len;
        (self.range.offset + len <= self.range.region().memory.size).then_some(longer)
    }

    /// Its whole allocation, cut to whole elements of this size.
    pub(crate) fn whole_elements(&self, size: u64) -> Self {
        let mut range = self.range.whole();
        range.len -= range.len % size;
        Self { range, device: self.device.clone() }
    }

    /// Where it starts in its allocation.
    pub(crate) fn offset(&self) -> u64 {
        self.range.offset
    }

    pub(crate) fn shares_allocation_with(&self, other: &Self) -> bool {
        self.range.shares_storage_with(&other.range)
    }

    /// The watcher of its allocation. If that has none, `make` gives one.
    pub(crate) fn watcher(&self, make: impl FnOnce() -> Arc<dyn Watcher>) -> Arc<dyn Watcher> {
        self.range.watcher(make)
    }

    /// Replaces its contents with `data`, which has the same size.
    pub fn write<T: NoUninit>(&self, data: &[T]) -> Result<()> {
        // SAFETY: `data` is borrowed for longer than the call.
        self.device.run(|| self.writing(unsafe { HostSlice::new(bytes_of(data), false) }))
    }

    /// Copies its contents to `data`, which has the same size.
    pub fn read<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        // SAFETY: `data` is borrowed for longer than the call, and any bytes are valid in it.
        self.read_into(unsafe { HostSlice::new(bytes_of(data as *mut [T]), true) })
    }

    /// Like [`read`](Self::read), for memory that need not be initialised.
    pub(crate) fn read_into(&self, data: HostSlice) -> Result<()> {
        self.device.run(|| self.reading(data))
    }

    /// Its contents as elements of `T`.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let size = size_of::<T>() as u64;
        let len = self.range.len;
        let is_whole = size > 0 && len.is_multiple_of(size);
        ensure!(is_whole, Layout, "a buffer of {len} bytes is no whole number of {size}-byte elements");
        let mut data = bytemuck::allocation::try_zeroed_vec((self.range.len / size) as usize)
            .map_err(|()| error!(OutOfMemory, "cannot allocate {} bytes of host memory", self.range.len))?;
        self.read(&mut data).map(|()| data)
    }

    /// Like [`write`](Self::write), but returns at once.
    ///
    /// # Safety
    /// `data` stays valid and unchanged until the event has finished.
    pub unsafe fn write_async(&self, data: *const [u8]) -> Result<Event> {
        // SAFETY: this function asks for the same terms.
        self.device.start(|| self.writing(unsafe { HostSlice::new(data, false) }))
    }

    /// Like [`read`](Self::read), but returns at once.
    ///
    /// # Safety
    /// `data` stays valid, and nothing else uses it, until the event has finished.
    pub unsafe fn read_async(&self, data: *mut [u8]) -> Result<Event> {
        // SAFETY: this function asks for the same terms.
        self.device.start(|| self.reading(unsafe { HostSlice::new(data, true) }))
    }

    /// Sets every element to `value`, which takes at most 4 KiB.
    pub fn fill<T: NoUninit>(&self, value: &T) -> Result<()> {
        self.fill_bytes(bytemuck::bytes_of(value))
    }

    pub(crate) fn fill_bytes(&self, pattern: &[u8]) -> Result<()> {
        self.device.run(|| self.filling(pattern))
    }

    pub(super) fn filling(&self, pattern: &[u8]) -> Result<Operation> {
        let (size, len) = (pattern.len() as u64, self.range.len);
        ensure!(
            (1..=PARAMETER_BYTES).contains(&size),
            InvalidArgument,
            "the value to fill with has {size} bytes; it must have 1 to {PARAMETER_BYTES}"
        );
        let is_whole = len.is_multiple_of(size);
        ensure!(is_whole, Layout, "the {len} bytes to fill are no whole number of {size}-byte values");
        Ok(Operation::Fill { pattern: pattern.into(), to: self.range.clone() })
    }

    /// Replaces its contents with those of `source`, which has the same size and may overlap it.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        self.device.run(|| self.copying(source))
    }

    pub(super) fn copying(&self, source: &Self) -> Result<Operation> {
        let from = source.range_on(&self.device)?;
        self.check_size(from.len).map(|()| Operation::Copy { from, to: self.range.clone() })
    }

    fn writing(&self, data: HostSlice) -> Result<Operation> {
        self.check_size(data.len())?;
        let to = self.range.clone();
        Ok(if to.len <= PARAMETER_BYTES {
            Operation::Fill { pattern: data.bytes().into(), to }
        } else {
            Operation::Write { from: self.lend(data), to }
        })
    }

    fn reading(&self, data: HostSlice) -> Result<Operation> {
        self.check_size(data.len()).map(|()| Operation::Read { from: self.range.clone(), to: self.lend(data) })
    }

    /// Only whole words are copied straight to or from pinned memory.
    fn lend(&self, data: HostSlice) -> HostRange {
        HostRange::lent(&self.device.engine().context, data).pinned_if(self.range.offset.is_multiple_of(4))
    }

    fn check_size(&self, other: u64) -> Result<()> {
        let len = self.range.len;
        ensure!(
            len == other,
            OutOfRange,
            "the sizes differ: the buffer range has {len} bytes and the data has {other}"
        );
        Ok(())
    }

    pub(super) fn range_on(&self, device: &Device) -> Result<BufferRange> {
        device.check_owns("buffer", &self.device).map(|()| self.range.clone())
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Buffer({} bytes on {})", self.range.len, self.device().info())
    }
}
