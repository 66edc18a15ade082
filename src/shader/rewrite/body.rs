//! Rewrites function bodies: windows onto arrays, and the guards that a driver lacks.
//!
//! An expression's operands must precede it, so a changed expression is appended and its users
//! are appended after it. Compaction then removes the originals.

use naga::BinaryOperator::{And, Divide, Equal, InclusiveOr, Less, Modulo, Subtract};
use naga::proc::TypeResolution;
use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, ArraySize, Block, Expression, Function, Handle, Literal, MathFunction, Module, Scalar, ScalarKind,
    Statement, SwitchCase, Type, TypeInner,
};

use super::writer::{Value, Writer, add_type};
use super::{Guards, Hidden, operands};
use crate::shader::bounds::{self, Interval};
use crate::shader::{Shader, control};

/// Bindings are smaller than this, and drivers compute offsets in 32 bits.
const PAST_ANY_BINDING: u32 = 1 << 31;

/// `module` starts as a copy of the shader's.
pub(super) fn rewrite_all(shader: &Shader, module: &mut Module, guards: Guards, hidden: &Hidden) {
    let entry = (&shader.module.entry_points[0].function, shader.info.get_entry_point(0));
    let originals = shader.module.functions.iter().map(|(handle, function)| (function, &shader.info[handle]));
    let targets = module.functions.iter_mut().map(|(_, function)| function);
    let targets = targets.chain([&mut module.entry_points[0].function]);
    let intervals = bounds::intervals(&shader.module, &shader.info);
    for (((original, info), target), intervals) in originals.chain([entry]).zip(targets).zip(intervals) {
        let mut body = Body {
            module: &shader.module,
            original,
            info,
            guards,
            hidden,
            intervals,
            current: original.expressions.iter().map(|(handle, _)| handle).collect(),
            in_bounds: vec![None; original.expressions.len()],
        };
        let mut writer = Writer::new(&mut module.types, target);
        body.statements(&mut writer, &original.body);
        let names = original.named_expressions.iter().map(|(&value, name)| (body.now(value), name.clone()));
        writer.function.named_expressions = names.collect();
        writer.finish();
    }
}

