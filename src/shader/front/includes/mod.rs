//! `#include`, in two steps.
//!
//! [`files`] joins a source and its `"..."` files into one text, with a `#line` before each part. That text is what
//! the kernel cache compares, so a changed file is a new kernel. [`with_library`] adds the `<emc/...>` headers when
//! the text is compiled. The rest of the front end passes over these directives as it does over comments.

pub(crate) mod directive;
pub(crate) mod files;
pub(crate) mod place;

use std::borrow::Cow;

use super::diagnostic::Diagnostic;
use super::lexing::{hash_directives, tokens};
use super::{brackets, source};
use crate::error::{Result, list};
use crate::shader::library;
use directive::Directive;

/// The text, followed by what it uses of the headers that it includes. Messages call the text `name`.
pub(crate) fn with_library<'a>(name: &str, text: &'a str) -> Result<Cow<'a, str>> {
    source::check_length(text.len())?;
    if !text.contains('#') {
        return Ok(text.into());
    }
    check_understood(text).map_err(|problem| problem.refusal(name, text))?;
    let mut headers = Vec::new();
    for (range, directive) in hash_directives(text) {
        let message = match directive {
            Directive::Line { .. } | Directive::PragmaOnce => continue,
            Directive::Header(header) if library::header(header).is_some() => {
                headers.extend((!headers.contains(&header)).then_some(header));
                continue;
            }
            Directive::Header(header) => format!(
                "the library has no <{header}>; it has {}. A file of your own goes in quotes",
                list(library::header_names())
            ),
            Directive::File(file) => format!(
                "cannot include \"{file}\": source that is given as text reads no file; give the kernel's path, or \
                 give \"{file}\" as a named source"
            ),
        };
        return Err(Diagnostic::at(Some(range), message).refusal(name, text));
    }
    if headers.is_empty() {
        return Ok(text.into());
    }
    // The parser would blame the header that follows.
    check_complete(text).map_err(|problem| problem.refusal(name, text))?;
    let mut whole = text.to_owned();
    for (header, used) in library::link_headers(&headers, text)? {
        whole.extend(["\n", &directive::line(1, &format!("<{header}>")), &used]);
    }
    Ok(whole.into())
}

/// Refuses the first `#` that starts no directive of ours.
fn check_understood(text: &str) -> Result<(), Diagnostic> {
    let mut rest = tokens(text).skip_while(|&(_, token)| token != "#");
    let (Some((at, _)), Some((word_at, word))) = (rest.next(), rest.next()) else { return Ok(()) };
    let message = match word {
        "include" => "write `#include \"file.wgsl\"` or `#include <emc/header.wgsl>`".into(),
        "line" => "write `#line NUMBER` or `#line NUMBER \"name\"`".into(),
        "define" | "undef" | "if" | "ifdef" | "ifndef" | "else" | "elif" | "endif" => format!(
            "there is no `#{word}`; use `const`, `override` or `alias`. A file is included once, so it needs no guard"
        ),
        _ => return Ok(()),
    };
    Err(Diagnostic::at(Some(at..word_at + word.len()), message))
}

/// Checks that the text ends where a declaration or a statement does.
fn check_complete(text: &str) -> Result<(), Diagnostic> {
    check_understood(text)?;
    brackets::check(text, |_, _| None)?;
    match tokens(text).last() {
        None | Some((_, ";" | "}")) => Ok(()),
        Some((at, last)) => {
            Err(Diagnostic::at(Some(at..at + last.len()), "the source ends within a declaration; expected `;`".into()))
        }
    }
}
