//! Gives a type to the plain literals that naga leaves without one.
//!
//! It does so in a call that it cannot work out, such as `mix(0.0, 8.0, 0.5)`, and then refuses them.

use naga::{Expression, Function, Literal, Scalar, ScalarKind, Span, Type, TypeInner, UniqueArena};

/// Returns whether it found any.
pub(super) fn concretise(types: &mut UniqueArena<Type>, function: &mut Function) -> bool {
    // A result that becomes 64 bits wide would lose precision on the way.
    let widens = |expression: &Expression| matches!(expression, Expression::As { target: Scalar { width: 8, .. }, .. });
    let is_abstract = |expression: &Expression| {
        matches!(expression, Expression::Literal(Literal::AbstractInt(_) | Literal::AbstractFloat(_)))
    };
    let any = |test: &dyn Fn(&Expression) -> bool| function.expressions.iter().any(|(_, expression)| test(expression));
    if !any(&is_abstract) || any(&widens) {
        return false;
    }
    for (_, expression) in function.expressions.iter_mut() {
        match expression {
            Expression::Literal(literal) => match *literal {
                Literal::AbstractInt(value) => *literal = i32::try_from(value).map_or(*literal, Literal::I32),
                Literal::AbstractFloat(value) if (value as f32).is_finite() => *literal = Literal::F32(value as f32),
                _ => {}
            },
            Expression::Compose { ty, .. } => {
                let mut concrete = types[*ty].clone();
                if let TypeInner::Vector { scalar, .. } | TypeInner::Matrix { scalar, .. } = &mut concrete.inner
                    && scalar.is_abstract()
                {
                    *scalar = if scalar.kind == ScalarKind::AbstractInt { Scalar::I32 } else { Scalar::F32 };
                    *ty = types.insert(concrete, Span::UNDEFINED);
                }
            }
            _ => {}
        }
    }
    true
}
