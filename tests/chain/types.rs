//! Every ending for every type of element, at awkward sizes and from awkward memory.

use std::cmp::Ordering;

use emcompute::chain::{Chain, Element, Input, Operation, Results, f16};
use emcompute::{Buffer, Device, Scalar};

use crate::common::{Random, each_device, each_own_device, seeds};
use crate::{assert_same_bits, running};

/// Whole numbers, small enough that every type holds their running sums exactly.
fn walk(random: &mut Random, count: usize) -> Vec<i32> {
    let heights = Vec::from_iter((0..=count).map(|_| random.below(200) as i32));
    heights.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// Next to a multiple of a vector, a lane's run or one of the tiles.
fn awkward_size(random: &mut Random) -> usize {
    (random.pick(&[4, 16, 1024, 2048, 4096]) * (1 + random.below(3)) + random.below(5)) - 2
}

fn check<T: Element + PartialOrd>(device: &Device, seed: u64, from: impl Fn(i32) -> T + Copy) {
    let mut random = Random(seed * 16 + T::TYPE as u64);
    let count = awkward_size(&mut random);
    let numbers = walk(&mut random, count);
    let x = Vec::from_iter(numbers.iter().copied().map(from));
    let offset = random.pick(&[0, 1, 2, 256, 260]);
    let bytes = [&vec![0xff; offset][..], bytemuck::cast_slice(&x), &vec![0xff; random.below(9)]].concat();
    let buffer = Buffer::from_slice(device, &bytes).unwrap();
    let part = buffer.slice(offset as u64..(offset + size_of_val(&x[..])) as u64).unwrap();
    let source = random.pick(&[Input::from(&x), Input::buffer::<T>(&part)]);
    let mut expect = |what: &str, results: Results<'_>, expected: &[T]| {
        let found = if random.one_in(2) { results.to_vec() } else { results.to_buffer().and_then(|all| all.to_vec()) };
        let case = format!("{what} of {count} {} from {source:?} at {offset}, seed {seed}", T::TYPE);
        assert_same_bits(&found.unwrap_or_else(|error| panic!("{case}: {error}")), expected, case);
    };
    let order = |a: &T, b: &T| a.partial_cmp(b).unwrap_or(Ordering::Equal);
    let chain = Chain::new(source.clone()).on(device);
    let sums = Vec::from_iter(running(numbers.iter().copied(), |a, b| a + b).into_iter().map(from));
    expect("a map", chain.clone().map("x + x").elements(), &Vec::from_iter(numbers.iter().map(|n| from(2 * n))));
    expect("a sum", chain.reduce(Operation::SUM), &sums[count - 1..]);
    expect("a scan", chain.scan(Operation::SUM), &sums);
    let lowest = running(x.iter().copied(), |a, b| std::cmp::min_by(a, b, order));
    expect("a running minimum", chain.scan(Operation::MIN), &lowest);

    let filtered = chain.array("y", source.clone()).filter("i % 3u != 1u");
    let mut kept = Vec::from_iter((0..count).filter(|at| at % 3 != 1));
    let earlier = Vec::from_iter([from(7)].into_iter().chain(kept.iter().map(|&at| x[at])).take(kept.len()));
    expect("a shift", filtered.exclusive_scan(Operation::new("b").starting_from(from(7))), &earlier);
    kept.sort_by_key(|at| at % 5);
    let values = Vec::from_iter(kept.iter().map(|&at| x[at]));
    expect("a sort's values", filtered.map("i % 5u").sort_values("y"), &values);
    assert_eq!(buffer.to_vec::<u8>().unwrap(), bytes);
}

fn check_every_type(device: &Device, seed: u64) {
    let features = device.info().features;
    check(device, seed, |n| n);
    check(device, seed, i32::cast_unsigned);
    check(device, seed, |n| n as f32);
    if features.f16 {
        check(device, seed, |n| f16::from_f32(n as f32));
    }
    if features.i64 {
        check(device, seed, |n| i64::from(n) << 33);
        check(device, seed, |n| i64::from(n).cast_unsigned());
    }
    if features.f64 && features.i64 {
        check(device, seed, f64::from);
    }
}

#[test]
fn every_type_has_every_ending() {
    each_device(|device| seeds(3).for_each(|seed| check_every_type(device, seed)));
}

#[test]
fn so_it_has_in_pieces_and_on_workgroups_that_are_no_power_of_two() {
    each_own_device(
        |options| (options.limits.storage_binding_bytes, options.limits.workgroup_invocations) = (66_000, 48),
        |device| seeds(2).for_each(|seed| check_every_type(device, seed)),
    );
}

#[test]
fn a_map_widens_and_narrows() {
    each_device(|device| {
        let features = device.info().features;
        if !(features.f16 && features.f64) {
            return;
        }
        for count in [1, 2, 3, 5, 4099, 300_001] {
            let narrow = Vec::from_iter((0..count).map(|n| f16::from_f32((n % 2000) as f32)));
            let wide = Vec::from_iter(narrow.iter().map(|value| value.to_f64()));
            let widened = Chain::new(&narrow).on(device).map("f64(f32(x))");
            assert_eq!(widened.elements().result_type().unwrap(), Scalar::F64);
            assert_same_bits(&widened.to_vec().unwrap(), &wide, count);
            assert_same_bits(&Chain::new(&wide).on(device).map("f16(f32(x))").to_vec().unwrap(), &narrow, count);
        }
    });
}
