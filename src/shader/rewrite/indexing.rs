//! Rewrites indexing: rebases it onto windows, keeps it in range, and reports it if it strays.

use naga::BinaryOperator::{And, GreaterEqual, Less, Subtract};
use naga::{AddressSpace, ArraySize, Expression, Literal, MathFunction, Scalar, ScalarKind, TypeInner};

use super::body::Body;
use super::writer::{Value, Writer};
use crate::shader::control;
use crate::shader::ir::user_range;
use crate::shader::report::FaultKind;

/// Bindings are smaller than this, and drivers compute offsets in 32 bits.
pub(super) const PAST_ANY_BINDING: u32 = 1 << 31;
/// How much of an indexed expression a message quotes.
const QUOTED_CHARACTERS: usize = 60;

/// In checked mode, an index that is judged when its pointer is followed.
#[derive(Clone, Copy)]
pub(super) struct Doubt {
    access: Value,
    base: Value,
    is_signed: bool,
    is_inside: Value,
    index: Value,
    length: Value,
}

/// What an index selects from.
struct Indexed {
    /// `None` for a runtime-sized array.
    length: Option<u32>,
    /// `None` for a vector or matrix.
    stride: Option<u32>,
    space: Option<AddressSpace>,
}

impl Body<'_> {
    fn indexed(&self, base: Value) -> Option<Indexed> {
        let mut inner = self.type_of(base);
        let space = inner.pointer_space();
        if let TypeInner::Pointer { base, .. } = *inner {
            inner = &self.module.types[base].inner;
        }
        let (length, stride) = match *inner {
            TypeInner::Array { size: ArraySize::Dynamic, stride, .. } => (None, Some(stride)),
            TypeInner::Array { size, stride, .. } => match size.resolve(self.module.to_ctx()) {
                Ok(naga::proc::IndexableLength::Known(length)) => (Some(length), Some(stride)),
                _ => unreachable!("overrides are fixed before the rewrite"),
            },
            TypeInner::Vector { size, .. }
            | TypeInner::ValuePointer { size: Some(size), .. }
            | TypeInner::Matrix { columns: size, .. } => (Some(size.into()), None),
            _ => return None,
        };
        Some(Indexed { length, stride, space })
    }

    /// The control row of the window that `array` points to.
    pub fn window(&self, writer: &mut Writer<'_>, array: Value) -> Option<Value> {
        let variable = self.original.originating_global(array)?;
        let position = self.hidden.windowed.iter().position(|&windowed| windowed == variable)?;
        Some(writer.load_element(self.hidden.control?, control::WINDOWS + position as u32))
    }

    /// A negative index becomes a huge one, and one of 64 bits stays huge.
    pub fn unsigned(&self, writer: &mut Writer<'_>, index: Value) -> Value {
        let arg = self.now(index);
        let mut clamp = |bounds: [Literal; 2]| {
            let [arg1, arg2] = bounds.map(|bound| Some(writer.add(Expression::Literal(bound))));
            writer.add(Expression::Math { fun: MathFunction::Clamp, arg, arg1, arg2, arg3: None })
        };
        let expr = match self.type_of(index).scalar() {
            Some(Scalar::U32) => return arg,
            Some(Scalar::U64) => clamp([0, u32::MAX.into()].map(Literal::U64)),
            Some(Scalar::I64) => clamp([i32::MIN.into(), u32::MAX.into()].map(Literal::I64)),
            _ => arg,
        };
        self.widened(writer, index, Scalar::U32)
            .unwrap_or_else(|| writer.add(Expression::As { expr, target: Scalar::U32 }))
    }

    /// The access with its index rebased and made safe, if it needs either. The index is at most `reach`.
    pub fn access(
        &mut self,
        writer: &mut Writer<'_>,
        value: Value,
        base: Value,
        reach: u32,
        index: impl FnOnce(&Self, &mut Writer<'_>) -> Value,
    ) -> Option<Value> {
        self.in_bounds[value.index()] = self.in_bounds[base.index()];
        self.doubts[value.index()] = self.doubts[base.index()].clone();
        let Indexed { length, stride, space } =
            self.indexed(base).filter(|indexed| indexed.length.is_none_or(|length| reach >= length))?;
        let window = if length.is_none() { self.window(writer, base) } else { None };
        let storage = match space {
            Some(AddressSpace::Storage { access }) => Some(access),
            _ => None,
        };
        // The driver checks only the binding as a whole, not the arrays and vectors inside it.
        let is_inner = length.is_some() && !matches!(self.original.expressions[base], Expression::GlobalVariable(_));
        let parted_window = window.filter(|_| self.parted_array(base).is_some());
        let is_guarded = storage.is_some()
            && (parted_window.is_some() || self.guards.storage || self.guards.checked || is_inner || stride.is_none());
        let ceiling = match (storage, length, stride) {
            _ if is_guarded => None,
            // The driver drops a stray write, unless its offset wraps round into the binding.
            (Some(access), _, Some(stride)) if access.contains(naga::StorageAccess::STORE) || window.is_some() => {
                Some(PAST_ANY_BINDING.div_ceil(stride))
            }
            (None, Some(length), _)
                if self.guards.indices || self.guards.checked || space == Some(AddressSpace::Uniform) =>
            {
                Some(length - 1)
            }
            _ => None,
        };
        let ceiling = ceiling.filter(|&ceiling| (reach > ceiling && !self.guards.trusted) || window.is_some());
        if window.is_none() && !is_guarded && ceiling.is_none() {
            return None;
        }
        let mut index = index(self, writer);
        if self.guards.checked {
            let (length, is_signed) = (self.length(writer, base, length, window), self.signed_index(value).is_some());
            let is_inside = self.is_inside(writer, value, index, length);
            self.doubts[value.index()].push(Doubt { access: value, base, is_signed, is_inside, index, length });
            // A value has no pointer to follow later.
            if space.is_none() {
                self.judge(writer, value, "read");
                self.doubts[value.index()].clear();
            }
        }
        if let Some(window) = window {
            let first = writer.member(window, 0);
            index = writer.binary(index, Subtract, first);
        }
        if let Some(ceiling) = ceiling {
            let ceiling = writer.word(ceiling);
            index = writer.min(index, ceiling);
        }
        if is_guarded {
            let length = self.length(writer, base, length, parted_window);
            let is_inside = self.is_inside(writer, value, index, length);
            let outer = self.in_bounds[value.index()];
            self.in_bounds[value.index()] = Some(outer.map_or(is_inside, |outer| writer.binary(outer, And, is_inside)));
        }
        Some(writer.add(Expression::Access { base: self.now(base), index }))
    }

    pub fn length(&self, writer: &mut Writer<'_>, array: Value, fixed: Option<u32>, window: Option<Value>) -> Value {
        match (fixed, window) {
            (Some(length), _) => writer.word(length),
            (None, Some(window)) => writer.member(window, 1),
            (None, None) => writer.add(Expression::ArrayLength(self.now(array))),
        }
    }

    /// An array in parts can be so long that a negative index, taken as unsigned, lies inside it.
    fn is_inside(&self, writer: &mut Writer<'_>, access: Value, index: Value, length: Value) -> Value {
        let is_below = writer.binary(index, Less, length);
        let is_pointer = self.type_of(access).pointer_space().is_some();
        let signed = self.signed_index(access).filter(|_| is_pointer && self.parted_array(access).is_some());
        let Some((signed, zero)) = signed else { return is_below };
        let zero = writer.add(Expression::Literal(zero));
        let is_not_negative = writer.binary(signed, GreaterEqual, zero);
        writer.binary(is_below, And, is_not_negative)
    }

    /// The index of an original access and the zero of its type, if that is signed.
    fn signed_index(&self, access: Value) -> Option<(Value, Literal)> {
        let Expression::Access { index, .. } = self.original.expressions[access] else { return None };
        let scalar = self.type_of(index).scalar().filter(|scalar| scalar.kind == ScalarKind::Sint)?;
        Some((self.now(index), Literal::zero(scalar)?))
    }

    /// The condition under which a store to an original pointer or texture takes place, if it has one.
    pub fn may_store(&self, writer: &mut Writer<'_>, target: Value) -> Option<Value> {
        let mut conditions = Vec::from_iter(self.in_bounds[target.index()]);
        let span = self.original.expressions.get_span(target).to_range();
        let own_axes = span.and_then(|span| self.shader.reflection.own_stores.get(&span));
        if let Some((past_count, axes)) = self.hidden.past_count.zip(own_axes) {
            for axis in (0..3).filter(|axis| axes >> axis & 1 == 1) {
                let expr = writer.load_element(past_count, axis);
                conditions.push(writer.add(Expression::Unary { op: naga::UnaryOperator::LogicalNot, expr }));
            }
        }
        conditions.into_iter().reduce(|all, next| writer.binary(all, And, next))
    }

    /// In checked mode, reports each stray index on the way to `pointer`.
    pub fn judge(&mut self, writer: &mut Writer<'_>, pointer: Value, verb: &'static str) {
        for Doubt { access, base, is_signed, is_inside, index, length } in self.doubts[pointer.index()].clone() {
            let kind = FaultKind::Index { verb, variable: self.name_of(base, access), is_signed };
            self.require(writer, is_inside, access, kind, [index, length]);
        }
    }

    /// What `access` indexes, as the source spells it.
    pub fn name_of(&self, base: Value, access: Value) -> String {
        let expressions = &self.original.expressions;
        let declared = match expressions[base] {
            Expression::GlobalVariable(variable) => self.module.global_variables[variable].name.as_ref(),
            Expression::LocalVariable(local) => self.original.local_variables[local].name.as_ref(),
            Expression::Constant(constant) => self.module.constants[constant].name.as_ref(),
            _ => self.original.named_expressions.get(&base),
        };
        declared.cloned().unwrap_or_else(|| {
            let spelled = [base, access]
                .into_iter()
                .find_map(|value| self.shader.text.get(user_range(expressions.get_span(value))?));
            spelled.unwrap_or_default().chars().take(QUOTED_CHARACTERS).collect()
        })
    }
}
