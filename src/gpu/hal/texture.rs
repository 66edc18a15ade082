//! The driver's side of an array, and what each backend can do with one.

use std::sync::Arc;

use wgpu::{TextureFormatFeatureFlags as Ability, TextureUsages, TextureViewDimension};

use super::context::{Charge, Context};
use super::driver_object::DriverObject;
use crate::error::{Result, ensure, error};
use crate::host::unique_id;
use crate::plan::array_copies::{TexelBox, checked_extent};
use crate::plan::request::ArrayFacts;
use crate::shader::texture::{ArrayShape, Channel, Format, SampleType};

pub(crate) struct Texture {
    /// What kernels see, so with the widened format.
    pub facts: ArrayFacts,
    pub format: Format,
    pub extent: [u32; 3],
    objects: DriverObject<Objects>,
    charge: Charge,
}

struct Objects {
    texture: wgpu::Texture,
    view: wgpu::TextureView,
    faces_as_layers: Option<wgpu::TextureView>,
}

impl Drop for Objects {
    /// Frees the memory at once, though a cached bind group may still name the texture.
    fn drop(&mut self) {
        self.texture.destroy();
    }
}

pub(super) fn view_dimension(shape: ArrayShape) -> TextureViewDimension {
    match shape {
        ArrayShape::Line => TextureViewDimension::D1,
        ArrayShape::Image => TextureViewDimension::D2,
        ArrayShape::Volume => TextureViewDimension::D3,
        ArrayShape::LayeredLine | ArrayShape::LayeredImage => TextureViewDimension::D2Array,
        ArrayShape::Cube => TextureViewDimension::Cube,
        ArrayShape::LayeredCube => TextureViewDimension::CubeArray,
    }
}

pub(super) fn wgpu_format(format: Format) -> Result<wgpu::TextureFormat> {
    let Format { channel, channels, normalized } = format;
    ensure!(matches!(channels, 1..=4), InvalidArgument, "an array has 1 to 4 channels, not {channels}");
    if channel == Channel::Depth16 {
        ensure!(
            channels == 1 && !normalized,
            InvalidArgument,
            "a depth array has one channel and is not marked normalized, but this is {format}"
        );
        return Ok(wgpu::TextureFormat::Depth16Unorm);
    }
    let known = format
        .widened()
        .to_naga()
        .ok_or_else(|| error!(InvalidArgument, "only 8- and 16-bit integers can be normalized, not {format}"))?;
    Ok(wgpu_naga_bridge::map_storage_format_from_naga(known))
}

/// Refuses what the backend lacks, or would silently get wrong.
fn check_support(context: &Context, shape: ArrayShape, [width, height, depth]: [u32; 3], format: Format) -> Result<()> {
    let workarounds = &context.workarounds;
    if format.channel == Channel::Depth16 {
        let is_flat = !matches!(shape, ArrayShape::Line | ArrayShape::Volume);
        ensure!(is_flat, InvalidArgument, "a depth array cannot be {shape}");
        let can_copy = !workarounds.lacks_depth_copies;
        ensure!(can_copy, Unsupported, "OpenGL cannot copy to or from a depth array; use Vulkan");
    }
    ensure!(
        !workarounds.lacks_1d_textures || shape != ArrayShape::Line,
        Unsupported,
        "OpenGL cannot bind a 1D array; use a 2D array of height 1, or Vulkan"
    );
    let has_layered_cubes = context.capabilities.language.contains(naga::valid::Capabilities::CUBE_ARRAY_TEXTURES);
    ensure!(
        shape != ArrayShape::LayeredCube || has_layered_cubes,
        Unsupported,
        "this device has no layered cube arrays"
    );
    // Mesa pads to blocks of 4 by 4 elements, and rows to cache lines.
    let [width, height] = [width, height].map(|size| u64::from(size).next_multiple_of(4));
    let bytes = (width * u64::from(format.widened().size())).next_multiple_of(64) * height * u64::from(depth);
    let most = workarounds.max_texture_bytes;
    ensure!(bytes <= most, Unsupported, "this array takes {bytes} bytes; OpenGL and software devices allow {most}");
    Ok(())
}

