//! What a function's variables hold, as the walk passes through it.

use naga::proc::any_statement;
use naga::{BinaryOperator, Block, Expression, Function, Handle, Module, ScalarKind, Statement, TypeInner};

use super::value::{GlobalLinear, Value};

pub(super) struct Locals<'a> {
    module: &'a Module,
    function: &'a Function,
    values: Vec<Value>,
    /// A counter only ever starts at a literal or steps by one, so each round of a loop gives every
    /// invocation the same value.
    is_counter: Vec<bool>,
    /// Of the outermost loop that was last entered.
    grid_strides: Vec<usize>,
}

impl<'a> Locals<'a> {
    /// `expressions` has the values of the function's literals.
    pub fn new(module: &'a Module, function: &'a Function, expressions: &[Value]) -> Self {
        let arena = &function.expressions;
        let is_literal =
            |value| matches!(arena[value], Expression::Literal(_) | Expression::Constant(_) | Expression::ZeroValue(_));
        let counts = |variable, value| match arena[value] {
            Expression::Binary { left, right, .. } => {
                is_literal(right) && matches!(arena[left], Expression::Load { pointer } if pointer == variable)
            }
            _ => is_literal(value),
        };
        let mut is_counter = vec![true; function.local_variables.len()];
        each_write(function, &function.body, |local, pointer, stored| {
            let is_whole = matches!(arena[pointer], Expression::LocalVariable(_));
            is_counter[local] &= is_whole && stored.is_some_and(|value| counts(pointer, value));
        });
        let initial = |(_, local): (_, &naga::LocalVariable)| {
            local.init.filter(|&init| is_literal(init)).map_or(Value::UNIFORM, |init| expressions[init.index()].clone())
        };
        Self {
            module,
            function,
            values: function.local_variables.iter().map(initial).collect(),
            is_counter,
            grid_strides: Vec::new(),
        }
    }

    pub fn load(&self, pointer: Handle<Expression>) -> Value {
        match self.function.expressions[pointer] {
            Expression::LocalVariable(local) => self.values[local.index()].clone(),
            Expression::AccessIndex { base, index } => self.load(base).component(index as usize),
            _ => Value::Unknown,
        }
    }

    /// Follows whole variables and the components of integer vectors. Any other store leaves its variable unknown.
    pub fn store(&mut self, pointer: Handle<Expression>, stored: &Value) {
        let Some(local) = variable_of(self.function, pointer) else { return };
        let (ty, old) = (self.function.local_variables[local].ty, &self.values[local.index()]);
        self.values[local.index()] = match (&self.function.expressions[pointer], &self.module.types[ty].inner) {
            (Expression::LocalVariable(_), _) => stored.clone(),
            (&Expression::AccessIndex { index, .. }, &TypeInner::Vector { size, scalar })
                if scalar.kind != ScalarKind::Float =>
            {
                let component = |at| if at == index as usize { stored.clone() } else { old.component(at) };
                Value::Vector((0..size as usize).map(component).collect())
            }
            _ => Value::Unknown,
        };
    }

    /// Call this on entering a loop. It notes the variables that start at the invocation's id, and that the loop only
    /// steps by a number which is computed, as the size of the grid is.
    pub fn find_grid_strides(&mut self, blocks: [&Block; 2]) {
        let (arena, id) = (&self.function.expressions, Value::Number(GlobalLinear::along(0, 1, 0)));
        let steps = |variable, value| match arena[value] {
            Expression::Binary { op: BinaryOperator::Add, left, right } => {
                matches!(arena[left], Expression::Load { pointer } if pointer == variable)
                    && !matches!(arena[right], Expression::Literal(_) | Expression::Constant(_))
            }
            _ => false,
        };
        let mut writes = Vec::new();
        for block in blocks {
            each_write(self.function, block, |local, pointer, stored| {
                writes.push((local, stored.is_some_and(|value| steps(pointer, value))));
            });
        }
        // A write that is no step sorts first, and so is the one that stays.
        writes.sort_unstable();
        writes.dedup_by_key(|&mut (local, _)| local);
        let found = writes.into_iter().filter(|&(local, is_step)| is_step && self.values[local] == id);
        self.grid_strides = found.map(|(local, _)| local).collect();
    }

    pub fn is_indexed_by_grid_stride(&self, pointer: Handle<Expression>) -> bool {
        let arena = &self.function.expressions;
        let Expression::Access { index, .. } = arena[pointer] else { return false };
        let Expression::Load { pointer } = arena[index] else { return false };
        variable_of(self.function, pointer).is_some_and(|local| self.grid_strides.contains(&local.index()))
    }

    /// For a point where the block may have run any number of times, or in part.
    pub fn forget_writes(&mut self, block: &Block) {
        each_write(self.function, block, |local, _, _| {
            self.values[local] = if self.is_counter[local] { Value::UNIFORM } else { Value::Unknown };
        });
    }
}

fn variable_of(function: &Function, pointer: Handle<Expression>) -> Option<Handle<naga::LocalVariable>> {
    match function.expressions[pointer] {
        Expression::LocalVariable(local) => Some(local),
        Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => variable_of(function, base),
        _ => None,
    }
}

/// Gives the variable, the pointer and the value of each write. A call that is given a pointer has no value.
fn each_write(
    function: &Function,
    block: &Block,
    mut visit: impl FnMut(usize, Handle<Expression>, Option<Handle<Expression>>),
) {
    let mut note = |pointer, stored| variable_of(function, pointer).map(|local| visit(local.index(), pointer, stored));
    any_statement(block, &mut |statement| {
        if let Statement::Store { pointer, value } = *statement {
            note(pointer, Some(value));
        } else if let Statement::Call { arguments, .. } = statement {
            arguments.iter().for_each(|&argument| _ = note(argument, None));
        }
        false
    });
}
