//! Reports a store of the marker, which would pass for a word that the kernel left alone.

use naga::BinaryOperator::{Equal, InclusiveOr};
use naga::{AddressSpace, Expression, GlobalVariable, Handle, Scalar, TypeInner};

use super::body::Body;
use super::writer::{Value, WORD, Writer, add_type};
use crate::shader::report::{MARKER, MARKER_STORED};

impl Body<'_> {
    /// Only arrays of 32-bit scalars and vectors are marked, so other values cannot land in one.
    pub fn watch_for_marker(&self, writer: &mut Writer<'_>, pointer: Value, stored: Value) {
        let is_storage = matches!(self.type_of(pointer).pointer_space(), Some(AddressSpace::Storage { .. }));
        let shape = self.type_of(stored).vector_size_and_scalar().filter(|(_, scalar)| scalar.width == 4);
        let (Some(seen), Some((size, _)), true) = (self.hidden.marker_seen, shape, is_storage) else { return };
        let ty = add_type(writer.types, size.map_or(WORD, |size| TypeInner::Vector { size, scalar: Scalar::U32 }));
        let (bits, marker) = (writer.add(Expression::Bitcast { expr: self.now(stored), ty }), writer.word(MARKER));
        let markers = writer.splat(size, marker);
        let matches = writer.binary(bits, Equal, markers);
        let is_marker = writer.any(size, matches);
        // A branch here would keep the driver from unrolling the loop round the store.
        let seen = writer.add(Expression::GlobalVariable(seen));
        let before = writer.load(seen);
        let now = writer.binary(before, InclusiveOr, is_marker);
        writer.store(seen, now);
    }
}

/// For the end of an invocation.
pub(super) fn report(writer: &mut Writer<'_>, seen: Handle<GlobalVariable>, block: Handle<GlobalVariable>) {
    let seen = writer.add(Expression::GlobalVariable(seen));
    let was_seen = writer.load(seen);
    writer.when(was_seen, |writer| {
        let (flag, one) = (writer.element(block, MARKER_STORED), writer.word(1));
        writer.store(flag, one);
    });
}
