//! Where results go: host memory, a new buffer, or an existing buffer or tensor.

use std::fmt;
use std::sync::Arc;

use super::packing;
use crate::error::{Result, ensure};
use crate::gpu::api::arg::Indirect;
use crate::host::slice::HostSlice;
use crate::kernels::dtype::DType;
use crate::kernels::number;
use crate::{Buffer, Device};

/// What one result is in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Number(DType),
    /// A vector or a struct of this many bytes.
    Compound(u32),
}

impl Format {
    pub fn size(self) -> u64 {
        match self {
            Self::Number(dtype) => dtype.size() as u64,
            Self::Compound(size) => size.into(),
        }
    }

    /// Its type, if kernels make it as a wider one.
    fn packed(self) -> Option<DType> {
        if let Self::Number(dtype) = self { Some(dtype).filter(|&dtype| packing::is_packed(dtype)) } else { None }
    }

    /// What kernels make it as.
    pub fn unpacked(self) -> Self {
        self.packed().map_or(self, |dtype| dtype.widened().into())
    }
}

impl From<DType> for Format {
    fn from(dtype: DType) -> Self {
        Self::Number(dtype)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Number(dtype) => formatter.write_str(number::stored_name(dtype)),
            Self::Compound(size) => write!(formatter, "a vector or a struct of {size} bytes"),
        }
    }
}

pub(crate) struct Sink {
    pub format: Format,
    pub host: Option<*mut [u8]>,
    /// The existing buffer that takes the results.
    pub target: Option<Buffer>,
    /// The tensor that `target` is a copy of.
    copied: Option<Arc<dyn Indirect>>,
    /// How many results it has been given.
    pub count: u32,
    /// The results so far, unless they are on the host or in `whole`.
    parts: Vec<Buffer>,
    /// The one buffer for all the results, where their number is known from the start.
    whole: Option<Buffer>,
}

/// Device memory for `count` elements and the rest of their last vector.
pub(crate) fn vectors(device: &Device, count: u32, format: impl Into<Format>) -> Result<Buffer> {
    Buffer::unwritten(device, u64::from(count).next_multiple_of(4) * format.into().size())
}

impl Sink {
    pub fn new_buffer(format: impl Into<Format>) -> Self {
        Self { format: format.into(), host: None, target: None, copied: None, count: 0, parts: Vec::new(), whole: None }
    }

    /// # Safety
    /// While the sink lives the bytes are writable, and nothing but the chain uses them.
    pub unsafe fn host(format: impl Into<Format>, bytes: *mut [u8]) -> Self {
        Self { host: Some(bytes), ..Self::new_buffer(format) }
    }

    pub fn buffer(format: impl Into<Format>, target: Buffer) -> Self {
        Self { target: Some(target), ..Self::new_buffer(format) }
    }

    pub fn tensor(format: impl Into<Format>, tensor: Arc<dyn Indirect>) -> Result<Self> {
        let (target, is_copy) = tensor.open(true)?;
        Ok(Self { copied: is_copy.then_some(tensor), ..Self::buffer(format, target) })
    }

    fn bytes(&self, count: u32) -> u64 {
        u64::from(count) * self.format.size()
    }

    fn capacity(&self) -> u64 {
        let bytes = self.host.map(|bytes| bytes.len() as u64).or(self.target.as_ref().map(Buffer::len));
        bytes.map_or(u64::MAX, |bytes| bytes / self.format.size())
    }

    pub fn has_room_for(&self, count: u32) -> bool {
        u64::from(count) <= self.capacity()
    }

    pub fn check_room_for(&self, count: u64) -> Result<()> {
        let room = self.capacity();
        ensure!(count <= room, OutOfRange, "the chain has {count} results, but the output has room for {room}");
        Ok(())
    }

