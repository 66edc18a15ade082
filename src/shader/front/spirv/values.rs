//! Turns what SPIR-V passes through memory into values, as WGSL has them, so that the analyses can follow an id from
//! the entry point to an index.

use foldhash::{HashMap, HashSet};
use naga::{
    AddressSpace, BinaryOperator, Block, Expression, Function, FunctionArgument, Handle, Literal, Module, Range, Span,
    Statement, TypeInner,
};

use super::edit::{each_operand, each_statement_operand, substitute};
use crate::shader::ir::{each_block, functions_mut};
use crate::shader::rewrite::writer::Value;

pub(super) fn restore(module: &mut Module) {
    inline_literals(module);
    pass_built_ins(module);
    pass_by_value(module);
    let types = module.types.clone();
    for function in functions_mut(module) {
        each_block(&mut function.body, &mut |block| block.iter_mut().for_each(end_cases));
        function.expressions.iter_mut().for_each(|(_, expression)| make_bitwise(expression));
        load_whole_vectors(function, |ty| matches!(types[ty].inner, TypeInner::Vector { .. }));
    }
}

fn inline_literals(module: &mut Module) {
    let literals =
        Vec::from_iter(module.constants.iter().map(|(_, constant)| match module.global_expressions[constant.init] {
            Expression::Literal(literal) => Some(literal),
            _ => None,
        }));
    for function in functions_mut(module) {
        let mut indices = HashMap::default();
        for (handle, expression) in function.expressions.iter_mut() {
            match *expression {
                Expression::Constant(constant) => {
                    let Some(literal) = literals[constant.index()] else { continue };
                    *expression = Expression::Literal(literal);
                    match literal {
                        Literal::U32(index) => drop(indices.insert(handle, index)),
                        Literal::I32(index @ 0..) => drop(indices.insert(handle, index.cast_unsigned())),
                        _ => {}
                    }
                }
                Expression::Access { base, index } => {
                    if let Some(&index) = indices.get(&index) {
                        *expression = Expression::AccessIndex { base, index };
                    }
                }
                _ => {}
            }
        }
    }
}

/// naga takes vectors for `&` and `|`, and not for `&&` and `||`.
fn make_bitwise(expression: &mut Expression) {
    match expression {
        Expression::Binary { op: op @ BinaryOperator::LogicalAnd, .. } => *op = BinaryOperator::And,
        Expression::Binary { op: op @ BinaryOperator::LogicalOr, .. } => *op = BinaryOperator::InclusiveOr,
        _ => {}
    }
}

/// No case runs on into the next, but naga takes one for that unless its last statement is a jump.
fn end_cases(statement: &mut Statement) {
    if let Statement::Switch { cases, .. } = statement {
        cases.iter_mut().for_each(|case| case.fall_through &= case.body.is_empty());
    }
}

/// naga's entry point stores the built-ins in private variables. This hands them to each function instead.
fn pass_built_ins(module: &mut Module) {
    let entry = &mut module.entry_points[0].function;
    let (mut variables, mut values) = (Vec::new(), Vec::new());
    for statement in entry.body.iter_mut() {
        match *statement {
            Statement::Store { pointer, value } => {
                let Expression::GlobalVariable(variable) = entry.expressions[pointer] else { continue };
                variables.push(variable);
                values.push(value);
                *statement = Statement::Block(Block::new());
            }
            Statement::Call { ref mut arguments, .. } => arguments.clone_from(&values),
            _ => {}
        }
    }
    for (_, function) in module.functions.iter_mut() {
        let pointers = HashMap::from_iter(function.expressions.iter().filter_map(|(handle, each)| match *each {
            Expression::GlobalVariable(variable) => Some((variable, handle)),
            _ => None,
        }));
        // naga gives each function an expression for each variable.
        let own = Vec::from_iter(variables.iter().map(|variable| pointers[variable]));
        for (&variable, &pointer) in variables.iter().zip(&own) {
            function.expressions[pointer] = Expression::FunctionArgument(function.arguments.len() as u32);
            let ty = module.global_variables[variable].ty;
            function.arguments.push(FunctionArgument { name: None, ty, binding: None });
        }
        skip_loads(function, &HashSet::from_iter(own.iter().copied()));
        each_block(&mut function.body, &mut |block| {
            for statement in block.iter_mut() {
                if let Statement::Call { arguments, .. } = statement {
                    arguments.extend(&own);
                }
            }
        });
    }
}

