//! Memory that a device can reach, and ranges of it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use wgpu::{BufferUsages, MapMode};

use super::context::{Charge, Context};
use super::driver_object::DriverObject;
use super::vulkan::memory::{DEVICE_USAGE, Memory};
use super::wgpu::memory as portable;
use crate::error::Result;
use crate::host::slice::HostSlice;
use crate::host::{trace, unique_id};

/// What memory is for, which decides where it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The device's own, which the budget counts.
    Data,
    /// The device's own, for the library's small needs.
    Internal,
    /// Counted like `Data`, but mapped, so that the host and kernels share it.
    Mapped,
    /// Written by the host in small amounts, and read by kernels.
    Parameters,
    /// Staging that the host writes. Where memory stays mapped, the host reads it too.
    Upload,
    /// Staging that the host reads.
    Download,
}

pub(crate) struct Allocation {
    pub id: u64,
    pub size: u64,
    pub purpose: Purpose,
    /// Where it stays mapped.
    address: Option<usize>,
    /// Set under the Vulkan executor.
    pub(super) native: Option<Memory>,
    buffer: DriverObject<Destroying>,
    /// Imported host pages, which must outlive the buffer.
    _pages: Option<Arc<dyn Any + Send + Sync>>,
    charge: Charge,
}

/// Frees the memory at once, though a cached bind group may still name the buffer.
struct Destroying(wgpu::Buffer);

impl Drop for Destroying {
    fn drop(&mut self) {
        self.0.destroy();
    }
}

impl Allocation {
    /// The contents are undefined. `size` is a multiple of four.
    pub fn new(context: &Arc<Context>, purpose: Purpose, size: u64) -> Result<Arc<Self>> {
        let _span = trace::span("allocate", || serde_json::json!({ "purpose": format!("{purpose:?}"), "bytes": size }));
        let label = format!("emcompute {purpose:?}");
        let charge = context.charge(if matches!(purpose, Purpose::Data | Purpose::Mapped) { size } else { 0 })?;
        let created = context.with_wgpu(|device, _| {
            let plain = |usage| (portable::create_buffer(device, &label, size, usage), None, None);
            let (buffer, address, native) = match (&context.vulkan, purpose) {
                (Some(vulkan), _) => {
                    let (buffer, native) = vulkan.allocate(device, purpose, size, &label)?;
                    (buffer, native.address, Some(native))
                }
                (_, Purpose::Data | Purpose::Internal) => plain(DEVICE_USAGE),
                _ if context.capabilities.binds_mapped_memory => {
                    let (buffer, address) = portable::create_mapped(device, &label, size, purpose)?;
                    (buffer, Some(address), None)
                }
                (_, Purpose::Parameters) => plain(DEVICE_USAGE),
                (_, Purpose::Upload) => plain(BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC),
                (_, Purpose::Download | Purpose::Mapped) => plain(BufferUsages::MAP_READ | BufferUsages::COPY_DST),
            };
            Ok((context.own(Destroying(buffer)), address, native))
        });
        let (buffer, address, native) = context.note_loss(created)?;
        Ok(Arc::new(Self { id: unique_id(), size, purpose, address, native, buffer, _pages: None, charge }))
    }

    /// Lets the device reach host memory, where the driver can. Also returns the address of the
    /// allocation's first byte, which lies at or before `start`.
    ///
    /// # Safety
    /// The `len` bytes at `start` stay mapped for as long as `pages` is alive.
    pub unsafe fn import(
        context: &Arc<Context>,
        start: *mut u8,
        len: usize,
        pages: Arc<dyn Any + Send + Sync>,
    ) -> Option<(Arc<Self>, usize)> {
        let vulkan = context.vulkan.as_ref()?;
        let (address, end) = vulkan.importable_range(start.expose_provenance(), len)?;
        let size = (end - address) as u64;
        // SAFETY: the range is the caller's, widened to the pages that hold it.
        let imported = context.with_wgpu(|device, _| unsafe { vulkan.import(device, address, size) });
        let (buffer, native) = imported
            .inspect_err(|cause| log::info!("{len} bytes cannot be pinned, so they will be copied: {cause}"))
            .ok()?;
        let buffer = context.own(Destroying(buffer));
        let charge = context.charge(0).ok()?;
        let allocation = Self {
            id: unique_id(),
            size,
            purpose: Purpose::Mapped,
            address: Some(address),
            native: Some(native),
            buffer,
            _pages: Some(pages),
            charge,
        };
        Some((Arc::new(allocation), address))
    }

