//! Reductions, scans and filters, as trees of tiles.
//!
//! Each level of a tree is a launch of its own, so no workgroup waits for another.

use super::algebra::Algebra;
use super::generate;
use super::number::{self, Bits};
use super::partial::Partial;
use super::pieces::{self, Job, Run, Staged};
use super::recipe::{Combiner, Input};
use super::sink::Sink;
use crate::error::Result;
use crate::{Arg, Buffer, Kernel};

/// More wait longer at barriers, and their staged results pass the smallest limit on workgroup memory.
const MOST_LANES: u32 = 128;

/// A sort's values, which a filter keeps beside its keys.
pub(super) struct Companion<'a> {
    pub input: &'a Input<'a>,
    pub sink: &'a mut Sink,
}

pub(super) struct Tiles<'a> {
    run: &'a Run<'a>,
    algebra: Algebra<'a>,
    tile: u32,
    /// The WGSL that the kernels over elements and those over partials share.
    shared: String,
}

impl<'a> Tiles<'a> {
    /// With no combiner, a scan gives the elements that the filters keep.
    pub fn new(run: &'a Run<'a>, combiner: Option<&'a Combiner<'a>>) -> Self {
        let algebra = Algebra::new(combiner, run.typed.result);
        let lanes = pieces::lanes(run.device, MOST_LANES).max(2);
        let (tile, shared) = algebra.tile(run, lanes);
        Self { run, algebra, tile, shared: shared + include_str!("kernels/tile.wgsl") }
    }

    /// The combination of `initial` and all the elements.
    pub fn reduce(&self, initial: Option<Bits>) -> Result<Partial> {
        let (run, seed) = (self.run, self.algebra.seed(initial));
        if run.count == 0 {
            return Ok(seed);
        }
        // One array for all the pieces makes the tree, and so the rounding, independent of them.
        let totals = self.partials(run.count.div_ceil(self.tile))?;
        run.in_pieces(self.tile, run.longest_piece(run.arrays(), [].into_iter()), |elements| {
            let job = Job { first_tile: elements.start / self.tile, ..Job::of(&elements) };
            self.fold(job, &run.stage(run.arrays(), &elements)?, &totals)
        })?;
        self.read_total(&self.build_levels(totals)?, seed)
    }

    pub fn scan(
        &self,
        initial: Option<Bits>,
        is_exclusive: bool,
        sink: &mut Sink,
        mut companion: Option<Companion<'_>>,
    ) -> Result<()> {
        let (run, device, is_filtered) = (self.run, self.run.device, self.run.recipe.is_filtered());
        // It takes the slot after the chain's own arrays.
        let extra = companion.as_ref().map(|companion| (run.recipe.arrays.len(), companion.input));
        let kernel = if is_filtered {
            let own = accompany(extra) + include_str!("kernels/compact.wgsl");
            self.element_kernel("emc_compact", is_exclusive, &own)?
        } else {
            sink.expect(device, run.count)?;
            self.element_kernel("emc_scan", is_exclusive, include_str!("kernels/scan.wgsl"))?
        };
        let arrays = || run.arrays().chain(extra.filter(|(_, input)| input.takes_memory()));
        let outputs = [(sink.ty, sink.host.is_some())].into_iter().chain(extra.map(|(_, input)| (input.ty, false)));
        let mut carry = self.algebra.seed(initial);
        run.in_pieces(self.tile, run.longest_piece(arrays(), outputs), |elements| {
            let job = Job { carried: carry.count, ..Job::of(&elements) };
            let (staged, totals) = (run.stage(arrays(), &elements)?, self.partials(job.count.div_ceil(self.tile))?);
            let pass = |job: Job, room: u32| -> Result<(Buffer, Option<Buffer>)> {
                let results = sink.room(device, room)?;
                let values = companion.as_ref().map(|companion| companion.sink.room(device, room)).transpose()?;
                let mut args = vec![Arg::buffer("emc_results", &results)];
                args.extend(values.as_ref().map(|values| Arg::buffer("emc_companions", values)));
                self.launch(&kernel, job, &staged, &totals, args).map(|()| (results, values))
            };
            if is_filtered { pass(job, 1).map(drop) } else { self.fold(job, &staged, &totals) }?;
            let levels = self.build_levels(totals.clone())?;
            let (earlier, mut kept) = (carry, job.count);
            if is_filtered || elements.end < run.count {
                carry = self.read_total(&levels, earlier)?;
                kept = carry.count.wrapping_sub(earlier.count);
            }
            if kept == 0 {
                return Ok(());
            }
            self.spread(&levels, earlier)?;
            let (results, values) = pass(Job { writes: 1, ..job }, kept)?;
            if let Some((companion, values)) = companion.as_mut().zip(values) {
                companion.sink.put(&values, kept)?;
            }
            sink.put(&results, kept)
        })
    }

