//! Has naga parse WGSL, with the corrections that it needs before and after.

use naga::{Module, Statement};

use super::front::diagnostic::Diagnostic;
use super::front::{alignment, bindings, directives, zero_vectors};
use super::ir::{PRELUDE, each_block, functions_mut};
use super::validation::in_naga;
use super::{library, messages, normalise};

/// Parses text that [`checked`](super::front::source::checked) has passed.
pub(crate) fn parse(text: &str) -> Result<Module, Diagnostic> {
    // A problem is told in terms of the text as it was given.
    let spelled_out = zero_vectors::spell_out(text).and_then(|edited| parse_as_is(&edited).ok());
    let improve = |problem| messages::parsing::improve(problem, text, |other| parse_as_is(other).err());
    let mut module = spelled_out.map_or_else(|| parse_as_is(text).map_err(improve), Ok)?;
    bindings::number(&mut module);
    order_matrix_stores(&mut module);
    alignment::correct(&mut module, text)?;
    in_naga(|| normalise::run(&mut module, text))?.map(|()| module)
}

/// With naga's own faults left in.
pub(super) fn parse_as_is(text: &str) -> Result<Module, Diagnostic> {
    let mut module = library::f64_text::parse(text, |text| {
        let text = format!("{PRELUDE}{}", normalise::syntax::for_naga(directives::for_naga(text))?);
        in_naga(|| naga::front::wgsl::parse_str(&text))?.map_err(|problem| Diagnostic::of_parsing(&problem))
    })?;
    library::complete_headers(&mut module);
    Ok(module)
}

/// naga's parser puts a `coopStore` before the statement that computes its last operands.
fn order_matrix_stores(module: &mut Module) {
    for function in functions_mut(module) {
        each_block(&mut function.body, &mut |block| {
            for at in 1..block.len() {
                if let [Statement::CooperativeStore { target, data }, Statement::Emit(range)] = &block[at - 1..=at]
                    && range.clone().any(|value| [*target, data.pointer, data.stride].contains(&value))
                {
                    block.swap(at - 1, at);
                }
            }
        });
    }
}
