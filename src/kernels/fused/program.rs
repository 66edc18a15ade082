//! A fused computation as plain data.

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::memory::Access;
use super::reducer::Reducer;
use super::space::{Address, Axis, COLUMNS, ROWS, Space};
use crate::kernels::constant::Constant;
use crate::kernels::dtype::DType;
use crate::kernels::operations::Op;
use crate::{Buffer, Device};

/// The position of a step, which stands for its result.
pub(crate) type Value = u16;

/// An elementwise function that is not in the table of operations.
pub(crate) struct Function {
    pub name: &'static str,
    /// About the instructions that it takes.
    pub cost: u32,
    /// It reports bad arguments, which spoils all that its kernel writes.
    pub can_fail: bool,
    /// Declares it under a name, for the types of its inputs and its output.
    pub define: fn(&str, &[DType], DType) -> String,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

#[derive(Clone, Copy, PartialEq, Hash)]
#[repr(u8)]
pub(crate) enum StepKind {
    /// A number from the launch, which starts at this word of the constants.
    Constant(u16),
    /// The `u32` value of this address.
    Index(u16),
    /// The first input plus the product of the other two.
    Offset,
    /// The element of this buffer at the first input, or at the second if there is one and it is lower.
    Load(u16),
    Cast,
    Apply(Op),
    Call(&'static Function),
    /// What the kernel that calls the program passes in.
    Given,
    /// Combines the second input over a group of axes, starting from the first. A search takes indices as its third.
    Reduce(Reducer, u8),
    /// The index that the input, a search, has found.
    Found,
}

#[derive(PartialEq, Hash)]
pub(super) struct Step {
    pub kind: StepKind,
    pub dtype: DType,
    pub inputs: SmallVec<[Value; 4]>,
}

pub(super) struct Bound {
    pub buffer: Buffer,
    pub dtype: DType,
    pub access: Access,
    /// It was made for this program's results, so whole words of it may be written.
    pub is_new: bool,
}

#[derive(Clone, Copy, Hash)]
pub(super) struct Store {
    pub buffer: u16,
    pub index: Value,
    pub value: Value,
}

pub(crate) struct Program {
    pub(super) device: Device,
    pub(super) space: Space,
    pub(super) steps: Vec<Step>,
    pub(super) buffers: SmallVec<[Bound; 4]>,
    pub(super) stores: SmallVec<[Store; 2]>,
    /// What it offers to a kernel from elsewhere.
    pub(super) results: SmallVec<[Value; 2]>,
    pub(super) constants: SmallVec<[u32; 8]>,
}

impl Program {
    pub fn new(device: &Device, axes: &[Axis]) -> Self {
        Self {
            device: device.clone(),
            space: Space { axes: axes.into(), addresses: SmallVec::new() },
            steps: Vec::with_capacity(16),
            buffers: SmallVec::new(),
            stores: SmallVec::new(),
            results: SmallVec::new(),
            constants: SmallVec::new(),
        }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Adds a step, unless it has the same one already.
    pub fn push(&mut self, kind: StepKind, dtype: DType, inputs: &[Value]) -> Value {
        let step = Step { kind, dtype, inputs: SmallVec::from_slice(inputs) };
        let first = inputs.iter().max().map_or(0, |&latest| usize::from(latest) + 1);
        let found = (first..self.steps.len()).find(|&value| self.steps[value] == step);
        found.unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        }) as Value
    }

    pub fn constant(&mut self, Constant { dtype, words }: Constant) -> Value {
        // Constants are members of a struct, so each is aligned to its size.
        let count = dtype.size().div_ceil(4);
        self.constants.resize(self.constants.len().next_multiple_of(count), 0);
        let kind = StepKind::Constant(self.constants.len() as u16);
        self.constants.extend_from_slice(&words[..count]);
        self.steps.push(Step { kind, dtype, inputs: SmallVec::new() });
        self.steps.len() as Value - 1
    }

    /// Equal reductions share their identity, and so are computed once.
    pub fn identity(&mut self, reducer: Reducer, dtype: DType) -> Value {
        let is_like =
            |step: &&Step| step.dtype == dtype && matches!(step.kind, StepKind::Reduce(other, _) if other == reducer);
        let known = self.steps.iter().find(is_like).map(|step| step.inputs[0]);
        known.unwrap_or_else(|| self.constant(reducer.identity(dtype)))
    }

    /// The first input of a step.
    pub fn input(&self, value: Value) -> Value {
        self.step(value).inputs[0]
    }

    pub fn index(&mut self, address: &Address) -> Value {
        let addresses = &mut self.space.addresses;
        let position = addresses.iter().position(|known| known == address).unwrap_or_else(|| {
            addresses.push(address.clone());
            addresses.len() - 1
        });
        self.push(StepKind::Index(position as u16), DType::U32, &[])
    }

    pub fn cast(&mut self, value: Value, dtype: DType) -> Value {
        if self.step(value).dtype == dtype { value } else { self.push(StepKind::Cast, dtype, &[value]) }
    }

    /// `buffer` is a whole allocation. Where an address leaves it, the load gives another of its elements.
    pub fn load(&mut self, buffer: &Buffer, dtype: DType, index: Value) -> Value {
        let (last, kind) =
            (buffer.whole_elements(1).len() / dtype.size() as u64 - 1, StepKind::Load(self.bind(buffer, dtype)));
        let mut bounds = self.address(index).into_iter().flat_map(|address| address.bounds(&self.space.axes));
        if bounds.all(|bound| bound as u64 <= last) {
            return self.push(kind, dtype, &[index]);
        }
        let last = self.constant(Constant::of_u32(last.min(u32::MAX.into()) as u32));
        self.push(kind, dtype, &[index, last])
    }

