//! `#include`, named sources and files.

use std::path::PathBuf;

use emcompute::chain::Chain;
use emcompute::job::{self, Batch, Job, Mode, Options, Outputs, Span};
use emcompute::{Kernel, Result, Source, Status};

use crate::common::{Random, assert_refused, devices, each_device, seeds};
use crate::run;

/// Applies `f`, which it does not declare, to `x[0]`.
const MAIN: &str = "var<storage, read_write> x: array<u32>; @compute @workgroup_size(1) fn main() { x[0] = f(x[0]); }";
const TWICE: &str = "fn f(n: u32) -> u32 { return 2 * n; }";

struct Folder(PathBuf);

impl Folder {
    fn new(test: &str) -> Self {
        Self(std::env::temp_dir().join(format!("emcompute {test} é {}", std::process::id())))
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        std::fs::remove_dir_all(&self.0).unwrap();
    }
}

fn including(name: &str) -> String {
    format!("#include \"{name}\"\n{MAIN}")
}

fn apply<'a>(source: impl Into<Source<'a>>) -> Result<u32> {
    run(&devices()[0], source, 1, &[21]).map(|x| x[0])
}

fn with_helper(helper: &str) -> Result<u32> {
    let text = including("f.wgsl");
    apply(Source { name: Some("main.wgsl"), includes: &[("f.wgsl", helper)], checked: true, ..Source::new(&text) })
}

#[test]
fn files_are_found_beside_their_includer_and_read_again() {
    let folder = Folder::new("beside");
    let main = folder.write("main.wgsl", format!("#include \"k.wgsl\"\n{}", including("parts/f.wgsl")));
    let helper = "#pragma once\n#include \"../k.wgsl\"\n#include \"../main.wgsl\"\n#include \"m.wgsl\"\n#include \"n\"
        fn f(n: u32) -> u32 { return K * n + M + N; }";
    folder.write("parts/f.wgsl", helper);
    folder.write("parts/m.wgsl", b"// Gr\xF6\xDFe\nconst M = 100;");
    let source = Source { includes: &[("n", "const N = 1000;"), ("m.wgsl", "hidden")], ..Source::file(&main) };
    for factor in [2, 3] {
        folder.write("k.wgsl", format!("const K = {factor};"));
        each_device(|device| assert_eq!(run(device, source, 1, &[21]).unwrap(), [21 * factor + 1100]));
    }
    let expanded = source.expand().unwrap();
    let names = ["main.wgsl", "k.wgsl", "parts/f.wgsl", "parts/m.wgsl"];
    assert_eq!(expanded.files, names.map(|name| folder.0.join(name)));
    drop(folder);
    assert_eq!(apply(&expanded.text).unwrap(), 1163);
}

