//! Makes sure that all the invocations of a workgroup meet at each barrier.
//!
//! [`uniformity`] refuses a barrier that only some of them reach, unless the others have returned.
//! [`predication`] then makes those that have returned meet it too.

mod expressions;
mod predication;
mod regions;
mod state;
mod uniformity;
mod value;

use std::collections::HashSet;

use naga::valid::ModuleInfo;
use naga::{Barrier, Block, Expression, Function, Literal, Module, Statement};

use crate::shader::front::diagnostic::Diagnostic;

/// The module with its early returns predicated, if a barrier follows any.
pub(crate) fn reconcile(module: &Module, info: &ModuleInfo) -> Result<Option<Module>, Diagnostic> {
    let barriers = Barriers::find(module, info);
    if module.entry_points[0].workgroup_size == [1; 3] || barriers.functions.last() == Some(&false) {
        return Ok(None);
    }
    let starts = uniformity::analyse(module, info)?;
    Ok(starts.iter().any(Option::is_some).then(|| predication::rewrite(module, info, &barriers, starts)))
}

/// What holds a barrier, at any depth and through calls.
#[derive(Default)]
struct Barriers {
    /// The entry point is last.
    functions: Vec<bool>,
    statements: HashSet<*const Statement>,
}

impl Barriers {
    fn find(module: &Module, info: &ModuleInfo) -> Self {
        let mut this = Self::default();
        for (function, _) in crate::shader::ir::functions(module, info) {
            let found = this.search(module, function, &function.body);
            this.functions.push(found);
        }
        this
    }

    fn search(&mut self, module: &Module, function: &Function, block: &Block) -> bool {
        let before = self.statements.len();
        for statement in block {
            let mut found = match *statement {
                Statement::Call { function, .. } => self.functions[function.index()],
                _ => is_barrier(statement),
            };
            for inner in live_blocks(module, function, statement) {
                found |= self.search(module, function, inner);
            }
            self.statements.extend(found.then_some(&raw const *statement));
        }
        self.statements.len() > before
    }

    fn are_in(&self, statement: &Statement) -> bool {
        self.statements.contains(&&raw const *statement)
    }
}

/// Whether the whole workgroup waits here. A subgroup's barrier does not count.
fn is_barrier(statement: &Statement) -> bool {
    match *statement {
        Statement::ControlBarrier(scope) => !scope.contains(Barrier::SUB_GROUP),
        _ => matches!(statement, Statement::WorkGroupUniformLoad { .. }),
    }
}

/// The blocks of a statement, less one that a constant condition rules out.
fn live_blocks<'a>(module: &Module, function: &Function, statement: &'a Statement) -> Vec<&'a Block> {
    match statement {
        Statement::Block(body) => vec![body],
        Statement::If { condition, accept, reject } => match literal(module, &function.expressions[*condition]) {
            Some(Literal::Bool(holds)) => vec![if holds { accept } else { reject }],
            _ => vec![accept, reject],
        },
        Statement::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        Statement::Loop { body, continuing, .. } => vec![body, continuing],
        _ => Vec::new(),
    }
}

fn literal(module: &Module, expression: &Expression) -> Option<Literal> {
    match *expression {
        Expression::Literal(literal) => Some(literal),
        Expression::Constant(constant) => literal(module, &module.global_expressions[module.constants[constant].init]),
        _ => None,
    }
}
