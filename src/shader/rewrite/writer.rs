//! A short way to write naga IR.

use naga::{
    BinaryOperator, Block, Expression, Function, GlobalVariable, Handle, Literal, LocalVariable, MathFunction, Range,
    RelationalFunction, Scalar, Span, Statement, SwizzleComponent, Type, TypeInner, UniqueArena, VectorSize,
};

pub(in crate::shader) type Value = Handle<Expression>;

pub(in crate::shader) const WORD: TypeInner = TypeInner::Scalar(Scalar::U32);
pub(in crate::shader) const VEC3U: TypeInner = TypeInner::Vector { size: VectorSize::Tri, scalar: Scalar::U32 };
pub(in crate::shader) const VEC4U: TypeInner = TypeInner::Vector { size: VectorSize::Quad, scalar: Scalar::U32 };

pub(in crate::shader) fn add_type(types: &mut UniqueArena<Type>, inner: TypeInner) -> Handle<Type> {
    types.insert(Type { name: None, inner }, Span::UNDEFINED)
}

/// Appends expressions to a function and statements to its current block.
pub(in crate::shader) struct Writer<'a> {
    pub types: &'a mut UniqueArena<Type>,
    pub function: &'a mut Function,
    pub block: Block,
}

impl<'a> Writer<'a> {
    pub fn new(types: &'a mut UniqueArena<Type>, function: &'a mut Function) -> Self {
        Self { types, function, block: Block::new() }
    }

    pub fn finish(self) {
        self.function.body = self.block;
    }

    pub fn push(&mut self, statement: Statement) {
        self.block.push(statement, Span::UNDEFINED);
    }

    pub fn emit(&mut self, value: Value) {
        self.push(Statement::Emit(Range::new_from_bounds(value, value)));
    }

    pub fn add(&mut self, expression: Expression) -> Value {
        let needs_emit = !expression.needs_pre_emit();
        let value = self.function.expressions.append(expression, Span::UNDEFINED);
        if needs_emit {
            self.emit(value);
        }
        value
    }

    /// The statements that `write` adds, as a block of their own.
    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.block);
        write(self);
        std::mem::replace(&mut self.block, outer)
    }

    pub fn when(&mut self, condition: Value, write: impl FnOnce(&mut Self)) {
        let accept = self.nested(write);
        self.push(Statement::If { condition, accept, reject: Block::new() });
    }

    /// Like [`when`](Self::when), if there is a condition.
    pub fn guarded(&mut self, condition: Option<Value>, write: impl FnOnce(&mut Self)) {
        match condition {
            Some(condition) => self.when(condition, write),
            None => write(self),
        }
    }

    pub fn word(&mut self, value: u32) -> Value {
        self.add(Expression::Literal(Literal::U32(value)))
    }

    pub fn vec3u(&mut self, words: [u32; 3]) -> Value {
        let components = words.map(|word| self.word(word)).into();
        let ty = add_type(self.types, VEC3U);
        self.add(Expression::Compose { ty, components })
    }

    pub fn binary(&mut self, left: Value, op: BinaryOperator, right: Value) -> Value {
        self.add(Expression::Binary { op, left, right })
    }

    pub fn math(&mut self, fun: MathFunction, arguments: &[Value]) -> Value {
        let [arg1, arg2, arg3] = [1, 2, 3].map(|position| arguments.get(position).copied());
        self.add(Expression::Math { fun, arg: arguments[0], arg1, arg2, arg3 })
    }

    pub fn min(&mut self, arg: Value, other: Value) -> Value {
        self.math(MathFunction::Min, &[arg, other])
    }

    /// Unlike the built-in, it is defined for any bounds, and gives the lower one for a NaN.
    pub fn clamp(&mut self, value: Value, low: Value, high: Value) -> Value {
        let raised = self.math(MathFunction::Max, &[value, low]);
        self.min(raised, high)
    }

    /// A vector of the literal, or with no size the literal itself.
    pub fn constant(&mut self, size: Option<VectorSize>, literal: Literal) -> Value {
        let value = self.add(Expression::Literal(literal));
        self.splat(size, value)
    }

    pub fn convert(&mut self, expr: Value, target: Scalar) -> Value {
        self.add(Expression::As { expr, target })
    }

    /// The type of a vector, or with no size of a scalar.
    pub fn numeric_type(&mut self, size: Option<VectorSize>, scalar: Scalar) -> Handle<Type> {
        add_type(self.types, size.map_or(TypeInner::Scalar(scalar), |size| TypeInner::Vector { size, scalar }))
    }

    /// Calls a function that returns a value.
    pub fn call(&mut self, function: Handle<Function>, arguments: Vec<Value>) -> Value {
        let result = self.function.expressions.append(Expression::CallResult(function), Span::UNDEFINED);
        self.push(Statement::Call { function, arguments, result: Some(result) });
        result
    }

    /// A vector of `value`, or with no size the value itself.
    pub fn splat(&mut self, size: Option<VectorSize>, value: Value) -> Value {
        size.map_or(value, |size| self.add(Expression::Splat { size, value }))
    }

    /// Whether any component of a vector is true, or with no size the value itself.
    pub fn any(&mut self, size: Option<VectorSize>, argument: Value) -> Value {
        size.map_or(argument, |_| self.add(Expression::Relational { fun: RelationalFunction::Any, argument }))
    }

    pub fn member(&mut self, base: Value, index: u32) -> Value {
        self.add(Expression::AccessIndex { base, index })
    }

    pub fn xyz(&mut self, vector: Value) -> Value {
        self.add(Expression::Swizzle { size: VectorSize::Tri, vector, pattern: SwizzleComponent::XYZW })
    }

    pub fn load(&mut self, pointer: Value) -> Value {
        self.add(Expression::Load { pointer })
    }

    pub fn store(&mut self, pointer: Value, value: Value) {
        self.push(Statement::Store { pointer, value });
    }

    /// A pointer to a new local variable.
    pub fn local(&mut self, ty: Handle<Type>) -> Value {
        let local = self.function.local_variables.append(LocalVariable { name: None, ty, init: None }, Span::UNDEFINED);
        self.add(Expression::LocalVariable(local))
    }

    /// A pointer to an element of a global array.
    pub fn element(&mut self, array: Handle<GlobalVariable>, index: u32) -> Value {
        let base = self.add(Expression::GlobalVariable(array));
        self.member(base, index)
    }

    pub fn load_element(&mut self, array: Handle<GlobalVariable>, index: u32) -> Value {
        let pointer = self.element(array, index);
        self.load(pointer)
    }
}
