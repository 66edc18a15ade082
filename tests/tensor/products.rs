//! Each kernel for matrix products is taken, and gives the CPU's result.

use emcompute::tensor::DType::{Bool, C64, C128, F16, F32, F64, I8, I32, I64, U8, U16};
use emcompute::tensor::{MatrixLayout, Op, matmul};
use emcompute::{Device, DeviceOptions, Status, Tensor};

use crate::common::{self, Random, assert_refused, assert_same, each_device, seeds};
use crate::product_cases::Order::{Columns, Rows, Scattered};
use crate::product_cases::{Case, methods_of};
use crate::{assert_close, binary, numbers, upload};

/// The choice of a method depends on the device, so these tests say what it has.
fn device_with<const UNITS: u32, const REGISTERS: u32>(options: &DeviceOptions) -> Device {
    Device::open_adjusted(options, |has, _| (has.compute_units, has.registers) = (UNITS, REGISTERS)).unwrap()
}

#[test]
fn every_executor_runs_every_kind_of_kernel() {
    for options in common::executors() {
        let device = device_with::<2, 32>(&options);
        Case::new(F32, [64, 40, 64], [Rows, Rows]).check_by(&device, &["loads of 4 and 4: tiled"]);
        // A device with cooperative matrices may take those.
        let method =
            if device.info().matrix_shapes.is_empty() { "loads of 1 and 1: tiled" } else { "loads of 1 and 1" };
        Case::new(F16, [33, 35, 37], [Columns, Scattered]).check_by(&device, &[method]);
        Case::new(F32, [3, 40_000, 2], [Rows, Columns]).check_by(&device, &["lanes 256, parts 4", "; "]);
    }
}

#[test]
fn the_direct_kernel_takes_vectors_thin_matrices_and_small_ones() {
    let device = device_with::<2, 32>(&DeviceOptions::default());
    Case::new(F32, [301, 256, 1], [Rows, Rows]).check_by(&device, &["direct 1x4, lanes 32, parts 1"]);
    Case::new(F32, [1, 999, 300], [Rows, Rows]).check_by(&device, &["loads of 1 and 4: direct 1x4, lanes 8"]);
    Case::new(F32, [7, 64, 50], [Rows, Columns]).check_by(&device, &["direct 8x4, lanes 8"]);
    Case::new(F32, [3000, 12, 8], [Columns, Rows]).check_by(&device, &["direct 4x8, lanes 1,"]);
    let small = Case { batches: [[40, 1], [1, 30]], ..Case::new(F32, [3, 3, 3], [Rows, Rows]) };
    small.check_by(&device, &["1200 of 3x3", "direct 1x4, lanes 1,"]);
    let whole = Case { batches: [[7, 9]; 2], ..Case::new(F16, [16, 16, 12], [Rows, Rows]) };
    whole.check_by(&device, &["63 of 16x16", "loads of 4 and 4: direct 4x4, lanes 1,"]);
}

#[test]
fn a_batch_against_one_matrix_is_one_product() {
    let device = device_with::<2, 32>(&DeviceOptions::default());
    let rows = Case { batches: [[2, 3], [1, 1]], ..Case::new(F32, [10, 40, 64], [Rows, Rows]) };
    rows.check_by(&device, &["1 of 60x40"]);
    let vectors = Case { batches: [[1, 1], [8, 8]], ..Case::new(F32, [64, 40, 1], [Columns, Rows]) };
    vectors.check_by(&device, &["1 of 64x40"]);
}

#[test]
fn tiles_and_parts_suit_the_device() {
    let options = DeviceOptions::default();
    let case = Case::new(F32, [250, 36, 250], [Rows, Columns]);
    let roomy = device_with::<2, 256>(&options);
    let has_room = roomy.info().limits.workgroup_bytes > 16 << 10;
    case.check_by(&roomy, &[if has_room { "tiled 128x256" } else { "tiled 128x64" }]);
    // A phone has no room for the tile of 128 by 128.
    let mut phone = DeviceOptions::default();
    (phone.limits.workgroup_bytes, phone.limits.workgroup_invocations, phone.limits.storage_bindings) =
        (16 << 10, 256, 7);
    case.check_by(&device_with::<2, 128>(&phone), &["tiled 128x64"]);
    phone.limits.workgroup_invocations = 32;
    case.check_by(&device_with::<2, 128>(&phone), &["direct"]);

    let long = Case { batches: [[1, 2]; 2], ..Case::new(F32, [30, 5001, 20], [Columns, Rows]) };
    let large = device_with::<64, 32>(&options);
    long.check_by(&large, &["tiled 32x32", "; matmul of 1 of 1x"]);
    // Tiles go down bands of eight.
    Case::new(F32, [350, 5, 68], [Columns, Rows]).check_by(&large, &["tiled 32x32"]);
}

