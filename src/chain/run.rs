//! Checks a chain against its outputs, chooses where it runs, and carries out its ending.

use std::sync::Arc;

use super::{Report, cpu, inputs, sorting};
use crate::error::{Result, Status, ensure, error};
use crate::host::guard;
use crate::kernels::chains::algebra::Algebra;
use crate::kernels::chains::chunks::DeviceChain;
use crate::kernels::chains::compound::Compound;
use crate::kernels::chains::infer::{self, Typed};
use crate::kernels::chains::input::{Elements, Input};
use crate::kernels::chains::recipe::{Combiner, Ending, Operation, Recipe};
use crate::kernels::chains::sink::{Format, Sink};
use crate::kernels::chains::tiles::Tiles;
use crate::kernels::chains::{map, reduce};
use crate::kernels::dtype::DType;
use crate::kernels::number::{self, Bits};
use crate::{Buffer, Device, Scalar, Tensor};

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

/// An integer may be given as any type that kernels hold alike. Only bools may be given as bools.
fn check_format(what: &str, given: Format, wanted: Format) -> Result<()> {
    let is_alike = given.unpacked() == wanted.unpacked() && given != DType::Bool.into();
    ensure!(given == wanted || is_alike, Layout, "{what} is {given}, but the chain gives {wanted}");
    Ok(())
}

impl<'a> Checked<'a> {
    pub fn new(recipe: &'a Recipe<'a>) -> Result<Self> {
        let count = recipe.check()?;
        let this = Self { recipe, typed: infer::typed(recipe)?, values: recipe.values(count)?, count };
        ensure!(
            this.typed.compound.is_none() || this.is_reduced(),
            Shader,
            "the chain's last map gives {}, but only a reduction takes vectors and structs; end it with numbers",
            this.typed.types.last().expect("the source has a type")
        );
        if let Some(Operation { combiner, initial }) = recipe.operation() {
            let algebra = Algebra::of(Some(combiner), &this.typed);
            initial.iter().try_for_each(|(format, _)| check_format("the initial value", *format, this.format()))?;
            ensure!(
                !algebra.is_widened() || matches!(recipe.ending, Ending::Reduce(_)),
                Unsupported,
                "a wide sum is only for reductions; for wide running totals, map to {} and scan with a plain sum",
                algebra.total
            );
        }
        ensure!(
            !matches!(recipe.ending, Ending::Scan { is_exclusive: true, .. }) || this.initial().is_some(),
            InvalidArgument,
            "an exclusive scan with an expression needs an initial value, which is its first result"
        );
        cpu::check_types(recipe, &this.typed).map(|()| this)
    }

    /// The value that goes before the first element, as kernels hold it.
    pub(super) fn initial(&self) -> Option<Vec<u8>> {
        let (Operation { combiner, initial }, dtype) = (self.recipe.operation()?, self.typed.dtype);
        let is_exclusive = matches!(self.recipe.ending, Ending::Scan { is_exclusive: true, .. });
        let extreme = |end: usize| {
            let (ty, is_float) = (self.typed.result, self.typed.result.is_float());
            let whole = || number::wrapped([*dtype.range().start(), *dtype.range().end()][end] as i64, ty);
            if is_float { number::extremes(ty)[end] } else { whole() }.0.to_vec()
        };
        match (initial, combiner) {
            (Some((Format::Number(dtype), bytes)), _) => Some(number::widened(bytes, *dtype).0.to_vec()),
            (Some((Format::Compound(_), bytes)), _) => Some(bytes.clone()),
            (_, Combiner::Sum | Combiner::WideSum) if is_exclusive || self.is_reduced() => {
                Some(vec![0; self.format().size() as usize])
            }
            (_, Combiner::Max) if is_exclusive => Some(extreme(0)),
            (_, Combiner::Min) if is_exclusive => Some(extreme(1)),
            _ => None,
        }
    }

    /// The type of its elements after the last step, or of their first member.
    pub fn element_dtype(&self) -> DType {
        self.typed.dtype
    }

