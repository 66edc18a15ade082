//! Checks that users' WGSL cannot change the generated code: a step is one expression, and helpers only declare things.

use std::ops::Range;

use naga::keywords::wgsl::{BUILTIN_IDENTIFIER_SET, RESERVED_SET};

use crate::error::{Error, Result, ensure};
use crate::kernels::number;
use crate::shader;
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::front::lexing::tokens;
use crate::shader::front::{brackets, source};

/// The generated code's own names start with this, in either case.
const OWN_PREFIX: &str = "emc_";

fn is_own(name: &str) -> bool {
    name.get(..OWN_PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(OWN_PREFIX))
}

/// The names that an expression may refer to, which leaves out members.
pub(crate) fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let mut previous = "";
    tokens(text).filter_map(move |(_, token)| (std::mem::replace(&mut previous, token) != ".").then_some(token))
}

pub(crate) fn refusal(title: &str, text: &str, range: Range<usize>, message: impl Into<String>) -> Error {
    Diagnostic::at(Some(range), message.into()).refusal(title, text)
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_word = tokens(name).next() == Some((0, name))
        && name.starts_with(|first: char| first == '_' || !(first.is_ascii_digit() || first.is_ascii_punctuation()))
        && name != "_"
        && !name.starts_with("__");
    ensure!(is_word, InvalidArgument, "{name:?} is no WGSL name");
    let is_type = number::named(name).is_some() || matches!(name, "bool" | "vec2" | "vec3" | "vec4");
    ensure!(
        !(matches!(name, "x" | "i") || is_own(name) || is_type || RESERVED_SET.contains(name)),
        InvalidArgument,
        "the name `{name}` is taken: `x`, `i`, WGSL's keywords and types, and names that start with `{OWN_PREFIX}` are"
    );
    Ok(())
}

/// A table is declared beside the kernels, where it would hide a built-in.
pub(crate) fn check_table_name(name: &str) -> Result<()> {
    let is_free = !BUILTIN_IDENTIFIER_SET.contains(name);
    ensure!(is_free, InvalidArgument, "`{name}` is built into WGSL; give the table another name");
    Ok(())
}

/// Only the parser knows which characters past ASCII a name may have, and it is too slow to ask on every run.
pub(crate) fn check_letters(name: &str) -> Result<()> {
    let is_word = name.is_ascii() || shader::parsing::parse(&format!("const {name} = 0;")).is_ok();
    ensure!(is_word, InvalidArgument, "{name:?} is no WGSL name");
    Ok(())
}

/// [`brackets::check`], with the limits on source and the rule for names.
fn check_tokens(title: &str, text: &str, mut fault: impl FnMut(&str, usize) -> Option<String>) -> Result<()> {
    source::checked(text).map_err(|cause| Error::new(cause.status(), format!("{title}: {cause}")))?;
    let outcome = brackets::check(text, |token, depth| {
        // Helpers go first in a kernel, so they may start with this directive.
        if is_own(token) && token != "emc_fast_math" {
            return Some(format!("names that start with `{OWN_PREFIX}` are the library's"));
        }
        fault(token, depth)
    });
    outcome.map_err(|problem| problem.refusal(title, text))
}

pub(crate) fn check_expression(title: &str, text: &str) -> Result<()> {
    check_tokens(title, text, |token, _| {
        matches!(token, ";" | "{" | "}").then(|| "this must be one expression; put statements in a helper".into())
    })?;
    tokens(text).next().map(drop).ok_or_else(|| refusal(title, text, 0..0, "the expression is empty"))
}

pub(crate) fn check_helpers(text: &str) -> Result<()> {
    let mut is_declaring = false;
    check_tokens("helpers", text, |token, depth| {
        let is_declared = std::mem::replace(&mut is_declaring, matches!(token, "fn" | "const" | "struct" | "alias"));
        match token {
            _ if depth > 0 => None,
            "var" | "override" | "compute" if !is_declared => {
                Some("helpers may declare only functions, constants, structs and aliases".into())
            }
            // It would replace the built-in in the chain's own kernels too.
            _ if is_declared && BUILTIN_IDENTIFIER_SET.contains(token) => {
                Some(format!("`{token}` is built into WGSL; choose another name"))
            }
            _ => None,
        }
    })
}