#[test]
fn every_type_has_numpys_product() {
    let device = &common::devices()[0];
    let tiled = [[Bool; 2], [F64, I32], [C64, F32]].map(|dtypes| (dtypes, [20, 12, 28]));
    let direct = [[I8; 2], [U8, U16], [I32, U8], [I64, I8], [F16, F32], [C128; 2]].map(|dtypes| (dtypes, [2, 13, 2]));
    for (dtypes, sizes) in tiled.into_iter().chain(direct) {
        if dtypes[0].promote(dtypes[1]).is_on(device.info().features) {
            Case { dtypes, ..Case::new(F32, sizes, [Rows, Rows]) }.check(device);
        }
    }
}

#[test]
fn random_shapes_and_strides_give_the_cpus_product() {
    let device = device_with::<16, 32>(&DeviceOptions::default());
    for mut random in seeds(5).map(Random) {
        let batch = [0, 1].map(|_| random.pick(&[1, 1, 2, 3]));
        let batches = [0, 1].map(|_| batch.map(|extent| if random.one_in(3) { 1 } else { extent }));
        let mut size = |most: usize| match random.below(4) {
            0 => 1 + random.below(9),
            1 => 4 + 4 * random.below(most / 4),
            _ => 1 + random.below(most),
        };
        let sizes = [size(70), size(600), size(70)];
        let orders = [0, 1].map(|_| random.pick(&[Rows, Rows, Columns, Columns, Scattered]));
        Case { batches, ..Case::new(random.pick(&[F32, F32, F16, I32]), sizes, orders) }.check(&device);
    }
}

#[test]
fn what_lies_beside_an_operand_does_not_reach_the_result() {
    let device = &common::devices()[0];
    let data = Vec::from_iter((0..48 * 48).map(|at| if at / 48 < 36 && at % 48 < 36 { 1.0 } else { f32::NAN }));
    let x =
        Tensor::from_slice(device, &[48, 48], &data).unwrap().slice(0, 0, 36, 1).unwrap().slice(1, 0, 36, 1).unwrap();
    assert_same(&x.matmul(&x).unwrap().to_vec::<f32>().unwrap(), &[36.0; 36 * 36], "a slice");
}

#[test]
fn a_bias_and_an_activation_fuse_into_the_product() {
    let device = device_with::<64, 32>(&DeviceOptions::default());
    for (inner, kernels) in [(24, 1), (28, 1), (6000, 2)] {
        let [(x, xs), (w, ws), (bias, biases)] =
            [&[40, inner][..], &[inner, 20], &[20]].map(|shape| upload(&device, shape, 3));
        let before = device.kernel_counts();
        let layer = binary(Op::Maximum, &binary(Op::Add, &x.matmul(&w).unwrap(), &bias), 0.0);
        let sum = |at: usize| (0..inner).map(|k| xs[at / 20 * inner + k] * ws[k * 20 + at % 20]).sum::<f32>();
        assert_close(&layer.to_vec().unwrap(), (0..800).map(|at| f64::from(sum(at) + biases[at % 20]).max(0.0)), 0.0);
        let after = device.kernel_counts();
        assert_eq!(after.launched - before.launched, kernels);
        assert!(inner != 28 || after.compiled == before.compiled, "a new size needs no new kernel");
    }
}

#[test]
fn a_long_sum_is_precise_and_the_same_on_each_run() {
    let (device, length) = (&common::devices()[0], 1 << 20);
    let values = Vec::from_iter(Random(1).words(2 * length).into_iter().map(|word| 1.0 + word as f32 / 4e9));
    let x = Tensor::from_slice(device, &[2, length], &values).unwrap();
    let run = || x.matmul(&x.permute(&[1, 0]).unwrap()).unwrap().to_vec::<f32>().unwrap();
    let dot = |at: usize| {
        (0..length).map(|k| f64::from(values[at / 2 * length + k]) * f64::from(values[at % 2 * length + k])).sum()
    };
    assert_close(&run(), (0..4).map(dot), 1e-6);
    assert_eq!(run(), run());
}

#[test]
fn operands_may_be_larger_than_a_binding() {
    let mut options = DeviceOptions::default();
    options.limits.storage_binding_bytes = 32 << 10;
    Case::new(F32, [100, 100, 100], [Rows, Columns]).check_by(&common::open(&options), &["tiled"]);
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    let zeros = |shape: &[usize]| Tensor::full(&common::devices()[0], F32, shape, 0).unwrap();
    let (a, invalid) = (zeros(&[2, 3, 4]), Status::InvalidArgument);
    assert_refused(a.matmul(&a), invalid, &["(2, 3, 4)", "inner sizes 4 and 3"]);
    assert_refused(a.matmul(&zeros(&[3, 4, 1])), invalid, &["(3, 4, 1)", "broadcast"]);
    assert_refused(a.matmul(&zeros(&[])), invalid, &["()", "scalar"]);
    assert_refused(a.vecdot(&zeros(&[1]), -1), invalid, &["4 and 1"]);
    assert_refused(a.tensordot(&a, &[0], &[1]), invalid, &["(0,)", "(1,)", "(2, 3, 4)"]);
    assert_refused(a.tensordot(&a, &[3], &[1]), Status::OutOfRange, &["axis 3"]);
    assert_refused(Tensor::einsum("ijk,jkl", &[&a, &a]), invalid, &["`j` has the sizes 3 and 2"]);
    let long = zeros(&[]).broadcast_to(&[2, 1 << 32]).unwrap();
    assert_refused(long.matmul(&long.permute(&[1, 0]).unwrap()), Status::Unsupported, &["4294967296"]);
}

