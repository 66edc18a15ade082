//! The files that a kernel includes as `<emc/...>`, cut down to what it uses.

use std::ops::Range;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::{COMMON, EXPONENTIAL, EXPONENTIAL_F64, HIDDEN, PARTS_F64, TRIGONOMETRY};
use crate::error::{Result, ensure};
use crate::shader::front::lexing::tokens;

const FLOATS: &[&str] = &["f32", "f64"];

/// Any file may use what another declares. A kernel sees only the `///` declarations of the files that it includes.
static FILES: [File; 15] = [
    File::new("emc/atomic.wgsl", include_str!("emc/atomic.wgsl"), &["f32"]),
    File::new("emc/complex.wgsl", include_str!("emc/complex.wgsl"), FLOATS),
    File::new("emc/math.wgsl", include_str!("emc/math.wgsl"), FLOATS),
    File::new("emc/packed.wgsl", include_str!("emc/packed.wgsl"), &["f32"]),
    File::new("emc/random.wgsl", include_str!("emc/random.wgsl"), FLOATS),
    File::new("emc/workgroup.wgsl", include_str!("emc/workgroup.wgsl"), &["f32", "f64", "i32", "u32"]),
    File::new("emc/operations/complex.wgsl", include_str!("operations/complex.wgsl"), FLOATS),
    File::new("emc/operations/floats.wgsl", include_str!("operations/floats.wgsl"), FLOATS),
    File::new("emc/operations/integers.wgsl", include_str!("operations/integers.wgsl"), &["i32", "u32", "i64", "u64"]),
    File::new("emc/operations/random.wgsl", include_str!("operations/random.wgsl"), FLOATS),
    File::new("emc/detail/common.wgsl", COMMON, &["f32"]),
    File::new("emc/detail/exponential.wgsl", EXPONENTIAL, &["f32"]),
    File::new("emc/detail/exponential_f64.wgsl", EXPONENTIAL_F64, &["f64"]),
    File::new("emc/detail/parts_f64.wgsl", PARTS_F64, &["f64"]),
    File::new("emc/detail/trigonometry.wgsl", TRIGONOMETRY, &["f32"]),
];

/// The text of a header such as `emc/random.wgsl`. [`link_headers`] gives what to compile.
pub(crate) fn header(name: &str) -> Option<&'static str> {
    FILES.iter().find(|file| file.name == name && file.is_header()).map(|file| file.text)
}

/// Those that are for users. The rest are for the kernels of tensors.
pub(crate) fn header_names() -> impl Iterator<Item = &'static str> {
    FILES.iter().filter(|file| file.is_header() && !file.name.starts_with("emc/operations/")).map(|file| file.name)
}

/// The header for users that would give a kernel this name.
pub(crate) fn header_declaring(name: &str) -> Option<&'static str> {
    let declares = |Instance { text, declarations }: &Instance| {
        declarations.iter().any(|each| each.is_public && text[each.name.clone()] == *name)
    };
    header_names().find(|&header| FILES.iter().any(|file| file.name == header && file.instances().iter().any(declares)))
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
    let instances = || FILES.iter().flat_map(|file| file.instances().iter().map(|instance| (file.name, instance)));
    for (file, Instance { text, declarations }) in instances() {
        for declaration in declarations {
            let name = &text[declaration.name.clone()];
            library.insert(name, &text[declaration.whole.clone()]);
            if declaration.is_public && included.contains(&file) && !own.contains(name) {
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
    let texts = instances().map(|(file, instance)| (file, instance.cut_down(&mut reached, is_hidden)));
    Ok(texts.filter(|(_, text)| !text.is_empty()).collect())
}

struct File {
    name: &'static str,
    text: &'static str,
    /// WGSL has no generics, so the text is copied for each of these in place of `Scalar`. A name that ends in
    /// `_Scalar` gets the type as its suffix, or for `f32` none.
    scalars: &'static [&'static str],
    /// Made when a kernel first includes a header.
    instances: OnceLock<Vec<Instance>>,
}

impl File {
    const fn new(name: &'static str, text: &'static str, scalars: &'static [&'static str]) -> Self {
        Self { name, text, scalars, instances: OnceLock::new() }
    }

    fn is_header(&self) -> bool {
        !self.name.starts_with("emc/detail/")
    }

    fn instances(&self) -> &[Instance] {
        let instance = |scalar: &&str| {
            let suffix = if *scalar == "f32" { "" } else { "_Scalar" };
            let text = self.text.replace("_Scalar", suffix).replace("Scalar", scalar);
            Instance { declarations: declarations(&text), text }
        };
        self.instances.get_or_init(|| self.scalars.iter().map(instance).collect())
    }
}

/// A file's text for one type.
struct Instance {
    text: String,
    declarations: Vec<Declaration>,
}

impl Instance {
    /// Takes each declaration that it keeps out of `wanted`, as the file's other instances may repeat it.
    fn cut_down(&self, wanted: &mut HashSet<&str>, is_hidden: impl Fn(&str) -> bool) -> String {
        let Self { text, declarations } = self;
        let (mut kept, mut done) = (String::new(), 0);
        for Declaration { whole, .. } in declarations.iter().filter(|each| wanted.remove(&text[each.name.clone()])) {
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
