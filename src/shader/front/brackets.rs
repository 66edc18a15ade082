//! Checks that a text can be put beside others, as it closes all that it opens.

use super::diagnostic::Diagnostic;
use super::lexing::{symbols, tokens};

/// Checks that brackets, strings and comments end within the text, and asks `fault` about each token and the number
/// of brackets that are open before it.
pub(crate) fn check(text: &str, mut fault: impl FnMut(&str, usize) -> Option<String>) -> Result<(), Diagnostic> {
    let refuse =
        |at: usize, token: &str, message: &str| Err(Diagnostic::at(Some(at..at + token.len()), message.into()));
    let mut open = Vec::new();
    for (at, token) in tokens(text) {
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
