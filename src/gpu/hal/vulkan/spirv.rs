//! Writes a kernel as SPIR-V, for either executor, and decorates it so that its floats behave as in C.

use std::collections::HashSet;

use ash::{ext, vk};
use naga::back::spv::{self, Capability};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use wgpu::Features;
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan as raw;

use super::adapter::{is_robust, offered, version};
use crate::error::{Error, Result, Status};
use crate::shader::front::spirv::codes::{HEADER_WORDS, op};
use crate::shader::rewrite::{Floats, Rewritten};

// Numbers from the SPIR-V specification and its GLSL.std.450 instruction set.
const OP_TYPES: std::ops::RangeInclusive<u32> = 19..=39;
/// FNegate, FAdd, FSub, FMul, FDiv, VectorTimesScalar and MatrixTimesScalar. The sums within a dot product or a matrix
/// product have no set order, and stay free to fuse.
const OP_ARITHMETIC: [u32; 7] = [127, 129, 131, 133, 136, 142, 143];
const FMA: u32 = 50;
/// FMin, FMax and FClamp, each with its like that passes over a NaN.
const BOUNDS: [(u32, u32); 3] = [(37, 79), (40, 80), (43, 81)];
const NO_CONTRACTION: u32 = 42;
const DENORM_PRESERVE: Mode = Mode { number: 4459, capability: Capability::DenormPreserve };
const SIGNED_ZERO_INF_NAN_PRESERVE: Mode = Mode { number: 4461, capability: Capability::SignedZeroInfNanPreserve };

/// An execution mode for floats.
#[derive(Clone, Copy)]
struct Mode {
    number: u32,
    capability: Capability,
}

/// What a device lets its SPIR-V hold.
pub(crate) struct Spirv {
    options: spv::Options<'static>,
    /// Each with the width in bits that the device has it for.
    modes: Vec<(Mode, u32)>,
}

impl Spirv {
    /// For a device that wgpu opened with `features`. `None` unless it has Vulkan 1.2.
    pub fn of(adapter: &wgpu::Adapter, features: Features) -> Option<Self> {
        let has_cube_arrays =
            adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::CUBE_ARRAY_TEXTURES);
        // SAFETY: the adapter is only queried.
        let adapter =
            unsafe { adapter.as_hal::<Vulkan>() }.filter(|adapter| version(adapter) >= vk::API_VERSION_1_2)?;
        Some(Self { options: options(&adapter, features, has_cube_arrays), modes: modes(&adapter) })
    }

    /// The rewrite must have clamped the indices that need it, and zeroed workgroup memory unless `zeroes`.
    pub fn write(&self, kernel: &Rewritten, zeroes: bool) -> Result<Vec<u32>> {
        let mut options = self.options.clone();
        if !zeroes || kernel.is_trusted {
            options.zero_initialize_workgroup_memory = spv::ZeroInitializeWorkgroupMemoryMode::None;
        }
        let code = spv::write_vec(&kernel.module, &kernel.info, &options, None)
            .map_err(|cause| Error::from_causes(Status::Unsupported, &cause))?;
        let code = without_layout_of_bools(code);
        let code = if kernel.has_tiles { super::matrices::with_visibility(&code) } else { code };
        Ok(if matches!(kernel.floats, Floats::Decorated { .. }) { decorated(code, &self.modes) } else { code })
    }
}

fn modes(adapter: &raw::Adapter) -> Vec<(Mode, u32)> {
    let mut has = vk::PhysicalDeviceFloatControlsProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut has);
    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the device has Vulkan 1.2.
    unsafe { instance.get_physical_device_properties2(adapter.raw_physical_device(), &mut properties) };
    let is_independent = has.denorm_behavior_independence == vk::ShaderFloatControlsIndependence::ALL;
    log::debug!("{has:?}");
    let denormals =
        [has.shader_denorm_preserve_float16, has.shader_denorm_preserve_float32, has.shader_denorm_preserve_float64];
    let specials = [
        has.shader_signed_zero_inf_nan_preserve_float16,
        has.shader_signed_zero_inf_nan_preserve_float32,
        has.shader_signed_zero_inf_nan_preserve_float64,
    ];
    let widths = |mode, flags: [vk::Bool32; 3]| {
        [16, 32, 64].into_iter().zip(flags).filter(|&(_, flag)| flag == vk::TRUE).map(move |(bits, _)| (mode, bits))
    };
    let denormals = widths(DENORM_PRESERVE, denormals).filter(|_| is_independent);
    denormals.chain(widths(SIGNED_ZERO_INF_NAN_PRESERVE, specials)).collect()
}

/// naga lays out every array and struct, and gives a bool one byte. NVIDIA's driver follows that in workgroup memory,
/// though its bools take four. A type that holds bools is in no binding, so the driver may lay it out itself.
fn without_layout_of_bools(code: Vec<u32>) -> Vec<u32> {
    let (mut holders, mut parts, mut at) = (HashSet::new(), Vec::new(), HEADER_WORDS);
    while at < code.len() {
        let words = &code[at..at + (code[at] >> 16) as usize];
        let holds_bools = match words[0] & 0xffff {
            op::TYPE_BOOL => true,
            op::TYPE_VECTOR | op::TYPE_ARRAY => holders.contains(&words[2]),
            op::TYPE_STRUCT => words[2..].iter().any(|member| holders.contains(member)),
            _ => false,
        };
        holders.extend(holds_bools.then(|| words[1]));
        parts.push(words);
        at += words.len();
    }
    parts.retain(|words| {
        !(matches!(words[0] & 0xffff, op::DECORATE | op::MEMBER_DECORATE) && holders.contains(&words[1]))
    });
    parts.insert(0, &code[..HEADER_WORDS]);
    parts.concat()
}

