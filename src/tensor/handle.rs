//! A tensor, and the storage that its views share.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::graph::bounds::Locked;
use super::graph::evaluate;
use super::graph::node::{Held, Input, Kind, Node, Source};
use super::layout::{Layout, Tuple};
use crate::Device;
use crate::error::{Result, ensure, error};
use crate::kernels::dtype::DType;
use crate::kernels::operations::Op;

/// A typed, strided view of memory on a device, or of a value that will be computed when it is needed.
///
/// A clone is the same view. A write through any view shows in all the others, and in nothing that was computed
/// from them before.
#[derive(Clone)]
pub struct Tensor {
    pub(super) storage: Arc<Storage>,
    pub(super) layout: Layout,
    pub(super) dtype: DType,
}

pub(super) struct Storage {
    device: Device,
    pub value: Mutex<Value>,
}

pub(super) struct Value {
    pub node: Held,
    /// A write that is still to be made to the node's memory.
    pub write: Option<Box<Write>>,
}

pub(super) struct Write {
    pub layout: Layout,
    pub value: Held,
}

impl Tensor {
    /// All of a node, with storage of its own.
    pub(super) fn of(node: Arc<Node>) -> Self {
        let (layout, dtype, device) = (Layout::contiguous(&node.shape), node.dtype, node.device.clone());
        Self {
            storage: Arc::new(Storage { device, value: Value { node: Held::new(node), write: None }.into() }),
            layout,
            dtype,
        }
    }

    pub(super) fn with_layout(&self, layout: Layout) -> Self {
        Self { storage: Arc::clone(&self.storage), layout, dtype: self.dtype }
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// How many elements apart neighbours along each axis lie.
    pub fn strides(&self) -> &[isize] {
        &self.layout.strides
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.layout.shape.len()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// Whether its elements lie in C order, with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// Whether the two are views of the same memory, and the spans that they reach overlap.
    pub fn shares_memory_with(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|tensor| {
            let ([low, high], size) = (tensor.layout.bounds(), tensor.dtype.size() as isize);
            (tensor.storage.value.lock().node.0.id, low * size..(high + 1) * size)
        });
        self.size() > 0
            && other.size() > 0
            && own.0 == others.0
            && own.1.start < others.1.end
            && others.1.start < own.1.end
    }

    /// The node that holds its storage's present value.
    pub(super) fn node(&self, graph: &Locked<'_>) -> Result<Arc<Node>> {
        let (own, wanted) = (self.device(), graph.device);
        ensure!(
            own == wanted,
            InvalidHandle,
            "the tensors are on different devices: {} and {}",
            wanted.info(),
            own.info()
        );
        self.storage.finish_write(graph)?;
        Ok(Arc::clone(&self.storage.value.lock().node.0))
    }

    /// Its present value, as an operand of an expression of this shape.
    pub(super) fn input(&self, graph: &Locked<'_>, shape: &[usize]) -> Result<Input> {
        let mut strides = self.layout.broadcast_strides(shape).ok_or_else(|| {
            error!(
                InvalidArgument,
                "could not broadcast a tensor from shape {} into shape {}",
                Tuple(self.shape()),
                Tuple(shape)
            )
        })?;
        let (mut node, mut offset) = (self.node(graph)?, self.layout.offset);
        let is_one_part =
            || self.shape().iter().zip(self.strides()).all(|(&extent, stride)| extent == 1 || stride % 2 == 0);
        if node.dtype != self.dtype && node.dtype.real() == self.dtype && node.is_pending() && is_one_part() {
            // The real or imaginary parts can be computed without storing the numbers.
            let kind = Kind::Apply(if offset % 2 == 0 { Op::Real } else { Op::Imag });
            node = graph.defer(self.dtype, node.shape.clone(), kind, smallvec::smallvec![Input::whole(&node)])?;
            offset /= 2;
            strides.iter_mut().for_each(|stride| *stride /= 2);
        }
        // By now the user's temporaries in a due reduction have gone, so its kernel knows what is worth storing.
        if node.dtype != self.dtype || (graph.is_outermost && node.measure().is_due) {
            evaluate::store(&node)?;
        }
        Ok(Input::new(Source::Node(node), self.dtype, offset, strides))
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tensor({} of shape {} on {})", self.dtype, Tuple(self.shape()), self.device().info())
    }
}
