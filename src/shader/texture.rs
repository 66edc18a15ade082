//! The shapes and formats of arrays, and what a kernel declares of its textures.

use std::fmt;

use naga::{ImageClass, ImageDimension, ScalarKind, StorageAccess, StorageFormat};

/// How an array's elements are arranged.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArrayShape {
    /// Width by height. Binds as `texture_2d`.
    Image = 0,
    /// Width alone. Binds as `texture_1d`.
    Line = 1,
    /// Width by height by depth. Binds as `texture_3d`.
    Volume = 2,
    /// `depth` layers of a width. Binds as a `texture_2d_array` of height 1.
    LayeredLine = 3,
    /// `depth` layers of width by height. Binds as `texture_2d_array`.
    LayeredImage = 4,
    /// Six square faces, in the order +x, -x, +y, -y, +z, -z. Binds as `texture_cube`.
    Cube = 5,
    /// `depth / 6` cubes. Binds as `texture_cube_array`.
    LayeredCube = 6,
}

/// The type of each channel of an array's elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants carry the usual names of the types")]
pub enum Channel {
    F32 = 0,
    F16 = 1,
    U8 = 2,
    I8 = 3,
    U16 = 4,
    I16 = 5,
    U32 = 6,
    I32 = 7,
    /// 16 bits that stand for 0 to 1, for `texture_depth_*` and comparison samplers.
    Depth16 = 8,
}

/// What a kernel gets when it reads a texture.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants carry WGSL's own names")]
pub enum SampleType {
    F32 = 0,
    I32 = 1,
    U32 = 2,
    Depth = 3,
}

/// The layout of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The type of each channel.
    pub channel: Channel,
    /// 1 to 4. Kernels see three as four, with a fourth that starts as 1.
    pub channels: u32,
    /// Kernels see 8- or 16-bit integers as floats from 0 to 1, or -1 to 1 if they are signed.
    pub normalized: bool,
}

/// A texture that a kernel declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextureDeclaration {
    /// The shape of array that it takes.
    pub shape: ArrayShape,
    /// What reading it gives.
    pub sample_type: SampleType,
    /// The format of a storage texture.
    pub storage_format: Option<Format>,
    /// False only for a `write` storage texture.
    pub readable: bool,
}

/// The formats of one, two and four channels, for each type and whether it is normalised.
const STORAGE_FORMATS: [(Channel, bool, [StorageFormat; 3]); 12] = {
    use StorageFormat as F;
    [
        (Channel::F32, false, [F::R32Float, F::Rg32Float, F::Rgba32Float]),
        (Channel::F16, false, [F::R16Float, F::Rg16Float, F::Rgba16Float]),
        (Channel::U8, false, [F::R8Uint, F::Rg8Uint, F::Rgba8Uint]),
        (Channel::U8, true, [F::R8Unorm, F::Rg8Unorm, F::Rgba8Unorm]),
        (Channel::I8, false, [F::R8Sint, F::Rg8Sint, F::Rgba8Sint]),
        (Channel::I8, true, [F::R8Snorm, F::Rg8Snorm, F::Rgba8Snorm]),
        (Channel::U16, false, [F::R16Uint, F::Rg16Uint, F::Rgba16Uint]),
        (Channel::U16, true, [F::R16Unorm, F::Rg16Unorm, F::Rgba16Unorm]),
        (Channel::I16, false, [F::R16Sint, F::Rg16Sint, F::Rgba16Sint]),
        (Channel::I16, true, [F::R16Snorm, F::Rg16Snorm, F::Rgba16Snorm]),
        (Channel::U32, false, [F::R32Uint, F::Rg32Uint, F::Rgba32Uint]),
        (Channel::I32, false, [F::R32Sint, F::Rg32Sint, F::Rgba32Sint]),
    ]
};

fn formats() -> impl Iterator<Item = (Format, StorageFormat)> {
    STORAGE_FORMATS.into_iter().flat_map(|(channel, normalized, by_count)| {
        [1, 2, 4]
            .into_iter()
            .zip(by_count)
            .map(move |(channels, naga)| (Format { channel, channels, normalized }, naga))
    })
}

impl ArrayShape {
    pub(crate) const ALL: [Self; 7] =
        [Self::Image, Self::Line, Self::Volume, Self::LayeredLine, Self::LayeredImage, Self::Cube, Self::LayeredCube];

    pub(crate) fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::LayeredCube)
    }
}

