//! A buffer's memory as a file descriptor.

use std::ffi::c_int;

use crate::ffi::buffer::emc_buffer;
use crate::ffi::growth::{Growable, describe};
use crate::ffi::status::export;
use crate::{ExportedMemory, Status};

/// A buffer's memory, with what Vulkan or OpenGL asks for when it imports that.
#[repr(C)]
pub struct emc_exported_memory {
    pub struct_size: usize,
    /// The size of the whole allocation, which is not a dedicated one.
    pub allocation_size: u64,
    /// Where the buffer starts in the allocation.
    pub offset: u64,
    /// An opaque file descriptor. Close it, unless an import has taken it over.
    pub fd: c_int,
    /// Vulkan's index of the allocation's type of memory.
    pub memory_type_index: u32,
    /// The importer must have the same GPU.
    pub device_uuid: [u8; 16],
    /// The importer must have the same driver.
    pub driver_uuid: [u8; 16],
}

impl Growable for emc_exported_memory {}

/// Gives a buffer's memory to a Vulkan or OpenGL renderer on the same GPU. This needs Vulkan on
/// Linux. Set `memory->struct_size` first.
///
/// The memory lasts as long as either side has it. The two take turns through the host: wait for
/// the device or an event before the renderer uses it, and for the renderer before a launch does.
/// The first export moves the contents, and so fails while CUDA has them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_export(buffer: emc_buffer, memory: *mut emc_exported_memory) -> Status {
    let make = |struct_size| {
        let ExportedMemory { fd, allocation_size, offset, memory_type_index, device_uuid, driver_uuid } =
            buffer.get()?.export()?;
        Ok(emc_exported_memory {
            struct_size,
            allocation_size,
            offset,
            fd,
            memory_type_index,
            device_uuid,
            driver_uuid,
        })
    };
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(memory, "memory", make) })
}
