//! Stray indices, division by zero and memory that a kernel reads before it writes.

use emcompute::{Arg, Buffer, Device, Kernel, Pinned};

use crate::common::{assert_same, each_device, each_own_device};
use crate::{run, source};

/// Just past an array of 2,048, and indices whose byte offsets wrap round to its start.
const STRAYS: [u32; 12] =
    [2048, 2049, 4096, 1 << 20, 1 << 27, 1 << 28, 1 << 29, 1 << 30, (1 << 30) + 1, 1 << 31, !0 - 2047, !0];
const SECRET: u32 = 0x5EC2_E700;

/// Runs `body` for each stray index `i`, on `y` in each kind of memory, which it must not change.
fn assert_changes_nothing(device: &Device, element: &str, words: usize, body: &str) {
    let declarations = format!(
        "struct Pair {{ first: u32, rest: array<u32, 3> }}
         @group(0) @binding(1) var<storage, read_write> y: array<{element}>;"
    );
    let kernel = Kernel::new(device, &source(&declarations, &format!("let i = x[id.x]; {body}"))).unwrap();
    let launch = |y: Arg<'_>| kernel.launch(STRAYS.len() as u32, &[Arg::input("x", &STRAYS), y]).unwrap();
    let inner = 64..64 + 2048 * words;
    let before = vec![7_u32; inner.end + 4096];
    let mut pinned = Pinned::zeroed(before.len()).unwrap();
    pinned.copy_from_slice(&before);
    for memory in [&mut before.clone()[..], &mut pinned] {
        launch(Arg::in_out("y", &mut memory[inner.clone()]).element_size(0));
        assert_same(memory, &before, body);
    }
    let buffer = Buffer::from_slice(device, &before).unwrap();
    launch(Arg::buffer("y", &buffer.slice(inner.start as u64 * 4..inner.end as u64 * 4).unwrap()));
    assert_same(&buffer.to_vec().unwrap(), &before, body);
}

#[test]
fn a_write_past_the_end_changes_nothing() {
    each_device(|device| {
        for (element, words, body) in [
            ("u32", 1, "y[i] = 1u;"),
            ("u32", 1, "y[i32(i)] += 1u;"),
            ("u32", 1, "let p = &y[i]; *p = 1u; y[2048] = 1u; y[1073741824] = 1u; y[0x80000000u] = 1u;"),
            ("vec4u", 4, "y[i] = vec4u(1u); y[i].z = 2u;"),
            ("Pair", 4, "y[i] = Pair(); y[i].rest[id.x % 3u] = 2u;"),
            ("atomic<u32>", 1, "atomicStore(&y[i], 1u); atomicAdd(&y[i], 1u); x[id.x] = atomicExchange(&y[i], 2u);"),
            ("atomic<u32>", 1, "x[id.x] = atomicCompareExchangeWeak(&y[i], 7u, 1u).old_value;"),
        ] {
            assert_changes_nothing(device, element, words, body);
        }
    });
}

#[test]
fn a_second_stray_index_does_not_bring_a_write_back_inside() {
    each_device(|device| {
        assert_changes_nothing(device, "array<u32, 4>", 4, "y[i][i] = 1u;");
        assert_changes_nothing(device, "vec4u", 4, "y[2048][i] = 1u;");
    });
}

#[test]
fn a_stray_index_into_a_fixed_array_stays_in_its_element() {
    each_device(|device| {
        let declarations = "@group(0) @binding(1) var<storage, read_write> y: array<array<u32, 4>>;";
        let kernel = Kernel::new(device, &source(declarations, "y[id.x][x[0]] = 1u;")).unwrap();
        let mut y = [[0_u32; 4]; 4];
        kernel.launch(1, &[Arg::input("x", &[5_u32]), Arg::in_out("y", &mut y)]).unwrap();
        assert_eq!(y[1..], [[0; 4]; 3]);
    });
}

#[test]
fn stray_indices_into_local_and_workgroup_arrays_reach_nothing_else() {
    let body = "
        let i = x[id.x];
        var before = array(1u, 1u); var local = array(2u, 2u, 2u); var after = vec2u(3u);
        local[i] = 2u; own[i] = 0u; common_[i] = 0u; after[i] = 3u;
        x[id.x] = before[i] * after[i] + (local[i] | 2u) + own[i] + common_[i] + (array(4u, 4u)[i] | 4u);";
    let text = source("var<private> own: array<u32, 5>; var<workgroup> common_: array<u32, 7>;", body);
    each_device(|device| assert_same(&run(device, &text, 12, &STRAYS).unwrap(), &[9; 12], "the sums"));
}

/// Leaves [`SECRET`] in pooled device memory, staging and parameter memory of many sizes.
fn leave_secrets(device: &Device) {
    let text = source("@group(0) @binding(1) var<storage, read> y: array<u32>;", "x[id.x] = y[id.x];");
    let kernel = Kernel::new(device, &text).unwrap();
    for words in [64, 1024, 2048, 2304, 4096, 16_000] {
        let secrets = vec![SECRET; words];
        let held: Vec<Buffer> = (0..4).map(|_| Buffer::from_slice(device, &secrets).unwrap()).collect();
        kernel.launch(words as u32, &[Arg::input("y", &secrets), Arg::output("x", &mut secrets.clone())]).unwrap();
        drop(held);
    }
}

