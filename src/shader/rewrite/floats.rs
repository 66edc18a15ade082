//! Keeps a driver's compiler from reassociating float arithmetic, and from assuming that there is no NaN.
//!
//! What stops that also stops it from fusing a product with a sum, so that is done here. A product is fused only if
//! nothing else uses it, as all of its users must see one value.
//!
//! SPIR-V can then be decorated. In other languages values are hidden: they pass through an operation with a word
//! that is zero, though no compiler can know it.

use naga::BinaryOperator::{self, Add, Equal, ExclusiveOr, Greater, Multiply, NotEqual, Subtract};
use naga::valid::ModuleInfo;
use naga::{
    AddressSpace, Binding, BuiltIn, Expression, FunctionArgument, GlobalVariable, Handle, Literal, MathFunction,
    Module, Scalar, ScalarKind, TypeInner, UnaryOperator,
};

use super::walk::{Pass, Walk, each_function};
use super::writer::{VEC3U, Value, WORD, Writer, add_type};
use super::{Floats, add_private};
use crate::shader::ir::functions;

pub(super) fn are_used(module: &Module, info: &ModuleInfo) -> bool {
    functions(module, info).any(|(function, info)| {
        function.expressions.iter().any(|(value, _)| is_float(info[value].ty.inner_with(&module.types)))
    })
}

fn is_float(ty: &TypeInner) -> bool {
    ty.scalar_kind() == Some(ScalarKind::Float)
}

/// If values are hidden, each parameter of the entry point must be a built-in.
pub(super) fn keep_order(module: &Module, info: &ModuleInfo, floats: Floats) -> Module {
    let mut rewritten = module.clone();
    let zero = floats.hides_values().then(|| add_private(&mut rewritten, "zero", WORD));
    each_function(module, info, &mut rewritten, |walk, writer| Arithmetic { walk, module, zero, floats }.run(writer));
    if let Some(zero) = zero {
        set_zero(&mut rewritten, zero);
    }
    rewritten
}

/// Starts the entry point by finding that its workgroup does not come after the last one.
fn set_zero(module: &mut Module, zero: Handle<GlobalVariable>) {
    let mut writer = Writer::new(&mut module.types, &mut module.entry_points[0].function);
    let [group, groups] = [BuiltIn::WorkGroupId, BuiltIn::NumWorkGroups].map(|built_in| {
        let (binding, arguments) = (Some(Binding::BuiltIn(built_in)), &mut writer.function.arguments);
        let position = arguments.iter().position(|argument| argument.binding == binding).unwrap_or_else(|| {
            arguments.push(FunctionArgument { name: None, ty: add_type(writer.types, VEC3U), binding });
            arguments.len() - 1
        });
        let vector = writer.add(Expression::FunctionArgument(position as u32));
        writer.member(vector, 0)
    });
    let one = writer.word(1);
    let last = writer.binary(groups, Subtract, one);
    let is_past = writer.binary(group, Greater, last);
    // Were it only ever 0 or 1, the compiler would know a float's sign and exponent through it.
    let reject = writer.word(0);
    let word = writer.add(Expression::Select { condition: is_past, accept: group, reject });
    let pointer = writer.add(Expression::GlobalVariable(zero));
    writer.store(pointer, word);
    writer.block.append(&mut writer.function.body);
    writer.finish();
}

struct Arithmetic<'a> {
    walk: Walk<'a>,
    module: &'a Module,
    /// Set if values are hidden.
    zero: Option<Handle<GlobalVariable>>,
    floats: Floats,
}

impl<'a> Pass<'a> for Arithmetic<'a> {
    fn walk(&mut self) -> &mut Walk<'a> {
        &mut self.walk
    }

    fn expression(&mut self, writer: &mut Writer<'_>, value: Value) -> Value {
        let replacement = match self.walk.original.expressions[value] {
            Expression::Binary { op, left, right } if [left, right].iter().all(|&side| self.is_plain_float(side)) => {
                self.fused(writer, op, left, right).or_else(|| self.guarded(writer, value, op, left, right))
            }
            _ => None,
        };
        replacement.unwrap_or_else(|| self.walk.emit(writer, value, self.walk.expression(value)))
    }
}

