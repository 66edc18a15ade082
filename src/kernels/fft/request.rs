//! Checks what a user asks for, and turns it into one step for each axis. Needs no device.

use crate::Features;
use crate::error::{Result, Tuple, ensure};
use crate::kernels::dtype::{DType, Kind};

/// Angles are reduced in 32-bit integers, which bounds the length.
pub(super) const MAX_LENGTH: usize = 1 << 31;

/// A Fourier transform. Those with a real side hold only the first `n / 2 + 1` elements of the complex side along the
/// last of their axes, as the rest are their conjugates.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FftKind {
    /// Complex to complex: NumPy's `fft`.
    Forward = 1,
    /// Complex to complex: `ifft`.
    Inverse = 2,
    /// Real to complex: `rfft`.
    RealForward = 3,
    /// Complex to real: `irfft`.
    RealInverse = 4,
    /// Complex to real: `hfft`.
    HermitianForward = 5,
    /// Real to complex: `ihfft`.
    HermitianInverse = 6,
}

/// Which direction of a transform is divided by its length.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FftNorm {
    /// The inverse.
    #[default]
    Backward = 0,
    /// Both, by the length's square root.
    Ortho = 1,
    /// The forward one.
    Forward = 2,
}

/// The axes, lengths and scale of a Fourier transform.
#[derive(Clone, Copy, Debug, Default)]
pub struct FftOptions<'a> {
    /// The default is all axes, or the last ones if `lengths` is given.
    pub axes: Option<&'a [isize]>,
    /// The transform's length along each of the axes, to which the input is cut, or padded with zeros. The default is
    /// the input's own, but `2 * (m - 1)` where `m` complex numbers become real ones.
    pub lengths: Option<&'a [usize]>,
    /// How the result is scaled.
    pub norm: FftNorm,
}

impl<'a> FftOptions<'a> {
    /// The defaults, along these axes.
    pub fn along(axes: &'a [isize]) -> Self {
        Self { axes: Some(axes), ..Self::default() }
    }

    /// The axes, counted from the start. As in NumPy, one that is repeated is transformed again.
    pub(crate) fn checked_axes(&self, shape: &[usize]) -> Result<Vec<usize>> {
        let (ndim, count, tuple) = (shape.len(), self.lengths.map(<[usize]>::len), Tuple(shape));
        let Some(axes) = self.axes else {
            let count = count.unwrap_or(ndim);
            ensure!(
                count <= ndim,
                InvalidArgument,
                "{count} lengths were given for the {ndim} axes of the shape {tuple}"
            );
            return Ok((ndim - count..ndim).collect());
        };
        if let Some(lengths) = self.lengths {
            ensure!(
                lengths.len() == axes.len(),
                InvalidArgument,
                "the lengths {lengths:?} do not match the axes {axes:?}; give one length for each axis"
            );
        }
        let checked = axes.iter().map(|&axis| {
            let position = if axis < 0 { ndim.wrapping_add_signed(axis) } else { axis as usize };
            ensure!(position < ndim, OutOfRange, "axis {axis} is out of range for the shape {tuple}");
            Ok(position)
        });
        checked.collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    Complex,
    FromReal,
    ToReal,
}

impl FftKind {
    fn domain(self) -> Domain {
        match self {
            Self::Forward | Self::Inverse => Domain::Complex,
            Self::RealForward | Self::HermitianInverse => Domain::FromReal,
            Self::RealInverse | Self::HermitianForward => Domain::ToReal,
        }
    }

    fn is_inverse(self) -> bool {
        matches!(self, Self::Inverse | Self::RealInverse | Self::HermitianInverse)
    }
}

/// A transform along the middle axis of a C-order array of the shape `[outer, extent, inner]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub outer: usize,
    pub extent: usize,
    pub inner: usize,
    pub length: usize,
    pub domain: Domain,
    pub is_inverse: bool,
    pub scale: f64,
    /// What the step reads. Its parts have the precision of all the arithmetic.
    pub input: DType,
}

pub(crate) fn complex_of(real: DType) -> DType {
    real.promote(DType::C64)
}

impl Step {
    pub fn output(&self) -> DType {
        if self.domain == Domain::ToReal { self.input.real() } else { complex_of(self.input) }
    }

    pub fn output_extent(&self) -> usize {
        if self.domain == Domain::FromReal { self.length / 2 + 1 } else { self.length }
    }
}

/// A checked request.
pub(crate) struct Transform {
    /// There are none if there are no axes.
    pub steps: Vec<Step>,
    /// The result's.
    pub shape: Vec<usize>,
    /// NumPy's type for the result. The last step's own is wider if this is `float16`.
    pub dtype: DType,
}

impl Transform {
    pub fn new(
        kind: FftKind,
        options: &FftOptions<'_>,
        dtype: DType,
        shape: &[usize],
        features: Features,
    ) -> Result<Self> {
        let (domain, axes, tuple) = (kind.domain(), options.checked_axes(shape)?, Tuple(shape));
        dtype.check_on(features)?;
        ensure!(
            domain != Domain::FromReal || dtype.kind() != Kind::Complex,
            InvalidArgument,
            "a transform of real numbers cannot take {dtype}; pass the real part, or use a complex transform"
        );
        ensure!(
            domain == Domain::Complex || !axes.is_empty(),
            InvalidArgument,
            "a real transform needs an axis, and none was given for the shape {tuple}"
        );
        let float = if dtype.kind() < Kind::Float { DType::widest(Kind::Float, features) } else { dtype.real() };
        let real = float.promote(DType::F32);
        let mut input = if dtype.kind() == Kind::Complex || domain == Domain::ToReal { complex_of(real) } else { real };

        // The last axis has the real side, so it goes first from real numbers, and last to them.
        let mut order = Vec::from_iter(0..axes.len());
        if domain != Domain::ToReal {
            order.reverse();
        }
        let mut transform = Self { steps: Vec::new(), shape: shape.to_vec(), dtype };
        for position in order {
            let axis = axes[position];
            let domain = if position + 1 == axes.len() { domain } else { Domain::Complex };
            let usual =
                if domain == Domain::ToReal { shape[axis].saturating_sub(1).saturating_mul(2) } else { shape[axis] };
            let length = options.lengths.map_or(usual, |lengths| lengths[position]);
            ensure!(
                length > 0,
                InvalidArgument,
                "the transform along axis {axis} of the shape {tuple} has a length of 0; it needs at least 1"
            );
            ensure!(length <= MAX_LENGTH, Unsupported, "a transform's length is at most {MAX_LENGTH}, not {length}");
            let scale = match (options.norm, kind.is_inverse()) {
                (FftNorm::Ortho, _) => (length as f64).sqrt().recip(),
                (FftNorm::Backward, true) | (FftNorm::Forward, false) => (length as f64).recip(),
                _ => 1.0,
            };
            let (outer, inner) = (product(&transform.shape[..axis]), product(&transform.shape[axis + 1..]));
            let (extent, is_inverse) = (transform.shape[axis], kind.is_inverse());
            let step = Step { outer, extent, inner, length, domain, is_inverse, scale, input };
            (input, transform.shape[axis]) = (step.output(), step.output_extent());
            transform.dtype = if domain == Domain::ToReal && axes.len() == 1 { float } else { input };
            transform.steps.push(step);
        }
        Ok(transform)
    }
}

/// It saturates, so that too large a count is refused and does not wrap.
pub(super) fn product(factors: &[usize]) -> usize {
    factors.iter().fold(1, |product, &factor| product.saturating_mul(factor))
}
