//! Grids of any size, thread counts and indirect grids.

use emcompute::{Arg, Buffer, Device, Grid, Kernel, Pinned, Status};

use crate::common::{Random, assert_refused, assert_same, each_device, each_own_device};

/// The entry point's parameters, and the statement that names them `global`, `group` and `groups`.
const FORMS: [(&str, &str); 3] = [
    (
        "@builtin(global_invocation_id) global: vec3u, @builtin(workgroup_id) group: vec3u,
         @builtin(num_workgroups) groups: vec3u",
        "",
    ),
    ("ids: Ids", "let global = ids.global; let group = ids.group; let groups = ids.groups;"),
    (
        "@builtin(local_invocation_id) lane: vec3u, part: Part, @builtin(num_workgroups) groups: vec3u",
        "let group = part.group; let global = group * SIZE + lane;",
    ),
];

/// Each invocation adds a digest of its ids to its own element.
fn marking_kernel(device: &Device, (parameters, names): (&str, &str), [x, y, z]: [u32; 3]) -> Kernel {
    let source = format!(
        "struct Ids {{
             @builtin(num_workgroups) groups: vec3u,
             @builtin(global_invocation_id) global: vec3u,
             @builtin(workgroup_id) group: vec3u,
         }}
         struct Part {{ @builtin(local_invocation_index) index: u32, @builtin(workgroup_id) group: vec3u }}
         const SIZE = vec3u({x}, {y}, {z});
         @group(0) @binding(0) var<storage, read_write> marks: array<u32>;
         @compute @workgroup_size({x}, {y}, {z})
         fn main({parameters}) {{
             {names}
             let all = groups * SIZE;
             marks[(global.z * all.y + global.y) * all.x + global.x] +=
                 dot(global, vec3u(3, 5, 7)) + dot(group, vec3u(11, 13, 17)) + dot(groups, vec3u(19, 23, 29));
         }}"
    );
    Kernel::new(device, &source).unwrap()
}

fn expected_marks(size: [u32; 3], threads: [u32; 3]) -> Vec<u32> {
    let groups: [u32; 3] = std::array::from_fn(|axis| threads[axis].div_ceil(size[axis]));
    let [width, height, depth] = std::array::from_fn(|axis| groups[axis] * size[axis]);
    let mark = |at: u32| {
        let global = [at % width, at / width % height, at / width / height];
        let share = |axis: usize| {
            global[axis] * [3, 5, 7][axis]
                + global[axis] / size[axis] * [11, 13, 17][axis]
                + groups[axis] * [19, 23, 29][axis]
        };
        if (0..3).all(|axis| global[axis] < threads[axis]) { (0..3).map(share).sum() } else { 0 }
    };
    (0..width * height * depth).map(mark).collect()
}

fn check_marks(kernel: &Kernel, grid: Grid, threads: [u32; 3]) {
    let expected = expected_marks(kernel.reflection().workgroup_size, threads);
    let mut marks = vec![0_u32; expected.len()];
    kernel.launch(grid.clone(), &[Arg::in_out("marks", &mut marks)]).unwrap();
    assert_same(&marks, &expected, format_args!("{grid:?}"));
}

#[test]
fn ids_show_the_whole_grid_past_65535_on_each_axis() {
    each_device(|device| {
        for form in FORMS {
            let kernel = marking_kernel(device, form, [2, 1, 1]);
            for [x, y, z] in [[65_535, 1, 1], [65_536, 1, 1], [131_077, 1, 1], [1, 65_541, 2], [2, 1, 65_537]] {
                check_marks(&kernel, Grid::Groups([x, y, z]), [2 * x, y, z]);
            }
        }
    });
}

#[test]
fn surplus_invocations_do_not_run() {
    each_device(|device| {
        let kernel = marking_kernel(device, FORMS[1], [2, 3, 2]);
        for threads in [[1, 1, 1], [2, 3, 2], [5, 7, 3], [4, 4, 4], [131_073, 1, 1], [1, 1, 131_075]] {
            check_marks(&kernel, Grid::Threads(threads), threads);
        }
    });
}

/// Counts its invocations, and takes no ids.
fn counting_kernel(device: &Device, prologue: &str) -> Kernel {
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
         fn prologue() {{ {prologue} }}
         @compute @workgroup_size(8) fn main() {{ prologue(); atomicAdd(&count, 1u); }}"
    );
    Kernel::new(device, &source).unwrap()
}

#[test]
fn only_a_kernel_with_barriers_runs_whole_workgroups() {
    each_device(|device| {
        for (prologue, expected) in [("", 13), ("workgroupBarrier();", 16), ("storageBarrier();", 16)] {
            let mut count = [0_u32];
            counting_kernel(device, prologue).launch(13, &[Arg::in_out("count", &mut count)]).unwrap();
            assert_eq!(count, [expected], "{prologue}");
        }
    });
}

