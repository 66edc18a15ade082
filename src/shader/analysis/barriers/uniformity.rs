//! Follows the kernel into every call, to find the barriers that only some invocations reach.
//!
//! Values are described for the invocations that run together. Where some leave a scope and others
//! stay, they meet again at its end, and what has been stored since they parted then varies.

use std::collections::HashMap;

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{Block, Expression, Function, Handle, Module, Span, Statement};

use super::expressions::{Frame, input};
use super::state::{Divergence, Kind, Scope, State, Variable};
use super::value::Value;
use super::{is_barrier, live_blocks};
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::ir::{functions, user_range};

/// How many values the walk may compute or copy, which bounds its time and memory on any kernel.
const BUDGET: usize = 1 << 23;
/// How deeply blocks may nest through calls, which bounds its stack.
const MAX_DEPTH: usize = 4096;

enum Stop {
    Refused(Diagnostic),
    OverBudget,
}

type Walked<T = ()> = Result<T, Stop>;

/// For each function where a barrier follows a return that only some invocations take, the position
/// in its body of the first statement with such a return.
pub(super) fn analyse(module: &Module, info: &ModuleInfo) -> Result<Vec<Option<usize>>, Diagnostic> {
    let functions: Vec<_> = functions(module, info).collect();
    let (count, entry) = (functions.len(), &module.entry_points[0]);
    let variables = module.global_variables.iter().map(|_| Variable { value: Value::UNIFORM, stored_at: 0 });
    let mut walk = Walk {
        module,
        functions,
        state: Some(State { variables: variables.collect(), left: Vec::new() }),
        scopes: Vec::new(),
        clock: 0,
        budget: BUDGET,
        depth: 0,
        contexts: HashMap::new(),
        loop_heads: HashMap::new(),
        met_after_return: Vec::new(),
        starts: vec![None; count],
    };
    let inputs = entry.function.arguments.iter().map(|argument| input(module, argument.binding.as_ref(), argument.ty));
    match walk.call(count - 1, 0, &Vec::from_iter(inputs)) {
        Ok(_) => Ok(walk.starts),
        Err(Stop::Refused(problem)) => Err(problem),
        // Predication is right for any control flow.
        Err(Stop::OverBudget) => Ok((0..count).map(|position| (position + 1 == count).then_some(0)).collect()),
    }
}

/// A statement, in the chain of calls that has this number.
type Site = (usize, *const Statement);

struct Walk<'a> {
    module: &'a Module,
    functions: Vec<(&'a Function, &'a FunctionInfo)>,
    state: Option<State>,
    scopes: Vec<Scope>,
    clock: u64,
    budget: usize,
    depth: usize,
    /// The number of the chain of calls that each call makes.
    contexts: HashMap<Site, usize>,
    /// What held at the head of each loop, and when it began. Starting from there the next time
    /// keeps the rounds of nested loops from multiplying.
    loop_heads: HashMap<Site, (State, u64)>,
    /// The open calls, by depth, in which a barrier follows an early return.
    met_after_return: Vec<usize>,
    starts: Vec<Option<usize>>,
}

impl<'a> Walk<'a> {
    fn spend(&mut self, amount: usize) -> Walked {
        self.budget = self.budget.checked_sub(amount).ok_or(Stop::OverBudget)?;
        Ok(())
    }

    fn copy(&mut self, state: &Option<State>) -> Walked<Option<State>> {
        self.spend(state.as_ref().map_or(0, State::weight)).map(|()| state.clone())
    }

    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// Returns the depth of the new scope.
    fn open(&mut self, kind: Kind) -> usize {
        let start = self.tick();
        self.scopes.push(Scope { kind, start, divergence: None, end: None, exits: Vec::new() });
        self.scopes.len() - 1
    }

    /// Sends the invocations that are here to the end of the innermost scope of one of these kinds.
    fn exit(&mut self, kinds: &[Kind]) {
        let depth = self.scopes.iter().rposition(|scope| kinds.contains(&scope.kind)).expect("the module is valid");
        if let Some(mut state) = self.state.take() {
            state
                .left
                .extract_if(.., |(inner, _)| *inner > depth)
                .for_each(|(inner, _)| self.scopes[inner].exit_to(depth));
            State::merge(&mut self.scopes[depth].end, Some(state));
        }
    }

    /// Notes that only some invocations leave the scope at `depth`.
    fn part(&mut self, depth: usize, Divergence { condition, since }: Divergence) {
        // Those that stay may go round a loop again.
        let outermost_loop = self.scopes[depth..].iter().find(|scope| scope.kind == Kind::Loop);
        let since = outermost_loop.map_or(since, |scope| scope.start);
        self.scopes[depth].diverge(condition, since);
        let waiting = self.scopes[depth..].iter_mut().flat_map(|scope| &mut scope.end);
        waiting.chain(&mut self.state).for_each(|state| state.leave(depth, condition));
    }

