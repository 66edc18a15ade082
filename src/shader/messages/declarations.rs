//! Words for what is wrong with a type, a global variable or an entry point.

use naga::common::wgsl::{TryToWgsl, TypeContext, address_space_str};
use naga::proc::TypeResolution;
use naga::valid::{
    Disalignment, EntryPointError, GlobalVariableError, TypeError, TypeFlags, ValidationError, VaryingError,
};
use naga::{AddressSpace, GlobalVariable, Handle, Module, TypeInner};

use super::innermost_cause;

pub(super) fn word(module: &Module, error: &ValidationError) -> Option<String> {
    let name_of = |ty| module.to_ctx().type_to_string(ty);
    Some(match error {
        ValidationError::Type { handle, source, .. } => {
            let reason = match *source {
                TypeError::InvalidArrayBaseType(part)
                | TypeError::InvalidData(part)
                | TypeError::InvalidPointerBase(part) => {
                    format!("it cannot hold `{}`", name_of(part))
                }
                TypeError::InvalidDynamicArray(ref member, _) => {
                    format!("`{member}` has no fixed size, which only the last member may lack")
                }
                TypeError::InvalidPointerToUnsized { .. } => "only storage holds runtime-sized arrays".into(),
                TypeError::InvalidAtomicWidth(..) => "an atomic holds `i32`, `u32`, `f32`, `i64` or `u64`".into(),
                TypeError::UnresolvedOverride(_) => {
                    "only a `var<workgroup>` array can be sized by an `override`".into()
                }
                ref other => innermost_cause(other),
            };
            format!("`{}` is not a valid type: {reason}", name_of(*handle))
        }
        ValidationError::Layouter(problem) => format!("`{}` is too large", name_of(problem.ty)),
        ValidationError::GlobalVariable { handle, name, source } => {
            let variable = &module.global_variables[*handle];
            let space = address_space_str(variable.space).0.map(|space| format!("<{space}>")).unwrap_or_default();
            format!(
                "`var{space} {name}: {}` is not valid: {}",
                name_of(variable.ty),
                of_variable(module, variable, source)
            )
        }
        ValidationError::Constant { name, source, .. } => {
            format!("`const {name}` is not valid: {}", innermost_cause(source))
        }
        ValidationError::Override { name, source, .. } => {
            format!("`override {name}` is not valid: {}", innermost_cause(source))
        }
        ValidationError::EntryPoint { name, source, .. } => of_entry_point(module, name, source)?,
        _ => return None,
    })
}

fn of_variable(module: &Module, variable: &GlobalVariable, error: &GlobalVariableError) -> String {
    use GlobalVariableError as G;
    match *error {
        G::Alignment(_, _, Disalignment::NonHostShareable) => "a binding cannot hold `bool`; use `u32`".into(),
        G::Alignment(AddressSpace::Uniform, _, Disalignment::ArrayStride { stride, .. }) => format!(
            "a uniform array's elements must be a multiple of 16 bytes apart, not {stride}; use vectors of four, or \
             `var<storage>`"
        ),
        G::Alignment(
            _,
            ty,
            Disalignment::MemberOffset { index, offset, .. }
            | Disalignment::MemberOffsetAfterStruct { index, offset, .. },
        ) if let TypeInner::Struct { ref members, .. } = module.types[ty].inner => format!(
            "`{}` cannot be at byte {offset}; give it `@align(16)`, or use `var<storage>`",
            members[index as usize].name.as_deref().unwrap_or_default()
        ),
        G::MissingTypeFlags { required, seen } => match required.difference(seen) {
            lacking if lacking.contains(TypeFlags::DATA) => {
                "a texture or a sampler is declared with a plain `var`".into()
            }
            _ if !seen.contains(TypeFlags::SIZED) && !matches!(variable.space, AddressSpace::Storage { .. }) => {
                "only `var<storage>` holds runtime-sized arrays".into()
            }
            lacking if lacking.contains(TypeFlags::HOST_SHAREABLE) => "a binding cannot hold `bool`; use `u32`".into(),
            _ if !seen.contains(TypeFlags::CREATION_RESOLVED) => {
                "only a `var<workgroup>` array can be sized by an `override`".into()
            }
            _ => "only `var<storage, read_write>` and `var<workgroup>` hold atomics".into(),
        },
        G::InvalidType(AddressSpace::Handle) => {
            "it needs an address space, as in `var<storage>` or `var<private>`".into()
        }
        G::InvalidBinding if variable.binding.is_some() => {
            "it is no binding, so it takes no `@group` or `@binding`".into()
        }
        G::InvalidBinding => "it needs `@group` and `@binding`".into(),
        G::InitializerNotAllowed(_) => "only `var<private>` takes an initial value".into(),
        G::StorageAddressSpaceWriteOnlyNotSupported => "storage is `read` or `read_write`".into(),
        ref other => innermost_cause(other),
    }
}

fn of_entry_point(module: &Module, name: &str, error: &EntryPointError) -> Option<String> {
    use EntryPointError as E;
    let variable = |handle: Handle<GlobalVariable>| module.global_variables[handle].name.as_deref().unwrap_or_default();
    Some(match *error {
        E::BindingCollision(handle) => {
            format!("`{}` has the `@group` and `@binding` of another variable that `{name}` uses", variable(handle))
        }
        E::InvalidGlobalUsage(handle, _) => {
            format!(
                "`{name}` uses `{}` in a way that its access mode forbids; declare it `read_write`",
                variable(handle)
            )
        }
        E::OutOfRangeWorkgroupSize => format!("each `@workgroup_size` of `{name}` must be from 1 to 16384"),
        E::ForbiddenStageOperations => format!(
            "`{name}` uses what its stage lacks; a kernel has no `discard`, no derivatives, and `textureSampleLevel` in \
             place of `textureSample`"
        ),
        E::Argument(_, VaryingError::InvalidBuiltInType(built_in, ref ty)) => format!(
            "`@builtin({})` of `{name}` cannot be `{}`; ids in three dimensions are `vec3u`, and the others `u32`",
            built_in.try_to_wgsl()?,
            module.to_ctx().type_resolution_to_string(&TypeResolution::Value(ty.clone()))
        ),
        E::Argument(_, VaryingError::InvalidBuiltInStage(built_in)) => {
            format!("`{name}` takes `@builtin({})`, which its stage lacks", built_in.try_to_wgsl()?)
        }
        E::Argument(_, VaryingError::DuplicateBuiltIn(built_in)) => {
            format!("`{name}` takes `@builtin({})` twice", built_in.try_to_wgsl()?)
        }
        E::Argument(_, VaryingError::MissingBinding | VaryingError::MemberMissingBinding(_)) => {
            format!("each argument of `{name}` must be a `@builtin`; data comes in bindings, such as `var<uniform>`")
        }
        ref other => format!("`{name}` is not a valid entry point: {}", innermost_cause(other)),
    })
}