struct Body<'a> {
    module: &'a Module,
    original: &'a Function,
    info: &'a FunctionInfo,
    guards: Guards,
    hidden: &'a Hidden,
    /// The values that each original expression can have.
    intervals: Vec<Interval>,
    /// What each original expression has become.
    current: Vec<Value>,
    /// For each original pointer that needs one, the condition under which it may be followed.
    in_bounds: Vec<Option<Value>>,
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
    fn now(&self, original: Value) -> Value {
        self.current[original.index()]
    }

    fn type_of(&self, original: Value) -> &TypeInner {
        self.info[original].ty.inner_with(&self.module.types)
    }

    fn type_handle(&self, writer: &mut Writer<'_>, original: Value) -> Handle<Type> {
        match &self.info[original].ty {
            TypeResolution::Handle(ty) => *ty,
            TypeResolution::Value(inner) => add_type(writer.types, inner.clone()),
        }
    }

    fn block(&mut self, writer: &mut Writer<'_>, block: &Block) -> Block {
        writer.nested(|writer| self.statements(writer, block))
    }

    fn statements(&mut self, writer: &mut Writer<'_>, block: &Block) {
        for statement in block {
            let rewritten = match statement {
                Statement::Emit(range) => {
                    range.clone().for_each(|value| self.current[value.index()] = self.expression(writer, value));
                    continue;
                }
                Statement::Block(body) => Statement::Block(self.block(writer, body)),
                Statement::If { condition, accept, reject } => Statement::If {
                    condition: self.now(*condition),
                    accept: self.block(writer, accept),
                    reject: self.block(writer, reject),
                },
                Statement::Switch { selector, cases } => Statement::Switch {
                    selector: self.now(*selector),
                    cases: cases
                        .iter()
                        .map(|case| SwitchCase { body: self.block(writer, &case.body), ..*case })
                        .collect(),
                },
                Statement::Loop { body, continuing, break_if } => Statement::Loop {
                    body: self.block(writer, body),
                    continuing: self.block(writer, continuing),
                    break_if: break_if.map(|condition| self.now(condition)),
                },
                simple => {
                    self.simple_statement(writer, simple);
                    continue;
                }
            };
            writer.push(rewritten);
        }
    }

    fn simple_statement(&mut self, writer: &mut Writer<'_>, original: &Statement) {
        let mut statement = original.clone();
        operands::of_statement(&mut statement).into_iter().for_each(|operand| *operand = self.now(*operand));
        let (condition, result) = match *original {
            Statement::Store { pointer, .. } => (self.in_bounds[pointer.index()], None),
            Statement::Atomic { pointer, result, .. } => (self.in_bounds[pointer.index()], result),
            _ => (None, None),
        };
        match (condition, result) {
            (None, _) => writer.push(statement),
            (Some(condition), None) => writer.when(condition, |writer| writer.push(statement)),
            (Some(condition), Some(result)) => {
                self.current[result.index()] = self.or_zero(writer, condition, result, |writer| {
                    writer.push(statement);
                    result
                });
            }
        }
    }

    /// The value of `compute` if the condition holds, else zero of the type of `original`.
    fn or_zero(
        &self,
        writer: &mut Writer<'_>,
        condition: Value,
        original: Value,
        compute: impl FnOnce(&mut Writer<'_>) -> Value,
    ) -> Value {
        let ty = self.type_handle(writer, original);
        let (result, zero) = (writer.local(ty), writer.add(Expression::ZeroValue(ty)));
        writer.store(result, zero);
        writer.when(condition, |writer| {
            let value = compute(writer);
            writer.store(result, value);
        });
        writer.load(result)
    }

    fn expression(&mut self, writer: &mut Writer<'_>, value: Value) -> Value {
        let original = &self.original.expressions[value];
        let special = match *original {
            Expression::Access { base, index } => {
                let Interval { low, high } = self.intervals[index.index()];
                let reach = u32::try_from(high).ok().filter(|_| low >= 0).unwrap_or(u32::MAX);
                self.access(writer, value, base, reach, |body, writer| body.unsigned(writer, index))
            }
            Expression::AccessIndex { base, index } => {
                self.access(
                    writer,
                    value,
                    base,
                    index,
                    // GLSL refuses a constant index that is negative as an `int`.
                    |_, writer| writer.word(index.min(PAST_ANY_BINDING - 1)),
                )
            }
            Expression::Load { pointer } => self.in_bounds[pointer.index()]
                .map(|condition| self.or_zero(writer, condition, value, |writer| writer.load(self.now(pointer)))),
            Expression::ArrayLength(array) => self.window(writer, array).map(|window| writer.member(window, 1)),
            Expression::Binary { op: op @ (Divide | Modulo), left, right } if self.guards.division => {
                self.safe_divisor(writer, value, left, right).map(|divisor| writer.binary(self.now(left), op, divisor))
            }
            _ => None,
        };
        special.unwrap_or_else(|| {
            let mut expression = original.clone();
            operands::of_expression(&mut expression).into_iter().for_each(|operand| *operand = self.now(*operand));
            if expression == *original {
                writer.emit(value);
                value
            } else {
                writer.add(expression)
            }
        })
    }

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
    fn window(&self, writer: &mut Writer<'_>, array: Value) -> Option<Value> {
        let variable = self.original.originating_global(array)?;
        let position = self.hidden.windowed.iter().position(|&windowed| windowed == variable)?;
        Some(writer.load_element(self.hidden.control?, control::WINDOWS + position as u32))
    }

    /// A negative index becomes a huge one.
    fn unsigned(&self, writer: &mut Writer<'_>, index: Value) -> Value {
        match self.type_of(index).scalar() {
            Some(Scalar::U32) => self.now(index),
            _ => writer.add(Expression::As { expr: self.now(index), target: Scalar::U32 }),
        }
    }

    /// The access with its index rebased and made safe, if it needs either. The index is at most `reach`.
    fn access(
        &mut self,
        writer: &mut Writer<'_>,
        value: Value,
        base: Value,
        reach: u32,
        index: impl FnOnce(&Self, &mut Writer<'_>) -> Value,
    ) -> Option<Value> {
        self.in_bounds[value.index()] = self.in_bounds[base.index()];
        let Indexed { length, stride, space } =
            self.indexed(base).filter(|indexed| indexed.length.is_none_or(|length| reach >= length))?;
        let window = if length.is_none() { self.window(writer, base) } else { None };
        let storage = match space {
            Some(AddressSpace::Storage { access }) => Some(access),
            _ => None,
        };
        // The driver checks only the binding as a whole, not the arrays and vectors inside it.
        let is_inner = length.is_some() && !matches!(self.original.expressions[base], Expression::GlobalVariable(_));
        let is_guarded = storage.is_some() && (self.guards.storage || is_inner || stride.is_none());
        let ceiling = match (storage, length, stride) {
            _ if is_guarded => None,
            // The driver drops a stray write, unless its offset wraps round into the binding.
            (Some(access), _, Some(stride)) if access.contains(naga::StorageAccess::STORE) || window.is_some() => {
                Some(PAST_ANY_BINDING.div_ceil(stride))
            }
            (None, Some(length), _) if self.guards.indices || space == Some(AddressSpace::Uniform) => Some(length - 1),
            _ => None,
        };
        let ceiling = ceiling.filter(|&ceiling| reach > ceiling || window.is_some());
        if window.is_none() && !is_guarded && ceiling.is_none() {
            return None;
        }
        let mut index = index(self, writer);
        if let Some(window) = window {
            let first = writer.member(window, 0);
            index = writer.binary(index, Subtract, first);
        }
        if let Some(ceiling) = ceiling {
            let arg1 = Some(writer.word(ceiling));
            index = writer.add(Expression::Math { fun: MathFunction::Min, arg: index, arg1, arg2: None, arg3: None });
        }
        if is_guarded {
            let length = match length {
                Some(length) => writer.word(length),
                None => writer.add(Expression::ArrayLength(self.now(base))),
            };
            let is_inside = writer.binary(index, Less, length);
            let outer = self.in_bounds[value.index()];
            self.in_bounds[value.index()] = Some(outer.map_or(is_inside, |outer| writer.binary(outer, And, is_inside)));
        }
        Some(writer.add(Expression::Access { base: self.now(base), index }))
    }

    /// WGSL defines `x / 0` and `MIN / -1` as `x / 1`, and the remainders likewise.
    fn safe_divisor(&self, writer: &mut Writer<'_>, quotient: Value, left: Value, right: Value) -> Option<Value> {
        let (size, scalar) = self.type_of(quotient).vector_size_and_scalar()?;
        if scalar.kind == ScalarKind::Float
            || matches!(self.original.expressions[right], Expression::Literal(Literal::U32(_)))
        {
            return None;
        }
        let widen = |writer: &mut Writer<'_>, value: Value| {
            size.map_or(value, |size| writer.add(Expression::Splat { size, value }))
        };
        let constant = |writer: &mut Writer<'_>, literal: Literal| {
            let value = writer.add(Expression::Literal(literal));
            widen(writer, value)
        };
        let [dividend, divisor] = [left, right].map(|operand| match self.type_of(operand) {
            TypeInner::Scalar(_) => widen(writer, self.now(operand)),
            _ => self.now(operand),
        });
        let (zero, one) = (constant(writer, Literal::zero(scalar)?), constant(writer, Literal::one(scalar)?));
        let mut condition = writer.binary(divisor, Equal, zero);
        if scalar == Scalar::I32 {
            let (lowest, minus_one) = (constant(writer, Literal::I32(i32::MIN)), constant(writer, Literal::I32(-1)));
            let (is_lowest, is_minus_one) =
                (writer.binary(dividend, Equal, lowest), writer.binary(divisor, Equal, minus_one));
            let overflows = writer.binary(is_lowest, And, is_minus_one);
            condition = writer.binary(condition, InclusiveOr, overflows);
        }
        Some(writer.add(Expression::Select { condition, accept: one, reject: divisor }))
    }
}
