//! Brings a chain's tensors, tables and scalars to its device.

use std::sync::Arc;

use crate::error::Result;
use crate::kernels::chains::chunks::{DeviceChain, Scalars};
use crate::kernels::chains::infer::{self, Typed};
use crate::kernels::chains::input::{Elements, Input};
use crate::kernels::chains::recipe::{self, Recipe};
use crate::kernels::chains::sink::Sink;
use crate::kernels::chains::{generate, map, packing};
use crate::kernels::number;
use crate::{Buffer, Device, Tensor};

/// A tensor's elements in C order, as they are when the chain runs. Those that do not lie so are copied first.
impl From<&Tensor> for Input<'_> {
    fn from(tensor: &Tensor) -> Self {
        let (elements, device, shape) = (Arc::new(tensor.clone()), tensor.device().clone(), tensor.shape().into());
        Self { dtype: tensor.dtype(), data: Elements::Tensor { elements, device, shape } }
    }
}

/// All of an array on the device, as kernels hold its elements, in whole vectors.
pub(super) fn whole(device: &Device, input: &Input<'_>) -> Result<Buffer> {
    let count = recipe::check_count(input.count())?;
    if input.takes_memory() && !packing::is_packed(input.dtype) {
        return input.on_device(device, &(0..count));
    }
    let (recipe, mut sink) = (Recipe::new(input.clone()), Sink::new_buffer(number::stored_as(input.ty())));
    map::map(&on_device(device, &recipe, &*infer::typed(&recipe)?, count)?, &mut sink)?;
    Ok(sink.finish(device)?.expect("the sink makes a buffer"))
}

/// The recipe has no tensors.
pub(super) fn on_device<'a>(
    device: &'a Device,
    recipe: &'a Recipe<'a>,
    typed: &'a Typed,
    count: u32,
) -> Result<DeviceChain<'a>> {
    let exact = |input: &Input<'_>| whole(device, input)?.slice(..input.count() * u64::from(input.ty().size()));
    let tables = recipe.tables.iter().map(|(_, table)| exact(table)).collect::<Result<_>>()?;
    let (bytes, resident) = generate::scalar_bytes(recipe);
    if resident.is_empty() {
        return Ok(DeviceChain { device, recipe, typed, count, tables, scalars: Scalars::Host(bytes) });
    }
    // Gathered in one buffer they take no more bindings, and no other kernel, than numbers from the host.
    let all = Buffer::from_slice(device, &bytes)?;
    for (offset, input) in resident {
        let value = exact(input)?;
        all.slice(offset..offset + value.len())?.copy_from(&value)?;
    }
    Ok(DeviceChain { device, recipe, typed, count, tables, scalars: Scalars::Resident(all) })
}
