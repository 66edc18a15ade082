//! Turns a fusion into a program, and chooses the values on the way that are worth storing too.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::expression::Kind;
use super::fusion::{Entry, Fusion, Need, Origin, Sink};
use super::node::Node;
use crate::kernels::constant::Constant;
use crate::kernels::dtype::DType;
use crate::kernels::fused::{COLUMNS, Program, StepKind, Value};
use crate::kernels::operations::Op;
use crate::{Buffer, Device};

/// A GPU runs about this many instructions in the time that it moves a byte.
const INSTRUCTIONS_PER_BYTE: u64 = 8;
/// More would make a kernel slow to compile, and its numbers too many to travel with the launch.
const MOST_STEPS: usize = 600;
const MOST_BINDINGS: u64 = 28;

pub(in crate::tensor) struct Lowered {
    pub program: Program,
    pub results: SmallVec<[Value; 2]>,
    /// For each entry.
    pub(super) values: SmallVec<[Value; 16]>,
}

/// What computing a value again would take.
#[derive(Clone, Copy, Default)]
struct Effort {
    /// A bit for each buffer that it reads.
    buffers: u64,
    instructions: u64,
    has_reduction: bool,
    has_given: bool,
}

/// The storage bindings that a program may take.
fn binding_room(device: &Device, sink: Sink, has_given: bool) -> u64 {
    let all = u64::from(device.storage_bindings()).min(MOST_BINDINGS);
    all.saturating_sub(if sink == Sink::Elements || has_given { Program::SPARE_BINDINGS } else { 0 })
}

impl Fusion {
    /// `reserved` is the number of bindings for the results.
    pub fn lower(&self, device: &Device, reserved: u64) -> Result<Lowered, Need> {
        let mut lowered = Lowered {
            program: Program::new(device, &self.axes),
            results: SmallVec::new(),
            values: SmallVec::from_elem(0, self.entries.len()),
        };
        for &position in self.order.iter().rev() {
            lowered.values[position] = lowered.entry(&self.entries[position]);
        }
        lowered.results = self.results.iter().map(|(origin, dtype)| lowered.input(origin, *dtype)).collect();
        let (program, room) = (&lowered.program, binding_room(device, self.sink, self.given.is_some()));
        if program.step_count() <= MOST_STEPS && program.bindings() + reserved <= room && program.fits_workgroup() {
            return Ok(lowered);
        }
        // With nothing left to store first, the launch says what the device lacks.
        let others = self.entries.iter().map(|entry| &entry.node).filter(|node| !self.is_root(node));
        let largest = others.max_by_key(|node| (node.measure().buffers, node.measure().nodes));
        largest.map_or(Ok(lowered), |node| Err(Need::Stored(Arc::clone(node))))
    }

    /// The entries that the kernel should store beside its results: those that are `wanted`, and those that will be
    /// needed again and are cheaper to load than to compute. A kernel that cannot store them needs them stored first.
    pub fn worth_storing(&self, program: &Program, wanted: &[Arc<Node>]) -> Result<SmallVec<[usize; 2]>, Need> {
        let mut chosen = SmallVec::new();
        if self.entries.iter().all(|entry| self.is_root(&entry.node)) {
            return Ok(chosen);
        }
        // The memory that each bit of an effort stands for, its bytes, and whether only deferred work keeps it.
        let mut read = SmallVec::<[(Option<&Buffer>, u64, bool); 8]>::new();
        let mut efforts = SmallVec::<[Effort; 16]>::from_elem(Effort::default(), self.entries.len());
        let mut room = binding_room(program.device(), self.sink, false).saturating_sub(program.bindings());
        for &position in self.order.iter().rev().filter(|&&position| !self.is_root(&self.entries[position].node)) {
            let entry @ Entry { node, expression, .. } = &self.entries[position];
            let mut effort = Effort {
                buffers: 0,
                instructions: u64::from(expression.cost()).saturating_mul(node.size as u64),
                has_reduction: matches!(expression.kind, Kind::Reduce { .. }),
                has_given: self.given == Some(position),
            };
            for input in &entry.inputs {
                match input {
                    &Origin::Entry(other) => effort.include(efforts[other]),
                    Origin::Load { buffer, dtype, address, is_held } => {
                        let is_same =
                            |known: Option<&Buffer>| known.is_some_and(|known| known.shares_allocation_with(buffer));
                        let bit = read.iter().position(|&(known, ..)| is_same(known)).unwrap_or_else(|| {
                            let bytes = (address.coverage(&self.axes) as u64).saturating_mul(dtype.size() as u64);
                            read.push((Some(buffer), bytes.min(buffer.len()), !is_held));
                            read.len() - 1
                        });
                        effort.buffers |= 1 << (bit % 64);
                    }
                    Origin::Constant(_) | Origin::Index(_) => {}
                }
            }
            efforts[position] = effort;
            if effort.has_given && (node.is_held() || self.is_read_elsewhere(node)) {
                return Err(Need::Stored(Arc::clone(node)));
            }
            let own =
                read.iter().enumerate().filter(|(bit, _)| effort.buffers >> (bit % 64) & 1 == 1).map(|(_, one)| one);
            let bytes =
                own.clone().map(|(_, bytes, _)| bytes).sum::<u64>() + effort.instructions / INSTRUCTIONS_PER_BYTE;
            let is_costly = bytes / 2 >= node.bytes();
            // Storing it lets go of as much memory as it takes, as when a loop replaces its state.
            let replaces = self.sink != Sink::Elements
                && own.clone().any(|&(_, bytes, is_orphan)| is_orphan && bytes >= node.bytes());
            let is_small_result = effort.has_reduction && bytes / 8 >= node.bytes();
            // A value that is read a slice at a time has many consumers, so they are listed only if it can be stored.
            let is_worth = (node.is_held()
                && (replaces || is_small_result || (is_costly && node.was_computed.load(Relaxed))))
                || (is_costly && self.covers(entry) && self.is_read_elsewhere(node))
                || wanted.iter().any(|other| other.id == node.id);
            let is_chosen = || chosen.iter().any(|&other: &usize| self.entries[other].node.id == node.id);
            if !is_worth || !self.covers(entry) || is_chosen() {
                continue;
            }
            // A failure spoils all that a kernel writes, and each part of a split row would store the row's values.
            let is_per_row = entry.address.groups(&self.axes) >> COLUMNS & 1 == 0;
            let bindings = Program::bindings_for(program.device(), node.bytes());
            if self.sink == Sink::Elements
                || self.given.is_some()
                || program.can_fail()
                || bindings > room
                || (self.sink == Sink::Partials && is_per_row)
            {
                return Err(Need::Stored(Arc::clone(node)));
            }
            room -= bindings;
            chosen.push(position);
            efforts[position] = Effort { buffers: 1 << (read.len() % 64), ..Effort::default() };
            read.push((None, node.bytes(), false));
        }
        Ok(chosen)
    }

