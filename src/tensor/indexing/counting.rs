//! Counts and sums by group: `bincount` and `histogram`.

use super::bins::Bins;
use super::positions::{self, DROPPED, advance};
use crate::Tensor;
use crate::error::{Result, ensure};
use crate::kernels::constant::Number;
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::Function;
use crate::kernels::operations::Op;
use crate::tensor::elementwise::binary;
use crate::tensor::layout::Tuple;
use crate::tensor::reduce::{ReduceOptions, Reduction};

/// With more bins than this, an `f32` may guess a value's bin wrongly by more than one.
const MOST_EVEN_BINS: usize = 1 << 20;

impl Tensor {
    /// How often each number occurs in this tensor, which has one axis of integers that are not negative. With weights
    /// it gives their sums instead, as the device's widest float. It waits for the device, to find the largest number.
    pub fn bincount(&self, weights: Option<&Self>, min_length: usize) -> Result<Self> {
        ensure!(self.ndim() == 1, InvalidArgument, "bincount takes one axis, not the shape {}", Tuple(self.shape()));
        let is_real = weights.is_none_or(|weights| weights.dtype().kind() != Kind::Complex);
        ensure!(is_real, InvalidArgument, "the weights of bincount cannot be complex");
        let count = self.end_of_values("the numbers for bincount")?.max(min_length as u128);
        ensure!(count < DROPPED.into(), Unsupported, "bincount would have {count} bins; the limit is below 2^32");
        let weights = weights.map(|weights| weights.astype(self.widest(Kind::Float))).transpose()?;
        weigh(&Bins { numbers: self, count: count as usize }, weights.as_ref())
    }

    /// Counts points in a grid of bins. Each axis of the grid has the points' coordinates, in tensors of one shape, and
    /// the edges of its bins in rising order. A bin holds its lower edge, and the last holds both. With weights it gives
    /// their sums instead.
    pub fn histogram(axes: &[(&Self, &[f64])], weights: Option<&Self>) -> Result<Self> {
        ensure!(!axes.is_empty(), InvalidArgument, "a histogram needs at least one axis");
        let (points, mut shape, mut count) = (axes[0].0.shape(), Vec::new(), 1_usize);
        let mut numbers = Self::full(axes[0].0.device(), DType::U32, &[], 0)?;
        for &(values, edges) in axes.iter().rev() {
            let own = values.shape();
            ensure!(
                own == points,
                InvalidArgument,
                "the coordinates have the shapes {} and {}",
                Tuple(points),
                Tuple(own)
            );
            ensure!(edges.len() > 1, InvalidArgument, "bins need at least 2 edges, not {}", edges.len());
            ensure!(edges.is_sorted(), InvalidArgument, "the edges of bins must increase monotonically");
            numbers = advance(&numbers, &values.bin_numbers(edges)?, count as isize)?;
            count = count.saturating_mul(edges.len() - 1);
            ensure!(count < DROPPED as usize, Unsupported, "the histogram would have 2^32 bins or more");
            shape.insert(0, edges.len() as isize - 1);
        }
        weigh(&Bins { numbers: &numbers, count }, weights)?.reshape(&shape)
    }

    /// One more than the largest of these integers, or 0 if there are none. It waits for the device, and refuses a
    /// negative one.
    pub(in crate::tensor) fn end_of_values(&self, what: &str) -> Result<u128> {
        let dtype = self.dtype();
        ensure!(dtype.kind() <= Kind::Signed, InvalidArgument, "{what} must be integers, not {dtype}");
        if self.size() == 0 {
            return Ok(0);
        }
        // A negative number becomes a large one, so one reduction finds both.
        let unsigned = if dtype.size() == 8 { DType::U64 } else { DType::U32 };
        let mut bytes = [0; 16];
        let largest = self.astype(unsigned)?.reduce(Reduction::Max, &ReduceOptions::default())?;
        largest.read_bytes(&mut bytes[..unsigned.size()])?;
        let is_negative = dtype.kind() == Kind::Signed && bytes[unsigned.size() - 1] >= 0x80;
        ensure!(!is_negative, InvalidArgument, "{what} must not be negative");
        Ok(u128::from_le_bytes(bytes) + 1)
    }

    /// How often each of these `u32` below `count` occurs.
    pub(in crate::tensor) fn occurrences(&self, count: usize) -> Result<Self> {
        Bins { numbers: self, count }.counts()
    }