    /// The type of its results, or of their first member. Only those that are some of its elements can be narrow.
    pub fn dtype(&self) -> DType {
        match (self.recipe.operation().map(|operation| &operation.combiner), &self.values) {
            _ if matches!(self.recipe.ending, Ending::Count) => DType::U32,
            (Some(Combiner::Custom(_)), _) if self.typed.dtype == DType::Bool => DType::Bool,
            (Some(combiner @ (Combiner::Sum | Combiner::WideSum | Combiner::Custom(_))), _)
                if self.compound().is_none() =>
            {
                number::stored_as(Algebra::new(Some(combiner), self.typed.result).result())
            }
            (_, Some(values)) => values.dtype,
            _ => self.typed.dtype,
        }
    }

    /// The layout of its result, if that is a vector or a struct.
    pub fn compound(&self) -> Option<&Compound> {
        self.typed.compound.as_ref().filter(|_| matches!(self.recipe.ending, Ending::Reduce(_)))
    }

    pub fn format(&self) -> Format {
        self.compound().map_or(self.dtype().into(), |compound| Format::Compound(compound.size))
    }

    pub fn result_type(&self) -> Scalar {
        number::held_as(self.dtype())
    }

    /// What a tensor of `dtype` takes its results as. A vector is as many elements as it has components.
    pub fn format_for_tensor(&self, dtype: DType) -> Result<Format> {
        number::check_is_real(dtype, "output")?;
        let Some(compound) = self.compound() else { return Ok(dtype.into()) };
        ensure!(compound.as_vector().is_some(), Layout, "a tensor cannot hold a struct; leave it in a buffer");
        check_format("the output", dtype.into(), self.dtype().into())?;
        Ok(Format::Compound(compound.size / self.dtype().size() as u32 * dtype.size() as u32))
    }

    /// A new buffer of its results as a tensor. Maps alone keep the shape of a source that is one.
    pub fn tensor(&self, results: Buffer, dtype: DType) -> Result<Tensor> {
        dtype.check_on(results.device().info().features)?;
        let flat = [results.len() as usize / dtype.size()];
        let shape: &[usize] = match (&self.recipe.ending, &self.recipe.arrays[0].1.data) {
            (Ending::Elements, Elements::Tensor { shape, .. }) if !self.recipe.is_filtered() => shape,
            _ if self.is_reduced() && self.compound().is_none() => &[],
            _ => &flat,
        };
        Ok(Tensor::from_result(results, dtype, shape))
    }

    /// How many results there can be. Only a filter makes them fewer.
    pub fn most_results(&self) -> u32 {
        if self.is_reduced() { 1 } else { self.count }
    }

    fn is_reduced(&self) -> bool {
        matches!(self.recipe.ending, Ending::Count | Ending::Reduce(_))
    }

