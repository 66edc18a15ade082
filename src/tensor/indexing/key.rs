//! NumPy's rules for keys: which axes an index takes, and where the axes of advanced indices go.

use std::ops::Range;

use super::positions::{self, Rule};
use crate::Tensor;
use crate::error::{Result, ensure, error};
use crate::kernels::dtype::DType;
use crate::shader::index_faults::IndexFault;
use crate::tensor::elementwise::choose;
use crate::tensor::layout::{Tuple, broadcast_shapes, checked_index};

/// One part of a key, as between the commas of NumPy's `t[2, 1:, None, ..., rows]`.
#[derive(Clone, Copy, Debug)]
pub enum Index<'a> {
    /// One position. A negative one counts from the end.
    Integer(isize),
    /// Python's `start:stop:step`, whose ends are clamped to the axis.
    Slice {
        /// The first position, or `None` for the end that the step leads away from.
        start: Option<isize>,
        /// The position to stop before, or `None` to go all the way.
        stop: Option<isize>,
        /// Any number but zero.
        step: isize,
    },
    /// A new axis of length 1.
    NewAxis,
    /// All of the axes that the other parts leave.
    Ellipsis,
    /// Positions of any integer type, or a mask of `bool` over as many axes as it has.
    Tensor(&'a Tensor),
    /// Positions in host memory, which are checked at once.
    Integers {
        /// The shape that they have.
        shape: &'a [usize],
        /// In C order.
        values: &'a [i64],
    },
    /// Positions that are taken modulo the axis's length.
    Wrapped(&'a Tensor),
    /// Positions that are clamped to the axis, so that a negative one is 0.
    Clipped(&'a Tensor),
}

impl<'a> Index<'a> {
    /// A whole axis: Python's `:`.
    pub const ALL: Self = Self::Slice { start: None, stop: None, step: 1 };

    fn mask(self) -> Option<&'a Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor).filter(|it| it.dtype() == DType::Bool) } else { None }
    }

    fn axes_taken(self) -> usize {
        if matches!(self, Self::NewAxis | Self::Ellipsis) { 0 } else { self.mask().map_or(1, Tensor::ndim) }
    }

    fn is_plain(self) -> bool {
        matches!(self, Self::Integer(_) | Self::Slice { .. } | Self::NewAxis | Self::Ellipsis)
    }
}

/// An advanced index, other than an integer.
struct Advanced<'a> {
    index: Index<'a>,
    /// The axes of the view that it takes. A mask with no axes has a new one.
    axes: Range<usize>,
    /// Its first axis in the tensor, for messages.
    named_axis: usize,
}

/// A key whose plain parts have been applied.
pub(super) struct Key<'a> {
    pub view: Tensor,
    advanced: Vec<Advanced<'a>>,
    /// Where the axes of the advanced indices go in the result.
    first: usize,
}

