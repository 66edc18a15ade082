//! Refuses naga's extensions that no device is opened with, where validation lets them pass.

use naga::valid::ModuleInfo;
use naga::{Module, TypeInner};

use super::diagnostic::Diagnostic;
use crate::shader::ir::{functions, user_range};

/// Validation checks only the types that have a name or a variable, and not those of other values.
pub(crate) fn check(module: &Module, info: &ModuleInfo) -> Result<(), Diagnostic> {
    for (function, info) in functions(module, info) {
        for (handle, _) in function.expressions.iter() {
            let extension = match info[handle].ty.inner_with(&module.types) {
                TypeInner::AccelerationStructure { .. } => "ray queries",
                _ => continue,
            };
            let message = format!("{extension} are not supported on any device; use WGSL's own types and functions");
            return Err(Diagnostic::at(user_range(function.expressions.get_span(handle)), message));
        }
    }
    Ok(())
}
