//! Gathers a chain's keys and values on the device, and sorts them.

use super::inputs;
use crate::Scalar;
use crate::error::Result;
use crate::kernels::chains::chunks::DeviceChain;
use crate::kernels::chains::input::Input;
use crate::kernels::chains::sink::Sink;
use crate::kernels::chains::tiles::{Payload, Tiles};
use crate::kernels::chains::{map, reduce};
use crate::kernels::number;
use crate::kernels::sort::{self, Carried, Column};

/// `carried` has the values, which move with the keys.
pub(super) fn sort(
    chain: &DeviceChain<'_>,
    carried: Option<&Input<'_>>,
    keys: Option<&mut Sink>,
    values: Option<&mut Sink>,
) -> Result<()> {
    let fits = |count: u32| {
        let mut types = [chain.typed.result].into_iter().chain(carried.map(Input::ty));
        types.try_for_each(|ty| sort::check_fits(chain.device, count.into(), ty))
    };
    fits(chain.count).or_else(|_| fits(reduce::count(chain)?))?;
    let (count, key_column, carried) = columns(chain, carried)?;
    if count == 0 {
        return Ok(());
    }
    let sorted = sort::sort(count, key_column, carried, keys.is_some())?;
    let mut outputs = keys.zip(sorted.keys).into_iter().chain(values.zip(sorted.values));
    outputs.try_for_each(|(sink, results)| sink.put(&results, count))
}

/// The number of a sort's keys, and the keys and the values on the device.
fn columns(chain: &DeviceChain<'_>, carried: Option<&Input<'_>>) -> Result<(u32, Column, Option<Carried>)> {
    let device = chain.device;
    let sink_for = |ty: Scalar| (ty, Sink::new_buffer(number::stored_as(ty)));
    let collect = |(ty, sink): (Scalar, Sink)| -> Result<Column> {
        Ok(Column { ty, buffer: sink.finish(device)?.expect("the sink makes a buffer") })
    };
    let whole = |input: &Input<'_>| inputs::whole(device, input).map(|buffer| Column { ty: input.ty(), buffer });
    let mut keys = sink_for(chain.typed.result);
    if chain.recipe.is_filtered() {
        // The kernel that filters computes only plain indices.
        let input = match carried {
            Some(input) if input.progression().is_some() => Some(Input::from_buffer(input.dtype, whole(input)?.buffer)),
            other => other.cloned(),
        };
        let mut values = input.as_ref().map(|input| sink_for(input.ty()));
        let payload = input.as_ref().zip(values.as_mut()).map(|(input, (_, sink))| Payload { input, sink });
        Tiles::new(chain, None).scan(None, false, &mut keys.1, payload)?;
        return Ok((keys.1.count, collect(keys)?, values.map(collect).transpose()?.map(Carried::Column)));
    }
    let keys = if chain.recipe.steps.is_empty() {
        whole(&chain.recipe.arrays[0].1)?
    } else {
        map::map(chain, &mut keys.1).and_then(|()| collect(keys))?
    };
    let carried = match carried {
        Some(input) if !input.takes_memory() && input.progression().is_none() => Some(Carried::Indices),
        other => other.map(whole).transpose()?.map(Carried::Column),
    };
    Ok((chain.count, keys, carried))
}
