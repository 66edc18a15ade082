//! Proves which indices stay inside their fixed-size arrays, so that they need no clamp.
//!
//! A clamp keeps a driver from merging neighbouring loads, which slows a tiled matrix product by
//! more than half. This follows each function with an interval for every 32-bit integer.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    BinaryOperator, Binding, Block, BuiltIn, Expression, Function, Handle, Literal, MathFunction, Module, Scalar,
    Statement, TypeInner, UnaryOperator,
};

/// Bounds the state that each branch copies.
const MAX_TRACKED_LOCALS: usize = 128;
/// Nested loops are followed several times each. Past this many visits to an average expression,
/// a function proves nothing.
const VISITS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    /// Stands for any value that is not a 32-bit integer.
    const ANY: Self = Self::new(i32::MIN as i64, u32::MAX as i64);

    const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    fn of_type(ty: &TypeInner) -> Option<Self> {
        match *ty {
            TypeInner::Scalar(Scalar::U32) => Some(Self::new(0, u32::MAX.into())),
            TypeInner::Scalar(Scalar::I32) => Some(Self::new(i32::MIN.into(), i32::MAX.into())),
            _ => None,
        }
    }

    fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    fn contains(self, other: Self) -> bool {
        self.join(other) == self
    }

    /// `None` where the result is not known, before any wrapping.
    fn apply(self, operator: BinaryOperator, other: Self) -> Option<Self> {
        use BinaryOperator as Op;
        let is_natural = self.low >= 0 && other.low >= 0;
        Some(match operator {
            Op::Add => Self::new(self.low + other.low, self.high + other.high),
            Op::Subtract => Self::new(self.low - other.high, self.high - other.low),
            _ if !is_natural => return None,
            Op::Multiply => Self::new(self.low.checked_mul(other.low)?, self.high.checked_mul(other.high)?),
            Op::Divide if other.low > 0 => Self::new(self.low / other.high, self.high / other.low),
            Op::Modulo if other.low > 0 => Self::new(0, self.high.min(other.high - 1)),
            Op::And => Self::new(0, self.high.min(other.high)),
            Op::ShiftLeft if other.high < 31 => Self::new(self.low << other.low, self.high << other.high),
            Op::ShiftRight if other.high < 32 => Self::new(self.low >> other.high, self.high >> other.low),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
struct Local {
    value: Interval,
    /// The latest load of the variable, if nothing has been stored to it since.
    loaded_as: Option<Handle<Expression>>,
}

/// What is known at one point of a function, or `None` if nothing reaches it.
type State = Option<Vec<Local>>;

fn join(first: State, second: State) -> State {
    let (Some(first), Some(second)) = (&first, &second) else { return first.or(second) };
    let both = first.iter().zip(second).map(|(first, second)| Local {
        value: first.value.join(second.value),
        loaded_as: first.loaded_as.filter(|_| first.loaded_as == second.loaded_as),
    });
    Some(both.collect())
}

/// For each function and then the entry point, the interval of each expression.
pub(crate) fn intervals(module: &Module, info: &ModuleInfo) -> Vec<Vec<Interval>> {
    let entry = &module.entry_points[0];
    let [x, y, z] = entry.workgroup_size.map(i64::from);
    let inputs = entry.function.arguments.iter().map(|argument| match argument.binding {
        Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex)) => {
            Interval::new(0, x.saturating_mul(y).saturating_mul(z) - 1)
        }
        _ => Interval::ANY,
    });
    let mut arguments: Vec<Option<Vec<Interval>>> = vec![None; module.functions.len()];
    arguments.push(Some(inputs.collect()));
    let functions: Vec<_> = crate::shader::ir::functions(module, info).collect();
    // Backwards, this sees every call before its callee.
    let mut all: Vec<Vec<Interval>> = Vec::new();
    for (position, (function, info)) in functions.into_iter().enumerate().rev() {
        let values = Flow::run(module, function, info, arguments[position].as_deref());
        naga::proc::any_statement(&function.body, &mut |statement| {
            if let Statement::Call { function, arguments: passed, .. } = statement {
                let passed = passed.iter().map(|argument| values[argument.index()]);
                let known = arguments[function.index()].get_or_insert_with(|| passed.clone().collect());
                known.iter_mut().zip(passed).for_each(|(known, passed)| *known = known.join(passed));
            }
            false
        });
        all.push(values);
    }
    all.reverse();
    all
}

struct Flow<'a> {
    module: &'a Module,
    function: &'a Function,
    info: &'a FunctionInfo,
    values: Vec<Interval>,
    /// For each local variable, its place in a [`State`] if it has one.
    places: Vec<Option<usize>>,
    /// For each place, all that its type can hold.
    ranges: Vec<Interval>,
    breaks: State,
    continues: State,
    visits_left: usize,
}

