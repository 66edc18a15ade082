//! The directives that kernels may have and naga does not know.

use std::ops::Range;

use super::lexing::{hash_directives, tokens};

/// Asks for the driver's own loose floats.
const FAST_MATH: &str = "emc_fast_math";
/// naga has subgroup operations, but refuses the directive that standard WGSL asks for them.
const SUBGROUPS: &str = "subgroups";

/// The names in the `enable` directives at the top of the text, with their byte offsets.
fn enabled(text: &str) -> Vec<(usize, &str)> {
    let (mut tokens, mut names) = (tokens(text), Vec::new());
    while let Some((_, keyword @ ("enable" | "requires" | "diagnostic"))) = tokens.next() {
        let directive = tokens.by_ref().take_while(|&(_, token)| token != ";");
        names.extend(directive.filter(|_| keyword == "enable"));
    }
    names
}

/// Where each of WGSL's directives lies, with its `;`, even if it follows a declaration.
pub(super) fn ranges(text: &str) -> Vec<Range<usize>> {
    let (mut tokens, mut previous, mut found) = (tokens(text), ";", Vec::new());
    while let Some((start, token)) = tokens.next() {
        if matches!((previous, token), (";" | "}", "enable" | "requires" | "diagnostic")) {
            found.extend(tokens.find(|&(_, token)| token == ";").map(|(end, _)| start..end + 1));
        } else {
            previous = token;
        }
    }
    found
}

pub(crate) fn enables_fast_math(text: &str) -> bool {
    enabled(text).iter().any(|&(_, name)| name == FAST_MATH)
}

/// The text with a harmless name of the same length in place of each unknown one, and blanks in place of the `#`
/// directives, so that every position stays.
pub(crate) fn for_naga(text: &str) -> String {
    let mut edited = text.to_owned();
    for (at, name) in enabled(text).into_iter().filter(|(_, name)| [FAST_MATH, SUBGROUPS].contains(name)) {
        edited.replace_range(at..at + name.len(), &format!("{:1$}", "wgpu_f64", name.len()));
    }
    for (range, _) in hash_directives(text) {
        edited.replace_range(range.clone(), &" ".repeat(range.len()));
    }
    edited
}
