//! A checked chain on its device, and the chunks in which its arrays reach the kernels.

use std::ops::Range;

use super::infer::Typed;
use super::recipe::{Elements, Input, Recipe};
use super::{generate, sink};
use crate::error::Result;
use crate::host::deadline::Deadline;
use crate::kernels::number::bytes_of;
use crate::{Arg, Buffer, Device, Grid, Kernel, Scalar, Source};

/// How much host data a chunk brings. Each chunk drains the transfer's pipeline once.
const STREAMED_BYTES: u64 = 256 << 20;

pub(crate) struct DeviceChain<'a> {
    pub device: &'a Device,
    pub recipe: &'a Recipe<'a>,
    pub typed: &'a Typed,
    pub count: u32,
    scalars: Vec<u8>,
}

/// A chunk of each of some arrays, on the device, by the array's position.
pub(crate) type Staged = Vec<(usize, Buffer)>;

pub(crate) use crate::kernels::scan::lanes;

pub(crate) fn kernel(device: &Device, text: &str, entry_point: &str) -> Result<Kernel> {
    Kernel::cached(device, Source { entry_point: Some(entry_point), ..Source::new(text) })
}

pub(crate) fn groups(count: u32) -> Grid {
    Grid::Groups([count, 1, 1])
}

impl Input<'_> {
    /// The bytes of some elements, if they are on the host.
    pub(crate) fn host_bytes(&self, elements: &Range<u32>) -> Option<*const [u8]> {
        let Elements::Host(bytes, _) = self.data else { return None };
        let [start, end] = [elements.start, elements.end].map(|at| bytes_of(at, self.ty) as usize);
        Some(std::ptr::slice_from_raw_parts(bytes.cast::<u8>().wrapping_add(start), end - start))
    }

    /// Some elements on the device, in whole vectors. What follows them in the last is undefined.
    pub(crate) fn on_device(&self, device: &Device, elements: &Range<u32>) -> Result<Buffer> {
        let count = elements.end - elements.start;
        let (start, len) = (bytes_of(elements.start, self.ty), bytes_of(count, self.ty));
        let own = match &self.data {
            Elements::Buffer(buffer) => Some(buffer.slice(start..start + len)?),
            _ => None,
        };
        if let Some(whole) = own.as_ref().and_then(|own| own.extended(len.next_multiple_of(bytes_of(4, self.ty)))) {
            return Ok(whole);
        }
        let copy = sink::vectors(device, count, self.ty)?;
        match (own, self.host_bytes(elements)) {
            (Some(own), _) => copy.slice(..len)?.copy_from(&own)?,
            // SAFETY: the bytes lie within the input, and no results are written during the call.
            (_, Some(bytes)) => copy.slice(..len)?.write(unsafe { &*bytes })?,
            _ => unreachable!("indices are computed, not bound"),
        }
        Ok(copy)
    }
}

impl<'a> DeviceChain<'a> {
    pub fn new(device: &'a Device, recipe: &'a Recipe<'a>, typed: &'a Typed, count: u32) -> Self {
        Self { device, recipe, typed, count, scalars: generate::scalar_bytes(recipe) }
    }

    pub fn arrays(&self) -> impl Iterator<Item = (usize, &'a Input<'a>)> + Clone {
        self.typed.used_arrays.iter().map(|&position| (position, &self.recipe.arrays[position].1))
    }

    pub fn scalars(&self) -> Option<Arg<'_>> {
        (!self.scalars.is_empty()).then(|| Arg::input("emc_scalars", &self.scalars).element_size(0))
    }

    pub fn stage(&self, arrays: impl Iterator<Item = (usize, &'a Input<'a>)>, elements: &Range<u32>) -> Result<Staged> {
        arrays.map(|(position, input)| Ok((position, input.on_device(self.device, elements)?))).collect()
    }

    /// The arguments that the steps read.
    pub fn args<'s>(&'s self, staged: &'s Staged) -> impl Iterator<Item = Arg<'s>> {
        staged
            .iter()
            .map(|(position, buffer)| Arg::buffer(generate::array_slot(*position), buffer))
            .chain(self.scalars())
    }

    /// The most elements at a time that bindings and memory allow. `outputs` says of each type of
    /// result whether it only passes through the device.
    pub fn longest_chunk(
        &self,
        inputs: impl Iterator<Item = (usize, &'a Input<'a>)>,
        outputs: impl Iterator<Item = (Scalar, bool)>,
    ) -> u32 {
        let (mut widest, mut streamed) = (1, 0);
        for (ty, is_streamed) in
            inputs.map(|(_, input)| (input.ty, matches!(input.data, Elements::Host(..)))).chain(outputs)
        {
            widest = widest.max(u64::from(ty.size()));
            streamed += u64::from(is_streamed) * u64::from(ty.size());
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