    fn element_kernel(&self, entry_point: &str, is_exclusive: bool, own: &str) -> Result<Kernel> {
        let (typed, mode) = (self.run.typed, format!("const EMC_IS_EXCLUSIVE = {is_exclusive};\n"));
        let parts =
            [&typed.declarations, &typed.steps, &self.shared, &mode, include_str!("kernels/elements.wgsl"), own];
        pieces::kernel(self.run.device, &parts.concat(), entry_point)
    }

    /// Launches a kernel over the elements of a piece.
    fn launch(&self, kernel: &Kernel, job: Job, staged: &Staged, totals: &Buffer, args: Vec<Arg<'_>>) -> Result<()> {
        let mut args = args;
        args.extend(self.run.args(staged).chain([Arg::value("emc_job", &job), Arg::buffer("emc_totals", totals)]));
        kernel.launch(pieces::groups(job.count.div_ceil(self.tile)), &args)
    }

    /// Makes the totals of a piece's tiles.
    fn fold(&self, job: Job, staged: &Staged, totals: &Buffer) -> Result<()> {
        let (kernel, nothing) =
            (self.element_kernel("emc_fold", false, "")?, self.algebra.encode(self.algebra.seed(None)));
        self.launch(&kernel, job, staged, totals, vec![Arg::value("emc_seed", &nothing)])
    }

    /// Launches a kernel over a level. Chains share these, unless their operation is their own.
    fn launch_over(&self, level: &Buffer, entry_point: &str, args: Vec<Arg<'_>>) -> Result<()> {
        let declarations = if self.algebra.is_custom() { &self.run.typed.declarations } else { generate::DIRECTIVES };
        let text = [declarations, &self.shared, include_str!("kernels/partials.wgsl")].concat();
        let job = Job { count: (level.len() / self.partial_bytes()) as u32, ..Job::default() };
        let mut args = args;
        args.extend([Arg::value("emc_job", &job), Arg::buffer("emc_partials", level)]);
        args.extend(self.run.scalars().filter(|_| self.algebra.is_custom()));
        pieces::kernel(self.run.device, &text, entry_point)?
            .launch(pieces::groups(job.count.div_ceil(self.tile)), &args)
    }

    /// Adds the totals of each level's tiles as a new level, until the last is a single tile.
    fn build_levels(&self, totals: Buffer) -> Result<Vec<Buffer>> {
        let nothing = self.algebra.encode(self.algebra.seed(None));
        let tile_bytes = u64::from(self.tile) * self.partial_bytes();
        let mut levels = vec![totals];
        while let Some(level) = levels.last().filter(|level| level.len() > tile_bytes) {
            let next = self.partials(level.len().div_ceil(tile_bytes) as u32)?;
            self.launch_over(
                level,
                "emc_fold",
                vec![Arg::value("emc_seed", &nothing), Arg::buffer("emc_totals", &next)],
            )?;
            levels.push(next);
        }
        Ok(levels)
    }

    fn read_total(&self, levels: &[Buffer], seed: Partial) -> Result<Partial> {
        let (seed, mut bytes) = (self.algebra.encode(seed), [0_u8; 16]);
        let size = self.partial_bytes() as usize;
        let args = vec![Arg::value("emc_seed", &seed), Arg::output("emc_totals", &mut bytes[..size]).element_size(0)];
        self.launch_over(levels.last().expect("there is a level"), "emc_fold", args)?;
        Ok(Partial::decode(&bytes[..size]))
    }

    /// Replaces every total with the combination of all that comes before it.
    fn spread(&self, levels: &[Buffer], seed: Partial) -> Result<()> {
        let seed = self.algebra.encode(seed);
        let mut earlier = Arg::value("emc_earlier", &seed);
        for level in levels.iter().rev() {
            self.launch_over(level, "emc_spread", vec![earlier])?;
            earlier = Arg::buffer("emc_earlier", level);
        }
        Ok(())
    }

    fn partial_bytes(&self) -> u64 {
        self.algebra.partial_bytes() as u64
    }

    fn partials(&self, count: u32) -> Result<Buffer> {
        Buffer::unwritten(self.run.device, u64::from(count) * self.partial_bytes())
    }
}

/// WGSL that copies an element of the array in some slot to where its key goes.
fn accompany(array: Option<(usize, &Input<'_>)>) -> String {
    let Some((position, input)) = array else { return "fn emc_accompany(position: u32, at: u32) {}\n".into() };
    let (array, value) = if input.takes_memory() {
        (generate::declare_array(position, input.ty), format!("emc_array{position}[at / 4u][at % 4u]"))
    } else {
        (String::new(), "emc_job.first + at".into())
    };
    format!(
        "{array}@group(0) @binding(5) var<storage, read_write> emc_companions: array<{}>;
fn emc_accompany(position: u32, at: u32) {{ emc_companions[position] = {value}; }}
",
        number::name(input.ty)
    )
}
