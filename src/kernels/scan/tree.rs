//! Launches the levels of a scan.
//!
//! A workgroup takes a tile of elements. The totals of the tiles are the elements of the next level up, and each level
//! is a launch of its own, so no workgroup waits for another.

use super::pass::{Chunk, Earlier, Level, Pass, Stage, Tiling};
use crate::error::Result;
use crate::{Arg, Buffer, Device};

/// One workgroup gets through this many tiles about as soon as two launches would.
const FEW_TILES: u32 = 5;
/// A workgroup adds its tiles one after another, so more would cost a float sum its accuracy.
const MOST_TILES: u32 = 64;
/// This many workgroups keep a large GPU busy.
const MANY_GROUPS: u32 = 1024;
/// A lane combines up to this many totals itself, which saves a launch that would scan them.
const TOTALS_PER_LANE: u32 = 8;
/// This many neighbours make whole reads of memory, and leave the other lanes to go along the scan.
const USUAL_WIDTH: u32 = 32;

/// What the kernels run on: a chain's steps, or a fused program.
pub(crate) trait Elements {
    /// Launches [`Pass::text`] with WGSL of its own.
    ///
    /// For every level that has the type `emc_Partial`, and `emc_join(a, b)`, `emc_nothing()` and `emc_seed()`, which
    /// goes before the first element. For [`Level::Elements`] it also has `emc_load(run, tile)`, the type `emc_Result`
    /// and `emc_result(before, after)`, with `emc_store(results, tile)` for a scan or `emc_copy_payload(position, at)`
    /// for a compaction.
    fn launch(&self, pass: Pass, groups: u32, args: Vec<Arg<'_>>) -> Result<()>;

    /// Whether they may loop for so long that a lane must take only one run of them.
    fn may_loop(&self) -> bool;
}

/// The launches over some elements.
pub(crate) struct Tree<'a, E> {
    pub device: &'a Device,
    pub elements: &'a E,
    pub tiling: Tiling,
    /// Its `count` is not zero.
    pub chunk: Chunk,
}

/// The elements of a level, and how workgroups divide them.
#[derive(Clone, Copy)]
struct Rows<'a> {
    /// `None` for the lowest level.
    partials: Option<&'a Buffer>,
    chunk: Chunk,
}

impl Rows<'_> {
    fn spans(&self) -> u32 {
        self.chunk.count.div_ceil(self.chunk.span)
    }

    fn groups(&self) -> u32 {
        self.spans() * self.chunk.columns.div_ceil(1 << self.chunk.width_bits)
    }
}

