//! Chooses a product's kernel and its sizes, from the shapes and the device alone, so each run adds in the same order.

use std::fmt;

use super::operand::Reader;
use super::source::Blocks;
use super::{cooperative, direct, registers};
use crate::kernels::dtype::DType;
use crate::{Device, Scalar};

/// The most products that an invocation adds to one sum. This bounds the rounding error, and the turns of a loop.
const LONGEST_SUM: usize = 1 << 15;

/// Each tile's extents, those of an invocation's sums, and its speed on a full device beside the first one's.
const REGISTER_TILES: [([usize; 2], [usize; 2], f32); 9] = [
    ([128, 256], [8, 16], 1.0),
    ([128, 128], [8, 8], 0.97),
    ([128, 64], [8, 8], 0.95),
    ([64, 128], [8, 8], 0.94),
    ([64, 64], [8, 4], 0.82),
    ([128, 32], [8, 4], 0.8),
    ([32, 128], [4, 8], 0.79),
    ([32, 64], [4, 4], 0.65),
    ([32, 32], [4, 4], 0.59),
];
/// Each tile's subgroups, the matrices of each of those, and its speed.
const COOPERATIVE_TILES: [([usize; 2], [usize; 2], f32); 4] =
    [([2, 4], [4, 4], 6.4), ([2, 2], [4, 4], 6.2), ([2, 2], [2, 2], 3.0), ([1, 4], [2, 2], 2.2)];

// Costs are in the time that a compute unit takes for one product in the first tile.
const LAUNCH_COST: f32 = 1_500_000.0;
/// To wait for the loads of one slice.
const LATENCY: f32 = 100_000.0;
/// To store one sum of a part and read it back.
const PART_COST: f32 = 40.0;
/// To start a tile and to store it, for each of its results.
const RESULT_COST: f32 = 24.0;

/// What the choice knows of a device.
pub(super) struct Hardware {
    units: usize,
    registers: usize,
    /// The most in a workgroup that is worth having. It is a power of two.
    threads: usize,
    workgroup_bytes: usize,
    /// The most memory to spend on parts that only make a product faster.
    spare_bytes: usize,
    /// The size of its cooperative matrices for `f16`, and of its largest subgroup.
    matrices: Option<[usize; 2]>,
}

impl Hardware {
    pub fn of(device: &Device) -> Self {
        let (info, capabilities) = (device.info(), &device.engine().context.capabilities);
        let shapes =
            info.matrix_shapes.iter().filter(|shape| (shape.input, shape.result) == (Scalar::F16, Scalar::F32));
        let size = shapes.map(|shape| shape.m).max().filter(|_| info.features.subgroups);
        Self {
            units: capabilities.compute_units as usize,
            registers: capabilities.registers as usize,
            threads: device.lanes(512) as usize,
            workgroup_bytes: info.limits.workgroup_bytes as usize,
            spare_bytes: device.engine().working_bytes as usize / 4,
            matrices: size.map(|size| [size as usize, capabilities.max_subgroup_size as usize]),
        }
    }

    fn most_parts(&self, sizes: &Sizes) -> usize {
        self.spare_bytes / (sizes.results() * sizes.sum.size())
    }
}

/// What the choice knows of a product.
pub(super) struct Sizes {
    pub batches: usize,
    pub outer: [usize; 2],
    pub inner: usize,
    pub sum: DType,
    pub readers: [Reader; 2],
}

impl Sizes {
    pub fn results(&self) -> usize {
        self.batches * self.outer[0] * self.outer[1]
    }

    /// How many blocks of these extents cover a result, down and across.
    pub fn blocks(&self, extents: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|side| self.outer[side].div_ceil(extents[side]))
    }

    fn block_count(&self, extents: [usize; 2]) -> usize {
        self.batches * self.blocks(extents).iter().product::<usize>()
    }
}

/// The invocations of the direct kernel that share a block.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub count: usize,
    /// They are neighbours. Otherwise neighbours have different blocks.
    pub are_adjacent: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Method {
    pub blocks: Blocks,
    pub lanes: Lanes,
    /// The inner axis is split into this many parts, of which only the last may be shorter than `part_length`.
    pub parts: usize,
    pub part_length: usize,
}

impl Method {
    pub fn choose(hardware: &Hardware, sizes: &Sizes) -> Self {
        let [m, n] = sizes.outer;
        let reuses_little = m.min(n) <= 8 || m.max(n) <= 16;
        let tiled = if reuses_little { None } else { Self::tiled(hardware, sizes) };
        tiled.unwrap_or_else(|| Self::direct(hardware, sizes))
    }

    /// Has about `parts` parts, each a multiple of `step` long.
    fn new(blocks: Blocks, lanes: Lanes, inner: usize, parts: usize, step: usize) -> Self {
        let part_length = inner.div_ceil(parts.max(1)).min(LONGEST_SUM * lanes.count).next_multiple_of(step);
        Self { blocks, lanes, parts: inner.div_ceil(part_length), part_length }
    }

