//! Chooses the nodes that go into one kernel, and the address at which the kernel needs each.
//!
//! It works back from the results. A node is taken in unless that would cost more than storing it, or its views
//! cannot be followed with strides. Then the caller is told to store that node first, and to try again.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::addresses::{Window, compose_within};
use super::expression::{Expression, Input, Kind, Source};
use super::node::{Contents, Node};
use crate::Buffer;
use crate::kernels::constant::Constant;
use crate::kernels::dtype::DType;
use crate::kernels::fused::{Address, Axis, COLUMNS, Function, ROWS};
use crate::tensor::layout::Layout;

/// What another launch, and storing and loading one element, take in the time of one instruction for one element.
const LAUNCH_COST: u64 = 40_000_000;
const STORE_COST: u64 = 60;
/// A node is computed at most this many times over where that avoids storing a large one.
const MOST_REPEATS: usize = 4;
/// One invocation reduces this many elements as quickly as a team would, and at most `LONGEST_LOOP`.
const SHORT_LOOP: usize = 8;
const LONGEST_LOOP: usize = 64;
/// Loops within loops would otherwise leave a large reduction to a few invocations.
const MOST_NESTED_ITERATIONS: usize = SHORT_LOOP * LONGEST_LOOP;
/// A standard deviation is three steps after its sum. The search for the sum takes exponential time in this.
const STEPS_AFTER_REDUCTION: u32 = 6;
/// The groups of axes are bits of a `u64`.
const MOST_GROUPS: u8 = 32;

/// What must be done before a kernel can be made.
pub(in crate::tensor) enum Need {
    Stored(Arc<Node>),
    /// The results for the parts of a reduction that is split.
    Partials(Arc<Node>),
}

/// What the kernel does with its results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::tensor) enum Sink {
    /// Stores them in a new buffer.
    New,
    /// Stores them in part of a buffer.
    Existing,
    /// Stores the results of the parts of a reduction.
    Partials,
    /// Offers them to a kernel from elsewhere.
    Elements,
}

#[derive(Clone)]
pub(super) enum Origin {
    Constant(Constant),
    Index(Address),
    Load {
        buffer: Buffer,
        dtype: DType,
        address: Address,
        is_held: bool,
    },
    /// The position of an entry.
    Entry(usize),
}

/// A pending node at one address.
pub(super) struct Entry {
    pub node: Arc<Node>,
    pub expression: Arc<Expression>,
    pub address: Address,
    window: Window,
    /// One for each of the expression's inputs, unless it is a producer.
    pub inputs: Vec<Origin>,
    /// The axes that a reduction runs over.
    pub group: u8,
}

pub(in crate::tensor) struct Fusion {
    pub(super) sink: Sink,
    pub(super) axes: SmallVec<[Axis; 4]>,
    pub(super) entries: Vec<Entry>,
    /// The positions of the entries, each before those that it reads.
    pub(super) order: SmallVec<[usize; 16]>,
    pub(super) results: SmallVec<[(Origin, DType); 1]>,
    /// The node that the kernel is for, if any.
    root: Option<u64>,
    /// The axes of the results come first.
    rank: usize,
    /// The entry of a producer, whose kernel this is the end of.
    pub(super) given: Option<usize>,
}

impl Fusion {
    /// For the kernel that computes all of a pending node.
    pub fn of_node(node: &Arc<Node>, sink: Sink) -> Result<Self, Need> {
        Self::new(&node.shape, &[Input::whole(node)], sink, Some(node.id))
    }

    /// For a kernel that reads some views of one shape, which has elements.
    pub fn of_views(shape: &[usize], views: &[Input]) -> Result<Self, Need> {
        Self::new(shape, views, Sink::Elements, None)
    }

