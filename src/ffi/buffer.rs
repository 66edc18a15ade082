//! Buffers.

use std::ffi::c_void;

use super::convert::{bytes, store};
use super::device::emc_device;
use super::event::{emc_event, store_event};
use super::handles::handle;
use super::status::export;
use crate::host::slice::HostSlice;
use crate::{Buffer, Result, Status};

/// Bytes on a device. Offsets and sizes are in bytes, and need no alignment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_buffer {
    pub id: u64,
}

handle!(emc_buffer, Buffer, "buffer");

impl emc_buffer {
    pub(super) fn range(self, offset: u64, size: u64) -> Result<Buffer> {
        self.get()?.slice(offset..offset.saturating_add(size))
    }
}

/// Makes a buffer that holds a copy of `size` bytes of `data`, or zeros if that is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_create(
    device: emc_device,
    data: *const c_void,
    size: u64,
    buffer: *mut emc_buffer,
) -> Status {
    let make = || {
        let device = device.or_default()?;
        if data.is_null() {
            return Buffer::zeroed(&device, size);
        }
        // SAFETY: the caller passes `size` readable bytes.
        Buffer::from_slice(&device, unsafe { &*bytes(data, size, "`data`")? })
    };
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store(buffer, "buffer", || make().map(emc_buffer::new)) })
}

/// Makes a new buffer that holds a copy of this one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_clone(buffer: emc_buffer, clone: *mut emc_buffer) -> Status {
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store(clone, "clone", || buffer.get()?.duplicate().map(emc_buffer::new)) })
}

/// Gives up the handle. Work that is under way still completes.
#[unsafe(no_mangle)]
pub extern "C" fn emc_buffer_destroy(buffer: emc_buffer) -> Status {
    buffer.destroy()
}

/// Gives a buffer's size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_get_size(buffer: emc_buffer, size: *mut u64) -> Status {
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(size, "size", || Ok(buffer.get()?.len())) })
}

/// Copies `size` bytes from `data` into the buffer at `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_write(buffer: emc_buffer, offset: u64, data: *const c_void, size: usize) -> Status {
    // SAFETY: the caller passes `size` readable bytes.
    export(|| buffer.range(offset, size as u64)?.write(unsafe { &*bytes(data, size, "`data`")? }))
}

/// Copies `size` bytes at `offset` in the buffer to `data`, once earlier work is done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_read(buffer: emc_buffer, offset: u64, data: *mut c_void, size: usize) -> Status {
    // SAFETY: the caller passes `size` writable bytes.
    export(|| unsafe {
        buffer.range(offset, size as u64)?.read_into(HostSlice::new(bytes(data, size, "`data`")?, true))
    })
}

/// Like emc_buffer_write(), but returns at once. `data` must stay valid and unchanged until the
/// event has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_write_async(
    buffer: emc_buffer,
    offset: u64,
    data: *const c_void,
    size: usize,
    event: *mut emc_event,
) -> Status {
    // SAFETY: the caller passes a writable handle, and keeps the data as the comment asks.
    export(|| unsafe {
        store_event(event, || buffer.range(offset, size as u64)?.write_async(bytes(data, size, "`data`")?))
    })
}

/// Like emc_buffer_read(), but returns at once. `data` must stay valid, and must not be used,
/// until the event has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_read_async(
    buffer: emc_buffer,
    offset: u64,
    data: *mut c_void,
    size: usize,
    event: *mut emc_event,
) -> Status {
    // SAFETY: the caller passes a writable handle, and keeps the data as the comment asks.
    export(|| unsafe {
        store_event(event, || buffer.range(offset, size as u64)?.read_async(bytes(data, size, "`data`")?))
    })
}

/// Repeats a value of 1 to 4096 bytes over `size` bytes at `offset`, which must be a whole number
/// of values. Returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_fill(
    buffer: emc_buffer,
    offset: u64,
    size: u64,
    value: *const c_void,
    value_size: usize,
) -> Status {
    // SAFETY: the caller passes `value_size` readable bytes.
    export(|| buffer.range(offset, size)?.fill_bytes(unsafe { &*bytes(value, value_size, "`value`")? }))
}

/// Copies `size` bytes between buffers of one device. The ranges may overlap. Returns at once.
#[unsafe(no_mangle)]
pub extern "C" fn emc_buffer_copy(
    target: emc_buffer,
    target_offset: u64,
    source: emc_buffer,
    source_offset: u64,
    size: u64,
) -> Status {
    export(|| target.range(target_offset, size)?.copy_from(&source.range(source_offset, size)?))
}
