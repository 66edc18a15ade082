//! Gathers a chain's keys and values on the device, and sorts them.

use super::inputs;
use crate::error::{Result, ensure};
use crate::kernels::chains::chunks::DeviceChain;
use crate::kernels::chains::input::Input;
use crate::kernels::chains::sink::Sink;
use crate::kernels::chains::tiles::{Payload, Tiles};
use crate::kernels::chains::{map, reduce};
use crate::kernels::number;
use crate::kernels::sort::{self, Keys, Rows, Values};
use crate::{Buffer, Device, Scalar};

/// `carried` has the values, which move with the keys.
pub(super) fn sort(
    chain: &DeviceChain<'_>,
    carried: Option<&Input<'_>>,
    keys: Option<&mut Sink>,
    values: Option<&mut Sink>,
) -> Result<()> {
    let fits = |count: u32| {
        let mut types = [chain.typed.result].into_iter().chain(carried.map(Input::ty));
        types.try_for_each(|ty| check_fits(chain.device, count.into(), ty))
    };
    fits(chain.count).or_else(|_| fits(reduce::count(chain)?))?;
    let (count, key_column, value_column) = columns(chain, carried)?;
    if count == 0 {
        return Ok(());
    }
    let dtype = number::stored_as(chain.typed.result);
    let value_type = number::stored_as(carried.map_or(Scalar::U32, Input::ty));
    let unsorted = match value_column {
        Some(column) => Some(Values::Stored(sort::unpack(column, count, value_type)?, sort::words(value_type))),
        None => carried.map(|_| Values::Indices),
    };
    let rows = Rows { device: chain.device, dtype, count: 1, length: count, is_descending: false };
    let sorted = rows.sort(Keys::Stored(sort::unpack(key_column, count, dtype)?), unsorted, keys.is_some())?;
    let sorted_values = sorted.values.map(|words| sort::pack(words, count, value_type)).transpose()?;
    let mut outputs = keys.zip(sorted.keys).into_iter().chain(values.zip(sorted_values));
    outputs.try_for_each(|(sink, results)| sink.put(&results, count))
}

/// Every pass scatters over the whole of an array, so it has to fit one buffer.
fn check_fits(device: &Device, count: u64, ty: Scalar) -> Result<()> {
    let most = device.info().limits.buffer_bytes / u64::from(4 * ty.size()).max(16) * 4;
    ensure!(count <= most, Unsupported, "cannot sort {count} elements of {ty}; this device sorts at most {most}");
    Ok(())
}

/// The number of a sort's keys, and the keys and the values on the device. The sort makes plain indices itself.
fn columns(chain: &DeviceChain<'_>, carried: Option<&Input<'_>>) -> Result<(u32, Buffer, Option<Buffer>)> {
    let sink_for = |ty: Scalar| Sink::new_buffer(number::stored_as(ty));
    let collect = |sink: Sink| sink.finish(chain.device).map(|buffer| buffer.expect("the sink makes a buffer"));
    let whole = |input: &Input<'_>| inputs::whole(chain.device, input);
    let mut keys = sink_for(chain.typed.result);
    if chain.recipe.is_filtered() {
        // The kernel that filters computes only plain indices.
        let input = match carried {
            Some(input) if input.progression().is_some() => Some(Input::from_buffer(input.dtype, whole(input)?)),
            other => other.cloned(),
        };
        let mut values = input.as_ref().map(|input| sink_for(input.ty()));
        let payload = input.as_ref().zip(values.as_mut()).map(|(input, sink)| Payload { input, sink });
        Tiles::new(chain, None).scan(None, false, &mut keys, payload)?;
        return Ok((keys.count, collect(keys)?, values.map(collect).transpose()?));
    }
    let keys = if chain.recipe.steps.is_empty() {
        whole(&chain.recipe.arrays[0].1)?
    } else {
        map::map(chain, &mut keys).and_then(|()| collect(keys))?
    };
    let stored = carried.filter(|input| input.takes_memory() || input.progression().is_some());
    Ok((chain.count, keys, stored.map(whole).transpose()?))
}
