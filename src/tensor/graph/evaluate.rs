//! Runs the kernels that compute values. A failure leaves every node as it was, or stored with the same value.

use std::sync::Arc;

use smallvec::SmallVec;

use super::expression::{Expression, Input, Kind, Source, Stored};
use super::fusion::{Fusion, Need, Sink};
use super::lowering::Lowered;
use super::node::{Contents, Measure, Node};
use super::state::Graph;
use crate::error::{Error, Result, error};
use crate::gpu::api::recording;
use crate::gpu::ops::ranges::Watcher;
use crate::host::{deadline, guard};
use crate::kernels::dtype::DType;
use crate::kernels::fused::{self, Address, Program};
use crate::tensor::layout::Layout;
use crate::{Buffer, Device};

/// Why a kernel was not launched.
enum Obstacle {
    Need(Need),
    Error(Error),
}

impl From<Need> for Obstacle {
    fn from(need: Need) -> Self {
        Self::Need(need)
    }
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Repeats an attempt, and between attempts does what it needs first. Kernels that pass a `wanted` node store it.
fn satisfy<T>(wanted: &[Arc<Node>], mut attempt: impl FnMut() -> Result<T, Obstacle>) -> Result<T> {
    // A list in place of recursion suits callers with small stacks.
    let mut needs = Vec::new();
    loop {
        let outcome = match needs.last() {
            None => attempt().map(Some),
            Some(Need::Stored(node)) => compute(node, wanted).map(|()| None),
            Some(Need::Partials(node)) => compute_parts(node, wanted).map(|()| None),
        };
        match outcome {
            Ok(Some(result)) => return Ok(result),
            Ok(None) => drop(needs.pop()),
            Err(Obstacle::Need(need)) => needs.push(need),
            Err(Obstacle::Error(error)) => return Err(error),
        }
    }
}

/// The node's memory, once a kernel has been launched that fills it.
pub(in crate::tensor) fn store(node: &Arc<Node>) -> Result<Buffer> {
    node.buffer().map_or_else(|| satisfy(&[], || compute(node, &[])).map(|()| node.buffer().expect("it is stored")), Ok)
}

/// Runs the first kernel of each split reduction in a node. The small second ones can still fuse with what follows.
pub(in crate::tensor) fn reduce_parts(node: &Arc<Node>) -> Result<()> {
    let mut next = vec![Arc::clone(node)];
    while let Some(node) = next.pop() {
        if node.measure().is_due {
            satisfy(&[], || compute_parts(&node, &[]))?;
            node.set_measure(Measure { is_due: false, ..node.measure() });
            next.extend(node.expression().iter().flat_map(|expression| expression.nodes().cloned()));
        }
    }
    Ok(())
}

pub(in crate::tensor) fn store_all(mut nodes: Vec<Arc<Node>>) -> Result<()> {
    // The newest go first, as their kernels may store older ones on the way. Looking for those must stay quick.
    nodes.sort_by_key(|node| node.id);
    nodes.chunks(16).try_for_each(|near| near.iter().rev().try_for_each(|node| satisfy(near, || compute(node, near))))
}

/// Lets a stored node's memory be written, without a change to any value that reads it.
pub(in crate::tensor) fn release(node: &Arc<Node>) -> Result<()> {
    release_from(node, node.readers(|_| true))
}

/// Stores these readers of a node. If they are much larger than it, as its pairs are, they get a copy of it instead.
pub(in crate::tensor) fn release_from(node: &Arc<Node>, readers: Vec<Arc<Node>>) -> Result<()> {
    // A copy that each run makes anew would not do for a reader from outside the recording.
    let (readers, others) = readers.into_iter().partition::<Vec<_>, _>(|own| own.recording == node.device.recording());
    store_all(others)?;
    if readers.iter().map(|reader| reader.bytes()).fold(0, u64::saturating_add) <= 2 * node.bytes() {
        return store_all(readers);
    }
    let copy = Node::new(&node.device, node.dtype, node.shape.clone(), Contents::Stored(store(node)?.duplicate()?));
    node.move_consumers_to(&copy);
    copy.note_if_orphan();
    Ok(())
}

impl Watcher for Node {
    fn before_write(self: Arc<Self>) -> Result<()> {
        guard::call(|| Graph::of(&self.device).lock().and_then(|_lock| release(&self)))
    }
}

/// A program that offers views of one shape to a kernel from elsewhere.
pub(in crate::tensor) fn elements(device: &Device, shape: &[usize], views: &[Input]) -> Result<Program> {
    satisfy(&[], || {
        let fusion = Fusion::of_views(shape, views)?;
        let Lowered { program, results, .. } = fusion.lower(device, 0)?;
        fusion.worth_storing(&program, &[])?;
        fusion.note_computed();
        Ok(program.offering(&results))
    })
}

/// Computes a value into a view of a buffer. It does nothing, and gives false, if that would overwrite its inputs.
pub(in crate::tensor) fn store_into(value: &Arc<Node>, buffer: &Buffer, layout: &Layout) -> Result<bool> {
    satisfy(&[], || {
        let (fusion, device) = (Fusion::of_node(value, Sink::Existing)?, &value.device);
        let mut lowered = fusion.lower(device, Program::bindings_for(device, buffer.len()))?;
        let target = fusion.address(layout);
        if lowered.program.overwrites_input(buffer, value.dtype, &target) {
            return Ok(false);
        }
        // Other results might be computed from what this has just overwritten.
        let may_store_more = !lowered.program.reads(buffer);
        lowered.program.store(buffer, &target, lowered.results[0]);
        let more = if may_store_more { fusion.worth_storing(&lowered.program, &[])? } else { SmallVec::new() };
        // A large launch is several dispatches. Were it cut short and tried again, it would update some elements twice.
        Ok(deadline::without_interrupts(|| run(&fusion, lowered, &more, 1)).map(|()| true)?)
    })
}

fn compute(node: &Arc<Node>, wanted: &[Arc<Node>]) -> Result<(), Obstacle> {
    if !node.is_pending() {
        return Ok(());
    }
    let device = &node.device;
    if node.recording != device.recording() {
        return Ok(match node.recording {
            0 => recording::outside(|| store(node).map(drop)),
            _ => Err(error!(InvalidArgument, "a recording that is open on another thread still needs these values")),
        }?);
    } else if node.size == 0 {
        node.set(Contents::Stored(fused::allocate(device, node.dtype, 0)?));
        return Ok(());
    }
    let fusion = Fusion::of_node(node, Sink::New)?;
    let mut lowered = fusion.lower(device, Program::bindings_for(device, node.bytes()))?;
    let output = fused::allocate(device, node.dtype, node.size)?;
    if let Some(given) = fusion.given {
        fusion.worth_storing(&lowered.program, wanted)?;
        produce(&fusion.entries[given].expression, &lowered.program.offering(&lowered.results), &output)?;
    } else {
        lowered.program.store_new(&output, &fusion.entries[0].address, lowered.results[0]);
        let more = fusion.worth_storing(&lowered.program, wanted)?;
        run(&fusion, lowered, &more, 1)?;
    }
    drop(fusion);
    node.set(Contents::Stored(output));
    node.note_if_orphan();
    Ok(())
}

fn produce(Expression { kind, inputs }: &Expression, epilogue: &Program, output: &Buffer) -> Result<()> {
    let Kind::Produce(producer, shapes) = kind else { unreachable!("a given value comes from a producer") };
    let stored = inputs.iter().zip(shapes).map(|(input, shape)| {
        let buffer = input.node().and_then(|node| node.buffer()).expect("a producer's inputs are stored");
        Stored::new(
            &buffer,
            input.dtype,
            Layout { shape: shape.clone(), strides: input.strides.clone(), offset: input.offset },
        )
    });
    producer.run(&Vec::from_iter(stored), epilogue, output)
}

/// Reduces each part of the rows, and leaves the node as a reduction of those results.
fn compute_parts(node: &Arc<Node>, wanted: &[Arc<Node>]) -> Result<(), Obstacle> {
    let Some(expression) = node.expression() else { return Ok(()) };
    let Kind::Reduce { reducer, parts: parts @ 2.., .. } = expression.kind else { return Ok(()) };
    let (fusion, device) = (Fusion::of_node(node, Sink::Partials)?, &node.device);
    let mut lowered = fusion.lower(device, 2)?;
    let (result, dtype) = (lowered.results[0], expression.inputs[0].cast);
    let outputs: &[_] = if reducer.is_search() {
        &[(lowered.program.input(result), dtype), (result, DType::U32)]
    } else {
        &[(result, dtype)]
    };
    let mut inputs = SmallVec::new();
    for &(value, dtype) in outputs {
        let (count, mut strides) = (node.size.saturating_mul(parts), Layout::contiguous(&node.shape).strides);
        let buffer = fused::allocate(device, dtype, count)?;
        lowered.program.store_new(&buffer, &fusion.entries[0].address, value);
        strides.push(node.size as isize);
        let partials = Node::new(device, dtype, smallvec::smallvec![count], Contents::Stored(buffer));
        inputs.push(Input::new(Source::Node(partials), dtype, 0, strides));
    }
    let more = fusion.worth_storing(&lowered.program, wanted)?;
    run(&fusion, lowered, &more, parts)?;
    let kind = Kind::Reduce { reducer, extents: smallvec::smallvec![parts], parts: 1 };
    node.set(Contents::Pending(Arc::new(Expression { kind, inputs })));
    Ok(())
}

/// Launches a program, which also stores some of the fusion's entries.
fn run(fusion: &Fusion, Lowered { mut program, values, .. }: Lowered, entries: &[usize], parts: usize) -> Result<()> {
    let mut stored = SmallVec::<[_; 2]>::new();
    for &position in entries {
        let entry = &fusion.entries[position];
        let buffer = fused::allocate(program.device(), entry.node.dtype, entry.node.size)?;
        program.store_new(&buffer, &entry.address, values[position]);
        stored.push((&entry.node, buffer));
    }
    program.run(parts)?;
    fusion.note_computed();
    for (node, buffer) in stored {
        node.set(Contents::Stored(buffer));
        node.note_if_orphan();
    }
    Ok(())
}

impl Fusion {
    /// The address of a view that has the results' shape.
    fn address(&self, layout: &Layout) -> Address {
        let strides =
            layout.strides.iter().zip(&layout.shape).map(|(&stride, &extent)| if extent == 1 { 0 } else { stride });
        Address { offset: layout.offset, strides: strides.collect() }
    }
}
