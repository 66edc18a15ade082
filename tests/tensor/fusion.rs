//! What is fused, shown by the numbers of kernels, with every result checked.

use emcompute::tensor::{DType, Op, Reduction, evaluate};
use emcompute::{Device, Tensor};

use crate::common::assert_same;
use crate::{assert_close, binary, own_device, reduced, unary, upload};

/// The launches that computing a tensor takes, and its elements.
fn launches(device: &Device, make: impl FnOnce() -> Tensor) -> (u64, Vec<f32>) {
    let before = device.kernel_counts().launched;
    let elements = make().to_vec().unwrap();
    (device.kernel_counts().launched - before, elements)
}

fn rows(data: &[f32], length: usize) -> impl Iterator<Item = Vec<f64>> {
    data.chunks(length).map(|row| row.iter().copied().map(f64::from).collect())
}

#[test]
fn a_softmax_is_one_kernel_for_every_shape() {
    let device = own_device();
    // Large tensors whose rows fit registers have a kernel of their own.
    for (shape, compiled) in
        [([64, 1000], 1), ([7, 5000], 1), ([3001, 10], 1), ([5, 3], 1), ([1100, 4001], 2), ([3001, 99], 2)]
    {
        let (x, data) = upload(&device, &shape, 1);
        let e = unary(Op::Exp, &binary(Op::Subtract, &x, &reduced(&x, Reduction::Max, &[1])));
        let (count, found) = launches(&device, || binary(Op::Divide, &e, &reduced(&e, Reduction::Sum, &[1])));
        let expected = rows(&data, shape[1]).flat_map(|row| {
            let total: f64 = row.iter().map(|x| x.exp()).sum();
            row.into_iter().map(move |x| x.exp() / total)
        });
        assert_close(&found, expected, 1e-6);
        assert_eq!((count, device.kernel_counts().compiled), (1, compiled), "{shape:?}");
    }
}

#[test]
fn short_reductions_do_not_nest_into_one_long_loop() {
    let (device, [n, k, d]) = (own_device(), [2000, 33, 32]);
    let ((points, data), (centres, known)) = (upload(&device, &[n, 1, d], 3), upload(&device, &[k, d], 4));
    let (count, found) = launches(&device, || {
        let distances = reduced(&unary(Op::Abs, &binary(Op::Subtract, &points, &centres)), Reduction::Sum, &[2]);
        reduced(&reduced(&distances, Reduction::Min, &[1]), Reduction::Sum, &[0])
    });
    let distance = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>();
    let nearest = |point| known.chunks(d).map(|centre| distance(point, centre)).fold(f32::MAX, f32::min);
    assert_eq!((count, found), (2, vec![data.chunks(d).map(nearest).sum()]));
    assert!(device.memory_use().unwrap().device_bytes < 4 * (n * (d + k / 2)) as u64);
}

#[test]
fn a_layer_norm_is_one_kernel() {
    let (device, length) = (own_device(), 777);
    let (x, data) = upload(&device, &[6000, length], 2);
    let (count, found) = launches(&device, || {
        let spread = unary(Op::Sqrt, &binary(Op::Add, &reduced(&x, Reduction::Var, &[1]), 1e-5));
        binary(Op::Divide, &binary(Op::Subtract, &x, &reduced(&x, Reduction::Mean, &[1])), &spread)
    });
    let expected = rows(&data, length).flat_map(|row| {
        let mean = row.iter().sum::<f64>() / length as f64;
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / length as f64;
        row.into_iter().map(move |x| (x - mean) / (variance + 1e-5).sqrt())
    });
    assert_close(&found, expected, 1e-5);
    assert_eq!(count, 1);
}

#[test]
fn a_sum_over_pairs_stores_no_pairs() {
    let (device, n) = (own_device(), 600);
    let (x, data) = upload(&device, &[n, 3], 3);
    let (count, found) = launches(&device, || {
        let apart = binary(Op::Subtract, &x.expand_dims(1).unwrap(), &x);
        let squared = reduced(&unary(Op::Square, &apart), Reduction::Sum, &[2]);
        reduced(&binary(Op::Multiply, &apart, &squared), Reduction::Sum, &[1])
    });
    let points = Vec::from_iter(rows(&data, 3));
    let force = |a: &[f64], b: &[f64], k: usize| (a[k] - b[k]) * (0..3).map(|k| (a[k] - b[k]).powi(2)).sum::<f64>();
    let expected = (0..3 * n).map(|at| points.iter().map(|b| force(&points[at / 3], b, at % 3)).sum());
    assert_close(&found, expected, 0.0);
    // The rows are split, so a second kernel adds the parts.
    assert_eq!(count, 2);
    assert!(device.memory_use().unwrap().device_bytes < (n * n) as u64);
}

#[test]
fn long_reductions_are_split_and_stay_accurate() {
    let (device, n) = (own_device(), 3_000_001);
    let tenths = Tensor::from_slice(&device, &[n, 2], &vec![0.1_f32; 2 * n]).unwrap();
    for axes in [&[0][..], &[0, 1]] {
        let (count, found) = launches(&device, || reduced(&tenths, Reduction::Mean, axes));
        assert_close(&found, found.iter().map(|_| 0.1), 1e-7);
        assert_eq!(count, 2);
    }
    let places = [(70_000, 5.0), (2_999_999, 5.0), (123, f64::NAN), (2_000_000, f64::NAN)];
    for (at, (row, value)) in places.into_iter().enumerate() {
        tenths.select(0, row).unwrap().select(0, at as isize / 2).unwrap().assign(value).unwrap();
    }
    let found = reduced(&tenths, Reduction::ArgMax, &[0]).astype(DType::U32).unwrap();
    assert_eq!(found.to_vec::<u32>().unwrap(), [70_000, 123]);
}

