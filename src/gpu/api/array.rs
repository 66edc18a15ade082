//! Arrays: data that kernels reach through the texture units.

use std::fmt;

use bytemuck::{NoUninit, Pod};

use super::arg::bytes_of;
use super::buffer::Buffer;
use super::device::Device;
use super::event::Event;
use crate::error::{Result, ensure};
use crate::gpu::hal::texture::Texture;
use crate::gpu::ops::array_transfer::{ArrayTransfer, Rows};
use crate::gpu::ops::operation::Operation;
use crate::gpu::ops::ranges::{ArrayRange, HostRange};
use crate::host::guard;
use crate::host::slice::HostSlice;
use crate::plan::array_copies::{TexelBox, checked_pitch};
use crate::shader::texture::{ArrayShape, Format};

/// A texture. Clones and regions refer to the same elements.
///
/// In host memory and buffers, elements run along x, rows along y, and layers, faces or slices
/// along z. A `row_pitch` is the bytes from one row to the next, or zero if there are no gaps.
///
/// ```
/// use emcompute::{Arg, Array, ArrayShape, Channel, Config, Device, Format, Kernel, Sampler};
///
/// let device = Device::shared(Config::default())?;
/// let table = Array::new(&device, ArrayShape::Image, [2, 1, 1], Format::normalized(Channel::U8, 1))?;
/// table.write(&[0_u8, 255], 0)?;
/// let kernel = Kernel::new(&device, "
///     @group(0) @binding(0) var table: texture_2d<f32>;
///     @group(0) @binding(1) var blend: sampler;
///     @group(0) @binding(2) var<storage, read_write> middle: f32;
///     @compute @workgroup_size(1)
///     fn main() { middle = textureSampleLevel(table, blend, vec2f(0.5), 0.0).r; }")?;
/// let (blend, mut middle) = (Sampler { linear: true, ..Sampler::default() }, [0.0_f32]);
/// kernel.launch(1, &[Arg::array("table", &table), Arg::sampler("blend", blend), Arg::output("middle", &mut middle)])?;
/// assert!((middle[0] - 0.5).abs() < 0.01);
/// # Ok::<(), emcompute::Error>(())
/// ```
#[derive(Clone)]
pub struct Array {
    range: ArrayRange,
    device: Device,
}

impl Array {
    /// An array of zeros. `extent` is its width, height and depth or layers; an axis that the
    /// shape fixes may be zero.
    pub fn new(device: &Device, shape: ArrayShape, extent: [u32; 3], format: Format) -> Result<Self> {
        guard::call(|| {
            let texture =
                device.scheduler.allocate(|| Texture::new(&device.engine().context, shape, extent, format))?;
            let array = Self { range: ArrayRange::new(texture), device: device.clone() };
            if array.range.is_widened() {
                array.fill_with(&[])?;
            }
            Ok(array)
        })
    }

    /// How its elements are arranged.
    pub fn shape(&self) -> ArrayShape {
        self.range.texture.facts.shape
    }

    /// The layout of each element.
    pub fn format(&self) -> Format {
        self.range.texture.format
    }

    /// Its width, its height, and its depth, layers or faces.
    pub fn extent(&self) -> [u32; 3] {
        self.range.texels.extent
    }

    /// How many elements it has.
    pub fn element_count(&self) -> u64 {
        self.range.element_count()
    }

    /// Whether this device can sample it with a linear sampler.
    pub fn can_filter(&self) -> bool {
        self.range.texture.facts.can_filter
    }

