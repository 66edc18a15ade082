//! The Vulkan fast path: mapped memory, and an executor that replays command buffers.
//!
//! wgpu still opens the device and owns it. This module decides nothing about a launch.

mod encoder;
mod executor;
mod memory;
mod pipeline;
mod queries;
mod spirv;
mod timeline;

use std::ffi::CStr;
use std::sync::Arc;

use ash::{ext, khr, vk};
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use parking_lot::Mutex;
use wgpu::hal::api::Vulkan;
use wgpu::hal::{self, vulkan as raw};

use crate::error::{Error, Result, Status, error};
pub(crate) use executor::{Executor, Receipt};
pub(crate) use memory::Memory;
use memory::OWN_BLOCK_BYTES;
pub(crate) use pipeline::Pipeline;
pub(crate) use queries::Queries;
pub(crate) use spirv::Spirv;
pub(crate) use timeline::Timeline;

/// wgpu turns timeline semaphores off for some mobile drivers, and does not say when.
const TRUSTED_VENDORS: [u32; 4] =
    [0x10DE /* NVIDIA */, 0x1002 /* AMD */, 0x8086 /* Intel */, 0x1_0005 /* Mesa */];

/// The handles and facts of a device that wgpu keeps open.
pub(crate) struct Device {
    raw: ash::Device,
    queue: vk::Queue,
    /// The family of `queue`, then wgpu's if that differs.
    families: Vec<u32>,
    allocator: Arc<Mutex<Allocator>>,
    push_descriptor: khr::push_descriptor::Device,
    host_memory: Option<ext::external_memory_host::Device>,
    memory: vk::PhysicalDeviceMemoryProperties,
    import_alignment: usize,
    pub max_descriptors: usize,
    pub max_groups: [u32; 3],
    /// wgpu reports at least 32, which would rule out memory from `malloc`.
    pub storage_alignment: u64,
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

/// `None` if there is no loader or driver.
pub(crate) fn instance() -> Option<wgpu::Instance> {
    let descriptor = hal::InstanceDescriptor {
        name: "emcompute",
        flags: wgpu::InstanceFlags::empty(),
        memory_budget_thresholds: wgpu::MemoryBudgetThresholds::default(),
        backend_options: wgpu::BackendOptions::default(),
        telemetry: None,
        display: None,
    };
    // With these on, Mesa connects to the display server, and prints an error if there is none.
    let windows = [khr::wayland_surface::NAME, khr::xcb_surface::NAME, khr::xlib_surface::NAME];
    let adjust = move |arguments: raw::CreateInstanceCallbackArgs<'_, '_, '_>| {
        arguments.extensions.retain(|name| !windows.contains(name))
    };
    // SAFETY: only surfaces need the removed extensions, and this instance never makes one.
    let created = unsafe { raw::Instance::init_with_callback(&descriptor, Some(Box::new(adjust))) };
    let created = created.inspect_err(|cause| log::info!("Vulkan is not available: {cause}")).ok()?;
    // SAFETY: the instance was just made, and nothing else holds it.
    Some(unsafe { wgpu::Instance::from_hal::<Vulkan>(created) })
}

/// Whether the driver drops writes outside a storage binding and reads zero there.
pub(crate) fn drops_stray_accesses(adapter: &wgpu::Adapter) -> bool {
    // SAFETY: the adapter is only queried.
    unsafe { adapter.as_hal::<Vulkan>() }.is_some_and(|adapter| is_robust(&adapter))
}

fn version(adapter: &raw::Adapter) -> u32 {
    let offered = adapter.physical_device_capabilities().properties().api_version;
    offered.min(adapter.shared_instance().instance_api_version())
}

/// wgpu turns the feature on wherever the driver has it.
fn is_robust(adapter: &raw::Adapter) -> bool {
    let capabilities = adapter.physical_device_capabilities();
    if capabilities.properties().api_version < vk::API_VERSION_1_1
        || !capabilities.supports_extension(ext::robustness2::NAME)
    {
        return false;
    }
    // SAFETY: the device has the version and the extension that the query needs.
    let robustness: vk::PhysicalDeviceRobustness2FeaturesEXT<'_> = unsafe { offered(adapter) };
    robustness.robust_buffer_access2 == vk::TRUE
}

/// # Safety
/// The device has Vulkan 1.1, and the version or extension that brings `T`.
unsafe fn offered<T: vk::ExtendsPhysicalDeviceFeatures2 + Default>(adapter: &raw::Adapter) -> T {
    let (instance, mut wanted) = (adapter.shared_instance().raw_instance(), T::default());
    let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut wanted);
    // SAFETY: passed on from the caller.
    unsafe { instance.get_physical_device_features2(adapter.raw_physical_device(), &mut features) };
    wanted
}

