//! Joins a source and the files that it includes into one text.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::directive::{self, Directive};
use super::place::{Locator, Place, UNNAMED};
use crate::error::{Result, ensure, error, list};
use crate::shader::front::definition::Source;
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::front::lexing::{hash_directives, tokens, unmarked};
use crate::shader::front::source::MAX_LENGTH;
use crate::shader::front::{brackets, directives};

/// A source with the files that it includes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expanded {
    /// WGSL that needs no file. Its `#line` directives keep the files' names and lines for messages.
    pub text: String,
    /// The files that went into it, for a build system to watch.
    pub files: Vec<PathBuf>,
}

/// Where a text comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Origin {
    File(PathBuf),
    Named(String),
}

/// A file that is being copied, cut up at its includes.
struct Open {
    origin: Origin,
    parts: std::vec::IntoIter<Part>,
}

struct Part {
    /// The text up to the next include, which says where it is from.
    text: String,
    include: Option<Include>,
}

struct Include {
    name: String,
    /// The directive alone, at its own place, for messages.
    quoted: String,
    /// It stands where a declaration or a statement may, so the file must hold whole ones.
    is_between_items: bool,
}

struct Joiner<'a> {
    named: HashMap<String, &'a str>,
    seen: HashSet<Origin>,
    /// WGSL's own directives, which must come before any declaration.
    head: String,
    /// Counts all text that has been cut into parts.
    length: usize,
    files: Vec<PathBuf>,
}

pub(crate) fn join(source: Source<'_>) -> Result<Expanded> {
    let mut named = HashMap::new();
    for &(name, text) in source.includes {
        ensure!(named.insert(normalised(name), text).is_none(), InvalidArgument, "two sources are named \"{name}\"");
    }
    let path_name = source.path.map(Path::to_string_lossy);
    let name = source.name.or(path_name.as_deref()).unwrap_or(UNNAMED);
    let from_file = source.path.filter(|_| source.text.is_empty()).map(|path| {
        read(path).map_err(|cause| error!(InvalidArgument, "cannot read the kernel's file {}: {cause}", path.display()))
    });
    let from_file = from_file.transpose()?;
    let origin = source.path.map_or_else(|| Origin::Named(normalised(name)), |path| Origin::File(path.into()));
    if let Origin::Named(own) = &origin {
        let is_hidden = named.get(own).is_some_and(|&text| text != source.text);
        ensure!(!is_hidden, InvalidArgument, "the kernel and another source are both named \"{name}\"");
    }
    let head = directive::line(1, name);
    let mut joiner = Joiner { named, seen: HashSet::new(), length: head.len(), head, files: Vec::new() };
    joiner.is_new(&origin);
    let mut open = vec![joiner.open(origin, name, unmarked(from_file.as_deref().unwrap_or(source.text)))?];
    let mut body = String::new();
    while let Some(file) = open.last_mut() {
        let Some(Part { text, include }) = file.parts.next() else {
            open.pop();
            continue;
        };
        body += &text;
        if let Some(include) = include {
            let included = joiner.include(&file.origin, &include)?;
            open.extend(included);
        }
    }
    // The last part needs no line break, and an error at the end of the source belongs on its last line.
    body.pop();
    Ok(Expanded { text: joiner.head + &body, files: joiner.files })
}

