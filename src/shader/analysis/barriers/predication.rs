//! Rewrites functions so that every invocation meets every barrier, whichever path it is on.
//!
//! A branch or loop that holds a barrier is entered by all invocations. One that would not be there
//! is paused: a variable holds the level of the construct that it waits for the end of, and all
//! but the barriers is guarded by a test of that variable. Inner constructs have higher levels.
//! A paused invocation computes nothing, so a loop ends by a vote that none is left in it.

use naga::BinaryOperator::{Add, And, Equal, Greater, NotEqual};
use naga::compact::{KeepUnused, compact};
use naga::valid::ModuleInfo;
use naga::{
    AddressSpace, ArraySize, Barrier, Block, Expression, Function, GlobalVariable, Handle, Literal, MemoryDecorations,
    Module, Scalar, Span, Statement, SwitchCase, TypeInner,
};

use super::Barriers;
use super::regions::Regions;
use crate::shader::ir::functions;
use crate::shader::library::workgroup;
use crate::shader::rewrite::writer::{Value, WORD, Writer, add_type};

/// The level of an invocation that is not paused.
const RUNNING: u32 = u32::MAX;
/// The level of one that waits for the end of the function.
const RETURNED: u32 = 0;

/// The variables that the rewrite adds. Compaction removes those that stay unused.
#[derive(Clone, Copy)]
struct Globals {
    /// Tells a function that this invocation is paused in its caller.
    is_paused: Handle<GlobalVariable>,
    /// How many votes there have been.
    votes: Handle<GlobalVariable>,
    /// The numbers of the latest even and odd votes that had a voter. With two, a vote cannot
    /// overwrite the last one before all have read it.
    ballots: Handle<GlobalVariable>,
}

/// `starts` gives, for each function, the first statement of its body to predicate.
pub(super) fn rewrite(
    original: &Module,
    info: &ModuleInfo,
    barriers: &Barriers,
    mut starts: Vec<Option<usize>>,
) -> Module {
    let mut module = original.clone();
    let base = add_type(&mut module.types, TypeInner::Atomic(Scalar::U32));
    let mut add = |name: &str, space, inner| {
        let (name, ty) = (Some(format!("emcompute_{name}")), add_type(&mut module.types, inner));
        let memory_decorations = MemoryDecorations::empty();
        let variable = GlobalVariable { name, space, binding: None, ty, init: None, memory_decorations };
        module.global_variables.append(variable, Span::UNDEFINED)
    };
    let size = ArraySize::Constant(2.try_into().expect("two is not zero"));
    let globals = Globals {
        is_paused: add("is_paused", AddressSpace::Private, TypeInner::Scalar(Scalar::BOOL)),
        votes: add("votes", AddressSpace::Private, WORD),
        ballots: add("ballots", AddressSpace::WorkGroup, TypeInner::Array { base, size, stride: 4 }),
    };
    let targets = module.functions.iter_mut().map(|(_, function)| function);
    let targets = targets.chain([&mut module.entry_points[0].function]);
    // Backwards, this sees every call before its callee.
    for (position, (target, (function, info))) in
        Vec::from_iter(targets.zip(functions(original, info))).into_iter().enumerate().rev()
    {
        let Some(start) = starts[position].filter(|_| !workgroup::is_for_all(function)) else { continue };
        let mut spilled = vec![false; function.expressions.len()];
        // The first pass finds the values that outlive their guards, and the second keeps them in variables.
        for _pass in 0..2 {
            *target = Function { named_expressions: Default::default(), ..function.clone() };
            let mut writer = Writer::new(&mut module.types, target);
            let mut regions = Regions::new(original, function, info, spilled);
            function.body[..start].iter().for_each(|statement| regions.keep(&mut writer, statement));
            let word = add_type(writer.types, WORD);
            let level = writer.local(word);
            let result = function.result.as_ref().map(|result| writer.local(result.ty));
            let mut body = Body { barriers, globals, regions, level, result, starts: &mut starts, must_vote: None };
            body.function(&mut writer, &function.body[start..]);
            writer.finish();
            spilled = body.regions.spilled;
        }
    }
    compact(&mut module, KeepUnused::No);
    module
}

/// What encloses a statement.
#[derive(Clone, Copy)]
struct Place {
    /// The lowest level that no enclosing construct has.
    free_level: u32,
    /// The levels that `break` and `continue` pause at, unless they belong to a construct with no barrier.
    break_level: Option<u32>,
    continue_level: Option<u32>,
}

impl Place {
    /// Whether a real `break` takes a paused invocation towards the next guard.
    fn can_break(self) -> bool {
        self.break_level.is_none()
    }
}

struct Body<'a> {
    barriers: &'a Barriers,
    globals: Globals,
    regions: Regions<'a>,
    level: Value,
    result: Option<Value>,
    starts: &'a mut [Option<usize>],
    /// The level of the innermost loop, until one of its barriers has been used for its vote.
    must_vote: Option<u32>,
}

