//! Proves from the IR how a kernel touches each binding.
//!
//! Integers are tracked as `group * workgroup_id.x + lane * local_invocation_id.x + constant`,
//! modulo 2³² like the GPU's own arithmetic, for a grid whose y and z are 1. All else is unknown,
//! and an unknown index proves nothing.

use naga::{
    AddressSpace, BinaryOperator, Binding, Block, BuiltIn, Expression, Function, GlobalVariable, Handle, Literal,
    Module, Scalar, Statement, Type, TypeInner,
};

/// How one binding is touched.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Access {
    pub read: bool,
    pub written: bool,
    /// Workgroup `w` touches only elements `w * tile .. (w + 1) * tile`, if the grid is flat.
    pub tile: Option<u32>,
    /// Each invocation touches only its own element, whole, outside loops and without atomics.
    pub once: bool,
    /// How many times one invocation can touch it, unless it does so in a loop or with atomics.
    pub sites: Option<u32>,
    /// A read may follow a write to some binding.
    pub read_late: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Analysis {
    /// By global variable.
    pub accesses: Vec<Access>,
    pub traits: Traits,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traits {
    pub loops: bool,
    /// Invocations meet at barriers or in subgroup operations, so none may leave early.
    pub cooperates: bool,
    pub reads_global_id: bool,
    pub prints: bool,
    /// How many statements write to storage, with calls inlined.
    pub stores: u32,
}

#[derive(Clone, Copy, PartialEq)]
struct Linear {
    group: u32,
    lane: u32,
    constant: u32,
}

impl Linear {
    const fn new(group: u32, lane: u32, constant: u32) -> Self {
        Self { group, lane, constant }
    }

    fn times(self, factor: u32) -> Self {
        Self::new(self.group.wrapping_mul(factor), self.lane.wrapping_mul(factor), self.constant.wrapping_mul(factor))
    }

    fn plus(self, other: Self) -> Self {
        Self::new(
            self.group.wrapping_add(other.group),
            self.lane.wrapping_add(other.lane),
            self.constant.wrapping_add(other.constant),
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Unknown,
    Integer(Linear),
    BuiltInVector(BuiltIn),
    /// The entry point's struct of built-ins.
    Inputs(Handle<Type>),
    Pointer(Handle<GlobalVariable>, Place),
}

/// Where in a variable a pointer points.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// The struct whose only member is the runtime-sized array.
    Wrapper,
    Array,
    Element {
        index: Linear,
        whole: bool,
    },
    Anywhere,
}

impl Value {
    const fn constant(value: u32) -> Self {
        Self::Integer(Linear::new(0, 0, value))
    }

    fn as_constant(self) -> Option<u32> {
        match self {
            Self::Integer(Linear { group: 0, lane: 0, constant }) => Some(constant),
            _ => None,
        }
    }
}

pub(super) fn analyse(module: &Module) -> Analysis {
    let entry = &module.entry_points[0];
    let mut walk = Walk {
        module,
        size: entry.workgroup_size,
        accesses: vec![None; module.global_variables.len()],
        traits: Traits {
            reads_global_id: takes_global_id(module),
            prints: module.uses_debug_printf(),
            ..Traits::default()
        },
        open_loops: 0,
    };
    let inputs = entry.function.arguments.iter().map(|argument| walk.input(argument.binding.as_ref(), argument.ty));
    let inputs: Vec<Value> = inputs.collect();
    walk.call(&entry.function, &inputs);
    Analysis { accesses: walk.accesses.into_iter().map(Option::unwrap_or_default).collect(), traits: walk.traits }
}

fn takes_global_id(module: &Module) -> bool {
    let global_id = Some(Binding::BuiltIn(BuiltIn::GlobalInvocationId));
    module.entry_points[0].function.arguments.iter().any(|argument| match &module.types[argument.ty].inner {
        TypeInner::Struct { members, .. } => members.iter().any(|member| member.binding == global_id),
        _ => argument.binding == global_id,
    })
}

/// Follows the kernel in program order, into every call.
struct Walk<'a> {
    module: &'a Module,
    size: [u32; 3],
    accesses: Vec<Option<Access>>,
    traits: Traits,
    open_loops: u32,
}

/// One call of one function.
struct Frame<'a> {
    function: &'a Function,
    values: Vec<Value>,
    /// Whether each local variable is written by one plain assignment and in no other way.
    assigned_once: Vec<bool>,
    locals: Vec<Value>,
    returned: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Touch {
    Read,
    Write,
    Atomic,
}

impl<'a> Walk<'a> {
    fn input(&self, binding: Option<&Binding>, ty: Handle<Type>) -> Value {
        match binding {
            Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex)) if self.size[1..] == [1, 1] => {
                Value::Integer(Linear::new(0, 1, 0))
            }
            Some(&Binding::BuiltIn(built_in)) => Value::BuiltInVector(built_in),
            Some(_) => Value::Unknown,
            None => Value::Inputs(ty),
        }
    }

    fn call(&mut self, function: &'a Function, arguments: &[Value]) -> Value {
        let initial = function.expressions.iter().map(|(_, expression)| match *expression {
            Expression::FunctionArgument(position) => arguments[position as usize],
            Expression::GlobalVariable(variable) => Value::Pointer(variable, self.root(variable)),
            Expression::Constant(constant) => {
                literal(&self.module.global_expressions[self.module.constants[constant].init])
            }
            ref other => literal(other),
        });
        let mut frame = Frame {
            function,
            values: initial.collect(),
            assigned_once: assigned_once(function),
            locals: vec![Value::Unknown; function.local_variables.len()],
            returned: None,
        };
        self.block(&function.body, &mut frame);
        frame.returned.unwrap_or(Value::Unknown)
    }

    fn root(&self, variable: Handle<GlobalVariable>) -> Place {
        let types = &self.module.types;
        let is_runtime_array =
            |ty: Handle<Type>| matches!(types[ty].inner, TypeInner::Array { size: naga::ArraySize::Dynamic, .. });
        let ty = self.module.global_variables[variable].ty;
        match &types[ty].inner {
            TypeInner::Struct { members, .. } if members.len() == 1 && is_runtime_array(members[0].ty) => {
                Place::Wrapper
            }
            _ if is_runtime_array(ty) => Place::Array,
            _ => Place::Anywhere,
        }
    }

    fn block(&mut self, block: &Block, frame: &mut Frame<'a>) {
        let mut assigned_here = Vec::new();
        for statement in block {
            match *statement {
                Statement::Emit(ref range) => {
                    for handle in range.clone() {
                        frame.values[handle.index()] = self.evaluate(handle, frame);
                    }
                }
                Statement::Block(ref body) => self.block(body, frame),
                Statement::If { ref accept, ref reject, .. } => {
                    self.block(accept, frame);
                    self.block(reject, frame);
                }
                Statement::Switch { ref cases, .. } => cases.iter().for_each(|case| self.block(&case.body, frame)),
                Statement::Loop { ref body, ref continuing, .. } => {
                    self.traits.loops = true;
                    self.open_loops += 1;
                    self.block(body, frame);
                    self.block(continuing, frame);
                    self.open_loops -= 1;
                }
                Statement::Return { value: Some(value) } => {
                    let value = frame.values[value.index()];
                    let agrees = frame.returned.is_none_or(|earlier| earlier == value);
                    frame.returned = Some(if agrees { value } else { Value::Unknown });
                }
                Statement::Store { pointer, value } => match local(frame.function, pointer) {
                    Some(local) if frame.assigned_once[local] => {
                        frame.locals[local] = frame.values[value.index()];
                        assigned_here.push(local);
                    }
                    _ => self.touch(frame.values[pointer.index()], Touch::Write),
                },
                Statement::Atomic { pointer, .. } => self.touch(frame.values[pointer.index()], Touch::Atomic),
                Statement::Call { function, ref arguments, result } => {
                    let arguments: Vec<Value> =
                        arguments.iter().map(|argument| frame.values[argument.index()]).collect();
                    let returned = self.call(&self.module.functions[function], &arguments);
                    if let Some(result) = result {
                        frame.values[result.index()] = returned;
                    }
                }
                Statement::ImageStore { .. } | Statement::ImageAtomic { .. } => self.traits.stores += 1,
                Statement::ControlBarrier(_)
                | Statement::MemoryBarrier(_)
                | Statement::WorkGroupUniformLoad { .. }
                | Statement::SubgroupBallot { .. }
                | Statement::SubgroupGather { .. }
                | Statement::SubgroupCollectiveOperation { .. } => self.traits.cooperates = true,
                _ => {}
            }
        }
        // Past its block, an assignment may not have run.
        for local in assigned_here {
            frame.locals[local] = Value::Unknown;
        }
    }

    fn evaluate(&mut self, handle: Handle<Expression>, frame: &Frame<'a>) -> Value {
        let value = |operand: Handle<Expression>| frame.values[operand.index()];
        let is_word = |scalar: Scalar| scalar == Scalar::U32 || scalar == Scalar::I32;
        match frame.function.expressions[handle] {
            Expression::Access { base, index } => self.index(value(base), value(index)),
            Expression::AccessIndex { base, index } => self.index(value(base), Value::constant(index)),
            Expression::Load { pointer } => {
                self.touch(value(pointer), Touch::Read);
                local(frame.function, pointer).map_or(Value::Unknown, |local| frame.locals[local])
            }
            Expression::Binary { op, left, right } => arithmetic(op, value(left), value(right)),
            Expression::As { expr, target } if is_word(target) => value(expr),
            Expression::Bitcast { expr, ty } if self.module.types[ty].inner.scalar().is_some_and(is_word) => {
                value(expr)
            }
            _ => Value::Unknown,
        }
    }

    fn index(&self, base: Value, index: Value) -> Value {
        match (base, index.as_constant()) {
            (Value::Pointer(variable, place), _) => {
                let place = match (place, index) {
                    (Place::Wrapper, _) => Place::Array,
                    (Place::Array, Value::Integer(index)) => Place::Element { index, whole: true },
                    (Place::Element { index, .. }, _) => Place::Element { index, whole: false },
                    _ => Place::Anywhere,
                };
                Value::Pointer(variable, place)
            }
            (Value::Inputs(ty), Some(member)) => match &self.module.types[ty].inner {
                TypeInner::Struct { members, .. } => {
                    self.input(members[member as usize].binding.as_ref(), members[member as usize].ty)
                }
                _ => Value::Unknown,
            },
            (Value::BuiltInVector(built_in), Some(axis @ 0..3)) => self.component(built_in, axis as usize),
            _ => Value::Unknown,
        }
    }

    fn component(&self, built_in: BuiltIn, axis: usize) -> Value {
        match (built_in, axis) {
            (BuiltIn::GlobalInvocationId, 0) => Value::Integer(Linear::new(self.size[0], 1, 0)),
            (BuiltIn::WorkGroupId, 0) => Value::Integer(Linear::new(1, 0, 0)),
            (BuiltIn::WorkGroupId, _) => Value::constant(0),
            (BuiltIn::GlobalInvocationId | BuiltIn::LocalInvocationId, _) if self.size[axis] == 1 => Value::constant(0),
            (BuiltIn::LocalInvocationId, 0) => Value::Integer(Linear::new(0, 1, 0)),
            (BuiltIn::NumWorkGroups, 1 | 2) => Value::constant(1),
            _ => Value::Unknown,
        }
    }

    fn touch(&mut self, pointer: Value, touch: Touch) {
        let Value::Pointer(variable, place) = pointer else { return };
        let mut this = Access {
            read: touch != Touch::Write,
            written: touch != Touch::Read,
            read_late: touch != Touch::Write && (self.traits.stores > 0 || self.open_loops > 0),
            sites: Some(0),
            ..Access::default()
        };
        if let Place::Element { index, whole } = place {
            let last_lane = u64::from(self.size[0].saturating_sub(1));
            let furthest = u64::from(index.lane) * last_lane + u64::from(index.constant);
            this.tile = (furthest < u64::from(index.group)).then_some(index.group);
            let is_own = index == Linear::new(self.size[0], 1, 0) && self.size[1..] == [1, 1];
            this.once = is_own && whole && self.open_loops == 0 && touch != Touch::Atomic;
        }
        let is_storage = matches!(self.module.global_variables[variable].space, AddressSpace::Storage { .. });
        self.traits.stores += u32::from(this.written && is_storage);
        let all = self.accesses[variable.index()].get_or_insert(this);
        all.read |= this.read;
        all.written |= this.written;
        all.read_late |= this.read_late;
        all.once &= this.once;
        all.sites = all.sites.filter(|_| self.open_loops == 0 && touch != Touch::Atomic).map(|sites| sites + 1);
        all.tile = all.tile.filter(|&tile| this.tile == Some(tile));
    }
}