    /// Ends the innermost scope. Returns whether invocations took different paths through it.
    fn close(&mut self) -> bool {
        let Scope { divergence, end, exits, .. } = self.scopes.pop().expect("a scope is open");
        let depth = self.scopes.len();
        State::merge(&mut self.state, end);
        if let Some(state) = &mut self.state {
            state.left.retain(|&(other, _)| other < depth);
            let since = divergence.map_or(u64::MAX, |divergence| divergence.since);
            let stored = state.variables.iter_mut().filter(|variable| variable.stored_at > since);
            stored.for_each(|variable| variable.value = Value::Varying);
        }
        let Some(divergence) = divergence else { return false };
        exits.into_iter().for_each(|outer| self.part(outer, divergence));
        true
    }

    fn call(&mut self, position: usize, context: usize, arguments: &[Value]) -> Walked<Value> {
        let (function, info) = self.functions[position];
        let first_local = self.state.as_ref().map_or(0, |state| state.variables.len());
        self.spend(function.expressions.len() + first_local)?;
        let mut frame = Frame::new(self.module, function, info, context, arguments, first_local);
        let locals = function.local_variables.iter().map(|(_, local)| frame.initial(local.init));
        let locals: Vec<_> = locals.map(|value| Variable { value, stored_at: 0 }).collect();
        self.state.iter_mut().for_each(|state| state.variables.extend_from_slice(&locals));
        let depth = self.open(Kind::Call);
        let mut start = None;
        for (at, (statement, span)) in function.body.span_iter().enumerate() {
            self.statement(statement, *span, &mut frame)?;
            start = start.or(self.scopes[depth].divergence.map(|_| at));
        }
        if self.met_after_return.contains(&depth) {
            self.met_after_return.retain(|&other| other != depth);
            self.starts[position] = self.starts[position].into_iter().chain(start).min();
        }
        let has_diverged = self.close();
        self.state.iter_mut().for_each(|state| state.variables.truncate(first_local));
        Ok(frame.result.filter(|_| !has_diverged).unwrap_or(Value::Varying))
    }

