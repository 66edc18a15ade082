//! Follows a kernel in program order, into every call, and lists where it touches global variables.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    AddressSpace, ArraySize, BinaryOperator, Binding, Block, BuiltIn, Expression, Function, Handle, Literal,
    MathFunction, Module, Scalar, ScalarKind, Span, Statement, Type, TypeInner,
};

use super::locals::Locals;
use super::value::{GlobalLinear, Place, Pointer, Value};
use crate::shader::index_faults::IndexFault;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Read,
    Write,
    Atomic,
}

/// One place in the kernel, with its calls inlined, that touches a global variable.
pub(super) struct Site {
    pub pointer: Pointer,
    pub kind: Kind,
    /// Where the pointer, or the texture, is in the source.
    pub span: Span,
    pub is_in_loop: bool,
    /// Its index is the variable of a grid-stride loop, and it is in no other loop.
    pub sweeps: bool,
    /// It loads or stores a cooperative matrix.
    pub is_tile: bool,
    /// Every invocation comes here.
    pub is_certain: bool,
}

pub(super) struct Walk<'a> {
    module: &'a Module,
    info: &'a ModuleInfo,
    /// Take the grid to have one workgroup along y and z.
    is_flat: bool,
    open_loops: u32,
    is_certain: bool,
    pub sites: Vec<Site>,
    pub loops: bool,
    pub cooperates: bool,
    pub prints: bool,
    pub checks_indices: bool,
    /// The kernel may compare an invocation's id with something, as a bounds check does.
    pub tests_id: bool,
}

/// One call of one function.
struct Frame<'a> {
    function: &'a Function,
    info: &'a FunctionInfo,
    values: Vec<Value>,
    locals: Locals<'a>,
    returned: Option<Value>,
    may_have_returned: bool,
}

impl<'a> Walk<'a> {
    pub fn run(module: &'a Module, info: &'a ModuleInfo, is_flat: bool) -> Self {
        let mut walk = Self {
            module,
            info,
            is_flat,
            open_loops: 0,
            is_certain: true,
            sites: Vec::new(),
            loops: false,
            cooperates: false,
            prints: false,
            checks_indices: false,
            tests_id: false,
        };
        let entry = &module.entry_points[0].function;
        let inputs = entry.arguments.iter().map(|argument| walk.input(argument.binding.as_ref(), argument.ty));
        walk.call(entry, info.get_entry_point(0), &Vec::from_iter(inputs));
        walk
    }

