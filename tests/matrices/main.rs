//! Cooperative matrices give the CPU's answer on a device that has them, and are refused on any other.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/products.rs"]
mod product_cases;
mod products;

use emcompute::{Arg, Device, Grid, Kernel, MatrixShape, Result, Scalar, Source, Status};
use half::f16;

use common::{Random, assert_refused, assert_same, devices, each_device, each_own_device, seeds};

/// Each subgroup works out the same tile, so that the tests hold for any size of subgroup.
const MAIN: &str = "@compute @workgroup_size(64)
    fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32)";

/// Starts a branch that is never taken. The validation layer does not count a tile as a use of its array, and reports a
/// hazard for an array that has no use, so each gets one there.
const NEVER: &str = "if lane == 64";

/// Runs a test for each shape of each device. It is given a way to compile, where `N`, `In`, `Out`, `MatA`, `MatB`
/// and `MatC` are the shape's.
fn each_shape(mut test: impl FnMut(MatrixShape, &dyn Fn(&str, bool) -> Result<Kernel>)) {
    each_device(|device| {
        for &shape in &device.info().matrix_shapes {
            println!("with {shape}");
            test(shape, &|text, checked| compile(device, shape, text, checked));
        }
    });
}

fn compile(
    device: &Device,
    MatrixShape { n, input, result, .. }: MatrixShape,
    text: &str,
    checked: bool,
) -> Result<Kernel> {
    let text = format!(
        "enable f16; const N = {n}u; alias In = {input}; alias Out = {result}; alias MatA = coop_mat{n}x{n}<In, A>;
        alias MatB = coop_mat{n}x{n}<In, B>; alias MatC = coop_mat{n}x{n}<Out, C>;\n{text}"
    );
    Kernel::new(device, Source { checked, ..Source::new(&text) })
}

fn encode(scalar: Scalar, values: &[f32]) -> Vec<u8> {
    match scalar {
        Scalar::F16 => values.iter().flat_map(|&value| f16::from_f32(value).to_ne_bytes()).collect(),
        _ => values.iter().flat_map(|value| value.to_ne_bytes()).collect(),
    }
}

fn decode(scalar: Scalar, bytes: &[u8]) -> Vec<f32> {
    match scalar {
        Scalar::F16 => bytes.as_chunks().0.iter().map(|&bytes| f16::from_ne_bytes(bytes).to_f32()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes)).collect(),
    }
}

/// Small whole numbers, whose sums are exact in any order.
fn numbers(seed: u64, count: usize) -> Vec<f32> {
    Random(seed).words(count).into_iter().map(|word| (word % 7) as f32 - 3.0).collect()
}

#[test]
fn a_device_has_the_shapes_that_it_lists() {
    let has_any = devices().iter().any(|device| !device.info().matrix_shapes.is_empty());
    assert!(has_any || std::env::var_os("EMCOMPUTE_TEST_MATRICES").is_none(), "no device has cooperative matrices");
    let check = |device: &Device| {
        let shapes = &device.info().matrix_shapes;
        let listed = Vec::from_iter(shapes.iter().map(ToString::to_string));
        let words = Vec::from_iter(listed.iter().map(String::as_str).chain(["`matrix_shapes`", "coop_mat"]));
        let scalars = if device.info().features.f16 { &[Scalar::F32, Scalar::F16][..] } else { &[Scalar::F32] };
        for n in [8, 16] {
            for (&input, &result) in scalars.iter().flat_map(|input| scalars.iter().map(move |result| (input, result)))
            {
                let text = format!(
                    "{} var<storage> a: array<{input}>; var<storage, read_write> c: array<{result}>;
                    {MAIN} {{
                        let x = coopLoad<coop_mat{n}x{n}<{input}, A>>(&a[0]);
                        let y = coopLoad<coop_mat{n}x{n}<{input}, B>>(&a[0]);
                        coopStore(coopMultiplyAdd(x, y, coop_mat{n}x{n}<{result}, C>()), &c[0]);
                    }}",
                    if scalars.len() > 1 { "enable f16;" } else { "" }
                );
                let outcome = Kernel::new(device, &text);
                if shapes.contains(&MatrixShape { m: n, n, k: n, input, result }) {
                    let kernel = outcome.unwrap();
                    let written = kernel.reflection().bindings.iter().map(|each| (each.name.as_str(), each.written));
                    assert_eq!(Vec::from_iter(written), [("a", false), ("c", true)]);
                } else {
                    assert_refused(outcome, Status::Unsupported, &words);
                }
            }
        }
    };
    each_device(check);
    each_own_device(
        |options| options.config.baseline = true,
        |device| {
            assert_eq!(device.info().matrix_shapes, []);
            check(device);
        },
    );
}

