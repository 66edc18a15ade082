//! What a caller asks of a launch, with no pointers or device objects in it.

use std::fmt;

use crate::shader::reflect::Scalar;
use crate::shader::texture::{ArrayShape, Format};

/// What a launch does with an argument in host memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// The kernel sees the contents, and they are read back if it can write to them.
    #[default]
    Auto = 0,
    /// The kernel sees the contents. Nothing is read back.
    Input = 1,
    /// The kernel sees zeros, and the result is read back.
    Output = 2,
    /// The kernel sees zeros. There is only a size, and no host memory.
    Scratch = 3,
}

/// Which binding an argument is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    /// The variable's name in the WGSL.
    Name(&'a str),
    /// Its `@group` and `@binding`.
    Slot(u32, u32),
}

impl<'a> From<&'a str> for Key<'a> {
    fn from(name: &'a str) -> Self {
        Self::Name(name)
    }
}

impl From<(u32, u32)> for Key<'_> {
    fn from((group, binding): (u32, u32)) -> Self {
        Self::Slot(group, binding)
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(formatter, "`{name}`"),
            Self::Slot(group, binding) => write!(formatter, "@group({group}) @binding({binding})"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum GridRequest {
    Groups([u32; 3]),
    Threads([u32; 3]),
    Indirect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Host,
    /// Host memory that the device reaches by itself.
    Pinned,
    Buffer {
        id: u64,
        size: u64,
        binds_as_uniform: bool,
    },
    Scratch,
    Array(ArrayFacts),
    Sampler {
        is_linear: bool,
        compares: bool,
    },
}

/// An array, and what its device can do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ArrayFacts {
    pub id: u64,
    pub shape: ArrayShape,
    pub format: Format,
    pub can_filter: bool,
    /// As a `read`, a `write` and a `read_write` storage texture.
    pub can_load: bool,
    pub can_store: bool,
    pub can_update: bool,
    pub shows_faces_as_layers: bool,
}

/// What the caller says that its data is made of.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Element {
    /// Zero if it did not say.
    pub size: u32,
    pub scalar: Option<Scalar>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Argument<'a> {
    pub key: Key<'a>,
    pub origin: Origin,
    /// A host address or an offset into the buffer.
    pub start: u64,
    pub len: u64,
    pub role: Role,
    pub writable: bool,
    pub element: Element,
}

impl Argument<'_> {
    pub fn shares_memory_with(&self, other: &Self) -> bool {
        let is_host = |origin| matches!(origin, Origin::Host | Origin::Pinned);
        self.shares_buffer_with(other) || (is_host(self.origin) && is_host(other.origin))
    }

    pub fn shares_buffer_with(&self, other: &Self) -> bool {
        self.is_buffer() && self.origin == other.origin
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self.origin, Origin::Buffer { .. })
    }
}