    fn is_read_elsewhere(&self, node: &Node) -> bool {
        node.consumers().iter().any(|consumer| self.entries.iter().all(|entry| entry.node.id != consumer.id))
    }

    pub fn note_computed(&self) {
        self.entries.iter().for_each(|entry| entry.node.was_computed.store(true, Relaxed));
    }
}

impl Effort {
    fn include(&mut self, other: Self) {
        self.buffers |= other.buffers;
        self.instructions = self.instructions.saturating_add(other.instructions).min(u64::MAX / 2);
        self.has_reduction |= other.has_reduction;
        self.has_given |= other.has_given;
    }
}

impl Lowered {
    fn input(&mut self, origin: &Origin, cast: DType) -> Value {
        let program = &mut self.program;
        let value = match origin {
            Origin::Constant(constant) => program.constant(*constant),
            Origin::Index(address) => program.index(address),
            Origin::Load { buffer, dtype, address, .. } => {
                let index = program.index(address);
                program.load(buffer, *dtype, index)
            }
            &Origin::Entry(position) => self.values[position],
        };
        program.cast(value, cast)
    }

    fn entry(&mut self, Entry { node, expression, inputs, group, .. }: &Entry) -> Value {
        let skipped = usize::from(matches!(expression.kind, Kind::Gather(_)));
        let pairs = inputs.iter().zip(&expression.inputs).skip(skipped);
        let mut values = SmallVec::<[Value; 4]>::from_iter(pairs.map(|(origin, input)| self.input(origin, input.cast)));
        let program = &mut self.program;
        match &expression.kind {
            Kind::Copy => values[0],
            &Kind::Apply(op) => program.push(StepKind::Apply(op), node.dtype, &values),
            Kind::Call(function) => program.push(StepKind::Call(function), node.dtype, &values),
            Kind::Patch => {
                let (sides, &[outside, inside]) = values.split_last_chunk().expect("a patch has two values");
                sides.chunks(2).fold(inside, |inside, side| {
                    let is_inside = program.push(StepKind::Apply(Op::Less), DType::Bool, side);
                    program.push(StepKind::Apply(Op::Where), node.dtype, &[is_inside, inside, outside])
                })
            }
            Kind::Produce(..) => program.push(StepKind::Given, node.dtype, &[]),
            Kind::Gather(strides) => {
                let Origin::Load { buffer, dtype, address, .. } = &inputs[0] else {
                    unreachable!("the source is stored")
                };
                let mut index = program.index(address);
                for (position, &stride) in values.into_iter().zip(strides) {
                    let stride = program.constant(Constant::of_u32(stride as u32));
                    index = program.push(StepKind::Offset, DType::U32, &[index, position, stride]);
                }
                program.load(buffer, *dtype, index)
            }
            &Kind::Reduce { reducer, .. } => {
                let dtype = expression.inputs[0].cast;
                values.insert(0, program.identity(reducer, dtype));
                let result = program.push(StepKind::Reduce(reducer, *group), dtype, &values);
                if reducer.is_search() { program.push(StepKind::Found, DType::U32, &[result]) } else { result }
            }
        }
    }
}
