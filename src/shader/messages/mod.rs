//! Puts naga's errors in WGSL's own words.

use naga::Function;

pub(super) fn argument_count(callee: &Function, given: usize) -> String {
    let (name, count) = (callee.name.as_deref().unwrap_or_default(), callee.arguments.len());
    format!("`{name}` takes {count} argument{}, not {given}", if count == 1 { "" } else { "s" })
}
