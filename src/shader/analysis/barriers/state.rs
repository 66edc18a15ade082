//! What is known at one point of a kernel, and the scopes where invocations that parted meet again.

use naga::Span;

use super::value::Value;

#[derive(Clone)]
pub(super) struct Variable {
    pub value: Value,
    /// When it may last have been stored to, by the clock of the walk.
    pub stored_at: u64,
}

#[derive(Clone)]
pub(super) struct State {
    /// The module's variables, then those of each open call.
    pub variables: Vec<Variable>,
    /// The open scopes that some invocations have left, by depth, each with the condition to blame.
    pub left: Vec<(usize, Span)>,
}

impl State {
    /// Adds a path to those that reach a point. `None` is a point that nothing reaches.
    pub fn merge(point: &mut Option<Self>, path: Option<Self>) {
        let (Some(this), Some(path)) = (point.as_mut(), path.as_ref()) else {
            *point = point.take().or(path);
            return;
        };
        for (own, other) in this.variables.iter_mut().zip(&path.variables) {
            *own = Variable { value: own.value.either(&other.value), stored_at: own.stored_at.max(other.stored_at) };
        }
        path.left.iter().for_each(|&(depth, condition)| this.leave(depth, condition));
    }

    pub fn leave(&mut self, depth: usize, condition: Span) {
        if self.left.iter().all(|&(other, _)| other != depth) {
            self.left.push((depth, condition));
        }
    }

    /// Whether a round of a loop that began at `start` has added nothing to `earlier`.
    pub fn repeats(&self, earlier: &Self, start: u64) -> bool {
        let is_same = |(new, old): (&Variable, &Variable)| {
            new.value == old.value && (new.stored_at > start) == (old.stored_at > start)
        };
        self.left.len() == earlier.left.len() && self.variables.iter().zip(&earlier.variables).all(is_same)
    }

    pub fn weight(&self) -> usize {
        self.variables.iter().map(|variable| variable.value.weight()).sum::<usize>() + self.left.len()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Call,
    Loop,
    /// The body of a loop, which `continue` leaves.
    Round,
    Switch,
    If,
}

/// Where and when invocations took different paths.
#[derive(Clone, Copy)]
pub(super) struct Divergence {
    pub condition: Span,
    pub since: u64,
}

pub(super) struct Scope {
    pub kind: Kind,
    pub start: u64,
    pub divergence: Option<Divergence>,
    /// The paths that have reached its end.
    pub end: Option<State>,
    /// The outer scopes that are left after invocations have parted in this one, by depth.
    pub exits: Vec<usize>,
}

impl Scope {
    pub fn diverge(&mut self, condition: Span, since: u64) {
        let divergence = self.divergence.get_or_insert(Divergence { condition, since });
        divergence.since = divergence.since.min(since);
    }

    pub fn exit_to(&mut self, depth: usize) {
        if !self.exits.contains(&depth) {
            self.exits.push(depth);
        }
    }
}
