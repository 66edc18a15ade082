//! Bit functions on 16- and 64-bit integers, made of those on words.
//!
//! Vulkan has them only for 32 bits. For other widths naga panics or writes them all the same, and
//! a driver may then abort the process.

use naga::BinaryOperator::{Add, And, Equal, ExclusiveOr, InclusiveOr, ShiftLeft, ShiftRight, Subtract};
use naga::{BinaryOperator, Expression, MathFunction, Scalar, ScalarKind, TypeInner, UnaryOperator, VectorSize};

use super::writer::{Value, Writer};

/// What stands for a call that gives `ty`, if it needs anything to.
pub(super) fn replace(writer: &mut Writer<'_>, call: &Expression, ty: &TypeInner) -> Option<Value> {
    use MathFunction as F;
    let Expression::Math { fun, arg: x, arg1, arg2, arg3 } = *call else { return None };
    let (size, scalar) = ty.vector_size_and_scalar().filter(|(_, scalar)| scalar.width != 4)?;
    let mut code = Bits { writer, size, scalar, width: 8 * u32::from(scalar.width) };
    let position = match fun {
        F::ExtractBits => return Some(code.extract(x, arg1?, arg2?)),
        F::InsertBits => return Some(code.insert(x, arg1?, arg2?, arg3?)),
        F::ReverseBits => return Some(code.reverse(x)),
        F::CountOneBits => code.ones(x),
        F::CountLeadingZeros => code.leading_zeros(x),
        F::CountTrailingZeros => code.trailing_zeros(x),
        F::FirstLeadingBit => code.first_leading(x),
        F::FirstTrailingBit => code.first_trailing(x),
        _ => return None,
    };
    Some(code.sign_extended(position))
}

/// Works on each component of a scalar or a vector. Counts and positions are words.
struct Bits<'a, 'b> {
    writer: &'a mut Writer<'b>,
    size: Option<VectorSize>,
    scalar: Scalar,
    /// In bits.
    width: u32,
}

impl Bits<'_, '_> {
    fn word(&mut self, word: u32) -> Value {
        let word = self.writer.word(word);
        self.writer.splat(self.size, word)
    }

    fn with(&mut self, left: Value, operator: BinaryOperator, right: u32) -> Value {
        let right = self.word(right);
        self.writer.binary(left, operator, right)
    }

    fn subtracted_from(&mut self, word: u32, right: Value) -> Value {
        let left = self.word(word);
        self.writer.binary(left, Subtract, right)
    }

    fn call(&mut self, fun: MathFunction, arg: Value) -> Value {
        self.writer.add(Expression::Math { fun, arg, arg1: None, arg2: None, arg3: None })
    }

    fn convert(&mut self, expr: Value, target: Scalar) -> Value {
        self.writer.add(Expression::As { expr, target })
    }

    /// `accept` where the word `tested` is `wanted`, and else `reject`.
    fn where_equal(&mut self, tested: Value, wanted: u32, accept: Value, reject: Value) -> Value {
        let condition = self.with(tested, Equal, wanted);
        self.writer.add(Expression::Select { condition, accept, reject })
    }

    fn of_kind(&self, kind: ScalarKind) -> Scalar {
        Scalar { kind, ..self.scalar }
    }

    /// A word in the call's own type, in which -1 stays all ones.
    fn sign_extended(&mut self, word: Value) -> Value {
        let types = [Scalar::I32, self.of_kind(ScalarKind::Sint), self.scalar];
        types.into_iter().fold(word, |value, target| self.convert(value, target))
    }

    /// `function` of the low word, and of the high one if there is one.
    fn of_words(&mut self, function: MathFunction, x: Value) -> (Value, Option<Value>) {
        let unsigned = self.convert(x, self.of_kind(ScalarKind::Uint));
        let high = (self.width > 32).then(|| self.with(unsigned, ShiftRight, 32));
        let mut apply = |part| {
            let word = self.convert(part, Scalar::U32);
            self.call(function, word)
        };
        (apply(unsigned), high.map(apply))
    }