#[test]
fn a_missing_file_says_where_it_was_sought() {
    let folder = Folder::new("missing");
    let helper = folder.write("f.wgsl", TWICE);
    let main = folder.write("main.wgsl", "\n  #include \"absent.wgsl\"");
    let (place, sought) = (format!("{}:2:3:", main.display()), folder.0.join("absent.wgsl"));
    let source = Source { includes: &[("other.wgsl", "")], ..Source::file(&main) };
    assert_refused(apply(source), Status::Shader, &[&place, sought.to_str().unwrap(), "`other.wgsl`"]);
    assert_refused(apply(Source::file(&sought)), Status::InvalidArgument, &["absent.wgsl"]);
    assert_refused(apply("#include <emc/absent.wgsl>"), Status::Shader, &["wgsl:1:1:", "emc/math.wgsl"]);

    let text = including(helper.to_str().unwrap());
    for source in [Source::new(&text), Source { includes: &[("other.wgsl", "")], ..Source::new(&text) }] {
        assert_refused(apply(source), Status::Shader, &["wgsl:1:1:", "reads no file"]);
    }
    assert_eq!(apply(Source { path: Some(&sought), ..Source::new(&text) }).unwrap(), 42);
    folder.write("f.wgsl", Vec::from_iter(TWICE.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_refused(apply(Source { path: Some(&main), ..Source::new(&text) }), Status::Shader, &["f.wgsl", "UTF-8"]);
}

#[test]
fn each_kind_of_message_names_the_included_file() {
    let deep = format!("\nconst C = {}1{};", "(".repeat(65), ")".repeat(65));
    let divergent = "var<workgroup> c: atomic<u32>; fn f(n: u32) -> u32 {
        if atomicAdd(&c, 1) == 0 { workgroupBarrier(); } return n; }";
    let cases = [
        ("\nfn f( {}", Status::Shader, "f.wgsl:2:5:"),
        ("\n\nfn f(n: u32) -> u32 { return m; }", Status::Shader, "f.wgsl:3:30:"),
        ("\nfn f(n: u32) -> u32 { return n * 1.5f; }", Status::Shader, "f.wgsl:2:"),
        ("const A = 1;\nconst B = 2", Status::Shader, "f.wgsl:2:11:"),
        ("\n /* open", Status::Shader, "f.wgsl:2:2:"),
        ("\nenable nothing;", Status::Shader, "f.wgsl:2:8:"),
        ("\n#define A 1", Status::Shader, "f.wgsl:2:1: there is no `#define`"),
        ("\n#include f.wgsl\nconst A = 1;", Status::Shader, "f.wgsl:2:1: write"),
        ("#line 70 \"made.py\"\n#include \"f.wgsl\"\nconst A = b;", Status::Shader, "made.py:71:11:"),
        ("\nconst x = 1;", Status::Shader, "\nf.wgsl:2:7:\n    2 | const x = 1;"),
        ("fn f(n: u32) -> u32 {\n  return x[n]; }", Status::KernelFault, "f.wgsl:2:10: out-of-range read"),
        (&deep, Status::Unsupported, "f.wgsl:2:75:"),
        (divergent, Status::Shader, "f.wgsl:2:"),
    ];
    for (helper, status, place) in cases {
        let text = including("f.wgsl").replace("size(1)", "size(2)");
        let source = Source { includes: &[("f.wgsl", helper)], checked: true, ..Source::new(&text) };
        assert_refused(apply(source), status, &[place]);
    }
    assert_refused(with_helper(""), Status::Shader, &["main.wgsl:2:88:"]);
    assert_refused(apply("#include <emc/math.wgsl>\nfn f() {"), Status::Shader, &["wgsl:2:8:"]);
}

/// Random graphs of includes, with cycles, any line endings, and code beside the directives.
#[test]
fn a_planted_error_is_found_where_it_was_planted() {
    for seed in seeds(150) {
        let mut random = Random(seed);
        let count = 1 + random.below(5);
        let (faulty, mut place) = (random.below(count), String::new());
        let mut files = Vec::new();
        for file in 0..count {
            let mut items = vec![format!("const C{file} = {};", if file == faulty { "unknown" } else { "1" })];
            for included in [(file + 1) % count, random.below(count)] {
                items.push(format!("#include \"./{included}\""));
            }
            let others = ["enable f16;", "/* é #include \"no\" */", "#include <emc/math.wgsl>", "// #line 9\n"];
            items.extend((0..3).map(|_| random.pick(&others).to_owned()));
            let mut text = String::new();
            while !items.is_empty() {
                text = text + &items.swap_remove(random.below(items.len())) + random.pick(&["", " ", "\n", "\n\n\t"]);
            }
            if let Some((before, _)) = text.split_once("unknown") {
                let lines = Vec::from_iter(before.split('\n'));
                place = format!("{file}:{}:{}: ", lines.len(), lines[lines.len() - 1].chars().count() + 1);
            }
            let saved = text.replace('\n', random.pick(&["\n", "\r\n", "\r"]));
            files.push((file.to_string(), format!("{}{saved}", random.pick(&["", "\u{feff}"]))));
        }
        let includes = Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text)));
        let error = apply(Source { name: Some("0"), includes: &includes, ..Source::new(&files[0].1) }).unwrap_err();
        assert!(error.message().starts_with(&place), "seed {seed}: {place} {error}\n{files:#?}");
    }
}

#[test]
fn comments_and_strings_include_nothing() {
    let helper = r##"// #include "a"
        /* /* #include "b" */
        #include <c> */
        fn unused() { debugPrintf("#include <d>"); }"##;
    assert_eq!(with_helper(&format!("{helper} {TWICE}")).unwrap(), 42);
    assert_eq!(apply(&format!("{helper} {TWICE} {MAIN}")).unwrap(), 42);
}

#[test]
fn directives_work_in_any_file() {
    let includes = &[("a", "const A = 2;"), ("f", "enable f16;\nfn f(n: u32) -> u32 { return u32(f16(n) * A); }")];
    let text = format!("#include \"a\"\nenable subgroups, emc_fast_math;\n{}", including("f"));
    let outcome = apply(Source { includes, ..Source::new(&text) });
    if devices()[0].info().features.f16 {
        assert_eq!(outcome.unwrap(), 42);
    } else {
        assert_refused(outcome, Status::Unsupported, &["f:2:34", "`f16`"]);
    }
}

