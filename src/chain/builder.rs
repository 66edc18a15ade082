//! The Rust API of chains.

use std::borrow::Cow;
use std::sync::Arc;

use super::run::{Checked, Outcome};
use crate::error::{Result, error};
use crate::host::guard;
use crate::kernels::chains::recipe::{
    Combiner, Constant, CpuFunction, DeviceChoice, Ending, Expression, Input, Operation, Recipe, Step, StepKind,
};
use crate::kernels::chains::sink::Sink;
use crate::kernels::number::{Bits, Element};
use crate::{Buffer, Config, Device, Scalar};

/// Steps over the elements of an array. Nothing is checked or run until a result is asked for.
///
/// In a step's WGSL expression `x` is the running value, and `i` its index in the source.
#[derive(Clone)]
#[must_use]
pub struct Chain<'a>(Recipe<'a>);

/// A chain with its ending, ready to run to the host or to a buffer.
#[derive(Clone)]
#[must_use]
pub struct Results<'a>(Recipe<'a>);

/// What a run did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How many results it wrote.
    pub count: usize,
    /// Whether the CPU functions ran, because no device could be opened.
    pub on_cpu: bool,
}

impl<'a> Operation<'a> {
    /// Addition. Integers wrap, and floats are added in a tree, in the same order on every run.
    pub const SUM: Self = Self { combiner: Combiner::Sum, initial: None };
    /// The same for a reduction, except that `i32` gives `i64` and `u32` gives `u64`, on every device.
    pub const WIDE_SUM: Self = Self { combiner: Combiner::WideSum, initial: None };
    /// The lowest element, or NaN if there is one.
    pub const MIN: Self = Self { combiner: Combiner::Min, initial: None };
    /// The highest element, or NaN if there is one.
    pub const MAX: Self = Self { combiner: Combiner::Max, initial: None };

    /// An associative WGSL expression in `a`, the earlier operand, and `b`, the later one.
    pub fn new(expression: impl Into<Cow<'a, str>>) -> Self {
        Self { combiner: Combiner::Custom(Expression { text: expression.into(), cpu: None }), initial: None }
    }

    /// Like [`new`](Self::new), with a function that does the same on the CPU.
    pub fn with_cpu<T: Element>(
        expression: impl Into<Cow<'a, str>>,
        cpu: impl Fn(T, T) -> T + Send + Sync + 'a,
    ) -> Self {
        let call = Arc::new(move |a: Bits, b: Bits| Bits::of(cpu(a.get(), b.get())));
        let cpu = Some(CpuFunction { call, takes: Some(T::TYPE), gives: Some(T::TYPE) });
        Self { combiner: Combiner::Custom(Expression { text: expression.into(), cpu }), initial: None }
    }

    /// Puts a value before the first element. It is used once, so it need not be an identity.
    #[must_use]
    pub fn starting_from<T: Element>(self, initial: T) -> Self {
        Self { initial: Some((T::TYPE, Bits::of(initial))), ..self }
    }
}

impl<'a> Chain<'a> {
    /// A chain over a slice or another [`Input`].
    pub fn new(source: impl Into<Input<'a>>) -> Self {
        Self(Recipe::new(source.into()))
    }

    /// Runs on this device. The default is that of its buffers, or else the shared one.
    pub fn on(mut self, device: &Device) -> Self {
        self.0.device = DeviceChoice::Given(device.clone());
        self
    }

    /// Runs on the shared device for a config, unless it has buffers.
    pub fn config(mut self, config: Config) -> Self {
        self.0.device = DeviceChoice::Implied(config);
        self
    }

    /// Names another array of the same length. In a step the name stands for its element at `i`.
    pub fn array(mut self, name: impl Into<Cow<'a, str>>, array: impl Into<Input<'a>>) -> Self {
        self.0.arrays.push((name.into(), array.into()));
        self
    }

    /// Names a number. Another value of the same type compiles nothing.
    pub fn scalar<T: Element>(self, name: impl Into<Cow<'a, str>>, value: T) -> Self {
        self.vector(name, &[value])
    }