#[test]
fn a_transposed_copy_is_right_at_the_edges_of_its_tiles() {
    let device = own_device();
    for [batch, height, width] in [[2, 33, 65], [3, 16, 100]] {
        let (x, data) = upload(&device, &[batch, height, width], 4);
        let (count, found) = launches(&device, || x.permute(&[0, 2, 1]).unwrap());
        let source = |at: usize| at / (height * width) * height * width + at % height * width + at / height % width;
        assert_same(&found, &Vec::from_iter((0..data.len()).map(|at| data[source(at)])), "the transpose");
        assert_eq!(count, 1);
    }
}

#[test]
fn an_update_of_a_part_is_one_kernel() {
    let device = own_device();
    let ((x, old), (y, added)) = (upload(&device, &[100], 5), upload(&device, &[98], 6));
    let (count, found) = launches(&device, || {
        let inner = x.slice(0, 1, 98, 1).unwrap();
        inner.assign_result(Op::Add, &[(&inner).into(), (&binary(Op::Multiply, &y, 2)).into()]).unwrap();
        x.clone()
    });
    let expected = (0..100).map(|at| old[at] + added.get(at.wrapping_sub(1)).map_or(0.0, |added| 2.0 * added));
    assert_same(&found, &Vec::from_iter(expected), "the sums");
    assert_eq!(count, 1);
}

#[test]
fn a_stencil_in_place_is_one_kernel() {
    let (device, [height, width]) = (own_device(), [50, 51]);
    let (u, old) = upload(&device, &[height, width], 7);
    let part = |row, column| u.slice(0, row, height - 2, 1).unwrap().slice(1, column, width - 2, 1).unwrap();
    let (count, found) = launches(&device, || {
        part(1, 1).assign(&binary(Op::Subtract, &part(0, 1), &part(1, 2))).unwrap();
        u.clone()
    });
    let is_inner = |at: usize| (1..height - 1).contains(&(at / width)) && (1..width - 1).contains(&(at % width));
    let expected = (0..old.len()).map(|at| if is_inner(at) { old[at - width] - old[at + 1] } else { old[at] });
    assert_same(&found, &Vec::from_iter(expected), "the grid");
    assert_eq!(count, 1);
}

#[test]
fn updates_of_a_value_that_is_not_stored_yet_fuse_with_it() {
    let (device, [height, width]) = (own_device(), [20, 30]);
    let (p, own) = upload(&device, &[height, width], 12);
    let (count, found) = launches(&device, || {
        let q = binary(Op::Multiply, &p, 4);
        for (axis, to, from, length) in [(0, 1, 0, height - 1), (1, 0, 1, width - 1)] {
            let (target, other) = (q.slice(axis, to, length, 1).unwrap(), p.slice(axis, from, length, 1).unwrap());
            target.assign_result(Op::Subtract, &[(&target).into(), (&other).into()]).unwrap();
        }
        reduced(&q, Reduction::Sum, &[1])
    });
    let above = |at: usize| at.checked_sub(width).map_or(0.0, |at| own[at]);
    let right = |at: usize| if at % width + 1 < width { own[at + 1] } else { 0.0 };
    let q = Vec::from_iter((0..own.len()).map(|at| 4.0 * own[at] - above(at) - right(at)));
    assert_close(&found, rows(&q, width).map(|row| row.iter().sum()), 0.0);
    assert_eq!(count, 1);
}

#[test]
fn reading_a_copy_of_one_element_takes_no_kernel() {
    let device = own_device();
    let (x, data) = upload(&device, &[9], 13);
    let element = x.select(0, 5).unwrap().copy().unwrap();
    assert_eq!(launches(&device, || element.clone()), (0, vec![data[5]]));
    x.select(0, 5).unwrap().assign(100).unwrap();
    assert_eq!((x.to_vec::<f32>().unwrap()[5], element.to_vec::<f32>().unwrap()[0]), (100.0, data[5]));
}

#[test]
fn a_loop_compiles_only_in_its_first_rounds() {
    let device = own_device();
    let ((mut x, mut own_x), (mut v, mut own_v)) = (upload(&device, &[50], 8), upload(&device, &[50], 9));
    let mut compiled = Vec::new();
    for round in 0..600 {
        let step = 0.01 + round as f32 * 1e-5;
        v = binary(Op::Subtract, &v, &binary(Op::Multiply, &x, step));
        x = binary(Op::Add, &x, &binary(Op::Multiply, &v, step));
        for (x, v) in own_x.iter_mut().zip(&mut own_v) {
            *v -= *x * step;
            *x += *v * step;
        }
        compiled.push(device.kernel_counts().compiled);
    }
    assert_eq!(compiled[100], compiled[599]);
    assert!(compiled[599] <= 5 && device.kernel_counts().launched < 200, "{:?}", device.kernel_counts());
    assert_same(&x.to_vec().unwrap(), &own_x, "no product is fused with a sum");
}

#[test]
fn a_value_that_is_needed_again_is_stored_on_the_way() {
    let device = own_device();
    let ((a, own_a), (b, own_b)) = (upload(&device, &[40, 50], 10), upload(&device, &[40, 50], 11));
    let product = binary(Op::Multiply, &a, &b);
    let totals = reduced(&product, Reduction::Sum, &[1]);
    evaluate(&[&product, &totals]).unwrap();
    let expected = Vec::from_iter(own_a.iter().zip(own_b).map(|(a, b)| a * b));
    assert_same(&product.to_vec().unwrap(), &expected, "the products");
    assert_close(&totals.to_vec().unwrap(), rows(&expected, 50).map(|row| row.iter().sum()), 0.0);
    assert_eq!(device.kernel_counts().launched, 1);
}