#[test]
fn an_include_may_hold_part_of_an_expression() {
    let text =
        format!("const TABLE = array(\n#include \"t\"\n);\nfn f(n: u32) -> u32 {{ return TABLE[n - 20]; }}{MAIN}");
    assert_eq!(apply(Source { includes: &[("t", "5u, 6u, 7u")], ..Source::new(&text) }).unwrap(), 6);
}

#[test]
fn the_limit_on_length_covers_all_files() {
    let half = " ".repeat(600_000);
    let includes = &[("a", &*half), ("b", &*half)];
    let outcome = apply(Source { includes, ..Source::new("#include \"a\"\n#include \"b\"") });
    assert_refused(outcome, Status::Unsupported, &["b:", "1048576"]);

    let files = Vec::from_iter((0..5000).map(|file| (file.to_string(), format!("#include \"{}\"", file + 1))));
    let includes = Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text)).chain([("5000", TWICE)]));
    assert_eq!(apply(Source { includes: &includes, ..Source::new(&including("0")) }).unwrap(), 42);
}

#[test]
fn chains_take_headers_and_joined_files_as_helpers() {
    let includes = &[("f.wgsl", "enable emc_fast_math;\nconst A = 1.0;")];
    let joined = Source { includes, ..Source::new("const B = 2.0;\n#include \"f.wgsl\"") }.expand().unwrap().text;
    each_device(|device| {
        let chain = Chain::new(&[1.0, f32::NAN, 3.0]).on(device);
        let numbers = chain.helpers("#include <emc/math.wgsl>").filter("!isnan(x)");
        assert_eq!(numbers.sum::<f32>().unwrap(), 4.0);
        for helpers in [&joined, "#include <emc/math.wgsl>\nenable emc_fast_math;\nconst A = 1.0; const B = 2.0;"] {
            let chain = Chain::new(&[1.0_f32, 3.0]).on(device).helpers(helpers).map("x * B + A");
            assert_eq!(chain.to_vec::<f32>().unwrap(), [3.0, 7.0]);
        }
    });
    let refusal = |helpers: &str| Chain::new(&[1_u32]).on(&devices()[0]).helpers(helpers).to_vec::<u32>();
    assert_refused(refusal("\n#include \"f.wgsl\""), Status::Shader, &["helpers:2:1:", "reads no file"]);
    assert_refused(refusal(&joined.replace("1.0", "one")), Status::Shader, &["f.wgsl:2:11:"]);
}

#[test]
fn a_job_takes_a_file() {
    struct Doubling(PathBuf, u32);
    impl Job for Doubling {
        fn item_count(&self) -> usize {
            1
        }
        fn item_size(&self, _: usize) -> u64 {
            4
        }
        fn encode(&mut self, _: Span, batch: &Batch) -> Result<()> {
            batch.in_out("x", 1)?[0] = self.1;
            batch.launch(Source::file(&self.0), 1)
        }
        fn decode(&mut self, _: Span, outputs: &Outputs) -> Result<()> {
            outputs.get("x").map(|x| self.1 = x[0])
        }
    }
    let folder = Folder::new("job");
    folder.write("f.wgsl", TWICE);
    let mut doubling = Doubling(folder.write("main.wgsl", including("f.wgsl")), 21);
    job::run(&mut doubling, &Options { mode: Mode::GpuOnly, ..Options::default() }).unwrap();
    assert_eq!(doubling.1, 42);
}

#[test]
fn bindings_without_numbers_take_the_lowest_free_ones_in_order() {
    let text = "
        @compute @workgroup_size(1) fn main() { d[0] = c + a; }
        var<uniform> a: u32; var<private> p: u32;
        #include \"b\"
        var<storage> c: u32;
        @group(0) @binding(1) var<storage> one: u32;
        @group(1) @binding(0) var<storage> other: u32;
        var<storage, read_write> d: array<u32>;";
    let source = Source { includes: &[("b", "var b: texture_2d<f32>; var s: sampler;")], ..Source::new(text) };
    let kernel = Kernel::new(&devices()[0], source).unwrap();
    let slot = |name| kernel.reflection().bindings.iter().find(|binding| binding.name == name).unwrap().slot.unwrap();
    assert_eq!(["a", "b", "s", "c", "d"].map(slot), [0, 2, 3, 4, 5].map(|binding| (0, binding)));
}

#[test]
fn a_kernel_cannot_hide_a_named_source() {
    let text = including("f");
    let source = Source { name: Some("f"), includes: &[("f", TWICE)], ..Source::new(&text) };
    assert_refused(apply(source), Status::InvalidArgument, &["both named \"f\""]);
}
