//! An array in host memory, which says what the device's should hold and what kernels should see.

use emcompute::{Array, ArrayShape, Backend, Channel, Device, Format, SampleType, Status};
use half::f16;

use crate::common::{Random, assert_refused, assert_same, imitated};

pub const RGBA8: Format = Format::normalized(Channel::U8, 4);
pub const WORD: Format = Format::new(Channel::U32, 1);
pub const DEPTH: Format = Format::new(Channel::Depth16, 1);

pub fn formats() -> Vec<Format> {
    use Channel::{F16, F32, I8, I16, I32, U8, U16, U32};
    let of = |channels| {
        let plain = [F32, F16, U8, I8, U16, I16, U32, I32].map(|channel| Format::new(channel, channels));
        plain.into_iter().chain([U8, I8, U16, I16].map(|channel| Format::normalized(channel, channels)))
    };
    (1..=4).flat_map(of).chain([DEPTH]).collect()
}

/// Every shape, at sizes that drivers get wrong. Six square layers must not turn into a cube.
pub const SHAPES: [(ArrayShape, [u32; 3]); 15] = [
    (ArrayShape::Line, [65, 1, 1]),
    (ArrayShape::Image, [10, 10, 1]),
    (ArrayShape::Image, [65, 3, 1]),
    (ArrayShape::Image, [256, 2, 1]),
    (ArrayShape::Image, [1, 1, 1]),
    (ArrayShape::Volume, [3, 5, 7]),
    (ArrayShape::Volume, [10, 10, 1]),
    (ArrayShape::LayeredLine, [65, 1, 1]),
    (ArrayShape::LayeredLine, [10, 1, 6]),
    (ArrayShape::LayeredImage, [10, 10, 1]),
    (ArrayShape::LayeredImage, [10, 10, 6]),
    (ArrayShape::LayeredImage, [3, 5, 7]),
    (ArrayShape::Cube, [10, 10, 6]),
    (ArrayShape::LayeredCube, [5, 5, 6]),
    (ArrayShape::LayeredCube, [5, 5, 12]),
];

pub fn is_gl(device: &Device) -> bool {
    device.info().backend == Backend::OpenGl
}

pub fn is_cube(shape: ArrayShape) -> bool {
    matches!(shape, ArrayShape::Cube | ArrayShape::LayeredCube)
}

/// A phone lacks the normalized 16-bit formats, and must then refuse them.
pub fn has_format(device: &Device, format: Format) -> bool {
    let is_wide = format.normalized && matches!(format.channel, Channel::U16 | Channel::I16);
    let is_lacking = is_wide && imitated().is_some_and(|name| name == "phone");
    if is_lacking {
        let made = Array::new(device, ArrayShape::Image, [1; 3], format);
        assert_refused(made, Status::Unsupported, &["no arrays of", "normalized"]);
    }
    !is_lacking
}

/// This and [`can_copy_out`] are the limits that docs/arrays.md states.
pub fn exists(device: &Device, shape: ArrayShape, format: Format) -> bool {
    if !has_format(device, format) {
        false
    } else if is_gl(device) {
        format != DEPTH && shape != ArrayShape::Line
    } else {
        format != DEPTH || !matches!(shape, ArrayShape::Line | ArrayShape::Volume)
    }
}

pub fn shapes(device: &Device) -> impl Iterator<Item = (ArrayShape, [u32; 3])> {
    SHAPES.into_iter().filter(|&(shape, _)| exists(device, shape, RGBA8))
}

/// Whether a kernel may sample an array of this shape.
pub fn can_sample(device: &Device, shape: ArrayShape) -> bool {
    !(is_cube(shape) && device.info().name.contains("SwiftShader"))
}

pub fn can_copy_out(device: &Device, shape: ArrayShape, format: Format) -> bool {
    let is_signed_normalized = format.normalized && matches!(format.channel, Channel::I8 | Channel::I16);
    !is_gl(device) || !(is_cube(shape) || is_signed_normalized)
}

/// What follows `texture_` in the name of the shape's type.
pub fn dimension(shape: ArrayShape) -> &'static str {
    ["2d", "1d", "3d", "2d_array", "2d_array", "cube", "cube_array"][shape as usize]
}

