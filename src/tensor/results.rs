//! The ways to a tensor's elements: on the host, in a buffer, or from inside another kernel.

use super::graph::bounds::{Locked, with_graph};
use super::graph::evaluate;
use super::graph::expression::{Kind, Stored};
use super::handle::Tensor;
use super::layout::{Layout, Tuple};
use crate::Buffer;
use crate::error::{Result, ensure, error};
use crate::host::slice::HostSlice;
use crate::kernels::dtype::{DType, Element};
use crate::kernels::fused::Program;

/// A kernel over this many elements takes no longer than one over a single element.
const SMALL: usize = 1 << 14;

/// Starts the work that these tensors need, and does not wait for it. No result depends on calling this.
pub fn evaluate(tensors: &[&Tensor]) -> Result<()> {
    tensors.chunk_by(|a, b| a.device() == b.device()).try_for_each(|tensors| {
        with_graph(tensors[0].device(), |graph| {
            evaluate::store_all(tensors.iter().map(|tensor| tensor.node(graph)).collect::<Result<_>>()?)
        })
    })
}

impl Stored {
    /// The bytes of a contiguous view.
    pub(super) fn bytes(&self) -> Result<Buffer> {
        let (count, size) = (self.shape.iter().product::<usize>() as u64, self.dtype.size() as u64);
        let start = if count == 0 { 0 } else { self.offset as u64 * size };
        self.buffer.slice(start..start + count * size)
    }
}

impl Tensor {
    /// Copies its elements, in C order, to memory of their size. It waits for the work that they need.
    pub fn read_bytes(&self, output: &mut [u8]) -> Result<()> {
        // SAFETY: `output` is borrowed for longer than the call, and any bytes are valid in it.
        self.read_into(unsafe { HostSlice::new(output, true) })
    }

    /// Like [`read_bytes`](Self::read_bytes), for memory that need not be initialised.
    pub(crate) fn read_into(&self, output: HostSlice) -> Result<()> {
        let (needed, given) = ((self.size() * self.dtype.size()) as u64, output.len());
        ensure!(needed == given, InvalidArgument, "{self:?} takes {needed} bytes, and the output has {given}");
        self.device().forbid_recording("read a tensor")?;
        if self.size() == 1 && with_graph(self.device(), |graph| self.read_original(graph, output))? {
            return Ok(());
        }
        self.contiguous()?.stored()?.bytes()?.read_into(output)
    }

    /// If it is a deferred copy of one element, as `x[i]` is in Python, reads that element, which takes no kernel.
    fn read_original(&self, graph: &Locked<'_>, output: HostSlice) -> Result<bool> {
        let node = self.node(graph)?;
        let expression = node.expression().filter(|own| node.size == 1 && matches!(own.kind, Kind::Copy));
        let input = expression.as_ref().map(|copy| &copy.inputs[0]);
        let Some(input) = input.filter(|input| [input.dtype, node.dtype] == [self.dtype; 2]) else { return Ok(false) };
        // Storing a small value takes no longer than computing one element of it, and it may be needed again.
        let Some(source) = input.node().filter(|source| source.size <= SMALL || !source.is_pending()) else {
            return Ok(false);
        };
        let place = Layout { offset: input.offset, ..Layout::contiguous(&[]) };
        Stored::new(&evaluate::store(source)?, self.dtype, place).bytes()?.read_into(output).map(|()| true)
    }

    /// Its elements in C order. Bools are read as `u8`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let is_right = T::DTYPE == self.dtype || (T::DTYPE, self.dtype) == (DType::U8, DType::Bool);
        ensure!(is_right, InvalidArgument, "a tensor of {} cannot be read as {}; cast it first", self.dtype, T::DTYPE);
        let failure = |()| error!(OutOfMemory, "cannot allocate host memory for {self:?}");
        let mut elements = bytemuck::allocation::try_zeroed_vec(self.size()).map_err(failure)?;
        self.read_bytes(bytemuck::cast_slice_mut(&mut elements)).map(|()| elements)
    }

    /// Its memory, which it keeps from now on, so that writes to either show in the other. It must be contiguous.
    pub fn to_buffer(&self) -> Result<Buffer> {
        ensure!(
            self.is_contiguous(),
            InvalidArgument,
            "a tensor of shape {} with strides {} is not contiguous, so no buffer is its memory; copy it first",
            Tuple(self.shape()),
            Tuple(self.strides())
        );
        self.share()?.bytes()
    }

    /// Ties its storage to its memory, for users or later launches that have the buffer.
    pub(crate) fn share(&self) -> Result<Stored> {
        let buffer = with_graph(self.device(), |graph| self.storage.share(graph))?;
        Ok(Stored::new(&buffer, self.dtype, self.layout.clone()))
    }

    /// Its present elements in memory, for reading only.
    pub(crate) fn stored(&self) -> Result<Stored> {
        let buffer = with_graph(self.device(), |graph| evaluate::store(&self.node(graph)?))?;
        Ok(Stored::new(&buffer, self.dtype, self.layout.clone()))
    }

    /// Gives `launch` a program that computes the elements of tensors which have one shape and are not empty.
    pub(crate) fn with_elements<T>(tensors: &[&Self], launch: impl FnOnce(&Program) -> Result<T>) -> Result<T> {
        let (shape, count) = (tensors[0].shape(), tensors[0].size());
        ensure!(count <= u32::MAX as usize, Unsupported, "the tensor has {count} elements; the limit is {}", u32::MAX);
        ensure!(count > 0, Internal, "a kernel was given an empty tensor");
        with_graph(tensors[0].device(), |graph| {
            let views = tensors.iter().map(|tensor| tensor.input(graph, shape)).collect::<Result<Vec<_>>>()?;
            launch(&evaluate::elements(graph.device, shape, &views)?)
        })
    }
}