#[test]
fn einsum_multiplies_the_cheapest_pair_first() {
    let device = &common::devices()[0];
    let [(a, _), (b, _), (v, _)] = [&[40, 48][..], &[48, 36], &[36]].map(|shape| upload(device, shape, 5));
    let mut found = Vec::new();
    let methods = methods_of(|| found = Tensor::einsum("ij,jk,k", &[&a, &b, &v]).unwrap().to_vec::<f32>().unwrap());
    assert!(methods.len() == 2 && methods.iter().all(|method| method.contains("1 of 1x")), "{methods:?}");
    assert_eq!(found, a.matmul(&b).unwrap().matmul(&v).unwrap().to_vec::<f32>().unwrap());
}

/// Multiplies matrices in host memory, compares with the CPU, and gives the log's lines.
fn check_on_host(device: &Device, layouts: [MatrixLayout; 2]) -> Vec<String> {
    let [(a, left), (b, right)] = layouts.map(|layout| {
        let MatrixLayout { count, rows, columns, column_major, pitch } = layout;
        let (lines, length) = if column_major { (columns, rows) } else { (rows, columns) };
        let place = move |matrix: usize, row: usize, column: usize| {
            let (line, along) = if column_major { (column, row) } else { (row, column) };
            (matrix % count * lines + line) * pitch.max(length) + along
        };
        (numbers(rows as u64, place(count - 1, rows - 1, columns - 1) + 1), place)
    });
    let [m, k, n] = [layouts[0].rows, layouts[0].columns, layouts[1].columns];
    let mut found = vec![f32::NAN; layouts[0].count.max(layouts[1].count) * m * n];
    let methods = methods_of(|| matmul(device, (&a, layouts[0]), (&b, layouts[1]), &mut found).unwrap());
    let sum = |at: usize| {
        (0..k).map(|inner| a[left(at / (m * n), at / n % m, inner)] * b[right(at / (m * n), inner, at % n)]).sum()
    };
    assert_same(&found, &Vec::from_iter((0..found.len()).map(sum)), format_args!("{layouts:?}"));
    methods
}

#[test]
fn matrices_in_host_memory_are_multiplied_in_one_call() {
    each_device(|device| {
        let a = MatrixLayout { count: 3, pitch: 11, ..MatrixLayout::new(5, 7) };
        assert_eq!(check_on_host(device, [a, MatrixLayout::new(2, 7).transposed()]).len(), 1);
    });
    let (device, layout, data) = (&common::devices()[0], MatrixLayout::new(2, 3), [1.0_f32; 6]);
    let call = |b: MatrixLayout, results: usize| matmul(device, (&data, layout), (&data, b), &mut vec![0.0; results]);
    let (row, mut square) = (MatrixLayout { pitch: usize::MAX, ..MatrixLayout::new(1, 6) }, [0.0]);
    matmul(device, (&data, row), (&data, row.transposed()), &mut square).unwrap();
    assert_eq!(square, [6.0], "a lone line has no use for its pitch");
    assert_refused(call(layout, 4), Status::InvalidArgument, &["a 2 by 3 matrix", "inner sizes"]);
    assert_refused(call(layout.transposed(), 5), Status::InvalidArgument, &["the result has 20 bytes", "16"]);
    assert_refused(call(MatrixLayout::new(3, 3), 6), Status::InvalidArgument, &["b has 24 bytes", "36"]);
    assert_refused(
        call(MatrixLayout { pitch: 1, ..MatrixLayout::new(3, 2) }, 4),
        Status::InvalidArgument,
        &["pitch 1"],
    );
    assert_refused(call(MatrixLayout::new(3, usize::MAX), 4), Status::InvalidArgument, &["no memory"]);
}

#[test]
fn matrices_in_host_memory_may_be_larger_than_the_device() {
    let device = common::open(&DeviceOptions { memory_budget: Some(128 << 10), ..DeviceOptions::default() });
    let (a, b) = (MatrixLayout { pitch: 300, ..MatrixLayout::new(128, 288) }, MatrixLayout::new(160, 288).transposed());
    let methods = check_on_host(&device, [a, b]);
    assert!(methods.len() > 8 && methods.iter().all(|method| !method.contains("x288")), "{methods:?}");
    let many = MatrixLayout { count: 3000, ..MatrixLayout::new(4, 4) };
    assert!(check_on_host(&device, [MatrixLayout::new(4, 4), many]).len() > 4);
    // The blocks shrink if a buffer has taken most of the memory.
    let _taken = emcompute::Buffer::zeroed(&device, 112 << 10).unwrap();
    check_on_host(&device, [MatrixLayout::new(4, 4), many]);
}
