//! Lets a function take a pointer into any address space, and to any part of a variable.
//!
//! Back ends can pass only a whole local variable. So each call gets a copy of its callee that names the global
//! variable itself, or takes the whole local one, and takes the indices on the way as values. A variable that
//! several arguments point into is passed once, so that they alias as they would in C.

use std::ops::Range;

use foldhash::HashMap;
use naga::front::Typifier;
use naga::proc::any_statement;
use naga::{
    AddressSpace, Arena, Expression, Function, FunctionArgument, GlobalVariable, Handle, ImageClass, Module, Span,
    Statement, Type, TypeInner,
};

use super::rebuild::{Start, rebuild};
use super::types_in;
use crate::shader::analysis::complexity::{MAX_CALL_DEPTH, MAX_INLINED_OPERATIONS};
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::ir::{try_each_block, user_range};
use crate::shader::messages;
use crate::shader::rewrite::writer::Value;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Root {
    Global(Handle<GlobalVariable>),
    Parameter(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Constant(u32),
    /// By the value of this parameter.
    Parameter(u32),
}

/// How a copy comes by one of the function's declared arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Path {
    root: Root,
    /// Each has its place in the caller, which is where checked mode reports a stray index.
    steps: Vec<(Step, Option<Range<usize>>)>,
}

/// What tells the copies of a function apart.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Signature {
    parameters: Vec<(Option<String>, Handle<Type>)>,
    paths: Vec<Path>,
}

impl Signature {
    fn as_declared(function: &Function) -> Self {
        let positions = 0..function.arguments.len() as u32;
        Self {
            parameters: function.arguments.iter().map(|argument| (argument.name.clone(), argument.ty)).collect(),
            paths: positions.map(|position| Path { root: Root::Parameter(position), steps: Vec::new() }).collect(),
        }
    }
}

/// naga stores to a texture only through the variable itself, so a storage texture counts too.
fn is_reference(module: &Module, argument: &FunctionArgument) -> bool {
    let ty = &module.types[argument.ty].inner;
    ty.pointer_space().is_some() || matches!(ty, TypeInner::Image { class: ImageClass::Storage { .. }, .. })
}

fn takes_references(module: &Module, function: &Function) -> bool {
    function.arguments.iter().any(|argument| is_reference(module, argument))
}

pub(super) fn specialise(module: &mut Module) -> Result<(), Diagnostic> {
    if !module.functions.iter().any(|(_, function)| takes_references(module, function)) {
        return Ok(());
    }
    let originals = Vec::from_iter(module.functions.iter().map(|(handle, _)| handle));
    let mut pass = Pass { module, functions: Arena::new(), copies: HashMap::default(), operations: 0, depth: 0 };
    for original in originals {
        let (module, function) = (&*pass.module, &pass.module.functions[original]);
        let is_local = |argument: &FunctionArgument| {
            module.types[argument.ty].inner.pointer_space() == Some(AddressSpace::Function)
        };
        // The others exist only as the copies that their calls need.
        if function.arguments.iter().all(|argument| is_local(argument) || !is_reference(module, argument)) {
            pass.copy(original, Signature::as_declared(function))?;
        }
    }
    for entry in 0..pass.module.entry_points.len() {
        let mut function = std::mem::take(&mut pass.module.entry_points[entry].function);
        pass.redirect_calls(&mut function)?;
        pass.module.entry_points[entry].function = function;
    }
    module.functions = pass.functions;
    Ok(())
}

struct Pass<'a> {
    /// Keeps the original functions until the end.
    module: &'a mut Module,
    functions: Arena<Function>,
    copies: HashMap<(Handle<Function>, Signature), Handle<Function>>,
    /// The size of the copies that differ from their originals.
    operations: u64,
    /// How many copies are being made, each for a call in the one before.
    depth: u64,
}

impl Pass<'_> {
    fn copy(&mut self, original: Handle<Function>, signature: Signature) -> Result<Handle<Function>, Diagnostic> {
        let key = (original, signature);
        if let Some(&known) = self.copies.get(&key) {
            return Ok(known);
        }
        let (mut function, span) = (self.module.functions[original].clone(), self.module.functions.get_span(original));
        if key.1 != Signature::as_declared(&function) {
            take_paths(&mut function, &key.1);
            self.operations += (function.expressions.len() + function.local_variables.len()) as u64;
            any_statement(&function.body, &mut |_| {
                self.operations += 1;
                false
            });
        }
        let name = function.name.as_deref().unwrap_or_default();
        if self.operations > MAX_INLINED_OPERATIONS {
            let message = format!(
                "`{name}` is copied for each call that gives it a pointer, and such copies pass the limit of \
                 {MAX_INLINED_OPERATIONS} operations; call it from a loop, or pass an index in place of the pointer"
            );
            return Err(Diagnostic::at(user_range(span), message));
        }
        if self.depth > MAX_CALL_DEPTH {
            let message = format!("the calls that lead to `{name}` nest deeper than the limit of {MAX_CALL_DEPTH}");
            return Err(Diagnostic::at(user_range(span), message));
        }
        self.depth += 1;
        self.redirect_calls(&mut function)?;
        self.depth -= 1;
        Ok(*self.copies.entry(key).or_insert(self.functions.append(function, span)))
    }

    fn redirect_calls(&mut self, caller: &mut Function) -> Result<(), Diagnostic> {
        let passes_references = any_statement(&caller.body, &mut |statement| {
            matches!(*statement, Statement::Call { function, .. }
                if takes_references(self.module, &self.module.functions[function]))
        });
        let types = if passes_references { types_in(self.module, caller)? } else { Typifier::new() };
        let mut body = std::mem::take(&mut caller.body);
        try_each_block(&mut body, &mut |block| {
            for (statement, span) in block.span_iter_mut() {
                let Statement::Call { function, arguments, result } = statement else { continue };
                let callee = &self.module.functions[*function];
                if arguments.len() != callee.arguments.len() {
                    let message = messages::argument_count(callee, arguments.len());
                    return Err(Diagnostic::at(span.and_then(|span| user_range(*span)), message));
                }
                let signature = if takes_references(self.module, callee) {
                    trace(self.module, caller, &types, *function, arguments)?
                } else {
                    Signature::as_declared(callee)
                };
                *function = self.copy(*function, signature)?;
                if let Some(result) = *result {
                    caller.expressions[result] = Expression::CallResult(*function);
                }
            }
            Ok(())
        })?;
        caller.body = body;
        Ok(())
    }
}