pub fn scalar(format: Format) -> &'static str {
    match format.sample_type() {
        SampleType::I32 => "i32",
        SampleType::U32 => "u32",
        SampleType::F32 | SampleType::Depth => "f32",
    }
}

/// The number in a word that a kernel read from an array of this format.
pub fn number(format: Format, word: u32) -> f64 {
    match scalar(format) {
        "i32" => word.cast_signed().into(),
        "u32" => word.into(),
        _ => f32::from_bits(word).into(),
    }
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: impl std::fmt::Display) {
    let settled: Vec<f64> =
        found.iter().zip(expected).map(|(&a, &b)| if (a - b).abs() <= tolerance { b } else { a }).collect();
    assert_same(&settled, expected, what);
}

pub fn contents(array: &Array) -> Vec<u8> {
    let mut bytes = vec![0xEE; array.element_count() as usize * array.format().size() as usize];
    array.read(&mut bytes, 0).unwrap();
    bytes
}

#[derive(Clone)]
pub struct Model {
    pub shape: ArrayShape,
    pub extent: [u32; 3],
    pub format: Format,
    pub bytes: Vec<u8>,
}

impl Model {
    /// Floats lie between -1 and 1, and signed normalized integers avoid the second code for -1.
    pub fn random(shape: ArrayShape, extent: [u32; 3], format: Format, random: &mut Random) -> Self {
        let size = (format.size() / format.channels) as usize;
        let mut channel = || {
            let (word, lowest) = (random.word() >> (32 - 8 * size), 1 << (8 * size - 1));
            let fraction = word as f32 / lowest as f32 - 1.0;
            match format.channel {
                Channel::F32 => fraction.to_bits(),
                Channel::F16 => f16::from_f32(fraction).to_bits().into(),
                _ => word + u32::from(format.normalized && word == lowest),
            }
        };
        let count = extent.iter().product::<u32>() * format.channels;
        let bytes = (0..count).flat_map(|_| channel().to_le_bytes().into_iter().take(size)).collect();
        Self { shape, extent, format, bytes }
    }

    pub fn blank(&self, device: &Device) -> Array {
        Array::new(device, self.shape, self.extent, self.format).unwrap()
    }

    pub fn upload(&self, device: &Device) -> Array {
        let array = self.blank(device);
        array.write(&self.bytes, 0).unwrap();
        array
    }

    /// The bytes of each row of a region, in order.
    pub fn rows(&self, [x, y, z]: [u32; 3], [width, height, depth]: [u32; 3]) -> Vec<std::ops::Range<usize>> {
        let size = self.format.size() as usize;
        let row = |y: u32, z: u32| {
            let start = ((z * self.extent[1] + y) * self.extent[0] + x) as usize * size;
            start..start + width as usize * size
        };
        (z..z + depth).flat_map(|z| (y..y + height).map(move |y| row(y, z))).collect()
    }

    /// An element as a kernel sees it.
    pub fn texel(&self, at: [u32; 3]) -> [f64; 4] {
        let Format { channel, channels, normalized } = self.format;
        let element = &self.bytes[self.rows(at, [1; 3]).remove(0)];
        let mut texel = [0.0, 0.0, 0.0, 1.0];
        for (value, bytes) in texel.iter_mut().zip(element.chunks(element.len() / channels as usize)) {
            let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
            let (plain, most): (f64, f64) = match channel {
                Channel::F32 => (f32::from_bits(word).into(), 1.0),
                Channel::F16 => (f16::from_bits(word as u16).into(), 1.0),
                Channel::U8 => (word.into(), 255.0),
                Channel::I8 => ((word as i8).into(), 127.0),
                Channel::U16 | Channel::Depth16 => (word.into(), 65535.0),
                Channel::I16 => ((word as i16).into(), 32767.0),
                Channel::U32 => (word.into(), 1.0),
                Channel::I32 => (word.cast_signed().into(), 1.0),
            };
            *value = if normalized || channel == Channel::Depth16 { plain / most } else { plain };
        }
        texel
    }

    pub fn texels(&self) -> Vec<f64> {
        let [width, height, depth] = self.extent;
        (0..width * height * depth)
            .flat_map(|i| self.texel([i % width, i / width % height, i / width / height]))
            .collect()
    }
}

impl std::fmt::Display for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {:?} of {}", self.shape, self.extent, self.format)
    }
}
