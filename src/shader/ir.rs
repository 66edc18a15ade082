//! What every pass needs of a naga module: its entry points, functions and blocks, and where its spans lie in the text.

use std::convert::Infallible;
use std::ops::Range;

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{Block, Function, Module, Statement};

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

/// Callees come before their callers, and the entry point is last.
pub(super) fn functions_mut(module: &mut Module) -> impl Iterator<Item = &mut Function> {
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    module.functions.iter_mut().map(|(_, function)| function).chain(entries)
}

/// Like [`try_each_block`], for a visit that cannot fail.
pub(super) fn each_block(block: &mut Block, visit: &mut impl FnMut(&mut Block)) {
    let Ok(()) = try_each_block::<Infallible>(block, &mut |block| {
        visit(block);
        Ok(())
    });
}

/// Visits a block, and then each block inside it.
pub(super) fn try_each_block<E>(
    block: &mut Block,
    visit: &mut impl FnMut(&mut Block) -> Result<(), E>,
) -> Result<(), E> {
    visit(block)?;
    block.iter_mut().try_for_each(|statement| match statement {
        Statement::Block(body) => try_each_block(body, visit),
        Statement::If { accept: first, reject: second, .. }
        | Statement::Loop { body: first, continuing: second, .. } => {
            try_each_block(first, visit).and_then(|()| try_each_block(second, visit))
        }
        Statement::Switch { cases, .. } => cases.iter_mut().try_for_each(|case| try_each_block(&mut case.body, visit)),
        _ => Ok(()),
    })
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
