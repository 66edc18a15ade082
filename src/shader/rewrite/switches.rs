//! Takes a `continue` out of nested switches one level at a time, through a flag.

use naga::proc::any_statement;
use naga::{Block, Expression, Literal, Module, Scalar, Statement};

use super::writer::{Value, Writer};

/// Returns whether the module has changed, as it does wherever there is a switch.
pub(super) fn forward_continues(module: &mut Module) -> bool {
    let (functions, mut has_changed) = (module.functions.iter_mut().map(|(_, function)| function), false);
    for function in functions.chain([&mut module.entry_points[0].function]) {
        if any_statement(&function.body, &mut |statement| matches!(statement, Statement::Switch { .. })) {
            let mut body = std::mem::take(&mut function.body);
            let mut writer = Writer::new(&mut module.types, function);
            let ty = writer.numeric_type(None, Scalar::BOOL);
            let flag = writer.local(ty);
            forward(&mut writer, &mut body, flag, 0);
            (function.body, has_changed) = (body, true);
        }
    }
    has_changed
}

/// The block lies in `depth` switches of its innermost loop. Returns whether it may set the flag and break.
fn forward(writer: &mut Writer<'_>, block: &mut Block, flag: Value, depth: u32) -> bool {
    let is_nested = depth > 1;
    let break_or_continue = |writer: &mut Writer<'_>| {
        let value = writer.add(Expression::Literal(Literal::Bool(is_nested)));
        writer.store(flag, value);
        writer.push(if is_nested { Statement::Break } else { Statement::Continue });
    };
    let (statements, mut breaks) = (std::mem::take(block), false);
    *block = writer.nested(|writer| {
        for (mut statement, span) in statements.span_into_iter() {
            let mut inside = |block: &mut Block, depth| forward(writer, block, flag, depth);
            let mut leaves_switch = false;
            match &mut statement {
                Statement::Continue if is_nested => {
                    breaks = true;
                    return break_or_continue(writer);
                }
                Statement::Block(body) => breaks |= inside(body, depth),
                Statement::If { accept, reject, .. } => breaks |= inside(accept, depth) | inside(reject, depth),
                Statement::Loop { body, continuing, .. } => _ = inside(body, 0) | inside(continuing, 0),
                Statement::Switch { cases, .. } => {
                    cases.iter_mut().for_each(|case| leaves_switch |= inside(&mut case.body, depth + 1))
                }
                _ => {}
            }
            writer.block.push(statement, span);
            if leaves_switch {
                let condition = writer.load(flag);
                writer.when(condition, break_or_continue);
                breaks |= is_nested;
            }
        }
    });
    breaks
}