impl<'a> Key<'a> {
    pub fn new(tensor: &Tensor, key: &[Index<'a>]) -> Result<Self> {
        let (ndim, taken) = (tensor.ndim(), key.iter().map(|index| index.axes_taken()).sum::<usize>());
        let ellipses = key.iter().filter(|index| matches!(index, Index::Ellipsis)).count();
        ensure!(ellipses <= 1, OutOfRange, "an index can only have a single ellipsis ('...')");
        ensure!(
            taken <= ndim,
            OutOfRange,
            "too many indices for array: array is {ndim}-dimensional, but {taken} were indexed"
        );
        let (mut view, mut advanced) = (tensor.clone(), Vec::new());
        // Beside an advanced index an integer counts as one too. If a plain part lies between two, their axes go first.
        let (mut first, mut last_advanced) = (0, None);
        let (mut at, mut named_axis) = (0, 0);
        for (number, &index) in key.iter().enumerate() {
            if !index.is_plain() || matches!(index, Index::Integer(_)) {
                first = last_advanced.replace(number).map_or(at, |last| if last + 1 == number { first } else { 0 });
            }
            match index {
                Index::Integer(value) => {
                    let position = checked_index(value as i64, named_axis, view.shape()[at])?;
                    view = view.select(at as isize, position as isize)?;
                }
                Index::Slice { start, stop, step } => {
                    let (start, count) = clamp_slice(start, stop, step, view.shape()[at])?;
                    view = view.slice(at as isize, start, count, step)?;
                    at += 1;
                }
                Index::NewAxis => {
                    view = view.expand_dims(at as isize)?;
                    at += 1;
                }
                Index::Ellipsis => (at, named_axis) = (at + ndim - taken, named_axis + ndim - taken),
                _ => {
                    check_advanced(index, &tensor.shape()[named_axis..], named_axis)?;
                    if index.axes_taken() == 0 {
                        view = view.expand_dims(at as isize)?;
                    }
                    let axes = at..at + index.axes_taken().max(1);
                    at = axes.end;
                    advanced.push(Advanced { index, axes, named_axis });
                }
            }
            named_axis += index.axes_taken();
        }
        Ok(Self { view, advanced, first })
    }

    pub fn is_plain(&self) -> bool {
        self.advanced.is_empty()
    }

    /// The view with `value` written to it, if that needs no wait: the one advanced index is a mask, and all that it
    /// selects gets the same value.
    pub fn masked(&self, value: &Tensor) -> Result<Option<Tensor>> {
        let [Advanced { index, axes, .. }] = &self.advanced[..] else { return Ok(None) };
        let Some(mask) = index.mask() else { return Ok(None) };
        let mut shape = [&self.view.shape()[..axes.start], &self.view.shape()[axes.end..]].concat();
        shape.insert(self.first, 1);
        let Ok(value) = fit(value, &shape) else { return Ok(None) };
        let value = with_new_axes(&value.select(self.first as isize, 0)?, axes.start, axes.len())?;
        let mask = with_new_axes(mask, mask.ndim(), self.view.ndim() - axes.end)?;
        choose(&mask, &value, &self.view).map(Some)
    }

    /// Resolves the advanced indices. It waits for the device if there is a mask.
    pub fn select(&self) -> Result<Selection> {
        let taken = || self.advanced.iter().flat_map(|advanced| advanced.axes.clone());
        let others = (0..self.view.ndim()).filter(|axis| !taken().any(|own| own == *axis));
        let mut view = self.view.permute(&Vec::from_iter(taken().chain(others).map(|axis| axis as isize)))?;
        let (mut picks, mut is_unique) = (Vec::new(), false);
        for &Advanced { index, ref axes, named_axis } in &self.advanced {
            let at = picks.len();
            let mut pick = |indices: &Tensor, rule| picks.push(Pick { indices: indices.clone(), rule, named_axis });
            match index {
                Index::Tensor(mask) if mask.dtype() == DType::Bool => {
                    let flat = mask.reshape(&[mask.size() as isize])?.flat_nonzero()?;
                    let mut merged = Vec::from_iter(view.shape().iter().map(|&length| length as isize));
                    merged.splice(at..at + axes.len(), [mask.size() as isize]);
                    if let Some(merged) = view.reshape_view(&merged)? {
                        view = merged;
                        pick(&flat, None);
                    } else {
                        positions::unravel(&flat, mask.shape())?.iter().for_each(|along| pick(along, None));
                    }
                    is_unique = true;
                }
                Index::Integers { shape, values } => {
                    let checked = values.iter().map(|&value| checked_index(value, named_axis, view.shape()[at]));
                    // What is gathered from or scattered to must be stored, so a longer axis is refused later.
                    let checked = checked.map(|position| Ok(position? as u32)).collect::<Result<Vec<_>>>()?;
                    pick(&Tensor::from_slice(view.device(), shape, &checked)?, None);
                    is_unique = checked.is_sorted_by(|earlier, later| earlier < later);
                }
                Index::Tensor(indices) => pick(indices, Some(Rule::Check)),
                Index::Wrapped(indices) => pick(indices, Some(Rule::Wrap)),
                Index::Clipped(indices) => pick(indices, Some(Rule::Clip)),
                _ => unreachable!("the plain parts have been applied"),
            }
        }
        let shapes = Vec::from_iter(picks.iter().map(|pick| pick.indices.shape()));
        let picked = broadcast_shapes(&shapes).map_err(|_| {
            let shapes = Vec::from_iter(shapes.iter().map(|shape| Tuple(shape).to_string())).join(" ");
            error!(OutOfRange, "shape mismatch: indexing arrays could not be broadcast together with shapes {shapes}")
        })?;
        let (count, (lengths, others)) = (picked.iter().product::<usize>(), view.shape().split_at(picks.len()));
        let shape = [&others[..self.first], &picked, &others[self.first..]].concat();
        for (pick, &length) in picks.iter_mut().zip(lengths) {
            ensure!(
                length > 0 || count == 0,
                OutOfRange,
                "every index is out of bounds for axis {} with size 0",
                pick.named_axis
            );
            pick.indices = with_new_axes(&pick.indices, pick.indices.ndim(), others.len() - self.first)?;
        }
        Ok(Selection {
            view: with_new_axes(&view, picks.len() + self.first, picked.len())?,
            picks,
            shape,
            picked: self.first..self.first + picked.len(),
            is_unique: count <= 1 || is_unique && self.advanced.len() == 1,
        })
    }
}

/// The indices along one axis, with axes of length 1 added so that they broadcast against the result.
#[derive(Clone)]
pub(super) struct Pick {
    pub indices: Tensor,
    /// `None` if they are `u32` and known to be in range.
    rule: Option<Rule>,
    named_axis: usize,
}

/// The elements that a key with advanced indices selects.
#[derive(Clone)]
pub(super) struct Selection {
    /// It has an axis for each pick, and then the result's axes, with length 1 for those in `picked`.
    pub view: Tensor,
    pub picks: Vec<Pick>,
    /// The result's.
    pub shape: Vec<usize>,
    /// The axes of the result that come from the indices.
    pub picked: Range<usize>,
    /// No element is selected twice.
    pub is_unique: bool,
}

impl Selection {
    /// The `u32` positions along each of the view's first axes.
    pub fn positions(&self, fault: IndexFault) -> Result<Vec<Tensor>> {
        let along = |(pick, &length): (&Pick, &usize)| match pick.rule {
            Some(rule) => positions::of(&pick.indices, rule, fault, pick.named_axis, length),
            None => Ok(pick.indices.clone()),
        };
        self.picks.iter().zip(self.view.shape()).map(along).collect()
    }

