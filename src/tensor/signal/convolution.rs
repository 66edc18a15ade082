//! Convolution and correlation of tensors, by the definition or through Fourier transforms.
//!
//! The transforms give every output about the error that the largest one has, and spread a NaN over them all. So the
//! magnitudes of the operands are convolved too, which gives the size of each output's own terms. Outputs that are not
//! finite, or whose terms are small beside the largest, are then computed by the definition.

use crate::error::{Result, Tuple, ensure};
use crate::kernels::convolution::{self, MAX_EXTENT, Matrix, Pair};
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fft::plan::handy_length;
use crate::kernels::fft::request::{FftKind, FftOptions};
use crate::kernels::operations::Op;
use crate::tensor::elementwise::{binary, choose, unary};
use crate::tensor::graph::bounds::with_graph;
use crate::tensor::reduce::{ReduceOptions, Reduction};
use crate::tensor::results::evaluate;
use crate::{Buffer, Tensor};

/// An output from the transforms is kept if its terms' magnitudes sum to this share of the largest such sum.
const TRUSTED_SHARE: f64 = 1.0 / 64.0;
/// For each of their elements, the transforms take as long as this many products in the direct kernel.
const TRANSFORM_COST: usize = 600;
/// Below these numbers of elements, the direct kernel and the transforms get no quicker, as the GPU is not filled.
const FEWEST_OUTPUTS: usize = 1 << 15;
const FEWEST_TRANSFORMED: usize = 1 << 18;

/// Which part of a convolution or a correlation is wanted.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvolveMode {
    /// Every position at which the operands overlap.
    Full = 1,
    /// The middle. In one dimension it is as long as the longer operand, and in two it has the first one's shape.
    Same = 2,
    /// The positions at which one operand lies wholly within the other.
    Valid = 3,
}

impl Tensor {
    /// The convolution of two vectors, as NumPy's `convolve`, or of two matrices, as SciPy's `convolve2d`.
    ///
    /// Integers are exact. Long floats go through Fourier transforms, except for the outputs that those would spoil.
    pub fn convolve(&self, other: &Self, mode: ConvolveMode) -> Result<Self> {
        let part = Part::new(self.shape(), other.shape(), mode, false)?;
        with_graph(self.device(), |_| part.of(self, other))
    }

    /// The convolution with `other` reversed and conjugated: NumPy's `correlate`, or SciPy's `correlate2d`.
    pub fn correlate(&self, other: &Self, mode: ConvolveMode) -> Result<Self> {
        let part = Part::new(self.shape(), other.shape(), mode, true)?;
        with_graph(self.device(), |_| {
            let mut reversed =
                if other.dtype.kind() == Kind::Complex { unary(Op::Conj, other)? } else { other.clone() };
            for (axis, &extent) in (0..).zip(other.shape()) {
                reversed = reversed.slice(axis, extent - 1, extent, -1)?;
            }
            part.of(self, &reversed)
        })
    }
}

/// A vector is one row.
fn as_pair(values: &[usize], row: usize) -> Pair {
    if let [row, column] = *values { [row, column] } else { [row, values[0]] }
}

/// A part of the full convolution, along each axis.
struct Part {
    start: Vec<usize>,
    shape: Vec<usize>,
    /// Lengths at which a circular convolution has the same part.
    periods: Vec<usize>,
}

impl Part {
    fn new(first: &[usize], second: &[usize], mode: ConvolveMode, correlates: bool) -> Result<Self> {
        let shapes = format_args!("the shapes {} and {}", Tuple(first), Tuple(second));
        let (ndim, pairs) = (first.len(), || first.iter().copied().zip(second.iter().copied()));
        ensure!(
            ndim == second.len() && matches!(ndim, 1 | 2),
            InvalidArgument,
            "a convolution takes two vectors or two matrices, not {shapes}"
        );
        ensure!(
            pairs().all(|(n, m)| n > 0 && m > 0),
            InvalidArgument,
            "a convolution takes no empty operand, and has {shapes}"
        );
        ensure!(
            pairs().all(|(n, m)| n + m <= MAX_EXTENT),
            Unsupported,
            "a convolution of {shapes} is past the limit of {MAX_EXTENT} elements along an axis"
        );
        ensure!(
            mode != ConvolveMode::Valid || pairs().all(|(n, m)| n >= m) || pairs().all(|(n, m)| n <= m),
            InvalidArgument,
            "in the valid mode one operand must be at least as large as the other along both axes, unlike {shapes}"
        );
        let mut part = Self { start: Vec::new(), shape: Vec::new(), periods: Vec::new() };
        for (n, m) in pairs() {
            // Where the middle lies between two elements, these are NumPy's and SciPy's choices.
            let (start, extent) = match mode {
                ConvolveMode::Full => (0, n + m - 1),
                ConvolveMode::Same if ndim == 1 => ((n.min(m) - usize::from(!correlates || n >= m)) / 2, n.max(m)),
                ConvolveMode::Same => ((m - usize::from(!correlates)) / 2, n),
                ConvolveMode::Valid => (n.min(m) - 1, n.abs_diff(m) + 1),
            };
            let least = (start + extent).max(n + m - 1 - start);
            part.start.push(start);
            part.shape.push(extent);
            part.periods.push(if least <= 2 { least } else { handy_length(least) });
        }
        Ok(part)
    }

