//! Checks a chain against its outputs, chooses where it runs, and carries out its ending.

use std::sync::Arc;

use super::{Chain, Report, cpu};
use crate::error::{Error, Result, Status, ensure, error};
use crate::host::guard;
use crate::kernels::chains::algebra::Algebra;
use crate::kernels::chains::chunks::DeviceChain;
use crate::kernels::chains::infer::{self, Typed};
use crate::kernels::chains::recipe::{Combiner, Elements, Ending, Input, Operation, Recipe};
use crate::kernels::chains::sink::Sink;
use crate::kernels::chains::tiles::{Payload, Tiles};
use crate::kernels::chains::{map, unordered};
use crate::kernels::number::{self, Bits};
use crate::kernels::sort::{self, Carried, Column};
use crate::{Buffer, Device, Scalar};

/// A recipe that has passed every check that needs no device.
pub(crate) struct Checked<'a> {
    pub(super) recipe: &'a Recipe<'a>,
    pub(super) typed: Arc<Typed>,
    pub(super) count: u32,
    /// What a sort carries along.
    pub(super) values: Option<Input<'a>>,
}

pub(crate) struct Outcome {
    pub report: Report,
    /// For each sink that asked for one.
    pub buffer: Option<Buffer>,
    pub keys: Option<Buffer>,
}

impl Ending<'_> {
    /// The value that goes before the first element.
    pub(super) fn initial(&self, ty: Scalar) -> Option<Bits> {
        let (Self::Reduce(operation) | Self::Scan { operation, .. }) = self else { return None };
        let is_exclusive = matches!(self, Self::Scan { is_exclusive: true, .. });
        operation.initial.map(|(_, value)| value).or(match operation.combiner {
            Combiner::Sum | Combiner::WideSum if is_exclusive || matches!(self, Self::Reduce(_)) => {
                Some(Bits::default())
            }
            Combiner::Max if is_exclusive => Some(number::extremes(ty)[0]),
            Combiner::Min if is_exclusive => Some(number::extremes(ty)[1]),
            _ => None,
        })
    }
}

pub(super) fn nothing_to_reduce() -> Error {
    error!(OutOfRange, "the chain has no elements to reduce, and the operation has no initial value")
}

fn check_type(what: &str, given: Scalar, wanted: Scalar) -> Result<()> {
    let (given, wanted) = (number::name(given), number::name(wanted));
    ensure!(given == wanted, Layout, "{what} is {given}, but the chain gives {wanted}");
    Ok(())
}

impl<'a> Checked<'a> {
    pub fn new(recipe: &'a Recipe<'a>) -> Result<Self> {
        let count = recipe.check()?;
        let typed = infer::typed(recipe)?;
        if let Some(Operation { combiner, initial }) = recipe.operation() {
            let algebra = Algebra::new(Some(combiner), typed.result);
            initial.map_or(Ok(()), |(ty, _)| check_type("the initial value", ty, algebra.result()))?;
            ensure!(
                !algebra.is_widened() || matches!(recipe.ending, Ending::Reduce(_)),
                Unsupported,
                "a wide sum is only for reductions; for wide running totals, map to {} and scan with a plain sum",
                algebra.total
            );
        }
        ensure!(
            !matches!(recipe.ending, Ending::Scan { is_exclusive: true, .. })
                || recipe.ending.initial(typed.result).is_some(),
            InvalidArgument,
            "an exclusive scan with an expression needs an initial value, which is its first result"
        );
        cpu::check_types(recipe, &typed)?;
        Ok(Self { recipe, values: recipe.values(count)?, typed, count })
    }

    pub fn element_type(&self) -> Scalar {
        self.typed.result
    }

    pub fn result_type(&self) -> Scalar {
        match (&self.recipe.ending, &self.values) {
            (Ending::Count, _) => Scalar::U32,
            (Ending::Reduce(operation), _) => Algebra::new(Some(&operation.combiner), self.typed.result).result(),
            (_, Some(values)) => values.ty,
            _ => self.typed.result,
        }
    }

    /// How many results there can be. Only a filter makes them fewer.
    pub fn most_results(&self) -> u32 {
        if self.is_reduced() { 1 } else { self.count }
    }

    fn is_reduced(&self) -> bool {
        matches!(self.recipe.ending, Ending::Count | Ending::Reduce(_))
    }

