//! Arrays: data that kernels reach through the texture units.

use std::fmt;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod};

use super::buffer::Buffer;
use super::device::Device;
use super::event::Event;
use crate::error::{Result, ensure};
use crate::gpu::hal::texture::{Block, Texture};
use crate::gpu::ops::array_transfer::{ArrayTransfer, Rows};
use crate::gpu::ops::operation::{HostBytes, Operation};
use crate::gpu::stream::failure::{Access, Effects};
use crate::host::process;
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
    pub(crate) texture: Arc<Texture>,
    pub(crate) block: Block,
    device: Device,
}

impl Array {
    /// An array of zeros. `extent` is its width, height and depth or layers; an axis that the
    /// shape fixes may be zero.
    pub fn new(device: &Device, shape: ArrayShape, extent: [u32; 3], format: Format) -> Result<Self> {
        process::guard(|| {
            let shared = &device.shared;
            let texture = shared
                .engine
                .allocate(|| Texture::new(&shared.engine.context, shape, extent, format), || shared.submit_batch())?;
            let array =
                Self { block: Block { origin: [0; 3], extent: texture.extent }, texture, device: device.clone() };
            if array.is_widened() {
                array.run_on_device(|| Ok(array.filling(&[])))?;
            }
            Ok(array)
        })
    }

    /// How its elements are arranged.
    pub fn shape(&self) -> ArrayShape {
        self.texture.facts.shape
    }

    /// The layout of each element.
    pub fn format(&self) -> Format {
        self.texture.format
    }

    /// Its width, its height, and its depth, layers or faces.
    pub fn extent(&self) -> [u32; 3] {
        self.block.extent
    }

    /// How many elements it has.
    pub fn element_count(&self) -> u64 {
        self.block.extent.into_iter().map(u64::from).product()
    }

    /// Whether this device can sample it with a linear sampler.
    pub fn can_filter(&self) -> bool {
        self.texture.facts.can_filter
    }

