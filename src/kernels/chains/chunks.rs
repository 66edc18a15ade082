//! A checked chain on its device, and the chunks in which its arrays reach the kernels.

use std::ops::Range;

use super::generate;
use super::infer::Typed;
use super::input::{Elements, Input};
use super::recipe::Recipe;
use crate::error::Result;
use crate::host::deadline::Deadline;
use crate::{Arg, Buffer, Device};

/// How much host data a chunk brings. Each chunk drains the transfer's pipeline once.
const STREAMED_BYTES: u64 = 256 << 20;

pub(crate) struct DeviceChain<'a> {
    pub device: &'a Device,
    pub recipe: &'a Recipe<'a>,
    pub typed: &'a Typed,
    pub count: u32,
    /// For each of the recipe's.
    pub tables: Vec<Buffer>,
    pub scalars: Scalars,
}

/// The contents of `emc_scalars`.
pub(crate) enum Scalars {
    Host(Vec<u8>),
    Resident(Buffer),
}

/// A chunk of each of some arrays, on the device, by the array's position.
pub(crate) type Staged = Vec<(usize, Buffer)>;

impl<'a> DeviceChain<'a> {
    pub fn arrays(&self) -> impl Iterator<Item = (usize, &'a Input<'a>)> + Clone {
        self.typed.used_arrays.iter().map(|&position| (position, &self.recipe.arrays[position].1))
    }

    /// The arguments that an operation may read too.
    pub fn shared_args(&self) -> impl Iterator<Item = Arg<'_>> {
        let scalars = match &self.scalars {
            Scalars::Host(bytes) => (!bytes.is_empty()).then(|| Arg::input("emc_scalars", bytes)),
            Scalars::Resident(buffer) => Some(Arg::buffer("emc_scalars", buffer)),
        };
        let tables = self.recipe.tables.iter().zip(&self.tables);
        tables.map(|((name, _), buffer)| Arg::buffer(&**name, buffer)).chain(scalars)
    }

    /// Whether a write to the buffer could change what it reads.
    pub fn reads(&self, buffer: &Buffer) -> bool {
        let is_same =
            |input: &Input<'_>| matches!(&input.data, Elements::Buffer(own) if own.shares_allocation_with(buffer));
        self.recipe.inputs().any(|(_, input)| is_same(input))
    }

    pub fn stage(&self, arrays: impl Iterator<Item = (usize, &'a Input<'a>)>, elements: &Range<u32>) -> Result<Staged> {
        arrays.map(|(position, input)| Ok((position, input.on_device(self.device, elements)?))).collect()
    }

    /// The arguments that the steps read.
    pub fn args<'s>(&'s self, staged: &'s Staged) -> impl Iterator<Item = Arg<'s>> {
        staged
            .iter()
            .map(|(position, buffer)| Arg::buffer(generate::array_slot(*position), buffer))
            .chain(self.shared_args())
    }

    /// The most elements at a time that bindings and memory allow. `outputs` has the size of each
    /// result, and whether it only passes through the device.
    pub fn longest_chunk(
        &self,
        inputs: impl Iterator<Item = (usize, &'a Input<'a>)>,
        outputs: impl Iterator<Item = (u64, bool)>,
    ) -> u32 {
        let (mut widest, mut streamed) = (1, 0);
        for (size, is_streamed) in inputs
            .map(|(_, input)| (input.dtype.size() as u64, matches!(input.data, Elements::Host(..))))
            .chain(outputs)
        {
            widest = widest.max(size);
            streamed += u64::from(is_streamed) * size;
        }
        let affordable =
            STREAMED_BYTES.min(self.device.engine().working_bytes).checked_div(streamed).unwrap_or(u64::MAX);
        (self.device.info().limits.storage_binding_bytes / widest).min(affordable).min(1 << 31) as u32
    }

    /// Calls `work` on the elements in whole tiles, at most `longest` at a time if a tile fits that.
    pub fn in_chunks(&self, tile: u32, longest: u32, mut work: impl FnMut(Range<u32>) -> Result<()>) -> Result<()> {
        let chunk = (longest / tile).max(1) * tile;
        let mut deadline = Deadline::new(None);
        (0..self.count).step_by(chunk as usize).try_for_each(|first| {
            deadline.check()?;
            work(first..first.saturating_add(chunk).min(self.count))
        })
    }
}
