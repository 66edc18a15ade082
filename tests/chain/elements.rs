//! Maps and filters.

use emcompute::chain::{Chain, Input, Operation, f16};
use emcompute::{Buffer, Pinned, Scalar};

use crate::AWKWARD_SIZES;
use crate::common::{Random, assert_same, each_device};

#[test]
fn maps_and_filters_agree_with_iterators_from_and_to_both_kinds_of_memory() {
    each_device(|device| {
        for count in AWKWARD_SIZES {
            let (x, y) = (Random(1).words(count), Random(2).words(count));
            let mapped: Vec<u32> = (0..count).map(|i| x[i].wrapping_mul(7).wrapping_add(y[i]) ^ i as u32).collect();
            let kept: Vec<u32> = (0..).zip(&mapped).filter(|(_, x)| *x % 3 != 0).map(|(i, x)| x / 2 + i).collect();
            let buffer = Buffer::from_slice(device, &x).unwrap();
            for source in [Input::from(&x), Input::buffer::<u32>(&buffer)] {
                let map = Chain::new(source).on(device).array("y", &y).scalar("a", 7_u32).map("a * x + y").map("x ^ i");
                let filter = map.clone().filter("x % 3u != 0u").map("x / 2u + i");
                for (chain, expected) in [(map, &mapped), (filter, &kept)] {
                    assert_same(&chain.to_vec().unwrap(), expected, count);
                    assert_same(&chain.to_buffer().unwrap().to_vec().unwrap(), expected, count);
                }
            }
        }
    });
}

#[test]
fn steps_are_bound_and_not_pasted() {
    let helpers = "struct Pair { x: f32, y: f32 }\nfn split(x: f32) -> Pair { return Pair(x, 2.0 * x); } // last line";
    each_device(|device| {
        let chain = Chain::new(&[0.0_f32, 1.0, 4.0]).on(device).helpers(helpers).vector("v", &[3.0_f32, 5.0]);
        let chain = chain.map("x + 1.0 // a comment ) ;").map("max(x * 2.0, exp(x - x) + 2.0)").map("split(x)");
        let chain = chain.map("vec2(x.y, x.x) * v").filter("x.x > 0.0").map("x.x - x.y + v.x").map("x > 6.5");
        let chain = chain.map("select(-1, 1, x)");
        assert_eq!(chain.elements().result_type().unwrap(), Scalar::I32);
        assert_eq!(chain.to_vec::<i32>().unwrap(), [-1, 1, 1]);
    });
}

#[test]
fn two_hundred_squarings_cost_no_more_than_their_text() {
    let x = Random(3).words(101);
    let expected: Vec<u32> =
        x.iter().map(|&x| (0..200).fold(x, |x, k| x.wrapping_mul(x).wrapping_add(k % 2))).collect();
    each_device(|device| {
        let chain = (0..200).fold(Chain::new(&x).on(device), |chain, k| chain.map(["x * x", "x * x + 1u"][k % 2]));
        assert_same(&chain.to_vec().unwrap(), &expected, "squares");
    });
}

#[test]
fn a_step_sees_neither_padding_nor_dropped_elements() {
    // From zero this runs to its bound, which a software driver reports as a cut loop.
    let helpers = "fn steps(start: u32) -> u32 {
        var count = 0u;
        for (var n = start; n != 1u && count < 100000u; count++) { n = select(n / 2u, 3u * n + 1u, n % 2u == 1u); }
        return count;
    }";
    each_device(|device| {
        let chain = |x| Chain::new(x).on(device).helpers(helpers);
        assert_eq!(chain(&[27_u32][..]).map("steps(x)").to_vec::<u32>().unwrap(), [111]);
        assert_eq!(chain(&[0, 27, 0, 6, 0]).filter("x > 0u").map("steps(x)").sum::<u32>().unwrap(), 119);
    });
}

