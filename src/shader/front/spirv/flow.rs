//! Checks the control flow of one function, and respells what naga would read wrongly.

use foldhash::{HashMap, HashSet};

use super::binary::Instruction;
use super::builder::Builder;
use super::codes::op;
use crate::error::{Result, ensure};

/// Each `else if` is a level too, so this is the limit on WGSL's chains and not that on its brackets.
const MAX_DEPTH: u32 = 4096;

/// What encloses a block.
#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: u32,
    /// A switch is nearer than any loop.
    is_in_switch: bool,
}

#[derive(Default)]
pub(super) struct Flow {
    /// The blocks that the code so far leads to.
    blocks: HashMap<u32, Nesting>,
    /// `None` in a block that nothing leads to.
    current: Option<Nesting>,
    /// The blocks that end a construct or continue a loop.
    merges: HashSet<u32>,
    loop_ends: HashSet<u32>,
    /// The cases of switches, until they start.
    cases_ahead: HashSet<u32>,
}

impl Flow {
    /// Adds an instruction if it is a label or a branch, and gives back any other that can be reached.
    ///
    /// naga takes a branch out of a loop for a `break`, even where that would only leave a switch. Such a branch
    /// goes to an `OpKill`, which no kernel has, until [`super::exits`] restores it. That has a block of its own,
    /// because naga stores the values of the target's `OpPhi`s at the very end of the block that branches.
    pub fn follow(&mut self, builder: &mut Builder, mut instruction: Instruction) -> Result<Option<Instruction>> {
        let is_first = self.blocks.is_empty();
        if instruction.op == op::LABEL {
            self.blocks.extend(is_first.then_some((instruction[0], Nesting::default())));
            self.cases_ahead.remove(&instruction[0]);
            self.current = self.blocks.get(&instruction[0]).copied();
        }
        let Some(here) = self.current else {
            // naga would run the unreachable block.
            return Ok((is_first || instruction.op == op::FUNCTION_END).then_some(instruction));
        };
        ensure!(here.depth <= MAX_DEPTH, Unsupported, "branches and loops nest deeper than the limit of {MAX_DEPTH}");
        let deeper = Nesting { depth: here.depth + 1, ..here };
        let mut exits = Vec::new();
        match instruction.op {
            op::SELECTION_MERGE => self.merge_at(instruction[0], here),
            op::LOOP_MERGE => {
                let inside = Nesting { is_in_switch: false, ..deeper };
                self.loop_ends.insert(instruction[0]);
                self.merge_at(instruction[0], here);
                self.merge_at(instruction[1], inside);
                self.current = Some(inside);
            }
            op::BRANCH | op::BRANCH_CONDITIONAL => {
                let (first, count, nesting) = if instruction.op == op::BRANCH { (0, 1, here) } else { (1, 2, deeper) };
                for target in instruction.operands.iter_mut().skip(first).take(count) {
                    if self.branch(*target, nesting)? {
                        *target = builder.id();
                        exits.push(*target);
                    }
                }
            }
            op::SWITCH => self.switch(builder, &mut instruction, Nesting { is_in_switch: true, ..deeper })?,
            op => {
                ensure!(op != op::KILL, Shader, "a kernel cannot `discard`");
                return Ok(Some(instruction));
            }
        }
        builder.code.push(instruction);
        for label in exits {
            builder.push(op::LABEL, &[label]);
            builder.push(op::KILL, &[]);
        }
        Ok(None)
    }

    fn merge_at(&mut self, label: u32, nesting: Nesting) {
        self.merges.insert(label);
        self.enter(label, nesting);
    }

    fn enter(&mut self, label: u32, nesting: Nesting) {
        let known = self.blocks.entry(label).or_insert(nesting);
        known.depth = nesting.depth.max(known.depth);
    }

    /// Returns whether it leaves a loop from inside a switch.
    fn branch(&mut self, label: u32, nesting: Nesting) -> Result<bool> {
        ensure!(
            !self.cases_ahead.contains(&label),
            Unsupported,
            "a case of a `switch` cannot run on into the next; end it with `break`, or use `if`"
        );
        if !self.merges.contains(&label) {
            self.enter(label, nesting);
        }
        Ok(nesting.is_in_switch && self.loop_ends.contains(&label))
    }

    fn switch(&mut self, builder: &Builder, switch: &mut Instruction, inside: Nesting) -> Result<()> {
        let width = builder.numeric(builder.type_of(switch[0])).map_or(4, |selector| selector.scalar.width);
        ensure!(
            width == 4,
            Unsupported,
            "a `switch` is on a {}-bit value; convert it to 32 bits",
            8 * u32::from(width)
        );
        // naga sends a case that shares the default's block to the next case instead.
        let cases = switch.rest(2).as_chunks::<2>().0.iter().filter(|[_, label]| *label != switch[1]);
        switch.operands = [[switch[0], switch[1]]].iter().chain(cases).flatten().copied().collect();
        for &label in switch.rest(1).iter().step_by(2) {
            if !self.merges.contains(&label) {
                self.enter(label, inside);
                self.cases_ahead.insert(label);
            }
        }
        Ok(())
    }
}
