//! `debugPrintf`: its formats, its buffer and its handler.

use std::sync::{Arc, Mutex, PoisonError};

use emcompute::{Arg, Buffer, Config, Device, Kernel, Sequence, Status, set_print_handler};

use crate::common::{Random, assert_refused, assert_same, each_device, each_own_device, seeds};
use crate::{checked, in_child, over_x, small_bindings};

/// Runs `body` with a handler, which the process has only one of.
fn with_handler(handler: impl Fn(&str) + Send + Sync + 'static, body: impl FnOnce()) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    set_print_handler(Some(Box::new(handler))).unwrap();
    body();
    set_print_handler(None).unwrap();
}

fn printed(body: impl FnOnce()) -> Vec<String> {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&lines);
    with_handler(move |line| sink.lock().unwrap().push(line.to_owned()), body);
    Arc::into_inner(lines).expect("the replaced handler is dropped").into_inner().unwrap()
}

/// The lines of `body` run over `x`, sorted.
fn lines_of(device: &Device, declarations: &str, body: &str, x: &mut [u32]) -> Vec<String> {
    let kernel = Kernel::new(device, &over_x(declarations, &format!("_ = x[i]; {body}"))).unwrap();
    let mut lines = printed(|| kernel.launch(x.len() as u32, &[Arg::in_out("x", x)]).unwrap());
    lines.sort();
    lines
}

#[cfg(unix)]
#[test]
fn every_conversion_is_as_in_c() {
    /// What C's printf makes of one value.
    macro_rules! in_c {
        ($format:expr, $value:expr) => {{
            let (format, mut text) = (std::ffi::CString::new($format).unwrap(), [0_u8; 512]);
            // SAFETY: the format takes one value of this type, and the size is the buffer's.
            let length = unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), $value) };
            String::from_utf8(text[..length as usize].into()).unwrap()
        }};
    }
    type Reference = fn(&str, u32) -> String;
    fn wide(word: u32) -> u64 {
        u64::from(word) << 32 | u64::from(word << 1)
    }
    let floats =
        [0.0, -0.0, 1.0, 0.5, 2.5, 0.1, 1e-5, 100_000.0, 999_999.5, f32::MAX, f32::INFINITY, -f32::INFINITY, f32::NAN];
    let seed = seeds(1).start;
    let mut x = [floats.map(f32::to_bits).into(), vec![9, u32::MAX >> 9], Random(seed).words(50)].concat();
    each_device(|device| {
        let features = device.info().features;
        let kinds: [(bool, &str, &str, Reference); 7] = [
            (true, "d i", "i32(v)", |format, word| in_c!(format, word.cast_signed())),
            (true, "u o x X", "v", |format, word| in_c!(format, word)),
            (true, "f F e E g G", "bitcast<f32>(v)", |format, word| in_c!(format, f64::from(f32::from_bits(word)))),
            (features.i64, "lu lx", "(u64(v) << 32) | u64(v << 1)", |format, word| in_c!(format, wide(word))),
            (features.i64, "ld", "(i64(v) << 32) | i64(v << 1)", |format, word| in_c!(format, wide(word))),
            (features.f64, "f e g", "f64(v) * 0.125", |format, word| in_c!(format, f64::from(word) * 0.125)),
            (features.f16, "f g", "f16(v % 64) * 0.25", |format, word| in_c!(format, f64::from(word % 64) * 0.25)),
        ];
        for (_, conversions, value, reference) in kinds.into_iter().filter(|kind| kind.0) {
            let sized =
                |conversion| ["", "14", "014", ".0", ".", "9.3", ".25"].map(|size| format!("%{size}{conversion}"));
            let formats: Vec<String> = conversions.split(' ').flat_map(sized).collect();
            let (mut body, mut expected) = (format!("let v = x[i]; let value = {value};"), Vec::new());
            for part in formats.chunks(21) {
                body += &format!("debugPrintf(\"{}\"{});", part.join("|"), ", value".repeat(part.len()));
                let line = |&word: &u32| Vec::from_iter(part.iter().map(|format| reference(format, word))).join("|");
                expected.extend(x.iter().map(line));
            }
            expected.sort();
            let directive = if value.starts_with("f16") { "enable f16;" } else { "" };
            assert_same(&lines_of(device, directive, &body, &mut x), &expected, value);
        }
    });
}