    pub(super) fn wgpu(&self) -> &wgpu::Buffer {
        &self.buffer.0
    }

    pub(super) fn stays_mapped(&self) -> bool {
        self.address.is_some()
    }

    pub fn region(self: &Arc<Self>, offset: u64, len: u64) -> Region {
        assert!(offset + len <= self.size, "{len} bytes at {offset} lie outside an allocation of {}", self.size);
        Region { memory: Arc::clone(self), offset, len }
    }

    /// Runs `access` on the first `len` bytes of mappable memory. The device must be done with them.
    pub fn mapped<T>(&self, len: u64, is_writable: bool, access: impl FnOnce(HostSlice) -> T) -> Result<T> {
        assert!(len <= self.size);
        // SAFETY: the mapping holds `size` bytes until `access` returns, and belongs to one submission.
        let access =
            |start| access(unsafe { HostSlice::new(std::ptr::slice_from_raw_parts(start, len as usize), is_writable) });
        let context = &self.charge.context;
        let Some(address) = self.address else {
            let mode = if is_writable { MapMode::Write } else { MapMode::Read };
            return portable::mapped(context, self.wgpu(), mode, len, access);
        };
        if let (Some(native), false) = (self.native, is_writable) {
            context.native().invalidate(native, len, self.size)?;
        }
        let result = access(std::ptr::with_exposed_provenance(address));
        if let (Some(native), true) = (self.native, is_writable) {
            context.native().flush(native, len, self.size)?;
        }
        Ok(result)
    }

    /// Sets the start of parameter memory for the next submission. The device must be done with it.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        assert!(bytes.len() as u64 <= self.size);
        let Some(address) = self.address.map(std::ptr::with_exposed_provenance_mut::<u8>) else {
            return self.charge.context.with_wgpu(|_, queue| {
                queue.write_buffer(self.wgpu(), 0, bytes);
                Ok(())
            });
        };
        // SAFETY: the mapping holds `size` bytes, and belongs to one submission.
        unsafe { address.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        // Stores to write-combined memory can linger in this core, and another may submit.
        std::sync::atomic::fence(Ordering::SeqCst);
        Ok(())
    }
}

/// A range of an allocation.
#[derive(Clone)]
pub(crate) struct Region {
    pub memory: Arc<Allocation>,
    pub offset: u64,
    pub len: u64,
}

impl Region {
    pub fn part(&self, offset: u64, len: u64) -> Self {
        self.memory.region(self.offset + offset, len)
    }

    /// The range grown to start at a multiple of `alignment` and end at a multiple of four.
    pub fn widened(&self, alignment: u64) -> Self {
        let start = self.offset / alignment * alignment;
        self.memory.region(start, (self.offset + self.len).next_multiple_of(4) - start)
    }

    pub fn is_whole_words(&self) -> bool {
        (self.offset | self.len).is_multiple_of(4)
    }
}

/// Rows that start at the start of a region, `pitch` bytes apart.
#[derive(Clone)]
pub(crate) struct Pitched {
    pub region: Region,
    pub pitch: u64,
}

impl Pitched {
    pub fn skipping(&self, rows: u64, bytes: u64) -> Self {
        let skipped = rows * self.pitch + bytes;
        Self { region: self.region.part(skipped, self.region.len - skipped), pitch: self.pitch }
    }

    /// From the start of the first row to the end of the last.
    pub fn span(&self, row_bytes: u64, rows: u64) -> Region {
        self.region.part(0, (rows - 1) * self.pitch + row_bytes)
    }
}