impl Texture {
    /// wgpu zeroes it before its first use.
    pub fn new(context: &Arc<Context>, shape: ArrayShape, extent: [u32; 3], format: Format) -> Result<Arc<Self>> {
        let raw_format = wgpu_format(format)?;
        let extent @ [width, height, depth] = checked_extent(shape, extent, &context.info.limits)?;
        let workarounds = &context.workarounds;
        let abilities = context
            .format_abilities(raw_format)
            .ok_or_else(|| error!(Unsupported, "this device has no arrays of {format}"))?;
        check_support(context, shape, extent, format)?;
        let mut storage = abilities.allowed_usages & TextureUsages::STORAGE_BINDING;
        if workarounds.mishandles_slices && shape == ArrayShape::Volume {
            storage = TextureUsages::empty();
        }
        let can = |ability: Ability| !storage.is_empty() && abilities.flags.contains(ability);
        let facts = ArrayFacts {
            id: unique_id(),
            shape,
            format: format.widened(),
            can_filter: abilities.flags.contains(Ability::FILTERABLE) && format.sample_type() == SampleType::F32,
            can_load: can(Ability::STORAGE_READ_ONLY),
            can_store: can(Ability::STORAGE_WRITE_ONLY),
            can_update: can(Ability::STORAGE_READ_WRITE),
            shows_faces_as_layers: !workarounds.has_fixed_views,
        };
        let charge =
            context.charge(extent.into_iter().map(u64::from).product::<u64>() * u64::from(facts.format.size()))?;
        let dimension = view_dimension(shape);
        let objects = context.with_wgpu(|device, _| {
            let texture = device.create_texture(&wgpu::TextureDescriptor {
                label: Some("emcompute array"),
                size: wgpu::Extent3d { width, height, depth_or_array_layers: depth },
                mip_level_count: 1,
                sample_count: 1,
                dimension: dimension.compatible_texture_dimension(),
                format: raw_format,
                usage: TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST | storage,
                view_formats: &[],
                texture_binding_view_dimension: workarounds.has_fixed_views.then_some(dimension),
            });
            let view = |dimension| {
                texture.create_view(&wgpu::TextureViewDescriptor { dimension: Some(dimension), ..Default::default() })
            };
            let faces_as_layers =
                (shape.is_cube() && facts.shows_faces_as_layers).then(|| view(TextureViewDimension::D2Array));
            Ok(context.own(Objects { view: view(dimension), faces_as_layers, texture }))
        })?;
        Ok(Arc::new(Self { facts, format, extent, objects, charge }))
    }

    pub(super) fn wgpu(&self) -> &wgpu::Texture {
        &self.objects.texture
    }

    pub(super) fn view(&self, declared: ArrayShape) -> &wgpu::TextureView {
        self.objects.faces_as_layers.as_ref().filter(|_| !declared.is_cube()).unwrap_or(&self.objects.view)
    }

    pub fn check_readable(&self) -> Result<()> {
        let (shape, format) = (self.facts.shape, self.format);
        let is_signed_normalized = format.normalized && matches!(format.channel, Channel::I8 | Channel::I16);
        ensure!(
            !self.charge.context.workarounds.reads_through_attachment || !(shape.is_cube() || is_signed_normalized),
            Unsupported,
            "OpenGL cannot copy out of cube or signed normalized arrays, and this one is {shape} with {format}; \
             use Vulkan"
        );
        Ok(())
    }

    /// Has wgpu issue every barrier that a store may need, by pretending to each use in turn.
    pub(super) fn publish_stores(&self, encoder: &mut wgpu::CommandEncoder) {
        use wgpu::TextureUses as Use;
        for next in [Use::RESOURCE, Use::STORAGE_READ_ONLY, Use::COPY_DST, Use::COLOR_TARGET] {
            for state in [Use::STORAGE_WRITE_ONLY, next] {
                let transition = wgpu::TextureTransition { texture: self.wgpu(), selector: None, state };
                encoder.transition_resources(std::iter::empty(), std::iter::once(transition));
            }
        }
    }

    /// The smallest box round `texels` that the driver can copy.
    pub fn copyable_box(&self, texels: TexelBox, is_read: bool) -> TexelBox {
        let TexelBox { origin: [x, y, z], extent: [width, height, depth] } = texels;
        if self.facts.format.channel == Channel::Depth16 {
            TexelBox { origin: [0, 0, z], extent: [self.extent[0], self.extent[1], depth] }
        } else if self.charge.context.workarounds.mishandles_slices && is_read && self.facts.shape == ArrayShape::Volume
        {
            TexelBox { origin: [x, y, 0], extent: [width, height, z + depth] }
        } else {
            texels
        }
    }
}
