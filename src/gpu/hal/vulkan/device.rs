//! Opens a Vulkan device through wgpu, and takes the handles that our executor needs.

use std::ffi::CString;
use std::sync::Arc;

use ash::{ext, khr, vk};
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use parking_lot::Mutex;
use wgpu::hal::api::Vulkan;
use wgpu::hal::{self, vulkan as raw};

use super::adapter::{offered, transfer_family, version};
use super::external::{self, Exporter, NVIDIA};
use crate::error::{Error, Result, Status, error};

/// A buffer of this size gets an allocation of its own.
pub(super) const OWN_BLOCK_BYTES: u64 = 4 << 20;
/// What every buffer may be used for.
pub(super) const BUFFER_USAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
    vk::BufferUsageFlags::STORAGE_BUFFER.as_raw()
        | vk::BufferUsageFlags::UNIFORM_BUFFER.as_raw()
        | vk::BufferUsageFlags::INDIRECT_BUFFER.as_raw()
        | vk::BufferUsageFlags::TRANSFER_SRC.as_raw()
        | vk::BufferUsageFlags::TRANSFER_DST.as_raw(),
);
/// wgpu turns timeline semaphores off for some mobile drivers, and does not say when.
const TRUSTED_VENDORS: [u32; 4] = [NVIDIA, 0x1002 /* AMD */, 0x8086 /* Intel */, 0x1_0005 /* Mesa */];

/// The handles and facts of a device that wgpu keeps open.
pub(crate) struct Device {
    pub(super) raw: ash::Device,
    pub(super) queue: vk::Queue,
    /// That of the main queue, and then that of the transfer queues if there are any.
    pub(super) families: Vec<u32>,
    pub(super) allocator: Arc<Mutex<Allocator>>,
    pub(super) push_descriptor: khr::push_descriptor::Device,
    pub(super) host_memory: Option<ext::external_memory_host::Device>,
    pub exporter: Option<Exporter>,
    debug_utils: Option<ext::debug_utils::Device>,
    pub(super) memory: vk::PhysicalDeviceMemoryProperties,
    pub(super) import_alignment: usize,
    pub limits: vk::PhysicalDeviceLimits,
    pub max_descriptors: usize,
    /// Zero if the queue cannot read the clock.
    pub clock_bits: u32,
}

impl From<vk::Result> for Error {
    fn from(failure: vk::Result) -> Self {
        match failure {
            vk::Result::ERROR_DEVICE_LOST => {
                error!(DeviceLost, "the driver reset it, which a hung or faulty kernel can cause")
            }
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_TOO_MANY_OBJECTS => {
                error!(OutOfMemory, "the device is out of memory")
            }
            vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_MEMORY_MAP_FAILED => {
                error!(OutOfMemory, "the driver is out of host memory")
            }
            other => error!(Internal, "the Vulkan driver failed with {other:?}"),
        }
    }
}

impl From<hal::DeviceError> for Error {
    fn from(failure: hal::DeviceError) -> Self {
        Self::from(match failure {
            hal::DeviceError::OutOfMemory => vk::Result::ERROR_OUT_OF_DEVICE_MEMORY,
            hal::DeviceError::Lost => vk::Result::ERROR_DEVICE_LOST,
            hal::DeviceError::Unexpected => vk::Result::ERROR_UNKNOWN,
        })
    }
}

impl From<gpu_allocator::AllocationError> for Error {
    fn from(failure: gpu_allocator::AllocationError) -> Self {
        match failure {
            gpu_allocator::AllocationError::OutOfMemory => vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into(),
            other => Self::from_causes(Status::Internal, &other),
        }
    }
}

