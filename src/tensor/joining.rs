//! Tensors that are put together from others: joined, rolled, padded, tiled and repeated.

use super::elementwise::{binary, choose};
use super::indexing::positions;
use super::layout::{Tuple, checked_axis};
use super::reduce::{ReduceOptions, Reduction};
use super::scan::ScanOptions;
use crate::Tensor;
use crate::error::{Result, ensure, error};
use crate::kernels::constant::Number;
use crate::kernels::dtype::DType;
use crate::kernels::fused::{self, Function};
use crate::kernels::operations::{Op, Typed, result_type};

/// A lazy join reads every part for each element, so it is for this many parts at most.
const FEW_PARTS: usize = 6;
/// A part that is written in shorter runs than this uses only some of each cache line.
const SHORT_RUN_BYTES: usize = 64;
/// Up to this many elements, launches cost more than reads.
const SMALL: usize = 1 << 16;

/// What [`Tensor::pad`] puts beyond the ends of `a b c`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Padding {
    /// A number.
    Constant(Number),
    /// `a a | a b c | c c`
    Edge,
    /// `b c | a b c | a b`
    Wrap,
    /// `c b | a b c | b a`
    Reflect,
    /// `b a | a b c | c b`
    Symmetric,
}

impl Tensor {
    /// Joins tensors along an axis that they have. Their other axes are equal, and their types are promoted.
    pub fn concatenate(parts: &[&Self], axis: isize) -> Result<Self> {
        let first = *parts.first().ok_or_else(|| error!(InvalidArgument, "need at least one array to concatenate"))?;
        ensure!(first.ndim() > 0, InvalidArgument, "zero-dimensional arrays cannot be concatenated");
        let (axis, mut shape) = (checked_axis(axis, first.ndim())?, first.shape().to_vec());
        for (number, part) in parts.iter().enumerate().skip(1) {
            let fits = |own: usize| own == axis || part.shape()[own] == shape[own];
            ensure!(
                part.ndim() == first.ndim() && (0..first.ndim()).all(fits),
                InvalidArgument,
                "the arrays must have the same shape except along axis {axis}, but the first has {} and the one at \
                 index {number} has {}",
                Tuple(first.shape()),
                Tuple(part.shape())
            );
            ensure!(part.device() == first.device(), InvalidHandle, "the arrays to join are on different devices");
            shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
        }
        let dtype = result_type(
            &Vec::from_iter(parts.iter().map(|part| Typed::Tensor(part.dtype()))),
            first.device().info().features,
        )?;
        let zeros = Self::full(first.device(), dtype, &shape, 0)?;
        let parts = Vec::from_iter(parts.iter().copied().filter(|part| part.size() > 0));
        if parts.is_empty() {
            return Ok(zeros);
        }
        let run_bytes = shape[axis..].iter().product::<usize>() / parts.len() * dtype.size();
        let is_interleaved = run_bytes < SHORT_RUN_BYTES && shape[..axis].iter().any(|&length| length > 1);
        let is_large = zeros.size() > SMALL;
        if parts.len() == 1 || parts.len() <= FEW_PARTS && (is_interleaved || !is_large) {
            return join_lazily(&parts, axis, &zeros);
        }
        // Interleaved parts are laid one after another, and then transposed in one pass.
        let stored_axis = if is_interleaved && is_large { 0 } else { axis };
        let stored_shape = zeros.move_axis(axis as isize, stored_axis as isize)?;
        let stored =
            Self::from_result(fused::allocate(first.device(), dtype, zeros.size())?, dtype, stored_shape.shape());
        let (joined, mut start) = (stored.move_axis(stored_axis as isize, axis as isize)?, 0);
        for part in parts {
            joined.slice(axis as isize, start, part.shape()[axis], 1)?.assign(part)?;
            start += part.shape()[axis];
        }
        joined.contiguous()
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack(parts: &[&Self], axis: isize) -> Result<Self> {
        if let Some([one, other]) = parts.windows(2).find(|pair| pair[0].shape() != pair[1].shape()) {
            let (one, other) = (Tuple(one.shape()), Tuple(other.shape()));
            return Err(error!(InvalidArgument, "the arrays to stack must have one shape, not {one} and {other}"));
        }
        let parts = parts.iter().map(|part| part.expand_dims(axis)).collect::<Result<Vec<_>>>()?;
        Self::concatenate(&Vec::from_iter(&parts), axis)
    }

    /// Moves the elements along each axis by its shift. Those that pass one end come back at the other. It is lazy.
    pub fn roll(&self, axes_and_shifts: &[(isize, isize)]) -> Result<Self> {
        let mut shifts = vec![0; self.ndim()];
        for &(axis, shift) in axes_and_shifts {
            let axis = checked_axis(axis, self.ndim())?;
            let length = self.shape()[axis].max(1);
            shifts[axis] = (shifts[axis] + shift.rem_euclid(length as isize) as usize) % length;
        }
        let shifted = shifts.into_iter().enumerate().filter(|&(_, shift)| shift > 0 && self.size() > 0);
        self.gather_axes(shifted.map(|(axis, shift)| self.shifted(&ROLL, axis, shift, self.shape()[axis])))
    }

    /// Adds elements before and after each axis. It is lazy.
    pub fn pad(&self, widths: &[[usize; 2]], padding: Padding) -> Result<Self> {
        let (given, ndim) = (widths.len(), self.ndim());
        ensure!(given == ndim, InvalidArgument, "there are widths for {given} axes, but the array has {ndim}");
        let padded =
            |(&length, &[before, after]): (&usize, &[usize; 2])| length.saturating_add(before).saturating_add(after);
        let shape = Vec::from_iter(self.shape().iter().zip(widths).map(padded));
        let grown = || (0..ndim).filter(|&axis| shape[axis] > self.shape()[axis]);
        let (function, constant) = match padding {
            Padding::Constant(number) => (&EDGE, Some(number)),
            Padding::Edge => (&EDGE, None),
            Padding::Wrap => (&WRAP, None),
            Padding::Reflect => (&REFLECT, None),
            Padding::Symmetric => (&SYMMETRIC, None),
        };
        if let Some(axis) = grown().find(|&axis| self.shape()[axis] == 0 && constant.is_none()) {
            return Err(error!(InvalidArgument, "the empty axis {axis} can be padded only with a constant"));
        }
        let outside = Self::full(self.device(), self.dtype(), &shape, constant.unwrap_or(Number::Int(0)))?;
        if self.size() == 0 {
            return Ok(outside);
        }
        let extended =
            self.gather_axes(grown().map(|axis| self.shifted(function, axis, widths[axis][0], shape[axis])))?;
        grown().filter(|_| constant.is_some()).try_fold(extended, |inside, axis| {
            let position = binary(Op::Subtract, &self.coordinates(axis, shape[axis])?, widths[axis][0])?;
            let is_inside = binary(Op::Less, &position, self.shape()[axis])?;
            choose(&is_inside, &inside, &outside)
        })
    }

    /// Lays copies side by side along each axis. The shape and the counts are lined up at their ends.
    pub fn tile(&self, counts: &[usize]) -> Result<Self> {
        let source = (self.ndim()..counts.len()).try_fold(self.clone(), |source, _| source.expand_dims(0))?;
        let axes = source.ndim() - counts.len()..;
        source.with_copies(&Vec::from_iter(axes.zip(counts.iter().copied()).filter(|&(_, count)| count != 1)), 0)
    }

    /// Repeats each element `count` times along an axis.
    pub fn repeat(&self, count: usize, axis: isize) -> Result<Self> {
        self.with_copies(&[(checked_axis(axis, self.ndim())?, count)], 1)
    }

    /// Repeats each element along an axis as often as its count says. It waits for the device, as the result's shape
    /// depends on the counts.
    pub fn repeat_each(&self, counts: &Self, axis: isize) -> Result<Self> {
        let axis = checked_axis(axis, self.ndim())?;
        let (mut shape, own) = (self.shape().to_vec(), counts.shape());
        let fits = own.len() <= 1 && (counts.size() == 1 || own == [shape[axis]]);
        ensure!(fits, InvalidArgument, "counts of shape {} do not fit an axis of size {}", Tuple(own), shape[axis]);
        let most = counts.end_of_values("the counts of repeats")?.saturating_sub(1);
        if counts.size() == 1 || most == 0 {
            return self.repeat(usize::try_from(most).unwrap_or(usize::MAX), axis as isize);
        }
        // The ends are summed in 32 bits, so a float sum shows whether they might wrap round.
        let is_safe = most * counts.size() as u128 <= u32::MAX.into() || {
            let as_float = ReduceOptions { dtype: Some(DType::F32), ..ReduceOptions::default() };
            counts.reduce(Reduction::Sum, &as_float)?.to_vec::<f32>()?[0] < 0.999 * u32::MAX as f32
        };
        ensure!(is_safe, Unsupported, "the counts of repeats add up to about 2^32 or more, which is too many");
        let running_sum =
            |counts: &Self| counts.scan(Op::Add, 0, &ScanOptions { dtype: Some(DType::U32), ..ScanOptions::default() });
        let ends = running_sum(counts)?;
        shape[axis] = ends.select(0, -1)?.to_vec::<u32>()?[0] as usize;
        if self.size() == 0 {
            return Self::full(self.device(), self.dtype(), &shape, 0);
        }
        // An element's source is the number of runs that end at or before it.
        let sources = running_sum(&ends.occurrences(shape[axis])?)?;
        let sources = (axis + 1..self.ndim()).try_fold(sources, |sources, _| sources.expand_dims(-1))?;
        self.gather_axes([Ok((axis, sources))])
    }

    /// A new tensor whose given axes, in rising order, have `count` copies: of the whole axis if `side` is 0, and of each
    /// element if it is 1.
    fn with_copies(&self, axes_and_counts: &[(usize, usize)], side: usize) -> Result<Self> {
        let (mut source, mut spread, mut shape) = (self.clone(), self.shape().to_vec(), self.shape().to_vec());
        for &(axis, count) in axes_and_counts.iter().rev() {
            source = source.expand_dims((axis + side) as isize)?;
            spread.insert(axis + side, count);
            shape[axis] = shape[axis].saturating_mul(count);
        }
        let shape = Vec::from_iter(shape.into_iter().map(|length| isize::try_from(length).unwrap_or(isize::MAX)));
        source.broadcast_to(&spread)?.copy()?.reshape(&shape)
    }

    /// The positions that `function` gives for an axis of `length` elements, in which this tensor starts at `start`.
    fn shifted(&self, function: &'static Function, axis: usize, start: usize, length: usize) -> Result<(usize, Self)> {
        Ok((axis, positions::along(function, self, axis, [start, length])?))
    }

    /// A new, lazy tensor that reads the given axes, in rising order, at positions which broadcast against the others.
    fn gather_axes(&self, axes_and_positions: impl IntoIterator<Item = Result<(usize, Self)>>) -> Result<Self> {
        let (mut source, mut all) = (self.clone(), Vec::new());
        for entry in axes_and_positions {
            let (axis, positions) = entry?;
            let (at, front) = ((all.len() + axis) as isize, all.len() as isize);
            source = source.expand_dims(at + 1)?.move_axis(at, front)?;
            all.push(positions);
        }
        if all.is_empty() { source.copy() } else { source.gather(&Vec::from_iter(&all)) }
    }
}

/// Chooses between the parts for each element of a tensor like `like`.
fn join_lazily(parts: &[&Tensor], axis: usize, like: &Tensor) -> Result<Tensor> {
    let (length, mut start, mut joined) = (like.shape()[axis], 0, None::<Tensor>);
    for part in parts {
        let spread = match part.shape()[axis] {
            own if own == 1 || own == length => part.astype(like.dtype())?,
            _ => part.gather_axes([part.shifted(&EDGE, axis, start, length)])?.astype(like.dtype())?,
        };
        joined = Some(match joined {
            None => spread,
            Some(earlier) => {
                let is_earlier = binary(Op::Less, &like.coordinates(axis, length)?, start)?;
                choose(&is_earlier, &earlier, &spread)?
            }
        });
        start += part.shape()[axis];
    }
    joined.expect("there is a part").copy()
}

/// A [`Function`] from a coordinate, and the start and the size of the source, to a position in the source.
macro_rules! position {
    ($name:literal, $body:expr) => {
        Function {
            name: $name,
            cost: 3,
            can_fail: false,
            define: |name, _, _| format!("fn {name}(at: u32, start: u32, size: u32) -> u32 {{\n    {}\n}}", $body),
        }
    };
}

static ROLL: Function = position!("roll", "return at - start + select(0u, size, at < start);");
static EDGE: Function = position!("pad_edge", "return min(max(at, start) - start, size - 1u);");
static WRAP: Function = position!("pad_wrap", beyond_ends("size", "period - 1u - rest"));
static SYMMETRIC: Function = position!("pad_symmetric", beyond_ends("size", "select(rest, size - 1u - rest, is_back)"));
static REFLECT: Function = position!(
    "pad_reflect",
    beyond_ends("max(size - 1u, 1u)", "min(select(rest + 1u, period - 1u - rest, is_back), size - 1u)")
);

/// Only the padding pays for a division. `inwards` is how far its source lies from the nearer end.
fn beyond_ends(period: &str, inwards: &str) -> String {
    format!(
        "var position = at - start;
    if position >= size {{
        let distance = select(position - size, start - 1u - at, at < start);
        let period = {period};
        let rest = distance % period;
        let is_back = distance / period % 2u == 1u;
        let inwards = {inwards};
        position = select(size - 1u - inwards, inwards, at < start);
    }}
    return position;"
    )
}