    /// Whether this device can write to it as a storage texture.
    pub fn can_store(&self) -> bool {
        self.range.texture.facts.can_store
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A box of its elements, for copies. Kernels take only whole arrays.
    pub fn region(&self, origin: [u32; 3], extent: [u32; 3]) -> Result<Self> {
        let whole = self.range.texels;
        let fits =
            (0..3).all(|axis| origin[axis].checked_add(extent[axis]).is_some_and(|end| end <= whole.extent[axis]));
        ensure!(fits, OutOfRange, "a region of {extent:?} at {origin:?} lies outside an array of {:?}", whole.extent);
        let mut region = self.clone();
        region.range.texels =
            TexelBox { origin: std::array::from_fn(|axis| whole.origin[axis] + origin[axis]), extent };
        Ok(region)
    }

    /// Replaces its elements with `data`.
    pub fn write<T: NoUninit>(&self, data: &[T], row_pitch: u64) -> Result<()> {
        // SAFETY: `data` is borrowed for longer than the call.
        self.device
            .run(|| Ok(self.writing(self.host_rows(unsafe { HostSlice::new(bytes_of(data), false) }, row_pitch)?)))
    }

    /// Copies its elements to `data`, and leaves the gaps between rows alone.
    pub fn read<T: Pod>(&self, data: &mut [T], row_pitch: u64) -> Result<()> {
        // SAFETY: `data` is borrowed for longer than the call, and any bytes are valid in it.
        self.read_into(unsafe { HostSlice::new(bytes_of(data as *mut [T]), true) }, row_pitch)
    }

    /// Like [`read`](Self::read), for memory that need not be initialised.
    pub(crate) fn read_into(&self, data: HostSlice, row_pitch: u64) -> Result<()> {
        self.device.run(|| self.reading(self.host_rows(data, row_pitch)?))
    }

    /// Like [`write`](Self::write), but returns at once.
    ///
    /// # Safety
    /// `data` stays valid and unchanged until the event has finished.
    pub unsafe fn write_async(&self, data: *const [u8], row_pitch: u64) -> Result<Event> {
        // SAFETY: this function asks for the same terms.
        self.device.start(|| Ok(self.writing(self.host_rows(unsafe { HostSlice::new(data, false) }, row_pitch)?)))
    }

    /// Like [`read`](Self::read), but returns at once.
    ///
    /// # Safety
    /// `data` stays valid, and nothing else uses it, until the event has finished.
    pub unsafe fn read_async(&self, data: *mut [u8], row_pitch: u64) -> Result<Event> {
        // SAFETY: this function asks for the same terms.
        self.device.start(|| self.reading(self.host_rows(unsafe { HostSlice::new(data, true) }, row_pitch)?))
    }

    /// Replaces its elements with a buffer's bytes. Returns at once.
    pub fn copy_from_buffer(&self, buffer: &Buffer, row_pitch: u64) -> Result<()> {
        self.device.run(|| Ok(self.writing(self.buffer_rows(buffer, row_pitch)?)))
    }

    /// Copies its elements to a buffer. Returns at once.
    pub fn copy_to_buffer(&self, buffer: &Buffer, row_pitch: u64) -> Result<()> {
        self.device.run(|| self.reading(self.buffer_rows(buffer, row_pitch)?))
    }

    /// Replaces its elements with the bytes of `source`, which has the same extent and size of
    /// element, and may overlap it. Returns at once.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        self.device
            .run(|| ArrayTransfer::copy(source.range_on(&self.device)?, self.range.clone()).map(Operation::Array))
    }

    /// Sets every element to `value`. Returns at once.
    pub fn fill<T: NoUninit>(&self, value: &T) -> Result<()> {
        self.fill_bytes(bytemuck::bytes_of(value))
    }

    pub(crate) fn fill_bytes(&self, value: &[u8]) -> Result<()> {
        let (given, format) = (value.len(), self.format());
        let size = format.size() as usize;
        ensure!(given == size, Layout, "the value has {given} bytes, but an element of {format} has {size}");
        self.fill_with(value)
    }

    fn fill_with(&self, value: &[u8]) -> Result<()> {
        let fill = ArrayTransfer::Fill { value: self.format().widen(value).into(), to: self.range.clone() };
        self.device.run(|| Ok(Operation::Array(fill)))
    }

    fn writing(&self, from: Rows) -> Operation {
        Operation::Array(ArrayTransfer::Write { from, to: self.range.clone() })
    }

    fn reading(&self, to: Rows) -> Result<Operation> {
        self.range.texture.check_readable()?;
        Ok(Operation::Array(ArrayTransfer::Read { from: self.range.clone(), to }))
    }

    fn host_rows(&self, data: HostSlice, row_pitch: u64) -> Result<Rows> {
        let pitch = checked_pitch(self.extent(), self.format(), data.len(), row_pitch)?;
        // The device writes whole words, which would touch the gaps between rows.
        let host = HostRange::lent(&self.device.engine().context, data).pinned_if(pitch == self.range.row_bytes());
        Ok(Rows::Host { host, pitch })
    }

    fn buffer_rows(&self, buffer: &Buffer, row_pitch: u64) -> Result<Rows> {
        let buffer = buffer.range_on(&self.device)?;
        Ok(Rows::Buffer { pitch: checked_pitch(self.extent(), self.format(), buffer.len, row_pitch)?, buffer })
    }

    pub(super) fn range_on(&self, device: &Device) -> Result<ArrayRange> {
        device.check_owns("array", &self.device).map(|()| self.range.clone())
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Array({} {:?} of {} on {})", self.shape(), self.extent(), self.format(), self.device.info())
    }
}
