//! Chains that stay on the device: tensors, existing buffers, tables, and results as scalars.

use emcompute::chain::{Chain, Input, Operation};
use emcompute::{Buffer, Sequence, Status, Tensor};

use crate::common::{Random, assert_refused, assert_same, devices, each_device, executors, open};

#[test]
fn narrow_integers_are_read_and_written_on_every_executor() {
    let x = Random(0).bytes(4099);
    each_device(|device| {
        let buffer = Buffer::from_slice(device, &x).unwrap();
        let odd = Chain::new(Input::buffer::<i8>(&buffer.slice(1..).unwrap())).filter("x < 0").map("x * 300");
        let expected =
            x[1..].iter().map(|&x| i16::from(x.cast_signed())).filter(|&x| x < 0).map(|x| x.wrapping_mul(300));
        assert_same(&odd.to_vec::<i16>().unwrap(), &Vec::from_iter(expected), "filter");
        let bright = Chain::new(&x).on(device).map("x > 99u").to_vec::<u8>().unwrap();
        assert_same(&bright, &Vec::from_iter(x.iter().map(|&x| u8::from(x > 99))), "map");
    });
}

#[test]
fn a_struct_is_reduced_in_order_on_every_executor() {
    let helpers = "struct Ends { first: vec3<u32>, last: u32 }
        fn both(a: Ends, b: Ends) -> Ends { return Ends(a.first, b.last); }";
    each_device(|device| {
        let chain = Chain::new(Input::indices(9001)).on(device).helpers(helpers).filter("x % 7u == 5u");
        let ends = chain.map("Ends(vec3(x, 1u, 2u), x)");
        assert_eq!(ends.reduce(Operation::new("both(a, b)")).compound::<[u32; 4]>().unwrap(), [5, 1, 2, 9000]);
        let most = ends.reduce(Operation::MAX.starting_from_compound([0_u32, 7, 0, 0]));
        assert_eq!(most.compound::<[u32; 4]>().unwrap(), [9000, 7, 2, 9000]);
        assert_refused(most.compound::<[u32; 3]>(), Status::Layout, &["12 bytes", "16 bytes"]);
    });
}

#[test]
fn a_sum_has_the_same_bits_on_the_device_as_on_the_host() {
    let x = Vec::from_iter(Random(1).words(100_003).into_iter().map(|word| word as f32 / 7.0));
    each_device(|device| {
        let sum = Chain::new(&x).on(device).reduce(Operation::SUM.starting_from(0.5_f32));
        assert_eq!(sum.to_buffer().unwrap().to_vec::<f32>().unwrap(), [sum.value::<f32>().unwrap()]);
    });
}

#[test]
fn results_may_overlap_their_source_in_a_buffer() {
    let device = &devices()[0];
    let buffer = Buffer::from_slice(device, &Vec::from_iter(0..1000_u32)).unwrap();
    let source = Chain::new(Input::buffer::<u32>(&buffer.slice(..4 * 999).unwrap()));
    source.clone().map("x + 1u").elements().write_buffer::<u32>(&buffer.slice(4..).unwrap()).unwrap();
    assert_same(&buffer.to_vec::<u32>().unwrap(), &Vec::from_iter(0..1000), "map");
    source.scan(Operation::SUM).write_buffer::<u32>(&buffer).unwrap();
    let expected = Vec::from_iter((0..999).map(|n| n * (n + 1) / 2).chain([999]));
    assert_same(&buffer.to_vec::<u32>().unwrap(), &expected, "scan");
    let short = buffer.slice(..8).unwrap();
    assert_refused(source.elements().write_buffer::<u32>(&short), Status::OutOfRange, &["room for 2"]);
}

#[test]
fn a_recorded_loop_feeds_a_reduction_back_with_no_wait() {
    let mut options = executors()[0].clone();
    // The scan then takes several chunks.
    options.limits.storage_binding_bytes = 16 << 10;
    let (device, mut expected) = (open(&options), Random(2).words(9001));
    let (x, table) = (Tensor::from_slice(&device, &[9001], &expected).unwrap(), [3_u8, 1, 4]);
    let mut sequence = Sequence::new(&device);
    let step = || {
        let top = Chain::new(&x).reduce(Operation::MAX).to_tensor()?;
        let steps = Chain::new(&x).scalar_from("top", &top).table("t", &table).map("top - x + t[x % 3u]");
        steps.scan(Operation::SUM).write_tensor(&x)
    };
    sequence.record(step).unwrap();
    sequence.run(3).unwrap();
    for _ in 0..3 {
        let top = *expected.iter().max().unwrap();
        let steps = expected.iter().map(|x| (top - x).wrapping_add(table[*x as usize % 3].into()));
        expected = crate::running(steps, u32::wrapping_add);
    }
    assert_same(&x.to_vec().unwrap(), &expected, "the state");
}