impl fmt::Display for ArrayShape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(["2D", "1D", "3D", "layered 1D", "layered 2D", "cube", "layered cube"][*self as usize])
    }
}

impl Channel {
    pub(crate) const ALL: [Self; 9] =
        [Self::F32, Self::F16, Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::Depth16];
}

impl Format {
    /// Channels that kernels see as they are.
    pub const fn new(channel: Channel, channels: u32) -> Self {
        Self { channel, channels, normalized: false }
    }

    /// Integer channels that kernels see as floats.
    pub const fn normalized(channel: Channel, channels: u32) -> Self {
        Self { channel, channels, normalized: true }
    }

    /// The size of one element in bytes.
    pub fn size(self) -> u32 {
        self.channels.saturating_mul(match self.channel {
            Channel::U8 | Channel::I8 => 1,
            Channel::F16 | Channel::U16 | Channel::I16 | Channel::Depth16 => 2,
            Channel::F32 | Channel::U32 | Channel::I32 => 4,
        })
    }

    /// What a kernel gets when it reads it.
    pub fn sample_type(self) -> SampleType {
        match self.channel {
            Channel::Depth16 => SampleType::Depth,
            Channel::F32 | Channel::F16 => SampleType::F32,
            _ if self.normalized => SampleType::F32,
            Channel::U8 | Channel::U16 | Channel::U32 => SampleType::U32,
            Channel::I8 | Channel::I16 | Channel::I32 => SampleType::I32,
        }
    }

    /// How the device holds it, as none has three channels.
    pub(crate) fn widened(self) -> Self {
        Self { channels: if self.channels == 3 { 4 } else { self.channels }, ..self }
    }

    /// An element as the device holds it. Missing bytes are zero, and an added channel is 1.
    pub(crate) fn widen(self, element: &[u8]) -> Vec<u8> {
        let one: u32 = match (self.channel, self.normalized) {
            (Channel::F32, _) => 1.0_f32.to_bits(),
            (Channel::F16, _) => half::f16::ONE.to_bits().into(),
            (_, false) => 1,
            (Channel::I8, _) => 0x7F,
            (Channel::I16, _) => 0x7FFF,
            _ => u32::MAX,
        };
        let mut bytes = element.to_vec();
        bytes.resize(self.size() as usize, 0);
        bytes.extend(one.to_le_bytes().into_iter().take((self.widened().size() - self.size()) as usize));
        bytes
    }

    /// `None` for depth, and for a combination that does not exist.
    pub(crate) fn to_naga(self) -> Option<StorageFormat> {
        formats().find(|(format, _)| *format == self).map(|(_, naga)| naga)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (channel, normalized) =
            (format!("{:?}", self.channel).to_lowercase(), if self.normalized { "normalized " } else { "" });
        write!(formatter, "{} x {normalized}{channel}", self.channels)
    }
}

impl TextureDeclaration {
    /// Also gives whether it is writable. `None` for a kind of texture that no array can be.
    pub(super) fn of(dimension: ImageDimension, is_layered: bool, class: ImageClass) -> Option<(Self, bool)> {
        let shape = match (dimension, is_layered) {
            (ImageDimension::D1, false) => ArrayShape::Line,
            (ImageDimension::D2, false) => ArrayShape::Image,
            (ImageDimension::D2, true) => ArrayShape::LayeredImage,
            (ImageDimension::D3, false) => ArrayShape::Volume,
            (ImageDimension::Cube, false) => ArrayShape::Cube,
            (ImageDimension::Cube, true) => ArrayShape::LayeredCube,
            (ImageDimension::D1 | ImageDimension::D3, true) => return None,
        };
        let sampled = |sample_type| Some((Self { shape, sample_type, storage_format: None, readable: true }, false));
        match class {
            ImageClass::Sampled { kind: ScalarKind::Float, multi: false } => sampled(SampleType::F32),
            ImageClass::Sampled { kind: ScalarKind::Sint, multi: false } => sampled(SampleType::I32),
            ImageClass::Sampled { kind: ScalarKind::Uint, multi: false } => sampled(SampleType::U32),
            ImageClass::Depth { multi: false } => sampled(SampleType::Depth),
            ImageClass::Storage { format, access } => {
                let (format, _) = formats().find(|(_, naga)| *naga == format)?;
                let readable = access.contains(StorageAccess::LOAD);
                Some((
                    Self { shape, sample_type: format.sample_type(), storage_format: Some(format), readable },
                    access.contains(StorageAccess::STORE),
                ))
            }
            _ => None,
        }
    }
}