/// For each expression, the one that its chain of accesses starts from.
fn roots(function: &Function) -> Vec<Value> {
    let mut roots: Vec<Value> = Vec::with_capacity(function.expressions.len());
    for (handle, expression) in function.expressions.iter() {
        roots.push(match *expression {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => roots[base.index()],
            _ => handle,
        });
    }
    roots
}

/// Removes the loads through pointers that have become values.
fn skip_loads(function: &mut Function, values: &HashSet<Value>) {
    let roots = roots(function);
    let loads = function.expressions.iter().filter_map(|(handle, expression)| match *expression {
        Expression::Load { pointer } if values.contains(&roots[pointer.index()]) => Some((handle, pointer)),
        _ => None,
    });
    let loads = loads.collect();
    substitute(function, &loads);
}

/// glslang passes each argument by pointer. This passes the scalars and vectors that are only read by value, which
/// is the same because SPIR-V lets no two arguments alias.
fn pass_by_value(module: &mut Module) {
    let types = module.types.clone();
    let mut changed: Vec<HashSet<usize>> = Vec::new();
    for function in functions_mut(module) {
        load_arguments(function, &changed);
        let roots = roots(function);
        let mut written = HashSet::default();
        each_statement_operand(&mut function.body, |operand| written.extend([roots[operand.index()]]));
        let (mut positions, mut values) = (HashSet::default(), HashSet::default());
        for (handle, expression) in function.expressions.iter().filter(|(handle, _)| !written.contains(handle)) {
            if let Expression::FunctionArgument(position) = *expression
                && let argument = &mut function.arguments[position as usize]
                && let TypeInner::Pointer { base, space: AddressSpace::Function } = types[argument.ty].inner
                && matches!(types[base].inner, TypeInner::Scalar(_) | TypeInner::Vector { .. })
            {
                argument.ty = base;
                positions.insert(position as usize);
                values.insert(handle);
            }
        }
        skip_loads(function, &values);
        changed.push(positions);
    }
}

/// Loads the arguments that callees now take by value. `changed` has their positions for each function.
fn load_arguments(function: &mut Function, changed: &[HashSet<usize>]) {
    let expressions = &mut function.expressions;
    each_block(&mut function.body, &mut |block| {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            if let Statement::Call { function, arguments, .. } = &mut statement {
                for (position, argument) in arguments.iter_mut().enumerate() {
                    if changed[function.index()].contains(&position) {
                        *argument = expressions.append(Expression::Load { pointer: *argument }, span);
                        block.push(Statement::Emit(Range::new_from_bounds(*argument, *argument)), span);
                    }
                }
            }
            // The barrier analysis takes a return with no span for one that the source does not have.
            let is_bare_return = matches!(statement, Statement::Return { .. }) && !span.is_defined();
            block.push(statement, if is_bare_return { Span::new(0, 1) } else { span });
        }
    });
}

/// Reads `v.x` from the value of a local vector, as a pointer into it might be used to write it.
fn load_whole_vectors(function: &mut Function, is_vector: impl Fn(Handle<naga::Type>) -> bool) {
    let mut uses = vec![0_usize; function.expressions.len()];
    each_operand(function, |operand| uses[operand.index()] += 1);
    let Function { body, expressions, local_variables, .. } = function;
    each_block(body, &mut |block| {
        for statement in block.iter() {
            let Statement::Emit(range) = statement else { continue };
            for (first, second) in range.clone().zip(range.clone().skip(1)) {
                if let Expression::AccessIndex { base, index } = expressions[first]
                    && let Expression::LocalVariable(local) = expressions[base]
                    && is_vector(local_variables[local].ty)
                    && expressions[second] == (Expression::Load { pointer: first })
                    && uses[first.index()] == 1
                {
                    expressions[first] = Expression::Load { pointer: base };
                    expressions[second] = Expression::AccessIndex { base: first, index };
                }
            }
        }
    });
}
