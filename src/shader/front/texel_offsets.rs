//! Keeps the offset of a texture sample within WGSL's range. naga does not, and drivers may assume it.

use std::ops::RangeInclusive;

use naga::valid::ModuleInfo;
use naga::{Arena, Expression, Handle, Literal, Module, VectorSize};

use super::diagnostic::Diagnostic;
use crate::shader::ir::{functions, user_range};

const ALLOWED: RangeInclusive<i32> = -8..=7;

pub(crate) fn check(module: &Module, info: &ModuleInfo) -> Result<(), Diagnostic> {
    for (function, _) in functions(module, info) {
        for (call, expression) in function.expressions.iter() {
            let Expression::ImageSample { offset: Some(offset), .. } = *expression else { continue };
            let mut numbers = integers(module, &function.expressions, offset).into_iter().flatten();
            if let Some(number) = numbers.find(|number| !ALLOWED.contains(number)) {
                let (least, most) = ALLOWED.into_inner();
                let message = format!(
                    "a texel offset must be from {least} to {most}, and this one has {number}; add it to the coordinate"
                );
                return Err(Diagnostic::at(user_range(function.expressions.get_span(call)), message));
            }
        }
    }
    Ok(())
}

/// The components of a constant scalar or vector of `i32`.
pub(crate) fn integers(
    module: &Module,
    expressions: &Arena<Expression>,
    value: Handle<Expression>,
) -> Option<Vec<i32>> {
    let count = |size: Option<VectorSize>| size.map_or(1, |size| size as usize);
    Some(match expressions[value] {
        Expression::Literal(Literal::I32(number)) => vec![number],
        Expression::ZeroValue(ty) => vec![0; count(module.types[ty].inner.vector_size_and_scalar()?.0)],
        Expression::Constant(constant) => {
            integers(module, &module.global_expressions, module.constants[constant].init)?
        }
        Expression::Splat { size, value } => integers(module, expressions, value)?.repeat(count(Some(size))),
        Expression::Compose { ref components, .. } => {
            let parts = components.iter().map(|&part| integers(module, expressions, part));
            parts.collect::<Option<Vec<_>>>()?.concat()
        }
        _ => return None,
    })
}
