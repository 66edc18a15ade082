//! What is known of a value, in terms of the ids of the invocation that computes it.

use naga::{BinaryOperator, GlobalVariable, Handle, Type};

/// A number that is the same throughout a workgroup. `None` if it is not known which.
type Factor = Option<u32>;

fn sum(first: Factor, second: Factor) -> Factor {
    Some(first?.wrapping_add(second?))
}

fn product(first: Factor, second: Factor) -> Factor {
    if first == Some(0) || second == Some(0) { Some(0) } else { Some(first?.wrapping_mul(second?)) }
}

/// `global · global_invocation_id + group · workgroup_id + constant`, modulo 2³² like the GPU's own arithmetic.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct GlobalLinear {
    pub global: [Factor; 3],
    pub group: [Factor; 3],
    pub constant: Factor,
}

impl GlobalLinear {
    /// Any value, of any type, that is the same throughout a workgroup.
    pub const UNIFORM: Self = Self::constant(None);

    pub const fn constant(constant: Factor) -> Self {
        Self { global: [Some(0); 3], group: [Some(0); 3], constant }
    }

    /// `global * global_invocation_id[axis] + group * workgroup_id[axis]`
    pub fn along(axis: usize, global: u32, group: u32) -> Self {
        let only = |factor| std::array::from_fn(|at| Some(if at == axis { factor } else { 0 }));
        Self { global: only(global), group: only(group), constant: Some(0) }
    }

    pub fn is_uniform(self) -> bool {
        self.global == [Some(0); 3]
    }

    pub fn as_factor(self) -> Factor {
        self.constant.filter(|_| self == Self::constant(self.constant))
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            global: std::array::from_fn(|axis| sum(self.global[axis], other.global[axis])),
            group: std::array::from_fn(|axis| sum(self.group[axis], other.group[axis])),
            constant: sum(self.constant, other.constant),
        }
    }

    pub fn times(self, factor: Factor) -> Self {
        let scaled = |term| product(term, factor);
        Self { global: self.global.map(scaled), group: self.group.map(scaled), constant: scaled(self.constant) }
    }

    /// A bit for each axis of the global id that it depends on. `None` if it also depends on the
    /// invocation's place in its workgroup.
    pub fn own_axes(self) -> Option<u8> {
        (0..3).try_fold(0, |axes, axis| match (self.global[axis], self.group[axis]) {
            (Some(0), _) => Some(axes),
            (_, Some(0)) => Some(axes | 1 << axis),
            _ => None,
        })
    }

    fn apply(self, operator: BinaryOperator, other: Self) -> Option<Self> {
        let depends_on_no_id = |value: Self| value == Self::constant(value.constant);
        match operator {
            BinaryOperator::Add => Some(self.plus(other)),
            BinaryOperator::Subtract => Some(self.plus(other.times(Some(u32::MAX)))),
            BinaryOperator::Multiply if other.is_uniform() && !depends_on_no_id(self) => {
                Some(self.times(other.as_factor()))
            }
            BinaryOperator::Multiply if self.is_uniform() => Some(other.times(self.as_factor())),
            BinaryOperator::ShiftLeft if other.is_uniform() => {
                Some(self.times(other.as_factor().and_then(|bits| 1_u32.checked_shl(bits))))
            }
            _ => (self.is_uniform() && other.is_uniform()).then_some(Self::UNIFORM),
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Value {
    Unknown,
    /// Made only of uniform values and of what bindings hold.
    Data,
    /// A 32-bit integer or each component of a vector of them. An integer of another width has an
    /// unknown constant, and any other type is [`GlobalLinear::UNIFORM`].
    Number(GlobalLinear),
    Vector(Vec<Value>),
    /// The entry point's struct of built-ins.
    Inputs(Handle<Type>),
    Pointer(Pointer),
}

/// Into a global variable.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pointer {
    pub variable: Handle<GlobalVariable>,
    pub place: Place,
    /// The [`GlobalLinear::own_axes`] of all the indices on the way.
    pub own_axes: Option<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// The variable, or a member of it, of this type.
    Whole(Handle<Type>),
    /// In an element of an array, which has this length unless it is runtime-sized.
    Element {
        index: GlobalLinear,
        length: Option<u32>,
        is_whole: bool,
    },
    Anywhere,
}

impl Value {
    pub const UNIFORM: Self = Self::Number(GlobalLinear::UNIFORM);

    pub const fn constant(value: u32) -> Self {
        Self::Number(GlobalLinear::constant(Some(value)))
    }

    pub fn as_constant(&self) -> Option<u32> {
        self.as_number()?.as_factor()
    }

    pub fn as_number(&self) -> Option<GlobalLinear> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// As [`GlobalLinear::own_axes`], over all components.
    pub fn own_axes(&self) -> Option<u8> {
        match self {
            Self::Number(number) => number.own_axes(),
            Self::Vector(components) => components.iter().try_fold(0, |axes, one| Some(axes | one.own_axes()?)),
            Self::Unknown | Self::Data | Self::Inputs(_) | Self::Pointer(_) => None,
        }
    }

    /// Whether it may be computed from the invocation's id, other than by a load.
    pub fn may_follow_id(&self) -> bool {
        match self {
            Self::Number(number) => !number.is_uniform(),
            Self::Vector(components) => components.iter().any(Self::may_follow_id),
            Self::Data => false,
            Self::Unknown | Self::Inputs(_) | Self::Pointer(_) => true,
        }
    }

    /// The result of an operation of which only the operands are known.
    pub fn derived_from<'a>(operands: impl IntoIterator<Item = &'a Self>) -> Self {
        operands.into_iter().fold(Self::UNIFORM, |result, operand| match result {
            _ if operand.own_axes() == Some(0) => result,
            Self::Number(_) | Self::Data if !operand.may_follow_id() => Self::Data,
            _ => Self::Unknown,
        })
    }

    pub fn component(&self, index: usize) -> Self {
        match self {
            Self::Vector(components) => components.get(index).cloned().unwrap_or(Self::Unknown),
            Self::Number(_) | Self::Data => self.clone(),
            Self::Unknown | Self::Inputs(_) | Self::Pointer(_) => Self::Unknown,
        }
    }

    pub fn apply(&self, operator: BinaryOperator, other: &Self) -> Self {
        match (self, other) {
            (Self::Vector(components), _) | (_, Self::Vector(components)) => Self::Vector(
                (0..components.len()).map(|at| self.component(at).apply(operator, &other.component(at))).collect(),
            ),
            (Self::Number(left), Self::Number(right)) => {
                left.apply(operator, *right).map_or(Self::Unknown, Self::Number)
            }
            _ if operator == BinaryOperator::Multiply
                && [self, other].iter().any(|one| one.as_constant() == Some(0)) =>
            {
                Self::constant(0)
            }
            _ => Self::derived_from([self, other]),
        }
    }
}
