//! Arrays and samplers.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::buffer::emc_buffer;
use super::convert::{bytes, flag, read_enum, store};
use super::device::emc_device;
use super::event::{emc_event, store_event};
use super::growth::{Growable, describe, descriptor};
use super::handles::handle;
use super::status::export;
use crate::host::slice::HostSlice;
use crate::{Address, Array, ArrayShape, Channel, Compare, Format, Result, Sampler, Status};

/// A texture: data that kernels load, sample, gather and store through the texture units.
///
/// In host memory and buffers, elements run along x, rows along y, and layers, faces or slices
/// along z. A `row_pitch` is the bytes from one row to the next, or zero if there are no gaps. A
/// `size` is that of all the rows, with or without the gap after the last.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_array {
    pub id: u64,
}

/// What array to make.
#[repr(C)]
pub struct emc_array_desc {
    pub struct_size: usize,
    pub shape: MaybeUninit<ArrayShape>,
    pub width: u32,
    /// May be zero for the 1D shapes.
    pub height: u32,
    /// Slices, layers or faces. May be zero where the shape fixes it.
    pub depth: u32,
    pub channel: MaybeUninit<Channel>,
    /// 1 to 4. Zero means 1. Kernels see three as four, with a fourth that starts as 1.
    pub channels: u32,
    /// Kernels see 8- or 16-bit integers as floats from 0 to 1, or -1 to 1 if they are signed.
    pub normalized: MaybeUninit<bool>,
}

impl Growable for emc_array_desc {}

/// A description of an array.
#[repr(C)]
pub struct emc_array_info {
    pub struct_size: usize,
    pub shape: ArrayShape,
    pub width: u32,
    pub height: u32,
    /// Slices, layers or faces.
    pub depth: u32,
    pub channel: Channel,
    pub channels: u32,
    pub normalized: bool,
    /// Whether its device can sample it with a linear sampler.
    pub can_filter: bool,
    /// Whether its device can write to it as a storage texture.
    pub can_store: bool,
    /// The bytes in one element, with all its channels.
    pub element_size: u32,
    pub element_count: u64,
}

impl Growable for emc_array_info {}

/// A box of an array's elements. Where a function takes one, NULL means the whole array.
#[repr(C)]
pub struct emc_region {
    pub x: u32,
    pub y: u32,
    pub z: u32,
    pub width: u32,
    pub height: u32,
    pub depth: u32,
}

/// The value for a `sampler` or `sampler_comparison` binding. All zeros is nearest and clamped.
#[repr(C)]
pub struct emc_sampler {
    /// Blend the neighbouring elements, instead of taking the nearest.
    pub linear: MaybeUninit<bool>,
    pub address_x: MaybeUninit<Address>,
    pub address_y: MaybeUninit<Address>,
    pub address_z: MaybeUninit<Address>,
    /// Set for a `sampler_comparison`.
    pub compare: MaybeUninit<Compare>,
}

handle!(emc_array, Array, "array");

impl emc_array {
    /// # Safety
    /// The pointer is NULL or leads to a region.
    unsafe fn part(self, region: *const emc_region) -> Result<Array> {
        // SAFETY: a region that is not NULL is readable, and any bytes are valid in one.
        match unsafe { region.as_ref() } {
            Some(&emc_region { x, y, z, width, height, depth }) => {
                self.get()?.region([x, y, z], [width, height, depth])
            }
            None => self.get(),
        }
    }
}

impl emc_sampler {
    pub(super) fn read(&self) -> Result<Sampler> {
        let address = |given| read_enum(given, Address::ALL, "a sampler's address");
        Ok(Sampler {
            linear: flag(&self.linear),
            address: [address(&self.address_x)?, address(&self.address_y)?, address(&self.address_z)?],
            compare: read_enum(&self.compare, Compare::ALL, "a sampler's `compare`")?,
        })
    }
}

/// Makes an array of zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_create(
    device: emc_device,
    desc: *const emc_array_desc,
    array: *mut emc_array,
) -> Status {
    // SAFETY: the caller passes a readable descriptor and a writable handle.
    export(|| unsafe {
        let desc = descriptor(desc, "desc")?;
        let shape = read_enum(&desc.shape, ArrayShape::ALL, "`shape`")?;
        let format = Format {
            channel: read_enum(&desc.channel, Channel::ALL, "`channel`")?,
            channels: desc.channels.max(1),
            normalized: flag(&desc.normalized),
        };
        let extent = [desc.width, desc.height, desc.depth];
        store(array, "array", || Array::new(&device.or_default()?, shape, extent, format).map(emc_array::new))
    })
}

