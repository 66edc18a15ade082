//! Allocates memory that both executors can use: raw for ours, wrapped for wgpu's.

use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{AllocationCreateDesc, AllocationScheme};
use wgpu::hal::api::Vulkan;
use wgpu::{BufferUsages, hal};

use super::device::{BUFFER_USAGE, Device, OWN_BLOCK_BYTES};
use super::external::{ExportedMemory, Exporter, MEMORY_HANDLE};
use super::memory_types;
use crate::error::{Result, ensure, error};
use crate::gpu::hal::memory::Purpose;
use crate::gpu::hal::wgpu::memory::own_handle;

/// What a buffer in the device's own memory may be used for.
pub const DEVICE_USAGE: BufferUsages = BufferUsages::STORAGE
    .union(BufferUsages::UNIFORM)
    .union(BufferUsages::INDIRECT)
    .union(BufferUsages::COPY_SRC)
    .union(BufferUsages::COPY_DST);
const HOST_POINTER: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

/// The raw side of a buffer, valid while its `wgpu::Buffer` is.
#[derive(Clone, Copy)]
pub struct Memory {
    pub(super) buffer: vk::Buffer,
    /// Where it stays mapped.
    pub address: Option<usize>,
    /// Null unless it has memory of its own.
    memory: vk::DeviceMemory,
    /// The host's caches need no flushing or invalidating.
    is_coherent: bool,
    /// The size and the type of its memory, if that can be exported.
    pub exportable: Option<(u64, u32)>,
    /// Its exportable memory was allocated for this buffer alone, which an importer has to state.
    pub is_dedicated: bool,
}

/// Where a buffer's memory of its own comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Backing {
    New(Purpose),
    /// The host's pages at this address.
    Imported(usize),
}

impl Device {
    /// The size of the largest heap of a GPU's own memory.
    pub fn local_bytes(&self) -> u64 {
        super::adapter::local_bytes(&self.memory)
    }

    pub(crate) fn allocate(
        &self,
        device: &wgpu::Device,
        purpose: Purpose,
        size: u64,
        label: &str,
    ) -> Result<(wgpu::Buffer, Memory)> {
        // A large buffer has memory of its own in any case, so CUDA can later have it with no copy. Other vendors'
        // drivers cache or submit exportable memory less well.
        let suits_cuda = size >= OWN_BLOCK_BYTES && self.exporter.as_ref().is_some_and(Exporter::reaches_cuda);
        let purpose = if purpose == Purpose::Data && suits_cuda { Purpose::ForCuda } else { purpose };
        let created = match purpose {
            Purpose::Data | Purpose::Internal | Purpose::Transferred => self.allocate_local(device, size),
            // SAFETY: nothing is imported.
            _ => unsafe { self.create(device, size, Backing::New(purpose)) },
        };
        created.inspect(|(_, memory)| self.label(memory.buffer, label))
    }

    /// `memory` is alive, and exportable.
    pub fn export(&self, memory: Memory) -> Result<ExportedMemory> {
        let (exporter, (size, index)) = self.exporter.as_ref().zip(memory.exportable).expect("it is exportable");
        // SAFETY: it was allocated for export, with this size and type.
        unsafe { exporter.export(memory.memory, size, index) }
    }

    /// Lets the device see what the host wrote to the first `len` bytes of memory that holds `size`.
    pub fn flush(&self, memory: Memory, len: u64, size: u64) -> Result<()> {
        // SAFETY: the memory is alive and mapped, and the range is whole atoms or runs to its end.
        Ok(self
            .atoms(memory, len, size)
            .map_or(Ok(()), |range| unsafe { self.raw.flush_mapped_memory_ranges(&[range]) })?)
    }

    /// The same for what the device wrote.
    pub fn invalidate(&self, memory: Memory, len: u64, size: u64) -> Result<()> {
        // SAFETY: as in `flush`.
        Ok(self
            .atoms(memory, len, size)
            .map_or(Ok(()), |range| unsafe { self.raw.invalidate_mapped_memory_ranges(&[range]) })?)
    }

