//! `<emc/workgroup.wgsl>`.

use emcompute::{Arg, Device, Grid};

use crate::common::{Random, assert_same, each_device};
use crate::{floats, run, run_typed};

const CALLS: [&str; 7] = ["sum", "min", "max", "inclusive_sum", "exclusive_sum", "inclusive_min", "inclusive_max"];

/// Two workgroups make each call. An invocation whose number is a multiple of `leaving` returns first, unless that is 0.
fn check(device: &Device, ty: &str, size: usize, leaving: usize) {
    let calls = CALLS.iter().enumerate().map(|(n, call)| format!("data[at + {n}] = workgroup_{call}$(own);"));
    let source = format!(
        "#include <emc/workgroup.wgsl>
         @compute @workgroup_size({size})
         fn main(@builtin(global_invocation_id) id: vec3u) {{
             let at = 7 * id.x;
             let own = data[at];
             {}
             {}
         }}",
        if leaving == 0 { String::new() } else { format!("if u32(abs(own)) % {leaving} == 0 {{ return; }}") },
        String::from_iter(calls)
    );
    let mut random = Random(size as u64);
    let least = if ty == "u32" { 1.0 } else { -700.0 };
    let data = Vec::from_iter((0..2 * size).flat_map(|_| [least + random.below(1000) as f64; 7]));
    let stays = |own: &f64| leaving == 0 || !(own.abs() as usize).is_multiple_of(leaving);
    let expected = data.chunks(7 * size).flat_map(|group| {
        let fold = move |end: usize| {
            let numbers = group.iter().step_by(7).take(end).copied().filter(stays);
            numbers.fold([0.0, f64::MAX, f64::MIN], |[sum, low, high], n| [sum + n, low.min(n), high.max(n)])
        };
        let all = fold(size);
        (0..size).flat_map(move |lane| {
            let (own, [sum, low, high]) = (group[7 * lane], fold(lane + 1));
            if stays(&own) { [all[0], all[1], all[2], sum, sum - own, low, high] } else { [own; 7] }
        })
    });
    let results = run_typed(device, ty, &source, 2 * size, &data);
    assert_same(&results, &Vec::from_iter(expected), format!("{ty} in {size}"));
}

#[test]
fn reductions_and_scans_are_right_for_each_type_and_size() {
    each_device(|device| {
        for size in [1, 2, 7, 256] {
            check(device, "f32", size, 0);
        }
        for ty in floats(device).map(|(ty, _)| ty).skip(1).chain(["i32", "u32"]) {
            check(device, ty, 100, 0);
        }
    });
}

#[test]
fn invocations_that_have_returned_count_for_nothing() {
    each_device(|device| ["f32", "i32"].into_iter().for_each(|ty| check(device, ty, 37, 3)));
}

#[test]
fn the_size_and_the_index_come_from_the_entry_point() {
    let source = "#include <emc/workgroup.wgsl>
        override SIDE = 3u;
        struct Ids { @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32 }
        fn before() -> u32 { return workgroup_exclusive_sum_u32(2); }
        @compute @workgroup_size(8, SIDE, 2) fn main(ids: Ids) {
            var total = before();
            // A barrier may depend on a reduction, as all see the same.
            while workgroup_max_u32(total) < 100 { total += 30; }
            data[ids.lane] = total;
        }";
    each_device(|device| {
        let mut data = [0u32; 48];
        let kernel = crate::kernel(device, &format!("{source} var<storage, read_write> data: array<u32>;"));
        kernel.launch(Grid::Groups([1; 3]), &[Arg::in_out("data", &mut data)]).unwrap();
        assert_same(&data, &Vec::from_iter((0..48).map(|lane| 2 * lane + 30)), "totals");
    });
}

#[test]
fn a_workgroup_that_the_grid_cuts_short_adds_up_what_stays() {
    let source = format!(
        "#include <emc/workgroup.wgsl>
         {} {{ if id.x >= arrayLength(&data) {{ return; }} data[id.x] = workgroup_sum_u32(data[id.x]); }}",
        crate::MAIN
    );
    each_device(|device| {
        let mut data = [1u32; 70];
        run(device, &source, "u32", 70, &mut data);
        assert_same(&data, &[&[64; 64][..], &[6; 6]].concat(), "sums");
    });
}
