//! Generated control flow, with barriers or with many early exits, against the CPU model.

use emcompute::Source;

use crate::common::{Random, assert_same, each_device, seeds};
use crate::model::{Block, Condition, LANES, Program, Statement};
use crate::run;

/// What a statement may do where it stands.
#[derive(Clone, Copy)]
struct Allowed {
    depth: u32,
    /// All invocations that have not returned are here together.
    together: bool,
    /// For `break` and `continue`: `None` if there is nothing to leave, else whether a barrier may be missed by it.
    leaves: [Option<bool>; 2],
    functions: usize,
}

fn own(random: &mut Random) -> Condition {
    let modulus = random.pick(&[3, 7, 11, 13]);
    if random.one_in(4) { Condition::Both(random.one_in(2), modulus, 17) } else { Condition::Own(modulus, 1) }
}

fn block(random: &mut Random, allowed: Allowed) -> Block {
    let mut block = Vec::from_iter((0..1 + random.below(3)).map(|_| statement(random, allowed)));
    let may_leave = |exit: usize| allowed.leaves[exit].is_some_and(|misses| allowed.together || !misses);
    match random.below(9) {
        0 if may_leave(0) => block.push(Statement::Break),
        1 if may_leave(1) => block.push(Statement::Continue),
        2 if allowed.depth > 0 => block.push(Statement::Return),
        _ => {}
    }
    block
}

fn statement(random: &mut Random, allowed: Allowed) -> Statement {
    let inner = Allowed { depth: allowed.depth + 1, ..allowed };
    let apart = Allowed { together: false, ..inner };
    let either = if random.one_in(3) { apart } else { inner };
    match random.below(if allowed.depth < 3 { 13 } else { 6 }) {
        0 | 1 if allowed.together => Statement::Exchange(random.below(LANES) as u32),
        2 if allowed.together => Statement::Broadcast,
        3 if allowed.together && allowed.functions > 0 => Statement::Call(random.below(allowed.functions)),
        4 | 6 => Statement::If(own(random), vec![Statement::Return], vec![]),
        7 => Statement::If(own(random), block(random, apart), block(random, apart)),
        8 => Statement::If(Condition::Shared(3, 2), block(random, inner), block(random, inner)),
        9 => {
            let case = Allowed { leaves: [Some(either.together), allowed.leaves[1]], ..either };
            Statement::Switch(!either.together, (0..2).map(|_| block(random, case)).collect())
        }
        10..=12 => {
            let mut body = block(random, Allowed { leaves: [Some(either.together); 2], ..either });
            if random.one_in(3) {
                // No barrier is left in this round, so some may skip the rest of it.
                body.extend([Statement::If(own(random), vec![Statement::Continue], vec![]), Statement::Mix(1)]);
            }
            Statement::Loop(1 + random.below(3) as u32, random.one_in(2), body)
        }
        _ => Statement::Mix(random.word() % 100),
    }
}

#[test]
fn barriers_among_early_returns_match_the_model() {
    for seed in seeds(18) {
        let random = &mut Random(seed);
        let function = |functions| {
            let allowed = Allowed { depth: 0, together: true, leaves: [None; 2], functions };
            let mut body = block(random, allowed);
            body.extend((functions > 0).then(|| Statement::Call(functions - 1)));
            body.insert(random.below(body.len() + 1), Statement::Exchange(1));
            body
        };
        let program = Program((0..1 + seed as usize % 3).map(function).collect());
        let (text, x) = (program.wgsl(), random.words(4 * LANES));
        each_device(|device| {
            let found = run(device, Source { checked: seed % 6 == 0, ..Source::new(&text) }, x.len() as u32, &x);
            let found = found.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
            assert_same(&found, &program.run(&x), format_args!("seed {seed}\n{text}"));
        });
    }
}
