//! What a device can do, and the check of a kernel against that.

use super::pacing::Pacing;
use crate::error::{Result, ensure};
use crate::shader::reflect::{BindingKind, Reflection};
use crate::shader::rewrite::SAFE_UNIFORMS;
pub(crate) use crate::shader::rewrite::parts::ALIGNMENT;

/// The control and report blocks.
pub(crate) const HIDDEN_BINDINGS: usize = 2;
/// The kinds that are bound as storage.
const STORAGE: &[BindingKind] = &[BindingKind::Storage, BindingKind::Immediate];

/// Ends the refusal of something that the device could do if it were not held back. It suits every language.
pub(crate) const HELD_BACK: &str =
    ". It was opened with lower limits than it has: open it with the default settings, and no `limits`";

/// The limits of a device. There is none on the size of a grid.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The largest buffer, in bytes.
    pub buffer_bytes: u64,
    /// The largest storage binding, in bytes. A larger runtime-sized array is streamed, or bound in parts.
    pub storage_binding_bytes: u64,
    /// The largest uniform binding, in bytes.
    pub uniform_binding_bytes: u64,
    /// The most storage bindings that a kernel may use.
    pub storage_bindings: u32,
    /// The most uniform bindings that a kernel may use.
    pub uniform_bindings: u32,
    /// The most `var<workgroup>` memory, in bytes.
    pub workgroup_bytes: u32,
    /// The most invocations in a workgroup.
    pub workgroup_invocations: u32,
    /// The largest workgroup along x, y and z.
    pub workgroup_size: [u32; 3],
    /// The most loaded or sampled textures that a kernel may use.
    pub texture_bindings: u32,
    /// The most storage textures that a kernel may use.
    pub storage_texture_bindings: u32,
    /// The most samplers that a kernel may use.
    pub sampler_bindings: u32,
    /// The longest 1D array.
    pub array_extent_1d: u32,
    /// The longest side of a 2D, layered or cube array.
    pub array_extent_2d: u32,
    /// The longest side of a 3D array.
    pub array_extent_3d: u32,
    /// The most layers or faces in an array.
    pub array_layers: u32,
}

impl Limits {
    /// The size of the largest one-dimensional workgroup, up to `most`.
    pub(crate) fn workgroup_up_to(&self, most: u32) -> u32 {
        most.min(self.workgroup_invocations).min(self.workgroup_size[0])
    }
}

/// All that planning knows of the device that will run one kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub limits: Limits,
    pub pacing: Pacing,
    /// The device itself takes larger bindings than `limits` say.
    pub is_held_back: bool,
    /// How many more bindings the kernel has room for, which the parts of very large arrays take.
    pub spare_bindings: u64,
    /// The largest copy that a launch can make, whatever `limits` say of the user's buffers.
    pub max_copy_bytes: u64,
    /// The largest single dispatch.
    pub max_groups: [u32; 3],
    pub storage_alignment: u64,
    pub uniform_alignment: u64,
    /// How much device memory one launch should take for copies, where it has the choice.
    pub working_bytes: u64,
    /// The Vulkan executor runs the kernel, and not wgpu's.
    pub is_native: bool,
    /// The kernel can be bound to host memory.
    pub binds_host_memory: bool,
    /// The kernel is as quick in mapped memory as in any other.
    pub has_unified_memory: bool,
    /// Copies from and to the host can run beside kernels.
    pub has_transfer_queues: bool,
    /// The kernel can fail while it runs.
    pub can_fail: bool,
    pub is_checked: bool,
}

/// What a driver cannot run, beyond what [`Limits`] say.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DriverLimits {
    /// naga's GLSL loses `@align` and `@size`.
    pub has_glsl_layout: bool,
    /// SwiftShader gives a kernel stale memory for the elements past the edge of a cube's face.
    pub missamples_cubes: bool,
    /// NVIDIA's driver follows naga's one-byte layout of bools, which only our own SPIR-V leaves out.
    pub overlaps_workgroup_bools: bool,
    /// Mesa's software drivers ignore conditions that are nested deeper than they allow.
    pub branch_depth: Option<u64>,
    /// Where later uniforms are bound as storage, the storage bindings that they have to share.
    pub shared_storage_bindings: Option<usize>,
    /// Metal has one table for storage and uniform buffers.
    pub buffer_slots: usize,
}

/// How many storage bindings a kernel uses, and how many uniform ones.
pub(crate) fn memory_bindings(kernel: &Reflection) -> (usize, usize) {
    let count = |kinds| count_bindings(kernel, kinds);
    (count(STORAGE), count(&[BindingKind::Uniform]))
}