    /// `None` if the chain runs on the CPU.
    pub(super) fn device(&self, needs_buffer: bool) -> Result<Option<Device>> {
        match self.recipe.open_device() {
            Err(cause) if cause.status() == Status::NoDevice && !needs_buffer => {
                match cpu::missing_function(self.recipe) {
                    None => Ok(None),
                    Some(step) => Err(error!(NoDevice, "{step} has no CPU function to fall back on: {cause}")),
                }
            }
            opened => opened.map(Some),
        }
    }

    /// `keys` takes the sorted elements of a sort that gives its values.
    pub fn run(&self, mut sink: Sink, mut keys: Option<Sink>) -> Result<Outcome> {
        self.check_outputs(&sink, keys.as_ref())?;
        let sinks = || [&sink].into_iter().chain(&keys);
        let device = self.device(sinks().any(|sink| sink.host.is_none()))?;
        if let Some(device) = &device {
            self.check_features(device)?;
        }
        // Counting first keeps an output that proves too short from being half written.
        if !sinks().all(|sink| sink.has_room_for(self.most_results())) {
            let count = if self.is_reduced() { 1 } else { self.count_kept(device.as_ref())? };
            sinks().try_for_each(|sink| sink.check_room_for(count.into()))?;
        }
        let ended = match &device {
            Some(device) => self.end_on(device, &mut sink, keys.as_mut()),
            None => guard::outside(|| cpu::run(self, &mut sink, keys.as_mut())),
        };
        let has_written = [&sink].into_iter().chain(&keys).any(|sink| sink.host.is_some() && sink.count > 0);
        ended.map_err(|cause| match cause.status() {
            status if status == Status::PartialWrite || !has_written => cause,
            _ => error!(PartialWrite, "some results had been written when the chain failed: {cause}"),
        })?;
        let report = Report { count: sink.count as usize, on_cpu: device.is_none() };
        let Some(device) = &device else { return Ok(Outcome { report, buffer: None, keys: None }) };
        let keys = keys.map(|mut keys| keys.take_buffer(device)).transpose()?.flatten();
        Ok(Outcome { report, buffer: sink.take_buffer(device)?, keys })
    }

    fn check_outputs(&self, sink: &Sink, keys: Option<&Sink>) -> Result<()> {
        check_type("the output", sink.ty, self.result_type())?;
        let overlap =
            |a: *const [u8], b: *const [u8]| a.addr().max(b.addr()) < (a.addr() + a.len()).min(b.addr() + b.len());
        if let Some(keys) = keys {
            ensure!(self.values.is_some(), InvalidArgument, "only a sort with values has an output for its keys");
            check_type("the output for the keys", keys.ty, self.typed.result)?;
            let is_shared = sink.host.zip(keys.host).is_some_and(|(a, b)| overlap(a, b));
            ensure!(!is_shared, InvalidArgument, "the outputs for the keys and the values overlap");
        }
        // Working in place is safe only if each result overwrites an element that has been read.
        for (output, ty) in [sink].into_iter().chain(keys).filter_map(|sink| Some((sink.host?, sink.ty))) {
            for (name, input) in &self.recipe.arrays {
                let Elements::Host(bytes, _) = input.data else { continue };
                ensure!(
                    !overlap(bytes, output) || (bytes.addr() == output.addr() && input.ty.size() == ty.size()),
                    InvalidArgument,
                    "the output overlaps `{name}`; to work in place it must start there and have elements of that size"
                );
            }
        }
        Ok(())
    }

    fn check_features(&self, device: &Device) -> Result<()> {
        let arrays = self.typed.used_arrays.iter().map(|&position| self.recipe.arrays[position].1.ty);
        let steps = self.typed.types.iter().filter_map(|ty| number::named(ty));
        let scalars = self.recipe.constants.iter().map(|constant| constant.ty);
        let mut all = arrays.chain(steps).chain(scalars).chain(self.values.as_ref().map(|values| values.ty));
        all.try_for_each(|ty| number::check_device_has(device.info().features, ty))
    }

    fn count_kept(&self, device: Option<&Device>) -> Result<u32> {
        match device {
            _ if !self.recipe.is_filtered() => Ok(self.count),
            Some(device) => Ok(unordered::reduce(&self.on(device), Algebra::new(None, self.typed.result), None)?.count),
            None => guard::outside(|| cpu::count(self)),
        }
    }

