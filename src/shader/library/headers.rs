//! The files that a kernel includes as `<emc/...>`, cut down to what it uses.

use std::ops::Range;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::COMMON;
use crate::error::{Result, ensure};
use crate::shader::front::lexing::tokens;

/// Starts the name of a declaration that the kernel cannot see, or that it has a namesake of.
pub(super) const HIDDEN: &str = "emc_library_";

/// Any file may use what another declares. A kernel sees only the `///` declarations of the files that it includes.
static FILES: [File; 2] =
    [File::new("emc/math.wgsl", include_str!("emc/math.wgsl")), File::new("emc/detail/common.wgsl", COMMON)];

/// The text of a header such as `emc/random.wgsl`. [`link_headers`] gives what to compile.
pub(crate) fn header(name: &str) -> Option<&'static str> {
    FILES.iter().find(|file| file.name == name && file.is_header()).map(|file| file.text)
}

pub(crate) fn header_names() -> impl Iterator<Item = &'static str> {
    let mut names = Vec::from_iter(FILES.iter().filter(|file| file.is_header()).map(|file| file.name));
    names.dedup();
    names.into_iter()
}

/// The texts to put after a kernel's own, each with its file's name. `included` names headers, and `kernel` is all of
/// the user's text.
///
/// A text has only the declarations that the kernel reaches, on their own lines, and no directive. Where the kernel
/// declares a name of the library, each side uses its own.
pub(crate) fn link_headers(included: &[&str], kernel: &str) -> Result<Vec<(&'static str, String)>> {
    if included.is_empty() {
        return Ok(Vec::new());
    }
    let own = HashSet::from_iter(declarations(kernel).into_iter().map(|declaration| &kernel[declaration.name]));
    let mut library = HashMap::default();
    let mut visible = HashSet::default();
    for file in &FILES {
        let (text, declarations) = file.contents();
        for declaration in declarations {
            let name = &text[declaration.name.clone()];
            library.insert(name, &text[declaration.whole.clone()]);
            if declaration.is_public && included.contains(&file.name) && !own.contains(name) {
                visible.insert(name);
            }
        }
    }
    let mut reached = HashSet::default();
    let mut pending = Vec::from_iter(names(kernel).filter_map(|(_, name)| visible.get(name).copied()));
    while let Some(user) = pending.pop() {
        if reached.insert(user) {
            for (at, name) in names(library[user]) {
                if library.contains_key(name) {
                    pending.push(name);
                    continue;
                }
                ensure!(
                    !(own.contains(name) && library[user][at + name.len()..].starts_with('(')),
                    Shader,
                    "the kernel declares `{name}`, which hides WGSL's own `{name}` from the library's `{user}`; rename it"
                );
            }
        }
    }
    let is_hidden = |name: &str| library.contains_key(name) && !visible.contains(name);
    let texts = FILES.iter().map(|file| (file.name, file.cut_down(&reached, is_hidden)));
    Ok(texts.filter(|(_, text)| !text.is_empty()).collect())
}

struct File {
    name: &'static str,
    text: &'static str,
    /// Found when a kernel first includes a header.
    declarations: OnceLock<Vec<Declaration>>,
}

impl File {
    const fn new(name: &'static str, text: &'static str) -> Self {
        Self { name, text, declarations: OnceLock::new() }
    }

    fn is_header(&self) -> bool {
        !self.name.starts_with("emc/detail/")
    }

    fn contents(&self) -> (&str, &[Declaration]) {
        (self.text, self.declarations.get_or_init(|| declarations(self.text)))
    }

    fn cut_down(&self, reached: &HashSet<&str>, is_hidden: impl Fn(&str) -> bool) -> String {
        let (text, declarations) = self.contents();
        let (mut kept, mut done) = (String::new(), 0);
        for Declaration { whole, .. } in declarations.iter().filter(|each| reached.contains(&text[each.name.clone()])) {
            kept.extend(text[done..whole.start].matches('\n'));
            done = whole.start;
            for (at, _) in names(&text[whole.clone()]).filter(|(_, name)| is_hidden(name)) {
                kept.extend([&text[done..whole.start + at], HIDDEN]);
                done = whole.start + at;
            }
            kept += &text[done..whole.end];
            done = whole.end;
        }
        kept
    }
}

/// A declaration at module scope, as byte ranges.
struct Declaration {
    name: Range<usize>,
    whole: Range<usize>,
    /// The line before it is a `///` comment.
    is_public: bool,
}

/// Malformed text gives some of its declarations, and is left for the parser to refuse.
fn declarations(text: &str) -> Vec<Declaration> {
    let (mut found, mut tokens) = (Vec::new(), tokens(text));
    while let Some((start, keyword)) = tokens.next() {
        if !matches!(keyword, "fn" | "struct" | "const" | "alias" | "var" | "override") {
            continue;
        }
        let mut next = tokens.next();
        if matches!(next, Some((_, "<"))) {
            tokens.find(|&(_, token)| token == ">");
            next = tokens.next();
        }
        let mut depth = 0;
        let last = tokens.find(|&(_, token)| {
            depth += i32::from(token == "{") - i32::from(token == "}");
            depth == 0 && matches!(token, ";" | "}")
        });
        if let Some(((at, name), (last, _))) = next.zip(last) {
            let before = &text[found.last().map_or(0, |last: &Declaration| last.whole.end)..start];
            let is_public = before.lines().next_back().is_some_and(|line| line.starts_with("///"));
            found.push(Declaration { name: at..at + name.len(), whole: start..last + 1, is_public });
        }
    }
    found
}

/// The tokens that may name a declaration, which one after a `.` does not.
fn names(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut previous = "";
    tokens(text).filter(move |&(_, token)| std::mem::replace(&mut previous, token) != ".")
}
