//! A chain's scans, filters and ordered reductions, as trees of tiles.

use super::algebra::Algebra;
use super::chunks::{DeviceChain, Staged};
use super::generate;
use super::input::Input;
use super::partial::Partial;
use super::recipe::Combiner;
use super::sink::Sink;
use crate::error::Result;
use crate::kernels::number::Bits;
use crate::kernels::scan::{Chunk, Elements, Level, Pass, Stage, Tiling, Tree};
use crate::{Arg, Buffer, Grid, Kernel};

/// The values of a sort. A filter keeps those whose keys it keeps.
pub(crate) struct Payload<'a> {
    pub input: &'a Input<'a>,
    pub sink: &'a mut Sink,
}

pub(crate) struct Tiles<'a> {
    chain: &'a DeviceChain<'a>,
    algebra: Algebra<'a>,
    tiling: Tiling,
}

/// One chunk of a chain, as the elements of a tree.
#[derive(Clone, Copy)]
struct Steps<'a> {
    tiles: &'a Tiles<'a>,
    staged: &'a Staged,
    seed: Partial,
    /// A partial that takes the place of `seed`, as the total of earlier chunks does.
    carry: Option<&'a Buffer>,
    is_exclusive: bool,
    payload: Option<&'a Input<'a>>,
}

impl<'a> Tiles<'a> {
    /// With no combiner, a scan gives the elements that the filters keep.
    pub fn new(chain: &'a DeviceChain<'a>, combiner: Option<&'a Combiner<'a>>) -> Self {
        let algebra = Algebra::of(combiner, chain.typed);
        Self { chain, algebra, tiling: algebra.tiling(chain.device) }
    }

    fn tree<'s>(&self, elements: &'s Steps<'s>, chunk: Chunk) -> Tree<'s, Steps<'s>> {
        Tree { device: elements.tiles.chain.device, elements, tiling: self.tiling, chunk }
    }

    /// Writes the combination of `initial` and all the elements, of which there are some, to `emc_totals`.
    fn combine(&self, initial: Option<Bits>, output: Arg<'_>) -> Result<()> {
        let (chain, seed, tile) = (self.chain, self.algebra.seed(initial), self.tiling.tile());
        // One array for all the chunks makes the tree, and so the rounding, independent of them.
        let totals = self.tiling.partials(chain.device, chain.count.div_ceil(tile).into())?;
        let steps =
            Steps { tiles: self, staged: &Staged::new(), seed, carry: None, is_exclusive: false, payload: None };
        chain.in_chunks(tile, chain.longest_chunk(chain.arrays(), [].into_iter()), |elements| {
            let chunk = Chunk { first_tile: elements.start / tile, ..Chunk::of(&elements) };
            self.tree(&Steps { staged: &chain.stage(chain.arrays(), &elements)?, ..steps }, chunk).fold(&totals)
        })?;
        self.tree(&steps, Chunk::of(&(0..chain.count))).total(&totals, output)
    }

    /// The combination of `initial` and all the elements, which are numbers.
    pub fn reduce(&self, initial: Option<Bits>) -> Result<Partial> {
        self.read(|output| self.combine(initial, output))
    }

    /// The combination of all the elements, as a partial on the device.
    pub fn total(&self) -> Result<Buffer> {
        self.keep(|output| self.combine(None, output))
    }

    fn read(&self, make: impl FnOnce(Arg<'_>) -> Result<()>) -> Result<Partial> {
        let bytes = &mut [0_u8; 16][..self.tiling.partial_bytes as usize];
        make(Arg::output("emc_totals", bytes).element_size(0))?;
        Ok(Partial::decode(bytes))
    }

    fn keep(&self, make: impl FnOnce(Arg<'_>) -> Result<()>) -> Result<Buffer> {
        let partial = self.tiling.partials(self.chain.device, 1)?;
        make(Arg::buffer("emc_totals", &partial)).map(|()| partial)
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
        if is_filtered {
            device.forbid_recording("wait for the number of elements that a filter keeps")?;
        } else {
            sink.expect(device, chain.count, sink.target.as_ref().is_some_and(|target| !chain.reads(target)))?;
        }
        let arrays = || chain.arrays().chain(extra.filter(|(_, input)| input.takes_memory()));
        let results = (chain.typed.result.size().into(), sink.host.is_some() || sink.format != sink.format.unpacked());
        let outputs = [results].into_iter().chain(extra.map(|(_, input)| (input.ty().size().into(), false)));
        let (mut seed, mut carry) = (self.algebra.seed(initial), None);
        chain.in_chunks(self.tiling.tile(), chain.longest_chunk(arrays(), outputs), |elements| {
            let (chunk, staged) =
                (Chunk { carried: seed.count, ..Chunk::of(&elements) }, chain.stage(arrays(), &elements)?);
            let steps = Steps {
                tiles: self,
                staged: &staged,
                seed,
                carry: carry.as_ref(),
                is_exclusive,
                payload: extra.map(|extra| extra.1),
            };
            let tree = self.tree(&steps, chunk);
            if !is_filtered {
                let (results, is_last) = (sink.room(device, chunk.count)?, elements.end == chain.count);
                if let Some(totals) = tree.scan(&results, !is_last)?.filter(|_| !is_last) {
                    carry = Some(self.keep(|output| tree.total(&totals, output))?);
                }
                return sink.put(&results, chunk.count);
            }
            let room = |count: u32| -> Result<(Buffer, Option<Buffer>)> {
                let values = payload.as_ref().map(|payload| payload.sink.room(device, count)).transpose()?;
                Ok((sink.room(device, count)?, values))
            };
            let args = |(results, values): &(Buffer, Option<Buffer>)| {
                let values = values.as_ref().map(|values| Arg::buffer("emc_payloads", values));
                Vec::from_iter(values.into_iter().chain([Arg::buffer("emc_results", results)]))
            };
            let totals = tree.count(args(&room(1)?))?;
            seed = self.read(|output| tree.total(&totals, output))?;
            let kept = seed.count.wrapping_sub(chunk.carried);
            if kept == 0 {
                return Ok(());
            }
            let outputs = room(kept)?;
            tree.compact(&totals, args(&outputs))?;
            if let Some((payload, values)) = payload.as_mut().zip(outputs.1) {
                payload.sink.put(&values, kept)?;
            }
            sink.put(&outputs.0, kept)
        })
    }
}

impl Steps<'_> {
    fn elements(&self, stage: Stage) -> String {
        let (typed, position) = (self.tiles.chain.typed, self.tiles.chain.recipe.arrays.len());
        let result = format!(
            "fn emc_result(before: emc_Partial, after: emc_Partial) -> emc_Value {{ return emc_lower({}.value); }}\n",
            if self.is_exclusive { "before" } else { "after" }
        );
        let results = match stage {
            Stage::Fold => String::new(),
            Stage::Scan => result + include_str!("wgsl/store.wgsl"),
            Stage::Compact => result + &copy_payload(position, self.payload),
        };
        [&typed.steps, include_str!("wgsl/elements.wgsl"), &results].concat()
    }
}

