//! The [`Value`] of each expression in one call of a function.

use std::ops::IndexMut;

use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, Binding, BuiltIn, Expression, Function, Handle, Literal, Module, Scalar, Span, Type, TypeInner,
};

use super::state::State;
use super::value::{Index, Value};
use crate::shader::rewrite::operands;

pub(super) struct Frame<'a> {
    module: &'a Module,
    pub function: &'a Function,
    info: &'a FunctionInfo,
    /// The number of the chain of calls that led here.
    pub context: usize,
    values: Vec<Value>,
    pub result: Option<Value>,
}

/// An argument of the entry point.
pub(super) fn input(module: &Module, binding: Option<&Binding>, ty: Handle<Type>) -> Value {
    let size = module.entry_points[0].workgroup_size.map(i64::from);
    let lanes = |factors: [i64; 3]| [0, 1, 2].map(|axis| if size[axis] == 1 { 0 } else { factors[axis] });
    let id = |steps: [i64; 3]| {
        let along = |axis| lanes([0, 1, 2].map(|other| i64::from(other == axis)));
        Value::parts((0..3).map(|axis| Value::linear(along(axis), 0, steps[axis])))
    };
    match (binding, &module.types[ty].inner) {
        (None, TypeInner::Struct { members, .. }) => {
            Value::parts(members.iter().map(|member| input(module, member.binding.as_ref(), member.ty)))
        }
        (Some(Binding::BuiltIn(built_in)), _) => match built_in {
            BuiltIn::GlobalInvocationId => id(size),
            BuiltIn::LocalInvocationId => id([0; 3]),
            BuiltIn::LocalInvocationIndex => Value::linear(lanes([1, size[0], size[0].saturating_mul(size[1])]), 0, 0),
            BuiltIn::WorkGroupId | BuiltIn::NumWorkGroups | BuiltIn::WorkGroupSize => Value::UNIFORM,
            BuiltIn::NumSubgroups | BuiltIn::SubgroupSize => Value::UNIFORM,
            _ => Value::Varying,
        },
        _ => Value::Varying,
    }
}

/// `expression` is in the same arena as its operands.
fn constant(module: &Module, arena: &naga::Arena<Expression>, expression: &Expression) -> Value {
    match *expression {
        Expression::Literal(Literal::U32(value)) => Value::constant(value.cast_signed().into()),
        Expression::Literal(Literal::I32(value)) => Value::constant(value.into()),
        Expression::ZeroValue(_) => Value::constant(0),
        Expression::Splat { value, .. } => constant(module, arena, &arena[value]),
        Expression::Constant(named) => {
            constant(module, &module.global_expressions, &module.global_expressions[module.constants[named].init])
        }
        Expression::Compose { ty, ref components } => match module.types[ty].inner {
            TypeInner::Vector { size, .. } if components.len() == size as usize => {
                Value::parts(components.iter().map(|&component| constant(module, arena, &arena[component])))
            }
            _ => Value::UNIFORM,
        },
        _ => Value::UNIFORM,
    }
}

impl<'a> Frame<'a> {
    /// Its local variables are those of the [`State`] from `first_local` on.
    pub fn new(
        module: &'a Module,
        function: &'a Function,
        info: &'a FunctionInfo,
        context: usize,
        arguments: &[Value],
        first_local: usize,
    ) -> Self {
        let values = function.expressions.iter().map(|(_, expression)| match *expression {
            Expression::FunctionArgument(position) => arguments[position as usize].clone(),
            Expression::LocalVariable(local) => Value::Pointer(first_local + local.index(), [].into()),
            Expression::GlobalVariable(global) if module.global_variables[global].space == AddressSpace::Private => {
                Value::Pointer(global.index(), [].into())
            }
            _ if expression.needs_pre_emit() => constant(module, &function.expressions, expression),
            _ => Value::Varying,
        });
        Self { module, function, info, context, values: values.collect(), result: None }
    }

    /// What a local variable starts as.
    pub fn initial(&self, init: Option<Handle<Expression>>) -> Value {
        let arena = &self.function.expressions;
        init.map_or(Value::constant(0), |init| constant(self.module, arena, &arena[init]))
    }

    /// Where a condition is written, or its statement if it is only named there.
    pub fn place(&self, condition: Handle<Expression>, statement: Span) -> Span {
        let own = self.function.expressions.get_span(condition);
        match (own.to_range(), statement.to_range()) {
            (Some(inner), Some(outer)) if outer.contains(&inner.start) => own,
            (_, Some(_)) => statement,
            (_, None) => own,
        }
    }

