//! Gives memory and semaphores to other interfaces on the same GPU, as file descriptors.

use std::ffi::{CStr, c_int};

use ash::{khr, vk};

use crate::error::Result;

pub(super) const MEMORY_HANDLE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
const SEMAPHORE_HANDLE: vk::ExternalSemaphoreHandleTypeFlags = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
pub(super) const EXTENSIONS: [&CStr; 2] = [khr::external_memory_fd::NAME, khr::external_semaphore_fd::NAME];
pub(crate) const NVIDIA: u32 = 0x10DE;

/// A buffer's memory, with what Vulkan or OpenGL asks for when it imports that.
#[derive(Debug)]
#[non_exhaustive]
pub struct ExportedMemory {
    /// An opaque file descriptor. The caller owns it, until an import has taken it over.
    pub fd: c_int,
    /// The size of the whole allocation, which is not a dedicated one.
    pub allocation_size: u64,
    /// Where the buffer starts in the allocation.
    pub offset: u64,
    /// Vulkan's index of the allocation's type of memory.
    pub memory_type_index: u32,
    /// The importer must have the same GPU.
    pub device_uuid: [u8; 16],
    /// The importer must have the same driver.
    pub driver_uuid: [u8; 16],
}

/// What a device that can export memory needs for it.
pub(crate) struct Exporter {
    memory: khr::external_memory_fd::Device,
    /// Set where CUDA could take them.
    semaphores: Option<khr::external_semaphore_fd::Device>,
    pub device_uuid: [u8; 16],
    driver_uuid: [u8; 16],
    device: ash::Device,
    queue: vk::Queue,
}

/// A timeline semaphore that can be exported. It must not outlive its device.
pub(crate) struct SharedSemaphore {
    raw: vk::Semaphore,
    exporter: khr::external_semaphore_fd::Device,
    device: ash::Device,
    queue: vk::Queue,
}

impl Exporter {
    /// `None` unless the device can export the memory of buffers with this usage.
    pub(super) fn new(opened: &wgpu::hal::vulkan::Device, usage: vk::BufferUsageFlags) -> Option<Self> {
        let (instance, physical, device) =
            (opened.shared_instance().raw_instance(), opened.raw_physical_device(), opened.raw_device());
        let [has_memory, has_semaphores] = EXTENSIONS.map(|name| opened.enabled_device_extensions().contains(&name));
        let (mut ids, mut buffers) =
            (vk::PhysicalDeviceIDProperties::default(), vk::ExternalBufferProperties::default());
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
        let wanted = vk::PhysicalDeviceExternalBufferInfo::default().usage(usage).handle_type(MEMORY_HANDLE);
        // SAFETY: both queries belong to Vulkan 1.1, which the device has.
        unsafe {
            instance.get_physical_device_properties2(physical, &mut properties);
            instance.get_physical_device_external_buffer_properties(physical, &wanted, &mut buffers);
        }
        let (is_nvidia, features) =
            (properties.properties.vendor_id == NVIDIA, buffers.external_memory_properties.external_memory_features);
        let is_plain = features.contains(vk::ExternalMemoryFeatureFlags::EXPORTABLE)
            && !features.contains(vk::ExternalMemoryFeatureFlags::DEDICATED_ONLY);
        (has_memory && is_plain).then(|| Self {
            memory: khr::external_memory_fd::Device::new(instance, device),
            semaphores: (has_semaphores && is_nvidia)
                .then(|| khr::external_semaphore_fd::Device::new(instance, device)),
            device_uuid: ids.device_uuid,
            driver_uuid: ids.driver_uuid,
            device: device.clone(),
            queue: opened.raw_queue(),
        })
    }

    pub fn reaches_cuda(&self) -> bool {
        self.semaphores.is_some()
    }

    /// # Safety
    /// The memory is alive, and was allocated for export with this size and type.
    pub(super) unsafe fn export(
        &self,
        memory: vk::DeviceMemory,
        allocation_size: u64,
        memory_type_index: u32,
    ) -> Result<ExportedMemory> {
        let request = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(MEMORY_HANDLE);
        // SAFETY: the caller vouches for the memory.
        let (fd, &Self { device_uuid, driver_uuid, .. }) = (unsafe { self.memory.get_memory_fd(&request) }?, self);
        Ok(ExportedMemory { fd, allocation_size, offset: 0, memory_type_index, device_uuid, driver_uuid })
    }

    /// Only for a device that [reaches CUDA](Self::reaches_cuda).
    pub fn semaphore(&self) -> Result<SharedSemaphore> {
        let exporter = self.semaphores.clone().expect("the device reaches CUDA");
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(SEMAPHORE_HANDLE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind).push_next(&mut export);
        // SAFETY: timeline semaphores and the extension are on.
        let raw = unsafe { self.device.create_semaphore(&info, None) }?;
        Ok(SharedSemaphore { raw, exporter, device: self.device.clone(), queue: self.queue })
    }
}

/// The caller keeps all other use of the queue away while it submits through this, or drops it.
impl SharedSemaphore {
    pub fn export(&self) -> Result<c_int> {
        let request = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.raw).handle_type(SEMAPHORE_HANDLE);
        // SAFETY: it was made for export.
        Ok(unsafe { self.exporter.get_semaphore_fd(&request) }?)
    }

    /// Has all that is submitted later wait for the value.
    pub fn wait_in_queue(&self, value: u64) -> Result<()> {
        // SAFETY: dropping this waits for the queue, which the caller has to itself.
        unsafe { super::timeline::wait_in_queue(&self.device, self.queue, self.raw, value) }
    }

    /// Sets the value once all that was submitted earlier is done.
    pub fn signal_in_queue(&self, value: u64) -> Result<()> {
        let (semaphores, values) = ([self.raw], [value]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
        let submission = vk::SubmitInfo::default().signal_semaphores(&semaphores).push_next(&mut values);
        // SAFETY: it names just this semaphore, and the caller has the queue to itself.
        Ok(unsafe { self.device.queue_submit(self.queue, &[submission], vk::Fence::null()) }?)
    }

    pub fn reached(&self) -> Result<u64> {
        // SAFETY: the semaphore is alive, and may be read from any thread.
        Ok(unsafe { self.device.get_semaphore_counter_value(self.raw) }?)
    }

    /// For a value that it has not reached, and that nothing else will signal.
    pub fn signal_from_host(&self, value: u64) -> Result<()> {
        // SAFETY: the value is above the present one, and no signal is pending.
        Ok(unsafe {
            self.device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(self.raw).value(value))
        }?)
    }
}

impl Drop for SharedSemaphore {
    fn drop(&mut self) {
        // SAFETY: the caller has the queue to itself, and once that is idle or lost no submission names the semaphore.
        unsafe {
            let _ = self.device.queue_wait_idle(self.queue);
            self.device.destroy_semaphore(self.raw, None);
        }
    }
}
