//! Turns what stood in for built-in functions during parsing into calls of the library, which naga can validate.

use foldhash::HashMap;
use naga::front::Typifier;
use naga::proc::ResolveContext;
use naga::{
    BinaryOperator, Block, Expression, Function, FunctionArgument, FunctionResult, Handle, Literal, MathFunction,
    Module, Range, Scalar, Span, Statement, Type, UniqueArena, VectorSize,
};

use super::{HIDDEN, Linker, each_block, redirect_calls};
use crate::shader::ir::user_range;
use crate::shader::rewrite::writer::{Value, Writer};

/// A function with its name in WGSL.
pub(super) type BuiltIn = (&'static str, MathFunction);

/// A call that was parsed as one of another function.
struct StandIn {
    value: Value,
    built_in: BuiltIn,
    shape: Option<(Option<VectorSize>, Scalar)>,
}

/// `places` gives the function that is meant by the call at a byte offset, and `wrappers` the one that is meant by a
/// function with no body.
pub(super) fn link(module: &mut Module, places: &HashMap<usize, BuiltIn>, wrappers: &HashMap<String, BuiltIn>) {
    let entry_points = module.entry_points.iter().map(|entry| &entry.function);
    let functions = module.functions.iter().map(|(_, function)| function).chain(entry_points);
    let mut stand_ins = Vec::from_iter(functions.map(|function| stand_ins(module, function, places))).into_iter();
    let mut next = || stand_ins.next().expect("each function has a list");
    let mut library = Library { types: &mut module.types, linker: Linker::default(), vectors: HashMap::default() };
    let mut moved = Vec::new();
    for (_, mut function, span) in module.functions.drain() {
        redirect_calls(&mut function, &mut |callee| moved[callee.index()]);
        library.restore(&mut function, next());
        moved.push(match function.name.as_ref().and_then(|name| wrappers.get(name)) {
            Some(&built_in) => {
                let shape = library.types[function.arguments[0].ty].inner.vector_size_and_scalar();
                library.function(built_in, shape.and_then(|(size, _)| size))
            }
            None => library.linker.functions.append(function, span),
        });
    }
    for entry in &mut module.entry_points {
        redirect_calls(&mut entry.function, &mut |callee| moved[callee.index()]);
        library.restore(&mut entry.function, next());
    }
    module.functions = library.linker.functions;
}

fn stand_ins(module: &Module, function: &Function, places: &HashMap<usize, BuiltIn>) -> Vec<StandIn> {
    let context = ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
    let mut typifier = Typifier::new();
    let calls = function.expressions.iter().filter(|(_, expression)| matches!(expression, Expression::Math { .. }));
    let calls = calls.filter_map(|(value, _)| {
        let built_in = *places.get(&user_range(function.expressions.get_span(value))?.start)?;
        // What has no type is left for the validator to refuse.
        let is_typed = typifier.grow(value, &function.expressions, &context).is_ok();
        let shape = is_typed.then(|| typifier.get(value, &module.types).vector_size_and_scalar()).flatten();
        Some(StandIn { value, built_in, shape })
    });
    calls.collect()
}

struct Library<'a> {
    types: &'a mut UniqueArena<Type>,
    linker: Linker,
    vectors: HashMap<(&'static str, VectorSize), Handle<Function>>,
}

impl Library<'_> {
    /// Makes each stand-in the built-in function that was meant or, for an `f64`, a call.
    fn restore(&mut self, function: &mut Function, stand_ins: Vec<StandIn>) {
        let mut calls = HashMap::default();
        for StandIn { value, built_in, shape } in stand_ins {
            let Expression::Math { arg, arg1, .. } = function.expressions[value] else { continue };
            let is_two = |exponent: Value| function.expressions[exponent] == Expression::Literal(Literal::F64(2.0));
            function.expressions[value] = match shape {
                Some(_) if built_in.1 == MathFunction::Pow && arg1.is_some_and(is_two) => {
                    Expression::Binary { op: BinaryOperator::Multiply, left: arg, right: arg }
                }
                Some((size, Scalar::F64)) => {
                    let (function, arguments) = (self.function(built_in, size), [Some(arg), arg1]);
                    let arguments = arguments.into_iter().flatten().collect();
                    calls.insert(value, Statement::Call { function, arguments, result: Some(value) });
                    Expression::CallResult(function)
                }
                _ => Expression::Math { fun: built_in.1, arg, arg1, arg2: None, arg3: None },
            };
        }
        if calls.is_empty() {
            return;
        }
        each_block(&mut function.body, &mut |block| {
            for (statement, span) in std::mem::replace(block, Block::new()).span_into_iter() {
                let Statement::Emit(range) = statement else {
                    block.push(statement, span);
                    continue;
                };
                for value in range {
                    let emit = || Statement::Emit(Range::new_from_bounds(value, value));
                    block.push(calls.remove(&value).unwrap_or_else(emit), span);
                }
            }
        });
    }

    /// The library's function or, for a vector, one that applies it to each component.
    fn function(&mut self, (name, built_in): BuiltIn, size: Option<VectorSize>) -> Handle<Function> {
        let scalar = self.linker.link(self.types, &format!("{name}_f64"));
        let Some(size) = size else { return scalar };
        *self.vectors.entry((name, size)).or_insert_with(|| {
            let mut function = Function { name: Some(format!("{HIDDEN}{name}_vector")), ..Function::default() };
            let mut writer = Writer::new(self.types, &mut function);
            let (ty, count) = (writer.numeric_type(Some(size), Scalar::F64), built_in.argument_count());
            writer.function.arguments = vec![FunctionArgument { name: None, ty, binding: None }; count];
            writer.function.result = Some(FunctionResult { ty, binding: None });
            let vectors = Vec::from_iter((0..count as u32).map(|n| writer.add(Expression::FunctionArgument(n))));
            let components = Vec::from_iter((0..size as u32).map(|position| {
                let arguments = vectors.iter().map(|&vector| writer.member(vector, position)).collect();
                writer.call(scalar, arguments)
            }));
            let value = Some(writer.add(Expression::Compose { ty, components }));
            writer.push(Statement::Return { value });
            writer.finish();
            self.linker.functions.append(function, Span::UNDEFINED)
        })
    }
}
