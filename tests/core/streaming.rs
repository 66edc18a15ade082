//! Generated kernels give the CPU's answer whether they run whole or a chunk at a time.

use emcompute::{Arg, Buffer, Device, Grid, Kernel, Pinned, Result, Role, Status};

use crate::common::{Random, assert_refused, assert_same, each_device, each_own_device, executors, open, seeds};

const BINDING_LIMIT: usize = 64 << 10;

/// What an index is made from.
#[derive(Clone, Copy)]
struct At {
    id: u32,
    group: u32,
    lane: u32,
    size: u32,
    groups: u32,
    length: u32,
}

/// WGSL in which `@` is the array, and the same on the CPU.
type Index = (&'static str, fn(At) -> u32);

/// No two invocations share one of these, and each workgroup keeps to its own tile.
const TILED: [Index; 13] = [
    ("id.x", |at| at.id),
    ("id.x + id.y * groups.x + group.z", |at| at.id),
    ("i32(id.x)", |at| at.id),
    ("group.x * SIZE + lane", |at| at.id),
    ("ids.lane.x + SIZE * ids.group.x", |at| at.id),
    ("first(id)", |at| at.id),
    ("from_struct(ids)", |at| at.id),
    ("kept", |at| at.id),
    ("(id.x + 5u) - 5u", |at| at.id),
    ("id.x * 2u", |at| at.id * 2),
    ("(id.x << 1u) + 1u", |at| at.id * 2 + 1),
    ("group.x * (SIZE + 1u) + lane + 1u", |at| at.group * (at.size + 1) + at.lane + 1),
    ("bitcast<u32>(i32(id.x) * 2)", |at| at.id * 2),
];

/// No two invocations share one of these either, but the proof must not pass them for tiled.
const NEAR_MISSES: [Index; 15] = [
    ("id.x + 1u", |at| at.id + 1),
    ("id.x - 1u", |at| at.id.wrapping_sub(1)),
    ("id.x * 2u + 2u", |at| at.id * 2 + 2),
    ("id.x + SIZE", |at| at.id + at.size),
    ("id.x ^ 64u", |at| at.id ^ 64),
    ("group.x * SIZE - lane", |at| (at.group * at.size).wrapping_sub(at.lane)),
    ("lane * groups.x + group.x", |at| at.lane * at.groups + at.group),
    ("id.x + groups.x", |at| at.id + at.groups),
    ("arrayLength(&@) - 1u - id.x", |at| (at.length - 1).wrapping_sub(at.id)),
    ("sometimes", |at| at.id + at.lane % 2 * at.size),
    ("bumped", |at| at.id + 7),
    ("moved.x", |at| at.id + 9),
    ("either(id.x, lane)", |at| at.id + at.lane % 2 * at.size),
    ("same(id.x) + same(3u)", |at| at.id + 3),
    ("id.zyx.z + 1u", |at| at.id + 1),
];

/// Only for reading, as invocations share them.
const SHARED: [Index; 6] = [
    ("group.x", |at| at.group),
    ("lane", |at| at.lane),
    ("id.x / 2u", |at| at.id / 2),
    ("0", |_| 0),
    ("late", |at| if at.lane == 0 { at.id } else { 0 }),
    ("group.x + lane", |at| at.group + at.lane),
];

const PRELUDE: &str = "
    struct Ids { @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) lane: vec3u }
    struct Three { a: u32, b: u32, c: u32 }
    struct Wrapped { items: array<u32> }
    fn first(id: vec3u) -> u32 { return id.x; }
    fn same(value: u32) -> u32 { return value; }
    fn from_struct(ids: Ids) -> u32 { return ids.group.x * SIZE + ids.lane.x; }
    fn either(id: u32, lane: u32) -> u32 { if lane % 2u == 1u { return id + SIZE; } return id; }
    fn bump(value: ptr<function, u32>) { *value += 7u; }
    @compute @workgroup_size(SIZE)
    fn main(ids: Ids, @builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32,
            @builtin(num_workgroups) groups: vec3u) {
        if id.x == ~0u { return; } // This lets the count pass the end.
        let group = ids.group;
        var kept = id.x;
        var sometimes = id.x; if lane % 2u == 1u { sometimes = id.x + SIZE; }
        var bumped = id.x; bump(&bumped);
        var moved = id; moved.x += 9u;
        var late: u32; if lane == 0u { late = id.x; }
        var sum = id.x + groups.x;";

#[derive(Clone, Copy)]
struct Shape {
    ty: &'static str,
    array: &'static str,
    member: &'static str,
    stride: usize,
    offset: usize,
}

const SHAPES: [Shape; 7] = [
    Shape { ty: "array<u32>", array: "", member: "", stride: 4, offset: 0 },
    Shape { ty: "array<u32>", array: "", member: "", stride: 4, offset: 0 },
    Shape { ty: "Wrapped", array: ".items", member: "", stride: 4, offset: 0 },
    Shape { ty: "array<vec2u>", array: "", member: ".y", stride: 8, offset: 4 },
    Shape { ty: "array<Three>", array: "", member: ".b", stride: 12, offset: 4 },
    Shape { ty: "array<vec3u>", array: "", member: ".z", stride: 16, offset: 8 },
    Shape { ty: "array<array<u32, 2>>", array: "", member: "[1]", stride: 8, offset: 4 },
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Home {
    Host,
    Pinned,
    Buffer,
}

struct Array {
    name: String,
    shape: Shape,
    /// An output has one.
    indices: Vec<Index>,
    is_output: bool,
    is_tiled: bool,
    role: Role,
    block: usize,
    start: usize,
    len: usize,
}

impl Array {
    fn length(&self) -> u32 {
        (self.len.next_multiple_of(4) / self.shape.stride) as u32
    }

    fn word(&self, index: Index, at: At) -> Option<usize> {
        let index = index.1(At { length: self.length(), ..at });
        (index < self.length()).then(|| (index as usize * self.shape.stride + self.shape.offset) / 4)
    }
}

struct Case {
    size: u32,
    threads: u32,
    whole_groups: bool,
    rounds: u32,
    /// The inputs come first.
    arrays: Vec<Array>,
    declared_in_reverse: bool,
    blocks: Vec<(Home, Vec<u8>)>,
}

impl Case {
    fn generate(random: &mut Random) -> Self {
        let threads = 1 + random.below(40_000);
        let mut case = Self {
            size: random.pick(&[1, 3, 4, 6]),
            threads: threads as u32,
            whole_groups: random.one_in(2),
            rounds: random.pick(&[1, 1, 1, 2]),
            arrays: Vec::new(),
            declared_in_reverse: random.one_in(2),
            blocks: Vec::new(),
        };
        let outputs = 1 + random.below(2);
        for position in 0..outputs + 1 + random.below(2) {
            let array = case.generate_array(random, position, position < outputs);
            case.arrays.push(array);
        }
        case.arrays.reverse();
        case
    }

    fn generate_array(&mut self, random: &mut Random, position: usize, is_output: bool) -> Array {
        let alias = (!is_output && random.one_in(2)).then(|| &self.arrays[0]);
        let shape = alias.filter(|_| !random.one_in(4)).map_or(random.pick(&SHAPES), |output| output.shape);
        let is_tiled = !random.one_in(4);
        let tiled = if random.one_in(2) { TILED[0] } else { random.pick(&TILED) };
        let indices = match (is_tiled, is_output, random.below(3)) {
            (true, ..) => vec![tiled],
            (_, true, _) => vec![random.pick(&NEAR_MISSES)],
            (.., 0) => vec![random.pick(&SHARED)],
            (.., 1) => vec![tiled, random.pick(&NEAR_MISSES)],
            _ => vec![TILED[0], TILED[9]],
        };
        let most = if is_tiled || random.one_in(4) { 50_000 } else { BINDING_LIMIT / shape.stride };
        let (any, few) = (1 + random.below(most), 1 + random.below(300));
        let mut len = random.pick(&[most.min(self.threads as usize), any, any, few]) * shape.stride;
        if shape.stride == 4 && random.one_in(4) {
            len -= random.below(4);
        }
        let mut start = random.pick(&[0, 0, 0, 256, 4, 1]);
        let block = match alias {
            Some(output) => {
                start = output.start + random.pick(&[0, 0, 0, 4, 256]);
                output.block
            }
            None => {
                self.blocks.push((random.pick(&[Home::Host, Home::Pinned, Home::Buffer]), Vec::new()));
                self.blocks.len() - 1
            }
        };
        let (home, bytes) = &mut self.blocks[block];
        let end = start + len + random.pick(&[0, 5]);
        bytes.extend(random.bytes(end.saturating_sub(bytes.len())));
        let role = match (*home, is_output) {
            (Home::Buffer, _) => Role::Auto,
            (_, true) => random.pick(&[Role::Auto, Role::Auto, Role::Output, Role::Output, Role::Input, Role::Scratch]),
            _ => random.pick(&[Role::Auto, Role::Input]),
        };
        let is_tiled = is_tiled && alias.is_none();
        Array { name: format!("v{position}"), shape, indices, is_output, is_tiled, role, block, start, len }
    }

    fn source(&self) -> String {
        let (mut declarations, mut body) = (Vec::new(), String::new());
        for (slot, array) in self.arrays.iter().enumerate() {
            let (Array { name, shape, .. }, access) = (array, if array.is_output { "read_write" } else { "read" });
            declarations.push(format!("@group(0) @binding({slot}) var<storage, {access}> {name}: {};\n", shape.ty));
            let items = format!("{name}{}", shape.array);
            for (index, _) in &array.indices {
                let word = format!("{items}[{}]{}", index.replace('@', &items), shape.member);
                body += &format!("sum = sum * 31u + {word} + arrayLength(&{items});\n");
                if array.is_output {
                    body += &format!("{word} = sum;\n");
                }
            }
        }
        if self.declared_in_reverse {
            declarations.reverse();
        }
        if self.rounds > 1 {
            body = format!("for (var round = 0u; round < {}u; round++) {{\n{body}}}", self.rounds);
        }
        format!("const SIZE = {}u;\n{}{PRELUDE}\n{body}}}", self.size, declarations.concat())
    }

    fn expected(&self) -> Vec<Vec<u8>> {
        let mut blocks: Vec<Vec<u8>> = self.blocks.iter().map(|(_, bytes)| bytes.clone()).collect();
        let seen = self.arrays.iter().map(|array| {
            let mut words = vec![0_u32; array.len.div_ceil(4)];
            if matches!(array.role, Role::Auto | Role::Input) {
                bytemuck::cast_slice_mut(&mut words)[..array.len]
                    .copy_from_slice(&blocks[array.block][array.start..][..array.len]);
            }
            words
        });
        let mut seen: Vec<Vec<u32>> = seen.collect();
        let (size, groups) = (self.size, self.threads.div_ceil(self.size));
        for id in 0..if self.whole_groups { groups * size } else { self.threads } {
            let at = At { id, group: id / size, lane: id % size, size, groups, length: 0 };
            let mut sum = id + groups;
            for _ in 0..self.rounds {
                for (array, words) in self.arrays.iter().zip(&mut seen) {
                    for word in array.indices.iter().map(|&index| array.word(index, at)) {
                        let read = word.map_or(0, |word| words[word]);
                        sum = sum.wrapping_mul(31).wrapping_add(read).wrapping_add(array.length());
                        if let Some(word) = word.filter(|_| array.is_output) {
                            words[word] = sum;
                        }
                    }
                }
            }
        }
        for (array, words) in self.arrays.iter().zip(&seen) {
            if array.is_output && matches!(array.role, Role::Auto | Role::Output) {
                blocks[array.block][array.start..][..array.len]
                    .copy_from_slice(&bytemuck::cast_slice(words)[..array.len]);
            }
        }
        blocks
    }

    /// How the launch ended, and what the blocks then hold.
    fn run(&self, device: &Device) -> (Result<()>, Vec<Vec<u8>>) {
        let mut memories: Vec<Memory> =
            self.blocks.iter().map(|(home, bytes)| Memory::new(device, *home, bytes)).collect();
        let addresses: Vec<*mut u8> = memories.iter_mut().map(Memory::address).collect();
        let args = self.arrays.iter().map(|&Array { ref name, role, block, start, len, .. }| match &memories[block] {
            _ if role == Role::Scratch => Arg::scratch(&**name, len as u64),
            Memory::Buffer(buffer) => Arg::buffer(&**name, &buffer.slice(start as u64..(start + len) as u64).unwrap()),
            // SAFETY: the range lies in the block, which nothing else uses until the launch is over.
            _ => unsafe { Arg::from_raw(&**name, addresses[block].add(start), len, true) }.role(role),
        });
        let grid = if self.whole_groups {
            Grid::Groups([self.threads.div_ceil(self.size), 1, 1])
        } else {
            self.threads.into()
        };
        let outcome = Kernel::new(device, &self.source()).unwrap().launch(grid, &args.collect::<Vec<_>>());
        (outcome, memories.iter().map(Memory::contents).collect())
    }

    fn describe(&self) -> String {
        let arrays = self.arrays.iter().map(|Array { name, role, block, start, len, .. }| {
            format!("{name}: {role:?}, {len} bytes at {start} of {:?} block {block}\n", self.blocks[*block].0)
        });
        format!("{} threads\n{}{}", self.threads, arrays.collect::<String>(), self.source().replace(PRELUDE, "..."))
    }
}

enum Memory {
    Host(Vec<u8>),
    Pinned(Pinned<u8>),
    Buffer(Buffer),
}

impl Memory {
    fn new(device: &Device, home: Home, bytes: &[u8]) -> Self {
        match home {
            Home::Host => Self::Host(bytes.to_vec()),
            Home::Buffer => Self::Buffer(Buffer::from_slice(device, bytes).unwrap()),
            Home::Pinned => {
                let mut pinned = Pinned::zeroed(bytes.len()).unwrap();
                pinned.copy_from_slice(bytes);
                Self::Pinned(pinned)
            }
        }
    }

    fn address(&mut self) -> *mut u8 {
        match self {
            Self::Host(bytes) => bytes.as_mut_ptr(),
            Self::Pinned(bytes) => bytes.as_mut_ptr(),
            Self::Buffer(_) => std::ptr::null_mut(),
        }
    }

    fn contents(&self) -> Vec<u8> {
        match self {
            Self::Host(bytes) => bytes.clone(),
            Self::Pinned(bytes) => bytes.to_vec(),
            Self::Buffer(buffer) => buffer.to_vec().unwrap(),
        }
    }
}

#[test]
fn generated_kernels_match_the_cpu_streamed_or_not() {
    for mut options in executors() {
        let roomy = open(&options);
        options.limits.storage_binding_bytes = BINDING_LIMIT as u64;
        let cramped = open(&options);
        let mut streamed = 0;
        for seed in seeds(40) {
            let case = Case::generate(&mut Random(seed));
            let mut expected = case.expected();
            for (device, limit) in [(&roomy, usize::MAX), (&cramped, BINDING_LIMIT)] {
                let what = format!("seed {seed} on {device:?}, {options:?}, limit {limit}: {}", case.describe());
                let (outcome, found) = case.run(device);
                let oversized = || case.arrays.iter().filter(|array| array.len > limit);
                if outcome.is_err() {
                    assert!(oversized().any(|array| !array.is_tiled), "{outcome:?}: {what}");
                    assert_refused(outcome, Status::Unsupported, &["65536", "cannot be streamed"]);
                    expected = case.blocks.iter().map(|(_, bytes)| bytes.clone()).collect();
                } else {
                    streamed += oversized().take(1).count();
                }
                for (block, (found, expected)) in found.iter().zip(&expected).enumerate() {
                    assert_same(found, expected, format_args!("block {block}, {what}"));
                }
            }
        }
        assert!(streamed > 0, "no case was streamed");
    }
}

const TRIPLE: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(256)
    fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] = x[id.x] * 3u + id.x + arrayLength(&x); }";

