//! Random tensors. An element depends only on the seed, the stream and its place in C order, so it is the same
//! whether it is stored or computed inside other kernels.

use smallvec::SmallVec;

use super::elementwise::{Operand, binary};
use super::layout::{self, Layout};
use super::reduce::{ReduceOptions, Reduction};
use super::results::evaluate;
use crate::error::{Result, ensure};
use crate::kernels::constant::Number;
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::Function;
use crate::kernels::operations::{Op, narrow};
use crate::{Device, Tensor};

/// A standard distribution of floats.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// From 0 up to, but not including, 1.
    Uniform = 1,
    /// With a mean of 0 and a variance of 1.
    Normal = 2,
    /// With a mean of 1.
    Exponential = 3,
}

/// Picks a sequence of random numbers, from Philox4x32-10. Give each tensor its own stream.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RandomKey {
    /// The same seed and stream give the same numbers.
    pub seed: u64,
    /// The streams of a seed do not overlap.
    pub stream: u64,
}

static UNIFORM: Function = Function {
    name: "uniform",
    cost: 50,
    can_fail: false,
    define: |name, inputs, output| match output {
        DType::F16 => define(name, inputs, output, &[], "emc_op_random_uniform_f16(bits)"),
        _ => define_float(name, inputs, output, "uniform"),
    },
};

static NORMAL: Function = Function {
    name: "normal",
    cost: 90,
    can_fail: false,
    define: |name, inputs, output| define_float(name, inputs, output, "normal"),
};

static EXPONENTIAL: Function = Function {
    name: "exponential",
    cost: 75,
    can_fail: false,
    define: |name, inputs, output| define_float(name, inputs, output, "exponential"),
};

static INTEGER: Function = Function {
    name: "integers",
    cost: 90,
    can_fail: false,
    define: |name, inputs, output| {
        let (own, word) = (output.wgsl(), if output.size() == 8 { "u64" } else { "u32" });
        let offset = format!("emc_op_random_integer_{word}(bits, {word}(greatest) - {word}(low))");
        define(name, inputs, output, &["low", "greatest"], &format!("{own}({word}(low) + {offset})"))
    },
};

static PERMUTATION: Function = Function {
    name: "permutation",
    cost: 2000,
    can_fail: false,
    define: |name, inputs, output| {
        define(name, inputs, output, &["index", "count"], "emc_op_random_position(bits, index, count)")
    },
};

fn define_float(name: &str, inputs: &[DType], output: DType, distribution: &str) -> String {
    let suffix = if output == DType::F64 { "_f64" } else { "" };
    define(name, inputs, output, &[], &narrow(format!("emc_op_random_{distribution}{suffix}(bits)"), output))
}

/// Declares a function that gives `result` in terms of `bits`. It takes a counter, the parts of a key, and `own`.
fn define(name: &str, inputs: &[DType], output: DType, own: &[&str], result: &str) -> String {
    let (suffix, source): (_, &[_]) = match inputs[1] {
        DType::U64 => ("_u64", &["counter", "seed", "stream"]),
        _ => ("", &["counter", "seed_low", "seed_high", "stream_low", "stream_high"]),
    };
    let parameters = source.iter().chain(own).zip(inputs).map(|(name, dtype)| format!("{name}: {}", dtype.wgsl()));
    format!(
        "fn {name}({}) -> {} {{\n    let bits = emc_op_random_bits{suffix}({});\n    return {result};\n}}\n",
        Vec::from_iter(parameters).join(", "),
        output.wgsl(),
        source.join(", ")
    )
}

impl Tensor {
    /// Random floats. They are not for cryptography.
    pub fn random(
        device: &Device,
        dtype: DType,
        shape: &[usize],
        distribution: Distribution,
        key: RandomKey,
    ) -> Result<Self> {
        ensure!(dtype.kind() == Kind::Float, InvalidArgument, "random floats need a real float type, not {dtype}");
        let function = match distribution {
            Distribution::Uniform => &UNIFORM,
            Distribution::Normal => &NORMAL,
            Distribution::Exponential => &EXPONENTIAL,
        };
        draw(function, &counters(device, shape)?, key, &[], dtype)
    }