    fn new(shape: &[usize], results: &[Input], sink: Sink, root: Option<u64>) -> Result<Self, Need> {
        let axes = shape.iter().map(|&extent| Axis { extent, group: ROWS }).collect();
        let (entries, order, rank) = (Vec::with_capacity(16), SmallVec::new(), shape.len());
        let mut this = Self { sink, axes, entries, order, results: SmallVec::new(), root, rank, given: None };
        for input in results {
            let origin = this.origin(input, Address { offset: input.offset, strides: input.strides.clone() }, &[]);
            this.results.push((origin, input.cast));
        }
        // Taking the newest first means that all the uses of a node are known when its turn comes.
        let mut waiting = SmallVec::<[usize; 8]>::from_iter(0..this.entries.len());
        while let Some(at) = (0..waiting.len()).max_by_key(|&at| this.entries[waiting[at]].node.id) {
            let (position, known) = (waiting.swap_remove(at), this.entries.len());
            this.take_in(position)?;
            this.order.push(position);
            waiting.extend(known..this.entries.len());
        }
        Ok(this)
    }

    pub(super) fn is_root(&self, node: &Node) -> bool {
        self.root == Some(node.id)
    }

    fn origin(&mut self, input: &Input, mut address: Address, window: &[Range<usize>]) -> Origin {
        // A stride along one element means nothing, and would make equal addresses differ.
        address
            .strides
            .iter_mut()
            .zip(&self.axes)
            .filter(|(_, axis)| axis.extent == 1)
            .for_each(|(stride, _)| *stride = 0);
        let node = match &input.source {
            Source::Constant(constant) => return Origin::Constant(*constant),
            Source::Index => return Origin::Index(address),
            Source::Node(node) => node,
        };
        let expression = match node.contents() {
            Contents::Pending(expression) => expression,
            Contents::Stored(buffer) => {
                return Origin::Load { buffer, dtype: input.dtype, address, is_held: node.is_held() };
            }
        };
        let known = self.entries.iter().position(|entry| entry.node.id == node.id && entry.address == address);
        let Some(position) = known else {
            let (node, window) = (Arc::clone(node), window.into());
            self.entries.push(Entry { node, expression, address, window, inputs: Vec::new(), group: ROWS });
            return Origin::Entry(self.entries.len() - 1);
        };
        let own = &mut self.entries[position].window;
        own.truncate(window.len());
        own.iter_mut().zip(window).for_each(|(own, other)| *own = own.start.min(other.start)..own.end.max(other.end));
        Origin::Entry(position)
    }

    fn is_partial(&self, window: &Window) -> bool {
        window.iter().zip(&self.axes).any(|(range, axis)| range.len() < axis.extent)
    }

    /// The part of a window that lies in a patch's box, if each side of the box runs along one of the kernel's axes.
    fn within_box(&self, mut window: Window, sides: &[Origin]) -> Option<Window> {
        for side in sides.chunks(2) {
            let [Origin::Index(distance), Origin::Constant(extent)] = side else { unreachable!("sides are pairs") };
            let mut moving = (0..distance.strides.len()).filter(|&axis| distance.stride(axis) != 0);
            let axis = moving.next().filter(|&axis| distance.stride(axis) == 1 && moving.next().is_none())?;
            window.extend((window.len()..=axis).map(|axis| 0..self.axes[axis].extent));
            let [start, end] = [0, extent.words[0] as isize].map(|edge| (edge - distance.offset).max(0) as usize);
            let range = window[axis].start.max(start)..window[axis].end.min(end);
            window[axis] = Some(range).filter(|range| !range.is_empty())?;
        }
        Some(window)
    }