/// Follows each pointer back to its variable, and replaces the arguments with those that the copy takes.
/// The parser has checked their types.
fn trace(
    module: &mut Module,
    caller: &Function,
    types: &Typifier,
    callee: Handle<Function>,
    arguments: &mut Vec<Value>,
) -> Result<Signature, Diagnostic> {
    let expressions = &caller.expressions;
    let (mut signature, given) = (Signature::default(), std::mem::take(arguments));
    for (declared, value) in module.functions[callee].arguments.clone().into_iter().zip(given) {
        let is_reference = is_reference(module, &declared);
        let (mut root, mut accesses) = (value, Vec::new());
        while is_reference
            && let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } = expressions[root]
        {
            accesses.push(std::mem::replace(&mut root, base));
        }
        let earlier = arguments.iter().position(|&earlier| expressions[earlier] == expressions[root]);
        let mut pass = |value: Value, name: Option<String>, ty: Option<Handle<Type>>| {
            arguments.push(value);
            signature.parameters.push((name, ty.unwrap_or_else(|| types.register_type(value, &mut module.types))));
            arguments.len() as u32 - 1
        };
        let root = match (&expressions[root], earlier) {
            _ if !is_reference => Root::Parameter(pass(value, declared.name, Some(declared.ty))),
            (&Expression::GlobalVariable(variable), _) => Root::Global(variable),
            (Expression::LocalVariable(_) | Expression::FunctionArgument(_), Some(position)) => {
                Root::Parameter(position as u32)
            }
            (Expression::LocalVariable(_) | Expression::FunctionArgument(_), None) if accesses.is_empty() => {
                Root::Parameter(pass(root, declared.name, Some(declared.ty)))
            }
            (&Expression::LocalVariable(local), None) => {
                Root::Parameter(pass(root, caller.local_variables[local].name.clone(), None))
            }
            (&Expression::FunctionArgument(position), None) => {
                Root::Parameter(pass(root, caller.arguments[position as usize].name.clone(), None))
            }
            _ => {
                let message = "a pointer can be made only by `&` on a variable, or on a part of one";
                return Err(Diagnostic::at(user_range(expressions.get_span(root)), message.into()));
            }
        };
        let steps = accesses.into_iter().rev().map(|access| {
            let step = match expressions[access] {
                Expression::Access { index, .. } => Step::Parameter(pass(index, None, None)),
                Expression::AccessIndex { index, .. } => Step::Constant(index),
                _ => unreachable!("only accesses were followed"),
            };
            (step, expressions.get_span(access).to_range())
        });
        let steps = steps.collect();
        signature.paths.push(Path { root, steps });
    }
    Ok(signature)
}

/// Gives a function the signature's parameters. It starts by building its old arguments from them.
fn take_paths(function: &mut Function, signature: &Signature) {
    let argument =
        |(name, ty): &(Option<String>, Handle<Type>)| FunctionArgument { name: name.clone(), ty: *ty, binding: None };
    function.arguments = signature.parameters.iter().map(argument).collect();
    let expressions = &function.expressions;
    function.named_expressions.retain(|&value, _| !matches!(expressions[value], Expression::FunctionArgument(_)));
    let mut start = Start::default();
    let positions = 0..function.arguments.len() as u32;
    let parameters = Vec::from_iter(positions.map(|at| start.add(Expression::FunctionArgument(at), Span::UNDEFINED)));
    rebuild(function, start, |start, expression, span| {
        let Expression::FunctionArgument(position) = expression else {
            return start.expressions.append(expression, span);
        };
        let Path { root, steps } = &signature.paths[position as usize];
        let root = match *root {
            Root::Global(variable) => start.add(Expression::GlobalVariable(variable), span),
            Root::Parameter(position) => parameters[position as usize],
        };
        steps.iter().fold(root, |base, (step, place)| {
            let access = match *step {
                Step::Constant(index) => Expression::AccessIndex { base, index },
                Step::Parameter(position) => Expression::Access { base, index: parameters[position as usize] },
            };
            start.add(access, place.clone().map_or(span, Span::from))
        })
    });
    let named = parameters.into_iter().zip(&function.arguments);
    function.named_expressions.extend(named.filter_map(|(value, argument)| Some((value, argument.name.clone()?))));
}