    /// Names a vector of two to four numbers.
    pub fn vector<T: Element>(mut self, name: impl Into<Cow<'a, str>>, value: &[T]) -> Self {
        self.0.constants.push(Constant { name: name.into(), ty: T::TYPE, bytes: bytemuck::cast_slice(value).into() });
        self
    }

    /// Sets the WGSL functions, constants and structs that its expressions may use.
    pub fn helpers(mut self, source: impl Into<Cow<'a, str>>) -> Self {
        self.0.helpers = source.into();
        self
    }

    /// Replaces `x` with an expression, which may have another type.
    pub fn map(self, expression: impl Into<Cow<'a, str>>) -> Self {
        self.step(StepKind::Map, expression.into(), None)
    }

    /// Keeps the elements for which an expression is true, in their order.
    pub fn filter(self, expression: impl Into<Cow<'a, str>>) -> Self {
        self.step(StepKind::Filter, expression.into(), None)
    }

    /// Like [`map`](Self::map), with a function of `x` and `i` that does the same on the CPU.
    pub fn map_with_cpu<T: Element, U: Element>(
        self,
        expression: impl Into<Cow<'a, str>>,
        cpu: impl Fn(T, u32) -> U + Send + Sync + 'a,
    ) -> Self {
        let call = Arc::new(move |x: Bits, i: Bits| Bits::of(cpu(x.get(), i.get())));
        let cpu = CpuFunction { call, takes: Some(T::TYPE), gives: Some(U::TYPE) };
        self.step(StepKind::Map, expression.into(), Some(cpu))
    }

    /// Like [`filter`](Self::filter), with a function of `x` and `i` that does the same on the CPU.
    pub fn filter_with_cpu<T: Element>(
        self,
        expression: impl Into<Cow<'a, str>>,
        cpu: impl Fn(T, u32) -> bool + Send + Sync + 'a,
    ) -> Self {
        let call = Arc::new(move |x: Bits, i: Bits| Bits::of(u8::from(cpu(x.get(), i.get()))));
        self.step(StepKind::Filter, expression.into(), Some(CpuFunction { call, takes: Some(T::TYPE), gives: None }))
    }

    fn step(mut self, kind: StepKind, text: Cow<'a, str>, cpu: Option<CpuFunction<'a>>) -> Self {
        self.0.steps.push(Step { kind, expression: Expression { text, cpu } });
        self
    }

    fn end(&self, ending: Ending<'a>) -> Results<'a> {
        Results(Recipe { ending, ..self.0.clone() })
    }

    /// The elements themselves.
    pub fn elements(&self) -> Results<'a> {
        self.end(Ending::Elements)
    }

