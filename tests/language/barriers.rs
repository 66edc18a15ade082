//! Barriers after early returns are met, and those that only some invocations reach are refused.

use emcompute::{Kernel, Source, Status};

use crate::common::{assert_refused, assert_same, devices, each_device, each_own_device};
use crate::{run, source};

const GUARD: &str = "if id.x >= arrayLength(&x) { return; }";
const SUM: &str = "w[lane] = x[id.x];
    for (var h = 32u; h > 0u; h >>= 1u) { workgroupBarrier(); if lane < h { w[lane] += w[lane + h]; } }
    if lane == 0u { x[id.x] = w[0]; }";

#[test]
fn sums_after_a_guard_are_right_and_free_of_faults() {
    let helper = |body: &str| format!("fn sum(id: vec3u, lane: u32) {{ {body} }}");
    let texts = [
        source("", &format!("{GUARD} {SUM}")),
        source("", &format!("{GUARD} else {{ {SUM} }}")),
        source(&helper(SUM), &format!("{GUARD} sum(id, lane);")),
        source(&helper(&format!("{GUARD} {SUM}")), "sum(id, lane);"),
        source("", &format!("{GUARD} storageBarrier(); textureBarrier(); {SUM}")),
        source("", &format!("{GUARD} let own = &x[id.x]; workgroupBarrier(); {}", SUM.replace("x[id.x]", "*own"))),
        // A workgroup that has returned whole would divide by zero, and then count down from 2³².
        source(
            "var<workgroup> count: u32;",
            &format!(
                "{GUARD} count = 1u; let once = workgroupUniformLoad(&count);
                 for (var i = 1u / once - 1u; i != once - 1u + once; i++) {{ {SUM} }}"
            ),
        ),
    ];
    each_device(|device| {
        for (text, checked) in texts.iter().flat_map(|text| [(text, false), (text, true)]) {
            let mut expected = vec![1; 74];
            (expected[0], expected[64]) = (64, 10);
            let found = run(device, Source { checked, ..Source::new(text) }, 256, &[1; 74]).unwrap();
            assert_same(&found, &expected, text);
        }
    });
}

#[test]
fn a_loop_that_only_returns_leave_ends() {
    let text = source("", "loop { workgroupBarrier(); if x[id.x] >= lane { return; } x[id.x]++; }");
    each_device(|device| assert_eq!(run(device, &text, 64, &[0; 64]), Ok(Vec::from_iter(0..64))));
}

#[test]
fn a_fault_after_a_guard_keeps_its_place() {
    let text = source("", &format!("{GUARD} workgroupBarrier();\nx[id.x + 1u] = 1u;"));
    each_device(|device| {
        let outcome = run(device, Source { checked: true, ..Source::new(&text) }, 64, &[0; 10]);
        assert_refused(outcome, Status::KernelFault, &["wgsl:4:", "10"]);
    });
}

/// Only a loop that holds a barrier after an early return takes workgroup memory of its own.
#[test]
fn kernels_with_no_early_return_are_left_alone() {
    let device = &devices()[0];
    let words = device.info().limits.workgroup_bytes / 4;
    let compile = |start: &str| {
        let body = format!("{start} for (var i = 0u; i < x[0]; i++) {{ w[i] = i; workgroupBarrier(); }} {GUARD}");
        Kernel::new(device, &source("", &body).replace("u32, 64>", &format!("u32, {words}>")))
    };
    compile("").unwrap();
    compile("if group.x > x[1] { return; }").unwrap();
    assert_refused(compile(GUARD), Status::Unsupported, &["workgroup"]);
}