fn literal(expression: &Expression) -> Value {
    match *expression {
        Expression::Literal(Literal::U32(value)) => Value::constant(value),
        Expression::Literal(Literal::I32(value)) => Value::constant(value.cast_unsigned()),
        _ => Value::Unknown,
    }
}

fn arithmetic(operator: BinaryOperator, left: Value, right: Value) -> Value {
    use BinaryOperator::{Add, Multiply, ShiftLeft, Subtract};
    let scaled = |value: Value, factor: u32| match value {
        Value::Integer(value) => Value::Integer(value.times(factor)),
        _ if factor == 0 => Value::constant(0),
        _ => Value::Unknown,
    };
    match (operator, left, right) {
        (Add, Value::Integer(left), Value::Integer(right)) => Value::Integer(left.plus(right)),
        (Subtract, Value::Integer(left), Value::Integer(right)) => Value::Integer(left.plus(right.times(u32::MAX))),
        _ => match (operator, left.as_constant(), right.as_constant()) {
            (Multiply, _, Some(factor)) => scaled(left, factor),
            (Multiply, Some(factor), _) => scaled(right, factor),
            (ShiftLeft, _, Some(bits @ 0..32)) => scaled(left, 1 << bits),
            _ => Value::Unknown,
        },
    }
}

fn local(function: &Function, pointer: Handle<Expression>) -> Option<usize> {
    match function.expressions[pointer] {
        Expression::LocalVariable(local) => Some(local.index()),
        _ => None,
    }
}

fn assigned_once(function: &Function) -> Vec<bool> {
    let mut writes = vec![0_u32; function.local_variables.len()];
    let mut count = |pointer: Handle<Expression>, times: u32| {
        if let Some(local) = local(function, pointer) {
            writes[local] += times;
        }
    };
    // A pointer that is passed on or indexed may be written any number of times.
    naga::proc::any_statement(&function.body, &mut |statement| {
        match statement {
            Statement::Store { pointer, .. } => count(*pointer, 1),
            Statement::Call { arguments, .. } => arguments.iter().for_each(|&argument| count(argument, 2)),
            _ => {}
        }
        false
    });
    for (_, expression) in function.expressions.iter() {
        if let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } = *expression {
            count(base, 2);
        }
    }
    writes.into_iter().map(|times| times == 1).collect()
}
