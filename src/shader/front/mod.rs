//! From text to IR: the limits on source, and what naga's parser needs mended.

pub(crate) mod alignment;
pub(crate) mod bindings;
pub(crate) mod brackets;
pub(crate) mod constants;
pub(crate) mod definition;
pub(crate) mod diagnostic;
pub(crate) mod directives;
pub(crate) mod extensions;
pub(crate) mod includes;
pub(crate) mod initialisers;
pub(crate) mod lexing;
pub(crate) mod overrides;
pub(crate) mod source;
pub(crate) mod spirv;
pub(crate) mod texel_offsets;
pub(crate) mod zero_vectors;
pub(crate) mod zeros;
