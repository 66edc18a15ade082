//! Writes to memory that deferred values still read.

use emcompute::tensor::{DType, Op, Reduction};
use emcompute::{Buffer, DeviceOptions, Tensor};

use crate::common::{assert_same, open};
use crate::{binary, numbers, reduced};

#[test]
fn a_write_does_not_store_the_pairs_that_read_the_old_values() {
    let device = open(&DeviceOptions { memory_budget: Some(2 << 20), ..DeviceOptions::default() });
    let data = numbers(1, 1000);
    let buffer = Buffer::from_slice(&device, &data).unwrap();
    let own = Tensor::from_slice(&device, &[1000], &data).unwrap();
    let shared = Tensor::from_buffer(&buffer, DType::F32, &[1000], None, 0).unwrap();
    let pairs = [&own, &shared].map(|x| binary(Op::Subtract, &x.expand_dims(1).unwrap(), x));
    own.slice(0, 1, 999, 1).unwrap().assign(&own.slice(0, 0, 999, 1).unwrap()).unwrap();
    buffer.fill(&100.0_f32).unwrap();
    assert_same(&own.to_vec().unwrap(), &[&data[..1], &data[..999]].concat(), "the shifted elements");
    assert_same(&shared.to_vec().unwrap(), &[100.0_f32; 1000], "the filled elements");
    let total: f32 = data.iter().sum();
    let expected = Vec::from_iter(data.iter().map(|x| 1000.0 * x - total));
    for pairs in pairs {
        assert_same(&reduced(&pairs, Reduction::Sum, &[1]).to_vec().unwrap(), &expected, "the old values");
    }
}
