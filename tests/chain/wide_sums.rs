//! 64-bit sums of 32-bit integers.

use emcompute::chain::{Chain, Input, Operation};
use emcompute::{Backend, Buffer, Config, Device, Status};

use crate::AWKWARD_SIZES;
use crate::common::{Random, assert_refused, each_device, each_own_device};

fn check(place: impl Fn(Chain<'_>) -> Chain<'_>, words: &[u32]) {
    let unsigned = place(Chain::new(words));
    assert_eq!(unsigned.sum::<u64>().unwrap(), words.iter().map(|&x| u64::from(x)).sum::<u64>());
    let signed = unsigned.map_with_cpu("i32(x)", |x: u32, _| x.cast_signed());
    let signed = signed.filter_with_cpu("i % 3u != 0u", |_: i32, i| i % 3 != 0);
    let kept = words.iter().enumerate().filter(|(i, _)| i % 3 != 0);
    let total: i64 = kept.map(|(_, &x)| i64::from(x.cast_signed())).sum();
    assert_eq!(signed.sum::<i64>().unwrap(), total);
    let started = signed.reduce(Operation::WIDE_SUM.starting_from(-1_i64 << 40));
    assert_eq!(started.value::<i64>().unwrap(), total - (1 << 40));
}

fn check_on(device: &Device, words: &[u32]) {
    check(|chain| chain.on(device), words);
}

#[test]
fn they_are_exact_on_every_device_and_on_the_cpu() {
    let absent = Config { backend: if cfg!(windows) { Backend::Metal } else { Backend::Dx12 }, ..Config::default() };
    for size in AWKWARD_SIZES {
        for words in [Random(size as u64).words(size), vec![u32::MAX; size], vec![1 << 31; size]] {
            each_device(|device| check_on(device, &words));
            check(|chain| chain.config(absent), &words);
        }
    }
}

#[test]
fn they_need_no_feature_and_carry_across_chunks() {
    each_own_device(
        |options| (options.config.baseline, options.limits.storage_binding_bytes) = (true, 1 << 16),
        |device| {
            assert!(!device.info().features.i64);
            check_on(device, &Random(1).words(100_003));
            let resident = Buffer::from_slice(device, &[u32::MAX; 3]).unwrap();
            let total = Chain::new(Input::buffer::<u32>(&resident)).reduce(Operation::WIDE_SUM).to_buffer().unwrap();
            assert_eq!(total.to_vec::<u64>().unwrap(), [3 * u64::from(u32::MAX)]);
        },
    );
}

#[test]
fn the_sign_must_match() {
    assert_refused(Chain::new(&[1_i32]).sum::<u64>(), Status::Layout, &["u64", "gives i64"]);
}
