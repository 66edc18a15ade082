//! Follows an address through a node's view of its input.

use std::ops::Range;

use smallvec::SmallVec;

use super::expression::Input;
use crate::kernels::fused::{Address, Axis};
use crate::tensor::layout;

/// The coordinates along each axis at which a value matters. Elsewhere its address may lead anywhere, and it is
/// computed only to be dropped. It matters all along the axes past the last range.
pub(super) type Window = SmallVec<[Range<usize>; 2]>;

/// Like [`compose`], for the points in a window.
pub(super) fn compose_within(
    window: &Window,
    outer: &Address,
    axes: &[Axis],
    shape: &[usize],
    input: &Input,
) -> Option<Address> {
    if window.is_empty() {
        return compose(outer, axes, shape, input);
    }
    let to_corner = |address: &Address| -> isize {
        window
            .iter()
            .zip(&address.strides)
            .map(|(range, stride)| stride.wrapping_mul(range.start as isize))
            .fold(0, isize::wrapping_add)
    };
    let mut narrowed = SmallVec::<[Axis; 4]>::from_slice(axes);
    narrowed.iter_mut().zip(window).for_each(|(axis, range)| axis.extent = range.len());
    let mut inner =
        compose(&Address { offset: outer.offset + to_corner(outer), ..outer.clone() }, &narrowed, shape, input)?;
    inner.offset = inner.offset.wrapping_sub(to_corner(&inner));
    Some(inner)
}

/// The address in an input of the element that a node of this shape needs at `outer`. Strides cannot give it if a step
/// along some axis would carry from one of the input's runs to the next, as in a flattened transpose.
fn compose(outer: &Address, axes: &[Axis], shape: &[usize], input: &Input) -> Option<Address> {
    let runs = layout::runs(shape, &input.strides[..shape.len()]);
    if let [] | [(_, 1)] = runs[..] {
        return Some(Address { offset: outer.offset + input.offset, ..outer.clone() });
    }
    let mut inner = Address { offset: input.offset, strides: SmallVec::from_elem(0, outer.strides.len()) };
    let mut weight = 1;
    for (extent, stride) in runs {
        // Division rounds towards zero, so the digits of a negative stride are all negative.
        let digit = |place: isize| place / weight % extent as isize;
        let digits =
            Address { offset: digit(outer.offset), strides: outer.strides.iter().copied().map(digit).collect() };
        let [low, high] = digits.bounds(axes);
        if low < 0 || high >= extent as isize {
            return None;
        }
        inner.offset = inner.offset.wrapping_add(digits.offset.wrapping_mul(stride));
        for (own, digit) in inner.strides.iter_mut().zip(digits.strides) {
            *own = own.wrapping_add(digit.wrapping_mul(stride));
        }
        weight *= extent as isize;
    }
    Some(inner)
}