#[test]
fn an_empty_grid_runs_nothing() {
    each_device(|device| {
        let kernel = marking_kernel(device, FORMS[0], [2, 1, 1]);
        for grid in [Grid::Groups([0, 1, 1]), Grid::Groups([u32::MAX, u32::MAX, 0]), Grid::Threads([4, 0, 1])] {
            let mut marks = [7_u32; 4];
            kernel.launch(grid.clone(), &[Arg::in_out("marks", &mut marks)]).unwrap();
            assert_eq!(marks, [7; 4]);
            kernel.launch(grid.clone(), &[Arg::output("marks", &mut marks)]).unwrap();
            assert_eq!(marks, [0; 4]);
            kernel.launch(grid, &[Arg::in_out::<u32>("marks", &mut [])]).unwrap();
        }
    });
}

#[test]
fn grids_that_ids_cannot_number_are_refused() {
    each_device(|device| {
        let kernel = marking_kernel(device, FORMS[0], [2, 1, 1]);
        let launch = |groups| kernel.launch(Grid::Groups(groups), &[Arg::in_out("marks", &mut [0_u32])]);
        assert_refused(launch([(1 << 31) + 1, 1, 1]), Status::Unsupported, &["4294967298", "global_invocation_id"]);
        assert_refused(launch([u32::MAX; 3]), Status::Unsupported, &["workgroups", "limit"]);
    });
}

#[test]
fn an_indirect_grid_is_read_when_the_launch_runs() {
    each_device(|device| {
        let kernel = marking_kernel(device, FORMS[0], [2, 1, 1]);
        let memory = Buffer::zeroed(device, 32).unwrap();
        for (offset, [x, y, z]) in [(0, [3_u32, 2, 2]), (4, [1, 5, 1]), (7, [4, 1, 3])] {
            let grid = memory.slice(offset..offset + 12).unwrap();
            grid.write(&[x, y, z]).unwrap();
            check_marks(&kernel, Grid::Indirect(grid), [2 * x, y, z]);
        }
        let short = Grid::Indirect(memory.slice(24..).unwrap());
        assert_refused(kernel.launch(short, &[Arg::in_out("marks", &mut [0_u32])]), Status::OutOfRange, &["12", "8"]);
    });
}

#[test]
fn an_indirect_grid_past_the_limit_runs_whole_or_fails() {
    each_own_device(
        |_| {},
        |device| {
            let kernel = counting_kernel(device, "");
            for groups in [[70_000_u32, 1, 1], [1, 70_000, 1], [1, 1, 70_000], [u32::MAX, 0, 1], [3, 1, 1]] {
                let grid = Grid::Indirect(Buffer::from_slice(device, &groups).unwrap());
                let count = Buffer::zeroed(device, 4).unwrap();
                kernel.launch(grid, &[Arg::buffer("count", &count)]).unwrap();
                match count.to_vec::<u32>() {
                    Ok(count) => assert_eq!(count, [groups.iter().product::<u32>() * 8]),
                    failed => assert_refused(failed, Status::KernelFault, &["70000"]),
                }
            }
            let mut count = [5_u32];
            let grid = Grid::Indirect(Buffer::from_slice(device, &[u32::MAX; 3]).unwrap());
            assert_refused(
                kernel.launch(grid, &[Arg::output("count", &mut count)]),
                Status::KernelFault,
                &["indirect"],
            );
            assert_eq!(count, [5]);
        },
    );
}

#[test]
fn ids_are_the_same_wherever_pinned_memory_starts_in_a_cache_line() {
    const COUNT: usize = 70_001;
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<storage, read> y: array<u32>;
        @compute @workgroup_size(12)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
                @builtin(local_invocation_id) lane: vec3u, @builtin(local_invocation_index) index: u32,
                @builtin(num_workgroups) groups: vec3u) {
            if id.x == ~0u { return; } // This lets the count pass the end.
            x[id.x] += y[id.x] + id.x * 3u + group.x * 5u + lane.x * 7u + index * 11u + groups.x;
        }";
    let y = Random(3).words(COUNT);
    for binding_limit in [0, 64 << 10] {
        each_own_device(
            |options| options.limits.storage_binding_bytes = binding_limit,
            |device| {
                let (kernel, mut x) = (Kernel::new(device, source).unwrap(), Pinned::zeroed(COUNT + 64).unwrap());
                for (start, threads) in [(4, 70_001_u32), (28, 70_008), (16, 5), (12, 80_004), (1, 69_996)] {
                    x.fill(1_u32);
                    let mut expected = x.to_vec();
                    for (id, (word, y)) in (0..threads).zip(expected[start..].iter_mut().zip(&y)) {
                        *word = y.wrapping_add(1 + id * 3 + id / 12 * 5 + id % 12 * 18 + threads.div_ceil(12));
                    }
                    kernel.launch(threads, &[Arg::in_out("x", &mut x[start..][..COUNT]), Arg::input("y", &y)]).unwrap();
                    assert_same(&x, &expected, format_args!("{threads} threads from element {start}"));
                }
            },
        );
    }
}