impl Body<'_> {
    fn function(&mut self, writer: &mut Writer<'_>, statements: &[Statement]) {
        let flag = writer.add(Expression::GlobalVariable(self.globals.is_paused));
        let (condition, accept, reject) = (writer.load(flag), writer.word(RETURNED), writer.word(RUNNING));
        let level = writer.add(Expression::Select { condition, accept, reject });
        writer.store(self.level, level);
        let place = Place { free_level: RETURNED + 1, break_level: Some(RETURNED), continue_level: None };
        self.guarded(writer, statements, place, false);
        let value = self.result.map(|result| writer.load(result));
        writer.push(Statement::Return { value });
    }

    fn level_is(&self, writer: &mut Writer<'_>, operator: naga::BinaryOperator, level: u32) -> Value {
        let (own, level) = (writer.load(self.level), writer.word(level));
        writer.binary(own, operator, level)
    }

    fn set_level(&self, writer: &mut Writer<'_>, level: u32) {
        let level = writer.word(level);
        writer.store(self.level, level);
    }

    fn change_level(&self, writer: &mut Writer<'_>, from: u32, to: u32) {
        let condition = self.level_is(writer, Equal, from);
        writer.when(condition, |writer| self.set_level(writer, to));
    }

    /// A region that only running invocations enter.
    fn guard(&mut self, writer: &mut Writer<'_>, write: impl FnOnce(&mut Self, &mut Writer<'_>)) {
        let (condition, outer) = (self.level_is(writer, Equal, RUNNING), self.regions.open());
        writer.when(condition, |writer| write(self, writer));
        self.regions.close(outer);
    }

    /// Writes statements, with a new guard after each that may pause. With `all_run`, no paused
    /// invocation comes here, and the statements hold no barrier. Returns whether any may pause.
    fn guarded(&mut self, writer: &mut Writer<'_>, mut rest: &[Statement], place: Place, all_run: bool) -> bool {
        let pauses = !all_run || self.until_pause(writer, &mut rest, place);
        self.regions.hoist(writer, rest);
        while let Some((first, others)) = rest.split_first() {
            if self.barriers.are_in(first) {
                self.for_all(writer, first, place);
                rest = others;
            } else {
                self.guard(writer, |this, writer| _ = this.until_pause(writer, &mut rest, place));
            }
        }
        pauses
    }

    /// Takes statements up to a barrier, or through one after which a guard is needed. Returns whether any may pause.
    fn until_pause(&mut self, writer: &mut Writer<'_>, rest: &mut &[Statement], place: Place) -> bool {
        let mut pauses = false;
        while let Some((first, others)) = rest.split_first().filter(|(first, _)| !self.barriers.are_in(first)) {
            *rest = others;
            pauses |= self.for_running(writer, first, place);
            if pauses && !place.can_break() {
                break;
            }
        }
        pauses
    }

    /// Writes a statement that holds no barrier. Returns whether it may pause.
    fn for_running(&mut self, writer: &mut Writer<'_>, statement: &Statement, place: Place) -> bool {
        let mut pauses = false;
        let mut nested = |this: &mut Self, writer: &mut Writer<'_>, block: &Block, place| {
            writer.nested(|writer| pauses |= this.guarded(writer, block, place, true))
        };
        let exit_level = match *statement {
            Statement::Return { value } => {
                if let Some((result, value)) = self.result.zip(value) {
                    let value = self.regions.get(writer, value);
                    writer.store(result, value);
                }
                Some(RETURNED)
            }
            Statement::Break => place.break_level,
            Statement::Continue => place.continue_level,
            _ => None,
        };
        if let Some(level) = exit_level {
            self.set_level(writer, level);
            if place.can_break() {
                writer.push(Statement::Break);
            }
            return true;
        }
        let rewritten = match *statement {
            Statement::Emit(ref range) => {
                range.clone().for_each(|value| self.regions.emit(writer, value));
                return false;
            }
            Statement::Block(ref body) => Statement::Block(nested(self, writer, body, place)),
            Statement::If { condition, ref accept, ref reject } => Statement::If {
                condition: self.regions.get(writer, condition),
                accept: nested(self, writer, accept, place),
                reject: nested(self, writer, reject, place),
            },
            Statement::Switch { selector, ref cases } => {
                let (selector, inner) = (self.regions.get(writer, selector), Place { break_level: None, ..place });
                let cases =
                    cases.iter().map(|case| SwitchCase { body: nested(self, writer, &case.body, inner), ..*case });
                Statement::Switch { selector, cases: cases.collect() }
            }
            Statement::Loop { ref body, ref continuing, mut break_if } => {
                let inner = Place { break_level: None, continue_level: None, ..place };
                let body = nested(self, writer, body, inner);
                let continuing = writer.nested(|writer| {
                    self.guarded(writer, continuing, inner, true);
                    break_if = break_if.map(|condition| self.regions.get(writer, condition));
                });
                Statement::Loop { body, continuing, break_if }
            }
            _ => {
                self.regions.push(writer, statement);
                return false;
            }
        };
        writer.push(rewritten);
        if pauses && place.can_break() && matches!(statement, Statement::Switch { .. } | Statement::Loop { .. }) {
            let is_paused = self.level_is(writer, NotEqual, RUNNING);
            writer.when(is_paused, |writer| writer.push(Statement::Break));
        }
        pauses
    }

    /// Writes a statement that is or holds a barrier.
    fn for_all(&mut self, writer: &mut Writer<'_>, statement: &Statement, place: Place) {
        let end = place.free_level;
        match *statement {
            Statement::Block(ref body) => _ = self.guarded(writer, body, place, false),
            Statement::If { condition, ref accept, ref reject } => {
                self.guard(writer, |this, writer| {
                    let condition = this.regions.get(writer, condition);
                    let [accept, reject] = [1, 2].map(|arm| writer.nested(|writer| this.set_level(writer, end + arm)));
                    writer.push(Statement::If { condition, accept, reject });
                });
                self.arms(writer, &[(accept, false), (reject, false)], place);
            }
            Statement::Switch { selector, ref cases } => {
                self.guard(writer, |this, writer| {
                    let selector = this.regions.get(writer, selector);
                    let cases = (1..).zip(cases).map(|(arm, case)| SwitchCase {
                        body: writer.nested(|writer| this.set_level(writer, end + arm)),
                        fall_through: false,
                        value: case.value,
                    });
                    let cases = cases.collect();
                    writer.push(Statement::Switch { selector, cases });
                });
                let arms = Vec::from_iter(cases.iter().map(|case| (&case.body, case.fall_through)));
                self.arms(writer, &arms, Place { break_level: Some(end), ..place });
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let inner = Place { free_level: end + 2, break_level: Some(end), continue_level: Some(end + 1) };
                let outer_vote = self.must_vote.replace(end);
                let body = writer.nested(|writer| {
                    self.guarded(writer, body, inner, false);
                    self.change_level(writer, end + 1, RUNNING);
                    self.guarded(writer, continuing, inner, false);
                    if let Some(condition) = break_if {
                        self.guard(writer, |this, writer| {
                            let condition = this.regions.get(writer, condition);
                            writer.when(condition, |writer| this.set_level(writer, end));
                        });
                    }
                    if self.must_vote.is_some() {
                        self.barrier(writer, Barrier::WORK_GROUP);
                    }
                });
                self.must_vote = outer_vote;
                writer.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
                self.change_level(writer, end, RUNNING);
            }
            Statement::Call { function, .. } => {
                self.starts[function.index()] = Some(0);
                let flag = writer.add(Expression::GlobalVariable(self.globals.is_paused));
                let is_paused = self.level_is(writer, NotEqual, RUNNING);
                writer.store(flag, is_paused);
                self.regions.push(writer, statement);
                let cleared = writer.add(Expression::Literal(Literal::Bool(false)));
                writer.store(flag, cleared);
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.barrier(writer, Barrier::WORK_GROUP);
                self.guard(writer, |this, writer| {
                    let pointer = this.regions.get(writer, pointer);
                    let value = writer.load(pointer);
                    this.regions.define(writer, result, value);
                });
                self.barrier(writer, Barrier::WORK_GROUP);
            }
            Statement::ControlBarrier(scope) => self.barrier(writer, scope),
            _ => unreachable!("nothing else holds a barrier"),
        }
    }

    /// Runs the arms of a branch in turn, each with whether it falls through. The invocations of
    /// the first wait at the level after the free one, and so on.
    fn arms(&mut self, writer: &mut Writer<'_>, arms: &[(&Block, bool)], place: Place) {
        let end = place.free_level;
        for (level, &(body, falls_through)) in (end + 1..).zip(arms) {
            self.change_level(writer, level, RUNNING);
            self.guarded(writer, body, Place { free_level: end + 1 + arms.len() as u32, ..place }, false);
            if !falls_through {
                self.change_level(writer, RUNNING, end);
            }
        }
        self.change_level(writer, end, RUNNING);
    }

    /// A loop votes at its first barrier, which spares it one of its own.
    fn barrier(&mut self, writer: &mut Writer<'_>, scope: Barrier) {
        let Some(loop_level) = self.must_vote.take() else { return writer.push(Statement::ControlBarrier(scope)) };
        let [votes, ballots] =
            [self.globals.votes, self.globals.ballots].map(|variable| writer.add(Expression::GlobalVariable(variable)));
        let (last, one) = (writer.load(votes), writer.word(1));
        let number = writer.binary(last, Add, one);
        writer.store(votes, number);
        let index = writer.binary(number, And, one);
        let ballot = writer.add(Expression::Access { base: ballots, index });
        let is_in_loop = self.level_is(writer, Greater, loop_level);
        writer.when(is_in_loop, |writer| writer.store(ballot, number));
        writer.push(Statement::ControlBarrier(scope | Barrier::WORK_GROUP));
        let latest = writer.load(ballot);
        let is_over = writer.binary(latest, NotEqual, number);
        writer.when(is_over, |writer| writer.push(Statement::Break));
    }
}