    fn take_in(&mut self, position: usize) -> Result<(), Need> {
        let Entry { node, expression, address, window, .. } = &self.entries[position];
        let (node, expression, address) = (Arc::clone(node), Arc::clone(expression), address.clone());
        let mut window = window.clone();
        let stored = || Need::Stored(Arc::clone(&node));
        if !self.is_root(&node) && self.is_better_stored(&self.entries[position]) {
            return Err(stored());
        }
        let mut reduced = SmallVec::<[usize; 4]>::new();
        match &expression.kind {
            // These must not meet the stray values outside a window.
            Kind::Produce(..) | Kind::Reduce { .. } | Kind::Gather(_) | Kind::Call(Function { can_fail: true, .. })
                if self.is_partial(&window) =>
            {
                return Err(stored());
            }
            Kind::Produce(..) => {
                self.given = Some(self.can_follow_producer(position).then_some(position).ok_or_else(stored)?);
                return Ok(());
            }
            Kind::Reduce { parts: 2.., .. } if !(self.is_root(&node) && self.sink == Sink::Partials) => {
                return Err(Need::Partials(node));
            }
            Kind::Reduce { extents, .. } => {
                let placed = self.place_reduction(&node, &address, extents);
                let group = placed.ok_or_else(|| Need::Stored(Arc::clone(self.last_step_after(position))))?;
                reduced.extend((0..self.axes.len()).filter(|&axis| self.axes[axis].group == group));
                self.entries[position].group = group;
                self.check_nesting(address.groups(&self.axes) | 1 << group)?;
            }
            Kind::Copy | Kind::Apply(_) | Kind::Call(_) | Kind::Gather(_) | Kind::Patch => {}
        }
        for (at, input) in expression.inputs.iter().enumerate() {
            if matches!(expression.kind, Kind::Patch) && at + 1 == expression.inputs.len() {
                window = self.within_box(window, &self.entries[position].inputs[..at - 1]).ok_or_else(stored)?;
            }
            let mut inner = Address::default();
            if !matches!(input.source, Source::Constant(_)) {
                inner = compose_within(&window, &address, &self.axes, &node.shape, input).ok_or_else(stored)?;
                let strides = &input.strides[node.shape.len()..];
                reduced.iter().zip(strides).for_each(|(&axis, &stride)| inner.set_stride(axis, stride));
            }
            let origin = self.origin(input, inner, &window);
            self.entries[position].inputs.push(origin);
        }
        Ok(())
    }

    /// How many times the kernel computes a value at this address. It is computed once for each row, and again for
    /// each step of any other group along which it changes.
    fn evaluations(&self, address: &Address) -> usize {
        let groups = address.groups(&self.axes) | 1 << ROWS;
        let counted = self.axes.iter().filter(|axis| groups >> axis.group & 1 == 1);
        counted.fold(1, |count, axis| count.saturating_mul(axis.extent))
    }

    fn is_better_stored(&self, Entry { node, address, .. }: &Entry) -> bool {
        let (measure, uses) = (node.measure(), self.entries.iter().filter(|entry| entry.node.id == node.id).count());
        if uses > 1 {
            let is_trivial = measure.nodes <= 2 && measure.buffers <= 1 && measure.cost <= 4;
            // What is made from no buffer at all is an expansion too, but random numbers are too costly to repeat.
            let spares_memory =
                node.is_expansion() && uses <= MOST_REPEATS && (measure.buffers > 0 || measure.cost < 40);
            if !is_trivial && !spares_memory {
                return true;
            }
        }
        // One element is computed once for all that an invocation takes.
        let free_cost = if node.size == 1 { 100 } else { 12 };
        let (cost, size) = (u64::from(measure.cost + 2 * measure.buffers), node.size as u64);
        let repeats = (self.evaluations(address) as u64).saturating_sub(size);
        let is_spared = node.is_expansion() && repeats < size.saturating_mul(MOST_REPEATS as u64);
        cost > free_cost
            && !is_spared
            && repeats.saturating_mul(cost) > size.saturating_mul(STORE_COST).saturating_add(LAUNCH_COST)
            // If the reduction joins the kernel, this is computed once for each row, and not for each element.
            && !follows_reduction(node, STEPS_AFTER_REDUCTION)
    }

    /// The last of the steps on an entry's own elements, which are best stored with it.
    fn last_step_after(&self, mut position: usize) -> &Arc<Node> {
        let size = self.entries[position].node.size;
        let follows = |entry: &Entry, position| {
            let reads = entry.inputs.iter().any(|input| matches!(*input, Origin::Entry(other) if other == position));
            reads && entry.node.size == size && !self.is_root(&entry.node)
        };
        while let Some(next) = self.entries.iter().position(|entry| follows(entry, position)) {
            position = next;
        }
        &self.entries[position].node
    }

