//! How deeply Mesa nests a function's branches, which is deeper than they are written.
//!
//! It turns each case of a switch, and all that follows an early exit, into a nested branch. The
//! `break`s of a loop nest like that only where it unrolls the loop.

use naga::{AddressSpace, Block, Expression, Function, Handle, Module, Statement};

use crate::shader::rewrite::operands;

/// The most rounds that Mesa unrolls. If a round can leave the loop, the next is nested in it.
const UNROLLED_ROUNDS: u64 = 32;

#[derive(Clone, Copy, Default)]
pub(crate) struct Depth {
    plain: u64,
    /// With one loop unrolled. Mesa does not unroll a loop round one that has grown so much.
    pub unrolled: u64,
}

impl Depth {
    fn max(self, other: Self) -> Self {
        Self { plain: self.plain.max(other.plain), unrolled: self.unrolled.max(other.unrolled) }
    }

    fn plus(self, levels: u64) -> Self {
        Self { plain: self.plain + levels, unrolled: self.unrolled + levels }
    }
}

/// The depth of some code, and the levels that each kind of exit from it adds to what follows.
#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: Depth,
    returns: u64,
    continues: u64,
    breaks: u64,
}

impl Nesting {
    fn max(self, other: Self) -> Self {
        Self {
            depth: self.depth.max(other.depth),
            returns: self.returns.max(other.returns),
            continues: self.continues.max(other.continues),
            breaks: self.breaks.max(other.breaks),
        }
    }
}

/// `callees` has the depth of each earlier function.
pub(crate) fn depth(module: &Module, function: &Function, callees: &[Depth]) -> Depth {
    let mut is_data: Vec<bool> = Vec::with_capacity(function.expressions.len());
    for (_, expression) in function.expressions.iter() {
        is_data.push(match *expression {
            Expression::FunctionArgument(_) => callees.len() == module.functions.len(),
            Expression::GlobalVariable(variable) => {
                !matches!(module.global_variables[variable].space, AddressSpace::Private | AddressSpace::Uniform)
            }
            _ => operands::of_expression(&mut expression.clone()).iter().any(|operand| is_data[operand.index()]),
        });
    }
    Walk { callees, is_data }.block(&function.body, false).depth
}

struct Walk<'a> {
    callees: &'a [Depth],
    /// Whether each expression is made from ids or memory. The driver may work out any other.
    is_data: Vec<bool>,
}

impl Walk<'_> {
    fn block(&self, block: &Block, breaks_nest: bool) -> Nesting {
        let mut total = Nesting::default();
        for statement in block {
            let own = self.statement(statement, breaks_nest);
            total = Nesting {
                depth: total.depth.max(own.depth.plus(total.returns + total.continues + total.breaks)),
                returns: total.returns + own.returns,
                continues: total.continues + own.continues,
                breaks: total.breaks + own.breaks,
            };
        }
        total
    }

    fn statement(&self, statement: &Statement, breaks_nest: bool) -> Nesting {
        let plain = Nesting::default();
        match statement {
            Statement::Block(body) => self.block(body, breaks_nest),
            // The exits in a branch count after it too, as the driver may find that it is always taken.
            Statement::If { accept, reject, .. } => {
                let inner = self.block(accept, breaks_nest).max(self.block(reject, breaks_nest));
                Nesting { depth: inner.depth.plus(1), ..inner }
            }
            Statement::Switch { cases, .. } => {
                let bodies = cases.iter().filter(|case| !case.fall_through).count() as u64;
                let inner = cases.iter().map(|case| self.block(&case.body, true)).fold(plain, Nesting::max);
                Nesting { depth: inner.depth.plus(1 + bodies), breaks: 0, ..inner }
            }
            Statement::Loop { body, continuing, break_if } => {
                let mut exits = Vec::new();
                self.find_exits(body, None, true, &mut exits);
                exits.extend(break_if.map(|condition| !self.is_data[condition.index()]));
                // With a later exit that is always taken, the loop runs once.
                let inner = self.block(body, exits.iter().skip(1).any(|&may_be_known| may_be_known));
                let rest = self.block(continuing, false).depth.plus(inner.breaks);
                let mut depth = inner.depth.max(rest).plus(1);
                if exits.len() >= 2 && exits.contains(&true) {
                    depth.unrolled = depth.unrolled.max(depth.plain + UNROLLED_ROUNDS);
                }
                Nesting { depth, returns: inner.returns.min(1), ..plain }
            }
            Statement::Call { function, .. } => Nesting { depth: self.callees[function.index()], ..plain },
            Statement::Return { .. } => Nesting { returns: 1, ..plain },
            Statement::Continue => Nesting { continues: 1, ..plain },
            Statement::Break => Nesting { breaks: breaks_nest.into(), ..plain },
            _ => plain,
        }
    }

    /// Lists the ways out of a loop, with whether the driver may know when each is taken.
    fn find_exits(
        &self,
        block: &Block,
        condition: Option<Handle<Expression>>,
        breaks_leave: bool,
        exits: &mut Vec<bool>,
    ) {
        let may_be_known = condition.is_none_or(|condition| !self.is_data[condition.index()]);
        for statement in block {
            match statement {
                Statement::Block(body) => self.find_exits(body, condition, breaks_leave, exits),
                Statement::If { condition, accept, reject } => {
                    let before = exits.len();
                    self.find_exits(accept, Some(*condition), breaks_leave, exits);
                    let between = exits.len();
                    // If both branches leave, the condition does not matter.
                    self.find_exits(reject, Some(*condition).filter(|_| between == before), breaks_leave, exits);
                }
                Statement::Switch { cases, .. } => {
                    cases.iter().for_each(|case| self.find_exits(&case.body, condition, false, exits));
                }
                Statement::Return { .. } => exits.push(may_be_known),
                Statement::Break if breaks_leave => exits.push(may_be_known),
                _ => {}
            }
        }
    }
}
