//! What a chain is made of, as plain data. The Rust builder and the C descriptor both fill this in.

use std::borrow::Cow;
use std::sync::Arc;

use super::input::{Elements, Input};
use super::sink::Format;
use super::text;
use crate::error::{Result, ensure, error, list};
use crate::kernels::dtype::DType;
use crate::kernels::number::{self, Bits};
use crate::shader::front::lexing::unmarked;
use crate::{Config, Device, Scalar};

const MAX_STEPS: usize = 1024;
/// This many of the widest vectors still travel with a launch's commands.
const MAX_NAMES: usize = 64;

/// A named number, or a vector of two to four.
#[derive(Clone, Debug)]
pub(crate) struct Constant<'a> {
    pub name: Cow<'a, str>,
    pub value: Value<'a>,
}

#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Given(Scalar, Vec<u8>),
    /// The elements of an array, as they are when the chain runs.
    Read(Input<'a>),
}

impl Constant<'_> {
    pub fn dtype(&self) -> DType {
        match &self.value {
            Value::Given(ty, _) => number::stored_as(*ty),
            Value::Read(input) => input.dtype,
        }
    }

    pub fn ty(&self) -> Scalar {
        number::held_as(self.dtype())
    }

    pub fn components(&self) -> usize {
        match &self.value {
            Value::Given(ty, bytes) => bytes.len() / ty.size() as usize,
            Value::Read(input) => input.count() as usize,
        }
    }
}

/// What stands in for a WGSL expression on the CPU.
#[derive(Clone)]
pub(crate) struct CpuFunction<'a> {
    /// Takes `x` and `i`, or `a` and `b`. A filter gives a byte that is zero for false.
    pub call: Arc<dyn Fn(Bits, Bits) -> Bits + Send + Sync + 'a>,
    /// The types that it expects, where the caller has said.
    pub takes: Option<Scalar>,
    pub gives: Option<Scalar>,
}

#[derive(Clone)]
pub(crate) struct Expression<'a> {
    pub text: Cow<'a, str>,
    pub cpu: Option<CpuFunction<'a>>,
}

impl Expression<'_> {
    pub(crate) fn wgsl(&self) -> &str {
        unmarked(&self.text)
    }

    pub fn call(&self, first: Bits, second: Bits) -> Bits {
        (self.cpu.as_ref().expect("every expression has a CPU function").call)(first, second)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StepKind {
    Map,
    Filter,
}

#[derive(Clone)]
pub(crate) struct Step<'a> {
    pub kind: StepKind,
    pub expression: Expression<'a>,
}

#[derive(Clone)]
pub(crate) enum Combiner<'a> {
    Sum,
    /// A sum that makes 64-bit totals of 32-bit integers.
    WideSum,
    Min,
    Max,
    Custom(Expression<'a>),
}

/// How a reduction or a scan combines elements.
#[derive(Clone)]
pub struct Operation<'a> {
    pub(crate) combiner: Combiner<'a>,
    /// Goes before the first element, once.
    pub(crate) initial: Option<(Format, Vec<u8>)>,
}

#[derive(Clone)]
pub(crate) enum Ending<'a> {
    Elements,
    Count,
    Reduce(Operation<'a>),
    Scan {
        operation: Operation<'a>,
        is_exclusive: bool,
    },
    Sort,
    /// Gives a named array, or `i`, in the order of the sorted elements.
    SortValues(Cow<'a, str>),
}

#[derive(Clone)]
pub(crate) enum DeviceChoice {
    /// That of the chain's buffers, or else the shared one for this config.
    Implied(Config),
    Given(Device),
}

#[derive(Clone)]
pub(crate) struct Recipe<'a> {
    pub device: DeviceChoice,
    /// The first is the source, `x`.
    pub arrays: Vec<(Cow<'a, str>, Input<'a>)>,
    /// Arrays of any length, which steps index.
    pub tables: Vec<(Cow<'a, str>, Input<'a>)>,
    pub constants: Vec<Constant<'a>>,
    pub helpers: Cow<'a, str>,
    pub steps: Vec<Step<'a>>,
    pub ending: Ending<'a>,
}

impl<'a> Recipe<'a> {
    pub fn new(source: Input<'a>) -> Self {
        Self {
            device: DeviceChoice::Implied(Config::default()),
            arrays: vec![("x".into(), source)],
            tables: Vec::new(),
            constants: Vec::new(),
            helpers: "".into(),
            steps: Vec::new(),
            ending: Ending::Elements,
        }
    }

    pub(crate) fn helpers(&self) -> &str {
        unmarked(&self.helpers)
    }

