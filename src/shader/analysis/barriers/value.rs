//! How a value differs between the invocations of a workgroup that compute it together.

use std::rc::Rc;

use naga::BinaryOperator;

/// A value with more components than this is described as a whole.
const MAX_PARTS: usize = 64;

/// Unless it is `Parts`, what describes a composite describes each of its components.
#[derive(Clone, PartialEq)]
pub(super) enum Value {
    Linear(LocalLinear),
    Varying,
    Parts(Rc<[Value]>),
    /// Into a variable of the invocation's own. A pointer to other memory is described as its address is.
    Pointer(usize, Rc<[Index]>),
}

/// One step into a composite of `count` components.
#[derive(Clone, PartialEq)]
pub(super) struct Index {
    pub value: Value,
    pub count: usize,
}

/// `lanes · local_invocation_id + offset + step * n`, for some `n` that is the same in all invocations.
///
/// The step shows, for example, that `id.x / 64` is the same throughout a workgroup of 64.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct LocalLinear {
    lanes: [i64; 3],
    offset: i64,
    step: i64,
}

fn gcd(first: i64, second: i64) -> i64 {
    if second == 0 { first.abs() } else { gcd(second, first % second) }
}

impl LocalLinear {
    fn constant(self) -> Option<i64> {
        (self.lanes == [0; 3] && self.step == 0).then_some(self.offset)
    }

    fn times(self, factor: i64) -> Value {
        Value::linear(self.lanes.map(|lane| lane * factor), self.offset * factor, self.step * factor)
    }

    fn plus(self, sign: i64, other: Self) -> Value {
        let lanes = [0, 1, 2].map(|axis| self.lanes[axis] + sign * other.lanes[axis]);
        Value::linear(lanes, self.offset + sign * other.offset, gcd(self.step, other.step))
    }

    /// Whether all invocations' values lie between the same two multiples of `width`. With a
    /// width of zero, whether they lie on the same side of zero.
    fn stays_within(self, width: i64, size: [u32; 3]) -> bool {
        let reaches = [0, 1, 2].map(|axis| self.lanes[axis].saturating_mul(i64::from(size[axis]) - 1));
        let end =
            |pick: fn(i64, i64) -> i64| reaches.iter().fold(self.offset, |sum, &to| sum.saturating_add(pick(to, 0)));
        let (low, high) = (end(i64::min), end(i64::max));
        match gcd(self.step, width) {
            0 => (low < 0) == (high < 0),
            width => low.div_euclid(width) == high.div_euclid(width),
        }
    }

    /// Whether all invocations agree on `self < other + margin`.
    fn compares_alike(self, other: Self, margin: i64, size: [u32; 3]) -> bool {
        let difference = self.plus(-1, Self { offset: other.offset + margin, ..other });
        // An unsigned number wraps round at zero.
        matches!(difference, Value::Linear(difference)
            if [self, other, difference].iter().all(|side| side.stays_within(0, size)))
    }

    /// `None` where no more can be said than for any other operation.
    fn apply(self, operator: BinaryOperator, other: Self, size: [u32; 3]) -> Option<Value> {
        use BinaryOperator as Op;
        let alike = |margin| self.compares_alike(other, margin, size);
        let uniform_if = |holds: bool| holds.then_some(Value::UNIFORM);
        match (operator, self.constant(), other.constant()) {
            (Op::Add, ..) => Some(self.plus(1, other)),
            (Op::Subtract, ..) => Some(self.plus(-1, other)),
            (Op::Multiply, _, Some(factor)) => Some(self.times(factor)),
            (Op::Multiply, Some(factor), _) => Some(other.times(factor)),
            (Op::ShiftLeft, _, Some(amount @ 0..31)) => Some(self.times(1 << amount)),
            (Op::Divide, _, Some(width @ 1..)) => uniform_if(self.stays_within(width, size)),
            (Op::ShiftRight, _, Some(amount @ 0..32)) => uniform_if(self.stays_within(1 << amount, size)),
            (Op::Modulo, _, Some(width @ 1..)) => self.remainder(width, size),
            (Op::And, _, Some(mask)) if (mask + 1).count_ones() == 1 => self.remainder(mask + 1, size),
            (Op::And, _, Some(mask)) => {
                let width = 1 << mask.trailing_zeros().min(31);
                self.stays_within(width, size).then(|| Value::linear([0; 3], 0, width))
            }
            (Op::Less | Op::GreaterEqual, ..) => uniform_if(alike(0)),
            (Op::LessEqual | Op::Greater, ..) => uniform_if(alike(1)),
            (Op::Equal | Op::NotEqual, ..) => uniform_if(alike(0) && alike(1)),
            _ => None,
        }
    }