    pub fn gather(&self) -> Result<Tensor> {
        if self.shape.contains(&0) {
            return Tensor::full(self.view.device(), self.view.dtype(), &self.shape, 0);
        }
        self.view.gather(&Vec::from_iter(&self.positions(IndexFault::Read)?))
    }
}

/// Broadcasts a value to the shape of what it is written to.
pub(super) fn fit(value: &Tensor, shape: &[usize]) -> Result<Tensor> {
    value.clone().without_surplus_axes(shape.len())?.broadcast_to(shape).map_err(|_| {
        error!(
            InvalidArgument,
            "shape mismatch: value array of shape {} could not be broadcast to indexing result of shape {}",
            Tuple(value.shape()),
            Tuple(shape)
        )
    })
}

fn with_new_axes(tensor: &Tensor, at: usize, count: usize) -> Result<Tensor> {
    (0..count).try_fold(tensor.clone(), |tensor, _| tensor.expand_dims(at as isize))
}

/// `lengths` are those of the tensor's axes from `axis` on.
fn check_advanced(index: Index<'_>, lengths: &[usize], axis: usize) -> Result<()> {
    if let Some(mask) = index.mask() {
        for ((own, length), axis) in mask.shape().iter().zip(lengths).zip(axis..) {
            ensure!(
                own == length,
                OutOfRange,
                "boolean index did not match indexed array along axis {axis}; size of axis is {length} but size of \
                 corresponding boolean axis is {own}"
            );
        }
    } else if let Index::Tensor(indices) | Index::Wrapped(indices) | Index::Clipped(indices) = index {
        let dtype = indices.dtype();
        ensure!(dtype.is_integer(), OutOfRange, "arrays used as indices must be of integer type or masks, not {dtype}");
    }
    Ok(())
}

/// The first position of a slice, and how many it has.
fn clamp_slice(start: Option<isize>, stop: Option<isize>, step: isize, length: usize) -> Result<(usize, usize)> {
    ensure!(step != 0, InvalidArgument, "slice step cannot be zero");
    let length = length as isize;
    let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let clamp = |end: isize| (if end < 0 { end + length } else { end }).clamp(low, high);
    let (from, to) = if step > 0 { (low, high) } else { (high, low) };
    let (start, stop) = (start.map_or(from, clamp), stop.map_or(to, clamp));
    let count = ((stop - start) * step.signum()).max(0).unsigned_abs().div_ceil(step.unsigned_abs());
    Ok((if count == 0 { 0 } else { start as usize }, count))
}
