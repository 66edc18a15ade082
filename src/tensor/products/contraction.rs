//! Sums of products over labelled axes, taken a pair of tensors at a time.

use std::cmp::Reverse;

use crate::Tensor;
use crate::error::{Result, ensure};
use crate::kernels::dtype::DType;
use crate::kernels::operations::{self, Typed};
use crate::tensor::layout::{Tuple, checked_axes};

/// Axes that have the same label are stepped through together.
pub(super) type Label = usize;

/// A tensor with a different label for each axis.
pub(super) struct Term {
    pub tensor: Tensor,
    pub labels: Vec<Label>,
}

impl Term {
    fn axis(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    fn has(&self, label: Label) -> bool {
        self.labels.contains(&label)
    }

    /// Those of its labels that pass a test, with the one that moves furthest in memory first, so that joining their
    /// axes needs no copy if it can be helped.
    fn labels_where(&self, is_wanted: impl Fn(Label) -> bool) -> Vec<Label> {
        let mut labels = Vec::from_iter(self.labels.iter().copied().filter(|&label| is_wanted(label)));
        labels.sort_by_key(|&label| Reverse(self.axis(label).map(|axis| self.tensor.strides()[axis].abs())));
        labels
    }

    /// A view with an axis for each of `labels`, which include its own. Those that it lacks have one element.
    fn arranged(&self, labels: &[Label]) -> Result<Tensor> {
        let axes = Vec::from_iter(labels.iter().filter_map(|&label| self.axis(label)).map(usize::cast_signed));
        let mut lacking = (0..).zip(labels).filter(|(_, label)| !self.has(**label));
        lacking.try_fold(self.tensor.permute(&axes)?, |tensor, (axis, _)| tensor.expand_dims(axis))
    }
}

/// The sum, over each label that is not in `output`, of the product of the terms. `extents` has each label's.
///
/// An axis of one element is broadcast to its label's extent.
pub(super) fn contract(terms: Vec<Term>, output: &[Label], extents: &[usize]) -> Result<Tensor> {
    let types = Vec::from_iter(terms.iter().map(|term| Typed::Tensor(term.tensor.dtype())));
    let dtype = operations::result_type(&types, terms[0].tensor.device().info().features)?;
    let mut contraction = Contraction { terms, output, extents, dtype };
    contraction.drop_single_axes()?;
    contraction.sum_own_axes()?;
    while let Some([first, second]) = contraction.next_pair() {
        let (b, a) = (contraction.terms.remove(second), contraction.terms.remove(first));
        let product = contraction.multiply(&a, &b)?;
        contraction.terms.insert(first, product);
    }
    contraction.terms[0].arranged(output)
}

struct Contraction<'a> {
    terms: Vec<Term>,
    output: &'a [Label],
    extents: &'a [usize],
    dtype: DType,
}