    /// One result. With no elements and no initial value a sum is zero, and the others fail.
    pub fn reduce(&self, operation: Operation<'a>) -> Results<'a> {
        self.end(Ending::Reduce(operation))
    }

    /// For each element, the reduction of all up to and including it.
    pub fn scan(&self, operation: Operation<'a>) -> Results<'a> {
        self.end(Ending::Scan { operation, is_exclusive: false })
    }

    /// For each element, the reduction of all before it. An expression needs an initial value.
    pub fn exclusive_scan(&self, operation: Operation<'a>) -> Results<'a> {
        self.end(Ending::Scan { operation, is_exclusive: true })
    }

    /// The elements in ascending order, with NaN last. Equal elements keep their order.
    pub fn sort(&self) -> Results<'a> {
        self.end(Ending::Sort)
    }

    /// The elements of a named array, in the order that sorts the chain's own.
    pub fn sort_values(&self, name: impl Into<Cow<'a, str>>) -> Results<'a> {
        self.end(Ending::SortValues(name.into()))
    }

    /// The `u32` indices in the source of the sorted elements.
    pub fn argsort(&self) -> Results<'a> {
        self.sort_values("i")
    }

    /// Its elements, on the host.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.elements().to_vec()
    }

    /// Its elements, in a new buffer.
    pub fn to_buffer(&self) -> Result<Buffer> {
        self.elements().to_buffer()
    }

    /// How many elements its filters keep.
    pub fn count(&self) -> Result<u32> {
        self.end(Ending::Count).value()
    }

    /// See [`Operation::SUM`]. Ask for `i64` or `u64` to get the exact sum of 32-bit integers.
    pub fn sum<T: Element>(&self) -> Result<T> {
        self.reduce(if T::TYPE.size() == 8 { Operation::WIDE_SUM } else { Operation::SUM }).value()
    }

    /// See [`Operation::MIN`].
    pub fn min<T: Element>(&self) -> Result<T> {
        self.reduce(Operation::MIN).value()
    }

    /// See [`Operation::MAX`].
    pub fn max<T: Element>(&self) -> Result<T> {
        self.reduce(Operation::MAX).value()
    }
}

fn sink_for<T: Element>(output: &mut [T]) -> Sink {
    // SAFETY: each caller drops the sink before it uses the output again.
    unsafe { Sink::host(T::TYPE, bytemuck::cast_slice_mut::<T, u8>(output)) }
}

/// Zeroed pages take no memory until a result is written to them.
fn room_for<T: Element>(count: u32) -> Result<Vec<T>> {
    let failure = |()| error!(OutOfMemory, "cannot allocate host memory for {count} results");
    bytemuck::allocation::try_zeroed_vec(count as usize).map_err(failure)
}

fn trimmed<T>(mut results: Vec<T>, report: Report) -> Vec<T> {
    results.truncate(report.count);
    results.shrink_to_fit();
    results
}

impl Results<'_> {
    fn checked<T>(&self, body: impl FnOnce(&Checked<'_>) -> Result<T>) -> Result<T> {
        guard::call(|| body(&Checked::new(&self.0)?))
    }

    /// Allocates for every element. If that fails, it counts those that are kept and allocates for them.
    fn allocate<T>(&self, chain: &Checked<'_>, allocate: impl Fn(u32) -> Result<T>) -> Result<T> {
        allocate(chain.most_results()).or_else(|_| allocate(Chain(self.0.clone()).count()?))
    }

    /// Checks the chain, without a device, and gives the type of its results.
    pub fn result_type(&self) -> Result<Scalar> {
        self.checked(|chain| Ok(chain.result_type()))
    }

    /// Writes the results to the start of `output`, which must have room for them.
    pub fn write<T: Element>(&self, output: &mut [T]) -> Result<Report> {
        self.checked(|chain| Ok(chain.run(sink_for(output), None)?.report))
    }

    /// The only result, as of a reduction.
    pub fn value<T: Element>(&self) -> Result<T> {
        let mut output = [T::zeroed()];
        let is_given = self.write(&mut output)?.count == 1;
        is_given.then_some(output[0]).ok_or_else(|| error!(OutOfRange, "the chain has no results"))
    }

    /// The results, on the host.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.checked(|chain| {
            let mut results = self.allocate(chain, room_for)?;
            let report = chain.run(sink_for(&mut results), None)?.report;
            Ok(trimmed(results, report))
        })
    }

    /// The results, in a new buffer. Like a launch, this may return before the device is done.
    pub fn to_buffer(&self) -> Result<Buffer> {
        self.checked(|chain| {
            let outcome = chain.run(Sink::new_buffer(chain.result_type()), None)?;
            Ok(outcome.buffer.expect("the sink makes a buffer"))
        })
    }

    /// The sorted elements and the values of [`Chain::sort_values`] or [`Chain::argsort`].
    pub fn to_vec_with_keys<K: Element, V: Element>(&self) -> Result<(Vec<K>, Vec<V>)> {
        self.checked(|chain| {
            let (mut keys, mut values) = self.allocate(chain, |count| Ok((room_for(count)?, room_for(count)?)))?;
            let report = chain.run(sink_for(&mut values), Some(sink_for(&mut keys)))?.report;
            Ok((trimmed(keys, report), trimmed(values, report)))
        })
    }

    /// Like [`to_vec_with_keys`](Self::to_vec_with_keys), in new buffers.
    pub fn to_buffer_with_keys(&self) -> Result<(Buffer, Buffer)> {
        self.checked(|chain| {
            let sinks = (Sink::new_buffer(chain.result_type()), Sink::new_buffer(chain.element_type()));
            let Outcome { keys, buffer, .. } = chain.run(sinks.0, Some(sinks.1))?;
            Ok(keys.zip(buffer).expect("both sinks make buffers"))
        })
    }
}