#[test]
fn a_product_of_many_tiles() {
    const SIZE: usize = 48;
    let text = format!(
        "var<storage> a: array<In>; var<storage> b: array<vec4<In>>; var<storage, read_write> c: array<Out>;
        var<uniform> size: u32;
        fn step(sum: MatC, row: u32, column: u32, k: u32) -> MatC {{
            return coopMultiplyAdd(
                coopLoadT<MatA>(&a[row * size + k], size), coopLoad<MatB>(&b[(column * size + k) / 4], size / 4), sum);
        }}
        {MAIN} {{
            {NEVER} {{ c[0] = Out(a[0] + b[0].x); }}
            var sum = MatC();
            for (var k = 0u; k < size; k += N) {{ sum = step(sum, group.y * N, group.x * N, k); }}
            coopStoreT(sum * Out(2) + sum - sum, &c[group.y * N * size + group.x * N], size);
        }}"
    );
    let (a, b) = (numbers(1, SIZE * SIZE), numbers(2, SIZE * SIZE));
    let dot = |at: usize| (0..SIZE).map(|k| 2.0 * a[at / SIZE * SIZE + k] * b[at % SIZE * SIZE + k]).sum::<f32>();
    let expected = Vec::from_iter((0..SIZE * SIZE).map(dot));
    each_shape(|shape, compile| {
        let (a, b, mut c) = (encode(shape.input, &a), encode(shape.input, &b), encode(shape.result, &b));
        let size = SIZE as u32;
        let args = [Arg::input("a", &a), Arg::input("b", &b), Arg::output("c", &mut c), Arg::value("size", &size)];
        compile(&text, false).unwrap().launch(Grid::Groups([size / shape.n, size / shape.n, 1]), &args).unwrap();
        assert_same(&decode(shape.result, &c), &expected, "the product");
    });
}

#[test]
fn barriers_and_atomics_work_beside_tiles() {
    let text = format!(
        "var<storage> x: array<Out>; var<storage, read_write> sum: atomic<i32>; var<storage, read_write> y: array<Out>;
        var<workgroup> before: array<Out, N * N>; var<workgroup> after: array<Out, N * N>;
        {MAIN} {{
            for (var i = lane; i < N * N; i += 64) {{ before[i] = x[i]; }}
            workgroupBarrier();
            coopStoreT(coopLoad<MatC>(&before[0]), &after[0]);
            if lane >= N {{ return; }}
            workgroupBarrier();
            y[lane] = after[lane];
            storageBarrier();
            atomicAdd(&sum, i32(y[N - 1 - lane]) * i32(lane));
        }}"
    );
    each_shape(|shape, compile| {
        let n = shape.n as usize;
        let values = numbers(3, n * n);
        let (x, mut y, mut sum) = (encode(shape.result, &values), encode(shape.result, &values[..n]), [0_i32]);
        let args = [Arg::input("x", &x), Arg::in_out("y", &mut y), Arg::in_out("sum", &mut sum)];
        // Every invocation runs, though the thread count is one.
        compile(&text, false).unwrap().launch(1, &args).unwrap();
        assert_eq!(sum, [(0..n).map(|lane| values[(n - 1 - lane) * n] as i32 * lane as i32).sum::<i32>()]);
    });
}