    /// The bin of each element, or [`DROPPED`].
    fn bin_numbers(&self, edges: &[f64]) -> Result<Self> {
        let dtype = match self.dtype() {
            own if own.is_narrow() => DType::F32,
            own if own.is_integer() && self.widest(Kind::Float) == DType::F64 => DType::F64,
            own => own,
        };
        ensure!(dtype.kind() != Kind::Complex, InvalidArgument, "a histogram cannot count {dtype}");
        // Edges that are rounded inwards to the values' own type compare with them just as the exact ones do.
        let (lower, last) = edges.split_at(edges.len() - 1);
        let lower = Vec::from_iter(lower.iter().map_while(|&edge| round(edge, dtype, true)));
        let Some((&first, last)) = lower.first().zip(round(last[0], dtype, false)) else {
            return Self::full(self.device(), DType::U32, self.shape(), DROPPED);
        };
        let (values, table, count) = (self.astype(dtype)?, edge_table(self, &lower, dtype)?, lower.len());
        let scalar = |number: f64| Self::full(self.device(), dtype, &[], number);
        let (span, top) = (last - first, Self::full(self.device(), DType::U32, &[], count - 1)?);
        let scale = count as f64 / span;
        let is_near = |(&edge, bin): (&f64, u32)| ((edge - first) * scale - f64::from(bin)).abs() < 0.25;
        let is_even = dtype.kind() == Kind::Float
            && count <= MOST_EVEN_BINS
            && [span, scale].iter().all(|&factor| (factor as f32).is_normal())
            && lower.iter().zip(0..).all(is_near);
        let bin = if is_even {
            // The guess is the value's bin or the next.
            let guess = Self::call(&GUESS, &[&values, &scalar(first)?, &scalar(scale)?, &top], DType::U32)?;
            let is_below = binary(Op::Less, &values, &table.gather(&[&guess])?)?;
            binary(Op::Subtract, &guess, &is_below)?
        } else {
            // A binary search, as lazy steps that fuse with the counting.
            let mut steps = (0..count.next_power_of_two().ilog2()).rev();
            steps.try_fold(Self::full(self.device(), DType::U32, &[], 0)?, |bin, bit| {
                let probe = positions::call(&PROBE, &[&bin], &[1 << bit, count - 1])?;
                Self::call(&CHOOSE, &[&values, &table.gather(&[&probe])?, &bin, &probe], DType::U32)
            })?
        };
        Self::call(&INSIDE, &[&values, &scalar(first)?, &scalar(last)?, &bin], DType::U32)
    }
}

fn weigh(bins: &Bins<'_>, weights: Option<&Tensor>) -> Result<Tensor> {
    let Some(weights) = weights else { return bins.counts()?.astype(bins.numbers.widest(Kind::Signed)) };
    let (own, wanted) = (weights.shape(), bins.numbers.shape());
    ensure!(
        own == wanted,
        InvalidArgument,
        "the weights have the shape {}, and the values {}",
        Tuple(own),
        Tuple(wanted)
    );
    let sum = |weights: &Tensor| {
        let zeros = Tensor::full(weights.device(), weights.dtype(), &[bins.count], 0)?;
        bins.totals(Op::Add, weights)?.onto(&zeros, |bins| Ok(bins.clone()))
    };
    if weights.dtype().kind() != Kind::Complex {
        return sum(weights);
    }
    binary(Op::Complex, &sum(&weights.real()?)?, &sum(&weights.imag()?)?)
}

/// The nearest value of a type at or above the edge, or else at or below it, if the type has one.
fn round(edge: f64, dtype: DType, up: bool) -> Option<f64> {
    if dtype.is_integer() {
        let span = 2_f64.powi(8 * dtype.size() as i32);
        let least = if dtype.kind() == Kind::Signed { -span / 2.0 } else { 0.0 };
        let (most, whole) = ((least + span).next_down().floor(), if up { edge.ceil() } else { edge.floor() });
        return (if up { whole <= most } else { whole >= least }).then(|| whole.clamp(least, most));
    }
    let near = edge as f32;
    Some(match dtype {
        DType::F64 => edge,
        _ if up && f64::from(near) < edge => near.next_up().into(),
        _ if !up && f64::from(near) > edge => near.next_down().into(),
        _ => near.into(),
    })
}

fn edge_table(beside: &Tensor, edges: &[f64], dtype: DType) -> Result<Tensor> {
    let mut bytes = Vec::with_capacity(edges.len() * dtype.size());
    for &edge in edges {
        let words = Number::Float(edge).to_constant(dtype)?.words;
        bytes.extend_from_slice(&bytemuck::bytes_of(&words)[..dtype.size()]);
    }
    Tensor::from_bytes(beside.device(), dtype, &[edges.len()], &bytes)
}

static GUESS: Function = Function {
    name: "guess_bin",
    cost: 5,
    can_fail: false,
    define: |name, inputs, _| {
        let ty = inputs[0].wgsl();
        format!(
            "fn {name}(value: {ty}, first: {ty}, scale: {ty}, top: u32) -> u32 {{
    return min(u32(f32((value - first) * scale) + 0.5), top);
}}"
        )
    },
};

static PROBE: Function = Function {
    name: "probe_bin",
    cost: 2,
    can_fail: false,
    define: |name, _, _| format!("fn {name}(bin: u32, step: u32, top: u32) -> u32 {{ return min(bin + step, top); }}"),
};

static CHOOSE: Function = Function {
    name: "choose_bin",
    cost: 2,
    can_fail: false,
    define: |name, inputs, _| {
        let ty = inputs[0].wgsl();
        format!(
            "fn {name}(value: {ty}, edge: {ty}, bin: u32, probe: u32) -> u32 {{
    return select(bin, probe, value >= edge);
}}"
        )
    },
};

static INSIDE: Function = Function {
    name: "inside_edges",
    cost: 3,
    can_fail: false,
    define: |name, inputs, _| {
        let ty = inputs[0].wgsl();
        format!(
            "fn {name}(value: {ty}, first: {ty}, last: {ty}, bin: u32) -> u32 {{
    return select({DROPPED}u, bin, value >= first && value <= last);
}}"
        )
    },
};
