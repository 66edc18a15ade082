//! Long runs of early exits, which Mesa nests, are right or refused in whatever holds them.

use emcompute::{Arg, Device, Kernel, Status};

use crate::common::{Random, assert_refused, assert_same, each_device, seeds};
use crate::model::Statement::{self, Braces, Break, Call, Continue, If, Loop, Mix, Return, Switch};
use crate::model::{Block, Condition, LANES, Program};
use crate::run;

const RARELY: Condition = Condition::Own(61, 1);
const MOSTLY: Condition = Condition::Own(13, 12);
/// True, though only the driver sees that.
const ALWAYS: Condition = Condition::Shared(1, 1);

fn exits(count: u32, exit: &Statement) -> Block {
    let condition = |n| if n % 8 == 7 { Condition::Both(true, 7, 11) } else { RARELY };
    (0..count).flat_map(|n| [If(condition(n), vec![exit.clone()], vec![]), Mix(n)]).collect()
}

const HOLDERS: usize = 15;

/// Puts `count` exits and then `inner` into one of the [`HOLDERS`]. `outer` leaves what holds that.
fn hold(holder: usize, count: u32, inner: Block, outer: &Statement, functions: &mut Vec<Block>) -> Block {
    let body = |exit: &Statement, last: &[Statement]| [&exits(count, exit), &inner, last].concat();
    vec![match holder {
        0 => Braces(body(outer, &[])),
        1 => If(MOSTLY, body(outer, &[]), vec![]),
        2 => If(MOSTLY, body(outer, &[]), vec![outer.clone()]),
        3 => If(ALWAYS, body(outer, &[]), vec![]),
        4 => Loop(1, false, body(&Break, &[])),
        5 => Loop(3, true, body(&Break, &[Break])),
        6 => Loop(2, true, body(&Break, &[Break])),
        7 => Loop(3, true, body(&Break, &[If(ALWAYS, vec![Break], vec![])])),
        8 => Loop(2, false, body(&Break, &[])),
        9 => Loop(2, true, body(&Continue, &[])),
        10 => Loop(3, true, body(&Return, &[Return])),
        11 => Loop(2, true, body(&Return, &[])),
        12 => Switch(false, vec![body(&Break, &[])]),
        13 => Loop(3, true, vec![Switch(true, vec![body(&Continue, &[])]), Mix(3)]),
        _ => {
            functions.push(body(&Return, &[]));
            Call(functions.len() - 1)
        }
    }]
}

/// Returns whether the kernel ran.
fn is_right_or_refused(device: &Device, program: &Program, what: impl std::fmt::Display) -> bool {
    let x = Random(0).words(8 * LANES);
    let outcome = run(device, &program.wgsl(), x.len() as u32, &x);
    match &outcome {
        Ok(found) => assert_same(found, &program.run(&x), what),
        Err(_) => assert_refused(outcome.clone(), Status::Unsupported, &["software"]),
    }
    outcome.is_ok()
}

/// Two holders with `count` exits each, one after the other or one in the other, in a function, a loop or a switch.
fn pair([first, second]: [usize; 2], count: u32, is_nested: bool, exit: &Statement) -> Program {
    let mut functions = Vec::new();
    let later = hold(second, count, vec![], if is_nested { &Return } else { exit }, &mut functions);
    let (inner, after) = if is_nested { (later, vec![]) } else { (vec![], later) };
    let both = [hold(first, count, inner, exit, &mut functions), after].concat();
    functions.push(match exit {
        Continue => vec![Loop(3, true, both)],
        Break => vec![Switch(false, vec![both])],
        _ => both,
    });
    Program(functions)
}

#[test]
fn early_exits_in_any_two_holders_are_right_or_refused() {
    for seed in seeds(HOLDERS as u64) {
        let random = &mut Random(seed);
        let holders = [seed as usize % HOLDERS, random.below(HOLDERS)];
        let program =
            pair(holders, random.pick(&[33, 45, 45]), random.one_in(2), &random.pick(&[Return, Continue, Break]));
        each_device(|device| _ = is_right_or_refused(device, &program, format_args!("seed {seed} {holders:?}")));
    }
}

#[test]
fn the_shapes_that_mesa_nests_are_right_or_refused() {
    let one_run = (5..8).map(|holder| Program(vec![hold(holder, 90, vec![], &Return, &mut Vec::new())]));
    let in_turn = (0..4).flat_map(|holder| [Return, Continue, Break].map(|exit| pair([holder; 2], 45, false, &exit)));
    let short = |exit, inner: &[Statement]| Loop(32, false, [&exits(1, &exit), inner].concat());
    let unrolled = [
        [exits(60, &Return), vec![short(Break, &[])]].concat(),
        [exits(36, &Return), vec![short(Break, &[short(Break, &[])])]].concat(),
        vec![short(Return, &[]); 4],
    ];
    let unrolled = unrolled.map(|main| Program(vec![main]));
    for (number, program) in one_run.chain(in_turn).chain(unrolled).enumerate() {
        each_device(|device| _ = is_right_or_refused(device, &program, format_args!("shape {number}")));
    }
}

#[test]
fn a_few_exits_are_never_refused() {
    for holder in 0..HOLDERS {
        let program = pair([holder; 2], 4, true, &Return);
        each_device(|device| assert!(is_right_or_refused(device, &program, format_args!("holder {holder}"))));
    }
}

#[test]
fn a_continue_leaves_every_switch_round_it() {
    let body = "var total = x[id.x];
        for (var i = 0u; i < 6u; i++) {
            switch i % 3u {
                case 0u: { total += 1u; }
                case 1u: {
                    switch (id.x + i) % 3u {
                        case 0u: { continue; }
                        case 1u: { switch id.x % 2u { case 0u: { if i == 4u { continue; } } default: { total += 10u; } } }
                        default: { for (var j = 0u; j < 2u; j++) { switch j { case 0u: { continue; } default: {} } total += 100u; } }
                    }
                    total += 1000u;
                }
                default: { continue; }
            }
            total += 10000u;
        }
        x[id.x] = total;";
    let step = |id: u32, i: u32| match (i % 3, (id + i) % 3) {
        (0, _) => 10_001,
        (1, 1) if id % 2 == 1 => 11_010,
        (1, 1) if i != 4 => 11_000,
        (1, 2) => 11_100,
        _ => 0,
    };
    let expected = Vec::from_iter((0..64).map(|id| (0..6).map(|i| step(id, i)).sum::<u32>()));
    each_device(|device| {
        let (kernel, mut x) = (Kernel::new(device, &crate::source("", body)).unwrap(), [0_u32; 64]);
        kernel.launch(64, &[Arg::in_out("x", &mut x)]).unwrap();
        assert_eq!(x[..], expected);
    });
}