    /// If the plain loops among these groups take too long together, the outermost one's result is stored first.
    fn check_nesting(&self, groups: u64) -> Result<(), Need> {
        let is_loop = |group: u8| group > COLUMNS && groups >> group & 1 == 1;
        let iterations: usize = self.axes.iter().filter(|axis| is_loop(axis.group)).map(|axis| axis.extent).product();
        let inner = self.entries.iter().filter(|entry| is_loop(entry.group) && !self.is_root(&entry.node));
        let outermost = inner.min_by_key(|entry| entry.group).filter(|_| iterations > MOST_NESTED_ITERATIONS);
        outermost.map_or(Ok(()), |entry| Err(Need::Stored(Arc::clone(&entry.node))))
    }

    fn can_follow_producer(&self, position: usize) -> bool {
        let (Entry { node, address, .. }, root) = (&self.entries[position], &self.entries[0]);
        self.sink == Sink::New
            && self.given.is_none()
            && self.axes.len() == self.rank
            && self.axes.iter().all(|axis| axis.group == ROWS)
            && (node.size, address) == (root.node.size, &root.address)
            && (root.node.dtype == node.dtype || !root.node.dtype.is_narrow())
    }

    /// Finds or makes the group of axes that a reduction runs over, unless it cannot be part of this kernel.
    fn place_reduction(&mut self, node: &Node, address: &Address, extents: &[usize]) -> Option<u8> {
        let of_group = |group| {
            let is_in = |&axis: &usize| self.axes[axis].extent > 1 && self.axes[axis].group == group;
            SmallVec::<[usize; 4]>::from_iter((0..self.axes.len()).filter(is_in))
        };
        let has_extents = |axes: &[usize]| axes.iter().map(|&axis| self.axes[axis].extent).eq(extents.iter().copied());
        // The result is broadcast along the repeated axes.
        let (columns, mut repeated) = (of_group(COLUMNS), of_group(ROWS));
        repeated.retain(|axis| address.stride(*axis) == 0);
        let is_per_row = address.groups(&self.axes) & !(1 << ROWS) == 0;
        let may_have_team = is_per_row && self.sink != Sink::Elements && self.given.is_none();
        let length: usize = extents.iter().product();
        if may_have_team && repeated.is_empty() && has_extents(&columns) {
            // A part of a row has only a part of the result.
            return (self.sink != Sink::Partials).then_some(COLUMNS);
        }
        if may_have_team && columns.is_empty() && has_extents(&repeated) {
            repeated.into_iter().for_each(|axis| self.axes[axis].group = COLUMNS);
            return Some(COLUMNS);
        }
        let group = if may_have_team && columns.is_empty() && repeated.is_empty() && length > SHORT_LOOP {
            COLUMNS
        } else if length <= LONGEST_LOOP && self.evaluations(address) / MOST_REPEATS <= node.size {
            Some(self.axes.iter().map(|axis| axis.group).fold(COLUMNS, u8::max) + 1)
                .filter(|&group| group < MOST_GROUPS)?
        } else {
            return None;
        };
        self.axes.extend(extents.iter().map(|&extent| Axis { extent, group }));
        Some(group)
    }

    /// Whether the kernel computes each element of an entry's node exactly once, outside any loop.
    pub(super) fn covers(&self, Entry { node, address, window, .. }: &Entry) -> bool {
        let groups = address.groups(&self.axes) | 1 << ROWS;
        let axes = (0..self.axes.len()).filter(|&axis| groups >> self.axes[axis].group & 1 == 1);
        let layout = Layout {
            shape: axes.clone().map(|axis| self.axes[axis].extent).collect(),
            strides: axes.map(|axis| address.stride(axis)).collect(),
            offset: address.offset,
        };
        !self.is_partial(window)
            && groups >> (COLUMNS + 1) == 0
            && self.evaluations(address) == node.size
            && !layout.overlaps_itself()
    }
}

/// Whether a node is a pending reduction, or at most so many steps after one, each on as many elements.
fn follows_reduction(node: &Node, steps: u32) -> bool {
    node.expression().is_some_and(|expression| {
        let mut alike = expression.nodes().filter(|input| steps > 0 && input.size == node.size);
        matches!(expression.kind, Kind::Reduce { .. }) || alike.any(|input| follows_reduction(input, steps - 1))
    })
}