    fn on<'r>(&'r self, device: &'r Device) -> DeviceChain<'r> {
        DeviceChain::new(device, self.recipe, &self.typed, self.count)
    }

    fn end_on(&self, device: &Device, sink: &mut Sink, keys: Option<&mut Sink>) -> Result<()> {
        let (chain, ty) = (self.on(device), self.typed.result);
        let initial = self.recipe.ending.initial(ty);
        match &self.recipe.ending {
            Ending::Elements if self.recipe.is_filtered() => Tiles::new(&chain, None).scan(None, false, sink, None),
            Ending::Elements => map::map(&chain, sink),
            Ending::Count => sink.put_one(Some(device), &self.count_kept(Some(device))?.to_ne_bytes()),
            Ending::Reduce(Operation { combiner, .. }) => {
                let algebra = Algebra::new(Some(combiner), ty);
                let total = if algebra.is_custom() {
                    Tiles::new(&chain, Some(combiner)).reduce(initial)
                } else {
                    unordered::reduce(&chain, algebra, initial)
                }?;
                if total.count == 0 && initial.is_none() {
                    return Err(nothing_to_reduce());
                }
                sink.put_one(Some(device), algebra.lower(total.value).bytes(algebra.result()))
            }
            Ending::Scan { operation, is_exclusive } => {
                Tiles::new(&chain, Some(&operation.combiner)).scan(initial, *is_exclusive, sink, None)
            }
            Ending::Sort => self.sort(&chain, Some(sink), None),
            Ending::SortValues(_) => self.sort(&chain, keys, Some(sink)),
        }
    }

    fn sort(&self, chain: &DeviceChain<'_>, keys: Option<&mut Sink>, values: Option<&mut Sink>) -> Result<()> {
        let fits = |count: u32| {
            let types = [self.typed.result, self.result_type()];
            types.into_iter().try_for_each(|ty| sort::check_fits(chain.device, count.into(), ty))
        };
        fits(self.count).or_else(|_| fits(self.count_kept(Some(chain.device))?))?;
        let (count, key_column, carried) = self.columns(chain)?;
        if count == 0 {
            return Ok(());
        }
        let sorted = sort::sort(count, key_column, carried, keys.is_some())?;
        let mut outputs = keys.zip(sorted.keys).into_iter().chain(values.zip(sorted.values));
        outputs.try_for_each(|(sink, results)| sink.put(&results, count))
    }

    /// The number of a sort's keys, and the keys and the values on the device.
    fn columns(&self, chain: &DeviceChain<'_>) -> Result<(u32, Column, Option<Carried>)> {
        let device = chain.device;
        let collect = |mut sink: Sink| -> Result<Column> {
            Ok(Column { ty: sink.ty, buffer: sink.take_buffer(device)?.expect("the sink makes a buffer") })
        };
        let whole = |input: &Input<'_>| -> Result<Column> {
            let buffer = if input.takes_memory() {
                input.on_device(device, &(0..self.count))?
            } else {
                Chain::new(input.clone()).on(device).to_buffer()?
            };
            Ok(Column { ty: input.ty, buffer })
        };
        let mut keys = Sink::new_buffer(self.typed.result);
        if self.recipe.is_filtered() {
            // The kernel that filters computes only plain indices.
            let input = match &self.values {
                Some(input) if input.progression().is_some() => {
                    Some(Input::from_buffer(input.ty, whole(input)?.buffer))
                }
                other => other.clone(),
            };
            let mut values = input.as_ref().map(|input| Sink::new_buffer(input.ty));
            let payload = input.as_ref().zip(values.as_mut()).map(|(input, sink)| Payload { input, sink });
            Tiles::new(chain, None).scan(None, false, &mut keys, payload)?;
            return Ok((keys.count, collect(keys)?, values.map(collect).transpose()?.map(Carried::Column)));
        }
        let keys = if self.recipe.steps.is_empty() {
            whole(&self.recipe.arrays[0].1)?
        } else {
            map::map(chain, &mut keys).and_then(|()| collect(keys))?
        };
        let carried = match &self.values {
            Some(input) if !input.takes_memory() && input.progression().is_none() => Some(Carried::Indices),
            other => other.as_ref().map(whole).transpose()?.map(Carried::Column),
        };
        Ok((self.count, keys, carried))
    }
}
