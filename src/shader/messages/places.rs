//! Finds the place of a problem where naga gives none, or gives that of the `let` whose value is misused.

use naga::valid::{EntryPointError, FunctionError, SubgroupError, ValidationError};
use naga::{Block, Expression, Function, Module, SampleLevel, Span, Statement};

/// A better place than naga's, if there is one.
pub(super) fn of(module: &Module, error: &ValidationError) -> Option<Span> {
    match *error {
        ValidationError::Function { handle, ref source, .. } => of_statement(&module.functions[handle], source),
        ValidationError::Type { handle, .. } => {
            let variable = module.global_variables.iter().find(|(_, variable)| variable.ty == handle)?;
            Some(module.global_variables.get_span(variable.0))
        }
        ValidationError::EntryPoint { ref name, ref source, .. } => {
            let entry = &module.entry_points.iter().find(|entry| entry.name == *name)?.function;
            match *source {
                EntryPointError::Function(ref source) => of_statement(entry, source),
                EntryPointError::Argument(position, _) => {
                    expression(entry, |found| *found == Expression::FunctionArgument(position))
                }
                EntryPointError::ForbiddenStageOperations => {
                    let callees = module.functions.iter().map(|(_, function)| function);
                    [entry].into_iter().chain(callees).find_map(of_fragment_operation)
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn of_fragment_operation(function: &Function) -> Option<Span> {
    let needs_neighbours = |found: &Expression| {
        matches!(
            found,
            Expression::Derivative { .. }
                | Expression::ImageSample { level: SampleLevel::Auto | SampleLevel::Bias(_), .. }
        )
    };
    expression(function, needs_neighbours)
        .or_else(|| statement(&function.body, &|found| matches!(found, Statement::Kill)))
}

fn of_statement(function: &Function, error: &FunctionError) -> Option<Span> {
    use {FunctionError as F, Statement as S};
    statement(&function.body, &|found| match (error, found) {
        (F::InvalidIfType(wrong), S::If { condition, .. }) => wrong == condition,
        (F::InvalidReturnType { expression: Some(wrong), .. }, S::Return { value: Some(value) }) => wrong == value,
        (F::InvalidStoreTypes { pointer: to, value: wrong }, S::Store { pointer, value }) => {
            (to, wrong) == (pointer, value)
        }
        (F::ConflictingSwitchCase(twice), S::Switch { cases, .. }) => {
            cases.iter().filter(|case| case.value == *twice).count() > 1
        }
        (F::MultipleDefaultCases, S::Switch { cases, .. }) => {
            cases.iter().filter(|case| case.value == naga::SwitchValue::Default).count() > 1
        }
        (F::InvalidSubgroup(SubgroupError::InvalidInvocationIdExprType(wrong)), S::SubgroupGather { mode, .. }) => {
            matches!(mode, naga::GatherMode::Broadcast(lane) | naga::GatherMode::QuadBroadcast(lane) if lane == wrong)
        }
        _ => false,
    })
}

fn expression(function: &Function, is_it: impl Fn(&Expression) -> bool) -> Option<Span> {
    function.expressions.fetch_if(is_it).map(|found| function.expressions.get_span(found))
}

fn statement(block: &Block, is_it: &impl Fn(&Statement) -> bool) -> Option<Span> {
    block.span_iter().find_map(|(found, span)| match found {
        _ if is_it(found) => Some(*span),
        Statement::Block(body) => statement(body, is_it),
        Statement::If { accept: first, reject: second, .. }
        | Statement::Loop { body: first, continuing: second, .. } => {
            statement(first, is_it).or_else(|| statement(second, is_it))
        }
        Statement::Switch { cases, .. } => cases.iter().find_map(|case| statement(&case.body, is_it)),
        _ => None,
    })
}
