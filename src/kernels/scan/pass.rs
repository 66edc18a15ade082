//! One launch of a scan's tree: its sizes, its parameters and its WGSL.

use std::ops::Range;

use crate::error::Result;
use crate::{Buffer, Device};

/// Declares `emc_chunk`.
pub(crate) const CHUNK: &str = include_str!("wgsl/chunk.wgsl");
/// Declares partials that count their elements, given `emc_Total`, `emc_combine` and what is known of its identity.
pub(crate) const COUNTED: &str = include_str!("wgsl/counted.wgsl");
/// Declares that nothing goes before the first element.
pub(crate) const NO_SEED: &str = "fn emc_seed() -> emc_Partial { return emc_nothing(); }\n";

/// More lanes would wait longer at barriers.
const MOST_LANES: u32 = 128;
/// A lane's run is at most this long, which keeps it in registers.
const RUN_BYTES: u32 = 64;

/// `emc_Chunk` in the WGSL.
#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::NoUninit)]
pub(crate) struct Chunk {
    pub first: u32,
    pub count: u32,
    pub columns: u32,
    pub width_bits: u32,
    pub span: u32,
    pub period: u32,
    pub first_tile: u32,
    pub carried: u32,
    pub writes: u32,
}

impl Chunk {
    /// Some elements of one row.
    pub fn of(elements: &Range<u32>) -> Self {
        let count = elements.end - elements.start;
        Self { first: elements.start, count, columns: 1, period: count, ..Self::default() }
    }
}

/// Declares the workgroup size, which is a power of two.
pub(crate) fn lane_constants(lanes: u32) -> String {
    format!("const EMC_LANES = {lanes}u;\nconst EMC_LANE_BITS = {}u;\n", lanes.ilog2())
}

/// A tile has a run of elements for each lane.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Tiling {
    pub lanes: u32,
    pub run: u32,
    pub partial_bytes: u32,
}

impl Tiling {
    pub(crate) const LONGEST_RUN: u32 = 16;

    pub fn new(device: &Device, element_bytes: u32, partial_bytes: u32) -> Self {
        let run = 1 << (RUN_BYTES / element_bytes).clamp(4, Self::LONGEST_RUN).ilog2();
        // Each lane has two partials and its run, with gaps, in workgroup memory.
        let affordable = device.info().limits.workgroup_bytes / (2 * partial_bytes + RUN_BYTES + RUN_BYTES / 32);
        Self { lanes: device.lanes(MOST_LANES.min(affordable)).max(2), run, partial_bytes }
    }

    pub fn tile(self) -> u32 {
        self.lanes * self.run
    }

    pub fn constants(self) -> String {
        format!("{}const EMC_RUN = {}u;\n", lane_constants(self.lanes), self.run)
    }

    pub fn partials(self, device: &Device, count: u64) -> Result<Buffer> {
        Buffer::unwritten(device, count * u64::from(self.partial_bytes))
    }
}

/// What a launch makes of its tiles.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    /// Their totals.
    Fold,
    /// A result for each element.
    Scan,
    /// A result for each element that is kept.
    Compact,
}

/// What a launch reads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Level {
    Elements,
    /// The totals of the level below.
    Totals,
}

/// What comes before a workgroup's elements. A kernel that chose at run time would take a tenth longer.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Earlier {
    Nothing = 0,
    Seed = 1,
    /// The seed and the totals of the earlier tiles.
    Totals = 2,
    /// One partial for each tile, which combines all that.
    ScannedTotals = 3,
}

/// All that the shared part of a kernel's text depends on.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Pass {
    pub stage: Stage,
    pub level: Level,
    pub earlier: Earlier,
    pub tiling: Tiling,
    /// Neighbours in memory belong to different scans.
    pub has_columns: bool,
}

impl Pass {
    /// Declares `emc_staged`, which a compaction has in any case.
    pub const STAGED: &str = include_str!("wgsl/staged.wgsl");
    /// Declares the plainest `emc_store`.
    pub const STORE: &str = include_str!("wgsl/store.wgsl");

    pub fn text(self) -> String {
        let earlier = include_str!("wgsl/earlier.wgsl");
        let stage: &[&str] = match self.stage {
            Stage::Fold => &[include_str!("wgsl/fold.wgsl")],
            Stage::Scan => &[earlier, include_str!("wgsl/scan.wgsl")],
            Stage::Compact => &[earlier, Self::STAGED, include_str!("wgsl/compact.wgsl")],
        };
        let level: &[&str] = match self.level {
            Level::Elements => &[],
            Level::Totals => &[include_str!("wgsl/totals.wgsl"), Self::STORE],
        };
        let sizes = format!(
            "{}const EMC_HAS_COLUMNS = {};\nconst EMC_EARLIER = {}u;\n",
            self.tiling.constants(),
            self.has_columns,
            self.earlier as u32
        );
        [&[&sizes, CHUNK, include_str!("wgsl/tile.wgsl")], stage, level].concat().concat()
    }
}
