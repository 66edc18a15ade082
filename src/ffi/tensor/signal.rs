//! Fourier transforms and convolutions.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::{emc_tensor, export_tensor, read_dtype};
use crate::ffi::convert::{bytes, items, optional_items, read_enum};
use crate::ffi::device::emc_device;
use crate::ffi::growth::{Growable, descriptor};
use crate::ffi::status::export;
use crate::host::slice::HostSlice;
use crate::tensor::{ConvolveMode, DType, FftKind, FftNorm, FftOptions};
use crate::{Result, Status};

/// The options of a Fourier transform.
#[repr(C)]
pub struct emc_fft_desc {
    pub struct_size: usize,
    /// The axes to transform. NULL stands for the last `axis_count`, or for all if that is zero.
    pub axes: *const isize,
    /// The transform's length along each, to which the input is cut, or padded with zeros. NULL
    /// stands for the input's own, but 2 * (m - 1) where m complex numbers become real ones.
    pub lengths: *const usize,
    /// How many axes there are.
    pub axis_count: usize,
    pub norm: MaybeUninit<FftNorm>,
}

impl Growable for emc_fft_desc {}

/// # Safety
/// `desc` is NULL or readable, and so are its lists.
unsafe fn with_options<T>(
    kind: &MaybeUninit<FftKind>,
    desc: *const emc_fft_desc,
    work: impl FnOnce(FftKind, &FftOptions<'_>) -> Result<T>,
) -> Result<T> {
    use FftKind::{Forward, HermitianForward, HermitianInverse, Inverse, RealForward, RealInverse};
    let kind =
        read_enum(kind, [Forward, Inverse, RealForward, RealInverse, HermitianForward, HermitianInverse], "`kind`")?;
    if desc.is_null() {
        return work(kind, &FftOptions::default());
    }
    // SAFETY: the descriptor is readable, and each list that is not NULL has `axis_count` items.
    let (desc, axes, lengths) = unsafe {
        let desc = descriptor(desc, "desc")?;
        let axes = optional_items(desc.axes, desc.axis_count, "axes")?;
        let lengths = optional_items(desc.lengths, desc.axis_count, "lengths")?;
        (desc, axes, lengths)
    };
    // No tensor has this many axes, so a larger count is still refused.
    let last = Vec::from_iter(-(desc.axis_count.min(1 << 16) as isize)..0);
    let axes = axes.or((desc.axis_count > 0).then_some(&last));
    let norm = read_enum(&desc.norm, [FftNorm::Backward, FftNorm::Ortho, FftNorm::Forward], "`norm`")?;
    work(kind, &FftOptions { axes, lengths, norm })
}

/// Makes the Fourier transform of a tensor, of any length. With a NULL `desc` it is along all axes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_fft(
    tensor: emc_tensor,
    kind: MaybeUninit<FftKind>,
    desc: *const emc_fft_desc,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a readable descriptor and lists, and a writable handle.
    unsafe { export_tensor(result, || with_options(&kind, desc, |kind, options| tensor.get()?.fft(kind, options))) }
}

/// Transforms an array in ordinary memory, and returns when the result is in `output`.
///
/// A zero `device` is the default one, and with a NULL `desc` all axes are transformed. `dtype` and
/// `shape` are the input's, which is in C order and holds floats or complex numbers of 32 or 64
/// bits a part. The output has the same precision. Their sizes are in bytes, and they may overlap.
/// They may be larger than the device's memory, as long as one line along each axis fits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_fft(
    device: emc_device,
    kind: MaybeUninit<FftKind>,
    desc: *const emc_fft_desc,
    dtype: MaybeUninit<DType>,
    shape: *const usize,
    ndim: usize,
    input: *const c_void,
    input_size: usize,
    output: *mut c_void,
    output_size: usize,
) -> Status {
    // SAFETY: the caller passes a readable descriptor and lists, and lends us both arrays for the call.
    export(|| unsafe {
        let (device, dtype, shape) = (device.or_default()?, read_dtype(&dtype)?, items(shape, ndim, "shape")?);
        let transform = with_options(&kind, desc, |kind, options| device.plan_fft(kind, options, dtype, shape))?;
        let input = HostSlice::new(bytes(input, input_size, "`input`")?, false);
        device.run_fft(&transform, input, HostSlice::new(bytes(output, output_size, "`output`")?, true))
    })
}

fn read_mode(mode: &MaybeUninit<ConvolveMode>) -> Result<ConvolveMode> {
    read_enum(mode, [ConvolveMode::Full, ConvolveMode::Same, ConvolveMode::Valid], "`mode`")
}

/// Convolves two vectors, as NumPy's `convolve` does, or two matrices, as SciPy's `convolve2d` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_convolve(
    tensor: emc_tensor,
    other: emc_tensor,
    mode: MaybeUninit<ConvolveMode>,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.convolve(&other.get()?, read_mode(&mode)?)) }
}

/// Like emc_tensor_convolve(), with `other` reversed and conjugated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_correlate(
    tensor: emc_tensor,
    other: emc_tensor,
    mode: MaybeUninit<ConvolveMode>,
    result: *mut emc_tensor,
) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || tensor.get()?.correlate(&other.get()?, read_mode(&mode)?)) }
}
