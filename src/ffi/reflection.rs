//! What a kernel declares.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::convert::{item, read_enum};
use super::growth::{Growable, describe};
use super::kernel::emc_kernel;
use super::status::export;
use crate::{ArrayShape, BindingKind, Channel, Format, Member, SampleType, Scalar, Shape, Status, Type};

/// A kernel's interface. Its strings, like all in the reflection, last until the kernel's handle
/// is destroyed.
#[repr(C)]
pub struct emc_kernel_info {
    pub struct_size: usize,
    pub entry_point: *const c_char,
    /// Invocations per workgroup along x, y and z.
    pub workgroup_size: [u32; 3],
    /// How many bindings the WGSL declares. Those that the entry point uses come first.
    pub binding_count: usize,
}

impl Growable for emc_kernel_info {}

/// A variable that a launch supplies.
#[repr(C)]
pub struct emc_binding_info {
    pub struct_size: usize,
    pub name: *const c_char,
    /// Its `@group`. Zero for an immediate, which is bound by name.
    pub group: u32,
    /// Its `@binding`. Zero for an immediate.
    pub binding: u32,
    pub kind: BindingKind,
    /// Whether the entry point refers to it. If not, a launch may leave it out.
    pub used: bool,
    /// Whether the entry point can write to it.
    pub written: bool,
    /// Its type, for emc_kernel_get_type().
    pub type_index: usize,
    /// The fewest bytes that it takes.
    pub min_size: u32,
    /// The stride of the runtime-sized array that it is or ends with, or zero if it has none.
    pub array_stride: u32,
    /// The bytes before that array.
    pub array_offset: u32,
    /// For a texture, the shape of array that it takes.
    pub texture_shape: ArrayShape,
    /// For a texture, what reading it gives.
    pub sample_type: SampleType,
    /// For a storage texture, the format of array that it takes. Else `channels` is zero.
    pub channel: Channel,
    pub channels: u32,
    pub normalized: bool,
    /// False only for a `write` storage texture.
    pub readable: bool,
}

impl Growable for emc_binding_info {}

/// The structure of a type.
#[repr(C)]
pub enum emc_type_kind {
    /// A type that has no layout in memory.
    Opaque = 0,
    /// A number, atomic or not.
    Scalar = 1,
    /// `count` numbers.
    Vector = 2,
    /// `count` columns of `rows` numbers, `stride` bytes apart.
    Matrix = 3,
    /// `count` elements, `stride` bytes apart. The count is zero if it is runtime-sized.
    Array = 4,
    /// `count` members.
    Struct = 5,
}

/// A WGSL type with its memory layout.
#[repr(C)]
pub struct emc_type_info {
    pub struct_size: usize,
    /// As WGSL spells it.
    pub name: *const c_char,
    pub kind: emc_type_kind,
    /// Its size in bytes, counting one element of a runtime-sized array.
    pub size: u32,
    /// The type of number in a scalar, vector or matrix.
    pub scalar: Scalar,
    pub count: u32,
    pub rows: u32,
    pub stride: u32,
    /// The type of an array's elements.
    pub element_type_index: usize,
}

impl Growable for emc_type_info {}

/// A member of a struct.
#[repr(C)]
pub struct emc_member_info {
    pub struct_size: usize,
    pub name: *const c_char,
    /// Bytes from the start of the struct.
    pub offset: u32,
    pub type_index: usize,
}

impl Growable for emc_member_info {}

fn members(ty: &Type) -> &[Member] {
    if let Shape::Struct(members) = &ty.shape { members } else { &[] }
}

/// Describes a kernel. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_kernel_get_info(kernel: emc_kernel, info: *mut emc_kernel_info) -> Status {
    let make = |struct_size| {
        let kernel = kernel.get()?;
        let reflection = kernel.object.reflection();
        Ok(emc_kernel_info {
            struct_size,
            entry_point: kernel.string(&reflection.entry_point),
            workgroup_size: reflection.workgroup_size,
            binding_count: reflection.bindings.len(),
        })
    };
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", make) })
}

