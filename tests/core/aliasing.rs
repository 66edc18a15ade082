//! One memory given for two bindings.

use emcompute::{Arg, Buffer, Kernel, Pinned, Role, Status};

use crate::common::{Random, assert_refused, assert_same, each_device};
use crate::source;

const INPUT: &str = "@group(0) @binding(1) var<storage, read> input: array<u32>;";

#[test]
fn an_output_does_not_zero_the_input_that_it_overlaps() {
    each_device(|device| {
        let kernel = Kernel::new(device, &source(INPUT, "x[id.x] = input[id.x] + 1u;")).unwrap();
        let (before, mut pinned) = (Random(1).words(5000), Pinned::<u32>::zeroed(5000).unwrap());
        let expected: Vec<u32> = before.iter().map(|word| word.wrapping_add(1)).collect();
        for memory in [&mut before.clone()[..], &mut pinned] {
            memory.copy_from_slice(&before);
            let start = memory.as_mut_ptr().cast();
            // SAFETY: nothing else uses the memory during the launch.
            let [input, x] = ["input", "x"].map(|name| unsafe { Arg::from_raw(name, start, 20_000, true) });
            kernel.launch(5000, &[input, x.role(Role::Output)]).unwrap();
            assert_same(memory, &expected, "the output");
        }
    });
}

#[test]
fn an_input_keeps_its_old_values_wherever_the_compiler_moves_the_read() {
    let bodies = [
        "x[id.x] = 1u; x[id.x] = input[id.x] + 1u;",
        "let old = input[id.x]; x[id.x] = 1u; if id.x < arrayLength(&x) { x[id.x] += old; }",
        "let old = input[id.x]; x[id.x] = id.x; if id.x < arrayLength(&x) { x[id.x] = old + 1u; }",
    ];
    each_device(|device| {
        for body in bodies {
            let before = Random(2).words(4096);
            let buffer = Buffer::from_slice(device, &before).unwrap();
            let kernel = Kernel::new(device, &source(INPUT, body)).unwrap();
            kernel.launch(4096, &[Arg::buffer("input", &buffer), Arg::buffer("x", &buffer)]).unwrap();
            let expected: Vec<u32> = before.iter().map(|word| word.wrapping_add(1)).collect();
            assert_same(&buffer.to_vec().unwrap(), &expected, body);
        }
    });
}

#[test]
fn a_uniform_may_share_a_buffer_with_an_output() {
    each_device(|device| {
        let text = source("@group(0) @binding(1) var<uniform> first: u32;", "x[id.x] += first;");
        let kernel = Kernel::new(device, &text).unwrap();
        for start in [0, 256] {
            let buffer = Buffer::from_slice(device, &[5_u32; 1000]).unwrap();
            let x = buffer.slice(start..).unwrap();
            kernel.launch(x.len() as u32 / 4, &[Arg::buffer("first", &buffer), Arg::buffer("x", &x)]).unwrap();
            assert!(x.to_vec::<u32>().unwrap().iter().all(|&word| word == 10));
        }
    });
}

#[test]
fn outputs_may_touch_but_not_overlap() {
    each_device(|device| {
        let text = source("@group(0) @binding(1) var<storage, read_write> y: array<u32>;", "x[id.x] = 1; y[id.x] = 2;");
        let (kernel, buffer) = (Kernel::new(device, &text).unwrap(), Buffer::zeroed(device, 16).unwrap());
        let launch = |second| {
            let (x, y) = (buffer.slice(..8).unwrap(), buffer.slice(second..).unwrap());
            kernel.launch(2, &[Arg::buffer("x", &x), Arg::buffer("y", &y)])
        };
        assert_refused(launch(7), Status::InvalidArgument, &["`x`", "`y`", "overlaps"]);
        assert_eq!(buffer.to_vec::<u32>().unwrap(), [0; 4]);
        launch(8).unwrap();
        assert_eq!(buffer.to_vec::<u32>().unwrap(), [1, 1, 2, 2]);
    });
}
