//! Carries values from the guarded region that computes them to the later ones that use them.

use std::collections::HashMap;

use naga::proc::TypeResolution;
use naga::valid::FunctionInfo;
use naga::{BinaryOperator, Expression, Function, Literal, Module, Statement};

use crate::shader::rewrite::operands;
use crate::shader::rewrite::results::results;
use crate::shader::rewrite::writer::{Value, Writer, add_type};

pub(super) struct Regions<'a> {
    module: &'a Module,
    original: &'a Function,
    info: &'a FunctionInfo,
    /// What each original expression has become, and in which region.
    current: Vec<Option<(Value, usize)>>,
    /// Whether each region is open. The first is the function itself.
    is_open: Vec<bool>,
    innermost: usize,
    /// The original expressions that outlive their regions. A first pass over the function finds them.
    pub spilled: Vec<bool>,
    variables: HashMap<Value, Value>,
}

impl<'a> Regions<'a> {
    pub fn new(module: &'a Module, original: &'a Function, info: &'a FunctionInfo, spilled: Vec<bool>) -> Self {
        let unchanged = |(handle, expression): (_, &Expression)| expression.needs_pre_emit().then_some((handle, 0));
        let current = original.expressions.iter().map(unchanged).collect();
        Self { module, original, info, current, is_open: vec![true], innermost: 0, spilled, variables: HashMap::new() }
    }

    /// Returns what [`close`](Self::close) needs.
    pub fn open(&mut self) -> usize {
        self.is_open.push(true);
        std::mem::replace(&mut self.innermost, self.is_open.len() - 1)
    }

    pub fn close(&mut self, outer: usize) {
        self.is_open[std::mem::replace(&mut self.innermost, outer)] = false;
    }

    pub fn in_scope(&self, original: Value) -> Option<Value> {
        self.current[original.index()].filter(|&(_, region)| self.is_open[region]).map(|(value, _)| value)
    }

    pub fn define(&mut self, writer: &mut Writer<'_>, original: Value, value: Value) {
        self.current[original.index()] = Some((value, self.innermost));
        if self.spilled[original.index()] {
            let variable = self.variable(writer, original);
            writer.store(variable, value);
        }
    }

    fn variable(&mut self, writer: &mut Writer<'_>, original: Value) -> Value {
        *self.variables.entry(original).or_insert_with(|| {
            let ty = match &self.info[original].ty {
                TypeResolution::Handle(ty) => *ty,
                TypeResolution::Value(inner) => add_type(writer.types, inner.clone()),
            };
            writer.local(ty)
        })
    }

    pub fn get(&mut self, writer: &mut Writer<'_>, original: Value) -> Value {
        self.in_scope(original).unwrap_or_else(|| {
            // No variable can hold a pointer, so it is made again from its indices.
            if self.info[original].ty.inner_with(&self.module.types).pointer_space().is_some() {
                return self.copy(writer, original);
            }
            self.spilled[original.index()] = true;
            let variable = self.variable(writer, original);
            writer.load(variable)
        })
    }

    /// Keeps the span, by which checked mode places a fault.
    fn copy(&mut self, writer: &mut Writer<'_>, original: Value) -> Value {
        let mut expression = self.original.expressions[original].clone();
        operands::of_expression(&mut expression).into_iter().for_each(|operand| *operand = self.get(writer, *operand));
        let value = writer.function.expressions.append(expression, self.original.expressions.get_span(original));
        writer.emit(value);
        value
    }

    pub fn emit(&mut self, writer: &mut Writer<'_>, original: Value) {
        if self.in_scope(original).is_none() {
            let value = self.copy(writer, original);
            self.define(writer, original, value);
        }
    }

    /// Computes ahead of the guards what can neither fault nor change, such as an index made from
    /// an id. Constants then stay constant, and the proofs about indices need not see through a variable.
    pub fn hoist(&mut self, writer: &mut Writer<'_>, statements: &[Statement]) {
        use Expression as E;
        for statement in statements {
            let Statement::Emit(range) = statement else { continue };
            for original in range.clone() {
                let mut expression = self.original.expressions[original].clone();
                let is_safe = match expression {
                    E::Binary { op: BinaryOperator::Divide | BinaryOperator::Modulo, right, .. } => matches!(
                        super::literal(self.module, &self.original.expressions[right]),
                        Some(Literal::U32(1..) | Literal::I32(1..))
                    ),
                    E::Binary { .. } | E::Unary { .. } | E::As { .. } | E::Bitcast { .. } => true,
                    E::AccessIndex { .. } | E::Compose { .. } | E::Splat { .. } | E::Swizzle { .. } => true,
                    _ => false,
                };
                if is_safe
                    && operands::of_expression(&mut expression).iter().all(|part| self.in_scope(**part).is_some())
                {
                    self.emit(writer, original);
                }
            }
        }
    }

    /// Adds a statement that holds no block.
    pub fn push(&mut self, writer: &mut Writer<'_>, original: &Statement) {
        let mut statement = original.clone();
        operands::of_statement(&mut statement).into_iter().for_each(|operand| *operand = self.get(writer, *operand));
        writer.push(statement);
        results(original).into_iter().for_each(|result| self.define(writer, result, result));
    }

    /// Adds a statement as it is. It comes before every region.
    pub fn keep(&mut self, writer: &mut Writer<'_>, statement: &Statement) {
        writer.push(statement.clone());
        results(statement).into_iter().for_each(|value| self.define(writer, value, value));
    }
}