/// Gives up the handle. Work that is under way still completes.
#[unsafe(no_mangle)]
pub extern "C" fn emc_array_destroy(array: emc_array) -> Status {
    array.destroy()
}

/// Describes an array. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_get_info(array: emc_array, info: *mut emc_array_info) -> Status {
    let make = |struct_size| {
        let array = array.get()?;
        let ([width, height, depth], format @ Format { channel, channels, normalized }) =
            (array.extent(), array.format());
        Ok(emc_array_info {
            struct_size,
            shape: array.shape(),
            width,
            height,
            depth,
            channel,
            channels,
            normalized,
            can_filter: array.can_filter(),
            can_store: array.can_store(),
            element_size: format.size(),
            element_count: array.element_count(),
        })
    };
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", make) })
}

/// Copies `data` into a region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_write(
    array: emc_array,
    region: *const emc_region,
    data: *const c_void,
    size: usize,
    row_pitch: u64,
) -> Status {
    // SAFETY: the caller passes a readable region and `size` readable bytes.
    export(|| unsafe { array.part(region)?.write(&*bytes(data, size, "`data`")?, row_pitch) })
}

/// Copies a region to `data`, once earlier work is done. The gaps between rows are left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_read(
    array: emc_array,
    region: *const emc_region,
    data: *mut c_void,
    size: usize,
    row_pitch: u64,
) -> Status {
    // SAFETY: the caller passes a readable region and `size` writable bytes.
    export(|| unsafe { array.part(region)?.read_into(HostSlice::new(bytes(data, size, "`data`")?, true), row_pitch) })
}

/// Like emc_array_write(), but returns at once. `data` must stay valid and unchanged until the
/// event has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_write_async(
    array: emc_array,
    region: *const emc_region,
    data: *const c_void,
    size: usize,
    row_pitch: u64,
    event: *mut emc_event,
) -> Status {
    // SAFETY: the caller passes a readable region and a writable handle, and keeps the data.
    export(|| unsafe {
        store_event(event, || array.part(region)?.write_async(bytes(data, size, "`data`")?, row_pitch))
    })
}

/// Like emc_array_read(), but returns at once. `data` must stay valid, and must not be used, until
/// the event has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_read_async(
    array: emc_array,
    region: *const emc_region,
    data: *mut c_void,
    size: usize,
    row_pitch: u64,
    event: *mut emc_event,
) -> Status {
    // SAFETY: the caller passes a readable region and a writable handle, and keeps the data.
    export(|| unsafe { store_event(event, || array.part(region)?.read_async(bytes(data, size, "`data`")?, row_pitch)) })
}

/// Copies `size` bytes at `offset` in a buffer into a region. Returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_copy_from_buffer(
    array: emc_array,
    region: *const emc_region,
    buffer: emc_buffer,
    offset: u64,
    size: u64,
    row_pitch: u64,
) -> Status {
    // SAFETY: the caller passes a readable region.
    export(|| unsafe { array.part(region) }?.copy_from_buffer(&buffer.range(offset, size)?, row_pitch))
}

/// Copies a region to `size` bytes at `offset` in a buffer. Returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_copy_to_buffer(
    array: emc_array,
    region: *const emc_region,
    buffer: emc_buffer,
    offset: u64,
    size: u64,
    row_pitch: u64,
) -> Status {
    // SAFETY: the caller passes a readable region.
    export(|| unsafe { array.part(region) }?.copy_to_buffer(&buffer.range(offset, size)?, row_pitch))
}

/// Copies the bytes of one region to another with the same extent and size of element. They may
/// overlap. Returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_copy(
    target: emc_array,
    target_region: *const emc_region,
    source: emc_array,
    source_region: *const emc_region,
) -> Status {
    // SAFETY: the caller passes readable regions.
    export(|| unsafe { target.part(target_region)?.copy_from(&source.part(source_region)?) })
}

/// Sets every element of a region to `value`, which has the size of one. Returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_array_fill(
    array: emc_array,
    region: *const emc_region,
    value: *const c_void,
    value_size: usize,
) -> Status {
    // SAFETY: the caller passes a readable region and `value_size` readable bytes.
    export(|| unsafe { array.part(region)?.fill_bytes(&*bytes(value, value_size, "`value`")?) })
}
