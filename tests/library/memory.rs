//! `<emc/atomic.wgsl>` and `<emc/packed.wgsl>`.

use emcompute::Arg;
use half::f16;

use crate::common::{Random, assert_same, each_device};
use crate::{MAIN, kernel, run};

#[test]
fn float_sums_lose_no_addition() {
    const COUNT: usize = 1024;
    let source = format!(
        "#include <emc/atomic.wgsl>
         var<workgroup> partial: atomic<u32>;
         {MAIN} {{
             atomicStore(&data[4 + id.x], bitcast<u32>(atomic_add(&data[0], 0.5)));
             atomic_add_workgroup(&partial, f32(id.x));
             workgroupBarrier();
             if id.x % 64 == 0 {{ atomic_add(&data[1], bitcast<f32>(atomicLoad(&partial))); }}
             // A loop that compared floats would never end on a NaN.
             atomic_add(&data[2], 1.0);
         }}"
    );
    each_device(|device| {
        let mut data = vec![0f32; 4 + COUNT];
        data[2] = f32::NAN;
        run(device, &source, "atomic<u32>", COUNT, &mut data);
        assert_eq!(data[..2], [COUNT / 2, COUNT * (COUNT - 1) / 2].map(|sum| sum as f32));
        assert!(data[2].is_nan());
        data[4..].sort_by(f32::total_cmp);
        assert_same(&data[4..], &Vec::from_iter((0..COUNT).map(|n| 0.5 * n as f32)), "the sums that were seen");
    });
}

#[test]
fn packed_numbers_are_read_and_written_without_touching_their_neighbours() {
    type Decode = fn(&[u8]) -> f32;
    let types: [(&str, usize, Decode); 5] = [
        ("u8", 1, |bytes| bytes[0].into()),
        ("i8", 1, |bytes| (bytes[0] as i8).into()),
        ("u16", 2, |bytes| u16::from_le_bytes([bytes[0], bytes[1]]).into()),
        ("i16", 2, |bytes| i16::from_le_bytes([bytes[0], bytes[1]]).into()),
        ("f16", 2, |bytes| f16::from_le_bytes([bytes[0], bytes[1]]).into()),
    ];
    // The last word is written only in part.
    const COUNT: usize = 1001;
    for (ty, size, decode) in types {
        let source = format!(
            "#include <emc/packed.wgsl>
             var<storage> given: array<u32>;
             var<storage, read_write> reversed: array<atomic<u32>>;
             var<storage, read_write> numbers: array<f32>;
             {MAIN} {{
                 let number = load_{ty}(&given, id.x);
                 numbers[id.x] = f32(extract_{ty}(given[id.x * {size} / 4], id.x));
                 store_{ty}(&reversed, {COUNT} - 1 - id.x, number);
             }}"
        );
        let mut random = Random(size as u64);
        let [mut given, before] = [(); 2].map(|()| random.bytes((COUNT * size).next_multiple_of(4)));
        // A NaN's bits need not survive, nor need a denormal.
        for half in
            given.chunks_mut(2).filter(|half| ty == "f16" && !f16::from_le_bytes([half[0], half[1]]).is_normal())
        {
            half[1] = 0x3c;
        }
        let items = || given.chunks(size).take(COUNT);
        let expected = Vec::from_iter(items().rev().flatten().chain(&before[COUNT * size..]).copied());
        each_device(|device| {
            let (mut reversed, mut numbers) = (before.clone(), vec![0f32; COUNT]);
            let arguments = [
                Arg::input("given", &given).scalar(None).element_size(4),
                Arg::in_out("reversed", &mut reversed).scalar(None).element_size(4),
                Arg::in_out("numbers", &mut numbers),
            ];
            kernel(device, &source).launch(COUNT as u32, &arguments).unwrap();
            assert_same(&numbers, &Vec::from_iter(items().map(decode)), ty);
            assert_same(&reversed, &expected, ty);
        });
    }
}
