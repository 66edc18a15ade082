//! Translates a kernel as wgpu does for Metal and DirectX 12, so that a failure shows on machines that have neither.
//!
//! The options are those of `load_shader` and `create_pipeline_layout` in wgpu-hal's backends.

use naga::back::{hlsl, msl};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::Capabilities;
use naga::{Expression, Function, ResourceBinding, ShaderStage};

use super::Shader;
use super::rewrite::{Descriptor, Guards, Rewritten, Variant};
use super::validation::validate;
use crate::error::{Result, error};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Language {
    Msl { version: (u8, u8) },
    Hlsl { has_dxc: bool },
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Msl { .. } => "metal",
            Self::Hlsl { has_dxc: false } => "fxc.hlsl",
            Self::Hlsl { has_dxc: true } => "dxc.hlsl",
        }
    }
}

/// How another backend's device would be given its kernels.
pub(crate) struct Translation {
    pub language: Language,
    pub capabilities: Capabilities,
    pub guards: Guards,
}

impl Translation {
    /// Whether that device has every feature that the kernel uses. It would refuse any other before translating it.
    pub fn accepts(&self, shader: &Shader) -> bool {
        // Validation asks for the feature only where a matrix's type is declared, and a load needs no declaration.
        let mut functions = shader.module.functions.iter().map(|(_, function)| function);
        let loads_matrix = |function: &Function| {
            function.expressions.iter().any(|(_, expression)| matches!(expression, Expression::CooperativeLoad { .. }))
        };
        let has_matrices = loads_matrix(&shader.module.entry_points[0].function) || functions.any(loads_matrix);
        !has_matrices && validate(&shader.module, self.capabilities | super::REWRITTEN).is_ok()
    }

    /// `own` are the kernel's guards on the device that really runs it.
    pub fn write(&self, shader: &Shader, own: Guards, variant: Variant) -> Result<(Language, String)> {
        let Guards { tiles, checked, trusted, .. } = own;
        let kernel =
            shader.rewrite(Guards { workgroup_memory: true, tiles, checked, trusted, ..self.guards }, variant)?;
        let (name, text) = match self.language {
            Language::Msl { version } => ("MSL", to_msl(&kernel, version)),
            Language::Hlsl { has_dxc } => ("HLSL", to_hlsl(&kernel, has_dxc)),
        };
        // It is not `Unsupported`, which callers take for a feature that the device lacks, and go round.
        let text =
            text.map_err(|cause| error!(Internal, "{} cannot be translated to {name}: {cause}", shader.place))?;
        Ok((self.language, text))
    }
}

type Translated = Result<String, Box<dyn std::error::Error>>;

fn bindings(kernel: &Rewritten) -> impl Iterator<Item = (ResourceBinding, Descriptor)> {
    (0..).map(|binding| ResourceBinding { group: 0, binding }).zip(kernel.descriptors.iter().copied())
}

fn entry_point(kernel: &Rewritten) -> (ShaderStage, String) {
    (ShaderStage::Compute, kernel.module.entry_points[0].name.clone())
}

fn to_msl(kernel: &Rewritten, lang_version: (u8, u8)) -> Translated {
    let (mut buffers, mut textures, mut samplers) = (0.., 0.., 0..);
    let mut resources = msl::BindingMap::default();
    for (binding, descriptor) in bindings(kernel) {
        let mut target = msl::BindTarget::default();
        match descriptor {
            Descriptor::Uniform => target.buffer = buffers.next(),
            Descriptor::Storage { writable } => (target.buffer, target.mutable) = (buffers.next(), writable),
            Descriptor::Texture { writable, .. } => (target.texture, target.mutable) = (textures.next(), writable),
            Descriptor::Sampler { .. } => target.sampler = samplers.next().map(msl::BindSamplerTarget::Resource),
        }
        resources.insert(binding, target);
    }
    let resources = msl::EntryPointResources { resources, immediates_buffer: None, sizes_buffer: buffers.next() };
    let clamp = BoundsCheckPolicy::Restrict;
    let options = msl::Options {
        lang_version,
        per_entry_point_map: [(entry_point(kernel).1, resources)].into(),
        fake_missing_bindings: false,
        bounds_check_policies: BoundsCheckPolicies {
            index: clamp,
            buffer: clamp,
            image_load: clamp,
            binding_array: BoundsCheckPolicy::Unchecked,
        },
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        ..msl::Options::default()
    };
    let pipeline = msl::PipelineOptions {
        entry_point: Some(entry_point(kernel)),
        vertex_pulling_transform: true,
        ..msl::PipelineOptions::default()
    };
    let (text, mut written) = msl::write_string(&kernel.module, &kernel.info, &options, &pipeline)?;
    written.entry_point_names.remove(0)?;
    Ok(text)
}

fn to_hlsl(kernel: &Rewritten, has_dxc: bool) -> Translated {
    let (mut constant, mut read, mut written, mut samplers) = (0.., 0.., 0.., 0..);
    let next = |registers: &mut std::ops::RangeFrom<u32>| hlsl::BindTarget {
        register: registers.next().expect("the range has no end"),
        ..hlsl::BindTarget::default()
    };
    let mut binding_map = hlsl::BindingMap::default();
    for (binding, descriptor) in bindings(kernel) {
        let registers = match descriptor {
            Descriptor::Uniform => &mut constant,
            Descriptor::Storage { writable: true } => &mut written,
            Descriptor::Texture { declared, .. } if declared.storage_format.is_some() => &mut written,
            Descriptor::Storage { .. } | Descriptor::Texture { .. } => &mut read,
            Descriptor::Sampler { .. } => &mut samplers,
        };
        binding_map.insert(binding, next(registers));
    }
    let options = hlsl::Options {
        shader_model: if has_dxc { hlsl::ShaderModel::V6_6 } else { hlsl::ShaderModel::V5_1 },
        binding_map,
        fake_missing_bindings: false,
        special_constants_binding: Some(next(&mut constant)),
        sampler_heap_target: hlsl::SamplerHeapBindTargets {
            standard_samplers: next(&mut (0..)),
            comparison_samplers: next(&mut (2048..)),
        },
        sampler_buffer_binding_map: [(hlsl::SamplerIndexBufferKey { group: 0 }, next(&mut read))].into(),
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        ..hlsl::Options::default()
    };
    let pipeline = hlsl::PipelineOptions { entry_point: Some(entry_point(kernel)), multisampled: false };
    let mut text = String::new();
    let mut written = hlsl::Writer::new(&mut text, &options, &pipeline).write(&kernel.module, &kernel.info, None)?;
    written.entry_point_names.remove(0)?;
    Ok(text)
}