    fn of(&self, first: &Tensor, second: &Tensor) -> Result<Tensor> {
        let dtype = first.dtype.promote(second.dtype);
        let wide = match dtype {
            DType::F16 => DType::F32,
            // Sums that wrap have the same low bits in a wider type.
            _ if dtype.is_narrow() => DType::I32,
            _ => dtype,
        };
        let mut operands = [first.converted(wide)?.contiguous()?, second.converted(wide)?.contiguous()?];
        if first.size() < second.size() {
            operands.reverse();
        }
        evaluate(&[&operands[0], &operands[1]])?;
        let is_transformed = wide.kind() >= Kind::Float && self.is_quicker_by_transforms(first.shape(), second.shape());
        if is_transformed { self.repaired(&operands) } else { self.direct(&operands, None) }?.converted(dtype)
    }

    fn is_quicker_by_transforms(&self, first: &[usize], second: &[usize]) -> bool {
        let terms: usize = first.iter().zip(second).map(|(n, m)| n.min(m)).product();
        let (outputs, transformed): (usize, usize) = (self.shape.iter().product(), self.periods.iter().product());
        let direct = outputs.max(FEWEST_OUTPUTS).saturating_mul(terms);
        transformed < 1 << 31 && transformed.max(FEWEST_TRANSFORMED) * TRANSFORM_COST < direct
    }

    fn direct(&self, operands: &[Tensor; 2], known: Option<&Buffer>) -> Result<Tensor> {
        let matrix = |operand: &Tensor| {
            operand.stored()?.bytes().map(|buffer| Matrix { buffer, shape: as_pair(operand.shape(), 1) })
        };
        let (matrices, dtype) = ([matrix(&operands[0])?, matrix(&operands[1])?], operands[0].dtype);
        let buffer = convolution::direct(&matrices, dtype, (as_pair(&self.start, 0), as_pair(&self.shape, 1)), known)?;
        Ok(Tensor::from_result(buffer, dtype, &self.shape))
    }

    fn repaired(&self, operands: &[Tensor; 2]) -> Result<Tensor> {
        let estimate = self.cut(self.circular(operands)?)?;
        let sizes = self.circular(&[unary(Op::Abs, &operands[0])?, unary(Op::Abs, &operands[1])?])?;
        let largest = sizes.reduce(Reduction::Max, &ReduceOptions::default())?;
        let least = binary(Op::Multiply, &largest, TRUSTED_SHARE)?;
        let is_large = binary(Op::GreaterEqual, &self.cut(sizes)?, &least)?;
        let is_finite = unary(Op::IsFinite, &estimate)?;
        let known = binary(Op::LogicalAnd, &is_large, &is_finite)?.astype(DType::U32)?;
        let known = known.contiguous()?;
        let others = self.direct(operands, Some(&known.stored()?.bytes()?))?;
        choose(&known, &estimate, &others)
    }

    fn circular(&self, [first, second]: &[Tensor; 2]) -> Result<Tensor> {
        let (forward, inverse) = match first.dtype.kind() {
            Kind::Complex => (FftKind::Forward, FftKind::Inverse),
            _ => (FftKind::RealForward, FftKind::RealInverse),
        };
        let options = FftOptions { lengths: Some(&self.periods), ..FftOptions::default() };
        let spectra = [first.fft(forward, &options)?, second.fft(forward, &options)?];
        binary(Op::Multiply, &spectra[0], &spectra[1])?.fft(inverse, &options)
    }

    fn cut(&self, whole: Tensor) -> Result<Tensor> {
        (0..self.shape.len())
            .try_fold(whole, |part, axis| part.slice(axis as isize, self.start[axis], self.shape[axis], 1))
    }
}