/// `None` unless the adapter has Vulkan 1.2. Also gives our executor's device, if it is wanted and the adapter suits it.
pub(crate) fn open(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
    wants_executor: bool,
) -> Option<Result<(wgpu::Device, wgpu::Queue, Option<Device>)>> {
    // SAFETY: the adapter is not destroyed through this reference.
    let native = unsafe { adapter.as_hal::<Vulkan>() }.filter(|native| version(native) >= vk::API_VERSION_1_2)?;
    let capabilities = native.physical_device_capabilities();
    let has_executor = wants_executor
        && TRUSTED_VENDORS.contains(&capabilities.properties().vendor_id)
        && capabilities.supports_extension(khr::push_descriptor::NAME);
    let imports = has_executor && capabilities.supports_extension(ext::external_memory_host::NAME);
    let exports =
        external::EXTENSIONS.map(|name| (has_executor && capabilities.supports_extension(name)).then_some(name));
    // naga lets subgroup operations take 16- and 64-bit types, but wgpu does not ask for that.
    // SAFETY: the device has Vulkan 1.2.
    let subgroup_types: &mut vk::PhysicalDeviceShaderSubgroupExtendedTypesFeatures<'_> =
        &mut unsafe { offered(&native) };
    let transfer_family = transfer_family(&native).filter(|_| has_executor);
    let synchronization2 = &mut vk::PhysicalDeviceSynchronization2Features::default().synchronization2(true);
    let adjust: Box<raw::CreateDeviceCallback<'_>> =
        Box::new(move |arguments| {
            *arguments.create_info = arguments.create_info.push_next(subgroup_types);
            if transfer_family.is_some() {
                *arguments.create_info = arguments.create_info.push_next(synchronization2);
            }
            arguments.queue_create_infos.extend(transfer_family.map(|family| {
                vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0; 2])
            }));
            arguments.extensions.extend(has_executor.then_some(khr::push_descriptor::NAME));
            arguments.extensions.extend(imports.then_some(ext::external_memory_host::NAME));
            // wgpu asks for one of these itself.
            arguments.extensions.retain(|&name| !exports.contains(&Some(name)));
            arguments.extensions.extend(exports.into_iter().flatten());
        });
    let wgpu::DeviceDescriptor { required_features, required_limits, memory_hints, .. } = descriptor;
    let open = || {
        // SAFETY: the features, limits and extensions are all the adapter's own.
        let opened =
            unsafe { native.open_with_callback(*required_features, required_limits, memory_hints, Some(adjust)) }?;
        // SAFETY: the device was opened from this adapter with this descriptor.
        let wrapped = unsafe { adapter.create_device_from_hal(opened, descriptor) };
        let (device, queue) = wrapped.map_err(|cause| Error::from_causes(Status::NoDevice, &cause))?;
        // SAFETY: the context keeps the wgpu device open for longer than the handles taken here.
        let own = unsafe { device.as_hal::<Vulkan>() }
            .filter(|_| has_executor)
            .map(|raw| Device::new(&raw, imports, transfer_family, memory_hints));
        Ok((device, queue, own.transpose()?))
    };
    Some(open())
}

impl Device {
    fn new(
        opened: &raw::Device,
        imports: bool,
        transfer_family: Option<u32>,
        hints: &wgpu::MemoryHints,
    ) -> Result<Self> {
        let (instance, physical, raw) =
            (opened.shared_instance().raw_instance(), opened.raw_physical_device(), opened.raw_device());
        let mut push = vk::PhysicalDevicePushDescriptorPropertiesKHR::default();
        let mut host = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut push);
        if imports {
            properties = properties.push_next(&mut host);
        }
        // SAFETY: the device has the version and the extensions that the queries need.
        let (memory, queue_families) = unsafe {
            instance.get_physical_device_properties2(physical, &mut properties);
            (
                instance.get_physical_device_memory_properties(physical),
                instance.get_physical_device_queue_family_properties(physical),
            )
        };
        let largest_block =
            if matches!(hints, wgpu::MemoryHints::Performance) { 4 * OWN_BLOCK_BYTES } else { OWN_BLOCK_BYTES };
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.clone(),
            device: raw.clone(),
            physical_device: physical,
            debug_settings: gpu_allocator::AllocatorDebugSettings::default(),
            buffer_device_address: false,
            allocation_sizes: AllocationSizes::new(OWN_BLOCK_BYTES, OWN_BLOCK_BYTES)
                .with_max_device_memblock_size(largest_block)
                .with_max_host_memblock_size(largest_block),
        })?;
        Ok(Self {
            limits: properties.properties.limits,
            clock_bits: queue_families[opened.queue_family_index() as usize].timestamp_valid_bits,
            raw: raw.clone(),
            queue: opened.raw_queue(),
            families: [opened.queue_family_index()].into_iter().chain(transfer_family).collect(),
            debug_utils: opened
                .shared_instance()
                .extensions()
                .contains(&ext::debug_utils::NAME)
                .then(|| ext::debug_utils::Device::new(instance, raw)),
            allocator: Arc::new(allocator.into()),
            push_descriptor: khr::push_descriptor::Device::new(instance, raw),
            host_memory: imports.then(|| ext::external_memory_host::Device::new(instance, raw)),
            exporter: Exporter::new(opened, BUFFER_USAGE),
            memory,
            import_alignment: host.min_imported_host_pointer_alignment as usize,
            max_descriptors: push.max_push_descriptors as usize,
        })
    }

    pub fn has_transfer_queues(&self) -> bool {
        self.families.len() > 1
    }

    /// Gives a new object the name that debuggers show.
    pub(super) fn label(&self, object: impl vk::Handle, name: &str) {
        let (Some(debug_utils), Ok(name)) = (&self.debug_utils, CString::new(name)) else { return };
        let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(object).object_name(&name);
        // SAFETY: the object belongs to this device, and no other thread has it yet. A name is not worth an error.
        let _ = unsafe { debug_utils.set_debug_utils_object_name(&info) };
    }
}