impl<E: Elements> Tree<'_, E> {
    /// Gives each workgroup one tile.
    fn rows<'r>(&self, partials: Option<&'r Buffer>) -> Rows<'r> {
        let (Tiling { lanes, run, partial_bytes }, columns) = (self.tiling, self.chunk.columns);
        let chunk = partials.map_or(self.chunk, |partials| {
            let count = (partials.len() / u64::from(partial_bytes) / u64::from(columns)) as u32;
            Chunk { columns, ..Chunk::of(&(0..count)) }
        });
        let spare_lanes = lanes / chunk.count.div_ceil(run).min(lanes).next_power_of_two();
        let width = columns.min(lanes).next_power_of_two().min(spare_lanes.max(USUAL_WIDTH));
        Rows { partials, chunk: Chunk { width_bits: width.ilog2(), span: lanes / width * run, ..chunk } }
    }

    fn launch(&self, stage: Stage, rows: Rows<'_>, earlier: Earlier, args: Vec<Arg<'_>>) -> Result<()> {
        let level = if rows.partials.is_some() { Level::Totals } else { Level::Elements };
        let pass = Pass { stage, level, earlier, tiling: self.tiling, has_columns: rows.chunk.columns > 1 };
        let mut args = args;
        args.push(Arg::value("emc_chunk", &rows.chunk));
        args.extend(rows.partials.map(|partials| Arg::buffer("emc_partials", partials)));
        self.elements.launch(pass, rows.groups(), args)
    }

    fn room_for_totals(&self, rows: Rows<'_>) -> Result<Buffer> {
        self.tiling.partials(self.device, u64::from(rows.spans()) * u64::from(rows.chunk.columns))
    }

    fn fold_rows(&self, rows: Rows<'_>) -> Result<Buffer> {
        let totals = self.room_for_totals(rows)?;
        self.launch(Stage::Fold, rows, Earlier::Nothing, vec![Arg::buffer("emc_totals", &totals)]).map(|()| totals)
    }

    /// Writes the totals of the tiles, from the chunk's `first_tile` on.
    pub fn fold(&self, totals: &Buffer) -> Result<()> {
        self.launch(Stage::Fold, self.rows(None), Earlier::Nothing, vec![Arg::buffer("emc_totals", totals)])
    }

    /// Combines the seed and the totals of one row's tiles into a partial. `output` is for `emc_totals`.
    pub fn total(&self, totals: &Buffer, output: Arg<'_>) -> Result<()> {
        let rows = self.rows(Some(totals));
        if rows.spans() > 1 {
            return self.total(&self.fold_rows(rows)?, output);
        }
        self.launch(Stage::Fold, rows, Earlier::Seed, vec![output])
    }

    /// Writes a result for each element. It gives the totals of the tiles if it made them, or if they are wanted.
    pub fn scan(&self, results: &Buffer, wants_totals: bool) -> Result<Option<Buffer>> {
        self.scan_rows(self.rows(None), results, wants_totals)
    }

    fn scan_rows(&self, rows: Rows<'_>, results: &Buffer, wants_totals: bool) -> Result<Option<Buffer>> {
        let results = Arg::buffer("emc_results", results);
        if let Some(whole) = self.whole_periods(rows).filter(|_| !wants_totals) {
            let unread = Arg::buffer("emc_totals", &self.tiling.partials(self.device, 1)?);
            return self.launch(Stage::Scan, whole, Earlier::Seed, vec![results, unread]).map(|()| None);
        }
        let totals = self.fold_rows(rows)?;
        self.launch_after(Stage::Scan, rows, &totals, vec![results]).map(|()| Some(totals))
    }

    /// Gives each workgroup whole periods, if that is quick. Then none needs the totals of another.
    fn whole_periods<'r>(&self, rows: Rows<'r>) -> Option<Rows<'r>> {
        let Chunk { span: tile, period, .. } = rows.chunk;
        let whole = Rows { chunk: Chunk { span: period * (tile / period).max(1), ..rows.chunk }, ..rows };
        // A software driver caps the iterations of all the loops that a lane runs.
        let most_tiles = match self.device.info().software {
            true if self.elements.may_loop() => 1,
            false if whole.groups() >= MANY_GROUPS => MOST_TILES,
            _ => FEW_TILES,
        };
        (period.div_ceil(tile) <= most_tiles).then_some(whole)
    }

    /// How the workgroups learn what comes before their tiles, once there are totals.
    fn earlier(&self, rows: Rows<'_>) -> Earlier {
        let are_few = rows.spans() <= (self.tiling.lanes >> rows.chunk.width_bits) * TOTALS_PER_LANE;
        if are_few { Earlier::Totals } else { Earlier::ScannedTotals }
    }

    fn launch_after(&self, stage: Stage, rows: Rows<'_>, totals: &Buffer, args: Vec<Arg<'_>>) -> Result<()> {
        let (earlier, mut given, mut args) = (self.earlier(rows), totals.clone(), args);
        if let Earlier::ScannedTotals = earlier {
            given = self.room_for_totals(rows)?;
            self.scan_rows(self.rows(Some(totals)), &given, false)?;
        }
        args.push(Arg::buffer("emc_totals", &given));
        self.launch(stage, rows, earlier, args)
    }

    /// The first pass of a compaction, which gives the totals of the tiles. It writes nothing to `outputs`.
    pub fn count(&self, outputs: Vec<Arg<'_>>) -> Result<Buffer> {
        let (rows, mut args) = (self.rows(None), outputs);
        let totals = self.room_for_totals(rows)?;
        args.push(Arg::buffer("emc_totals", &totals));
        self.launch(Stage::Compact, rows, self.earlier(rows), args).map(|()| totals)
    }

    /// The second pass, which writes a result for each element that is kept.
    pub fn compact(&self, totals: &Buffer, outputs: Vec<Arg<'_>>) -> Result<()> {
        let rows = self.rows(None);
        self.launch_after(Stage::Compact, Rows { chunk: Chunk { writes: 1, ..rows.chunk }, ..rows }, totals, outputs)
    }
}