/// Describes one of a kernel's bindings. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_kernel_get_binding(
    kernel: emc_kernel,
    index: usize,
    info: *mut emc_binding_info,
) -> Status {
    let make = |struct_size| {
        let kernel = kernel.get()?;
        let found = item(&kernel.object.reflection().bindings, index, "binding")?;
        let (group, binding) = found.slot.unwrap_or_default();
        let Format { channel, channels, normalized } =
            found.texture.and_then(|texture| texture.storage_format).unwrap_or(Format::new(Channel::F32, 0));
        Ok(emc_binding_info {
            struct_size,
            name: kernel.string(&found.name),
            group,
            binding,
            kind: found.kind,
            used: found.used,
            written: found.written,
            type_index: found.ty,
            min_size: found.min_size,
            array_stride: found.tail.map_or(0, |tail| tail.stride),
            array_offset: found.tail.map_or(0, |tail| tail.offset),
            texture_shape: found.texture.map_or(ArrayShape::Image, |texture| texture.shape),
            sample_type: found.texture.map_or(SampleType::F32, |texture| texture.sample_type),
            channel,
            channels,
            normalized,
            readable: found.texture.is_none_or(|texture| texture.readable),
        })
    };
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", make) })
}

/// Describes a type that a binding, an array or a member names. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_kernel_get_type(
    kernel: emc_kernel,
    type_index: usize,
    info: *mut emc_type_info,
) -> Status {
    let make = |struct_size| {
        use emc_type_kind as Kind;
        let kernel = kernel.get()?;
        let ty = item(&kernel.object.reflection().types, type_index, "type")?;
        let plain = emc_type_info {
            struct_size,
            name: kernel.string(&ty.name),
            kind: Kind::Opaque,
            size: ty.size,
            scalar: Scalar::U32,
            count: 0,
            rows: 0,
            stride: 0,
            element_type_index: 0,
        };
        Ok(match ty.shape {
            Shape::Opaque => plain,
            Shape::Scalar(scalar) => emc_type_info { kind: Kind::Scalar, scalar, ..plain },
            Shape::Vector { scalar, count } => emc_type_info { kind: Kind::Vector, scalar, count, ..plain },
            Shape::Matrix { scalar, columns, rows, stride } => {
                emc_type_info { kind: Kind::Matrix, scalar, count: columns, rows, stride, ..plain }
            }
            Shape::Array { element: element_type_index, count, stride } => {
                emc_type_info { kind: Kind::Array, count: count.unwrap_or(0), stride, element_type_index, ..plain }
            }
            Shape::Struct(ref members) => emc_type_info { kind: Kind::Struct, count: members.len() as u32, ..plain },
        })
    };
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", make) })
}

/// Describes one member of a struct type. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_kernel_get_member(
    kernel: emc_kernel,
    type_index: usize,
    index: usize,
    info: *mut emc_member_info,
) -> Status {
    let make = |struct_size| {
        let kernel = kernel.get()?;
        let member = item(members(item(&kernel.object.reflection().types, type_index, "type")?), index, "member")?;
        let name = kernel.string(&member.name);
        Ok(emc_member_info { struct_size, name, offset: member.offset, type_index: member.ty })
    };
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", make) })
}

/// Whether data of the type `given` passes the check of an emc_arg's `scalar`, where the WGSL has
/// `wanted`. It is for bindings of other languages, which refuse data in their own words.
#[unsafe(no_mangle)]
pub extern "C" fn emc_scalar_stands_for(given: MaybeUninit<Scalar>, wanted: MaybeUninit<Scalar>) -> bool {
    let [given, wanted] = [given, wanted].map(|scalar| read_enum(&scalar, Scalar::ALL, "a scalar").ok());
    given.zip(wanted).is_some_and(|(given, wanted)| given.stands_for(wanted))
}