    fn ones(&mut self, x: Value) -> Value {
        let (low, high) = self.of_words(MathFunction::CountOneBits, x);
        high.map_or(low, |high| self.writer.binary(low, Add, high))
    }

    /// A run of zeros goes on into the second word only if it fills the first.
    fn joined_run(&mut self, first: Value, second: Value) -> Value {
        let both = self.writer.binary(first, Add, second);
        self.where_equal(first, 32, both, first)
    }

    fn leading_zeros(&mut self, x: Value) -> Value {
        match self.of_words(MathFunction::CountLeadingZeros, x) {
            (low, Some(high)) => self.joined_run(high, low),
            (only, None) => self.with(only, Subtract, 32 - self.width),
        }
    }

    fn trailing_zeros(&mut self, x: Value) -> Value {
        match self.of_words(MathFunction::CountTrailingZeros, x) {
            (low, Some(high)) => self.joined_run(low, high),
            (only, None) => {
                let width = self.word(self.width);
                self.writer.min(only, width)
            }
        }
    }

    /// In a signed integer it is the first bit that differs from the sign.
    fn first_leading(&mut self, mut x: Value) -> Value {
        if self.scalar.kind == ScalarKind::Sint {
            let sign = self.with(x, ShiftRight, self.width - 1);
            x = self.writer.binary(x, ExclusiveOr, sign);
        }
        let zeros = self.leading_zeros(x);
        self.subtracted_from(self.width - 1, zeros)
    }

    fn first_trailing(&mut self, x: Value) -> Value {
        let (zeros, none) = (self.trailing_zeros(x), self.word(u32::MAX));
        self.where_equal(zeros, self.width, none, zeros)
    }

    fn reverse(&mut self, x: Value) -> Value {
        let reversed = match self.of_words(MathFunction::ReverseBits, x) {
            (low, Some(high)) => {
                let [low, high] = [low, high].map(|word| self.convert(word, Scalar::U64));
                let top = self.with(low, ShiftLeft, 32);
                self.writer.binary(top, InclusiveOr, high)
            }
            (only, None) => self.with(only, ShiftRight, 32 - self.width),
        };
        self.convert(reversed, self.scalar)
    }

    /// The offset of a field once it is cut to fit, and how many bits are not in it.
    fn field(&mut self, offset: Value, count: Value) -> (Value, Value) {
        let [offset, count] = [offset, count].map(|word| self.writer.splat(self.size, word));
        let width = self.word(self.width);
        let offset = self.writer.min(offset, width);
        let room = self.subtracted_from(self.width, offset);
        let count = self.writer.min(count, room);
        (offset, self.subtracted_from(self.width, count))
    }

    /// An empty field has shifted by the whole width, which gives any value.
    fn unless_empty(&mut self, others: Value, value: Value) -> Value {
        let zero = self.word(0);
        let zero = self.sign_extended(zero);
        self.where_equal(others, self.width, zero, value)
    }

    fn extract(&mut self, x: Value, offset: Value, count: Value) -> Value {
        let (offset, others) = self.field(offset, count);
        let above = self.writer.binary(others, Subtract, offset);
        let at_top = self.writer.binary(x, ShiftLeft, above);
        let field = self.writer.binary(at_top, ShiftRight, others);
        self.unless_empty(others, field)
    }

    fn insert(&mut self, x: Value, new: Value, offset: Value, count: Value) -> Value {
        let (offset, others) = self.field(offset, count);
        let ones = self.word(u32::MAX);
        let ones = self.sign_extended(ones);
        let count = self.subtracted_from(self.width, others);
        let past = self.writer.binary(ones, ShiftLeft, count);
        let low = self.writer.add(Expression::Unary { op: UnaryOperator::BitwiseNot, expr: past });
        let low = self.where_equal(others, 0, ones, low);
        let [mask, moved] = [low, new].map(|value| self.writer.binary(value, ShiftLeft, offset));
        let differences = self.writer.binary(x, ExclusiveOr, moved);
        let flips = self.writer.binary(differences, And, mask);
        let flips = self.unless_empty(others, flips);
        self.writer.binary(x, ExclusiveOr, flips)
    }
}