impl<'a> Flow<'a> {
    fn run(
        module: &'a Module,
        function: &'a Function,
        info: &'a FunctionInfo,
        arguments: Option<&[Interval]>,
    ) -> Vec<Interval> {
        let mut flow = Self {
            module,
            function,
            info,
            values: Vec::new(),
            places: vec![None; function.local_variables.len()],
            ranges: Vec::new(),
            breaks: None,
            continues: None,
            visits_left: VISITS * (function.expressions.len() + 64),
        };
        let initial = function.expressions.iter().map(|(handle, expression)| {
            let known = match *expression {
                Expression::FunctionArgument(position) => arguments.map(|arguments| arguments[position as usize]),
                Expression::Constant(constant) => literal(&module.global_expressions[module.constants[constant].init]),
                ref other => literal(other),
            };
            flow.typed(handle, known)
        });
        flow.values = initial.collect();
        let unproven = flow.values.clone();
        let start = flow.track_locals();
        flow.block(&function.body, Some(start));
        if flow.visits_left == 0 { unproven } else { flow.values }
    }

    /// What is known of an expression, given that its value wraps round to fit its type.
    fn typed(&self, handle: Handle<Expression>, known: Option<Interval>) -> Interval {
        let range = Interval::of_type(self.info[handle].ty.inner_with(&self.module.types));
        range.map_or(Interval::ANY, |range| known.filter(|&known| range.contains(known)).unwrap_or(range))
    }

    /// Follows the integers that no call can write to.
    fn track_locals(&mut self) -> Vec<Local> {
        let mut escapes = vec![false; self.places.len()];
        naga::proc::any_statement(&self.function.body, &mut |statement| {
            if let Statement::Call { arguments, .. } = statement {
                for &argument in arguments {
                    if let Expression::LocalVariable(local) = self.function.expressions[argument] {
                        escapes[local.index()] = true;
                    }
                }
            }
            false
        });
        let integers = self.function.local_variables.iter().filter(|(handle, _)| !escapes[handle.index()]);
        let integers = integers.filter_map(|(handle, local)| {
            Some((handle, local.init, Interval::of_type(&self.module.types[local.ty].inner)?))
        });
        let mut start = Vec::new();
        for (handle, initial, range) in integers.take(MAX_TRACKED_LOCALS) {
            self.places[handle.index()] = Some(start.len());
            self.ranges.push(range);
            start.push(Local {
                value: initial.map_or(Interval::new(0, 0), |initial| self.values[initial.index()]),
                loaded_as: None,
            });
        }
        start
    }

    fn place(&self, pointer: Handle<Expression>) -> Option<usize> {
        match self.function.expressions[pointer] {
            Expression::LocalVariable(local) => self.places[local.index()],
            _ => None,
        }
    }

    fn block(&mut self, block: &Block, mut state: State) -> State {
        for statement in block {
            self.visits_left = self.visits_left.checked_sub(1)?;
            state = self.statement(statement, state?);
        }
        state
    }

