//! Turns the initialisers of local variables that naga could not work out into stores.
//!
//! naga takes any expression of `override`s for a constant, though it cannot evaluate some, such as
//! a `bitcast`. Its back ends panic on what is left.

use std::collections::HashMap;

use naga::{Expression, Function, Module, Type, UniqueArena};

use crate::shader::rewrite::operands;
use crate::shader::rewrite::writer::{Value, Writer};

pub(crate) fn store_unevaluated(module: &mut Module) {
    let functions = module.functions.iter_mut().map(|(_, function)| function);
    for function in functions.chain(module.entry_points.iter_mut().map(|entry| &mut entry.function)) {
        store_in(&mut module.types, function);
    }
}

fn store_in(types: &mut UniqueArena<Type>, function: &mut Function) {
    let mut is_constant: Vec<bool> = Vec::with_capacity(function.expressions.len());
    for (_, expression) in function.expressions.iter() {
        is_constant.push(match expression {
            Expression::Compose { components, .. } => components.iter().all(|part| is_constant[part.index()]),
            Expression::Splat { value, .. } => is_constant[value.index()],
            _ => matches!(expression, Expression::Literal(_) | Expression::Constant(_) | Expression::ZeroValue(_)),
        });
    }
    let locals = function.local_variables.iter_mut();
    let unevaluated =
        locals.filter_map(|(local, variable)| Some((local, variable.init.take_if(|init| !is_constant[init.index()])?)));
    let (unevaluated, mut copies) = (Vec::from_iter(unevaluated), HashMap::new());
    let mut writer = Writer::new(types, function);
    for (local, init) in unevaluated {
        let (pointer, value) = (writer.add(Expression::LocalVariable(local)), copy(&mut writer, init, &mut copies));
        writer.store(pointer, value);
    }
    writer.block.append(&mut writer.function.body);
    writer.finish();
}

/// The original is emitted where it is written, which is too late for the top of the function.
fn copy(writer: &mut Writer<'_>, original: Value, copies: &mut HashMap<Value, Value>) -> Value {
    if let Some(&known) = copies.get(&original) {
        return known;
    }
    let mut expression = writer.function.expressions[original].clone();
    operands::of_expression(&mut expression).into_iter().for_each(|operand| *operand = copy(writer, *operand, copies));
    *copies.entry(original).or_insert(writer.add(expression))
}
