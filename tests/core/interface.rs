//! What a kernel declares, and how arguments are checked against it.

use emcompute::{
    Arg, Backend, BindingKind, Buffer, Device, Features, Kernel, Role, Scalar, Sequence, Shape, Source, Status,
};

use crate::common::{assert_refused, assert_same, each_device, each_own_device, executors, imitated, open};
use crate::{repeat, run, source};

const PARTICLES: &str = "
    struct Particle { mass: f32, position: vec3f, charge: f32 }
    struct List { count: u32, items: array<Particle> }
    override WIDTH = 4u;
    @group(0) @binding(9) var<storage, read_write> spare: array<u32>;
    @group(0) @binding(0) var<uniform> turn: mat3x3f;
    @group(7) @binding(900) var<storage, read_write> list: List;
    @group(1) @binding(0) var<storage, read_write> particles: array<Particle>;
    @compute @workgroup_size(WIDTH, 2)
    fn main() { list.items[0].position = turn * particles[0].position; }";

#[test]
fn reflection_gives_slots_access_and_layout() {
    each_device(|device| {
        let kernel = Kernel::new(device, Source { constants: &[("WIDTH", 16.0)], ..PARTICLES.into() }).unwrap();
        let reflection = kernel.reflection();
        assert_eq!((&*reflection.entry_point, reflection.workgroup_size), ("main", [16, 2, 1]));
        let summary = reflection.bindings.iter().map(|binding| {
            let tail = binding.tail.map(|tail| (tail.offset, tail.stride));
            (&*binding.name, binding.slot.unwrap(), binding.kind, binding.used, binding.written, binding.min_size, tail)
        });
        let expected = [
            ("turn", (0, 0), BindingKind::Uniform, true, false, 48, None),
            ("list", (7, 900), BindingKind::Storage, true, true, 48, Some((16, 32))),
            ("particles", (1, 0), BindingKind::Storage, true, false, 32, Some((0, 32))),
            ("spare", (0, 9), BindingKind::Storage, false, false, 4, Some((0, 4))),
        ];
        assert_eq!(summary.collect::<Vec<_>>(), expected);
        let shape = |ty: usize| &reflection.types[ty].shape;
        assert_eq!(
            *shape(reflection.bindings[0].ty),
            Shape::Matrix { scalar: Scalar::F32, columns: 3, rows: 3, stride: 16 }
        );
        let Shape::Struct(members) = shape(reflection.bindings[2].tail.unwrap().element) else { panic!("no struct") };
        let offsets: Vec<_> = members.iter().map(|member| (&*member.name, member.offset)).collect();
        assert_eq!(offsets, [("mass", 0), ("position", 16), ("charge", 28)]);
    });
}

#[test]
fn lengths_that_do_not_fit_the_layout_are_refused() {
    each_device(|device| {
        let kernel = Kernel::new(device, PARTICLES).unwrap();
        let zeros = [0_u8; 160];
        let launch = |lens: [usize; 3], element_size| {
            let input = |name, len| Arg::input(name, &zeros[..len]).element_size(0);
            let particles = input("particles", lens[2]).element_size(element_size);
            kernel.launch(1, &[input("turn", lens[0]), input("list", lens[1]), particles])
        };
        launch([48, 80, 160], 32).unwrap();
        assert_refused(launch([48, 48, 60], 0), Status::Layout, &["`particles`", "60", "32", "position", "offset 16"]);
        assert_refused(launch([48, 48, 160], 20), Status::Layout, &["`particles`", "20", "32", "offset 28"]);
        assert_refused(launch([48, 64, 32], 0), Status::Layout, &["`list`", "16-byte header"]);
        assert_refused(launch([48, 16, 32], 0), Status::Layout, &["`list`", "too short"]);
        assert_refused(launch([36, 48, 32], 0), Status::Layout, &["`turn`", "36", "48"]);
        assert_refused(launch([48, 48, 0], 0), Status::Layout, &["`particles`", "empty"]);
    });
}

