//! Where results go: host memory, or a new buffer.

use crate::error::{Result, ensure};
use crate::host::slice::HostSlice;
use crate::kernels::number::bytes_of;
use crate::{Buffer, Device, Scalar};

pub(crate) struct Sink {
    pub ty: Scalar,
    /// `None` for a new buffer.
    pub(crate) host: Option<*mut [u8]>,
    /// How many elements it has been given.
    pub(crate) count: u32,
    parts: Vec<Buffer>,
    /// The one buffer for all the results, where their number is known from the start.
    whole: Option<Buffer>,
}

/// Device memory for `count` elements and the rest of their last vector.
pub(crate) fn vectors(device: &Device, count: u32, ty: Scalar) -> Result<Buffer> {
    Buffer::unwritten(device, u64::from(count).next_multiple_of(4) * u64::from(ty.size()))
}

impl Sink {
    pub fn new_buffer(ty: Scalar) -> Self {
        Self { ty, host: None, count: 0, parts: Vec::new(), whole: None }
    }

    /// # Safety
    /// While the sink lives the bytes are writable, and nothing but the chain uses them.
    pub unsafe fn host(ty: Scalar, bytes: *mut [u8]) -> Self {
        Self { host: Some(bytes), ..Self::new_buffer(ty) }
    }

    pub(crate) fn has_room_for(&self, count: u32) -> bool {
        self.host.is_none_or(|bytes| bytes_of(count, self.ty) <= bytes.len() as u64)
    }

    pub(crate) fn check_room_for(&self, count: u64) -> Result<()> {
        let room = self.host.map_or(u64::MAX, |bytes| bytes.len() as u64 / u64::from(self.ty.size()));
        ensure!(count <= room, OutOfRange, "the chain has {count} results, but the output has room for {room}");
        Ok(())
    }

    /// Says how many results there will be in all, which saves joining them afterwards.
    pub(crate) fn expect(&mut self, device: &Device, count: u32) -> Result<()> {
        if self.host.is_none() {
            self.whole = Some(vectors(device, count, self.ty)?);
        }
        Ok(())
    }

    /// Device memory for the next `count` results, in whole vectors, to be passed to [`Self::put`].
    pub(crate) fn room(&self, device: &Device, count: u32) -> Result<Buffer> {
        let Some(whole) = &self.whole else { return vectors(device, count, self.ty) };
        let start = bytes_of(self.count, self.ty);
        whole.slice(start..start + bytes_of(count, self.ty).next_multiple_of(bytes_of(4, self.ty)))
    }

    /// The host memory for the next `count` results, if they go to the host.
    pub(crate) fn next_bytes(&self, count: u32) -> Result<Option<*mut [u8]>> {
        self.check_room_for(u64::from(self.count) + u64::from(count))?;
        let (start, len) = (bytes_of(self.count, self.ty) as usize, bytes_of(count, self.ty) as usize);
        Ok(self.host.map(|bytes| std::ptr::slice_from_raw_parts_mut(bytes.cast::<u8>().wrapping_add(start), len)))
    }

    /// Takes the next `count` results from the start of a buffer that nothing else will use.
    pub(crate) fn put(&mut self, results: &Buffer, count: u32) -> Result<()> {
        let results = results.truncated(bytes_of(count, self.ty))?;
        match self.next_bytes(count)? {
            // SAFETY: the bytes lie within those that `host` was given.
            Some(bytes) => results.read_into(unsafe { HostSlice::new(bytes, true) })?,
            None => self.parts.push(results),
        }
        self.count += count;
        Ok(())
    }

    /// Takes one result from the host. Only a buffer needs the device.
    pub(crate) fn put_one(&mut self, device: Option<&Device>, result: &[u8]) -> Result<()> {
        match (self.next_bytes(1)?, device) {
            // SAFETY: the bytes lie within those that `host` was given, and `result` is our own.
            (Some(bytes), _) => unsafe { bytes.cast::<u8>().copy_from(result[..bytes.len()].as_ptr(), bytes.len()) },
            (None, device) => self.parts.push(Buffer::from_slice(device.expect("a buffer needs a device"), result)?),
        }
        self.count += 1;
        Ok(())
    }

    /// All the results as one buffer, unless they went to the host.
    pub(crate) fn take_buffer(&mut self, device: &Device) -> Result<Option<Buffer>> {
        if self.host.is_some() {
            return Ok(None);
        }
        let (len, mut parts) = (bytes_of(self.count, self.ty), std::mem::take(&mut self.parts));
        if let Some(whole) = self.whole.take() {
            return whole.truncated(len).map(Some);
        } else if parts.len() == 1 {
            return Ok(parts.pop());
        }
        let joined = Buffer::unwritten(device, len)?;
        let mut start = 0;
        for part in parts {
            joined.slice(start..start + part.len())?.copy_from(&part)?;
            start += part.len();
        }
        Ok(Some(joined))
    }
}
