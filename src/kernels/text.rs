//! Checks that users' WGSL cannot change the generated code: a step is one expression, and helpers only declare things.

use std::ops::Range;

use naga::keywords::wgsl::{BUILTIN_IDENTIFIER_SET, RESERVED_SET};

use super::number;
use crate::error::{Error, Result, Status, ensure};
use crate::shader;
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::front::lexing::{symbols, tokens};
use crate::shader::front::source;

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
    Error::new(Status::Shader, Diagnostic::at(Some(range), message.into()).render(title, text))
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

/// Only the parser knows which characters past ASCII a name may have, and it is too slow to ask on every run.
pub(crate) fn check_letters(name: &str) -> Result<()> {
    let is_word = name.is_ascii() || shader::parse(&format!("const {name} = 0;")).is_ok();
    ensure!(is_word, InvalidArgument, "{name:?} is no WGSL name");
    Ok(())
}

/// Checks that brackets and comments end within the text, and asks `fault` about each token and
/// the number of brackets that are open before it.
fn check_tokens(title: &str, text: &str, mut fault: impl FnMut(&str, usize) -> Option<String>) -> Result<()> {
    source::checked(text).map_err(|cause| Error::new(cause.status(), format!("{title}: {cause}")))?;
    let refuse = |at: usize, token: &str, message: &str| Err(refusal(title, text, at..at + token.len(), message));
    let mut open = Vec::new();
    for (at, token) in tokens(text) {
        // Helpers go first in a kernel, so they may start with this directive.
        if is_own(token) && token != "emc_fast_math" {
            return refuse(at, token, &format!("names that start with `{OWN_PREFIX}` are the library's"));
        }
        if let Some(message) = fault(token, open.len()) {
            return refuse(at, token, &message);
        }
        match token {
            "(" => open.push((at, ")")),
            "[" => open.push((at, "]")),
            "{" => open.push((at, "}")),
            ")" | "]" | "}" if open.pop().is_none_or(|(_, closer)| closer != token) => {
                return refuse(at, token, "this bracket closes none that was opened here");
            }
            _ => {}
        }
    }
    // A string or a comment that is still open swallows what follows the text.
    let ends_with = |closer: &str| {
        let followed = format!("{text}{closer}\n;");
        symbols(&followed).last().is_some_and(|(at, _)| at + 1 == followed.len())
    };
    if !ends_with("") {
        return match symbols(text).last().filter(|_| ends_with(" \"")) {
            Some((at, _)) => refuse(at, "\"", "a string is not closed"),
            None => refuse(text.rfind("/*").unwrap_or(0), "/*", "a comment is not closed"),
        };
    }
    open.pop().map_or(Ok(()), |(at, closer)| refuse(at, closer, "this bracket is not closed"))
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
