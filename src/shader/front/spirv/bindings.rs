//! Gives a module's bindings the names and the types that the same kernel would have in WGSL.

use foldhash::{HashMap, HashSet};
use naga::proc::Layouter;
use naga::valid::Capabilities;
use naga::{
    AddressSpace, ArraySize, Expression, GlobalVariable, Handle, Module, ResourceBinding, Span, StorageAccess,
    StructMember, Type, TypeInner,
};

use super::edit::{each_operand, substitute};
use crate::error::{Error, Result, Status, ensure, error};
use crate::shader::ir::functions_mut;
use crate::shader::rewrite::writer::Value;
use crate::shader::validation::validate;

type Variable = Handle<GlobalVariable>;

pub(super) fn restore(module: &mut Module) -> Result<()> {
    let used_whole = used_whole(module);
    let (mut unwrapped, mut names) = (HashSet::default(), HashSet::default());
    for (handle, variable) in module.global_variables.iter_mut() {
        if variable.binding.is_none() && variable.space != AddressSpace::Immediate {
            continue;
        }
        // naga refuses a buffer that is write-only, and the access analysis finds how each is used.
        if let AddressSpace::Storage { access } = &mut variable.space {
            *access = StorageAccess::LOAD | StorageAccess::STORE;
        }
        let block = &module.types[variable.ty];
        let given = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        let (instance, member) = (given(&variable.name), only_member(block));
        let fallback = variable.binding.map(|slot| format!("set{}_binding{}", slot.group, slot.binding));
        let fallback = fallback.unwrap_or_else(|| "push_constants".into());
        let name = instance.clone().or_else(|| given(&member?.name)).or_else(|| given(&block.name));
        let name = name.filter(|name| !names.contains(name)).unwrap_or(fallback);
        ensure!(names.insert(name.clone()), Shader, "two bindings are both `{name}`; give each its own name");
        variable.name = Some(name);
        if let Some(member) = member.filter(|_| !used_whole.contains(&handle))
            && (instance.is_none() || is_runtime_sized(&module.types[member.ty]))
        {
            variable.ty = member.ty;
            unwrapped.insert(handle);
        }
    }
    for function in functions_mut(module) {
        let members = function.expressions.iter().filter_map(|(handle, expression)| match *expression {
            Expression::AccessIndex { base, .. } => match function.expressions[base] {
                Expression::GlobalVariable(variable) if unwrapped.contains(&variable) => Some((handle, base)),
                _ => None,
            },
            _ => None,
        });
        let members = members.collect();
        substitute(function, &members);
    }
    check_slots(module)?;
    check_strides(module)
}

fn only_member(block: &Type) -> Option<&StructMember> {
    match &block.inner {
        TypeInner::Struct { members, .. } if members.len() == 1 && members[0].offset == 0 => members.first(),
        _ => None,
    }
}

fn is_runtime_sized(ty: &Type) -> bool {
    matches!(ty.inner, TypeInner::Array { size: ArraySize::Dynamic, .. })
}

/// The variables that are used other than to pick a member.
fn used_whole(module: &mut Module) -> HashSet<Variable> {
    let mut found = HashSet::default();
    for function in functions_mut(module) {
        let mut uses = vec![0_usize; function.expressions.len()];
        each_operand(function, |operand| uses[operand.index()] += 1);
        for (_, expression) in function.expressions.iter() {
            if let Expression::AccessIndex { base, .. } = *expression {
                uses[base.index()] -= 1;
            }
        }
        for (handle, expression) in function.expressions.iter() {
            if let (&Expression::GlobalVariable(variable), 1..) = (expression, uses[handle.index()]) {
                found.insert(variable);
            }
        }
    }
    found
}

fn check_slots(module: &Module) -> Result<()> {
    let mut taken = HashMap::default();
    for (_, variable) in module.global_variables.iter() {
        let (Some(slot), Some(name)) = (variable.binding, &variable.name) else { continue };
        if let Some(other) = taken.insert((slot.group, slot.binding), name) {
            return Err(error!(
                Unsupported,
                "`{other}` and `{name}` are both binding {} of set {}; give each its own number",
                slot.binding,
                slot.group
            ));
        }
    }
    Ok(())
}