impl Elements for Steps<'_> {
    fn launch(&self, pass: Pass, groups: u32, args: Vec<Arg<'_>>) -> Result<()> {
        let (Tiles { chain, algebra, .. }, reads_elements) = (self.tiles, pass.level == Level::Elements);
        // Chains share the kernels over totals, unless their operation is their own.
        let is_own = reads_elements || algebra.is_custom() || algebra.compound.is_some();
        let text = || {
            let declarations = if is_own { &chain.typed.declarations } else { generate::DIRECTIVES };
            let elements = if reads_elements { self.elements(pass.stage) } else { String::new() };
            [declarations, &algebra.partials(), &elements, &pass.text()].concat()
        };
        let payload = self.payload.map(|input| (input.dtype, input.takes_memory()));
        let results = (reads_elements && pass.stage != Stage::Fold).then_some((self.is_exclusive, payload));
        let key = ("chain tiles", is_own.then_some(chain.typed.id), algebra, pass, results);
        let (seed, mut args) = (algebra.compound.is_none().then(|| algebra.encode(self.seed)), args);
        let carry = self.carry.map(|carry| Arg::buffer("emc_seed_partial", carry));
        args.extend(carry.or(seed.as_ref().map(|seed| Arg::value("emc_seed_partial", seed))));
        if reads_elements {
            args.extend(chain.args(self.staged));
        } else if is_own {
            args.extend(chain.shared_args());
        }
        Kernel::generated(chain.device, key, text)?.launch(Grid::Groups([groups, 1, 1]), &args)
    }

    fn may_loop(&self) -> bool {
        !self.tiles.chain.recipe.helpers.is_empty()
    }
}

/// WGSL that copies an element of the array in some slot to where its key goes.
fn copy_payload(position: usize, input: Option<&Input<'_>>) -> String {
    let Some(input) = input else { return "fn emc_copy_payload(position: u32, at: u32) {}\n".into() };
    let mut array = String::new();
    let value = if input.takes_memory() {
        generate::declare_array(&mut array, position, input.dtype, "at / 4u") + "[at % 4u]"
    } else {
        "emc_chunk.first + at".into()
    };
    format!(
        "{array}@group(0) @binding(5) var<storage, read_write> emc_payloads: array<{}>;
fn emc_copy_payload(position: u32, at: u32) {{ emc_payloads[position] = {value}; }}
",
        input.ty()
    )
}
