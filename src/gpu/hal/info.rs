//! What users are told of a device.

use std::fmt;

use wgpu::Features as Wgpu;

use super::config::Backend;
use crate::Limits;
use crate::error::{Result, ensure};
use crate::plan::limits::HIDDEN_BINDINGS;
use crate::shader::matrices::MatrixShape;
use crate::shader::reflect::MAX_BINDINGS;

/// Drivers compute a binding's offsets in 32 bits, some of them signed.
const MAX_BINDING_BYTES: u64 = (1 << 31) - 256;

/// A description of a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that the driver gives it.
    pub name: String,
    /// The driver's own name and version.
    pub driver: String,
    /// The interface that it is reached through.
    pub backend: Backend,
    /// Whether it is a CPU that acts as a GPU.
    pub software: bool,
    /// The optional WGSL features that kernels may use.
    pub features: Features,
    /// The limits that kernels and buffers must keep to.
    pub limits: Limits,
    /// The products that cooperative matrices can compute. Empty if it has none.
    pub matrix_shapes: Vec<MatrixShape>,
}

/// Optional WGSL features.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// `f16`, after `enable f16;`.
    pub f16: bool,
    /// `f64`.
    pub f64: bool,
    /// `i64` and `u64`.
    pub i64: bool,
    /// Subgroup operations.
    pub subgroups: bool,
    /// `atomic<f32>`.
    pub float_atomics: bool,
    /// `atomic<i64>` and `atomic<u64>`.
    pub i64_atomics: bool,
}

/// The features of wgpu that compute kernels can use.
pub(crate) const OPTIONAL_FEATURES: Wgpu = Wgpu::SHADER_F16
    .union(Wgpu::SHADER_F64)
    .union(Wgpu::SHADER_I16)
    .union(Wgpu::SHADER_INT64)
    .union(Wgpu::SUBGROUP)
    .union(Wgpu::SUBGROUP_BARRIER)
    .union(Wgpu::SHADER_FLOAT32_ATOMIC)
    .union(Wgpu::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Wgpu::SHADER_INT64_ATOMIC_MIN_MAX)
    .union(Wgpu::FLOAT32_FILTERABLE)
    .union(Wgpu::TEXTURE_FORMAT_16BIT_NORM)
    .union(Wgpu::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES)
    .union(Wgpu::MEMORY_DECORATION_COHERENT)
    .union(Wgpu::MEMORY_DECORATION_VOLATILE);

impl fmt::Display for DeviceInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.software { "software" } else { "hardware" };
        write!(formatter, "{} ({}, {kind})", self.name, self.backend)
    }
}

impl From<wgpu::Backend> for Backend {
    fn from(backend: wgpu::Backend) -> Self {
        match backend {
            wgpu::Backend::Vulkan => Self::Vulkan,
            wgpu::Backend::Metal => Self::Metal,
            wgpu::Backend::Dx12 => Self::Dx12,
            _ => Self::OpenGl,
        }
    }
}

impl DeviceInfo {
    pub(crate) fn of(adapter: &wgpu::Adapter, features: Wgpu, allowed: &wgpu::Limits) -> Self {
        let info = adapter.get_info();
        let has = |feature| features.contains(feature);
        let mut limits = limits_of(allowed);
        if allowed.max_buffer_size == adapter.limits().max_buffer_size {
            limits.buffer_bytes = limits.buffer_bytes.max(super::vulkan::adapter::largest_buffer(adapter).unwrap_or(0));
        }
        // One binding of each kind is kept for the hidden control and report blocks.
        let slots =
            allowed.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(HIDDEN_BINDINGS as u32);
        for count in [&mut limits.storage_bindings, &mut limits.uniform_bindings] {
            *count = count.saturating_sub(1).min(slots).min(MAX_BINDINGS as u32);
        }
        Self {
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            name: info.name,
            backend: info.backend.into(),
            software: info.device_type == wgpu::DeviceType::Cpu,
            features: Features {
                f16: has(Wgpu::SHADER_F16),
                f64: has(Wgpu::SHADER_F64),
                i64: has(Wgpu::SHADER_INT64),
                subgroups: has(Wgpu::SUBGROUP),
                float_atomics: has(Wgpu::SHADER_FLOAT32_ATOMIC),
                i64_atomics: has(Wgpu::SHADER_INT64_ATOMIC_ALL_OPS),
            },
            limits,
            matrix_shapes: super::vulkan::matrices::matrix_shapes(adapter, features),
        }
    }

    /// The adapter's description, cut down to what a device was opened with.
    pub(crate) fn restricted(&self, baseline: bool, wanted: &Limits) -> Result<Self> {
        let mut info = self.clone();
        let mut defaults = self.limits;
        if baseline {
            info.features = Features::default();
            info.matrix_shapes.clear();
            defaults = limits_of(&wgpu::Limits::downlevel_defaults());
        }
        fn choose<T: Copy + Ord + Default + fmt::Display>(name: &str, wanted: T, default: T, most: T) -> Result<T> {
            ensure!(wanted <= most, Unsupported, "the limit `{name}` cannot be {wanted}; the device allows {most}");
            Ok(if wanted == T::default() { default.min(most) } else { wanted })
        }
        macro_rules! choose {
            ($($field:ident $([$axis:literal])?),+) => {$(
                info.limits.$field$([$axis])? =
                    choose(stringify!($field), wanted.$field$([$axis])?, defaults.$field$([$axis])?, self.limits.$field$([$axis])?)?;
            )+};
        }
        choose!(buffer_bytes, storage_binding_bytes, uniform_binding_bytes, storage_bindings, uniform_bindings);
        choose!(workgroup_bytes, workgroup_invocations, workgroup_size[0], workgroup_size[1], workgroup_size[2]);
        choose!(texture_bindings, storage_texture_bindings, sampler_bindings);
        choose!(array_extent_1d, array_extent_2d, array_extent_3d, array_layers);
        info.limits.storage_binding_bytes = info.limits.storage_binding_bytes.min(info.limits.buffer_bytes);
        Ok(info)
    }
}

fn limits_of(limits: &wgpu::Limits) -> Limits {
    Limits {
        buffer_bytes: limits.max_buffer_size / 4 * 4,
        storage_binding_bytes: limits
            .max_storage_buffer_binding_size
            .min(limits.max_buffer_size)
            .min(MAX_BINDING_BYTES),
        uniform_binding_bytes: limits.max_uniform_buffer_binding_size.min(MAX_BINDING_BYTES),
        storage_bindings: limits.max_storage_buffers_per_shader_stage,
        uniform_bindings: limits.max_uniform_buffers_per_shader_stage,
        texture_bindings: limits.max_sampled_textures_per_shader_stage.min(MAX_BINDINGS as u32),
        storage_texture_bindings: limits.max_storage_textures_per_shader_stage.min(MAX_BINDINGS as u32),
        sampler_bindings: limits.max_samplers_per_shader_stage.min(MAX_BINDINGS as u32),
        array_extent_1d: limits.max_texture_dimension_1d,
        array_extent_2d: limits.max_texture_dimension_2d,
        array_extent_3d: limits.max_texture_dimension_3d,
        array_layers: limits.max_texture_array_layers,
        workgroup_bytes: limits.max_compute_workgroup_storage_size,
        workgroup_invocations: limits.max_compute_invocations_per_workgroup,
        workgroup_size: [
            limits.max_compute_workgroup_size_x,
            limits.max_compute_workgroup_size_y,
            limits.max_compute_workgroup_size_z,
        ],
    }
}
