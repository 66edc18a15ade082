//! Just enough lexing to look at WGSL before naga does.

use std::ops::Range;

use super::includes::directive::Directive;

/// The text without its byte order mark.
pub(crate) fn unmarked(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The characters outside comments, `#` directives and blank space, with their byte offsets. A string counts as
/// its opening quote.
pub(crate) fn symbols(text: &str) -> impl Iterator<Item = (usize, char)> {
    scan(text, |_, _| ())
}

/// The `#` directives outside comments and strings.
pub(crate) fn hash_directives(text: &str) -> Vec<(Range<usize>, Directive<'_>)> {
    let mut found = Vec::new();
    if text.contains('#') {
        scan(text, |range, directive| found.push((range, directive))).for_each(drop);
    }
    found
}

fn scan<'a>(
    text: &'a str,
    mut on_directive: impl FnMut(Range<usize>, Directive<'a>),
) -> impl Iterator<Item = (usize, char)> {
    let is_line_break = |symbol: char| matches!(symbol, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut rest = text.char_indices();
    std::iter::from_fn(move || {
        let mut open_comments = 0_usize;
        loop {
            let (at, symbol) = rest.next()?;
            let ahead = &text[at..];
            if ahead.starts_with("/*") {
                open_comments += 1;
                rest.next();
            } else if open_comments > 0 {
                if ahead.starts_with("*/") {
                    open_comments -= 1;
                    rest.next();
                }
            } else if ahead.starts_with("//") {
                rest.find(|&(_, symbol)| is_line_break(symbol));
            } else if symbol == '#'
                && let Some((directive, length)) = Directive::parse(ahead)
            {
                on_directive(at..at + length, directive);
                rest.find(|&(last, _)| last + 1 == at + length);
            } else if symbol == '"' {
                while let Some((_, inside)) = rest.next().filter(|&(_, inside)| inside != '"') {
                    if inside == '\\' {
                        rest.next();
                    }
                }
                return Some((at, symbol));
            } else if !(symbol.is_whitespace() || matches!(symbol, '\u{200e}' | '\u{200f}')) {
                return Some((at, symbol));
            }
        }
    })
}

/// The words and the other [`symbols`], with their byte offsets.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Every symbol past ASCII belongs to a name.
    let is_word_part = |symbol: char| symbol == '_' || symbol.is_ascii_alphanumeric() || !symbol.is_ascii();
    let mut symbols = symbols(text).peekable();
    std::iter::from_fn(move || {
        let (start, first) = symbols.next()?;
        let mut end = start + first.len_utf8();
        while let Some((_, next)) =
            symbols.next_if(|&(at, next)| at == end && is_word_part(first) && is_word_part(next))
        {
            end += next.len_utf8();
        }
        Some((start, &text[start..end]))
    })
}