    /// `None` if the chain runs on the CPU.
    fn device<'s>(&'s self, sinks: impl Iterator<Item = &'s Sink> + Clone) -> Result<Option<Device>> {
        match self.recipe.open_device(sinks.clone().filter_map(|sink| Some(sink.target.as_ref()?.device()))) {
            Err(cause) if cause.status() == Status::NoDevice && sinks.clone().all(|sink| sink.host.is_some()) => {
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
        let device = self.device(sinks())?;
        if let Some(device) = &device {
            self.check_features(device)?;
            if sinks().any(|sink| sink.host.is_some()) {
                device.forbid_recording("bring a chain's results to the host")?;
            }
        }
        if let Some(recipe) = &self.recipe.opened()? {
            let (typed, values) = (Arc::clone(&self.typed), recipe.values(self.count)?);
            return Checked { recipe, typed, values, count: self.count }.run(sink, keys);
        }
        let chain = device.as_ref().map(|device| inputs::on_device(device, self.recipe, &self.typed, self.count));
        let chain = chain.transpose()?;
        // Counting first keeps an output that proves too short from being half written.
        if !sinks().all(|sink| sink.has_room_for(self.most_results())) {
            let count = if self.is_reduced() { 1 } else { self.count_kept(chain.as_ref())? };
            sinks().try_for_each(|sink| sink.check_room_for(count.into()))?;
        }
        let ended = match &chain {
            Some(chain) => self.end_on(chain, &mut sink, keys.as_mut()),
            None => guard::outside(|| cpu::run(self, &mut sink, keys.as_mut())),
        };
        let has_written = [&sink].into_iter().chain(&keys).any(|sink| sink.host.is_some() && sink.count > 0);
        ended.map_err(|cause| match cause.status() {
            status if status == Status::PartialWrite || !has_written => cause,
            _ => error!(PartialWrite, "some results had been written when the chain failed: {cause}"),
        })?;
        let report = Report { count: sink.count as usize, on_cpu: device.is_none() };
        let Some(device) = &device else { return Ok(Outcome { report, buffer: None, keys: None }) };
        let keys = keys.map(|keys| keys.finish(device)).transpose()?.flatten();
        Ok(Outcome { report, buffer: sink.finish(device)?, keys })
    }

    fn check_outputs(&self, sink: &Sink, keys: Option<&Sink>) -> Result<()> {
        check_format("the output", sink.format, self.format())?;
        let overlap =
            |a: *const [u8], b: *const [u8]| a.addr().max(b.addr()) < (a.addr() + a.len()).min(b.addr() + b.len());
        if let Some(keys) = keys {
            ensure!(self.values.is_some(), InvalidArgument, "only a sort with values has an output for its keys");
            check_format("the output for the keys", keys.format, self.typed.dtype.into())?;
            let is_shared = sink.host.zip(keys.host).is_some_and(|(a, b)| overlap(a, b));
            let is_shared = is_shared
                || sink.target.as_ref().zip(keys.target.as_ref()).is_some_and(|(a, b)| {
                    a.shares_allocation_with(b)
                        && a.offset().max(b.offset()) < (a.offset() + a.len()).min(b.offset() + b.len())
                });
            ensure!(!is_shared, InvalidArgument, "the outputs for the keys and the values overlap");
        }
        // Working in place is safe only if each result overwrites an element that has been read.
        for (output, size) in [sink].into_iter().chain(keys).filter_map(|sink| Some((sink.host?, sink.format.size()))) {
            for (name, input) in &self.recipe.arrays {
                let Elements::Host(bytes, _) = input.data else { continue };
                ensure!(
                    !overlap(bytes, output) || (bytes.addr() == output.addr() && input.dtype.size() as u64 == size),
                    InvalidArgument,
                    "the output overlaps `{name}`; to work in place it must start there and have elements of that size"
                );
            }
        }
        Ok(())
    }

    fn check_features(&self, device: &Device) -> Result<()> {
        let arrays = self.typed.used_arrays.iter().map(|&position| &self.recipe.arrays[position].1);
        let inputs = arrays.chain(self.recipe.tables.iter().map(|(_, table)| table)).chain(&self.values);
        let steps = self.typed.types.iter().filter_map(|ty| number::named(ty));
        let members = self.typed.compound.iter().flat_map(|compound| &compound.members).map(|member| member.ty);
        let scalars = self.recipe.constants.iter().map(|constant| constant.ty());
        let mut all = inputs.map(Input::ty).chain(steps).chain(members).chain(scalars);
        all.try_for_each(|ty| number::check_device_has(device.info().features, ty))
    }

    fn count_kept(&self, chain: Option<&DeviceChain<'_>>) -> Result<u32> {
        match chain {
            _ if !self.recipe.is_filtered() => Ok(self.count),
            Some(chain) => reduce::count(chain),
            None => guard::outside(|| cpu::count(self)),
        }
    }

    fn end_on(&self, chain: &DeviceChain<'_>, sink: &mut Sink, keys: Option<&mut Sink>) -> Result<()> {
        let initial = self.initial();
        match &self.recipe.ending {
            Ending::Elements if self.recipe.is_filtered() => Tiles::new(chain, None).scan(None, false, sink, None),
            Ending::Elements => map::map(chain, sink),
            Ending::Count => reduce::reduce(chain, None, None, sink),
            Ending::Reduce(operation) => reduce::reduce(chain, Some(&operation.combiner), initial.as_deref(), sink),
            Ending::Scan { operation, is_exclusive } => {
                let initial = initial.as_deref().map(Bits::from_bytes);
                Tiles::new(chain, Some(&operation.combiner)).scan(initial, *is_exclusive, sink, None)
            }
            Ending::Sort => sorting::sort(chain, self.values.as_ref(), Some(sink), None),
            Ending::SortValues(_) => sorting::sort(chain, self.values.as_ref(), keys, Some(sink)),
        }
    }
}