    fn input(&self, binding: Option<&Binding>, ty: Handle<Type>) -> Value {
        let size = self.module.entry_points[0].workgroup_size;
        let has_one_group = |axis: usize| self.is_flat && axis > 0;
        // An invocation's place in its workgroup is its global id less that of the workgroup's first.
        let id = |axis: usize, global: u32, group: u32| match (has_one_group(axis), size[axis]) {
            (true, 1) => GlobalLinear::constant(Some(0)),
            (true, _) => GlobalLinear::along(axis, global, 0),
            (false, 1) if global == 1 && group != 0 => GlobalLinear::constant(Some(0)),
            (false, _) => GlobalLinear::along(axis, global, group),
        };
        let lane = |axis: usize| id(axis, 1, size[axis].wrapping_neg());
        let vector = |component: &dyn Fn(usize) -> GlobalLinear| {
            Value::Vector((0..3).map(component).map(Value::Number).collect())
        };
        match binding {
            Some(Binding::BuiltIn(BuiltIn::GlobalInvocationId)) => vector(&|axis| id(axis, 1, 0)),
            Some(Binding::BuiltIn(BuiltIn::WorkGroupId)) => vector(&|axis| id(axis, 0, 1)),
            Some(Binding::BuiltIn(BuiltIn::LocalInvocationId)) => vector(&lane),
            Some(Binding::BuiltIn(BuiltIn::NumWorkGroups)) => {
                vector(&|axis| GlobalLinear::constant(has_one_group(axis).then_some(1)))
            }
            Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex)) => {
                Value::Number(lane(2).times(Some(size[1])).plus(lane(1)).times(Some(size[0])).plus(lane(0)))
            }
            Some(_) => Value::Unknown,
            None => Value::Inputs(ty),
        }
    }

    fn call(&mut self, function: &'a Function, info: &'a FunctionInfo, arguments: &[Value]) -> Value {
        let values = function.expressions.iter().map(|(_, expression)| match *expression {
            Expression::FunctionArgument(position) => arguments[position as usize].clone(),
            Expression::GlobalVariable(variable) => {
                let place = Place::Whole(self.module.global_variables[variable].ty);
                Value::Pointer(Pointer { variable, place, own_axes: Some(0) })
            }
            Expression::Constant(constant) => {
                literal(&self.module.global_expressions[self.module.constants[constant].init])
            }
            Expression::Literal(_) | Expression::ZeroValue(_) => literal(expression),
            // The others get their values when they are emitted, or from a statement.
            _ => Value::Unknown,
        });
        let values = Vec::from_iter(values);
        let locals = Locals::new(self.module, function, &values);
        let mut frame = Frame { function, info, values, locals, returned: None, may_have_returned: false };
        let was_certain = self.is_certain;
        self.block(&function.body, &mut frame);
        self.is_certain = was_certain;
        frame.returned.unwrap_or(Value::Unknown)
    }

    /// Follows blocks that an invocation may skip.
    fn branches<'b>(&mut self, blocks: impl IntoIterator<Item = &'b Block>, frame: &mut Frame<'a>) {
        let was_certain = std::mem::replace(&mut self.is_certain, false);
        for block in blocks {
            self.block(block, frame);
            frame.locals.forget_writes(block);
        }
        self.is_certain = was_certain && !frame.may_have_returned;
    }

    fn block(&mut self, block: &Block, frame: &mut Frame<'a>) {
        for statement in block {
            match *statement {
                Statement::Emit(ref range) => {
                    range.clone().for_each(|handle| frame.values[handle.index()] = self.evaluate(handle, frame));
                }
                Statement::Block(ref body) => self.block(body, frame),
                Statement::If { ref accept, ref reject, .. } => self.branches([accept, reject], frame),
                Statement::Switch { selector, ref cases } => {
                    self.tests_id |= frame.values[selector.index()].may_follow_id();
                    self.branches(cases.iter().map(|case| &case.body), frame);
                }
                Statement::Loop { ref body, ref continuing, .. } => {
                    self.loops = true;
                    self.open_loops += 1;
                    if self.open_loops == 1 {
                        frame.locals.find_grid_strides([body, continuing]);
                    }
                    // An earlier round may have run.
                    [body, continuing].into_iter().for_each(|block| frame.locals.forget_writes(block));
                    self.branches([body, continuing], frame);
                    self.open_loops -= 1;
                }
                Statement::Return { value } => {
                    let value = value.map_or(Value::Unknown, |value| frame.values[value.index()].clone());
                    let agrees = frame.returned.as_ref().is_none_or(|earlier| *earlier == value);
                    frame.returned = Some(if agrees { value } else { Value::Unknown });
                    (frame.may_have_returned, self.is_certain) = (true, false);
                }
                Statement::Store { pointer, value } => {
                    self.touch(frame, pointer, Kind::Write, Some(0));
                    frame.locals.store(pointer, &frame.values[value.index()]);
                }
                Statement::CooperativeStore { data, .. } => self.touch_tile(frame, data.pointer, Kind::Write),
                Statement::Atomic { pointer, .. } => self.touch(frame, pointer, Kind::Atomic, Some(0)),
                Statement::ImageStore { image, coordinate, array_index, .. }
                | Statement::ImageAtomic { image, coordinate, array_index, .. } => {
                    let indices =
                        [coordinate].into_iter().chain(array_index).map(|index| frame.values[index.index()].clone());
                    self.touch(frame, image, Kind::Write, Value::Vector(indices.collect()).own_axes());
                }
                Statement::Call { function, ref arguments, result } => {
                    arguments.iter().for_each(|&argument| frame.locals.store(argument, &Value::Unknown));
                    let arguments =
                        Vec::from_iter(arguments.iter().map(|argument| frame.values[argument.index()].clone()));
                    let returned = self.call(&self.module.functions[function], &self.info[function], &arguments);
                    if let Some(result) = result {
                        frame.values[result.index()] = returned;
                    }
                }
                Statement::ControlBarrier(_)
                | Statement::MemoryBarrier(_)
                | Statement::WorkGroupUniformLoad { .. }
                | Statement::SubgroupBallot { .. }
                | Statement::SubgroupGather { .. }
                | Statement::SubgroupCollectiveOperation { .. } => self.cooperates = true,
                Statement::DebugPrintf { ref format, .. } => match IndexFault::with_format(format) {
                    Some(_) => self.checks_indices = true,
                    None => self.prints = true,
                },
                Statement::Break | Statement::Continue | Statement::Kill | Statement::SubgroupBallotFindBit { .. } => {}
                Statement::RayQuery { .. } | Statement::RayPipelineFunction(_) | Statement::HitObject { .. } => {
                    unreachable!("kernels that use these are refused")
                }
            }
        }
    }

    fn evaluate(&mut self, handle: Handle<Expression>, frame: &Frame<'a>) -> Value {
        use Expression as E;
        let value = |operand: Handle<Expression>| &frame.values[operand.index()];
        let is_word = |scalar: Scalar| scalar == Scalar::U32 || scalar == Scalar::I32;
        let types = &self.module.types;
        match frame.function.expressions[handle] {
            E::Access { base, index } => self.index(value(base), value(index)),
            E::AccessIndex { base, index } => self.index(value(base), &Value::constant(index)),
            E::Load { pointer } => self.load(frame, pointer),
            E::Binary { op, left, right } => {
                use BinaryOperator::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
                let compares = matches!(op, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual);
                self.tests_id |= compares && (value(left).may_follow_id() || value(right).may_follow_id());
                value(left).apply(op, value(right))
            }
            E::As { expr, target } if is_word(target) => value(expr).clone(),
            // Another width wraps elsewhere, so the exact value is given up.
            E::As { expr, target } if matches!(target.kind, ScalarKind::Uint | ScalarKind::Sint) => {
                value(expr).apply(BinaryOperator::Add, &Value::UNIFORM)
            }
            E::Bitcast { expr, ty } if types[ty].inner.scalar().is_some_and(is_word) => value(expr).clone(),
            E::Splat { value: each, .. } => value(each).clone(),
            E::Swizzle { size, vector, pattern } => {
                Value::Vector(pattern[..size as usize].iter().map(|&at| value(vector).component(at as usize)).collect())
            }
            E::Compose { ty, ref components } => match types[ty].inner {
                TypeInner::Vector { scalar, .. } if scalar.kind != ScalarKind::Float => {
                    let count = |one: Handle<Expression>| {
                        frame.info[one].ty.inner_with(types).components().unwrap_or(1) as usize
                    };
                    let parts = |&one| (0..count(one)).map(move |at| value(one).component(at));
                    Value::Vector(components.iter().flat_map(parts).collect())
                }
                _ => Value::derived_from(components.iter().map(|&one| value(one))),
            },
            E::As { expr, .. }
            | E::Bitcast { expr, .. }
            | E::Unary { expr, .. }
            | E::Relational { argument: expr, .. } => Value::derived_from([value(expr)]),
            E::Select { condition, accept, reject } => Value::derived_from([condition, accept, reject].map(value)),
            E::Math { fun, arg, arg1, arg2, arg3 } => {
                use MathFunction::{Clamp, Max, Min, Step};
                let operands = [Some(arg), arg1, arg2, arg3].into_iter().flatten().map(value);
                let varying = Vec::from_iter(operands.clone().filter(|operand| operand.own_axes() != Some(0)));
                self.tests_id |= matches!(fun, Min | Max | Clamp | Step) && operands.clone().any(Value::may_follow_id);
                match (fun, &varying[..]) {
                    // An index that is held within bounds is still the invocation's own, though no term of it is known.
                    (Min | Max | Clamp, [index]) => index
                        .apply(BinaryOperator::Multiply, &Value::UNIFORM)
                        .apply(BinaryOperator::Add, &Value::UNIFORM),
                    _ => Value::derived_from(operands),
                }
            }
            E::ArrayLength(_) | E::ImageQuery { .. } => Value::UNIFORM,
            E::ImageSample { .. } | E::ImageLoad { .. } | E::Derivative { .. } => Value::Unknown,
            E::CooperativeLoad { data, .. } => {
                self.touch_tile(frame, data.pointer, Kind::Read);
                Value::Unknown
            }
            E::CooperativeMultiplyAdd { .. } => {
                self.cooperates = true;
                Value::Unknown
            }
            E::Literal(_)
            | E::Constant(_)
            | E::Override(_)
            | E::ZeroValue(_)
            | E::FunctionArgument(_)
            | E::GlobalVariable(_)
            | E::LocalVariable(_)
            | E::CallResult(_)
            | E::AtomicResult { .. }
            | E::WorkGroupUniformLoadResult { .. }
            | E::SubgroupBallotResult
            | E::SubgroupOperationResult { .. } => unreachable!("these are never emitted"),
            E::RayQueryVertexPositions { .. }
            | E::RayQueryProceedResult
            | E::RayQueryGetIntersection { .. }
            | E::HitObjectQuery { .. } => unreachable!("kernels that use these are refused"),
        }
    }

    fn load(&mut self, frame: &Frame<'a>, pointer: Handle<Expression>) -> Value {
        self.touch(frame, pointer, Kind::Read, Some(0));
        let Value::Pointer(Pointer { variable, own_axes, .. }) = frame.values[pointer.index()] else {
            return frame.locals.load(pointer);
        };
        match self.module.global_variables[variable].space {
            AddressSpace::Private | AddressSpace::WorkGroup => Value::Unknown,
            _ if own_axes == Some(0) => Value::UNIFORM,
            _ => Value::Data,
        }
    }

    fn index(&self, base: &Value, index: &Value) -> Value {
        let inner = |ty: Handle<Type>| &self.module.types[ty].inner;
        match (base, index.as_constant()) {
            (&Value::Pointer(pointer), member) => {
                let place = match (pointer.place, index.as_number()) {
                    (Place::Whole(ty), Some(index)) => match (inner(ty), member) {
                        (TypeInner::Struct { members, .. }, Some(member)) => Place::Whole(members[member as usize].ty),
                        (TypeInner::Array { size: ArraySize::Dynamic, .. }, _) => {
                            Place::Element { index, length: None, is_whole: true }
                        }
                        (TypeInner::Array { size: ArraySize::Constant(length), .. }, _) => {
                            Place::Element { index, length: Some(length.get()), is_whole: true }
                        }
                        _ => Place::Anywhere,
                    },
                    (Place::Element { index, length, .. }, _) => Place::Element { index, length, is_whole: false },
                    (Place::Whole(_) | Place::Anywhere, _) => Place::Anywhere,
                };
                Value::Pointer(Pointer { place, own_axes: both(pointer.own_axes, index.own_axes()), ..pointer })
            }
            (&Value::Inputs(ty), Some(member)) => match inner(ty) {
                TypeInner::Struct { members, .. } => {
                    self.input(members[member as usize].binding.as_ref(), members[member as usize].ty)
                }
                _ => Value::Unknown,
            },
            (_, Some(component)) => base.component(component as usize),
            (_, None) => Value::derived_from([base, index]),
        }
    }

    /// `own_axes` are those of a texture's coordinates.
    fn touch(&mut self, frame: &Frame<'a>, target: Handle<Expression>, kind: Kind, own_axes: Option<u8>) {
        if let Value::Pointer(pointer) = frame.values[target.index()] {
            self.sites.push(Site {
                pointer: Pointer { own_axes: both(pointer.own_axes, own_axes), ..pointer },
                kind,
                span: frame.function.expressions.get_span(target),
                is_in_loop: self.open_loops > 0,
                sweeps: self.open_loops == 1 && frame.locals.is_indexed_by_grid_stride(target),
                is_tile: false,
                is_certain: self.is_certain,
            });
        }
    }

    /// A subgroup touches a tile together, and it covers more than the element that its pointer names.
    fn touch_tile(&mut self, frame: &Frame<'a>, first: Handle<Expression>, kind: Kind) {
        self.cooperates = true;
        let earlier = self.sites.len();
        self.touch(frame, first, kind, None);
        for site in &mut self.sites[earlier..] {
            (site.pointer.place, site.is_tile) = (Place::Anywhere, true);
        }
    }
}

fn both(axes: Option<u8>, others: Option<u8>) -> Option<u8> {
    Some(axes? | others?)
}

fn literal(expression: &Expression) -> Value {
    match *expression {
        Expression::Literal(Literal::U32(value)) => Value::constant(value),
        Expression::Literal(Literal::I32(value)) => Value::constant(value.cast_unsigned()),
        _ => Value::UNIFORM,
    }
}
