//! Tensors in CUDA, and CUDA's arrays as sources of tensors and as the arguments of kernels.

use std::ops::Range;
use std::sync::Arc;

use super::handle::Tensor;
use super::layout::{self, Layout, Tuple};
use crate::error::{Result, ensure, error};
use crate::gpu::api::arg::{Indirect, Operand};
use crate::host::guard;
use crate::kernels::dtype::DType;
use crate::plan::runs::Runs;
use crate::{Arg, Buffer, CudaMapping, Device, Key};

/// Describes a strided array in CUDA's memory, such as a tensor of PyTorch.
///
/// Vulkan cannot reach memory that CUDA has allocated, so each use copies it on the GPU, in order with the work on
/// every stream of the primary context. Memory of a [`CudaMapping`] is used where it is.
#[derive(Clone, Debug)]
pub struct CudaArray {
    device: Device,
    dtype: DType,
    /// In bytes from the start of the span.
    layout: Layout,
    /// The addresses from its lowest byte to its highest.
    span: Range<u64>,
    is_writable: bool,
}

impl CudaArray {
    /// `address` is the `CUdeviceptr` of the first element. With no strides it is in C order.
    ///
    /// # Safety
    /// The elements lie in one of CUDA's allocations during each use, and may be written if `is_writable`.
    pub unsafe fn new(
        device: &Device,
        address: u64,
        dtype: DType,
        shape: &[usize],
        byte_strides: Option<&[isize]>,
        is_writable: bool,
    ) -> Result<Self> {
        guard::call(|| {
            let (cuda, count) = (device.engine().queue.cuda()?, layout::checked_size(shape)?);
            let mut layout = Layout::in_bytes(shape, dtype.size(), byte_strides);
            let what =
                || format!("{dtype} of shape {} with strides {} at {address:#x}", Tuple(shape), Tuple(&layout.strides));
            ensure!(layout.strides.len() == shape.len(), InvalidArgument, "{} needs one stride for each axis", what());
            let mut span = address..address;
            if count > 0 {
                let [low, high] = layout.bounds();
                let ends =
                    [low, high.saturating_add(dtype.size() as isize)].map(|end| address.checked_add_signed(end as i64));
                let [Some(start), Some(end)] = ends else {
                    return Err(error!(OutOfRange, "{} lies outside all memory", what()));
                };
                cuda.check_range(start, end - start)?;
                (span, layout.offset) = (start..end, -low);
            }
            Ok(Self { device: device.clone(), dtype, layout, span, is_writable })
        })
    }

    /// Whether it is memory of a [`CudaMapping`], which takes no copy.
    pub fn is_mapped(&self) -> bool {
        self.mapped().is_some()
    }

    /// A tensor with its present elements, which shares its memory only if it [is mapped](Self::is_mapped).
    pub fn to_tensor(&self) -> Result<Tensor> {
        guard::call(|| match self.mapped() {
            Some(buffer) => self.view(&buffer),
            // Nobody else has the copy, so later writes need not keep to its memory.
            None if self.is_contiguous() && self.len() / (self.dtype.size() as u64) < u32::MAX.into() => self
                .dtype
                .check_on(self.device.info().features)
                .and_then(|()| Ok(Tensor::from_result(self.fetch()?, self.dtype, &self.layout.shape))),
            // A view could repeat elements, or keep a far larger span alive.
            None => self.view(&self.fetch()?)?.copy(),
        })
    }

    fn len(&self) -> u64 {
        self.span.end - self.span.start
    }

    fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous_by(self.dtype.size() as isize)
    }

    fn runs(&self) -> Runs {
        Runs::of(self.dtype.size() as u64, self.layout.strides.iter().copied().zip(self.layout.shape.iter().copied()))
    }

    fn mapped(&self) -> Option<Buffer> {
        self.device.find_mapped(self.span.start, self.len())
    }

    /// A copy of the span.
    fn fetch(&self) -> Result<Buffer> {
        // SAFETY: the span holds the elements, which `new` was promised.
        unsafe { Buffer::from_cuda(&self.device, self.span.start, self.len()) }
    }

    fn view(&self, span: &Buffer) -> Result<Tensor> {
        Tensor::from_buffer(span, self.dtype, &self.layout.shape, Some(&self.layout.strides), self.layout.offset as u64)
    }
}

impl Indirect for CudaArray {
    fn open(&self, is_written: bool) -> Result<(Buffer, bool)> {
        ensure!(
            self.is_writable || !is_written,
            InvalidArgument,
            "the kernel writes to a CUDA array that is read-only"
        );
        match self.mapped() {
            Some(buffer) => self.view(&buffer)?.open(is_written),
            None if self.is_contiguous() => Ok((self.fetch()?, true)),
            None => Ok((self.view(&self.fetch()?)?.open(is_written)?.0, true)),
        }
    }

    fn write_back(&self, mut copy: Buffer) -> Result<()> {
        if let Some(buffer) = self.mapped() {
            return self.view(&buffer)?.write_back(copy);
        } else if !self.is_contiguous() {
            let span = Buffer::for_cuda(&self.device, self.len())?;
            self.view(&span)?.write_back(std::mem::replace(&mut copy, span))?;
        }
        // SAFETY: `open` has found that the elements may be written, and the copy is as long as their span.
        unsafe { copy.copy_to_cuda(self.span.start, &self.runs()) }
    }

    fn share(&self) -> Result<Buffer> {
        let advice = "copy it to a tensor, or let CUDA use a tensor's memory";
        let refusal =
            || error!(InvalidArgument, "a sequence or a job cannot take memory that CUDA has allocated; {advice}");
        self.view(&self.mapped().ok_or_else(refusal)?)?.to_buffer()
    }

    fn foreign_addresses(&self) -> Option<Range<u64>> {
        (!self.runs().has_gaps()).then(|| self.span.clone())
    }
}

impl<'a> Arg<'a> {
    /// The elements of a CUDA array, in C order, for reading or writing.
    pub fn cuda(key: impl Into<Key<'a>>, array: &CudaArray) -> Self {
        Self::elements(key, Operand::Indirect(Arc::new(array.clone())), array.dtype)
    }
}

impl Tensor {
    /// Lets CUDA use its memory, with no copy. The address is that of its first element, and the others lie at its
    /// [strides](Self::strides).
    ///
    /// CUDA may then write at any time, so each operation that reads the memory runs at once, and is not fused.
    pub fn map_to_cuda(&self) -> Result<CudaMapping> {
        self.device().cuda_ordinal()?;
        let stored = self.share()?;
        stored.buffer.map_to_cuda_at(if self.size() == 0 { 0 } else { (stored.offset * self.dtype.size()) as u64 })
    }
}
