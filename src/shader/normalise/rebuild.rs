//! Inserts expressions into a function that has not been validated.

use std::convert::Infallible;

use naga::{Arena, Block, Expression, Function, Span, Statement};

use crate::shader::ir::try_each_block;
use crate::shader::rewrite::operands;
use crate::shader::rewrite::writer::Value;

/// A function's new expressions, and the statements that go before its old ones.
#[derive(Default)]
pub(super) struct Start {
    pub expressions: Arena<Expression>,
    block: Block,
}

impl Start {
    /// Adds an expression that is evaluated as the function starts.
    pub fn add(&mut self, expression: Expression, span: Span) -> Value {
        let value = self.expressions.append(expression, span);
        if !self.expressions[value].needs_pre_emit() {
            self.block.push(Statement::Emit(naga::Range::new_from_bounds(value, value)), span);
        }
        value
    }
}

/// Operands must come before their users, so every expression moves. `place` is given each with its new operands,
/// and appends what stands for it. What it appends after an emitted expression is emitted with that.
pub(super) fn rebuild(
    function: &mut Function,
    mut start: Start,
    mut place: impl FnMut(&mut Start, Expression, Span) -> Value,
) {
    let (mut firsts, mut moved) = (Vec::new(), Vec::<Value>::new());
    for (_, mut expression, span) in function.expressions.drain() {
        operands::of_expression(&mut expression).into_iter().for_each(|operand| *operand = moved[operand.index()]);
        let count = start.expressions.len();
        moved.push(place(&mut start, expression, span));
        firsts.push(start.expressions.range_from(count).next());
    }
    let names = std::mem::take(&mut function.named_expressions);
    function.named_expressions = names.into_iter().map(|(value, name)| (moved[value.index()], name)).collect();
    for init in function.local_variables.iter_mut().filter_map(|(_, local)| local.init.as_mut()) {
        *init = moved[init.index()];
    }
    let Ok(()) = try_each_block::<Infallible>(&mut function.body, &mut |block| {
        block.iter_mut().for_each(|statement| renumber(statement, &firsts, &moved));
        Ok(())
    });
    start.block.append(&mut function.body);
    (function.expressions, function.body) = (start.expressions, start.block);
}

/// Leaves the statement's blocks alone.
fn renumber(statement: &mut Statement, firsts: &[Option<Value>], moved: &[Value]) {
    use Statement as S;
    let result = match statement {
        S::Call { result, .. } | S::Atomic { result, .. } => result.as_mut(),
        S::WorkGroupUniformLoad { result, .. }
        | S::SubgroupBallot { result, .. }
        | S::SubgroupGather { result, .. }
        | S::SubgroupCollectiveOperation { result, .. }
        | S::SubgroupBallotFindBit { result, .. } => Some(result),
        _ => None,
    };
    result.into_iter().for_each(|result| *result = moved[result.index()]);
    let operands = match statement {
        S::Emit(range) => {
            if let Some((first, last)) = range.first_and_last() {
                let first = firsts[first.index()].expect("an emitted expression is appended");
                *range = naga::Range::new_from_bounds(first, moved[last.index()]);
            }
            return;
        }
        S::Block(_) => return,
        S::If { condition: only, .. } | S::Switch { selector: only, .. } => vec![only],
        S::Loop { break_if, .. } => Vec::from_iter(break_if),
        simple => operands::of_statement(simple),
    };
    operands.into_iter().for_each(|operand| *operand = moved[operand.index()]);
}