#[test]
fn a_stray_read_shows_no_earlier_data() {
    let kinds = [("storage, read", "array<u32>", "y[i]"), ("uniform", "array<vec4u, 1>", "y[i].y")];
    each_own_device(
        |_| {},
        |device| {
            for ((space, ty, read), len) in kinds.into_iter().flat_map(|kind| [(kind, 17), (kind, 8101)]) {
                let declarations = format!("@group(0) @binding(1) var<{space}> y: {ty};");
                let text = source(&declarations, &format!("let i = x[id.x]; x[id.x] = {read};"));
                let mut x: Vec<u32> = (0..4096).chain(STRAYS).collect();
                leave_secrets(device);
                let (threads, y) = (x.len() as u32, vec![0_u8; len]);
                let args = [Arg::in_out("x", &mut x), Arg::input("y", &y).element_size(0)];
                Kernel::new(device, &text).unwrap().launch(threads, &args).unwrap();
                assert_same(&x, &vec![0; x.len()], format_args!("{len} bytes of {ty}"));
            }
        },
    );
}

#[test]
fn a_streamed_read_far_past_the_end_shows_no_earlier_data() {
    let declarations = "@group(0) @binding(1) var<storage, read> y: array<array<u32, 2048>>;";
    let text = source(declarations, "x[id.x] = y[id.x][0];");
    each_own_device(
        |_| {},
        |device| {
            leave_secrets(device);
            let (mut x, y) = (vec![1_u32; 600_000], vec![0_u32; 2048]);
            let args = [Arg::in_out("x", &mut x), Arg::input("y", &y)];
            Kernel::new(device, &text).unwrap().launch(emcompute::Grid::Groups([75_000, 1, 1]), &args).unwrap();
            assert_same(&x, &vec![0; x.len()], "the reads");
        },
    );
}

#[test]
fn new_buffers_scratch_and_outputs_start_as_zeros() {
    let declarations = "@group(0) @binding(1) var<storage, read_write> y: array<u32>;";
    let text = source(declarations, "x[id.x] += y[id.x ^ 1u] + 1u;");
    each_own_device(
        |_| {},
        |device| {
            for bytes in [253, 8192] {
                leave_secrets(device);
                assert_same(
                    &Buffer::zeroed(device, bytes).unwrap().to_vec::<u8>().unwrap(),
                    &vec![0; bytes as usize],
                    "",
                );
                leave_secrets(device);
                let mut x = [SECRET; 2048];
                let args = [Arg::output("x", &mut x), Arg::scratch("y", bytes)];
                Kernel::new(device, &text).unwrap().launch(2048, &args).unwrap();
                assert_same(&x, &[1; 2048], "the output");
            }
        },
    );
}

#[test]
fn workgroup_memory_starts_as_zeros() {
    let body = "
        var sum = atomicLoad(&count);
        for (var i = 0u; i < 500u; i++) { sum |= tile[i].y; }
        workgroupBarrier();
        for (var i = id.x % 8u; i < 500u; i += 8u) { tile[i] = vec2u(~id.x); }
        atomicAdd(&count, 1u);
        workgroupBarrier();
        x[id.x] = sum + u32(tile[id.x % 500u].y == 0u);";
    let text = source("var<workgroup> tile: array<vec2u, 500>; var<workgroup> count: atomic<u32>;", body);
    each_device(|device| assert_same(&run(device, &text, 4096, &[1; 4096]).unwrap(), &[0; 4096], "the sums"));
}

#[test]
fn integer_division_is_defined_for_every_divisor() {
    let body = "
        let at = id.x * 8u; let a = x[at]; let b = x[at + 1u];
        x[at] = a / b; x[at + 1u] = a % b;
        x[at + 2u] = u32(i32(a) / i32(b)); x[at + 3u] = u32(i32(a) % i32(b));
        x[at + 4u] = (vec2u(a) / b).y; x[at + 5u] = u32((i32(a) % vec3i(1, i32(b), 2)).y);
        var zero = 0u; x[at + 6u] = a / zero; x[at + 7u] = u32(i32(a) / -1);";
    let pairs = [(7, 0), (0, 0), (-7, 0), (i32::MIN, -1), (i32::MIN, 0), (-7, 2), (7, -2), (-7, -2), (100, 7)];
    let x = pairs.map(|(a, b)| [a, b, 0, 0, 0, 0, 0, 0].map(i32::cast_unsigned));
    let expected = pairs.map(|(a, b)| {
        let (left, right) = (a.cast_unsigned(), b.cast_unsigned().max(1));
        let [quotient, remainder, negated] =
            [a.checked_div(b).unwrap_or(a), a.checked_rem(b).unwrap_or(0), a.wrapping_neg()].map(i32::cast_unsigned);
        [left / right, left % right, quotient, remainder, left / right, remainder, left, negated]
    });
    each_device(|device| {
        assert_same(&run(device, &source("", body), 9, x.as_flattened()).unwrap(), expected.as_flattened(), "results");
    });
}
