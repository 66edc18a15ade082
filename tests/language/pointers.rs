//! Pointers as arguments: into every address space, and to any part of a variable.

use emcompute::{Arg, Array, ArrayShape, Channel, Format, Kernel, Source, Status};

use crate::common::{Random, assert_refused, assert_same, devices, each_device, each_own_device, seeds};
use crate::{run, source};

const WORD: &str = "ptr<storage, u32, read_write>";

#[test]
fn pointers_reach_every_address_space() {
    let text = "struct Table { count: atomic<u32>, rows: array<vec2u> }
        struct Settings { scale: vec4u, turn: mat4x4f }
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> table: Table;
        @group(0) @binding(2) var<storage> given: array<u32>;
        @group(0) @binding(3) var<uniform> settings: Settings;
        override SIZE = 4u;
        var<workgroup> tile: array<u32, SIZE>;
        var<private> own: array<u32, 2>;
        fn count(p: ptr<storage, atomic<u32>, read_write>) -> u32 { return atomicAdd(p, 2u); }
        fn rows(p: ptr<storage, array<vec2u>, read_write>) -> u32 { p[1].y = 9u; return arrayLength(p); }
        fn visit(p: ptr<storage, Table, read_write>) -> u32 { _ = count(&p.count); return rows(&(*p).rows); }
        fn last(p: ptr<storage, array<u32>>) -> u32 { return p[arrayLength(p) - 1u]; }
        fn pick(p: ptr<uniform, vec4u>, i: u32) -> u32 { return p[i]; }
        fn column(p: ptr<uniform, vec4f>) -> u32 { return bitcast<u32>(p.y); }
        fn put(p: ptr<workgroup, u32>, value: u32) { *p = value; }
        fn exchange(p: ptr<workgroup, array<u32, SIZE>>, i: u32) -> u32 {
            put(&p[i], 10u * i);
            return workgroupUniformLoad(&p[3]);
        }
        fn bump(p: ptr<private, u32>) { *p += 1u; own[0] += own[1]; }
        fn unused(p: ptr<workgroup, u32>) {}
        @compute @workgroup_size(SIZE) fn main(@builtin(local_invocation_index) i: u32) {
            let shared_word = exchange(&tile, i);
            bump(&own[1]);
            x[i] = visit(&table) + last(&given) + pick(&settings.scale, i) + column(&settings.turn[i]) + shared_word + own[0];
        }";
    each_device(|device| {
        let (mut x, mut table) = ([0_u32; 4], [0_u32; 8]);
        let settings = Vec::from_iter((0..20_u32).map(|word| word << 24));
        let arguments = [
            Arg::in_out("x", &mut x),
            Arg::in_out("table", &mut table).element_size(0),
            Arg::input("given", &[1_u32, 100]),
            Arg::input("settings", &settings).element_size(0),
        ];
        Kernel::new(device, text).unwrap().launch(4, &arguments).unwrap();
        assert_eq!(x, [0, 1, 2, 3].map(|i| 3 + 100 + settings[i] + settings[5 + 4 * i] + 30 + 1));
        assert_eq!(table, [8, 0, 0, 0, 0, 9, 0, 0]);
    });
}

#[test]
fn indices_are_evaluated_once_and_pointers_into_one_variable_alias() {
    let declarations = "var<private> calls: u32;
        fn next() -> u32 { calls++; return calls; }
        fn twice(p: ptr<function, u32>, i: ptr<function, i32>) { *i += 1; *p += 1u; *p *= 2u; }
        fn swap(p: ptr<function, u32>, q: ptr<function, u32>) { let old = *p; *p = *q; *q = old; }
        fn both(p: ptr<function, u32>, q: ptr<function, u32>) { *p += 1u; *q *= 3u; }
        fn ends(whole: ptr<function, array<u32, 4>>, part: ptr<function, u32>) { swap(&whole[0], part); }";
    let body = "var a = array(1u, 2u, 3u, 4u); var i = 0; var k = 1u;
        let early = &a[i]; i = 2; twice(early, &i); twice(&a[next()], &i); ends(&a, &a[x[0]]); both(&k, &k);
        x[0] = a[0]; x[1] = a[1]; x[2] = a[2]; x[3] = a[3]; x[4] = calls; x[5] = u32(i); x[6] = k;";
    each_device(|device| {
        assert_eq!(run(device, &source(declarations, body), 1, &[2; 7]).unwrap(), [3, 6, 4, 4, 1, 4, 6]);
    });
}

