//! The faults of drivers, wgpu and naga that one device needs worked round, each with its own name.
//!
//! Compare this with the `Workarounds` in wgpu-hal's Vulkan backend at each upgrade, as our executor gets none of those.

use super::adapter::Adapter;
use super::vulkan;
use crate::plan::limits::DriverLimits;
use crate::shader::rewrite::{Floats, Guards};

/// Computed once for each device. A test may change it before the device is used.
#[derive(Clone, Copy, Debug)]
pub struct Workarounds {
    /// What the rewrite does to every kernel.
    pub(crate) guards: Guards,
    pub(crate) limits: DriverLimits,
    /// Older Mesa software drivers end long loops silently, so the device is probed for that.
    pub may_cut_loops: bool,
    /// Metal's fence advances past a command buffer that failed, and each pass is a command buffer of its own.
    /// Metal also reads zero for the timestamps of an empty pass.
    pub counts_passes: bool,
    /// OpenGL fails to make a larger texture without saying so, and software drivers address one with 32 bits.
    pub(crate) max_texture_bytes: u64,
    /// wgpu cannot copy to or from an OpenGL depth texture.
    pub(crate) lacks_depth_copies: bool,
    /// wgpu makes a 2D OpenGL texture for a 1D one, and the kernel reads the empty 1D target.
    pub(crate) lacks_1d_textures: bool,
    /// An OpenGL texture has one target for life, so a cube cannot be viewed as layers.
    pub(crate) has_fixed_views: bool,
    /// wgpu binds just the first slice of a 3D OpenGL storage texture, and reads one rightly only from the first on.
    pub(crate) mishandles_slices: bool,
    /// wgpu reads OpenGL textures through a colour attachment, and silently skips cubes and clamps signed floats.
    pub(crate) reads_through_attachment: bool,
    /// OpenGL needs a barrier for each way of using what a kernel stored in a texture. wgpu issues one for the
    /// next use alone, and the wrong one for a copy out.
    pub(crate) misses_texture_barriers: bool,
}

impl Workarounds {
    /// With `writes_spirv`, kernels reach the driver as SPIR-V that is written here and not by wgpu.
    pub(super) fn of(adapter: &Adapter, writes_spirv: bool) -> Self {
        let (is_software, is_gl) = (adapter.info.software, adapter.backend == wgpu::Backend::Gl);
        let is_robust = vulkan::adapter::drops_stray_accesses(&adapter.wgpu);
        let is_swiftshader = is_software && adapter.info.name.contains("SwiftShader");
        let mesa = mesa_version(&adapter.info.driver);
        let mut guards =
            Driver { backend: adapter.backend, is_software, is_swiftshader, is_robust, writes_spirv, mesa }.guards();
        let imitated_backend = adapter.imitation.map(|imitation| imitation.backend);
        if let Some(imitated) = imitated_backend.map(hardware_guards) {
            // The real driver keeps its own. `rounding` is not taken, as it needs an `fma` that software does not fuse.
            guards.storage |= imitated.storage;
            guards.continuing |= imitated.continuing;
        }
        let limits = &adapter.limits;
        Self {
            guards,
            limits: DriverLimits {
                has_glsl_layout: is_gl,
                missamples_cubes: is_swiftshader,
                overlaps_workgroup_bools: adapter.backend == wgpu::Backend::Vulkan
                    && adapter.wgpu.get_info().vendor == vulkan::external::NVIDIA
                    && !writes_spirv,
                // Mesa allows 80, and the rewrite needs the rest.
                branch_depth: is_software.then_some(72),
                shared_storage_bindings: guards
                    .few_uniforms
                    .then_some(limits.max_storage_buffers_per_shader_stage as usize),
                buffer_slots: limits.max_buffers_and_acceleration_structures_per_shader_stage as usize,
            },
            may_cut_loops: is_software,
            counts_passes: [Some(adapter.backend), imitated_backend].contains(&Some(wgpu::Backend::Metal)),
            max_texture_bytes: if is_gl || is_software { 1 << 30 } else { u64::MAX },
            lacks_depth_copies: is_gl,
            lacks_1d_textures: is_gl,
            has_fixed_views: is_gl,
            mishandles_slices: is_gl,
            reads_through_attachment: is_gl,
            misses_texture_barriers: is_gl,
        }
    }
}

/// The guards of a GPU whose kernels wgpu translates for this backend.
pub(super) fn hardware_guards(backend: wgpu::Backend) -> Guards {
    Driver { backend, is_software: false, is_swiftshader: false, is_robust: false, writes_spirv: false, mesa: None }
        .guards()
}

/// All that decides a driver's guards.
struct Driver {
    backend: wgpu::Backend,
    is_software: bool,
    is_swiftshader: bool,
    /// It drops stray accesses to storage.
    is_robust: bool,
    writes_spirv: bool,
    /// Its major and minor version, if it is Mesa's.
    mesa: Option<(u32, u32)>,
}

impl Driver {
    fn guards(self) -> Guards {
        let Self { backend, is_software, is_swiftshader, is_robust, writes_spirv, mesa } = self;
        let (is_gl, is_vulkan) = (backend == wgpu::Backend::Gl, backend == wgpu::Backend::Vulkan);
        let is_lavapipe = is_software && is_vulkan && !is_swiftshader;
        Guards {
            storage: !is_robust,
            indices: is_gl || writes_spirv,
            division: is_gl,
            few_uniforms: is_lavapipe && mesa.is_none_or(|version| version < (26, 2)),
            conversions: is_gl,
            f64_rounding: is_lavapipe,
            float_to_16_bits: !is_vulkan,
            min_of_nan: is_vulkan && !writes_spirv,
            u32_to_f32: is_swiftshader,
            half_overflow: is_swiftshader,
            exp2_of_nan: is_swiftshader,
            float_to_u64: is_vulkan,
            nested_continue: is_gl,
            subgroup_barrier: is_vulkan,
            continuing: !is_vulkan,
            rounding: !is_software,
            floats: if writes_spirv {
                Floats::Decorated { folds_zero: is_lavapipe }
            } else {
                Floats::Opaque { splits_fma: is_gl }
            },
            // These depend on the kernel too.
            loops: false,
            workgroup_memory: false,
            tiles: false,
            checked: false,
            trusted: false,
        }
    }
}

fn mesa_version(driver: &str) -> Option<(u32, u32)> {
    let mut numbers = driver.split_once("Mesa ")?.1.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}