    /// Stores a value in a buffer that others may share. See [`Self::overwrites_input`].
    pub fn store(&mut self, buffer: &Buffer, address: &Address, value: Value) {
        let (buffer, index) = (self.bind(buffer, self.step(value).dtype), self.index(address));
        self.buffers[usize::from(buffer)].access = Access::Shared;
        self.stores.push(Store { buffer, index, value });
    }

    /// Stores a value in a new buffer, all of which the address covers.
    pub fn store_new(&mut self, buffer: &Buffer, address: &Address, value: Value) {
        self.store(buffer, address, value);
        self.buffers.last_mut().expect("a new buffer is bound last").is_new = true;
    }

    fn bind(&mut self, buffer: &Buffer, dtype: DType) -> u16 {
        let is_same = |bound: &Bound| bound.dtype == dtype && bound.buffer.shares_allocation_with(buffer);
        self.buffers.iter().position(is_same).unwrap_or_else(|| {
            let buffer = buffer.whole_elements(dtype.size() as u64);
            self.buffers.push(Bound { buffer, dtype, access: Access::Read, is_new: false });
            self.buffers.len() - 1
        }) as u16
    }

    pub(super) fn step(&self, value: Value) -> &Step {
        &self.steps[usize::from(value)]
    }

    pub(super) fn address(&self, index: Value) -> Option<&Address> {
        let StepKind::Index(address) = self.step(index).kind else { return None };
        Some(&self.space.addresses[usize::from(address)])
    }

    /// Each load's buffer, and its address unless it is a gather.
    pub(super) fn loads(&self) -> impl Iterator<Item = (&Bound, Option<&Address>)> {
        self.steps.iter().filter_map(|step| match step.kind {
            StepKind::Load(buffer) => Some((&self.buffers[usize::from(buffer)], self.address(step.inputs[0]))),
            _ => None,
        })
    }

    /// The address of the load that moves the most memory.
    pub(super) fn main_load(&self) -> Option<&Address> {
        self.loads()
            .filter_map(|(_, address)| address)
            .min_by_key(|address| Reverse(address.coverage(&self.space.axes)))
    }

    pub fn can_fail(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.kind, StepKind::Call(function) if function.can_fail))
    }

    pub fn reads(&self, buffer: &Buffer) -> bool {
        self.loads().any(|(bound, _)| bound.buffer.shares_allocation_with(buffer))
    }

    /// Whether a store to this place could change an element that another invocation has yet to read.
    pub fn overwrites_input(&self, buffer: &Buffer, dtype: DType, target: &Address) -> bool {
        let [low, high] = target.bounds(&self.space.axes);
        let is_apart = |address: &Address| {
            let [first, last] = address.bounds(&self.space.axes);
            last < low || high < first
        };
        // An invocation past the end repeats the last element, and must not see an index that was just stored there.
        let is_safe = |address: &Address| is_apart(address) || (address == target && !self.can_fail());
        let mut loads = self.loads().filter(|(bound, _)| bound.buffer.shares_allocation_with(buffer));
        loads.any(|(bound, address)| bound.dtype != dtype || !address.is_some_and(is_safe))
    }

    /// The storage bindings that it takes, with those that the parts of very large buffers need.
    pub fn bindings(&self) -> u64 {
        self.buffers.iter().map(|bound| Self::bindings_for(&self.device, bound.buffer.len())).sum()
    }

    pub fn bindings_for(device: &Device, bytes: u64) -> u64 {
        let limit = device.info().limits.storage_binding_bytes;
        // Parts overlap a little.
        if bytes <= limit { 1 } else { bytes / (limit - limit / 16) + 1 }
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub(super) fn reduces_rows(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.kind, StepKind::Reduce(_, COLUMNS)))
    }

    /// For each step, a bit for each group along which it changes.
    pub(super) fn step_groups(&self) -> SmallVec<[u64; 32]> {
        let mut groups = SmallVec::<[u64; 32]>::new();
        for step in &self.steps {
            let inputs = step.inputs.iter().fold(0, |all, &input| all | groups[usize::from(input)]);
            groups.push(match step.kind {
                StepKind::Index(address) => self.space.addresses[usize::from(address)].groups(&self.space.axes),
                StepKind::Given => 1 << ROWS,
                StepKind::Reduce(_, group) => inputs & !(1 << group),
                _ => inputs,
            });
        }
        groups
    }

    /// About the instructions for each point of a group.
    pub(super) fn cost(&self, group: u8) -> u32 {
        let varying = self.steps.iter().zip(self.step_groups()).filter(|(_, groups)| groups >> group & 1 == 1);
        let costs = varying.map(|(step, _)| match step.kind {
            StepKind::Apply(op) => op.cost(self.step(step.inputs[0]).dtype),
            StepKind::Call(function) => function.cost,
            StepKind::Reduce(_, group) if group > COLUMNS => 1000,
            StepKind::Load(_) => 8,
            _ => 0,
        });
        costs.sum()
    }

    /// Drops and joins axes where it can. If `may_reorder`, it also puts those with the smallest strides last.
    pub(super) fn arrange(&mut self, may_reorder: bool) {
        let axes = &self.space.axes;
        let mut order: SmallVec<[usize; 8]> = (0..axes.len()).filter(|&axis| axes[axis].extent > 1).collect();
        if may_reorder && order.len() > 1 {
            let (store, load) = (self.address(self.stores[0].index), self.main_load());
            order.sort_by_key(|&axis| {
                let guide = if axes[axis].group == ROWS { store } else { load };
                (axes[axis].group, Reverse(guide.map_or(0, |address| address.stride(axis).abs())))
            });
        }
        self.space.rearrange(&order);
    }

    pub(super) fn group_count(&self) -> u8 {
        self.space.axes.iter().map(|axis| axis.group + 1).max().unwrap_or(1)
    }
}