#[test]
fn a_barrier_that_depends_on_an_id_is_refused_with_both_lines() {
    let helpers = "var<private> p: u32; var<workgroup> count: atomic<u32>;
        fn same(v: u32) -> u32 { return v; }
        fn sign_of(v: u32) -> u32 { if v > 3u { return 1u; } return 0u; }
        fn put(to: ptr<function, u32>, v: u32) { if v > 3u { return; } *to = 1u; }
        fn keep(v: u32) { p = v; }";
    let bodies = [
        "if lane < 32u { @ }",
        "if lane < 32u { @ return; }",
        "if id.x < x[0] { x[1] = 1u; } else { @ }",
        "if x[lane] == 0u { @ }",
        "if id.x / 32u == 0u { @ }",
        "if (id.x + 1u) / 64u == 0u { @ }",
        "if lane - 1u < 64u { @ }",
        "if id.x <= 64u { @ }",
        "if x[0] == 0u && lane == 0u { @ }",
        "if lane == 0u || x[0] == 0u { @ }",
        "switch lane { case 0u { @ } default {} }",
        "switch x[0] { default { if lane == 0u { break; } @ } }",
        "for (var i = 0u; i < lane; i++) { @ }",
        "for (var i = id.x; i < x[0]; i += 64u) { @ }",
        "for (var i = 0u; i < 9u; i++) { if i == lane { continue; } @ }",
        "var i = 0u; loop { if i < lane { i++; } else { break; } continuing { @ } }",
        "var n = 0u; if lane == 0u { n = 1u; } if n == 0u { @ }",
        "var n = 0u; while n < lane { n++; } if n == 0u { @ }",
        "var n = 0u; loop { n++; continuing { break if n > lane; } } if n == 1u { @ }",
        "var a = 0u; var b = 0u; for (var i = 0u; i < 9u; i++) { let c = a; a = b; b = lane; if c == 0u { @ } }",
        "var a: array<u32, 4>; a[lane % 4u] = 1u; if a[0] == 0u { @ }",
        "var v = vec2(lane, 0u); v.y = 1u; if v.x == 0u { @ }",
        "if same(lane) == 0u { @ }",
        "if sign_of(lane) == 0u { @ }",
        "var n = 0u; put(&n, lane); if n == 0u { @ }",
        "keep(lane); if p == 0u { @ }",
        "if atomicAdd(&count, 1u) == 0u { @ }",
        "if lane > 9u { return; } if lane < 3u { @ }",
    ];
    let barriers = ["workgroupBarrier();", "storageBarrier();", "x[0] = workgroupUniformLoad(&w[0]);"];
    for (body, barrier) in bodies.iter().flat_map(|body| barriers.map(|barrier| (body, barrier))) {
        println!("{body}");
        let text = source(helpers, &body.replace('@', &format!("\n{barrier}\n")));
        assert_refused(Kernel::new(&devices()[0], &text), Status::Shader, &["wgsl:4:", "    3 |", "move the barrier"]);
    }
    let late = source("fn meet() { workgroupBarrier(); }", "loop { meet(); if lane == x[0] { break; } }");
    assert_refused(Kernel::new(&devices()[0], &late), Status::Shader, &["wgsl:4:", "    3 |"]);
}

#[test]
fn control_flow_that_is_uniform_in_fact_is_accepted() {
    let helpers = "override SHARES = false; var<private> p: u32; struct Pair { own: u32, all: u32 }
        fn same(v: u32) -> u32 { return v; }
        fn put(to: ptr<function, u32>, v: u32) { *to = v; }";
    let bodies = [
        "if group.x < groups.x { @ }",
        "if arrayLength(&x) > 0u && x[group.x] < 99u && w[3] == 0u { @ }",
        "if id.x / 64u == 0u { @ }",
        "if (id.x >> 6u) + (id.x & ~63u) == 0u { @ }",
        "if id.x - local.x + (id.x - id.x % 64u) == 0u { @ }",
        "if (id - local).x + (id.xy / vec2(64u, 1u)).x == 0u { @ }",
        "if i32(id.x) - i32(lane) == 0 { @ }",
        "if id.y + local.z == 0u { @ }",
        "if lane < 64u && id.x < 128u { @ }",
        "for (var i = lane; i < 64u; i += 64u) { @ }",
        "for (var i = id.x; i - lane < arrayLength(&x); i += 64u * groups.x) { @ }",
        "var n = lane; n = 0u; if n == 0u { @ }",
        "var n = lane; put(&n, 0u); p = lane; p = n; if p == 0u { @ }",
        "if same(lane) + 1u > 0u { p = 1u; } if same(group.x) == 0u { @ }",
        "var pair = Pair(lane, 1u); pair.own++; if pair.all == 1u { @ }",
        "let v = vec2f(vec2(lane, group.x)) * 2.0; if v.y == 0.0 { @ }",
        "for (var i = 0u; i < 1u; i++) { @ if lane == 0u { continue; } p++; }",
        "for (var i = 0u; i < 1u; i++) { for (var j = 0u; j < lane; j++) { if j == 9u { break; } } @ }",
        "switch group.x { default { @ if lane == 0u { break; } p++; } }",
        "if lane == 0u { if SHARES { workgroupBarrier(); } } @",
    ];
    let exchange = "w[lane] = x[id.x]; workgroupBarrier(); x[id.x] = w[63u - lane];";
    let x = Vec::from_iter(0..64);
    for body in bodies {
        let text = source(helpers, &body.replace('@', exchange).replace("w[3] == 0u", "w[3] < 99u"));
        assert_eq!(run(&devices()[0], &text, 64, &x), Ok(Vec::from_iter((0..64).rev())), "{body}");
    }
    let alone = source("", "if id.x == 1u { workgroupBarrier(); x[1] = 7u; }").replace("size(64)", "size(1)");
    assert_eq!(run(&devices()[0], &alone, 2, &[0, 0]), Ok(vec![0, 7]));
}

