//! What a thread count does to the invocations past it, and to bindings that are too short for it.

use emcompute::{Arg, Array, ArrayShape, Buffer, Channel, Format, Grid, Kernel, Source, Status};
use half::f16;

use crate::common::{assert_refused, assert_same, each_device, each_own_device};
use crate::failures::{impossible_grid, increment};
use crate::{run, source};

#[test]
fn invocations_past_the_count_run_beside_a_barrier_but_drop_their_own_stores() {
    const SHARED: &str = "var<workgroup> w: array<u32, 8>; fn put(i: u32) { x[i] = 1u; }";
    let ones = |count: usize| Vec::from_iter((0..40).map(|at| u32::from(at < count)));
    each_device(|device| {
        for (body, expected) in [
            ("workgroupBarrier(); x[id.x] = 1u;", ones(13)),
            ("put(2u * id.x); storageBarrier(); put(2u * id.x + 1u);", ones(26)),
            ("for (var k = 0u; k < 2u; k++) { workgroupBarrier(); x[id.x * 2u + k] = 1u; }", ones(26)),
            ("if id.x >= arrayLength(&x) { return; } let i = id.x; workgroupBarrier(); x[i] = 1u;", ones(13)),
            ("var i = id.x * 2u; i -= id.x; workgroupBarrier(); x[i] = 1u;", ones(13)),
            ("var p = id.yx; p.x = p.y; workgroupBarrier(); x[p.x] = 1u;", ones(13)),
            ("let q = vec3u(id.xy, 0u); workgroupBarrier(); x[q.x] = 1u;", ones(13)),
            ("workgroupBarrier(); x[min(id.x, arrayLength(&x) - 1u)] = 1u;", ones(13)),
            // The last three invocations still give their neighbours a value, and store elsewhere.
            ("w[id.x % 8u] = 1u; workgroupBarrier(); x[id.x] = w[7u - id.x % 8u];", ones(13)),
            ("workgroupBarrier(); if id.x % 8u == 7u { x[id.x / 8u] = 1u; }", ones(2)),
            ("workgroupBarrier(); for (var i = id.x; i < 32u; i += 16u) { x[i] = 1u; }", ones(32)),
        ] {
            assert_same(&run(device, &source(SHARED, body), 13, &[0; 40]).unwrap(), &expected, body);
        }
        let atomic = source("", "workgroupBarrier(); atomicAdd(&x[id.x], 1u);").replace("<u32>", "<atomic<u32>>");
        assert_same(&run(device, &atomic, 13, &[0; 40]).unwrap(), &ones(13), "atomics");
    });
}

#[test]
fn stores_past_the_count_are_dropped_along_each_axis_and_in_textures() {
    let text = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<uniform> width: u32;
        @group(0) @binding(2) var image: texture_storage_2d<r32uint, write>;
        @compute @workgroup_size(4, 4) fn main(@builtin(global_invocation_id) id: vec3u) {
            workgroupBarrier();
            x[id.y * width + id.x] = 1u;
            textureStore(image, vec2i(id.xy), vec4(1u));
        }";
    each_device(|device| {
        let image = Array::new(device, ArrayShape::Image, [8, 8, 1], Format::new(Channel::U32, 1)).unwrap();
        let (mut x, mut texels) = ([0_u32; 64], [0_u32; 64]);
        let args = [Arg::in_out("x", &mut x), Arg::value("width", &8_u32), Arg::array("image", &image)];
        Kernel::new(device, text).unwrap().launch(Grid::Threads([5, 6, 1]), &args).unwrap();
        image.read(&mut texels, 0).unwrap();
        let expected = std::array::from_fn(|at| u32::from(at % 8 < 5 && at / 8 < 6));
        assert_eq!((x, texels), (expected, expected));
    });
}

