//! What a kernel is compiled from.

use std::path::Path;
use std::sync::Arc;

use super::includes::files::{self, Expanded};
use super::spirv::binary;
use crate::error::{Result, ensure};
use crate::host::guard;

/// All that decides what a kernel compiles to.
///
/// ```
/// use emcompute::{Arg, Config, Source};
///
/// let text = r#"
///     #include "twice.wgsl"
///     var<storage, read_write> x: array<u32>;
///     @compute @workgroup_size(1) fn main() { x[0] = twice(x[0]); }"#;
/// let includes = &[("twice.wgsl", "fn twice(n: u32) -> u32 { return 2 * n; }")];
/// let mut x = [21_u32];
/// emcompute::compute(Config::default(), Source { includes, ..Source::new(text) }, 1, &[Arg::in_out("x", &mut x)])?;
/// assert_eq!(x, [42]);
/// # Ok::<(), emcompute::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The WGSL.
    pub text: &'a str,
    /// The entry point, if the WGSL has more than one.
    pub entry_point: Option<&'a str>,
    /// Values for `override` constants, by name or `@id`.
    pub constants: &'a [(&'a str, f64)],
    /// Fail a launch that indexes out of range or divides an integer by zero, as `EMCOMPUTE_CHECK=1`
    /// does for every kernel.
    pub checked: bool,
    /// What messages call the source, in place of its path or `wgsl`.
    pub name: Option<&'a str>,
    /// The WGSL's file, which is read if `text` is empty. `#include "..."` looks beside it. With no path, no file is
    /// read.
    pub path: Option<&'a Path>,
    /// The names and texts of sources that `#include "..."` finds.
    pub includes: &'a [(&'a str, &'a str)],
    /// A SPIR-V module, in place of `text`. A `path` that ends in `.spv` gives one too.
    pub spirv: Option<&'a [u8]>,
}

impl<'a> Source<'a> {
    /// The only entry point of `text`, with the constants at their defaults.
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            entry_point: None,
            constants: &[],
            checked: false,
            name: None,
            path: None,
            includes: &[],
            spirv: None,
        }
    }

    /// The only compute entry point of a SPIR-V module.
    pub fn spirv(bytes: &'a [u8]) -> Self {
        Self { spirv: Some(bytes), ..Self::new("") }
    }

    /// The only entry point of the WGSL in a file, or of the SPIR-V in a `.spv` file. Each use of the source reads the file again.
    pub fn file(path: &'a (impl AsRef<Path> + ?Sized)) -> Self {
        Self { path: Some(path.as_ref()), ..Self::new("") }
    }

    /// Joins the source and what it includes into one text. Needs no device.
    pub fn expand(self) -> Result<Expanded> {
        guard::call(|| self.check_is_wgsl().and_then(|()| files::join(self)))
    }

    pub(crate) fn check_is_wgsl(self) -> Result<()> {
        let is_wgsl = self.spirv.is_none() && self.spirv_file().is_none();
        ensure!(is_wgsl, InvalidArgument, "this call takes WGSL, and the source is SPIR-V");
        Ok(())
    }

    fn spirv_file(self) -> Option<&'a Path> {
        self.path.filter(|path| self.text.is_empty() && path.extension().is_some_and(|ending| ending == "spv"))
    }

    /// How many bytes there are to compile.
    pub(crate) fn length(self) -> usize {
        self.spirv.map_or(self.text.len(), <[u8]>::len)
    }

    /// Lends a source that is all in its `text` or its `spirv`.
    pub(crate) fn as_text<T>(self, body: impl FnOnce(Source<'_>) -> Result<T>) -> Result<T> {
        if let Some(bytes) = self.spirv {
            let is_alone = self.text.is_empty() && self.includes.is_empty();
            ensure!(is_alone, InvalidArgument, "the source has both SPIR-V and WGSL; give only one");
            binary::check_length(bytes.len())?;
            let path = self.path.map(Path::to_string_lossy);
            return body(Source { name: self.name.or(path.as_deref()), path: None, ..self });
        }
        if let Some(path) = self.spirv_file() {
            return Source { spirv: Some(&binary::read_file(path)?), ..self }.as_text(body);
        }
        if self.name.is_none() && self.path.is_none() && self.includes.is_empty() {
            return body(self);
        }
        body(Source { text: &files::join(self)?.text, name: None, path: None, includes: &[], ..self })
    }
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for Source<'a> {
    fn from(text: &'a T) -> Self {
        Self::new(text.as_ref())
    }
}

/// A copy of a [`Source`] that is all in its `text` or its `spirv`.
#[derive(Clone, Debug)]
pub(crate) struct OwnedSource {
    text: Arc<str>,
    spirv: Option<Arc<[u8]>>,
    name: Option<String>,
    entry_point: Option<String>,
    constants: Vec<(String, f64)>,
    checked: bool,
}

impl OwnedSource {
    pub fn new(source: Source<'_>) -> Self {
        Self {
            text: source.text.into(),
            spirv: source.spirv.map(Into::into),
            name: source.name.map(str::to_owned),
            checked: source.checked,
            entry_point: source.entry_point.map(str::to_owned),
            constants: source.constants.iter().map(|&(name, value)| (name.to_owned(), value)).collect(),
        }
    }

    pub fn lend<T>(&self, body: impl FnOnce(Source<'_>) -> T) -> T {
        let constants: Vec<_> = self.constants.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        body(Source {
            entry_point: self.entry_point.as_deref(),
            constants: &constants,
            checked: self.checked,
            spirv: self.spirv.as_deref(),
            name: self.name.as_deref(),
            ..Source::new(&self.text)
        })
    }

    pub fn is(&self, source: Source<'_>) -> bool {
        let constants = self.constants.iter().map(|(name, value)| (name.as_str(), value.to_bits()));
        *self.text == *source.text
            && self.spirv.as_deref() == source.spirv
            && self.name.as_deref() == source.name
            && self.checked == source.checked
            && self.entry_point.as_deref() == source.entry_point
            && constants.eq(source.constants.iter().map(|&(name, value)| (name, value.to_bits())))
    }
}