    /// Those that the caller has given to arrays, tables and scalars.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let arrays = self.arrays[1..].iter().chain(&self.tables);
        arrays.map(|(name, _)| &**name).chain(self.constants.iter().map(|one| &*one.name))
    }

    /// All that it reads from memory, by name.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = (&str, &Input<'a>)> + Clone {
        let scalars = self.constants.iter().filter_map(|constant| match &constant.value {
            Value::Read(input) => Some((&*constant.name, input)),
            Value::Given(..) => None,
        });
        self.arrays.iter().chain(&self.tables).map(|(name, input)| (&**name, input)).chain(scalars)
    }

    /// If it has tensors, the same with buffers in their place.
    pub(crate) fn opened(&self) -> Result<Option<Self>> {
        if !self.inputs().any(|(_, input)| matches!(input.data, Elements::Tensor { .. })) {
            return Ok(None);
        }
        let mut opened = self.clone();
        opened.arrays.iter_mut().chain(&mut opened.tables).try_for_each(|(_, input)| input.open())?;
        for constant in &mut opened.constants {
            if let Value::Read(input) = &mut constant.value {
                input.open()?;
            }
        }
        Ok(Some(opened))
    }

    pub(crate) fn is_filtered(&self) -> bool {
        self.steps.iter().any(|step| step.kind == StepKind::Filter)
    }

    pub(crate) fn operation(&self) -> Option<&Operation<'a>> {
        match &self.ending {
            Ending::Reduce(operation) | Ending::Scan { operation, .. } => Some(operation),
            _ => None,
        }
    }

    pub(crate) fn custom_operation(&self) -> Option<&Expression<'a>> {
        match &self.operation()?.combiner {
            Combiner::Custom(expression) => Some(expression),
            _ => None,
        }
    }

    /// The array that a sort carries along.
    pub(crate) fn values(&self, count: u32) -> Result<Option<Input<'a>>> {
        let Ending::SortValues(wanted) = &self.ending else { return Ok(None) };
        if wanted == "i" {
            return Ok(Some(Input::indices(count)));
        }
        let (_, found) = self.arrays.iter().find(|(name, _)| name == wanted).ok_or_else(|| {
            let names = list(self.arrays.iter().map(|(name, _)| &**name).chain(["i"]));
            error!(InvalidArgument, "the chain has no array `{wanted}` to sort along; it has {names}")
        })?;
        Ok(Some(found.clone()))
    }

    /// Checks all but the WGSL, and returns the number of elements.
    pub(crate) fn check(&self) -> Result<u32> {
        let (steps, names) = (self.steps.len(), self.names().count());
        ensure!(steps <= MAX_STEPS, Unsupported, "the chain has {steps} steps; the limit is {MAX_STEPS}");
        ensure!(
            names <= MAX_NAMES,
            Unsupported,
            "the chain names {names} arrays and scalars; the limit is {MAX_NAMES}"
        );
        for (position, name) in self.names().enumerate() {
            text::check_name(name)?;
            ensure!(self.names().take(position).all(|other| other != name), InvalidArgument, "`{name}` is given twice");
        }
        self.inputs().try_for_each(|(name, input)| input.check(name))?;
        self.tables.iter().try_for_each(|(name, _)| text::check_table_name(name))?;
        for constant in &self.constants {
            let (name, count) = (&constant.name, constant.components());
            ensure!((1..=4).contains(&count), InvalidArgument, "`{name}` has {count} components; it must have 1 to 4");
        }
        let count = self.arrays[0].1.count();
        for (name, input) in &self.arrays[1..] {
            let own = input.count();
            ensure!(own == count, Layout, "`{name}` has {own} elements, but the source has {count}");
        }
        check_count(count)
    }

    /// `outputs` has the devices of the existing buffers that take its results.
    pub(crate) fn open_device<'r>(&'r self, outputs: impl Iterator<Item = &'r Device> + Clone) -> Result<Device> {
        let inputs = self.inputs().filter_map(|(name, input)| Some((name, input.device()?)));
        let mut buffers = inputs.chain(outputs.map(|device| ("output", device)));
        let device = match (&self.device, buffers.clone().next()) {
            (DeviceChoice::Given(device), _) | (_, Some((_, device))) => device.clone(),
            (DeviceChoice::Implied(config), None) => Device::shared(*config)?,
        };
        match buffers.find(|(_, own)| **own != device) {
            Some((name, own)) => Err(error!(InvalidHandle, "`{name}` belongs to another device, on {}", own.info())),
            None => Ok(device),
        }
    }
}

pub(crate) fn check_count(count: u64) -> Result<u32> {
    count.try_into().map_err(|_| error!(Unsupported, "the chain has {count} elements; the limit is {}", u32::MAX))
}
