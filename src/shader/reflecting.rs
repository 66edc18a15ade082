//! Reads a kernel's reflection from its module.

use std::collections::HashMap;

use naga::common::wgsl::TypeContext;
use naga::valid::ModuleInfo;
use naga::{AddressSpace, ArraySize, Handle, Module, TypeInner};

use super::analysis::access::{Access, Analysis};
use super::analysis::complexity::Demands;
use super::reflect::{
    Binding, BindingKind, MAX_BINDINGS, Member, Reflection, Scalar, Shape, Tail, Type, bound_variables,
};
use super::texture::TextureDeclaration;
use crate::error::{Result, ensure};

/// `kept` is what remains of `declared` for one entry point, and the rest is of `kept`.
pub(super) fn reflect(
    declared: &Module,
    kept: &Module,
    info: &ModuleInfo,
    demands: Demands,
    analysis: &Analysis,
) -> Result<Reflection> {
    let types: Vec<Type> = declared.types.iter().map(|(handle, _)| reflect_type(declared, handle)).collect();
    let accesses: HashMap<_, Access> =
        bound_variables(kept).map(|(handle, variable)| (&variable.name, analysis.accesses[handle.index()])).collect();
    let used_count = accesses.len();
    ensure!(
        used_count <= MAX_BINDINGS,
        Unsupported,
        "the kernel uses {used_count} bindings; the limit is {MAX_BINDINGS}"
    );
    let has_atomics = types_with_atomics(declared);
    let mut bindings = Vec::new();
    for (_, variable) in bound_variables(declared) {
        let name = variable.name.clone().unwrap_or_default();
        let access = accesses.get(&variable.name).copied();
        let ty = variable.ty.index();
        let mut texture = None;
        let kind = match (variable.space, &declared.types[variable.ty].inner) {
            (AddressSpace::Storage { .. }, _) => Some(BindingKind::Storage),
            (AddressSpace::Uniform, _) => Some(BindingKind::Uniform),
            (AddressSpace::Immediate, _) => Some(BindingKind::Immediate),
            (_, TypeInner::Sampler { comparison: false }) => Some(BindingKind::Sampler),
            (_, TypeInner::Sampler { comparison: true }) => Some(BindingKind::ComparisonSampler),
            (_, &TypeInner::Image { dim, arrayed, class }) => {
                texture = TextureDeclaration::of(dim, arrayed, class);
                texture.map(|(texture, _)| {
                    texture.storage_format.map_or(BindingKind::Texture, |_| BindingKind::StorageTexture)
                })
            }
            _ => None,
        };
        let Some(kind) = kind else {
            ensure!(access.is_none(), Unsupported, "`{name}` is a {}, which no array can be bound to", types[ty].name);
            continue;
        };
        bindings.push(Binding {
            name,
            slot: variable.binding.map(|slot| (slot.group, slot.binding)),
            kind,
            used: access.is_some(),
            // Atomics cannot be bound read-only.
            written: access.is_some_and(|access| {
                access.written || has_atomics[ty] || texture.is_some_and(|(_, writable)| writable)
            }),
            ty,
            min_size: types[ty].size,
            tail: tail(&types, ty),
            texture: texture.map(|(texture, _)| texture),
            access: access.unwrap_or_default(),
            samples: 0,
        });
    }
    bindings.sort_by_key(|binding| !binding.used);
    let position =
        |wanted| bound_variables(kept).position(|(handle, _)| handle == wanted).expect("what is sampled is bound");
    for pair in &info.get_entry_point(0).sampling_set {
        bindings[position(pair.sampler)].samples |= 1 << position(pair.image);
    }
    let entry = &kept.entry_points[0];
    Ok(Reflection {
        entry_point: entry.name.clone(),
        workgroup_size: entry.workgroup_size,
        bindings,
        types,
        used_count,
        traits: analysis.traits,
        own_stores: analysis.own_stores.clone(),
        demands,
    })
}

fn types_with_atomics(module: &Module) -> Vec<bool> {
    let mut found: Vec<bool> = Vec::with_capacity(module.types.len());
    for (_, ty) in module.types.iter() {
        found.push(match &ty.inner {
            TypeInner::Atomic(_) => true,
            TypeInner::Array { base, .. } => found[base.index()],
            TypeInner::Struct { members, .. } => members.iter().any(|member| found[member.ty.index()]),
            _ => false,
        });
    }
    found
}

fn tail(types: &[Type], ty: usize) -> Option<Tail> {
    match types[ty].shape {
        Shape::Array { element, count: None, stride } => Some(Tail { offset: 0, stride, element }),
        Shape::Struct(ref members) => {
            let last = members.last()?;
            Some(Tail { offset: last.offset, ..tail(types, last.ty)? })
        }
        _ => None,
    }
}

pub(super) fn reflect_type(module: &Module, handle: Handle<naga::Type>) -> Type {
    let inner = &module.types[handle].inner;
    let scalar = Scalar::from_naga;
    let size = || inner.try_size(module.to_ctx()).unwrap_or(0);
    let shape = match *inner {
        TypeInner::Scalar(number) | TypeInner::Atomic(number) => scalar(number).map(Shape::Scalar),
        TypeInner::Vector { size, scalar: number } => {
            scalar(number).map(|scalar| Shape::Vector { scalar, count: size.into() })
        }
        TypeInner::Matrix { columns, rows, scalar: number } => scalar(number).map(|scalar| Shape::Matrix {
            scalar,
            columns: columns.into(),
            rows: rows.into(),
            stride: size() / u32::from(columns),
        }),
        TypeInner::Array { base, size, stride } => match size {
            ArraySize::Constant(count) => {
                Some(Shape::Array { element: base.index(), count: Some(count.get()), stride })
            }
            ArraySize::Dynamic => Some(Shape::Array { element: base.index(), count: None, stride }),
            ArraySize::Pending(_) => None,
        },
        TypeInner::Struct { ref members, .. } => {
            let member = |member: &naga::StructMember| Member {
                name: member.name.clone().unwrap_or_default(),
                offset: member.offset,
                ty: member.ty.index(),
            };
            Some(Shape::Struct(members.iter().map(member).collect()))
        }
        _ => None,
    };
    Type {
        name: module.to_ctx().type_to_string(handle),
        size: shape.as_ref().map_or(0, |_| size()),
        shape: shape.unwrap_or(Shape::Opaque),
    }
}
