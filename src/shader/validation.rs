//! Has naga check a module, and turns its errors and panics into diagnostics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use naga::Module;
use naga::valid::{Capabilities, ModuleInfo, Validator};

use super::front::diagnostic::Diagnostic;
use super::{messages, normalise};
use crate::host::guard;

/// naga panics on some malformed source, where it should give an error.
pub(super) fn in_naga<T>(step: impl FnOnce() -> T) -> Result<T, Diagnostic> {
    catch_unwind(AssertUnwindSafe(step)).map_err(|payload| {
        let message = format!(
            "the WGSL compiler cannot handle this source ({}); look for a value of the wrong type in a constant \
             expression, a constructor or a call of a built-in function",
            guard::panic_message(&*payload)
        );
        Diagnostic::at(None, message)
    })
}

pub(crate) fn validate(module: &Module, capabilities: Capabilities) -> Result<ModuleInfo, Diagnostic> {
    let (module, flags) = normalise::for_validation(module);
    let outcome = in_naga(|| Validator::new(flags, capabilities).validate(&module))?;
    outcome.map_err(|problem| messages::of_validation(Some(&module), &problem))
}
