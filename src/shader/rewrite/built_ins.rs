//! Replaces the built-in functions, operators and conversions that drivers get wrong or leave loose.

use naga::BinaryOperator::{Divide, Equal, Greater, InclusiveOr, Modulo, Multiply, ShiftLeft, Subtract};
use naga::{Expression, Literal, MathFunction, Scalar, ScalarKind, VectorSize};

use super::Floats;
use super::body::Body;
use super::writer::{Value, Writer};

type Shape = (Option<VectorSize>, Scalar);

impl Body<'_> {
    /// What stands for an original expression, if it needs anything to.
    pub fn built_in(&mut self, writer: &mut Writer<'_>, value: Value) -> Option<Value> {
        match self.original.expressions[value] {
            Expression::Binary { op: Divide, left, right } if self.must_round_in("emc_op_divide") => {
                Some(self.library_call(writer, "rounded_quotient", &[left, right], (None, Scalar::F32)))
            }
            Expression::Math { fun: MathFunction::Sqrt, arg, .. } if self.must_round_in("emc_op_sqrt") => {
                Some(self.library_call(writer, "rounded_root", &[arg], (None, Scalar::F32)))
            }
            Expression::Math { fun, arg, arg1, arg2, .. } => {
                let arguments = Vec::from_iter([Some(arg), arg1, arg2].into_iter().flatten());
                self.function(writer, value, fun, &arguments)
            }
            Expression::Binary { op: Modulo, left, right } if self.guards.floats != Floats::Fast => {
                let shape = self.shape(value).filter(|(_, scalar)| scalar.kind == ScalarKind::Float)?;
                Some(self.library_call(writer, "remainder", &[left, right], shape))
            }
            Expression::Binary { op: Divide, left, right } if self.guards.floats != Floats::Fast => {
                self.quotient(writer, left, right)
            }
            Expression::As { expr, target: Scalar::F32 } if self.guards.u32_to_f32 => {
                let (size, _) = self.shape(expr).filter(|&(_, scalar)| scalar == Scalar::U32)?;
                Some(self.library_call(writer, "of_unsigned", &[expr], (size, Scalar::F32)))
            }
            Expression::As { expr, target } => self.saturated(writer, expr, target),
            _ => None,
        }
    }

    /// Whether this is that function of `operations/floats.wgsl`, on a device that does not round it correctly.
    fn must_round_in(&self, function: &str) -> bool {
        self.guards.rounding && self.original.name.as_deref() == Some(function)
    }

    fn shape(&self, original: Value) -> Option<Shape> {
        self.type_of(original).vector_size_and_scalar()
    }

    fn function(
        &mut self,
        writer: &mut Writer<'_>,
        call: Value,
        fun: MathFunction,
        arguments: &[Value],
    ) -> Option<Value> {
        use MathFunction as F;
        let shape @ (size, scalar) = self.shape(arguments[0])?;
        let x = self.now(arguments[0]);
        if let F::Pack4xU8 | F::Pack4xU8Clamp = fun {
            // naga's GLSL puts no brackets round the operators that it writes for these.
            let packed = writer.math(fun, &[x]);
            return Some(writer.convert(packed, Scalar::U32));
        }
        if scalar.kind != ScalarKind::Float {
            // naga's GLSL takes the argument for a signed one.
            return (fun == F::Abs && scalar.kind == ScalarKind::Uint).then(|| writer.convert(x, scalar));
        }
        let is_strict = self.guards.floats != Floats::Fast;
        let misrounds = self.guards.f64_rounding && scalar == Scalar::F64;
        let keeps_nan = self.guards.min_of_nan;
        let name = match fun {
            F::Trunc if misrounds => "trunc",
            F::Floor if misrounds => "floor",
            F::Ceil if misrounds => "ceil",
            F::Round if misrounds => "round",
            F::Fract if misrounds => "fract",
            F::Modf if misrounds || is_strict => {
                let whole =
                    self.function(writer, call, F::Trunc, arguments).unwrap_or_else(|| writer.math(F::Trunc, &[x]));
                let fraction = writer.binary(x, Subtract, whole);
                return Some(self.pair(writer, call, [fraction, whole]));
            }
            // naga gives the exponent the float's width, which is not valid in SPIR-V unless that is 32 bits.
            F::Frexp if is_strict || scalar != Scalar::F32 => {
                let fraction = self.library_call(writer, "frexp_fraction", arguments, shape);
                let integer = Scalar { kind: ScalarKind::Sint, ..scalar };
                let exponent = self.library_call(writer, "frexp_exponent", arguments, (size, integer));
                return Some(self.pair(writer, call, [fraction, exponent]));
            }
            F::Pack2x16float if self.guards.half_overflow => {
                let function = self.linker.link(writer.types, "packed_halves");
                return Some(writer.call(function, vec![x]));
            }
            _ if !is_strict => return None,
            F::Exp2 if self.guards.exp2_of_nan => {
                let power = writer.math(fun, &[x]);
                return Some(if_number(writer, x, power, x));
            }
            F::Min | F::Max if keeps_nan => return Some(past_nan(writer, fun, x, self.now(arguments[1]))),
            F::Clamp if keeps_nan => {
                let raised = past_nan(writer, F::Max, x, self.now(arguments[1]));
                return Some(past_nan(writer, F::Min, raised, self.now(arguments[2])));
            }
            F::Clamp => return Some(writer.clamp(x, self.now(arguments[1]), self.now(arguments[2]))),
            F::Pow if self.literal(arguments[1]) == Some(2.0) => return Some(writer.binary(x, Multiply, x)),
            F::Pow => "pow",
            F::Exp => "exp",
            F::Log => "log",
            F::Log2 => "log2",
            F::Ldexp => "ldexp",
            F::Sin => "sin",
            F::Cos => "cos",
            F::Tan => "tan",
            F::Asin => "asin",
            F::Acos => "acos",
            F::Atan => "atan",
            F::Atan2 => "atan2",
            F::Sinh => "sinh",
            F::Cosh => "cosh",
            F::Tanh => "tanh",
            F::Asinh => "asinh",
            F::Acosh => "acosh",
            F::Atanh => "atanh",
            _ => return None,
        };
        let result = self.library_call(writer, name, arguments, shape);
        let calls_exp2 = matches!(fun, F::Exp | F::Sinh | F::Cosh | F::Tanh);
        Some(if calls_exp2 && self.guards.exp2_of_nan { if_number(writer, x, result, x) } else { result })
    }

    /// The number in an `f32` literal, or in a splat of one.
    fn literal(&self, original: Value) -> Option<f32> {
        match self.original.expressions[original] {
            Expression::Literal(Literal::F32(number)) => Some(number),
            Expression::Splat { value, .. } => self.literal(value),
            _ => None,
        }
    }

    /// A GPU multiplies by the divisor's reciprocal, which it flushes to zero if that is a denormal. So both operands
    /// are scaled down where the divisor is that large.
    fn quotient(&self, writer: &mut Writer<'_>, dividend: Value, divisor: Value) -> Option<Value> {
        const LARGEST_DIVISOR: f32 = 1.0 / f32::MIN_POSITIVE;
        let (size, _) = self.shape(divisor).filter(|&(_, scalar)| scalar == Scalar::F32)?;
        if self.literal(divisor).is_some_and(|number| number.abs() <= LARGEST_DIVISOR) {
            return None;
        }
        let [limit, accept, reject] =
            [LARGEST_DIVISOR, 0.25, 1.0].map(|number| writer.constant(size, Literal::F32(number)));
        let magnitude = writer.math(MathFunction::Abs, &[self.now(divisor)]);
        let condition = writer.binary(magnitude, Greater, limit);
        let scale = writer.add(Expression::Select { condition, accept, reject });
        let [dividend, divisor] = [dividend, divisor].map(|operand| writer.binary(self.now(operand), Multiply, scale));
        Some(writer.binary(dividend, Divide, divisor))
    }

    /// The struct that an original call returns.
    fn pair(&self, writer: &mut Writer<'_>, call: Value, members: [Value; 2]) -> Value {
        let ty = self.walk.type_handle(writer, call);
        writer.add(Expression::Compose { ty, components: members.into() })
    }

    /// Applies the library's `{name}_f32` or `{name}_f64` to each component. An `f16` is worked on as an `f32`.
    fn library_call(
        &mut self,
        writer: &mut Writer<'_>,
        name: &str,
        arguments: &[Value],
        (size, scalar): Shape,
    ) -> Value {
        let function = self.linker.link(writer.types, &format!("{name}_f{}", 8 * scalar.width.max(4)));
        let component = |writer: &mut Writer<'_>, position: u32| {
            let arguments = arguments.iter().map(|&argument| {
                let (size, scalar) = self.shape(argument).expect("the library takes scalars and vectors");
                let value = size.map_or(self.now(argument), |_| writer.member(self.now(argument), position));
                if scalar == Scalar::F16 { writer.convert(value, Scalar::F32) } else { value }
            });
            let arguments = arguments.collect();
            let result = writer.call(function, arguments);
            if scalar.width == 4 { result } else { writer.convert(result, scalar) }
        };
        let Some(count) = size else { return component(writer, 0) };
        let components = (0..count as u32).map(|position| component(writer, position)).collect();
        let ty = writer.numeric_type(size, scalar);
        writer.add(Expression::Compose { ty, components })
    }

    /// WGSL converts a float to the nearest integer that both types hold.
    fn saturated(&self, writer: &mut Writer<'_>, original: Value, target: Scalar) -> Option<Value> {
        let (size, scalar) = self.shape(original)?;
        let is_needed = match (scalar, target) {
            // naga's own bounds for this pair are those of an `f16`, which lie outside the range of an `i16`.
            (Scalar::F16, Scalar::I16) => true,
            (Scalar::F16 | Scalar::F32 | Scalar::F64, Scalar::I16 | Scalar::U16) => self.guards.float_to_16_bits,
            (Scalar::F32 | Scalar::F64, Scalar::U64) => self.guards.float_to_u64,
            (Scalar::F32, Scalar::I32 | Scalar::U32) => self.guards.conversions,
            _ => false,
        };
        is_needed.then(|| {
            let bounded = clamped_for(writer, self.now(original), (size, scalar), target);
            if target == Scalar::U64 {
                return by_words(writer, bounded, (size, scalar));
            }
            let mut wide = bounded;
            if scalar == Scalar::F16 {
                let single = writer.convert(bounded, Scalar::F32);
                wide = clamped_for(writer, single, (size, Scalar::F32), target);
            }
            let word = if target.width == 2 { writer.convert(wide, Scalar::I32) } else { wide };
            writer.convert(word, target)
        })
    }
}

