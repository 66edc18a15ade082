//! Tensors under limits: of memory, of bindings and of the stack.

use emcompute::tensor::{DType, Op, Reduction};
use emcompute::{DeviceOptions, Limits, Status, Tensor};

use crate::common::{assert_refused, assert_same, open};
use crate::{binary, own_device, reduced, upload};

const MIB: u64 = 1 << 20;

#[test]
fn too_little_memory_leaves_every_tensor_as_it_was() {
    let device = open(&DeviceOptions { memory_budget: Some(10 * MIB), ..DeviceOptions::default() });
    let (x, data) = upload(&device, &[1 << 20], 1);
    let (ballast, doubled) = (upload(&device, &[1 << 20], 2).0, binary(Op::Multiply, &x, 2));
    // The write must first store the doubles, for which there is no room.
    x.select(0, 0).unwrap().assign(100).unwrap();
    assert_refused(x.to_vec::<f32>(), Status::OutOfMemory, &["4194304"]);
    assert_refused(doubled.to_vec::<f32>(), Status::OutOfMemory, &[]);
    drop(ballast);
    assert_same(&x.to_vec::<f32>().unwrap(), &[&[100.0], &data[1..]].concat(), "the write is kept");
    assert_same(&doubled.to_vec().unwrap(), &Vec::from_iter(data.iter().map(|x| 2.0 * x)), "the old values");
}

#[test]
fn a_tensor_that_fills_the_memory_is_updated_in_place() {
    let device = open(&DeviceOptions { memory_budget: Some(6 * MIB), ..DeviceOptions::default() });
    let (x, data) = upload(&device, &[1 << 20], 1);
    (0..3).for_each(|_| x.assign_result(Op::Multiply, &[(&x).into(), 2.into()]).unwrap());
    assert_same(&x.to_vec().unwrap(), &Vec::from_iter(data.iter().map(|x| 8.0 * x)), "the products");
}

#[test]
fn deferred_results_do_not_keep_their_inputs_for_ever() {
    let device = open(&DeviceOptions { memory_budget: Some(8 * MIB), ..DeviceOptions::default() });
    let totals = Vec::from_iter((0..40).map(|seed| {
        let (x, data) = upload(&device, &[1 << 10, 1 << 8], seed);
        (reduced(&x, Reduction::Sum, &[1]), data[..256].iter().sum::<f32>())
    }));
    for (total, expected) in totals {
        assert_eq!(total.to_vec::<f32>().unwrap()[0], expected);
    }
}

#[test]
fn tensors_pass_the_limits_on_the_size_and_the_number_of_bindings() {
    let limits = Limits { storage_binding_bytes: 64 << 10, storage_bindings: 7, ..Limits::default() };
    let device = open(&DeviceOptions { limits, ..DeviceOptions::default() });
    let (x, data) = upload(&device, &[150, 200], 1);
    let transposed = Vec::from_iter((0..data.len()).map(|at| data[at % 150 * 200 + at / 150]));
    assert_same(&x.permute(&[1, 0]).unwrap().to_vec().unwrap(), &transposed, "the transpose");
    let terms = Vec::from_iter((0..20).map(|seed| upload(&device, &[10], seed)));
    let sum = terms[1..].iter().fold(terms[0].0.clone(), |sum, (term, _)| binary(Op::Add, &sum, term));
    let expected = Vec::from_iter((0..10).map(|at| terms.iter().map(|(_, data)| data[at]).sum::<f32>()));
    assert_same(&sum.to_vec().unwrap(), &expected, "the sum");
}

#[test]
fn reductions_share_a_kernel_only_as_far_as_workgroup_memory_allows() {
    let limits = Limits { workgroup_bytes: 2048, ..Limits::default() };
    let (x, data) = upload(&open(&DeviceOptions { limits, ..DeviceOptions::default() }), &[100], 1);
    let place = reduced(&x, Reduction::ArgMax, &[0]).astype(DType::F32).unwrap();
    let sum = binary(Op::Add, &reduced(&x, Reduction::Max, &[0]), &place);
    let highest = data.iter().copied().fold(f32::MIN, f32::max);
    let expected = highest + data.iter().position(|&x| x == highest).unwrap() as f32;
    assert_eq!(sum.to_vec::<f32>().unwrap(), [expected]);
}

#[test]
fn a_long_chain_needs_little_stack() {
    let device = own_device();
    let count_up = move || {
        let start = Tensor::full(&device, DType::I32, &[3], 0).unwrap();
        (0..20_000).fold(start, |x, _| binary(Op::Add, &x, 1)).to_vec::<i32>().unwrap()
    };
    let counted = std::thread::Builder::new().stack_size(128 << 10).spawn(count_up).unwrap().join().unwrap();
    assert_eq!(counted, [20_000; 3]);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let device = own_device();
    assert_refused(Tensor::full(&device, DType::U8, &[1; 33], 0), Status::Unsupported, &["33", "32"]);
    assert_refused(Tensor::full(&device, DType::U8, &[usize::MAX, 2], 0), Status::Unsupported, &["too large"]);
    let huge = Tensor::full(&device, DType::U8, &[1 << 20, 1 << 20], 1).unwrap();
    assert_refused(emcompute::tensor::evaluate(&[&huge]), Status::Unsupported, &["1099511627776"]);
    let corner = binary(Op::Add, &huge.slice(0, 5, 1, 1).unwrap().slice(1, 7, 2, 1).unwrap(), 1);
    assert_eq!(corner.to_vec::<u8>().unwrap(), [2, 2]);
}