    fn statement(&mut self, statement: &Statement, mut locals: Vec<Local>) -> State {
        match *statement {
            Statement::Emit(ref range) => {
                self.visits_left = self.visits_left.saturating_sub(range.index_range().len());
                for handle in range.clone() {
                    let known = self.evaluate(handle, &mut locals);
                    self.values[handle.index()] = self.typed(handle, known);
                }
            }
            Statement::Store { pointer, value } => {
                if let Some(place) = self.place(pointer) {
                    locals[place] = Local { value: self.values[value.index()], loaded_as: None };
                }
            }
            Statement::Block(ref body) => return self.block(body, Some(locals)),
            Statement::If { condition, ref accept, ref reject } => {
                let (held, failed) =
                    (self.assuming(condition, true, locals.clone()), self.assuming(condition, false, locals));
                return join(self.block(accept, Some(held)), self.block(reject, Some(failed)));
            }
            Statement::Switch { ref cases, .. } => {
                let outer_breaks = self.breaks.take();
                let mut falling = None;
                for case in cases {
                    falling = self.block(&case.body, join(falling, Some(locals.clone())));
                    if !case.fall_through {
                        self.breaks = join(self.breaks.take(), falling.take());
                    }
                }
                return join(std::mem::replace(&mut self.breaks, outer_breaks), falling);
            }
            Statement::Loop { ref body, ref continuing, .. } => return self.repeat(body, continuing, locals),
            Statement::Break => {
                self.breaks = join(self.breaks.take(), Some(locals));
                return None;
            }
            Statement::Continue => {
                self.continues = join(self.continues.take(), Some(locals));
                return None;
            }
            Statement::Return { .. } => return None,
            _ => {}
        }
        Some(locals)
    }

    /// Widens what holds at the top of a loop until a pass through it adds nothing.
    fn repeat(&mut self, body: &Block, continuing: &Block, mut top: Vec<Local>) -> State {
        top.iter_mut().for_each(|local| local.loaded_as = None);
        let outer = (self.breaks.take(), self.continues.take());
        let mut is_stable = false;
        while !is_stable {
            self.breaks = None;
            let end = self.block(body, Some(top.clone()));
            let end = join(end, self.continues.take());
            let bottom = self.block(continuing, end).unwrap_or_default();
            is_stable = true;
            for ((local, again), range) in top.iter_mut().zip(bottom).zip(&self.ranges) {
                is_stable &= local.value.contains(again.value);
                local.value.low = if again.value.low < local.value.low { range.low } else { local.value.low };
                local.value.high = if again.value.high > local.value.high { range.high } else { local.value.high };
            }
        }
        // A loop can also end at its bottom: by `break if`, or when a software driver cuts it off.
        let exit = join(self.breaks.take(), Some(top));
        (self.breaks, self.continues) = outer;
        exit
    }

    /// Narrows a variable that the condition compares with something.
    fn assuming(&self, condition: Handle<Expression>, holds: bool, mut locals: Vec<Local>) -> Vec<Local> {
        use BinaryOperator as Op;
        let (small, large, is_strict) = match self.function.expressions[condition] {
            Expression::Unary { op: UnaryOperator::LogicalNot, expr } => return self.assuming(expr, !holds, locals),
            Expression::Binary { op: op @ (Op::Less | Op::LessEqual), left, right } => (left, right, op == Op::Less),
            Expression::Binary { op: op @ (Op::Greater | Op::GreaterEqual), left, right } => {
                (right, left, op == Op::Greater)
            }
            _ => return locals,
        };
        let (small, large, gap) =
            if holds { (small, large, i64::from(is_strict)) } else { (large, small, i64::from(!is_strict)) };
        // The branch is still followed if it cannot be taken, so an interval never becomes empty.
        for Local { value, loaded_as } in &mut locals {
            if *loaded_as == Some(small) {
                value.high = (self.values[large.index()].high - gap).clamp(value.low, value.high);
            } else if *loaded_as == Some(large) {
                value.low = (self.values[small.index()].low + gap).clamp(value.low, value.high);
            }
        }
        locals
    }

    fn evaluate(&self, handle: Handle<Expression>, locals: &mut [Local]) -> Option<Interval> {
        let value =
            |operand: Handle<Expression>| Some(self.values[operand.index()]).filter(|&value| value != Interval::ANY);
        match self.function.expressions[handle] {
            Expression::Load { pointer } => {
                let local = &mut locals[self.place(pointer)?];
                local.loaded_as = Some(handle);
                Some(local.value)
            }
            Expression::AccessIndex { base, index } => {
                let Expression::FunctionArgument(position) = self.function.expressions[base] else { return None };
                let is_lane = self.function.arguments[position as usize].binding
                    == Some(Binding::BuiltIn(BuiltIn::LocalInvocationId));
                is_lane.then(|| {
                    Interval::new(0, i64::from(self.module.entry_points[0].workgroup_size[index as usize]) - 1)
                })
            }
            Expression::Binary { op, left, right } => value(left)?.apply(op, value(right)?),
            Expression::As { expr, .. } => value(expr),
            Expression::Select { accept, reject, .. } => Some(value(accept)?.join(value(reject)?)),
            Expression::Math { fun: MathFunction::Min, arg, arg1, .. } => {
                let (first, second) = (value(arg)?, value(arg1?)?);
                Some(Interval::new(first.low.min(second.low), first.high.min(second.high)))
            }
            _ => None,
        }
    }
}

