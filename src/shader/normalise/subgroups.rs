//! The parts of WGSL's subgroups that naga lacks: signed lanes, and ids in a workgroup of several dimensions.

use naga::{
    Binding, Block, BuiltIn, EntryPoint, Expression, Function, GatherMode, Literal, Module, Range, Scalar, Statement,
    TypeInner,
};

use super::types_in;
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::ir::{try_each_block, user_range};
use crate::shader::rewrite::writer::Value;

fn lane_of(statement: &mut Statement) -> Option<&mut Value> {
    let Statement::SubgroupGather { mode, .. } = statement else { return None };
    match mode {
        GatherMode::BroadcastFirst | GatherMode::QuadSwap(_) => None,
        GatherMode::Broadcast(lane)
        | GatherMode::Shuffle(lane)
        | GatherMode::ShuffleDown(lane)
        | GatherMode::ShuffleUp(lane)
        | GatherMode::ShuffleXor(lane)
        | GatherMode::QuadBroadcast(lane) => Some(lane),
    }
}

/// Makes a `u32` of each lane that is an `i32`, as naga takes a plain literal to be.
pub(super) fn convert_lanes(module: &Module, function: &mut Function) -> Result<(), Diagnostic> {
    if !naga::proc::any_statement(&function.body, &mut |statement| {
        matches!(statement, Statement::SubgroupGather { .. })
    }) {
        return Ok(());
    }
    let (types, expressions) = (types_in(module, function)?, &mut function.expressions);
    try_each_block(&mut function.body, &mut |block| {
        for (mut statement, span) in std::mem::replace(block, Block::new()).span_into_iter() {
            if let Some(lane) = lane_of(&mut statement)
                && *types.get(*lane, &module.types) == TypeInner::Scalar(Scalar::I32)
            {
                let value = match expressions[*lane] {
                    Expression::Constant(constant) => &module.global_expressions[module.constants[constant].init],
                    ref other => other,
                };
                // A broadcast's lane must stay a constant.
                let unsigned = match *value {
                    Expression::Literal(Literal::I32(number @ ..0)) => {
                        let message = format!("lanes count from 0, and this one is {number}");
                        return Err(Diagnostic::at(user_range(span), message));
                    }
                    Expression::Literal(Literal::I32(number)) => {
                        Expression::Literal(Literal::U32(number.cast_unsigned()))
                    }
                    Expression::ZeroValue(_) => Expression::Literal(Literal::U32(0)),
                    _ => Expression::As { expr: *lane, target: Scalar::U32 },
                };
                *lane = expressions.append(unsigned, expressions.get_span(*lane));
                if !expressions[*lane].needs_pre_emit() {
                    block.push(Statement::Emit(Range::new_from_bounds(*lane, *lane)), span);
                }
            }
            block.push(statement, span);
        }
        Ok(())
    })
}

pub(crate) fn takes_ids(module: &Module, entry: &EntryPoint) -> bool {
    use BuiltIn::{NumSubgroups, SubgroupId, SubgroupInvocationId};
    let is_id = |binding: &Option<Binding>| {
        matches!(binding, Some(Binding::BuiltIn(NumSubgroups | SubgroupId | SubgroupInvocationId)))
    };
    entry.function.arguments.iter().any(|argument| match &module.types[argument.ty].inner {
        TypeInner::Struct { members, .. } => members.iter().any(|member| is_id(&member.binding)),
        _ => is_id(&argument.binding),
    })
}

/// Whether an entry point takes subgroup ids in a workgroup of several dimensions. naga refuses those, as drivers
/// disagree on them, so the rewrite lays such a workgroup out along x.
pub(crate) fn needs_flattening(module: &Module, entry: &EntryPoint) -> bool {
    let overrides = entry.workgroup_size_overrides.unwrap_or_default();
    (1..3).any(|axis| entry.workgroup_size[axis] > 1 || overrides[axis].is_some()) && takes_ids(module, entry)
}

/// Moves the size of each workgroup that [`needs_flattening`] to an empty entry point at the end, where naga can
/// check it and work it out.
pub(crate) fn set_sizes_aside(module: &mut Module) {
    for position in 0..module.entry_points.len() {
        if needs_flattening(module, &module.entry_points[position]) {
            let entry = &mut module.entry_points[position];
            let holder = EntryPoint {
                name: format!("{} size", entry.name),
                function: Function::default(),
                workgroup_size: std::mem::replace(&mut entry.workgroup_size, [1; 3]),
                workgroup_size_overrides: entry.workgroup_size_overrides.take(),
                mesh_info: None,
                ..*entry
            };
            module.entry_points.push(holder);
        }
    }
}

/// Undoes [`set_sizes_aside`] in a module that had one entry point, once its overrides are fixed.
pub(crate) fn restore_size(module: &mut Module) {
    if let Some(holder) = module.entry_points.split_off(1).pop() {
        module.entry_points[0].workgroup_size = holder.workgroup_size;
    }
}
