//! Refuses the uses of atomics that naga's IR cannot hold, because there an atomic is a type.

use foldhash::HashSet;
use naga::{Expression, Handle, Module, Statement, Type, TypeInner};

use super::binary::Instruction;
use super::builder::Builder;
use super::codes::op;
use crate::error::{Result, ensure};

/// The pointers to a component of a vector.
#[derive(Default)]
pub(super) struct Components(HashSet<u32>);

impl Components {
    pub fn follow(&mut self, builder: &Builder, instruction: &Instruction) -> Result<()> {
        let pointer = match instruction.op {
            op::ACCESS_CHAIN | op::IN_BOUNDS_ACCESS_CHAIN => {
                let Some((_, path)) = instruction.rest(3).split_last() else { return Ok(()) };
                let step = |ty, index| builder.part(ty, builder.words.get(index).copied().unwrap_or(0));
                let whole = path.iter().fold(builder.pointee(builder.type_of(instruction[2])), step);
                self.0.extend((builder.declaration(whole).op == op::TYPE_VECTOR).then_some(instruction[1]));
                return Ok(());
            }
            op::ATOMIC_STORE => instruction[0],
            op::ATOMIC_LOAD..=op::ATOMIC_XOR | op::ATOMIC_F_ADD => instruction[2],
            _ => return Ok(()),
        };
        ensure!(
            !self.0.contains(&pointer),
            Unsupported,
            "an atomic cannot work on a component of a vector; declare an array instead"
        );
        Ok(())
    }
}

/// Refuses a load or a store of a whole struct or array that holds an atomic.
pub(super) fn check_copies(module: &Module) -> Result<()> {
    let mut holders = HashSet::default();
    let is_atomic = |ty: Handle<Type>| matches!(module.types[ty].inner, TypeInner::Atomic(_));
    for (handle, ty) in module.types.iter() {
        let holds = |part| is_atomic(part) || holders.contains(&part);
        let is_holder = match ty.inner {
            TypeInner::Struct { ref members, .. } => members.iter().any(|member| holds(member.ty)),
            TypeInner::Array { base, .. } => holds(base),
            _ => false,
        };
        holders.extend(is_holder.then_some(handle));
    }
    if holders.is_empty() {
        return Ok(());
    }
    let part = |ty: Handle<Type>, index: u32| match module.types[ty].inner {
        TypeInner::Struct { ref members, .. } => Some(members[index as usize].ty),
        TypeInner::Array { base, .. } => Some(base),
        _ => None,
    };
    for (_, function) in module.functions.iter() {
        // For each pointer to a holder, the type of that holder.
        let (mut targets, mut copies) = (Vec::<Option<Handle<Type>>>::new(), false);
        for (_, expression) in function.expressions.iter() {
            let target = match *expression {
                Expression::GlobalVariable(variable) => Some(module.global_variables[variable].ty),
                Expression::Access { base, .. } => targets[base.index()].and_then(|ty| part(ty, 0)),
                Expression::AccessIndex { base, index } => targets[base.index()].and_then(|ty| part(ty, index)),
                Expression::Load { pointer } => {
                    copies |= targets[pointer.index()].is_some();
                    None
                }
                _ => None,
            };
            targets.push(target.filter(|ty| holders.contains(ty)));
        }
        copies |= naga::proc::any_statement(
            &function.body,
            &mut |statement| matches!(statement, Statement::Store { pointer, .. } if targets[pointer.index()].is_some()),
        );
        ensure!(
            !copies,
            Unsupported,
            "a struct or an array cannot be copied whole if an atomic works on a part of it; copy each part"
        );
    }
    Ok(())
}