    /// Says how many results there will be in all, which saves joining them afterwards. With `may_overwrite` the
    /// kernels may write to an existing buffer while they still read their inputs.
    pub fn expect(&mut self, device: &Device, count: u32, may_overwrite: bool) -> Result<()> {
        if self.host.is_none() && self.format.packed().is_none() {
            let direct = self.target.as_ref().filter(|_| may_overwrite && count.is_multiple_of(4));
            self.whole = Some(direct.map_or_else(|| vectors(device, count, self.format), |own| Ok(own.clone()))?);
        }
        Ok(())
    }

    /// Device memory for the next `count` results as kernels make them, in whole vectors, for [`Self::put`].
    pub fn room(&self, device: &Device, count: u32) -> Result<Buffer> {
        let Some(whole) = &self.whole else { return vectors(device, count, self.format.unpacked()) };
        let start = self.bytes(self.count);
        whole.slice(start..start + self.bytes(count).next_multiple_of(self.bytes(4)))
    }

    /// The host memory for the next `count` results, if they go to the host.
    pub fn next_bytes(&self, count: u32) -> Result<Option<*mut [u8]>> {
        self.check_room_for(u64::from(self.count) + u64::from(count))?;
        let (start, len) = (self.bytes(self.count) as usize, self.bytes(count) as usize);
        Ok(self.host.map(|bytes| std::ptr::slice_from_raw_parts_mut(bytes.cast::<u8>().wrapping_add(start), len)))
    }

    /// Takes the next `count` results, as kernels make them, from the start of a buffer that nothing else will use.
    pub fn put(&mut self, results: &Buffer, count: u32) -> Result<()> {
        match self.format.packed() {
            Some(dtype) => self.put_packed(&packing::pack(results, count, dtype)?, count),
            None => self.put_packed(results, count),
        }
    }

    /// The same for results that are in its own format.
    pub fn put_packed(&mut self, results: &Buffer, count: u32) -> Result<()> {
        let results = results.truncated(self.bytes(count))?;
        match self.next_bytes(count)? {
            // SAFETY: the bytes lie within those that `host` was given.
            Some(bytes) => results.read_into(unsafe { HostSlice::new(bytes, true) })?,
            None if self.whole.is_none() => self.parts.push(results),
            None => {}
        }
        self.count += count;
        Ok(())
    }

    /// Takes one result from the host, and wraps it if it is wider. Only a buffer needs the device.
    pub fn put_one(&mut self, device: Option<&Device>, result: &[u8]) -> Result<()> {
        let result = &result[..self.bytes(1) as usize];
        match (self.next_bytes(1)?, device) {
            // SAFETY: the bytes lie within those that `host` was given, and `result` is our own.
            (Some(bytes), _) => unsafe { bytes.cast::<u8>().copy_from(result.as_ptr(), bytes.len()) },
            (None, device) => self.parts.push(Buffer::from_slice(device.expect("a buffer needs a device"), result)?),
        }
        self.count += 1;
        Ok(())
    }

    /// Brings the results to their place, and gives the new buffer if they go to one.
    pub fn finish(mut self, device: &Device) -> Result<Option<Buffer>> {
        if self.host.is_some() {
            return Ok(None);
        }
        let len = self.bytes(self.count);
        self.parts.extend(self.whole.take().map(|whole| whole.truncated(len)).transpose()?);
        let Some(target) = self.target else {
            return if self.parts.len() == 1 {
                Ok(self.parts.pop())
            } else {
                join(self.parts, Buffer::unwritten(device, len)?).map(Some)
            };
        };
        let written = join(self.parts, target)?;
        self.copied.map_or(Ok(()), |tensor| tensor.write_back(written)).map(|()| None)
    }
}

/// Copies the parts, one after another, to the start of `target`. Those that lie in it are in their places already.
fn join(parts: Vec<Buffer>, target: Buffer) -> Result<Buffer> {
    let mut start = 0;
    for part in parts {
        if !part.shares_allocation_with(&target) {
            target.slice(start..start + part.len())?.copy_from(&part)?;
        }
        start += part.len();
    }
    Ok(target)
}