#[test]
fn scalars_of_every_size_reach_their_names() {
    each_device(|device| {
        for value in [1.5_f32, -4.0] {
            let chain = Chain::new(Input::indices(3)).on(device).scalar("a", value).vector("v", &[1_i32, 2, 3]);
            let found = chain.scalar("größe", 9_u32).map("a * f32(v[x]) + f32(größe)").to_vec::<f32>().unwrap();
            assert_eq!(found, [value + 9.0, 2.0 * value + 9.0, 3.0 * value + 9.0]);
        }
        let features = device.info().features;
        if features.f16 && features.f64 && features.i64 {
            let chain = Chain::new(&[1_u32, 2, 3]).on(device).scalar("h", f16::from_f32(0.5)).scalar("d", 0.1_f64);
            let chain = chain.scalar("f", 2.0_f32).scalar("l", 1_u64 << 40).map("u64(x) + l").map("f64(x - l) * d");
            let found = chain.map("f16(f32(x) * 10.0 * f) * h").to_vec::<f16>().unwrap();
            assert!(found.iter().zip([1.0, 2.0, 3.0]).all(|(found, wanted)| (found.to_f32() - wanted).abs() < 0.01));
        }
    });
}

#[test]
fn a_name_may_have_combining_marks() {
    let chain = Chain::new(&[1_u32, 2]).scalar("मूल्य", 3_u32).array("e\u{301}", &[10_u32, 20]);
    assert_eq!(chain.map("x * मूल्य + e\u{301}").to_vec::<u32>().unwrap(), [13, 26]);
}

#[test]
fn slices_of_buffers_at_any_offset_and_pinned_memory_are_sources() {
    let x = Random(4).words(1024);
    let mut pinned = Pinned::<u32>::zeroed(1023).unwrap();
    pinned.copy_from_slice(&x[1..]);
    each_device(|device| {
        let buffer = Buffer::from_slice(device, &x).unwrap();
        let slices = [(1, 1024), (64, 67), (1021, 1024)].map(|(start, end)| {
            (Input::buffer::<u32>(&buffer.slice(4 * start as u64..4 * end as u64).unwrap()), &x[start..end])
        });
        for (source, x) in slices.into_iter().chain([(Input::from(&pinned[..]), &x[1..])]) {
            let (chain, expected) = (Chain::new(source).on(device).map("~x"), Vec::from_iter(x.iter().map(|x| !x)));
            assert_same(&chain.to_vec().unwrap(), &expected, x.len());
            assert_eq!(chain.max::<u32>().unwrap(), *expected.iter().max().unwrap());
        }
        assert_same(&buffer.to_vec().unwrap(), &x, "the source is unchanged");
    });
}

#[test]
fn an_output_needs_room_only_for_what_is_kept() {
    each_device(|device| {
        let chain = Chain::new(Input::indices(10_000)).on(device).filter("x % 4000u == 1u");
        let mut output = [7_u32; 4];
        let report = chain.elements().write(&mut output).unwrap();
        assert_eq!((report.count, report.on_cpu, output), (3, false, [1, 4001, 8001, 7]));
        assert_eq!(chain.count().unwrap(), 3);
        assert!(Chain::new(Input::indices(0)).on(device).filter("x % 4000u == 1u").to_buffer().unwrap().is_empty());
    });
}

#[test]
fn the_generated_code_hides_no_name_of_a_helper() {
    each_device(|device| {
        for name in ["quad", "member", "at", "is_kept", "i"] {
            let helpers = format!("struct {name} {{ low: u32 }} fn wrap(n: u32) -> {name} {{ return {name}(n); }}");
            let chain = Chain::new(&[4_u32, 5]).on(device).helpers(helpers).map("wrap(x)").map("x.low + i");
            assert_eq!(chain.to_vec::<u32>().unwrap(), [4, 6], "{name}");
        }
    });
}

#[test]
fn text_from_a_file_may_start_with_a_byte_order_mark() {
    let helpers = "\u{feff}enable subgroups;\r\nconst STEP = 2u;\r\n";
    each_device(|device| {
        let chain = Chain::new(&[4_u32, 5]).on(device).array("y", &[1_u32, 2]).helpers(helpers);
        let product = chain.map("\u{feff}y * STEP + x // é\r\n").reduce(Operation::new("\u{feff}a * b\r\n"));
        assert_eq!(product.value::<u32>().unwrap(), 54);
    });
}