fn count_bindings(kernel: &Reflection, kinds: &[BindingKind]) -> usize {
    kernel.used().iter().filter(|binding| kinds.contains(&binding.kind)).count()
}

impl DriverLimits {
    /// The most storage and uniform bindings in all, for a kernel with this many uniforms.
    fn most_memory_bindings(&self, uniforms: usize) -> usize {
        // The hidden control block is a uniform too.
        let shared = self.shared_storage_bindings.map_or(usize::MAX, |own| own + SAFE_UNIFORMS.min(uniforms + 1));
        shared.min(self.buffer_slots).saturating_sub(HIDDEN_BINDINGS)
    }

    /// The most storage bindings that a kernel with this many uniforms may use.
    pub fn storage_bindings(&self, limits: &Limits, uniforms: usize) -> usize {
        self.most_memory_bindings(uniforms).saturating_sub(uniforms).min(limits.storage_bindings as usize)
    }

    pub fn check_kernel(&self, kernel: &Reflection) -> Result<()> {
        if self.has_glsl_layout {
            kernel.check_glsl_layout()?;
        }
        let sampled = kernel.used().iter().fold(0, |sampled, binding| sampled | binding.samples);
        for (position, binding) in kernel.used().iter().enumerate().filter(|_| self.missamples_cubes) {
            ensure!(
                sampled >> position & 1 == 0 || binding.texture.is_none_or(|texture| !texture.shape.is_cube()),
                Unsupported,
                "{binding} is a cube, whose edges SwiftShader samples wrongly; declare a `texture_2d_array` for its \
                 faces, or use another device"
            );
        }
        ensure!(
            !(self.overlaps_workgroup_bools && kernel.demands.lays_out_workgroup_bools),
            Unsupported,
            "an array or a struct in workgroup memory holds a `bool`, which NVIDIA's driver gets wrong in wgpu's own \
             SPIR-V; use `u32`, or open your wgpu device with `PASSTHROUGH_SHADERS` and leave EMCOMPUTE_IMITATE unset"
        );
        let (storage, uniforms) = memory_bindings(kernel);
        let (count, most) = (storage + uniforms, self.most_memory_bindings(uniforms));
        let limit = match most + HIDDEN_BINDINGS < self.buffer_slots {
            true => "this software driver is safe with only",
            false => "the device allows",
        };
        ensure!(
            count <= most,
            Unsupported,
            "the kernel uses {count} storage and uniform bindings, and {limit} {most} in all; put small ones together \
             in a struct"
        );
        let (depth, most) = (kernel.demands.branch_depth, self.branch_depth.unwrap_or(u64::MAX));
        ensure!(
            depth <= most,
            Unsupported,
            "branches, cases, loops and early exits nest {depth} deep, and a software driver gives wrong results past \
             {most}; use a GPU, or a table or a balanced tree of `if`s"
        );
        Ok(())
    }
}

impl Limits {
    pub(crate) fn check_kernel(&self, kernel: &Reflection) -> Result<()> {
        let size = kernel.workgroup_size;
        let invocations: u128 = size.into_iter().map(u128::from).product();
        ensure!(
            invocations <= self.workgroup_invocations.into()
                && (0..3).all(|axis| size[axis] <= self.workgroup_size[axis]),
            Unsupported,
            "the workgroup size {size:?} has {invocations} invocations; the device allows {} in all, and {:?} per axis",
            self.workgroup_invocations,
            self.workgroup_size
        );
        let shared = kernel.demands.workgroup_bytes;
        ensure!(
            shared <= self.workgroup_bytes.into(),
            Unsupported,
            "the kernel's workgroup variables take {shared} bytes; the device allows {}",
            self.workgroup_bytes
        );
        let allowances: [(&str, &[BindingKind], u32); 5] = [
            ("uniform", &[BindingKind::Uniform], self.uniform_bindings),
            ("storage", STORAGE, self.storage_bindings),
            ("texture", &[BindingKind::Texture], self.texture_bindings),
            ("storage texture", &[BindingKind::StorageTexture], self.storage_texture_bindings),
            ("sampler", &[BindingKind::Sampler, BindingKind::ComparisonSampler], self.sampler_bindings),
        ];
        for (kind, kinds, limit) in allowances {
            let count = count_bindings(kernel, kinds);
            ensure!(
                count <= limit as usize,
                Unsupported,
                "the kernel uses {count} {kind} bindings; the device allows {limit}"
            );
        }
        Ok(())
    }
}
