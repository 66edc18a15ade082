//! Loads Vulkan, and asks its adapters what wgpu does not tell.

use ash::{ext, khr, vk};
use wgpu::hal::api::Vulkan;
use wgpu::hal::{self, vulkan as raw};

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
        arguments.extensions.retain(|name| !windows.contains(name));
        // Debuggers such as RenderDoc show the names that are given through this.
        // SAFETY: the loader is only queried.
        let offered = unsafe { arguments.entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
        let can_name =
            offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(ext::debug_utils::NAME));
        arguments.extensions.extend(can_name.then_some(ext::debug_utils::NAME));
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

/// The largest buffer that we may ask for, where that is more than wgpu allows.
///
/// wgpu stops at `maxMemoryAllocationSize`, which is 4 GiB on NVIDIA. Vulkan lets a larger allocation be tried, and
/// has it fail as out of memory. wgpu's lower limit for Mesa guards against faults there, so that stays.
pub(crate) fn largest_buffer(adapter: &wgpu::Adapter) -> Option<u64> {
    let is_capped = adapter.limits().max_buffer_size <= i32::MAX as u64;
    // SAFETY: the adapter is only queried.
    let adapter = unsafe { adapter.as_hal::<Vulkan>() }
        .filter(|adapter| !is_capped && version(adapter) >= vk::API_VERSION_1_3)?;
    let (instance, device) = (adapter.shared_instance().raw_instance(), adapter.raw_physical_device());
    let mut limits = vk::PhysicalDeviceMaintenance4Properties::default();
    // SAFETY: both queries belong to Vulkan 1.3, which the device has.
    let memory = unsafe {
        instance.get_physical_device_properties2(
            device,
            &mut vk::PhysicalDeviceProperties2::default().push_next(&mut limits),
        );
        instance.get_physical_device_memory_properties(device)
    };
    Some(limits.max_buffer_size.min(local_bytes(&memory)) / 4 * 4)
}

/// How many multiprocessors or compute units the device has, if its driver tells.
pub(crate) fn compute_units(adapter: &wgpu::Adapter) -> Option<u32> {
    // SAFETY: the adapter is only queried.
    let adapter = unsafe { adapter.as_hal::<Vulkan>() }.filter(|adapter| version(adapter) >= vk::API_VERSION_1_1)?;
    let has = |name| adapter.physical_device_capabilities().supports_extension(name);
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
    let mut properties = vk::PhysicalDeviceProperties2::default();
    if has(ash::nv::shader_sm_builtins::NAME) {
        properties = properties.push_next(&mut nvidia);
    } else if has(ash::amd::shader_core_properties2::NAME) {
        properties = properties.push_next(&mut amd);
    }
    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the device has Vulkan 1.1, and the extension of each structure in the chain.
    unsafe { instance.get_physical_device_properties2(adapter.raw_physical_device(), &mut properties) };
    Some(nvidia.shader_sm_count.max(amd.active_compute_unit_count)).filter(|&count| count > 0)
}

/// The size of the largest heap of a GPU's own memory.
pub(super) fn local_bytes(memory: &vk::PhysicalDeviceMemoryProperties) -> u64 {
    let local =
        memory.memory_heaps_as_slice().iter().filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    local.map(|heap| heap.size).max().unwrap_or(0)
}

pub(super) fn version(adapter: &raw::Adapter) -> u32 {
    let offered = adapter.physical_device_capabilities().properties().api_version;
    offered.min(adapter.shared_instance().instance_api_version())
}

/// wgpu turns the feature on wherever the driver has it.
pub(super) fn is_robust(adapter: &raw::Adapter) -> bool {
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
pub(super) unsafe fn offered<T: vk::ExtendsPhysicalDeviceFeatures2 + Default>(adapter: &raw::Adapter) -> T {
    let (instance, mut wanted) = (adapter.shared_instance().raw_instance(), T::default());
    let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut wanted);
    // SAFETY: the device has what the query needs, as this function asks.
    unsafe { instance.get_physical_device_features2(adapter.raw_physical_device(), &mut features) };
    wanted
}

/// The family of a GPU's copy engines, if it has a queue for each direction. With one queue, a download that waited
/// for its kernel would hold up the next upload.
pub(super) fn transfer_family(adapter: &raw::Adapter) -> Option<u32> {
    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the adapter is only queried.
    let families = unsafe { instance.get_physical_device_queue_family_properties(adapter.raw_physical_device()) };
    let only_copies = |family: &vk::QueueFamilyProperties| {
        family.queue_flags & !(vk::QueueFlags::SPARSE_BINDING | vk::QueueFlags::PROTECTED) == vk::QueueFlags::TRANSFER
    };
    let is_discrete =
        adapter.physical_device_capabilities().properties().device_type == vk::PhysicalDeviceType::DISCRETE_GPU;
    let found = families.iter().position(|family| only_copies(family) && family.queue_count >= 2);
    // wgpu's barriers name a queue family, which a buffer that families share allows only with Vulkan 1.3's
    // `synchronization2`.
    found.filter(|_| is_discrete && version(adapter) >= vk::API_VERSION_1_3).map(|index| index as u32)
}
