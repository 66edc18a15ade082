//! The module that naga is given, while it is written: its types, its constants and its code.

use foldhash::HashMap;

use super::binary::{Instruction, Line};
use super::codes::op;
use crate::error::{Result, ensure};
use crate::shader::analysis::complexity::MAX_TYPE_DEPTH;

/// How many IR expressions a module may lead to. A short one could otherwise ask for any number.
const MAX_WORK: u64 = 1 << 22;

pub(super) struct Type {
    pub declaration: Instruction,
    depth: usize,
    /// How many scalars it holds.
    pub parts: u64,
}

/// A scalar or a vector of numbers.
#[derive(Clone, Copy)]
pub(super) struct Numeric {
    pub scalar: naga::Scalar,
    count: Option<u32>,
}

#[derive(Default)]
pub(super) struct Builder {
    next_id: u32,
    /// Types, constants and global variables.
    pub declarations: Vec<Instruction>,
    pub code: Vec<Instruction>,
    /// The line that new code belongs to.
    pub line: Option<Line>,
    pub types: HashMap<u32, Type>,
    pub value_types: HashMap<u32, u32>,
    /// The constants that are 32-bit integers or Booleans.
    pub words: HashMap<u32, u32>,
    added: HashMap<(u32, Vec<u32>), u32>,
    work: u64,
}

impl Builder {
    pub fn new(next_id: u32) -> Self {
        Self { next_id, ..Self::default() }
    }

    /// How many types and constants the module did not have.
    pub fn added(&self) -> usize {
        self.added.len()
    }

    pub fn id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn spend(&mut self, expressions: u64) -> Result<()> {
        self.work = self.work.saturating_add(expressions);
        ensure!(
            self.work <= MAX_WORK,
            Unsupported,
            "the SPIR-V comes to more than the limit of {MAX_WORK} operations, counting each constant once for each \
             function and each copy of an array by its elements; optimise it with `spirv-opt -O`"
        );
        Ok(())
    }

    /// The instruction that declares a type, or an empty one.
    pub fn declaration(&self, ty: u32) -> &Instruction {
        static NONE: Instruction = Instruction { op: op::NOP, operands: Vec::new(), line: None };
        self.types.get(&ty).map_or(&NONE, |ty| &ty.declaration)
    }

    pub fn type_of(&self, value: u32) -> u32 {
        self.value_types.get(&value).copied().unwrap_or(0)
    }

    /// The type that a pointer type points to.
    pub fn pointee(&self, ty: u32) -> u32 {
        self.declaration(ty)[2]
    }

    /// The type of a member, an element, a column or a component.
    pub fn part(&self, ty: u32, index: u32) -> u32 {
        let declaration = self.declaration(ty);
        declaration[if declaration.op == op::TYPE_STRUCT { 1 + index as usize } else { 1 }]
    }

    /// How many members or elements a struct or a fixed-size array has.
    pub fn length(&self, ty: u32) -> Option<u32> {
        let declaration = self.declaration(ty);
        match declaration.op {
            op::TYPE_STRUCT => Some(declaration.rest(1).len() as u32),
            op::TYPE_ARRAY => self.words.get(&declaration[2]).copied(),
            _ => None,
        }
    }

    pub fn numeric(&self, ty: u32) -> Option<Numeric> {
        let outer = self.declaration(ty);
        let count = (outer.op == op::TYPE_VECTOR).then_some(outer[2]);
        let inner = count.map_or(outer, |_| self.declaration(outer[1]));
        let width = (inner[1] / 8) as u8;
        let scalar = match (inner.op, inner[2]) {
            (op::TYPE_BOOL, _) => naga::Scalar::BOOL,
            (op::TYPE_INT, 0) => naga::Scalar { kind: naga::ScalarKind::Uint, width },
            (op::TYPE_INT, _) => naga::Scalar { kind: naga::ScalarKind::Sint, width },
            (op::TYPE_FLOAT, _) => naga::Scalar::float(width),
            _ => return None,
        };
        Some(Numeric { scalar, count })
    }

