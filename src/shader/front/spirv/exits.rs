//! Restores the ways out of loops and functions that compilers spell with a switch.

use naga::{Block, Expression, Function, Literal, Module, Scalar, Statement};

use crate::shader::ir::functions_mut;
use crate::shader::rewrite::writer::{Value, Writer};

pub(super) fn restore(module: &mut Module) {
    leave_loops(module);
    functions_mut(module).for_each(return_early);
}

/// An optimiser puts a function's body in a switch, and turns each return into a `break`. Only after a return may
/// other invocations go on to a barrier.
fn return_early(function: &mut Function) {
    let ends = |statement: &Statement| matches!(statement, Statement::Emit(_) | Statement::Return { value: None });
    let Some(last) = function.body.iter().rposition(|statement| !ends(statement)) else { return };
    let Statement::Switch { cases, .. } = &mut function.body[last] else { return };
    if let [only] = &mut cases[..] {
        let mut body = std::mem::take(&mut only.body);
        replace_breaks(&mut body);
        function.body.cull(last..);
        function.body.append(&mut body);
    }
}

fn replace_breaks(block: &mut Block) {
    for statement in block.iter_mut() {
        match statement {
            Statement::Break => *statement = Statement::Return { value: None },
            Statement::If { accept, reject, .. } => [accept, reject].into_iter().for_each(replace_breaks),
            _ => {}
        }
    }
}

/// Turns each `Kill` into a way out of the switches round it, and then out of their loop.
fn leave_loops(module: &mut Module) {
    let mut types = std::mem::take(&mut module.types);
    for function in functions_mut(module) {
        if naga::proc::any_statement(&function.body, &mut |statement| matches!(statement, Statement::Kill)) {
            let mut body = std::mem::take(&mut function.body);
            let mut writer = Writer::new(&mut types, function);
            let ty = writer.numeric_type(None, Scalar::BOOL);
            let is_leaving = writer.local(ty);
            replace_kills(&mut writer, &mut body, is_leaving);
            function.body = body;
        }
    }
    module.types = types;
}

/// Returns whether the block may leave its loop that way.
fn replace_kills(writer: &mut Writer<'_>, block: &mut Block, is_leaving: Value) -> bool {
    let set = |writer: &mut Writer<'_>, value| {
        let value = writer.add(Expression::Literal(Literal::Bool(value)));
        writer.store(is_leaving, value);
    };
    let (statements, mut leaves) = (std::mem::take(block), false);
    *block = writer.nested(|writer| {
        for (mut statement, span) in statements.span_into_iter() {
            let mut inside = |block: &mut Block| replace_kills(writer, block, is_leaving);
            let (mut ends_switch, mut ends_loop) = (false, false);
            match &mut statement {
                Statement::Kill => {
                    set(writer, true);
                    (statement, leaves) = (Statement::Break, true);
                }
                Statement::If { accept, reject, .. } => leaves |= inside(accept) | inside(reject),
                Statement::Loop { body, continuing, .. } => ends_loop = inside(body) | inside(continuing),
                Statement::Switch { cases, .. } => {
                    cases.iter_mut().for_each(|case| ends_switch |= inside(&mut case.body))
                }
                _ => {}
            }
            writer.block.push(statement, span);
            if ends_loop {
                set(writer, false);
            }
            if ends_switch {
                let condition = writer.load(is_leaving);
                writer.when(condition, |writer| writer.push(Statement::Break));
                leaves = true;
            }
        }
    });
    leaves
}
