//! The Rust API of chains.

use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::Pod;

use super::results::{Results, compound};
use crate::error::Result;
use crate::kernels::chains::input::Input;
use crate::kernels::chains::recipe::{
    Combiner, Constant, CpuFunction, DeviceChoice, Ending, Expression, Operation, Recipe, Step, StepKind, Value,
};
use crate::kernels::number::{Bits, Element, Storable};
use crate::{Buffer, Config, Device, Tensor};

/// Steps over the elements of an array. Nothing is checked or run until a result is asked for.
///
/// In a step's WGSL expression `x` is the running value, and `i` its index in the source.
#[derive(Clone)]
#[must_use]
pub struct Chain<'a>(pub(super) Recipe<'a>);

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
    pub fn starting_from<T: Storable>(self, initial: T) -> Self {
        Self { initial: Some((T::DTYPE.into(), bytemuck::bytes_of(&initial).into())), ..self }
    }

    /// The same for a reduction of vectors or structs. `T` has their layout.
    #[must_use]
    pub fn starting_from_compound<T: Pod>(self, initial: T) -> Self {
        Self { initial: Some((compound::<T>(), bytemuck::bytes_of(&initial).into())), ..self }
    }
}

impl<'a> Chain<'a> {
    /// A chain over a slice, a tensor or another [`Input`].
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

    /// Names an array of any length, which steps and helpers index, as in `name[x]`. An index past its end gives zero
    /// or another of its elements.
    pub fn table(mut self, name: impl Into<Cow<'a, str>>, table: impl Into<Input<'a>>) -> Self {
        self.0.tables.push((name.into(), table.into()));
        self
    }

    /// Names the one element of a tensor or a buffer as a number, or its two to four as a vector. They stay on the
    /// device, so a reduction's result can be used with no wait.
    pub fn scalar_from(mut self, name: impl Into<Cow<'a, str>>, elements: impl Into<Input<'a>>) -> Self {
        self.0.constants.push(Constant { name: name.into(), value: Value::Read(elements.into()) });
        self
    }

    /// Names a number. Another value of the same type compiles nothing.
    pub fn scalar<T: Element>(self, name: impl Into<Cow<'a, str>>, value: T) -> Self {
        self.vector(name, &[value])
    }

    /// Names a vector of two to four numbers.
    pub fn vector<T: Element>(mut self, name: impl Into<Cow<'a, str>>, value: &[T]) -> Self {
        self.0
            .constants
            .push(Constant { name: name.into(), value: Value::Given(T::TYPE, bytemuck::cast_slice(value).into()) });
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
    pub fn to_vec<T: Storable + Pod>(&self) -> Result<Vec<T>> {
        self.elements().to_vec()
    }

    /// Its elements, in a new buffer.
    pub fn to_buffer(&self) -> Result<Buffer> {
        self.elements().to_buffer()
    }

    /// Its elements, in a new tensor.
    pub fn to_tensor(&self) -> Result<Tensor> {
        self.elements().to_tensor()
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
    pub fn min<T: Storable + Pod>(&self) -> Result<T> {
        self.reduce(Operation::MIN).value()
    }

    /// See [`Operation::MAX`].
    pub fn max<T: Storable + Pod>(&self) -> Result<T> {
        self.reduce(Operation::MAX).value()
    }
}
