//! What a kernel is compiled from.

use std::sync::Arc;

/// All that decides what a kernel compiles to.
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
}

impl<'a> Source<'a> {
    /// The only entry point of `text`, with the constants at their defaults.
    pub fn new(text: &'a str) -> Self {
        Self { text, entry_point: None, constants: &[], checked: false }
    }
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for Source<'a> {
    fn from(text: &'a T) -> Self {
        Self::new(text.as_ref())
    }
}

/// A copy of a [`Source`].
#[derive(Clone, Debug)]
pub(crate) struct OwnedSource {
    pub text: Arc<str>,
    entry_point: Option<String>,
    constants: Vec<(String, f64)>,
    checked: bool,
}

impl OwnedSource {
    pub fn new(source: Source<'_>) -> Self {
        Self {
            text: source.text.into(),
            checked: source.checked,
            entry_point: source.entry_point.map(str::to_owned),
            constants: source.constants.iter().map(|&(name, value)| (name.to_owned(), value)).collect(),
        }
    }

    pub fn lend<T>(&self, body: impl FnOnce(Source<'_>) -> T) -> T {
        let constants: Vec<_> = self.constants.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        body(Source {
            text: &self.text,
            entry_point: self.entry_point.as_deref(),
            constants: &constants,
            checked: self.checked,
        })
    }

    pub fn is(&self, source: Source<'_>) -> bool {
        let constants = self.constants.iter().map(|(name, value)| (name.as_str(), value.to_bits()));
        *self.text == *source.text
            && self.checked == source.checked
            && self.entry_point.as_deref() == source.entry_point
            && constants.eq(source.constants.iter().map(|&(name, value)| (name, value.to_bits())))
    }
}
