//! Memory that a device can reach, and ranges of it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use once_cell::sync::OnceCell;
use wgpu::{BufferUsages, MapMode};

use super::context::{Charge, Context};
use super::cuda::context::{Cuda, ImportedMemory};
use super::driver_object::DriverObject;
pub use super::vulkan::external::ExportedMemory;
use super::vulkan::memory::{DEVICE_USAGE, Memory};
use super::wgpu::memory as portable;
use crate::error::{Result, ensure, error};
use crate::host::slice::HostSlice;
use crate::host::{trace, unique_id};

/// What memory is for, which decides where it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The device's own, which the budget counts.
    Data,
    /// The device's own, for the library's small needs.
    Internal,
    /// Like `Data`, but CUDA can import it. It is a dedicated allocation, because on NVIDIA scattered reads from
    /// exportable memory are otherwise up to 60 times as slow.
    ForCuda,
    /// Like `Data`, but a renderer can import it too. It is not dedicated, because Vulkan imports a dedicated
    /// allocation only for an identical buffer.
    ForRenderer,
    /// Like `Data`, but the transfer queues copy it from and to the host.
    Transferred,
    /// Counted like `Data`, but mapped, so that the host and kernels share it.
    Mapped,
    /// Written by the host in small amounts, and read by kernels.
    Parameters,
    /// Staging that the host writes. Where memory stays mapped, the host reads it too.
    Upload,
    /// Staging that the host reads.
    Download,
}

impl Purpose {
    pub fn is_for_export(self) -> bool {
        matches!(self, Self::ForCuda | Self::ForRenderer)
    }
}

pub(crate) struct Allocation {
    pub id: u64,
    pub size: u64,
    pub purpose: Purpose,
    /// Where it stays mapped.
    address: Option<usize>,
    /// Set under the Vulkan executor.
    pub(super) native: Option<Memory>,
    pub sharing: Sharing,
    /// Goes before the buffer, as it waits for CUDA to be done with the memory.
    in_cuda: OnceCell<DriverObject<ImportedMemory>>,
    buffer: DriverObject<Destroying>,
    /// Imported host pages, which must outlive the buffer.
    _pages: Option<Arc<dyn Any + Send + Sync>>,
    charge: Charge,
}

/// Who else can reach an allocation.
#[derive(Default)]
pub(crate) struct Sharing {
    /// A renderer or the application has it, and never says when it is done.
    pub is_given_out: AtomicBool,
    pub cuda_mappings: AtomicUsize,
    /// CUDA gets no more work on it, but may not have finished what it was given.
    pub cuda_may_be_busy: AtomicBool,
}

impl Sharing {
    pub fn is_held(&self) -> bool {
        self.is_given_out.load(Ordering::SeqCst) || self.cuda_mappings.load(Ordering::SeqCst) > 0
    }

    /// Whether work on it must take its turn with others' work now, and not in a later batch.
    pub fn is_urgent(&self) -> bool {
        self.is_held() || self.cuda_may_be_busy.load(Ordering::SeqCst)
    }
}

/// Frees the memory at once, though a cached bind group may still name the buffer.
struct Destroying {
    buffer: wgpu::Buffer,
    /// The application has it too, so wgpu's own count of references decides.
    is_spared: AtomicBool,
}

impl Drop for Destroying {
    fn drop(&mut self) {
        if !*self.is_spared.get_mut() {
            self.buffer.destroy();
        }
    }
}

impl Allocation {
    /// The contents are undefined. `size` is a multiple of four.
    pub fn new(context: &Arc<Context>, purpose: Purpose, size: u64) -> Result<Arc<Self>> {
        let _span = trace::span("allocate", || serde_json::json!({ "purpose": format!("{purpose:?}"), "bytes": size }));
        let label = format!("emcompute {purpose:?}");
        let is_counted =
            purpose.is_for_export() || matches!(purpose, Purpose::Data | Purpose::Transferred | Purpose::Mapped);
        let charge = context.charge(if is_counted { size } else { 0 })?;
        ensure!(
            !purpose.is_for_export() || context.vulkan.as_ref().is_some_and(|vulkan| vulkan.exporter.is_some()),
            Unsupported,
            "{} cannot export memory; that takes Vulkan 1.2 on Linux, on a device that the library has opened itself, \
             without EMCOMPUTE_PORTABLE",
            context.info
        );
        let drawn = if context.is_adopted { BufferUsages::VERTEX | BufferUsages::INDEX } else { BufferUsages::empty() };
        let created = context.with_wgpu(|device, _| {
            let plain = |usage| (portable::create_buffer(device, &label, size, usage), None, None);
            let (buffer, address, native) = match (&context.vulkan, purpose) {
                (Some(vulkan), _) => {
                    let (buffer, native) = vulkan.allocate(device, purpose, size, &label)?;
                    (buffer, native.address, Some(native))
                }
                (
                    _,
                    Purpose::Data | Purpose::Internal | Purpose::ForCuda | Purpose::ForRenderer | Purpose::Transferred,
                ) => plain(DEVICE_USAGE | drawn),
                _ if context.capabilities.binds_mapped_memory => {
                    let (buffer, address) = portable::create_mapped(device, &label, size, purpose)?;
                    (buffer, Some(address), None)
                }
                (_, Purpose::Parameters) => plain(DEVICE_USAGE),
                (_, Purpose::Upload) => plain(BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC),
                (_, Purpose::Download | Purpose::Mapped) => plain(BufferUsages::MAP_READ | BufferUsages::COPY_DST),
            };
            Ok((context.own(Destroying { buffer, is_spared: false.into() }), address, native))
        });
        let (buffer, address, native) = context.note_loss(created)?;
        Ok(Arc::new(Self { address, native, ..Self::around(buffer, size, purpose, charge) }))
    }

