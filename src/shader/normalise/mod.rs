//! Turns valid WGSL that naga refuses into what it accepts, before anything is validated or analysed.

mod pointers;

use naga::front::Typifier;
use naga::proc::ResolveContext;
use naga::{Block, Function, Module, Statement};

use super::front::diagnostic::Diagnostic;
use super::user_range;

/// The module has not been validated, so any value in it may have the wrong type.
pub(super) fn run(module: &mut Module) -> Result<(), Diagnostic> {
    pointers::specialise(module)
}

/// The type of each of a function's expressions.
fn types_in(module: &Module, function: &Function) -> Result<Typifier, Diagnostic> {
    let context = ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
    let mut types = Typifier::new();
    for (value, _) in function.expressions.iter() {
        types
            .grow(value, &function.expressions, &context)
            .map_err(|problem| Diagnostic::at(user_range(function.expressions.get_span(value)), problem.to_string()))?;
    }
    Ok(types)
}

/// Visits a block, and then each block inside it.
fn each_block<E>(block: &mut Block, visit: &mut impl FnMut(&mut Block) -> Result<(), E>) -> Result<(), E> {
    visit(block)?;
    block.iter_mut().try_for_each(|statement| match statement {
        Statement::Block(body) => each_block(body, visit),
        Statement::If { accept: first, reject: second, .. }
        | Statement::Loop { body: first, continuing: second, .. } => {
            each_block(first, visit).and_then(|()| each_block(second, visit))
        }
        Statement::Switch { cases, .. } => cases.iter_mut().try_for_each(|case| each_block(&mut case.body, visit)),
        _ => Ok(()),
    })
}