    fn remainder(self, width: i64, size: [u32; 3]) -> Option<Value> {
        self.stays_within(width, size).then(|| Value::linear(self.lanes, self.offset, gcd(self.step, width)))
    }
}

impl Value {
    pub const UNIFORM: Self = Self::Linear(LocalLinear { lanes: [0; 3], offset: 0, step: 1 });

    /// Keeps every term within 32 bits, so that products fit.
    pub fn linear(lanes: [i64; 3], offset: i64, step: i64) -> Self {
        let fits = |term: i64| i32::try_from(term).is_ok();
        match (lanes.into_iter().all(fits), fits(offset) && fits(step)) {
            (false, _) => Self::Varying,
            (_, false) => Self::linear(lanes, 0, 1),
            _ => Self::Linear(LocalLinear {
                lanes,
                offset: offset.checked_rem_euclid(step).unwrap_or(offset),
                step: step.abs(),
            }),
        }
    }

    pub fn constant(value: i64) -> Self {
        Self::linear([0; 3], value, 0)
    }

    pub fn parts(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts: Rc<[Self]> = parts.into_iter().collect();
        if parts.iter().map(Self::weight).sum::<usize>() <= MAX_PARTS {
            Self::Parts(parts)
        } else {
            Self::computed_from(&*parts)
        }
    }

    /// The result of any operation that gives equal results for equal operands.
    pub fn computed_from<'a>(operands: impl IntoIterator<Item = &'a Self>) -> Self {
        if operands.into_iter().all(Self::is_uniform) { Self::UNIFORM } else { Self::Varying }
    }

    pub fn is_uniform(&self) -> bool {
        match self {
            Self::Linear(linear) => linear.lanes == [0; 3],
            Self::Varying | Self::Pointer(..) => false,
            Self::Parts(parts) => parts.iter().all(Self::is_uniform),
        }
    }

    /// How many values describe it.
    pub fn weight(&self) -> usize {
        if let Self::Parts(parts) = self { parts.iter().map(Self::weight).sum() } else { 1 }
    }

    fn position(&self, count: usize) -> Option<usize> {
        let Self::Linear(linear) = self else { return None };
        usize::try_from(linear.constant()?).ok().filter(|&position| position < count)
    }

    pub fn part(&self, position: usize) -> &Self {
        if let Self::Parts(parts) = self { &parts[position] } else { self }
    }

    pub fn component(&self, index: &Index) -> Self {
        match (self, index.value.position(index.count)) {
            (Self::Pointer(variable, path), _) => {
                Self::Pointer(*variable, path.iter().chain([index]).cloned().collect())
            }
            (_, Some(position)) => self.part(position).clone(),
            (_, None) => Self::computed_from([self, &index.value]),
        }
    }

    /// The value after a store to the component at `path`.
    pub fn with(&self, path: &[Index], stored: &Self) -> Self {
        let Some((index, rest)) = path.split_first() else { return stored.clone() };
        match index.value.position(index.count).filter(|_| index.count <= MAX_PARTS) {
            Some(position) => Self::parts((0..index.count).map(|at| match self.part(at) {
                part if at == position => part.with(rest, stored),
                part => part.clone(),
            })),
            None => Self::computed_from([self, stored].into_iter().chain(path.iter().map(|index| &index.value))),
        }
    }

    /// Combines two values component by component.
    pub fn zip(&self, other: &Self, combine: &impl Fn(&Self, &Self) -> Self) -> Self {
        match (self, other) {
            (Self::Parts(parts), _) | (_, Self::Parts(parts)) => {
                Self::parts((0..parts.len()).map(|at| self.part(at).zip(other.part(at), combine)))
            }
            _ => combine(self, other),
        }
    }

    /// One of two values, where all invocations take the same one.
    pub fn either(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        self.zip(other, &|first, second| match (first, second) {
            (Self::Linear(first), Self::Linear(second)) if first.lanes == second.lanes => {
                Self::linear(first.lanes, first.offset, gcd(gcd(first.step, second.step), first.offset - second.offset))
            }
            _ => Self::Varying,
        })
    }

    /// An operation on 32-bit integers, in a workgroup of the given size.
    pub fn apply(&self, operator: BinaryOperator, other: &Self, size: [u32; 3]) -> Self {
        self.zip(other, &|left, right| {
            let exact = match (left, right) {
                (Self::Linear(left), Self::Linear(right)) => left.apply(operator, *right, size),
                _ => None,
            };
            exact.unwrap_or_else(|| Self::computed_from([left, right]))
        })
    }
}