    /// Whether this device can write to it as a storage texture.
    pub fn can_store(&self) -> bool {
        self.texture.facts.can_store
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A box of its elements, for copies. Kernels take only whole arrays.
    pub fn region(&self, origin: [u32; 3], extent: [u32; 3]) -> Result<Self> {
        let whole = self.block;
        let fits =
            (0..3).all(|axis| origin[axis].checked_add(extent[axis]).is_some_and(|end| end <= whole.extent[axis]));
        ensure!(fits, OutOfRange, "a region of {extent:?} at {origin:?} lies outside an array of {:?}", whole.extent);
        Ok(Self {
            block: Block { origin: std::array::from_fn(|axis| whole.origin[axis] + origin[axis]), extent },
            ..self.clone()
        })
    }

    /// Replaces its elements with `data`.
    pub fn write<T: NoUninit>(&self, data: &[T], row_pitch: u64) -> Result<()> {
        // SAFETY: `data` is borrowed for longer than the call, and is only read.
        unsafe {
            self.run(|| {
                Ok(ArrayTransfer::Write {
                    from: self.host_rows(bytemuck::cast_slice(data), row_pitch)?,
                    to: self.clone(),
                })
            })
        }
    }

    /// Copies its elements to `data`, and leaves the gaps between rows alone.
    pub fn read<T: Pod>(&self, data: &mut [T], row_pitch: u64) -> Result<()> {
        // SAFETY: `data` is borrowed for longer than the call, and any bytes are valid in it.
        unsafe { self.read_raw(bytemuck::cast_slice_mut(data), row_pitch) }
    }

    /// # Safety
    /// `data` is writable, though it need not be initialised.
    pub(crate) unsafe fn read_raw(&self, data: *mut [u8], row_pitch: u64) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.run(|| self.reading(self.host_rows(data, row_pitch)?)) }
    }

    /// Like [`write`](Self::write), but returns at once.
    ///
    /// # Safety
    /// `data` stays valid and unchanged until the event has finished.
    pub unsafe fn write_async(&self, data: *const [u8], row_pitch: u64) -> Result<Event> {
        process::guard(|| {
            let transfer = ArrayTransfer::Write { from: self.host_rows(data, row_pitch)?, to: self.clone() };
            // SAFETY: passed on from the caller.
            unsafe { self.device.start(Operation::Array(transfer)) }
        })
    }

    /// Like [`read`](Self::read), but returns at once.
    ///
    /// # Safety
    /// `data` stays valid, and nothing else uses it, until the event has finished.
    pub unsafe fn read_async(&self, data: *mut [u8], row_pitch: u64) -> Result<Event> {
        // SAFETY: passed on from the caller.
        process::guard(|| unsafe {
            self.device.start(Operation::Array(self.reading(self.host_rows(data, row_pitch)?)?))
        })
    }

    /// Replaces its elements with a buffer's bytes. Returns at once.
    pub fn copy_from_buffer(&self, buffer: &Buffer, row_pitch: u64) -> Result<()> {
        self.run_on_device(|| Ok(ArrayTransfer::Write { from: self.buffer_rows(buffer, row_pitch)?, to: self.clone() }))
    }

    /// Copies its elements to a buffer. Returns at once.
    pub fn copy_to_buffer(&self, buffer: &Buffer, row_pitch: u64) -> Result<()> {
        self.run_on_device(|| self.reading(self.buffer_rows(buffer, row_pitch)?))
    }

    /// Replaces its elements with the bytes of `source`, which has the same extent and size of
    /// element, and may overlap it. Returns at once.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        self.run_on_device(|| self.copying(source))
    }

    /// Sets every element to `value`. Returns at once.
    pub fn fill<T: NoUninit>(&self, value: &T) -> Result<()> {
        self.fill_bytes(bytemuck::bytes_of(value))
    }

    pub(crate) fn fill_bytes(&self, value: &[u8]) -> Result<()> {
        let (given, format) = (value.len(), self.format());
        ensure!(
            given == format.size() as usize,
            Layout,
            "the value has {given} bytes, but an element of {format} has {}",
            format.size()
        );
        self.run_on_device(|| Ok(self.filling(value)))
    }

    fn filling(&self, value: &[u8]) -> ArrayTransfer {
        ArrayTransfer::Fill { value: self.format().widen(value).into(), to: self.clone() }
    }

    /// # Safety
    /// The transfer's host memory outlives the call.
    unsafe fn run(&self, transfer: impl FnOnce() -> Result<ArrayTransfer>) -> Result<()> {
        // SAFETY: passed on from the caller.
        process::guard(|| unsafe { self.device.run(Operation::Array(transfer()?)) })
    }

    fn run_on_device(&self, transfer: impl FnOnce() -> Result<ArrayTransfer>) -> Result<()> {
        // SAFETY: these transfers have no host memory.
        unsafe { self.run(transfer) }
    }

    fn reading(&self, to: Rows) -> Result<ArrayTransfer> {
        self.texture.check_readable().map(|()| ArrayTransfer::Read { from: self.clone(), to })
    }

    pub(crate) fn copying(&self, source: &Self) -> Result<ArrayTransfer> {
        source.check_device(&self.device)?;
        source.texture.check_readable()?;
        let ([from, to], [from_format, to_format]) =
            ([source, self].map(Self::extent), [source, self].map(Self::format));
        ensure!(from == to, OutOfRange, "the extents differ: the source has {from:?} and the target {to:?}");
        ensure!(
            source.stored_size() == self.stored_size(),
            Layout,
            "elements of {from_format} and {to_format} differ in size"
        );
        Ok(ArrayTransfer::Copy { from: source.clone(), to: self.clone() })
    }

    fn host_rows(&self, data: *const [u8], row_pitch: u64) -> Result<Rows> {
        let pitch = self.checked_pitch(data.len() as u64, row_pitch)?;
        let (bytes, pinned) = HostBytes::lent(&self.device, data.cast_mut().cast(), data.len());
        // The device writes whole words, which would touch the gaps between rows.
        Ok(Rows::Host { bytes, pinned: pinned.filter(|_| pitch == self.row_bytes()), pitch })
    }

    fn buffer_rows(&self, buffer: &Buffer, row_pitch: u64) -> Result<Rows> {
        buffer.check_device(&self.device)?;
        Ok(Rows::Buffer { buffer: buffer.clone(), pitch: self.checked_pitch(buffer.len(), row_pitch)? })
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.extent() == self.texture.extent
    }

    /// Notes an access to this region. An overwrite counts as one only if the region is the whole array.
    pub(crate) fn note(&self, effects: &mut Effects, access: Access) {
        let access = if access == Access::Overwrite { Access::writing(self.is_whole()) } else { access };
        effects.add(&self.texture.validity, access);
    }

    /// Whether the device holds a channel more than transfers carry.
    pub(crate) fn is_widened(&self) -> bool {
        self.texture.format != self.texture.facts.format
    }

    /// The bytes in an element on the device.
    pub(crate) fn stored_size(&self) -> u64 {
        self.texture.facts.format.size().into()
    }

    /// The bytes in a row outside the array.
    pub(crate) fn row_bytes(&self) -> u64 {
        u64::from(self.block.extent[0]) * u64::from(self.format().size())
    }

    /// The gap after the last row may be there or not.
    fn checked_pitch(&self, given: u64, row_pitch: u64) -> Result<u64> {
        let (row, [width, height, depth], format) = (self.row_bytes(), self.extent(), self.format());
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

    pub(crate) fn check_device(&self, device: &Device) -> Result<()> {
        ensure!(
            self.device == *device,
            InvalidHandle,
            "the array belongs to another device, opened on {}",
            self.device.info()
        );
        Ok(())
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Array({} {:?} of {} on {})", self.shape(), self.extent(), self.format(), self.device.info())
    }
}
