//! Rewrites function bodies: their accesses, and the operations that a driver would get wrong.

use naga::BinaryOperator::{And, Divide, Equal, InclusiveOr, Modulo, ShiftLeft, ShiftRight};
use naga::{
    Expression, Function, Handle, Literal, Module, Scalar, ScalarKind, Span, Statement, TypeInner, UnaryOperator,
};

use super::indexing::{Doubt, PAST_ANY_BINDING};
use super::parts::Destination;
use super::walk::{Pass, Walk};
use super::writer::{Value, Writer};
use super::{Guards, Hidden, bits};
use crate::shader::Shader;
use crate::shader::analysis::bounds::{self, Interval};
use crate::shader::ir::{functions, user_range};
use crate::shader::library::Linker;
use crate::shader::report::{Fault, FaultKind};

/// `module` starts as a copy of the shader's.
pub(super) fn rewrite_all(
    shader: &Shader,
    module: &mut Module,
    guards: Guards,
    hidden: &mut Hidden,
    linker: &mut Linker,
) {
    if let Some(report) = hidden.report.as_mut().filter(|_| guards.has_faults()) {
        report.schema.text.clone_from(&shader.text);
        report.schema.entry_point.clone_from(&shader.reflection.entry_point);
    }
    let mut moved = Vec::new();
    let intervals = bounds::intervals(&shader.module, &shader.info);
    let targets = module.functions.take().into_inner().into_iter();
    let targets = targets.chain([std::mem::take(&mut module.entry_points[0].function)]);
    for (((original, info), mut target), intervals) in
        functions(&shader.module, &shader.info).zip(targets).zip(intervals)
    {
        for (_, expression) in target.expressions.iter_mut() {
            if let Expression::CallResult(callee) = expression {
                *callee = moved[callee.index()];
            }
        }
        let body = Body {
            shader,
            module: &shader.module,
            doubts: vec![Vec::new(); original.expressions.len()],
            original,
            walk: Walk::new(original, info),
            guards,
            hidden,
            linker,
            moved: &moved,
            intervals,
            in_bounds: vec![None; original.expressions.len()],
        };
        body.run(Writer::new(&mut module.types, &mut target));
        if moved.len() < shader.module.functions.len() {
            moved.push(linker.functions.append(target, Span::UNDEFINED));
        } else {
            module.entry_points[0].function = target;
        }
    }
    module.functions = linker.functions.take();
}

pub(super) struct Body<'a> {
    pub shader: &'a Shader,
    pub module: &'a Module,
    pub original: &'a Function,
    pub walk: Walk<'a>,
    pub guards: Guards,
    pub hidden: &'a mut Hidden,
    pub linker: &'a mut Linker,
    /// Where each earlier function is, now that those of the library come between them.
    moved: &'a [Handle<Function>],
    /// The values that each original expression can have.
    intervals: Vec<Interval>,
    /// For each original pointer that needs one, the condition under which it may be followed.
    pub in_bounds: Vec<Option<Value>>,
    pub doubts: Vec<Vec<Doubt>>,
}

