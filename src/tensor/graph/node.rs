//! One value of the graph: an expression over other values, or the buffer that it was computed into.
//!
//! An expression's value never changes. Stored memory is written in place only once no expression needs it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::expression::{Expression, Kind, Source};
use super::state::Graph;
use crate::host::unique_id;
use crate::kernels::dtype::DType;
use crate::tensor::layout::Shape;
use crate::{Buffer, Device};

#[derive(Clone)]
pub(in crate::tensor) enum Contents {
    Pending(Arc<Expression>),
    Stored(Buffer),
}

/// At least the size of the expression that would compute a value from stored ones.
#[derive(Clone, Copy, Default)]
pub(in crate::tensor) struct Measure {
    pub nodes: u32,
    pub cost: u32,
    pub buffers: u32,
    /// The longest path of nodes down to one whose measure is exact.
    pub unchecked: u32,
    /// The elements in the largest of those buffers.
    pub largest: usize,
    /// It holds a reduction that is split, and so takes a kernel of its own. Nothing is gained by putting that off.
    pub is_due: bool,
}

struct State {
    contents: Contents,
    measure: Measure,
    consumers: SmallVec<[Weak<Node>; 2]>,
}

/// Its elements are in C order.
pub(in crate::tensor) struct Node {
    /// A pending node's is higher than those of the pending nodes that it reads.
    pub id: u64,
    pub device: Device,
    pub dtype: DType,
    pub shape: Shape,
    pub size: usize,
    /// The recording that it was made in, or zero. Only there may it be computed.
    pub recording: u64,
    /// Users have its buffer, so writes must land there.
    pub is_shared: AtomicBool,
    /// Some kernel has computed it without storing it.
    pub was_computed: AtomicBool,
    /// The last walk that came by, so that a walk need keep no set.
    pub last_walk: AtomicU64,
    holders: AtomicU32,
    state: Mutex<State>,
}

impl Node {
    pub fn new(device: &Device, dtype: DType, shape: Shape, contents: Contents) -> Arc<Self> {
        let state = State { contents: contents.clone(), measure: Measure::default(), consumers: SmallVec::new() };
        let node = Arc::new(Self {
            id: unique_id(),
            device: device.clone(),
            dtype,
            size: shape.iter().product(),
            shape,
            recording: device.recording(),
            is_shared: false.into(),
            was_computed: false.into(),
            last_walk: 0.into(),
            holders: 0.into(),
            state: state.into(),
        });
        node.set(contents);
        node
    }

    /// Gives it contents that have the same value as those before.
    pub fn set(self: &Arc<Self>, contents: Contents) {
        let mut measure = Measure { buffers: 1, largest: self.size, ..Measure::default() };
        if let Contents::Pending(expression) = &contents {
            let is_due = matches!(expression.kind, Kind::Reduce { parts: 2.., .. });
            measure = Measure { nodes: 1, cost: expression.cost(), unchecked: 1, is_due, ..Measure::default() };
            for input in expression.nodes() {
                let other = input.add_consumer(self);
                measure.nodes += other.nodes;
                measure.cost += other.cost;
                measure.buffers += other.buffers;
                measure.largest = measure.largest.max(other.largest);
                measure.unchecked = measure.unchecked.max(other.unchecked + 1);
                measure.is_due |= other.is_due;
            }
        }
        let mut state = self.state.lock();
        state.measure = measure;
        let earlier = std::mem::replace(&mut state.contents, contents);
        // Dropping buffers may call the driver.
        drop(state);
        drop(earlier);
    }

    fn add_consumer(&self, consumer: &Arc<Self>) -> Measure {
        let mut state = self.state.lock();
        let consumers = &mut state.consumers;
        if consumers.len() == consumers.capacity() {
            consumers.retain(|known| known.strong_count() > 0);
            consumers.reserve(consumers.len());
        }
        consumers.push(Arc::downgrade(consumer));
        state.measure
    }

    pub fn contents(&self) -> Contents {
        self.state.lock().contents.clone()
    }

    pub fn expression(&self) -> Option<Arc<Expression>> {
        if let Contents::Pending(expression) = &self.state.lock().contents {
            Some(Arc::clone(expression))
        } else {
            None
        }
    }

    pub fn buffer(&self) -> Option<Buffer> {
        if let Contents::Stored(buffer) = &self.state.lock().contents { Some(buffer.clone()) } else { None }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.state.lock().contents, Contents::Pending(_))
    }

    /// Whether others may write to its memory without telling us.
    pub fn is_shared_outside(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed) && self.buffer().is_some_and(|buffer| buffer.is_shared_outside())
    }

    pub fn measure(&self) -> Measure {
        self.state.lock().measure
    }

    pub fn set_measure(&self, measure: Measure) {
        self.state.lock().measure = measure;
    }

    pub fn bytes(&self) -> u64 {
        self.size as u64 * self.dtype.size() as u64
    }

    /// Whether it is much larger than all that it is computed from, as the pairs of two sets are.
    pub fn is_expansion(&self) -> bool {
        self.size / 4 > self.measure().largest
    }

    /// Whether a tensor has it as its value.
    pub fn is_held(&self) -> bool {
        self.holders.load(Ordering::Relaxed) > 0
    }

    /// The pending nodes that read it.
    pub fn consumers(&self) -> Vec<Arc<Self>> {
        let known = std::mem::take(&mut self.state.lock().consumers);
        let pending = Vec::from_iter(known.iter().filter_map(Weak::upgrade).filter(|node| node.is_pending()));
        self.state.lock().consumers.extend(pending.iter().map(Arc::downgrade));
        pending
    }

    /// The nearest held nodes that depend on it, among those that `counts`. Once they are stored, none of those does.
    pub fn readers(&self, counts: impl Fn(&Self) -> bool) -> Vec<Arc<Self>> {
        let (mut next, mut seen, mut found) = (self.consumers(), HashSet::new(), Vec::new());
        while let Some(node) = next.pop() {
            if !seen.insert(node.id) {
                continue;
            } else if node.is_held() && counts(&node) {
                found.push(node);
            } else {
                next.extend(node.consumers());
            }
        }
        found
    }

    /// Makes all that reads it read `copy` instead, which is stored and has the same value.
    pub fn move_consumers_to(&self, copy: &Arc<Self>) {
        for consumer in self.consumers() {
            if let Contents::Pending(expression) = &mut consumer.state.lock().contents {
                let inputs = Arc::make_mut(expression).inputs.iter_mut();
                let own = inputs.filter(|input| input.node().is_some_and(|node| node.id == self.id));
                own.for_each(|input| input.source = Source::Node(Arc::clone(copy)));
            }
            copy.add_consumer(&consumer);
        }
        self.state.lock().consumers.clear();
    }

    /// Notes that only deferred work keeps its memory alive, if that is so.
    pub fn note_if_orphan(self: &Arc<Self>) {
        if !self.is_held() && Arc::strong_count(self) > 1 && !self.is_pending() {
            Graph::of(&self.device).add_orphan(self, self.bytes());
        }
    }
}

/// A tensor's claim on a node, which says that the value may still be asked for.
pub(in crate::tensor) struct Held(pub Arc<Node>);

impl Held {
    pub fn new(node: Arc<Node>) -> Self {
        node.holders.fetch_add(1, Ordering::Relaxed);
        Self(node)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.holders.fetch_sub(1, Ordering::Relaxed);
        if !crate::host::fork::is_forked() {
            self.0.note_if_orphan();
        }
    }
}
