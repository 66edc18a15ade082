//! Outputs that are not uploaded, or not yet backed by pages, keep what the kernel leaves alone.

use emcompute::{Arg, Buffer, Device, Kernel, Pinned, Status};

use crate::common::{Random, assert_refused, assert_same, each_device, seeds};

const MARKER: u32 = 0xFD5A_93C7;
/// Enough for the upload to be spared.
const WORDS: usize = 150_000;

/// An element type, its words, a store of `value` to `out[at]`, and the words that this sets.
const STORES: [(&str, usize, &str, &[usize]); 6] = [
    ("u32", 1, "out[at] = value", &[0]),
    ("f32", 1, "out[at] = bitcast<f32>(value)", &[0]),
    ("atomic<i32>", 1, "atomicStore(&out[at], i32(value))", &[0]),
    ("vec3u", 4, "out[at] = vec3u(value)", &[0, 1, 2]),
    ("vec4f", 4, "out[at].z = bitcast<f32>(value)", &[2]),
    ("vec2u", 2, "out[at] = vec2u(value)", &[0, 1]),
];

/// Where the count of runs is kept. Running again must not show in any of them.
#[derive(Clone, Copy, Debug)]
enum Home {
    Host,
    Pinned,
    Buffer,
}

fn scatter(device: &Device, seed: u64) {
    let mut random = Random(seed);
    let (ty, stride, store, set) = STORES[seed as usize % STORES.len()];
    let text = format!(
        "@group(0) @binding(0) var<storage, read> values: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<{ty}>;
        @group(0) @binding(2) var<storage, read_write> runs: array<u32>;
        fn put(at: u32, value: u32) {{ {store}; }}
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
            if values[id.x] != 0u {{ put(arrayLength(&out) - 1u - id.x, values[id.x]); }}
            if id.x == 0u {{ runs[id.x] += 1u; }}
        }}"
    );
    let kernel = Kernel::new(device, text.as_str()).unwrap();
    let (count, skipped_one_in) = (WORDS / stride + random.below(999), random.pick(&[2, 5000, usize::MAX]));
    // Ordinary floats, whose bits no driver changes.
    let value = |random: &mut Random| if random.one_in(skipped_one_in) { 0 } else { random.word() >> 2 | 1 << 29 };
    let mut values: Vec<u32> = (0..count).map(|_| value(&mut random)).collect();
    if seed / 6 % 2 == 1 {
        values[random.below(count)] = MARKER;
    }
    let mut expected = random.words(count * stride);
    expected.iter_mut().step_by(777).for_each(|word| *word = MARKER);
    let shift = random.below(4);
    let mut out = [&[0; 3][..shift], bytemuck::cast_slice(&expected)].concat();
    for (element, &value) in expected.chunks_mut(stride).rev().zip(&values).filter(|(_, value)| **value != 0) {
        set.iter().for_each(|&word| element[word] = value);
    }

    let home = random.pick(&[Home::Host, Home::Host, Home::Host, Home::Pinned, Home::Buffer]);
    let (mut host, mut pinned) = ([0_u32], Pinned::<u32>::zeroed(1).unwrap());
    let buffer = Buffer::zeroed(device, 4).unwrap();
    let runs = match home {
        Home::Host => Arg::in_out("runs", &mut host),
        Home::Pinned => Arg::in_out("runs", &mut pinned),
        Home::Buffer => Arg::buffer("runs", &buffer),
    };
    let args = [Arg::input("values", &values), Arg::in_out("out", &mut out[shift..]).element_size(0), runs];
    kernel.launch(count as u32, &args).unwrap();
    drop(args);
    assert_same(&out[shift..], bytemuck::cast_slice(&expected), format_args!("seed {seed}: {store}"));
    assert_eq!(host[0] + pinned[0] + buffer.to_vec::<u32>().unwrap()[0], 1, "seed {seed}: runs in {home:?}");
}

#[test]
fn a_kernel_that_only_writes_changes_just_what_it_writes() {
    assert!(include_str!("../../src/shader/report.rs").contains("0xFD5A_93C7"), "the marker has changed");
    each_device(|device| seeds(24).for_each(|seed| scatter(device, seed)));
}

#[test]
fn newly_allocated_memory_keeps_its_few_values() {
    const COUNT: usize = 10 << 20;
    let text = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main() { x[x[0]] += 5u; }";
    each_device(|device| {
        let kernel = Kernel::new(device, emcompute::Source { checked: true, ..text.into() }).unwrap();
        for (index, fails) in [(COUNT, true), (COUNT / 3, false)] {
            // So large a block comes straight from the system, and the middle stays untouched.
            let [mut x, mut expected] = [(); 2].map(|()| vec![0_u32; COUNT]);
            for words in [&mut x, &mut expected] {
                words[..4096].fill(index as u32);
                words[COUNT - 4096..].fill(u32::MAX);
            }
            let outcome = kernel.launch(1, &[Arg::in_out("x", &mut x)]);
            if fails {
                assert_refused(outcome, Status::KernelFault, &["out-of-range"]);
            } else {
                outcome.unwrap();
                expected[index] = 5;
            }
            assert_same(&x, &expected, "new memory");
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_call_does_not_fill_in_a_sparse_file() {
    use std::os::{fd::AsRawFd, unix::fs::MetadataExt};
    const BYTES: usize = 64 << 20;
    let text = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main() { x[~x[0]] = 1u; }";
    let kernel = Kernel::new(&crate::common::devices()[0], emcompute::Source { checked: true, ..text.into() }).unwrap();
    let path = std::env::temp_dir().join(format!("emcompute-sparse-{}", std::process::id()));
    let file = std::fs::File::create_new(&path).unwrap();
    std::fs::remove_file(path).and_then(|()| file.set_len(BYTES as u64)).unwrap();
    // SAFETY: the mapping is this test's own, and lasts until the launch has returned.
    let outcome = unsafe {
        let (access, none) = (libc::PROT_READ | libc::PROT_WRITE, std::ptr::null_mut());
        let start = libc::mmap(none, BYTES, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        assert_ne!(start, libc::MAP_FAILED);
        let outcome = kernel.launch(1, &[Arg::from_raw("x", start.cast(), BYTES, true).role(emcompute::Role::Output)]);
        libc::munmap(start, BYTES);
        outcome
    };
    assert_refused(outcome, Status::KernelFault, &["out-of-range"]);
    file.sync_all().unwrap();
    assert!(file.metadata().unwrap().blocks() * 512 < BYTES as u64 / 8);
}