impl Body<'_> {
    /// Reports a fault at an original expression unless `is_fine`.
    pub fn require(
        &mut self,
        writer: &mut Writer<'_>,
        is_fine: Value,
        at: Value,
        kind: FaultKind,
        details: [Value; 2],
    ) {
        let fault = Fault { place: user_range(self.original.expressions.get_span(at)), kind };
        self.hidden.report.as_mut().expect("a checked kernel has a report").require(writer, is_fine, fault, details);
    }

    pub fn now(&self, original: Value) -> Value {
        self.walk.now(original)
    }

    pub fn type_of(&self, original: Value) -> &TypeInner {
        self.walk.info[original].ty.inner_with(&self.module.types)
    }

    /// The value of `follow` at the destination whose condition holds, else zero of the type of `original`.
    pub fn or_zero(
        &self,
        writer: &mut Writer<'_>,
        destinations: &[Destination],
        original: Value,
        follow: impl Fn(&mut Writer<'_>, Value) -> Value,
    ) -> Value {
        if let [(None, pointer)] = *destinations {
            return follow(writer, pointer);
        }
        let ty = self.walk.type_handle(writer, original);
        let (result, zero) = (writer.local(ty), writer.add(Expression::ZeroValue(ty)));
        writer.store(result, zero);
        for &(condition, pointer) in destinations {
            writer.guarded(condition, |writer| {
                let value = follow(writer, pointer);
                writer.store(result, value);
            });
        }
        writer.load(result)
    }

    /// naga's SPIR-V extends an integer by the sign of the target type, so a change of both width
    /// and sign takes two steps.
    pub fn widened(&self, writer: &mut Writer<'_>, original: Value, target: Scalar) -> Option<Value> {
        let Scalar { kind, width } = self.type_of(original).scalar()?;
        let changes_sign =
            matches!((kind, target.kind), (ScalarKind::Sint, ScalarKind::Uint) | (ScalarKind::Uint, ScalarKind::Sint));
        (changes_sign && width < target.width).then(|| {
            let expr = writer.add(Expression::As { expr: self.now(original), target: Scalar { kind, ..target } });
            writer.add(Expression::As { expr, target })
        })
    }

    /// WGSL shifts by the amount modulo the width. naga leaves a larger one to the driver, for which
    /// it is undefined.
    fn wrapped_shift(&self, writer: &mut Writer<'_>, shifted: Value, amount: Value) -> Option<Value> {
        let (size, scalar) = self.type_of(shifted).vector_size_and_scalar()?;
        let most = 8 * u32::from(scalar.width) - 1;
        (self.intervals[amount.index()].high > most.into()).then(|| {
            let mask = writer.word(most);
            let mask = writer.splat(size, mask);
            writer.binary(self.now(amount), And, mask)
        })
    }

    /// WGSL defines `x / 0` and `MIN / -1` as `x / 1`, and the remainders likewise.
    fn safe_divisor(&mut self, writer: &mut Writer<'_>, quotient: Value, left: Value, right: Value) -> Option<Value> {
        let (size, scalar) = self.type_of(quotient).vector_size_and_scalar()?;
        if scalar.kind == ScalarKind::Float
            || matches!(self.original.expressions[right], Expression::Literal(Literal::U32(1..) | Literal::I32(1..)))
        {
            return None;
        }
        let [dividend, divisor] = [left, right].map(|operand| match self.type_of(operand) {
            TypeInner::Scalar(_) => writer.splat(size, self.now(operand)),
            _ => self.now(operand),
        });
        let (zero, one) = (writer.constant(size, Literal::zero(scalar)?), writer.constant(size, Literal::one(scalar)?));
        let mut condition = writer.binary(divisor, Equal, zero);
        if self.guards.checked {
            let is_zero = writer.any(size, condition);
            let is_fine = writer.add(Expression::Unary { op: UnaryOperator::LogicalNot, expr: is_zero });
            let unused = writer.word(0);
            self.require(writer, is_fine, quotient, FaultKind::Division, [unused; 2]);
        }
        if scalar == Scalar::I32 {
            let (lowest, minus_one) =
                (writer.constant(size, Literal::I32(i32::MIN)), writer.constant(size, Literal::I32(-1)));
            let (is_lowest, is_minus_one) =
                (writer.binary(dividend, Equal, lowest), writer.binary(divisor, Equal, minus_one));
            let overflows = writer.binary(is_lowest, And, is_minus_one);
            condition = writer.binary(condition, InclusiveOr, overflows);
        }
        Some(writer.add(Expression::Select { condition, accept: one, reject: divisor }))
    }
}