    fn type_of(&self, expression: Handle<Expression>) -> &TypeInner {
        self.info[expression].ty.inner_with(&self.module.types)
    }

    fn holds_words(&self, expression: Handle<Expression>) -> bool {
        matches!(self.type_of(expression).scalar(), Some(Scalar::U32 | Scalar::I32))
    }

    fn component(&self, base: Handle<Expression>, value: Value) -> Value {
        let pointee = self.type_of(base).pointer_base_type();
        let composite = pointee.as_ref().map_or(self.type_of(base), |pointee| pointee.inner_with(&self.module.types));
        let count = composite.components().map_or(usize::MAX, |count| count as usize);
        self[base].component(&Index { value, count })
    }

    pub fn evaluate(&self, handle: Handle<Expression>, state: &State) -> Value {
        use Expression as E;
        let of_operands = || {
            let mut expression = self.function.expressions[handle].clone();
            Value::computed_from(operands::of_expression(&mut expression).into_iter().map(|operand| &self[*operand]))
        };
        let each = |first: &Value, second| first.zip(second, &|first, second| Value::computed_from([first, second]));
        match self.function.expressions[handle] {
            E::Access { base, index } => self.component(base, self[index].clone()),
            E::AccessIndex { base, index } => self.component(base, Value::constant(index.into())),
            E::Splat { value, .. } => self[value].clone(),
            E::Swizzle { size, vector, pattern } => {
                Value::parts(pattern[..size as usize].iter().map(|&axis| self[vector].part(axis as usize).clone()))
            }
            E::Compose { ref components, .. } => {
                let is_vector = matches!(self.type_of(handle), TypeInner::Vector { .. });
                Value::parts(components.iter().flat_map(|&component| match *self.type_of(component) {
                    TypeInner::Vector { size, .. } if is_vector => {
                        (0..size as usize).map(|axis| self[component].part(axis).clone()).collect()
                    }
                    _ => vec![self[component].clone()],
                }))
            }
            E::Load { pointer } => match self[pointer] {
                Value::Pointer(variable, ref path) => {
                    path.iter().fold(state.variables[variable].value.clone(), |whole, index| whole.component(index))
                }
                _ => of_operands(),
            },
            E::Binary { op, left, right } if self.holds_words(left) => {
                self[left].apply(op, &self[right], self.module.entry_points[0].workgroup_size)
            }
            E::Binary { left, right, .. }
                if [left, right].iter().all(|&side| self.type_of(side).vector_size_and_scalar().is_some()) =>
            {
                each(&self[left], &self[right])
            }
            E::As { expr, .. } | E::Bitcast { expr, .. } if self.holds_words(expr) && self.holds_words(handle) => {
                self[expr].clone()
            }
            E::As { expr, .. } | E::Unary { expr, .. } => each(&self[expr], &Value::UNIFORM),
            E::Select { condition, accept, reject } if self[condition].is_uniform() => {
                self[accept].either(&self[reject])
            }
            E::Binary { .. } | E::Bitcast { .. } | E::Select { .. } | E::Relational { .. } | E::Math { .. } => {
                of_operands()
            }
            E::ImageSample { .. } | E::ImageLoad { .. } | E::ImageQuery { .. } | E::ArrayLength(_) => of_operands(),
            // These have their values from the start, or from a statement.
            E::Literal(_) | E::Constant(_) | E::Override(_) | E::ZeroValue(_) => self[handle].clone(),
            E::FunctionArgument(_) | E::GlobalVariable(_) | E::LocalVariable(_) => self[handle].clone(),
            E::CallResult(_) | E::AtomicResult { .. } | E::WorkGroupUniformLoadResult { .. } => self[handle].clone(),
            E::SubgroupBallotResult | E::SubgroupOperationResult { .. } => self[handle].clone(),
            E::Derivative { .. } | E::CooperativeLoad { .. } | E::CooperativeMultiplyAdd { .. } => Value::Varying,
            E::RayQueryVertexPositions { .. } | E::RayQueryProceedResult => Value::Varying,
            E::RayQueryGetIntersection { .. } | E::HitObjectQuery { .. } => Value::Varying,
        }
    }
}

impl std::ops::Index<Handle<Expression>> for Frame<'_> {
    type Output = Value;

    fn index(&self, handle: Handle<Expression>) -> &Value {
        &self.values[handle.index()]
    }
}

impl IndexMut<Handle<Expression>> for Frame<'_> {
    fn index_mut(&mut self, handle: Handle<Expression>) -> &mut Value {
        &mut self.values[handle.index()]
    }
}
