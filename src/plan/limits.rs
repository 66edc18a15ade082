//! What a device can do, and the check of a kernel against that.

use crate::error::{Result, ensure};
use crate::shader::reflect::{BindingKind, Reflection};

/// Every device accepts a binding at a multiple of this offset.
pub(crate) const ALIGNMENT: u64 = 256;

/// Ends the refusal of something that the device could do if it were not held back.
pub(crate) const HELD_BACK: &str = ". It was opened with lower limits than it has: in C, use `default_speed`, which \
    set_kernel_default_config() sets and an all-zero config does not";

/// The limits of a device. There is none on the size of a grid.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The largest buffer, in bytes.
    pub buffer_bytes: u64,
    /// The largest storage binding, in bytes. Elementwise kernels take larger ones.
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

/// All that planning knows of the device that will run one kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub limits: Limits,
    /// The device itself takes larger bindings than `limits` say.
    pub is_held_back: bool,
    /// The largest single dispatch.
    pub max_groups: [u32; 3],
    pub storage_alignment: u64,
    pub uniform_alignment: u64,
    /// How much device memory one launch should take for copies, where it has the choice.
    pub working_bytes: u64,
    /// The kernel can be bound to host memory.
    pub binds_host_memory: bool,
    /// The kernel can fail while it runs.
    pub can_fail: bool,
    pub is_checked: bool,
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
            ("storage", &[BindingKind::Storage, BindingKind::Immediate], self.storage_bindings),
            ("texture", &[BindingKind::Texture], self.texture_bindings),
            ("storage texture", &[BindingKind::StorageTexture], self.storage_texture_bindings),
            ("sampler", &[BindingKind::Sampler, BindingKind::ComparisonSampler], self.sampler_bindings),
        ];
        for (kind, kinds, limit) in allowances {
            let count = kernel.used().iter().filter(|binding| kinds.contains(&binding.kind)).count();
            ensure!(
                count <= limit as usize,
                Unsupported,
                "the kernel uses {count} {kind} bindings; the device allows {limit}"
            );
        }
        Ok(())
    }
}