impl<'a> Pass<'a> for Body<'a> {
    fn walk(&mut self) -> &mut Walk<'a> {
        &mut self.walk
    }

    fn simple_statement(&mut self, writer: &mut Writer<'_>, original: &Statement) {
        match original {
            Statement::DebugPrintf { format, arguments } => {
                let typed = |&argument: &Value| {
                    (self.now(argument), self.type_of(argument).scalar().expect("naga lets only numbers be printed"))
                };
                let arguments: Vec<_> = arguments.iter().map(typed).collect();
                return self
                    .hidden
                    .report
                    .as_mut()
                    .expect("a kernel that prints has a report")
                    .print(writer, format, &arguments);
            }
            Statement::ImageStore { image, .. } => {
                let store = self.texture_store(writer, original);
                let condition = self.may_store(writer, *image);
                return writer.guarded(condition, |writer| writer.push(store));
            }
            Statement::CooperativeStore { target, data } if !self.guards.trusted => {
                return self.store_tile(writer, *target, *data);
            }
            Statement::Store { pointer, value } => {
                self.judge(writer, *pointer, "write");
                self.watch_for_marker(writer, *pointer, *value);
            }
            Statement::Atomic { pointer, .. } => self.judge(writer, *pointer, "write"),
            Statement::WorkGroupUniformLoad { pointer, .. } => self.judge(writer, *pointer, "read"),
            _ => {}
        }
        let mut statement = self.walk.statement(original);
        if let Statement::Call { function, .. } = &mut statement {
            *function = self.moved[function.index()];
        }
        if let Statement::ControlBarrier(scope) | Statement::MemoryBarrier(scope) = &mut statement
            && self.guards.subgroup_barrier
            && scope.contains(naga::Barrier::SUB_GROUP)
        {
            // This names workgroup memory, and leaves the barrier that of a subgroup.
            *scope |= naga::Barrier::WORK_GROUP;
        }
        let (Statement::Store { pointer, .. } | Statement::Atomic { pointer, .. }) = *original else {
            return writer.push(statement);
        };
        let condition = self.may_store(writer, pointer);
        let destinations = self.destinations(writer, pointer, condition);
        // Only one statement may give a result its value, so each copy has its own.
        let write_to = |writer: &mut Writer<'_>, destination: Value| {
            let (mut statement, mut own_result) = (statement.clone(), destination);
            if let Statement::Store { pointer, .. } | Statement::Atomic { pointer, .. } = &mut statement {
                *pointer = destination;
            }
            if let Statement::Atomic { result: Some(result), .. } = &mut statement {
                *result =
                    writer.function.expressions.append(self.original.expressions[*result].clone(), Span::UNDEFINED);
                own_result = *result;
            }
            writer.push(statement);
            own_result
        };
        if let Statement::Atomic { result: Some(result), .. } = *original {
            self.walk.current[result.index()] = self.or_zero(writer, &destinations, result, write_to);
        } else {
            for (condition, pointer) in destinations {
                writer.guarded(condition, |writer| _ = write_to(writer, pointer));
            }
        }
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
                    |body, writer| {
                        writer.word(if body.parted_array(base).is_some() {
                            index
                        } else {
                            index.min(PAST_ANY_BINDING - 1)
                        })
                    },
                )
            }
            Expression::Load { pointer } => {
                self.judge(writer, pointer, "read");
                self.in_bounds[pointer.index()].map(|condition| {
                    let destinations = self.destinations(writer, pointer, Some(condition));
                    self.or_zero(writer, &destinations, value, |writer, pointer| writer.load(pointer))
                })
            }
            Expression::CooperativeLoad { data, .. } if !self.guards.trusted => {
                Some(self.load_tile(writer, value, data))
            }
            Expression::As { expr, target } => self.widened(writer, expr, target),
            Expression::ImageSample { .. } | Expression::ImageLoad { .. } | Expression::ImageQuery { .. } => {
                Some(self.texture_call(writer, value))
            }
            Expression::ArrayLength(array) => self.window(writer, array).map(|window| writer.member(window, 1)),
            Expression::Binary { op: op @ (Divide | Modulo), left, right }
                if self.guards.division || self.guards.checked =>
            {
                self.safe_divisor(writer, value, left, right).map(|divisor| writer.binary(self.now(left), op, divisor))
            }
            Expression::Binary { op: op @ (ShiftLeft | ShiftRight), left, right } => {
                self.wrapped_shift(writer, left, right).map(|amount| writer.binary(self.now(left), op, amount))
            }
            _ => None,
        };
        special.or_else(|| self.built_in(writer, value)).unwrap_or_else(|| {
            let expression = self.walk.expression(value);
            bits::replace(writer, &expression, self.type_of(value))
                .unwrap_or_else(|| self.walk.emit(writer, value, expression))
        })
    }
}
