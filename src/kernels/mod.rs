//! Generates and launches the library's own kernels, for chains and tensors.

pub(crate) mod chains;
pub(crate) mod constant;
pub(crate) mod convolution;
pub(crate) mod dtype;
pub(crate) mod fft;
pub(crate) mod fused;
pub(crate) mod matmul;
pub(crate) mod number;
pub(crate) mod operations;
pub(crate) mod scan;
pub(crate) mod sort;

/// The most uniforms in a kernel for tensors: its program's numbers, and the parameters of the kernel round it.
const MOST_UNIFORMS: usize = 2;

impl crate::Device {
    /// The storage bindings that a kernel for tensors may take.
    pub(crate) fn storage_bindings(&self) -> u32 {
        self.engine().context.workarounds.limits.storage_bindings(&self.info().limits, MOST_UNIFORMS) as u32
    }

    /// The size of the largest workgroup, up to `most`, that is a power of two.
    pub(crate) fn lanes(&self, most: u32) -> u32 {
        1 << self.info().limits.workgroup_up_to(most).max(1).ilog2()
    }
}
