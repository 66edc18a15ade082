//! Writes through views.
//!
//! A write of everything gives the storage a new node. So does a write of most of it, if the old values are not stored
//! yet or are still needed. Any other write waits for the storage's next use. By then the caller has dropped the value,
//! so the kernel can store it straight into its place and nowhere else.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::{SmallVec, smallvec};

use super::elementwise::Operand;
use super::graph::bounds::{Locked, with_graph};
use super::graph::evaluate;
use super::graph::expression::{Input, Kind, Source, Stored};
use super::graph::node::{Held, Node};
use super::handle::{Storage, Tensor, Value, Write};
use super::layout::{Layout, Tuple};
use crate::error::{Result, ensure};
use crate::kernels::constant::Constant;
use crate::kernels::dtype::DType;
use crate::kernels::operations::Op;

impl Tensor {
    /// Does `self[...] = value`. The value is broadcast and cast, and may overlap this tensor.
    pub fn assign<'a>(&self, value: impl Into<Operand<'a>>) -> Result<()> {
        let value = value.into();
        self.check_writable()?;
        let value = match value {
            // Python ends `a[key] += b` with this.
            Operand::Tensor(value) if self.is_same_view(value) => return Ok(()),
            Operand::Tensor(value) => value.clone(),
            Operand::Number(number) => Self::full(self.device(), self.dtype, &[], number)?,
        };
        let value = value.without_surplus_axes(self.ndim())?;
        with_graph(self.device(), |graph| self.write(graph, value.input(graph, self.shape())?))
    }

    /// Stores the result of an operation here, as NumPy's `out=` and `+=` do. The result may be cast within its kind
    /// or to a higher one, such as from `float64` to `float32`, but not from a float to an integer.
    pub fn assign_result(&self, op: Op, operands: &[Operand<'_>]) -> Result<()> {
        self.check_writable()?;
        let result = Self::apply_on(self.device(), op, operands)?;
        let (name, from, to) = (op.name(), result.dtype, self.dtype);
        ensure!(
            from.kind() <= to.kind(),
            InvalidArgument,
            "cannot cast the output of `{name}` from {from} to {to} with the casting rule 'same_kind'"
        );
        with_graph(self.device(), |graph| {
            let input = result.input(graph, self.shape())?;
            let own = self.storage.value.lock().node.0.clone();
            match input.node() {
                Some(node) if (from, &result.layout) == (to, &self.layout) && self.replaces(&own) => {
                    self.storage.replace(Arc::clone(node));
                    Ok(())
                }
                _ => self.write(graph, input),
            }
        })
    }

    /// Lets a kernel write to its memory, once all that needs the present values has been computed.
    pub(crate) fn write_in_place<T>(&self, write: impl FnOnce(&Stored) -> Result<T>) -> Result<T> {
        self.check_writable()?;
        with_graph(self.device(), |graph| {
            let node = self.node(graph)?;
            let buffer = evaluate::store(&node)?;
            evaluate::release(&node)?;
            write(&Stored::new(&buffer, self.dtype, self.layout.clone()))
        })
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        ensure!(
            self.size() == 0 || !self.layout.overlaps_itself(),
            InvalidArgument,
            "the tensor of shape {} is read-only, as it repeats elements, like a broadcast; write to a copy of it",
            Tuple(self.shape())
        );
        Ok(())
    }

    fn is_same_view(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage) && (self.dtype, &self.layout) == (other.dtype, &other.layout)
    }

    /// Whether a write to this view should give its storage a new node. The view must cover the old one, whose memory
    /// no user has, and which is not so large that the device may lack room for both.
    fn replaces(&self, node: &Node) -> bool {
        (self.dtype, self.size(), self.layout.offset) == (node.dtype, node.size, 0)
            && !node.is_shared.load(Ordering::Relaxed)
            && (is_small(node) || node.is_pending())
            && self.storage.is_in_scope()
    }

    fn write(&self, graph: &Locked<'_>, mut input: Input) -> Result<()> {
        if self.size() == 0 {
            return Ok(());
        }
        let mut order = self.layout.memory_order();
        order.retain(|axis| self.shape()[*axis] > 1);
        let layout = self.layout.permuted(&order);
        input.strides = order.iter().map(|&axis| input.strides[axis]).collect();
        let value = graph.defer(self.dtype, layout.shape.clone(), Kind::Copy, smallvec![input.cast_to(self.dtype)])?;
        if self.replaces(&self.storage.value.lock().node.0.clone()) {
            self.storage.replace(value);
            return Ok(());
        }
        let node = self.node(graph)?;
        if node.is_pending()
            && let Some(patched) = patched(graph, &node, &layout, &value)?
        {
            self.storage.replace(patched);
            return Ok(());
        }
        evaluate::store(&node)?;
        if node.is_shared.load(Ordering::Relaxed) {
            // The value is not held, or the buffer's watcher would store it before the kernel that writes it.
            return write_to(graph, &node, &layout, &value).map(drop);
        }
        self.storage.value.lock().write = Some(Box::new(Write { layout, value: Held::new(value) }));
        Ok(())
    }
}

