//! Checks arrays and samplers against what a kernel declares.

use super::arguments::Matched;
use super::request::{Argument, ArrayFacts, Origin, Role};
use crate::error::{Result, ensure, error};
use crate::shader::reflect::{Binding, BindingKind, Reflection};
use crate::shader::texture::{ArrayShape, SampleType, TextureDeclaration};

/// Refuses an argument of the wrong kind for its binding, and an array that does not fit.
pub(super) fn check(kernel: &Reflection, binding: &Binding, argument: &Argument<'_>) -> Result<()> {
    let declared = &kernel.types[binding.ty].name;
    let wanted = match (binding.kind, argument.origin, binding.texture) {
        (_, Origin::Array(_) | Origin::Sampler { .. }, _) if argument.role != Role::Auto => "no role",
        (_, Origin::Array(array), Some(texture)) => return check_array(binding, declared, texture, array),
        (BindingKind::Sampler, Origin::Sampler { compares: false, .. }, _)
        | (BindingKind::ComparisonSampler, Origin::Sampler { compares: true, .. }, _) => return Ok(()),
        (BindingKind::Texture | BindingKind::StorageTexture, ..) => "an array",
        (BindingKind::Sampler, ..) => "a sampler with no comparison",
        (BindingKind::ComparisonSampler, ..) => "a sampler with a comparison",
        (_, Origin::Array(_) | Origin::Sampler { .. }, _) => "host memory or a buffer",
        _ => return Ok(()),
    };
    Err(error!(InvalidArgument, "{binding} is a {declared}, so a launch must give it {wanted}"))
}

fn check_array(binding: &Binding, declared: &str, texture: TextureDeclaration, array: ArrayFacts) -> Result<()> {
    let ArrayFacts { shape, format, .. } = array;
    let binds_as_layers = shape == ArrayShape::LayeredLine || (shape.is_cube() && array.shows_faces_as_layers);
    ensure!(
        shape == texture.shape || (texture.shape == ArrayShape::LayeredImage && binds_as_layers),
        Layout,
        "{binding} is a {declared}, which takes a {} array, but this one is {shape}",
        texture.shape
    );
    if let Some(wanted) = texture.storage_format {
        ensure!(
            format == wanted,
            Layout,
            "{binding} is a {declared}, whose elements are {wanted}, but the array's are {format}"
        );
        let (is_able, verb) = match (texture.readable, binding.written) {
            (true, true) => (array.can_update, "both load and store"),
            (true, false) => (array.can_load, "load"),
            (false, _) => (array.can_store, "store"),
        };
        ensure!(
            is_able,
            Unsupported,
            "{binding} is a {declared}, but this device cannot {verb} a {shape} storage texture of {format}"
        );
    }
    // Depth can also be read as plain numbers, but not on every backend.
    let hint = match (texture.sample_type, format.sample_type()) {
        (wanted, given) if wanted == given => return Ok(()),
        (SampleType::F32, SampleType::I32 | SampleType::U32) => {
            "; an 8- or 16-bit array gives floats if it is made normalized"
        }
        (SampleType::I32 | SampleType::U32, SampleType::F32) if format.normalized => {
            "; it gives integers if it is not made normalized"
        }
        (_, SampleType::Depth) => "; declare a depth texture",
        _ => "",
    };
    Err(error!(Layout, "{binding} is a {declared}, but the array's elements are {format}{hint}"))
}

/// Refuses a linear sampler on an array that cannot be filtered. Returns the mask of the float
/// textures that are given such an array.
pub(super) fn check_filtering(all: &[Matched<'_>]) -> Result<u64> {
    let mut unfiltered = 0;
    for (position, texture) in all.iter().enumerate() {
        let Origin::Array(array @ ArrayFacts { can_filter: false, .. }) = texture.argument.origin else { continue };
        let is_linear =
            |sampler: &&Matched<'_>| sampler.argument.origin == Origin::Sampler { is_linear: true, compares: false };
        if let Some(sampler) = all.iter().filter(is_linear).find(|sampler| sampler.binding.samples >> position & 1 == 1)
        {
            let (sampler, texture, format) = (sampler.binding, texture.binding, array.format);
            return Err(error!(
                Unsupported,
                "{sampler} is linear, but this device cannot filter the {format} elements of {texture}; use a nearest sampler"
            ));
        }
        unfiltered |=
            u64::from(texture.binding.kind == BindingKind::Texture && array.format.sample_type() == SampleType::F32)
                << position;
    }
    Ok(unfiltered)
}
