//! Mends the ends of functions that return a value.
//!
//! naga puts a bare `return` at the end of each function unless its last statement is a `return`, and then refuses
//! that for its missing value, even where nothing can reach it.

use std::convert::Infallible;

use naga::{Block, Expression, Function, Literal, Span, Statement};

use crate::shader::ir::try_each_block;

/// The ways in which control can leave a statement, other than by a `return` in the source.
#[derive(Clone, Copy, Default)]
struct Exits {
    next: bool,
    breaks: bool,
    continues: bool,
    /// It can reach a `return` that naga added.
    ends: bool,
}

impl Exits {
    fn or(self, other: Self) -> Self {
        Self {
            next: self.next || other.next,
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
            ends: self.ends || other.ends,
        }
    }
}

/// A function that can reach its end is left with a bare `return`, for validation to refuse.
pub(super) fn mend(function: &mut Function) {
    let Some(result) = &function.result else { return };
    let exits = of_block(function, &function.body);
    if exits.next {
        function.body.push(Statement::Return { value: None }, Span::UNDEFINED);
    }
    if exits.next || exits.ends {
        return;
    }
    let Ok(()) = try_each_block::<Infallible>(&mut function.body, &mut |block| {
        for (statement, span) in block.span_iter_mut() {
            if let Statement::Return { value: value @ None } = statement
                && span.is_none_or(|span| !span.is_defined())
            {
                *value = Some(function.expressions.append(Expression::ZeroValue(result.ty), Span::UNDEFINED));
            }
        }
        Ok(())
    });
}

fn of_block(function: &Function, block: &Block) -> Exits {
    let mut exits = Exits { next: true, ..Exits::default() };
    for (statement, span) in block.span_iter() {
        if exits.next {
            exits = Exits { next: false, ..exits }.or(of_statement(function, statement, *span));
        }
    }
    exits
}

fn of_statement(function: &Function, statement: &Statement, span: Span) -> Exits {
    use Statement as S;
    let none = Exits::default();
    match statement {
        S::Return { value } => Exits { ends: value.is_none() && !span.is_defined(), ..none },
        S::Break => Exits { breaks: true, ..none },
        S::Continue => Exits { continues: true, ..none },
        S::Kill => none,
        S::Block(body) => of_block(function, body),
        S::If { condition, accept, reject } => match function.expressions[*condition] {
            // So `while true` never ends, as in C.
            Expression::Literal(Literal::Bool(true)) => of_block(function, accept),
            _ => of_block(function, accept).or(of_block(function, reject)),
        },
        S::Switch { cases, .. } => {
            let all = cases.iter().fold(none, |all, case| {
                let exits = of_block(function, &case.body);
                all.or(Exits { next: exits.next && !case.fall_through, ..exits })
            });
            Exits { next: all.next || all.breaks, breaks: false, ..all }
        }
        S::Loop { body, break_if, .. } => {
            let body = of_block(function, body);
            Exits { next: body.breaks || break_if.is_some() && (body.next || body.continues), ..none }
        }
        S::Emit(_)
        | S::Store { .. }
        | S::ImageStore { .. }
        | S::Atomic { .. }
        | S::ImageAtomic { .. }
        | S::Call { .. }
        | S::ControlBarrier(_)
        | S::MemoryBarrier(_)
        | S::WorkGroupUniformLoad { .. }
        | S::SubgroupBallot { .. }
        | S::SubgroupGather { .. }
        | S::SubgroupCollectiveOperation { .. }
        | S::SubgroupBallotFindBit { .. }
        | S::DebugPrintf { .. }
        | S::CooperativeStore { .. }
        | S::RayQuery { .. }
        | S::RayPipelineFunction(_)
        | S::HitObject { .. } => Exits { next: true, ..none },
    }
}
