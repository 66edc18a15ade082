//! Carries values from a loop's body to its continuing block in variables.
//!
//! naga's text writers put the continuing block before the body. There they compute such a value again, from variables
//! that may have changed, or panic if it is the result of a call.

use std::collections::BTreeSet;

use naga::proc::any_statement;
use naga::valid::ModuleInfo;
use naga::{Block, Expression, Function, Module, Statement};

use super::operands;
use super::results::results;
use super::walk::{Pass, Walk, each_function};
use super::writer::{Value, Writer};
use crate::shader::ir::functions;

/// `None` if no loop needs it.
pub(super) fn carry_values(module: &Module, info: &ModuleInfo) -> Option<Module> {
    let needs_it = |function: &Function| {
        any_statement(&function.body, &mut |statement| {
            matches!(statement, Statement::Loop { body, continuing, break_if }
                if !carried(function, [body, continuing], *break_if).is_empty())
        })
    };
    let is_needed = functions(module, info).any(|(function, _)| needs_it(function));
    is_needed.then(|| {
        let mut rewritten = module.clone();
        each_function(module, info, &mut rewritten, |walk, writer| Carrier(walk).run(writer));
        rewritten
    })
}

/// Pointers cannot be kept in variables and constants must stay constant, so these are made again from their operands.
fn is_rebuilt(expression: &Expression) -> bool {
    use Expression as E;
    matches!(expression, E::Access { .. } | E::AccessIndex { .. } | E::Compose { .. } | E::Splat { .. })
}

/// The values of a loop's body that its continuing block or its `break if` uses.
fn carried(function: &Function, [body, continuing]: [&Block; 2], break_if: Option<Value>) -> BTreeSet<Value> {
    let operands_of = |value: Value| {
        let mut expression = function.expressions[value].clone();
        Vec::from_iter(operands::of_expression(&mut expression).into_iter().map(|operand| *operand))
    };
    let mut used = Vec::from_iter(break_if);
    any_statement(continuing, &mut |statement| {
        match statement {
            Statement::Emit(range) => used.extend(range.clone().flat_map(operands_of)),
            Statement::Block(_) => {}
            Statement::If { condition: value, .. } | Statement::Switch { selector: value, .. } => used.push(*value),
            Statement::Loop { break_if, .. } => used.extend(*break_if),
            simple => used.extend(operands::of_statement(&mut simple.clone()).into_iter().map(|operand| *operand)),
        }
        false
    });
    let defined = BTreeSet::from_iter(body.iter().flat_map(results));
    let mut carried = BTreeSet::new();
    while let Some(value) = used.pop() {
        if defined.contains(&value) && carried.insert(value) && is_rebuilt(&function.expressions[value]) {
            used.extend(operands_of(value));
        }
    }
    carried
}

struct Carrier<'a>(Walk<'a>);

impl<'a> Pass<'a> for Carrier<'a> {
    fn walk(&mut self) -> &mut Walk<'a> {
        &mut self.0
    }

    fn loop_blocks(&mut self, writer: &mut Writer<'_>, blocks: [&Block; 2], break_if: Option<Value>) -> [Block; 2] {
        let original = self.0.original;
        let carried = carried(original, blocks, break_if);
        let mut variables = foldhash::HashMap::default();
        let body = writer.nested(|writer| {
            for statement in blocks[0] {
                self.statement(writer, statement);
                for value in results(statement) {
                    if carried.contains(&value) && !is_rebuilt(&original.expressions[value]) {
                        let ty = self.0.type_handle(writer, value);
                        let variable = writer.local(ty);
                        writer.store(variable, self.0.now(value));
                        variables.insert(value, variable);
                    }
                }
            }
        });
        let continuing = writer.nested(|writer| {
            for value in carried {
                self.0.current[value.index()] = match variables.get(&value) {
                    Some(&variable) => writer.load(variable),
                    None => writer.add(self.0.expression(value)),
                };
            }
            blocks[1].iter().for_each(|statement| self.statement(writer, statement));
        });
        [body, continuing]
    }
}