impl Contraction<'_> {
    fn drop_single_axes(&mut self) -> Result<()> {
        for term in &mut self.terms {
            while let Some(axis) = term.tensor.shape().iter().position(|&extent| extent == 1) {
                term.tensor = term.tensor.select(axis.cast_signed(), 0)?;
                term.labels.remove(axis);
            }
        }
        Ok(())
    }

    /// Whether the output has a label, or a term other than those at the positions `ignored`.
    fn is_needed(&self, label: Label, ignored: &[usize]) -> bool {
        self.output.contains(&label)
            || self.terms.iter().enumerate().any(|(at, term)| !ignored.contains(&at) && term.has(label))
    }

    /// Sums each term over the labels that nothing else has.
    fn sum_own_axes(&mut self) -> Result<()> {
        for at in 0..self.terms.len() {
            let Term { tensor, labels } = &self.terms[at];
            let (kept, summed): (Vec<_>, Vec<_>) =
                (0..labels.len()).partition(|&axis| self.is_needed(labels[axis], &[at]));
            if !summed.is_empty() {
                let tensor = tensor.sum_as(&Vec::from_iter(summed.into_iter().map(usize::cast_signed)), self.dtype)?;
                self.terms[at] = Term { tensor, labels: kept.into_iter().map(|axis| labels[axis]).collect() };
            }
        }
        Ok(())
    }

    /// The pair whose product takes the least work, and then is the smallest. Outer products come last.
    fn next_pair(&self) -> Option<[usize; 2]> {
        let cost = |&[first, second]: &[usize; 2]| {
            let (a, b) = (&self.terms[first], &self.terms[second]);
            let all = || a.labels.iter().chain(b.labels.iter().filter(|&&label| !a.has(label))).copied();
            let size = |size: usize, label: Label| size.saturating_mul(self.extents[label]);
            let result = all().filter(|&label| self.is_needed(label, &[first, second])).fold(1, size);
            let is_outer = !a.labels.iter().any(|&label| b.has(label));
            (is_outer, all().fold(1, size), result)
        };
        (0..self.terms.len()).flat_map(|second| (0..second).map(move |first| [first, second])).min_by_key(cost)
    }

    /// The product of two terms that are no longer in the list, summed over the labels that only they have.
    fn multiply(&self, a: &Term, b: &Term) -> Result<Term> {
        let (larger, is_shared) =
            (if a.tensor.size() >= b.tensor.size() { a } else { b }, |label| a.has(label) && b.has(label));
        let batch = larger.labels_where(|label| is_shared(label) && self.is_needed(label, &[]));
        let inner = larger.labels_where(|label| is_shared(label) && !batch.contains(&label));
        let [rows, columns] = [a, b].map(|term| term.labels_where(|label| !is_shared(label)));
        let labels = [&batch[..], &rows, &columns].concat();
        let tensor = if inner.is_empty() || labels == batch {
            let all = [&labels[..], &inner].concat();
            let axes = Vec::from_iter((labels.len()..all.len()).map(usize::cast_signed));
            a.arranged(&all)?.sum_of_products(&b.arranged(&all)?, &axes, self.dtype)?
        } else {
            let shape =
                |labels: &[Label]| Vec::from_iter(labels.iter().map(|&label| self.extents[label].cast_signed()));
            let matrices = |term: &Term, outer: &[Label]| {
                let sizes = [outer, &inner].map(|labels| shape(labels).iter().product());
                term.arranged(&[&batch[..], outer, &inner].concat())?.reshape(&[&shape(&batch)[..], &sizes].concat())
            };
            matrices(a, &rows)?.times_transpose(&matrices(b, &columns)?, self.dtype)?.reshape(&shape(&labels))?
        };
        Ok(Term { tensor, labels })
    }
}

impl Tensor {
    /// The sum of products over pairs of axes. The result has the rest of its own axes, and then the other's.
    pub fn tensordot(&self, other: &Self, own_axes: &[isize], other_axes: &[isize]) -> Result<Self> {
        let (own, others) = (checked_axes(own_axes, self.ndim())?, checked_axes(other_axes, other.ndim())?);
        ensure!(
            own.iter().map(|&axis| self.shape()[axis]).eq(others.iter().map(|&axis| other.shape()[axis])),
            InvalidArgument,
            "the axes {} of the shape {} do not match the axes {} of the shape {}",
            Tuple(own_axes),
            Tuple(self.shape()),
            Tuple(other_axes),
            Tuple(other.shape())
        );
        let label = |axis| others.iter().position(|&paired| paired == axis).map_or(self.ndim() + axis, |at| own[at]);
        let terms = vec![
            Term { tensor: self.clone(), labels: (0..self.ndim()).collect() },
            Term { tensor: other.clone(), labels: (0..other.ndim()).map(label).collect() },
        ];
        let output =
            Vec::from_iter(terms.iter().flat_map(|term| term.labels.clone()).filter(|label| !own.contains(label)));
        contract(terms, &output, &[self.shape(), other.shape()].concat())
    }
}