/// The rewrite binds push constants as storage, whose layout naga checks more strictly.
pub(super) fn check_push_constants(module: &Module) -> Result<()> {
    let pushed = module.global_variables.iter().filter(|(_, variable)| variable.space == AddressSpace::Immediate);
    let mut stored = Module { types: module.types.clone(), ..Module::default() };
    for (binding, (_, variable)) in (0..).zip(pushed) {
        let (space, binding) =
            (AddressSpace::Storage { access: StorageAccess::LOAD }, ResourceBinding { group: 0, binding });
        let variable = GlobalVariable { space, binding: Some(binding), init: None, ..variable.clone() };
        stored.global_variables.append(variable, Span::UNDEFINED);
    }
    validate(&stored, Capabilities::all()).map(drop).map_err(|problem| Error::new(Status::Shader, problem.message))
}

/// Only naga's SPIR-V keeps a stride that WGSL would not give an array.
fn check_strides(module: &Module) -> Result<()> {
    let mut layouts = Layouter::default();
    layouts.update(module.to_ctx()).map_err(|cause| Error::from_causes(Status::Shader, &cause))?;
    let mut odd: Vec<Option<(u32, u32)>> = Vec::new();
    for (_, ty) in module.types.iter() {
        odd.push(match ty.inner {
            TypeInner::Array { base, stride, .. } => {
                let natural = layouts[base].to_stride();
                odd[base.index()].or((stride != natural).then_some((stride, natural)))
            }
            TypeInner::Struct { ref members, .. } => members.iter().find_map(|member| odd[member.ty.index()]),
            _ => None,
        });
    }
    let mut bound = module.global_variables.iter().filter_map(|(_, each)| each.name.as_ref().zip(odd[each.ty.index()]));
    bound.next().map_or(Ok(()), |(name, (stride, natural))| {
        Err(error!(
            Unsupported,
            "an array in `{name}` has elements {stride} bytes apart, where they must be {natural}; use the std430 \
             layout, or elements of 16 bytes such as `vec4`"
        ))
    })
}

/// Names what is indexed, such as `cells.weights`, for checked mode's messages.
pub(super) fn name_arrays(module: &mut Module) {
    let (types, globals) = (module.types.clone(), module.global_variables.clone());
    for function in functions_mut(module) {
        let mut paths: HashMap<Value, (String, Handle<Type>)> = HashMap::default();
        for (handle, expression) in function.expressions.iter() {
            let (base, member) = match *expression {
                Expression::GlobalVariable(variable) => {
                    let GlobalVariable { name, ty, .. } = &globals[variable];
                    paths.insert(handle, (shortened(name), *ty));
                    continue;
                }
                Expression::LocalVariable(local) => {
                    let local = &function.local_variables[local];
                    paths.insert(handle, (shortened(&local.name), local.ty));
                    continue;
                }
                Expression::AccessIndex { base, index } => (base, Some(index as usize)),
                Expression::Access { base, .. } => (base, None),
                _ => continue,
            };
            let Some((path, ty)) = paths.get(&base) else { continue };
            let part = match types[*ty].inner {
                TypeInner::Struct { ref members, .. } => member
                    .and_then(|index| members.get(index))
                    .map(|member| (format!("{path}.{}", shortened(&member.name)), member.ty)),
                TypeInner::Array { base, .. } => Some((format!("{path}[]"), base)),
                _ => None,
            };
            let is_indexed = member.is_none() || matches!(types[*ty].inner, TypeInner::Array { .. });
            if is_indexed && !function.expressions[base].needs_pre_emit() {
                function.named_expressions.insert(base, path.clone());
            }
            paths.extend(part.map(|part| (handle, part)));
        }
    }
}

fn shortened(name: &Option<String>) -> String {
    name.iter().flat_map(|name| name.chars()).take(32).collect()
}
