//! Gives `<emc/workgroup.wgsl>` what only an entry point knows: the workgroup's size and the invocation's place in it.

use naga::{
    AddressSpace, ArraySize, Binding, BuiltIn, Expression, Function, FunctionArgument, Module, Statement, TypeInner,
};

use super::HIDDEN;
use crate::shader::rewrite::writer::{Value, WORD, Writer, add_type};

fn hidden_name(name: &Option<String>) -> &str {
    name.as_ref().and_then(|name| name.strip_prefix(HIDDEN)).unwrap_or_default()
}

/// Whether invocations that have returned must run the whole function, and not only meet its barriers.
pub(in crate::shader) fn is_for_all(function: &Function) -> bool {
    hidden_name(&function.name).starts_with("all_invocations_")
}

/// For a module with one entry point, whose overrides are fixed.
pub(in crate::shader) fn fit(module: &mut Module) {
    let index = module.global_variables.fetch_if(|variable| hidden_name(&variable.name) == "local_index");
    let Some(index) = index else { return };
    // A size that is past the device's limit is refused later.
    let count = module.entry_points[0].workgroup_size.into_iter().fold(1, u32::saturating_mul).clamp(1, 1 << 16);
    for (_, variable) in module.global_variables.iter_mut() {
        if let TypeInner::Array { base, stride, .. } = module.types[variable.ty].inner
            && variable.space == AddressSpace::WorkGroup
            && hidden_name(&variable.name).starts_with("slots")
        {
            let size = ArraySize::Constant(count.try_into().expect("the count is not zero"));
            variable.ty = add_type(&mut module.types, TypeInner::Array { base, size, stride });
        }
    }
    for (_, function) in module.functions.iter_mut() {
        if hidden_name(&function.name) == "invocation_count" {
            let mut writer = Writer::new(&mut module.types, function);
            let value = Some(writer.word(count));
            writer.push(Statement::Return { value });
            writer.finish();
        }
    }
    let mut writer = Writer::new(&mut module.types, &mut module.entry_points[0].function);
    let (pointer, value) = (writer.add(Expression::GlobalVariable(index)), local_index(&mut writer));
    writer.store(pointer, value);
    writer.block.append(&mut writer.function.body);
    writer.finish();
}

/// An entry point may take a built-in only once, as a parameter or as a member of one.
fn local_index(writer: &mut Writer<'_>) -> Value {
    let binding = Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex));
    let taken = writer.function.arguments.iter().enumerate().find_map(|(position, argument)| {
        match &writer.types[argument.ty].inner {
            TypeInner::Struct { members, .. } => {
                members.iter().position(|member| member.binding == binding).map(|member| (position, Some(member)))
            }
            _ => (argument.binding == binding).then_some((position, None)),
        }
    });
    let (position, member) = taken.unwrap_or_else(|| {
        writer.function.arguments.push(FunctionArgument { name: None, ty: add_type(writer.types, WORD), binding });
        (writer.function.arguments.len() - 1, None)
    });
    let argument = writer.add(Expression::FunctionArgument(position as u32));
    member.map_or(argument, |member| writer.member(argument, member as u32))
}
