//! Words for what is wrong inside a function.

use naga::common::wgsl::{TryToWgsl, TypeContext};
use naga::proc::{ResolveContext, TypeResolution};
use naga::valid::{CallError, ExpressionError, FunctionError, LocalVariableError, SubgroupError};
use naga::{BinaryOperator, Expression, Function, Handle, Module, SwitchValue, Type, UnaryOperator};

use crate::shader::rewrite::writer::Value;

pub(crate) fn argument_count(callee: &Function, given: usize) -> String {
    let (name, count) = (callee.name.as_deref().unwrap_or_default(), callee.arguments.len());
    format!("`{name}` takes {count} argument{}, not {given}", if count == 1 { "" } else { "s" })
}

/// The message for operands, with their types as WGSL writes them, that an operator does not take.
pub(super) fn mismatch(operator: &str, left: &str, right: &str) -> String {
    let scalar = |ty: &str| ty.strip_suffix('>').map_or(ty, |ty| ty.rsplit('<').next().unwrap_or(ty)).to_owned();
    let is_number = |ty: &str| matches!(ty.as_bytes(), [b'f' | b'i' | b'u', b'1' | b'3' | b'6', _]);
    let (first, second) = (scalar(left), scalar(right));
    let advice = if left.starts_with("atomic") || right.starts_with("atomic") {
        "; read an atomic with `atomicLoad`".into()
    } else if ["<<", ">>"].contains(&operator) {
        "; it shifts an integer by a `u32`, or a vector by a vector of them".into()
    } else if first != second && is_number(&first) && is_number(&second) {
        let (from, to) =
            if second.starts_with('f') && !first.starts_with('f') { (left, &second) } else { (right, &first) };
        format!(
            "; WGSL never converts a value by itself, so convert the `{from}` with `{}(...)`",
            from.replace(&scalar(from), to)
        )
    } else {
        String::new()
    };
    format!("`{operator}` cannot be applied to `{left}` and `{right}`{advice}")
}

fn symbol(operator: BinaryOperator) -> &'static str {
    use BinaryOperator as B;
    match operator {
        B::Add => "+",
        B::Subtract => "-",
        B::Multiply => "*",
        B::Divide => "/",
        B::Modulo => "%",
        B::Equal => "==",
        B::NotEqual => "!=",
        B::Less => "<",
        B::LessEqual => "<=",
        B::Greater => ">",
        B::GreaterEqual => ">=",
        B::And => "&",
        B::ExclusiveOr => "^",
        B::InclusiveOr => "|",
        B::LogicalAnd => "&&",
        B::LogicalOr => "||",
        B::ShiftLeft => "<<",
        B::ShiftRight => ">>",
    }
}

/// A function that may be invalid.
pub(crate) struct Scope<'a> {
    module: &'a Module,
    function: &'a Function,
    /// Those of its expressions, up to the first that has none.
    types: Vec<TypeResolution>,
}

impl<'a> Scope<'a> {
    pub fn new(module: &'a Module, function: &'a Function) -> Self {
        let context = ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
        let mut types = Vec::new();
        for (_, expression) in function.expressions.iter() {
            let Ok(ty) = context.resolve(expression, |operand| Ok(&types[operand.index()])) else { break };
            types.push(ty);
        }
        Self { module, function, types }
    }

    pub(super) fn resolved(&self, value: Value) -> Option<&TypeResolution> {
        self.types.get(value.index())
    }

    fn name(&self, ty: Handle<Type>) -> String {
        self.module.to_ctx().type_to_string(ty)
    }

    fn ty(&self, value: Value) -> Option<String> {
        Some(self.module.to_ctx().type_resolution_to_string(self.resolved(value)?))
    }

    /// The type of a value, or of the memory that it refers to.
    fn held(&self, value: Value) -> Option<String> {
        let pointee = self.resolved(value)?.inner_with(&self.module.types).pointer_base_type();
        pointee.map(|ty| self.module.to_ctx().type_resolution_to_string(&ty)).or_else(|| self.ty(value))
    }

