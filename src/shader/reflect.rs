//! What a kernel declares, as plain data.

use std::fmt;

use naga::{AddressSpace, GlobalVariable, Handle, Module, ScalarKind};

use super::analysis::access::{Access, OwnStores, Traits};
use super::analysis::complexity::Demands;
use super::texture::TextureDeclaration;

/// The most bindings that one entry point may use.
pub(crate) const MAX_BINDINGS: usize = 64;

/// A kernel's interface.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reflection {
    /// The entry point's name.
    pub entry_point: String,
    /// Invocations per workgroup along x, y and z.
    pub workgroup_size: [u32; 3],
    /// Every declared binding. Those that the entry point uses come first.
    pub bindings: Vec<Binding>,
    /// The table that every `ty` and `element` field indexes.
    pub types: Vec<Type>,
    pub(crate) used_count: usize,
    pub(crate) traits: Traits,
    pub(crate) demands: Demands,
    pub(crate) own_stores: OwnStores,
}

/// A variable that a launch supplies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Binding {
    /// Its name in the WGSL.
    pub name: String,
    /// Its `@group` and `@binding`. An immediate has neither.
    pub slot: Option<(u32, u32)>,
    /// What kind of variable it is.
    pub kind: BindingKind,
    /// Whether the entry point refers to it. If not, a launch may leave it out.
    pub used: bool,
    /// Whether the entry point can write to it.
    pub written: bool,
    /// Its type, in [`Reflection::types`].
    pub ty: usize,
    /// The fewest bytes that it takes.
    pub min_size: u32,
    /// The runtime-sized array that it is or ends with.
    pub tail: Option<Tail>,
    /// What it declares, if it is a texture.
    pub texture: Option<TextureDeclaration>,
    pub(crate) access: Access,
    /// For a sampler, a bit for each used binding that it samples.
    pub(crate) samples: u64,
}

/// What kind of variable a binding is.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BindingKind {
    /// `var<storage>`
    Storage = 0,
    /// `var<uniform>`
    Uniform = 1,
    /// `var<immediate>`
    Immediate = 2,
    /// A texture that is loaded or sampled.
    Texture = 3,
    /// `texture_storage_*`
    StorageTexture = 4,
    /// `sampler`
    Sampler = 5,
    /// `sampler_comparison`
    ComparisonSampler = 6,
}

/// The runtime-sized array at the end of a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tail {
    /// Bytes before its first element.
    pub offset: u32,
    /// Bytes from one element to the next.
    pub stride: u32,
    /// The elements' type, in [`Reflection::types`].
    pub element: usize,
}

/// A WGSL type with its memory layout.
#[derive(Clone, Debug)]
pub struct Type {
    /// As WGSL spells it.
    pub name: String,
    /// Its size in bytes, counting one element of a runtime-sized array.
    pub size: u32,
    /// What it is made of.
    pub shape: Shape,
}

/// The structure of a [`Type`].
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the fields carry WGSL's own terms")]
pub enum Shape {
    /// A number, atomic or not.
    Scalar(Scalar),
    Vector {
        scalar: Scalar,
        count: u32,
    },
    /// Columns lie `stride` bytes apart.
    Matrix {
        scalar: Scalar,
        columns: u32,
        rows: u32,
        stride: u32,
    },
    /// A runtime-sized array has no `count`.
    Array {
        element: usize,
        count: Option<u32>,
        stride: u32,
    },
    Struct(Vec<Member>),
    /// A type that has no layout in memory.
    Opaque,
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Its name in the WGSL.
    pub name: String,
    /// Bytes from the start of the struct.
    pub offset: u32,
    /// Its type, in [`Reflection::types`].
    pub ty: usize,
}

/// A type of number.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the variants carry WGSL's own names")]
pub enum Scalar {
    F32 = 1,
    I32 = 2,
    U32 = 3,
    F16 = 4,
    F64 = 5,
    I64 = 6,
    U64 = 7,
    I16 = 8,
    U16 = 9,
}

impl Tail {
    /// How many elements `bytes` of data hold, counting one that is padded to its size.
    pub(crate) fn length(self, bytes: u64) -> u32 {
        bytes.saturating_sub(self.offset.into()).div_ceil(self.stride.into()) as u32
    }
}

impl BindingKind {
    /// Whether it is bound to bytes, and not to an array or a sampler.
    pub(crate) fn is_memory(self) -> bool {
        matches!(self, Self::Storage | Self::Uniform | Self::Immediate)
    }
}

impl Scalar {
    pub(crate) const ALL: [Self; 9] =
        [Self::F32, Self::I32, Self::U32, Self::F16, Self::F64, Self::I64, Self::U64, Self::I16, Self::U16];

    pub(crate) fn from_naga(scalar: naga::Scalar) -> Option<Self> {
        Some(match (scalar.kind, scalar.width) {
            (ScalarKind::Float, 2) => Self::F16,
            (ScalarKind::Float, 4) => Self::F32,
            (ScalarKind::Float, 8) => Self::F64,
            (ScalarKind::Sint, 2) => Self::I16,
            (ScalarKind::Sint, 4) => Self::I32,
            (ScalarKind::Sint, 8) => Self::I64,
            (ScalarKind::Uint, 2) => Self::U16,
            (ScalarKind::Uint, 4) => Self::U32,
            (ScalarKind::Uint, 8) => Self::U64,
            _ => return None,
        })
    }

    /// As WGSL spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::I16 => "i16",
            Self::U16 => "u16",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::I64 => "i64",
            Self::U64 => "u64",
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Its size in bytes.
    pub fn size(self) -> u32 {
        match self {
            Self::F16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}`", self.name)?;
        self.slot.map_or(Ok(()), |(group, binding)| write!(formatter, " (@group({group}) @binding({binding}))"))
    }
}

impl Reflection {
    /// The bindings that a launch must supply, in the order that the device binds them.
    pub(crate) fn used(&self) -> &[Binding] {
        &self.bindings[..self.used_count]
    }

    /// Whether it is an array of scalars up to four bytes wide, whose data is padded to whole words.
    pub(crate) fn takes_any_length(&self, tail: Tail) -> bool {
        tail.stride <= 4 && matches!(self.types[tail.element].shape, Shape::Scalar(_))
    }

    /// A type's name, with its members' offsets if it is a struct.
    pub(crate) fn describe(&self, ty: usize) -> String {
        let Type { name, shape, .. } = &self.types[ty];
        let Shape::Struct(members) = shape else { return name.clone() };
        let describe =
            |member: &Member| format!("{}: {} at offset {}", member.name, self.types[member.ty].name, member.offset);
        format!("{name} {{ {} }}", members.iter().map(describe).collect::<Vec<_>>().join(", "))
    }
}

/// The variables that a launch supplies, in the module's order.
pub(super) fn bound_variables(module: &Module) -> impl Iterator<Item = (Handle<GlobalVariable>, &GlobalVariable)> {
    let is_bound = |variable: &GlobalVariable| variable.binding.is_some() || variable.space == AddressSpace::Immediate;
    module.global_variables.iter().filter(move |(_, variable)| is_bound(variable))
}