/// Whether the device can be expected to hold a second copy.
fn is_small(node: &Node) -> bool {
    node.bytes() <= node.device.engine().working_bytes
}

impl Storage {
    pub(super) fn replace(&self, node: Arc<Node>) {
        let earlier = std::mem::replace(&mut *self.value.lock(), Value { node: Held::new(node), write: None });
        drop(earlier);
    }

    /// Makes the write that is waiting, if any. If that fails, it goes on waiting.
    pub(super) fn finish_write(&self, graph: &Locked<'_>) -> Result<()> {
        let Some(write) = self.value.lock().write.take() else { return Ok(()) };
        let node = Arc::clone(&self.value.lock().node.0);
        match write_to(graph, &node, &write.layout, &write.value.0) {
            Ok(patched) => {
                drop((write, node));
                patched.into_iter().for_each(|patched| self.replace(patched));
                Ok(())
            }
            Err(error) => {
                self.value.lock().write = Some(write);
                Err(error)
            }
        }
    }
}

/// Writes to a stored node in place, or else gives a new node with the result.
fn write_to(graph: &Locked<'_>, node: &Arc<Node>, layout: &Layout, value: &Arc<Node>) -> Result<Option<Arc<Node>>> {
    let (buffer, readers) = (evaluate::store(node)?, node.readers(|reader| reader.id != value.id));
    let is_read = !readers.is_empty();
    if !is_read && evaluate::store_into(value, &buffer, layout)? {
        return Ok(None);
    }
    // The old values are still needed. A new node takes one pass over memory, where a copy of them would take two.
    if let Some(patched) = patched(graph, node, layout, value)? {
        return Ok(Some(patched));
    }
    evaluate::release_from(node, readers)?;
    if !(is_read && evaluate::store_into(value, &buffer, layout)?) {
        evaluate::store(value)?;
        evaluate::store_into(value, &buffer, layout)?;
    }
    Ok(None)
}

/// A node like this one but for the value in a view, if that view is a box with most of the elements.
fn patched(graph: &Locked<'_>, node: &Arc<Node>, layout: &Layout, value: &Arc<Node>) -> Result<Option<Arc<Node>>> {
    let is_most = value.dtype == node.dtype && value.size >= node.size.div_ceil(2);
    let may_replace = is_most && is_small(node) && !node.is_shared.load(Ordering::Relaxed);
    let found = (may_replace && u32::try_from(node.size).is_ok()).then(|| layout.as_box(node.size));
    let Some([shape, starts]) = found.flatten() else { return Ok(None) };
    let (mut inputs, mut inside) = (SmallVec::new(), Input::whole(value));
    for axis in (0..shape.len()).filter(|&axis| layout.shape[axis] < shape[axis]) {
        let (start, along) = (starts[axis] as isize, (0..shape.len()).map(|other| (other == axis).into()));
        inputs.push(Input::new(Source::Index, DType::U32, -start, along.collect()));
        inputs.push(Input::constant(Constant::of_u32(layout.shape[axis] as u32)));
        inside.offset -= start * inside.strides[axis];
    }
    inputs.extend([Input { strides: Layout::contiguous(&shape).strides, ..Input::whole(node) }, inside]);
    graph.defer(node.dtype, shape, Kind::Patch, inputs).map(Some)
}