    fn around(buffer: DriverObject<Destroying>, size: u64, purpose: Purpose, charge: Charge) -> Self {
        let (sharing, in_cuda) = Default::default();
        Self {
            id: unique_id(),
            size,
            purpose,
            address: None,
            native: None,
            sharing,
            in_cuda,
            buffer,
            _pages: None,
            charge,
        }
    }

    /// A buffer of the application whose device the context works on.
    pub fn adopt(context: &Arc<Context>, buffer: &wgpu::Buffer) -> Result<Arc<Self>> {
        let (size, lacking) =
            (buffer.size(), (BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST) - buffer.usage());
        ensure!(lacking.is_empty(), InvalidArgument, "the wgpu buffer lacks the usage {lacking:?}");
        ensure!(size.is_multiple_of(4), InvalidArgument, "the wgpu buffer has {size} bytes, which is no multiple of 4");
        // Only a use shows whose it is. This one changes nothing, and a failure later would take other work with it.
        let used = context.with_wgpu(|device, _| {
            let mut encoder = device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
            encoder.clear_buffer(buffer, 0, Some(0));
            drop(encoder.finish());
            Ok(())
        });
        context.check_not_lost()?;
        used.map_err(|cause| {
            error!(InvalidHandle, "the wgpu buffer is destroyed, or belongs to another device; {cause}")
        })?;
        let buffer = context.own(Destroying { buffer: buffer.clone(), is_spared: true.into() });
        let adopted = Self::around(buffer, size, Purpose::Data, context.charge(0)?);
        adopted.sharing.is_given_out.store(true, Ordering::SeqCst);
        context.has_shared.store(true, Ordering::SeqCst);
        Ok(Arc::new(adopted))
    }

    pub fn lend_to_application(&self) -> wgpu::Buffer {
        self.buffer.is_spared.store(true, Ordering::SeqCst);
        self.wgpu().clone()
    }

    /// An application's buffer may lack that usage.
    pub fn binds_as_uniform(&self) -> bool {
        self.wgpu().usage().contains(BufferUsages::UNIFORM)
    }

    /// Whether it can be exported for `purpose`. CUDA takes any exportable memory, and a renderer only `ForRenderer`.
    pub fn exports_for(&self, purpose: Purpose) -> bool {
        let is_exportable = self.native.is_some_and(|native| native.exportable.is_some());
        is_exportable && (purpose == Purpose::ForCuda || self.purpose == Purpose::ForRenderer)
    }

    /// Only for one that is exportable.
    pub fn export(&self) -> Result<ExportedMemory> {
        self.charge.context.native().export(self.native.expect("it is exportable"))
    }

    /// Only for one that is exportable. Importing takes long, so the address stays for as long as the memory does.
    pub fn cuda_address(&self, cuda: &Arc<Cuda>) -> Result<u64> {
        let import = || {
            let _span = trace::span("import into CUDA", || serde_json::json!({ "bytes": self.size }));
            let ExportedMemory { fd, allocation_size, .. } = self.export()?;
            let is_dedicated = self.native.is_some_and(|native| native.is_dedicated);
            cuda.import_memory(fd, allocation_size, is_dedicated).map(|imported| self.charge.context.own(imported))
        };
        self.in_cuda.get_or_try_init(import).map(|imported| imported.address)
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
        let buffer = context.own(Destroying { buffer, is_spared: false.into() });
        let mut allocation = Self::around(buffer, size, Purpose::Mapped, context.charge(0).ok()?);
        (allocation.address, allocation.native, allocation._pages) = (Some(address), Some(native), Some(pages));
        Some((Arc::new(allocation), address))
    }

    pub fn wgpu(&self) -> &wgpu::Buffer {
        &self.buffer.buffer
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
