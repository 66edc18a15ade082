//! Fourier transforms of tensors.

use crate::Tensor;
use crate::error::Result;
use crate::kernels::fft::request::{FftKind, FftOptions, Transform};
use crate::kernels::fft::run::{self, Input};
use crate::tensor::graph::bounds::with_graph;
use crate::tensor::layout::{checked_size, inverse_order};

impl Tensor {
    /// A Fourier transform along some axes, with NumPy's result type. The first kernel computes any deferred steps as
    /// it reads the elements.
    ///
    /// ```
    /// use emcompute::tensor::{FftKind, FftOptions};
    /// use emcompute::{Config, Device, Tensor};
    ///
    /// let x = Tensor::from_slice(&Device::shared(Config::default())?, &[4], &[0.0_f32, 1.0, 0.0, -1.0])?;
    /// let spectrum = x.fft(FftKind::RealForward, &FftOptions::default())?;
    /// assert_eq!(spectrum.to_vec::<[f32; 2]>()?, [[0.0, 0.0], [0.0, -2.0], [0.0, 0.0]]);
    /// # Ok::<(), emcompute::Error>(())
    /// ```
    pub fn fft(&self, kind: FftKind, options: &FftOptions<'_>) -> Result<Self> {
        let device = self.device();
        let transform = Transform::new(kind, options, self.dtype, self.shape(), device.info().features)?;
        if transform.steps.is_empty() {
            return self.copy();
        }
        if checked_size(&transform.shape)? == 0 || self.size() == 0 {
            return Self::full(device, transform.dtype, &transform.shape, 0);
        }
        with_graph(device, |_| {
            let order = self.layout.memory_order();
            if order.is_sorted() || !self.layout.is_unbroadcast() {
                return self.transformed(&transform);
            }
            // With its axes in the order of its memory, a transposed tensor is read as quickly as any other.
            let places = inverse_order(&order);
            let axes =
                Vec::from_iter(options.checked_axes(self.shape())?.into_iter().map(|axis| places[axis] as isize));
            let (ordered, options) =
                (self.with_layout(self.layout.permuted(&order)), FftOptions { axes: Some(&axes), ..*options });
            let result = ordered.transformed(&Transform::new(
                kind,
                &options,
                self.dtype,
                ordered.shape(),
                device.info().features,
            )?)?;
            Ok(result.with_layout(result.layout.permuted(&places)))
        })
    }

    fn transformed(&self, Transform { steps, shape, dtype }: &Transform) -> Result<Self> {
        let device = self.device();
        let input = self.converted(steps[0].input)?;
        let is_pending = with_graph(device, |graph| Ok(input.node(graph)?.is_pending()))?;
        // Stored input shares its kernels with the later passes of other transforms.
        let buffer = if !is_pending && input.is_contiguous() && input.layout.offset == 0 {
            run::steps(device, steps, Input::Stored(&input.stored()?.bytes()?))?
        } else {
            Self::with_elements(&[&input], |program| run::steps(device, steps, Input::Fused(program)))?
        };
        Self::from_result(buffer, steps[steps.len() - 1].output(), shape).converted(*dtype)
    }
}
