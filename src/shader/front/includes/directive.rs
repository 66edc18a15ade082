//! The syntax of the directives that start with `#`.

const BLANKS: [char; 2] = [' ', '\t'];

#[derive(Clone, Copy)]
pub(crate) enum Directive<'a> {
    /// `#include "name"`
    File(&'a str),
    /// `#include <name>`
    Header(&'a str),
    /// `#line 7 "name"` gives the next line its number, and its file if it names one.
    Line { number: usize, file: Option<&'a str> },
    /// Does nothing, as every file is included once.
    PragmaOnce,
}

impl<'a> Directive<'a> {
    /// The directive that the text starts with, and its length. Whatever follows on its line is ordinary WGSL.
    pub fn parse(text: &'a str) -> Option<(Self, usize)> {
        let named = text.strip_prefix('#')?.trim_start_matches(BLANKS);
        let after = |word| named.strip_prefix(word).map(|rest| rest.trim_start_matches(BLANKS));
        let (directive, rest) = if let Some(rest) = after("include") {
            let file = enclosed(rest, '"', '"').map(|(name, rest)| (Self::File(name), rest));
            file.or_else(|| enclosed(rest, '<', '>').map(|(name, rest)| (Self::Header(name), rest)))?
        } else if let Some(digits) = after("line") {
            let rest = digits.trim_start_matches(|symbol: char| symbol.is_ascii_digit());
            let number = digits[..digits.len() - rest.len()].parse::<u32>().ok()? as usize;
            let named = enclosed(rest.trim_start_matches(BLANKS), '"', '"');
            (Self::Line { number, file: named.map(|(name, _)| name) }, named.map_or(rest, |(_, rest)| rest))
        } else {
            (Self::PragmaOnce, after("pragma")?.strip_prefix("once")?)
        };
        Some((directive, text.len() - rest.len()))
    }
}

/// What lies between two marks on one line, and what follows. As in C, a backslash escapes nothing here.
fn enclosed(text: &str, opener: char, closer: char) -> Option<(&str, &str)> {
    let inside = text.strip_prefix(opener)?;
    let (name, rest) = inside.split_at(inside.find([closer, opener, '\n', '\r'])?);
    Some((name, rest.strip_prefix(closer)?))
}

/// A whole `#line` line.
pub(super) fn line(number: usize, file: &str) -> String {
    format!("#line {number} \"{}\"\n", file.replace(['"', '\n', '\r', '\0'], "?"))
}
