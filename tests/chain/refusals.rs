//! Mistakes, and what they are told.

use emcompute::chain::{Chain, Input, Operation};
use emcompute::{Buffer, Result, Scalar, Status};

use crate::common::{assert_refused, devices, each_device, each_own_device, executors, open};

const X: &[f32] = &[1.0, 2.0, 3.0];

fn checked(chain: Chain<'_>) -> Result<Scalar> {
    chain.elements().result_type()
}

#[test]
fn text_that_leaves_its_expression_is_refused_at_its_column() {
    let cases = [
        ("x); } fn other() -> f32 { return (x", "1:2", "closes none"),
        ("x) + (x", "1:2", "closes none"),
        ("x; return x", "1:2", "one expression"),
        ("x + {", "1:5", "one expression"),
        ("abs(x]", "1:6", "closes none"),
        ("x * (x", "1:5", "not closed"),
        ("x /* /* */", "1:6", "comment is not closed"),
        (" // nothing", "1:1", "empty"),
        ("x + emc_job.first", "1:5", "library's"),
        ("x, x", "1:2", "expected"),
        ("x +", "1:4", "expected"),
        ("x +\r\n  /* é */ nope", "2:11", "nope"),
        ("x + // one\r  nope", "2:3", "|   nope"),
        ("\u{feff}x + nope", "1:5", "nope"),
        ("\u{200e}", "1:1", "empty"),
        ("x + \"é", "1:5", "string is not closed"),
        ("abs(x * i)", "1:5", "x: f32, i: u32"),
        ("frexp(x)", "1:1", "members"),
    ];
    for (text, place, words) in cases {
        let chain = Chain::new(X).map("x").map(text).map("x + also_wrong");
        assert_refused(checked(chain), Status::Shader, &[&format!("step 2 (map):{place}:"), words]);
    }
}

#[test]
fn a_mistake_far_down_a_chain_names_its_step() {
    let chain = (0..70).fold(Chain::new(X), |chain, _| chain.map("x * x"));
    assert_refused(checked(chain.filter("x + 1.0")), Status::Shader, &["step 71 (filter)", "bool", "f32"]);
    assert_refused(checked(Chain::new(X).map("vec2(x)")), Status::Shader, &["vec2<f32>", "numbers"]);
    assert_refused(checked(Chain::new(X).map("u16(x)")), Status::Shader, &["gives u16", "`u32`"]);
}

#[test]
fn helpers_only_declare() {
    let cases = [
        ("fn f() -> f32 {\n  return y;\n}", "helpers:2:10:"),
        ("\u{feff}fn f() -> f32 { return 1u; }", "helpers:1:"),
        ("var<private> state: f32;", "only functions"),
        ("@compute @workgroup_size(1) fn main() {}", "only functions"),
        ("fn select(a: f32) -> f32 { return a; }", "built into WGSL"),
        ("fn f() {", "not closed"),
    ];
    for (text, words) in cases {
        assert_refused(checked(Chain::new(X).helpers(text)), Status::Shader, &[words]);
    }
    let saved_on_windows = "\u{feff}enable f16;\r\nconst HALF = 0.5h;\r\n";
    assert_eq!(checked(Chain::new(X).helpers(saved_on_windows).map("f16(x) * HALF")).unwrap(), Scalar::F16);
}

#[test]
fn operations_are_checked() {
    let reduce = |operation| Chain::new(X).array("y", X).reduce(operation).result_type();
    assert_refused(reduce(Operation::new("a + y")), Status::Shader, &["operation:1:5:"]);
    assert_refused(reduce(Operation::new("a < b")), Status::Shader, &["gives bool", "f32"]);
    assert_refused(reduce(Operation::SUM.starting_from(0)), Status::Layout, &["initial value is i32", "f32"]);
    let exclusive = Chain::new(X).exclusive_scan(Operation::new("a * b"));
    assert_refused(exclusive.result_type(), Status::InvalidArgument, &["initial value"]);
}