    fn types(&self, values: impl IntoIterator<Item = Value>) -> Option<String> {
        Some(values.into_iter().map(|value| self.ty(value)).collect::<Option<Vec<_>>>()?.join(", "))
    }

    /// The message for an expression whose operands have the wrong types.
    pub fn misuse(&self, value: Value) -> Option<String> {
        use Expression as E;
        Some(match self.function.expressions[value] {
            E::Binary { op, left, right } => mismatch(symbol(op), &self.ty(left)?, &self.ty(right)?),
            E::Unary { op, expr } => {
                let symbol = match op {
                    UnaryOperator::Negate => "-",
                    UnaryOperator::LogicalNot => "!",
                    UnaryOperator::BitwiseNot => "~",
                };
                format!("`{symbol}` cannot be applied to `{}`", self.ty(expr)?)
            }
            E::Math { fun, arg, arg1, arg2, arg3 } => {
                let given = self.types([Some(arg), arg1, arg2, arg3].into_iter().flatten())?;
                format!("there is no `{}({given})`", fun.try_to_wgsl()?)
            }
            E::Select { condition, accept, reject } => format!(
                "there is no `select({})`; it takes two values of one type, and then the condition",
                self.types([reject, accept, condition])?
            ),
            E::Relational { argument, .. } => format!("`all` and `any` take booleans, not `{}`", self.ty(argument)?),
            E::As { expr, target } => {
                format!("`{}` cannot be converted to `{}`", self.ty(expr)?, target.to_wgsl_for_diagnostics())
            }
            E::Bitcast { expr, ty } => format!(
                "`bitcast` cannot make `{}` of `{}`; they must be numbers or vectors of the same size",
                self.name(ty),
                self.ty(expr)?
            ),
            E::Access { base, index } => format!("`{}` cannot be indexed by `{}`", self.held(base)?, self.ty(index)?),
            E::AccessIndex { base, index } => format!("`{}` has no element {index}", self.held(base)?),
            E::Compose { ty, ref components } => {
                format!(
                    "`{}` cannot be made of `({})`",
                    self.name(ty),
                    self.types(components.iter().copied().take(16))?
                )
            }
            E::Splat { value, .. } => format!("a vector cannot be filled with `{}`", self.ty(value)?),
            E::Swizzle { vector, .. } => format!("`{}` does not have these components", self.ty(vector)?),
            E::ZeroValue(ty) => format!("`{}` has no zero value", self.name(ty)),
            E::Load { pointer } => format!(
                "`{}` cannot be read as one value; read its parts, or pass a pointer to it, as in `arrayLength(&x)`",
                self.held(pointer)?
            ),
            E::ArrayLength(array) => {
                format!("`arrayLength` takes a pointer to a runtime-sized array, as in `&x`, not `{}`", self.ty(array)?)
            }
            _ => return None,
        })
    }

    fn of_expression(&self, value: Value, error: &ExpressionError) -> Option<String> {
        use ExpressionError as E;
        Some(match *error {
            E::DivideByZero => "this divides by a constant zero".into(),
            E::ShiftAmountTooLarge { .. } => "this shifts by the width of its type, or more".into(),
            E::NegativeIndex(_) => "this index is negative".into(),
            E::IndexOutOfBounds(base, index) => format!("`{}` has no element {index}", self.held(base)?),
            E::InvalidImageCoordinateType(_, given) => {
                format!("`{}` is the wrong type for this texture's coordinates", self.ty(given)?)
            }
            E::InvalidImageArrayIndexType(given) | E::InvalidImageOtherIndexType(given) => {
                format!("a texture's layer, level or sample must be an integer, not `{}`", self.ty(given)?)
            }
            E::MissingCapabilities(_) | E::Literal(_) | E::NotInScope => return None,
            _ => return self.misuse(value),
        })
    }

