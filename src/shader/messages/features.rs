//! Names the feature that a kernel needs and a device lacks, and finds the line that needs it.

use naga::valid::Capabilities;
use naga::{Binding, BuiltIn, Expression, Function, Module, Scalar, TypeInner};

use super::Scope;
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::ir::user_range;
use crate::shader::validation::validate;

/// As a device's information names them.
const FEATURES: [(&str, Capabilities); 6] = [
    ("f16", Capabilities::SHADER_FLOAT16),
    ("f64", Capabilities::FLOAT64),
    ("i64", Capabilities::SHADER_INT64),
    ("subgroups", Capabilities::SUBGROUP.union(Capabilities::SUBGROUP_BARRIER)),
    ("float_atomics", Capabilities::SHADER_FLOAT32_ATOMIC),
    ("i64_atomics", Capabilities::SHADER_INT64_ATOMIC_ALL_OPS.union(Capabilities::SHADER_INT64_ATOMIC_MIN_MAX)),
];

/// Explains `problem`, which a module with one entry point has only with the `offered` capabilities.
pub(crate) fn missing(module: &Module, offered: Capabilities, problem: Diagnostic) -> Diagnostic {
    let listed = FEATURES.map(|(name, flags)| (format!("the feature `{name}`"), flags));
    let others = Capabilities::all().iter_names().map(|(name, flag)| match flag {
        Capabilities::SHADER_INT16 => ("16-bit integers".to_owned(), flag),
        _ => (format!("support for {}", name.to_lowercase().replace('_', " ")), flag),
    });
    for (name, flags) in listed.into_iter().chain(others).filter(|(_, flags)| !offered.contains(*flags)) {
        if let Err(found) = validate(module, offered | !flags) {
            let place = first_use(module, flags).or_else(|| found.labels.first().map(|(range, _)| range.clone()));
            return Diagnostic::at(place, format!("this needs {name}, which the device lacks or was opened without"));
        }
    }
    problem
}

/// naga stops at the first type that needs a feature, and most types have no place in the source.
fn first_use(module: &Module, flags: Capabilities) -> Option<std::ops::Range<usize>> {
    // Whether each type needs the feature. A type's parts come before it.
    let mut known: Vec<bool> = Vec::new();
    let needs = |ty: &TypeInner, known: &[bool]| match *ty {
        TypeInner::Array { base, .. } | TypeInner::Pointer { base, .. } => known[base.index()],
        TypeInner::Struct { ref members, .. } => members
            .iter()
            .any(|member| known[member.ty.index()] || flags.intersects(of_binding(member.binding.as_ref()))),
        _ => flags.intersects(of_number(ty)),
    };
    for (_, ty) in module.types.iter() {
        known.push(needs(&ty.inner, &known));
    }
    let variables = module.global_variables.iter().filter(|(_, variable)| known[variable.ty.index()]);
    let mut spans = Vec::from_iter(variables.map(|(handle, _)| module.global_variables.get_span(handle)));
    for function in module.functions.iter().map(|(_, function)| function).chain([&module.entry_points[0].function]) {
        let scope = Scope::new(module, function);
        let uses = function.expressions.iter().filter(|&(value, expression)| {
            flags.intersects(of_expression(function, expression))
                || scope.resolved(value).is_some_and(|ty| needs(ty.inner_with(&module.types), &known))
        });
        spans.extend(uses.map(|(value, _)| function.expressions.get_span(value)));
    }
    spans.into_iter().filter_map(user_range).min_by_key(|range| range.start)
}

fn of_number(ty: &TypeInner) -> Capabilities {
    let is_atomic = matches!(ty, TypeInner::Atomic(_));
    match if let TypeInner::Atomic(scalar) = *ty { Some(scalar) } else { ty.scalar() } {
        Some(Scalar::F32) if is_atomic => Capabilities::SHADER_FLOAT32_ATOMIC,
        Some(Scalar::I64 | Scalar::U64) if is_atomic => {
            Capabilities::SHADER_INT64 | Capabilities::SHADER_INT64_ATOMIC_ALL_OPS
        }
        Some(Scalar::I64 | Scalar::U64) => Capabilities::SHADER_INT64,
        Some(Scalar::I16 | Scalar::U16) => Capabilities::SHADER_INT16,
        Some(Scalar::F16) => Capabilities::SHADER_FLOAT16,
        Some(Scalar::F64) => Capabilities::FLOAT64,
        _ => Capabilities::empty(),
    }
}

fn of_binding(binding: Option<&Binding>) -> Capabilities {
    use BuiltIn::{NumSubgroups, SubgroupId, SubgroupInvocationId, SubgroupSize};
    match binding {
        Some(Binding::BuiltIn(NumSubgroups | SubgroupId | SubgroupInvocationId | SubgroupSize)) => {
            Capabilities::SUBGROUP
        }
        _ => Capabilities::empty(),
    }
}

fn of_expression(function: &Function, expression: &Expression) -> Capabilities {
    match *expression {
        Expression::SubgroupBallotResult | Expression::SubgroupOperationResult { .. } => Capabilities::SUBGROUP,
        Expression::FunctionArgument(position) => of_binding(function.arguments[position as usize].binding.as_ref()),
        _ => Capabilities::empty(),
    }
}
