//! What checked mode reports, and what it leaves alone.

use emcompute::{Arg, Device, Grid, Kernel, Status};

use crate::common::{Random, assert_refused, assert_same, devices, each_device, seeds};
use crate::{BODY_LINE, checked, over_x};

const START: [u32; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

/// Declarations, a body for eight invocations over [`START`], and how its one fault is described.
/// It is invocation 7's, on the line of the declarations if they are a function.
const PLANTED: &[(&str, &str, &str)] = &[
    ("", "x[i + 1] = 9;", "write of `x`: index 8, length 8"),
    ("", "let v = x[i + 1]; if v == 99 { x[i] = v; }", "read of `x`: index 8, length 8"),
    ("", "if i == 7 { x[100] = 1; }", "write of `x`: index 100, length 8"),
    ("", "x[6 - i32(i)] = 9;", "write of `x`: index -1, length 8"),
    ("", "x[6 - i] = 9;", "write of `x`: index 4294967295, length 8"),
    ("", "x[i + (i / 7 << 30)] = 9;", "write of `x`: index 1073741831, length 8"),
    ("", "let p = &x[i + 1]; *p = 9;", "write of `x`: index 8, length 8"),
    ("", "let all = &x; (*all)[i + 1] = 9;", "write of `x`: index 8, length 8"),
    ("fn put(at: u32) { x[at] = 9; }", "put(i + 1);", "write of `x`: index 8, length 8"),
    ("var<workgroup> tile: array<u32, 7>;", "tile[i] = x[i];", "write of `tile`: index 7, length 7"),
    ("var<workgroup> tile: array<u32, 7>;", "x[i] = tile[i];", "read of `tile`: index 7, length 7"),
    ("override N = 7; var<workgroup> tile: array<u32, N>;", "x[i] = tile[i];", "read of `tile`: index 7, length 7"),
    ("var<workgroup> t: array<array<u32, 7>, 2>;", "t[0][i] = x[i];", "write of `t[0]`: index 7, length 7"),
    ("var<workgroup> t: array<array<u32, 2>, 7>;", "t[i][1] = x[i];", "write of `t`: index 7, length 7"),
    ("var<workgroup> n: array<atomic<u32>, 7>;", "x[i] = atomicAdd(&n[i], 1);", "write of `n`: index 7, length 7"),
    ("var<workgroup> n: array<atomic<u32>, 7>;", "x[i] = atomicLoad(&n[i]);", "read of `n`: index 7, length 7"),
    ("var<private> own: array<u32, 7>;", "own[x[i]] = 1;", "write of `own`: index 7, length 7"),
    ("", "var near: array<u32, 7>; x[i] = near[6 - i32(x[i])];", "read of `near`: index -1, length 7"),
    ("", "let near = array(i, i, i); x[i] = near[i / 7 * 3];", "read of `near`: index 3, length 3"),
    ("const TABLE = array(1u, 2, 3);", "x[i] = TABLE[i / 7 * 5];", "read of `TABLE`: index 5, length 3"),
    ("struct S { a: array<u32, 7>, b: u32 }", "var s: S; s.a[i] = 1; x[i] = s.b;", "write of `s.a`: index 7, length 7"),
    (
        "fn pick(a: array<u32, 7>, at: u32) -> u32 { return a[at]; }",
        "x[i] = pick(array<u32, 7>(), i);",
        "read of `a`: index 7, length 7",
    ),
    (
        "fn put(a: ptr<function, array<u32, 7>>, at: u32) { (*a)[at] = 1; }",
        "var b: array<u32, 7>; put(&b, x[i]);",
        "write of `a`: index 7, length 7",
    ),
    ("", "var v = vec3u(i); v[i / 7 * 3] = 1; x[i] = v.x;", "write of `v`: index 3, length 3"),
    ("", "x[i] = id[i / 7 * 3];", "read of `id`: index 3, length 3"),
    ("", "var m = mat2x4f(); x[i] = u32(m[i / 7 * 2].w);", "read of `m`: index 2, length 2"),
    ("", "x[i] = 70 / (7 - x[i]);", "integer division by zero"),
    ("", "x[i] = u32(70 % (7 - i32(i)));", "integer division by zero"),
    ("", "x[i] /= 7 - i;", "integer division by zero"),
    ("", "x[i] = (vec3u(i) / vec3u(1, 7 - i, 7 - i)).x;", "integer division by zero"),
    ("", "x[i] = (vec2u(i) % (7 - i)).x;", "integer division by zero"),
];

fn assert_planted(device: &Device, (declarations, body, what): (&str, &str, &str)) {
    println!("{declarations} {body}");
    let (text, mut x) = (over_x(declarations, body), START);
    let line = if declarations.starts_with("fn") { 1 } else { BODY_LINE };
    let outcome = checked(device, &text).launch(8, &[Arg::in_out("x", &mut x)]);
    let whole = format!("{what}, in invocation (7, 0, 0) of `main`; 1 fault in all");
    let quoted = format!("{line} | {}", &text.lines().nth(line - 1).unwrap()[..10]);
    assert_refused(outcome, Status::KernelFault, &[&format!("wgsl:{line}:"), &whole, &quoted]);
    assert_eq!(x, START);
}

#[test]
fn a_write_to_a_read_only_binding_says_how_to_allow_it() {
    let input = "@group(0) @binding(1) var<storage> y: array<u32>;";
    for (text, place) in [
        (over_x(input, "y[i] = 1;"), "wgsl:4:1:"),
        (over_x(&format!("{input}\nfn put() {{ y[0] = 1; }}"), "put();"), "wgsl:2:12:"),
    ] {
        assert_refused(Kernel::new(&devices()[0], &text), Status::Shader, &[place, "var<storage, read_write>"]);
    }
}

#[test]
fn each_kind_of_fault_is_described() {
    each_device(|device| PLANTED.iter().for_each(|&planted| assert_planted(device, planted)));
}

#[test]
fn a_widened_integer_keeps_its_own_sign() {
    let cases = [
        ("i64(x[i])", 0),
        ("u64(i32(x[i]))", u32::MAX),
        ("vec2<i64>(vec2u(x[i])).y", 0),
        ("vec2<u64>(vec2i(i32(x[i]))).y", u32::MAX),
    ];
    each_device(|device| {
        for (widened, high_word) in cases.into_iter().filter(|_| device.info().features.i64) {
            let (text, mut x) = (over_x("", &format!("x[i] = u32({widened} >> 32);")), [3_000_000_000_u32]);
            Kernel::new(device, &text).unwrap().launch(1, &[Arg::in_out("x", &mut x)]).unwrap();
            assert_eq!(x, [high_word], "{widened}");
        }
    });
}

#[test]
fn wide_integers_are_checked_in_full() {
    each_device(|device| {
        if device.info().features.i64 {
            assert_planted(device, ("", "x[i] = u32(70li / i64(7 - x[i]));", "integer division by zero"));
            assert_planted(device, ("", "x[u64(i) + (u64(i / 7) << 32)] = 1;", "index 4294967295, length 8"));
            assert_planted(device, ("", "x[6li - i64(i)] = 1;", "index -1, length 8"));
        }
    });
}

#[test]
fn other_bindings_are_checked_too() {
    let cases = [
        (
            "<storage, read_write> y: array<atomic<u32>>",
            "atomicMax(&y[i + 9], x[i]);",
            "write of `y`: index 16, length 16",
        ),
        ("<storage> y: array<vec2u>", "x[i] = y[i + 1].y;", "read of `y`: index 8, length 8"),
        ("<storage> y: array<vec2u>", "x[i] = y[0][i / 7 * 2];", "read of `y[0]`: index 2, length 2"),
        ("<storage> y: array<u32, 7>", "x[i] = y[i];", "read of `y`: index 7, length 7"),
        ("<storage> y: List", "x[i] = y.items[i + 7];", "read of `y.items`: index 14, length 14"),
        ("<uniform> y: array<vec4u, 4>", "x[i] = y[i / 7 * 4].x;", "read of `y`: index 4, length 4"),
    ];
    each_device(|device| {
        for (variable, body, what) in cases {
            let declarations =
                format!("struct List {{ n: vec2u, items: array<u32> }} @group(0) @binding(1) var{variable};");
            let (mut x, mut y) = (START, [0_u8; 64]);
            let kernel = checked(device, &over_x(&declarations, body));
            let outcome = kernel.launch(8, &[Arg::in_out("x", &mut x), Arg::in_out("y", &mut y).element_size(0)]);
            assert_refused(outcome, Status::KernelFault, &[what, "(7, 0, 0)", "1 fault"]);
            assert_eq!((x, y), (START, [0; 64]));
        }
    });
}

#[test]
fn the_place_is_right_in_a_file_from_windows() {
    let text = format!("\u{feff}{}", over_x("// é", "/* ü */ x[i + 1] = 1;").replace('\n', "\r\n"));
    each_device(|device| {
        let outcome = checked(device, &text).launch(1, &[Arg::in_out("x", &mut [0_u32])]);
        assert_refused(outcome, Status::KernelFault, &["wgsl:4:9:", "\n      |         ^^^^^^^^"]);
    });
}

#[test]
fn the_invocation_is_that_of_the_whole_grid() {
    let text = over_x("", "if all(id == vec3u(3, 70000, 1)) { x[id.y] = 1; }");
    each_device(|device| {
        let outcome = checked(device, &text).launch(Grid::Threads([4, 70_001, 2]), &[Arg::in_out("x", &mut [0_u32])]);
        assert_refused(outcome, Status::KernelFault, &["index 70000, length 1, in invocation (3, 70000, 1)"]);
    });
}

#[test]
fn random_gathers_count_their_faults_and_name_a_real_one() {
    let text = over_x("@group(0) @binding(1) var<storage> table: array<u32>;", "x[i] = table[x[i]];");
    each_device(|device| {
        let kernel = checked(device, &text);
        for seed in seeds(30) {
            let mut random = Random(seed);
            let (length, count, spill) = (1 + random.below(3000), 1 + random.below(3000), random.pick(&[0, 3, 500]));
            let table = random.words(length);
            let before: Vec<u32> = (0..count).map(|_| random.below(length + spill) as u32).collect();
            let mut x = before.clone();
            let outcome = kernel.launch(count as u32, &[Arg::in_out("x", &mut x), Arg::input("table", &table)]);
            let strays: Vec<_> = before.iter().enumerate().filter(|&(_, &index)| index as usize >= length).collect();
            let Err(error) = outcome else {
                assert!(strays.is_empty(), "seed {seed}");
                assert_same(&x, &Vec::from_iter(before.iter().map(|&index| table[index as usize])), seed);
                continue;
            };
            let describes = |(i, index): &(usize, &u32)| {
                let total = strays.len();
                let words =
                    format!("index {index}, length {length}, in invocation ({i}, 0, 0) of `main`; {total} fault");
                error.message().contains(&words)
            };
            assert!(strays.iter().any(describes), "seed {seed}: {error}");
            assert_same(&x, &before, seed);
        }
    });
}

#[test]
fn sound_kernels_are_not_reported_and_give_the_same_results() {
    type Reference = fn(u32) -> u32;
    let cases: [(&str, Reference); 8] = [
        ("if i + 4 < arrayLength(&x) && x[i + 4] > 99 { return; } x[i] += 1;", |i| i + 1),
        ("let unused = &x[i + 100]; x[i] *= 2;", |i| i * 2),
        ("let p = &x[i * 2]; if i == 0 { *p = 5; }", |i| if i == 0 { 5 } else { i }),
        ("if i != 0 { x[i] = 70 / i + 70 % i; }", |i| 70_u32.checked_div(i).map_or(0, |whole| whole + 70 % i)),
        ("x[i] = u32(1.0 / f32(x[i]) < 0.4 && i > 0);", |i| u32::from(i > 2)),
        ("x[i] = u32(bitcast<i32>(0x80000000 + i * 0) / (i32(x[i] >> 9) - 1));", |_| 1 << 31),
        ("tile[i] = x[i]; workgroupBarrier(); x[i] = tile[7 - i];", |i| 7 - i),
        ("var a: array<u32, 8>; for (var k = 0u; k < 8; k++) { a[k] = k * i; } x[i] = a[x[i]];", |i| i * i),
    ];
    each_device(|device| {
        for (body, reference) in cases {
            let (kernel, mut x) = (checked(device, &over_x("var<workgroup> tile: array<u32, 8>;", body)), START);
            kernel.launch(8, &[Arg::in_out("x", &mut x)]).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(x, START.map(reference), "{body}");
        }
    });
}

#[test]
fn the_same_source_is_checked_only_where_that_was_asked() {
    let text = over_x("", "x[i] = 9;");
    each_device(|device| {
        let (strict, plain, mut x) = (checked(device, &text), Kernel::new(device, &text).unwrap(), [0_u32; 3]);
        let outcome = strict.launch(Grid::Groups([1; 3]), &[Arg::in_out("x", &mut x)]);
        assert_refused(outcome, Status::KernelFault, &["5 faults"]);
        plain.launch(Grid::Groups([1; 3]), &[Arg::in_out("x", &mut x)]).unwrap();
        assert_eq!(x, [9; 3]);
    });
}
