//! Turns valid WGSL that naga refuses into what it accepts, before anything is validated or analysed.

mod literals;
mod pointers;
mod rebuild;
mod returns;
pub(super) mod subgroups;
pub(super) mod syntax;
pub(super) mod wide_overrides;

use std::borrow::Cow;

use naga::compact::{KeepUnused, compact};
use naga::front::Typifier;
use naga::proc::ResolveContext;
use naga::valid::ValidationFlags;
use naga::{Function, Module};

use super::front::diagnostic::Diagnostic;
use super::ir::user_range;
use super::messages;

/// The module has not been validated, so any value in it may have the wrong type.
pub(super) fn run(module: &mut Module, text: &str) -> Result<(), Diagnostic> {
    syntax::place_elect(module, text);
    let mut has_retyped = false;
    let mut mend = |module: &mut Module, mut function: Function| {
        has_retyped |= literals::concretise(&mut module.types, &mut function);
        returns::mend(&mut function);
        subgroups::convert_lanes(module, &mut function).map(|()| function)
    };
    for handle in Vec::from_iter(module.functions.iter().map(|(handle, _)| handle)) {
        let function = std::mem::take(&mut module.functions[handle]);
        module.functions[handle] = mend(module, function)?;
    }
    for entry in 0..module.entry_points.len() {
        let function = std::mem::take(&mut module.entry_points[entry].function);
        module.entry_points[entry].function = mend(module, function)?;
    }
    if has_retyped {
        // Validation refuses even an unused abstract type.
        compact(module, KeepUnused::Yes);
    }
    pointers::specialise(module)
}

/// The module as naga must see it to validate it, and what can be checked. Later steps deal with what is hidden.
pub(super) fn for_validation(module: &Module) -> (Cow<'_, Module>, ValidationFlags) {
    let (mut shown, mut flags) = (Cow::Borrowed(module), ValidationFlags::all());
    if module.entry_points.iter().any(|entry| subgroups::needs_flattening(module, entry)) {
        subgroups::set_sizes_aside(shown.to_mut());
    }
    flags.set(ValidationFlags::CONSTANTS, !wide_overrides::has_integers(module));
    // In a kernel, naga's test of uniformity only keeps cooperative matrices out of branches that a whole subgroup takes.
    flags -= ValidationFlags::CONTROL_FLOW_UNIFORMITY;
    (shown, flags)
}

/// The type of each of a function's expressions.
fn types_in(module: &Module, function: &Function) -> Result<Typifier, Diagnostic> {
    let context = ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
    let mut types = Typifier::new();
    // Each call walks past all earlier expressions, so one does them all. The loop then only finds which failed.
    let _ = function.expressions.iter().next_back().map(|(last, _)| types.grow(last, &function.expressions, &context));
    for (value, _) in function.expressions.iter() {
        types.grow(value, &function.expressions, &context).map_err(|problem| {
            let message = messages::Scope::new(module, function).misuse(value);
            let place = user_range(function.expressions.get_span(value));
            Diagnostic::at(place, message.unwrap_or_else(|| messages::innermost_cause(&problem)))
        })?;
    }
    Ok(types)
}