fn check_triple(count: u32, run: impl FnOnce(&mut [u32])) {
    let mut x: Vec<u32> = (0..count).map(|at| !at).collect();
    run(&mut x);
    let wrong = (0..count).find(|&at| x[at as usize] != (!at).wrapping_mul(3).wrapping_add(at).wrapping_add(count));
    assert_eq!(wrong, None, "of {count} elements");
}

fn triple_in_host_memory(device: &Device, count: u32) {
    check_triple(count, |x| Kernel::new(device, TRIPLE).unwrap().launch(count, &[Arg::in_out("x", x)]).unwrap());
}

fn triple_in_a_buffer(device: &Device, count: u32) {
    check_triple(count, |x| {
        let buffer = Buffer::from_slice(device, x).unwrap();
        Kernel::new(device, TRIPLE).unwrap().launch(count, &[Arg::buffer("x", &buffer)]).unwrap();
        buffer.read(x).unwrap();
    });
}

#[test]
fn every_size_of_transfer_is_right() {
    each_device(|device| {
        for count in [1, 1023, 1025, 16_385, 262_143, 262_145, 1_048_577, 5_000_001] {
            triple_in_host_memory(device, count);
            triple_in_a_buffer(device, count);
        }
    });
}

#[test]
fn elementwise_kernels_pass_the_memory_budget() {
    each_own_device(|options| options.memory_budget = Some(128 << 10), |device| triple_in_host_memory(device, 300_001));
}

#[test]
#[ignore = "needs 6 GiB of memory, and minutes on a software device"]
fn six_gibibytes_of_host_memory() {
    each_device(|device| triple_in_host_memory(device, (3 << 29) + 77));
}

#[test]
#[ignore = "needs up to 6 GiB on the host and on the device"]
fn a_buffer_past_the_binding_limit() {
    each_device(|device| {
        let limits = device.info().limits;
        triple_in_a_buffer(device, (limits.buffer_bytes / 4).min((3 << 29) + 77) as u32);
    });
}
