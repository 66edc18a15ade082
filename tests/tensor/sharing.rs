//! Tensors over buffers, and as the arguments of kernels.

use emcompute::tensor::{DType, Op};
use emcompute::{Arg, Buffer, Kernel, Sequence, Status, Tensor};

use crate::common::{assert_refused, each_device};
use crate::{binary, own_device};

const ADD_TEN: &str = "var<storage, read_write> v: array<f32>;
    @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) { v[id.x] += 10.0; }";

fn elements(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

#[test]
fn a_kernel_writes_through_any_view_after_its_readers_have_run() {
    each_device(|device| {
        let kernel = Kernel::new(device, ADD_TEN).unwrap();
        let x = Tensor::from_slice(device, &[2, 2], &[1.0_f32, 2.0, 3.0, 4.0]).unwrap();
        let first = binary(Op::Multiply, &x, 2);
        kernel.launch(2, &[Arg::tensor("v", &x.select(0, 1).unwrap())]).unwrap();
        let second = binary(Op::Multiply, &x, 2);
        kernel.launch(2, &[Arg::tensor("v", &x.select(1, 0).unwrap())]).unwrap();
        assert_eq!(elements(&x), [11.0, 2.0, 23.0, 14.0]);
        assert_eq!((elements(&first), elements(&second)), (vec![2.0, 4.0, 6.0, 8.0], vec![2.0, 4.0, 26.0, 28.0]));
        let repeated = x.broadcast_to(&[3, 2, 2]).unwrap();
        assert_refused(kernel.launch(2, &[Arg::tensor("v", &repeated)]), Status::InvalidArgument, &["read-only"]);
    });
}

#[test]
fn every_write_to_a_buffer_comes_after_the_tensors_that_read_it() {
    let device = own_device();
    let (kernel, buffer) = (Kernel::new(&device, ADD_TEN).unwrap(), Buffer::from_slice(&device, &[1.0_f32]).unwrap());
    let mut sequence = Sequence::new(&device);
    sequence.add_launch(&kernel, 1, &[Arg::buffer("v", &buffer)]).unwrap();
    let tensor = || Tensor::from_buffer(&buffer, DType::F32, &[1], None, 0).unwrap();
    let writes: [&dyn Fn() -> emcompute::Result<()>; 6] = [
        &|| buffer.write(&[2.0_f32]),
        &|| buffer.fill(&3.0_f32),
        &|| buffer.copy_from(&Buffer::from_slice(&device, &[4.0_f32])?),
        &|| kernel.launch(1, &[Arg::buffer("v", &buffer)]),
        &|| sequence.run(1),
        &|| tensor().assign(5),
    ];
    let readers = writes.map(|write| {
        let reader = binary(Op::Add, &tensor(), 0.5);
        write().unwrap();
        reader
    });
    assert_eq!(readers.map(|reader| elements(&reader)[0]), [1.5, 2.5, 3.5, 4.5, 14.5, 24.5]);
    assert_eq!(buffer.to_vec::<f32>().unwrap(), [5.0]);
}

#[test]
fn a_member_of_structs_is_a_view() {
    let device = own_device();
    let buffer = Buffer::from_slice(&device, &[0_u8, 1, 2, 3, 4, 5, 6, 7, 8, 9]).unwrap();
    let member = Tensor::from_buffer(&buffer.slice(1..).unwrap(), DType::U8, &[3], Some(&[3]), 2).unwrap();
    member.assign_result(Op::Multiply, &[(&member).into(), 10.into()]).unwrap();
    assert_eq!(buffer.to_vec::<u8>().unwrap(), [0, 1, 2, 30, 4, 5, 60, 7, 8, 90]);
    assert_refused(Tensor::from_buffer(&buffer, DType::U8, &[4], Some(&[3]), 1), Status::OutOfRange, &["10 bytes"]);
    assert_refused(
        Tensor::from_buffer(&buffer, DType::U16, &[2], Some(&[3]), 0),
        Status::InvalidArgument,
        &["aligned"],
    );
}

#[test]
fn a_tensor_keeps_the_buffer_that_it_has_given() {
    let device = own_device();
    let x = Tensor::full(&device, DType::F32, &[2], 1).unwrap();
    let buffer = x.to_buffer().unwrap();
    x.assign_result(Op::Add, &[(&x).into(), 1.into()]).unwrap();
    assert_eq!(buffer.to_vec::<f32>().unwrap(), [2.0, 2.0]);
    buffer.fill(&7.0_f32).unwrap();
    assert_eq!(elements(&x), [7.0, 7.0]);
}
