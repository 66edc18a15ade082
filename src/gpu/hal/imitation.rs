//! The devices that `EMCOMPUTE_IMITATE` has this machine's own stand in for.
//!
//! The figures are those that wgpu-hal reports in `metal/adapter.rs` and `dx12/adapter.rs`. Compare them at each
//! upgrade. wgpu is asked for no more than these, so it refuses whatever it would refuse on the real device.

use wgpu::{Features, Limits};

use super::workarounds::hardware_guards;
use crate::error::{Result, error};
use crate::host::settings;
use crate::shader::translation::{Language, Translation};

/// A kind of device. It runs on wgpu's executor. Unless it takes our own SPIR-V, wgpu translates its kernels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Imitation {
    /// As the setting spells it.
    pub(super) name: &'static str,
    pub(super) backend: wgpu::Backend,
    /// What wgpu would translate kernels to, unless that is SPIR-V.
    language: Option<Language>,
    pub(super) has_unified_memory: bool,
    features: Features,
    limits: fn() -> Limits,
}

const HALVES: Features = Features::SHADER_F16.union(Features::SHADER_I16);
/// What Metal on a Mac and DirectX 12 both have.
const DESKTOP: Features = Features::FLOAT32_FILTERABLE
    .union(Features::MAPPABLE_PRIMARY_BUFFERS)
    .union(Features::MEMORY_DECORATION_COHERENT)
    .union(Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES)
    .union(Features::TEXTURE_FORMAT_16BIT_NORM)
    .union(Features::TIMESTAMP_QUERY);

const KINDS: [Imitation; 4] = [
    // An M1 under macOS 15.
    Imitation {
        name: "metal",
        backend: wgpu::Backend::Metal,
        language: Some(Language::Msl { version: (3, 2) }),
        has_unified_memory: true,
        features: DESKTOP
            .union(HALVES)
            .union(Features::SHADER_INT64)
            .union(Features::SHADER_FLOAT32_ATOMIC)
            .union(Features::SUBGROUP)
            .union(Features::SUBGROUP_BARRIER),
        limits: metal_limits,
    },
    // wgpu compiles with FXC unless it finds DXC, which Windows does not come with.
    Imitation {
        name: "dx12-fxc",
        backend: wgpu::Backend::Dx12,
        language: Some(Language::Hlsl { has_dxc: false }),
        has_unified_memory: false,
        features: DESKTOP,
        limits: dx12_limits,
    },
    Imitation {
        name: "dx12-dxc",
        backend: wgpu::Backend::Dx12,
        language: Some(Language::Hlsl { has_dxc: true }),
        has_unified_memory: false,
        features: DESKTOP
            .union(HALVES)
            .union(Features::SHADER_INT64)
            .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
            .union(Features::SHADER_INT64_ATOMIC_MIN_MAX)
            .union(Features::SUBGROUP),
        limits: dx12_limits,
    },
    // Vulkan 1.1, with `f16`, what wgpu offers on every Vulkan device, and WebGPU's default limits.
    Imitation {
        name: "phone",
        backend: wgpu::Backend::Vulkan,
        language: None,
        has_unified_memory: true,
        features: HALVES
            .union(Features::MAPPABLE_PRIMARY_BUFFERS)
            .union(Features::MEMORY_DECORATION_COHERENT)
            .union(Features::MEMORY_DECORATION_VOLATILE)
            .union(Features::PASSTHROUGH_SHADERS)
            .union(Features::TIMESTAMP_QUERY),
        limits: phone_limits,
    },
];

impl Imitation {
    /// The one that the environment names, if any.
    pub(super) fn wanted() -> Result<Option<Self>> {
        let Some(name) = settings::imitation() else { return Ok(None) };
        let kind = KINDS.into_iter().find(|kind| kind.name.eq_ignore_ascii_case(&name));
        let names = || KINDS.map(|kind| kind.name).join(", ");
        kind.map(Some).ok_or_else(|| error!(InvalidArgument, "EMCOMPUTE_IMITATE={name} is not one of {}", names()))
    }

    /// What both it and the real adapter have.
    pub(super) fn narrow(&self, features: Features, limits: Limits) -> (Features, Limits) {
        (features & self.features, limits.or_worse_values_from(&(self.limits)()))
    }
}

/// What a device's kernels are translated to, besides what its own driver gets: the imitated device's language, or
/// every language under `EMCOMPUTE_TRANSLATE`.
pub(super) fn translations(imitated: Option<Imitation>) -> Vec<Translation> {
    let kinds = if settings::translates_all() { &KINDS[..] } else { imitated.as_slice() };
    let translation = |kind: &Imitation| {
        let capabilities = wgpu_naga_bridge::features_to_naga_capabilities(kind.features, wgpu::DownlevelFlags::all());
        Some(Translation { language: kind.language?, capabilities, guards: hardware_guards(kind.backend) })
    };
    kinds.iter().filter_map(translation).collect()
}

fn desktop_limits() -> Limits {
    Limits {
        max_texture_dimension_1d: 16384,
        max_texture_dimension_2d: 16384,
        max_texture_array_layers: 2048,
        min_storage_buffer_offset_alignment: 32,
        max_compute_workgroup_storage_size: 32 << 10,
        max_compute_invocations_per_workgroup: 1024,
        max_compute_workgroup_size_x: 1024,
        max_compute_workgroup_size_y: 1024,
        ..Limits::defaults()
    }
}

fn metal_limits() -> Limits {
    // Metal has 31 slots for buffers of all kinds, and wgpu keeps two.
    let (buffers, bytes) = (29, 4 << 30);
    Limits {
        max_storage_buffers_per_shader_stage: buffers,
        max_uniform_buffers_per_shader_stage: buffers,
        max_buffers_and_acceleration_structures_per_shader_stage: buffers,
        max_sampled_textures_per_shader_stage: 96,
        max_storage_textures_per_shader_stage: 32,
        max_buffer_size: bytes,
        max_storage_buffer_binding_size: bytes - 4,
        max_uniform_buffer_binding_size: bytes,
        max_compute_workgroup_size_z: 1024,
        ..desktop_limits()
    }
}

/// Resource binding tier 1 at feature level 11.1.
fn dx12_limits() -> Limits {
    Limits {
        max_storage_buffers_per_shader_stage: 16,
        max_uniform_buffers_per_shader_stage: 14,
        max_buffers_and_acceleration_structures_per_shader_stage: u32::MAX,
        max_sampled_textures_per_shader_stage: 104,
        max_storage_textures_per_shader_stage: 16,
        max_buffer_size: i32::MAX as u64,
        max_storage_buffer_binding_size: i32::MAX as u64 & !3,
        ..desktop_limits()
    }
}

fn phone_limits() -> Limits {
    Limits { max_buffers_and_acceleration_structures_per_shader_stage: u32::MAX, ..Limits::defaults() }
}
