//! Puts naga's errors in WGSL's own words: the names of types and operators, with no handles and no debug output.

mod debug_text;
mod declarations;
pub(super) mod features;
mod functions;
mod habits;
pub(super) mod parsing;
mod places;

use naga::valid::{EntryPointError, ValidationError};
use naga::{Module, WithSpan};

use super::front::diagnostic::Diagnostic;
use super::ir::user_range;
pub(super) use functions::{Scope, argument_count};

/// `module` is the one that was validated, unless naga has kept that to itself.
pub(super) fn of_validation(module: Option<&Module>, problem: &WithSpan<ValidationError>) -> Diagnostic {
    // naga lists places from the outermost in, and the innermost say the most.
    let innermost = problem.spans().filter_map(|(span, _)| user_range(*span)).last();
    let place = module.and_then(|module| user_range(places::of(module, problem.as_inner())?)).or(innermost);
    let worded = module.and_then(|module| match problem.as_inner() {
        ValidationError::Function { handle, source, .. } => Scope::new(module, &module.functions[*handle]).word(source),
        ValidationError::EntryPoint { name, source: EntryPointError::Function(source), .. } => {
            Scope::new(module, &module.entry_points.iter().find(|entry| entry.name == *name)?.function).word(source)
        }
        other => declarations::word(module, other),
    });
    Diagnostic::at(place, worded.unwrap_or_else(|| innermost_cause(problem.as_inner())))
}

/// The outer causes say only that something is invalid.
pub(super) fn innermost_cause(error: &dyn std::error::Error) -> String {
    match (error.source(), error.to_string()) {
        (Some(cause), _) => innermost_cause(cause),
        (None, message) if message.starts_with("Abstract types") => {
            "this literal's type cannot be told from its use; check the types round it, or give it a suffix, as in `1u` or `1.0f`".into()
        }
        (None, message) => debug_text::plain(&message),
    }
}
