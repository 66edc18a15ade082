//! Adds nodes to the graph, and evaluates some early so that an endless loop takes bounded time and memory a round.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::evaluate;
use super::expression::{Expression, Input, Kind};
use super::node::{Contents, Measure, Node};
use super::state::Graph;
use crate::Device;
use crate::error::Result;
use crate::host::{guard, unique_id};
use crate::kernels::dtype::DType;
use crate::tensor::layout::Shape;

/// A larger expression gains little from being one kernel, and takes long to compile.
const LIMIT: Measure = Measure { nodes: 48, cost: 800, buffers: 16, unchecked: 3, largest: 0, is_due: false };
/// The expression of a large expansion may be this many times as large, since cutting it would store it.
const EXPANSION_ROOM: u32 = 3;
const LARGE_EXPANSION: usize = 1 << 24;

/// Shows that this thread has a device's graph to itself.
pub(in crate::tensor) struct Locked<'a> {
    pub device: &'a Device,
    /// It is in a call from a user, and not in a part of another operation.
    pub is_outermost: bool,
}

/// Runs the body of an operation on tensors.
pub(in crate::tensor) fn with_graph<T>(device: &Device, body: impl FnOnce(&Locked<'_>) -> Result<T>) -> Result<T> {
    guard::call(|| {
        let graph = Graph::of(device);
        let (is_outermost, _lock) = (!graph.is_locked_here(), graph.lock()?);
        if is_outermost {
            // Had the work not been put off, these would have been freed.
            for orphan in graph.take_orphans(device.engine().working_bytes / 4).iter().filter_map(|node| node.upgrade())
            {
                let is_ours = |reader: &Node| [0, device.recording()].contains(&reader.recording);
                evaluate::store_all(orphan.readers(|reader| reader.size <= orphan.size && is_ours(reader)))?;
            }
        }
        body(&Locked { device, is_outermost })
    })
}

impl Locked<'_> {
    /// A node that will compute an expression.
    pub fn defer(&self, dtype: DType, shape: Shape, kind: Kind, inputs: SmallVec<[Input; 2]>) -> Result<Arc<Node>> {
        let features = self.device.info().features;
        inputs.iter().map(|input| input.cast).chain([dtype]).try_for_each(|used| used.check_on(features))?;
        let changeable =
            Vec::from_iter(inputs.iter().filter_map(Input::node).filter(|input| input.is_shared_outside()).cloned());
        let node = Node::new(self.device, dtype, shape, Contents::Pending(Arc::new(Expression { kind, inputs })));
        for input in changeable {
            evaluate::release_from(&input, vec![Arc::clone(&node)])?;
        }
        // The measure counts a node once for each path to it, so it is made exact before it is believed. That
        // takes longer than the rest of an operation, so a few steps may pass the limit.
        let is_check_due = node.measure().unchecked > LIMIT.unchecked;
        while is_check_due && self.fullness(&node) > 1.0 {
            let pending = remeasure(&node);
            let Some(cut) = self.choose_cut(&pending[1..]).filter(|_| self.fullness(&node) > 1.0) else { break };
            evaluate::store(cut)?;
        }
        Ok(node)
    }

    /// The share of the limit on one expression that a node takes. Above 1, the expression must be cut.
    fn fullness(&self, node: &Node) -> f32 {
        let room = if node.size >= LARGE_EXPANSION && node.is_expansion() { EXPANSION_ROOM } else { 1 };
        let measure = node.measure();
        let buffers = LIMIT.buffers.min(self.device.storage_bindings().saturating_sub(1));
        let shares =
            [(measure.nodes, LIMIT.nodes * room), (measure.cost, LIMIT.cost * room), (measure.buffers, buffers)];
        shares.into_iter().map(|(taken, most)| taken as f32 / most as f32).fold(0.0, f32::max)
    }

    /// The oldest large value that the user still has is the state from a loop's last round. Cutting there gives the
    /// same kernel each time, where cutting at the newest would fall at a different point of the round.
    fn choose_cut<'n>(&self, pending: &'n [Arc<Node>]) -> Option<&'n Arc<Node>> {
        let held = pending.iter().filter(|node| node.is_held() && self.fullness(node) >= 0.25);
        let largest = || pending.iter().max_by(|a, b| self.fullness(a).total_cmp(&self.fullness(b)));
        held.min_by_key(|node| node.id).or_else(largest)
    }
}

/// Makes a node's measure exact, and gives the pending nodes in its expression, with itself first.
fn remeasure(node: &Arc<Node>) -> Vec<Arc<Node>> {
    let (walk, mut pending) = (unique_id(), Vec::with_capacity(LIMIT.nodes as usize));
    pending.push(Arc::clone(node));
    let mut measure = Measure { nodes: 0, cost: 0, buffers: 0, unchecked: 0, ..node.measure() };
    while let Some(expression) = pending.get(measure.nodes as usize).and_then(|next| next.expression()) {
        (measure.nodes, measure.cost) = (measure.nodes + 1, measure.cost + expression.cost());
        for input in expression.inputs.iter().filter_map(Input::node) {
            if input.last_walk.swap(walk, Ordering::Relaxed) == walk {
                continue;
            } else if input.is_pending() {
                pending.push(Arc::clone(input));
            } else {
                measure.buffers += 1;
            }
        }
    }
    node.set_measure(measure);
    pending
}
