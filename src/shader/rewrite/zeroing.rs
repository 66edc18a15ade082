//! Zeros workgroup memory, with the invocations sharing the work.
//!
//! naga leaves it all to one invocation, as a single assignment that a driver unrolls: an array of
//! a thousand words then takes Mesa's OpenGL compiler more than ten seconds.

use naga::BinaryOperator::{Add, Equal, GreaterEqual};
use naga::{
    AddressSpace, ArraySize, Barrier, Block, Expression, GlobalVariable, Handle, Module, Statement, Type, TypeInner,
};

use super::writer::{Value, WORD, Writer, add_type};

/// With the type of its elements and their count, if an `override` sizes it.
pub(super) type Variable = (Handle<GlobalVariable>, Handle<Type>, Option<(Handle<Type>, u32)>);

/// This invocation's index, and how many there are.
#[derive(Clone, Copy)]
pub(super) struct Team {
    pub lane: Value,
    pub size: u32,
}

pub(super) fn workgroup_variables(module: &Module) -> Vec<Variable> {
    let variables = module.global_variables.iter().filter(|(_, variable)| variable.space == AddressSpace::WorkGroup);
    let overridden = |ty: Handle<Type>| match module.types[ty].inner {
        ref array @ TypeInner::Array { base, size: ArraySize::Pending(_), stride } => {
            Some((base, array.size(module.to_ctx()) / stride))
        }
        _ => None,
    };
    variables.map(|(handle, variable)| (handle, variable.ty, overridden(variable.ty))).collect()
}

pub(super) fn zero_all(writer: &mut Writer<'_>, variables: &[Variable], team: Team) {
    for &(variable, ty, overridden) in variables {
        let pointer = writer.add(Expression::GlobalVariable(variable));
        match overridden {
            Some((element, count)) => zero_elements(writer, pointer, element, count, team),
            None => zero(writer, pointer, ty, Some(team)),
        }
    }
    writer.push(Statement::ControlBarrier(Barrier::WORK_GROUP));
}

/// With no team, this invocation does all of it.
fn zero(writer: &mut Writer<'_>, pointer: Value, ty: Handle<Type>, team: Option<Team>) {
    match (writer.types[ty].inner.clone(), team) {
        (TypeInner::Struct { members, .. }, _) => {
            for (index, member) in (0..).zip(members) {
                let pointer = writer.member(pointer, index);
                zero(writer, pointer, member.ty, team);
            }
        }
        (TypeInner::Array { base, size: ArraySize::Constant(count), .. }, _) => {
            let team = team.unwrap_or_else(|| Team { lane: writer.word(0), size: 1 });
            zero_elements(writer, pointer, base, count.get(), team);
        }
        (_, Some(team)) => {
            let first = writer.word(0);
            let is_first = writer.binary(team.lane, Equal, first);
            writer.when(is_first, |writer| zero(writer, pointer, ty, None));
        }
        (inner, None) => {
            let stored = match inner {
                TypeInner::Atomic(scalar) => add_type(writer.types, TypeInner::Scalar(scalar)),
                _ => ty,
            };
            let value = writer.add(Expression::ZeroValue(stored));
            writer.store(pointer, value);
        }
    }
}

fn zero_elements(writer: &mut Writer<'_>, array: Value, element: Handle<Type>, count: u32, team: Team) {
    let word = add_type(writer.types, WORD);
    let (counter, end, step) = (writer.local(word), writer.word(count), writer.word(team.size));
    writer.store(counter, team.lane);
    let body = writer.nested(|writer| {
        let index = writer.load(counter);
        let is_done = writer.binary(index, GreaterEqual, end);
        writer.when(is_done, |writer| writer.push(Statement::Break));
        let pointer = writer.add(Expression::Access { base: array, index });
        zero(writer, pointer, element, None);
        let next = writer.binary(index, Add, step);
        writer.store(counter, next);
    });
    writer.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
}