    fn direct(hardware: &Hardware, sizes: &Sizes) -> Self {
        let (&Sizes { outer: [m, n], inner, sum, readers, .. }, threads) = (sizes, hardware.threads.min(256));
        // Up to eight rows or columns are one block, so that the other operand is read once.
        let is_whole = |own: usize, other: usize| own <= 8 && other > 8 && sum.size() == 4;
        let mut extents =
            [(m, n), (n, m)].map(|(own, other)| own.next_power_of_two().min(if is_whole(own, other) { 8 } else { 4 }));
        if readers[0].is_along_inner && m >= n {
            // With short rows, fewer to a block keep the loads and the stores of neighbours close together.
            extents[0] = extents[0].min(1 << (inner / extents[1].max(4)).max(1).ilog2());
        }
        let (blocks, step) = (sizes.block_count(extents), direct::step(readers));
        // This many invocations keep enough loads under way.
        let larger = readers[usize::from(n >= m)];
        let (steps, wanted) = (inner / step, hardware.units * if larger.width > 1 { 512 } else { 1024 });

        // Neighbouring invocations should read neighbouring elements of the larger operand.
        let are_adjacent = larger.is_along_inner || m.max(n) <= 4;
        let (fewest, most) = match are_adjacent {
            true => (if inner >= 32 { (steps / 2).min(32) } else { 1 }, threads),
            false => (1, threads / blocks.next_power_of_two().min(8)),
        };
        let room = hardware.workgroup_bytes.min(9 << 10) / (direct::padded(threads) * sum.size());
        let count = (wanted / blocks).min(steps / 4).max(fewest).min(most * room.min(1)).max(1);
        let lanes = Lanes { count: 1 << count.ilog2(), are_adjacent };
        let shared_sums = if lanes.count == 1 { 0 } else { 1 << room.min(extents[0] * extents[1]).ilog2() };
        let parts = (wanted / (blocks * lanes.count)).min(steps / (8 * lanes.count)).min(hardware.most_parts(sizes));
        // A few parts do not pay for the kernel that adds them.
        let parts = if parts < 4 { 1 } else { parts };
        let block = direct::Block { extents, threads, shared_sums };
        Self::new(Blocks::Direct(block), lanes, inner, parts, step * lanes.count)
    }

    /// The quickest by estimate, if any tile fits the device.
    fn tiled(hardware: &Hardware, sizes: &Sizes) -> Option<Self> {
        let (lanes, units) = (Lanes { count: 1, are_adjacent: true }, hardware.units);
        let options = Candidate::all(hardware, sizes).flat_map(|candidate| {
            let tiles = sizes.block_count(candidate.blocks.extents());
            // More parts than these would only add to a device that is full.
            let most = hardware.most_parts(sizes).min(8 * units / tiles);
            let counts = [1, 2, 3, 4, units / tiles, 2 * units / tiles, 4 * units / tiles, 8 * units / tiles];
            counts.into_iter().filter(move |&parts| parts == 1 || (2..=most).contains(&parts)).map(move |parts| {
                let method = Self::new(candidate.blocks, lanes, sizes.inner, parts, candidate.depth);
                (candidate.cost(&method, sizes, tiles, units), method)
            })
        });
        options.min_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, method)| method)
    }
}

/// A tile that fits the device.
#[derive(Clone, Copy)]
struct Candidate {
    blocks: Blocks,
    depth: usize,
    speed: f32,
}

impl Candidate {
    fn all(hardware: &Hardware, &Sizes { sum, readers, .. }: &Sizes) -> impl Iterator<Item = Self> {
        let fits = |threads, bytes| threads <= hardware.threads && bytes <= hardware.workgroup_bytes;
        let plain = REGISTER_TILES.into_iter().filter_map(move |(extents, sums, speed)| {
            let tile = registers::Tile { extents, sums };
            // Half of the registers are left for the operands, and more if those are wide. Any device takes 4 by 4.
            let has_registers = sums[0] * sums[1] * sum.size().pow(2) / 8 <= hardware.registers || sums == [4, 4];
            let (blocks, threads, depth) = (Blocks::Registers(tile), tile.threads(), registers::depth(sum));
            (has_registers && fits(threads, tile.workgroup_bytes(sum))).then_some(Self { blocks, depth, speed })
        });
        let is_half = readers.iter().all(|reader| reader.dtype == DType::F16);
        let with_matrices = COOPERATIVE_TILES.into_iter().filter_map(move |(subgroups, matrices, speed)| {
            let [size, subgroup_size] = hardware.matrices.filter(|_| is_half)?;
            let tile = cooperative::Tile { size, matrices, subgroups, subgroup_size };
            let (blocks, threads, depth) = (Blocks::Cooperative(tile), tile.threads(), cooperative::DEPTH);
            let all_load = tile.extents().iter().all(|extent| extent * depth >= threads * cooperative::WIDTH);
            let bytes = tile.workgroup_bytes(readers.map(|reader| reader.is_along_inner));
            (all_load && fits(threads, bytes)).then_some(Self { blocks, depth, speed })
        });
        plain.chain(with_matrices)
    }

    fn cost(self, method: &Method, sizes: &Sizes, tiles: usize, units: usize) -> f32 {
        let ([rows, columns], turns) = (self.blocks.extents(), (tiles * method.parts).div_ceil(units));
        let results = (turns * rows * columns) as f32;
        // A slice takes about the longer of its arithmetic and its wait, which more tiles on a unit hide.
        let slice = ((results * self.depth as f32 / self.speed).powi(2) + LATENCY * LATENCY).sqrt();
        let parts = LAUNCH_COST + PART_COST * (method.parts * sizes.results()) as f32 / units as f32;
        slice * (method.part_length / self.depth) as f32
            + results * RESULT_COST
            + if method.parts > 1 { parts } else { 0.0 }
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { batches, outer: [m, n], inner, readers: [a, b], .. } = self;
        write!(formatter, "{batches} of {m}x{inner} {} by {inner}x{n} {}, ", a.dtype, b.dtype)?;
        write!(formatter, "loads of {} and {}", a.width, b.width)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.blocks {
            Blocks::Direct(_) => "direct",
            Blocks::Registers(_) => "tiled",
            Blocks::Cooperative(_) => "cooperative",
        };
        let [rows, columns] = self.blocks.extents();
        write!(formatter, "{name} {rows}x{columns}, lanes {}, parts {}", self.lanes.count, self.parts)
    }
}