#[test]
fn a_tile_stays_inside_its_array() {
    let text = format!(
        "var<storage> x: array<Out>; var<storage, read_write> y: array<Out>; var<uniform> at: vec4u;
        {MAIN} {{ {NEVER} {{ y[0] = x[0]; }} coopStore(coopLoad<MatC>(&x[at.x], at.y), &y[at.z], at.w); }}"
    );
    each_shape(|shape, compile| {
        let [plain, checked] = [false, true].map(|checked| compile(&text, checked).unwrap());
        let (n, scalar) = (shape.n, shape.result);
        let launch = |kernel: &Kernel, values: &[f32], at: [u32; 4]| {
            let (x, mut y) = (encode(scalar, values), encode(scalar, &vec![9.0; values.len()]));
            kernel.launch(64, &[Arg::input("x", &x), Arg::in_out("y", &mut y), Arg::value("at", &at)])?;
            Ok(decode(scalar, &y))
        };
        for seed in seeds(60) {
            let mut random = Random(seed);
            let values = numbers(seed, (2 * n * n - random.below(2) as u32) as usize);
            let at = [0, 1].map(|_| {
                let first = random.pick(&[0, 0, 8, n, n * n, n * n + 8, 1 << 30, 1 << 31, 8_u32.wrapping_neg()]);
                [first, random.pick(&[n, n, n, n + 8, 2 * n, 1 << 29, 8_u32.wrapping_neg()])]
            });
            let [from, to] = at.map(|[first, stride]| {
                let index = |cell: u32| first as usize + (cell / n) as usize * stride as usize + (cell % n) as usize;
                (index(n * n - 1) < values.len()).then(|| Vec::from_iter((0..n * n).map(index)))
            });
            let mut expected = vec![9.0; values.len()];
            for (cell, &index) in to.iter().flatten().enumerate() {
                expected[index] = from.as_ref().map_or(0.0, |from| values[from[cell]]);
            }
            let at = bytemuck::cast(at);
            assert_same(&launch(&plain, &values, at).unwrap(), &expected, format_args!("{at:?}"));
            match (from, to) {
                (None, _) => assert_refused(launch(&checked, &values, at), Status::KernelFault, &["read of `x`"]),
                (_, None) => assert_refused(launch(&checked, &values, at), Status::KernelFault, &["write of `y`"]),
                _ => assert_same(&launch(&checked, &values, at).unwrap(), &expected, "checked"),
            }
        }
        let values = numbers(0, 1024);
        for (at, words) in [
            ([1, n, 0, n], ["read a tile of `x` at index 1", "multiples of"]),
            ([0, n, 0, 17], ["write a tile of `y`", "stride 17"]),
            ([0, n, 0, 0], ["stride 0", "overlap"]),
        ] {
            assert_refused(launch(&plain, &values, at), Status::KernelFault, &words);
        }
    });
}

#[test]
fn an_array_with_tiles_is_bound_whole() {
    let text = format!("var<storage, read_write> x: array<Out>; {MAIN} {{ coopStore(MatC(), &x[group.x * 8]); }}");
    each_own_device(
        |options| options.limits.storage_binding_bytes = 64 << 10,
        |device| {
            for &shape in &device.info().matrix_shapes {
                let kernel = compile(device, shape, &text, false).unwrap();
                let outcome = kernel.launch(Grid::Groups([4096, 1, 1]), &[Arg::in_out("x", &mut vec![0_u8; 1 << 17])]);
                assert_refused(outcome, Status::Unsupported, &["`x`", "must lie in one binding"]);
            }
        },
    );
}

#[test]
fn what_the_device_cannot_run_is_refused() {
    let cases = [
        ("var<storage> x: array<u32>;", "coopLoad<MatC>(&x[0])", "<u32, C> (an array gives its type)"),
        ("var<storage> x: array<vec3<Out>>;", "coopLoad<MatC>(&x[0])", "must start at `&x[i]`"),
        ("var<storage> x: array<array<Out, 16>>;", "coopLoad<MatC>(&x[0][0])", "must start at `&x[i]`"),
        ("struct X { n: u32, x: array<Out> } var<storage> s: X;", "coopLoad<MatC>(&s.x[0])", "16 bytes"),
        ("var<private> x: array<Out, 256>;", "coopLoad<MatC>(&x[0])", "storage or workgroup"),
        ("var<storage> x: array<Out>;", "coopLoad<MatC>(&x[0], 16f)", "integer"),
        ("var<workgroup> x: MatC;", "x", "no layout in memory"),
    ];
    each_shape(|_, compile| {
        for (declarations, matrix, words) in cases {
            let text = format!("{declarations} {MAIN} {{ let matrix = {matrix}; }}");
            assert_refused(compile(&text, false), Status::Unsupported, &[words]);
        }
        let narrow = "var<storage, read_write> y: array<Out>; @compute @workgroup_size(3) fn main() { coopStore(MatC(), &y[0]); }";
        assert_refused(compile(narrow, false), Status::Unsupported, &["is 3", "multiple of"]);
    });
}
