//! Problems in WGSL, with their places in the user's own text.

use std::fmt::Write;
use std::ops::Range;

use crate::error::{Error, Status};

/// How many characters of a line are shown on each side of a problem.
const CONTEXT: usize = 60;

pub(crate) struct Diagnostic {
    pub message: String,
    /// Byte ranges of the text, with what is wrong at each. The most exact is first.
    pub labels: Vec<(Range<usize>, String)>,
    pub notes: Vec<String>,
}

/// The line and the column of a byte offset, both counted from 1.
pub(crate) fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let line_start = before.rfind('\n').map_or(0, |at| at + 1);
    (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
}

impl Diagnostic {
    pub(super) fn of_parsing(problem: &naga::front::wgsl::ParseError) -> Self {
        Self {
            message: problem.message().into(),
            labels: problem
                .labels()
                .filter_map(|(span, label)| Some((super::user_range(span)?, label.into())))
                .collect(),
            notes: problem.notes().map(Into::into).collect(),
        }
    }

    /// naga lists causes and places from the outermost in, and the innermost say the most.
    pub(super) fn of_validation(problem: &naga::WithSpan<naga::valid::ValidationError>) -> Self {
        let innermost = problem.spans().filter_map(|(span, _)| super::user_range(*span)).last();
        Self {
            message: Error::from_causes(Status::Shader, problem.as_inner()).message().into(),
            labels: innermost.map(|range| (range, String::new())).into_iter().collect(),
            notes: Vec::new(),
        }
    }

    /// `name` stands where a compiler would put the file's.
    pub fn render(&self, name: &str, text: &str) -> String {
        let mut rendered = match self.labels.first().map(|(range, _)| position(text, range.start)) {
            Some((line, column)) => format!("{name}:{line}:{column}: {}", self.message),
            None => format!("{name}: {}", self.message),
        };
        for (range, label) in &self.labels {
            let (number, column) = position(text, range.start);
            let line = text.lines().nth(number - 1).unwrap_or_default();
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
