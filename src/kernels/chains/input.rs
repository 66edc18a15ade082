//! The arrays that a chain reads, and how their elements reach the device.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::sink;
use crate::error::{Result, ensure};
use crate::gpu::api::arg::Indirect;
use crate::kernels::dtype::DType;
use crate::kernels::number::{self, Bits, Storable};
use crate::{Buffer, Device, Scalar};

/// An array that a chain reads: host memory, a buffer or a tensor.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    /// The type of its elements in memory.
    pub(crate) dtype: DType,
    pub(crate) data: Elements<'a>,
}

#[derive(Clone, Debug)]
pub(crate) enum Elements<'a> {
    /// Not a slice, since the results may be written over it.
    Host(*const [u8], PhantomData<&'a [u8]>),
    Buffer(Buffer),
    /// It becomes a buffer when the chain runs.
    Tensor {
        elements: Arc<dyn Indirect>,
        device: Device,
        shape: Vec<usize>,
    },
    /// The element at `i` is `start + step * i`.
    Range {
        start: i64,
        step: i64,
        count: u32,
    },
}

// SAFETY: the pointer stands for a shared borrow of plain bytes.
unsafe impl Send for Elements<'_> {}
// SAFETY: nothing is written through the pointer.
unsafe impl Sync for Elements<'_> {}
// A panic leaves a tensor's values as they were.
impl std::panic::RefUnwindSafe for Elements<'_> {}
impl std::panic::UnwindSafe for Elements<'_> {}

impl<'a> Input<'a> {
    /// A buffer, or a slice of one, that holds elements of `T`.
    pub fn buffer<T: Storable>(buffer: &Buffer) -> Self {
        Self::from_buffer(T::DTYPE, buffer.clone())
    }

    /// The `u32` values `0..count`, which take no memory.
    pub fn indices(count: u32) -> Self {
        Self { dtype: DType::U32, data: Elements::Range { start: 0, step: 1, count } }
    }

    /// `count` integers that are `step` apart, and take no memory.
    pub(crate) fn range(name: &str, dtype: DType, start: i64, step: i64, count: u32) -> Result<Self> {
        let is_wide_integer = dtype.is_integer() && !dtype.is_narrow();
        ensure!(is_wide_integer, InvalidArgument, "`{name}` sets `indices`, so its type must be u32, i32, u64 or i64");
        let last = i128::from(start) + i128::from(step) * i128::from(count.saturating_sub(1));
        let (fits, ty) =
            (dtype.range().contains(&start.into()) && dtype.range().contains(&last), number::held_as(dtype));
        ensure!(fits, OutOfRange, "`{name}` runs from {start} to {last}, which {ty} cannot hold; give it a wider type");
        Ok(Self { dtype, data: Elements::Range { start, step, count } })
    }

    pub(crate) fn from_buffer(dtype: DType, buffer: Buffer) -> Self {
        Self { dtype, data: Elements::Buffer(buffer) }
    }

    /// # Safety
    /// For `'a` the bytes are readable, and nothing but the chain writes to them.
    pub(crate) unsafe fn from_raw(dtype: DType, bytes: *const [u8]) -> Self {
        Self { dtype, data: Elements::Host(bytes, PhantomData) }
    }

    /// The type of number that kernels hold its elements as.
    pub(crate) fn ty(&self) -> Scalar {
        number::held_as(self.dtype)
    }

    /// The start and the step of a range, wrapped to its type, unless its elements are just `i`.
    pub(crate) fn progression(&self) -> Option<[Bits; 2]> {
        let Elements::Range { start, step, .. } = self.data else { return None };
        ((self.dtype, start, step) != (DType::U32, 0, 1))
            .then(|| [start, step].map(|value| number::wrapped(value, self.ty())))
    }

    pub(crate) fn takes_memory(&self) -> bool {
        !matches!(self.data, Elements::Range { .. })
    }

    pub(crate) fn device(&self) -> Option<&Device> {
        match &self.data {
            Elements::Buffer(buffer) => Some(buffer.device()),
            Elements::Tensor { device, .. } => Some(device),
            Elements::Host(..) | Elements::Range { .. } => None,
        }
    }

