//! What every pass needs of a naga module: its entry points and functions, and where its spans lie in the user's text.

use std::ops::Range;

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{Function, Module};

use crate::error::{Result, ensure, error, list};

/// Goes before the user's text, so that kernels need none of naga's own directives.
pub(super) const PRELUDE: &str = "enable wgpu_cooperative_matrix, wgpu_debug_printf, wgpu_f64, wgpu_int16;\n";

/// Where a span of a parsed module lies in the user's text.
pub(crate) fn user_range(span: naga::Span) -> Option<Range<usize>> {
    let range = span.to_range()?;
    Some(range.start.checked_sub(PRELUDE.len())?..range.end - PRELUDE.len())
}

/// The inverse of [`user_range`].
pub(super) fn span_of(range: Range<usize>) -> naga::Span {
    (range.start + PRELUDE.len()..range.end + PRELUDE.len()).into()
}

/// The functions of a module that has one entry point. Callees come before their callers, so that is last.
pub(super) fn functions<'a>(
    module: &'a Module,
    info: &'a ModuleInfo,
) -> impl Iterator<Item = (&'a Function, &'a FunctionInfo)> {
    let callees = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    callees.chain([(&module.entry_points[0].function, info.get_entry_point(0))])
}

/// The position of the wanted one among the names of a module's compute entry points.
pub(super) fn choose_entry_point(language: &str, names: &[impl AsRef<str>], wanted: Option<&str>) -> Result<usize> {
    let listed = || list(names.iter().map(AsRef::as_ref));
    ensure!(!names.is_empty(), Shader, "the {language} has no @compute entry point");
    match wanted {
        Some(wanted) => names
            .iter()
            .position(|name| name.as_ref() == wanted)
            .ok_or_else(|| error!(Shader, "the {language} has no compute entry point `{wanted}`; it has {}", listed())),
        None if names.len() == 1 => Ok(0),
        None => Err(error!(Shader, "the {language} has several entry points, so name one of {}", listed())),
    }
}