#[test]
fn element_sizes_may_be_those_of_the_element_or_of_its_gapless_parts() {
    let cases: [(&str, &[u32]); 5] = [
        ("array<f32>", &[4]),
        ("array<vec4f>", &[4, 16]),
        ("array<vec3f>", &[16]),
        ("array<array<vec2u, 3>>", &[4, 8, 24]),
        ("array<mat2x3f>", &[16, 32]),
    ];
    each_device(|device| {
        for (ty, accepted) in cases {
            let text = source(&format!("@group(0) @binding(1) var<storage> y: {ty};"), "x[0] = arrayLength(&y);");
            let kernel = Kernel::new(device, &text).unwrap();
            for size in [1, 2, 4, 8, 12, 16, 24, 32] {
                let mut x = [0_u32];
                let outcome =
                    kernel.launch(1, &[Arg::output("x", &mut x), Arg::input("y", &[0_u8; 96]).element_size(size)]);
                if accepted.contains(&size) {
                    assert_eq!((outcome, x), (Ok(()), [96 / accepted.last().unwrap()]), "{size} in {ty}");
                } else {
                    assert_refused(outcome, Status::Layout, &["`y`"]);
                }
            }
        }
    });
}

#[test]
fn wrong_arguments_are_refused_by_name() {
    let other = open(&executors()[0]);
    each_device(|device| {
        let text = source("@group(0) @binding(1) var<storage> y: array<u32>;", "x[id.x] = y[id.x];");
        let (kernel, buffer) = (Kernel::new(device, &text).unwrap(), Buffer::zeroed(device, 4).unwrap());
        let (x, y) = (|| Arg::buffer("x", &buffer), || Arg::input("y", &[1_u32]));
        let refuses = |args: &[Arg<'_>], words| assert_refused(kernel.launch(1, args), Status::InvalidArgument, words);
        refuses(&[x()], &["`y`", "no data"]);
        refuses(&[x(), y(), Arg::buffer("z", &buffer)], &["`z`", "`x`"]);
        refuses(&[x(), y(), Arg::buffer((0, 1), &buffer)], &["`y`", "twice"]);
        refuses(&[x().role(Role::Output), y()], &["`x`", "role"]);
        refuses(&[x(), Arg::output("y", &mut [0_u32])], &["`y`", "never writes"]);
        for role in [Role::Auto, Role::Output] {
            refuses(&[Arg::input("x", &[0_u32]).role(role), y()], &["`x`", "read-only"]);
        }
        let foreign = Buffer::zeroed(&other, 4).unwrap();
        assert_refused(
            kernel.launch(1, &[Arg::buffer("x", &foreign), y()]),
            Status::InvalidHandle,
            &["another device"],
        );
        assert_refused(buffer.copy_from(&foreign), Status::InvalidHandle, &["another device"]);
        let mut host = [0_u32];
        let recorded = Sequence::new(device).add_launch(&kernel, 1, &[Arg::output("x", &mut host), y()]);
        assert_refused(recorded, Status::InvalidArgument, &["`x`", "buffer"]);
        assert_eq!(buffer.to_vec::<u32>().unwrap(), [0]);
    });
}

#[test]
fn wrong_buffer_ranges_are_refused_with_both_numbers() {
    each_device(|device| {
        let buffer = Buffer::zeroed(device, 10).unwrap();
        assert_refused(buffer.slice(3..11), Status::OutOfRange, &["11", "10"]);
        assert_refused(buffer.slice(..=u64::MAX), Status::OutOfRange, &["10"]);
        assert_refused(buffer.write(&[0_u32; 3]), Status::OutOfRange, &["12", "10"]);
        assert_refused(buffer.read(&mut [0_u8; 9]), Status::OutOfRange, &["9", "10"]);
        assert_refused(buffer.fill(&1_u32), Status::Layout, &["10", "4"]);
        assert_refused(Buffer::zeroed(device, u64::MAX), Status::Unsupported, &["limit"]);
        for empty in [Buffer::zeroed(device, 0).unwrap(), buffer.slice(3..3).unwrap(), buffer.slice(10..).unwrap()] {
            empty.fill(&1_u32).unwrap();
            empty.write::<u8>(&[]).unwrap();
            assert_eq!(empty.duplicate().unwrap().to_vec::<u8>().unwrap(), [0; 0]);
            assert_eq!(empty.to_vec::<u8>().unwrap(), [0; 0]);
        }
        assert_eq!(buffer.to_vec::<u8>().unwrap(), [0; 10]);
    });
}

#[test]
fn constants_are_checked_and_applied() {
    let text = source(
        "override N: u32; @id(7) override SHIFT: i32 = -1; override ON = false; override TWICE = N * 2u;
         var<workgroup> tile: array<u32, N>;",
        "tile[N - 1u] = TWICE; x[0] = tile[N - 1u] + u32(SHIFT) + select(0u, 100u, ON);",
    );
    each_device(|device| {
        let compile = |constants: &[(&str, f64)]| Kernel::new(device, Source { constants, ..Source::new(&text) });
        let cases: [(&[_], u32); 3] =
            [(&[("N", 4.0)], 7), (&[("N", 5.0), ("7", 3.0)], 13), (&[("N", 5.0), ("SHIFT", 2.0), ("ON", 1.0)], 112)];
        for (constants, expected) in cases {
            let mut x = [0_u32];
            compile(constants).unwrap().launch(1, &[Arg::output("x", &mut x)]).unwrap();
            assert_eq!(x, [expected]);
        }
        assert_refused(compile(&[]), Status::Shader, &["N", "default"]);
        assert_refused(compile(&[("N", 1.0), ("M", 1.0)]), Status::Shader, &["M", "`SHIFT`"]);
        assert_refused(compile(&[("N", 1.0), ("7", 1.0), ("SHIFT", 1.0)]), Status::InvalidArgument, &["twice"]);
        assert_refused(compile(&[("N", 1e6)]), Status::Unsupported, &["workgroup", "4000000"]);
        for value in [-1.0, 1.5, 4_294_967_296.0, f64::NAN] {
            assert_refused(compile(&[("N", value)]), Status::InvalidArgument, &["override N: u32"]);
        }
    });
}

#[test]
fn small_parameters_arrive_as_immediates_and_uniforms() {
    each_device(|device| {
        for space in ["var<immediate>", "@group(0) @binding(1) var<uniform>"] {
            let declarations = format!("struct Line {{ a: u32, b: u32, c: u32 }} {space} line: Line;");
            let kernel = Kernel::new(device, &source(&declarations, "x[0] = x[0] * line.a + line.c;")).unwrap();
            let (x, mut expected) = (Buffer::zeroed(device, 4).unwrap(), 0_u32);
            for round in 0..700 {
                kernel.launch(1, &[Arg::buffer("x", &x), Arg::value("line", &[3, 0, round])]).unwrap();
                expected = expected.wrapping_mul(3).wrapping_add(round);
            }
            assert_eq!(x.to_vec::<u32>().unwrap(), [expected]);
        }
    });
}

#[test]
fn a_kernel_may_use_every_binding_that_the_limits_name() {
    each_device(|device| {
        let limits = device.info().limits;
        let mut uniforms = limits.uniform_bindings.min(14);
        let declare = |storage, count| {
            repeat(count - 1, |n| {
                let space = if n + 1 < storage { "storage" } else { "uniform" };
                format!("@group(1) @binding({n}) var<{space}> v{n}: array<vec4u, 256>;")
            })
        };
        // The loop and the thread count take up both hidden bindings.
        let body = |count| {
            format!("while x[id.x] < 9u {{ x[id.x] += 9u {}; }}", repeat(count - 1, |n| format!("+ v{n}[255].w")))
        };
        let compile = |storage, count| Kernel::new(device, &source(&declare(storage, count), &body(count)));
        let mut storage = limits.storage_bindings.min(50);
        let is_metal = imitated().is_some_and(|name| name == "metal") || device.info().backend == Backend::Metal;
        if is_metal {
            assert_refused(compile(storage, storage + 1), Status::Unsupported, &["27 in all"]);
            storage -= uniforms;
        } else if let Err(error) = compile(storage, storage + 3) {
            // On older lavapipe, all but two of the uniforms take the place of storage.
            assert!(device.info().driver.contains("llvmpipe"), "{error}");
            assert_refused::<()>(Err(error), Status::Unsupported, &["software driver", "in all"]);
            uniforms = uniforms.min(storage + 1);
            storage -= uniforms - 2;
        } else {
            let is_old_lavapipe = device.info().backend == Backend::Vulkan && device.info().driver.contains("Mesa 22");
            assert!(!(is_old_lavapipe && device.info().software), "more bindings were taken than are safe");
        }
        let count = storage + uniforms;
        let kernel = compile(storage, count).unwrap();
        let values: Vec<[u32; 1024]> = (1..count).map(|n| [n; 1024]).collect();
        let x = Buffer::zeroed(device, 16).unwrap();
        let mut args: Vec<_> = (0..).zip(&values).map(|(n, value)| Arg::input((1, n), value)).collect();
        args.push(Arg::buffer("x", &x));
        for _ in 0..3 {
            x.fill(&1_u32).unwrap();
            kernel.launch(3, &args).unwrap();
            let sum = 10 + (1..count).sum::<u32>();
            assert_eq!(x.to_vec::<u32>().unwrap(), [sum, sum, sum, 1]);
        }
        if limits.storage_bindings < count {
            assert_refused(compile(count, count), Status::Unsupported, &["storage"]);
        }
    });
}

fn check_features(device: &Device) {
    let Features { f16, f64, i64, subgroups, float_atomics, .. } = device.info().features;
    let cases = [
        (f16, "enable f16;", "x[0] = u32(f16(x[0]) * 0.5h);", 3),
        (f64, "", "x[0] = u32((f64(x[0]) + 1e12lf) - 999999999999.0lf);", 7),
        (i64, "", "x[0] = u32((u64(x[0]) << 40u) / (1lu << 39u)) + u32(i64(x[0]) / i64(x[1]));", 18),
        (subgroups, "enable subgroups;", "let n = subgroupAdd(2u) / subgroupAdd(1u); if id.x == 0u { x[0] = n; }", 2),
        (
            float_atomics,
            "@group(0) @binding(1) var<storage, read_write> y: atomic<f32>;",
            "atomicAdd(&y, 2.0); x[0] = u32(atomicLoad(&y));",
            2,
        ),
    ];
    for (is_offered, declarations, body, expected) in cases {
        let kernel = Kernel::new(device, &source(declarations, body));
        if !is_offered {
            assert_refused(kernel, Status::Unsupported, &["feature"]);
            continue;
        }
        let (kernel, mut x) = (kernel.unwrap(), [6_u32, 0]);
        let args = [Arg::in_out("x", &mut x), Arg::scratch("y", 4)];
        kernel.launch(1, &args[..kernel.reflection().bindings.len()]).unwrap();
        assert_eq!(x[0], expected, "{body}");
    }
}

#[test]
fn subgroup_operations_take_wide_integers() {
    let device = &crate::common::devices()[0];
    let body = "let n = subgroupAdd(u64(x[0]) << 32u) / subgroupAdd(1lu << 32u); if id.x == 0u { x[1] = u32(n); }";
    let (kernel, mut x) = (Kernel::new(device, &source("", body)), [6_u32, 0]);
    if !(device.info().features.subgroups && device.info().features.i64) {
        return assert_refused(kernel, Status::Unsupported, &["feature"]);
    }
    kernel.unwrap().launch(1, &[Arg::in_out("x", &mut x)]).unwrap();
    assert_eq!(x, [6, 6]);
}

#[test]
fn optional_features_work_or_are_refused() {
    each_device(check_features);
    each_own_device(|options| options.config.baseline = true, check_features);
}

#[test]
fn an_odd_number_of_halves_is_streamed_whole() {
    let text = "enable f16;
        @group(0) @binding(0) var<storage, read_write> x: array<f16>;
        @compute @workgroup_size(3) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] += 1.0h; }";
    let [one, two] = [1.0, 2.0].map(emcompute::chain::f16::from_f32);
    each_own_device(
        |options| options.limits.storage_binding_bytes = 4096,
        |device| {
            let Ok(kernel) = Kernel::new(device, text) else { return assert!(!device.info().features.f16) };
            let mut x = vec![one; 9002];
            kernel.launch(emcompute::Grid::Groups([4000, 1, 1]), &[Arg::in_out("x", &mut x[..9001])]).unwrap();
            assert_same(&x, &[vec![two; 9001], vec![one]].concat(), "the halves");
        },
    );
}

