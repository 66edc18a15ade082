//! Indices out of bounds, scatters and joins on every executor. Python's tests compare keys with NumPy.

use emcompute::tensor::{DType, Index, Op, Padding, Reduction};
use emcompute::{Device, Status, Tensor};

use crate::common::{Random, assert_refused, assert_same, each_device, each_own_device};
use crate::{binary, own_device, reduced, upload};

fn vector<T: emcompute::tensor::Element>(device: &Device, values: &[T]) -> Tensor {
    Tensor::from_slice(device, &[values.len()], values).unwrap()
}

fn launches(device: &Device, work: impl FnOnce() -> Tensor) -> u64 {
    let before = device.kernel_counts().launched;
    emcompute::tensor::evaluate(&[&work()]).unwrap();
    device.kernel_counts().launched - before
}

#[test]
fn a_stray_read_fails_every_read_of_its_result_and_nothing_else() {
    each_own_device(
        |_| {},
        |device| {
            let (x, indices) = (vector(device, &[1, 2, 3, 4, 5]), vector(device, &[0, 7, -5]));
            let doubled = binary(Op::Multiply, &indices, 1);
            let gathered = x.index(&[Index::Tensor(&doubled)]).unwrap();
            let total = reduced(&gathered, Reduction::Max, &[0]);
            for result in [&total, &gathered, &gathered, &binary(Op::Add, &total, 1)] {
                let error = result.to_vec::<i32>().unwrap_err();
                assert_eq!(error.status(), Status::OutOfRange);
                assert_eq!(error.message(), "index 7 is out of bounds for axis 0 with size 5");
                device.wait().unwrap();
            }
            assert_eq!(doubled.to_vec::<i32>().unwrap(), [0, 7, -5]);
            assert_eq!(x.to_vec::<i32>().unwrap(), [1, 2, 3, 4, 5]);
            gathered.assign(4).unwrap();
            assert_eq!(gathered.to_vec::<i32>().unwrap(), [4; 3]);
        },
    );
}

#[test]
fn a_stray_write_is_dropped_and_fails_once() {
    each_own_device(
        |_| {},
        |device| {
            let (x, indices) = (vector(device, &[0; 5]), vector(device, &[1, -6, 3]));
            let (key, words) = ([Index::Tensor(&indices)], ["index -6 is out of bounds for axis 0 with size 5"]);
            x.set(&key, &vector(device, &[10, 20, 30])).unwrap();
            assert_refused(x.to_vec::<i32>(), Status::OutOfRange, &words);
            device.wait().unwrap();
            x.scatter(&key, Op::Add, 1).unwrap();
            emcompute::tensor::evaluate(&[&x]).unwrap();
            assert_refused(device.wait(), Status::OutOfRange, &words);
            assert_eq!(x.to_vec::<i32>().unwrap(), [0, 11, 0, 31, 0]);

            // Python's `x[indices] += 1` reads at the stray index too.
            x.set(&key, &binary(Op::Add, &x.index(&key).unwrap(), 1)).unwrap();
            assert_refused(x.to_vec::<i32>(), Status::OutOfRange, &words);
            device.wait().unwrap();
            assert_eq!(x.to_vec::<i32>().unwrap(), [0, 12, 0, 32, 0]);

            let on_host = [Index::Integers { shape: &[2], values: &[0, 5] }];
            assert_refused(x.set(&on_host, 1), Status::OutOfRange, &["index 5 is out of bounds"]);
        },
    );
}

/// The sizes give private bins with many copies, bins in the device's memory, and a hash table.
const SIZES: [usize; 3] = [3, 13_000, 400_000];

