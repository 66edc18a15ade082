//! Reductions and scans.

use emcompute::chain::{Chain, Element, Input, Operation, f16};
use emcompute::{Buffer, Device, Status};

use crate::common::{Random, assert_refused, assert_same, each_device};
use crate::{AWKWARD_SIZES, COMPOSE, affine_maps, assert_same_bits, compose, running};

#[test]
fn an_operation_gets_its_operands_in_order_and_the_initial_value_once() {
    const INITIAL: u32 = 0x0003_0005;
    let operation = Operation::new(COMPOSE).starting_from(INITIAL);
    each_device(|device| {
        for count in AWKWARD_SIZES {
            let x = affine_maps(count as u64, count);
            let chain = Chain::new(&x).on(device).filter("x % 5u != 0u");
            let totals = running([INITIAL].into_iter().chain(x.iter().copied().filter(|x| x % 5 != 0)), compose);
            let (last, before) = totals.split_last().unwrap();
            assert_eq!(chain.reduce(operation.clone()).value::<u32>().unwrap(), *last, "{count}");
            assert_same(&chain.scan(operation.clone()).to_vec().unwrap(), &totals[1..], count);
            let exclusive = chain.exclusive_scan(operation.clone()).to_buffer().unwrap();
            assert_same(&exclusive.to_vec().unwrap(), before, count);
        }
    });
}

#[test]
fn integer_sums_wrap() {
    each_device(|device| {
        for count in AWKWARD_SIZES {
            let x: Vec<i32> = bytemuck::cast_vec(Random(5).words(count));
            let (chain, totals) = (Chain::new(&x).on(device), running(x.iter().copied(), i32::wrapping_add));
            assert_eq!(chain.sum::<i32>().unwrap(), totals.last().copied().unwrap_or(0));
            assert_same(&chain.scan(Operation::SUM).to_vec().unwrap(), &totals, count);
        }
    });
}

#[test]
fn a_float_sum_is_pairwise_and_the_same_from_any_memory() {
    let x: Vec<f32> = Random(6).words(1_000_003).into_iter().map(|word| 1.0 + word as f32 / 4e9).collect();
    let exact: f64 = x.iter().copied().map(f64::from).sum();
    each_device(|device| {
        let sum = Chain::new(&x).on(device).sum::<f32>().unwrap();
        assert!((f64::from(sum) - exact).abs() <= exact * 4.0 * f64::from(f32::EPSILON), "{sum} for {exact}");
        let resident = Chain::new(Input::buffer::<f32>(&Buffer::from_slice(device, &x).unwrap()));
        assert_eq!([sum; 3], [(); 3].map(|()| resident.sum::<f32>().unwrap()));
        let stored = resident.reduce(Operation::SUM).to_buffer().unwrap();
        assert_eq!(stored.to_vec::<f32>().unwrap(), [sum]);
        if device.info().features.f16 {
            let ones = vec![f16::ONE; 10_000];
            assert_eq!(Chain::new(&ones).on(device).sum::<f16>().unwrap().to_f32(), 10_000.0);
        }
    });
}

fn check_extremes<T: Element + PartialOrd>(device: &Device, from: impl Fn(f64) -> T, tiny: T) {
    let [nan, negative_nan, low, high] = [f64::NAN, -f64::NAN, f64::NEG_INFINITY, f64::INFINITY].map(&from);
    let x = [from(-0.0), tiny, from(-2.0), high, low, negative_nan, from(1.0), nan];
    let lowest = [x[0], x[0], x[2], x[2], low];
    let highest = [x[0], tiny, tiny, high, high];
    for (operation, expected) in [(Operation::MIN, lowest), (Operation::MAX, highest)] {
        let found = Chain::new(&x).on(device).scan(operation.clone()).to_vec::<T>().unwrap();
        assert_same_bits(&found[..5], &expected, "the numbers");
        assert!(found[5..].iter().all(|value| value.partial_cmp(value).is_none()), "NaN is lost");
        let reduced = Chain::new(&x[1..5]).on(device).reduce(operation.starting_from(x[0])).value().unwrap();
        assert_same_bits(&[reduced], &expected[4..], "the reduction");
    }
}

#[test]
fn min_and_max_keep_nan_infinities_negative_zero_and_tiny_numbers() {
    each_device(|device| {
        check_extremes(device, |value| value as f32, f32::from_bits(1));
        if device.info().features.f64 {
            check_extremes(device, |value| value, f64::from_bits(1));
        }
        if device.info().features.f16 {
            check_extremes(device, f16::from_f64, f16::from_bits(1));
        }
        let mut x = vec![1.0_f32; 9000];
        x[8999] = f32::NAN;
        assert!(Chain::new(&x).on(device).min::<f32>().unwrap().is_nan());
    });
}

#[test]
fn exclusive_scans_start_from_the_identity() {
    each_device(|device| {
        let chain = Chain::new(&[3_i32, -1, 4]).on(device);
        let scan = |operation| chain.exclusive_scan(operation).to_vec::<i32>().unwrap();
        assert_eq!(scan(Operation::SUM), [0, 3, 2]);
        assert_eq!(scan(Operation::MIN), [i32::MAX, 3, -1]);
        assert_eq!(scan(Operation::MAX), [i32::MIN, 3, 3]);
    });
}

#[test]
fn an_operation_may_use_helpers_and_scalars_but_a_and_b_are_its_operands() {
    each_device(|device| {
        let chain = Chain::new(Input::indices(5000)).on(device).scalar("a", 2_u32).scalar("m", 10_007_u32).map("x + a");
        let chain = chain.helpers("fn times(a: u32, b: u32, m: u32) -> u32 { return a * b % m; }");
        let product = chain.reduce(Operation::new("times(a, b, m)")).value::<u32>().unwrap();
        assert_eq!(product, (2..5002).fold(1, |a, b| a * b % 10_007));
    });
}

#[test]
fn nothing_has_no_minimum() {
    each_device(|device| {
        for count in [0, 5000] {
            let chain = Chain::new(Input::indices(count)).on(device).filter("false");
            assert_refused(chain.min::<u32>(), Status::OutOfRange, &["no elements", "initial value"]);
            assert_eq!(chain.reduce(Operation::MIN.starting_from(8_u32)).value::<u32>().unwrap(), 8);
        }
    });
}