    fn block(&mut self, block: &Block, frame: &mut Frame<'a>) -> Walked {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Stop::OverBudget);
        }
        block.span_iter().try_for_each(|(statement, span)| self.statement(statement, *span, frame))?;
        self.depth -= 1;
        Ok(())
    }

    fn statement(&mut self, statement: &Statement, span: Span, frame: &mut Frame<'a>) -> Walked {
        use Statement as S;
        self.spend(1)?;
        let stored_at = self.tick();
        let Some(state) = &mut self.state else { return Ok(()) };
        match *statement {
            S::Emit(ref range) => {
                for handle in range.clone() {
                    let value = frame.evaluate(handle, self.state.as_ref().expect("it is reached"));
                    self.spend(value.weight())?;
                    frame[handle] = value;
                }
            }
            S::Block(ref body) => self.block(body, frame)?,
            S::If { condition, .. } => self.branch(Kind::If, condition, (statement, span), frame)?,
            S::Switch { selector, .. } => self.branch(Kind::Switch, selector, (statement, span), frame)?,
            S::Loop { ref body, ref continuing, break_if } => {
                self.repeat(
                    (frame.context, statement),
                    [body, continuing],
                    break_if.map(|condition| (condition, span)),
                    frame,
                )?;
            }
            S::Break => self.exit(&[Kind::Loop, Kind::Switch]),
            S::Continue => self.exit(&[Kind::Round]),
            S::Return { value } => {
                let results = frame.result.take().into_iter().chain(value.map(|value| frame[value].clone()));
                frame.result = results.reduce(|first, second| first.either(&second));
                self.exit(&[Kind::Call]);
            }
            S::Store { pointer, value } => {
                if let Value::Pointer(variable, ref path) = frame[pointer] {
                    let value = state.variables[variable].value.with(path, &frame[value]);
                    state.variables[variable] = Variable { value, stored_at };
                }
            }
            S::Call { function, ref arguments, result } => {
                let fresh = self.contexts.len() + 1;
                let context = *self.contexts.entry((frame.context, statement)).or_insert(fresh);
                let arguments = Vec::from_iter(arguments.iter().map(|&argument| frame[argument].clone()));
                let value = self.call(function.index(), context, &arguments)?;
                result.into_iter().for_each(|result| frame[result] = value.clone());
            }
            S::WorkGroupUniformLoad { pointer, result } => {
                frame[result] = frame[pointer].clone();
                self.meet(span)?;
            }
            S::ControlBarrier(_) if is_barrier(statement) => self.meet(span)?,
            S::SubgroupGather { argument, result, .. } | S::SubgroupBallotFindBit { argument, result, .. } => {
                frame[result] = Value::computed_from([&frame[argument]]);
            }
            // Their results vary, as all values do until they are known not to.
            S::Atomic { .. } | S::SubgroupBallot { .. } | S::SubgroupCollectiveOperation { .. } => {}
            S::ControlBarrier(_) | S::MemoryBarrier(_) | S::ImageStore { .. } | S::ImageAtomic { .. } => {}
            S::DebugPrintf { .. } => {}
            S::Kill | S::RayQuery { .. } | S::RayPipelineFunction(_) | S::HitObject { .. } => {}
            S::CooperativeStore { .. } => {}
        }
        Ok(())
    }

    fn branch(
        &mut self,
        kind: Kind,
        on: Handle<Expression>,
        (statement, span): (&Statement, Span),
        frame: &mut Frame<'a>,
    ) -> Walked {
        let mut arms = live_blocks(self.module, frame.function, statement);
        if let Statement::Switch { cases, .. } = statement {
            // In WGSL only an empty case falls through.
            arms = cases.iter().filter(|case| !case.fall_through).map(|case| &case.body).collect();
        }
        let varies = arms.len() > 1 && !frame[on].is_uniform();
        // `if c { return; } else { rest }` is `if c { return; } rest`.
        let guard = arms.iter().position(|arm| varies && kind == Kind::If && ends_in_return(arm));
        let rest = guard.map(|guard| std::mem::replace(&mut arms[1 - guard], &NOTHING));
        let (depth, before) = (self.open(kind), self.state.take());
        for arm in arms {
            self.state = self.copy(&before)?;
            if varies {
                self.part(depth, Divergence { condition: frame.place(on, span), since: self.scopes[depth].start });
            }
            self.block(arm, frame)?;
            State::merge(&mut self.scopes[depth].end, self.state.take());
        }
        self.close();
        rest.map_or(Ok(()), |rest| self.block(rest, frame))
    }

    fn repeat(
        &mut self,
        site: Site,
        [body, continuing]: [&Block; 2],
        break_if: Option<(Handle<Expression>, Span)>,
        frame: &mut Frame<'a>,
    ) -> Walked {
        let depth = self.open(Kind::Loop);
        let (start, mut head) = (self.scopes[depth].start, self.state.take());
        if let Some((mut known, began)) = self.loop_heads.remove(&site) {
            let now = self.tick();
            known
                .variables
                .iter_mut()
                .for_each(|known| known.stored_at = if known.stored_at > began { now } else { 0 });
            State::merge(&mut head, Some(known));
        }
        loop {
            let earlier = self.copy(&head)?.expect("the loop is reached");
            self.state = head.clone();
            self.open(Kind::Round);
            self.block(body, frame)?;
            self.close();
            self.block(continuing, frame)?;
            if let Some((condition, span)) = break_if.filter(|_| self.state.is_some()) {
                State::merge(&mut self.scopes[depth].end, self.state.clone());
                if !frame[condition].is_uniform() {
                    self.part(depth, Divergence { condition: frame.place(condition, span), since: start });
                }
            }
            State::merge(&mut head, self.state.take());
            if head.as_ref().is_some_and(|head| head.repeats(&earlier, start)) {
                self.loop_heads.insert(site, (earlier, start));
                self.close();
                return Ok(());
            }
        }
    }

    fn meet(&mut self, barrier: Span) -> Walked {
        for &(depth, condition) in self.state.iter().flat_map(|state| &state.left) {
            if self.scopes[depth].kind != Kind::Call {
                return Err(Stop::Refused(refusal(barrier, condition)));
            } else if !self.met_after_return.contains(&depth) {
                self.met_after_return.push(depth);
            }
        }
        Ok(())
    }
}

static NOTHING: Block = Block::new();

/// naga ends each path through a function with a return of its own, which has no span.
fn ends_in_return(block: &Block) -> bool {
    matches!(block.span_iter().last(), Some((Statement::Return { .. }, span)) if span.is_defined())
}

fn refusal(barrier: Span, condition: Span) -> Diagnostic {
    let labels =
        [(barrier, "all the invocations of a workgroup must meet here"), (condition, "they take different paths here")];
    Diagnostic {
        message: "only some invocations reach this barrier, as the way to it depends on an invocation's id".into(),
        labels: labels.into_iter().filter_map(|(span, label)| Some((user_range(span)?, label.into()))).collect(),
        notes: vec![
            "move the barrier out of the branch or loop, or make the condition the same for the whole workgroup; \
             an invocation with nothing left to do may `return`"
                .into(),
        ],
    }
}
