//! A tensor, and the storage that its views share.

use std::cell::RefCell;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::graph::bounds::Locked;
use super::graph::evaluate;
use super::graph::expression::{Expression, Input, Kind, Source};
use super::graph::node::{Contents, Held, Node};
use super::layout::{Layout, Tuple};
use crate::error::{Result, ensure};
use crate::gpu::api::recording;
use crate::kernels::dtype::{self, DType};
use crate::kernels::operations::Op;
use crate::{Buffer, Device};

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
    /// The recording that has made it, until that has ended well, or else zero.
    recording: AtomicU64,
}

/// The storages that a recording has made. If they are not kept they lose their values, which nothing will compute.
#[derive(Default)]
pub(super) struct Made(Vec<Weak<Storage>>);

thread_local!(pub(super) static MADE: RefCell<Made> = const { RefCell::new(Made(Vec::new())) });

pub(super) struct Value {
    pub node: Held,
    /// A write that is still to be made to the node's memory.
    pub write: Option<Box<Write>>,
}

pub(super) struct Write {
    pub layout: Layout,
    pub value: Held,
}

impl Made {
    fn add(&mut self, storage: &Arc<Storage>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|known| known.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.push(Arc::downgrade(storage));
    }

    pub fn alive(&self) -> Vec<Arc<Storage>> {
        self.0.iter().filter_map(Weak::upgrade).collect()
    }

    /// Makes them storages like any other.
    pub fn keep(&mut self) {
        self.alive().iter().for_each(|storage| storage.recording.store(0, Ordering::Relaxed));
        self.0.clear();
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        for storage in self.alive() {
            let nothing = Arc::new(Expression { kind: Kind::Copy, inputs: Default::default() });
            storage.replace(Node::new(&storage.device, DType::U8, smallvec::smallvec![0], Contents::Pending(nothing)));
        }
    }
}

impl Storage {
    /// Whether it comes from the recording that this thread is in, or both are from none.
    pub fn is_in_scope(&self) -> bool {
        self.recording.load(Ordering::Relaxed) == self.device.recording()
    }

    /// The node that holds its present value.
    pub fn node(&self, graph: &Locked<'_>) -> Result<Arc<Node>> {
        if self.is_in_scope() {
            self.finish_write(graph)?;
        } else {
            ensure!(
                self.recording.load(Ordering::Relaxed) == 0,
                InvalidArgument,
                "the tensor has no values: it was made in a recording that has failed, or is still open on another thread"
            );
            // Its past is not to be replayed, and each run is to find its values in the same memory.
            recording::outside(|| self.share(graph))?;
        }
        Ok(Arc::clone(&self.value.lock().node.0))
    }

    /// Ties it to its memory.
    pub fn share(&self, graph: &Locked<'_>) -> Result<Buffer> {
        let node = self.node(graph)?;
        let buffer = evaluate::store(&node)?;
        buffer.watcher(|| Arc::clone(&node) as _);
        node.is_shared.store(true, Ordering::Relaxed);
        Ok(buffer)
    }
}

impl Tensor {
    /// All of a node, with storage of its own.
    pub(super) fn of(node: Arc<Node>) -> Self {
        let (layout, dtype, device) = (Layout::contiguous(&node.shape), node.dtype, node.device.clone());
        let (recording, value) = (device.recording(), Value { node: Held::new(node), write: None }.into());
        let storage = Arc::new(Storage { device, value, recording: recording.into() });
        if recording != 0 {
            MADE.with_borrow_mut(|made| made.add(&storage));
        }
        Self { storage, layout, dtype }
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

    /// The device's default type of a kind.
    pub(super) fn widest(&self, kind: dtype::Kind) -> DType {
        DType::widest(kind, self.device().info().features)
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
        self.storage.node(graph)
    }

    /// Its present value, as an operand of an expression of this shape.
    pub(super) fn input(&self, graph: &Locked<'_>, shape: &[usize]) -> Result<Input> {
        let mut strides = self.layout.broadcast_strides(shape)?;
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
        if node.dtype != self.dtype {
            evaluate::store(&node)?;
        } else if graph.is_outermost && node.measure().is_due {
            // By now the user's temporaries have gone, so the kernels know what is worth storing.
            evaluate::reduce_parts(&node)?;
        }
        Ok(Input::new(Source::Node(node), self.dtype, offset, strides))
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tensor({} of shape {} on {})", self.dtype, Tuple(self.shape()), self.device().info())
    }
}
