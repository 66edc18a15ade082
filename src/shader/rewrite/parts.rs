//! Binds an array that is too large for one binding as several parts, and sends each access to its part.
//!
//! Every part has the variable's own type and starts a whole number of elements after the one before, so the path to
//! an element differs only in the index. The members before a struct's array are reached through the first part.

use naga::BinaryOperator::{And, Divide, Equal, Multiply, Subtract};
use naga::{Expression, GlobalVariable, Handle, TypeInner};

use super::body::Body;
use super::writer::{Value, Writer};
use crate::shader::reflect::Binding;

/// The most arrays of one launch that can be bound in parts.
pub(crate) const MOST_ARRAYS: usize = 16;
/// Every device accepts a binding at a multiple of this offset.
pub(crate) const ALIGNMENT: u64 = 256;

/// The fewest items of this size that take a multiple of [`ALIGNMENT`].
pub(crate) fn granule(item_bytes: u64) -> u64 {
    ALIGNMENT >> item_bytes.trailing_zeros().min(ALIGNMENT.ilog2())
}

/// The arrays of a launch that are bound in parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Parts {
    /// A bit for each used binding.
    pub mask: u64,
    /// How many parts each of those has, in the order of their bits.
    pub counts: [u8; MOST_ARRAYS],
    pub binding_limit: u32,
}

impl Parts {
    /// How far apart the parts of a binding start, unless not even one element fits. Each part overlaps the next by
    /// `min_size`, which leaves room for a struct's other members and keeps the last part long enough.
    pub fn spacing(self, binding: &Binding) -> Option<u64> {
        let stride = u64::from(binding.tail?.stride);
        let step = stride * granule(stride);
        let room = u64::from(self.binding_limit / 4 * 4).checked_sub(binding.min_size.into())?;
        Some(room / step * step).filter(|&bytes| bytes > 0)
    }

    /// How many parts the used binding at `position` has.
    pub fn count(self, position: usize) -> u64 {
        let earlier = (self.mask & ((1 << position) - 1)).count_ones() as usize;
        if self.mask >> position & 1 == 1 { self.counts[earlier].into() } else { 1 }
    }
}

/// The variables of one array's parts. The first is the array's own.
pub(super) struct PartedArray {
    pub variables: Vec<Handle<GlobalVariable>>,
    pub elements_per_part: u32,
}

/// A pointer, and the condition under which to follow it.
pub(super) type Destination = (Option<Value>, Value);

impl Body<'_> {
    pub fn parted_array(&self, pointer: Value) -> Option<&PartedArray> {
        let variable = self.original.originating_global(pointer)?;
        self.hidden.parted.iter().find(|array| array.variables[0] == variable)
    }

    /// Where an access through an original pointer goes, if `condition` holds. At most one of them is followed.
    pub fn destinations(&self, writer: &mut Writer<'_>, pointer: Value, condition: Option<Value>) -> Vec<Destination> {
        self.in_parts(writer, pointer, condition).unwrap_or_else(|| vec![(condition, self.now(pointer))])
    }

    fn in_parts(&self, writer: &mut Writer<'_>, pointer: Value, condition: Option<Value>) -> Option<Vec<Destination>> {
        let array = self.parted_array(pointer)?;
        let (mut path, mut base) = (Vec::new(), self.now(pointer));
        while let step @ (Expression::Access { base: outer, .. } | Expression::AccessIndex { base: outer, .. }) =
            &writer.function.expressions[base]
        {
            path.insert(0, step.clone());
            base = *outer;
        }
        let depth = match &self.module.types[self.module.global_variables[array.variables[0]].ty].inner {
            TypeInner::Struct { members, .. } => {
                let is_in_array =
                    matches!(path[0], Expression::AccessIndex { index, .. } if index as usize + 1 == members.len());
                is_in_array.then_some(1)?
            }
            _ => 0,
        };
        let Expression::Access { index, .. } = path[depth] else { unreachable!("a guarded index is never a constant") };
        let (elements, last) = (writer.word(array.elements_per_part), writer.word(array.variables.len() as u32 - 1));
        let quotient = writer.binary(index, Divide, elements);
        let part = writer.min(quotient, last);
        let first = writer.binary(part, Multiply, elements);
        path[depth] = Expression::Access { base, index: writer.binary(index, Subtract, first) };
        let destinations = (0..).zip(&array.variables).map(|(number, &variable)| {
            let number = writer.word(number);
            let is_here = writer.binary(part, Equal, number);
            let mut pointer = writer.add(Expression::GlobalVariable(variable));
            for mut step in path.clone() {
                if let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } = &mut step {
                    *base = pointer;
                }
                pointer = writer.add(step);
            }
            (Some(condition.map_or(is_here, |condition| writer.binary(condition, And, is_here))), pointer)
        });
        Some(destinations.collect())
    }
}
