//! Sources of hostile size or shape are refused or right, on a small stack too.

use emcompute::Status;

use crate::common::{assert_refused, devices, each_device};
use crate::{repeat, run, source};

/// Definitions of `a1` to `a{count}`, each from the one before, with the last first.
fn chain(count: u32, link: impl Fn(&str, &str) -> String) -> String {
    repeat(count, |n| link(&format!("a{}", count - n), &format!("a{}", count - n - 1)))
}

fn doubling_calls(leaf: &str, levels: u32) -> String {
    let calls = chain(levels, |this, inner| format!("fn {this}() {{ {inner}(); {inner}(); }}"));
    source(&format!("{calls} fn a0() {{ {leaf} }}"), &format!("a{levels}(); x[0] = 1u;"))
}

fn on_small_stack(test: impl FnOnce() + Send) {
    devices();
    std::thread::scope(|scope| {
        drop(std::thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, test).unwrap())
    });
}

/// The refusals come before any driver sees the kernel, so one device shows them all.
fn assert_past_a_limit(sources: &[String]) {
    on_small_stack(|| {
        for text in sources {
            println!("{} bytes: {:.100}", text.len(), text.trim_start());
            assert_refused(run(&devices()[0], text, 1, &[0]), Status::Unsupported, &["limit"]);
        }
    });
}

#[test]
fn long_and_deep_text_is_refused() {
    let nested =
        |open: &str, middle: &str, close: &str| format!("{}{middle}{}", open.repeat(20_000), close.repeat(20_000));
    assert_past_a_limit(&[
        source(&" ".repeat(1 << 20), ""),
        source("", &nested("{", "", "}")),
        source("", &format!("x[0] = {};", nested("(", "1u", ")"))),
        source("", &format!("x[0] = {};", nested("x[", "0", "]"))),
        source("", &format!("x[0] = {};", nested("~", "1u", ""))),
        source("", &format!("x[0] = {};", nested("", "1u", "+ id.x"))),
        source("", &format!("x[0] = {}.x;", nested("", "id", ".xyz"))),
        source("", &nested("if id.x == 1u {} else ", "{}", "")),
        source(&format!("alias Deep = {};", nested("array<", "u32", ", 1>")), ""),
        "(".repeat(100_000),
    ]);
}

#[test]
fn deep_types_deep_calls_and_huge_variables_are_refused() {
    let structs = chain(5000, |this, inner| format!("struct {this} {{ inner: {inner} }}"));
    let arrays = chain(5000, |this, inner| format!("alias {this} = array<{inner}, 1>;"));
    let calls = chain(2000, |this, inner| format!("fn {this}() {{ {inner}(); }}"));
    assert_past_a_limit(&[
        source(&format!("{structs} alias a0 = u32;"), "var deep: a5000;"),
        source(&format!("{arrays} alias a0 = u32;"), "var deep: a5000;"),
        source(&format!("{calls} fn a0() {{ x[0] = 1u; }}"), "a2000();"),
        doubling_calls("x[0] += 1u;", 100),
        source("", "var huge: array<u32, 100000000>; huge[x[0]] = 1u; x[0] = huge[1];"),
        source("var<private> huge: array<u32, 100000000>;", "huge[x[0]] = 1u; x[0] = huge[1];"),
    ]);
}

#[test]
fn inlining_counts_statements_too() {
    assert_past_a_limit(&[
        doubling_calls(&"{}".repeat(100_000), 16),
        doubling_calls(&"storageBarrier();".repeat(1000), 14),
    ]);
}

#[test]
fn large_values_are_refused() {
    let doubled = repeat(24, |n| format!("let a{} = array(a{n}, a{n});", n + 1));
    let large = "@group(0) @binding(1) var<storage, read_write> y: array<u32, 1000000>;";
    assert_past_a_limit(&[
        source("", "x[0] = array<u32, 100000000>()[x[0]];"),
        source("", &format!("let a0 = x[0]; {doubled} x[0] = a24{};", "[x[0]]".repeat(24))),
        source(large, "let copy = y; x[0] = copy[x[0]];"),
        source(large, "y = array<u32, 1000000>(); x[0] = 1u;"),
    ]);
}

#[test]
fn long_chains_within_the_limits_are_right() {
    let link = |keyword: &'static str, then: &'static str| {
        move |this: &str, inner: &str| format!("{keyword} {this} = {inner}{then};")
    };
    let lets = repeat(300, |n| format!("let a{} = a{n} * 3u + 1u;", n + 1));
    let calls = chain(120, |this, inner| format!("fn {this}() -> u32 {{ return {inner}() + 1u; }}"));
    let cases = [
        (
            source("", &format!("let a0 = x[0]; {lets} x[0] = a300;")),
            (0..300).fold(5_u32, |a, _| a.wrapping_mul(3).wrapping_add(1)),
        ),
        (source(&(chain(20_000, link("const", " + 1u")) + "const a0 = 0u;"), "x[0] = a20000;"), 20_000),
        (source(&(chain(3000, link("override", " + 1u")) + "override a0 = 0u;"), "x[0] = a3000;"), 3000),
        (source(&(chain(20_000, link("alias", "")) + "alias a0 = u32;"), "x[0] = a20000(7);"), 7),
        (source(&(calls + "fn a0() -> u32 { return x[0]; }"), "x[0] = a120();"), 125),
        (source("", &format!("let a = x[0]; x[0] = a{};", " + a".repeat(4000))), 20_005),
        (source("", &format!("x[0] = {}x[0];", "~".repeat(4001))), !5),
        (source("", &format!("x[0] = {}x[0]{};", "(1u + ".repeat(60), ")".repeat(60))), 65),
        (source(&format!("{}{}", "/*".repeat(200_000), "*/".repeat(200_000)), "x[0] = 1u;"), 1),
    ];
    on_small_stack(|| {
        each_device(|device| {
            for (text, expected) in &cases {
                assert_eq!(run(device, text, 1, &[5]), Ok(vec![*expected]), "{:.100}", text.trim_start());
            }
        });
    });
}
