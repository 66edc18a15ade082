//! Checks the shapes of arrays and of their rows in memory, and cuts a copy into chunks.

use super::limits::{ALIGNMENT, Limits};
use crate::error::{Result, ensure};
use crate::shader::texture::{ArrayShape, Format};

/// The most that one chunk takes with its padding.
pub(crate) const CHUNK_BYTES: u64 = 16 << 20;

/// A box of an array's elements. Layers and faces count along z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TexelBox {
    pub origin: [u32; 3],
    pub extent: [u32; 3],
}

/// Consecutive rows of a copy, placed relative to its region.
pub(crate) struct RowChunk {
    pub texels: TexelBox,
    pub first_row: u64,
}

impl RowChunk {
    pub fn rows(&self) -> u64 {
        u64::from(self.texels.extent[1]) * u64::from(self.texels.extent[2])
    }
}

/// Whole layers where one fits, else parts of a layer, of at most `most_rows` rows. The first is the largest.
pub(crate) fn chunks(
    [width, height, depth]: [u32; 3],
    row_bytes: u64,
    most_rows: u64,
    working_bytes: u64,
) -> Vec<RowChunk> {
    // A chunk passes through up to three forms, and under a budget they must fit beside the arrays.
    let bytes = CHUNK_BYTES.min(working_bytes / 8);
    let rows = most_rows.min(bytes / row_bytes.next_multiple_of(ALIGNMENT)).max(1) as u32;
    let (rows, layers) = (rows.min(height), (rows / height).max(1));
    let starts =
        (0..depth).step_by(layers as usize).flat_map(|z| (0..height).step_by(rows as usize).map(move |y| (y, z)));
    let chunk = |(y, z): (u32, u32)| RowChunk {
        texels: TexelBox { origin: [0, y, z], extent: [width, rows.min(height - y), layers.min(depth - z)] },
        first_row: u64::from(z) * u64::from(height) + u64::from(y),
    };
    starts.map(chunk).collect()
}

/// The pitch of `given` bytes that hold the elements of `extent`. The gap after the last row may be there or not.
pub(crate) fn checked_pitch(
    [width, height, depth]: [u32; 3],
    format: Format,
    given: u64,
    row_pitch: u64,
) -> Result<u64> {
    let row = u64::from(width) * u64::from(format.size());
    let pitch = if row_pitch == 0 { row } else { row_pitch };
    ensure!(
        pitch >= row,
        Layout,
        "the row pitch is {pitch} bytes, but a row of {width} elements of {format} takes {row}"
    );
    let most = u128::from(pitch) * u128::from(height) * u128::from(depth);
    let least = most.saturating_sub((pitch - row).into());
    ensure!(
        (least..=most).contains(&given.into()),
        Layout,
        "the data has {given} bytes, but {width} by {height} by {depth} elements of {format} take {least} \
             with rows {pitch} bytes apart"
    );
    Ok(pitch)
}

/// The extent with the axes that the shape lacks filled in.
pub(crate) fn checked_extent(shape: ArrayShape, given: [u32; 3], limits: &Limits) -> Result<[u32; 3]> {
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