#[test]
fn a_count_that_is_certain_to_pass_the_end_is_refused() {
    each_device(|device| {
        for (body, threads, last) in [
            ("x[id.x] = 1u;", 80, "79"),
            ("x[0] = x[id.x];", 41, "40"),
            ("x[2u * id.x + 1u] = 1u;", 21, "41"),
            ("x[id.y * arrayLength(&x) + id.x] = 1u;", 80, "79"),
        ] {
            let words = ["`x`", "40 elements", &threads.to_string(), last];
            assert_refused(run(device, &source("", body), threads, &[0; 40]), Status::OutOfRange, &words);
        }
        let fixed = source("", "x[id.x] = 1u;").replace("array<u32>", "array<u32, 4>");
        assert_refused(run(device, &fixed, 5, &[0; 40]), Status::OutOfRange, &["4 elements", "5"]);
        run(device, &source("", "if id.x < 40u { x[id.x] = 1u; }"), 80, &[0; 40]).unwrap();
        run(device, &source("", "let v = x[id.x]; var p = id.xy; if p.x < 4u { x[p.x] = v; }"), 80, &[0; 40]).unwrap();

        let (text, mut x) = (source("", "x[id.x] = 1u;"), [0_u32; 40]);
        let checked = Kernel::new(device, Source { checked: true, ..Source::new(&text) }).unwrap();
        assert_refused(checked.launch(80, &[Arg::in_out("x", &mut x)]), Status::KernelFault, &["length 40"]);
        Kernel::new(device, &text).unwrap().launch(Grid::Groups([10, 1, 1]), &[Arg::in_out("x", &mut x)]).unwrap();
        assert_eq!(x, [1; 40]);
    });
}

#[test]
fn a_launch_that_fills_a_buffer_ends_its_failure() {
    each_own_device(
        |_| {},
        |device| {
            let x = Buffer::zeroed(device, 40).unwrap();
            increment(device).launch(impossible_grid(device), &[Arg::buffer("x", &x)]).unwrap();
            for (body, threads, is_whole) in [
                ("x[id.x] = 7u;", 9, false),
                ("if id.x != 3u { x[id.x] = 7u; }", 10, false),
                ("x[id.x] += 7u;", 10, false),
                ("x[id.x] = 7u;", 10, true),
            ] {
                Kernel::new(device, &source("", body)).unwrap().launch(threads, &[Arg::buffer("x", &x)]).unwrap();
                assert_eq!(x.to_vec::<u32>().ok(), is_whole.then_some(vec![7; 10]), "{body}");
            }
        },
    );
}

#[test]
fn an_odd_number_of_halves_has_its_true_length() {
    let text = "enable f16;
        struct Headed { first: f16, rest: array<f16> }
        @group(0) @binding(0) var<storage> plain: array<f16>;
        @group(0) @binding(1) var<storage> headed: Headed;
        @group(0) @binding(2) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(num_workgroups) groups: vec3u) {
            x[0] = arrayLength(&plain);
            x[1] = arrayLength(&headed.rest);
            x[2] = u32(headed.rest[x[1] - 1u]) * groups.x;
        }";
    each_device(|device| {
        if !device.info().features.f16 {
            return;
        }
        let (kernel, once) = (Kernel::new(device, text).unwrap(), Buffer::from_slice(device, &[1_u32; 3]).unwrap());
        for count in [2_u32, 3, 4, 5, 2049, 40_001] {
            let halves = Vec::from_iter((0..count).map(|at| f16::from_f32((at % 1000) as f32)));
            let buffer = Buffer::from_slice(device, &halves).unwrap();
            for grid in [Grid::from(1), Grid::Indirect(once.clone())] {
                let mut x = [0_u32; 3];
                let args = [Arg::input("plain", &halves), Arg::buffer("headed", &buffer), Arg::output("x", &mut x)];
                kernel.launch(grid, &args).unwrap();
                assert_eq!(x, [count, count - 1, (count - 1) % 1000]);
            }
        }
    });
}
