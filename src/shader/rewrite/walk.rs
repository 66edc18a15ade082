//! Rebuilds a function's body, statement by statement.
//!
//! An expression's operands must precede it, so a changed expression is appended and its users
//! are appended after it. Compaction then removes the originals.

use naga::proc::TypeResolution;
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{Block, Expression, Function, Handle, Module, Statement, SwitchCase, Type};

use super::operands;
use super::writer::{Value, Writer, add_type};
use crate::shader::ir::functions;

/// A function as it was before a pass, and what its expressions have become.
pub(super) struct Walk<'a> {
    pub original: &'a Function,
    pub info: &'a FunctionInfo,
    pub current: Vec<Value>,
}

impl<'a> Walk<'a> {
    pub fn new(original: &'a Function, info: &'a FunctionInfo) -> Self {
        Self { original, info, current: original.expressions.iter().map(|(handle, _)| handle).collect() }
    }

    pub fn now(&self, original: Value) -> Value {
        self.current[original.index()]
    }

    pub fn type_handle(&self, writer: &mut Writer<'_>, original: Value) -> Handle<Type> {
        match &self.info[original].ty {
            TypeResolution::Handle(ty) => *ty,
            TypeResolution::Value(inner) => add_type(writer.types, inner.clone()),
        }
    }

    /// An original expression, with its operands as they are now.
    pub fn expression(&self, value: Value) -> Expression {
        let mut expression = self.original.expressions[value].clone();
        operands::of_expression(&mut expression).into_iter().for_each(|operand| *operand = self.now(*operand));
        expression
    }

    /// An original statement that holds no block, with its operands as they are now.
    pub fn statement(&self, original: &Statement) -> Statement {
        let mut statement = original.clone();
        operands::of_statement(&mut statement).into_iter().for_each(|operand| *operand = self.now(*operand));
        statement
    }

    /// Emits `expression` in place of an original one, which is kept if they are the same.
    pub fn emit(&self, writer: &mut Writer<'_>, value: Value, expression: Expression) -> Value {
        if expression != self.original.expressions[value] {
            return writer.add(expression);
        }
        writer.emit(value);
        value
    }
}

/// What is not overridden is copied.
pub(super) trait Pass<'a>: Sized {
    fn walk(&mut self) -> &mut Walk<'a>;

    /// Emits what stands for an original expression.
    fn expression(&mut self, writer: &mut Writer<'_>, value: Value) -> Value {
        let walk = self.walk();
        walk.emit(writer, value, walk.expression(value))
    }

    /// Writes what stands for a statement that holds no block.
    fn simple_statement(&mut self, writer: &mut Writer<'_>, original: &Statement) {
        writer.push(self.walk().statement(original));
    }

    /// A loop's body and its continuing block.
    fn loop_blocks(&mut self, writer: &mut Writer<'_>, blocks: [&Block; 2], _break_if: Option<Value>) -> [Block; 2] {
        blocks.map(|block| self.block(writer, block))
    }

    /// The writer's function starts as a copy of the original.
    fn run(mut self, mut writer: Writer<'_>) {
        let original = self.walk().original;
        writer.block = self.block(&mut writer, &original.body);
        let names = original.named_expressions.iter().map(|(&value, name)| (self.walk().now(value), name.clone()));
        writer.function.named_expressions = names.collect();
        writer.finish();
    }

    fn block(&mut self, writer: &mut Writer<'_>, block: &Block) -> Block {
        writer.nested(|writer| block.iter().for_each(|statement| self.statement(writer, statement)))
    }

    fn statement(&mut self, writer: &mut Writer<'_>, statement: &Statement) {
        let rewritten = match statement {
            Statement::Emit(range) => {
                for value in range.clone() {
                    self.walk().current[value.index()] = self.expression(writer, value);
                }
                return;
            }
            Statement::Block(body) => Statement::Block(self.block(writer, body)),
            Statement::If { condition, accept, reject } => Statement::If {
                condition: self.walk().now(*condition),
                accept: self.block(writer, accept),
                reject: self.block(writer, reject),
            },
            Statement::Switch { selector, cases } => Statement::Switch {
                selector: self.walk().now(*selector),
                cases: cases.iter().map(|case| SwitchCase { body: self.block(writer, &case.body), ..*case }).collect(),
            },
            Statement::Loop { body, continuing, break_if } => {
                let [body, continuing] = self.loop_blocks(writer, [body, continuing], *break_if);
                Statement::Loop { body, continuing, break_if: break_if.map(|condition| self.walk().now(condition)) }
            }
            simple => return self.simple_statement(writer, simple),
        };
        writer.push(rewritten);
    }
}

/// Rewrites each function of `module`, which starts as a copy of `original`.
pub(super) fn each_function(
    original: &Module,
    info: &ModuleInfo,
    module: &mut Module,
    mut rewrite: impl FnMut(Walk<'_>, Writer<'_>),
) {
    let targets = module.functions.iter_mut().map(|(_, function)| function);
    for ((function, info), target) in
        functions(original, info).zip(targets.chain([&mut module.entry_points[0].function]))
    {
        rewrite(Walk::new(function, info), Writer::new(&mut module.types, target));
    }
}