#[test]
fn the_text_of_a_format_is_kept() {
    let brackets = "([{".repeat(100);
    let cases = [
        (r"a\tb \\n \q", "a\tb \\n \\q"),
        (r#"say \"hi\" \\"#, r#"say "hi" \"#),
        (r"ends\n", "ends"),
        (r"two\nlines\n\n", "two\nlines\n"),
        ("100%% %%d", "100% %d"),
        ("// no /* comment", "// no /* comment"),
        ("*/ }); enable subgroups;", "*/ }); enable subgroups;"),
        (&brackets, &brackets),
        ("größe 大小 🙂", "größe 大小 🙂"),
        ("", ""),
    ];
    let body: String = cases.iter().map(|(literal, _)| format!("debugPrintf(\"{literal}\"); // \"\n")).collect();
    let mut expected = cases.map(|(_, line)| line.to_owned());
    expected.sort();
    each_device(|device| assert_eq!(lines_of(device, "", &body, &mut [0]), expected));
}

#[test]
fn a_format_that_does_not_fit_is_refused_with_its_line() {
    let many = format!("\"{}\"{}", "%u".repeat(33), ", i".repeat(33));
    let cases = [
        (r#""%u %d", i, i"#, "value 2 of debugPrintf is u32, but %d takes i32"),
        (r#""%f", i"#, "%f"),
        (r#""%u", id"#, "vec3"),
        (r#""%u", i == 0"#, "bool"),
        (r#""%u %u", i"#, "argument"),
        (r#""none", i"#, "argument"),
        (r#""%s", i"#, "%s"),
        (r#""100%""#, "specifier"),
        ("i", "string"),
        (r#""%100u", i"#, "limit of 99"),
        (r#""%%%.999999999999f", 1.0"#, "limit of 99"),
        (&many, "limit is 32"),
    ];
    let device = Device::shared(Config::default()).unwrap();
    for (arguments, word) in cases {
        let text = over_x("", &format!("loop {{ if i > 0 {{ break; }}\ndebugPrintf({arguments}); }}"));
        assert_refused(Kernel::new(&device, &text), Status::Shader, &["wgsl:5:", word]);
    }
}

#[test]
fn every_line_is_given_or_counted_as_dropped() {
    each_device(|device| {
        let mut x = vec![0; 100_000];
        let mut lines = lines_of(device, "", r#"debugPrintf("%06u %u", i, i * 3); x[i] = i;"#, &mut x);
        let notice = lines.pop().unwrap();
        assert_eq!(lines.len(), (1 << 20) / 16);
        assert!(notice.contains(&format!(" {} more lines were dropped", x.len() - lines.len())), "{notice}");
        let is_whole = |line: &String| line[7..] == (line[..6].parse::<u32>().unwrap() * 3).to_string();
        assert!(lines.iter().all(is_whole) && lines.is_sorted_by(|first, next| first < next));
        assert_same(&x, &Vec::from_iter(0..100_000), "the results");
        assert_eq!(lines_of(device, "", r#"debugPrintf("afresh");"#, &mut [0]), ["afresh"]);
    });
}

#[test]
fn launches_in_a_batch_or_sequence_print_in_order() {
    each_own_device(
        |_| {},
        |device| {
            let says = "fn say(n: u32) { debugPrintf(\"helper %u\", n); }";
            let kernels = [
                checked(device, &over_x("", "x[i] += 1;")),
                Kernel::new(device, &over_x("", r#"debugPrintf("first %u", x[i]); debugPrintf("second");"#)).unwrap(),
                checked(device, &over_x(says, "say(x[i]);")),
            ];
            let (buffer, mut sequence) = (Buffer::zeroed(device, 4).unwrap(), Sequence::new(device));
            let lines = printed(|| {
                for kernel in &kernels {
                    kernel.launch(1, &[Arg::buffer("x", &buffer)]).unwrap();
                    sequence.add_launch(kernel, 1, &[Arg::buffer("x", &buffer)]).unwrap();
                }
                sequence.run(19).unwrap();
                assert_eq!(buffer.to_vec::<u32>().unwrap(), [20]);
            });
            let round = |n| [format!("first {n}"), "second".into(), format!("helper {n}")];
            assert_same(&lines, &Vec::from_iter((1..=20).flat_map(round)), "the lines");
        },
    );
}

#[test]
fn a_streamed_launch_prints_from_every_chunk() {
    each_own_device(small_bindings, |device| {
        let mut x = Vec::from_iter((0..10_001).map(|i| i * 2));
        let lines = lines_of(device, "", r#"debugPrintf("%05u: %u", i, x[i]);"#, &mut x);
        assert_same(&lines, &Vec::from_iter((0..10_001).map(|i| format!("{i:05}: {}", i * 2))), "the lines");
    });
}

#[test]
fn a_kernel_that_faults_still_prints() {
    each_device(|device| {
        let kernel = checked(device, &over_x("", r#"debugPrintf("%u", x[i]); x[i + 1] = 1;"#));
        let launch = || assert_refused(kernel.launch(1, &[Arg::in_out("x", &mut [5_u32])]), Status::KernelFault, &[]);
        assert_eq!(printed(launch), ["5"]);
    });
}

fn greet(device: &Device) -> emcompute::Result<()> {
    Kernel::new(device, r#"@compute @workgroup_size(2) fn main() { debugPrintf("hello %d", -1); }"#)?.launch(2, &[])
}

#[test]
fn a_handler_that_calls_back_or_panics_does_no_harm() {
    each_device(|device| {
        let inner = device.clone();
        let calls_back = move |_: &str| {
            assert_refused(inner.wait(), Status::InvalidArgument, &["callback"]);
            assert_refused(set_print_handler(None), Status::InvalidArgument, &["callback"]);
        };
        with_handler(calls_back, || greet(device).unwrap());
        with_handler(|_| panic!("planted"), || assert_refused(greet(device), Status::Internal, &["planted"]));
        assert_eq!(printed(|| greet(device).unwrap()), ["hello -1"; 2]);
    });
}

#[test]
fn lines_go_to_standard_error_by_default() {
    let errors = String::from_utf8(in_child("printing::child_greets", &[]).stderr).unwrap();
    assert_eq!(errors.matches("hello -1\n").count(), 2, "{errors}");
}

#[test]
#[ignore = "another test runs it"]
fn child_greets() {
    let device = Device::shared(Config::default()).unwrap();
    printed(|| greet(&device).unwrap());
    greet(&device).unwrap();
}

/// Launches on a buffer, of which the last few are still queued when this returns.
fn count_without_waiting(device: &Device) {
    let kernel = Kernel::new(device, &over_x("", r#"x[i] += 1; debugPrintf("count %u", x[i]);"#)).unwrap();
    let buffer = Buffer::zeroed(device, 4).unwrap();
    (0..3).for_each(|_| kernel.launch(1, &[Arg::buffer("x", &buffer)]).unwrap());
}

#[test]
fn lines_that_nobody_waits_for_arrive_when_the_handler_changes_the_device_closes_or_the_process_exits() {
    let expected = ["count 1", "count 2", "count 3"];
    each_device(|device| assert_eq!(printed(|| count_without_waiting(device)), expected));
    for options in crate::common::executors() {
        assert_eq!(printed(|| count_without_waiting(&crate::common::open(&options))), expected);
    }
    let errors = String::from_utf8(in_child("printing::child_counts", &[]).stderr).unwrap();
    assert_eq!(Vec::from_iter(errors.lines().filter(|line| line.starts_with("count"))), expected);
}

#[test]
#[ignore = "another test runs it"]
fn child_counts() {
    count_without_waiting(&Device::shared(Config::default()).unwrap());
}
