//! From an offset in joined text to a file, a line and a column.

use std::fmt;
use std::iter::Peekable;
use std::ops::Range;

use super::directive::Directive;
use crate::shader::front::lexing::{hash_directives, tokens};

/// What messages call a source that has no name.
pub(crate) const UNNAMED: &str = "wgsl";

/// Lines and columns count from 1, as editors do, whichever line endings the file has.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
    /// The offset at which its line starts.
    pub line_start: usize,
}

impl<'a> Place<'a> {
    /// `name` is the file until a `#line` gives another.
    pub fn of(name: &'a str, text: &'a str, offset: usize) -> Self {
        Locator::new(name, text).advance_to(offset)
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// The file that the text as a whole came from.
pub(crate) fn main_file<'a>(name: &'a str, text: &'a str) -> &'a str {
    match Directive::parse(text) {
        Some((Directive::Line { file: Some(file), .. }, _)) => file,
        _ => name,
    }
}

/// Where a function is declared, as `file:line:column`.
pub(crate) fn of_function(text: &str, name: &str) -> String {
    let mut previous = "";
    let found = tokens(text).find(|&(_, token)| std::mem::replace(&mut previous, token) == "fn" && token == name);
    Place::of(UNNAMED, text, found.map_or(0, |(at, _)| at)).to_string()
}

/// Finds the places of rising offsets in one pass.
pub(super) struct Locator<'a> {
    text: &'a str,
    directives: Peekable<std::vec::IntoIter<(Range<usize>, Directive<'a>)>>,
    offset: usize,
    place: Place<'a>,
    /// What a `#line` has said of the next line.
    next: Option<(&'a str, usize)>,
}

impl<'a> Locator<'a> {
    pub fn new(name: &'a str, text: &'a str) -> Self {
        let place = Place { file: name, line: 1, column: 1, line_start: 0 };
        Self { text, directives: hash_directives(text).into_iter().peekable(), offset: 0, place, next: None }
    }

    pub fn advance_to(&mut self, offset: usize) -> Place<'a> {
        let (start, place) = (self.offset, &mut self.place);
        self.offset = self.text.floor_char_boundary(offset);
        for (at, symbol) in self.text[start..self.offset].char_indices().map(|(at, symbol)| (start + at, symbol)) {
            if let Some((_, Directive::Line { number, file })) = self.directives.next_if(|(range, _)| range.start == at)
            {
                self.next = Some((file.unwrap_or(place.file), number));
            }
            if symbol == '\n' || symbol == '\r' && !self.text[at..].starts_with("\r\n") {
                let (file, line) = self.next.take().unwrap_or((place.file, place.line + 1));
                *place = Place { file, line, column: 1, line_start: at + 1 };
            } else {
                place.column += 1;
            }
        }
        *place
    }
}
