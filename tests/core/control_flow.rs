//! Long loops and deep branches, which software drivers get wrong without a word.

use emcompute::{Arg, Buffer, Device, Kernel, Pinned, Status};

use crate::common::{assert_refused, assert_same, each_device, each_own_device};
use crate::{repeat, run, source};

/// Steps a generator as many times as its element says.
const COUNT: &str = "var sum = 0u; for (var i = 0u; i < x[id.x]; i++) { sum = sum * 3u + i; } x[id.x] = sum;";

fn counted(rounds: u32) -> u32 {
    (0..rounds).fold(0, |sum: u32, i| sum.wrapping_mul(3).wrapping_add(i))
}

#[test]
fn a_long_loop_is_right_or_fails_with_memory_unchanged() {
    let loops = [
        ("", COUNT),
        ("", &format!("{COUNT} workgroupBarrier();")),
        ("", &format!("workgroupBarrier(); {COUNT} if id.x > 0u {{ return; }} x[0] += 0u;")),
        (&*format!("fn count(id: vec3u) {{ {COUNT} }}"), "count(id);"),
        (
            "",
            "var sum = 0u; var i = 0u;
             while i < x[id.x] { for (var j = 0u; j < 300u && i < x[id.x]; j++) { sum = sum * 3u + i; i++; } }
             x[id.x] = sum;",
        ),
    ];
    each_device(|device| {
        for (declarations, body) in loops {
            let kernel = Kernel::new(device, &source(declarations, body)).unwrap();
            for rounds in [1000, 60_000, 65_534, 65_535, 65_536, 140_000] {
                let (mut before, mut pinned) = (vec![2; 2048], Pinned::zeroed(2048).unwrap());
                before[2043] = rounds;
                pinned.copy_from_slice(&before);
                let expected: Vec<u32> = before.iter().map(|&rounds| counted(rounds)).collect();
                for x in [&mut before.clone()[..], &mut pinned] {
                    let outcome = kernel.launch(2048, &[Arg::in_out("x", x)]);
                    assert_same(x, if outcome.is_ok() { &expected } else { &before }, format_args!("{rounds}: {body}"));
                    if outcome.is_err() {
                        assert!(device.info().software && rounds > 60_000, "{outcome:?}");
                        assert_refused(outcome, Status::KernelFault, &["65,535", "Mesa"]);
                    }
                }
            }
        }
    });
}

#[test]
fn a_long_loop_on_a_buffer_is_right_or_fails_at_the_next_read() {
    each_own_device(
        |_| {},
        |device| {
            let kernel = Kernel::new(device, &source("", COUNT)).unwrap();
            for rounds in [100_000, 100] {
                let x = Buffer::from_slice(device, &[rounds]).unwrap();
                kernel.launch(1, &[Arg::buffer("x", &x)]).unwrap();
                let mut result = [9];
                match x.duplicate().unwrap().read(&mut result) {
                    Ok(()) => assert_eq!(result, [counted(rounds)]),
                    failed => {
                        assert!(device.info().software && rounds > 60_000 && result == [9]);
                        assert_refused(failed, Status::KernelFault, &["65,535"]);
                    }
                }
            }
        },
    );
}

/// Ways to turn `v` below `depth` into `v * v`, and any other into 1, through `depth` conditions.
fn branching_sources(depth: u32) -> [(&'static str, String); 7] {
    let each = |then: &str| repeat(depth, |n| format!("if v == {n}u {{ x[id.x] = {}u; {then}", n * n));
    let main = |body: String| source("", &format!("let v = x[id.x]; {body}"));
    let in_loop = |body: String| main(format!("for (var i = 0u; i < 1u + v / 9999u; i++) {{ {body} x[id.x] = 1u; }}"));
    let calls = repeat(depth, |n| {
        format!("fn f{n}(v: u32, at: u32) {{ if v == {n}u {{ x[at] = {}u; }} else {{ f{}(v, at); }} }}", n * n, n + 1)
    });
    let cases = repeat(depth, |n| format!("case {n}u {{ x[id.x] = {}u; }}", n * n));
    [
        ("else if", main(each("} else ") + "{ x[id.x] = 1u; }")),
        ("return", main(each("return; }") + "x[id.x] = 1u;")),
        ("continue", in_loop(each("continue; }"))),
        ("break", in_loop(each("break; }"))),
        (
            "break from switch",
            main(format!("switch v {{ case 9999u {{}} default {{ {} x[id.x] = 1u; }} }}", each("break; }"))),
        ),
        ("switch", main(format!("switch v {{ {cases} default {{ x[id.x] = 1u; }} }}"))),
        ("calls", source(&format!("{calls} fn f{depth}(v: u32, at: u32) {{ x[at] = 1u; }}"), "f0(x[id.x], id.x);")),
    ]
}

/// The forms that are refused. The others must be right.
fn refused_at(device: &Device, depth: u32) -> Vec<&'static str> {
    let x: Vec<u32> = (0..depth + 3).collect();
    let expected: Vec<u32> = x.iter().map(|&v| if v < depth { v * v } else { 1 }).collect();
    let mut refused = Vec::new();
    for (form, text) in branching_sources(depth) {
        match run(device, &text, depth + 3, &x) {
            Ok(found) => assert_same(&found, &expected, format_args!("{depth} of {form}")),
            failed => {
                assert_refused(failed, Status::Unsupported, &["software"]);
                refused.push(form);
            }
        }
    }
    refused
}

#[test]
fn branches_within_the_limit_are_right() {
    each_device(|device| assert_eq!(refused_at(device, 66), [""; 0]));
}

#[test]
fn deeper_branches_are_right_or_refused() {
    each_device(|device| {
        let refused = refused_at(device, 100);
        assert!(!refused.contains(&"break") && (device.info().software || refused.is_empty()), "{refused:?}");
    });
}