    fn atoms(&self, memory: Memory, len: u64, size: u64) -> Option<vk::MappedMemoryRange<'static>> {
        let whole_atoms = len.max(1).next_multiple_of(self.limits.non_coherent_atom_size);
        let size = if whole_atoms < size { whole_atoms } else { vk::WHOLE_SIZE };
        (!memory.is_coherent).then(|| vk::MappedMemoryRange::default().memory(memory.memory).size(size))
    }

    /// The first address and the end of the pages to import for a range.
    pub fn importable_range(&self, address: usize, len: usize) -> Option<(usize, usize)> {
        self.host_memory.as_ref()?;
        let alignment = self.import_alignment;
        Some((address / alignment * alignment, (address + len).checked_next_multiple_of(alignment)?))
    }

    /// # Safety
    /// The range comes from [`Self::importable_range`], and stays mapped until the buffer is gone.
    pub unsafe fn import(&self, device: &wgpu::Device, address: usize, size: u64) -> Result<(wgpu::Buffer, Memory)> {
        let limit = device.limits().max_buffer_size;
        ensure!(size <= limit, Unsupported, "the device's buffers hold at most {limit} bytes");
        // SAFETY: the pages stay mapped, as this function asks.
        unsafe { self.create(device, size, Backing::Imported(address)) }
    }

    fn buffer_info(&self, size: u64) -> vk::BufferCreateInfo<'_> {
        let sharing = if self.has_transfer_queues() { vk::SharingMode::CONCURRENT } else { vk::SharingMode::EXCLUSIVE };
        let info = vk::BufferCreateInfo::default().size(size).usage(BUFFER_USAGE);
        info.sharing_mode(sharing).queue_family_indices(&self.families)
    }

    fn allocate_local(&self, device: &wgpu::Device, size: u64) -> Result<(wgpu::Buffer, Memory)> {
        let (raw, allocator) = (self.raw.clone(), Arc::clone(&self.allocator));
        // SAFETY: the size is within the device's limit. The buffer is destroyed once: here on
        // failure, or else by wgpu's callback, when no work uses it.
        unsafe {
            let buffer = raw.create_buffer(&self.buffer_info(size), None)?;
            let request = AllocationCreateDesc {
                name: "",
                requirements: raw.get_buffer_memory_requirements(buffer),
                location: MemoryLocation::GpuOnly,
                linear: true,
                // A small neighbour would keep a large buffer's block from being freed.
                allocation_scheme: if size >= OWN_BLOCK_BYTES {
                    AllocationScheme::DedicatedBuffer(buffer)
                } else {
                    AllocationScheme::GpuAllocatorManaged
                },
            };
            let memory = allocator.lock().allocate(&request).inspect_err(|_| raw.destroy_buffer(buffer, None))?;
            let bound = raw.bind_buffer_memory(buffer, memory.memory(), memory.offset());
            let free = move || {
                raw.destroy_buffer(buffer, None);
                allocator.lock().free(memory).unwrap_or_else(|cause| log::error!("{cause}"));
            };
            let owner = hal::vulkan::Buffer::from_raw_externally_owned(buffer, Box::new(free));
            bound?;
            Ok((
                wrap(device, owner, size),
                Memory {
                    buffer,
                    address: None,
                    memory: vk::DeviceMemory::null(),
                    is_coherent: true,
                    exportable: None,
                    is_dedicated: false,
                },
            ))
        }
    }

    /// A buffer in memory of its own, which stays mapped unless it is for export.
    ///
    /// # Safety
    /// Imported pages meet the terms of [`Self::import`].
    unsafe fn create(&self, device: &wgpu::Device, size: u64, backing: Backing) -> Result<(wgpu::Buffer, Memory)> {
        let handle = match backing {
            Backing::Imported(_) => Some(HOST_POINTER),
            Backing::New(purpose) => purpose.is_for_export().then_some(MEMORY_HANDLE),
        };
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handle.unwrap_or_default());
        let mut info = self.buffer_info(size);
        if handle.is_some() {
            info = info.push_next(&mut external);
        }
        // SAFETY: each handle is used only after it is made, and is destroyed here on failure or
        // else handed to wgpu, which then owns it. The caller vouches for imported pages.
        unsafe {
            let buffer = self.raw.create_buffer(&info, None)?;
            let mut made =
                self.allocate_for(buffer, size, backing).inspect_err(|_| self.raw.destroy_buffer(buffer, None))?;
            let address = self.raw.bind_buffer_memory(buffer, made.memory, 0).and_then(|()| match backing {
                Backing::Imported(address) => Ok(Some(address)),
                Backing::New(purpose) if purpose.is_for_export() => Ok(None),
                Backing::New(_) => self
                    .raw
                    .map_memory(made.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())
                    .map(|pointer| Some(pointer.expose_provenance())),
            });
            made.address = address.inspect_err(|_| {
                self.raw.destroy_buffer(buffer, None);
                self.raw.free_memory(made.memory, None);
            })?;
            Ok((wrap(device, hal::vulkan::Buffer::from_raw_managed(buffer, made.memory, 0, size), size), made))
        }
    }

    /// Memory for a buffer, not yet bound or mapped.
    ///
    /// # Safety
    /// `buffer` is alive and was made for this backing. Imported pages meet the terms of [`Self::import`].
    unsafe fn allocate_for(&self, buffer: vk::Buffer, size: u64, backing: Backing) -> Result<Memory> {
        // SAFETY: the buffer is alive.
        let needs = unsafe { self.raw.get_buffer_memory_requirements(buffer) };
        let mut allowed = needs.memory_type_bits;
        let is_exportable = matches!(backing, Backing::New(purpose) if purpose.is_for_export());
        let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().buffer(buffer);
        let mut import = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST_POINTER);
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(MEMORY_HANDLE);
        let mut info = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
        if let (Backing::Imported(address), Some(extension)) = (backing, &self.host_memory) {
            ensure!(needs.size <= size, Unsupported, "the driver needs room past the end of the pages");
            import.p_host_pointer = std::ptr::with_exposed_provenance_mut(address);
            let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
            let query = extension.fp().get_memory_host_pointer_properties_ext;
            // SAFETY: the pointer is aligned as the driver asks, and mapped.
            unsafe { query(self.raw.handle(), HOST_POINTER, import.p_host_pointer, &raw mut properties) }.result()?;
            allowed &= properties.memory_type_bits;
            info = info.allocation_size(size).push_next(&mut import);
        } else if is_exportable {
            info = info.push_next(&mut export);
        }
        let is_dedicated = backing == Backing::New(Purpose::ForCuda);
        if is_dedicated {
            info = info.push_next(&mut dedicated);
        }
        let wanted = match backing {
            Backing::New(purpose) => memory_types::preferences(purpose),
            Backing::Imported(_) => memory_types::for_imports(),
        };
        let types = self.memory.memory_types_as_slice();
        let mut outcome = Err(error!(Unsupported, "the device has no suitable type of memory"));
        // The best type can run out, as mappable device memory does on many cards.
        for index in memory_types::candidates(types, allowed, &wanted) {
            // SAFETY: the type suits the buffer, and the imported pages if there are any.
            let allocated = unsafe { self.raw.allocate_memory(&info.memory_type_index(index), None) };
            let is_coherent = types[index as usize].property_flags.contains(Flags::HOST_COHERENT);
            let exportable = is_exportable.then_some((needs.size, index));
            outcome = allocated
                .map(|memory| Memory { buffer, address: None, memory, is_coherent, exportable, is_dedicated })
                .map_err(Into::into);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

/// # Safety
/// `buffer` belongs to `device`, holds `size` bytes and allows [`DEVICE_USAGE`].
unsafe fn wrap(device: &wgpu::Device, buffer: hal::vulkan::Buffer, size: u64) -> wgpu::Buffer {
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage: DEVICE_USAGE, mapped_at_creation: false };
    // SAFETY: the descriptor matches the buffer. The library writes every byte before a kernel sees it.
    unsafe { own_handle(device).create_buffer_from_hal::<Vulkan>(buffer, &descriptor) }
}

#[cfg(test)]
mod tests {
    use crate::gpu::hal::memory::Purpose;
    use crate::gpu::hal::{choice, context::Context};
    use crate::{Backend, Config, DeviceOptions};

    /// The validation layer checks the ranges, which it does for coherent memory too.
    #[test]
    fn flushed_ranges_cover_the_bytes_and_suit_the_driver() {
        let options =
            DeviceOptions { config: Config { backend: Backend::Vulkan, ..Config::default() }, ..Default::default() };
        let context = choice::open_best(options.config, |adapter| Context::open(adapter, &options)).unwrap();
        let Some(vulkan) = context.vulkan.as_deref() else { return assert!(context.capabilities.native.is_none()) };
        let size = 4100;
        let flush_all = |device: &wgpu::Device, _: &wgpu::Queue| {
            let (_buffer, mut memory) = vulkan.allocate(device, Purpose::Upload, size, "")?;
            memory.is_coherent = false;
            for len in [0, 4, 64, 4096, size] {
                assert!(vulkan.atoms(memory, len, size).unwrap().size >= len);
                vulkan.flush(memory, len, size)?;
                vulkan.invalidate(memory, len, size)?;
            }
            Ok(())
        };
        context.with_wgpu(flush_all).unwrap();
    }
}