#[test]
fn names_and_lengths_are_checked() {
    for name in ["x", "i", "fn", "f32", "emc_job", "", "1a", "a b", "a: f32, b", "_", "+", "a//", "a²", "a\u{200e}"] {
        assert_refused(checked(Chain::new(X).scalar(name, 1.0_f32)), Status::InvalidArgument, &["name"]);
    }
    assert_refused(checked(Chain::new(X).scalar("y", 1).array("y", X)), Status::InvalidArgument, &["`y`", "twice"]);
    assert_refused(checked(Chain::new(X).vector("v", &[0; 5])), Status::InvalidArgument, &["`v`", "5"]);
    assert_refused(checked(Chain::new(X).array("y", &X[1..])), Status::Layout, &["`y` has 2", "3"]);
    assert_refused(Chain::new(X).sort_values("y").result_type(), Status::InvalidArgument, &["`y`", "`x`, `i`"]);
    let ragged = Buffer::zeroed(&devices()[0], 6).unwrap();
    assert_refused(checked(Chain::new(Input::buffer::<f32>(&ragged))), Status::Layout, &["6 bytes", "f32"]);
}

#[test]
fn oversized_text_is_refused_without_compiling() {
    let long = (0..1025).fold(Chain::new(X), |chain, _| chain.map("x"));
    assert_refused(checked(long), Status::Unsupported, &["1025 steps"]);
    assert_refused(checked(Chain::new(X).map("(".repeat(100_000))), Status::Unsupported, &["step 1", "nest"]);
    assert_refused(checked(Chain::new(X).map(" ".repeat(2 << 20))), Status::Unsupported, &["limit"]);
}

#[test]
fn a_constant_that_doubles_is_refused_however_its_types_are_spelled() {
    for declare in ["struct T1 { a: T0, b: T0 }", "alias T1 = array<T0, 2>;"] {
        let level = |n: u32| {
            let ty =
                declare.replace("T1", "NEW").replace("T0", &format!("T{n}")).replace("NEW", &format!("T{}", n + 1));
            format!("{ty} const c{0} = T{0}(c{n}, c{n});", n + 1)
        };
        let helpers = format!("alias T0 = u32; const c0 = 1u; {}", String::from_iter((0..22).map(level)));
        assert_refused(checked(Chain::new(X).helpers(helpers)), Status::Unsupported, &["parts"]);
    }
    let squares = String::from_iter((0..40).map(|n| format!("const c{}: Real = c{n} * c{n};", n + 1)));
    checked(Chain::new(X).helpers(format!("alias Real = f32; const c0 = 1.0; {squares}")).map("x * c40")).unwrap();
}

#[test]
fn a_wrong_output_is_left_alone() {
    each_device(|device| {
        let chain = Chain::new(X).on(device);
        assert_refused(chain.to_vec::<u32>(), Status::Layout, &["output is u32", "gives f32"]);
        let mut output = [9.0_f32];
        assert_refused(chain.elements().write(&mut output), Status::OutOfRange, &["3 results", "room for 1"]);
        assert_refused(chain.filter("x > 1.0").sort().write(&mut output), Status::OutOfRange, &["2 results"]);
        assert_eq!(output, [9.0]);
    });
}

#[test]
fn a_missing_feature_and_a_foreign_buffer_are_named() {
    let foreign = Buffer::from_slice(&open(&executors()[0]), X).unwrap();
    each_own_device(
        |options| options.config.baseline = true,
        |device| {
            assert_refused(Chain::new(&[1.0_f64]).on(device).sum::<f64>(), Status::Unsupported, &["f64"]);
            assert_refused(Chain::new(X).on(device).map("i64(x)").count(), Status::Unsupported, &["i64"]);
            let mixed = Chain::new(X).on(device).array("y", Input::buffer::<f32>(&foreign));
            assert_refused(mixed.count(), Status::InvalidHandle, &["`y`", "another device"]);
        },
    );
}