#[test]
fn scatters_combine_every_value_in_any_number_of_bins() {
    each_device(|device| {
        for size in SIZES {
            let mut random = Random(size as u64);
            let places =
                Vec::from_iter((0..9000).map(|_| (random.below(size.min(2000)) * size.div_ceil(2000) % size) as u32));
            let values = Vec::from_iter((0..9000).map(|_| random.below(200) as i16 - 100));
            let (indices, given) = (vector(device, &places), vector(device, &values));
            type Combine = fn(i32, i32) -> i32;
            let cases: [(Option<Op>, DType, Combine); 4] = [
                (None, DType::I8, |_, value| value),
                (Some(Op::Add), DType::I32, |old, value| old + value),
                (Some(Op::Add), DType::F32, |old, value| old + value),
                (Some(Op::Minimum), DType::F16, i32::min),
            ];
            for (op, dtype, combine) in cases {
                let (x, key) = (Tensor::full(device, dtype, &[size], 7).unwrap(), [Index::Tensor(&indices)]);
                op.map_or_else(|| x.set(&key, &given), |op| x.scatter(&key, op, &given)).unwrap();
                let mut expected = vec![7; size];
                for (&place, &value) in places.iter().zip(&values) {
                    expected[place as usize] = combine(expected[place as usize], value.into());
                }
                let found = x.astype(DType::I32).unwrap().to_vec::<i32>().unwrap();
                assert_same(&found, &expected, format_args!("{op:?} of {dtype} in {size} bins"));
            }
        }
    });
}

#[test]
fn a_few_writes_to_a_large_tensor_take_no_memory_for_the_rest() {
    let options = emcompute::DeviceOptions { memory_budget: Some(12 << 20), ..Default::default() };
    let device = crate::common::open(&options);
    let (x, indices) = (Tensor::full(&device, DType::U8, &[8 << 20], 1).unwrap(), vector(&device, &[-1, 5, -1]));
    let key = [Index::Tensor(&indices)];
    x.set(&key, &vector(&device, &[10_u8, 20, 30])).unwrap();
    x.scatter(&key, Op::Add, 2).unwrap();
    assert_eq!(x.index(&key).unwrap().to_vec::<u8>().unwrap(), [34, 22, 34]);
}

#[test]
fn histograms_of_integers_are_exact_with_no_64_bit_types() {
    each_own_device(
        |options| options.config.baseline = true,
        |device| {
            let values = vector(device, &[i32::MIN, 1 << 30, (1 << 30) + 1, (1 << 30) + 2, i32::MAX]);
            let edges = [-1e12, f64::from(1 << 30) + 0.5, f64::from(1 << 30) + 2.0, 1e12, 2e12];
            let counts = Tensor::histogram(&[(&values, &edges)], None).unwrap();
            assert_eq!(counts.to_vec::<i32>().unwrap(), [2, 1, 2, 0]);
        },
    );
}

#[test]
fn gathers_rolls_pads_and_small_joins_fuse() {
    let device = own_device();
    let (x, data) = upload(&device, &[300, 300], 1);
    let stencil = || {
        let shifts = (-1..=1).flat_map(|down| (-1..=1).map(move |right| [(0, down), (1, right)]));
        shifts.map(|shift| x.roll(&shift).unwrap()).reduce(|sum, next| binary(Op::Add, &sum, &next)).unwrap()
    };
    assert_eq!(launches(&device, stencil), 1);
    let corner = [299, 0, 1].into_iter().flat_map(|row| [299, 0, 1].map(|column| data[row * 300 + column]));
    assert_eq!(stencil().to_vec::<f32>().unwrap()[0], corner.sum::<f32>());

    let rows = vector(&device, &[5, -1, 5]);
    assert_eq!(launches(&device, || reduced(&x.index(&[Index::Tensor(&rows)]).unwrap(), Reduction::Sum, &[1])), 1);
    assert_eq!(launches(&device, || x.pad(&[[1, 2], [3, 4]], Padding::Constant(1.into())).unwrap()), 1);
    assert_eq!(launches(&device, || Tensor::stack(&[&x, &x, &x], -1).unwrap()), 1);
    let masked = || x.set(&[Index::Tensor(&binary(Op::Less, &x, 0))], 0).map(|()| x.clone()).unwrap();
    assert_eq!(launches(&device, masked), 1);
    assert_same(&x.to_vec::<f32>().unwrap(), &Vec::from_iter(data.iter().map(|value| value.max(0.0))), "the mask");
}
