//! `override`s of 64 bits. naga neither validates nor sets the integers, and can compute little
//! with a constant of that width.

use naga::back::PipelineConstants;
use naga::proc::{ConstantEvaluator, ExpressionKindTracker, Layouter};
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    BinaryOperator, Constant, Expression, Function, Literal, Module, Override, Scalar, Span, Type, TypeInner,
    UniqueArena,
};

use super::rebuild::{Start, rebuild};
use crate::shader::rewrite::operands;
use crate::shader::rewrite::writer::{Value, WORD, add_type};

fn is_wide_integer(module: &Module, declared: &Override) -> bool {
    matches!(module.types[declared.ty].inner, TypeInner::Scalar(Scalar::I64 | Scalar::U64))
}

pub(super) fn has_integers(module: &Module) -> bool {
    module.overrides.iter().any(|(_, declared)| is_wide_integer(module, declared))
}

fn key(declared: &Override) -> String {
    declared.id.map(|id| id.to_string()).or_else(|| declared.name.clone()).unwrap_or_default()
}

/// Puts literals in place of what naga cannot work out, and takes the integers out of `values`. What has no value
/// stays, for naga to report if it is used.
pub(crate) fn substitute(module: &mut Module, values: &mut PipelineConstants) {
    if module.overrides.is_empty() {
        return;
    }
    let value_of = |module: &Module, declared: &Override, known: &[Option<Literal>]| match values.get(&key(declared)) {
        Some(&value) => convert(value, module.types[declared.ty].inner.scalar()?),
        None => *known.get(declared.init?.index())?,
    };
    let (mut known, mut is_changed) = (Vec::<Option<Literal>>::new(), has_integers(module));
    for handle in Vec::from_iter(module.global_expressions.iter().map(|(handle, _)| handle)) {
        let expression = &module.global_expressions[handle];
        let own = operate(expression, &known).or_else(|| operate_on_doubles(expression, &known));
        known.push(own.or_else(|| match *expression {
            Expression::Literal(literal) => Some(literal),
            Expression::ZeroValue(ty) if let TypeInner::Scalar(scalar) = module.types[ty].inner => {
                Literal::zero(scalar)
            }
            Expression::Constant(constant) => known[module.constants[constant].init.index()],
            Expression::Override(declared) => value_of(module, &module.overrides[declared], &known),
            Expression::Unary { .. }
            | Expression::Binary { .. }
            | Expression::Select { .. }
            | Expression::Math { .. }
            | Expression::As { .. } => evaluate(expression.clone(), |operand| known[operand.index()]),
            _ => None,
        }));
        if let Some(literal) = own {
            (module.global_expressions[handle], is_changed) = (Expression::Literal(literal), true);
        }
    }
    if !is_changed {
        return;
    }
    let wide = module.overrides.iter().map(|(_, declared)| is_wide_integer(module, declared).then_some(declared));
    let wide = Vec::from_iter(wide);
    let literals = Vec::from_iter(wide.iter().map(|&declared| value_of(module, declared?, &known)));
    wide.into_iter().flatten().for_each(|declared| _ = values.remove(&key(declared)));
    let functions = module.functions.iter_mut().map(|(_, function)| function);
    let functions = functions.chain(module.entry_points.iter_mut().map(|entry| &mut entry.function));
    for arena in functions.map(|function| &mut function.expressions).chain([&mut module.global_expressions]) {
        for (_, expression) in arena.iter_mut() {
            if let Expression::Override(declared) = *expression
                && let Some(literal) = literals[declared.index()]
            {
                *expression = Expression::Literal(literal);
            }
        }
    }
    keep_an_override(module);
}

/// Puts a `bitcast` that changes nothing round each 64-bit value that comes of an override. naga then leaves what
/// is computed from it to the device.
pub(crate) fn leave_to_the_device(module: &mut Module, info: &ModuleInfo) {
    if module.overrides.is_empty() {
        return;
    }
    let functions = module.functions.iter_mut().map(|(handle, function)| (function, &info[handle]));
    let entries =
        module.entry_points.iter_mut().enumerate().map(|(at, entry)| (&mut entry.function, info.get_entry_point(at)));
    functions.chain(entries).for_each(|(function, info)| hide_in(function, info, &mut module.types));
}

fn hide_in(function: &mut Function, info: &FunctionInfo, types: &mut UniqueArena<Type>) {
    let kinds = ExpressionKindTracker::from_arena(&function.expressions);
    let wide = Vec::from_iter(function.expressions.iter().map(|(value, expression)| {
        let ty = info[value].ty.inner_with(types);
        let is_source = matches!(expression, Expression::Override(_) | Expression::As { .. });
        let is_wide = ty.vector_size_and_scalar().is_some_and(|(_, scalar)| scalar.width == 8);
        (is_source && is_wide && kinds.is_const_or_override(value)).then(|| ty.clone())
    }));
    if wide.iter().any(Option::is_some) {
        let mut wide = wide.into_iter();
        rebuild(function, Start::default(), |start, expression, span| {
            let (is_leaf, expr) = (expression.needs_pre_emit(), start.expressions.append(expression, span));
            let Some(ty) = wide.next().flatten() else { return expr };
            let hidden = Expression::Bitcast { expr, ty: add_type(types, ty) };
            if is_leaf { start.add(hidden, span) } else { start.expressions.append(hidden, span) }
        });
    }
}

