//! Input that is larger than a binding, than the device's memory, or than 2³¹ bytes.

use emcompute::chain::{Chain, Input, Operation};
use emcompute::{Buffer, DeviceOptions, Status};

use crate::common::{assert_refused, assert_same, each_own_device};
use crate::{COMPOSE, affine_maps, compose, running};

const KIB: u64 = 1 << 10;

fn check_every_ending(chain: &Chain<'_>, x: &[u32]) {
    assert_same(
        &chain.clone().map("x ^ i").to_vec().unwrap(),
        &Vec::from_iter((0..).zip(x).map(|(i, x)| x ^ i)),
        "map",
    );
    let totals = running(x.iter().copied(), compose);
    assert_eq!(chain.reduce(Operation::new(COMPOSE)).value::<u32>().unwrap(), *totals.last().unwrap());
    assert_same(&chain.scan(Operation::new(COMPOSE)).to_vec().unwrap(), &totals, "scan");
    // Whole pieces are dropped, at the start and in the middle.
    let filtered = chain.clone().filter("i / 40000u % 2u == 1u && x % 16u == 0u");
    let kept = Vec::from_iter((0..).zip(x).filter(|(i, x)| i / 40_000 % 2 == 1 && *x % 16 == 0).map(|(_, x)| *x));
    let sum = |words: &[u32]| words.iter().fold(0_u32, |sum, &word| sum.wrapping_add(word));
    assert_eq!([chain.sum::<u32>().unwrap(), filtered.sum().unwrap()], [sum(x), sum(&kept)]);
    assert_eq!(filtered.min::<u32>().ok(), kept.iter().copied().min());
    assert_same(&filtered.to_buffer().unwrap().to_vec().unwrap(), &kept, "filter");
    assert_same(&filtered.scan(Operation::new(COMPOSE)).to_vec().unwrap(), &running(kept, compose), "filter and scan");
}

#[test]
fn buffers_past_the_binding_limit_go_in_chunks() {
    let x = affine_maps(1, 200_003);
    each_own_device(
        |options| options.limits.storage_binding_bytes = 64 * KIB,
        |device| {
            let chain = Chain::new(Input::buffer::<u32>(&Buffer::from_slice(device, &x).unwrap()));
            check_every_ending(&chain, &x);
            let totals = chain.scan(Operation::new(COMPOSE)).to_buffer().unwrap();
            assert_same(&totals.to_vec().unwrap(), &running(x.iter().copied(), compose), "scan to a buffer");
            let mut few = Vec::from_iter((0..200_003).step_by(100));
            few.sort_by_key(|&at| x[at as usize]);
            assert_same(
                &chain.filter("i % 100u == 0u").argsort().to_vec::<u32>().unwrap(),
                &few,
                "what a filter keeps",
            );
        },
    );
}

#[test]
fn host_arrays_stream_through_a_small_budget_on_the_smallest_limits() {
    let x = affine_maps(2, 300_001);
    let small =
        |options: &mut DeviceOptions| (options.memory_budget, options.config.baseline) = (Some(512 * KIB), true);
    each_own_device(small, |device| {
        check_every_ending(&Chain::new(&x).on(device), &x);
        assert_refused(Chain::new(&x).on(device).sort().to_vec::<u32>(), Status::OutOfMemory, &["budget"]);
    });
}

#[test]
fn small_workgroups_make_a_tree_of_many_levels() {
    let x = affine_maps(3, 300_003);
    each_own_device(
        |options| options.limits.workgroup_invocations = 2,
        |device| check_every_ending(&Chain::new(&x).on(device), &x),
    );
}

#[test]
#[ignore = "reads 16 GiB"]
fn the_longest_input_has_every_index() {
    // Pages that are never written take no memory.
    let mut x = vec![0_u32; u32::MAX as usize];
    let marks = [0, (1 << 29) + 1, (1 << 31) + 5, u32::MAX - 1];
    marks.iter().for_each(|&at| x[at as usize] = 1);
    let marked = Chain::new(&x).filter("x == 1u").map("i").to_buffer().unwrap();
    assert_eq!(marked.to_vec::<u32>().unwrap(), marks);
    let all = Chain::new(Input::indices(u32::MAX)).filter("true");
    assert_eq!(all.count().unwrap(), u32::MAX);
    let last = all.reduce(Operation::new("b").starting_from(0_u32));
    assert_eq!(last.value::<u32>().unwrap(), u32::MAX - 1);
}

#[test]
#[ignore = "takes 2 GiB of memory"]
fn results_pass_two_gib() {
    const COUNT: u32 = (1 << 29) + 4099;
    let (indices, mut output) = (Chain::new(Input::indices(COUNT)), vec![0_u32; COUNT as usize]);
    indices.clone().map("1u").exclusive_scan(Operation::SUM).write(&mut output).unwrap();
    assert!(output.iter().copied().eq(0..COUNT));
    indices.map("~x").elements().write(&mut output).unwrap();
    assert!(output.iter().map(|x| !x).eq(0..COUNT));
}

#[test]
fn a_sum_fits_a_binding_limit_below_its_usual_tile() {
    let x = Vec::from_iter(0..20_001_u32);
    each_own_device(
        |options| options.limits.storage_binding_bytes = 8 * KIB,
        |device| assert_eq!(Chain::new(&x).on(device).sum::<u32>().unwrap(), x.iter().sum::<u32>()),
    );
}
