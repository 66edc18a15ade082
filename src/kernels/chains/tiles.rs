//! Reductions, scans and filters, as trees of tiles.
//!
//! Each level of a tree is a launch of its own, so no workgroup waits for another.

use super::algebra::Algebra;
use super::chunks::{self, Chunk, DeviceChain, Staged};
use super::generate;
use super::partial::Partial;
use super::recipe::{Combiner, Input};
use super::sink::Sink;
use crate::error::Result;
use crate::kernels::number::{self, Bits};
use crate::{Arg, Buffer, Kernel};

/// More lanes would wait longer at barriers, and need more workgroup memory than some devices have.
const MOST_LANES: u32 = 128;

/// The values of a sort. A filter keeps those whose keys it keeps.
pub(crate) struct Payload<'a> {
    pub input: &'a Input<'a>,
    pub sink: &'a mut Sink,
}

pub(crate) struct Tiles<'a> {
    chain: &'a DeviceChain<'a>,
    algebra: Algebra<'a>,
    tile: u32,
    /// The WGSL that the kernels over elements and those over partials share.
    shared: String,
}

impl<'a> Tiles<'a> {
    /// With no combiner, a scan gives the elements that the filters keep.
    pub fn new(chain: &'a DeviceChain<'a>, combiner: Option<&'a Combiner<'a>>) -> Self {
        let algebra = Algebra::new(combiner, chain.typed.result);
        let lanes = chunks::lanes(chain.device, MOST_LANES).max(2);
        let (tile, shared) = algebra.tile(chain, lanes);
        Self { chain, algebra, tile, shared: shared + include_str!("wgsl/tile.wgsl") }
    }

    /// The combination of `initial` and all the elements.
    pub fn reduce(&self, initial: Option<Bits>) -> Result<Partial> {
        let (chain, seed) = (self.chain, self.algebra.seed(initial));
        if chain.count == 0 {
            return Ok(seed);
        }
        // One array for all the chunks makes the tree, and so the rounding, independent of them.
        let totals = self.partials(chain.count.div_ceil(self.tile))?;
        chain.in_chunks(self.tile, chain.longest_chunk(chain.arrays(), [].into_iter()), |elements| {
            let chunk = Chunk { first_tile: elements.start / self.tile, ..Chunk::of(&elements) };
            self.fold(chunk, &chain.stage(chain.arrays(), &elements)?, &totals)
        })?;
        self.read_total(&self.build_levels(totals)?, seed)
    }

    pub fn scan(
        &self,
        initial: Option<Bits>,
        is_exclusive: bool,
        sink: &mut Sink,
        mut payload: Option<Payload<'_>>,
    ) -> Result<()> {
        let (chain, device, is_filtered) = (self.chain, self.chain.device, self.chain.recipe.is_filtered());
        // It takes the slot after the chain's own arrays.
        let extra = payload.as_ref().map(|payload| (chain.recipe.arrays.len(), payload.input));
        let kernel = if is_filtered {
            let own = copy_payload(extra) + include_str!("wgsl/compact.wgsl");
            self.element_kernel("emc_compact", is_exclusive, &own)?
        } else {
            sink.expect(device, chain.count)?;
            self.element_kernel("emc_scan", is_exclusive, include_str!("wgsl/scan.wgsl"))?
        };
        let arrays = || chain.arrays().chain(extra.filter(|(_, input)| input.takes_memory()));
        let outputs = [(sink.ty, sink.host.is_some())].into_iter().chain(extra.map(|(_, input)| (input.ty, false)));
        let mut carry = self.algebra.seed(initial);
        chain.in_chunks(self.tile, chain.longest_chunk(arrays(), outputs), |elements| {
            let chunk = Chunk { carried: carry.count, ..Chunk::of(&elements) };
            let (staged, totals) = (chain.stage(arrays(), &elements)?, self.partials(chunk.count.div_ceil(self.tile))?);
            let pass = |chunk: Chunk, room: u32| -> Result<(Buffer, Option<Buffer>)> {
                let results = sink.room(device, room)?;
                let values = payload.as_ref().map(|payload| payload.sink.room(device, room)).transpose()?;
                let mut args = vec![Arg::buffer("emc_results", &results)];
                args.extend(values.as_ref().map(|values| Arg::buffer("emc_payloads", values)));
                self.launch(&kernel, chunk, &staged, &totals, args).map(|()| (results, values))
            };
            if is_filtered { pass(chunk, 1).map(drop) } else { self.fold(chunk, &staged, &totals) }?;
            let levels = self.build_levels(totals.clone())?;
            let (earlier, mut kept) = (carry, chunk.count);
            if is_filtered || elements.end < chain.count {
                carry = self.read_total(&levels, earlier)?;
                kept = carry.count.wrapping_sub(earlier.count);
            }
            if kept == 0 {
                return Ok(());
            }
            self.spread(&levels, earlier)?;
            let (results, values) = pass(Chunk { writes: 1, ..chunk }, kept)?;
            if let Some((payload, values)) = payload.as_mut().zip(values) {
                payload.sink.put(&values, kept)?;
            }
            sink.put(&results, kept)
        })
    }

