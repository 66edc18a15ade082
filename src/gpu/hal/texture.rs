//! The driver's side of an array, and what each backend can do with one.

use std::sync::Arc;

use wgpu::{TextureFormatFeatureFlags as Ability, TextureUsages, TextureViewDimension};

use super::context::{Charge, Context};
use super::gl_thread::Confined;
use crate::Limits;
use crate::error::{Result, ensure, error};
use crate::gpu::stream::failure::Validity;
use crate::host::unique_id;
use crate::plan::request::ArrayFacts;
use crate::shader::texture::{ArrayShape, Channel, Format};

/// OpenGL fails to make a larger texture without saying so, and software drivers address one with 32 bits.
const WEAK_DRIVER_BYTES: u64 = 1 << 30;

/// A box of elements. Layers and faces count along z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub origin: [u32; 3],
    pub extent: [u32; 3],
}

pub(crate) struct Texture {
    /// What kernels see, so with the widened format.
    pub facts: ArrayFacts,
    pub format: Format,
    pub extent: [u32; 3],
    pub validity: Arc<Validity>,
    objects: Confined<Objects>,
    is_gl: bool,
    _charge: Charge,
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

pub(crate) fn view_dimension(shape: ArrayShape) -> TextureViewDimension {
    match shape {
        ArrayShape::Line => TextureViewDimension::D1,
        ArrayShape::Image => TextureViewDimension::D2,
        ArrayShape::Volume => TextureViewDimension::D3,
        ArrayShape::LayeredLine | ArrayShape::LayeredImage => TextureViewDimension::D2Array,
        ArrayShape::Cube => TextureViewDimension::Cube,
        ArrayShape::LayeredCube => TextureViewDimension::CubeArray,
    }
}

pub(crate) fn wgpu_format(format: Format) -> Result<wgpu::TextureFormat> {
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

/// The extent with the axes that the shape lacks filled in.
fn checked_extent(shape: ArrayShape, given: [u32; 3], limits: &Limits) -> Result<[u32; 3]> {
    let (flat, layers) = (limits.array_extent_2d, limits.array_layers);
    let (most, fixed) = match shape {
        ArrayShape::Line => ([limits.array_extent_1d, 1, 1], [None, Some(1), Some(1)]),
        ArrayShape::Image => ([flat, flat, 1], [None, None, Some(1)]),
        ArrayShape::Volume => ([limits.array_extent_3d; 3], [None; 3]),
        ArrayShape::LayeredLine => ([flat, 1, layers], [None, Some(1), None]),
        ArrayShape::LayeredImage | ArrayShape::LayeredCube => ([flat, flat, layers], [None; 3]),
        ArrayShape::Cube => ([flat, flat, 6], [None, None, Some(6)]),
    };
    let mut extent = given;
    for (axis, name) in ["width", "height", "depth"].into_iter().enumerate() {
        let (size, most) = (given[axis], most[axis]);
        if let Some(fixed) = fixed[axis] {
            ensure!(
                size == 0 || size == fixed,
                InvalidArgument,
                "the {name} of a {shape} array is {fixed}, not {size}"
            );
            extent[axis] = fixed;
        }
        ensure!(extent[axis] > 0, InvalidArgument, "the {name} of a {shape} array cannot be zero");
        ensure!(size <= most, Unsupported, "the {name} of this {shape} array is {size}; the device allows {most}");
    }
    let [width, height, depth] = extent;
    ensure!(
        !shape.is_cube() || width == height,
        InvalidArgument,
        "the faces of a cube must be square, not {width} by {height}"
    );
    ensure!(
        !shape.is_cube() || depth % 6 == 0,
        InvalidArgument,
        "the depth of a layered cube counts faces, so it must be a multiple of 6, not {depth}"
    );
    Ok(extent)
}

/// Refuses what the backend lacks, or would silently get wrong.
fn check_support(context: &Context, shape: ArrayShape, [width, height, depth]: [u32; 3], format: Format) -> Result<()> {
    let is_gl = context.adapter.backend == wgpu::Backend::Gl;
    if format.channel == Channel::Depth16 {
        let is_flat = !matches!(shape, ArrayShape::Line | ArrayShape::Volume);
        ensure!(is_flat, InvalidArgument, "a depth array cannot be {shape}");
        ensure!(!is_gl, Unsupported, "OpenGL cannot copy to or from a depth array; use Vulkan");
    }
    // wgpu makes a 2D texture, and the shader reads the empty 1D target.
    ensure!(
        !is_gl || shape != ArrayShape::Line,
        Unsupported,
        "OpenGL cannot bind a 1D array; use a 2D array of height 1, or Vulkan"
    );
    let has_layered_cubes = context.capabilities.contains(naga::valid::Capabilities::CUBE_ARRAY_TEXTURES);
    ensure!(
        shape != ArrayShape::LayeredCube || has_layered_cubes,
        Unsupported,
        "this device has no layered cube arrays"
    );
    // Mesa pads to blocks of 4 by 4 elements, and rows to cache lines.
    let [width, height] = [width, height].map(|size| u64::from(size).next_multiple_of(4));
    let bytes = (width * u64::from(format.widened().size())).next_multiple_of(64) * height * u64::from(depth);
    ensure!(
        !(is_gl || context.info.software) || bytes <= WEAK_DRIVER_BYTES,
        Unsupported,
        "this array takes {bytes} bytes; OpenGL and software devices allow {WEAK_DRIVER_BYTES}"
    );
    Ok(())
}

impl Texture {
    /// wgpu zeroes it before its first use.
    pub fn new(context: &Arc<Context>, shape: ArrayShape, extent: [u32; 3], format: Format) -> Result<Arc<Self>> {
        let raw_format = wgpu_format(format)?;
        let extent @ [width, height, depth] = checked_extent(shape, extent, &context.info.limits)?;
        let is_gl = context.adapter.backend == wgpu::Backend::Gl;
        let abilities = context
            .format_abilities(raw_format)
            .ok_or_else(|| error!(Unsupported, "this device has no arrays of {format}"))?;
        check_support(context, shape, extent, format)?;
        let mut storage = abilities.allowed_usages & TextureUsages::STORAGE_BINDING;
        if is_gl && shape == ArrayShape::Volume {
            // wgpu would bind just the first slice.
            storage = TextureUsages::empty();
        }
        let can = |ability: Ability| !storage.is_empty() && abilities.flags.contains(ability);
        let facts = ArrayFacts {
            id: unique_id(),
            shape,
            format: format.widened(),
            can_filter: abilities.flags.contains(Ability::FILTERABLE) && format.sample_type() == crate::SampleType::F32,
            can_load: can(Ability::STORAGE_READ_ONLY),
            can_store: can(Ability::STORAGE_WRITE_ONLY),
            can_update: can(Ability::STORAGE_READ_WRITE),
            // An OpenGL texture has one target for life.
            shows_faces_as_layers: !is_gl,
        };
        let charge =
            context.charge(extent.into_iter().map(u64::from).product::<u64>() * u64::from(facts.format.size()))?;
        let dimension = view_dimension(shape);
        let objects = context.with_wgpu(|device, _| {
            let texture = device.create_texture(&wgpu::TextureDescriptor {
                label: None,
                size: wgpu::Extent3d { width, height, depth_or_array_layers: depth },
                mip_level_count: 1,
                sample_count: 1,
                dimension: dimension.compatible_texture_dimension(),
                format: raw_format,
                usage: TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST | storage,
                view_formats: &[],
                texture_binding_view_dimension: is_gl.then_some(dimension),
            });
            let view = |dimension| {
                texture.create_view(&wgpu::TextureViewDescriptor { dimension: Some(dimension), ..Default::default() })
            };
            let faces_as_layers =
                (shape.is_cube() && facts.shows_faces_as_layers).then(|| view(TextureViewDimension::D2Array));
            Ok(context.confined(Objects { view: view(dimension), faces_as_layers, texture }))
        })?;
        Ok(Arc::new(Self { facts, format, extent, validity: Arc::default(), objects, is_gl, _charge: charge }))
    }

    pub fn wgpu(&self) -> &wgpu::Texture {
        &self.objects.texture
    }

    pub fn view(&self, declared: ArrayShape) -> &wgpu::TextureView {
        self.objects.faces_as_layers.as_ref().filter(|_| !declared.is_cube()).unwrap_or(&self.objects.view)
    }

    /// wgpu's OpenGL backend reads through a colour attachment, and silently skips or clamps these.
    pub fn check_readable(&self) -> Result<()> {
        let (shape, format) = (self.facts.shape, self.format);
        let is_signed_normalized = format.normalized && matches!(format.channel, Channel::I8 | Channel::I16);
        ensure!(
            !self.is_gl || !(shape.is_cube() || is_signed_normalized),
            Unsupported,
            "OpenGL cannot copy out of cube or signed normalized arrays, and this one is {shape} with {format}; \
             use Vulkan"
        );
        Ok(())
    }

    /// OpenGL needs a barrier for each way of using what a kernel stored. wgpu issues one for the
    /// next use alone, and the wrong one for a copy out, so this pretends to each use in turn.
    pub fn publish_stores(&self, encoder: &mut wgpu::CommandEncoder) {
        use wgpu::TextureUses as Use;
        for next in [Use::RESOURCE, Use::STORAGE_READ_ONLY, Use::COPY_DST, Use::COLOR_TARGET] {
            for state in [Use::STORAGE_WRITE_ONLY, next] {
                let transition = wgpu::TextureTransition { texture: self.wgpu(), selector: None, state };
                encoder.transition_resources(std::iter::empty(), std::iter::once(transition));
            }
        }
    }

    /// The smallest block round `block` that the driver can copy.
    pub fn copyable_block(&self, block: Block, is_read: bool) -> Block {
        let Block { origin: [x, y, z], extent: [width, height, depth] } = block;
        if self.facts.format.channel == Channel::Depth16 {
            Block { origin: [0, 0, z], extent: [self.extent[0], self.extent[1], depth] }
        } else if self.is_gl && is_read && self.facts.shape == ArrayShape::Volume {
            // wgpu reads the wrong slices unless it starts at the first.
            Block { origin: [x, y, 0], extent: [width, height, z + depth] }
        } else {
            block
        }
    }
}
