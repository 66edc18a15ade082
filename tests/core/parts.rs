//! Arrays that are too large for one binding, in kernels that cannot be streamed.

use emcompute::chain::Chain;
use emcompute::{Arg, Buffer, Device, Kernel, Source, Status};

use crate::common::{Random, assert_refused, assert_same, each_own_device, seeds};

const LIMIT: usize = 1 << 14;
const MAIN: &str = "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u)";

fn each_cramped_device(test: impl FnMut(&Device)) {
    each_own_device(|options| options.limits.storage_binding_bytes = LIMIT as u64, test);
}

fn source(declarations: &str, table: &str, body: &str) -> String {
    format!(
        "{declarations}
        @group(0) @binding(0) var<storage, read_write> table: {table};
        @group(0) @binding(1) var<storage, read_write> at: array<u32>;
        {MAIN} {{ let i = at[id.x]; {body} }}"
    )
}

/// A table's type, its header and its elements in words, and the path to the last word of element `i`.
const SHAPES: [(&str, usize, usize, &str); 5] = [
    ("array<u32>", 0, 1, "table[i]"),
    ("array<vec4u>", 0, 4, "table[i].w"),
    ("array<array<u32, 3>>", 0, 3, "table[i][2u + min(i, 0u)]"),
    ("array<Seven>", 0, 7, "table[i32(i)].last"),
    ("Headed", 4, 1, "table.words[i]"),
];
const TYPES: &str = "struct Seven { rest: array<u32, 6>, last: u32 } struct Headed { head: vec4u, words: array<u32> }";

#[test]
fn loads_and_stores_reach_every_element_and_nothing_else() {
    each_cramped_device(|device| {
        for seed in seeds(20) {
            let (mut random, (ty, header, stride, path)) = (Random(seed), SHAPES[seed as usize % SHAPES.len()]);
            // Lengths just past a multiple of the limit leave the last part short.
            let beyond = random.pick(&[1, 2, 64, 1000]);
            let length = (1 + random.below(3)) * LIMIT / 4 / stride + beyond;
            let mut table = random.words(header + length * stride);
            let strays = [length as u32, length as u32 + 4096, 1 << 30, 1 << 31, u32::MAX];
            let mut at = Vec::from_iter((0..length as u32).rev().chain(strays));
            let (mut changed, mut found) = (table.clone(), Vec::new());
            for &index in &at {
                let word = changed.get_mut(header + (index as usize + 1) * stride - 1);
                found.push(word.map_or(0, |word| std::mem::replace(word, index)));
            }
            let text = source(TYPES, ty, &format!("at[id.x] = {path}; {path} = i;"));
            let (kernel, count) = (Kernel::new(device, &text).unwrap(), at.len());
            if random.one_in(2) {
                kernel.launch(count, &[Arg::in_out("table", &mut table), Arg::in_out("at", &mut at)]).unwrap();
            } else {
                let buffer = Buffer::from_slice(device, &table).unwrap();
                kernel.launch(count, &[Arg::buffer("table", &buffer), Arg::in_out("at", &mut at)]).unwrap();
                table = buffer.to_vec().unwrap();
            }
            assert_same(&at, &found, format_args!("loads, seed {seed}"));
            assert_same(&table, &changed, format_args!("stores, seed {seed}"));
        }
    });
}

#[test]
fn atomics_lengths_headers_and_constant_indices_see_one_array() {
    let declarations = "struct Counts { total: atomic<u32>, bins: array<atomic<u32>> }
        fn bump(i: u32) -> u32 { let bin = &table.bins[i]; return atomicAdd(bin, 1u); }";
    let body = "at[id.x] = bump(i) + arrayLength(&table.bins);
        atomicAdd(&table.total, 1u);
        atomicAdd(&table.bins[9999], 2u);
        if atomicCompareExchangeWeak(&table.bins[9998], 5u, 6u).old_value != 0u { at[id.x] = 0u; }";
    each_cramped_device(|device| {
        let (mut table, mut at) = (vec![0_u32; 10_001], Vec::from_iter((0..9998_u32).step_by(3)));
        let (mut expected, count) = (table.clone(), at.len());
        at.iter().for_each(|&index| expected[1 + index as usize] = 1);
        (expected[0], expected[10_000]) = (count as u32, 2 * count as u32);
        let kernel = Kernel::new(device, &source(declarations, "Counts", body)).unwrap();
        kernel.launch(count, &[Arg::in_out("table", &mut table), Arg::in_out("at", &mut at)]).unwrap();
        assert_same(&table, &expected, "the bins");
        assert_same(&at, &vec![10_000; count], "the lengths");
    });
}

#[test]
fn checked_mode_reports_the_whole_length() {
    let text = source("", "array<u32>", "table[i] = 1u;");
    each_cramped_device(|device| {
        let kernel = Kernel::new(device, Source { checked: true, ..Source::new(&text) }).unwrap();
        let launch =
            |index| kernel.launch(1, &[Arg::in_out("table", &mut [0_u32; 9000]), Arg::in_out("at", &mut [index])]);
        launch(8999_u32).unwrap();
        assert_refused(launch(9123), Status::KernelFault, &["`table`", "9123", "9000"]);
    });
}

#[test]
fn a_sort_passes_the_limit() {
    each_cramped_device(|device| {
        let mut keys = Random(1).words(2 * LIMIT / 4 + 77);
        let sorted = Chain::new(&keys[..]).on(device).sort().to_vec::<u32>().unwrap();
        keys.sort_unstable();
        assert_same(&sorted, &keys, "the keys");
    });
}

#[test]
fn what_cannot_be_bound_in_parts_is_refused_with_the_reason() {
    each_cramped_device(|device| {
        for (ty, words, reason) in [
            ("array<u32, 8192>", 8192, "no runtime-sized array"),
            ("array<array<u32, 8192>>", 16_384, "elements are too large"),
            ("array<u32>", 300 * LIMIT / 4, "left for it"),
        ] {
            let kernel = Kernel::new(device, &source("", ty, "_ = &table[i];")).unwrap();
            let outcome =
                kernel.launch(1, &[Arg::in_out("table", &mut vec![0_u32; words]), Arg::in_out("at", &mut [0_u32])]);
            assert_refused(outcome, Status::Unsupported, &["`table`", "16384", reason]);
        }
    });
}