#[test]
fn random_paths_agree_with_a_model() {
    for seed in seeds(6) {
        let random = &mut Random(seed);
        let space = ["function", "private", "workgroup"][seed as usize % 3];
        let declaration = format!("var<{space}> v: array<Row, 3>;");
        let (local, global) = if space == "function" { (&*declaration, "") } else { ("", &*declaration) };
        let declarations = format!(
            "struct Row {{ head: u32, cells: array<u32, 3> }} {global}
            fn word(p: ptr<{space}, u32>, q: ptr<{space}, u32>) {{ *p = *p * 3u + 1u; *q += *p; }}
            fn cells(i: u32, p: ptr<{space}, array<u32, 3>>, q: ptr<{space}, u32>) {{ word(&p[i], q); }}
            fn row(p: ptr<{space}, Row>, q: ptr<{space}, Row>, i: u32) {{ cells(i, &p.cells, &q.head); }}"
        );
        let (mut model, mut body) = ([0_u32; 12], local.to_owned());
        for _ in 0..12 {
            let at = [(); 3].map(|()| random.below(3));
            let [a, b, c] = at.map(|at| random.pick(&[format!("{at}"), format!("x[{at}]"), format!("i32(x[{at}])")]));
            let (call, p, q) = match random.below(3) {
                0 => (format!("word(&v[{a}].head, &v[{b}].cells[{c}]);"), 4 * at[0], 4 * at[1] + 1 + at[2]),
                1 => {
                    (format!("cells(u32({c}), &v[{a}].cells, &v[{b}].cells[0]);"), 4 * at[0] + 1 + at[2], 4 * at[1] + 1)
                }
                _ => (format!("row(&v[{a}], &v[{b}], u32({c}));"), 4 * at[0] + 1 + at[2], 4 * at[1]),
            };
            body += &call;
            model[p] = model[p].wrapping_mul(3).wrapping_add(1);
            model[q] = model[q].wrapping_add(model[p]);
        }
        body += "for (var k = 0; k < 3; k++) { x[4 * k] = v[k].head; for (var j = 0; j < 3; j++) { x[4 * k + 1 + j] = v[k].cells[j]; } }";
        let text = source(&declarations, &body);
        each_device(|device| assert_same(&run(device, &text, 1, &Vec::from_iter(0..12)).unwrap(), &model, &text));
    }
}

#[test]
fn a_stray_pointer_writes_nothing_and_checked_mode_names_it() {
    let declarations = format!(
        "fn put(p: {WORD}) {{ *p = 7u; }} fn forward(p: {WORD}) {{ put(p); }}
        fn at(p: ptr<storage, array<u32>, read_write>, i: u32) {{ p[i] = 7u; }}
        fn own(p: ptr<function, u32>) {{ *p = 7u; }}"
    );
    each_device(|device| {
        for (body, words) in [
            ("forward(&x[x[0]]);", [":3:", "`x`"]),
            ("at(&x, x[0]);", [":5:", "`x`"]),
            ("var few: array<u32, 2>; own(&few[x[0]]);", [":3:", "`few`"]),
        ] {
            let text = source(&declarations, body);
            assert_eq!(run(device, &text, 1, &[9, 0]).unwrap(), [9, 0]);
            let checked = Source { checked: true, ..Source::new(&text) };
            assert_refused(run(device, checked, 1, &[9, 0]), Status::KernelFault, &words);
        }
    });
}

#[test]
fn an_elementwise_kernel_streams_through_pointers() {
    let declarations = format!(
        "fn double(p: {WORD}) {{ *p *= 2u; }}
        fn at(p: ptr<storage, array<u32>, read_write>, i: u32) {{ double(&p[i]); p[i] += arrayLength(p); }}"
    );
    let x = Vec::from_iter(0..50_000_u32);
    each_own_device(
        |options| options.limits.storage_binding_bytes = 1 << 16,
        |device| {
            let found = run(device, &source(&declarations, "at(&x, id.x); double(&x[id.x]);"), 50_000, &x).unwrap();
            assert_same(&found, &Vec::from_iter(x.iter().map(|x| 2 * (2 * x + 50_000))), "streamed");
        },
    );
}

#[test]
fn a_storage_texture_can_be_an_argument() {
    let text = "alias Target = texture_storage_2d<r32uint, write>; @group(0) @binding(0) var image: Target;
        fn put(to: Target, at: vec2u) { textureStore(to, at, vec4(at.x + 5u)); }
        @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u) { put(image, id.xy); }";
    each_device(|device| {
        let image = Array::new(device, ArrayShape::Image, [2, 1, 1], Format::new(Channel::U32, 1)).unwrap();
        Kernel::new(device, text).unwrap().launch(2, &[Arg::array("image", &image)]).unwrap();
        let mut found = [0_u32; 2];
        image.read(&mut found, 0).unwrap();
        assert_eq!(found, [5, 6]);
    });
}

#[test]
fn wrong_pointers_and_endless_copies_are_refused() {
    let refused = |declarations: &str, body: &str, words: &[&str]| {
        assert_refused(Kernel::new(&devices()[0], &source(declarations, body)), Status::Shader, words);
    };
    let put = format!("fn put(p: {WORD}) {{ *p = 1u; }}");
    refused(&put, "put(&w[0]);", &[":3:", "`ptr<storage, u32, read_write>`", "ptr<workgroup, u32>"]);
    refused(&put, "put(x[0]);", &[":3:", "`u32`"]);
    refused(&put, "put(&x[0], 1u);", &[":3:", "takes 1 argument, not 2"]);
    refused("fn peek(p: ptr<storage, u32>) {}", "peek(&x[0]);", &[":3:", "read_write"]);
    let link = |n: u32| format!("fn f{}(p: {WORD}) {{ f{n}(p); }}", n + 1);
    let chain = format!("fn f0(p: {WORD}) {{}} {}", String::from_iter((0..2000).map(link)));
    refused(&chain, "f2000(&x[0]);", &["nest deeper", "128"]);
    // Each function passes on all that it was given, so that the paths double with every level.
    let pointer = |n: usize| format!("ptr<function, {}u32{}>", "array<".repeat(n), ", 1>".repeat(n));
    let ballast = "k += k * k;".repeat(100);
    let level =
        |n: usize| format!("fn f{}(p: {}) {{ var k = 0; {ballast} f{n}(&p[0]); f{n}(&p[k]); }}", n + 1, pointer(n + 1));
    refused(
        &format!("fn f0(p: {}) {{}} {}", pointer(0), String::from_iter((0..30).map(level))),
        "",
        &["copied", "524288"],
    );
}
