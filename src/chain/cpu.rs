//! Runs a chain through its CPU functions, for machines that have no device.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::run::Checked;
use crate::Scalar;
use crate::error::{Result, ensure, error};
use crate::host::deadline::Deadline;
use crate::kernels::chains::algebra::Algebra;
use crate::kernels::chains::infer::{Typed, step_title};
use crate::kernels::chains::recipe::{Combiner, CpuFunction, Ending, Recipe, StepKind};
use crate::kernels::chains::reduce::nothing_to_reduce;
use crate::kernels::chains::sink::Sink;
use crate::kernels::number::{self, Bits};

/// The number of elements between two checks for an interrupt.
const INTERRUPT_INTERVAL: u32 = 4096;

/// The first expression that has no CPU function.
pub(super) fn missing_function(recipe: &Recipe<'_>) -> Option<String> {
    let step = recipe.steps.iter().position(|step| step.expression.cpu.is_none());
    let operation = || recipe.custom_operation().filter(|own| own.cpu.is_none()).map(|_| "the operation".into());
    step.map(|position| step_title(position, recipe.steps[position].kind)).or_else(operation)
}

/// Runs with a device too, so that a mismatch shows before the chain meets a machine without one.
pub(super) fn check_types(recipe: &Recipe<'_>, typed: &Typed) -> Result<()> {
    let check = |title: &dyn Fn() -> String, function: &CpuFunction<'_>, takes: &str, gives: &str| {
        for (verb, stated, inferred) in [("takes", function.takes, takes), ("gives", function.gives, gives)] {
            let stated = stated.map(Scalar::name);
            ensure!(
                stated.map_or(number::named(inferred).is_some() || inferred == "bool", |stated| stated == inferred),
                Layout,
                "{} {verb} {inferred} in WGSL, but its CPU function {verb} {}",
                title(),
                stated.unwrap_or("a single number")
            );
        }
        Ok(())
    };
    for (position, step) in recipe.steps.iter().enumerate() {
        let Some(function) = &step.expression.cpu else { continue };
        let gives = if step.kind == StepKind::Map { &typed.types[position + 1] } else { "bool" };
        check(&|| step_title(position, step.kind), function, &typed.types[position], gives)?;
    }
    let (operation, ty) = (
        recipe.custom_operation().and_then(|own| own.cpu.as_ref()),
        typed.types.last().expect("the source has a type"),
    );
    operation.map_or(Ok(()), |function| check(&|| "the operation".into(), function, ty, ty))
}

/// Calls `visit` with each element that the steps keep, and its index.
fn for_each(chain: &Checked<'_>, mut visit: impl FnMut(Bits, u32) -> Result<()>) -> Result<()> {
    let (mut deadline, mut reached) = (Deadline::new(None), 0);
    let one = |index: u32| {
        reached = index;
        if index.is_multiple_of(INTERRUPT_INTERVAL) {
            deadline.check()?;
        }
        let kept = chain.recipe.steps.iter().try_fold(chain.recipe.arrays[0].1.element(index), |x, step| {
            let result = step.expression.call(x, Bits::of(index));
            if step.kind == StepKind::Map { Some(result) } else { (result.get::<u8>() != 0).then_some(x) }
        });
        kept.map_or(Ok(()), |value| visit(value, index))
    };
    // A panic in user code is a `KernelFault`, not `Internal`, and partial writes are reported too.
    catch_unwind(AssertUnwindSafe(|| (0..chain.count).try_for_each(one)))
        .unwrap_or_else(|_| Err(error!(KernelFault, "a CPU function panicked at element {reached}")))
}

pub(super) fn count(chain: &Checked<'_>) -> Result<u32> {
    let mut count = 0;
    for_each(chain, |_, _| {
        count += 1;
        Ok(())
    })?;
    Ok(count)
}

pub(super) fn run(chain: &Checked<'_>, sink: &mut Sink, keys: Option<&mut Sink>) -> Result<()> {
    let (ending, ty) = (&chain.recipe.ending, chain.typed.result);
    let initial = chain.initial().as_deref().map(Bits::from_bytes);
    match ending {
        Ending::Elements => for_each(chain, |value, _| sink.put_one(None, &value.0)),
        Ending::Count => sink.put_one(None, &count(chain)?.to_ne_bytes()),
        Ending::Reduce(operation) => {
            let mut tree = Tree::new(&operation.combiner, ty, initial);
            for_each(chain, |value, _| {
                tree.push(value);
                Ok(())
            })?;
            sink.put_one(None, &tree.total().ok_or_else(nothing_to_reduce)?.0)
        }
        Ending::Scan { operation, is_exclusive } => {
            let mut tree = Tree::new(&operation.combiner, ty, initial);
            for_each(chain, |value, _| {
                let before = tree.total();
                tree.push(value);
                let result = if *is_exclusive { before } else { tree.total() };
                sink.put_one(None, &result.expect("an exclusive scan has an initial value").0)
            })
        }
        Ending::Sort => sort(chain, Some(sink), None),
        Ending::SortValues(_) => sort(chain, keys, Some(sink)),
    }
}

fn sort(chain: &Checked<'_>, mut keys: Option<&mut Sink>, mut values: Option<&mut Sink>) -> Result<()> {
    let mut rows = Vec::new();
    for_each(chain, |key, index| {
        rows.try_reserve(1).map_err(|cause| error!(OutOfMemory, "cannot sort on the CPU: {cause}"))?;
        let value = chain.values.as_ref().map(|input| input.element(index)).unwrap_or_default();
        rows.push(((number::rank(key, chain.typed.result), index), key, value));
        Ok(())
    })?;
    // With the index to break ties this is stable, and it allocates nothing.
    rows.sort_unstable_by_key(|row| row.0);
    rows.into_iter().try_for_each(|(_, key, value)| {
        keys.as_mut().map_or(Ok(()), |sink| sink.put_one(None, &key.0))?;
        values.as_mut().map_or(Ok(()), |sink| sink.put_one(None, &value.0))
    })
}

/// Combines a stream of elements pairwise and in order, the way a binary counter carries.
struct Tree<'a> {
    algebra: Algebra<'a>,
    pushed: u64,
    /// From the oldest and largest subtree on: its own total, and that of all up to its end.
    subtrees: Vec<(Bits, Bits)>,
}

impl<'a> Tree<'a> {
    fn new(combiner: &'a Combiner<'a>, ty: Scalar, initial: Option<Bits>) -> Self {
        let mut tree = Self { algebra: Algebra::new(Some(combiner), ty), pushed: 0, subtrees: Vec::new() };
        initial.into_iter().for_each(|value| tree.push_total(tree.algebra.lift_initial(value)));
        tree
    }

    fn push(&mut self, value: Bits) {
        self.push_total(self.algebra.lift(value));
    }

    fn push_total(&mut self, mut own: Bits) {
        for _ in 0..self.pushed.trailing_ones() {
            let (earlier, _) = self.subtrees.pop().expect("each set bit has a subtree");
            own = self.algebra.combine(earlier, own);
        }
        let all = self.subtrees.last().map_or(own, |&(_, before)| self.algebra.combine(before, own));
        self.subtrees.push((own, all));
        self.pushed += 1;
    }

    fn total(&self) -> Option<Bits> {
        self.subtrees.last().map(|&(_, all)| self.algebra.lower(all))
    }
}