/// A float, brought into the range of the integer type `target`.
fn clamped_for(writer: &mut Writer<'_>, x: Value, (size, scalar): Shape, target: Scalar) -> Value {
    let (low, high) = naga::proc::min_max_float_representable_by(scalar, target);
    let [low, high] = [low, high].map(|bound| writer.constant(size, bound));
    writer.clamp(x, low, high)
}

/// `accept`, or `reject` where `x` is a NaN.
fn if_number(writer: &mut Writer<'_>, x: Value, accept: Value, reject: Value) -> Value {
    let condition = writer.binary(x, Equal, x);
    writer.add(Expression::Select { condition, accept, reject })
}

/// `min` or `max`, which gives the other operand where one is a NaN.
fn past_nan(writer: &mut Writer<'_>, fun: MathFunction, a: Value, b: Value) -> Value {
    let chosen = writer.math(fun, &[a, b]);
    let chosen = if_number(writer, b, chosen, a);
    if_number(writer, a, chosen, b)
}

/// Converts a float that a `u64` can hold, one word at a time. Every step is exact.
fn by_words(writer: &mut Writer<'_>, x: Value, (size, scalar): Shape) -> Value {
    const WORD: f32 = (1u64 << 32) as f32;
    let [down, up] = [1.0 / WORD, WORD].map(|power| {
        let power = writer.constant(size, Literal::F32(power));
        writer.convert(power, scalar)
    });
    let scaled = writer.binary(x, Multiply, down);
    let high = writer.convert(scaled, Scalar::U32);
    let whole = writer.convert(high, scalar);
    let taken = writer.binary(whole, Multiply, up);
    let rest = writer.binary(x, Subtract, taken);
    let low = writer.convert(rest, Scalar::U32);
    let [high, low] = [high, low].map(|word| writer.convert(word, Scalar::U64));
    let width = writer.constant(size, Literal::U32(32));
    let high = writer.binary(high, ShiftLeft, width);
    writer.binary(high, InclusiveOr, low)
}