fn decorated(mut code: Vec<u32>, modes: &[(Mode, u32)]) -> Vec<u32> {
    let (mut decorations, mut widths) = (Vec::new(), Vec::new());
    let (mut entry_point, mut modes_at, mut types_at) = (0, 0, None);
    let mut at = HEADER_WORDS;
    while at < code.len() {
        let (length, opcode) = ((code[at] >> 16) as usize, code[at] & 0xffff);
        let words = &mut code[at..at + length];
        if OP_TYPES.contains(&opcode) {
            types_at.get_or_insert(at);
        }
        if OP_ARITHMETIC.contains(&opcode) || (opcode == op::EXT_INST && words[4] == FMA) {
            decorations.extend([3 << 16 | op::DECORATE, words[2], NO_CONTRACTION]);
        }
        match opcode {
            op::ENTRY_POINT => (entry_point, modes_at) = (words[2], at + length),
            op::TYPE_FLOAT => widths.push(words[2]),
            op::F_ORD_NOT_EQUAL => words[0] += op::F_UNORD_NOT_EQUAL - op::F_ORD_NOT_EQUAL,
            // The rewrite has replaced `debugPrintf`, so GLSL.std.450 is the only instruction set.
            op::EXT_INST => words[4] = BOUNDS.iter().find(|pair| pair.0 == words[4]).map_or(words[4], |pair| pair.1),
            _ => {}
        }
        at += length;
    }
    let modes = || modes.iter().filter(|(_, bits)| widths.contains(bits));
    let types_at = types_at.expect("a module declares types");
    code.splice(types_at..types_at, decorations);
    let settings = modes().flat_map(|&(mode, bits)| [4 << 16 | op::EXECUTION_MODE, entry_point, mode.number, bits]);
    code.splice(modes_at..modes_at, settings);
    let capabilities = modes().flat_map(|(mode, _)| [2 << 16 | op::CAPABILITY, mode.capability as u32]);
    code.splice(HEADER_WORDS..HEADER_WORDS, capabilities);
    code
}

fn options(adapter: &raw::Adapter, features: Features, has_cube_arrays: bool) -> spv::Options<'static> {
    use Capability as C;
    // Vulkan 1.3 requires both features, and wgpu turns them on.
    let is_recent = version(adapter) >= vk::API_VERSION_1_3;
    let groups: [(bool, &[Capability]); 11] = [
        (true, &[C::Shader, C::Matrix, C::Sampled1D, C::Image1D, C::ImageQuery, C::StorageImageExtendedFormats]),
        (has_cube_arrays, &[C::SampledCubeArray]),
        (is_recent, &[C::DotProduct, C::DotProductInputAll, C::DotProductInput4x8BitPacked]),
        (features.contains(Features::SHADER_F16), &[C::Float16]),
        (features.contains(Features::SHADER_F64), &[C::Float64]),
        (features.contains(Features::SHADER_I16), &[C::Int16]),
        (features.contains(Features::SHADER_INT64), &[C::Int64]),
        (
            features.intersects(Features::SHADER_INT64_ATOMIC_ALL_OPS | Features::SHADER_INT64_ATOMIC_MIN_MAX),
            &[C::Int64Atomics],
        ),
        (
            features.contains(Features::EXPERIMENTAL_COOPERATIVE_MATRIX),
            &[C::CooperativeMatrixKHR, C::VulkanMemoryModel],
        ),
        (features.contains(Features::SHADER_FLOAT32_ATOMIC), &[C::AtomicFloat32AddEXT]),
        (
            features.contains(Features::SUBGROUP),
            &[
                C::GroupNonUniform,
                C::GroupNonUniformVote,
                C::GroupNonUniformArithmetic,
                C::GroupNonUniformBallot,
                C::GroupNonUniformShuffle,
                C::GroupNonUniformShuffleRelative,
                C::GroupNonUniformQuad,
            ],
        ),
    ];
    let unless = |is_robust| if is_robust { BoundsCheckPolicy::Unchecked } else { BoundsCheckPolicy::Restrict };
    spv::Options {
        lang_version: if is_recent { (1, 6) } else { (1, 5) },
        flags: spv::WriterFlags::empty(),
        capabilities: Some(groups.into_iter().filter(|(has, _)| *has).flat_map(|(_, group)| group).copied().collect()),
        bounds_check_policies: BoundsCheckPolicies {
            // The rewrite has clamped the indices that need it.
            index: BoundsCheckPolicy::Unchecked,
            buffer: unless(is_robust(adapter)),
            image_load: unless(has_robust_images(adapter)),
            ..BoundsCheckPolicies::default()
        },
        zero_initialize_workgroup_memory: if is_recent {
            spv::ZeroInitializeWorkgroupMemoryMode::Native
        } else {
            spv::ZeroInitializeWorkgroupMemoryMode::Polyfill
        },
        force_loop_bounding: false,
        use_storage_input_output_16: false,
        ..spv::Options::default()
    }
}

/// Whether a load outside an image gives zero. wgpu turns that on wherever the driver has either extension's feature.
fn has_robust_images(adapter: &raw::Adapter) -> bool {
    let has = |name| adapter.physical_device_capabilities().supports_extension(name);
    // SAFETY: the device has Vulkan 1.2, and each query is made only with its extension.
    unsafe {
        has(ext::robustness2::NAME)
            && offered::<vk::PhysicalDeviceRobustness2FeaturesEXT<'_>>(adapter).robust_image_access2 == vk::TRUE
            || has(ext::image_robustness::NAME)
                && offered::<vk::PhysicalDeviceImageRobustnessFeatures<'_>>(adapter).robust_image_access == vk::TRUE
    }
}