    fn element_kernel(&self, entry_point: &str, is_exclusive: bool, own: &str) -> Result<Kernel> {
        let (typed, mode) = (self.chain.typed, format!("const EMC_IS_EXCLUSIVE = {is_exclusive};\n"));
        let parts = [&typed.declarations, &typed.steps, &self.shared, &mode, include_str!("wgsl/elements.wgsl"), own];
        chunks::kernel(self.chain.device, &parts.concat(), entry_point)
    }

    /// Launches a kernel over the elements of a chunk.
    fn launch(
        &self,
        kernel: &Kernel,
        chunk: Chunk,
        staged: &Staged,
        totals: &Buffer,
        args: Vec<Arg<'_>>,
    ) -> Result<()> {
        let mut args = args;
        args.extend(
            self.chain.args(staged).chain([Arg::value("emc_chunk", &chunk), Arg::buffer("emc_totals", totals)]),
        );
        kernel.launch(chunks::groups(chunk.count.div_ceil(self.tile)), &args)
    }

    /// Makes the totals of a chunk's tiles.
    fn fold(&self, chunk: Chunk, staged: &Staged, totals: &Buffer) -> Result<()> {
        let (kernel, nothing) =
            (self.element_kernel("emc_fold", false, "")?, self.algebra.encode(self.algebra.seed(None)));
        self.launch(&kernel, chunk, staged, totals, vec![Arg::value("emc_seed", &nothing)])
    }

    /// Launches a kernel over a level. Chains share these, unless their operation is their own.
    fn launch_over(&self, level: &Buffer, entry_point: &str, args: Vec<Arg<'_>>) -> Result<()> {
        let declarations = if self.algebra.is_custom() { &self.chain.typed.declarations } else { generate::DIRECTIVES };
        let text = [declarations, &self.shared, include_str!("wgsl/partials.wgsl")].concat();
        let chunk = Chunk { count: (level.len() / self.partial_bytes()) as u32, ..Chunk::default() };
        let mut args = args;
        args.extend([Arg::value("emc_chunk", &chunk), Arg::buffer("emc_partials", level)]);
        args.extend(self.chain.scalars().filter(|_| self.algebra.is_custom()));
        chunks::kernel(self.chain.device, &text, entry_point)?
            .launch(chunks::groups(chunk.count.div_ceil(self.tile)), &args)
    }

    /// Adds the totals of each level's tiles as a new level, until the last is a single tile.
    fn build_levels(&self, totals: Buffer) -> Result<Vec<Buffer>> {
        let nothing = self.algebra.encode(self.algebra.seed(None));
        let tile_bytes = u64::from(self.tile) * self.partial_bytes();
        let mut levels = vec![totals];
        while let Some(level) = levels.last().filter(|level| level.len() > tile_bytes) {
            let next = self.partials(level.len().div_ceil(tile_bytes) as u32)?;
            let args = vec![Arg::value("emc_seed", &nothing), Arg::buffer("emc_totals", &next)];
            self.launch_over(level, "emc_fold", args)?;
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
        Buffer::unwritten(self.chain.device, u64::from(count) * self.partial_bytes())
    }
}

/// WGSL that copies an element of the array in some slot to where its key goes.
fn copy_payload(array: Option<(usize, &Input<'_>)>) -> String {
    let Some((position, input)) = array else { return "fn emc_copy_payload(position: u32, at: u32) {}\n".into() };
    let (array, value) = if input.takes_memory() {
        (generate::declare_array(position, input.ty), format!("emc_array{position}[at / 4u][at % 4u]"))
    } else {
        (String::new(), "emc_chunk.first + at".into())
    };
    format!(
        "{array}@group(0) @binding(5) var<storage, read_write> emc_payloads: array<{}>;
fn emc_copy_payload(position: u32, at: u32) {{ emc_payloads[position] = {value}; }}
",
        number::name(input.ty)
    )
}
