//! A chain's scans, filters and ordered reductions, as trees of tiles.

use super::algebra::Algebra;
use super::chunks::{DeviceChain, Staged};
use super::generate;
use super::partial::Partial;
use super::recipe::{Combiner, Input};
use super::sink::Sink;
use crate::error::Result;
use crate::kernels::number::{self, Bits};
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
    is_exclusive: bool,
    payload: Option<&'a Input<'a>>,
}

impl<'a> Tiles<'a> {
    /// With no combiner, a scan gives the elements that the filters keep.
    pub fn new(chain: &'a DeviceChain<'a>, combiner: Option<&'a Combiner<'a>>) -> Self {
        let algebra = Algebra::new(combiner, chain.typed.result);
        let tiling = Tiling::new(chain.device, chain.typed.result.size(), algebra.partial_bytes() as u32);
        Self { chain, algebra, tiling }
    }

    fn tree<'s>(&self, elements: &'s Steps<'s>, chunk: Chunk) -> Tree<'s, Steps<'s>> {
        Tree { device: elements.tiles.chain.device, elements, tiling: self.tiling, chunk }
    }

    /// The combination of `initial` and all the elements.
    pub fn reduce(&self, initial: Option<Bits>) -> Result<Partial> {
        let (chain, seed, tile) = (self.chain, self.algebra.seed(initial), self.tiling.tile());
        if chain.count == 0 {
            return Ok(seed);
        }
        // One array for all the chunks makes the tree, and so the rounding, independent of them.
        let totals = self.tiling.partials(chain.device, chain.count.div_ceil(tile).into())?;
        let steps = Steps { tiles: self, staged: &Staged::new(), seed, is_exclusive: false, payload: None };
        chain.in_chunks(tile, chain.longest_chunk(chain.arrays(), [].into_iter()), |elements| {
            let chunk = Chunk { first_tile: elements.start / tile, ..Chunk::of(&elements) };
            self.tree(&Steps { staged: &chain.stage(chain.arrays(), &elements)?, ..steps }, chunk).fold(&totals)
        })?;
        self.read_total(&self.tree(&steps, Chunk::of(&(0..chain.count))), &totals)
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
        if !is_filtered {
            sink.expect(device, chain.count)?;
        }
        let arrays = || chain.arrays().chain(extra.filter(|(_, input)| input.takes_memory()));
        let outputs = [(sink.ty, sink.host.is_some())].into_iter().chain(extra.map(|(_, input)| (input.ty, false)));
        let mut carry = self.algebra.seed(initial);
        chain.in_chunks(self.tiling.tile(), chain.longest_chunk(arrays(), outputs), |elements| {
            let (chunk, staged) =
                (Chunk { carried: carry.count, ..Chunk::of(&elements) }, chain.stage(arrays(), &elements)?);
            let steps =
                Steps { tiles: self, staged: &staged, seed: carry, is_exclusive, payload: extra.map(|extra| extra.1) };
            let tree = self.tree(&steps, chunk);
            if !is_filtered {
                let (results, is_last) = (sink.room(device, chunk.count)?, elements.end == chain.count);
                if let Some(totals) = tree.scan(&results, !is_last)?.filter(|_| !is_last) {
                    carry = self.read_total(&tree, &totals)?;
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
            carry = self.read_total(&tree, &totals)?;
            let kept = carry.count.wrapping_sub(chunk.carried);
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

    fn read_total(&self, tree: &Tree<'_, Steps<'_>>, totals: &Buffer) -> Result<Partial> {
        let bytes = &mut [0_u8; 16][..self.algebra.partial_bytes()];
        tree.total(totals, Arg::output("emc_totals", bytes).element_size(0))?;
        Ok(Partial::decode(bytes))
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
        let is_own = reads_elements || algebra.is_custom();
        let text = || {
            let declarations = if is_own { &chain.typed.declarations } else { generate::DIRECTIVES };
            let elements = if reads_elements { self.elements(pass.stage) } else { String::new() };
            [declarations, &algebra.partials(), &elements, &pass.text()].concat()
        };
        let payload = self.payload.map(|input| (input.ty, input.takes_memory()));
        let results = (reads_elements && pass.stage != Stage::Fold).then_some((self.is_exclusive, payload));
        let key = ("chain tiles", is_own.then_some(chain.typed.id), algebra, pass, results);
        let (seed, mut args) = (algebra.encode(self.seed), args);
        args.push(Arg::value("emc_seed_partial", &seed));
        if reads_elements {
            args.extend(chain.args(self.staged));
        } else if is_own {
            args.extend(chain.scalars());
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