    pub(super) fn word(&self, error: &FunctionError) -> Option<String> {
        use FunctionError as F;
        let name = self.function.name.as_deref().unwrap_or_default();
        Some(match *error {
            F::Expression { handle, ref source } => return self.of_expression(handle, source),
            F::InvalidImageStore(ref source @ ExpressionError::InvalidImageCoordinateType(_, given)) => {
                return self.of_expression(given, source);
            }
            F::LocalVariable { ref name, source: LocalVariableError::InvalidType(ty), .. } => {
                format!("`{name}` is a local variable, and so cannot be `{}`", self.name(ty))
            }
            F::InvalidArgumentType { index, ref name } => format!(
                "`{name}: {}` cannot be passed by value; pass a pointer to it",
                self.name(self.function.arguments[index].ty)
            ),
            F::NonConstructibleReturnType => {
                format!("`{name}` cannot return `{}`", self.name(self.function.result.as_ref()?.ty))
            }
            F::InvalidReturnType { expression: None, expected_ty } => {
                format!("`{name}` can end without the `{}` that it must return", self.name(expected_ty?))
            }
            F::InvalidReturnType { expression: Some(value), expected_ty } => {
                let declared = expected_ty.map_or("nothing".into(), |ty| format!("`{}`", self.name(ty)));
                format!("`{name}` is declared to return {declared}, but this is `{}`", self.ty(value)?)
            }
            F::InvalidIfType(condition) => {
                format!("a condition must be `bool`, not `{}`; compare it, as in `n != 0`", self.ty(condition)?)
            }
            F::InvalidSwitchType(selector) => format!("`switch` takes `i32` or `u32`, not `{}`", self.ty(selector)?),
            F::ConflictingSwitchCase(SwitchValue::I32(value)) => format!("the `switch` has two cases for {value}"),
            F::ConflictingSwitchCase(SwitchValue::U32(value)) => format!("the `switch` has two cases for {value}"),
            F::InvalidStorePointer(_) => {
                "this is read-only; a binding can be written only if it is `var<storage, read_write>`".into()
            }
            F::InvalidStoreTypes { pointer, value } => {
                format!("`{}` cannot be assigned to `{}`", self.ty(value)?, self.held(pointer)?)
            }
            F::InvalidStoreValue { actual, ref expected_ty, .. } => format!(
                "this texture stores `{}`, not `{}`",
                self.module.to_ctx().type_resolution_to_string(&TypeResolution::Value(expected_ty.clone())),
                self.ty(actual)?
            ),
            F::InvalidCall { function, error: CallError::ArgumentCount { seen, .. } } => {
                argument_count(&self.module.functions[function], seen)
            }
            F::InvalidCall { error: CallError::ArgumentType { required, seen_expression, .. }, .. } => {
                format!("this argument must be `{}`, not `{}`", self.name(required), self.ty(seen_expression)?)
            }
            // naga does not export the type of these errors.
            F::InvalidAtomic(ref error) => match error.to_string().split(' ').next()? {
                "Pointer" => "an atomic function takes a pointer to an `atomic`, such as `atomic<u32>`".into(),
                "Operand" => "this value is not of the type that the `atomic` holds".into(),
                "Operator" | "Address" => {
                    "`atomic<f32>` can only be loaded, stored, added to and exchanged, and only in storage".into()
                }
                _ => return None,
            },
            F::InvalidSubgroup(SubgroupError::InvalidOperand(value)) => {
                format!("this subgroup function takes no `{}`, or its lane is not an integer", self.ty(value)?)
            }
            F::InvalidSubgroup(SubgroupError::InvalidInvocationIdExprType(_)) => {
                "a broadcast's lane must be a constant; `subgroupShuffle` takes any lane".into()
            }
            F::WorkgroupUniformLoadInvalidPointer(pointer) => {
                format!("`workgroupUniformLoad` takes a pointer to workgroup memory, not `{}`", self.ty(pointer)?)
            }
            _ => return None,
        })
    }
}
