//! What an open device can do. Other code branches on these fields, and not on the backend or the executor.

use std::time::Duration;

use super::adapter::Adapter;
use super::vulkan::device::Device as VulkanDevice;
use crate::host::machine::MACHINE;
use crate::plan::pacing::Pacing;

/// Computed once for each device. A test may change it before the device is used.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// What kernels may use.
    pub(crate) language: naga::valid::Capabilities,
    /// Set where the Vulkan executor takes kernels.
    pub native: Option<DispatchLimits>,
    pub portable: DispatchLimits,
    pub uniform_alignment: u64,
    pub max_buffer_bytes: u64,
    pub min_subgroup_size: u32,
    pub max_subgroup_size: u32,
    /// The parts that each run workgroups of their own: multiprocessors, compute units or cores.
    pub compute_units: u32,
    /// About how many 32-bit values an invocation should keep in registers. No driver tells this.
    pub registers: u32,
    /// Memory can stay mapped while kernels use it, so one allocation stages both uploads and downloads.
    pub binds_mapped_memory: bool,
    /// Kernels are as quick in mapped memory as in any other.
    pub has_unified_memory: bool,
    /// Copies from and to the host can run beside kernels.
    pub has_transfer_queues: bool,
    /// How long a wait spins, and when it goes from polling to sleeping.
    pub(super) spin_time: Duration,
    pub(super) poll_time: Duration,
    /// The size of a discrete GPU's own memory, or zero if that is not known.
    pub dedicated_bytes: u64,
    /// Kernels run on the host's own cores, so waiting threads should leave those free.
    pub uses_host_cores: bool,
    pub pacing: Pacing,
    pub(crate) clock: Option<Clock>,
}

/// What one executor allows a dispatch.
#[derive(Clone, Copy, Debug)]
pub struct DispatchLimits {
    pub bindings: usize,
    pub groups: [u32; 3],
    pub storage_alignment: u64,
}

/// A device's clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    nanoseconds_per_tick: f64,
    /// The count wraps round at this many bits.
    bits: u32,
}

impl Clock {
    pub fn nanoseconds_between(self, start: u64, end: u64) -> f64 {
        let unused = 64 - self.bits;
        ((end.wrapping_sub(start) << unused).cast_signed() >> unused) as f64 * self.nanoseconds_per_tick
    }
}

impl Capabilities {
    pub(super) fn of(
        adapter: &Adapter,
        features: wgpu::Features,
        queue: &wgpu::Queue,
        vulkan: Option<&VulkanDevice>,
    ) -> Self {
        let (limits, flags) = (&adapter.limits, adapter.wgpu.get_downlevel_capabilities().flags);
        let bits = vulkan.map_or(64, |vulkan| vulkan.clock_bits);
        let clock = Clock { nanoseconds_per_tick: queue.get_timestamp_period().into(), bits };
        let mut pacing = Pacing::USUAL;
        if vulkan.is_none() {
            // wgpu can refuse a submission for one of its commands, which must not fail another call.
            pacing.coalesced_bytes = 0;
        }
        let binds_mapped_memory = adapter.backend != wgpu::Backend::Gl;
        if !binds_mapped_memory || adapter.info.software {
            // A software device has no copy engine to avoid.
            pacing.kernel_copy_bytes = 0;
        }
        let (spin_time, poll_time) = match adapter.backend {
            // Each poll makes an event, which stays registered with the fence until the work is done.
            wgpu::Backend::Dx12 => (Duration::ZERO, Duration::ZERO),
            // It needs the host's cores for all but the shortest kernels.
            _ if adapter.info.software => (Duration::ZERO, Duration::from_micros(300)),
            // Waking from sleep can take 130 µs.
            _ => (Duration::from_micros(60), MACHINE.spin_time(Duration::from_millis(4))),
        };
        Self {
            language: wgpu_naga_bridge::features_to_naga_capabilities(features, flags),
            native: vulkan.map(|vulkan| DispatchLimits {
                bindings: vulkan.max_descriptors,
                groups: vulkan.limits.max_compute_work_group_count,
                // wgpu reports at least 32, which would rule out memory from `malloc`.
                storage_alignment: vulkan.limits.min_storage_buffer_offset_alignment,
            }),
            portable: DispatchLimits {
                bindings: usize::MAX,
                groups: [limits.max_compute_workgroups_per_dimension; 3],
                storage_alignment: limits.min_storage_buffer_offset_alignment.into(),
            },
            uniform_alignment: limits.min_uniform_buffer_offset_alignment.into(),
            max_buffer_bytes: vulkan.map_or(limits.max_buffer_size / 4 * 4, |_| adapter.info.limits.buffer_bytes),
            min_subgroup_size: adapter.wgpu.get_info().subgroup_min_size,
            compute_units: super::vulkan::adapter::compute_units(&adapter.wgpu).unwrap_or(match adapter.kind {
                // Only some drivers tell, so these are typical counts.
                wgpu::DeviceType::Cpu => 2,
                wgpu::DeviceType::DiscreteGpu => 48,
                _ => 16,
            }),
            registers: match (adapter.kind, adapter.wgpu.get_info().subgroup_min_size) {
                // Its compiler is slow on long kernels.
                (wgpu::DeviceType::Cpu, _) => 32,
                (wgpu::DeviceType::DiscreteGpu, 32..) => 256,
                _ if limits.max_compute_workgroup_storage_size > 16 << 10 => 128,
                _ => 64,
            },
            max_subgroup_size: adapter.wgpu.get_info().subgroup_max_size,
            binds_mapped_memory,
            has_unified_memory: adapter.has_unified_memory,
            has_transfer_queues: vulkan.is_some_and(VulkanDevice::has_transfer_queues),
            spin_time,
            poll_time,
            dedicated_bytes: vulkan
                .filter(|_| adapter.kind == wgpu::DeviceType::DiscreteGpu)
                .map_or(0, VulkanDevice::local_bytes),
            uses_host_cores: adapter.info.software,
            pacing,
            clock: (features.contains(wgpu::Features::TIMESTAMP_QUERY) && bits > 0).then_some(clock),
        }
    }
}