    fn bytes(&self) -> Option<u64> {
        match &self.data {
            Elements::Host(bytes, _) => Some(bytes.len() as u64),
            Elements::Buffer(buffer) => Some(buffer.len()),
            Elements::Tensor { .. } | Elements::Range { .. } => None,
        }
    }

    pub(crate) fn count(&self) -> u64 {
        match &self.data {
            Elements::Tensor { shape, .. } => shape.iter().product::<usize>() as u64,
            Elements::Range { count, .. } => (*count).into(),
            _ => self.bytes().unwrap_or_default() / self.dtype.size() as u64,
        }
    }

    pub(crate) fn check(&self, name: &str) -> Result<()> {
        number::check_is_real(self.dtype, name)?;
        let (bytes, ty) = (self.bytes().unwrap_or_default(), number::stored_name(self.dtype));
        let is_whole = bytes.is_multiple_of(self.dtype.size() as u64);
        ensure!(is_whole, Layout, "`{name}` has {bytes} bytes, which is no whole number of {ty}");
        Ok(())
    }

    /// Replaces a tensor with a buffer that has its present elements.
    pub(crate) fn open(&mut self) -> Result<()> {
        if let Elements::Tensor { elements, .. } = &self.data {
            self.data = Elements::Buffer(elements.open(false)?.0);
        }
        Ok(())
    }

    /// An element that needs no device, as kernels hold it.
    pub(crate) fn element(&self, index: u32) -> Bits {
        if let Elements::Range { start, step, .. } = self.data {
            return number::wrapped(start.wrapping_add(step.wrapping_mul(index.into())), self.ty());
        }
        let bytes = self.host_bytes(&(index..index + 1)).expect("it is not on a device");
        // SAFETY: the bytes lie within the input, and no result is written while they are borrowed.
        number::widened(unsafe { &*bytes }, self.dtype)
    }

    fn offset(&self, index: u32) -> u64 {
        u64::from(index) * self.dtype.size() as u64
    }

    /// The bytes of some elements, if they are on the host.
    pub(crate) fn host_bytes(&self, elements: &Range<u32>) -> Option<*const [u8]> {
        let Elements::Host(bytes, _) = self.data else { return None };
        let [start, end] = [elements.start, elements.end].map(|at| self.offset(at) as usize);
        Some(std::ptr::slice_from_raw_parts(bytes.cast::<u8>().wrapping_add(start), end - start))
    }

    /// Some elements on the device, in whole vectors. What follows them in the last is undefined.
    pub(crate) fn on_device(&self, device: &Device, elements: &Range<u32>) -> Result<Buffer> {
        let count = elements.end - elements.start;
        let (start, len) = (self.offset(elements.start), self.offset(count));
        let own = match &self.data {
            Elements::Buffer(buffer) => Some(buffer.slice(start..start + len)?),
            _ => None,
        };
        if let Some(whole) = own.as_ref().and_then(|own| own.extended(len.next_multiple_of(self.offset(4)))) {
            return Ok(whole);
        }
        let copy = sink::vectors(device, count, self.dtype)?;
        match (own, self.host_bytes(elements)) {
            (Some(own), _) => copy.slice(..len)?.copy_from(&own)?,
            // SAFETY: the bytes lie within the input, and no results are written during the call.
            (_, Some(bytes)) => copy.slice(..len)?.write(unsafe { &*bytes })?,
            _ => unreachable!("indices are computed, and tensors have been opened"),
        }
        Ok(copy)
    }
}

impl<'a, T: Storable> From<&'a [T]> for Input<'a> {
    fn from(data: &'a [T]) -> Self {
        // SAFETY: the slice is borrowed for `'a`.
        unsafe { Self::from_raw(T::DTYPE, bytemuck::cast_slice::<T, u8>(data)) }
    }
}

impl<'a, T: Storable> From<&'a Vec<T>> for Input<'a> {
    fn from(data: &'a Vec<T>) -> Self {
        data.as_slice().into()
    }
}

impl<'a, T: Storable, const N: usize> From<&'a [T; N]> for Input<'a> {
    fn from(data: &'a [T; N]) -> Self {
        data.as_slice().into()
    }
}
