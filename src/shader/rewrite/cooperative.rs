//! Keeps the tiles of cooperative matrices inside their arrays, which no driver does.

use naga::BinaryOperator::{Add, And, Equal, GreaterEqual, InclusiveOr, LessEqual, Multiply, Subtract};
use naga::{CooperativeData, Expression, Statement, TypeInner};

use super::body::Body;
use super::indexing::PAST_ANY_BINDING;
use super::writer::{Value, Writer};
use crate::shader::matrices::{ALIGNMENT, TileArray};
use crate::shader::report::FaultKind;

impl Body<'_> {
    /// A tile that does not fit reads as zero.
    pub fn load_tile(&mut self, writer: &mut Writer<'_>, matrix: Value, tile: CooperativeData) -> Value {
        let (fits, tile) = self.place_tile(writer, matrix, tile, false);
        let mut load = self.original.expressions[matrix].clone();
        if let Expression::CooperativeLoad { data, .. } = &mut load {
            *data = tile;
        }
        self.or_zero(writer, &[(Some(fits), tile.pointer)], matrix, |writer, _| writer.add(load.clone()))
    }

    /// A tile that does not fit is dropped.
    pub fn store_tile(&mut self, writer: &mut Writer<'_>, matrix: Value, tile: CooperativeData) {
        let (fits, data) = self.place_tile(writer, matrix, tile, true);
        writer.when(fits, |writer| writer.push(Statement::CooperativeStore { target: self.now(matrix), data }));
    }

    /// Whether the tile may be touched, and where it is now.
    fn place_tile(
        &mut self,
        writer: &mut Writer<'_>,
        matrix: Value,
        tile: CooperativeData,
        stores: bool,
    ) -> (Value, CooperativeData) {
        let array = TileArray::of(self.module, self.original, tile.pointer).expect("the tiles have been checked");
        let TypeInner::CooperativeMatrix { rows, columns, scalar, .. } = *self.type_of(matrix) else {
            unreachable!("validation allows only matrices here")
        };
        // A line is a row or a column, whichever lies together in memory.
        let (lines, per_line) =
            if tile.row_major { (rows as u32, columns as u32) } else { (columns as u32, rows as u32) };
        let line = writer.word(per_line * u32::from(scalar.width) / array.element_bytes);
        let first = match self.original.expressions[tile.pointer] {
            Expression::Access { index, .. } => self.unsigned(writer, index),
            Expression::AccessIndex { index, .. } => writer.word(index),
            _ => unreachable!("a tile starts at an element"),
        };
        let (base, stride) = (self.now(array.pointer), self.unsigned(writer, tile.stride));
        // An array with tiles is bound whole, so a window only hides its padding.
        let window = self.window(writer, array.pointer);
        let length = self.length(writer, array.pointer, array.length, window);

        // Either bound is past the end of any array, and with both the sum cannot wrap round.
        let longest = PAST_ANY_BINDING / 2;
        let [start, step] = [(first, longest), (stride, longest.div_ceil(lines - 1))].map(|(value, bound)| {
            let bound = writer.word(bound);
            writer.min(value, bound)
        });
        let steps = writer.word(lines - 1);
        let last_line = writer.binary(step, Multiply, steps);
        let extent = writer.binary(last_line, Add, line);
        let end = writer.binary(start, Add, extent);
        let is_inside = writer.binary(end, LessEqual, length);

        let multiple = ALIGNMENT / array.element_bytes;
        let (both, mask, zero) = (writer.binary(first, InclusiveOr, stride), writer.word(multiple - 1), writer.word(0));
        let excess = writer.binary(both, And, mask);
        let mut is_regular = writer.binary(excess, Equal, zero);
        if stores {
            let is_apart = writer.binary(stride, GreaterEqual, line);
            is_regular = writer.binary(is_regular, And, is_apart);
        }
        let fits = writer.binary(is_inside, And, is_regular);

        let (variable, verb) = (self.name_of(array.pointer, tile.pointer), if stores { "write" } else { "read" });
        // Nothing that a kernel could mean by such a tile would be done, so this is reported in every mode.
        let kind = FaultKind::Tile { verb, variable: variable.clone(), multiple };
        self.require(writer, is_regular, tile.pointer, kind, [first, stride]);
        if self.guards.checked {
            let one = writer.word(1);
            let last = writer.binary(end, Subtract, one);
            let kind = FaultKind::Index { verb, variable, is_signed: false };
            self.require(writer, is_inside, tile.pointer, kind, [last, length]);
        }
        let pointer = writer.add(Expression::Access { base, index: first });
        (fits, CooperativeData { pointer, stride, ..tile })
    }
}
