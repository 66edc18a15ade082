//! Fourier transforms and convolutions of tensors.

pub(super) mod convolution;
mod fft;