impl Arithmetic<'_> {
    fn type_of(&self, original: Value) -> &TypeInner {
        self.walk.info[original].ty.inner_with(&self.module.types)
    }

    /// Sums of cooperative matrices are left to the driver, as their products are.
    fn is_plain_float(&self, original: Value) -> bool {
        is_float(self.type_of(original)) && !matches!(self.type_of(original), TypeInner::CooperativeMatrix { .. })
    }

    /// The factors of a product of scalars or vectors that has one use.
    fn factors(&self, original: Value) -> Option<[Value; 2]> {
        let Expression::Binary { op: Multiply, left, right } = self.walk.original.expressions[original] else {
            return None;
        };
        let is_plain = [left, right].iter().all(|&factor| self.type_of(factor).vector_size_and_scalar().is_some());
        (is_plain && self.walk.info[original].ref_count == 1).then_some([left, right])
    }

    /// A sum or a difference as an `fma`, if it has a product to fuse with.
    fn fused(&self, writer: &mut Writer<'_>, op: BinaryOperator, left: Value, right: Value) -> Option<Value> {
        if self.floats == (Floats::Opaque { splits_fma: true }) || !matches!(op, Add | Subtract) {
            return None;
        }
        let (size, _) = self.type_of(left).vector_size_and_scalar()?;
        let (factors, addend, negated) = match self.factors(right) {
            Some(factors) => (factors, left, 0),
            None => (self.factors(left)?, right, 2),
        };
        let mut arguments = [factors[0], factors[1], addend].map(|original| {
            // An `fma` is not reassociated, so a running sum is spared the cost.
            let is_running_sum = op == Add
                && original == addend
                && matches!(self.walk.original.expressions[addend], Expression::Load { .. });
            let value = if is_running_sum { self.walk.now(original) } else { self.operand(writer, original) };
            if matches!(self.type_of(original), TypeInner::Scalar(_)) { writer.splat(size, value) } else { value }
        });
        if op == Subtract {
            arguments[negated] = writer.add(Expression::Unary { op: UnaryOperator::Negate, expr: arguments[negated] });
        }
        Some(writer.math(MathFunction::Fma, &arguments))
    }

    /// An operation that the compiler can neither merge with another nor work out, if values are hidden.
    fn guarded(
        &self,
        writer: &mut Writer<'_>,
        value: Value,
        op: BinaryOperator,
        left: Value,
        right: Value,
    ) -> Option<Value> {
        self.zero?;
        let first = self.operand(writer, left);
        if matches!(self.floats, Floats::Decorated { .. }) {
            let second = self.operand(writer, right);
            return Some(writer.binary(first, op, second));
        }
        // A compiler takes `x - x` for zero, `x / x` for one and `x == x` for true.
        let second = match op {
            Add | Multiply => self.operand(writer, right),
            _ => self.hide(writer, self.walk.now(right), self.type_of(right), Role::Other),
        };
        // It would also take `!(a < b)` for `a >= b`, and may make `!=` false for a NaN.
        let result = writer.binary(first, if op == NotEqual { Equal } else { op }, second);
        let result = self.hide(writer, result, self.type_of(value), Role::Result);
        let negation = Expression::Unary { op: UnaryOperator::LogicalNot, expr: result };
        Some(if op == NotEqual { writer.add(negation) } else { result })
    }

    /// An operand as it is now, hidden if it may be a constant. The compiler follows those through calls and variables.
    fn operand(&self, writer: &mut Writer<'_>, original: Value) -> Value {
        let may_be_constant = match self.walk.original.expressions[original] {
            Expression::Binary { .. } => false,
            Expression::Load { pointer } => {
                matches!(self.type_of(pointer).pointer_space(), Some(AddressSpace::Function | AddressSpace::Private))
            }
            _ => true,
        };
        let value = self.walk.now(original);
        if may_be_constant { self.hide(writer, value, self.type_of(original), Role::Operand) } else { value }
    }

    /// The same value, of which the compiler knows nothing.
    fn hide(&self, writer: &mut Writer<'_>, value: Value, ty: &TypeInner, role: Role) -> Value {
        let Some(zero) = self.zero else { return value };
        let pointer = writer.add(Expression::GlobalVariable(zero));
        let zero = writer.load(pointer);
        let scalar = ty.scalar().expect("arithmetic is on numbers");
        let one = Literal::one(scalar).expect("every scalar has a one");
        match (ty.vector_size_and_scalar(), role) {
            (Some((size, Scalar::BOOL)), _) => {
                let never = writer.convert(zero, Scalar::BOOL);
                let never = writer.splat(size, never);
                writer.binary(value, NotEqual, never)
            }
            (Some((size, Scalar::F32)), _) => {
                let [words, floats] = [Scalar::U32, Scalar::F32].map(|scalar| writer.numeric_type(size, scalar));
                let (bits, zero) =
                    (writer.add(Expression::Bitcast { expr: value, ty: words }), writer.splat(size, zero));
                let expr = writer.binary(bits, if role == Role::Other { ExclusiveOr } else { Add }, zero);
                writer.add(Expression::Bitcast { expr, ty: floats })
            }
            // Not every language can take the bits of an `f16`, an `f64` or a matrix.
            (Some((size, _)), Role::Operand | Role::Other) => {
                let accept = match role {
                    Role::Other => writer.constant(size, one),
                    _ => writer.add(Expression::Unary { op: UnaryOperator::Negate, expr: value }),
                };
                let condition = writer.convert(zero, Scalar::BOOL);
                writer.add(Expression::Select { condition, accept, reject: value })
            }
            _ => {
                let (one, zero) = (writer.constant(None, one), writer.convert(zero, scalar));
                let one = writer.binary(one, Add, zero);
                writer.binary(value, Multiply, one)
            }
        }
    }
}

/// What a hidden value is to an operation.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Operand,
    /// The second operand, which is hidden in another way so that it cannot be matched with the first.
    Other,
    Result,
}
