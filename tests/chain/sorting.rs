//! Sorts.

use std::cmp::Ordering;

use emcompute::chain::{Chain, Element, Input, f16};
use emcompute::{Buffer, Device};

use crate::common::{Random, assert_same, devices, each_device, each_own_device};
use crate::{AWKWARD_SIZES, assert_same_bits};

/// NumPy's order: a value that is unequal to itself goes last.
#[allow(clippy::eq_op)]
fn order<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or_else(|| (a != a).cmp(&(b != b)))
}

/// Any bits, with many repeats and with the special values among them.
fn keys<T: Element>(count: usize, special: &[T]) -> Vec<T> {
    let mut random = Random(count as u64);
    let mut choices = bytemuck::pod_collect_to_vec::<u8, T>(&random.bytes((count / 3 + 1) * size_of::<T>()));
    choices.extend(special.iter().cycle().take(special.len() + count / 20));
    (0..count).map(|_| random.pick(&choices)).collect()
}

fn check<T: Element + PartialOrd>(device: &Device, sizes: &[usize], special: &[T]) {
    for &count in sizes {
        let x = keys(count, special);
        let mut indices: Vec<u32> = (0..count as u32).collect();
        indices.sort_by(|&a, &b| order(&x[a as usize], &x[b as usize]));
        let (sorted, found) = Chain::new(&x).on(device).argsort().to_vec_with_keys::<T, u32>().unwrap();
        assert_same(&found, &indices, format_args!("{count} of {:?}", T::TYPE));
        assert_same_bits(&sorted, &Vec::from_iter(indices.iter().map(|&at| x[at as usize])), count);
    }
}

const SPECIAL: [f64; 7] = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1.0];

#[test]
fn every_type_sorts_stably_in_numpys_order() {
    each_device(|device| {
        let features = device.info().features;
        check(device, &AWKWARD_SIZES, &SPECIAL.map(|value| value as f32));
        check(device, &[5001], &[i32::MIN, i32::MAX, 0, -1]);
        check(device, &[5001], &[0, u32::MAX]);
        if features.f16 {
            check(device, &[5001], &SPECIAL.map(f16::from_f64));
        }
        if features.f64 {
            check(device, &[5001], &[&SPECIAL[..], &[f64::from_bits(0x7ff0_0000_0000_0001), -5e-324]].concat());
        }
        if features.i64 {
            check(device, &[5001], &[i64::MIN, i64::MAX, 0, -1, 1 << 32]);
            check(device, &[5001], &[0, u64::MAX]);
        }
    });
}

#[test]
fn a_device_with_the_smallest_limits_sorts() {
    each_own_device(|options| options.config.baseline = true, |device| check(device, &[9001], &[0, u32::MAX]));
}

#[test]
fn values_and_indices_follow_their_keys_through_steps() {
    let (x, weights) = (Random(7).words(9001), Vec::from_iter((0..9001).map(|at| at as f32 / 2.0)));
    each_device(|device| {
        let buffer = Buffer::from_slice(device, &x).unwrap();
        let mapped = Chain::new(Input::buffer::<u32>(&buffer)).array("w", &weights).map("x % 100u");
        for (chain, lowest) in [(mapped.clone(), 0), (mapped.filter("x >= 60u"), 60)] {
            let mut indices: Vec<u32> = (0..9001).filter(|&at| x[at as usize] % 100 >= lowest).collect();
            indices.sort_by_key(|&at| x[at as usize] % 100);
            let sorted = Vec::from_iter(indices.iter().map(|&at| x[at as usize] % 100));
            assert_same(&chain.sort().to_vec().unwrap(), &sorted, "keys");
            assert_same(&chain.argsort().to_vec().unwrap(), &indices, "indices");
            let (keys, values) = chain.sort_values("w").to_buffer_with_keys().unwrap();
            assert_same(&keys.to_vec().unwrap(), &sorted, "keys beside values");
            assert_same(
                &values.to_vec().unwrap(),
                &Vec::from_iter(indices.iter().map(|&at| at as f32 / 2.0)),
                "values",
            );
        }
        Chain::new(Input::buffer::<u32>(&buffer)).sort().to_buffer().unwrap().fill(&0_u32).unwrap();
        assert_same(&buffer.to_vec().unwrap(), &x, "the source is unchanged");
    });
}

#[test]
fn a_long_sort_carries_wide_and_narrow_values() {
    fn check_values<T: Element>(keys: &[u32], order: &[usize]) {
        let values = bytemuck::pod_collect_to_vec::<u8, T>(&Random(1).bytes(keys.len() * size_of::<T>()));
        let sorted = Chain::new(keys).on(&devices()[0]).array("v", &values).sort_values("v").to_vec::<T>().unwrap();
        assert_same_bits(&sorted, &Vec::from_iter(order.iter().map(|&at| values[at])), keys.len());
    }
    let (x, features) = (keys(270_001, &[0, u32::MAX]), devices()[0].info().features);
    let mut order = Vec::from_iter(0..x.len());
    order.sort_by_key(|&at| x[at]);
    if features.i64 {
        check_values::<u64>(&x, &order);
    }
    if features.f16 {
        check_values::<f16>(&x, &order);
    }
}