fn literal(expression: &Expression) -> Option<Interval> {
    let value = match *expression {
        Expression::Literal(Literal::U32(value)) => value.into(),
        Expression::Literal(Literal::I32(value)) => value.into(),
        _ => return None,
    };
    Some(Interval::new(value, value))
}

#[cfg(test)]
mod tests {
    use naga::valid::Capabilities;

    use super::*;
    use crate::shader::Shader;
    use crate::shader::ir::functions;

    /// Whether every index into `tile`, of 64 elements, is proven to be inside it.
    fn is_proven(body: &str) -> bool {
        let text = format!(
            "@group(0) @binding(0) var<uniform> n: u32;
            var<workgroup> tile: array<u32, 64>;
            fn at(i: u32) {{ tile[i] = 1u; }}
            fn change(p: ptr<function, u32>) {{ *p = n; }}
            @compute @workgroup_size(16, 2)
            fn main(@builtin(local_invocation_id) lane: vec3u, @builtin(local_invocation_index) flat: u32) {{ {body} }}"
        );
        let shader = Shader::compile((&text).into(), Capabilities::empty()).unwrap();
        let (module, info) = (&shader.module, &shader.info);
        functions(module, info).zip(intervals(module, info)).all(|((function, _), values)| {
            function.expressions.iter().all(|(_, expression)| match expression {
                Expression::Access { index, .. } => Interval::new(0, 63).contains(values[index.index()]),
                _ => true,
            })
        })
    }

    #[test]
    fn usual_indices_are_proven() {
        for body in [
            "for (var i = 0u; i < 4u; i++) { tile[lane.x * 4u + i] = 1u; }",
            "for (var i = 0; i < 8; i++) { for (var j = 0; j <= 7; j++) { tile[i * 8 + j] = 1u; } }",
            "for (var s = 32u; s > 0u; s >>= 1u) { tile[flat + s] = 1u; }",
            "for (var i = 63; i >= 0; i--) { tile[i] = 1u; }",
            "tile[n % 64u] = tile[n & 63u] + tile[min(n, 63u)] + tile[n >> 26u];",
            "at(flat); at(flat + 32u);",
        ] {
            assert!(is_proven(body), "{body}");
        }
    }

    #[test]
    fn indices_that_can_stray_are_not() {
        for body in [
            "for (var i = 0u; i <= 4u; i++) { tile[lane.x * 4u + i] = 1u; }",
            "for (var i = 0u; i < 64u; i++) { i += n; tile[i] = 1u; }",
            "for (var i = 0u; i < 64u; i++) { change(&i); tile[i] = 1u; }",
            "for (var i = 0; i < 64; i--) { tile[i] = 1u; }",
            "for (var i = 0; i < 64; i += 2147483647) { tile[i] = 1u; }",
            "var i = 0u; for (; i < 64u; i++) {} tile[i] = 1u;",
            "var i = 0u; loop { tile[i] = 1u; continuing { i++; break if i > 64u; } }",
            "var i = 0u; loop { if n > 0u { i = 64u; continue; } tile[i] = 1u; break; }",
            "var i = n; let small = i < 64u; i = n * 2u; if small { tile[i] = 1u; }",
            "var i = 0u; switch n { case 1u, 2u: { i = 64u; break; } default: {} } tile[i] = 1u;",
            "tile[lane.x - 1u] = 1u;",
            "tile[i32(n) % 64] = 1u;",
            "tile[u32(f32(flat) * 3.0)] = 1u;",
            "at(flat); at(flat + 33u);",
        ] {
            assert!(!is_proven(body), "{body}");
        }
    }
}