    pub fn declare_type(&mut self, declaration: Instruction) -> Result<()> {
        let inner = match declaration.op {
            op::TYPE_STRUCT => declaration.rest(1),
            op::TYPE_POINTER => declaration.rest(2),
            op::TYPE_VECTOR | op::TYPE_MATRIX | op::TYPE_ARRAY | op::TYPE_RUNTIME_ARRAY => &[declaration[1]],
            _ => &[],
        };
        let inner = Vec::from_iter(inner.iter().filter_map(|ty| self.types.get(ty)));
        let depth = 1 + inner.iter().map(|ty| ty.depth).max().unwrap_or(0);
        // A pointer, and a vector in a matrix, add levels that WGSL does not count.
        ensure!(depth <= MAX_TYPE_DEPTH + 3, Unsupported, "types nest deeper than the limit of {MAX_TYPE_DEPTH}");
        let repeats = match declaration.op {
            op::TYPE_ARRAY => self.words.get(&declaration[2]).copied().unwrap_or(1),
            op::TYPE_VECTOR | op::TYPE_MATRIX => declaration[2],
            _ => 1,
        };
        let parts = inner.iter().fold(0, |sum: u64, ty| sum.saturating_add(ty.parts)).max(1);
        let ty = Type { declaration: declaration.clone(), depth, parts: parts.saturating_mul(repeats.into()) };
        let id = declaration[0];
        ensure!(self.types.insert(id, ty).is_none(), Shader, "the SPIR-V is damaged: it defines %{id} twice");
        self.declarations.push(declaration);
        Ok(())
    }

    /// naga merges types that are the same, so it does no harm if the module has this one already.
    pub fn add_type(&mut self, op: u32, operands: &[u32]) -> u32 {
        let key = (op, operands.to_vec());
        self.added.get(&key).copied().unwrap_or_else(|| {
            let id = self.id();
            let declaration = Instruction::new(op, &[&[id], operands].concat());
            self.types.insert(id, Type { declaration: declaration.clone(), depth: 2, parts: 1 });
            self.declarations.push(declaration);
            *self.added.entry(key).or_insert(id)
        })
    }

    /// The type of an integer or a Boolean.
    pub fn scalar_type(&mut self, scalar: naga::Scalar) -> u32 {
        match scalar.kind {
            naga::ScalarKind::Bool => self.add_type(op::TYPE_BOOL, &[]),
            kind => {
                self.add_type(op::TYPE_INT, &[8 * u32::from(scalar.width), (kind == naga::ScalarKind::Sint).into()])
            }
        }
    }

    /// The type with as many components as `like`, which are integers or Booleans.
    pub fn with_scalar(&mut self, like: Numeric, scalar: naga::Scalar) -> u32 {
        let component = self.scalar_type(scalar);
        like.count.map_or(component, |count| self.add_type(op::TYPE_VECTOR, &[component, count]))
    }

    pub fn constant(&mut self, op: u32, ty: u32, value: &[u32]) -> u32 {
        let key = (op, [&[ty], value].concat());
        self.added.get(&key).copied().unwrap_or_else(|| {
            let id = self.id();
            self.declarations.push(Instruction::new(op, &[&[ty, id], value].concat()));
            self.value_types.insert(id, ty);
            *self.added.entry(key).or_insert(id)
        })
    }

    pub fn word(&mut self, value: u32) -> u32 {
        let ty = self.scalar_type(naga::Scalar::U32);
        self.constant(op::CONSTANT, ty, &[value])
    }

    pub fn push(&mut self, op: u32, operands: &[u32]) {
        self.code.push(Instruction { line: self.line, ..Instruction::new(op, operands) });
    }

    /// Adds code that gives `id` its value.
    pub fn define(&mut self, op: u32, ty: u32, id: u32, operands: &[u32]) {
        self.value_types.insert(id, ty);
        self.push(op, &[&[ty, id], operands].concat());
    }

    /// Adds code that computes a new value.
    pub fn value(&mut self, op: u32, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.define(op, ty, id, operands);
        id
    }
}
