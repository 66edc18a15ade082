//! Changes to naga's IR in place.

use foldhash::HashMap;
use naga::{Block, Function, Statement};

use crate::shader::ir::each_block;
use crate::shader::rewrite::operands;
use crate::shader::rewrite::writer::Value;

/// Visits each use of a value by a statement.
pub(super) fn each_statement_operand(body: &mut Block, mut visit: impl FnMut(&mut Value)) {
    each_block(body, &mut |block| {
        for statement in block.iter_mut() {
            match statement {
                Statement::Emit(_) | Statement::Block(_) => {}
                Statement::If { condition: only, .. } | Statement::Switch { selector: only, .. } => visit(only),
                Statement::Loop { break_if, .. } => break_if.iter_mut().for_each(&mut visit),
                simple => operands::of_statement(simple).into_iter().for_each(&mut visit),
            }
        }
    });
}

/// Visits each use of a value.
pub(super) fn each_operand(function: &mut Function, mut visit: impl FnMut(&mut Value)) {
    for (_, expression) in function.expressions.iter_mut() {
        operands::of_expression(expression).into_iter().for_each(&mut visit);
    }
    each_statement_operand(&mut function.body, visit);
}

/// Has the users of each key use its value, which must come earlier. Compaction then removes the keys.
pub(super) fn substitute(function: &mut Function, substitutes: &HashMap<Value, Value>) {
    each_operand(function, |operand| *operand = substitutes.get(operand).copied().unwrap_or(*operand));
}
