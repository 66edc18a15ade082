//! Problems in WGSL, with their places in the user's own text.

use std::fmt::Write;
use std::ops::Range;

use super::includes::place::{Place, main_file};
use crate::error::{Error, Status};

/// How many characters of a line are shown on each side of a problem.
const CONTEXT: usize = 60;

pub(crate) struct Diagnostic {
    pub message: String,
    /// Byte ranges of the text, with what is wrong at each. The most exact is first.
    pub labels: Vec<(Range<usize>, String)>,
    pub notes: Vec<String>,
}

impl Diagnostic {
    pub fn at(range: Option<Range<usize>>, message: String) -> Self {
        Self { message, labels: Vec::from_iter(range.map(|range| (range, String::new()))), notes: Vec::new() }
    }

    pub(crate) fn of_parsing(problem: &naga::front::wgsl::ParseError) -> Self {
        Self {
            message: problem.message().into(),
            labels: problem
                .labels()
                .filter_map(|(span, label)| Some((crate::shader::ir::user_range(span)?, label.into())))
                .collect(),
            notes: problem.notes().map(Into::into).collect(),
        }
    }

    /// The error for WGSL that does not compile.
    pub fn refusal(&self, name: &str, text: &str) -> Error {
        Error::new(Status::Shader, self.render(name, text))
    }

    /// `name` stands where a compiler would put the file's, unless a `#line` gives one.
    pub fn render(&self, name: &str, text: &str) -> String {
        let places = Vec::from_iter(self.labels.iter().map(|(range, _)| Place::of(name, text, range.start)));
        let mut rendered = match places.first() {
            Some(place) => format!("{place}: {}", self.message),
            None => format!("{}: {}", main_file(name, text), self.message),
        };
        for (index, ((range, label), place)) in self.labels.iter().zip(&places).enumerate() {
            if index > 0 && place.file != places[index - 1].file {
                let _ = write!(rendered, "\n{place}:");
            }
            let Place { line: number, column, line_start, .. } = *place;
            let line = text[line_start..].split(['\n', '\r']).next().unwrap_or_default();
            let skipped = (column - 1).saturating_sub(CONTEXT);
            let shown = line.chars().skip(skipped).take(2 * CONTEXT).map(|c| if c.is_control() { ' ' } else { c });
            let (shown, indent): (String, _) = (shown.collect(), column - 1 - skipped);
            let width = text.get(range.clone()).map_or(1, |marked| marked.chars().count());
            let marks = "^".repeat(width.min(shown.chars().count().saturating_sub(indent)).max(1));
            let _ = write!(rendered, "\n{number:>5} | {shown}\n      | {:indent$}{marks} {label}", "");
        }
        self.notes.iter().fold(rendered.trim_end().into(), |all, note| format!("{all}\nnote: {note}"))
    }
}
