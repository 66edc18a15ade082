//! What a chain is made of, as plain data. The Rust builder and the C descriptor both fill this in.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use super::text;
use crate::error::{Result, ensure, error, list};
use crate::kernels::number::{self, Bits, Element};
use crate::shader::front::lexing::unmarked;
use crate::{Buffer, Config, Device, Scalar};

const MAX_STEPS: usize = 1024;
/// This many of the widest vectors still travel with a launch's commands.
const MAX_NAMES: usize = 64;

/// An array that a chain reads: host memory, or a buffer.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    pub(crate) ty: Scalar,
    pub(crate) data: Elements<'a>,
}

#[derive(Clone, Debug)]
pub(crate) enum Elements<'a> {
    /// Not a slice, since the results may be written over it.
    Host(*const [u8], PhantomData<&'a [u8]>),
    Buffer(Buffer),
    /// The element at `i` is `start + step * i`.
    Range {
        start: i64,
        step: i64,
        count: u32,
    },
}

// SAFETY: the pointer stands for a shared borrow of plain bytes.
unsafe impl Send for Elements<'_> {}
// SAFETY: nothing is written through the pointer.
unsafe impl Sync for Elements<'_> {}

impl<'a> Input<'a> {
    /// A buffer, or a slice of one, that holds elements of `T`.
    pub fn buffer<T: Element>(buffer: &Buffer) -> Self {
        Self::from_buffer(T::TYPE, buffer.clone())
    }

    /// The `u32` values `0..count`, which take no memory.
    pub fn indices(count: u32) -> Self {
        Self { ty: Scalar::U32, data: Elements::Range { start: 0, step: 1, count } }
    }

    /// `count` integers that are `step` apart, and take no memory.
    pub(crate) fn range(name: &str, ty: Scalar, start: i64, step: i64, count: u32) -> Result<Self> {
        ensure!(!ty.is_float(), InvalidArgument, "`{name}` sets `indices`, so its type must be u32 or another integer");
        let last = i128::from(start) + i128::from(step) * i128::from(count.saturating_sub(1));
        let span = 1_i128 << (8 * ty.size());
        let held = if matches!(ty, Scalar::I32 | Scalar::I64) { -span / 2..span / 2 } else { 0..span };
        let fits = held.contains(&start.into()) && held.contains(&last);
        ensure!(fits, OutOfRange, "`{name}` runs from {start} to {last}, which {ty} cannot hold; give it a wider type");
        Ok(Self { ty, data: Elements::Range { start, step, count } })
    }

    /// The start and the step of a range, wrapped to its type, unless its elements are just `i`.
    pub(crate) fn progression(&self) -> Option<[Bits; 2]> {
        let Elements::Range { start, step, .. } = self.data else { return None };
        ((self.ty, start, step) != (Scalar::U32, 0, 1))
            .then(|| [start, step].map(|value| number::wrapped(value, self.ty)))
    }

    pub(crate) fn from_buffer(ty: Scalar, buffer: Buffer) -> Self {
        Self { ty, data: Elements::Buffer(buffer) }
    }

    /// # Safety
    /// For `'a` the bytes are readable, and nothing but the chain writes to them.
    pub(crate) unsafe fn from_raw(ty: Scalar, bytes: *const [u8]) -> Self {
        Self { ty, data: Elements::Host(bytes, PhantomData) }
    }

    pub(crate) fn takes_memory(&self) -> bool {
        !matches!(self.data, Elements::Range { .. })
    }

    fn count(&self, name: &str) -> Result<u64> {
        let bytes = match &self.data {
            Elements::Host(bytes, _) => bytes.len() as u64,
            Elements::Buffer(buffer) => buffer.len(),
            Elements::Range { count, .. } => return Ok((*count).into()),
        };
        let (size, ty) = (self.ty.size().into(), number::name(self.ty));
        ensure!(bytes.is_multiple_of(size), Layout, "`{name}` has {bytes} bytes, which is no whole number of {ty}");
        Ok(bytes / size)
    }
}

impl<'a, T: Element> From<&'a [T]> for Input<'a> {
    fn from(data: &'a [T]) -> Self {
        // SAFETY: the slice is borrowed for `'a`.
        unsafe { Self::from_raw(T::TYPE, bytemuck::cast_slice::<T, u8>(data)) }
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for Input<'a> {
    fn from(data: &'a Vec<T>) -> Self {
        data.as_slice().into()
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for Input<'a> {
    fn from(data: &'a [T; N]) -> Self {
        data.as_slice().into()
    }
}

/// A named number, or a vector of two to four.
#[derive(Clone, Debug)]
pub(crate) struct Constant<'a> {
    pub name: Cow<'a, str>,
    pub ty: Scalar,
    pub bytes: Vec<u8>,
}

impl Constant<'_> {
    pub fn components(&self) -> usize {
        self.bytes.len() / self.ty.size() as usize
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
    pub(crate) initial: Option<(Scalar, Bits)>,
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
    pub constants: Vec<Constant<'a>>,
    pub helpers: Cow<'a, str>,
    pub steps: Vec<Step<'a>>,
    pub ending: Ending<'a>,
}

impl Expression<'_> {
    pub fn call(&self, first: Bits, second: Bits) -> Bits {
        (self.cpu.as_ref().expect("every expression has a CPU function").call)(first, second)
    }
}

impl<'a> Recipe<'a> {
    pub fn new(source: Input<'a>) -> Self {
        Self {
            device: DeviceChoice::Implied(Config::default()),
            arrays: vec![("x".into(), source)],
            constants: Vec::new(),
            helpers: "".into(),
            steps: Vec::new(),
            ending: Ending::Elements,
        }
    }

    pub(crate) fn helpers(&self) -> &str {
        unmarked(&self.helpers)
    }

    /// Those that the caller has given to arrays and scalars.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.arrays[1..].iter().map(|(name, _)| &**name).chain(self.constants.iter().map(|one| &*one.name))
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
        for constant in &self.constants {
            let (name, count) = (&constant.name, constant.components());
            ensure!((1..=4).contains(&count), InvalidArgument, "`{name}` has {count} components; it must have 1 to 4");
        }
        let count = self.arrays[0].1.count("x")?;
        for (name, input) in &self.arrays[1..] {
            let own = input.count(name)?;
            ensure!(own == count, Layout, "`{name}` has {own} elements, but the source has {count}");
        }
        check_count(count)
    }

    pub(crate) fn open_device(&self) -> Result<Device> {
        let mut buffers = self.arrays.iter().filter_map(|(name, input)| match &input.data {
            Elements::Buffer(buffer) => Some((name, buffer.device())),
            _ => None,
        });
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