#[test]
fn deeply_nested_loops_are_judged_exactly() {
    let nest = |innermost: &str| {
        let loops: String = (0..40).map(|n| format!("for (var i{n} = 0u; i{n} < x[{n}]; i{n}++) {{")).collect();
        source("", &format!("{loops} {innermost} workgroupBarrier(); {}", "}".repeat(40)))
    };
    assert_refused(Kernel::new(&devices()[0], &nest("i0 += lane;")), Status::Shader, &["barrier"]);
}

#[test]
fn a_kernel_too_large_to_judge_is_right() {
    let variables: String = (0..3000).map(|n| format!("var a{n} = 0u;")).collect();
    let branches = "if x[0] == 9u {}".repeat(3000);
    let text = source("", &format!("{variables} {branches} {GUARD} {SUM}"));
    assert_eq!(run(&devices()[0], &text, 64, &[1; 3]), Ok(vec![3, 1, 1]));
}

#[test]
fn the_longest_chains_of_branches_round_a_barrier_are_right_or_refused() {
    let chain = |last: &str| format!("{} {{ {last} }}", "if skips {} else ".repeat(4000));
    let helpers = format!(
        "var<private> skips: bool; fn a() {{ {} }} fn b() {{ {} }}",
        chain("b();"),
        chain("workgroupBarrier();")
    );
    match run(&devices()[0], &source(&helpers, &format!("{GUARD} a(); {SUM}")), 64, &[1; 3]) {
        Ok(found) => assert_eq!(found, [3, 1, 1]),
        refused => assert_refused(refused, Status::Unsupported, &[]),
    }
}

#[test]
fn a_guard_before_a_barrier_leaves_an_array_streamable() {
    let text = source("", &format!("{GUARD} let i = id.x; {SUM} workgroupBarrier(); x[i] += w[0];"));
    let x = vec![1; 100_010];
    let sums =
        x.chunks(64).flat_map(|part| (0..part.len()).map(|lane| part.len() + if lane == 0 { part.len() } else { 1 }));
    let expected = Vec::from_iter(sums.map(|sum| sum as u32));
    each_own_device(
        |options| options.limits.storage_binding_bytes = 1 << 16,
        |device| assert_same(&run(device, &text, x.len() as u32, &x).unwrap(), &expected, "in chunks"),
    );
}

#[test]
fn stores_past_the_thread_count_are_dropped_after_a_guard_too() {
    let text = source("", &format!("{GUARD} let own = &x[id.x]; workgroupBarrier(); *own = 1u; x[id.x] += 1u;"));
    each_device(|device| assert_eq!(run(device, &text, 3, &[0; 5]), Ok(vec![2, 2, 2, 0, 0])));
}

#[test]
fn an_invocation_that_has_returned_does_nothing_else() {
    let text = source(
        "var<workgroup> count: atomic<u32>; var<private> p: u32;
         fn meet(lane: u32) -> u32 { if lane >= 4u { return 1u; } workgroupBarrier(); p = 10u; return 2u; }",
        "if lane >= 6u { return; }
         atomicAdd(&count, 100u); let result = meet(lane); workgroupBarrier();
         x[lane] = atomicLoad(&count) + p + result + 0u / (6u - lane);",
    );
    each_device(|device| {
        let found = run(device, Source { checked: true, ..Source::new(&text) }, 64, &[0; 7]);
        assert_eq!(found, Ok(vec![612, 612, 612, 612, 601, 601, 0]));
    });
}
