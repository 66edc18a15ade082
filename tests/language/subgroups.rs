//! Subgroup ids in workgroups of several dimensions, `subgroupElect`, and signed lanes.

use emcompute::{Arg, Device, Grid, Kernel, Source, Status};

use crate::common::{assert_refused, assert_same, devices, imitated};
use crate::{run, source};

/// The others must refuse them. Only an imitated device may leave none.
fn with_subgroups() -> Vec<&'static Device> {
    let (found, others): (Vec<_>, Vec<_>) = devices().iter().partition(|device| device.info().features.subgroups);
    for device in others {
        let refused = Kernel::new(device, &source("", "x[0] = subgroupAdd(lane);"));
        assert_refused(refused, Status::Unsupported, &["subgroup"]);
    }
    assert!(!found.is_empty() || imitated().is_some(), "no device has subgroups");
    found
}

#[test]
fn subgroup_ids_hold_in_any_shape_of_workgroup() {
    let text = "override X = 1u; override Y = 1u;
        @group(0) @binding(0) var<storage, read_write> x: array<array<u32, 8>>;
        struct Ids { @builtin(subgroup_id) subgroup: u32, @builtin(local_invocation_id) local: vec3u }
        @compute @workgroup_size(X, Y, 2)
        fn main(ids: Ids, @builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) index: u32,
            @builtin(subgroup_invocation_id) lane: u32, @builtin(num_subgroups) count: u32, @builtin(subgroup_size) size: u32) {
            let first = subgroupShuffle(index, 0);
            x[(id.z * 2 * Y + id.y) * 2 * X + id.x] = array(ids.local.x, ids.local.y, ids.local.z, index,
                ids.subgroup * size + lane, u32(count == (2 * X * Y + size - 1) / size), first + lane, 1);
        }
        @compute @workgroup_size(3, 3) fn other(@builtin(subgroup_id) subgroup: u32) {}";
    for device in with_subgroups() {
        for (width, height, cut) in [(8_u32, 8_u32, 0), (3, 5, 0), (4, 2, 1)] {
            let constants = [("X", width.into()), ("Y", height.into())];
            let kernel =
                Kernel::new(device, Source { constants: &constants, entry_point: Some("main"), ..Source::new(text) })
                    .unwrap();
            assert_eq!(kernel.reflection().workgroup_size, [width, height, 2]);
            let expected = Vec::from_iter((0..16 * width * height).map(|at| {
                let id = [at % (2 * width), at / (2 * width) % (2 * height), at / (4 * width * height)];
                let [x, y, z] = [id[0] % width, id[1] % height, id[2] % 2];
                let index = (z * height + y) * width + x;
                if id[1] < 2 * height - cut { [x, y, z, index, index, 1, index, 1] } else { [0; 8] }
            }));
            let mut found = vec![[0_u32; 8]; expected.len()];
            kernel.launch(Grid::Threads([2 * width, 2 * height - cut, 4]), &[Arg::in_out("x", &mut found)]).unwrap();
            assert_same(&found, &expected, format!("{width} by {height} on {}", device.info()));
        }
    }
}

#[test]
fn the_first_active_lane_is_elected() {
    let body =
        "if lane % 4 > 0 { let first = subgroupMin(lane); x[lane] = 1 + u32(subgroupElect() == (lane == first)); }";
    for device in with_subgroups() {
        let expected = Vec::from_iter((0..64).map(|lane| if lane % 4 > 0 { 2 } else { 0 }));
        assert_eq!(run(device, &source("", body), 64, &[0; 64]).unwrap(), expected);
        let own = source("fn subgroupElect() -> u32 { return 5; }", "x[0] = subgroupElect();");
        assert_eq!(run(device, &own, 1, &[0]).unwrap(), [5]);
    }
}

#[test]
fn a_lane_may_be_signed() {
    for device in with_subgroups() {
        for (call, expected) in [
            ("subgroupBroadcast(lane, 2)", 2),
            ("subgroupBroadcast(lane, THREE)", 3),
            ("quadBroadcast(lane, i32())", 0),
            ("subgroupShuffle(lane, i32(lane) + 1)", 2),
            ("subgroupShuffleXor(lane, 2)", 3),
            ("subgroupShuffleUp(lane, 1)", 0),
            ("subgroupShuffleDown(lane, 2)", 3),
        ] {
            let text = source("const THREE: i32 = 3;", &format!("x[lane] = {call};"));
            assert_eq!(run(device, &text, 64, &[9; 64]).unwrap()[1], expected, "{call}");
        }
        let refused = |body| Kernel::new(device, &source("", body));
        assert_refused(refused("x[0] = subgroupShuffle(lane, -1);"), Status::Shader, &[":3:", "-1"]);
        assert_refused(refused("x[0] = subgroupBroadcast(lane, i32(lane));"), Status::Shader, &[":3:", "constant"]);
    }
}