impl Joiner<'_> {
    fn is_new(&mut self, origin: &Origin) -> bool {
        let Origin::File(path) = origin else { return self.seen.insert(origin.clone()) };
        let is_new = self.seen.insert(Origin::File(path.canonicalize().unwrap_or_else(|_| path.clone())));
        self.files.extend(is_new.then(|| std::path::absolute(path).unwrap_or_else(|_| path.clone())));
        is_new
    }

    /// Opens the file, unless it has been included before.
    fn include(&mut self, from: &Origin, include: &Include) -> Result<Option<Open>> {
        let refuse = |reason: String| {
            let message = format!("cannot include \"{}\": {reason}", include.name);
            let range = hash_directives(&include.quoted).pop().map(|(range, _)| range);
            Diagnostic::at(range, message).refusal(UNNAMED, &include.quoted)
        };
        let origin = self.find(from, &include.name).map_err(refuse)?;
        if !self.is_new(&origin) {
            return Ok(None);
        }
        let (name, text) = match &origin {
            Origin::Named(name) => (name.clone(), self.named[name].to_owned()),
            Origin::File(path) => (
                path.display().to_string(),
                read(path).map_err(|cause| refuse(format!("{}: {cause}", path.display())))?,
            ),
        };
        let text = unmarked(&text);
        let opened = self.open(origin, &name, text)?;
        // The parser would blame whichever file comes next.
        let ending =
            if include.is_between_items { super::check_complete(text) } else { brackets::check(text, |_, _| None) };
        ending.map(|()| Some(opened)).map_err(|problem| problem.refusal(&name, text))
    }

    /// Looks beside the including file, and then among the named sources. A failure says where it looked.
    fn find(&self, from: &Origin, name: &str) -> Result<Origin, String> {
        let beside = match from {
            Origin::File(path) => Origin::File(path.with_file_name("").join(name)),
            Origin::Named(includer) => Origin::Named(normalised(&format!("{includer}/../{name}"))),
        };
        let exists = |origin: &&Origin| match origin {
            // Reading it gives the reason for any other failure.
            Origin::File(path) => path.try_exists().unwrap_or(true),
            Origin::Named(name) => self.named.contains_key(name) || self.seen.contains(origin),
        };
        if let Some(found) = [&beside, &Origin::Named(normalised(name))].into_iter().find(exists) {
            return Ok(found.clone());
        }
        let mut names = Vec::from_iter(self.named.keys());
        names.sort();
        Err(match beside {
            Origin::File(path) => {
                let path = std::path::absolute(&path).unwrap_or(path);
                format!("there is no file {}, and the named sources are {}", path.display(), list(names))
            }
            Origin::Named(_) => {
                format!("the named sources are {}, and source that is given as text reads no file", list(names))
            }
        })
    }

    /// Cuts a file up at its includes, and moves its WGSL directives to the head.
    fn open(&mut self, origin: Origin, name: &str, text: &str) -> Result<Open> {
        self.count(text.len(), name)?;
        let text = &self.hoist_directives(name, text)?;
        let mut locator = Locator::new(name, text);
        let (mut tokens, mut previous) = (tokens(text).peekable(), ";");
        let (mut parts, mut start, mut place) = (Vec::new(), 0, locator.advance_to(0));
        for (range, directive) in hash_directives(text) {
            let Directive::File(included) = directive else { continue };
            while let Some((_, token)) = tokens.next_if(|&(at, _)| at < range.start) {
                previous = token;
            }
            let include = Include {
                name: included.into(),
                quoted: placed(locator.advance_to(range.start), &text[range.clone()]),
                is_between_items: matches!(previous, ";" | "}"),
            };
            parts.push(Part { text: self.copy(place, text, start..range.start)?, include: Some(include) });
            (start, place) = (range.end, locator.advance_to(range.end));
        }
        parts.push(Part { text: self.copy(place, text, start..text.len())?, include: None });
        Ok(Open { origin, parts: parts.into_iter() })
    }

    /// The text with blanks where its directives were.
    fn hoist_directives(&mut self, name: &str, text: &str) -> Result<String> {
        let (mut locator, mut rest, mut done) = (Locator::new(name, text), String::new(), 0);
        for range in directives::ranges(text) {
            let moved = self.copy(locator.advance_to(range.start), text, range.clone())?;
            self.count(range.len(), name)?;
            self.head += &moved;
            rest += &text[std::mem::replace(&mut done, range.end)..range.start];
            rest.extend(text[range].chars().map(|symbol| if matches!(symbol, '\n' | '\r') { symbol } else { ' ' }));
        }
        Ok(rest + &text[done..])
    }

    /// Part of a file that has been counted, with what keeps it at `place`.
    fn copy(&mut self, place: Place<'_>, text: &str, range: Range<usize>) -> Result<String> {
        let copied = placed(place, &text[range.clone()]);
        self.count(copied.len() - range.len(), place.file).map(|()| copied)
    }

    fn count(&mut self, bytes: usize, name: &str) -> Result<()> {
        self.length += bytes;
        ensure!(
            self.length <= MAX_LENGTH,
            Unsupported,
            "{name}: with this file, the WGSL source is at least {} bytes long; the limit is {MAX_LENGTH} for a kernel \
             and all that it includes",
            self.length
        );
        Ok(())
    }
}

/// Whole lines in which `text` has the file, the line and the column of `place`.
fn placed(place: Place<'_>, text: &str) -> String {
    [&directive::line(place.line, place.file), &" ".repeat(place.column - 1), text, "\n"].concat()
}

/// A name without its `.` and `..`, so that each source has one.
fn normalised(name: &str) -> String {
    let mut parts = Vec::new();
    for part in name.split('/') {
        match part {
            "." => {}
            ".." if parts.last().is_some_and(|&last| last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// Stops once it is past the limit. Bytes that are not UTF-8, as in a Latin-1 comment, become U+FFFD.
fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(2 * MAX_LENGTH as u64).read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(io::Error::other("it holds a NUL character; save it as UTF-8"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