/// `None` if the adapter lacks what the fast path needs.
pub(crate) fn open(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
) -> Option<Result<(wgpu::Device, wgpu::Queue, Device)>> {
    // SAFETY: the adapter is not destroyed through this reference.
    let native = unsafe { adapter.as_hal::<Vulkan>() }?;
    let capabilities = native.physical_device_capabilities();
    let properties = capabilities.properties();
    let version = version(&native);
    let is_fit = version >= vk::API_VERSION_1_2
        && TRUSTED_VENDORS.contains(&properties.vendor_id)
        && capabilities.supports_extension(khr::push_descriptor::NAME);
    is_fit.then(|| {
        let imports = capabilities.supports_extension(ext::external_memory_host::NAME);
        // wgpu's barriers name its queue family, which shared buffers allow only with synchronization2.
        let family = compute_family(&native).filter(|_| version >= vk::API_VERSION_1_3);
        let extensions = [Some(khr::push_descriptor::NAME), imports.then_some(ext::external_memory_host::NAME)];
        // SAFETY: the extensions and the queue family are the adapter's own, and it has the version for each.
        let (wgpu_device, queue) = unsafe { open_with(adapter, &native, descriptor, &extensions, family) }?;
        // SAFETY: the context keeps the wgpu device open for longer than the handles taken here.
        let device = Device::new(
            &unsafe { wgpu_device.as_hal::<Vulkan>() }.expect("it was made from Vulkan"),
            family,
            imports,
            &descriptor.memory_hints,
        )?;
        Ok((wgpu_device, queue, device))
    })
}

/// Opens a device for wgpu's executor alone. `None` unless the adapter has Vulkan 1.2.
pub(crate) fn open_portable(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
) -> Option<Result<(wgpu::Device, wgpu::Queue)>> {
    // SAFETY: the adapter is not destroyed through this reference.
    let native = unsafe { adapter.as_hal::<Vulkan>() }.filter(|native| version(native) >= vk::API_VERSION_1_2)?;
    // SAFETY: the device has the version, and nothing more is asked of it.
    Some(unsafe { open_with(adapter, &native, descriptor, &[], None) })
}

/// # Safety
/// The device has Vulkan 1.2 and the extensions. If a queue of another family is asked for, it has that and Vulkan 1.3.
unsafe fn open_with(
    adapter: &wgpu::Adapter,
    native: &raw::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
    extensions: &[Option<&'static CStr>],
    family: Option<u32>,
) -> Result<(wgpu::Device, wgpu::Queue)> {
    let synchronization = &mut vk::PhysicalDeviceSynchronization2Features::default().synchronization2(true);
    // naga lets subgroup operations take 16- and 64-bit types, but wgpu does not ask for that.
    // SAFETY: the device has Vulkan 1.2.
    let subgroup_types: &mut vk::PhysicalDeviceShaderSubgroupExtendedTypesFeatures<'_> =
        &mut unsafe { offered(native) };
    let adjust: Box<raw::CreateDeviceCallback<'_>> = Box::new(move |arguments| {
        *arguments.create_info = arguments.create_info.push_next(subgroup_types);
        if family.is_some() {
            *arguments.create_info = arguments.create_info.push_next(synchronization);
        }
        let queue = |family| vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0]);
        arguments.queue_create_infos.extend(family.map(queue));
        arguments.extensions.extend(extensions.iter().flatten());
    });
    let wgpu::DeviceDescriptor { required_features, required_limits, memory_hints, .. } = descriptor;
    // SAFETY: the features and limits are the adapter's own, and the rest is passed on from the caller.
    let opened = unsafe { native.open_with_callback(*required_features, required_limits, memory_hints, Some(adjust)) }?;
    // SAFETY: the device was opened from this adapter with this descriptor.
    let wrapped = unsafe { adapter.create_device_from_hal(opened, descriptor) };
    wrapped.map_err(|cause| Error::from_causes(Status::NoDevice, &cause))
}

/// A queue family for compute alone. It starts work sooner, and does not hold up the display.
fn compute_family(adapter: &raw::Adapter) -> Option<u32> {
    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the adapter is only queried.
    let families = unsafe { instance.get_physical_device_queue_family_properties(adapter.raw_physical_device()) };
    let kinds = vk::QueueFlags::COMPUTE | vk::QueueFlags::GRAPHICS;
    // wgpu takes family 0.
    (0..)
        .zip(families)
        .skip(1)
        .find(|(_, family)| family.queue_flags & kinds == vk::QueueFlags::COMPUTE)
        .map(|(index, _)| index)
}

impl Device {
    fn new(opened: &raw::Device, family: Option<u32>, imports: bool, hints: &wgpu::MemoryHints) -> Result<Self> {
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
            max_groups: properties.properties.limits.max_compute_work_group_count,
            storage_alignment: properties.properties.limits.min_storage_buffer_offset_alignment,
            clock_bits: queue_families[family.unwrap_or(opened.queue_family_index()) as usize].timestamp_valid_bits,
            raw: raw.clone(),
            // SAFETY: the device was opened with one queue of that family.
            queue: family.map_or(opened.raw_queue(), |family| unsafe { raw.get_device_queue(family, 0) }),
            families: family.into_iter().chain([opened.queue_family_index()]).collect(),
            allocator: Arc::new(allocator.into()),
            push_descriptor: khr::push_descriptor::Device::new(instance, raw),
            host_memory: imports.then(|| ext::external_memory_host::Device::new(instance, raw)),
            memory,
            import_alignment: host.min_imported_host_pointer_alignment as usize,
            max_descriptors: push.max_push_descriptors as usize,
        })
    }
}

/// The fast path of a context that has one.
fn device_of(context: &super::context::Context) -> &Device {
    context.vulkan.as_deref().expect("Vulkan objects belong to a Vulkan context")
}