    /// Random integers or bools from `low` up to `high`, which is one of them only if `endpoint` is set.
    ///
    /// A bound that is a tensor is broadcast to `shape`, and the call then waits to check it.
    pub fn random_integers(
        device: &Device,
        dtype: DType,
        shape: &[usize],
        [low, high]: [Operand<'_>; 2],
        endpoint: bool,
        key: RandomKey,
    ) -> Result<Self> {
        ensure!(dtype.kind() < Kind::Float, InvalidArgument, "random integers need an integer type, not {dtype}");
        if shape.contains(&0) {
            return Self::full(device, dtype, shape, 0);
        }
        let [low, high] = [Bound::new(low)?, Bound::new(high)?];
        let (held, excess) = (dtype.range(), i128::from(!endpoint));
        let [least, past] = [*held.start(), held.end() + excess].map(Bound::Number);
        ensure!(!low.is_ever_below(&least, false)?, InvalidArgument, "`low` ({low}) is out of bounds for {dtype}");
        ensure!(!past.is_ever_below(&high, false)?, InvalidArgument, "`high` ({high}) is out of bounds for {dtype}");
        ensure!(
            !high.is_ever_below(&low, !endpoint)?,
            InvalidArgument,
            "there is no integer from `low` ({low}) up to `high` ({high})"
        );
        let drawn = if dtype == DType::Bool { DType::U8 } else { dtype };
        let bounds = [&low.less(0, device, drawn, shape)?, &high.less(excess, device, drawn, shape)?];
        draw(&INTEGER, &counters(device, shape)?, key, &bounds, drawn)?.astype(dtype)
    }

    /// The first `count` of the numbers under `population` in a random order. The time depends on `count` alone.
    pub fn random_permutation(
        device: &Device,
        dtype: DType,
        population: usize,
        count: usize,
        key: RandomKey,
    ) -> Result<Self> {
        ensure!(count <= population, InvalidArgument, "{count} distinct numbers cannot be drawn from {population}");
        ensure!(
            dtype.is_integer() && population as i128 <= dtype.range().end() + 1,
            InvalidArgument,
            "a permutation of {population} numbers needs an integer type that holds them, not {dtype}"
        );
        ensure!(
            u32::try_from(population).is_ok(),
            Unsupported,
            "a permutation has under 2^32 numbers, not {population}"
        );
        let [counter, population] = [0, population].map(|number| Self::full(device, DType::U32, &[], number));
        let own = [&counters(device, &[count])?, &population?];
        let permutation = draw(&PERMUTATION, &counter?, key, &own, DType::U32)?.astype(dtype)?;
        // It costs far more to compute than to load.
        evaluate(&[&permutation])?;
        Ok(permutation)
    }
}

/// Each element's place in C order.
fn counters(device: &Device, shape: &[usize]) -> Result<Tensor> {
    let count = layout::checked_size(shape)?;
    ensure!(u32::try_from(count).is_ok(), Unsupported, "a random tensor has under 2^32 elements, not {count}");
    Tensor::indices(device, shape, 0, &Layout::contiguous(shape).strides)
}

/// Calls a function that [`define`] declares.
fn draw(
    function: &'static Function,
    counter: &Tensor,
    key: RandomKey,
    own: &[&Tensor],
    dtype: DType,
) -> Result<Tensor> {
    let (device, mut parts) = (counter.device(), SmallVec::<[Tensor; 4]>::new());
    let features = device.info().features;
    dtype.check_on(features)?;
    ensure!(
        !device.is_recording(),
        InvalidArgument,
        "a recording cannot draw random numbers, as every run would get the same ones; draw them into a tensor \
         between runs"
    );
    for number in [key.seed, key.stream] {
        if features.i64 {
            parts.push(Tensor::full(device, DType::U64, &[], number)?);
        } else {
            parts.push(Tensor::full(device, DType::U32, &[], number as u32)?);
            parts.push(Tensor::full(device, DType::U32, &[], number >> 32)?);
        }
    }
    let operands = SmallVec::<[&Tensor; 8]>::from_iter([counter].into_iter().chain(&parts).chain(own.iter().copied()));
    Tensor::call(function, &operands, dtype)
}

/// An end of a range of integers.
enum Bound<'a> {
    Number(i128),
    Tensor(&'a Tensor),
}

impl<'a> Bound<'a> {
    fn new(operand: Operand<'a>) -> Result<Self> {
        let (bound, kind) = match operand {
            Operand::Number(Number::Int(number)) => (Self::Number(number), Kind::Signed),
            Operand::Number(number) => (Self::Number(number.parts()[0] as i128), number.kind()),
            Operand::Tensor(tensor) => (Self::Tensor(tensor), tensor.dtype().kind()),
        };
        ensure!(kind < Kind::Float, InvalidArgument, "the bounds of random integers must be integers, not floats");
        Ok(bound)
    }

    fn operand(&self) -> Operand<'a> {
        match *self {
            Self::Number(number) => Operand::Number(Number::Int(number)),
            Self::Tensor(tensor) => Operand::Tensor(tensor),
        }
    }

    fn is_ever_below(&self, other: &Self, or_equal: bool) -> Result<bool> {
        if let (Self::Number(own), Self::Number(other)) = (self, other) {
            return Ok(own < other || (or_equal && own == other));
        }
        let is_below =
            Tensor::apply(if or_equal { Op::LessEqual } else { Op::Less }, &[self.operand(), other.operand()])?;
        let mut answer = [0];
        is_below.reduce(Reduction::Any, &ReduceOptions::default())?.read_bytes(&mut answer)?;
        Ok(answer != [0])
    }

    /// The bound less `amount`, which `dtype` must hold.
    fn less(&self, amount: i128, device: &Device, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        match *self {
            Self::Number(number) => Tensor::full(device, dtype, &[], Number::Int(number - amount)),
            // The cast may wrap, and the difference then wraps back.
            Self::Tensor(tensor) => {
                let cast = tensor.astype(dtype)?.broadcast_to(shape)?;
                binary(Op::Subtract, &cast, Number::Int(amount))
            }
        }
    }
}

impl std::fmt::Display for Bound<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => write!(formatter, "{number}"),
            Self::Tensor(tensor) => write!(formatter, "an element of a {} tensor", tensor.dtype()),
        }
    }
}