#[test]
fn source_as_editors_save_it_compiles() {
    each_device(|device| {
        let text = format!("\u{feff}{}", source("// é\n/* { /* ( */ */", "x[0] = 2u;").replace('\n', "\r\n"));
        assert_eq!(run(device, &text, 1, &[0]).unwrap(), [2]);
        assert_refused(run(device, &text.replace("2u", "two"), 1, &[0]), Status::Shader, &["wgsl:4:", "two"]);
    });
}

#[test]
fn the_subgroups_directive_is_taken_in_every_spelling() {
    each_device(|device| {
        for directive in
            ["enable  subgroups ;", "enable subgroups, wgpu_f64;", "// enable subgroups;\nenable subgroups;"]
        {
            assert_eq!(run(device, &source(directive, "x[0] = 2u;"), 1, &[0]), Ok(vec![2]), "{directive}");
        }
    });
}

#[test]
fn a_refusal_says_when_the_device_could_do_more() {
    let text = |size: u32| {
        format!(
            "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size({size}) fn main() {{ x[x[0]] = 1u; }}"
        )
    };
    each_own_device(
        |options| (options.limits.workgroup_invocations, options.limits.storage_binding_bytes) = (64, 4096),
        |device| {
            assert_refused(Kernel::new(device, &*text(128)), Status::Unsupported, &["allows 64", "default settings"]);
            assert!(!Kernel::new(device, &*text(8192)).unwrap_err().message().contains("default settings"));
            let outcome =
                Kernel::new(device, &*text(1)).unwrap().launch(1, &[Arg::in_out("x", &mut vec![0_u32; 300_000])]);
            assert_refused(outcome, Status::Unsupported, &["4096", "default settings"]);
        },
    );
}

#[test]
fn a_grid_is_a_length_or_a_literal_and_is_never_truncated() {
    each_device(|device| {
        let (kernel, mut x) = (Kernel::new(device, &source("", "x[id.x] += 1u;")).unwrap(), [0_u32; 4]);
        kernel.launch(x.len(), &[Arg::in_out("x", &mut x)]).unwrap();
        kernel.launch(3, &[Arg::in_out("x", &mut x)]).unwrap();
        kernel.launch(2_u32, &[Arg::in_out("x", &mut x)]).unwrap();
        let too_many = kernel.launch((1_usize << 32) + 1, &[Arg::in_out("x", &mut x)]);
        assert_refused(too_many, Status::InvalidArgument, &["4294967297", "4294967295"]);
        assert_refused(kernel.launch(-1, &[Arg::in_out("x", &mut x)]), Status::InvalidArgument, &["-1"]);
        assert_eq!(x, [3, 3, 2, 1]);
    });
}