/// What naga makes of an expression whose operands are known scalars.
fn evaluate(mut expression: Expression, known: impl Fn(Value) -> Option<Literal>) -> Option<Literal> {
    let mut module = Module::default();
    for operand in operands::of_expression(&mut expression) {
        *operand = module.global_expressions.append(Expression::Literal(known(*operand)?), Span::UNDEFINED);
    }
    let (mut kinds, mut layouter) =
        (ExpressionKindTracker::from_arena(&module.global_expressions), Layouter::default());
    let mut evaluator = ConstantEvaluator::for_wgsl_module(&mut module, &mut kinds, &mut layouter, false);
    let result = evaluator.try_eval_and_append(expression, Span::UNDEFINED).ok()?;
    match module.global_expressions[result] {
        Expression::Literal(literal) => Some(literal),
        _ => None,
    }
}

/// A value that is known to fit its type.
fn convert(value: f64, target: Scalar) -> Option<Literal> {
    let expr = naga::Arena::new().append(Expression::Literal(Literal::AbstractFloat(value)), Span::UNDEFINED);
    evaluate(Expression::As { expr, target }, |_| Some(Literal::AbstractFloat(value)))
}

/// naga computes with plain float literals, which are doubles too.
fn operate_on_doubles(expression: &Expression, known: &[Option<Literal>]) -> Option<Literal> {
    let is_computed = matches!(expression, Expression::Binary { .. } | Expression::Math { .. } | Expression::As { .. });
    let plain = |operand: Value| match known[operand.index()]? {
        Literal::F64(value) => Some(Literal::AbstractFloat(value)),
        _ => None,
    };
    match evaluate(is_computed.then(|| expression.clone())?, plain)? {
        Literal::AbstractFloat(value) => Some(Literal::F64(value)),
        other => Some(other),
    }
}

/// The result of an operator or a conversion on 64-bit integers, unless that would be an error in a constant.
fn operate(expression: &Expression, known: &[Option<Literal>]) -> Option<Literal> {
    use BinaryOperator as B;
    let number = |value: Value| match known[value.index()]? {
        Literal::I64(value) => Some((i128::from(value), Scalar::I64)),
        Literal::U64(value) => Some((i128::from(value), Scalar::U64)),
        _ => None,
    };
    let (op, (a, scalar), right) = match *expression {
        Expression::Binary { op, left, right } => (op, number(left)?, right),
        Expression::As { expr, target } => return truncate(number(expr)?.0, target),
        _ => return None,
    };
    let b = match (op, known[right.index()]?) {
        (B::ShiftLeft | B::ShiftRight, Literal::U32(amount)) => amount.into(),
        _ => number(right).filter(|&(_, other)| other == scalar)?.0,
    };
    let result = match op {
        B::Add => a + b,
        B::Subtract => a - b,
        B::Multiply => a.wrapping_mul(b),
        B::Divide => a.checked_div(b)?,
        B::Modulo => a.checked_rem(b)?,
        B::And => a & b,
        B::ExclusiveOr => a ^ b,
        B::InclusiveOr => a | b,
        B::ShiftLeft | B::ShiftRight if !(0..64).contains(&b) => return None,
        B::ShiftLeft => a << b,
        B::ShiftRight => a >> b,
        B::Equal => return Some(Literal::Bool(a == b)),
        B::NotEqual => return Some(Literal::Bool(a != b)),
        B::Less => return Some(Literal::Bool(a < b)),
        B::LessEqual => return Some(Literal::Bool(a <= b)),
        B::Greater => return Some(Literal::Bool(a > b)),
        B::GreaterEqual => return Some(Literal::Bool(a >= b)),
        B::LogicalAnd | B::LogicalOr => return None,
    };
    truncate(result, scalar)
}

fn truncate(value: i128, target: Scalar) -> Option<Literal> {
    Some(match target {
        Scalar::I16 => Literal::I16(value as i16),
        Scalar::U16 => Literal::U16(value as u16),
        Scalar::I32 => Literal::I32(value as i32),
        Scalar::U32 => Literal::U32(value as u32),
        Scalar::I64 => Literal::I64(value as i64),
        Scalar::U64 => Literal::U64(value as u64),
        Scalar::F32 => Literal::F32(value as f32),
        Scalar::F64 => Literal::F64(value as f64),
        Scalar::BOOL => Literal::Bool(value != 0),
        _ => return None,
    })
}

/// naga works out the expressions of overrides only if some override is in use, as one is by a named constant.
fn keep_an_override(module: &mut Module) {
    let (name, ty) = (Some("kept override".to_owned()), add_type(&mut module.types, WORD));
    let init = Some(module.global_expressions.append(Expression::Literal(Literal::U32(0)), Span::UNDEFINED));
    let kept = module.overrides.append(Override { name: name.clone(), id: None, ty, init }, Span::UNDEFINED);
    let init = module.global_expressions.append(Expression::Override(kept), Span::UNDEFINED);
    module.constants.append(Constant { name, ty, init }, Span::UNDEFINED);
}
